package joblog

import (
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// maxChecks is how many pairs are checked: one for each of the peers that most errors point at.
const maxChecks = 5

// A Check is what the hosts' facts say about a pair between which the log shows errors.
type Check struct {
	From    string       `json:"from"`
	To      string       `json:"to"`
	Verdict reach.Answer `json:"verdict"`
	Summary string       `json:"summary"`
}

// Report is [Log.Report] with the peers resolved to hosts and ports, and with
// the findings of the pairs that most errors point at.
func (f *Fleet) Report() *Report { return f.log.report(f) }

// A suspectPair is a host that printed errors, and the host that they name.
type suspectPair struct {
	from, to *member
	wireOnly bool
}

func (f *Fleet) suspectPairs(ranked []Peer) []suspectPair {
	byPeer := map[string]suspectPair{}
	for _, b := range f.log.rankedBlames() {
		owners := f.resolve(b.blame)
		if len(owners) != 1 {
			continue
		}
		for _, w := range b.witnesses() {
			from, to := f.hosts[canonical(f.log.hosts.name(int(w.host)))], owners[0].member
			if _, found := byPeer[to.name]; !found && from != nil && from != to {
				byPeer[to.name] = suspectPair{from, to, w.stack != ucxStack}
			}
		}
		// Where no host has the name that the log prints, NCCL's local GID finds it.
		sources, to := f.owners[canonical(b.source)], owners[0].member
		if _, found := byPeer[to.name]; !found && len(sources) == 1 && sources[0].member != to {
			byPeer[to.name] = suspectPair{sources[0].member, to, true}
		}
	}
	var pairs []suspectPair
	for _, peer := range ranked {
		p, ok := byPeer[peer.Host]
		reversed := func(q suspectPair) bool { return q.from == p.to && q.to == p.from }
		if ok && len(pairs) < maxChecks && !slices.ContainsFunc(pairs, reversed) {
			pairs = append(pairs, p)
		}
	}
	return pairs
}

func (f *Fleet) check(r *Report) {
	pairs := f.suspectPairs(r.Peers)
	if len(pairs) == 0 {
		r.Findings = append(r.Findings, noPairFinding(r.Peers))
		return
	}
	var found []fabric.Finding
	for _, p := range pairs {
		check, findings := checkPair(p, r)
		r.Checks = append(r.Checks, check)
		for _, finding := range findings {
			// One faulty host gives the same finding against each of its peers.
			if !slices.ContainsFunc(found, func(other fabric.Finding) bool { return other.Code == finding.Code && other.Subject == finding.Subject }) {
				found = append(found, finding)
			}
		}
	}
	for i := range r.Findings {
		if own := &r.Findings[i]; own.Code == fabric.MissingFacts && fabric.HasError(found) {
			own.Severity, own.Fix = fabric.Info, "The hosts' facts show a cause: see the errors above."
		}
	}
	r.Findings = append(found, r.Findings...)
}

func noPairFinding(peers []Peer) fabric.Finding {
	finding := fabric.Finding{
		Code: fabric.MissingFacts, Severity: fabric.Warning, Subject: "hosts",
		Message: "No pair was checked: the hosts given do not include both ends of any error.",
		Fix:     "Give snapshots of the hosts that printed the errors and of their peers, taken where the job runs.",
	}
	if len(peers) == 0 {
		finding.Severity, finding.Message = fabric.Info, "No pair was checked: no error in the log names its peer."
		finding.Fix = "To check every pair:\n  reachwire matrix SOURCE..."
	}
	return finding
}

// checkPair checks a pair under the settings and the UCX version of the log.
func checkPair(p suspectPair, r *Report) (Check, []fabric.Finding) {
	check := Check{From: p.from.name, To: p.to.name}
	options := wireup.Options{Env: r.Settings}
	if version, err := reach.ParseVersion(r.Version); err == nil {
		options.Version = max(version, reach.Oldest)
	}
	var sides [2]*pair.Side
	for i, m := range []*member{p.from, p.to} {
		var err error
		options.PID++
		if sides[i], err = pair.NewSide(m.name, m.Host, options); err != nil {
			check.Summary = err.Error()
			return check, nil
		}
	}
	report := pair.Check(sides[0], sides[1], pair.Options{WireOnly: p.wireOnly})
	check.Verdict, check.Summary = report.Verdict, report.Summary
	findings := slices.DeleteFunc(report.Findings, func(f fabric.Finding) bool { return f.Severity == fabric.Info })
	if confirm := report.Confirm; confirm != nil && report.Verdict == reach.Reachable {
		findings = append(findings, fabric.Finding{
			Code: fabric.MissingFacts, Severity: fabric.Warning, Subject: check.From + ", " + check.To,
			Message: "The facts of these hosts show no fault. That leaves a switch, a cable, or a process that ended.",
			Fix:     fmt.Sprintf("Try the wire. On %s:\n  %s\nThen on %s:\n  %s", check.To, confirm.B, check.From, confirm.A),
		})
	}
	return check, findings
}
