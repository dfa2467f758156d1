package wire

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

var quote = words.ShellQuote

func betweenRoCEPorts(a, b End) Opinion {
	for _, end := range []End{a, b} {
		if netdev := end.deadNetdev(); netdev != nil {
			cause := NoLink(netdev)
			cause.Message = fmt.Sprintf("%v is listed as active, but %s", end, cause.Message)
			return stops(cause)
		}
	}
	own, theirs := a.IB.Address.RoCEVersion(), b.IB.Address.RoCEVersion()
	switch {
	case own != theirs && theirs != ibaddr.RoCEAny:
		return stops(notef(fabric.RoCEVersionMismatch, "%v uses %s and %v uses %s", a, a.describeGID(), b, b.describeGID()))
	case a.IP.Is4() != b.IP.Is4():
		return stops(notef(fabric.AddressFamilyMismatch, "%v uses %s and %v uses %s", a, a.describeGID(), b, b.describeGID()))
	case a.IP.Is6() && (a.IP.IsLinkLocalUnicast() || b.IP.IsLinkLocalUnicast()):
		return insideSegment(a, b)
	}
	return overRoutes(a, b)
}

// deadNetdev returns the interface of a RoCE end's GID if that is known to have no link.
func (e End) deadNetdev() *host.Netdev {
	if e.Machine == nil {
		return nil
	}
	netdev := e.Machine.Netdev(e.Netdev)
	if netdev == nil || !IsDown(netdev) {
		return nil
	}
	// Tools may name one leg of a bond as the port's interface, and the other leg may be up.
	if (netdev.Master.IsKnown() || strings.Contains(e.Port.Name, "bond")) && e.Machine.owner(e.IP) != netdev.Name {
		return nil
	}
	return netdev
}

// IsDown reports whether an interface is known to have no link.
func IsDown(netdev *host.Netdev) bool { return netdev.Up.Is(false) || netdev.Running.Is(false) }

// NoLink says why an interface is down.
func NoLink(netdev *host.Netdev) Note {
	if netdev.Up.Is(true) {
		return notef(fabric.PortDown, "the interface %s has no carrier", netdev.Name).
			fixf("Check its cable and switch port:\n  ethtool %s", quote(netdev.Name))
	}
	return notef(fabric.PortDown, "the interface %s is down", netdev.Name).
		fixf("Bring it up, and check its cable and switch port:\n  ip link set %s up", quote(netdev.Name))
}

func (e End) describeGID() string {
	text := fmt.Sprintf("RoCE %v %v", e.IB.Address.RoCEVersion(), e.IP)
	if e.Port != nil && e.GIDIndex != wireup.UnknownGIDIndex {
		text += fmt.Sprintf(" (GID index %d)", e.GIDIndex)
	}
	return text
}

// insideSegment judges link-local GIDs, which no router forwards.
func insideSegment(a, b End) Opinion {
	if b.Machine == nil {
		return carries
	}
	if a.Machine.sharesStackWith(b.Machine) {
		return inOneMachine(a, b)
	}
	if a.IP.IsLinkLocalUnicast() != b.IP.IsLinkLocalUnicast() {
		// The link-local end still needs a route to the other.
		near, far := a, b
		if b.IP.IsLinkLocalUnicast() {
			near, far = b, a
		}
		if found := near.lookUp(far); found.outcome == routeUnknown {
			return unknownf("the routes of %s are not shown", near.Machine.Name)
		} else if found.outcome == noRoute || found.gateway.IsValid() {
			return stops(notef(fabric.LinkLocalGID, "%v has only the link-local %v, and %v is not on its link", near, near.IP, far.IP))
		}
	}
	opinion := onOneLink(a, b)
	theirs := b.Machine.subnetsOf(b.Netdev)
	shared := slices.ContainsFunc(a.Machine.subnetsOf(a.Netdev), func(own netip.Prefix) bool { return slices.ContainsFunc(theirs, own.Overlaps) })
	if opinion.Answer == reach.Reachable && !shared {
		opinion.suspect(notef(fabric.LinkLocalGID,
			"%v uses %v and %v uses %v. That works only inside one Ethernet segment, and no common IP subnet shows that they are in one", a, a.IP, b, b.IP))
	}
	return opinion
}

func (e End) lookUp(to End) lookup {
	if e.Machine == nil {
		return lookup{outcome: routed}
	}
	if e.Transport == reach.TCP {
		return e.Machine.route(flow{from: e.IP, to: to.IP})
	}
	if e.Netdev == "" {
		return lookup{outcome: routeUnknown}
	}
	return e.Machine.route(flow{from: e.IP, to: to.IP, netdev: e.Netdev})
}

