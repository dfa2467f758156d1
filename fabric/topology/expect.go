package topology

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology/internal/ibscan"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
)

// A comparison holds a topology against the plan for it.
type comparison struct {
	actual *Topology
	hosts  map[string]*Host
	// ports holds the links of the hosts that a scan shows.
	ports map[string][]ibscan.Port
	// groups gives the actual group IDs that a switch's name stands for.
	groups map[string][]string
	// blocks gives a host of the actual group that a planned block stands for. It is nil unless the plan is Slurm's.
	blocks map[plannedBlock]*Host
	// levelOf gives the actual level that each level of such a plan stands for.
	levelOf map[string]int
}

type plannedBlock struct{ level, name string }

// Expect returns the topology's findings, with errors added for the hosts that
// are absent or are not where the plan has them. A planned switch is known by
// its name, description or GUID, or else by where most of its hosts are.
// Only the planned hosts that Options.Hosts selects are expected.
func (t *Topology) Expect(plan *Source) ([]fabric.Finding, error) {
	hosts, err := t.checked()
	if err != nil {
		return nil, err
	}
	planned, err := t.plannedHosts(plan)
	if err != nil {
		return nil, err
	}
	c := newComparison(t, hosts)
	c.matchLeaves(planned)
	if plan.inventory != nil && len(plan.inventory.Slurm) > 0 {
		c.matchBlocks(planned)
	}
	var findings []fabric.Finding
	expected, misplaced, absent := map[string]bool{}, map[string]bool{}, map[string][]string{}
	for i := range planned {
		want := &planned[i]
		expected[want.Name] = true
		got := c.hosts[want.Name]
		if got == nil || t.scan != nil && c.ports[want.Name] == nil && len(want.Fabric) > 0 {
			leaf := strings.Join(want.Fabric[:min(1, len(want.Fabric))], "")
			absent[leaf] = append(absent[leaf], want.Name)
		} else if lines := append(c.compareFabric(got, want), c.compareLevels(got, want)...); len(lines) > 0 {
			misplaced[want.Name] = true
			findings = append(findings, aboutHosts(fabric.HostMisplaced, fabric.Error, []string{want.Name}, "%s", ibscan.List("It differs from the inventory:", lines))...)
			for _, port := range c.strayPorts(want) {
				findings[len(findings)-1].Devices = append(findings[len(findings)-1].Devices, fabric.Device{Host: want.Name, Name: port.Adapter()})
			}
		}
	}
	for _, leaf := range slices.SortedFunc(maps.Keys(absent), hostlist.Compare) {
		findings = append(findings, aboutHosts(fabric.HostAbsent, fabric.Error, absent[leaf], "%s", c.describeAbsence(leaf))...)
	}
	var extra []string
	for _, h := range hosts {
		if !expected[h.Name] {
			extra = append(extra, h.Name)
		}
	}
	findings = append(findings, aboutHosts(fabric.HostUnexpected, fabric.Warning, extra, "Not in the inventory.")...)
	for _, f := range t.Findings {
		// A plan names one leaf of a group, so only the peers show a cable on another rail.
		if f.Code == fabric.WrongLeaf && expected[f.Subject] {
			f.Severity = fabric.Error
		}
		if f.Code != fabric.WrongLeaf || !misplaced[f.Subject] {
			findings = append(findings, f)
		}
	}
	fabric.SortBySeverity(findings)
	return findings, nil
}

func (t *Topology) plannedHosts(plan *Source) ([]Host, error) {
	options := t.options
	options.SlotFromName, options.Levels, options.DomainSource = nil, nil, ""
	if plan != nil && plan.scan == nil {
		options.Adapters = nil
	}
	if plan != nil && len(plan.nodes) == 0 {
		options.Labels = Keys{}
	}
	b, err := gather([]*Source{plan}, options)
	if err != nil {
		return nil, err
	}
	return b.Hosts, b.finishFabric()
}

func newComparison(t *Topology, hosts []Host) *comparison {
	c := &comparison{actual: t, hosts: map[string]*Host{}, ports: map[string][]ibscan.Port{}, groups: map[string][]string{}}
	if t.scan != nil {
		maps.Copy(c.groups, t.scan.Groups)
		for _, h := range t.scan.Hosts {
			c.ports[h.Name] = h.Ports
		}
	}
	for i := range hosts {
		c.hosts[hosts[i].Name] = &hosts[i]
		for _, id := range hosts[i].Fabric {
			if c.groups[id] == nil {
				c.groups[id] = []string{id}
			}
		}
	}
	return c
}

// matchByHosts pairs planned names with actual ones that are free, those with the most hosts in common first.
// It is given both names of each host, and calls match with the first host of each pair.
func matchByHosts(names [][2]string, taken [2]map[string]bool, match func(host int)) {
	indexes := make([]int, len(names))
	for i := range indexes {
		indexes[i] = i
	}
	pairs := group.By(indexes, func(i int) [2]string { return names[i] })
	slices.SortStableFunc(pairs, func(a, b []int) int { return len(b) - len(a) })
	for _, hosts := range pairs {
		if pair := names[hosts[0]]; pair[0] != "" && pair[1] != "" && !taken[0][pair[0]] && !taken[1][pair[1]] {
			taken[0][pair[0]], taken[1][pair[1]] = true, true
			match(hosts[0])
		}
	}
}

