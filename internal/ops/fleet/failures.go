package fleet

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/ops/fleet/internal/grid"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
)

// failingPeer returns a host with which a host fails, one of the core if there is a core, or -1.
func (q *analysis) failingPeer(h int32, byCell [][]int32) int32 {
	best, verdict := int32(-1), reach.Reachable
	consider := func(other int32) {
		if v := q.mutual(q.Cell[h], q.Cell[other]); other != h && verdict.Worse(v) != verdict {
			best, verdict = other, v
		}
	}
	if q.typical >= 0 {
		if consider(q.typical); best >= 0 {
			return best
		}
	}
	for i := 0; i < len(byCell) && verdict != reach.Unreachable; i++ {
		consider(byCell[i][0])
		consider(byCell[i][len(byCell[i])-1])
	}
	return best
}

// A fault is a host, another that shows what is wrong with it, and the pair's finding.
type fault struct {
	host, other int32
	cause       fabric.Finding
	// seenAtOther says that the finding points at the other host. A host with a stray
	// address and one without routes get the same code, but each has its own cure.
	seenAtOther bool
	// leads are the host's differences that may be behind it.
	leads []difference
}

func (q *analysis) faultOf(h, other int32) fault {
	cause := rootCause(q.diagnose(h, other, pair.Diagnose))
	return fault{host: h, other: other, cause: cause, seenAtOther: cause.Culprit == q.members[other].shown}
}

func (q *analysis) isOnlyAbout(f fabric.Finding, h int32) bool {
	return len(f.Hosts) == 1 && f.Hosts[0] == q.members[h].shown
}

// breakTies sees to it that, of two hosts that fail only with each other, the one with the cause is left out.
func (q *analysis) breakTies(without []bool) {
	const mostTies = 64
	if len(q.members)-len(q.core) > mostTies {
		return
	}
	for h := range int32(len(q.members)) {
		if q.inCore[h] || without[h] {
			continue
		}
		var foes []int32
		for i := 0; i < len(q.core) && len(foes) < 2; i++ {
			if q.mutual(q.Cell[h], q.Cell[q.core[i]]) != reach.Reachable {
				foes = append(foes, q.core[i])
			}
		}
		if len(foes) != 1 || slices.ContainsFunc(q.islands, func(island []int32) bool { return slices.Contains(island, h) }) || !q.faultOf(h, foes[0]).seenAtOther {
			continue
		}
		q.core[slices.Index(q.core, foes[0])], q.inCore[h], q.inCore[foes[0]] = h, true, false
		slices.Sort(q.core)
	}
}

// leads returns the differences that may be behind a failure.
func (q *analysis) leads(h int32) []difference {
	return slices.DeleteFunc(slices.Clone(q.differencesOf(h)), func(d difference) bool {
		// With any port down, UCX pairs the rest anew, and may pair two fabrics.
		return d.code != "" && d.code != fabric.MTUMismatch && d.code != fabric.PortDown && (d.harm == harmless || d.code == fabric.OddSpeed || d.code == fabric.PCIeDegraded)
	})
}

// byCause groups faults so that each group has one finding.
func (q *analysis) byCause(faults []fault) [][]fault {
	type cause struct {
		code        fabric.Code
		severity    fabric.Severity
		seenAtOther bool
		lead        sort
	}
	return group.By(faults, func(f fault) cause {
		c := cause{code: f.cause.Code, severity: f.cause.Severity, seenAtOther: f.seenAtOther}
		if len(f.leads) > 0 {
			c.lead = f.leads[0].sort
		}
		return c
	})
}

func hostsOf(faults []fault) []int32 {
	hosts := make([]int32, len(faults))
	for i, f := range faults {
		hosts[i] = f.host
	}
	return hosts
}

// rootCause returns the finding that a pair's verdict rests on.
func rootCause(report *pair.Report) fabric.Finding {
	wanted := func(f fabric.Finding) bool { return f.Severity == fabric.Error && f.Code != fabric.TCPFallback }
	fallback := fabric.Finding{Code: fabric.TCPFallback, Severity: fabric.Error, Message: report.Summary}
	if report.Verdict != reach.Unreachable {
		wanted = func(f fabric.Finding) bool { return f.Code == fabric.MissingFacts }
		fallback.Code, fallback.Severity = fabric.MissingFacts, fabric.Warning
	}
	i := slices.IndexFunc(report.Findings, wanted)
	if i < 0 {
		i = slices.IndexFunc(report.Findings, func(f fabric.Finding) bool { return f.Code == fallback.Code })
	}
	if i < 0 {
		return fallback
	}
	cause := report.Findings[i]
	cause.Severity = fallback.Severity
	return cause
}

