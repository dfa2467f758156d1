package ports

import (
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/host"
)

// A RouteKnowledge says how much of one family's routes the facts show.
type RouteKnowledge uint8

// The degrees of knowledge.
const (
	// AllRoutes: every table was shown, or the rules show that no other is in use.
	AllRoutes RouteKnowledge = iota
	// MainTableOnly: there is no sign of other tables, and none is assumed.
	MainTableOnly
	// SomeRoutes: any route may be missing.
	SomeRoutes
)

// KnownRoutes returns the routes of a host in the family of ip, with those added
// that the kernel derives from addresses and that the input leaves out.
func KnownRoutes(h *host.Host, ip netip.Addr) ([]host.Route, RouteKnowledge) {
	routing, addresses := h.IPv6, func(n *host.Netdev) []netip.Prefix { return n.IPv6 }
	if ip.Is4() {
		routing, addresses = h.IPv4, func(n *host.Netdev) []netip.Prefix { return n.IPv4 }
	}
	if !routing.Routes.IsUnknown() && (routing.Coverage == "" || routing.Coverage == host.AllTables) {
		return routing.Routes, AllRoutes
	}
	knowledge := SomeRoutes
	if routing.Coverage == host.MainTable {
		knowledge = knowledgeBesideMain(h, routing, addresses)
	}
	routes := slices.Clone(routing.Routes)
	for i := range h.Netdevs {
		netdev := &h.Netdevs[i]
		table, local := host.TableMain, host.TableLocal
		if master := h.Netdev(netdev.Master.Or("")); master != nil && master.VRFTable.IsKnown() {
			table, local = master.VRFTable.Or(table), master.VRFTable.Or(local)
		}
		for _, address := range addresses(netdev) {
			own := address.Addr()
			routes = append(routes, host.Route{Dst: netip.PrefixFrom(own, own.BitLen()), Type: host.RouteLocal, Table: local, Dev: netdev.Name})
			if knowledge == SomeRoutes && netdev.Up.Or(true) && !own.IsLoopback() && !hasConnectedRoute(routing, netdev, address) {
				routes = append(routes, host.Route{Dst: address.Masked(), Table: table, Dev: netdev.Name, Source: own})
			}
		}
	}
	return routes, knowledge
}

// knowledgeBesideMain looks for signs of routes outside the main table.
func knowledgeBesideMain(h *host.Host, routing host.Routing, addresses func(*host.Netdev) []netip.Prefix) RouteKnowledge {
	isShown := func(table host.Table) bool {
		return table == host.TableMain || table == host.TableLocal || table == host.TableDefault ||
			slices.ContainsFunc(routing.Routes, func(r host.Route) bool { return r.Table == table })
	}
	hidesRoutes := func(r host.Rule) bool { return r.L3MDev || !isShown(r.Table) }
	if slices.ContainsFunc(routing.Rules, hidesRoutes) {
		return SomeRoutes
	}
	if !routing.Rules.IsUnknown() && !routing.RulesPartial {
		return AllRoutes
	}
	for i := range h.Netdevs {
		netdev := &h.Netdevs[i]
		if netdev.Kind.Is("vrf") {
			return SomeRoutes
		}
		for _, address := range addresses(netdev) {
			// Its connected route must be somewhere.
			inUse := netdev.Up.Is(true) && !address.Addr().IsLoopback() && !address.IsSingleIP() && netdev.Name != "lo"
			if inUse && !hasConnectedRoute(routing, netdev, address) {
				return SomeRoutes
			}
		}
	}
	return MainTableOnly
}

func hasConnectedRoute(routing host.Routing, netdev *host.Netdev, address netip.Prefix) bool {
	return slices.ContainsFunc(routing.Routes, func(r host.Route) bool { return r.Dev == netdev.Name && r.Dst == address.Masked() })
}
