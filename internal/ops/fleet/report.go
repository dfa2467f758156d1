package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/ops/fleet/internal/grid"
	"github.com/reachwire/reachwire/internal/ptr"
	"github.com/reachwire/reachwire/reach"
)

// MaxListedGroups bounds the groups between which [Report.Verdicts] lists the verdicts.
const MaxListedGroups = 256

// A Report is the answer for a fleet. Its lists of hosts are in natural order.
type Report struct {
	// Verdict is the worst of any pair, and never reachable if the input lacks a host
	// or has only one, or if a duplicate LID may lead traffic astray.
	Verdict reach.Answer `json:"verdict"`
	// Summary completes the verdict to a line, and Sample says how two usual hosts connect, if any do.
	Summary string `json:"summary"`
	Sample  string `json:"sample"`
	// Hosts counts those that were judged.
	Hosts int `json:"hosts"`

	// Outliers are the hosts of all errors and warnings: those that break a job, those that slow it, and those that only stand out.
	Outliers []string `json:"outliers"`
	// Usable is the largest set found that all works together, without the hosts
	// that would hold a job back. Exclude has all others, absent ones too.
	Usable  []string `json:"usable"`
	Exclude []string `json:"exclude"`
	// ExcludedPods holds those of them that are pods.
	ExcludedPods []host.Pod `json:"excluded_pods,omitempty"`

	Findings []Finding `json:"findings"`
	// Settings, on every host, let more of the fleet work together in the simulation.
	Settings map[string]string `json:"settings"`
	// Islands are the further sets of hosts that work inside, the largest first.
	Islands [][]string `json:"islands"`
	Rails   []Rail     `json:"rails"`

	// Groups are in order of size. Verdicts[i][j] holds from any host of group i to
	// any other of group j, and is nil inside a group of one host. Past
	// MaxListedGroups, Verdicts is empty.
	Groups   []Group           `json:"groups"`
	Verdicts [][]*reach.Answer `json:"verdicts"`

	judgement *judgement
	// groups has the hosts of each group, and places each host's place, by name.
	groups [][]int32
	places map[string]int32
}

// A Group holds hosts that have the same verdicts with every host, and the same findings.
type Group struct {
	Hosts []string `json:"hosts"`
	// Findings are places in [Report.Findings].
	Findings []int `json:"findings"`
}

// Between returns the verdict from one host to another, and whether both were judged.
func (r *Report) Between(a, b string) (verdict reach.Answer, judged bool) {
	from, hasA := r.places[a]
	to, hasB := r.places[b]
	if !hasA || !hasB || a == b {
		return reach.Unknown, false
	}
	return r.judgement.Verdict(from, to), true
}

func (q *analysis) report() *Report {
	pairs := q.blameWorstPair()
	r := &Report{
		Verdict: pairs, Hosts: len(q.members), Settings: q.offerSettings(), Rails: q.rails(), Islands: [][]string{},
		judgement: q.judgement, places: make(map[string]int32, len(q.members)),
	}
	if q.roster.incomplete || r.Hosts < 2 || q.lidsInDoubt {
		r.Verdict = r.Verdict.Worse(reach.Unknown)
	}
	r.Findings = append(append([]Finding{}, q.findings...), q.roster.findings...)
	rank := map[fabric.Severity]int{fabric.Warning: 1, fabric.Info: 2}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return rank[a.Severity] - rank[b.Severity] })
	for _, f := range r.Findings {
		if f.Severity != fabric.Info {
			r.Outliers = append(r.Outliers, f.Hosts...)
		}
	}
	r.Usable, r.Exclude = []string{}, slices.Clone(q.roster.absent)
	for h, m := range q.members {
		if r.places[m.shown] = int32(h); q.inCore[h] && q.harm[h] == harmless {
			r.Usable = append(r.Usable, m.shown)
		} else {
			// A scheduler knows namesakes by one name.
			r.Exclude = append(r.Exclude, m.shown, m.name)
			if m.pod.Name != "" {
				r.ExcludedPods = append(r.ExcludedPods, m.pod)
			}
		}
	}
	r.Outliers, r.Exclude = sortedNames(r.Outliers), sortedNames(r.Exclude)
	excluded := setOf(r.Exclude)
	r.Usable = slices.DeleteFunc(r.Usable, func(name string) bool { return excluded[name] })
	for _, island := range q.islands {
		r.Islands = append(r.Islands, q.names(island))
	}
	if q.sample != nil {
		r.Sample = q.sample.Summary
	}
	r.Summary = q.summary(r, pairs)
	if !q.options.Brief {
		r.group()
	}
	return r
}

