package diff_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/ops/diff"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
)

func lines(r diff.Result) (text []string) {
	show := func(value *string) string {
		if value == nil {
			return "-"
		}
		return *value
	}
	for _, c := range r.Changes {
		text = append(text, fmt.Sprintf("%v %s %s: %s > %s", c.Matters, c.Subject, c.Fact, show(c.Before), show(c.After)))
	}
	return text
}

func TestChanges(t *testing.T) {
	before := hostgen.Cluster{Network: hostgen.RoutedRoCE, Rails: 2}.Host(0)
	ip := before.Netdev("rail0").IPv4[0].Addr()
	for name, row := range map[string]struct {
		change func(*host.Host)
		want   []string
	}{
		"nothing": {func(*host.Host) {}, nil},
		"a reboot moves a GID": {func(h *host.Host) {
			h.Devices[0].Firmware = host.Known("29")
			h.Devices[0].Ports[0].GIDs[3].Index = 4
		}, []string{fmt.Sprintf("true mlx5_0:1 GID %v v2: index 3 > index 4", ip), "false mlx5_0 firmware: 28.43.1014 > 29"}},
		"MTUs": {func(h *host.Host) { h.Netdev("eth0").MTU, h.Netdev("rail0").MTU = host.Known(1400), host.Known(1400) },
			[]string{"true rail0 MTU: 9000 > 1400", "false eth0 MTU: 1500 > 1400"}},
		"an adapter is gone": {func(h *host.Host) { h.Devices = h.Devices[:1] }, []string{"true mlx5_1 adapter: present > -"}},
		"a route is added": {func(h *host.Host) {
			h.IPv4.Routes = append(h.IPv4.Routes, host.Route{Dst: netip.MustParsePrefix("10.9.0.0/16"), Table: "7", Dev: "rail0"})
		}, []string{"true IPv4 route 10.9.0.0/16 table 7: - > dev rail0"}},
		"settings": {func(h *host.Host) { h.UCX.Env = map[string]string{"UCX_LOG_LEVEL": "info", "UCX_RC_MLX5_PKEY": "0x1"} },
			[]string{"true UCX UCX_RC_MLX5_PKEY: - > 0x1", "false UCX UCX_LOG_LEVEL: - > info"}},
		"a container starts": {func(h *host.Host) {
			h.Netdevs = append(h.Netdevs, host.Netdev{Name: "veth1", IPv4: host.List[netip.Prefix]{}})
			h.Sysctls["net/ipv4/conf/veth1/rp_filter"] = "1"
		}, []string{"false veth1 interface: - > present"}},
	} {
		after := before.Clone()
		row.change(after)
		result := diff.Compare(before, after)
		assert.Equal(t, row.want, lines(result), name)
		assert.Empty(t, result.NotCompared, name)
	}
}

func TestAFactThatIsNotShownHasNotChanged(t *testing.T) {
	before := hostgen.Cluster{Rails: 2}.Host(0)
	after := before.Clone()
	after.Devices, after.DevicesPartial = after.Devices[:1], true
	after.Devices[0].Ports[0].PKeys, after.Devices[0].Firmware = nil, host.Fact[string]{}
	result := diff.Compare(before, after)
	require.Empty(t, result.Changes)
	require.Equal(t, []string{"mlx5_0:1 P_Keys", "host RDMA devices"}, result.NotCompared)
}

func TestAnotherLIDIsHarmless(t *testing.T) {
	before := hostgen.Cluster{Rails: 1}.Host(0)
	after := before.Clone()
	after.Devices[0].Ports[0].LID = host.Known[ibaddr.LID](77)
	result := diff.Compare(before, after)
	require.Len(t, result.Changes, 1)
	assert.False(t, result.Matters())
}
