package ibscan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	items "github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/words"
)

// This file finds missing cables between switches. A scan has no plan, so each
// switch is compared with its peers: those of its tier that share switches above.

// uplinks are the cables from one switch to the tier above.
type uplinks struct {
	from switchID
	to   map[switchID]int
	// count is their number, and gbps the rate of the fastest.
	count, gbps int
	// load is the number of cables that lead down from the switch.
	load int
}

const noTier = -1

// physicalTiers returns each switch's distance from the leaves. Unlike the
// tree's tiers, it does not depend on which hosts are selected.
func (r *reduction) physicalTiers(adapters []int) []int {
	tiers := slices.Repeat([]int{noTier}, len(r.switches))
	var current []switchID
	for i, s := range r.switches {
		if adapters[i] > 0 && (s.group == nil || s.group == s.leafGroup) {
			tiers[i], current = 0, append(current, switchID(i))
		}
	}
	// A pod is leaves and the spines that join them.
	pods := newUnionFind[switchID](len(r.switches))
	spines := map[switchID]int{}
	for tier := 1; len(current) > 0; tier++ {
		var next []switchID
		for _, id := range current {
			for _, n := range r.switches[id].neighbours {
				if tiers[n] == noTier && (tier == 1 || !r.isEmptyLeaf(n, pods, spines)) {
					tiers[n], next = tier, append(next, n)
				}
				if tier == 1 && tiers[n] == 1 {
					pods.union(id, n)
				}
			}
		}
		if current = next; tier == 1 {
			for _, id := range next {
				spines[pods.find(id)]++
			}
		}
	}
	return tiers
}

// isEmptyLeaf tells a leaf whose hosts are off from a core: it is cabled to most spines of one pod, and to nothing else.
func (r *reduction) isEmptyLeaf(id switchID, pods unionFind[switchID], spines map[switchID]int) bool {
	neighbours := r.switches[id].neighbours
	pod := pods.find(neighbours[0])
	return spines[pod] > 0 && 2*len(neighbours) > spines[pod] && !slices.ContainsFunc(neighbours, func(n switchID) bool { return pods.find(n) != pod })
}

// collectUplinks returns the uplinks of each switch, and its tier.
func (r *reduction) collectUplinks() ([]*uplinks, []int) {
	adapters := make([]int, len(r.switches))
	for _, c := range r.scan.cables {
		for side, e := range c.ends {
			if n, at := &r.scan.nodes[e.node], r.switchOf[c.ends[1-side].node]; at >= 0 && n.kind == adapterNode && !isAggregationNode(n.description) {
				adapters[at]++
			}
		}
	}
	tiers := r.physicalTiers(adapters)
	all := make([]*uplinks, len(r.switches))
	for i := range all {
		all[i] = &uplinks{from: switchID(i), to: map[switchID]int{}, load: adapters[i]}
	}
	for _, c := range r.scan.cables {
		for side, e := range c.ends {
			a, b := r.switchOf[e.node], r.switchOf[c.ends[1-side].node]
			if a < 0 || b < 0 || tiers[a] == noTier {
				continue
			}
			// A core with leaves of its own is as near to them as a spine is, but above it in the tree.
			below, above := r.switches[a].group, r.switches[b].group
			if tiers[b] > tiers[a] || tiers[b] == tiers[a] && below != nil && above != nil && below.parent == above {
				all[a].to[b]++
				all[a].count++
				all[a].gbps = max(all[a].gbps, c.rate.gbps())
				all[b].load++
			}
		}
	}
	// A spine that lost cables to its leaves is still meant for its pod's load.
	for _, g := range r.groups {
		most := 0
		spines := items.Where(g.switches, func(id switchID) bool { return tiers[id] > 0 })
		for _, id := range spines {
			most = max(most, all[id].load)
		}
		for _, id := range spines {
			all[id].load = most
		}
	}
	return all, tiers
}

// peerSets groups the switches that have uplinks with those of their tier that share a switch above.
func (r *reduction) peerSets(all []*uplinks, tiers []int) [][]*uplinks {
	sets := newUnionFind[switchID](len(all))
	firstBelow := map[[2]int]switchID{}
	for _, u := range all {
		for above := range u.to {
			key := [2]int{int(above), tiers[u.from]}
			if _, seen := firstBelow[key]; !seen {
				firstBelow[key] = u.from
			}
			sets.union(u.from, firstBelow[key])
		}
	}
	peers := items.By(items.Where(all, func(u *uplinks) bool { return u.count > 0 }), func(u *uplinks) switchID { return sets.find(u.from) })
	// A spine with no uplink left belongs to the set that has a spine of other pods, and none of its own.
	for _, u := range all {
		pod := r.switches[u.from].group
		if u.count > 0 || tiers[u.from] < 1 || pod == nil || pod.parent == nil {
			continue
		}
		inPod := func(peer *uplinks) bool { return r.switches[peer.from].group == pod }
		if i := slices.IndexFunc(peers, func(set []*uplinks) bool {
			other := r.switches[set[0].from].group
			return tiers[set[0].from] == tiers[u.from] && other != nil && other.parent == pod.parent && !slices.ContainsFunc(set, inPod)
		}); i >= 0 {
			peers[i] = append(peers[i], u)
		}
	}
	return peers
}

// A design is a number of uplinks that some switches are meant to have.
type design struct {
	count   int
	members []*uplinks
	// to holds the cables to each switch above that at least half of the members have.
	to map[switchID]int
}

