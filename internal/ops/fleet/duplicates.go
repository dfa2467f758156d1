package fleet

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// An identity holds what should be one host's alone.
type identity struct {
	bootID, redaction string
	pod               host.Pod
	netNS             host.NamespaceID
	// guid is that of the first adapter that has one.
	guid   ibaddr.GUID
	badges []badge
	// addresses has the first routable address of each active RoCE port.
	addresses []portAddress
}

type portAddress struct {
	port string
	ip   netip.Addr
}

// A badge is a value that no other machine should have, and the port or interface that has it.
type badge struct {
	badgeValue
	where string
}

type badgeValue struct {
	kind badgeKind
	// A LID has its subnet's prefix in hi, and its subnet manager's LID above it in lo.
	hi, lo uint64
}

// A badgeKind is lower for the duplicate that explains the others.
type badgeKind uint8

const (
	bootBadge badgeKind = iota
	guidBadge
	ipBadge
	lidBadge
)

var duplicateCodes = []fabric.Code{fabric.DuplicateBootID, fabric.DuplicateGUID, fabric.DuplicateAddress, fabric.DuplicateLID}

func identityOf(h *host.Host) identity {
	id := identity{bootID: h.BootID.Or(""), redaction: h.Redaction, pod: h.Pod.Or(host.Pod{}), netNS: h.Process.NetNS.Or(0)}
	if system, err := reach.SystemIDFromBootID(id.bootID); err == nil {
		id.wear(badgeValue{kind: bootBadge, lo: uint64(system)}, "")
	}
	for _, port := range wireup.Ports(h) {
		id.addPort(port)
	}
	// Bridges and the like have one address on every host, and do no harm.
	for _, route := range h.IPv4.Routes {
		if route.Dst.Bits() != 0 || route.Table != host.TableMain {
			continue
		}
		if netdev := h.Netdev(route.Dev); netdev != nil && len(netdev.IPv4) > 0 && netdev.Kind.Or("bond") == "bond" && !h.Pod.IsKnown() {
			id.wearAddress(netdev.IPv4[0].Addr(), netdev.Name)
		}
	}
	slices.SortStableFunc(id.badges, func(a, b badge) int { return a.compare(b.badgeValue) })
	// One LID on two of a host's ports shows that its rails are subnets of their own, so it stays.
	id.badges = slices.Clone(slices.CompactFunc(id.badges, func(a, b badge) bool { return a.badgeValue == b.badgeValue && a.kind != lidBadge }))
	return id
}

func (v badgeValue) compare(other badgeValue) int {
	if v.kind != other.kind {
		return cmp.Compare(v.kind, other.kind)
	} else if v.hi != other.hi {
		return cmp.Compare(v.hi, other.hi)
	}
	return cmp.Compare(v.lo, other.lo)
}

func (id *identity) wear(value badgeValue, where string) {
	id.badges = append(id.badges, badge{value, where})
}

func isRoutable(ip netip.Addr) bool { return ip.IsGlobalUnicast() }

func (id *identity) wearAddress(ip netip.Addr, where string) {
	if gid := ibaddr.GIDFromIP(ip); isRoutable(ip) {
		id.wear(badgeValue{ipBadge, uint64(gid.Prefix()), uint64(gid.InterfaceID())}, where)
	}
}

