package live

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/reachwire/reachwire/host"
)

const (
	// routeNextHopID is RTA_NH_ID.
	routeNextHopID = 30
	// hopIsDown holds the flags of a next hop that no packet leaves by.
	hopIsDown = unix.RTNH_F_LINKDOWN | unix.RTNH_F_DEAD

	nextHopHeaderBytes, groupEntryBytes = 8, 8
)

var routeTypes = map[uint8]host.RouteType{
	unix.RTN_UNICAST: host.RouteUnicast, unix.RTN_LOCAL: host.RouteLocal, unix.RTN_BROADCAST: "broadcast",
	unix.RTN_ANYCAST: "anycast", unix.RTN_MULTICAST: "multicast", unix.RTN_BLACKHOLE: host.RouteBlackhole,
	unix.RTN_UNREACHABLE: host.RouteUnreachable, unix.RTN_PROHIBIT: host.RouteProhibit, unix.RTN_THROW: host.RouteThrow,
}

func tableName(id uint32) host.Table {
	switch id {
	case unix.RT_TABLE_MAIN:
		return host.TableMain
	case unix.RT_TABLE_LOCAL:
		return host.TableLocal
	case unix.RT_TABLE_DEFAULT:
		return host.TableDefault
	}
	return host.Table(strconv.FormatUint(uint64(id), 10))
}

// A routeHeader is the kernel's rtmsg, which rules share.
type routeHeader struct {
	family, dstBits, srcBits, tos, table, kind uint8
	flags                                      uint32
}

func parseRouteHeader(b []byte) routeHeader {
	return routeHeader{b[0], b[1], b[2], b[3], b[4], b[7], native.Uint32(b[8:])}
}

func (n *network) routes(family uint8) (host.List[host.Route], error) {
	messages, err := n.dump(unix.RTM_GETROUTE, unix.SizeofRtMsg, family)
	if err != nil {
		return nil, err
	}
	routes := host.List[host.Route]{}
	var objects map[uint32]nextHopObject
	for raw, attrs := range each(messages, unix.SizeofRtMsg) {
		// A kernel without IPv6 answers with every family that it has.
		header := parseRouteHeader(raw)
		if header.family != family || header.flags&unix.RTM_F_CLONED != 0 {
			continue
		}
		route := n.route(header, attrs)
		// With nexthop_compat_mode off, a route names only an object. UCX then sees
		// no interface in it, as in a multipath route, so it is recorded as one.
		if id := attrs.number(routeNextHopID); id != 0 && route.Dev == "" && route.NextHops == nil {
			if objects == nil {
				if objects, err = n.nextHopObjects(); err != nil {
					return nil, err
				}
			}
			route.NextHops = objects[id].hops(objects)
		}
		routes = append(routes, route)
	}
	return routes, nil
}

func (n *network) route(header routeHeader, attrs attributes) host.Route {
	anywhere := netip.IPv6Unspecified()
	if header.family == unix.AF_INET {
		anywhere = netip.IPv4Unspecified()
	}
	kind, ok := routeTypes[header.kind]
	if !ok {
		kind = host.RouteType(strconv.Itoa(int(header.kind)))
	}
	route := host.Route{
		Dst:      netip.PrefixFrom(cmp.Or(attrs.ip(unix.RTA_DST), anywhere), int(header.dstBits)),
		Type:     kind,
		Table:    tableName(cmp.Or(attrs.number(unix.RTA_TABLE), uint32(header.table))),
		Dev:      n.name(attrs.number(unix.RTA_OIF)),
		Gateway:  gateway(attrs),
		Source:   attrs.ip(unix.RTA_PREFSRC),
		Metric:   attrs.number(unix.RTA_PRIORITY),
		LinkDown: header.flags&hopIsDown != 0,
	}
	for hop := range records(attrs[unix.RTA_MULTIPATH], unix.SizeofRtNexthop) {
		route.NextHops = append(route.NextHops, host.NextHop{
			Dev: n.name(native.Uint32(hop[4:])), Gateway: gateway(parseAttributes(hop[unix.SizeofRtNexthop:])), LinkDown: hop[2]&hopIsDown != 0,
		})
	}
	return route
}

// gateway also reads the IPv6 gateway of an IPv4 route, as unnumbered BGP installs them.
func gateway(attrs attributes) netip.Addr {
	const familyBytes = 2
	if via := attrs[unix.RTA_VIA]; len(via) > familyBytes {
		ip, _ := netip.AddrFromSlice(via[familyBytes:])
		return ip
	}
	return attrs.ip(unix.RTA_GATEWAY)
}

// A nextHopObject is one hop, or a group of other objects.
type nextHopObject struct {
	hop   host.NextHop
	group []uint32
}

func (o nextHopObject) hops(objects map[uint32]nextHopObject) (hops []host.NextHop) {
	if o.hop.Dev != "" {
		hops = append(hops, o.hop)
	}
	for _, id := range o.group {
		hops = append(hops, objects[id].hop)
	}
	return hops
}

