package paste

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// routing gathers one family's routes and rules from every section.
type routing struct {
	host.Routing
	// places holds the index in Routes of each route that still stands.
	places map[routeKey]int
	// wholeLine is where the last list of a whole table begins, or 0, and wholeTables says which it covers.
	wholeLine   int
	wholeTables host.Coverage
	rulesLine   int
	// unvouched says that no command line shows the list to be unfiltered.
	unvouched bool
	// otherTables says that a part of the rules names another table.
	otherTables bool
}

type routeKey struct {
	dst     netip.Prefix
	kind    host.RouteType
	table   host.Table
	dev     string
	gateway netip.Addr
	metric  uint32
}

func keyOf(r host.Route) routeKey {
	return routeKey{r.Dst, r.Type, r.Table, r.Dev, r.Gateway, r.Metric}
}

// routeState holds the routes or rules of one section.
type routeState struct {
	routes []route
	rules  []host.Rule
	// family is that of the table which route prints.
	family family
}

// A route is a host.Route whose family may be open: "default" is the same word in both.
type route struct {
	host.Route
	family family
}

var (
	routeTypes = []string{"unicast", "local", "broadcast", "multicast", "anycast", "unreachable", "blackhole", "prohibit", "throw", "nat"}
	// routeKeys are followed by a value, and routeFlags are not.
	routeKeys = []string{
		"via", "dev", "table", "proto", "scope", "src", "metric", "pref", "nhid", "from", "tos", "mtu", "advmss", "expires",
		"error", "hoplimit", "weight", "realm", "initcwnd", "initrwnd", "encap",
	}
	routeFlags = []string{"linkdown", "onlink", "dead", "offload", "trap", "notify", "pervasive", "rt_offload"}
	routeRow   = rowShape{keys: append([]string{"inet6"}, routeKeys...), flags: routeFlags}
	// routeValues are the usual words after proto, scope and pref.
	routeValues = []string{"kernel", "static", "dhcp", "boot", "link", "host", "global", "medium"}
)

func (p *parser) readRoute(words []string) bool {
	switch words[0] {
	case "nexthop":
		return p.readNextHop(words)
	case "nh_info":
		return p.in(ipRoutes) != nil
	}
	r, rest, ok := routeHead(words)
	if !ok || slices.Contains(rest, "uid") || slices.Contains(rest, "cache") {
		return false
	}
	expected := p.in(ipRoutes) != nil || p.waiting(ipRoutes) != nil
	if len(rest) > 0 && !slices.Contains(routeKeys, rest[0]) || !expected && !slices.Contains(rest, "dev") && r.Type == host.RouteUnicast && !strings.Contains(words[0], "/") {
		return false
	}
	if c := p.waiting(ipRoutes); c != nil && c.ip.lookup && p.in(ipRoutes) == nil {
		return false
	}
	// Without a device it is a cut route, or the rest of a wrapped one.
	needsDev := r.Type == host.RouteUnicast || r.Type == host.RouteLocal || r.Type == "broadcast"
	if needsDev && !slices.Contains(rest, "dev") && p.routeCommand().ip.dev == "" && !p.nextLineBegins("nexthop") {
		return false
	}
	r.readAttributes(rest)
	s := p.openRoutes(r)
	// The table comes before proto and scope, so a cut after those loses nothing that matters.
	placed := slices.Contains(rest, "proto") || slices.Contains(rest, "scope")
	if len(rest) > 0 && !s.exact && (p.elided || endsEarly(r, rest)) {
		s.cut = true
		if placed {
			s.routes.routes = append(s.routes.routes, r)
		}
		return placed
	}
	s.routes.routes = append(s.routes.routes, r)
	p.hold(last(words), false, func(whole bool) {
		if whole {
			return
		}
		s.routes.routes = s.routes.routes[:len(s.routes.routes)-1]
		if r.Source = (netip.Addr{}); placed {
			s.routes.routes = append(s.routes.routes, r)
		}
	})
	return true
}

// routeCommand returns the command to which a route on this line would belong.
func (p *parser) routeCommand() *invocation {
	if s := p.in(ipRoutes); s != nil {
		return s.command
	}
	return cmp.Or(p.waiting(ipRoutes), &invocation{})
}

func (p *parser) nextLineBegins(word string) bool {
	if p.section != nil && p.section.exact {
		return true
	}
	if p.speaker == nil {
		return false
	}
	i, _ := slices.BinarySearchFunc(p.speaker.lines, p.line.number+1, func(l *line, number int) int { return l.number - number })
	if i+1 < len(p.speaker.lines) && p.speaker.lines[i].text == "" {
		i++ // the text is double spaced
	}
	return strings.Contains(p.line.text, word) || i < len(p.speaker.lines) && strings.HasPrefix(p.speaker.lines[i].text, word)
}

