package wire

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/reach"
)

func betweenRoCEPorts(a, b End) Opinion {
	own, theirs := a.RoCE, b.RoCE
	switch {
	case own != theirs && theirs != ibaddr.RoCEAny:
		return Stops(between(a, b, fabric.RoCEVersionMismatch, "%v uses %s and %v uses %s", a, a.describeGID(), b, b.describeGID()).Differing("roce_version", own, theirs))
	case a.IP.Is4() != b.IP.Is4():
		return Stops(between(a, b, fabric.AddressFamilyMismatch, "%v uses %s and %v uses %s", a, a.describeGID(), b, b.describeGID()).Differing("ip", a.IP, b.IP))
	case a.IP.Is6() && (a.IP.IsLinkLocalUnicast() || b.IP.IsLinkLocalUnicast()):
		return insideSegment(a, b)
	}
	return overRoutes(a, b)
}

func (e End) describeGID() string {
	text := fmt.Sprintf("RoCE %v %v", e.RoCE, e.IP)
	if e.Port != nil && e.GIDIndex != ports.UnknownGIDIndex {
		text += fmt.Sprintf(" (GID index %d)", e.GIDIndex)
	}
	return text
}

// insideSegment judges link-local GIDs, which no router forwards.
func insideSegment(a, b End) Opinion {
	if b.Host == nil {
		return Carries
	}
	if shareStack(a.Host, b.Host) {
		return inOneMachine(a, b)
	}
	if a.IP.IsLinkLocalUnicast() != b.IP.IsLinkLocalUnicast() {
		// The link-local end still needs a route to the other.
		near, far := a, b
		if b.IP.IsLinkLocalUnicast() {
			near, far = b, a
		}
		if found := near.lookUp(far); found.outcome == routeUnknown {
			return routesUnknown(near, far)
		} else if found.outcome == noRoute || found.gateway.IsValid() {
			return Stops(between(a, b, fabric.LinkLocalGID, "%v has only the link-local %v, and %v is not on its link", near, near.IP, far.IP))
		}
	}
	opinion := onOneLink(a, b)
	own, theirs := a.Host.Subnets(a.Netdev), b.Host.Subnets(b.Netdev)
	if opinion.Answer != reach.Reachable || slices.ContainsFunc(own, func(subnet netip.Prefix) bool { return slices.ContainsFunc(theirs, subnet.Overlaps) }) {
		return opinion
	}
	uses := cause.Textf("%v uses %v and %v uses %v. That works only inside one Ethernet segment", a, a.IP, b, b.IP)
	switch {
	case len(own) == 0 || len(theirs) == 0:
		opinion.suspect(between(a, b, fabric.LinkLocalGID, "%v, and no common IP subnet shows that they are in one", uses))
		return opinion
	case a.crossesRouterTo(b) || b.crossesRouterTo(a):
		return Stops(between(a, b, fabric.LinkLocalGID, "%v, and a router lies between their subnets, %v and %v", uses, own[0], theirs[0]).Fixf(useRoutableGIDs))
	}
	return Opinion{Cause: between(a, b, fabric.MissingFacts, "%v, and their IP subnets, %v and %v, suggest two", uses, own[0], theirs[0]).
		Fixf("%s To see whether it is one segment, on %s:\n  ping -I %s %v", useRoutableGIDs, a.Host.Name, quote(a.Netdev), b.IP)}
}

const useRoutableGIDs = "Use the RoCE v2 GID of each interface's IP address (show_gids lists them)."

// crossesRouterTo reports whether the end's interface has a gateway for an address of the other's.
func (e End) crossesRouterTo(far End) bool {
	netdev := far.Host.Netdev(far.Netdev)
	return netdev != nil && slices.ContainsFunc(slices.Concat(netdev.IPv4, netdev.IPv6), func(address netip.Prefix) bool {
		return !address.Addr().IsLinkLocalUnicast() && slices.ContainsFunc(e.Host.Routing(address.Addr()).On(e.Netdev), func(route *host.Route) bool {
			return route.Gateway.IsValid() && route.Dst.Contains(address.Addr())
		})
	})
}

func (e End) flowTo(far End) flow {
	if e.Medium == Socket {
		return flow{from: e.IP, to: far.IP}
	}
	return flow{from: e.IP, to: far.IP, netdev: e.Netdev}
}

func (e End) lookUp(far End) lookup {
	switch {
	case e.Host == nil:
		return lookup{outcome: routed}
	case e.Medium == RDMA && (e.Netdev == "" || e.Host.IsForeign(e.Netdev)):
		return lookup{outcome: routeUnknown}
	}
	return route(e.Host, e.flowTo(far))
}

