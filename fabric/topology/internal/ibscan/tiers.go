package ibscan

import (
	"cmp"
	"slices"

	"github.com/reachwire/reachwire/fabric/topology/internal/ident"
)

// A group is a node of the tree: switches that are equally close to the hosts below.
type group struct {
	name     string
	switches []switchID
	// hosts index Layout.Hosts. Only tier 0 has any.
	hosts  []int
	parent *group
}

func (r *reduction) newGroup(name string) *group {
	g := &group{name: name}
	r.groups = append(r.groups, g)
	return g
}

func (g *group) top() *group {
	for g.parent != nil {
		g = g.parent
	}
	return g
}

// climb builds the tiers above the leaves.
func (r *reduction) climb() {
	r.releaseSpines()
	// The leaves are one tier, and the last is kept for a made-up parent.
	for range MaxTiers - 2 {
		if !r.addTier() {
			break
		}
	}
	r.joinCabledTops()
}

// releaseSpines frees for a higher tier each switch that has hosts, but is
// cabled to several leaves with more. Its own hosts stay a group below it.
func (r *reduction) releaseSpines() {
	var candidates []switchID
	larger := func(id switchID) int {
		own := r.switches[id].leafGroup
		others := map[*group]bool{}
		for _, n := range r.switches[id].neighbours {
			if g := r.switches[n].group; g != nil && len(g.hosts) > len(own.hosts) {
				others[g] = true
			}
		}
		return len(others)
	}
	counts := make([]int, len(r.switches))
	for i, s := range r.switches {
		if s.leafGroup != nil {
			if counts[i] = larger(switchID(i)); counts[i] > 1 {
				candidates = append(candidates, switchID(i))
			}
		}
	}
	// The likeliest spines go first, so that a small leaf below them stays a leaf.
	slices.SortStableFunc(candidates, func(a, b switchID) int { return counts[b] - counts[a] })
	for _, id := range candidates {
		if s := &r.switches[id]; larger(id) > 1 {
			s.group = nil
		}
	}
}

// below returns the tops of the groups that a switch outside the tree touches.
func (r *reduction) below(id switchID) []*group {
	var tops []*group
	add := func(g *group) {
		if g == nil {
			return
		}
		if top := g.top(); !slices.Contains(tops, top) {
			tops = append(tops, top)
		}
	}
	add(r.switches[id].leafGroup)
	for _, n := range r.switches[id].neighbours {
		add(r.switches[n].group)
	}
	return tops
}

// frontier returns, by switch, the groups below each switch of the next tier.
// Switches that lead to no second group, such as unused leaves, are in no tier.
func (r *reduction) frontier() [][]*group {
	regions := newUnionFind[switchID](len(r.switches))
	children := make([][]*group, len(r.switches))
	for i, s := range r.switches {
		if s.group != nil {
			continue
		}
		children[i] = r.below(switchID(i))
		for _, n := range s.neighbours {
			if r.switches[n].group == nil {
				regions.union(switchID(i), n)
			}
		}
	}
	first, joins := make([]*group, len(r.switches)), make([]bool, len(r.switches))
	for i, tops := range children {
		region := regions.find(switchID(i))
		for _, top := range tops {
			first[region] = cmp.Or(first[region], top)
			joins[region] = joins[region] || first[region] != top
		}
	}
	for i := range children {
		if !joins[regions.find(switchID(i))] {
			children[i] = nil
		}
	}
	return children
}

// addTier puts the frontier above the tree, merged where it shares a group below.
func (r *reduction) addTier() (added bool) {
	children := r.frontier()
	sets := newUnionFind[switchID](len(r.switches))
	firstAbove := map[*group]switchID{}
	for i, tops := range children {
		for _, top := range tops {
			if other, seen := firstAbove[top]; seen {
				sets.union(switchID(i), other)
			} else {
				firstAbove[top] = switchID(i)
			}
		}
	}
	groups := map[switchID]*group{}
	for i, tops := range children {
		if len(tops) == 0 {
			continue
		}
		root := sets.find(switchID(i))
		if groups[root] == nil {
			groups[root] = r.newGroup("")
		}
		g := groups[root]
		g.switches = append(g.switches, switchID(i))
		r.switches[i].group = g
		for _, top := range tops {
			top.parent = g
		}
	}
	for _, g := range groups {
		// An unused leaf may be among them, but must not give its name.
		namesake := slices.IndexFunc(g.switches, func(id switchID) bool { return len(children[id]) > 1 })
		g.name = r.switches[g.switches[max(namesake, 0)]].name
	}
	return len(groups) > 0
}

