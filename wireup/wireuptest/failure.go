package wireuptest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A failure is an assertion that does not hold, or that rests on a missing fact.
type failure struct {
	want string
	// lines are the lines of [Result.String] that were wanted, if any.
	lines []string
	// role is the one role that matters, or nil for all.
	role *wireup.Role
	// objections are the wire's.
	objections []string
}

// The size of one part of a failure's text. An eight-rail trace has hundreds of lines.
const (
	mostLines = 6
	mostWidth = 200
)

func linesOf(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }

func (f failure) describe(r *Result) string {
	want, got, equal := f.lines, linesOf(r.String()), 0
	for equal < min(len(want), len(got)) && want[equal] == got[equal] {
		equal++
	}
	if equal > 0 && max(len(want), len(got)) > mostLines {
		want, got, f.want = want[equal:], got[equal:], fmt.Sprintf("%s, from line %d", f.want, equal+1)
	}
	text := "wireuptest: " + f.want
	if f.lines != nil {
		text += ":" + block(want)
	}
	unknown, steps := r.history()
	if r.Err != nil {
		// The reasons follow, the most telling first.
		got, f.role = linesOf(r.String())[:1], nil
	}
	text += "\ngot:" + block(got)
	if len(unknown) > 0 {
		return text + "\nwhich rests on a missing fact:" + block(reasons(unknown))
	}
	if f.objections != nil {
		return text + "\nthe wire says:" + block(f.objections)
	}
	if dropped := f.dropped(steps); len(dropped) > 0 {
		text += "\ndropped (Trace has every step):" + block(reasons(dropped))
	}
	return text
}

// dropped returns the candidates that the steps refused. Unreachable pairs come first, and RDMA before the rest.
func (f failure) dropped(steps []wireup.Step) (dropped []wireup.Candidate) {
	for _, step := range steps {
		if f.role == nil || *f.role == step.Role || *f.role == wireup.RoleWireup {
			dropped = append(dropped, step.Dropped...)
		}
	}
	rank := func(c wireup.Candidate) (rank int) {
		if c.Verdict.Answer() != reach.Unreachable {
			rank += 2
		}
		if !c.Local.Transport.IsIB() {
			rank++
		}
		return rank
	}
	slices.SortStableFunc(dropped, func(a, b wireup.Candidate) int { return rank(a) - rank(b) })
	return dropped
}

// reasons gives one line for each kind of reason, with the first candidate that has it.
func reasons(candidates []wireup.Candidate) (lines []string) {
	kindOf := func(c wireup.Candidate) string {
		if c.Verdict.Reason != reach.NotChecked && c.Verdict.Reason != reach.OK {
			return c.Verdict.Reason.String()
		}
		return c.Why()
	}
	for _, alike := range group.By(candidates, kindOf) {
		who := alike[0].String()
		if pairs := group.Distinct(group.Map(alike, wireup.Candidate.String)); len(pairs) > 1 {
			who += fmt.Sprintf(" and %d more", len(pairs)-1)
		}
		lines = append(lines, who+": "+alike[0].Why())
	}
	return lines
}

// block indents lines, and cuts them to size.
func block(lines []string) (text string) {
	if len(lines) > mostLines {
		lines = append(lines[:mostLines-1:mostLines-1], fmt.Sprintf("... and %d more", len(lines)-mostLines+1))
	}
	for _, line := range lines {
		text += fmt.Sprintf("\n  %.*s", mostWidth, line)
	}
	return text
}
