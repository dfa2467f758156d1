package fleet

import (
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/ops/fleet/internal/grid"
	"github.com/reachwire/reachwire/internal/words"
)

// An analysis turns verdicts into blame.
type analysis struct {
	*judgement
	roster *roster

	// variant has each host's place in profiles and differences.
	variant     []int32
	profiles    []*profile
	layout      *layout
	census      *census
	differences [][]difference
	swaps       map[int32]swap

	// core is the largest set of hosts found that all work together, and typical a usual one of them.
	core    []int32
	inCore  []bool
	typical int32
	islands [][]int32

	findings []Finding
	// harm holds the worst that any finding says of each host.
	harm []harm
	// lidsInDoubt says that ports share a LID, and that the facts do not show whether they share a subnet.
	lidsInDoubt bool
	// told holds the difference that a host's failure was put down to.
	told map[int32]sort
	// secondManager replaces the advice to start a subnet manager, unless it is empty.
	secondManager string
	// sample is the report on two usual hosts, and remedies holds settings that help some pair.
	sample   *pair.Report
	remedies []*pair.Settings
}

func newAnalysis(r *roster, j *judgement) *analysis {
	q := &analysis{judgement: j, roster: r, harm: make([]harm, len(j.members)), told: map[int32]sort{}, typical: -1}
	q.findProfiles()
	q.secondManager = q.managerFix()
	duplicated := q.blameDuplicates()
	q.findCore(duplicated)
	q.takeCensus()
	q.blameFailures(duplicated)
	q.blameDifferences()
	q.blameWarnings()
	q.reportIslands()
	return q
}

// blame adds a finding about some hosts. An empty fix stands for the code's usual one.
func (q *analysis) blame(hosts []int32, h harm, code fabric.Code, message, fix string) {
	severity := fabric.Warning
	if h == breaks {
		severity = fabric.Error
	}
	finding := newFinding(severity, code, q.names(hosts), message)
	finding.Message += q.nodesOf(hosts)
	q.add(finding, fix)
	for _, host := range hosts {
		q.harm[host] = max(q.harm[host], h)
	}
}

// locate names the devices of the latest finding.
func (q *analysis) locate(devices []fabric.Device) { q.findings[len(q.findings)-1].Devices = devices }

// remark adds a finding that blames no host.
func (q *analysis) remark(severity fabric.Severity, code fabric.Code, message, fix string) {
	finding := newFinding(severity, code, nil, message)
	finding.Subject = "the fleet"
	q.add(finding, fix)
}

func (q *analysis) add(finding Finding, fix string) {
	finding.Fix = q.usualFix(finding.Code, fix)
	q.findings = append(q.findings, finding)
}

// nodesOf returns a line that names the nodes of those hosts that are pods, or "".
func (q *analysis) nodesOf(hosts []int32) string {
	nodes := sortedNames(group.Map(hosts, func(h int32) string { return q.members[h].pod.Node }))
	if nodes = slices.DeleteFunc(nodes, func(node string) bool { return node == "" }); len(nodes) == 0 {
		return ""
	}
	return "\nOn " + byNumber(len(nodes), "node ", "nodes ") + words.List(nodes) + "."
}

// holds reports whether a quick analysis stands: most hosts work together, and so do all that
// it calls usable. A further analysis tries those thoroughly.
func (q *analysis) holds() bool {
	hosts := group.Where(q.core, func(h int32) bool { return q.harm[h] == harmless })
	p := &pool{judgement: q.judgement}
	cells := p.cellsOf(hosts)
	for _, cell := range cells {
		q.thorough[cell] = true
	}
	q.Prepare(cells, cells)
	return q.hasHealthyMajority() && !slices.ContainsFunc(cells, func(a int32) bool {
		return slices.ContainsFunc(cells, func(b int32) bool { return p.clash(a, b) })
	})
}

func (q *analysis) findProfiles() {
	variants := make([][2]int32, len(q.members))
	for h, m := range q.members {
		variants[h] = [2]int32{m.variant, q.Shape(int32(h))}
	}
	var hosts [][]int32
	q.variant, hosts = grid.Partition(variants)
	// What the stack does with a host's ports is the same for a whole shape.
	shape, shapes := grid.Partition(group.Map(hosts, func(alike []int32) int32 { return q.Shape(alike[0]) }))
	uses := make([][]portUse, len(shapes))
	grid.Each(len(shapes), func(_ *struct{}, i int32) {
		first := hosts[shapes[i][0]][0]
		uses[i] = usesOf(q.process(first), q.members[first].spares != nil)
	})
	q.profiles = make([]*profile, len(hosts))
	grid.Each(len(hosts), func(_ *struct{}, i int32) {
		m := q.members[hosts[i][0]]
		q.profiles[i] = profileOf(m.host(), uses[shape[i]], m.spares != nil, q.options.Setup)
	})
	q.layout = newLayout(q.profiles, group.Map(hosts, func(alike []int32) int { return len(alike) }))
}

// portOf returns a host's port, or an empty one if its profile has none of that name.
func (q *analysis) portOf(h int32, name string) *portProfile {
	for _, port := range q.profiles[q.variant[h]].ports {
		if port.name == name {
			return port
		}
	}
	return &portProfile{}
}

// merit is higher for a host that looks sounder by itself.
func (q *analysis) merit(h int32) int {
	p := q.profiles[q.variant[h]]
	return p.active<<10 + p.opened
}

