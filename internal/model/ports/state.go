package ports

import (
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
)

// A State says whether a port can carry data, and if not, where it stops.
type State uint8

// The states.
const (
	// Active is taken for a port whose state is not shown too: its Doubts then have [DoubtActive].
	Active State = iota
	// NoLink is a port that is disabled, not cabled, or still training.
	NoLink
	// NoManager is an InfiniBand port with a link, which sees no subnet manager.
	NoManager
	// NotConfigured is one that sees a subnet manager, which has not made it active.
	NotConfigured
)

// State returns the port's state.
func (p *Port) State() State {
	facts := p.Facts
	linked := facts.PhysState.Is(host.PhysLinkUp) || (facts.PhysState.IsUnknown() && facts.State.Or(host.PortDown) != host.PortDown)
	switch {
	case p.Active:
		return Active
	case p.LinkLayer == ibaddr.Ethernet || !linked:
		return NoLink
	case facts.SMLID.Or(0).IsUnicast():
		return NotConfigured
	}
	return NoManager
}

// IsDown reports whether an interface is known to have no link.
func IsDown(netdev *host.Netdev) bool { return netdev.Up.Is(false) || netdev.Running.Is(false) }

// A GIDRank says in how many places a RoCE GID works. Lower is better.
type GIDRank uint8

// The ranks. Only RoCE v2 crosses a router, and no router forwards a link-local address.
const (
	RoutableIPv4 GIDRank = iota
	RoutableIPv6
	V1IPv4
	V1IPv6
	LinkLocalV2
	LinkLocalV1
)

// RankOf returns a GID's rank.
func RankOf(entry host.GIDEntry) GIDRank {
	v2 := entry.Version.Is(ibaddr.RoCEv2)
	switch {
	case entry.GID.IsLinkLocal() && v2:
		return LinkLocalV2
	case entry.GID.IsLinkLocal():
		return LinkLocalV1
	case entry.GID.IsIPv4() && v2:
		return RoutableIPv4
	case entry.GID.IsIPv4():
		return V1IPv4
	case v2:
		return RoutableIPv6
	}
	return V1IPv6
}

// RankedGIDs returns the GIDs that are addresses, the best first. An InfiniBand GID without an interface id is none.
func (p *Port) RankedGIDs() []host.GIDEntry {
	gids := slices.DeleteFunc(slices.Clone(p.GIDs), func(e host.GIDEntry) bool { return e.GID.InterfaceID() == 0 })
	if p.LinkLayer == ibaddr.Ethernet {
		slices.SortStableFunc(gids, func(x, y host.GIDEntry) int { return int(RankOf(x)) - int(RankOf(y)) })
	}
	return gids
}

// IsRoCE reports whether the port is active on Ethernet, and addressed by GIDs.
func (p *Port) IsRoCE() bool {
	return p.Active && p.LinkLayer == ibaddr.Ethernet && !IsIWARP(p.Adapter)
}

// A Fabric is what tells one network from another in a port's facts. Equal ones may still be two networks.
type Fabric struct {
	LinkLayer ibaddr.LinkLayer
	// Prefix and Manager are zero off InfiniBand, or if they are not shown.
	Prefix  ibaddr.SubnetPrefix
	Manager ibaddr.LID
}

// Fabric returns the port's fabric. Its prefix is without a FLID, which names a leaf.
func (p *Port) Fabric() Fabric {
	fabric := Fabric{LinkLayer: p.LinkLayer}
	if p.LinkLayer != ibaddr.InfiniBand {
		return fabric
	}
	if manager := p.Facts.SMLID.Or(0); manager.IsUnicast() {
		fabric.Manager = manager
	}
	if p.Doubts&AssumedPrefix == 0 && len(p.GIDs) > 0 {
		prefix := p.GIDs[0].GID.Prefix()
		fabric.Prefix = prefix &^ (ibaddr.SubnetPrefix(prefix.FLID()) << 16)
	}
	return fabric
}
