package outline

import (
	"cmp"
	"net/netip"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/wire"
)

// ownAddresses numbers a host's addresses in the order in which it lists them.
// The shape holds these numbers, and so which of its facts name the same address.
type ownAddresses struct {
	sorted []ownAddress
	// sums[i] stands for the set sorted[:i].
	sums []uint64
}

type ownAddress struct {
	ip netip.Addr
	id uint64
}

func (o *ownAddresses) add(ip netip.Addr) {
	if ip.IsValid() {
		o.sorted = append(o.sorted, ownAddress{ip.WithZone(""), uint64(len(o.sorted))})
	}
}

func (o *ownAddresses) sort() {
	slices.SortFunc(o.sorted, func(a, b ownAddress) int { return cmp.Or(a.ip.Compare(b.ip), cmp.Compare(a.id, b.id)) })
	o.sorted = slices.CompactFunc(o.sorted, func(a, b ownAddress) bool { return a.ip == b.ip })
	o.sums = append(o.sums[:0], 0)
	for i, own := range o.sorted {
		o.sums = append(o.sums, o.sums[i]+Mix(own.id, 0))
	}
}

func (o *ownAddresses) from(ip netip.Addr) int {
	return sort.Search(len(o.sorted), func(i int) bool { return !o.sorted[i].ip.Less(ip) })
}

var highestAddress = netip.MustParseAddr("ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff")

// after returns the first address from ip on, or else the highest that there is.
func (o *ownAddresses) after(ip netip.Addr) netip.Addr {
	if i := o.from(ip); i < len(o.sorted) {
		return o.sorted[i].ip
	}
	return highestAddress
}

// within returns a number that stands for the set of addresses in a prefix.
func (o *ownAddresses) within(p netip.Prefix) uint64 {
	first := o.from(p.Masked().Addr())
	count := sort.Search(len(o.sorted)-first, func(i int) bool { return !p.Contains(o.sorted[first+i].ip) })
	return o.sums[first+count] - o.sums[first]
}

func (t *Tracer) findAddresses() {
	h := t.host
	t.own.sorted = t.own.sorted[:0]
	for i := range h.Netdevs {
		if netdev := &h.Netdevs[i]; t.aliases[netdev.Name] != idle {
			for _, addresses := range [][]netip.Prefix{netdev.IPv4, netdev.IPv6} {
				for _, address := range addresses {
					t.own.add(address.Addr())
				}
			}
		}
	}
	eachPort(h, func(port *host.Port) {
		for _, entry := range port.GIDs {
			if mayBeRoCE(port) {
				t.own.add(entry.GID.IP())
			}
		}
	})
	for _, routes := range [][]host.Route{h.IPv4.Routes, h.IPv6.Routes} {
		for i := range routes {
			t.own.add(routes[i].Source)
		}
	}
	t.own.sort()
	for _, own := range t.own.sorted {
		// The slots of addresses lie above those of places in the shape.
		mark := addressMark(own.ip, own.id|1<<63)
		t.claims, t.points = append(t.claims, mark), append(t.points, mark)
	}
}

func eachPort(h *host.Host, visit func(*host.Port)) {
	for i := range h.Devices {
		for j := range h.Devices[i].Ports {
			visit(&h.Devices[i].Ports[j])
		}
	}
}

var usualLoopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// classOf returns the kinds of address that rules tell apart.
func classOf(ip netip.Addr) uint64 {
	if ip.Is4() && ip.IsGlobalUnicast() {
		return 0
	}
	return bitsOf(true, ip.IsValid(), ip.Is4(), ip.IsLinkLocalUnicast(), ip.IsLoopback(), ip == usualLoopback,
		ip.IsUnspecified(), ip.IsMulticast(), ip.Is4In6(), ip.Zone() != "")
}

func (t *Tracer) class(ip netip.Addr) { t.number(classOf(ip)) }

// address adds one of the host's own addresses.
func (t *Tracer) address(ip netip.Addr) {
	if t.class(ip); ip.IsValid() {
		t.number(t.own.sorted[t.own.from(ip.WithZone(""))].id)
	}
}

