package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/ops/diff"
	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/internal/read/source"
	"github.com/reachwire/reachwire/internal/words"
)

// A diffInput is an argument of diff, which may turn out to hold one host or a fleet.
type diffInput struct {
	fleet   diff.Fleet
	first   source.Entry
	entries int
}

func (a *app) readDiffInput(arg string) (*diffInput, error) {
	in := &diffInput{}
	return in, source.Fleet{Stdin: a.stdin}.Read([]string{arg}, func(entry source.Entry) error {
		if in.entries++; in.entries == 1 {
			in.first = entry
		}
		if entry.Err != nil {
			in.fleet.AddUnreadable(entry.Label)
		} else {
			in.fleet.Add(fleetName(entry.Loaded), entry.Host)
		}
		return nil
	})
}

// fleetName is what a host is called in a fleet.
func fleetName(loaded source.Loaded) string {
	if pod := loaded.Host.Pod.Or(host.Pod{}); pod.Name != "" {
		return pod.Name
	}
	return loaded.Label
}

// readFleets returns nil if the arguments hold one host each. Those are then kept for [app.loadHost].
func (a *app) readFleets(args []string) (fleets []*diff.Fleet, err error) {
	if a.picked != nil || args[0] == source.Stdin && args[1] == source.Stdin {
		return nil, nil
	}
	inputs := make([]*diffInput, len(args))
	for i, arg := range args {
		if inputs[i], err = a.readDiffInput(arg); err != nil {
			return nil, err
		}
		if in := inputs[i]; in.fleet.Len() == 0 && in.first.Err != nil {
			return nil, in.first.Err
		} else if in.fleet.Len() == 0 {
			return nil, fmt.Errorf("%s: there is no host in it", arg)
		}
		fleets = append(fleets, &inputs[i].fleet)
	}
	if fleets[0].Len() > 1 || fleets[1].Len() > 1 {
		if first, second := inputs[0].first.Host, inputs[1].first.Host; first != nil && second != nil && first.Redaction != second.Redaction {
			return nil, fmt.Errorf("%s and %s were not redacted with one key, so their hosts cannot be compared", args[0], args[1])
		}
		return fleets, nil
	}
	a.picked = map[string]source.Loaded{}
	for i, in := range inputs {
		if info, err := os.Stat(args[i]); in.entries == 1 {
			a.picked[args[i]] = in.first.Loaded
		} else if args[i] == source.Stdin || (err == nil && !info.IsDir() && !info.Mode().IsRegular()) {
			// A pipe cannot be read again as one host.
			return fleets, nil
		}
	}
	return nil, nil
}

func (a *app) diffFleets(before, after *diff.Fleet) (err error) {
	result := diff.CompareFleets(before, after)
	matter := group.Where(result.Changes, func(c diff.Change) bool { return c.Matters })
	if a.json {
		err = a.printJSON(result)
	} else {
		a.printFleetDiff(result, matter)
	}
	return diffExit(err, len(matter) > 0, result.NotCompared)
}

func (a *app) printFleetDiff(result diff.Result, matter []diff.Change) {
	var hosts []string
	for _, c := range matter {
		hosts = append(hosts, c.Hosts...)
	}
	all, rest := words.Count(result.Hosts, "host"), result.Changes[len(matter):]
	switch {
	case len(matter) > 0:
		a.out.Answer(term.Bad, "changed", fmt.Sprintf("a verdict could change on %d of %s", len(slices.Compact(slices.Sorted(slices.Values(hosts)))), all))
	case len(result.NotCompared) > 0:
		a.out.Answer(term.Doubtful, "unknown", "nothing that both show could change a verdict, but not all can be compared")
	case len(rest) > 0:
		a.out.Answer(term.Good, "harmless", fmt.Sprintf("%s on %s, and none could change a verdict", words.Count(len(rest), "change"), all))
	default:
		a.out.Answer(term.Good, "unchanged", "the facts of "+all+" are the same")
	}
	for _, alike := range group.By(matter, func(c diff.Change) string { return c.Effect }) {
		a.printFleetChanges("Matters: "+alike[0].Effect, alike)
	}
	if len(rest) > 0 {
		a.printFleetChanges("Does not matter", rest)
	}
	a.printNotCompared(result.NotCompared)
}

func (a *app) printFleetChanges(heading string, changes []diff.Change) {
	const mostChanges = 20
	a.out.Blank()
	a.out.Paragraph("", heading)
	shown := changes
	if !a.verbose {
		shown = changes[:min(len(changes), mostChanges)]
	}
	for _, alike := range group.By(shown, func(c diff.Change) string { return strings.Join(c.Hosts, ",") }) {
		list := hostlist.Compress(alike[0].Hosts)
		if !a.verbose {
			list = matrixAbridged(list, len(alike[0].Hosts), term.Columns-len("  "))
		}
		a.out.Linef("  %s", list)
		for _, c := range alike {
			if c.Varies {
				a.out.Paragraph("    ", "Each in its own way, such as "+diffText(c))
				continue
			}
			if c.Subject = words.List(c.Subjects); c.SubjectsVary {
				c.Subject = "on each host, one or more of " + c.Subject
			}
			a.out.Paragraph("    ", diffText(c))
		}
	}
	if more := len(changes) - len(shown); more > 0 {
		a.out.Linef("  And %s (-v shows them).", words.Count(more, "more change"))
	}
}