// routesUnknown is the opinion on an end whose lookup is not known.
func routesUnknown(near, far End) Opinion {
	if near.Host.Routing(near.IP).Knowledge != ports.SomeRoutes && near.Netdev != "" && !near.Host.IsForeign(near.Netdev) {
		return Opinion{Cause: from(near, far, fabric.MissingFacts,
			"a rule forbids traffic from %v to %v, unless an earlier rule takes it, and the input does not show whether one does", near, far.IP).
			Fixf("See what the kernel does, on %s:\n  ip route get %v from %v", near.Host.Name, far.IP, near.IP)}
	}
	if !near.Host.IsForeign(near.Netdev) {
		return unknown(near, far, "the routes from %v to %v are not shown", near, far)
	}
	return Opinion{Cause: from(near, far, fabric.MissingFacts,
		"the GID of %v belongs to %s, which is in another network namespace. The kernel routes there, and the facts do not show how", near, near.Netdev).
		Fixf("Take the snapshot in that namespace, or give this one an interface of its own on the port.")}
}

// overRoutes asks both kernels for a route, since every transport needs answers.
func overRoutes(a, b End) Opinion {
	oneHost := shareStack(a.Host, b.Host)
	if oneHost {
		// RDMA's IPv4 lookup is bound to the GID's interface, so it does not find that another's address is local.
		leaves := a.Medium == RDMA && a.IP.Is4() && a.IP != b.IP && a.Netdev != b.Netdev && a.Netdev != "" && b.Netdev != ""
		if opinion := inOneMachine(a, b); !leaves || opinion.Answer != reach.Reachable {
			return opinion
		}
	}
	if b.Host == nil && !b.Elsewhere && a.Host.Owner(b.IP) != "" {
		return Carries
	}
	for _, ends := range [][2]End{{a, b}, {b, a}} {
		near, far := ends[0], ends[1]
		if near.Host == nil || oneHost {
			continue
		}
		if netdev := near.Host.Owner(far.IP); netdev != "" || near.IP == far.IP {
			return Stops(between(a, b, fabric.DuplicateAddress, "%v has %v, and so has %s on %s: packets for it never leave that host",
				far, far.IP, near.Host.Name, cmp.Or(netdev, near.Device)).Differing("ip", a.IP, b.IP))
		}
	}
	there, back := a.lookUp(b), b.lookUp(a)
	lacks := func(l lookup) bool { return l.outcome == noRoute || l.outcome == unusedRoute }
	switch {
	case there.outcome == unusedRoute:
		return Stops(notUsed(a, b, there))
	case back.outcome == unusedRoute:
		return Stops(notUsed(b, a, back))
	case there.outcome == strayRoute:
		return Stops(leavesElsewhere(a, b, there))
	case back.outcome == strayRoute:
		return Stops(leavesElsewhere(b, a, back))
	case there.outcome == deadRoute:
		return Stops(linkDown(a, b, there))
	case back.outcome == deadRoute:
		return Stops(linkDown(b, a, back))
	case lacks(there):
		return Stops(unrouted(a, b, back))
	case lacks(back):
		return Stops(unrouted(b, a, there))
	case there.outcome == routeUnknown:
		return routesUnknown(a, b)
	case back.outcome == routeUnknown:
		return routesUnknown(b, a)
	case there.outcome == maybeDead:
		return Opinion{Cause: linkDown(a, b, there)}
	case back.outcome == maybeDead:
		return Opinion{Cause: linkDown(b, a, back)}
	}
	opinion := Carries
	switch {
	case b.Host == nil:
	case !there.gateway.IsValid() && !back.gateway.IsValid():
		if opinion = onOneLink(a, b); oneHost && opinion.Answer == reach.Reachable {
			opinion = findsItself(a, b)
		}
	case !there.gateway.IsValid():
		opinion.suspectOneSidedLink(a, b, there, back)
	case !back.gateway.IsValid():
		opinion.suspectOneSidedLink(b, a, back, there)
	}
	if a.Medium == RDMA && a.RoCE == ibaddr.RoCEv1 && (there.gateway.IsValid() || back.gateway.IsValid()) {
		return Stops(between(a, b, fabric.LinkLocalGID, "%v and %v use RoCE v1, which cannot cross the router between %v and %v", a, b, a.IP, b.IP).
			Fixf(useRoutableGIDs))
	}
	if opinion.Answer == reach.Reachable {
		opinion.suspectRoute(a, b, there)
		opinion.suspectRoute(b, a, back)
	}
	return opinion
}

