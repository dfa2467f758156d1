package main

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/ops/health"
	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/internal/read/source"
	"github.com/reachwire/reachwire/internal/words"
)

// healthResult is the JSON of health, for one host as for many.
type healthResult struct {
	health.FleetReport
	Summary string `json:"summary"`
}

func healthTone(status health.Status) term.Tone {
	switch status {
	case health.OK:
		return term.Good
	case health.Critical:
		return term.Bad
	case health.Skipped:
		return term.Faint
	}
	return term.Doubtful
}

func (h *healthCommand) printOne(name string, report health.Report) error {
	var fleet health.Fleet
	report.Locate(name)
	fleet.Add(name, report)
	result := healthResult{health.FleetReport{Report: report, Hosts: fleet.Report().Hosts}, report.Summary()}
	return h.print(result, fmt.Sprintf("ports=%d faults=%d", report.Ports, report.Faults()), func() {
		if !h.verbose {
			return
		}
		var rows [][]term.Cell
		for _, check := range report.Checks {
			rows = append(rows, []term.Cell{{Text: string(check.Check)}, {Text: string(check.Status), Tone: healthTone(check.Status)}, {Text: strings.Join(check.Details, "; ")}})
		}
		h.out.Blank()
		h.out.Table([]string{"CHECK", "STATUS", "DETAIL"}, rows)
	})
}

func (h *healthCommand) printFleet(report health.FleetReport) error {
	perfdata := fmt.Sprintf("critical=%d warning=%d unknown=%d", report.Count(health.Critical), report.Count(health.Warning), report.Count(health.Unknown))
	return h.print(healthResult{report, report.Summary()}, perfdata, func() {
		names := map[health.Status][]string{}
		for _, row := range report.Hosts {
			names[row.Status] = append(names[row.Status], row.Host)
		}
		var rows [][]term.Cell
		for _, status := range []health.Status{health.Critical, health.Warning, health.Unknown, health.OK} {
			if len(names[status]) > 0 && (status != health.OK || h.verbose) {
				rows = append(rows, []term.Cell{{Text: string(status), Tone: healthTone(status)}, {Text: hostlist.Compress(names[status])}})
			}
		}
		if len(rows) > 0 {
			h.out.Blank()
			h.out.Table([]string{"STATUS", "HOSTS"}, rows)
		}
	})
}

// print writes the result in the forms asked for. In text, table comes between the first line and the findings.
func (h *healthCommand) print(result healthResult, perfdata string, table func()) error {
	rows := func(w io.Writer) error { return healthWriteCSV(w, result.Hosts) }
	var err error
	switch {
	case h.csv.path == "-":
		err = rows(h.stdout)
	case h.list != "":
		h.printList(result)
	case h.json:
		err = h.printJSON(result)
	default:
		// Nagios takes what follows a bar for performance data.
		h.out.Linef("%s - %s | %s", result.Status, strings.ReplaceAll(result.Summary, "|", "/"), perfdata)
		table()
		findings := make([]fabric.Finding, len(result.Findings))
		for i, finding := range result.Findings {
			findings[i] = healthFit(finding.Finding)
		}
		h.out.Findings(findings)
	}
	if err == nil && h.csv.isFile() {
		if err = h.csv.write(rows); err != nil {
			h.warnf("%v", err)
			return exitUnknown
		}
	}
	if err != nil {
		return err
	}
	return h.exit(result.Status)
}

// printList prints the hosts at or above the status of --fail-on, or else the others.
func (h *healthCommand) printList(result healthResult) {
	var names, unnamed []string
	// A host that is given twice is unfit if either of its rows is.
	unfit := map[string]bool{}
	for _, row := range result.Hosts {
		unfit[row.Host] = unfit[row.Host] || row.Status.AtLeast(h.threshold())
	}
	for _, row := range result.Hosts {
		switch {
		case unfit[row.Host] != (h.list == "exclude"):
		case h.unnamed[row.Host] || !hostlist.Safe(row.Host):
			unnamed = append(unnamed, fmt.Sprintf("%.60q", row.Host))
		default:
			names = append(names, row.Host)
		}
	}
	if unnamed != nil {
		h.warnf("left out, since a hostlist needs a host's name: %s", words.List(unnamed))
	}
	if result.Status != health.OK {
		h.warnf("%s - %s", result.Status, result.Summary)
	}
	if names != nil {
		h.out.Linef("%s", hostlist.Compress(slices.Compact(names)))
	}
}

// noteName remembers a host that has only its file's name.
func (h *healthCommand) noteName(loaded source.Loaded) {
	if loaded.Label == loaded.Origin && (loaded.Host == nil || !loaded.Host.Name.Is(loaded.Label)) {
		h.unnamed[loaded.Label] = true
	}
}

// healthFit moves a list that is too long for a heading into the text, which wraps.
func healthFit(f fabric.Finding) fabric.Finding {
	if len(f.Severity)+len(f.Code)+len(f.Subject)+len(" : ") > term.Columns {
		f.Subject, f.Message = "", f.Subject+":\n"+f.Message
	}
	return f
}

func healthWriteCSV(w io.Writer, hosts []health.HostResult) error {
	heading := []string{"host", "status", "ports"}
	for _, check := range health.Checks() {
		heading = append(heading, string(check))
	}
	rows := [][]string{append(heading, "codes", "summary")}
	for _, host := range hosts {
		row := []string{healthCell(host.Host), string(host.Status), strconv.Itoa(host.Ports)}
		for _, check := range health.Checks() {
			row = append(row, string(host.Checks[check]))
		}
		codes := make([]string, len(host.Codes))
		for i, code := range host.Codes {
			codes[i] = string(code)
		}
		rows = append(rows, append(row, strings.Join(codes, " "), healthCell(host.Summary)))
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// healthCell keeps a spreadsheet from taking users' text for a formula. Where
// the locale's separator is a semicolon, a cell could also start after one.
func healthCell(text string) string {
	text = strings.NewReplacer("\n", " ", "\t", " ", ";", ";'").Replace(term.Safe(text))
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}
