package pair

import (
	"slices"

	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
)

// portChoices returns settings that keep the stack off the paths that fail: as many
// compute ports as can work together, and the first pair that works alone.
func (j *judgement) portChoices() []stack.Change {
	if j.a.Confine(nil) == nil {
		return nil
	}
	if j.a.Failure != nil || j.b.Failure != nil {
		return []stack.Change{{j.withoutFailingPorts(j.a), j.withoutFailingPorts(j.b)}}
	}
	var working [][2]string
	traps, others := map[[2]string]bool{}, j.onePerDevice(j.b)
	for _, own := range j.onePerDevice(j.a) {
		for _, theirs := range others {
			if own.Medium != theirs.Medium {
				continue
			}
			there, back := j.a.Accepts(own, theirs).Answer == reach.Reachable, j.b.Accepts(theirs, own).Answer == reach.Reachable
			devices := [2]string{own.Name, theirs.Name}
			if there && back && j.onWire(stack.Path{Local: own, Remote: theirs}, true).Answer == reach.Reachable {
				working = append(working, devices)
			} else if there || back {
				traps[devices] = true
			}
		}
	}
	if working == nil {
		return nil
	}
	return []stack.Change{j.confine(compatiblePorts(working, traps)), j.confine([2][]string{{working[0][0]}, {working[0][1]}})}
}

func (j *judgement) confine(devices [2][]string) (c stack.Change) {
	for i, p := range j.sides() {
		c[i] = p.Confine(slices.SortedFunc(slices.Values(devices[i]), hostlist.Compare))
	}
	return c
}

// withoutFailingPorts keeps a stack that does not start to the compute ports with which it does.
func (j *judgement) withoutFailingPorts(p *stack.Process) stack.Env {
	if p.Failure == nil {
		return nil
	}
	names := ports.Names(j.computePorts(p))
	names = names[:min(len(names), stack.MostPorts)]
	if p.Failure.At[0].Name != "" {
		names = group.Where(names, func(name string) bool {
			alone := p.With(p.Confine([]string{name}))
			return alone != nil && alone.Has(wire.RDMA)
		})
	}
	if len(names) == 0 {
		return nil
	}
	return p.Confine(names)
}

func (j *judgement) onePerDevice(p *stack.Process) []*stack.Iface {
	usable := group.Where(p.Ifaces, func(i *stack.Iface) bool {
		return (i.Carries(wire.RDMA) && j.isCompute(i)) || (j.require == Any && i.Carries(wire.Socket))
	})
	devices := group.By(usable, func(i *stack.Iface) string { return i.Name })
	return group.Map(devices[:min(len(devices), stack.MostPorts)], func(own []*stack.Iface) *stack.Iface { return own[0] })
}

// compatiblePorts grows a set of working pairs from each in turn, never letting
// in two ports that the stack would pair and the wire would not, and keeps the largest.
func compatiblePorts(working [][2]string, traps map[[2]string]bool) (best [2][]string) {
	for start := range min(len(working), stack.MostMoves*stack.MostMoves) {
		var chosen [2][]string
		for _, pair := range slices.Concat(working[start:], working[:start]) {
			clashes := slices.ContainsFunc(chosen[0], func(own string) bool { return own == pair[0] || traps[[2]string{own, pair[1]}] }) ||
				slices.ContainsFunc(chosen[1], func(theirs string) bool { return theirs == pair[1] || traps[[2]string{pair[0], theirs}] })
			if !clashes {
				chosen = [2][]string{append(chosen[0], pair[0]), append(chosen[1], pair[1])}
			}
		}
		if len(chosen[0]) > len(best[0]) {
			best = chosen
		}
	}
	return best
}
