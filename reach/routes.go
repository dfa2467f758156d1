package reach

import (
	"cmp"
	"net/netip"
	"slices"
)

// A Route is what UCX keeps of a kernel route. It merges all tables, and
// ignores metrics, gateways, rules and link state. It does not see multipath routes.
type Route struct {
	Dst    netip.Prefix
	Netdev string
	// Local marks the type "local": Dst is on this host.
	Local bool
}

// Gaps says in which families a list of routes may be incomplete. There a
// route that is listed counts, and the lack of one makes a verdict unknown.
type Gaps struct{ IPv4, IPv6 bool }

// Routes is UCX's view of a host's routes, ready for lookups. It is immutable.
type Routes struct {
	v4, v6  prefixTable
	netdevs map[string]netdevID
}

type netdevID int32

const (
	loopbackID netdevID = iota
	routeless  netdevID = -1
	noNetdev   netdevID = -2
)

// A prefixTable holds distinct prefixes by first address, wider ones first. The
// longest match for an address is then its predecessor, or an ancestor of that.
type prefixTable struct {
	prefixes   []prefix
	keys       []uint64 // of each prefix's first address, packed for the search
	family     family
	incomplete bool
}

type prefix struct {
	addressSpan
	netdevs []netdevID
	parent  int32 // the next wider prefix that covers this one, or -1
	bits    uint8
	local   bool
}

type addressSpan struct{ first, last Value }

func (s addressSpan) contains(ip Value) bool { return !ip.less(s.first) && !s.last.less(ip) }

// span returns the addresses that share their leading bits with ip.
func span(af family, ip Value, bits int) addressSpan {
	if af == ipv4 {
		bits += 96
	}
	const ones = ^uint64(0)
	hi, lo := ones>>bits, ones>>max(bits-64, 0)
	return addressSpan{Value{ip.Hi &^ hi, ip.Lo &^ lo}, Value{ip.Hi | hi, ip.Lo | lo}}
}

// NewRoutes builds the view. Routes without a netdev or a valid prefix are left out.
func NewRoutes(routes []Route, gaps Gaps) *Routes {
	r := &Routes{netdevs: map[string]netdevID{"lo": loopbackID}}
	r.v4.incomplete, r.v6.incomplete = gaps.IPv4, gaps.IPv6
	ids := make([]netdevID, len(routes))
	for n, route := range routes {
		if route.Netdev == "" || !route.Dst.IsValid() {
			continue
		}
		id, seen := r.netdevs[route.Netdev]
		if !seen {
			id = netdevID(len(r.netdevs))
			r.netdevs[route.Netdev] = id
		}
		ids[n] = id
		af, table := ipv6, &r.v6
		if route.Dst.Addr().Is4() {
			af, table = ipv4, &r.v4
		}
		table.prefixes = append(table.prefixes, prefix{
			addressSpan: span(af, ipValue(route.Dst.Addr()), route.Dst.Bits()),
			netdevs:     ids[n : n+1 : n+1], bits: uint8(route.Dst.Bits()), local: route.Local,
		})
	}
	r.v4.index(ipv4)
	r.v6.index(ipv6)
	return r
}

func (t *prefixTable) index(af family) {
	slices.SortFunc(t.prefixes, func(a, b prefix) int {
		return cmp.Or(cmp.Compare(a.first.Hi, b.first.Hi), cmp.Compare(a.first.Lo, b.first.Lo), cmp.Compare(a.bits, b.bits))
	})
	distinct := t.prefixes[:0]
	for _, p := range t.prefixes {
		p.parent = int32(len(distinct) - 1)
		for p.parent >= 0 && !distinct[p.parent].contains(p.first) {
			p.parent = distinct[p.parent].parent
		}
		if p.parent >= 0 && distinct[p.parent].bits == p.bits {
			same := &distinct[p.parent]
			same.netdevs, same.local = append(same.netdevs, p.netdevs...), same.local || p.local
			continue
		}
		distinct = append(distinct, p)
	}
	t.prefixes, t.keys, t.family = distinct, make([]uint64, len(distinct)), af
	for n := range distinct {
		t.keys[n] = t.key(distinct[n].first)
	}
}

// key returns 64 bits that order addresses: all of an IPv4 one, or the first half of an IPv6 one.
func (t *prefixTable) key(ip Value) uint64 {
	if t.family == ipv4 {
		return ip.Lo
	}
	return ip.Hi
}

// longest returns the index of the longest prefix that covers ip, or -1.
func (t *prefixTable) longest(ip Value) int32 {
	key, low, high := t.key(ip), 0, len(t.keys)
	for low < high {
		if middle := int(uint(low+high) >> 1); key < t.keys[middle] {
			high = middle
		} else {
			low = middle + 1
		}
	}
	at := int32(low - 1)
	// IPv6 prefixes longer than 64 bits can share a key.
	for at >= 0 && ip.less(t.prefixes[at].first) {
		at--
	}
	for at >= 0 && t.prefixes[at].last.less(ip) {
		at = t.prefixes[at].parent
	}
	return at
}

// A Link is one netdev's share of [Routes]. The zero Link has unknown routes.
type Link struct {
	routes *Routes
	id     netdevID
}

// Link returns the view from a netdev. An empty name stands for an address that has no netdev.
func (r *Routes) Link(netdev string) Link {
	if netdev == "" {
		return Link{r, noNetdev}
	}
	if id, ok := r.netdevs[netdev]; ok {
		return Link{r, id}
	}
	return Link{r, routeless}
}

// A routeRule is the set of conditions of which a UCX release wants one.
type routeRule uint8

const (
	bestRoute     routeRule = 1 << iota // the netdev has a route, and none has a longer one
	specificRoute                       // it has a route other than the default
	defaultRoute                        // it has a default route
	orLoopback                          // lo has any route
	orLocal                             // any netdev has a route of type local
)

func (l Link) check(af family, ip Value, rule routeRule) Reason {
	if l.routes == nil {
		return RoutesUnknown
	}
	if l.id == noNetdev {
		return NoNetdev
	}
	table := l.routes.table(af)
	longest, hasRoute := table.longest(ip), false
	for at := longest; at >= 0; at = table.prefixes[at].parent {
		p := &table.prefixes[at]
		var met routeRule
		if slices.Contains(p.netdevs, l.id) {
			if at == longest && rule&bestRoute != 0 {
				return OK
			}
			hasRoute, met = true, specificRoute
			if p.bits == 0 {
				met = defaultRoute
			}
		}
		if p.local {
			met |= orLocal
		}
		if slices.Contains(p.netdevs, loopbackID) {
			met |= orLoopback
		}
		if met&rule != 0 {
			return OK
		}
	}
	switch {
	case table.incomplete:
		return RoutesUnknown
	case !hasRoute:
		return NoRoute
	case rule&bestRoute == 0:
		return DefaultRouteIgnored
	}
	return BetterRouteElsewhere
}

func (r *Routes) table(af family) *prefixTable {
	if af == ipv6 {
		return &r.v6
	}
	return &r.v4
}

// verdict adds to a reason of check the values that it is about.
func (l Link) verdict(reason Reason, af family, from, to Value) Verdict {
	verdict := Verdict{Reason: reason, Local: from, Remote: to}
	if reason == BetterRouteElsewhere {
		table := l.routes.table(af)
		verdict.Detail = uint16(table.prefixes[table.longest(to)].bits)
	}
	return verdict
}
