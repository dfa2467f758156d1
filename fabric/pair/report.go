package pair

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/ptr"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A path is a [Path] with what lies behind it.
type path struct {
	lane
	ucx reach.Verdict
}

// findings gathers findings, one for each root cause.
type findings struct{ list []fabric.Finding }

// add joins a note to an earlier finding that says the same about another subject.
func (f *findings) add(severity fabric.Severity, subject string, note wire.Note) {
	if note.Fix == "" {
		entry, _ := note.Code.Entry()
		note.Fix = entry.Fix
	}
	for i := range f.list {
		if earlier := &f.list[i]; earlier.Code == note.Code && earlier.Severity == severity && earlier.Message == note.Message {
			if earlier.Subject != subject {
				earlier.Subject += "; " + subject
			}
			return
		}
	}
	f.list = append(f.list, fabric.Finding{Code: note.Code, Severity: severity, Subject: subject, Message: note.Message, Fix: note.Fix})
}

func (f *findings) has(code fabric.Code) bool {
	return slices.ContainsFunc(f.list, func(finding fabric.Finding) bool { return finding.Code == code })
}

func (f *findings) sorted() []fabric.Finding {
	fabric.SortBySeverity(f.list)
	return append([]fabric.Finding{}, f.list...)
}

// addGrouped adds one finding for each code among the notes: the first, and how many more there are.
func (f *findings) addGrouped(severity fabric.Severity, subject string, notes []wire.Note) {
	for _, group := range groupBy(notes, func(n wire.Note) fabric.Code { return n.Code }) {
		note := group[0]
		if others := len(groupBy(group, func(n wire.Note) string { return n.Message })) - 1; others > 0 {
			note.Message += fmt.Sprintf(" (and %d more like it)", others)
		}
		f.add(severity, subject, note)
	}
}

