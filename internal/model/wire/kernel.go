package wire

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/ports"
)

// A flow is what the kernel routes by. RDMA names the GID's netdev; a TCP socket names none.
type flow struct {
	from, to netip.Addr
	netdev   string
	// liveOnly passes over routes without a link.
	liveOnly bool
	// unbound makes netdev only a preference among equal routes, as it is for IPv6.
	unbound bool
}

type routeOutcome uint8

const (
	noRoute      routeOutcome = iota
	routed                    // the kernel uses the route
	maybeRouted               // the route is in another table, and the rules are not known
	unusedRoute               // no rule leads to the route, or one before it forbids the flow
	routeUnknown              // the route may be among those that are not shown
	deadRoute                 // the kernel uses the route, and it has no link
	maybeDead                 // so it does unless told to pass over such routes, which is not known
	strayRoute                // the kernel takes the next hop from a route on another interface
)

type lookup struct {
	outcome routeOutcome
	route   *host.Route
	gateway netip.Addr
	// reject is the blackhole or the like that keeps the flow off an unused route.
	reject *host.Route
}

var defaultRules = []host.Rule{{Table: host.TableLocal}, {Priority: 1000, L3MDev: true}, {Priority: 32766}, {Priority: 32767, Table: host.TableDefault}}

// rulesOf returns the rules, and whether they are all shown. If not, the usual ones stand among those that are.
func rulesOf(r *ports.Routing) (rules []host.Rule, whole bool) {
	switch {
	case r.Facts.Rules.IsUnknown():
		return defaultRules, false
	case !r.Facts.RulesPartial:
		return r.Facts.Rules, true
	}
	rules = slices.Concat(r.Facts.Rules, defaultRules)
	slices.SortStableFunc(rules, func(a, b host.Rule) int { return cmp.Compare(a.Priority, b.Priority) })
	return rules, false
}

// route follows the kernel's lookup: rules in order, and in each table the
// longest prefix that has a next hop on the flow's netdev.
func route(h *ports.Host, f flow) lookup {
	r := h.Routing(f.to)
	found, sure := followRules(h, r, f)
	switch {
	case found.outcome == routed && f.netdev != "" && f.to.Is6() && !f.to.IsLinkLocalUnicast():
		return heedOtherInterfaces(h, heedLink(h, found, f), f)
	case found.outcome == routed:
		return heedLink(h, found, f)
	case found.outcome == unusedRoute && found.reject == nil && !sure:
		// A rule forbids the flow, unless one before it, not shown or not understood, takes it.
		return lookup{outcome: routeUnknown}
	}
	var unused *host.Route
	for _, route := range r.Towards(f.to) {
		if _, leads := hopOn(route, f.netdev); !leads || route.Type != host.RouteUnicast {
			continue
		}
		// No rule can lead past a reject route in the same table, and the usual rules have had their turn.
		best := bestRoute(r, route.Table, f)
		barred := best.Type != host.RouteUnicast ||
			(found.reject != nil && r.Facts.Rules.IsUnknown() && (route.Table == host.TableMain || route.Table == host.TableDefault))
		if !barred && (!sure || (r.Knowledge == ports.SomeRoutes && found.outcome != unusedRoute)) {
			return heedLink(h, lookupOf(maybeRouted, best, f), f)
		}
		if unused == nil || route.Dst.Bits() > unused.Dst.Bits() {
			unused = route
		}
	}
	forbidden := sure && found.outcome == unusedRoute && found.reject == nil
	switch {
	case r.Knowledge == ports.SomeRoutes && (unused == nil || !forbidden):
		return lookup{outcome: routeUnknown}
	case unused != nil:
		return lookup{outcome: unusedRoute, route: unused, reject: found.reject}
	}
	return lookup{outcome: noRoute}
}

func lookupOf(outcome routeOutcome, route *host.Route, f flow) lookup {
	hop, _ := hopOn(route, f.netdev)
	return lookup{outcome: outcome, route: route, gateway: hop.Gateway}
}

