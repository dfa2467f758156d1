package ibscan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
)

// leaves appends the switches that the host is on, each once.
func (h *Host) leaves(list []switchID) []switchID {
	for _, p := range h.Ports {
		if len(list) == 0 || list[len(list)-1] != p.leaf {
			list = append(list, p.leaf)
		}
	}
	return list
}

// groupLeaves forms tier 0: leaves that share a host are one group. The
// exception is a stray cable, which would else make two racks look like one.
func (r *reduction) groupLeaves() {
	sets := r.joinUsualLeaves()
	r.reportSharedLeaves(sets)
	usual := slices.Clone(sets)
	r.homes = make([]switchID, len(r.Hosts))
	for i := range r.Hosts {
		r.homes[i] = r.settle(&r.Hosts[i], usual, sets)
	}
	groups := make([]*group, len(r.switches))
	for i, home := range r.homes {
		root := sets.find(home)
		if groups[root] == nil {
			groups[root] = r.newGroup(r.switches[root].name)
		}
		groups[root].hosts = append(groups[root].hosts, i)
	}
	for i := range r.switches {
		if g := groups[sets.find(switchID(i))]; g != nil {
			r.switches[i].leafGroup, r.switches[i].group = g, g
			g.switches = append(g.switches, switchID(i))
		}
	}
}

// joinUsualLeaves joins two leaves if sharing them is the rule among their hosts.
func (r *reduction) joinUsualLeaves() unionFind[switchID] {
	shared := map[[2]switchID]int{}
	var run, next []switchID
	length := 0
	// Neighbouring hosts mostly have the same leaves, so pairs are counted once for each run.
	flush := func() {
		for i, a := range run {
			r.switches[a].hosts += length
			for _, b := range run[i+1:] {
				shared[[2]switchID{a, b}] += length
			}
		}
	}
	for i := range r.Hosts {
		if next = r.Hosts[i].leaves(next[:0]); !slices.Equal(next, run) {
			flush()
			run, next, length = next, run, 0
		}
		length++
	}
	flush()
	sets := newUnionFind[switchID](len(r.switches))
	for pair, both := range shared {
		if 2*both > min(r.switches[pair[0]].hosts, r.switches[pair[1]].hosts) {
			sets.union(pair[0], pair[1])
		}
	}
	return sets
}

// settle returns a leaf of the group that has most of the host's cables. If no
// group has, the host joins them in sets.
func (r *reduction) settle(h *Host, usual, sets unionFind[switchID]) switchID {
	home, votes := commonest(h.Ports, func(p Port) switchID { return usual.find(p.leaf) })
	if votes == len(h.Ports) {
		return home
	}
	if 2*votes > len(h.Ports) {
		for _, p := range h.Ports {
			if usual.find(p.leaf) != home {
				r.warn(fabric.WrongLeaf, h.Name, fmt.Sprintf("%s is on %s, but %d of the host's %d links are in the group of %s.",
					p.Adapter(), p, votes, len(h.Ports), r.switches[home].name), p.end(h.Name))
			}
		}
		return home
	}
	var message strings.Builder
	var ends []End
	message.WriteString("Its links are on leaves that other hosts do not share, which now count as one group:")
	for _, p := range h.Ports {
		sets.union(home, p.leaf)
		fmt.Fprintf(&message, "\n  %s on %s", p.Adapter(), p)
		ends = append(ends, p.end(h.Name))
	}
	r.warn(fabric.WrongLeaf, h.Name, message.String(), ends...)
	return home
}

// commonest returns the key that most items have, and how many have it. Among
// equals it is the one that gets there first.
func commonest[T any, K comparable](items []T, key func(T) K) (winner K, votes int) {
	if len(items) == 0 {
		return winner, 0
	}
	winner = key(items[0])
	if !slices.ContainsFunc(items[1:], func(item T) bool { return key(item) != winner }) {
		return winner, len(items)
	}
	counts := map[K]int{}
	for _, item := range items {
		k := key(item)
		if counts[k]++; counts[k] > votes {
			winner, votes = k, counts[k]
		}
	}
	return winner, votes
}

// reportSharedLeaves finds a leaf with far more hosts than most others
// in its set: the mark of a storage rail that spans racks.
func (r *reduction) reportSharedLeaves(sets unionFind[switchID]) {
	members := make([][]switchID, len(r.switches))
	for i := range r.switches {
		root := sets.find(switchID(i))
		members[root] = append(members[root], switchID(i))
	}
	var ports [][]Port
	for _, set := range members {
		if len(set) < 3 {
			continue
		}
		slices.SortStableFunc(set, func(a, b switchID) int { return r.switches[b].hosts - r.switches[a].hosts })
		widest, typical := &r.switches[set[0]], r.switches[set[len(set)/2]].hosts
		if 2*widest.hosts < 3*typical || typical < 2 {
			continue
		}
		if ports == nil {
			ports = r.portsBySwitch()
		}
		rail, _ := commonest(ports[set[0]], func(p Port) string { return p.Rail })
		f := r.warn(fabric.SharedLeaf, widest.name, fmt.Sprintf("It holds %d hosts where the other leaves of its group hold about %d, and makes %d leaves one group.",
			widest.hosts, typical, len(set)), End{Switch: widest.name})
		if rail != "" {
			f.Fix = fmt.Sprintf("If %s is not a compute rail, leave it out: --adapters '^%s'.", rail, strings.ReplaceAll(rail, "'", "?"))
		}
	}
}

func (r *reduction) portsBySwitch() [][]Port {
	ports := make([][]Port, len(r.switches))
	for _, h := range r.Hosts {
		for _, p := range h.Ports {
			ports[p.leaf] = append(ports[p.leaf], p)
		}
	}
	return ports
}