// openRoutes begins another section where "ip route; ip -6 route" goes on to its second command.
func (p *parser) openRoutes(r route) *section {
	if s, next := p.in(ipRoutes), p.waiting(ipRoutes); s != nil && next != nil && r.family == inet6 && next.ip.family == inet6 && s.command.ip.family != inet6 {
		return p.restart(ipRoutes)
	}
	return p.open(ipRoutes)
}

func routeHead(words []string) (r route, rest []string, ok bool) {
	if slices.Contains(routeTypes, words[0]) && len(words) > 1 {
		if words[0] != "unicast" {
			r.Type = host.RouteType(words[0])
		}
		words = words[1:]
	}
	if words[0] != "default" {
		if r.Dst, ok = parsePrefix(words[0]); !ok {
			return r, nil, false
		}
		r.family = familyOf(r.Dst.Addr())
	}
	return r, words[1:], true
}

func (r *route) readAttributes(words []string) {
	r.Dev, r.LinkDown = after(words, "dev"), slices.Contains(words, "linkdown") || slices.Contains(words, "dead")
	r.Source, _ = parseAddr(after(words, "src"))
	r.Gateway = r.readGateway(words)
	if table := after(words, "table"); table != "" {
		r.Table = tableNamed(table)
	}
	metric, _ := number(after(words, "metric"), 32)
	r.Metric = uint32(metric)
	if r.family == anyFamily {
		r.family = familyOf(r.Source)
	}
	if r.family == anyFamily && slices.Contains(words, "pref") {
		r.family = inet6
	}
}

func (r *route) readGateway(words []string) netip.Addr {
	text, own := after(words, "via"), anyFamily
	if text == "inet6" { // an IPv4 route through an IPv6 gateway
		text, own = after(words, text), inet
	}
	gateway, _ := parseAddr(text)
	if own == anyFamily {
		own = familyOf(gateway)
	}
	if r.family == anyFamily {
		r.family = own
	}
	return gateway
}

// endsEarly reports whether the attributes of a route stop where ip would not.
func endsEarly(r route, words []string) bool {
	end := last(words)
	key := ""
	if len(words) > 1 {
		key = words[len(words)-2]
	}
	switch key {
	case "via":
		return !r.Gateway.IsValid()
	case "src":
		return !r.Source.IsValid()
	case "proto", "scope", "pref":
		kernelsOwn := r.family == inet && after(words, "proto") == "kernel" && r.Dev != ""
		return kernelsOwn && key == "proto" || !slices.Contains(routeValues, end) && abbreviates(end, routeValues...)
	case "dev", "table", "metric":
		return false
	}
	return abbreviates(end, routeKeys...) || !slices.Contains(routeFlags, end) && abbreviates(end, routeFlags...)
}

func (p *parser) readNextHop(words []string) bool {
	s := p.in(ipRoutes)
	if s == nil || len(s.routes.routes) == 0 || s.afterGap {
		return false
	}
	p.open(ipRoutes)
	r := &s.routes.routes[len(s.routes.routes)-1]
	dev := inner(words, "dev")
	if dev == "" || r.Dev != "" {
		s.cut = true
		return false
	}
	down := slices.Contains(words, "linkdown") || slices.Contains(words, "dead")
	r.NextHops = append(r.NextHops, host.NextHop{Dev: dev, Gateway: r.readGateway(words), LinkDown: down})
	return true
}

func (p *parser) closeRoutes(s *section) {
	options := s.command.ip
	asked := max(options.family, s.routes.family, inet)
	var found [3][]host.Route
	var sawLocal, sawMain [3]bool
	for _, r := range s.routes.routes {
		if r.family == anyFamily {
			r.family = asked
		}
		if !p.completeRoute(&r, options) {
			s.cut = true
			continue
		}
		found[r.family] = append(found[r.family], r.Route)
		sawLocal[r.family] = sawLocal[r.family] || r.Table == host.TableLocal
		sawMain[r.family] = sawMain[r.family] || r.Table == host.TableMain
	}
	for _, f := range []family{inet, inet6} {
		if found[f] == nil && (f != asked || !s.hasCommand()) {
			continue
		}
		coverage := host.SomeRoutes
		switch {
		case !s.whole() && !s.outlastsFilters() || options.selected:
		case options.table == allTables || !s.hasCommand() && sawLocal[f] && sawMain[f]:
			coverage = host.AllTables
		case options.table == host.TableMain && (s.hasCommand() || sawMain[f]):
			coverage = host.MainTable
		}
		p.mergeRoutes(s, f, found[f], coverage)
	}
}

