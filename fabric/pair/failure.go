package pair

import (
	"cmp"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
)

// explainFailure finds the root causes of a no.
func (e *explanation) explainFailure() {
	switch {
	case e.explainFailedStart():
	case e.rdmaFails():
		e.explainNoRDMA(fabric.Error)
		e.explainFallback(fabric.Error)
	case !e.best.Connects:
		e.explainNoTransport()
	case e.best.compute == reach.Unreachable:
		e.explainLostFabric(fabric.Error)
	default:
		e.explainStoppedLanes()
	}
	for i := 0; e.best.Connects && i < len(e.sides()); i++ {
		if e.explainOtherPorts(e.sides()[i]); !e.rdmaFails() && e.best.compute != reach.Unreachable {
			// A lost rail may be why the stack paired the others differently.
			e.explainLostRails(e.sides()[i])
		}
	}
}

// explainFailedStart reports what stops the stack before it looks at any path.
func (e *explanation) explainFailedStart() (found bool) {
	for _, c := range []*cause.Cause{e.a.Failure, e.b.Failure, e.best.Obstacle} {
		if c != nil {
			found = true
			e.Add(fabric.Error, *c)
		}
	}
	return found
}

func (e *explanation) explainNoRDMA(severity fabric.Severity) {
	lacking := group.Where([]*stack.Process{e.a, e.b}, func(p *stack.Process) bool { return !p.MayHave(wire.RDMA) })
	for _, p := range lacking {
		p.ExplainLack(&e.List, severity, wire.RDMA)
	}
	if lacking != nil {
		return
	}
	// If the compute ports are down, it does not matter why the others fail too.
	if slices.ContainsFunc(e.sides(), func(p *stack.Process) bool {
		return e.wantedRails(p) != nil && p.Has(wire.RDMA) && !slices.ContainsFunc(p.Ifaces, e.isCompute)
	}) && e.b.Host != nil {
		e.explainLostFabric(severity)
		return
	}
	if !e.explainRefusals(severity, "RDMA transport", func(i *stack.Iface) bool { return i.Carries(wire.RDMA) }) {
		e.explainUnusedRDMA(severity)
	}
	// One of the ports that the stack leaves out may be the one that was meant.
	for _, p := range e.sides() {
		p.AddSkips(&e.List, fabric.Warning, group.Where(p.Skips, func(s stack.Skip) bool { return e.purpose(p, s.Port).Role == ports.Compute }))
	}
}

// explainRefusals names why the stack refuses every path of a direction between some interfaces, if it does.
func (e *explanation) explainRefusals(severity fabric.Severity, kind string, wanted func(*stack.Iface) bool) (found bool) {
	paths := group.Where(e.paths, func(p path) bool { return wanted(p.Local) && wanted(p.Remote) })
	if paths == nil {
		transports := func(p *stack.Process) string {
			return cmp.Or(words.List(group.Distinct(group.Map(group.Where(p.Ifaces, wanted), func(i *stack.Iface) string { return i.Transport.String() }))), "none")
		}
		own, theirs := transports(e.a), transports(e.b)
		e.Add(severity, e.ofBoth(fabric.TransportNotAvailable, "they have no %s in common: %s has %s, and %s has %s", kind, e.a.Name(), own, e.b.Name(), theirs).
			Differing("transports", own, theirs))
		return true
	}
	directions := group.By(paths, func(p path) *stack.Process { return p.Local.Process })
	i := slices.IndexFunc(directions, func(paths []path) bool {
		return !slices.ContainsFunc(paths, func(p path) bool { return p.own.Answer != reach.Unreachable })
	})
	if i < 0 {
		return false
	}
	best := slices.Max(group.Map(directions[i], e.likelihood))
	meant := group.Where(directions[i], func(p path) bool { return e.likelihood(p) == best })
	e.Fold(severity, group.Map(meant, path.refusal))
	if p := meant[0]; p.wire.Answer == reach.Reachable && len(p.wire.Suspicions) == 0 {
		e.Add(fabric.Info, cause.New(fabric.UCXRefusesWorkingPath, "the refusal is %s's alone: by the kernel's rules %v and %v can talk, and other verbs programs may work",
			e.a.Program, p.Local.End, p.Remote.End).Across(p.Local.Place(), p.Remote.Place()))
	}
	return true
}