func (n *network) nextHopObjects() (map[uint32]nextHopObject, error) {
	messages, err := n.dump(unix.RTM_GETNEXTHOP, nextHopHeaderBytes, unix.AF_UNSPEC)
	objects := map[uint32]nextHopObject{}
	for header, attrs := range each(messages, nextHopHeaderBytes) {
		object := nextHopObject{hop: host.NextHop{
			Dev: n.name(attrs.number(unix.NHA_OIF)), Gateway: attrs.ip(unix.NHA_GATEWAY), LinkDown: native.Uint32(header[4:])&hopIsDown != 0,
		}}
		for group := attrs[unix.NHA_GROUP]; len(group) >= groupEntryBytes; group = group[groupEntryBytes:] {
			object.group = append(object.group, native.Uint32(group))
		}
		objects[attrs.number(unix.NHA_ID)] = object
	}
	return objects, err
}

var ruleActions = map[uint8]host.RouteType{
	unix.FR_ACT_BLACKHOLE: host.RouteBlackhole, unix.FR_ACT_UNREACHABLE: host.RouteUnreachable, unix.FR_ACT_PROHIBIT: host.RouteProhibit,
}

func (n *network) rules(family uint8) (host.List[host.Rule], error) {
	messages, err := n.dump(unix.RTM_GETRULE, unix.SizeofRtMsg, family)
	if err != nil {
		return nil, err
	}
	var rules host.List[host.Rule]
	for raw, attrs := range each(messages, unix.SizeofRtMsg) {
		header := parseRouteHeader(raw)
		if header.family != family {
			continue
		}
		rule := host.Rule{
			Priority: attrs.number(unix.FRA_PRIORITY),
			Not:      header.flags&unix.FIB_RULE_INVERT != 0,
			InDev:    attrs.text(unix.FRA_IIFNAME),
			OutDev:   attrs.text(unix.FRA_OIFNAME),
			Other:    otherSelectors(header, attrs),
			L3MDev:   attrs.number(unix.FRA_L3MDEV) != 0,
			Action:   ruleActions[header.kind],
		}
		if header.srcBits > 0 {
			rule.From = netip.PrefixFrom(attrs.ip(unix.FRA_SRC), int(header.srcBits))
		}
		if header.dstBits > 0 {
			rule.To = netip.PrefixFrom(attrs.ip(unix.FRA_DST), int(header.dstBits))
		}
		if table := cmp.Or(attrs.number(unix.FRA_TABLE), uint32(header.table)); table != 0 && header.kind == unix.FR_ACT_TO_TBL {
			rule.Table = tableName(table)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// otherSelectors spells, as ip rule does, what [host.Rule] has no field for.
func otherSelectors(header routeHeader, attrs attributes) string {
	var words []string
	add := func(present bool, format string, args ...any) {
		if present {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	add(header.tos != 0, "tos 0x%02x", header.tos)
	mark, mask := attrs.number(unix.FRA_FWMARK), attrs.number(unix.FRA_FWMASK)
	add(mask == math.MaxUint32, "fwmark %#x", mark)
	add(mask != math.MaxUint32 && mark|mask != 0, "fwmark %#x/%#x", mark, mask)
	if ids := attrs[unix.FRA_UID_RANGE]; len(ids) == 8 {
		add(true, "uidrange %d-%d", native.Uint32(ids), native.Uint32(ids[4:]))
	}
	protocol := attrs.number(unix.FRA_IP_PROTO)
	add(protocol != 0, "ipproto %s", cmp.Or(map[uint32]string{unix.IPPROTO_TCP: "tcp", unix.IPPROTO_UDP: "udp"}[protocol], fmt.Sprint(protocol)))
	for i, name := range []string{"sport", "dport"} {
		if ports := attrs[uint16(unix.FRA_SPORT_RANGE+i)]; len(ports) == 4 {
			first, last := native.Uint16(ports), native.Uint16(ports[2:])
			add(first == last, "%s %d", name, first)
			add(first != last, "%s %d-%d", name, first, last)
		}
	}
	add(attrs.has(unix.FRA_TUN_ID), "tun_id 0x%x", attrs[unix.FRA_TUN_ID])
	isSet := func(kind uint16) bool { return attrs.has(kind) && attrs.number(kind) != math.MaxUint32 }
	add(isSet(unix.FRA_SUPPRESS_PREFIXLEN), "suppress_prefixlength %d", attrs.number(unix.FRA_SUPPRESS_PREFIXLEN))
	add(isSet(unix.FRA_SUPPRESS_IFGROUP), "suppress_ifgroup %d", attrs.number(unix.FRA_SUPPRESS_IFGROUP))
	// Newer kernels add selectors, and a rule must not look wider than it is.
	const dscp, flowLabel = 25, 26
	add(attrs.has(dscp), "dscp %d", attrs.number(dscp))
	add(attrs.has(flowLabel), "flowlabel 0x%x", attrs[flowLabel])
	add(header.kind == unix.FR_ACT_GOTO, "goto %d", attrs.number(unix.FRA_GOTO))
	add(header.kind == unix.FR_ACT_NOP, "nop")
	return strings.Join(words, " ")
}