// joinCabledTops gives one parent to the trees that cables join.
func (r *reduction) joinCabledTops() {
	islands := newUnionFind[switchID](len(r.switches))
	adjacent := map[*group]map[*group]bool{}
	for i, s := range r.switches {
		for _, n := range s.neighbours {
			islands.union(switchID(i), n)
			if other := r.switches[n].group; s.group != nil && other != nil && s.group.top() != other.top() {
				top := s.group.top()
				if adjacent[top] == nil {
					adjacent[top] = map[*group]bool{}
				}
				adjacent[top][other.top()] = true
			}
		}
	}
	for _, g := range r.groups {
		for _, id := range g.switches {
			islands.union(id, g.switches[0])
		}
	}
	tops := make([][]*group, len(r.switches))
	for _, g := range r.groups {
		if g.parent == nil {
			island := islands.find(g.switches[0])
			tops[island] = append(tops[island], g)
		}
	}
	for _, island := range tops {
		if len(island) < 2 {
			continue
		}
		parent := hub(island, adjacent)
		if parent == nil {
			first := slices.MinFunc(island, func(a, b *group) int { return cmp.Compare(a.switches[0], b.switches[0]) })
			parent = r.newGroup("above-" + first.name)
		}
		for _, g := range island {
			if g != parent {
				g.parent = parent
			}
		}
	}
}

// hub returns the one group of spines that is cabled to all the other trees, if
// there is one. Cores look like that when some leaves hang straight off them.
func hub(island []*group, adjacent map[*group]map[*group]bool) *group {
	var hubs []*group
	for _, g := range island {
		if len(adjacent[g]) == len(island)-1 {
			hubs = append(hubs, g)
		}
	}
	if len(hubs) != 1 || len(hubs[0].hosts) > 0 {
		return nil
	}
	return hubs[0]
}

// writePaths makes the groups' names unique, and gives each host its path.
func (r *reduction) writePaths() {
	taken := ident.Set{}
	for _, g := range r.groups {
		if len(g.switches) == 0 {
			continue
		}
		if r.switches[g.switches[0]].group != g {
			g.name += "-hosts"
			continue
		}
		taken[g.name] = true
	}
	for _, g := range r.groups {
		if len(g.switches) == 0 || r.switches[g.switches[0]].group != g {
			g.name = taken.Take(g.name)
		}
	}
	r.Groups, r.Switches = make(map[string][]string, 3*len(r.switches)), map[string][]string{}
	for _, g := range r.groups {
		var path []string
		for up := g; up != nil && len(g.hosts) > 0; up = up.parent {
			path = append(path, up.name)
		}
		for _, i := range g.hosts {
			r.Hosts[i].Fabric = slices.Clip(path)
			r.nameGroups(r.Hosts[i].Ports)
		}
		for _, id := range g.switches {
			s := &r.switches[id]
			r.Switches[g.name] = append(r.Switches[g.name], s.name)
			for _, alias := range []string{s.name, guidName(s.guid), s.guid.String()} {
				r.Groups[alias] = append(r.Groups[alias], g.name)
			}
			if s.name != s.description && s.name == switchName(s.description) {
				r.Groups[s.description] = append(r.Groups[s.description], g.name)
			}
		}
	}
	r.nameGroups(r.Unnamed)
}

func (r *reduction) nameGroups(ports []Port) {
	for i := range ports {
		if g := r.switches[ports[i].leaf].leafGroup; g != nil {
			ports[i].Group = g.name
		}
	}
}
