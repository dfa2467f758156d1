package fleet_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/ops/fleet"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
)

func TestWhoIsBlamed(t *testing.T) {
	firstOf := func(count int, change func(*host.Host)) func([]*host.Host) {
		return func(hosts []*host.Host) {
			for _, h := range hosts[:count] {
				change(h)
			}
		}
	}
	down := func(h *host.Host) { h.Devices[1].Ports[0].State = host.Known(host.PortDown) }
	with := func(name, value string) func(*host.Host) {
		return func(h *host.Host) { h.UCX.Env = map[string]string{name: value} }
	}
	for name, c := range map[string]struct {
		network hostgen.Network
		change  func([]*host.Host)
		want    string
	}{
		"most have a port down": {hostgen.InfiniBand, firstOf(11, down), "reachable, without h[0-10]; warning port-down h[0-10]"},
		"all but one have":      {hostgen.InfiniBand, firstOf(19, down), "reachable, without ; warning port-down the fleet"},
		"many lack an adapter":  {hostgen.InfiniBand, firstOf(8, func(h *host.Host) { h.Devices = h.Devices[:1] }), "reachable, without ; warning rail-missing h[0-7]"},
		"most have no driver":   {hostgen.InfiniBand, firstOf(13, func(h *host.Host) { h.Devices = h.Devices[:0] }), "unreachable, without h[0-12]; error device-not-found h[0-12]"},
		"one forces TCP":        {hostgen.InfiniBand, firstOf(1, with("UCX_TLS", "tcp,self")), "reachable, without h0; warning tcp-fallback h0"},
		"one uses one rail":     {hostgen.InfiniBand, firstOf(1, with("UCX_NET_DEVICES", "mlx5_0:1")), "reachable, without h0; warning rail-missing h0"},
		"two odd ones fail with each other": {hostgen.InfiniBand, func(hosts []*host.Host) {
			with("UCX_TLS", "tcp,self")(hosts[0])
			with("UCX_NET_DEVICES", "mlx5_0:1")(hosts[1])
		}, "unreachable, without h[0-1]; error transport-not-available h[0-1]; warning tcp-fallback h0; warning rail-missing h1"},
		"a GPU is missing": {hostgen.InfiniBand, func(hosts []*host.Host) {
			firstOf(19, func(h *host.Host) { h.GPUs = host.List[host.GPU]{{}} })(hosts)
		}, "reachable, without h19; warning gpu-missing h19"},
		"one LID on two rails": {hostgen.InfiniBand, func(hosts []*host.Host) { hosts[1].Devices[0].Ports[0].LID = hosts[2].Devices[1].Ports[0].LID },
			"unknown, without h[1-2]; warning duplicate-lid h[1-2]"},
		"one rejects another": {hostgen.RoutedRoCE, func(hosts []*host.Host) {
			for _, netdev := range []string{"rail0", "rail1"} {
				ip := hosts[2].Netdev(netdev).IPv4[0].Addr()
				hosts[1].IPv4.Routes = append(hosts[1].IPv4.Routes, host.Route{Dst: netip.PrefixFrom(ip, 32), Type: "blackhole", Table: host.TableMain})
			}
		}, "unreachable, without h1; error route-not-used h1"},
		"a bad setting on all, beside other faults": {hostgen.RoutedRoCE, func(hosts []*host.Host) {
			firstOf(20, with("UCX_IB_GID_INDEX", "9"))(hosts)
			down(hosts[0])
			hosts[5].BootID = hosts[4].BootID
		}, "unreachable, without h[0-19]; error duplicate-boot-id h[4-5]; error gid-index-invalid h[0-19]; warning port-down h0"},
		"a namesake is broken": {hostgen.InfiniBand, func(hosts []*host.Host) { hosts[3].Name = hosts[2].Name; down(hosts[3]) },
			"reachable, without h2,h2#2; warning port-down h2#2; warning host-given-twice h2"},
	} {
		t.Run(name, func(t *testing.T) {
			hosts := make([]*host.Host, 20)
			for i := range hosts {
				hosts[i] = hostgen.Cluster{Network: c.network, Rails: 2}.Host(i)
				hosts[i].Name = host.Known(fmt.Sprint("h", i))
			}
			c.change(hosts)
			var all fleet.Fleet
			for _, h := range hosts {
				all.Add("", "", h)
			}
			report, err := all.Judge(fleet.Options{})
			require.NoError(t, err)
			got := []string{fmt.Sprintf("%v, without %s", report.Verdict, hostlist.Compress(report.Exclude))}
			for _, f := range complaints(report) {
				got = append(got, fmt.Sprint(f.Severity, " ", f.Code, " ", f.Subject))
			}
			require.Equal(t, c.want, strings.Join(got, "; "))
		})
	}
}
