package wire

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/words"
)

// SharedSubnet judges the RoCE ends that a host's lanes use, for other
// adapters in their IPv4 subnet. Linux answers ARP for an address on all of them,
// and an adapter drops RDMA packets for another's address.
//
// That is proven to stop the job only if the ARP settings are known and the lanes
// use two such adapters: with one, the right answer may well come first.
func SharedSubnet(used []End) Opinion {
	opinion := Carries
	for _, end := range used {
		if !end.IP.Is4() || end.Netdev == "" {
			continue
		}
		subnet, rivals := end.rivals()
		if len(rivals) == 0 {
			continue
		}
		safe, known := answersOnlyForItself(end.Host, end.IP, end.Netdev, rivals)
		if safe {
			continue
		}
		all := slices.Sorted(slices.Values(append(rivals, end.Netdev)))
		c := cause.New(fabric.SameSubnetMultiNIC, "%s has %s in %v", end.Host.Name, words.List(all), subnet).In(cause.Host(end.Host.Name)).Fixf(
			"Give each interface a subnet of its own. Or give each a routing table and a rule, and set:\n"+
				"  sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2\n"+
				"  ip route add %v dev %s src %v table 101  # and so on for each\n  ip rule add from %v table 101",
			subnet, quote(end.Netdev), end.IP, end.IP)
		if !known {
			c.Message = cause.Textf("%v with no source rules shown, so each may answer ARP for the others' addresses", c.Message)
		} else {
			c.Message = cause.Textf("%v, and its ARP settings and rules let the wrong one answer for an address", c.Message)
			if slices.ContainsFunc(used, func(other End) bool { return slices.Contains(rivals, other.Netdev) }) {
				return Stops(c)
			}
		}
		opinion.Suspicions = []cause.Cause{c}
	}
	return opinion
}

// rivals returns the interfaces of other active ports that are in an end's subnet, VLAN and VRF.
func (e End) rivals() (subnet netip.Prefix, names []string) {
	h := e.Host
	for _, candidate := range h.Subnets(e.Netdev) {
		if candidate.Contains(e.IP) {
			subnet = candidate
		}
	}
	vrf, _ := vrfOf(h, flow{netdev: e.Netdev})
	for _, gid := range h.GIDsIn(subnet) {
		if gid.Port.Name == e.Port.Name || gid.Netdev == "" || gid.Netdev == e.Netdev {
			continue
		}
		if otherVRF, _ := vrfOf(h, flow{netdev: gid.Netdev}); otherVRF == vrf && h.VLAN(gid.Netdev).Or(0) == h.VLAN(e.Netdev).Or(0) {
			names = append(names, gid.Netdev)
		}
	}
	return subnet, slices.Clip(group.Distinct(names))
}

// answersOnlyForItself reports whether ARP for ip is answered on its own interface, and on none of the rivals.
func answersOnlyForItself(h *ports.Host, ip netip.Addr, netdev string, rivals []string) (safe, known bool) {
	ruled := hasSourceRule(h, ip, netdev)
	// A filter lets an interface answer only if the route back leaves through it.
	filters := func(name string) bool {
		arp, _ := ipv4Setting(h, name, "arp_filter")
		reversePath, _ := ipv4Setting(h, name, "rp_filter")
		return arp != 0 || reversePath == 1
	}
	safe, known = ruled || !filters(netdev), true
	for _, rival := range rivals {
		ignore, shown := ipv4Setting(h, rival, "arp_ignore")
		known = known && shown
		safe = safe && (ignore == 1 || ignore == 2 || (ruled && (filters(rival) || !shown)))
	}
	return safe, known && (!h.IPv4.Rules.IsUnknown() && !h.IPv4.RulesPartial || !filters(netdev))
}

// findsItself judges two interfaces of one host that take each other to be on their link.
// Each asks for the other by ARP, and fib_validate_source drops a request from an address of the host's own.
func findsItself(a, b End) Opinion {
	h := a.Host
	ownVRF, _ := vrfOf(h, flow{netdev: a.Netdev})
	theirVRF, _ := vrfOf(h, flow{netdev: b.Netdev})
	if ownVRF != theirVRF {
		return Carries
	}
	var deaf []string
	// A rule before the local table's can keep the kernel from seeing that the address is its own.
	rules, _ := rulesOf(h.Routing(a.IP))
	known := len(rules) > 0 && rules[0].Table == host.TableLocal
	for _, ends := range [][2]End{{a, b}, {b, a}} {
		asker, asked := ends[0], ends[1]
		accepts, shown := ipv4Setting(h, asked.Netdev, "accept_local")
		filter, _ := ipv4Setting(h, asked.Netdev, "arp_filter")
		reversePath, _ := ipv4Setting(h, asked.Netdev, "rp_filter")
		pinned := slices.ContainsFunc(h.Neighbours, func(n host.Neighbour) bool {
			return n.IP == asked.IP && n.Dev == asker.Netdev && n.State == pinnedNeighbour
		})
		if filtered := filter != 0 || reversePath == 1; !pinned && (accepts == 0 || filtered) {
			deaf, known = append(deaf, asked.Netdev), known && (shown || filtered)
		}
	}
	if deaf == nil {
		return Carries
	}
	if !known {
		return Opinion{Cause: between(a, b, fabric.MissingFacts,
			"%v and %v are two interfaces of one host, which answers its own ARP requests only if accept_local is 1, and the input does not show that", a, b).
			Fixf("Run reachwire snapshot there, or add the output of:\n  grep . /proc/sys/net/ipv4/conf/*/{accept_local,arp_filter,rp_filter}")}
	}
	var settings []string
	for _, name := range append([]string{"all"}, deaf...) {
		prefix := "net/ipv4/conf/" + name + "/"
		if name != "all" {
			settings = append(settings, quote(prefix+"accept_local=1"))
		}
		if h.Sysctls[prefix+"rp_filter"] == "1" {
			settings = append(settings, quote(prefix+"rp_filter=2"))
		}
		if h.Sysctls[prefix+"arp_filter"] == "1" {
			settings = append(settings, quote(prefix+"arp_filter=0"))
		}
	}
	c := from(a, b, fabric.SameSubnetMultiNIC, "%v and %v are two interfaces of one host, whose kernel drops on %s the ARP requests that come from its own addresses",
		a, b, words.List(slices.Sorted(slices.Values(deaf)))).
		Fixf("Use one adapter for both ends, or on %s set:\n  sysctl -w %s", h.Name, strings.Join(settings, " "))
	// One that answers also learns who asked, so then it depends on which asks first.
	if len(deaf) == 1 {
		return Opinion{Answer: Carries.Answer, Suspicions: []cause.Cause{c}}
	}
	return Stops(c)
}

// ipv4Setting returns what the kernel goes by: the greater of the interface's value and that of "all".
func ipv4Setting(h *ports.Host, netdev, name string) (value int, shown bool) {
	all, errAll := strconv.Atoi(strings.TrimSpace(h.Sysctls["net/ipv4/conf/all/"+name]))
	own, errOwn := strconv.Atoi(strings.TrimSpace(h.Sysctls[fmt.Sprintf("net/ipv4/conf/%s/%s", netdev, name)]))
	return max(all, own), (errAll == nil && errOwn == nil) || max(all, own) > 0
}
