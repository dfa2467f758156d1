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
}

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
	var findings []fabric.Finding
	expected, misplaced, absent := map[string]bool{}, map[string]bool{}, map[string][]string{}
	for i := range planned {
		want := &planned[i]
		expected[want.Name] = true
		got := c.hosts[want.Name]
		if got == nil || t.scan != nil && c.ports[want.Name] == nil && len(want.Fabric) > 0 {
			leaf := strings.Join(want.Fabric[:min(1, len(want.Fabric))], "")
			absent[leaf] = append(absent[leaf], want.Name)
		} else if lines := append(c.compareFabric(got, want), compareLevels(got, want, t.Levels)...); len(lines) > 0 {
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

// matchLeaves pairs each planned leaf whose name is unknown with an actual one,
// those with the most hosts in common first.
func (c *comparison) matchLeaves(planned []Host) {
	type pair struct{ planned, actual string }
	var pairs []pair
	common, claimed := map[pair]int{}, map[string]bool{}
	for _, want := range planned {
		if len(want.Fabric) == 0 {
			continue
		}
		for _, id := range c.groups[want.Fabric[0]] {
			claimed[id] = true
		}
		if got := c.hosts[want.Name]; got != nil && len(got.Fabric) > 0 {
			p := pair{want.Fabric[0], got.Fabric[0]}
			if common[p]++; common[p] == 1 {
				pairs = append(pairs, p)
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return common[b] - common[a] })
	for _, p := range pairs {
		if c.groups[p.planned] == nil && !claimed[p.actual] {
			c.groups[p.planned], claimed[p.actual] = []string{p.actual}, true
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

func compareLevels(got, want *Host, levels []string) (lines []string) {
	for _, level := range levels {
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
