package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

func lanesGbps(bytesPerSecond float64) string {
	gbps, decimals := bytesPerSecond*8e-9, 0
	if gbps < 10 {
		decimals = 1
	}
	return strconv.FormatFloat(gbps, 'f', decimals, 64)
}

func (a *app) printLanes(run *lanesRun, result *lanesResult) {
	way := fmt.Sprintf("from %s to %s", run.a.label, run.b.label)
	unreachable, selected := errs.As[*wireup.UnreachableError](run.failure)
	switch {
	case result.Verdict == reach.Unknown:
		a.out.Answer(term.Doubtful, "unknown", "the lanes "+way+" rest on missing facts")
	case run.endpoint != nil && result.Error != "":
		a.out.Answer(term.Bad, "unreachable", result.Error+" "+way)
	case run.endpoint != nil:
		a.out.Answer(term.Good, hostCount(len(result.Lanes), "lane"), fmt.Sprintf("%s, %s", lanesTransports(result), way))
	case selected:
		a.out.Answer(term.Bad, "unreachable", unreachable.Summary()+" "+way)
	default:
		a.out.Answer(term.Bad, "unreachable", "no lanes "+way)
	}
	a.out.Blank()
	switch {
	case run.endpoint != nil:
		a.printEndpoint(run.endpoint)
	case selected:
		a.printRefusals(unreachable.Dropped)
	default:
		a.out.Paragraph("  ", result.Error)
	}
	a.printRoutes(result.Routes)
	for _, skip := range result.Skipped {
		a.out.Paragraph("  not used: ", fmt.Sprintf("%s on %s: %s", strings.Join(skip.Devices, ", "), skip.Host, skip.Text))
	}
	for _, line := range result.Unknown {
		a.out.Paragraph("  not known: ", line)
	}
	a.printLanesAssumptions(result.Assumed)
	for _, line := range result.Notes {
		a.out.Paragraph("  note: ", line)
	}
	switch result.Verdict {
	case reach.Unknown:
		a.out.Paragraph("  next: ", "'reachwire snapshot' on each host gathers every fact")
	case reach.Unreachable:
		a.out.Paragraph("  next: ", "'reachwire check' with the same arguments says what to change")
	}
	trace := run.trace()
	a.printLanesTrace(trace)
}

// printLanesAssumptions names the devices only with -v.
func (a *app) printLanesAssumptions(assumptions []lanesRemark) {
	var texts []string
	for _, assumed := range assumptions {
		if a.verbose {
			a.out.Paragraph("  assumed: ", fmt.Sprintf("%s (%s on %s)", assumed.Text, strings.Join(assumed.Devices, ", "), assumed.Host))
		} else if !slices.Contains(texts, assumed.Text) {
			texts = append(texts, assumed.Text)
		}
	}
	if texts != nil {
		a.out.Paragraph("  assumed: ", strings.Join(texts, "; "))
	}
}

func lanesTransports(result *lanesResult) string {
	var names []string
	for _, lane := range result.Lanes {
		if !slices.Contains(names, lane.Transport) {
			names = append(names, lane.Transport)
		}
	}
	return strings.Join(names, " + ")
}

func (a *app) printEndpoint(e *wireup.Endpoint) {
	var rows [][]term.Cell
	for i, lane := range e.Lanes {
		rows = append(rows, term.Row(strconv.Itoa(i), lane.Local.Transport.String(), lane.Local.Device, strconv.Itoa(lane.Path),
			lane.RemoteDevice(), lanesGbps(lane.Bandwidth), e.Duties(i)))
	}
	a.out.Table([]string{"#", "transport", "device", "path", "remote", "Gb/s", "roles"}, rows)
	a.out.Blank()
	if e.Auxiliary != nil {
		a.out.Paragraph("  handshake: ", e.Auxiliary.String())
	}
	a.out.Paragraph("  locality: ", e.Locality.String())
	r := e.Rendezvous()
	if r.Lanes == nil {
		return
	}
	text := fmt.Sprintf("%s Gb/s on %s", lanesGbps(r.Bandwidth), hostCount(len(r.Lanes), "rail"))
	if r.Hardware > 0 {
		text += fmt.Sprintf("; the hardware could give %s Gb/s", lanesGbps(r.Hardware))
	}
	if r.AllLanes > r.Bandwidth {
		text += fmt.Sprintf("\nUCX_MAX_RNDV_RAILS is %d; without that limit, %s Gb/s", r.Rails, lanesGbps(r.AllLanes))
	}
	a.out.Paragraph("  rendezvous: ", text)
}

// printRefusals puts the reasons of the RDMA ports first, since they are what one is after.
func (a *app) printRefusals(dropped []wireup.Candidate) {
	order := func(c wireup.Candidate) int {
		return slices.Index([]bool{c.Local.Port != nil, c.Local.Transport == reach.TCP, true}, true)
	}
	dropped = slices.Clone(dropped)
	slices.SortStableFunc(dropped, func(a, b wireup.Candidate) int { return cmp.Compare(order(a), order(b)) })
	for _, refusal := range wireup.Refusals(dropped) {
		a.out.Paragraph("  - ", refusal.String())
	}
}

// printLanesTrace gives each reason once: for the whole trace if it is a
// verdict, and else for each run of a role.
func (a *app) printLanesTrace(trace []wireup.Step) {
	type reason struct {
		wireup.Pair
		title string
	}
	told := map[reason]bool{}
	for _, step := range trace {
		a.out.Blank()
		a.printStepChoice(step)
		var news []wireup.Candidate
		var taken, refused int
		for _, c := range step.Dropped {
			key, isVerdict := reason{c.Pair, step.Title()}, c.Verdict.Reason != reach.OK && c.Verdict.Reason != reach.NotChecked
			if isVerdict {
				key.title = ""
			}
			switch {
			case c.PathsTaken():
				taken++
			case !told[key]:
				told[key], news = true, append(news, c)
			default:
				refused++
			}
		}
		a.printRefusals(news)
		if taken > 0 {
			a.out.Linef("  - %s: all paths of one of the two devices are in use", hostCount(taken, "pair"))
		}
		if refused > 0 {
			a.out.Linef("  - %d more, for the reasons above", refused)
		}
	}
}

func (a *app) printStepChoice(step wireup.Step) {
	const runnersUpShown = 3
	switch {
	case step.Winner == nil:
		a.out.Answer(term.Doubtful, step.Title(), "no candidate")
		return
	case step.Role == wireup.RoleAuxiliary:
		a.out.Answer(term.Good, step.Title(), "the handshake")
	case step.Lane >= 0:
		a.out.Answer(term.Good, step.Title(), fmt.Sprintf("lane %d", step.Lane))
	default:
		a.out.Answer(term.Doubtful, step.Title(), "no lane")
	}
	a.out.Linef("  won   %-11.6g %v", step.Winner.Score, step.Winner.Pair)
	if step.Discarded != "" {
		a.out.Paragraph("  but   ", step.Discarded)
	}
	for i, c := range step.RunnersUp {
		if last := len(step.RunnersUp) - 1; i == runnersUpShown && i < last {
			a.out.Linef("        and %d more, down to %.6g (--json has them all)", last+1-i, step.RunnersUp[last].Score)
			break
		}
		a.out.Linef("  next  %-11.6g %v", c.Score, c.Pair)
	}
}
