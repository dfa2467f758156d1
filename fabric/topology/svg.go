package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology/internal/ibscan"
	"github.com/reachwire/reachwire/fabric/topology/internal/picture"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/words"
)

// Summary says in one line how many hosts, switch groups and domains there are.
func (t *Topology) Summary() string {
	hosts, err := t.checked()
	if err != nil {
		return err.Error()
	}
	parts := []string{words.Count(len(hosts), "host")}
	leaves := map[string]bool{}
	shallowest, deepest := 0, 0
	for _, h := range hosts {
		if depth := len(h.Fabric); depth > 0 {
			if shallowest == 0 || depth < shallowest {
				shallowest = depth
			}
			leaves[h.Fabric[0]], deepest = true, max(deepest, depth)
		}
	}
	if tiers := words.Count(deepest, "tier"); deepest > 0 {
		if shallowest < deepest {
			tiers = fmt.Sprintf("%d to %s", shallowest, tiers)
		}
		parts = append(parts, words.Count(len(leaves), "leaf group"), tiers)
	}
	// An error in the slots is for the block writer to report.
	groups, _ := t.Domains()
	for len(groups) > 0 {
		var inner []*Group
		named := 0
		for _, g := range groups {
			if inner = append(inner, g.Children...); g.ID != "" {
				named++
			}
		}
		parts, groups = append(parts, words.Count(named, groups[0].Level)), inner
	}
	return strings.Join(parts, ", ")
}

// SVG draws both hierarchies as nested groups. Each warning and error has a
// number, under which it is listed, and marked on the switches and hosts that it names.
func (t *Topology) SVG() (Output, error) {
	switches, err := t.Switches()
	if err != nil {
		return Output{}, err
	}
	domains, err := t.Domains()
	if err != nil {
		return Output{}, err
	}
	var unplaced, domainless []string
	for _, h := range t.Hosts {
		if len(h.Fabric) == 0 {
			unplaced = append(unplaced, h.Name)
		}
		if !h.hasDomain(t.Levels) {
			domainless = append(domainless, h.Name)
		}
	}
	page := picture.Page{Heading: t.Summary()}
	inFabric, inLevels := newMarks(t.scan), newMarks(nil)
	for _, f := range t.Findings {
		if f.Severity == fabric.Info {
			continue
		}
		label := fmt.Sprintf("[%d] %s", len(page.Notes)+1, f.Code)
		page.Notes = append(page.Notes, picture.Note{Title: label + ": " + f.Subject, Text: f.Message + "\nfix: " + f.Fix})
		if f.Code == fabric.NoDomain || f.Code == fabric.LevelMissing || len(switches) == 0 {
			inLevels.add(label, f)
		} else {
			inFabric.add(label, f)
		}
	}
	add := func(title, key string, groups []*Group, rest *Group, m *marks) {
		if len(groups) == 0 {
			return
		}
		if rest.Size = len(rest.Hosts); rest.Size > 0 {
			groups = append(groups, rest)
		}
		page.Panels = append(page.Panels, picture.Panel{Title: title, Key: key + " A card's bar shows how many hosts it has.", Boxes: m.boxes(groups)})
	}
	add("Fabric", "A card is the leaf switches that share hosts, with those hosts. A box is the switches that join what is inside it.",
		switches, &Group{ID: "(no switch)", Hosts: unplaced}, inFabric)
	if len(t.Levels) > 0 {
		add("Accelerator levels: "+strings.Join(t.Levels, " in "), "A card is one "+t.Levels[0]+".", domains, &Group{ID: "(no domain)", Hosts: domainless}, inLevels)
	}
	return Output{Text: picture.Draw(page)}, nil
}

// maxEnds is how many cables of one finding a group lists, so that other findings have room.
const maxEnds = 3

// marks holds the findings of one hierarchy, by the group or the host that they name.
type marks struct {
	// scan is nil unless it gives this hierarchy.
	scan   *ibscan.Layout
	groups map[string][]string
	// hosts holds the labels of the findings that name no switch.
	hosts map[string][]string
}

func newMarks(scan *ibscan.Layout) *marks {
	return &marks{scan, map[string][]string{}, map[string][]string{}}
}

func (m *marks) add(label string, f fabric.Finding) {
	var ends []ibscan.End
	if m.scan != nil {
		ends = m.scan.EndsOf(f)
	}
	groupOf := func(end ibscan.End) string {
		groups := m.scan.Groups[end.Switch]
		return strings.Join(groups[max(len(groups)-1, 0):], "")
	}
	for _, near := range group.By(ends, groupOf) {
		lines := group.Map(near, func(end ibscan.End) string { return label + ": " + end.String() })
		if len(lines) > maxEnds {
			lines = []string{fmt.Sprintf("%s, and %d more", lines[0], len(lines)-1)}
		}
		m.groups[groupOf(near[0])] = append(m.groups[groupOf(near[0])], lines...)
	}
	for _, name := range f.Hosts {
		m.hosts[name] = append(m.hosts[name], label)
	}
}

// ofHosts returns a line for each finding that names some of the hosts, unless the card has one.
func (m *marks) ofHosts(hosts, has []string) (lines []string) {
	var labels []string
	named := map[string][]string{}
	for _, name := range hosts {
		for _, label := range m.hosts[name] {
			if named[label] = append(named[label], name); len(named[label]) == 1 {
				labels = append(labels, label)
			}
		}
	}
	for _, label := range labels {
		if !slices.ContainsFunc(has, func(line string) bool { return strings.HasPrefix(line, label) }) {
			lines = append(lines, label+": "+hostlist.Compress(named[label]))
		}
	}
	return lines
}

func (m *marks) boxes(groups []*Group) (boxes []*picture.Box) {
	for _, g := range groups {
		box := &picture.Box{Name: g.ID, Size: g.Size, Marks: slices.Clone(m.groups[g.ID]), Children: m.boxes(g.Children)}
		if g.ID == "" {
			box.Name = "(no " + g.Level + ")"
		}
		// A group has the name of its first switch, which need not be the one that a finding is about.
		if m.scan != nil && len(m.scan.Switches[g.ID]) > 1 {
			box.Name, box.Detail = hostlist.Compress(m.scan.Switches[g.ID]), fmt.Sprintf("%d switches", len(m.scan.Switches[g.ID]))
		}
		card := box
		if len(g.Hosts) > 0 && len(g.Children) > 0 {
			card = &picture.Box{Name: "(directly on it)", Size: len(g.Hosts)}
			box.Children = append(box.Children, card)
		}
		card.Hosts, card.Marks = hostlist.Compress(g.Hosts), append(card.Marks, m.ofHosts(g.Hosts, card.Marks)...)
		boxes = append(boxes, box)
	}
	return boxes
}
