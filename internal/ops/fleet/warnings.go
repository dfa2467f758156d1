package fleet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/ops/fleet/internal/grid"
	"github.com/reachwire/reachwire/wireup"
)

// blameWarnings passes on what pairs that work warn of: as the fleet's if most
// hosts have it with a usual one, and otherwise as those hosts' own.
func (q *analysis) blameWarnings() {
	usual := q.usualHosts()
	if len(usual) == 0 || len(q.core) < 2 {
		return
	}
	// A host that seems usual may itself be what all the others warn of.
	faults, peers := q.warningsWith(usual[0])
	for _, candidate := range slices.Compact([]int32{usual[len(usual)/2], usual[len(usual)-1]}) {
		if 2*len(faults) <= len(peers) {
			break
		}
		if others, theirs := q.warningsWith(candidate); len(others) < len(faults) {
			q.typical, faults, peers = candidate, others, theirs
		}
	}
	warned := map[int32]bool{}
	var own []fault
	for _, alike := range group.By(faults, func(f fault) fabric.Code { return f.cause.Code }) {
		if 2*len(alike) > len(peers) || q.isOnlyAbout(alike[0].cause, alike[0].other) {
			q.remarkOnAll(alike[0])
			continue
		}
		for _, f := range alike {
			if f.leads = q.leads(f.host); !warned[f.host] {
				own, warned[f.host] = append(own, f), true
			}
		}
	}
	for _, alike := range q.byCause(own) {
		harm := degrades
		if code := alike[0].cause.Code; code == fabric.SettingIgnored || code == fabric.TransportNotAvailable {
			harm = harmless
		}
		q.blameFaults(alike, harm, q.warningOf(alike[0], pair.Diagnose), "")
	}
	q.blameIdlePorts()
	if i := slices.IndexFunc(peers, func(h int32) bool { return !warned[h] && q.harm[h] == harmless }); i >= 0 {
		q.takeSample(peers[i])
	}
}

// blameIdlePorts finds the hosts whose own settings keep UCX off ports that the others use. No pair warns of that.
func (q *analysis) blameIdlePorts() {
	opened := func(h int32) int { return q.profiles[q.variant[h]].opened }
	var counts tally[int]
	for _, h := range q.core {
		counts.add(opened(h), 1)
	}
	usual := counts.commonestBy(func(a, b int) bool { return a > b })
	idle := slices.DeleteFunc(slices.Clone(q.core), func(h int32) bool {
		p := q.profiles[q.variant[h]]
		return q.harm[h] != harmless || p.partial || p.active < usual || p.opened >= usual
	})
	for _, hosts := range group.By(idle, opened) {
		code := fabric.RailMissing
		if opened(hosts[0]) == 0 {
			code = fabric.TCPFallback
		}
		fix := "Compare its settings with another host's: reachwire diff shows them."
		repaired := q.members[hosts[0]].host()
		if commands := q.copySettings(repaired, q.process(q.typical).Host); commands != nil && q.isCured(fault{host: hosts[0], other: q.typical}, repaired, code) {
			fix = commandsOn("Use the settings that the others have", q.members[hosts[0]].shown, len(hosts), commands)
		}
		q.blame(hosts, degrades, code, fmt.Sprintf("%s uses %s here, and %d on %s.", q.process(hosts[0]).Program, count(opened(hosts[0]), "RDMA port"), usual, count(counts.counts[usual], "other host")), fix)
	}
}

// warningsWith returns the warnings of one host's pairs with the sound hosts of the core, and those hosts.
func (q *analysis) warningsWith(typical int32) (faults []fault, peers []int32) {
	peers = slices.DeleteFunc(slices.Clone(q.core), func(h int32) bool { return h == typical || q.harm[h] != harmless })
	elsewhere := slices.DeleteFunc(slices.Clone(peers), func(h int32) bool { return q.members[h].sharesMachineWith(q.members[typical]) })
	if len(elsewhere) > 0 {
		peers = elsewhere
	}
	keys := make([]grid.Key, len(peers))
	for i, h := range peers {
		keys[i] = q.Key(typical, h)
	}
	key, alike := grid.Partition(keys)
	warnings := make([][]fabric.Finding, len(alike))
	grid.Each(len(alike), func(_ *struct{}, i int32) {
		report := q.diagnose(peers[alike[i][0]], typical, pair.Diagnose)
		for _, same := range group.By(report.Findings, func(f fabric.Finding) fabric.Code { return f.Code }) {
			if same[0].Severity != fabric.Info && (same[0].Code != fabric.GDANotReady || q.options.Setup.Process.Features&wireup.FeatureDevice != 0) {
				warnings[i] = append(warnings[i], same[0])
			}
		}
	})
	for i, h := range peers {
		for _, warning := range warnings[key[i]] {
			faults = append(faults, fault{host: h, other: typical, cause: warning})
		}
	}
	return faults, peers
}

// warningOf returns a fault's finding as it reads for that very pair.
func (q *analysis) warningOf(f fault, explain func(a, b *pair.Side, options pair.Options) *pair.Report) fabric.Finding {
	report := q.diagnose(f.host, f.other, explain)
	q.remedies = append(q.remedies, report.FixEnv)
	if i := slices.IndexFunc(report.Findings, func(own fabric.Finding) bool { return own.Code == f.cause.Code }); i >= 0 {
		return report.Findings[i]
	}
	return f.cause
}

func (q *analysis) remarkOnAll(f fault) {
	warning := q.warningOf(f, pair.Check)
	q.remark(fabric.Warning, warning.Code, fmt.Sprintf("Most pairs have this. For example, %s: %s.", warning.Subject, strings.TrimSuffix(warning.Message, ".")), warning.Fix)
}

func (q *analysis) takeSample(peer int32) {
	q.sample = q.diagnose(min(q.typical, peer), max(q.typical, peer), pair.Diagnose)
	for _, f := range q.sample.Findings {
		if f.Code == fabric.Assumption {
			q.remark(fabric.Info, f.Code, f.Message, f.Fix)
		}
	}
}
