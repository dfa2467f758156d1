package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
)

var answerCells = map[reach.Answer]term.Cell{
	reach.Reachable:   {Text: "yes", Tone: term.Good},
	reach.Unreachable: {Text: "no", Tone: term.Bad},
	reach.Unknown:     {Text: "?", Tone: term.Doubtful},
}

func (a *app) printCheck(r *pair.Report) {
	a.out.Answer(answerCells[r.Verdict].Tone, r.Verdict.String(), r.Summary)
	a.printRows(r)
	a.printRoutes(r.Routes)

	var assumptions, others []fabric.Finding
	for _, f := range r.Findings {
		if f.Code == fabric.Assumption && !a.verbose {
			assumptions = append(assumptions, f)
		} else {
			others = append(others, f)
		}
	}
	a.out.Findings(others)
	if a.verbose {
		a.printRoles(r)
		a.printPaths(r)
	}
	if len(assumptions) > 0 {
		a.out.Blank()
		a.out.Linef("Assumed (-v says how to confirm):")
	}
	for _, f := range assumptions {
		if len(f.Hosts) > 1 {
			f.Subject = "both"
		}
		a.out.Paragraph("  - ", f.Subject+": "+f.Message)
	}
	if r.Stack == pair.Verbs && r.NCCLEnv != nil {
		a.out.Blank()
		a.out.Linef("For NCCL (not simulated):")
		a.out.Linef("  %s  # on %s", words.Export(r.NCCLEnv.A), words.ShellQuote(r.A))
		a.out.Linef("  %s  # on %s", words.Export(r.NCCLEnv.B), words.ShellQuote(r.B))
	}
	if r.GPUsUnasked {
		a.out.Blank()
		a.out.Linef("This is about host memory. For GPU buffers, ask with --memory gpu.")
	}
	if r.Confirm != nil {
		a.out.Blank()
		a.out.Linef("Host facts cannot show a switch or a cable. To confirm on the wire:")
		a.out.Linef("  %s  # on %s, first", r.Confirm.B, words.ShellQuote(r.B))
		a.out.Linef("  %s  # on %s", r.Confirm.A, words.ShellQuote(r.A))
		if r.Confirm.Note != "" {
			a.out.Paragraph("", r.Confirm.Note)
		}
	}
}

func (a *app) printRoles(r *pair.Report) {
	var rows [][]term.Cell
	for _, alike := range group.By(r.Ports, func(p pair.PortRole) [3]string { return [3]string{p.Host, p.Role, p.Why} }) {
		names := group.Map(alike, func(p pair.PortRole) string { return p.Name })
		rows = append(rows, term.Row(alike[0].Host, alike[0].Role, strings.Join(names, " ")+": "+alike[0].Why))
	}
	if rows != nil {
		a.out.Blank()
		a.out.Linef("What the ports are for (--ports names the compute ports):")
		a.out.Table([]string{"host", "role", "ports"}, rows)
	}
}

func (a *app) printRows(r *pair.Report) {
	if len(r.Devices) == 0 {
		return
	}
	const widestName = 20
	heading := []string{r.A, r.B, strings.ToUpper(string(r.Stack)), "wire", "lane", "why not"}
	if max(len(r.A), len(r.B)) > widestName {
		heading[0], heading[1] = "A", "B"
	}
	var rows [][]term.Cell
	// Ports that are for something else matter only if the job uses them.
	shown := group.Where(r.Devices, func(row pair.Row) bool { return row.Role == "" || row.Transport != "" })
	for _, row := range shown {
		lane := cmp.Or(row.Transport, "-")
		if row.Role != "" {
			lane += " (" + row.Role + ")"
		}
		cells := append(term.Row(cmp.Or(row.A, "-"), cmp.Or(row.B, "-")), answerCells[row.UCX], answerCells[row.Wire])
		rows = append(rows, append(cells, term.Row(lane, string(row.Code))...))
	}
	if !slices.ContainsFunc(shown, func(row pair.Row) bool { return row.Code != "" }) {
		heading[len(heading)-1] = ""
	}
	if r.Stack == pair.Verbs {
		heading = slices.Delete(slices.Delete(heading, 4, 5), 2, 3)
		for i := range rows {
			rows[i] = slices.Delete(slices.Delete(rows[i], 4, 5), 2, 3)
		}
	}
	a.out.Blank()
	a.out.Table(heading, rows)
	var others []string
	for _, alike := range group.By(group.Where(r.Devices, func(row pair.Row) bool { return row.Role != "" && row.Transport == "" }), func(row pair.Row) string { return row.Role }) {
		others = append(others, fmt.Sprintf("%d %s", len(alike), alike[0].Role))
	}
	if others != nil {
		a.out.Paragraph("  ", "Other ports: "+strings.Join(others, ", ")+". -v says why.")
	}
}

// printPaths prints every pair of devices once for each outcome, with the transports that have it.
func (a *app) printPaths(r *pair.Report) {
	for _, from := range [][3]string{{"a", r.A, r.B}, {"b", r.B, r.A}} {
		var outcomes []pair.Path
		transports := map[pair.Path][]string{}
		for _, p := range r.Paths {
			name := p.Transport.String()
			if p.Transport, p.Lane = 0, false; p.From == from[0] {
				if transports[p] == nil {
					outcomes = append(outcomes, p)
				}
				transports[p] = append(transports[p], name)
			}
		}
		var rows [][]term.Cell
		for _, p := range outcomes {
			detail := strings.Join(transports[p], " ")
			if p.Reason != "" {
				detail += ": " + p.Reason
			}
			rows = append(rows, append(term.Row(p.Local, p.Remote), answerCells[p.UCX], answerCells[p.Wire], term.Cell{Text: detail}))
		}
		if rows != nil {
			a.out.Blank()
			a.out.Linef("Paths from %s to %s:", from[1], from[2])
			a.out.Table([]string{"local", "remote", strings.ToUpper(string(r.Stack)), "wire", "transports"}, rows)
		}
	}
}
