package pair

import (
	"slices"

	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
)

// A judgement is two processes put to one question.
type judgement struct {
	stack   Stack
	a, b    *stack.Process
	ignored []cause.Entry
	options Options
	// require is never Default.
	require Requirement

	// best takes every unknown fact to be favourable, and worst none. The verdict
	// is theirs if they agree. They are one if nothing that matters is unknown.
	best, worst       *outcome
	verdict, connects reach.Answer
	// witness is a route that was not direct under other settings, and is tried before all others.
	witness *stack.Route

	// opinions remembers the wire's on RDMA ends, which a port's transports share.
	opinions map[[2]wire.End]wire.Opinion
}

// A lane is one that the stack chose, with the wire's opinion.
type lane struct {
	stack.Lane
	wire wire.Opinion
}

// An outcome is what happens under one reading of the unknown facts.
type outcome struct {
	stack.Choice
	lanes []lane
	// arp holds each side's opinion on its adapters that share a subnet.
	arp []wire.Opinion
	// slow holds the lanes that would have to be RDMA and are not.
	slow []lane
	// wire is no if a lane is stopped, and unknown if one may be. compute says whether they use the right ports.
	wire, compute reach.Answer
	// routing is nil unless the question is about GPU memory.
	routing *routing
}

func (o *outcome) works(hopeful bool) bool {
	answer := o.wire.Worse(o.compute)
	return o.Connects && len(o.slow) == 0 && (answer == reach.Reachable || (hopeful && answer == reach.Unknown))
}

func judge(a, b *Side, options Options) *judgement {
	j := &judgement{stack: a.stack, ignored: slices.Concat(a.ignored, b.ignored), options: options}
	return j.between(a.process, b.process)
}

// between judges two processes as j's stack and options say.
func (j judgement) between(a, b *stack.Process) *judgement {
	j.require, j.opinions = j.options.Require, nil
	j.a, j.b = a.Meet(b, j.question())
	switch {
	case j.require != Default:
	case j.stack == Verbs, !j.oneMachine() && (mayHavePorts(j.a) || mayHavePorts(j.b)) && j.a.AllowsRDMA && j.b.AllowsRDMA:
		j.require = RDMA
	default:
		j.require = Any
	}
	j.decide()
	return &j
}

func (j *judgement) question() stack.Question {
	return stack.Question{RDMA: j.require != Any, GDA: j.require == GDA, ErrorMode: j.options.ErrorMode}
}

func hasPorts(p *stack.Process) bool { return p.Host != nil && len(p.Host.Ports) > 0 }

func mayHavePorts(p *stack.Process) bool { return hasPorts(p) || p.MayHave(wire.RDMA) }

func (j *judgement) oneMachine() bool { return j.b.Beside || wire.OneMachine(j.a.Host, j.b.Host) }

// sides returns the processes whose host is known.
func (j *judgement) sides() []*stack.Process {
	if j.b.Host == nil {
		return []*stack.Process{j.a}
	}
	return []*stack.Process{j.a, j.b}
}

func (j *judgement) other(p *stack.Process) *stack.Process {
	if p == j.a {
		return j.b
	}
	return j.a
}

func (j *judgement) decide() {
	j.worst = j.play(false)
	if j.best = j.worst; j.worst.Undecided {
		j.best = j.play(true)
	}
	// Devices that the facts do not show can make a no unknown.
	mayWork, moreSockets := j.mayGain(wire.RDMA) || (j.best.MayConnect && !j.best.Connects), j.mayGain(wire.Socket)
	lacksLane := !j.best.Connects || len(j.best.slow) > 0
	socketHelps := moreSockets && (j.require == Any || j.best.LacksHandshake)
	// If the hidden devices are none, RDMA is not required after all.
	socketWillDo := j.options.Require == Default && j.best.Connects && !hasPorts(j.a) && j.b.Host != nil && !hasPorts(j.b)
	j.connects = agreement(j.best.Connects || mayWork || moreSockets, j.worst.Connects)
	j.verdict = agreement(j.best.works(true) || (mayWork && j.best.Meets != reach.Unreachable) || (lacksLane && (socketHelps || socketWillDo)), j.worst.works(false))
}