func (o *Opinion) suspectRoute(near, far End, found lookup) {
	if found.route == nil {
		return
	}
	if found.outcome == maybeRouted {
		o.suspect(from(near, far, fabric.RouteNotUsed, "%v reaches %v by a route in table %s, and the facts do not show that a rule selects it",
			near, far.IP, tableName(found.route.Table)).Fixf("Add the output of: ip rule"))
	}
	// Routed rails often have a default route each, in a table of their own.
	if found.route.Dst.Bits() == 0 && found.route.Table == host.TableMain && near.Medium == RDMA {
		o.suspect(from(near, far, fabric.DefaultRouteOnly, "%v reaches %v only by its default route", near, far.IP))
	}
	next := cmp.Or(found.gateway, far.IP)
	if slices.ContainsFunc(near.Host.Neighbours, func(n host.Neighbour) bool { return n.IP == next && n.Dev == near.Netdev && n.State == FailedNeighbour }) {
		o.suspect(from(near, far, fabric.NoRoute, "%v has asked for the MAC address of %v and got no answer", near, next).
			Fixf("Check the VLAN and cabling with:\n  ping -I %s %v", quote(near.Netdev), next))
	}
}

func tableName(table host.Table) string { return cmp.Or(string(table), "main") }

// suspectOneSidedLink judges an end that asks for its peer by ARP, while the peer answers through a router.
func (o *Opinion) suspectOneSidedLink(near, far End, there, back lookup) {
	own, theirs := near.Host.VLAN(near.Netdev), far.Host.VLAN(far.Netdev)
	if own.Or(0) == theirs.Or(0) {
		return
	}
	describe := func(vlan host.Fact[int]) string {
		if id, tagged := vlan.Get(); tagged {
			return fmt.Sprintf("on VLAN %d", id)
		}
		return "without a VLAN tag"
	}
	o.suspect(from(near, far, fabric.VLANMismatch, "%v, %s, takes %v to be on its link by the route %v, but %v is %s and routes back through %v. Across VLANs that works only if the router does proxy ARP",
		near, describe(own), far.IP, there.route.Dst, far, describe(theirs), back.gateway).
		Fixf("Correct the prefix length on %s, or add a route through its router:\n  %s", near.Host.Name, addRoute(near, far)))
}

func linkDown(near, far End, found lookup) cause.Cause {
	hop, own := hopOn(found.route, near.flowTo(far).netdev)
	if !own {
		hop, _ = hopOn(found.route, "")
	}
	text := cause.Textf("%v reaches %v by the route %v on %s, which is marked linkdown", near, far.IP, found.route.Dst, hop.Dev)
	if found.outcome == maybeDead {
		return from(near, far, fabric.MissingFacts, "%v, and the input does not show whether ignore_routes_with_linkdown makes the kernel take another", text).
			Fixf("Bring %s up or remove its route. To see which route is used, on %s:\n  ip route get %v", hop.Dev, near.Host.Name, far.IP)
	}
	return from(near, far, fabric.PortDown, "%v", text).Fixf("Check the cable and switch port, on %s:\n  ip link show %s", near.Host.Name, quote(hop.Dev))
}

func leavesElsewhere(near, far End, found lookup) cause.Cause {
	hop, _ := hopOn(found.route, "")
	own, _ := followRules(near.Host, near.Host.Routing(far.IP), near.flowTo(far))
	via := ""
	if own.gateway.IsValid() {
		via = " via " + own.gateway.String()
	}
	return from(near, far, fabric.RouteNotUsed,
		"%v has a route to %v on %s, but IPv6 takes the best route of any interface, which is %v on %s. So its frames are addressed to a next hop on that link",
		near, far.IP, near.Netdev, found.route.Dst, hop.Dev).
		Fixf("Give the address a table of its own, with a number that is free, on %s:\n  ip -6 route add %v%s dev %s table 101\n  ip -6 rule add from %v table 101",
			near.Host.Name, own.route.Dst, via, quote(near.Netdev), near.IP)
}