// completeRoute adds what the command implies, and reports whether the route leads anywhere.
func (p *parser) completeRoute(r *route, options ipOptions) bool {
	if !r.Dst.IsValid() {
		r.Dst = netip.PrefixFrom(netip.IPv4Unspecified(), 0)
		if r.family == inet6 {
			r.Dst = netip.PrefixFrom(netip.IPv6Unspecified(), 0)
		}
	}
	if r.Dev == "" && r.NextHops == nil {
		r.Dev = options.dev
	}
	if r.Table == host.TableMain && options.table != allTables {
		r.Table = options.table
	}
	if options.vrf != "" && r.Table == host.TableMain {
		r.Table = vrfMark + host.Table(options.vrf)
	}
	return r.Type != host.RouteUnicast || r.Dev != "" || r.NextHops != nil
}

// vrfMark stands before the name of a VRF until its table is known.
const vrfMark = "vrf "

var coverageOrder = []host.Coverage{"", host.SomeRoutes, host.MainTable, host.AllTables}

func (p *parser) mergeRoutes(s *section, f family, found []host.Route, coverage host.Coverage) {
	all := &p.routing[f]
	// route -n shows one hop of a multipath route, and netstat no metric, so ip's list comes first.
	if s.tool == routeTable && !s.exact {
		p.guesses = append(p.guesses, func() {
			if all.wholeLine == 0 {
				p.mergeRoutes(&section{command: s.command, firstLine: s.firstLine}, f, found, coverage)
			}
		})
		return
	}
	if coverage != host.SomeRoutes {
		p.replaceRoutes(s, f, found, coverage)
		all.unvouched = !s.hasCommand() && !s.exact && (all.unvouched || all.Coverage == "" || all.Coverage == host.SomeRoutes)
	}
	if all.Routes == nil {
		all.Routes = make(host.List[host.Route], 0, len(found))
	}
	for _, r := range found {
		if _, known := all.places[keyOf(r)]; !known {
			put(&all.places, keyOf(r), len(all.Routes))
			all.Routes = append(all.Routes, r)
		}
	}
	if slices.Index(coverageOrder, coverage) > slices.Index(coverageOrder, all.Coverage) {
		all.Coverage = coverage
	}
}

// replaceRoutes forgets the routes that an earlier whole list had and this one lacks.
func (p *parser) replaceRoutes(s *section, f family, found []host.Route, coverage host.Coverage) {
	all := &p.routing[f]
	earlierLine, both := all.wholeLine, coverage == host.AllTables && all.wholeTables == host.AllTables
	all.wholeLine, all.wholeTables = s.firstLine, coverage
	if earlierLine == 0 {
		return
	}
	now := map[routeKey]bool{}
	var gone, added []netip.Prefix
	for _, r := range found {
		now[keyOf(r)] = true
		if _, known := all.places[keyOf(r)]; !known && (both || r.Table == host.TableMain) {
			added = append(added, r.Dst)
		}
	}
	for key := range all.places {
		if !now[key] && (both || key.table == host.TableMain) {
			gone = append(gone, key.dst)
			delete(all.places, key)
		}
	}
	changed := gone
	if gone == nil {
		changed = added
	}
	if changed != nil {
		first := slices.MinFunc(changed, func(a, b netip.Prefix) int { return cmp.Or(a.Addr().Compare(b.Addr()), a.Bits()-b.Bits()) })
		p.listConflict(earlierLine, s, fmt.Sprintf("%s route to %s", f, first), gone != nil)
	}
}

func (p *parser) finishRoutes() {
	p.host.IPv4, p.host.IPv6 = p.finishRouting(inet), p.finishRouting(inet6)
}

func (p *parser) finishRouting(f family) host.Routing {
	all := &p.routing[f]
	standing := all.Routes[:0]
	for i, r := range all.Routes {
		if place, ok := all.places[keyOf(r)]; ok && place == i {
			standing = append(standing, r)
		}
	}
	all.Routes = standing
	for i, r := range all.Routes {
		if name, ok := strings.CutPrefix(string(r.Table), vrfMark); ok {
			all.Routes[i].Table = host.Table(name)
			if vrf := p.netdevs[name]; vrf != nil {
				all.Routes[i].Table = vrf.VRFTable.Or(host.Table(name))
			}
		}
	}
	if all.Coverage == host.MainTable && (all.otherTables && all.RulesPartial || all.unvouched && p.lacksOwnSubnet(f)) {
		all.Coverage = host.SomeRoutes
	}
	return all.Routing
}

// lacksOwnSubnet reports whether a route that the kernel adds for an address is
// missing, which shows that a list without its command line was filtered.
func (p *parser) lacksOwnSubnet(f family) bool {
	listed := map[netip.Prefix]bool{}
	for _, r := range p.routing[f].Routes {
		listed[r.Dst] = true
	}
	for _, n := range p.netdevs {
		for _, address := range *n.addresses(f) {
			if n.Running.Is(true) && !n.Master.IsKnown() && address.Addr().IsGlobalUnicast() && !address.IsSingleIP() && !listed[address.Masked()] {
				return true
			}
		}
	}
	return false
}