// groupBy keeps the order of first appearance.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	at := map[K]int{}
	for _, item := range items {
		i, seen := at[key(item)]
		if !seen {
			i, groups = len(groups), append(groups, nil)
			at[key(item)] = i
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// An explainer puts a trial into words.
type explainer struct {
	*trial
	findings
	paths []path
}

// sides returns the sides whose host is known.
func (t *trial) sides() []*Side {
	if t.b.worker == nil {
		return []*Side{t.a}
	}
	return []*Side{t.a, t.b}
}

func (t *trial) both() string { return t.a.name + " and " + t.b.name }

func (t *trial) allPaths() []path {
	var paths []path
	for _, d := range t.directions {
		for _, local := range d.from.resources {
			for _, remote := range d.to.resources {
				if local.Transport != remote.Transport {
					continue
				}
				l := lane{from: d.from, to: d.to, local: local, remote: remote}
				near, far := l.ends()
				if l.wire = t.opinion(near, far); !local.Auxiliary {
					l.wire = wire.WithMTU(l.wire, near, far)
				}
				paths = append(paths, path{l, local.Reaches(remote, reach.NetworkScope)})
			}
		}
	}
	return paths
}

func (t *trial) report() *Report {
	e := &explainer{trial: t, paths: t.allPaths()}
	switch t.verdict {
	case reach.Unreachable:
		e.explainFailure()
	case reach.Reachable:
		e.explainLanes()
	}
	brokenGPUs := e.explainGDA()
	if t.verdict == reach.Unreachable && !fabric.HasError(e.list) {
		e.add(fabric.Error, e.both(), wire.Note{
			Code: fabric.TransportNotAvailable, Message: fmt.Sprintf("no choice of lanes meets the requirement %v", t.require),
			Fix: "reachwire lanes -v shows why each candidate was dropped.",
		})
	}
	e.explainGaps()
	for _, s := range t.sides() {
		e.explainSettings(s)
	}

	r := &Report{Verdict: t.verdict, Require: t.require, A: t.a.name, B: t.b.name, Findings: e.sorted(), Paths: e.publicPaths()}
	if t.connects != reach.Unknown {
		r.UCXConnects = ptr.To(t.connects == reach.Reachable)
	}
	r.Devices = e.rows(r.Paths)
	r.Summary = e.summary(r, brokenGPUs)
	if i := slices.IndexFunc(t.worst.lanes, func(l lane) bool { return l.local.Port != nil }); i >= 0 && t.verdict == reach.Reachable {
		r.Confirm = confirmation(t.worst.lanes[i].ends())
	}
	return r
}

func (e *explainer) publicPaths() []Path {
	used := map[[2]*wireup.Resource]bool{}
	for _, l := range e.worst.lanes {
		used[[2]*wireup.Resource{l.local, l.remote}] = true
	}
	paths := make([]Path, len(e.paths))
	for i, p := range e.paths {
		public := Path{
			From: "a", Transport: p.local.Transport, Local: p.local.Device, Remote: p.remote.Device,
			UCX: p.ucx.Answer(), Wire: p.wire.Answer, Lane: used[[2]*wireup.Resource{p.local, p.remote}],
			Code: p.wire.Cause.Code, Reason: p.wire.Cause.Message,
		}
		if p.from != e.a {
			public.From = "b"
		}
		if public.UCX == reach.Unreachable || (public.UCX == reach.Unknown && public.Wire != reach.Unreachable) {
			local, remote := p.ends()
			public.Code, public.Reason = fabric.CodeOf(p.ucx.Reason), wire.Why(p.ucx, local, remote)
		} else if p.local.Transport == reach.RCGDA && public.Wire == reach.Unreachable {
			public.Code = fabric.GDAUnchecked
		}
		paths[i] = public
	}
	return paths
}

func (e *explainer) summary(r *Report, brokenGPUs int) string {
	var text string
	switch {
	case r.Verdict == reach.Reachable:
		text = fmt.Sprintf("%s connect over %s", e.both(), e.describeLanes())
	case r.Verdict == reach.Unknown:
		text = "facts are missing about " + cmp.Or(words.List(e.namesWithGaps()), e.both())
	case e.connects == reach.Reachable && e.has(fabric.TCPFallback):
		text = fmt.Sprintf("%s fall back to TCP (%s)", e.both(), errorCodes(r.Findings))
	case e.require == GDA && e.best.connects && !e.rdmaFails() && brokenGPUs > 0:
		return fmt.Sprintf("rc_gda fails for %s of %s (%s)", words.Count(brokenGPUs, "GPU pair"), e.both(), errorCodes(r.Findings))
	case e.connects == reach.Reachable && len(e.best.slow) == 0:
		text = fmt.Sprintf("UCX connects %s, but the job would fail (%s)", e.both(), errorCodes(r.Findings))
	default:
		text = fmt.Sprintf("%s cannot connect%s (%s)", e.both(), map[bool]string{true: " over RDMA"}[e.connects != reach.Unreachable && e.require != Any], errorCodes(r.Findings))
	}
	if brokenGPUs > 0 && r.Verdict == reach.Reachable {
		text += ", but rc_gda fails for " + words.Count(brokenGPUs, "GPU pair")
	}
	return text
}

func errorCodes(findings []fabric.Finding) string {
	var codes []string
	for _, f := range findings {
		if f.Severity == fabric.Error && !slices.Contains(codes, string(f.Code)) && f.Code != fabric.TCPFallback {
			codes = append(codes, string(f.Code))
		}
	}
	return cmp.Or(strings.Join(codes, ", "), string(fabric.TCPFallback))
}

// describeLanes returns "rc_mlx5 on 8 rails".
func (t *trial) describeLanes() string {
	var transports, devices []string
	for _, l := range t.worst.lanes {
		if l.from != t.a || !slices.ContainsFunc(dataRoles, l.roles.Has) {
			continue
		}
		if !slices.Contains(transports, l.local.Transport.String()) {
			transports = append(transports, l.local.Transport.String())
		}
		if l.local.Port != nil && !slices.Contains(devices, l.local.Device) {
			devices = append(devices, l.local.Device)
		}
	}
	if len(devices) > 1 {
		return words.List(transports) + " on " + words.Count(len(devices), "rail")
	}
	return cmp.Or(words.List(transports), "UCX")
}

func devicesOf(skips []wireup.Skip) []string {
	names := make([]string, len(skips))
	for i, skip := range skips {
		names[i] = skip.Device
	}
	return names
}

// confirmation returns the perftest commands that try a path for real.
func confirmation(a, b wire.End) *Commands {
	if b.Port == nil {
		return nil
	}
	command := func(end wire.End) string {
		text := fmt.Sprintf("ib_write_bw -d %s -i %d", words.ShellQuote(end.Port.Adapter.Name), end.Port.Facts.Number)
		if end.GIDIndex == wireup.UnknownGIDIndex {
			return text + " -x GID_INDEX"
		}
		text += fmt.Sprintf(" -x %d", end.GIDIndex)
		if index := pkeyIndex(end.Resource); index > 0 {
			text += fmt.Sprintf(" --pkey_index=%d", index)
		}
		return text
	}
	server := b.Machine.Host.Name.Or("")
	if server == "" || strings.HasPrefix(server, "-") {
		server = "HOST_B"
	}
	return &Commands{A: command(a) + " " + words.ShellQuote(server), B: command(b)}
}
