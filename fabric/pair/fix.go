package pair

import (
	"maps"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
)

// A fix is a change of settings, and the judgement that shows it to work.
type fix struct {
	change stack.Change
	*judgement
}

// worthwhile is the least gain in bandwidth for which a setting is changed.
const worthwhile = 1.05

// mostOpened bounds the devices that one search opens, so that hosts with thousands are still answered at once.
const mostOpened = 1 << 15

// searchFix looks for the smallest change of settings that gives the most working
// bandwidth. It tries each proposal with and without the user's own settings, and
// each of those with and without a choice of ports. Then it undoes what it can.
func (j *judgement) searchFix() *fix {
	working := j.verdict == reach.Reachable
	if (j.verdict == reach.Unknown && !j.best.Avoidable) || (working && (j.asksAboutGPUMemory() || len(j.idlePorts(j.a))+len(j.idlePorts(j.b)) == 0 || j.rails() == 0)) {
		return nil
	}
	var best *fix
	tries := mostOpened / (len(j.a.Host.Ports) + len(j.a.Host.Netdevs) + len(j.b.Host.Ports) + len(j.b.Host.Netdevs) + 1)
	consider := func(c stack.Change) *judgement {
		if tries--; tries < 0 || (best != nil && best.isFlawless()) {
			return nil
		}
		tried := j.under(c)
		if len(c[0])+len(c[1]) > 0 && j.accepts(tried) && (best == nil || tried.beats(best.judgement)) {
			best = &fix{c, tried}
		}
		return tried
	}
	bases := []stack.Change{{}}
	if reset := (stack.Change{j.a.Defaults(), j.b.Defaults()}); len(reset[0])+len(reset[1]) > 0 {
		bases = append(bases, reset)
	}
	for _, move := range append([]stack.Change{{}}, j.a.Propose(j.b, j.question())...) {
		for _, base := range bases {
			c := base.And(move)
			if tried := consider(c); tried != nil && (!tried.best.works(false) || !j.keepsToRails(tried)) {
				for _, choice := range tried.portChoices() {
					consider(c.And(choice))
				}
			}
		}
	}
	if best == nil || (working && best.worst.Bandwidth < worthwhile*j.worst.Bandwidth) {
		return nil
	}
	return j.minimise(best)
}

// under returns the judgement with changed settings, or nil if they are invalid.
func (j *judgement) under(c stack.Change) *judgement {
	a, b := j.a.With(c[0]), j.b.With(c[1])
	if a == nil || b == nil {
		return nil
	}
	// A fix may not lower the bar, nor settle for TCP where there are RDMA devices.
	again := *j
	again.witness = j.indirectRoute()
	if j.options.Require == Default && (j.require == RDMA || (!j.oneMachine() && (hasPorts(a) || hasPorts(b)))) {
		again.options.Require = RDMA
	}
	return again.between(a, b)
}

// accepts refuses a change that only silences the stack's check: one under which the wire has new doubts.
func (j *judgement) accepts(tried *judgement) bool {
	return tried != nil && tried.verdict == reach.Reachable && j.keepsToRails(tried) && !slices.ContainsFunc(tried.suspicions(), func(c cause.Cause) bool {
		doubtful := c.Code == fabric.LinkLocalGID || c.Code == fabric.RouteNotUsed || c.Code == fabric.DefaultRouteOnly
		// A doubtful path that is the stack's own choice is no setting's fault.
		return doubtful && (tried.a.PinsGID || tried.b.PinsGID) && !slices.ContainsFunc(j.suspicions(), c.Like)
	})
}

// keepsToRails refuses a change that gives a job ports which are not for it, or more fabrics than it works on now.
func (j *judgement) keepsToRails(tried *judgement) bool {
	if j.unlikeHosts() {
		return true
	}
	for i, p := range tried.sides() {
		before, used := j.sides()[i], tried.dataPorts(p)
		others := group.Where(used, func(port *ports.Port) bool { return j.purpose(before, port).Role != ports.Compute })
		if slices.ContainsFunc(others, func(port *ports.Port) bool { return isUnwanted(before, port) }) ||
			(others != nil && len(others) == len(used) && j.wantedRails(before) != nil) {
			return false
		}
		fabrics := func(used []*ports.Port) int { return len(group.Distinct(group.Map(used, (*ports.Port).Fabric))) }
		if pinned := slices.ContainsFunc(used, func(port *ports.Port) bool { return isUnwanted(before, port) }); pinned && j.verdict == reach.Reachable && fabrics(used) > fabrics(j.dataPorts(before)) {
			return false
		}
	}
	return true
}