// prefix adds what a prefix means to the host itself.
func (t *Tracer) prefix(p netip.Prefix) {
	if t.flags(p.IsValid(), p == p.Masked()); p.IsValid() {
		t.class(p.Masked().Addr())
		t.number(uint64(p.Bits()))
		t.number(t.own.within(p))
	}
}

// claim adds a prefix in which the latest record looks up peers.
func (t *Tracer) claim(p netip.Prefix, item int) {
	if p.IsValid() {
		t.claims = appendJoined(t.claims, rangeMark(p, uint64(item)<<32|uint64(t.last)))
	}
}

func (t *Tracer) network() {
	h := t.host
	t.neighbours()
	clear(t.idleRoutes)
	// NCCL goes through the interfaces by index. That is nearly always the order of the list.
	if !slices.IsSortedFunc(h.Netdevs, func(a, b host.Netdev) int { return a.Index.Or(0) - b.Index.Or(0) }) {
		for i := range h.Netdevs {
			t.number(uint64(h.Netdevs[i].Index.Or(0)))
		}
	}
	for i := range h.Netdevs {
		t.netdev(h.Netdevs[i])
	}
	for family, routing := range []*host.Routing{&h.IPv4, &h.IPv6} {
		_, knowledge := ports.KnownRoutes(h, []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}[family])
		t.begin('f')
		t.number(uint64(knowledge))
		t.routes(routing.Routes)
		for _, rule := range routing.Rules {
			t.rule(rule)
		}
	}
}

// neighbours adds the table's entries. One that has failed matters if it is a peer or a gateway.
func (t *Tracer) neighbours() {
	t.failed, t.macs = nil, t.macs[:0]
	for _, n := range t.host.Neighbours {
		if n.State != wire.FailedNeighbour && n.IP.Is4() {
			t.begin('n')
			t.address(n.IP)
			t.number(hashText(t.alias(n.Dev)))
		}
		if n.State != wire.FailedNeighbour || !n.IP.IsValid() {
			continue
		}
		if t.failed == nil {
			t.failed = map[host.Neighbour]bool{}
		}
		t.failed[host.Neighbour{IP: n.IP, Dev: n.Dev}] = true
		t.claims = append(t.claims, addressMark(n.IP.WithZone(""), hashText(t.alias(n.Dev))))
	}
}

func (t *Tracer) netdev(n host.Netdev) {
	families, isIdle := [][]netip.Prefix{n.IPv4, n.IPv6}, t.aliases[n.Name] == idle
	n.Name, n.Master, n.Index, n.MAC = t.alias(n.Name), t.aliased(n.Master), blank(n.Index), blank(n.MAC)
	n.IPv4, n.IPv6, n.PCI = emptied(n.IPv4), emptied(n.IPv6), t.function(n.PCI)
	// if41 is an index in another namespace.
	if _, err := strconv.Atoi(strings.TrimPrefix(n.Parent.Or(""), "if")); err == nil || isIdle {
		n.Parent = blank(n.Parent)
	}
	n.Parent = t.aliased(n.Parent)
	previous := t.begin('n')
	t.shape = netdevCodec.Append(t.shape, &n)
	for _, addresses := range families {
		t.number(uint64(len(addresses)))
		for _, address := range addresses {
			if t.prefix(address); !isIdle {
				t.address(address.Addr())
			}
		}
	}
	if isIdle {
		t.fold(previous)
	}
	// Where routes are not shown, they are derived from the addresses.
	for i, address := range slices.Concat(families...) {
		if t.claim(address, 2*i); isIdle {
			t.claim(netip.PrefixFrom(address.Addr(), address.Addr().BitLen()), 2*i+1)
		}
	}
}

