package fleet

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/words"
)

// A link is the interface of a RoCE port, with its best address.
type link struct {
	netdev string
	// address is invalid if it has no routable one.
	address netip.Prefix
	routes  []*host.Route
}

func linksOf(h *ports.Host) (links []link) {
	for _, port := range h.Ports {
		gids := port.RankedGIDs()
		if !port.IsRoCE() || !isCompute(h, port) || len(gids) == 0 {
			continue
		}
		ip, l := gids[0].GID.IP(), link{netdev: gids[0].Netdev.Or("")}
		if netdev := h.Netdev(l.netdev); netdev != nil {
			for _, address := range slices.Concat(netdev.IPv4, netdev.IPv6) {
				if address.Addr() == ip && isRoutable(ip) {
					l.address = address
				}
			}
			l.routes = group.Where(h.Routing(ip).On(l.netdev), func(r *host.Route) bool { return r.Type == host.RouteUnicast && !r.Dst.Addr().IsLinkLocalUnicast() })
			links = append(links, l)
		}
	}
	return links
}

// network returns the narrowest route that has an address in it, or nil.
func (l link) network(ip netip.Addr, wanted func(*host.Route) bool) (best *host.Route) {
	for _, r := range l.routes {
		if r.Dst.Contains(ip) && wanted(r) && (best == nil || r.Dst.Bits() > best.Dst.Bits()) {
			best = r
		}
	}
	return best
}

// counterpart returns the healthy link whose routes suit an address best. Of equals, it is the one in the same position.
func counterpart(healthy []link, position int, ip netip.Addr) (best link, found bool) {
	bits := -1
	for i, l := range healthy {
		if r := l.network(ip, func(*host.Route) bool { return true }); r != nil && (r.Dst.Bits() > bits || (r.Dst.Bits() == bits && i == position)) {
			best, bits = l, r.Dst.Bits()
		}
	}
	return best, bits >= 0
}

// gateway returns a link's own gateway, or else the address that has the place in its subnet that another's gateway has in that one's.
func (l link) gateway(like link, theirs netip.Addr) netip.Addr {
	for _, r := range l.routes {
		if r.Gateway.IsValid() {
			return r.Gateway
		}
	}
	subnet := l.address.Masked()
	switch {
	case subnet.Contains(theirs) || theirs.IsLinkLocalUnicast():
		return theirs
	case subnet.Bits() == subnet.Addr().BitLen()-1 && subnet.Addr() == l.address.Addr():
		return subnet.Addr().Next()
	case subnet.Bits() == subnet.Addr().BitLen()-1:
		return subnet.Addr()
	case subnet.Bits() != like.address.Bits() || !like.address.Contains(theirs):
		return netip.Addr{}
	}
	own, base, offset := subnet.Addr().AsSlice(), like.address.Masked().Addr().AsSlice(), theirs.AsSlice()
	for i := range own {
		own[i] |= offset[i] ^ base[i]
	}
	gateway, _ := netip.AddrFromSlice(own)
	return gateway
}

// copyRoutes is a [repair] that adds the routes and rules of the healthy host's rails, with this host's addresses and gateways.
func copyRoutes(own *host.Host, healthy *ports.Host) (commands []string) {
	theirs := linksOf(healthy)
	for position, l := range linksOf(ports.Read("", own.Clone())) {
		ip := l.address.Addr()
		like, found := counterpart(theirs, position, ip)
		if !found {
			continue
		}
		routing, tool := &own.IPv4, "ip"
		if ip.Is6() {
			routing, tool = &own.IPv6, "ip -6"
		}
		// A gateway can be used only once its subnet has a route.
		for _, connected := range []bool{true, false} {
			for _, r := range like.routes {
				if route, lacks := l.lacks(like, r); lacks && connected != r.Gateway.IsValid() {
					routing.Routes, commands = append(routing.Routes, route), append(commands, tool+" route add "+describeRoute(route))
				}
			}
		}
		for _, rule := range healthy.Routing(ip).Facts.Rules {
			selects := func(r host.Rule) bool { return r.From.Contains(ip) && r.Table == rule.Table }
			if rule.From.Contains(like.address.Addr()) && rule.Action == "" && !rule.Not && !slices.ContainsFunc(routing.Rules, selects) {
				at := max(slices.IndexFunc(routing.Rules, func(r host.Rule) bool { return r.Priority > rule.Priority }), 0)
				routing.Rules = slices.Insert(routing.Rules, at, host.Rule{Priority: rule.Priority, From: netip.PrefixFrom(ip, ip.BitLen()), Table: rule.Table})
				commands = append(commands, fmt.Sprintf("%s rule add from %v priority %d%s", tool, ip, rule.Priority, inTable(rule.Table)))
			}
		}
	}
	return commands
}

// lacks returns another link's route as this link would have it, and whether it should be added.
func (l link) lacks(like link, theirs *host.Route) (host.Route, bool) {
	r := host.Route{Dst: theirs.Dst, Dev: l.netdev, Metric: theirs.Metric, Table: theirs.Table}
	switch {
	case theirs.Gateway.IsValid():
		if r.Gateway = l.gateway(like, theirs.Gateway); !r.Gateway.IsValid() {
			return r, false
		}
	case theirs.Dst == like.address.Masked():
		r.Dst, r.Source = l.address.Masked(), l.address.Addr()
	}
	return r, !slices.ContainsFunc(l.routes, func(own *host.Route) bool { return own.Dst == r.Dst && own.Table == r.Table })
}

func describeRoute(r host.Route) string {
	text := r.Dst.String()
	if r.Gateway.IsValid() {
		text += " via " + r.Gateway.String()
	}
	if text += " dev " + words.ShellQuote(r.Dev); r.Source.IsValid() {
		text += " src " + r.Source.String()
	}
	if r.Metric != 0 {
		text += fmt.Sprint(" metric ", r.Metric)
	}
	return text + inTable(r.Table)
}

func inTable(table host.Table) string {
	if table == host.TableMain {
		return ""
	}
	return " table " + words.ShellQuote(string(table))
}

// addressFix names the first rail whose address no healthy host has a route to, or returns "".
func addressFix(own, healthy *ports.Host) string {
	theirs := linksOf(healthy)
	for position, l := range linksOf(own) {
		if _, found := counterpart(theirs, position, l.address.Addr()); found || position >= len(theirs) {
			continue
		}
		like := theirs[position]
		rail := like.network(like.address.Addr(), func(r *host.Route) bool { return r.Gateway.IsValid() })
		if rail == nil {
			rail = like.network(like.address.Addr(), func(*host.Route) bool { return true })
		}
		if rail != nil {
			return fmt.Sprintf("Give each rail an address where the others have theirs. On %s, %s needs one in %v.", own.Name, l.netdev, rail.Dst)
		}
	}
	return ""
}
