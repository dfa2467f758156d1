// Package health tells whether a host's RDMA ports are fit for a job. It looks
// for the port that is up, at the right rate, and still loses packets.
//
// [Judge] is a pure function of a host, a [Manifest] of expectations, and the
// [State] that the previous judgement left. A value that could not be read is
// never taken for zero, and a check that read nothing is never OK.
package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/words"
)

// Options holds what a host is judged against. The zero value asks for the defaults.
type Options struct {
	Manifest *Manifest
	// Earlier is the State of the previous Report, or nil. Judge does not change it.
	Earlier *State
	// NeedEarlier makes a port UNKNOWN if its increases since Earlier cannot be told.
	NeedEarlier bool
	// Ports is the host's reading, if the caller has one of the same facts.
	Ports *ports.Host
	// Now is the time of a host that does not say when it was read.
	Now time.Time
}

// A Finding is a [fabric.Finding] with the check that made it. Its Status is OK if it is a remark.
type Finding struct {
	fabric.Finding
	Check  Check  `json:"check"`
	Status Status `json:"status"`

	// topic tells apart the findings of one code that have different causes.
	topic string
	// places are the devices or ports that Subject lists.
	places []string
}

// A Result is the outcome of one check.
type Result struct {
	Check  Check  `json:"check"`
	Status Status `json:"status"`
	// Details says what the check saw, or why it was skipped.
	Details []string `json:"details"`
}

// A Report is the health of one host.
type Report struct {
	Status Status `json:"status"`
	// Ports is the number of ports that were judged.
	Ports    int       `json:"ports"`
	Checks   []Result  `json:"checks"`
	Findings []Finding `json:"findings"`
	// State is what the next judgement of this host needs to know about this one.
	State *State `json:"-"`

	judged []port
	rails  rails
}

// A judge holds one judgement in the making.
type judge struct {
	Options
	host    *host.Host
	devices []device
	ports   []port
	// roles holds those of the ports and devices that are judged, and unused the ports that are not.
	roles  map[string]ports.Role
	unused []string
	report Report
	result *Result
	// past is Earlier, or empty if that belongs to another boot.
	past *State
}

var checkFuncs = map[Check]func(*judge){
	Link: (*judge).link, PCIe: (*judge).pcie, Counters: (*judge).counters, Congestion: (*judge).congestion,
	QueuePairs: (*judge).qps, GIDs: (*judge).gids, SM: (*judge).sm,
}

func newJudge(h *host.Host, options Options) *judge {
	j := &judge{Options: options, host: h, roles: map[string]ports.Role{}, report: Report{Status: Skipped, Findings: []Finding{}}}
	if j.Manifest = cmp.Or(j.Manifest, &Manifest{}); j.Ports == nil {
		j.Ports = j.Manifest.ReadPorts(h)
	}
	j.past, j.report.State = advance(j.Earlier, h, j.Now)
	j.selectDevices()
	j.report.Ports, j.report.judged = len(j.ports), j.ports
	return j
}

// Judge runs the checks that the manifest does not skip.
func Judge(h *host.Host, options Options) Report {
	j := newJudge(h, options)
	for _, check := range Checks() {
		j.result = &Result{Check: check, Status: Skipped, Details: []string{}}
		if slices.Contains(j.Manifest.Skip, check) {
			j.detail("switched off")
		} else if checkFuncs[check](j); j.result.Status == Skipped && len(j.result.Details) == 0 {
			j.detail("applies to no port")
		}
		j.report.Checks = append(j.report.Checks, *j.result)
		j.report.Status = worse(j.report.Status, j.result.Status)
	}
	if j.report.Status == Skipped {
		j.report.Status = Unknown
		j.result = &Result{Check: Link}
		j.add(Unknown, fabric.MissingFacts, "", "No check that is switched on had anything to judge.", "Switch on more checks; -v says why each was skipped.")
	}
	for i := range j.report.Findings {
		j.report.Findings[i].Subject = join(j.report.Findings[i].places)
	}
	sortFindings(j.report.Findings)
	return j.report
}

func sortFindings(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(statusesByRank, b.Status), slices.Index(statusesByRank, a.Status))
	})
}

// pass records that the running check has judged something.
func (j *judge) pass() { j.result.Status = worse(j.result.Status, OK) }

func (j *judge) detail(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(j.result.Details, text) {
		j.result.Details = append(j.result.Details, text)
	}
}

// add records a finding about a place. An empty fix stands for the one in the manual.
func (j *judge) add(status Status, code fabric.Code, place, message, fix string) {
	j.addAbout("", status, code, place, message, fix)
}

// addAbout is add for a code that has several topics. Places with the same message share a finding.
func (j *judge) addAbout(topic string, status Status, code fabric.Code, place, message, fix string) {
	if role := j.roles[place]; status != OK && role != "" && role != ports.Compute {
		// Jobs still have their fabric, so the fault is no reason to drain the host.
		message += fmt.Sprintf(" This is a %s port, and no compute port.", role)
		if status == Critical {
			status = Warning
		}
	}
	if status != OK {
		j.result.Status = worse(j.result.Status, status)
	}
	i := slices.IndexFunc(j.report.Findings, func(f Finding) bool {
		return f.Code == code && f.Status == status && f.Message == message
	})
	if i < 0 {
		if fix == "" {
			entry, _ := code.Entry()
			fix = entry.Fix
		}
		i = len(j.report.Findings)
		j.report.Findings = append(j.report.Findings, Finding{
			Finding: fabric.Finding{Code: code, Severity: status.severity(), Message: message, Fix: fix},
			Check:   j.result.Check, Status: status, topic: topic,
		})
	}
	if f := &j.report.Findings[i]; place != "" && !slices.Contains(f.places, place) {
		f.places = append(f.places, place)
	}
}

const snapshotFix = "Run reachwire health on the host, or judge a snapshot of it (reachwire snapshot)."

// missing records that the running check cannot do without a fact.
func (j *judge) missing(place, fact, fix string) {
	j.addAbout(fact, Unknown, fabric.MissingFacts, place, "Not known: "+fact+".", fix)
}

// Locate puts the host's name and the devices into the findings, for programs.
func (r *Report) Locate(name string) {
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Hosts, f.Devices = []string{name}, group.Map(f.places, func(place string) fabric.Device { return fabric.Device{Host: name, Name: place} })
	}
}

// Faults returns the number of findings that are more than remarks.
func (r *Report) Faults() int {
	faults := 0
	for _, f := range r.Findings {
		if f.Status != OK {
			faults++
		}
	}
	return faults
}

// Summary returns the worst finding in one line, or what was found in order.
func (r *Report) Summary() string {
	faults := r.Faults()
	if faults == 0 {
		var passed []Check
		for _, result := range r.Checks {
			if result.Status == OK {
				passed = append(passed, result.Check)
			}
		}
		if slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Code == fabric.SMFailover }) {
			return words.Count(r.Ports, "port") + " fit, after a failover of the subnet manager"
		}
		return fmt.Sprintf("%s fit (%s)", words.Count(r.Ports, "port"), join(passed))
	}
	worst := r.Findings[0]
	text := string(worst.Code)
	if len(worst.places) > 1 {
		text += fmt.Sprintf(" on %s +%d", worst.places[0], len(worst.places)-1)
	} else if len(worst.places) == 1 {
		text += " on " + worst.places[0]
	}
	if faults > 1 {
		text += fmt.Sprintf(", %d more", faults-1)
	}
	return text
}
