package outline

import (
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
)

func inTestNet(last int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(last)}) }

func TestRunsOfRoutesAreTracedAsSingleOnes(t *testing.T) {
	require.Equal(t, 9, reflect.TypeFor[host.Route]().NumField(), "continuesRun and this test must know each field of a route")
	changes := []func(*host.Route){
		func(r *host.Route) { r.Dst = netip.PrefixFrom(r.Dst.Addr(), 28).Masked() },
		func(r *host.Route) { r.Dst = netip.PrefixFrom(r.Dst.Addr().Next(), 30) },
		func(r *host.Route) { r.Dst = netip.MustParsePrefix("224.0.0.0/30") },
		func(r *host.Route) { r.Type = host.RouteBlackhole },
		func(r *host.Route) { r.Table = "100" },
		func(r *host.Route) { r.Dev = "eth1" },
		func(r *host.Route) { r.Gateway = netip.Addr{} },
		func(r *host.Route) { r.Gateway = inTestNet(253) },
		func(r *host.Route) { r.NextHops = []host.NextHop{{Dev: "eth1"}} },
		func(r *host.Route) { r.Source = inTestNet(9) },
		func(r *host.Route) { r.Metric = 5 },
		func(r *host.Route) { r.LinkDown = true },
	}
	proptest.Check(t, func(t *rapid.T) {
		own := inTestNet(rapid.IntRange(0, 70).Draw(t, "own"))
		h := &host.Host{Netdevs: host.List[host.Netdev]{{Name: "eth0", IPv4: host.List[netip.Prefix]{netip.PrefixFrom(own, 32)}}}}
		for i := range 16 {
			route := host.Route{Dst: netip.PrefixFrom(inTestNet(4*i), 30), Dev: "eth0", Gateway: inTestNet(254)}
			if rapid.IntRange(0, 3).Draw(t, "odd") == 0 {
				rapid.SampledFrom(changes).Draw(t, "change")(&route)
			}
			h.IPv4.Routes = append(h.IPv4.Routes, route)
		}
		quick, plain := Tracer{host: h}, Tracer{host: h}
		quick.findAddresses()
		plain.findAddresses()
		quick.routes(h.IPv4.Routes)
		for i := range h.IPv4.Routes {
			plain.route(&h.IPv4.Routes[i], new(host.Route))
		}
		require.Equal(t, plain.shape, quick.shape)
		require.Equal(t, plain.claims, quick.claims)
	})
}

func TestJoinedRangesHoldTheSameAddresses(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		var plain, joined []Mark
		for i := range 16 {
			if slot := rapid.SampledFrom([]uint64{1, 1, 1, 1, 2, 0}).Draw(t, "slot"); slot != 0 {
				mark := rangeMark(netip.PrefixFrom(inTestNet(2*i), 31), slot)
				plain, joined = append(plain, mark), appendJoined(joined, mark)
			}
		}
		slotAt := func(marks []Mark, last int) uint64 {
			i := slices.IndexFunc(marks, func(m Mark) bool { return len(m.Within([]Mark{addressMark(inTestNet(last), 0)})) > 0 })
			if i < 0 {
				return 0
			}
			return marks[i].Slot
		}
		for last := range 40 {
			require.Equal(t, slotAt(plain, last), slotAt(joined, last))
		}
	})
}
