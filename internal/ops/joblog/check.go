package joblog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/ops/fleet"
	"github.com/reachwire/reachwire/reach"
)

// maxChecks is how many pairs are checked: one for each of the peers that most errors point at.
const maxChecks = 5

// A Check is what the hosts' facts say about a pair between which the log shows errors.
type Check struct {
	From    string       `json:"from"`
	To      string       `json:"to"`
	Verdict reach.Answer `json:"verdict"`
	Summary string       `json:"summary"`
	Stack   pair.Stack   `json:"stack"`
}

// A FleetCheck is what the facts say about all hosts together, where the log points at no pair.
type FleetCheck struct {
	Stack   pair.Stack   `json:"stack"`
	Verdict reach.Answer `json:"verdict"`
	Summary string       `json:"summary"`
}

// Report is [Log.Report] with the peers resolved to hosts and ports, and with the findings
// of the pairs that most errors point at, or else of the whole fleet.
func (f *Fleet) Report() *Report { return f.log.report(f) }

// An end is a host, and its port that the errors name, if they do.
type end struct {
	*member
	port string
}

// A suspectPair is a host that printed errors, and the host that they name.
type suspectPair struct {
	from, to end
	stack    *stack
}

func (f *Fleet) suspectPairs(ranked []Peer) []suspectPair {
	byPeer := map[string]suspectPair{}
	for _, b := range f.log.rankedBlames() {
		owners := f.resolve(b.blame)
		if len(owners) != 1 {
			continue
		}
		to := end{owners[0].member, f.failedPort(b.blame, owners[0])}
		offer := func(from end, s *stack) {
			if _, found := byPeer[to.name]; !found && from.member != nil && from.member != to.member {
				byPeer[to.name] = suspectPair{from, to, s}
			}
		}
		for _, w := range b.witnesses() {
			offer(end{f.hosts[canonical(f.log.hosts.name(int(w.host)))], f.log.devices.name(int(w.device))}, w.stack)
		}
		// Where no host has the name that the log prints, NCCL's local GID finds it.
		if sources := f.owners[canonical(b.source)]; len(sources) == 1 {
			offer(end{sources[0].member, sources[0].port}, b.seen[0].stack)
		}
	}
	var pairs []suspectPair
	for _, peer := range ranked {
		p, ok := byPeer[peer.Host]
		reversed := func(q suspectPair) bool { return q.from.member == p.to.member && q.to.member == p.from.member }
		if ok && len(pairs) < maxChecks && !slices.ContainsFunc(pairs, reversed) {
			pairs = append(pairs, p)
		}
	}
	return pairs
}

// check adds to a report what the hosts' facts say about its errors.
func (f *Fleet) check(r *Report, j *judgement) {
	var found []fabric.Finding
	pairs := f.suspectPairs(r.Peers)
	isExplained := slices.ContainsFunc(j.shown, func(w weighed) bool { return w.severity == fabric.Error && w.kind.namesCause() })
	for _, p := range pairs {
		check, findings := checkPair(p, f.setup(p.stack, r), isExplained)
		r.Checks = append(r.Checks, check)
		for _, finding := range findings {
			if !slices.ContainsFunc(found, func(other fabric.Finding) bool { return isSameFault(finding, other) }) {
				found = append(found, finding)
			}
		}
	}
	if len(pairs) == 0 {
		r.Fleet, found = f.judgeAll(f.setup(j.failingStack(), r))
	}
	for i := range r.Findings {
		if own := &r.Findings[i]; own.Code == fabric.MissingFacts && fabric.HasError(found) {
			own.Severity, own.Fix = fabric.Info, "The hosts' facts show a cause: see the errors above."
		}
	}
	if len(pairs) == 0 && len(r.Peers) > 0 {
		found = append(found, fabric.Finding{
			Code: fabric.MissingFacts, Severity: fabric.Warning, Subject: "hosts",
			Message: "No pair that failed was checked: the hosts given do not include both ends of any error.",
			Fix:     "Give snapshots of the hosts that printed the errors and of their peers, taken where the job runs.",
		})
	}
	r.Findings = slices.Concat(slices.DeleteFunc(slices.Clone(found), isNoError), r.Findings, slices.DeleteFunc(found, isError))
}

func isError(f fabric.Finding) bool   { return f.Severity == fabric.Error }
func isNoError(f fabric.Finding) bool { return !isError(f) }

