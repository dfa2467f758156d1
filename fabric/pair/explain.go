package pair

import (
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
)

// An explanation is a judgement with its causes.
type explanation struct {
	*judgement
	cause.List
	paths []path
	// headline is the stack's own part of the summary.
	headline cause.Text
	fix      *fix
}

// A path is one that the stack could take, with both opinions.
type path struct {
	stack.Path
	own, wire wire.Opinion
}

// objection says why the stack refuses the path or, if it does not, why the wire would.
func (p *path) objection() (fabric.Code, cause.Text) {
	switch {
	case p.own.Answer == reach.Unreachable, p.own.Answer == reach.Unknown && p.wire.Answer != reach.Unreachable:
		return p.own.Cause.Code, p.own.Cause.Message
	case p.Local.Transport == reach.RCGDA && p.wire.Answer == reach.Unreachable:
		return fabric.GDAUnchecked, p.wire.Cause.Message
	}
	return p.wire.Cause.Code, p.wire.Cause.Message
}

func (j *judgement) pathsOf(o *outcome) []path {
	weighed := o.Weighed
	for i := 0; o.Weighed == nil && i < len(j.sides()); i++ {
		from := j.sides()[i]
		for _, local := range from.Ifaces {
			for _, remote := range j.other(from).Ifaces {
				if local.Transport == remote.Transport {
					weighed = append(weighed, stack.Path{Local: local, Remote: remote})
				}
			}
		}
	}
	return group.Map(weighed, func(p stack.Path) path {
		return path{p, p.Local.Process.Accepts(p.Local, p.Remote), j.onWire(p, !p.Local.Auxiliary)}
	})
}

func (j *judgement) explain() *explanation {
	e := &explanation{judgement: j, paths: j.pathsOf(j.best)}
	switch j.verdict {
	case reach.Unreachable:
		e.explainFailure()
	case reach.Reachable:
		e.explainLanes()
	default:
		e.explainGaps()
	}
	e.explainAssumptions()
	e.headline = j.a.Explain(&e.List, j.b, stack.Judged{Question: j.question(), Verdict: j.verdict, Choice: j.best.Choice, RDMAFails: j.rdmaFails()})
	e.explainRoutes()
	e.explainLimits()
	for _, entry := range j.ignored {
		e.Add(entry.Severity, entry.Cause)
	}
	switch {
	case j.verdict == reach.Unreachable && e.Errors() == nil:
		e.Add(fabric.Error, e.ofBoth(fabric.TransportNotAvailable, "no choice of lanes meets the requirement %v", j.require).
			Fixf("reachwire lanes -v shows why each candidate was dropped."))
	case j.verdict == reach.Unknown && !e.Has(fabric.MissingFacts):
		e.Add(fabric.Warning, e.ofBoth(fabric.MissingFacts, "the input does not show enough of them").Fixf("Run reachwire snapshot on both."))
	}
	return e
}

// ofBoth returns a cause that lies between the two hosts.
func (j *judgement) ofBoth(code fabric.Code, format string, args ...any) cause.Cause {
	return cause.New(code, format, args...).Across(j.a.Place(), j.b.Place())
}

// explainGaps names the missing facts behind an unknown.
func (e *explanation) explainGaps() {
	for _, p := range e.sides() {
		gaps := append(wire.Gaps(e.endsOf(p), e.endsOf(e.other(p))), p.Gaps...)
		if p.HidesRDMA {
			gaps = append(gaps, wire.GapDevices)
		}
		if p.HidesSockets && (e.require == Any || e.best.LacksHandshake) {
			gaps = append(gaps, wire.GapNetdevs)
		}
		if gaps != nil {
			e.Add(fabric.Warning, wire.Missing(gaps...).In(p.Place()))
		}
	}
	if e.best.compute == reach.Unknown {
		e.explainUncertainRoles()
	}
	var aboutPair []cause.Cause
	for _, l := range e.best.lanes {
		if l.wire.Answer == reach.Unknown && !l.wire.Cause.Fix.IsZero() {
			aboutPair = append(aboutPair, l.wire.Cause)
		}
	}
	e.Fold(fabric.Warning, aboutPair)
}

// endsOf returns those of a process's ends that bear on the question.
func (j *judgement) endsOf(p *stack.Process) []wire.End {
	relevant := group.Where(p.Ifaces, func(i *stack.Iface) bool { return !i.Special && (i.Medium == wire.RDMA || j.require == Any) })
	return group.Map(relevant, func(i *stack.Iface) wire.End { return i.End })
}

// explainAssumptions names what any answer takes for granted.
func (e *explanation) explainAssumptions() {
	var assumed []cause.Cause
	for _, p := range e.sides() {
		assumed = append(assumed, e.assumedRoles(p)...)
		for _, c := range wire.Assumptions(e.endsOf(p)) {
			assumed = append(assumed, c.In(p.Place()))
		}
		doubtful := slices.ContainsFunc(p.Ifaces, func(i *stack.Iface) bool { return i.Medium == wire.Socket && i.Doubts != 0 })
		if e.stack == UCX && e.verdict == reach.Reachable && e.require != Any && (doubtful || p.HidesSockets) {
			assumed = append(assumed, cause.Assume(wire.GapNetdevs.Command, "%s adds no broken TCP lane on an interface that is not shown", p.Program).In(p.Place()))
		}
	}
	for _, opinion := range e.best.opinionsOnLanes() {
		assumed = append(assumed, opinion.Assumptions...)
	}
	if e.b.Host == nil && e.verdict == reach.Reachable {
		assumed = append(assumed, cause.Assume("", "it accepts %s and has a route back, which an address does not show", e.a.Name()).In(e.b.Place()))
	}
	for _, c := range assumed {
		e.Add(fabric.Info, c)
	}
}
