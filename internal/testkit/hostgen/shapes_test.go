package hostgen

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
)

func TestShapesSurviveASnapshot(t *testing.T) {
	for _, shape := range Shapes() {
		for _, network := range []Network{InfiniBand, InfiniBandRails, FlatRoCE, RoutedRoCE, IsolatedRoCE} {
			h := Cluster{Shape: shape, Network: network}.Host(300)
			var snapshot bytes.Buffer
			require.NoError(t, host.Encode(&snapshot, h))
			again, err := host.Decode(snapshot.Bytes())
			require.NoError(t, err, shape)
			require.Equal(t, h, again, shape)
		}
	}
}

// The expected values are those of the vendors' tables.
func TestShapesMatchTheirDocumentation(t *testing.T) {
	for shape, want := range map[Shape]struct{ rails, railAddresses, gpuAddresses string }{
		DGXH100: {"mlx5_0 mlx5_3 mlx5_4 mlx5_5 mlx5_6 mlx5_9 mlx5_10 mlx5_11", "0000:18 0000:40 0000:4f 0000:5e 0000:9a 0000:c0 0000:ce 0000:dc",
			"0000:1b 0000:43 0000:52 0000:61 0000:9d 0000:c3 0000:d1 0000:df"},
		GB200:       {"mlx5_0 mlx5_1 mlx5_4 mlx5_5", "0000:03 0002:03 0010:03 0012:03", "0008:01 0009:01 0018:01 0019:01"},
		EFAInstance: {"rdmap79s0 rdmap80s0 rdmap81s0 rdmap82s0 rdmap96s0", "0000:4f 0000:50 0000:51 0000:52 0000:60", "0000:53 0000:64 0000:75 0000:86"},
	} {
		cluster := Cluster{Shape: shape}
		h := cluster.Host(0)
		var rails, railAddresses, gpuAddresses []string
		for _, port := range cluster.Ports(Compute) {
			device := h.Device(strings.TrimSuffix(port, ":1"))
			rails, railAddresses = append(rails, device.Name), append(railAddresses, device.PCI.Address.Or("")[:7])
		}
		for _, gpu := range h.GPUs {
			assert.Equal(t, gpu.PCI.Address.Or(""), path.Base(gpu.PCI.Path.Or("")))
			gpuAddresses = append(gpuAddresses, gpu.PCI.Address.Or("")[:7])
		}
		assert.Regexp(t, "^"+want.rails, strings.Join(rails, " "))
		assert.Regexp(t, "^"+want.railAddresses, strings.Join(railAddresses, " "))
		assert.Regexp(t, "^"+want.gpuAddresses, strings.Join(gpuAddresses, " "))
	}
	near := Cluster{Shape: DGXH100}.Host(0).GPUs[0].Proximity
	assert.Equal(t, []host.Proximity{"PXB", "NODE", "SYS"}, []host.Proximity{near["mlx5_0"], near["mlx5_1"], near["mlx5_6"]})
}

func TestABondGoesDownWithItsLastMember(t *testing.T) {
	cluster := Cluster{Shape: DGXH100}
	h := cluster.Host(0)
	defaultRouteIsDown := func() bool {
		return slices.ContainsFunc(h.IPv4.Routes, func(r host.Route) bool { return r.Dst.Bits() == 0 && r.LinkDown })
	}
	TakeDown(h, cluster.Ports(Management)[0])
	assert.False(t, defaultRouteIsDown())
	TakeDown(h, cluster.Ports(Management)[1])
	assert.True(t, defaultRouteIsDown())
}