func (q *analysis) findCore(without []bool) {
	p := q.newPool(without, q.merit)
	q.core, q.inCore = p.takeLargest(), make([]bool, len(q.members))
	// Hosts whose driver did not load work together too, over TCP. They are not the rule where a quarter have RDMA.
	if !slices.ContainsFunc(q.core, func(h int32) bool { return q.merit(h) > 0 }) {
		second := q.newPool(without, q.merit)
		second.take(second.cellsOf(q.core))
		if set := second.takeLargest(); len(set) > 1 && 4*len(set) >= len(q.members) && q.merit(set[0]) > 0 {
			p = q.newPool(without, q.merit)
			q.core = p.take(p.cellsOf(set))
		}
	}
	// One host alone works with nothing, and is the measure of the others only if they are plainly worse off.
	if len(q.core) == 1 && len(q.members) > 1 {
		for h := range int32(len(q.members)) {
			if h != q.core[0] && !without[h] && q.merit(h) >= q.merit(q.core[0]) {
				q.core = nil
				break
			}
		}
	}
	for _, h := range q.core {
		q.inCore[h] = true
	}
	q.islands = p.takeIslands()
	q.breakTies(without)
}

func (q *analysis) takeCensus() {
	hosts := make([]int, len(q.profiles))
	for h, variant := range q.variant {
		if q.inCore[h] || len(q.core) == 0 {
			hosts[variant]++
		}
	}
	q.census, q.swaps = newCensus(q.layout, q.profiles, hosts), q.swappedAddresses()
	q.differences = make([][]difference, len(q.profiles))
	grid.Each(len(q.profiles), func(_ *struct{}, i int32) { q.differences[i] = q.census.differences(q.profiles[i]) })
	if usual := q.usualHosts(); len(usual) > 0 {
		q.typical = usual[0]
	}
}

func (q *analysis) differencesOf(h int32) []difference {
	own := q.differences[q.variant[h]]
	if s := q.swaps[h]; s != nil {
		return append([]difference{q.census.swapped(s)}, own...)
	}
	return own
}

// usualHosts returns the core's hosts of the commonest shape among those that differ least.
func (q *analysis) usualHosts() []int32 {
	if len(q.core) == 0 {
		return nil
	}
	oddity := func(h int32) int { return len(q.differencesOf(h)) }
	least := oddity(slices.MinFunc(q.core, func(a, b int32) int { return oddity(a) - oddity(b) }))
	hosts := slices.DeleteFunc(slices.Clone(q.core), func(h int32) bool { return oddity(h) > least })
	return slices.MaxFunc(group.By(hosts, q.Shape), func(a, b []int32) int { return len(a) - len(b) })
}

// merged returns the hosts' differences of one sort as one, with the ports of all.
func (q *analysis) merged(hosts []int32, of func(int32) difference) difference {
	sum := of(hosts[0])
	var ports tally[string]
	for _, h := range hosts {
		d := of(h)
		sum.everywhere, sum.others = sum.everywhere && d.everywhere, min(sum.others, d.others)
		for _, port := range d.ports {
			if ports.add(port, 1); port != "" {
				sum.devices = append(sum.devices, fabric.Device{Host: q.members[h].shown, Name: port})
			}
		}
	}
	sum.ports, sum.variously = sortedNames(ports.values), len(ports.values) > len(sum.ports)
	return sum
}

// blameDifferences reports what is odd about hosts, whether or not they connect.
func (q *analysis) blameDifferences() {
	type oddity struct {
		host int32
		difference
	}
	var oddities []oddity
	for h := range int32(len(q.members)) {
		for _, d := range q.differencesOf(h) {
			if d.code != "" && d.sort != q.told[h] {
				oddities = append(oddities, oddity{h, d})
			}
		}
	}
	for _, alike := range group.By(oddities, func(o oddity) sort { return o.sort }) {
		hosts, own := make([]int32, len(alike)), map[int32]difference{}
		for i, o := range alike {
			hosts[i], own[o.host] = o.host, o.difference
		}
		d := q.merged(hosts, func(h int32) difference { return own[h] })
		const fewestOfASort = 8
		common := len(hosts) >= fewestOfASort && 5*len(hosts) >= len(q.members)
		if d.mayBeMeant && d.harm == harmless && (common || len(hosts) >= d.others) {
			finding := newFinding(fabric.Info, fabric.MixedFleet, q.names(hosts), sentence(d.String()))
			q.findings = append(q.findings, finding)
			continue
		}
		if d.mayBeMeant && common {
			// So many may be a sort of host of their own, so they are not left out.
			d.harm = harmless
		}
		if d.code == fabric.MTUMismatch {
			d.fix = q.mtuFix(hosts[0], len(hosts))
		}
		q.blame(hosts, d.harm, d.code, sentence(d.String()), d.fix)
		q.locate(d.devices)
	}
}

func (q *analysis) reportIslands() {
	if len(q.core) < 2 {
		q.islands = nil
		return
	}
	q.islands = slices.DeleteFunc(q.islands, func(island []int32) bool { return q.harm[island[0]] != breaks })
	elsewhere := 0
	for _, island := range q.islands {
		elsewhere += len(island)
	}
	if len(q.islands) == 0 || (len(q.islands[0]) < fewestOnAnIsland && 4*elsewhere < len(q.members)) {
		return
	}
	lines := []string{fmt.Sprintf("%s work inside, but not with each other:", count(len(q.islands)+1, "island"))}
	for _, island := range slices.Concat([][]int32{q.core}, q.islands) {
		lines = append(lines, fmt.Sprintf("  %s: %s", count(len(island), "host"), abridged(hostlist.Compress(q.names(island)))))
	}
	message := firstLines(lines)
	if len(q.islands[0]) == len(q.core) {
		message += "\nNo island is the largest, so the first is taken to be the one that is right."
	}
	q.remark(fabric.Info, fabric.FleetSplit, message, "")
}

func abridged(list string) string {
	const most = 56
	if runes := []rune(list); len(runes) > most {
		return string(runes[:most-3]) + "..."
	}
	return list
}