func agreement(atBest, atWorst bool) reach.Answer {
	switch {
	case atBest != atWorst:
		return reach.Unknown
	case atBest:
		return reach.Reachable
	}
	return reach.Unreachable
}

// mayGain reports whether devices that are not shown could give both sides a medium.
func (j *judgement) mayGain(medium wire.Medium) bool {
	return (j.a.Hides(medium) || j.b.Hides(medium)) && j.a.MayHave(medium) && j.b.MayHave(medium)
}

// play has the stack choose its lanes, and puts them to the wire.
func (j *judgement) play(hopeful bool) *outcome {
	o := &outcome{Choice: j.a.Choose(j.b, j.question(), hopeful)}
	o.wire = o.Meets
	for _, chosen := range o.Lanes {
		// The handshake and keepalive send only small messages.
		l := lane{chosen, j.onWire(chosen.Path, chosen.Data)}
		// A socket beside RDMA lanes is a warning, and so is doubt about it.
		if l.wire.Answer == reach.Unreachable || j.require == Any || l.Local.Medium != wire.Socket {
			o.wire = o.wire.Worse(l.wire.Answer)
		}
		if j.require != Any && l.Lead && l.Local.Medium != wire.RDMA && l.Local.Medium != wire.NVLink {
			o.slow = append(o.slow, l)
		}
		o.lanes = append(o.lanes, l)
	}
	for i := 0; i < len(j.sides()) && !j.oneMachine(); i++ {
		own := group.Where(o.lanes, func(l lane) bool { return l.Local.Process == j.sides()[i] && l.Local.Port != nil })
		arp := wire.SharedSubnet(group.Map(own, func(l lane) wire.End { return l.Local.End }))
		if o.AnyOne && arp.Answer == reach.Unreachable {
			// One adapter alone may work.
			arp = wire.Opinion{Answer: reach.Reachable, Suspicions: []cause.Cause{arp.Cause}}
		}
		o.arp, o.wire = append(o.arp, arp), o.wire.Worse(arp.Answer)
	}
	if o.compute = reach.Reachable; j.require != Any && o.Connects {
		o.compute = j.onComputeFabric(o, hopeful)
	}
	if o.works(true) {
		// Routes cost as much as many pairs of hosts, and cannot turn a no into a yes.
		j.addRoutes(o, hopeful)
	}
	return o
}

// onWire returns the wire's opinion on a path.
func (j *judgement) onWire(path stack.Path, large bool) wire.Opinion {
	if !path.Local.Medium.IsNetwork() {
		// Where no network is in the way, the stack's own check is right about what it compares.
		if own := path.Local.Process.Accepts(path.Local, path.Remote); own.Answer != reach.Reachable {
			return own
		}
	}
	// The opinion holds for both directions, and reads best with A first.
	if path.Local.Process != j.a {
		path.Local, path.Remote = path.Remote, path.Local
	}
	if path.Local.Medium != wire.RDMA {
		return wire.Between(path.Local.End, path.Remote.End)
	}
	ends := [2]wire.End{path.Local.End, path.Remote.End}
	opinion, remembered := j.opinions[ends]
	if !remembered {
		if j.opinions == nil {
			j.opinions = map[[2]wire.End]wire.Opinion{}
		}
		opinion = wire.Between(ends[0], ends[1])
		j.opinions[ends] = opinion
	}
	if large {
		return stack.WithMTU(opinion, path.Local, path.Remote)
	}
	return opinion
}

// opinionsOnLanes returns the wire's on the lanes of an outcome, each alone and all together.
func (o *outcome) opinionsOnLanes() []wire.Opinion {
	return append(group.Map(o.lanes, func(l lane) wire.Opinion { return l.wire }), o.arp...)
}

func (j *judgement) suspicions() (causes []cause.Cause) {
	for _, opinion := range j.worst.opinionsOnLanes() {
		causes = append(causes, opinion.Suspicions...)
	}
	return causes
}

// rdmaFails reports whether RDMA was wanted and the stack has no lanes on it.
func (j *judgement) rdmaFails() bool {
	return j.require != Any && (!j.best.Connects || len(j.best.slow) > 0)
}
