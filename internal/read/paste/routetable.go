package paste

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// routeTableRow takes the columns after the destination and the gateway. The interface follows a number.
var routeTableRow = rowShape{
	flags: []string{"Flags", "Flag", "Metric", "Met", "Ref", "Use", "Iface", "If", "MSS", "Window", "irtt"},
	isKey: func(word string) bool { _, ok := number(word, 32); return ok },
	fits:  func(word string) bool { return strings.Trim(word, "UGHDAeCn!") == "" },
}

func showsRouteTable(c *invocation) bool {
	if c.program == "netstat" {
		return c.hasFlag("r")
	}
	return c.hasFlag("n") || c.leads && !slices.ContainsFunc(c.args, func(arg string) bool { return arg != "inet6" && !strings.HasPrefix(arg, "-") })
}

// readRouteTable reads the output of route and netstat -r.
func (p *parser) readRouteTable(words []string) bool {
	switch {
	case begins(words, "Kernel", "IP", "routing", "table"), begins(words, "Destination", "Gateway", "Genmask"):
		p.openRouteTable(inet)
	case begins(words, "Kernel", "IPv6", "routing", "table"), begins(words, "Destination", "Next", "Hop"):
		p.openRouteTable(inet6)
	case p.in(routeTable) == nil:
		return false
	case p.section.routes.family == inet6:
		return p.readIPv6RouteRow(words)
	default:
		return p.readIPv4RouteRow(words)
	}
	return true
}

func (p *parser) openRouteTable(f family) {
	if s := p.in(routeTable); s != nil && (s.routes.family != f || len(s.routes.routes) > 0 || s.held != nil) {
		p.close()
	}
	p.open(routeTable).routes.family = f
}

// readIPv4RouteRow reads the columns Destination, Gateway, Genmask, Flags, Metric, Ref, Use and Iface.
func (p *parser) readIPv4RouteRow(words []string) bool {
	const columns = 8
	if len(words) != columns {
		return false
	}
	dst, ok := parseMask(strings.Replace(words[0], "default", "0.0.0.0", 1), words[2])
	if !ok {
		return false
	}
	r := route{host.Route{Dst: dst}, inet}
	if metric, ok := number(words[4], 32); ok && p.section.command.program != "netstat" {
		r.Metric = uint32(metric)
	}
	return p.addRouteRow(r, words[1], words[3], last(words))
}

// readIPv6RouteRow reads the columns Destination, Next Hop, Flag, Met, Ref, Use and If.
func (p *parser) readIPv6RouteRow(words []string) bool {
	const columns = 7
	if len(words) != columns {
		return false
	}
	dst, ok := parsePrefix(strings.Replace(words[0], "[::]", "::", 1))
	if !ok || !dst.Addr().Is6() {
		return false
	}
	// The list also has the local table, and the kernel's own last resort, whose metric is -1.
	metric, ok := number(words[3], 31)
	if flags := words[2]; !ok || dst.Addr().IsMulticast() || strings.Contains(flags, "n") && !strings.Contains(flags, "!") {
		p.open(routeTable)
		return true
	}
	return p.addRouteRow(route{host.Route{Dst: dst, Metric: uint32(metric)}, inet6}, strings.Trim(words[1], "[]"), words[2], last(words))
}

// addRouteRow refuses a gateway that is shown by name: without it the route would pass for one on the link.
func (p *parser) addRouteRow(r route, gatewayText, flags, dev string) bool {
	s := p.open(routeTable)
	if gateway, ok := parseAddr(gatewayText); ok && !gateway.IsUnspecified() {
		r.Gateway = gateway
	} else if strings.Contains(flags, "G") {
		s.cut = true
		return false
	}
	if r.Dev = dev; strings.Contains(flags, "!") {
		r.Type, r.Dev = host.RouteUnreachable, ""
	}
	p.hold(dev, false, func(whole bool) {
		if whole {
			s.routes.routes = append(s.routes.routes, r)
		}
	})
	return true
}