func (id *identity) addPort(port *wireup.Port) {
	facts := port.Facts
	guids := []ibaddr.GUID{port.Adapter.NodeGUID.Or(0), facts.GUID.Or(0), 0}
	switch {
	case !port.Active || port.Doubts&wireup.DoubtLinkLayer != 0:
	case port.LinkLayer == ibaddr.Ethernet:
		for _, entry := range port.GIDs {
			id.wearAddress(entry.GID.IP(), port.Name)
		}
		if i := slices.IndexFunc(port.GIDs, func(e host.GIDEntry) bool { return isRoutable(e.GID.IP()) }); i >= 0 {
			id.addresses = append(id.addresses, portAddress{port.Name, port.GIDs[i].GID.IP()})
		}
	case len(port.GIDs) > 0:
		if first := facts.GID(0); first != nil {
			guids[2] = first.GID.InterfaceID()
		}
		// Virtual ports share their adapter's LID.
		if lid := facts.LID.Or(0); lid.IsUnicast() && !facts.GRHRequired.Is(true) && !port.Adapter.PCI.VirtualFunction.Is(true) {
			id.wear(badgeValue{lidBadge, uint64(port.GIDs[0].GID.Prefix()), uint64(facts.SMLID.Or(0))<<16 | uint64(lid)}, port.Name)
		}
	}
	for _, guid := range guids {
		if id.guid = cmp.Or(id.guid, guid); guid != 0 {
			id.wear(badgeValue{kind: guidBadge, lo: uint64(guid)}, port.Name)
		}
	}
}

// mayBe reports whether two snapshots with one name may be of one machine, perhaps across a reboot.
func (id *identity) mayBe(other *identity) bool {
	if id.guid != 0 && other.guid != 0 {
		return id.guid == other.guid
	}
	return id.bootID == other.bootID || id.bootID == "" || other.bootID == ""
}

// sharesMachineWith reports whether two hosts are pods or containers on one machine, or one of those and the machine.
func (m *member) sharesMachineWith(other *member) bool {
	own, theirs := m.pod.Node, other.pod.Node
	switch {
	case own != "" && theirs != "":
		return own == theirs
	case own == other.name || theirs == m.name:
		return true
	case m.bootID == "" || m.bootID != other.bootID:
		return false
	}
	return m.pod.Name != "" || other.pod.Name != "" || (m.guid == other.guid && m.netNS != other.netNS)
}

// A wearer is a badge on a host.
type wearer struct {
	*badge
	host int32
}

// byFabric returns the sets of several wearers of one value that could get in each other's way. Every machine's
// internal ports have the same LIDs, and a storage fabric gives out the same ones as the compute fabric.
func (q *analysis) byFabric(same []wearer) [][]wearer {
	if len(same) < 2 {
		return nil
	}
	roleOf := func(w wearer) ports.Role {
		switch port := q.portOf(w.host, w.where); {
		case port.onRail, w.kind != lidBadge && port.role != ports.Internal:
			return ports.Compute
		default:
			return cmp.Or(port.role, ports.Compute)
		}
	}
	return group.Where(group.By(same, roleOf), func(alike []wearer) bool { return len(alike) > 1 && roleOf(alike[0]) != ports.Internal })
}

// duplicates returns, for each value that different machines have, who has it.
func (q *analysis) duplicates() (clashes [][]wearer, railsAreSubnets bool) {
	var all []wearer
	for h, m := range q.members {
		for i := range m.badges {
			all = append(all, wearer{&m.badges[i], int32(h)})
		}
	}
	slices.SortFunc(all, func(a, b wearer) int {
		if order := a.compare(b.badgeValue); order != 0 {
			return order
		}
		return int(a.host - b.host)
	})
	railOf := func(w wearer) string { return cmp.Or(q.portOf(w.host, w.where).place, w.where) }
	var shared [][]wearer
	acrossRails := map[int32]bool{}
	for len(all) > 0 {
		n := 1
		for n < len(all) && all[n].badgeValue == all[0].badgeValue {
			n++
		}
		for _, same := range q.byFabric(all[:n]) {
			shared = append(shared, same)
			if same[0].kind == lidBadge && slices.ContainsFunc(same, func(w wearer) bool { return railOf(w) != railOf(same[0]) }) {
				for _, w := range same {
					acrossRails[w.host] = true
				}
			}
		}
		all = all[n:]
	}
	// Two hosts with one LID are a fault. If most have such a twin on another rail, that is how the rails are built.
	railsAreSubnets = len(acrossRails) > max(len(q.members)/2, 2)
	for _, same := range shared {
		parts := [][]wearer{same}
		if same[0].kind == lidBadge && railsAreSubnets {
			parts = group.By(same, railOf)
		}
		for _, part := range parts {
			if slices.ContainsFunc(part, func(w wearer) bool { return q.rivals(part[0], w) }) {
				clashes = append(clashes, part)
			}
		}
	}
	return clashes, railsAreSubnets
}