func newDesign(count int, members []*uplinks) design {
	d := design{count, members, map[switchID]int{}}
	numbers := map[switchID][]int{}
	for _, u := range members {
		for above, cables := range u.to {
			numbers[above] = append(numbers[above], cables)
		}
	}
	for above, cables := range numbers {
		if half := (len(members) + 1) / 2; len(cables) >= half {
			slices.Sort(cables)
			d.to[above] = cables[len(cables)-half]
		}
	}
	return d
}

// isEven reports whether there are as many cables to each of the switches above.
func (u *uplinks) isEven(above int) bool {
	for _, cables := range u.to {
		if cables*above != u.count {
			return false
		}
	}
	return u.count > 0
}

// mostTo returns, for each switch above, the most cables that one of the peers has to it.
func mostTo(peers []*uplinks) (most map[switchID]int, total int) {
	most = map[switchID]int{}
	for _, u := range peers {
		for id, cables := range u.to {
			total += max(cables-most[id], 0)
			most[id] = max(most[id], cables)
		}
	}
	return most, total
}

// designsOf returns the designs among peers, the largest first. Cables only go
// missing, so the largest number that is regular or common is one. A smaller
// number is another if many have it and few are in between, which chance does not do.
func designsOf(peers []*uplinks, isRegular func(cablesToEach int) bool) (designs []design, above int) {
	most, total := mostTo(peers)
	byCount := items.By(peers, func(u *uplinks) int { return u.count })
	slices.SortFunc(byCount, func(a, b []*uplinks) int { return b[0].count - a[0].count })
	// Each peer may lack a cable that another has. That is likely among few, or if whole switches elsewhere are cabled so.
	whole := uplinks{to: most, count: total}
	if total > byCount[0][0].count && (len(peers) <= 3 || whole.isEven(len(most)) && isRegular(total/len(most)) && 2*byCount[0][0].count > total) {
		return []design{{total, byCount[0], most}}, len(most)
	}
	between := 0
	for _, members := range byCount {
		count := members[0].count
		even := len(items.Where(members, func(u *uplinks) bool { return u.isEven(len(most)) }))
		isDesign := even > 0 || 4*len(members) >= len(peers)
		if len(designs) > 0 {
			larger := designs[len(designs)-1].count
			isDesign = larger-count > 1 && len(members) > between && (even > 1 || len(members) > 2 && 4*count <= 3*larger)
		}
		if between += len(members); isDesign {
			designs, between = append(designs, newDesign(count, members)), 0
		}
	}
	return designs, len(most)
}

// excuses reports whether fewer uplinks serve a switch as well as the design's serve its members.
func (d design) excuses(u *uplinks, above int) bool {
	model := slices.MaxFunc(d.members, func(a, b *uplinks) int { return a.load - b.load })
	faster := u.gbps > model.gbps && u.count*u.gbps >= d.count*model.gbps && model.gbps > 0
	smaller := u.load*d.count <= model.load*u.count && (2*u.count <= d.count || u.isEven(above))
	// Losing cables does not add any, so this is not a damaged member.
	elsewhere := 2*u.count <= d.count && slices.ContainsFunc(slices.Collect(maps.Keys(u.to)), func(id switchID) bool {
		return !slices.ContainsFunc(d.members, func(m *uplinks) bool { return m.to[id] >= u.to[id] })
	})
	return faster || smaller || elsewhere
}

// inspectUplinks reports each switch that has fewer uplinks than its design.
func (r *reduction) inspectUplinks() {
	if r.scan.excerpt {
		return
	}
	all, tiers := r.collectUplinks()
	short := map[switchID]design{}
	sets := r.peerSets(all, tiers)
	// regular holds the tier of each switch that is cabled evenly, and its cables to each switch above.
	regular := map[[2]int]bool{}
	for _, peers := range sets {
		most, _ := mostTo(peers)
		for _, u := range items.Where(peers, func(u *uplinks) bool { return u.isEven(len(most)) }) {
			regular[[2]int{tiers[u.from], u.count / len(most)}] = true
		}
	}
	for _, peers := range sets {
		designs, above := designsOf(peers, func(cables int) bool { return regular[[2]int{tiers[peers[0].from], cables}] })
		for _, u := range peers {
			unused := tiers[u.from] == 0 && r.switches[u.from].hosts == 0
			for _, d := range slices.Backward(designs) {
				if d.count > u.count && !unused && !d.excuses(u, above) {
					short[u.from] = d
				}
				if d.count >= u.count {
					break
				}
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(short)) {
		r.reportUplinks(all[id], short[id])
	}
}

func (r *reduction) reportUplinks(u *uplinks, d design) {
	missing, name := d.count-u.count, r.switches[u.from].name
	message := fmt.Sprintf("%d of the usual %d uplinks are in the scan, so it has lost %.0f%% of its bandwidth to the tier above", u.count, d.count, 100*float64(missing)/float64(d.count))
	gbps := u.gbps
	if u.count == 0 {
		gbps = d.members[0].gbps
	}
	if gbps > 0 {
		message += fmt.Sprintf(": %d of %d Gb/s", missing*gbps, d.count*gbps)
	}
	message += "."
	lines, ends, explained := "", []End{{Switch: name}}, 0
	for _, above := range slices.Sorted(maps.Keys(d.to)) {
		if lacks := d.to[above] - u.to[above]; lacks > 0 {
			lines += fmt.Sprintf("\n  %s to %s, not %d", words.Count(u.to[above], "cable"), r.switches[above].name, d.to[above])
			ends, explained = append(ends, End{Switch: r.switches[above].name}), explained+lacks
		}
	}
	// Where peers are cabled each in its own way, the other end is not known.
	if explained != missing {
		lines, ends = "", ends[:1]
	}
	r.warn(fabric.UplinkMissing, name, message+lines, ends...)
}