// overRoutes asks both kernels for a route, since every transport needs answers.
func overRoutes(a, b End) Opinion {
	if a.Machine.sharesStackWith(b.Machine) {
		return inOneMachine(a, b)
	}
	if b.Machine == nil && !b.Elsewhere && a.Machine.owner(b.IP) != "" {
		return carries
	}
	for _, ends := range [][2]End{{a, b}, {b, a}} {
		near, far := ends[0], ends[1]
		if near.Machine == nil {
			continue
		}
		if netdev := near.Machine.owner(far.IP); netdev != "" || near.IP == far.IP {
			return stops(notef(fabric.DuplicateAddress, "%v has %v, and so has %s on %s: packets for it never leave that host",
				far, far.IP, near.Machine.Name, cmp.Or(netdev, near.Device)))
		}
	}
	there, back := a.lookUp(b), b.lookUp(a)
	lacks := func(l lookup) bool { return l.outcome == noRoute || l.outcome == unusedRoute }
	switch {
	case there.outcome == unusedRoute:
		return stops(notUsed(a, b, there))
	case back.outcome == unusedRoute:
		return stops(notUsed(b, a, back))
	case there.outcome == deadRoute:
		return stops(linkDown(a, b, there))
	case back.outcome == deadRoute:
		return stops(linkDown(b, a, back))
	case lacks(there):
		return stops(unrouted(a, b, back))
	case lacks(back):
		return stops(unrouted(b, a, there))
	case there.outcome == routeUnknown || back.outcome == routeUnknown:
		return unknownf("the routes between %v and %v are not shown", a, b)
	case there.outcome == maybeDead:
		return Opinion{Cause: linkDown(a, b, there)}
	case back.outcome == maybeDead:
		return Opinion{Cause: linkDown(b, a, back)}
	}
	opinion := carries
	switch {
	case b.Machine == nil:
	case !there.gateway.IsValid() && !back.gateway.IsValid():
		opinion = onOneLink(a, b)
	case !there.gateway.IsValid():
		opinion.suspectOneSidedLink(a, b, there, back)
	case !back.gateway.IsValid():
		opinion.suspectOneSidedLink(b, a, back, there)
	}
	if a.Transport.IsIB() && a.IB.Address.RoCEVersion() == ibaddr.RoCEv1 && (there.gateway.IsValid() || back.gateway.IsValid()) {
		return stops(notef(fabric.LinkLocalGID, "%v and %v use RoCE v1, which cannot cross the router between %v and %v", a, b, a.IP, b.IP).
			fixf("Use RoCE v2 GIDs (show_gids lists them)."))
	}
	if opinion.Answer == reach.Reachable {
		opinion.suspectRoute(a, b, there)
		opinion.suspectRoute(b, a, back)
	}
	return opinion
}

func (o *Opinion) suspectRoute(from, to End, found lookup) {
	if found.route == nil {
		return
	}
	if found.outcome == maybeRouted {
		o.suspect(notef(fabric.RouteNotUsed, "%v reaches %v by a route in table %s, and the facts do not show that a rule selects it",
			from, to.IP, tableName(found.route.Table)).fixf("Add the output of: ip rule"))
	}
	// Routed rails often have a default route each, in a table of their own.
	if found.route.Dst.Bits() == 0 && found.route.Table == host.TableMain && from.Transport.IsIB() {
		o.suspect(notef(fabric.DefaultRouteOnly, "%v reaches %v only by its default route", from, to.IP))
	}
	next := cmp.Or(found.gateway, to.IP)
	if slices.ContainsFunc(from.Machine.Neighbours, func(n host.Neighbour) bool { return n.IP == next && n.Dev == from.Netdev && n.State == "FAILED" }) {
		o.suspect(notef(fabric.NoRoute, "%v has asked for the MAC address of %v and got no answer", from, next).
			fixf("Check the VLAN and cabling with:\n  ping -I %s %v", quote(from.Netdev), next))
	}
}

func tableName(table host.Table) string { return cmp.Or(string(table), "main") }

// suspectOneSidedLink judges an end that asks for its peer by ARP, while the peer answers through a router.
func (o *Opinion) suspectOneSidedLink(near, far End, there, back lookup) {
	own, theirs := near.Machine.vlan(near.Netdev), far.Machine.vlan(far.Netdev)
	if own.Or(0) == theirs.Or(0) {
		return
	}
	describe := func(vlan host.Fact[int]) string {
		if id, tagged := vlan.Get(); tagged {
			return fmt.Sprintf("on VLAN %d", id)
		}
		return "without a VLAN tag"
	}
	o.suspect(notef(fabric.VLANMismatch, "%v, %s, takes %v to be on its link by the route %v, but %v is %s and routes back through %v. Across VLANs that works only if the router does proxy ARP",
		near, describe(own), far.IP, there.route.Dst, far, describe(theirs), back.gateway).
		fixf("Correct the prefix length on %s, or add a route through its router:\n  %s", near.Machine.Name, addRoute(near, far)))
}

