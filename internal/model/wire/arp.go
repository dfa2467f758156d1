package wire

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/wireup"
)

// SharedSubnet judges the RoCE resources that a machine's lanes use, for other
// adapters in their IPv4 subnet. Linux answers ARP for an address on all of them,
// and an adapter drops RDMA packets for another's address.
//
// That is proven to stop the job only if the ARP settings are known and the lanes
// use two such adapters: with one, the right answer may well come first.
func SharedSubnet(m *Machine, ports []*wireup.Port, used []*wireup.Resource) Opinion {
	opinion := carries
	for _, r := range used {
		if !r.IP.Is4() || r.Netdev == "" {
			continue
		}
		subnet, rivals := m.rivals(ports, r)
		if len(rivals) == 0 {
			continue
		}
		safe, known := m.answersOnlyForItself(r.IP, r.Netdev, rivals)
		if safe {
			continue
		}
		all := append([]string{r.Netdev}, rivals...)
		slices.Sort(all)
		note := notef(fabric.SameSubnetMultiNIC, "%s has %s in %v", m.Name, words.List(all), subnet).fixf(
			"Give each interface a subnet of its own. Or give each a routing table and a rule, and set:\n"+
				"  sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2\n"+
				"  ip route add %v dev %s src %v table 101  # and so on for each\n  ip rule add from %v table 101",
			subnet, quote(r.Netdev), r.IP, r.IP)
		if !known {
			note.Message += " with no source rules shown, so each may answer ARP for the others' addresses"
		} else {
			note.Message += ", and its ARP settings and rules let the wrong one answer for an address"
			if slices.ContainsFunc(used, func(other *wireup.Resource) bool { return slices.Contains(rivals, other.Netdev) }) {
				return stops(note)
			}
		}
		opinion.Suspicions = []Note{note}
	}
	return opinion
}

// rivals returns the interfaces of other active ports that are in a resource's subnet, VLAN and VRF.
func (m *Machine) rivals(ports []*wireup.Port, r *wireup.Resource) (subnet netip.Prefix, names []string) {
	for _, candidate := range m.subnetsOf(r.Netdev) {
		if candidate.Contains(r.IP) {
			subnet = candidate
		}
	}
	vrf, _ := m.vrfOf(flow{netdev: r.Netdev})
	for _, port := range ports {
		for _, entry := range port.GIDs {
			name := entry.Netdev.Or("")
			if !port.Active || port.Name == r.Port.Name || name == "" || name == r.Netdev || !subnet.Contains(entry.GID.IP()) || slices.Contains(names, name) {
				continue
			}
			if otherVRF, _ := m.vrfOf(flow{netdev: name}); otherVRF == vrf && m.vlan(name).Or(0) == m.vlan(r.Netdev).Or(0) {
				names = append(names, name)
			}
		}
	}
	return subnet, names
}

// answersOnlyForItself reports whether ARP for ip is answered on its own interface, and on none of the rivals.
func (m *Machine) answersOnlyForItself(ip netip.Addr, netdev string, rivals []string) (safe, known bool) {
	ruled := m.hasSourceRule(ip, netdev)
	// A filter lets an interface answer only if the route back leaves through it.
	filters := func(name string) bool {
		arp, _ := m.ipv4Setting(name, "arp_filter")
		reversePath, _ := m.ipv4Setting(name, "rp_filter")
		return arp != 0 || reversePath == 1
	}
	safe, known = ruled || !filters(netdev), true
	for _, rival := range rivals {
		ignore, shown := m.ipv4Setting(rival, "arp_ignore")
		known = known && shown
		safe = safe && (ignore == 1 || ignore == 2 || (ruled && (filters(rival) || !shown)))
	}
	return safe, known && (!m.v4.rules.IsUnknown() || !filters(netdev))
}

// ipv4Setting returns what the kernel goes by: the greater of the interface's value and that of "all".
func (m *Machine) ipv4Setting(netdev, name string) (value int, shown bool) {
	all, errAll := strconv.Atoi(strings.TrimSpace(m.Sysctls["net/ipv4/conf/all/"+name]))
	own, errOwn := strconv.Atoi(strings.TrimSpace(m.Sysctls[fmt.Sprintf("net/ipv4/conf/%s/%s", netdev, name)]))
	return max(all, own), (errAll == nil && errOwn == nil) || max(all, own) > 0
}