// isSameFault reports whether two findings are one, as a faulty host gives against each of its peers.
func isSameFault(a, b fabric.Finding) bool {
	return a.Code == b.Code && a.Culprit == b.Culprit && (a.Culprit != "" || slices.Equal(a.Hosts, b.Hosts))
}

// setup returns how the job ran, as far as the log and the caller say, for errors of a stack.
func (f *Fleet) setup(failed *stack, r *Report) pair.Setup {
	setup := pair.Setup{Stack: cmp.Or(f.stack, failed.model)}
	// A log has the settings of every library in the job, and a stack reads only its own. The caller's are kept, to be told if they do not apply.
	setup.Process.Env = maps.Clone(r.Settings)
	maps.DeleteFunc(setup.Process.Env, func(name, _ string) bool {
		_, isGiven := f.log.Env[name]
		return !isGiven && !strings.HasPrefix(name, strings.ToUpper(string(setup.Stack))+"_")
	})
	if version, err := reach.ParseVersion(r.Version); err == nil && setup.Stack == pair.UCX {
		setup.Process.Version = max(version, reach.Oldest)
	}
	return setup
}

// checkPair checks the whole hosts. If they show no fault, it checks the very ports that the errors name, since other rails may work.
func checkPair(p suspectPair, setup pair.Setup, isExplained bool) (Check, []fabric.Finding) {
	check := Check{From: p.from.name, To: p.to.name, Stack: setup.Stack}
	report, err := checkEnds(setup, end{p.from.member, ""}, end{p.to.member, ""})
	if err != nil {
		check.Summary = err.Error()
		return check, nil
	}
	if !fabric.HasError(report.Findings) && (p.from.narrowed() != p.from.Host || p.to.narrowed() != p.to.Host) {
		// The job did choose these ports, so only the wire between them is in question.
		if narrow, err := checkEnds(pair.Setup{Stack: pair.Verbs}, p.from, p.to); err == nil {
			report, check.Stack = narrow, pair.Verbs
		}
	}
	check.Verdict, check.Summary = report.Verdict, report.Summary
	findings := slices.DeleteFunc(report.Findings, func(f fabric.Finding) bool { return f.Severity == fabric.Info })
	if confirm := report.Confirm; confirm != nil && report.Verdict == reach.Reachable && !isExplained {
		findings = append(findings, fabric.Finding{
			Code: fabric.MissingFacts, Severity: fabric.Warning, Subject: check.From + ", " + check.To, Hosts: []string{check.From, check.To},
			Message: "The facts of these hosts show no fault. That leaves a switch, a cable, or a process that ended.",
			Fix:     fmt.Sprintf("Try the wire. On %s:\n  %s\nThen on %s:\n  %s", check.To, confirm.B, check.From, confirm.A),
		})
	}
	return check, findings
}

func checkEnds(setup pair.Setup, from, to end) (*pair.Report, error) {
	var sides [2]*pair.Side
	for i, e := range []end{from, to} {
		var err error
		setup.Process.PID++
		if sides[i], err = pair.Open(e.name, e.narrowed(), setup); err != nil {
			return nil, err
		}
	}
	return pair.Check(sides[0], sides[1], pair.Options{}), nil
}

// narrowed returns the host with only the adapter of the port, or the whole host if it has no such adapter.
func (e end) narrowed() *host.Host {
	name, _ := cutByte(e.port, ':')
	device := e.Device(name)
	if device == nil {
		return e.Host
	}
	h := *e.Host
	h.Devices = []host.Device{*device}
	return &h
}

// judgeAll returns the errors that matrix finds among all hosts, or else its warnings.
func (f *Fleet) judgeAll(setup pair.Setup) (*FleetCheck, []fabric.Finding) {
	report, err := f.all.Judge(fleet.Options{Setup: setup})
	if err != nil {
		return &FleetCheck{Stack: setup.Stack, Summary: err.Error()}, nil
	}
	var found []fabric.Finding
	for _, finding := range report.Findings {
		if finding.Finding.Hosts = finding.Hosts; finding.Severity != fabric.Info {
			found = append(found, finding.Finding)
		}
	}
	if fabric.HasError(found) {
		found = slices.DeleteFunc(found, isNoError)
	}
	return &FleetCheck{setup.Stack, report.Verdict, report.Summary}, found
}