func linkDown(from, to End, found lookup) Note {
	hop, _ := hopOn(found.route, map[bool]string{true: from.Netdev}[from.Transport.IsIB()])
	text := fmt.Sprintf("%v reaches %v by the route %v on %s, which is marked linkdown", from, to.IP, found.route.Dst, hop.Dev)
	if found.outcome == maybeDead {
		return notef(fabric.MissingFacts, "%s, and the input does not show whether ignore_routes_with_linkdown makes the kernel take another", text).
			fixf("Bring %s up or remove its route. To see which route is used, on %s:\n  ip route get %v", hop.Dev, from.Machine.Name, to.IP)
	}
	return notef(fabric.PortDown, "%s", text).fixf("Check the cable and switch port, on %s:\n  ip link show %s", from.Machine.Name, quote(hop.Dev))
}

func notUsed(from, to End, found lookup) Note {
	route := found.route
	if reject := found.reject; reject != nil && reject.Table == route.Table {
		return notef(fabric.RouteNotUsed, "%v has the route %v in table %s, but the %s route %v overrides it for %v",
			from, route.Dst, tableName(route.Table), reject.Type, reject.Dst, to.IP).
			fixf("Unless it is meant, remove it on %s:\n  ip route del %s %v table %s", from.Machine.Name, reject.Type, reject.Dst, quote(tableName(reject.Table)))
	}
	note := notef(fabric.RouteNotUsed, "%v has the route %v in table %s, but the kernel's rules, a VRF or a reject route keep traffic from %v to %v off it",
		from, route.Dst, tableName(route.Table), from.IP, to.IP)
	if route.Table == host.TableMain {
		return note.fixf("See what stops it, on %s:\n  ip route get %v from %v oif %s", from.Machine.Name, to.IP, from.IP, quote(from.Netdev))
	}
	return note.fixf("Unless a rule before it forbids the traffic, select the table on %s:\n  ip rule add from %v table %s", from.Machine.Name, from.IP, quote(string(route.Table)))
}

// unrouted describes an end without a route. back is the other end's lookup.
func unrouted(from, to End, back lookup) Note {
	note := notef(fabric.NoRoute, "%v (%v on %s) has no route to %v", from, from.IP, from.Netdev, to.IP)
	commands := "\n  " + addRoute(from, to)
	switch {
	case to.Machine == nil:
	case back.outcome == routed || back.outcome == maybeRouted:
		note.Code = fabric.OneWayRoute
		note.Message += fmt.Sprintf(", although %v has one to it", to)
	case back.outcome == noRoute:
		note.Message += fmt.Sprintf(", nor has %v a route back", to)
		commands += "\n  " + addRoute(to, from)
	}
	return note.fixf("Put both in one subnet or, if a router joins them, add the route:%s", commands)
}

func addRoute(from, to End) string {
	subnet, gateway := netip.PrefixFrom(to.IP, to.IP.BitLen()), "GATEWAY"
	if to.Machine != nil {
		// The widest network that the far end is in, and the near one is not, is its rail.
		for _, route := range to.Machine.routing(to.IP).routes {
			if route.Dev == to.Netdev && route.Dst.Contains(to.IP) && !route.Dst.Contains(from.IP) && route.Dst.Bits() < subnet.Bits() {
				subnet = route.Dst
			}
		}
	}
	for _, route := range from.Machine.routing(to.IP).routes {
		if route.Dev == from.Netdev && route.Gateway.IsValid() {
			gateway = route.Gateway.String()
		}
	}
	return fmt.Sprintf("ip route add %v via %s dev %s  # on %s", subnet, gateway, quote(from.Netdev), quote(from.Machine.Name))
}

// onOneLink judges two ends that expect to find each other without a router.
func onOneLink(a, b End) Opinion {
	own, theirs := a.Machine.vlan(a.Netdev), b.Machine.vlan(b.Netdev)
	opinion := carries
	switch {
	case own.IsKnown() && theirs.IsKnown() && own != theirs:
		return stops(notef(fabric.VLANMismatch, "%v (%v) is on VLAN %d and %v (%v) on VLAN %d, with no router between them",
			a, a.IP, own.Or(0), b, b.IP, theirs.Or(0)))
	case own.IsKnown() != theirs.IsKnown():
		opinion.suspect(notef(fabric.VLANMismatch, "only one of %v and %v tags its frames, with VLAN %d; the other's switch port must add that tag",
			a, b, max(own.Or(0), theirs.Or(0))))
	}
	return opinion
}

func betweenNetdevs(a, b End) Opinion {
	switch {
	case (a.Doubts|b.Doubts)&wireup.DoubtAddress != 0:
		return unknownf("the address of %v or %v is not shown", a, b)
	case a.IP.IsLoopback() != b.IP.IsLoopback():
		return stops(notef(fabric.DifferentHost, "loopback reaches only loopback"))
	case a.IP.Is4() != b.IP.Is4():
		return stops(notef(fabric.AddressFamilyMismatch, "%v uses %v and %v uses %v", a, a.IP, b, b.IP))
	case !a.IP.IsLoopback():
		return overRoutes(a, b)
	}
	return betweenProcesses(a, b)
}