// heedLink looks at a route's link. The kernel keeps to a route that has none, unless
// ignore_routes_with_linkdown sends it on to another.
func heedLink(h *ports.Host, found lookup, f flow) lookup {
	hop, _ := hopOn(found.route, f.netdev)
	if !hop.LinkDown {
		return found
	}
	found.outcome, f.liveOnly = deadRoute, true
	ignores, shown := ignoresLinkDown(h, hop.Dev, f.to)
	switch live, _ := followRules(h, h.Routing(f.to), f); {
	case live.outcome != routed:
	case ignores:
		return live
	case !shown:
		found.outcome = maybeDead
	}
	return found
}

// ignoresLinkDown reads the setting as the kernel does. IPv6 looks at the interface's value alone, to which that of "all" is copied.
func ignoresLinkDown(h *ports.Host, netdev string, ip netip.Addr) (ignores, shown bool) {
	const name = "ignore_routes_with_linkdown"
	if ip.Is4() {
		value, shown := ipv4Setting(h, netdev, name)
		return value != 0, shown
	}
	value, shown := h.Sysctls["net/ipv6/conf/"+netdev+"/"+name]
	return shown && value != "0", shown
}

// heedOtherInterfaces finishes the lookup of an IPv6 GID, which has found a route on its own interface.
// addr6_resolve gives the source address, and with one ip6_route_output does not bind the lookup to the
// interface. So a better route on another names the next hop, whose MAC address goes into the frames.
func heedOtherInterfaces(h *ports.Host, own lookup, f flow) lookup {
	r := h.Routing(f.to)
	_, whole := rulesOf(r)
	mayBeRuled := r.Knowledge == ports.SomeRoutes ||
		!whole && slices.ContainsFunc(r.Towards(f.to), func(route *host.Route) bool { return route.Table != host.TableMain })
	if own.outcome != routed || mayBeRuled {
		return own
	}
	f.unbound = true
	best, _ := followRules(h, r, f)
	if best.outcome != routed || best.route.Type != host.RouteUnicast {
		return own
	}
	if _, leads := hopOn(best.route, f.netdev); leads {
		return own
	}
	anywhere := f
	anywhere.netdev = ""
	if hop, _ := hopOn(best.route, ""); hop.LinkDown {
		f.liveOnly = true
		switch ignores, shown := ignoresLinkDown(h, hop.Dev, f.to); {
		case !shown:
			return lookupOf(maybeDead, best.route, anywhere)
		case !ignores:
			return lookupOf(strayRoute, best.route, anywhere)
		}
		if best, _ = followRules(h, r, f); best.outcome != routed {
			return own
		} else if _, leads := hopOn(best.route, f.netdev); leads {
			return own
		}
	}
	best = lookupOf(strayRoute, best.route, anywhere)
	// The peer itself, or a router that has one MAC address on both links, is still the right next hop.
	if mac := MACOf(h.Neighbours, best.gateway); !best.gateway.IsValid() && best.route.Dst == own.route.Dst && !own.gateway.IsValid() || mac != "" && mac == MACOf(h.Neighbours, own.gateway) {
		return own
	}
	return best
}

// followRules also says whether it had every rule, and understood each.
func followRules(h *ports.Host, r *ports.Routing, f flow) (found lookup, sure bool) {
	rules, sure := rulesOf(r)
	vrf, vrfTable := vrfOf(h, f)
	var skipTo uint32
	for _, rule := range rules {
		extra := readExtras(rule.Other)
		// A rule that is not understood does not matter if its table has nothing for the flow.
		harmless := extra.understood || rule.Action == "" && !rule.L3MDev && extra.jump == 0 && r.Knowledge == ports.AllRoutes && bestRoute(r, rule.Table, f) == nil
		sure = sure && harmless && (!rule.L3MDev || vrf == "" || vrfTable.IsKnown())
		if rule.Priority < skipTo || !extra.understood || selects(rule, f, vrf, extra) == rule.Not {
			continue
		}
		table := rule.Table
		switch {
		case extra.jump > 0:
			skipTo = extra.jump
			continue
		case rule.Action != "":
			return lookup{outcome: unusedRoute}, sure
		case rule.L3MDev && !vrfTable.IsKnown():
			continue
		case rule.L3MDev:
			table = vrfTable.Or(table)
		}
		switch best := bestRoute(r, table, f); {
		case best == nil, best.Type == host.RouteThrow, best.Dst.Bits() <= extra.suppress:
		case isReject(best):
			return lookup{outcome: unusedRoute, reject: best}, sure
		default:
			return lookupOf(routed, best, f), true
		}
	}
	return lookup{}, sure
}