func notUsed(near, far End, found lookup) cause.Cause {
	route := found.route
	if reject := found.reject; reject != nil && reject.Table == route.Table {
		return from(near, far, fabric.RouteNotUsed, "%v has the route %v in table %s, but the %s route %v overrides it for %v",
			near, route.Dst, tableName(route.Table), reject.Type, reject.Dst, far.IP).
			Fixf("Unless it is meant, remove it on %s:\n  ip route del %s %v table %s", near.Host.Name, reject.Type, reject.Dst, quote(tableName(reject.Table)))
	}
	c := from(near, far, fabric.RouteNotUsed, "%v has the route %v in table %s, but the kernel's rules, a VRF or a reject route keep traffic from %v to %v off it",
		near, route.Dst, tableName(route.Table), near.IP, far.IP)
	if route.Table == host.TableMain {
		return c.Fixf("See what stops it, on %s:\n  ip route get %v from %v oif %s", near.Host.Name, far.IP, near.IP, quote(near.Netdev))
	}
	return c.Fixf("Unless a rule before it forbids the traffic, select the table on %s:\n  ip rule add from %v table %s", near.Host.Name, near.IP, quote(string(route.Table)))
}

// unrouted describes an end without a route. back is the other end's lookup.
func unrouted(near, far End, back lookup) cause.Cause {
	c := between(near, far, fabric.NoRoute, "%v (%v on %s) has no route to %v", near, near.IP, near.Netdev, far.IP).Differing("ip", near.IP, far.IP)
	commands := "\n  " + addRoute(near, far)
	switch {
	case far.Host == nil:
	case back.outcome == routed || back.outcome == maybeRouted:
		c.Code, c.Culprit, c.Message = fabric.OneWayRoute, near.Host.Name, cause.Textf("%v, although %v has one to it", c.Message, far)
	case back.outcome == noRoute:
		c.Message = cause.Textf("%v, nor has %v a route back", c.Message, far)
		commands += "\n  " + addRoute(far, near)
	}
	return c.Fixf("Put both in one subnet or, if a router joins them, add the route:%s", commands)
}

func addRoute(near, far End) string {
	subnet, gateway := netip.PrefixFrom(far.IP, far.IP.BitLen()), "GATEWAY"
	if far.Host != nil {
		// The widest network that the far end is in, and the near one is not, is its rail.
		for _, route := range far.Host.Routing(far.IP).On(far.Netdev) {
			if route.Dst.Contains(far.IP) && !route.Dst.Contains(near.IP) && route.Dst.Bits() < subnet.Bits() {
				subnet = route.Dst
			}
		}
	}
	for _, route := range near.Host.Routing(far.IP).On(near.Netdev) {
		if route.Gateway.IsValid() {
			gateway = route.Gateway.String()
		}
	}
	return fmt.Sprintf("ip route add %v via %s dev %s  # on %s", subnet, gateway, quote(near.Netdev), quote(near.Host.Name))
}

// onOneLink judges two ends that expect to find each other without a router.
func onOneLink(a, b End) Opinion {
	own, theirs := a.Host.VLAN(a.Netdev), b.Host.VLAN(b.Netdev)
	opinion := Carries
	switch {
	case own.IsKnown() && theirs.IsKnown() && own != theirs:
		return Stops(between(a, b, fabric.VLANMismatch, "%v (%v) is on VLAN %d and %v (%v) on VLAN %d, with no router between them",
			a, a.IP, own.Or(0), b, b.IP, theirs.Or(0)).Differing("vlan", own.Or(0), theirs.Or(0)))
	case own.IsKnown() != theirs.IsKnown():
		opinion.suspect(between(a, b, fabric.VLANMismatch, "only one of %v and %v tags its frames, with VLAN %d; the other's switch port must add that tag",
			a, b, max(own.Or(0), theirs.Or(0))).Differing("vlan", own.Or(0), theirs.Or(0)))
	}
	for _, end := range []End{a, b} {
		if end.Host.VLAN(end.Netdev).IsUnknown() {
			opinion.assume(end.Host, "ip -d link", "the interfaces of one subnet are on one VLAN")
		}
	}
	return opinion
}

func betweenNetdevs(a, b End) Opinion {
	switch {
	case (a.Doubts|b.Doubts)&ports.DoubtAddress != 0:
		return unknown(a, b, "the address of %v or %v is not shown", a, b)
	case a.IP.IsLoopback() != b.IP.IsLoopback():
		return Stops(between(a, b, fabric.DifferentHost, "loopback reaches only loopback"))
	case a.IP.Is4() != b.IP.Is4():
		return Stops(between(a, b, fabric.AddressFamilyMismatch, "%v uses %v and %v uses %v", a, a.IP, b, b.IP))
	case !a.IP.IsLoopback():
		return overRoutes(a, b)
	}
	return betweenProcesses(a, b)
}
