package hostgen

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
)

func TestHostsAreDistinctAndSurviveASnapshot(t *testing.T) {
	for _, network := range []Network{InfiniBand, InfiniBandRails, FlatRoCE, RoutedRoCE, IsolatedRoCE} {
		seen := map[string]bool{}
		unique := func(values ...any) {
			key := fmt.Sprint(values...)
			require.False(t, seen[key], "network %d repeats %s", network, key)
			seen[key] = true
		}
		for _, index := range []int{0, 1, 127, 128, 256, 12499} {
			h := Cluster{Network: network, Rails: 3, GPUs: 6}.Host(index)
			unique(h.Name)
			unique(h.BootID)
			for _, device := range h.Devices {
				unique(device.NodeGUID)
				unique(device.Ports[0].LID, device.Ports[0].GIDs[0].GID.Prefix(), roceOnly(device))
			}
			for _, netdev := range h.Netdevs[1:] {
				unique(netdev.MAC)
				unique(netdev.IPv4[0].Addr())
			}
			var snapshot bytes.Buffer
			require.NoError(t, host.Encode(&snapshot, h))
			again, err := host.Decode(snapshot.Bytes())
			require.NoError(t, err)
			require.Equal(t, h, again)
		}
	}
}

// roceOnly returns what tells RoCE ports apart, since they all have LID 0.
func roceOnly(device host.Device) string {
	if port := device.Ports[0]; port.LID.Is(0) {
		return port.GIDs[3].GID.String()
	}
	return ""
}

func TestOneSubnetRunsOutOfLIDs(t *testing.T) {
	assert.NotPanics(t, func() { Cluster{}.Host(6142) })
	assert.Panics(t, func() { Cluster{}.Host(6143) })
}
