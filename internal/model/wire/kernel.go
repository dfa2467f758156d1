package wire

import (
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
)

type lookup struct {
	outcome routeOutcome
	route   *host.Route
	gateway netip.Addr
	// reject is the blackhole or the like that keeps the flow off an unused route.
	reject *host.Route
}

var defaultRules = []host.Rule{{Table: host.TableLocal}, {L3MDev: true}, {Table: host.TableMain}, {Table: host.TableDefault}}

// route follows the kernel's lookup: rules in order, and in each table the
// longest prefix that has a next hop on the flow's netdev.
func route(h *ports.Host, f flow) lookup {
	r := h.Routing(f.to)
	found, sure := followRules(h, r, f)
	if found.outcome == routed {
		return heedLink(h, found, f)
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
// ignore_routes_with_linkdown sends it on to another, and no input shows that setting.
func heedLink(h *ports.Host, found lookup, f flow) lookup {
	if hop, _ := hopOn(found.route, f.netdev); !hop.LinkDown {
		return found
	}
	found.outcome, f.liveOnly = deadRoute, true
	if live, _ := followRules(h, h.Routing(f.to), f); live.outcome == routed {
		found.outcome = maybeDead
	}
	return found
}

// followRules also says whether it had every rule, and understood each.
func followRules(h *ports.Host, r *ports.Routing, f flow) (found lookup, sure bool) {
	rules := r.Facts.Rules
	if sure = !rules.IsUnknown(); !sure {
		rules = defaultRules
	}
	vrf, vrfTable := vrfOf(h, f)
	var skipTo uint32
	for _, rule := range rules {
		extra := readExtras(rule.Other)
		sure = sure && extra.understood && (!rule.L3MDev || vrf == "" || vrfTable.IsKnown())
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
		if hop, leads := hopOn(route, f.netdev); (!leads || (f.liveOnly && hop.LinkDown)) && !isReject(route) && route.Type != host.RouteThrow {
			continue
		}
		if best == nil || route.Dst.Bits() > best.Dst.Bits() || (route.Dst.Bits() == best.Dst.Bits() && route.Metric < best.Metric) {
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
