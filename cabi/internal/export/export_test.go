package export

import (
	"encoding/hex"
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/wireup"
)

func pack(t testing.TB, h *host.Host) []byte {
	packed, err := Pack(h, wireup.Options{})
	require.NoError(t, err)
	return packed
}

func TestAProcessComesBackWhole(t *testing.T) {
	h := hostgen.Cluster{Network: hostgen.RoutedRoCE, Rails: 2, GPUs: 2}.Host(3)
	options := wireup.Options{Env: map[string]string{"UCX_TLS": "rc"}, Version: 1_20_01, Features: wireup.FeatureAM, GPUs: []int{1}, Memory: wireup.GPUMemory}
	packed, err := Pack(h, options)
	require.NoError(t, err)
	theirs, theirOptions, err := Unpack(append(packed, 0, 0, 0))
	require.NoError(t, err)
	assert.Equal(t, h, theirs)
	assert.Equal(t, options, theirOptions)

	for length := range packed {
		_, _, err := Unpack(packed[:length])
		require.Error(t, err, length)
	}
	packed[len(packed)/2] ^= 1
	_, _, err = Unpack(packed)
	assert.ErrorContains(t, err, "cut or damaged")
}

func TestAPortTakesAFewHundredBytes(t *testing.T) {
	clusters := []hostgen.Cluster{{Rails: 1}, {Network: hostgen.RoutedRoCE, Rails: 1}, {Network: hostgen.RoutedRoCE, GPUs: 8}}
	for _, shape := range hostgen.Shapes() {
		clusters = append(clusters, hostgen.Cluster{Shape: shape})
	}
	for _, cluster := range clusters {
		h := cluster.Host(0)
		size, count := len(pack(t, h)), len(ports.Of(h))
		t.Logf("%v: %d bytes for %d ports", cluster, size, count)
		assert.Less(t, size, 500+300*count, cluster)
	}
}

func TestPodsAndNeighboursAddNothing(t *testing.T) {
	h := hostgen.Cluster{Network: hostgen.RoutedRoCE, Rails: 1}.Host(0)
	h.Sysctls, h.Neighbours = map[string]string{"net/ipv4/conf/all/rp_filter": "1"}, host.List[host.Neighbour]{}
	plain := pack(t, h)
	for i := range 200 {
		name, ip := fmt.Sprintf("cali%x", i), netip.AddrFrom4([4]byte{100, 64, 0, byte(i)})
		h.Netdevs = append(h.Netdevs, host.Netdev{Name: name, Kind: host.Known("veth"), IPv6: host.List[netip.Prefix]{netip.MustParsePrefix("fe80::1/64")}})
		h.IPv4.Routes = append(h.IPv4.Routes, host.Route{Dst: netip.PrefixFrom(ip, 32), Dev: name})
		h.Neighbours = append(h.Neighbours, host.Neighbour{IP: ip, Dev: name, State: "STALE"})
		h.Sysctls["net/ipv4/conf/"+name+"/rp_filter"] = "1"
	}
	assert.Equal(t, plain, pack(t, h))
}

func TestAVethThatDivertsFabricTrafficIsKept(t *testing.T) {
	for _, destination := range []string{"10.0.0.5/32", "192.0.2.0/24"} {
		h := hostgen.Cluster{Network: hostgen.RoutedRoCE, Rails: 1}.Host(0)
		h.Netdevs = append(h.Netdevs, host.Netdev{Name: "veth0", Kind: host.Known("veth")})
		h.IPv4.Routes = append(h.IPv4.Routes, host.Route{Dst: netip.MustParsePrefix(destination), Dev: "veth0"})
		theirs, _, err := Unpack(pack(t, h))
		require.NoError(t, err)
		assert.Equal(t, h.IPv4.Routes, theirs.IPv4.Routes, destination)
	}
}

// A changed dictionary would make releases unable to read each other's bytes.
func TestTheFirstFormatStillOpens(t *testing.T) {
	packed, err := hex.DecodeString("52570178f93f2741f7aac6dbbd4a2f28353054aae502040000ffffff8f0c68")
	require.NoError(t, err)
	h, _, err := Unpack(packed)
	require.NoError(t, err)
	assert.Equal(t, host.Known("gpu01"), h.Name)
}

func FuzzUnpack(f *testing.F) {
	f.Add(pack(f, hostgen.Cluster{Rails: 1}.Host(0)))
	f.Fuzz(func(t *testing.T, packed []byte) {
		h, _, err := Unpack(packed)
		require.NotEqual(t, h == nil, err == nil)
	})
}
