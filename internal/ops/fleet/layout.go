package fleet

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/model/ports"
)

// A layout is the ports of the fleet's commonest hardware. Every host's ports are matched to
// them, since vendors and pods number adapters in their own ways. A place is such a port's name.
type layout struct {
	// rails are the compute ports, in the order of their slots, and others the rest of those in use.
	rails, others []*portProfile
	// bySlot says that the hardware is told by PCI slots, and not by names.
	bySlot bool
	places map[string]string
	// activeOn counts the hosts on which each place is active.
	activeOn map[string]int
}

func (l *layout) key(port *portProfile) string {
	if l.bySlot {
		return port.slot
	}
	return port.name
}

// commonestHardware returns the profile whose ports the most hosts have, and how many.
func (l *layout) commonestHardware(profiles []*profile, hosts []int) (*profile, int) {
	var counts tally[string]
	first := map[string]*profile{}
	for i, p := range profiles {
		keys := group.Map(p.ports, l.key)
		if len(keys) == 0 || slices.Contains(keys, "") {
			continue
		}
		slices.Sort(keys)
		hardware := strings.Join(keys, " ")
		counts.add(hardware, hosts[i])
		// Roles show best where most ports are active.
		if first[hardware] == nil || activePorts(p) > activePorts(first[hardware]) {
			first[hardware] = p
		}
	}
	best := counts.commonestBy(func(a, b string) bool { return len(first[a].ports) > len(first[b].ports) })
	return first[best], counts.counts[best]
}

func activePorts(p *profile) (n int) {
	for _, port := range p.ports {
		if port.active {
			n++
		}
	}
	return n
}

func newLayout(profiles []*profile, hosts []int) *layout {
	l := &layout{places: map[string]string{}, activeOn: map[string]int{}}
	usual, named := l.commonestHardware(profiles, hosts)
	// Some clouds give each machine PCI addresses of its own.
	l.bySlot = true
	if slotted, count := l.commonestHardware(profiles, hosts); count > 0 && 4*count >= named {
		usual = slotted
	} else {
		l.bySlot = false
	}
	if usual == nil {
		return l
	}
	present, active, compute := map[string]int{}, map[string]int{}, map[string]int{}
	for i, p := range profiles {
		for _, port := range p.ports {
			key := l.key(port)
			if present[key] += hosts[i]; port.active {
				active[key] += hosts[i]
			}
			if port.active && port.compute {
				compute[key] += hosts[i]
			}
		}
	}
	for _, port := range inSlotOrder(usual.ports) {
		// A switch that fails takes a port from most hosts, and does not make that the rule.
		switch key := l.key(port); {
		case 4*compute[key] >= present[key] && 2*compute[key] >= active[key]:
			l.rails = append(l.rails, port)
		case 2*active[key] > present[key] && (port.role == ports.Storage || port.role == ports.Management):
			l.others = append(l.others, port)
		}
		l.places[l.key(port)], l.activeOn[port.name] = port.name, active[l.key(port)]
	}
	for _, p := range profiles {
		l.match(p)
	}
	return l
}

func inSlotOrder(ports []*portProfile) []*portProfile {
	return slices.SortedStableFunc(slices.Values(ports), func(a, b *portProfile) int {
		return cmp.Or(strings.Compare(a.slot, b.slot), hostlist.Compare(a.name, b.name))
	})
}

func (l *layout) isRail(place string) bool {
	return slices.ContainsFunc(l.rails, func(rail *portProfile) bool { return rail.name == place })
}

// match gives a profile's ports their places. A port in a rail's slot is that rail, whatever its own host takes it for.
func (l *layout) match(p *profile) {
	compute := group.Where(p.ports, func(port *portProfile) bool { return port.compute })
	onRails := group.Where(p.ports, func(port *portProfile) bool { return l.isRail(l.places[l.key(port)]) })
	strange := func(port *portProfile) bool { return port.active && l.places[l.key(port)] == "" }
	switch {
	case len(onRails) == len(l.rails) || !slices.ContainsFunc(compute, strange):
		for _, port := range p.ports {
			port.place = l.places[l.key(port)]
		}
	case len(compute) != len(l.rails) && !slices.ContainsFunc(compute, func(port *portProfile) bool { return !l.isRail(port.name) }):
		for _, port := range compute {
			port.place = port.name
		}
	default:
		p.otherHardware = true
		l.matchInOrder(inSlotOrder(compute))
	}
	p.active, p.opened = 0, 0
	for _, port := range p.ports {
		if port.onRail = l.isRail(port.place); port.onRail || (port.compute && port.place == "") {
			p.count(port)
		}
	}
}

// matchInOrder matches the compute ports of other hardware: by subnet where that shows the rail, and else in order.
func (l *layout) matchInOrder(compute []*portProfile) {
	free := slices.Clone(l.rails)
	for _, bySubnet := range []bool{true, false} {
		for _, port := range compute {
			i := slices.IndexFunc(free, func(rail *portProfile) bool { return !bySubnet || rail.values[subnetTrait] == port.values[subnetTrait] })
			if port.place == "" && i >= 0 {
				port.place = free[i].name
				free = slices.Delete(free, i, i+1)
			}
		}
	}
}
