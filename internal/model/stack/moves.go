package stack

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/ports"
)

// MostMoves bounds each kind of proposal, so that a host with hundreds of GIDs or P_Keys is still answered at once.
const MostMoves = 12

// MostPorts bounds the ports of a host that proposals look at.
const MostPorts = 32

// FirstOf returns at most [MostMoves] different items.
func FirstOf[T comparable](items []T) []T {
	items = group.Distinct(items)
	return items[:min(len(items), MostMoves)]
}

// eachPortPair visits the pairs of active ports with one link layer.
func eachPortPair(a, b *ports.Host, visit func(own, theirs *ports.Port)) {
	active := func(h *ports.Host) []*ports.Port {
		all := group.Where(h.Ports, func(p *ports.Port) bool { return p.Active })
		return all[:min(len(all), MostPorts)]
	}
	others := active(b)
	for _, own := range active(a) {
		for _, theirs := range others {
			if own.LinkLayer == theirs.LinkLayer {
				visit(own, theirs)
			}
		}
	}
}

// SharedPartitions returns the partitions in which two hosts can talk, where a port has a choice of them.
func SharedPartitions(a, b *ports.Host) (partitions []ibaddr.PKey) {
	eachPortPair(a, b, func(own, theirs *ports.Port) {
		for _, x := range own.PKeys {
			shared := slices.ContainsFunc(theirs.PKeys, func(y ibaddr.PKey) bool { return x.Partition() == y.Partition() && (x | y).IsFull() })
			if shared && len(own.PKeys)+len(theirs.PKeys) > 2 {
				partitions = append(partitions, x.Partition())
			}
		}
	})
	return FirstOf(partitions)
}

// AlikeGIDs returns pairs of GID indexes that have one version and family, the routable ones first.
func AlikeGIDs(a, b *ports.Host) [][2]int {
	ranks := map[[2]int]ports.GIDRank{}
	eachPortPair(a, b, func(own, theirs *ports.Port) {
		for _, x := range own.GIDs {
			for _, y := range theirs.GIDs {
				alike := x.Version == y.Version && ports.RankOf(x) == ports.RankOf(y)
				if !alike || min(x.Index, y.Index) < 0 || (!own.IsRoCE() && x.Index+y.Index == 0) {
					continue
				}
				if rank, seen := ranks[[2]int{x.Index, y.Index}]; !seen || ports.RankOf(x) < rank {
					ranks[[2]int{x.Index, y.Index}] = ports.RankOf(x)
				}
			}
		}
	})
	return FirstOf(slices.SortedFunc(maps.Keys(ranks), func(x, y [2]int) int { return cmp.Or(cmp.Compare(ranks[x], ranks[y]), x[0]-y[0], x[1]-y[1]) }))
}

// SmallerMTUs returns the smaller MTU of each pair of ports that differ in theirs.
func SmallerMTUs(a, b *ports.Host) (mtus []ibaddr.MTU) {
	eachPortPair(a, b, func(own, theirs *ports.Port) {
		if smaller := min(own.MTU, theirs.MTU); own.MTU != theirs.MTU && smaller >= ibaddr.MTU512 {
			mtus = append(mtus, smaller)
		}
	})
	return FirstOf(mtus)
}

// SharedSubnets returns the subnets in which both hosts have a RoCE GID: those of IPv4, and those of IPv6.
func SharedSubnets(a, b *ports.Host) (shared [2][]netip.Prefix) {
	for _, netdev := range a.Netdevs {
		for family, addresses := range [][]netip.Prefix{netdev.IPv4, netdev.IPv6} {
			for _, address := range addresses {
				if subnet := address.Masked(); !subnet.Addr().IsLinkLocalUnicast() && len(a.GIDsIn(subnet)) > 0 && len(b.GIDsIn(subnet)) > 0 {
					shared[family] = append(shared[family], subnet)
				}
			}
		}
	}
	return [2][]netip.Prefix{group.Distinct(shared[0]), group.Distinct(shared[1])}
}
