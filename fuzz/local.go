package fuzz

import (
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/ibaddr"
)

// A localSide is what is known of the side that judges the addresses.
type localSide struct {
	ports                []ibaddr.Address
	unrouted4, unrouted6 netip.Addr
}

func newLocalSide(healthy []ibaddr.Address, options Options) localSide {
	l := localSide{ports: slices.Clone(options.Local)}
	if len(l.ports) == 0 {
		for _, port := range healthy {
			l.ports = append(l.ports, port.WithPKey(port.PKey|ibaddr.FullMember))
		}
	}
	known := slices.Concat(healthy, l.ports)
	l.unrouted4 = farFrom(known, "192.0.2.1", "198.51.100.1", "203.0.113.1")
	l.unrouted6 = farFrom(known, "2001:db8::1", "3fff::1")
	switch ip := options.Unrouted.Unmap().WithZone(""); {
	case ip.Is4():
		l.unrouted4 = ip
	case ip.Is6():
		l.unrouted6 = ip
	}
	return l
}

// farFrom returns the first candidate whose leading byte no port has, or the zero address.
func farFrom(ports []ibaddr.Address, candidates ...string) netip.Addr {
	for _, text := range candidates {
		ip := netip.MustParseAddr(text)
		near := func(port ibaddr.Address) bool {
			return port.LinkLayer() == ibaddr.Ethernet && netip.PrefixFrom(ip, 8).Contains(port.IP())
		}
		if !slices.ContainsFunc(ports, near) {
			return ip
		}
	}
	return netip.Addr{}
}

// refuses returns a rule by which a peer is refused, or NoRule if some port may accept it.
func (l localSide) refuses(peer ibaddr.Address) Rule {
	found := NoRule
	for _, own := range l.ports {
		rule := l.ruleAgainst(own, peer)
		if rule == NoRule {
			return NoRule
		}
		// A port of the other link layer says least about why.
		if found == NoRule || found == LinkLayerRule {
			found = rule
		}
	}
	return found
}

func (l localSide) ruleAgainst(own, peer ibaddr.Address) Rule {
	switch {
	case own.LinkLayer() != peer.LinkLayer():
		return LinkLayerRule
	case own.PKey.Partition() != peer.PKey.Partition(), !own.PKey.IsFull() && !peer.PKey.IsFull():
		return PKeyRule
	case own.LinkLayer() != ibaddr.Ethernet:
		if own.GID.Prefix() != peer.GID.Prefix() && (own.FLID() == 0 || peer.FLID() == 0) {
			return SubnetRule
		}
	case peer.RoCEVersion() == ibaddr.RoCEAny, own.RoCEVersion() == ibaddr.RoCEAny:
	case own.RoCEVersion() != peer.RoCEVersion():
		return LinkLayerRule
	case own.RoCEVersion() != ibaddr.RoCEv2:
	case own.IP().Is4() != peer.IP().Is4(), peer.IP() == l.unrouted4, peer.IP() == l.unrouted6:
		return RouteRule
	}
	return NoRule
}

// meaning drops what two encodings of one port may differ in. The membership goes
// too: it is no matter to a peer that passes the P_Key rule.
func meaning(a ibaddr.Address) ibaddr.Address {
	kept := ibaddr.FlagGIDIndex | ibaddr.FlagPathMTU
	if a.LinkLayer() == ibaddr.Ethernet {
		kept = ^ibaddr.FlagPKey
	} else {
		kept |= ibaddr.FlagInterfaceID
	}
	a.Flags, a.PKey = a.Flags&kept, a.PKey.Partition()
	return a
}