func (p path) refusal() cause.Cause { return stack.Refusal(p.Path, p.own, p.wire) }

// likelihood is highest for the refused paths that were meant to work: those that
// pass most checks, and among them those between compute ports, and like-named ones.
func (j *judgement) likelihood(p path) int {
	switch code := p.own.Cause.Code; {
	case p.wire.Cause.Code == fabric.LinkLayerMismatch, code == fabric.LinkLayerMismatch, code == fabric.DifferentHost:
		return 1
	case code == fabric.TransportNotAvailable:
		return 0
	}
	rank := 2
	if p.Local.Name == p.Remote.Name {
		rank++
	}
	if p.wire.Answer == reach.Reachable {
		rank += 2
	}
	if j.isRail(p.Path) {
		rank += 4
	}
	return rank
}

// explainUnusedRDMA covers an RDMA path that the stack accepts and still does not use.
func (e *explanation) explainUnusedRDMA(severity fabric.Severity) {
	if !e.best.Connects {
		e.explainInOwnWords(severity)
		return
	}
	switch l := slices.Concat(e.best.slow, e.best.lanes)[0]; {
	case l.Local.Medium == wire.Socket:
	case l.wire.Answer == reach.Unreachable:
		e.Add(severity, l.wire.Cause)
	default:
		e.Add(severity, e.ofBoth(fabric.TransportNotAvailable, "RDMA is possible, but %s prefers %v", e.a.Program, l.Local.Transport).Fixf("Leave it out of UCX_TLS."))
	}
}

func (e *explanation) explainInOwnWords(severity fabric.Severity) {
	if e.best.Account != nil {
		e.Add(severity, *e.best.Account)
	}
}

func (e *explanation) explainFallback(severity fabric.Severity) {
	lanes := e.best.slow
	if e.require == Any {
		lanes = e.best.lanes
	}
	i := slices.IndexFunc(lanes, func(l lane) bool { return l.Local.Medium == wire.Socket })
	if i < 0 || !e.best.Connects {
		return
	}
	local, remote := lanes[i].Local, lanes[i].Remote
	c := cause.New(fabric.TCPFallback, "%s would say nothing and send the data over TCP, from %v to %v", e.a.Program, local.End, remote.End).Across(local.Place(), remote.Place())
	if e.Errors() == nil && severity == fabric.Error {
		c.Message = cause.Textf("%v. It accepts an RDMA path too, but none that can do all that tcp does", c.Message)
	}
	e.Add(severity, c)
}

// explainNoTransport covers a failure where RDMA is not required.
func (e *explanation) explainNoTransport() {
	// Between two machines shared memory is the cause only if the settings allow nothing else.
	needsNetwork := !e.oneMachine() && !slices.ContainsFunc(e.sides(), func(p *stack.Process) bool { return !p.AllowsSockets && !p.AllowsRDMA })
	for _, p := range e.sides() {
		if len(p.Ifaces) == 0 || (needsNetwork && !p.MayHave(wire.RDMA) && !p.MayHave(wire.Socket)) {
			p.ExplainLack(&e.List, fabric.Error, wire.Socket)
		}
	}
	useful := func(i *stack.Iface) bool {
		return !i.Auxiliary && i.Carries(i.Medium) && (!needsNetwork || i.Medium.IsNetwork())
	}
	if len(e.Entries) == 0 && !e.explainRefusals(fabric.Error, "transport", useful) {
		e.explainInOwnWords(fabric.Error)
	}
}

func (e *explanation) explainStoppedLanes() {
	var causes []cause.Cause
	for i, opinion := range e.best.opinionsOnLanes() {
		if opinion.Answer != reach.Unreachable {
			continue
		}
		c := opinion.Cause
		if i < len(e.best.lanes) && e.best.lanes[i].Local.Transport == reach.RCGDA {
			if e.require == GDA {
				continue // The stack explains it, for each pair of GPUs.
			}
			c.Code, c.Message, c.Fix = fabric.GDAUnchecked, cause.Textf("rc_gda has a lane that the wire cannot carry (%s): %v", c.Code, c.Message), c.Remedy()
		}
		causes = append(causes, c)
	}
	e.Fold(fabric.Error, causes)
	for i := range e.Entries {
		e.Entries[i].Message = cause.Textf("%v. %s does not notice, and uses that path", e.Entries[i].Message, e.a.Program)
	}
}
