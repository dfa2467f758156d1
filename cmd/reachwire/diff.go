package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/internal/ops/diff"
	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/internal/words"
)

func init() { register(newDiffCommand) }

func newDiffCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "diff A B",
		Short: "Show what changed on a host or a fleet, and whether it matters",
		Long: `Show what changed between an earlier view of a host, A, and a later one, B. What
could change a verdict comes first. Counters are left out; health judges those.

` + hostHelp + `
A and B may also be fleets, as for matrix. Hosts of one name are then compared.

Exit status: 0 no verdict could change, 1 one could, 2 bad input, 3 a fact that
matters is in only one of the two.`,
		Example: `  reachwire snapshot -o before.json
  reachwire diff before.json local      # after the reboot
  reachwire diff yesterday.jsonl today.jsonl`,
		Args: wantArgs(2, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			if fleets, err := a.readFleets(args); err != nil {
				return err
			} else if fleets != nil {
				return a.diffFleets(fleets[0], fleets[1])
			}
			hosts, err := a.loadPair(args[0], args[1])
			if err != nil {
				return err
			}
			result := diff.Compare(hosts[0].Host, hosts[1].Host)
			if a.json {
				err = a.printJSON(result)
			} else {
				a.printDiff(result)
			}
			return diffExit(err, result.Matters(), result.NotCompared)
		},
	}
}

func diffExit(err error, matters bool, notCompared []string) error {
	switch {
	case matters:
		return cmp.Or(err, error(exitNo))
	case len(notCompared) > 0:
		return cmp.Or(err, error(exitUnknown))
	}
	return err
}

func (a *app) printDiff(result diff.Result) {
	split := slices.IndexFunc(result.Changes, func(c diff.Change) bool { return !c.Matters })
	if split < 0 {
		split = len(result.Changes)
	}
	matter, rest := result.Changes[:split], result.Changes[split:]
	switch {
	case len(matter) > 0:
		a.out.Answer(term.Bad, "changed", fmt.Sprintf("%d of %s could change a verdict", len(matter), words.Count(len(result.Changes), "change")))
	case len(result.NotCompared) > 0:
		a.out.Answer(term.Doubtful, "unknown", "nothing that both show could change a verdict, but not all can be compared")
	case len(rest) > 0:
		a.out.Answer(term.Good, "harmless", words.Count(len(rest), "change")+", and none could change a verdict")
	default:
		a.out.Answer(term.Good, "unchanged", "the facts are the same")
	}
	var effects []string
	for _, change := range matter {
		if !slices.Contains(effects, change.Effect) {
			effects = append(effects, change.Effect)
		}
	}
	for _, effect := range effects {
		a.printChanges("Matters: "+effect, slices.DeleteFunc(slices.Clone(matter), func(c diff.Change) bool { return c.Effect != effect }))
	}
	a.printChanges("Does not matter", rest)
	a.printNotCompared(result.NotCompared)
}

func (a *app) printNotCompared(names []string) {
	if len(names) > 0 {
		a.out.Blank()
		a.out.Paragraph("", "Shown in only one: "+words.List(names))
	}
}

func (a *app) printChanges(heading string, changes []diff.Change) {
	if len(changes) > 0 {
		a.out.Blank()
		a.out.Paragraph("", heading)
	}
	for _, c := range changes {
		a.out.Paragraph("  ", diffText(c))
	}
}

func diffText(c diff.Change) string {
	lead := c.Subject + " " + c.Fact + ": "
	switch {
	case c.Before != nil && c.After != nil:
		return lead + *c.Before + " -> " + *c.After
	case c.Before != nil:
		return lead + "gone" + diffDetail(" (was ", *c.Before)
	}
	return lead + "new" + diffDetail(" (", *c.After)
}

func diffDetail(lead, value string) string {
	if value == "present" {
		return ""
	}
	return lead + value + ")"
}