// vrfOf returns the master of the flow's netdev if that is, or may be, a VRF.
func vrfOf(h *ports.Host, f flow) (string, host.Fact[host.Table]) {
	if netdev := h.Netdev(f.netdev); netdev != nil {
		if master := h.Netdev(netdev.Master.Or("")); master != nil && master.Kind.Or("vrf") == "vrf" {
			return master.Name, master.VRFTable
		}
	}
	return "", host.Fact[host.Table]{}
}

// extras is what a rule's words beyond the usual selectors come to.
type extras struct {
	understood bool
	wantsMark  bool
	suppress   int
	jump       uint32
}

func readExtras(text string) extras {
	e := extras{understood: true, suppress: -1}
	for pair := range slices.Chunk(strings.Fields(text), 2) {
		value, _, _ := strings.Cut(pair[len(pair)-1], "/")
		n, err := strconv.ParseUint(value, 0, 31)
		switch {
		case pair[0] == "proto", pair[0] == "protocol":
		case pair[0] == "fwmark":
			// Neither RDMA nor a plain socket carries a mark.
			e.wantsMark = err != nil || n != 0
		case pair[0] == "suppress_prefixlength" && err == nil:
			e.suppress = int(n)
		case pair[0] == "goto" && err == nil:
			e.jump = uint32(n)
		default:
			e.understood = false
		}
	}
	return e
}

func selects(rule host.Rule, f flow, vrf string, extra extras) bool {
	covers := func(selector netip.Prefix, ip netip.Addr) bool { return !selector.IsValid() || selector.Contains(ip) }
	// A packet of the host's own counts as coming in on lo.
	return covers(rule.From, f.from) && covers(rule.To, f.to) && !extra.wantsMark &&
		(rule.InDev == "" || rule.InDev == "lo") && (rule.OutDev == "" || rule.OutDev == f.netdev || rule.OutDev == vrf)
}

func bestRoute(r *ports.Routing, table host.Table, f flow) *host.Route {
	var best *host.Route
	for _, route := range r.Towards(f.to) {
		if route.Table != table {
			continue
		}
		hop, own := hopOn(route, f.netdev)
		leads := own
		if !own && f.unbound {
			hop, leads = hopOn(route, "")
		}
		if (!leads || (f.liveOnly && hop.LinkDown)) && !isReject(route) && route.Type != host.RouteThrow {
			continue
		}
		if best == nil || route.Dst.Bits() > best.Dst.Bits() ||
			route.Dst.Bits() == best.Dst.Bits() && (route.Metric < best.Metric || route.Metric == best.Metric && f.unbound && own) {
			best = route
		}
	}
	return best
}

func isReject(route *host.Route) bool {
	return route.Type == host.RouteUnreachable || route.Type == host.RouteBlackhole || route.Type == host.RouteProhibit
}

// hopOn returns the route's next hop on a netdev, or on any if netdev is empty. It prefers one with a link.
func hopOn(route *host.Route, netdev string) (hop host.NextHop, found bool) {
	for _, next := range route.NextHops {
		if (netdev == "" || next.Dev == netdev) && (!found || (hop.LinkDown && !next.LinkDown)) {
			hop, found = next, true
		}
	}
	if found {
		return hop, true
	}
	return host.NextHop{Dev: route.Dev, Gateway: route.Gateway, LinkDown: route.LinkDown}, route.Dev != "" && (netdev == "" || route.Dev == netdev)
}

// hasSourceRule reports whether a rule gives an address or its interface a table of its own.
func hasSourceRule(h *ports.Host, ip netip.Addr, netdev string) bool {
	return slices.ContainsFunc(h.Routing(ip).Facts.Rules, func(rule host.Rule) bool {
		return rule.Table != host.TableMain && rule.Table != host.TableLocal &&
			((rule.From.Contains(ip) && rule.From.Bits() > 0) || rule.OutDev == netdev)
	})
}
