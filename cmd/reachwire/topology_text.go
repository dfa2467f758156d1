package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/internal/words"
)

// What is printed without -v.
const (
	topologyMaxRows         = 40
	topologyMaxPerCode      = 5
	topologyMaxMessageLines = 6
	topologyMaxSubject      = 48
	topologyMaxChanges      = 20
)

func (a *app) printTopologySummary(t *topology.Topology, expected bool) error {
	switches, err := t.Switches()
	if err != nil {
		return err
	}
	domains, err := t.Domains()
	if err != nil {
		return err
	}
	tone, word := topologyVerdict(t.Findings, expected)
	a.out.Answer(tone, word, t.Summary())
	a.printTopologyGroups("switch", switches)
	levels := slices.Clone(t.Levels)
	slices.Reverse(levels)
	a.printTopologyGroups(strings.Join(levels, " / "), domains)
	printTopologyFindings(a.out, t.Findings, a.verbose)
	return nil
}

func topologyVerdict(findings []fabric.Finding, expected bool) (term.Tone, string) {
	warnings := 0
	for _, f := range findings {
		if f.Severity == fabric.Warning {
			warnings++
		}
	}
	switch {
	case fabric.HasError(findings):
		return term.Bad, "not as expected"
	case warnings > 0:
		return term.Doubtful, words.Count(warnings, "warning")
	case expected:
		return term.Good, "as expected"
	}
	return term.Good, "ok"
}

// printTopologyGroups prints as many tiers, from the top, as fit a screen.
func (a *app) printTopologyGroups(heading string, roots []*topology.Group) {
	if len(roots) == 0 {
		return
	}
	depth, shown, hidden := 0, 0, 0
	for tier := roots; len(tier) > 0; {
		if a.verbose || depth == 0 || hidden == 0 && shown+len(tier) <= topologyMaxRows {
			depth, shown = depth+1, shown+len(tier)
		} else {
			hidden += len(tier)
		}
		var below []*topology.Group
		for _, g := range tier {
			below = append(below, g.Children...)
		}
		tier = below
	}
	rows := a.topologyRows(nil, roots, "", depth)
	if !a.verbose && len(rows) > topologyMaxRows {
		rows, hidden = rows[:topologyMaxRows], hidden+len(rows)-topologyMaxRows
	}
	a.out.Blank()
	a.out.Table([]string{heading, "size", "hosts"}, rows)
	if hidden > 0 {
		a.out.Linef("  (%d more groups; -v lists them)", hidden)
	}
}

func (a *app) topologyRows(rows [][]term.Cell, groups []*topology.Group, indent string, depth int) [][]term.Cell {
	for _, g := range groups {
		name, hosts := g.ID, g.Hosts
		if name == "" {
			name = "(no " + g.Level + ")"
		}
		if depth == 1 {
			hosts = g.AllHosts()
		}
		list := hostlist.Compress(hosts)
		if !a.verbose {
			list = topologyShorten(list, topologyMaxSubject)
		}
		// Spaces let the table wrap a long list.
		if len(list) > topologyMaxSubject {
			list = strings.ReplaceAll(list, "],", "], ")
		}
		rows = append(rows, term.Row(indent+name, strconv.Itoa(g.Size), list))
		if depth > 1 {
			rows = a.topologyRows(rows, g.Children, indent+"  ", depth-1)
		}
	}
	return rows
}

// topologyShorten cuts a list after a comma.
func topologyShorten(list string, most int) string {
	if len(list) <= most {
		return list
	}
	if cut := strings.LastIndexByte(list[:most-len("...")], ','); cut > 0 {
		return list[:cut+1] + "..."
	}
	return list
}

func printTopologyFindings(printer *term.Printer, findings []fabric.Finding, verbose bool) {
	if verbose {
		printer.Findings(findings)
		return
	}
	var shown []fabric.Finding
	perCode := map[fabric.Code]int{}
	shortened := false
	for _, f := range findings {
		if perCode[f.Code]++; perCode[f.Code] > topologyMaxPerCode && f.Severity != fabric.Error {
			continue
		}
		if lines := strings.Split(f.Message, "\n"); len(lines) > topologyMaxMessageLines+1 {
			f.Message = strings.Join(lines[:topologyMaxMessageLines], "\n") + fmt.Sprintf("\n  ... and %d more", len(lines)-topologyMaxMessageLines)
			shortened = true
		}
		shown = append(shown, f)
	}
	printer.Findings(shown)
	if omitted := len(findings) - len(shown); omitted > 0 {
		printer.Blank()
		printer.Linef("(%d more findings of these kinds; -v prints all)", omitted)
	} else if shortened {
		printer.Blank()
		printer.Linef("(-v prints the lists whole)")
	}
}

func (a *app) printTopologyChanges(changes []topology.Change, dryRun bool) {
	done := 0
	for _, change := range changes {
		if change.Done {
			done++
		}
	}
	switch {
	case len(changes) == 0:
		a.out.Answer(term.Good, "up to date", "nothing to change")
	case dryRun:
		a.out.Answer(term.Doubtful, "dry run", fmt.Sprintf("%d to change, nothing written", len(changes)))
	case done < len(changes):
		a.out.Answer(term.Bad, "incomplete", fmt.Sprintf("%d of %d changed", done, len(changes)))
	default:
		a.out.Answer(term.Good, "applied", fmt.Sprintf("%d changed", done))
	}
	// A dry run is for reading the difference, so it is never shortened. Nor is the record of what was removed.
	brief, omitted := !dryRun && !a.verbose, 0
	for i, change := range changes {
		if brief {
			change.Differences = slices.DeleteFunc(slices.Clone(change.Differences), func(d topology.Difference) bool { return d.New != "" })
		}
		if brief && i >= topologyMaxChanges && change.Error == "" && change.Action != topology.Delete && len(change.Differences) == 0 {
			omitted++
			continue
		}
		state := ""
		if change.Error != "" {
			state = " (failed)"
		} else if !change.Done && !dryRun {
			state = " (not tried)"
		}
		a.out.Linef("%s %s %s%s", change.Action, change.Kind, change.Name, state)
		a.printTopologyDifferences(change.Differences)
	}
	if omitted > 0 {
		a.out.Linef("(%d more, which remove nothing; -v lists all)", omitted)
	}
}

func (a *app) printTopologyDifferences(differences []topology.Difference) {
	for _, d := range differences {
		if d.Old != "" || d.New == "" {
			a.out.Linef("  - %s=%s", d.Key, d.Old)
		}
		if d.New != "" {
			a.out.Linef("  + %s=%s", d.Key, d.New)
		}
	}
}
