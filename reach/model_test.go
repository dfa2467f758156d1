package reach_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/fuzz/fuzztest"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
	"github.com/reachwire/reachwire/reach"
)

// slowReaches is the IB table of UCX 1.22.0 on parsed values, where the predicate reads packed bytes.
func slowReaches(local reach.IBPort, table []reach.Route, peer ibaddr.Address) bool {
	own := local.Address
	if own.PKey.Partition() != peer.PKey.Partition() || (!own.PKey.IsFull() && !peer.PKey.IsFull()) || own.LinkLayer() != peer.LinkLayer() {
		return false
	}
	if own.LinkLayer() == ibaddr.InfiniBand {
		return own.GID.Prefix() == peer.GID.Prefix() || (!local.NoFLIDRoute && own.FLID() != 0 && peer.FLID() != 0)
	}
	if local.Mode == reach.ModeAll || peer.RoCEVersion() == ibaddr.RoCEAny {
		return true
	}
	if own.RoCEVersion() != ibaddr.RoCEv2 || peer.RoCEVersion() != ibaddr.RoCEv2 {
		return own.RoCEVersion() == peer.RoCEVersion()
	}
	if local.Mode == reach.ModeLocalSubnet {
		return netip.PrefixFrom(own.IP(), local.PrefixBits).Contains(peer.IP())
	}
	return own.IP().Is4() == peer.IP().Is4() && slowRoutable(table, peer.IP(), false)
}

func TestIBTableAgreesWithSlowModel(t *testing.T) {
	table := []reach.Route{{Dst: netip.MustParsePrefix("10.0.0.0/16"), Netdev: "a"}, {Dst: netip.MustParsePrefix("fd00::/112"), Netdev: "a"}}
	link, reasons := reach.NewRoutes(table, reach.Gaps{}).Link("a"), map[reach.Reason]bool{}
	proptest.Check(t, func(t *rapid.T) {
		ports := rapid.SliceOfN(fuzztest.DeviceAddresses(), 12, 12).Draw(t, "ports")
		local := reach.Iface{Transport: reach.RCVerbs, Link: link, IB: reach.IBPort{
			NoFLIDRoute: rapid.Bool().Draw(t, "no FLID route"), Mode: reach.RoCEMode(rapid.IntRange(0, 2).Draw(t, "mode")), PrefixBits: rapid.IntRange(1, 32).Draw(t, "bits"),
		}}
		for _, local.IB.Address = range ports {
			for _, peer := range ports {
				verdict := local.Check(peer.Append(nil), nil, reach.NetworkScope)
				reasons[verdict.Reason] = true
				require.Equal(t, slowReaches(local.IB, table, peer), verdict.Reason == reach.OK, "%v to %v: %v", local.IB.Address, peer, verdict)
				require.Equal(t, verdict.Reason, local.Decide(peer.Append(nil), nil, reach.NetworkScope))
			}
		}
	})
	require.GreaterOrEqual(t, len(reasons), 10, "the generator misses rows: %v", reasons)
}