// summary completes the verdict to a line. pairs is the worst verdict of the hosts that were judged.
func (q *analysis) summary(r *Report, pairs reach.Answer) string {
	var harmed [breaks + 1]int
	for _, h := range q.harm {
		harmed[h]++
	}
	all := count(r.Hosts, "host")
	switch {
	case pairs == reach.Unreachable && len(q.core) < 2 && harmed[breaks] == r.Hosts:
		return "no two of the " + all + " work together"
	case pairs == reach.Unreachable:
		more := ""
		if harmed[degrades] > 0 {
			more = fmt.Sprintf(" and %s slow it", thousands(harmed[degrades]))
		}
		if harmed[doubtful] > 0 {
			more += "; facts are missing about " + thousands(harmed[doubtful])
		}
		return fmt.Sprintf("%s of %s would break a job%s; %s usable", thousands(max(harmed[breaks], 1)), all, more, thousands(len(r.Usable))+byNumber(len(r.Usable), " is", " are"))
	case pairs == reach.Unknown:
		more := ""
		if harmed[degrades] > 0 {
			more = fmt.Sprintf(", and %s would slow a job", thousands(harmed[degrades]))
		}
		return fmt.Sprintf("facts are missing about %s of %s%s", thousands(max(harmed[doubtful], 1)), all, more)
	case r.Hosts < 2:
		return "there is only one host, and so no pair"
	case len(q.roster.absent) > 0:
		return fmt.Sprintf("%s reach each other, but %s more could not be judged", all, thousands(len(sortedNames(q.roster.absent))))
	case q.roster.incomplete:
		return all + " reach each other, but not all the input could be judged"
	case q.lidsInDoubt:
		return all + " reach each other only if the ports that share a LID are in different subnets"
	}
	var buts []string
	if len(r.Exclude) > 0 {
		buts = append(buts, thousands(r.Hosts-len(r.Usable))+" would slow a job")
	}
	excluded := setOf(r.Exclude)
	if odd := len(group.Where(r.Outliers, func(name string) bool { return !excluded[name] })); odd > 0 {
		buts = append(buts, thousands(odd)+byNumber(odd, " stands", " stand")+" out")
	}
	if buts != nil {
		return "all " + all + " reach each other, but " + strings.Join(buts, " and ")
	}
	return "all " + all + " reach each other"
}

func (r *Report) group() {
	j := r.judgement
	findings := make([][]int, len(j.members))
	for i, f := range r.Findings {
		for _, name := range f.Hosts {
			if h, judged := r.places[name]; judged && f.Severity != fabric.Info {
				findings[h] = append(findings[h], i)
			}
		}
	}
	type key struct {
		class    int32
		findings string
	}
	keys, classes := make([]key, len(j.members)), j.Classes()
	for h := range keys {
		if keys[h].class = classes[j.Cell[h]]; findings[h] != nil {
			keys[h].findings = fmt.Sprint(findings[h])
		}
	}
	_, r.groups = grid.Partition(keys)
	first := func(hosts []int32) int { return append(slices.Clip(findings[hosts[0]]), -1)[0] }
	slices.SortStableFunc(r.groups, func(a, b []int32) int { return cmp.Or(len(b)-len(a), first(a)-first(b)) })
	r.Verdicts = [][]*reach.Answer{}
	for from, hosts := range r.groups {
		r.Groups = append(r.Groups, Group{j.names(hosts), append([]int{}, findings[hosts[0]]...)})
		if len(r.groups) > MaxListedGroups {
			continue
		}
		row := make([]*reach.Answer, len(r.groups))
		for to := range row {
			if a, b := r.witnesses(from, to); a != b {
				row[to] = ptr.To(j.Verdict(a, b))
			}
		}
		r.Verdicts = append(r.Verdicts, row)
	}
}

// witnesses returns a host of each of two groups. They are one host only in a group of one.
func (r *Report) witnesses(from, to int) (a, b int32) {
	if from == to {
		return r.groups[from][0], r.groups[from][len(r.groups[from])-1]
	}
	return r.groups[from][0], r.groups[to][0]
}
