package fleetgen

import (
	"math/bits"
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
)

// Readdress gives an interface another first IPv4 address, in its GIDs, routes
// and rules too. Its routers move to the first address of the new subnet.
func Readdress(h *host.Host, netdev string, to netip.Prefix) {
	own := &h.Netdev(netdev).IPv4[0]
	from := *own
	*own = to
	only := func(ip netip.Addr) netip.Prefix { return netip.PrefixFrom(ip, ip.BitLen()) }
	router := to.Masked().Addr()
	if to.Bits() < 31 {
		router = router.Next()
	}
	h.IPv4.Routes = slices.DeleteFunc(h.IPv4.Routes, func(r host.Route) bool { return r.Dev == netdev && r.Type == "broadcast" })
	for i := range h.IPv4.Routes {
		switch route := &h.IPv4.Routes[i]; {
		case route.Dev != netdev:
		case route.Gateway.IsValid():
			route.Gateway = router
		case route.Dst == from.Masked() && route.Type == host.RouteUnicast:
			route.Dst, route.Source = to.Masked(), to.Addr()
		case route.Dst == only(from.Addr()):
			route.Dst, route.Source = only(to.Addr()), to.Addr()
		}
	}
	for i := range h.IPv4.Rules {
		if rule := &h.IPv4.Rules[i]; rule.From == only(from.Addr()) && slices.ContainsFunc(h.IPv4.Routes, func(r host.Route) bool { return r.Table == rule.Table && r.Dev == netdev }) {
			rule.From = only(to.Addr())
		}
	}
	eachPort(h, func(port *host.Port) {
		for i := range port.GIDs {
			if entry := &port.GIDs[i]; entry.Netdev.Is(netdev) && entry.GID.IP() == from.Addr() {
				entry.GID = ibaddr.GIDFromIP(to.Addr())
			}
		}
	})
}

func eachPort(h *host.Host, change func(*host.Port)) {
	for i := range h.Devices {
		for j := range h.Devices[i].Ports {
			change(&h.Devices[i].Ports[j])
		}
	}
}

// A leaf is a host's place in its leaf's subnets, each of which lies in a /16.
type leaf struct{ number, hostBits, place int }

func (p Plan) leaf(index int) leaf {
	// The network, the router and broadcast take an address each.
	return leaf{index / p.PerLeaf, bits.Len(uint(p.PerLeaf + 2)), 2 + index%p.PerLeaf}
}

func (l leaf) last() int { return (l.number+1)<<l.hostBits - 1 }

func (l leaf) address(in netip.Addr) netip.Prefix {
	raw, offset := in.As4(), l.number<<l.hostBits+l.place
	raw[2], raw[3] = byte(offset>>8), byte(offset)
	return netip.PrefixFrom(netip.AddrFrom4(raw), 32-l.hostBits)
}

func (p Plan) moveToLeaf(h *host.Host, index int) {
	for _, netdev := range h.Netdevs {
		if netdev.Name == "eth0" || (netdev.Name != "lo" && p.Network != hostgen.FlatRoCE) {
			Readdress(h, netdev.Name, p.leaf(index).address(netdev.IPv4[0].Addr()))
		}
	}
}
