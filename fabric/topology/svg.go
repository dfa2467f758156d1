package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology/internal/picture"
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

// SVG draws both hierarchies as nested groups, and marks those that a warning or an error names.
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
	var panels []picture.Panel
	add := func(title string, groups []*Group, rest *Group, marks flags) {
		if len(groups) == 0 {
			return
		}
		if rest.Size = len(rest.Hosts); rest.Size > 0 {
			groups = append(groups, rest)
		}
		panels = append(panels, picture.Panel{Title: title, Boxes: marks.boxes(groups)})
	}
	add("Fabric", switches, &Group{ID: "(no switch)", Hosts: unplaced}, t.flags(false))
	add("Accelerator levels: "+strings.Join(t.Levels, " in "), domains, &Group{ID: "(no domain)", Hosts: domainless}, t.flags(true))
	const note = "A box holds what is close. A bar shows a group's size. Orange marks a finding. Point at a group for its hosts."
	return Output{Text: picture.Draw(t.Summary(), note, panels)}, nil
}

// flags holds finding codes by host name and by group ID.
type flags struct{ hosts, groups map[string][]string }

func (t *Topology) flags(ofLevels bool) flags {
	marks := flags{map[string][]string{}, map[string][]string{}}
	for _, f := range t.Findings {
		switch code := string(f.Code); {
		case f.Severity == fabric.Info || ofLevels != (f.Code == fabric.NoDomain || f.Code == fabric.LevelMissing):
		case t.scan != nil && (f.Code == fabric.CableNarrow || f.Code == fabric.CableSlow || f.Code == fabric.SharedLeaf):
			for _, id := range t.scan.Groups[f.Subject] {
				marks.groups[id] = append(marks.groups[id], code)
			}
		case f.Code != fabric.UnnamedAdapter && f.Code != fabric.SeparateIslands && f.Code != fabric.ScanPartial:
			names, _ := hostlist.Expand(f.Subject) // any other subject marks nothing
			for _, name := range names {
				marks.hosts[name] = append(marks.hosts[name], code)
			}
		}
	}
	return marks
}

func (marks flags) boxes(groups []*Group) (boxes []*picture.Box) {
	for _, g := range groups {
		box := &picture.Box{Name: g.ID, Size: g.Size, Flags: slices.Clone(marks.groups[g.ID]), Children: marks.boxes(g.Children)}
		if g.ID == "" {
			box.Name = "(no " + g.Level + ")"
		}
		card := box
		if len(g.Hosts) > 0 && len(g.Children) > 0 {
			card = &picture.Box{Name: "(directly on it)", Size: len(g.Hosts)}
			box.Children = append(box.Children, card)
		}
		card.Hosts = hostlist.Compress(g.Hosts)
		for _, name := range g.Hosts {
			card.Flags = append(card.Flags, marks.hosts[name]...)
		}
		slices.Sort(card.Flags)
		card.Flags = slices.Compact(card.Flags)
		boxes = append(boxes, box)
	}
	return boxes
}