// matchLeaves pairs each planned leaf whose name is unknown with an actual one.
func (c *comparison) matchLeaves(planned []Host) {
	names, taken := make([][2]string, len(planned)), [2]map[string]bool{{}, {}}
	for i, want := range planned {
		if len(want.Fabric) == 0 {
			continue
		}
		for _, id := range c.groups[want.Fabric[0]] {
			taken[0][want.Fabric[0]], taken[1][id] = true, true
		}
		if got := c.hosts[want.Name]; got != nil && len(got.Fabric) > 0 {
			names[i] = [2]string{want.Fabric[0], got.Fabric[0]}
		}
	}
	matchByHosts(names, taken, func(i int) { c.groups[names[i][0]] = []string{names[i][1]} })
}

// matchBlocks pairs the blocks of a file of Slurm's with actual groups, since their names are the
// file's own. Nor does the file say which level a block is: that is the one that fits most hosts.
func (c *comparison) matchBlocks(planned []Host) {
	c.blocks, c.levelOf = map[plannedBlock]*Host{}, map[string]int{}
	for _, level := range []string{SubDomain, Domain} {
		most := 0
		for actual := range c.actual.Levels {
			names, matched, fits := make([][2]string, len(planned)), map[[2]string]*Host{}, 0
			for i, want := range planned {
				if got := c.hosts[want.Name]; got != nil && got.Accelerator[c.actual.Levels[actual]] != "" {
					names[i] = [2]string{want.Accelerator[level], scopedID(got, c.actual.Levels[actual:])}
				}
			}
			matchByHosts(names, [2]map[string]bool{{}, {}}, func(i int) { matched[names[i]] = c.hosts[planned[i].Name] })
			for _, pair := range names {
				if matched[pair] != nil {
					fits++
				}
			}
			if fits > most {
				most, c.levelOf[level] = fits, actual
				maps.DeleteFunc(c.blocks, func(b plannedBlock, _ *Host) bool { return b.level == level })
				for pair, member := range matched {
					c.blocks[plannedBlock{level, pair[0]}] = member
				}
			}
		}
	}
}

func (c *comparison) compareFabric(got, want *Host) (lines []string) {
	if len(want.Fabric) == 0 || len(c.groups) == 0 {
		return nil
	}
	if len(got.Fabric) == 0 {
		return []string{"it has no switch, but belongs on " + want.Fabric[0]}
	}
	leaf := c.groups[want.Fabric[0]]
	for _, port := range c.strayPorts(want) {
		lines = append(lines, fmt.Sprintf("%s is on %s, but belongs %s", port.Adapter(), port, c.home(want.Fabric[0])))
	}
	if c.ports[got.Name] == nil && !slices.Contains(leaf, got.Fabric[0]) {
		lines = append(lines, fmt.Sprintf("it is on %s, but belongs on %s", got.Fabric[0], want.Fabric[0]))
	}
	if len(lines) > 0 {
		return lines
	}
	for _, id := range want.Fabric[1:] {
		onPath := func(group string) bool { return slices.Contains(got.Fabric, group) }
		if groups := c.groups[id]; groups != nil && !slices.ContainsFunc(groups, onPath) {
			return []string{fmt.Sprintf("its path is %s, which does not lead through %s", strings.Join(got.Fabric, ", "), id)}
		}
	}
	return nil
}

// strayPorts returns the host's links that are not on its planned leaf.
func (c *comparison) strayPorts(want *Host) []ibscan.Port {
	return group.Where(c.ports[want.Name], func(port ibscan.Port) bool {
		return len(want.Fabric) > 0 && !slices.Contains(c.groups[want.Fabric[0]], port.Group)
	})
}

// home words where a cable belongs, with the scan's name for the leaf if that differs.
func (c *comparison) home(leaf string) string {
	if groups := c.groups[leaf]; groups != nil && groups[0] != leaf {
		return fmt.Sprintf("with %s (the group of %s)", leaf, groups[0])
	}
	return "with " + leaf
}

func (c *comparison) compareBlocks(got, want *Host) []string {
	for _, planned := range []string{SubDomain, Domain} {
		name, levels := want.Accelerator[planned], c.actual.Levels[c.levelOf[planned]:]
		if name == "" || len(levels) == 0 {
			continue
		}
		switch member := c.blocks[plannedBlock{planned, name}]; {
		case member == nil:
			return []string{fmt.Sprintf("its %s is %q, which is not that of a block %s", levels[0], got.Accelerator[levels[0]], name)}
		case scopedID(member, levels) != scopedID(got, levels):
			return []string{fmt.Sprintf("its %s is %q, but it is in block %s with %s of %q", levels[0], got.Accelerator[levels[0]], name, member.Name, member.Accelerator[levels[0]])}
		}
	}
	return nil
}

func (c *comparison) compareLevels(got, want *Host) (lines []string) {
	if c.blocks != nil {
		return c.compareBlocks(got, want)
	}
	for _, level := range c.actual.Levels {
		if planned, actual := want.Accelerator[level], got.Accelerator[level]; planned != "" && planned != actual {
			lines = append(lines, fmt.Sprintf("its %s is %q, but should be %q", level, actual, planned))
		}
	}
	return lines
}

// describeAbsence points to the unnamed adapters that may be the absent hosts.
func (c *comparison) describeAbsence(leaf string) string {
	if leaf == "" {
		return "In the inventory, but not found."
	}
	message := fmt.Sprintf("Expected on %s, but not found.", leaf)
	if c.actual.scan == nil {
		return message
	}
	for _, port := range c.actual.scan.Unnamed {
		if slices.Contains(c.groups[leaf], port.Group) {
			message += fmt.Sprintf("\n  an unnamed adapter (%s) is on %s", port.GUID, port)
		}
	}
	return message
}