// routes folds each run that differs in nothing but a destination elsewhere, such as a route for each other node.
func (t *Tracer) routes(routes []host.Route) {
	var rest host.Route
	// Up to limit, no address is the host's own.
	var limit netip.Addr
	for i := range routes {
		r := &routes[i]
		if !limit.IsValid() || t.failed != nil || !continuesRun(&routes[i-1], r, limit) {
			t.route(r, &rest)
			limit = netip.Addr{}
			if r.Dst.IsValid() && rest.Dev != idle && t.own.within(r.Dst) == 0 {
				limit = t.own.after(r.Dst.Addr())
			}
			continue
		}
		t.claim(r.Dst, 0)
	}
}

// continuesRun reports whether a route would get the record of the one before, at far less cost than making it.
func continuesRun(before, r *host.Route, limit netip.Addr) bool {
	from, to := before.Dst.Addr(), r.Dst.Addr()
	return r.Dst.Bits() == before.Dst.Bits() && r.Dst == r.Dst.Masked() && before.Dst == before.Dst.Masked() &&
		from.Less(to) && to.Less(limit) && !r.Dst.Contains(limit) && classOf(from) == classOf(to) &&
		(r.Gateway == before.Gateway || (!r.Gateway.Is6() && classOf(r.Gateway) == classOf(before.Gateway))) && r.NextHops == nil && before.NextHops == nil &&
		r.Type == before.Type && r.Table == before.Table && r.Dev == before.Dev && r.Source == before.Source &&
		r.Metric == before.Metric && r.LinkDown == before.LinkDown
}

func (t *Tracer) route(r, rest *host.Route) {
	*rest = *r
	rest.Dst, rest.Source, rest.Gateway, rest.Dev = netip.Prefix{}, netip.Addr{}, netip.Addr{}, t.alias(r.Dev)
	rest.NextHops = slices.Clone(r.NextHops)
	for i := range rest.NextHops {
		hop := &rest.NextHops[i]
		hop.Gateway, hop.Dev = netip.Addr{}, t.alias(hop.Dev)
	}
	previous := t.begin('r')
	t.shape = routeCodec.Append(t.shape, rest)
	t.prefix(r.Dst)
	t.address(r.Source)
	t.gateway(r.Gateway, r.Dev)
	for _, hop := range r.NextHops {
		t.gateway(hop.Gateway, hop.Dev)
	}
	if rest.Dev == idle {
		t.claimOnIdle(r.Dst, previous)
		return
	}
	t.fold(previous)
	t.claim(r.Dst, 0)
}

// claimOnIdle keeps one of each sort of route on idle interfaces, since each container has the same few.
func (t *Tracer) claimOnIdle(dst netip.Prefix, previous int) {
	if t.idleRoutes == nil {
		t.idleRoutes = map[string]int{}
	}
	place, seen := t.idleRoutes[string(t.shape[t.last:])]
	if seen {
		t.shape, t.last = t.shape[:t.last], previous
	} else {
		place = t.last
		t.idleRoutes[string(t.shape[t.last:])] = place
	}
	if dst.IsValid() {
		t.claims = append(t.claims, rangeMark(dst, uint64(place)))
	}
}

func (t *Tracer) gateway(ip netip.Addr, netdev string) {
	t.class(ip)
	t.flags(t.failed != nil && t.failed[host.Neighbour{IP: ip, Dev: netdev}])
	if !ip.Is6() {
		return
	}
	// Only whether two gateways have one MAC address matters.
	mac := wire.MACOf(t.host.Neighbours, ip)
	if mac != "" && !slices.Contains(t.macs, mac) {
		t.macs = append(t.macs, mac)
	}
	t.number(uint64(slices.Index(t.macs, mac) + 1))
}

func (t *Tracer) rule(r host.Rule) {
	from, to := r.From, r.To
	r.From, r.To, r.InDev, r.OutDev = netip.Prefix{}, netip.Prefix{}, t.alias(r.InDev), t.alias(r.OutDev)
	t.begin('l')
	t.shape = ruleCodec.Append(t.shape, &r)
	t.prefix(from)
	t.prefix(to)
	t.claim(to, 0)
}