// isFlawless reports whether every active compute port has a lane, so that no other settings can do better.
func (j *judgement) isFlawless() bool {
	return j.blemishes() == 0 && !slices.ContainsFunc(j.sides(), func(p *stack.Process) bool {
		used := j.portsInUse(p)
		return j.rails() == 0 || slices.ContainsFunc(j.computePorts(p), func(port *ports.Port) bool { return port.Active && !used[port] })
	})
}

func (j *judgement) beats(other *judgement) bool {
	own, theirs := j.worst.Bandwidth, other.worst.Bandwidth
	return own > worthwhile*theirs || (own*worthwhile > theirs && j.blemishes() < other.blemishes())
}

// blemishes counts the kinds of suspicion, and RoCE v1, which stops at the first router.
func (j *judgement) blemishes() int {
	count := len(group.By(j.suspicions(), func(c cause.Cause) fabric.Code { return c.Code }))
	if slices.ContainsFunc(j.worst.lanes, func(l lane) bool { return l.Local.LinkLayer == ibaddr.Ethernet && l.Local.RoCE != ibaddr.RoCEv2 }) {
		count++
	}
	return count
}

// minimise drops each setting that the result does not need, on both sides at once or else on one.
func (j *judgement) minimise(best *fix) *fix {
	goal := best.judgement
	for _, name := range slices.Sorted(maps.Keys(best.change[0].And(best.change[1]))) {
		for _, sides := range [][]int{{0, 1}, {0}, {1}} {
			smaller := best.change.And(stack.Change{})
			for _, i := range sides {
				delete(smaller[i], name)
			}
			if len(smaller[0])+len(smaller[1]) == len(best.change[0])+len(best.change[1]) {
				continue
			}
			if tried := j.under(smaller); j.accepts(tried) && !goal.beats(tried) {
				best = &fix{smaller, tried}
			}
		}
	}
	// Where both sides must change anyway, one line for the whole job is simpler.
	own, theirs := best.change[0], best.change[1]
	if both := own.And(theirs); len(own) > 0 && len(theirs) > 0 && !maps.Equal(own, theirs) && maps.Equal(both, theirs.And(own)) {
		if tried := j.under(stack.Change{both, both}); j.accepts(tried) && !goal.beats(tried) {
			return &fix{stack.Change{both, both}, tried}
		}
	}
	return best
}

// bypassed holds the faults that settings go around, and leave there.
var bypassed = []fabric.Code{
	fabric.NoRoute, fabric.OneWayRoute, fabric.RouteNotUsed, fabric.PortDown, fabric.NoSubnetManager, fabric.VLANMismatch,
	fabric.SameSubnetMultiNIC, fabric.GDAUnchecked,
}

// offer adds a fix, as lines to paste, to the cause that it answers.
func (e *explanation) offer(f *fix) {
	e.fix = f
	i := slices.IndexFunc(e.Entries, func(entry cause.Entry) bool { return entry.Severity == fabric.Error })
	if i < 0 {
		i = slices.IndexFunc(e.Entries, func(entry cause.Entry) bool {
			return entry.Code == fabric.IdleRail || (entry.Code == fabric.MissingFacts && entry.Between)
		})
	}
	if i < 0 {
		return
	}
	text := cause.Textf("With these settings the simulation %s:%s", f.describeResult(), e.exports(f.change))
	if forNCCL := e.exports(f.forNCCL()); forNCCL != "" && e.stack != NCCL {
		text = cause.Textf("%v\nFor NCCL (not simulated):%s", text, forNCCL)
	}
	if slices.Contains(bypassed, e.Entries[i].Code) {
		text = cause.Textf("%v\nTo mend the cause itself: %v", text, e.Entries[i].Remedy())
	}
	e.Entries[i].Fix = text
}

func (j *judgement) exports(c stack.Change) string {
	line := func(env stack.Env, where string) string {
		if len(env) == 0 {
			return ""
		}
		return "\n  " + words.Export(env) + "  # on " + where
	}
	if maps.Equal(c[0], c[1]) {
		return line(c[0], "both")
	}
	return line(c[0], words.ShellQuote(j.a.Name())) + line(c[1], words.ShellQuote(j.b.Name()))
}
