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
		Short: "Show what changed on a host, and whether it matters",
		Long: `Show what changed between an earlier view of a host, A, and a later one, B. What
could change a verdict comes first. Counters are left out; health judges those.

` + hostHelp + `

Exit status: 0 no verdict could change, 1 one could, 2 bad input, 3 a fact that
matters is in only one of the two.`,
		Example: `  reachwire snapshot -o before.json
  reachwire diff before.json local      # after the reboot`,
		Args: wantArgs(2, 2),
		RunE: func(_ *cobra.Command, args []string) error {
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
			switch {
			case result.Matters():
				return cmp.Or(err, error(exitNo))
			case len(result.NotCompared) > 0:
				return cmp.Or(err, error(exitUnknown))
			}
			return err
		},
	}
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
	if len(result.NotCompared) > 0 {
		a.out.Blank()
		a.out.Paragraph("", "Shown in only one: "+words.List(result.NotCompared))
	}
}

func (a *app) printChanges(heading string, changes []diff.Change) {
	if len(changes) > 0 {
		a.out.Blank()
		a.out.Paragraph("", heading)
	}
	for _, c := range changes {
		var text string
		switch {
		case c.Before != nil && c.After != nil:
			text = *c.Before + " -> " + *c.After
		case c.Before != nil:
			text = "gone" + diffDetail(" (was ", *c.Before)
		default:
			text = "new" + diffDetail(" (", *c.After)
		}
		a.out.Paragraph("  ", fmt.Sprintf("%s %s: %s", c.Subject, c.Fact, text))
	}
}

func diffDetail(lead, value string) string {
	if value == "present" {
		return ""
	}
	return lead + value + ")"
}
