package reach_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/internal/testkit/proptest"
	"github.com/reachwire/reachwire/reach"
)

// slowRoutable is the route rule of UCX 1.22.0 and of the next release, one route at a time.
func slowRoutable(table []reach.Route, ip netip.Addr, relaxed bool) bool {
	own, best, fallback := -1, -1, false
	for _, route := range table {
		if route.Dst.Contains(ip) {
			best = max(best, route.Dst.Bits())
			fallback = fallback || route.Netdev == "lo" || route.Local
			if route.Netdev == "a" {
				own = max(own, route.Dst.Bits())
			}
		}
	}
	return fallback || (own >= 0 && own == best) || (relaxed && own > 0)
}

func TestRouteTableAgreesWithSlowModel(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		// Few distinct bytes, so that prefixes nest and collide.
		anIP := rapid.Custom(func(t *rapid.T) netip.Addr {
			b := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 128, 255}), 4, 4).Draw(t, "bytes")
			if rapid.Bool().Draw(t, "v4") {
				return netip.AddrFrom4([4]byte(b))
			}
			return netip.AddrFrom16([16]byte{0: 0xfd, 1: b[0], 7: b[1], 8: b[2], 15: b[3]})
		})
		table := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) reach.Route {
			ip := anIP.Draw(t, "dst")
			return reach.Route{
				Dst:    netip.PrefixFrom(ip, rapid.IntRange(0, ip.BitLen()).Draw(t, "bits")),
				Netdev: rapid.SampledFrom([]string{"a", "b", "a", "b", "c", "c", "c", "lo"}).Draw(t, "netdev"),
				Local:  rapid.IntRange(0, 30).Draw(t, "type") == 17,
			}
		}), 0, 30).Draw(t, "routes")
		link := reach.NewRoutes(table, reach.Gaps{}).Link("a")
		gappy := reach.NewRoutes(table, reach.Gaps{IPv4: true, IPv6: true}).Link("a")
		for _, ip := range rapid.SliceOfN(anIP, 20, 20).Draw(t, "peers") {
			for _, version := range []reach.Version{reach.Reference, reach.Next} {
				peer := roce(ip.String())
				local := reach.Iface{Transport: reach.RCVerbs, Version: version, IB: reach.IBPort{Address: peer}, Link: link}
				want := slowRoutable(table, ip, version == reach.Next)
				require.Equal(t, want, local.Check(peer.Append(nil), nil, reach.NetworkScope).Reason == reach.OK, ip)
				local.Link = gappy
				require.NotEqual(t, reach.Unreachable, local.Check(peer.Append(nil), nil, reach.NetworkScope).Answer())
			}
		}
	})
}

func benchmarkVerdict(b *testing.B, local reach.Iface, peer []byte) {
	local.Transport, local.IfaceAddress = reach.RCMlx5, []byte{0}
	b.ReportAllocs()
	for b.Loop() {
		if local.Decide(peer, local.IfaceAddress, reach.NetworkScope) != reach.OK {
			b.Fatal("refused")
		}
	}
}

func BenchmarkIBVerdict(b *testing.B) {
	benchmarkVerdict(b, port(ib("fe80::1")), ib("fe80::2").Append(nil))
}

func BenchmarkRoCERouteVerdict(b *testing.B) {
	for name, subnets := range map[string]int{"8nics": 1, "10xroutes": 10} {
		// As in the kernel, each subnet brings a connected, a local and a broadcast route.
		var table []string
		for subnet := range subnets {
			for rail, netdev := range []string{"a", "b", "c", "d", "e", "f", "g", "h", "eth0", "eth1"} {
				net := fmt.Sprintf("10.%d.%d", rail, subnet)
				table = append(table, net+".0/24 "+netdev, net+".1/32 "+netdev+" local", net+".255/32 "+netdev)
			}
		}
		local := port(roce("10.0.0.1"), append(table, "0.0.0.0/0 eth0", "127.0.0.0/8 lo local")...)
		b.Run(name, func(b *testing.B) { benchmarkVerdict(b, local, roce("10.0.0.2").Append(nil)) })
	}
}