// rivals reports whether two wearers of one value should not both have it.
func (j *judgement) rivals(a, b wearer) bool {
	own, theirs := j.members[a.host], j.members[b.host]
	ownStacks := a.kind == ipBadge && own.netNS != 0 && theirs.netNS != 0 && own.netNS != theirs.netNS
	return a.host != b.host && (ownStacks || !own.sharesMachineWith(theirs))
}

func (j *judgement) describeClash(clash []wearer) string {
	first := clash[0]
	var value string
	switch first.kind {
	case bootBadge:
		value = "Boot id " + j.members[first.host].bootID
	case guidBadge:
		value = "GUID " + ibaddr.GUID(first.lo).String()
	case ipBadge:
		var gid ibaddr.GID
		binary.BigEndian.PutUint64(gid[:], first.hi)
		binary.BigEndian.PutUint64(gid[8:], first.lo)
		value = "Address " + gid.IP().String()
	case lidBadge:
		value = fmt.Sprintf("LID %d of subnet %v", uint16(first.lo), ibaddr.SubnetPrefix(first.hi))
	}
	places := make([]string, len(clash))
	for i, w := range clash {
		if places[i] = j.members[w.host].shown; w.where != "" {
			places[i] += " " + w.where
		}
	}
	return value + " is on " + words.List(places) + "."
}

// blameDuplicates adds a finding for each kind of duplicate, and returns the hosts that one keeps from working together.
func (q *analysis) blameDuplicates() (broken []bool) {
	broken = make([]bool, len(q.members))
	clashes, railsAreSubnets := q.duplicates()
	type kind struct {
		badge badgeKind
		fails bool
	}
	kindOf := func(clash []wearer) kind {
		return kind{clash[0].kind, slices.ContainsFunc(clash, func(w wearer) bool {
			return q.rivals(clash[0], w) && q.mutual(q.Cell[clash[0].host], q.Cell[w.host]) == reach.Unreachable
		})}
	}
	explained := map[[2]int32]badgeKind{}
	clashes = slices.DeleteFunc(clashes, func(clash []wearer) bool {
		ends := [2]int32{clash[0].host, clash[len(clash)-1].host}
		cause, seen := explained[ends]
		if !seen {
			explained[ends] = clash[0].kind
		}
		return seen && cause != clash[0].kind
	})
	for _, alike := range group.By(clashes, kindOf) {
		var hosts []int32
		var lines []string
		fails := kindOf(alike[0]).fails
		for _, clash := range alike {
			lines = append(lines, q.describeClash(clash))
			for _, w := range clash {
				hosts, broken[w.host] = append(hosts, w.host), broken[w.host] || fails
			}
		}
		slices.Sort(hosts)
		hosts = slices.Compact(hosts)
		harm := degrades
		if fails {
			harm = breaks
		} else if len(hosts) > max(len(q.members)/2, 2) {
			harm = harmless
		}
		message := firstLines(lines)
		if harm == degrades && alike[0][0].kind == lidBadge {
			q.lidsInDoubt = true
			message += "\nTraffic goes astray unless those ports are in different subnets: sminfo on each shows that."
		}
		q.blame(hosts, harm, duplicateCodes[alike[0][0].kind], message, "")
	}
	if railsAreSubnets {
		q.remark(fabric.Info, fabric.Assumption, "each rail is a subnet of its own, since most hosts share a LID with a port of another rail",
			"Give each rail's subnet manager a subnet_prefix of its own, so that programs can tell them apart.")
	}
	return broken
}
