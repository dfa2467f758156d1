package health

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/words"
)

// A Fleet folds the reports of many hosts into one finding for each cause. The zero value is empty.
type Fleet struct {
	hosts  []HostResult
	seen   map[string]bool
	folds  []*fold
	byKey  map[foldKey]*fold
	checks map[Check]Status
	ports  int
	// waiting holds the hosts whose verdict depends on the others, which layouts counts.
	waiting []namedReport
	layouts map[string]*railCounts
}

type namedReport struct {
	name string
	Report
}

type foldKey struct {
	code   fabric.Code
	status Status
	topic  string
}

// A fold is one cause, and the hosts that have it.
type fold struct {
	first   Finding
	hosts   []string
	devices []fabric.Device
	// examples holds the first different messages, each with its hosts. others counts the rest.
	examples []example
	others   int
}

type example struct {
	text  string
	hosts []string
}

const maxExamples = 5

// A HostResult is one host's row in a fleet's report.
type HostResult struct {
	Host    string           `json:"host"`
	Status  Status           `json:"status"`
	Ports   int              `json:"ports"`
	Checks  map[Check]Status `json:"checks"`
	Codes   []fabric.Code    `json:"codes"`
	Summary string           `json:"summary"`
}

// A FleetReport is the health of many hosts. The subjects of its findings are Slurm hostlists.
type FleetReport struct {
	Report
	Hosts []HostResult `json:"hosts"`
}

// Add takes in one host's report. A name that comes twice is itself a finding.
func (f *Fleet) Add(name string, report Report) {
	if f.seen == nil {
		f.seen, f.checks, f.layouts = map[string]bool{}, map[Check]Status{}, map[string]*railCounts{}
	}
	if f.seen[name] {
		f.fold(name, inputFinding(fabric.ConflictingFacts, "The host is given more than once, and each was judged.", "Give each host once."))
	}
	f.seen[name] = true
	alike := f.layouts[report.rails.layout]
	if alike == nil {
		alike = &railCounts{active: map[string]int{}}
		f.layouts[report.rails.layout] = alike
	}
	alike.hosts++
	for _, port := range report.rails.active {
		alike.active[port]++
	}
	if report.State, report.judged = nil, nil; len(report.rails.doubtful) > 0 {
		f.waiting = append(f.waiting, namedReport{name, report})
	} else {
		f.take(name, report)
	}
}

func (f *Fleet) take(name string, report Report) {
	report.Locate(name)
	row := HostResult{Host: name, Status: report.Status, Ports: report.Ports, Checks: map[Check]Status{}, Codes: []fabric.Code{}, Summary: report.Summary()}
	for _, result := range report.Checks {
		row.Checks[result.Check] = result.Status
		f.checks[result.Check] = worse(f.checks[result.Check], result.Status)
	}
	for _, finding := range report.Findings {
		f.fold(name, finding)
		if finding.Status != OK && !slices.Contains(row.Codes, finding.Code) {
			row.Codes = append(row.Codes, finding.Code)
		}
	}
	f.hosts = append(f.hosts, row)
	f.ports += report.Ports
}

// AddUnjudged records a host, or a place in the input, that could not be judged. It is UNKNOWN.
func (f *Fleet) AddUnjudged(name, cause string) {
	finding := inputFinding(fabric.MissingFacts, cause, "Take that snapshot again.")
	f.Add(name, Report{Status: Unknown, Findings: []Finding{finding}})
}

// Has reports whether a host of that name has been added.
func (f *Fleet) Has(name string) bool { return f.seen[name] }

func inputFinding(code fabric.Code, message, fix string) Finding {
	return Finding{
		Finding: fabric.Finding{Code: code, Severity: fabric.Warning, Message: message, Fix: fix},
		Check:   Link, Status: Unknown, topic: "input",
	}
}

func (f *Fleet) fold(name string, finding Finding) {
	key := foldKey{finding.Code, finding.Status, finding.topic}
	if f.byKey == nil {
		f.byKey = map[foldKey]*fold{}
	}
	into := f.byKey[key]
	if into == nil {
		into = &fold{first: finding}
		f.byKey[key], f.folds = into, append(f.folds, into)
	}
	into.hosts, into.devices = append(into.hosts, name), append(into.devices, finding.Devices...)
	text := finding.Message
	// An assumption is the same on whichever ports it is made.
	if len(finding.places) > 0 && finding.Code != fabric.Assumption {
		text = joinFirst(finding.places, 3) + ": " + text
	}
	switch i := slices.IndexFunc(into.examples, func(e example) bool { return e.text == text }); {
	case i >= 0:
		into.examples[i].hosts = append(into.examples[i].hosts, name)
	case len(into.examples) < maxExamples:
		into.examples = append(into.examples, example{text, []string{name}})
	default:
		into.others++
	}
}

func compress(names []string) string {
	return hostlist.Compress(slices.Compact(slices.Sorted(slices.Values(names))))
}

func (f *fold) finding() Finding {
	folded := f.first
	folded.Subject, folded.Hosts, folded.Devices = compress(f.hosts), group.Distinct(f.hosts), f.devices
	if len(f.examples) == 1 {
		folded.Message = f.examples[0].text
		return folded
	}
	var lines []string
	for _, e := range f.examples {
		lines = append(lines, compress(e.hosts)+" "+e.text)
	}
	if f.others > 0 {
		lines = append(lines, fmt.Sprintf("And %d more of this kind.", f.others))
	}
	folded.Message = strings.Join(lines, "\n")
	return folded
}

// Report returns the fleet's health, once all hosts have been added. Without hosts it is UNKNOWN.
func (f *Fleet) Report() FleetReport {
	for _, w := range f.waiting {
		w.learn(f.layouts[w.rails.layout])
		f.take(w.name, w.Report)
	}
	f.waiting = nil
	r := FleetReport{Report: Report{Status: OK, Ports: f.ports, Findings: []Finding{}}, Hosts: append([]HostResult{}, f.hosts...)}
	if len(f.hosts) == 0 {
		r.Status = Unknown
	}
	for _, check := range Checks() {
		r.Checks = append(r.Checks, Result{check, worse(Skipped, f.checks[check]), []string{}})
	}
	for _, fold := range f.folds {
		r.Findings = append(r.Findings, fold.finding())
		r.Status = worse(r.Status, fold.first.Status)
	}
	sortFindings(r.Findings)
	slices.SortStableFunc(r.Hosts, func(a, b HostResult) int { return hostlist.Compare(a.Host, b.Host) })
	for i := 1; i < len(r.Hosts); i++ {
		if earlier, later := &r.Hosts[i-1], &r.Hosts[i]; earlier.Host == later.Host {
			earlier.Status, later.Status = worse(earlier.Status, Unknown), worse(later.Status, Unknown)
		}
	}
	return r
}

// Count returns the number of hosts that have that status.
func (r *FleetReport) Count(status Status) int {
	n := 0
	for _, h := range r.Hosts {
		if h.Status == status {
			n++
		}
	}
	return n
}

// Summary says in one line how many hosts are fit.
func (r *FleetReport) Summary() string {
	return fmt.Sprintf("%d of %s fit", r.Count(OK), words.Count(len(r.Hosts), "host"))
}
