package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/ops/fleet/internal/grid"
	"github.com/reachwire/reachwire/internal/ptr"
)

// A roster holds the hosts that can be judged, and what was amiss in the input.
type roster struct {
	// members are in the natural order of their names.
	members  []*member
	findings []Finding
	// absent names the hosts that should have been judged and are not.
	absent []string
	// incomplete says that the input does not vouch for the whole fleet.
	incomplete bool
}

func (f *Fleet) roster(options Options) (*roster, error) {
	if len(f.members) == 0 && len(f.broken) > 0 {
		return nil, f.broken[0].err
	} else if len(f.members) == 0 {
		return nil, errors.New("there is no host in the input")
	}
	r := &roster{}
	for _, m := range f.members {
		r.members = append(r.members, ptr.To(*m))
	}
	r.name(options.Expect)
	r.reportBroken(f.broken)
	if err := r.dropUnopenable(options); err != nil {
		return nil, err
	}
	r.dropOtherRedactions()
	r.reportRepeats(f.twice)
	r.compareWith(options.Expect)
	return r, nil
}

func newFinding(severity fabric.Severity, code fabric.Code, hosts []string, message string) Finding {
	entry, _ := code.Entry()
	hosts = sortedNames(hosts)
	return Finding{fabric.Finding{Code: code, Severity: severity, Subject: hostlist.Compress(hosts), Message: message, Fix: entry.Fix}, hosts}
}

func sortedNames(names []string) []string {
	sorted := append([]string{}, names...)
	slices.SortFunc(sorted, hostlist.Compare)
	return slices.Compact(sorted)
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// name calls each host what the scheduler does, if that is known, and tells namesakes apart.
func (r *roster) name(expect []string) {
	expected, taken := setOf(expect), map[string]int{}
	for _, m := range r.members {
		if short, _, _ := strings.Cut(m.name, "."); !expected[m.name] && expected[short] {
			m.name = short
		}
		for m.shown = m.name; taken[m.shown] > 0; {
			taken[m.name]++
			m.shown = m.name + "#" + strconv.Itoa(taken[m.name])
		}
		taken[m.shown]++
	}
	slices.SortFunc(r.members, func(a, b *member) int { return hostlist.Compare(a.shown, b.shown) })
}

// firstLines joins the first few of a long list of lines.
func firstLines(lines []string) string {
	const most = 5
	if len(lines) > most+1 {
		lines = append(lines[:most:most], fmt.Sprintf("And %s more.", thousands(len(lines)-most)))
	}
	return strings.Join(lines, "\n")
}

func (r *roster) leaveOut(names []string, message string) {
	r.incomplete, r.absent = true, append(r.absent, names...)
	finding := newFinding(fabric.Error, fabric.UnreadableSnapshot, names, message)
	finding.Subject = cmp.Or(finding.Subject, "the input")
	r.findings = append(r.findings, finding)
}

func (r *roster) reportBroken(broken []brokenInput) {
	if len(broken) == 0 {
		return
	}
	// A host may well print a complaint and a snapshot.
	judged := setOf(r.names())
	var names, lines []string
	for _, input := range broken {
		if input.name != "" && !judged[input.name] {
			names = append(names, input.name)
		}
		line, _, _ := strings.Cut(input.err.Error(), "\n")
		lines = append(lines, line)
	}
	r.leaveOut(names, firstLines(lines))
}

func (r *roster) names() []string {
	names := make([]string, len(r.members))
	for i, m := range r.members {
		names[i] = m.shown
	}
	return names
}

// drop leaves out the members for which there is a reason.
func (r *roster) drop(reason func(i int) string) {
	var names, lines []string
	var kept []*member
	for i, m := range r.members {
		if why := reason(i); why != "" {
			names, lines = append(names, m.shown), append(lines, m.origin+": "+why)
		} else {
			kept = append(kept, m)
		}
	}
	if r.members = kept; names != nil {
		r.leaveOut(names, firstLines(lines))
	}
}

func shapesOf(members []*member) []int32 {
	shapes := make([]int32, len(members))
	for i, m := range members {
		shapes[i] = m.shape
	}
	return shapes
}

// dropUnopenable leaves out the hosts with an invalid setting or version. If all have one, it is the caller's.
func (r *roster) dropUnopenable(options Options) error {
	shape, shapes := grid.Partition(shapesOf(r.members))
	if len(shapes) > grid.MaxKinds {
		return grid.TooVaried(len(shapes), grid.MaxKinds)
	}
	errs := make([]error, len(shapes))
	grid.Each(len(shapes), func(_ *struct{}, i int32) {
		m := r.members[shapes[i][0]]
		_, errs[i] = pair.Open(m.shown, m.host(), options.Setup)
	})
	if !slices.Contains(errs, nil) {
		return errs[0]
	}
	r.drop(func(i int) string {
		if err := errs[shape[i]]; err != nil {
			return cmp.Or(errors.Unwrap(err), err).Error()
		}
		return ""
	})
	return nil
}

func (r *roster) dropOtherRedactions() {
	var keys tally[string]
	for _, m := range r.members {
		keys.add(m.redaction, 1)
	}
	usual := keys.commonest()
	r.drop(func(i int) string {
		if r.members[i].redaction != usual {
			return "it is not redacted under the same key as the others, so its addresses cannot be compared with theirs"
		}
		return ""
	})
}

func (r *roster) reportRepeats(repeats []repeat) {
	for kind, what := range []string{
		sameFacts:    "%s is in %s and again in %s, with the same facts.",
		otherFacts:   "%s is in %s and again in %s, with other facts. Only the later is judged.",
		otherMachine: "%s is the name of different machines, in %s and in %s. Both are judged.",
	} {
		var names, lines []string
		for _, again := range repeats {
			if again.kind == repeatKind(kind) {
				names, lines = append(names, again.name), append(lines, fmt.Sprintf(what, again.name, again.earlier, again.later))
			}
		}
		if names != nil {
			finding := newFinding(fabric.Warning, fabric.HostGivenTwice, names, firstLines(lines))
			finding.Hosts = []string{}
			r.findings, r.incomplete = append(r.findings, finding), r.incomplete || repeatKind(kind) == otherFacts
		}
	}
}

func (r *roster) compareWith(expect []string) {
	if len(expect) == 0 {
		return
	}
	expected, answered := setOf(expect), setOf(r.absent)
	var unexpected []string
	for _, m := range r.members {
		node := m.pod.Node
		short, _, _ := strings.Cut(node, ".")
		answered[m.name], answered[node], answered[short] = true, true, true
		if !expected[m.name] && !expected[node] && !expected[short] {
			unexpected = append(unexpected, m.shown)
		}
	}
	if missing := sortedNames(slices.DeleteFunc(slices.Clone(expect), func(name string) bool { return answered[name] })); len(missing) > 0 {
		r.incomplete, r.absent = true, append(r.absent, missing...)
		r.findings = append(r.findings, newFinding(fabric.Error, fabric.NoSnapshot, missing,
			fmt.Sprintf("%s of the %s expected did not answer.", thousands(len(missing)), count(len(expected), "host"))))
	}
	if unexpected != nil {
		finding := newFinding(fabric.Info, fabric.HostUnexpected, unexpected, count(len(unexpected), "host")+" answered without being expected, and counted all the same.")
		finding.Fix = "Add them to --expect, or leave their snapshots out."
		r.findings = append(r.findings, finding)
	}
}