// blameFailures explains why each host outside the core is not in it.
func (q *analysis) blameFailures(duplicated []bool) {
	var measures []int32
	for h := range int32(len(q.members)) {
		if q.inCore[h] || (len(q.core) == 0 && !duplicated[h]) {
			measures = append(measures, h)
		}
	}
	byCell := group.By(measures, func(h int32) int32 { return q.Cell[h] })
	var faults []fault
	examples := map[grid.Key]fault{}
	for h := range int32(len(q.members)) {
		if q.inCore[h] {
			continue
		}
		other := q.failingPeer(h, byCell)
		if other < 0 {
			// It fails only with the hosts that share a duplicate with it.
			continue
		}
		key := q.Key(other, h)
		f, known := examples[key]
		if !known {
			f = q.faultOf(h, other)
			examples[key] = f
		}
		f.host, f.other, f.leads = h, other, q.leads(h)
		faults = append(faults, f)
	}
	if len(q.core) == 0 {
		faults = withoutFalseLeads(faults)
	}
	groups := q.byCause(faults)
	slices.SortStableFunc(groups, func(a, b []fault) int { return len(b) - len(a) })
	for i, alike := range groups {
		// The search for settings is the slow part, and few read past the first findings. Its settings are for both hosts.
		const mostSearches = 12
		explain := pair.Diagnose
		if i < mostSearches && !q.hasHealthyMajority() {
			explain = pair.Check
		}
		report := q.diagnose(alike[0].host, alike[0].other, explain)
		q.remedies = append(q.remedies, report.FixEnv)
		own := ""
		if settings := report.FixEnv; settings != nil && len(q.core) > 0 {
			// Settings for the other host could cut it off from the rest. offerSettings tries those on all.
			if len(settings.B) == 0 {
				own = commandsOn("With these settings the simulation connects it", q.members[alike[0].host].shown, len(alike), []string{words.Export(settings.A)})
			}
			report = q.diagnose(alike[0].host, alike[0].other, pair.Diagnose)
		}
		q.blameFaults(alike, max(harmOf(report.Verdict), doubtful), rootCause(report), own)
	}
}

// withoutFalseLeads drops the differences of hosts that fail just as the usual ones do. Those come first, as the example.
func withoutFalseLeads(faults []fault) []fault {
	slices.SortStableFunc(faults, func(a, b fault) int { return len(a.leads) - len(b.leads) })
	ofUsualHosts := map[fabric.Code]bool{}
	for i, f := range faults {
		if len(f.leads) == 0 || ofUsualHosts[f.cause.Code] {
			ofUsualHosts[f.cause.Code], faults[i].leads = true, nil
		}
	}
	return faults
}

// blameWorstPair returns the worst verdict of any pair. Hosts that work with the usable
// ones may still fail with each other, and then no finding has explained it yet.
func (q *analysis) blameWorstPair() reach.Answer {
	verdict, from, to := q.worst(func(h int32) int { return q.profiles[q.variant[h]].opened })
	harm := harmOf(verdict)
	if slices.Max(q.harm) >= harm {
		return verdict
	}
	a, b := q.Cells[from][0], q.Cells[to][len(q.Cells[to])-1]
	cause := rootCause(q.diagnose(a, b, pair.Diagnose))
	hosts := group.Where([]int32{min(a, b), max(a, b)}, func(h int32) bool { return !q.inCore[h] || q.harm[h] != harmless })
	q.blame(hosts, harm, cause.Code, fmt.Sprintf("Between %s and %s: %s.", q.members[a].shown, q.members[b].shown, strings.TrimSuffix(cause.Message, ".")),
		"Mend what the other findings say of these hosts.")
	return verdict
}

func harmOf(verdict reach.Answer) harm {
	switch verdict {
	case reach.Unreachable:
		return breaks
	case reach.Unknown:
		return doubtful
	}
	return harmless
}

// blameFaults leads with how the hosts differ from the rest, and goes on with the first one's pair.
// fix, unless it is empty, mends that pair on the first host alone.
func (q *analysis) blameFaults(alike []fault, h harm, cause fabric.Finding, fix string) {
	first, hosts := alike[0], hostsOf(alike)
	var lines []string
	devices := group.Where(cause.Devices, func(d fabric.Device) bool { return d.Host == q.members[first.host].shown })
	if len(first.leads) > 0 {
		lead := q.merged(hosts, func(host int32) difference { return q.leads(host)[0] })
		devices = lead.devices
		for _, host := range hosts {
			q.told[host] = lead.sort
		}
		if lines = append(lines, sentence(lead.String())); lead.code == fabric.RailsSwapped {
			cause.Code, cause.Fix = lead.code, ""
		}
	}
	if first.seenAtOther && q.inCore[first.other] && cause.Code != fabric.OneWayRoute {
		lines = append(lines, "The cause is on the hosts that these fail with. Those are more, and work together, so they count as usable.")
	}
	if fix != "" {
		cause.Fix = fix
	} else if len(q.core) > 0 && first.host != q.typical {
		cause.Fix = q.fixFor(first, len(hosts), cause)
	}
	example := "For example, "
	if len(alike) == 1 {
		example = "With " + q.members[first.other].shown + ": "
	}
	if len(cause.Hosts) == 1 {
		example += cause.Subject + ": "
	}
	lines = append(lines, example+strings.TrimSuffix(cause.Message, ".")+".")
	q.blame(hosts, h, cause.Code, strings.Join(lines, "\n"), cause.Fix)
	q.locate(devices)
}

// sentence capitalises a phrase, unless it starts with a port's name.
func sentence(phrase string) string {
	if word, _, _ := strings.Cut(phrase, " "); !strings.Contains(word, ":") {
		phrase = string(unicode.ToUpper(rune(phrase[0]))) + phrase[1:]
	}
	return phrase + "."
}
