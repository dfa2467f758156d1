package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/words"
)

// candidates returns the remedies that ask the same of both hosts: all at once, and each alone.
func (q *analysis) candidates() (each []map[string]string) {
	join := func(into, more map[string]string) bool {
		for name, value := range more {
			if cmp.Or(into[name], value) != value {
				return false
			}
		}
		maps.Copy(into, more)
		return true
	}
	all := map[string]string{}
	for _, remedy := range q.remedies {
		env := map[string]string{}
		if remedy == nil || !join(env, remedy.A) || !join(env, remedy.B) || len(env) == 0 {
			continue
		}
		if !slices.ContainsFunc(each, func(earlier map[string]string) bool { return maps.Equal(earlier, env) }) {
			each = append(each, env)
			join(all, env)
		}
	}
	if len(each) > 1 && !slices.ContainsFunc(each, func(env map[string]string) bool { return maps.Equal(all, env) }) {
		each = append(each, all)
	}
	return each
}

// forbidsRDMA reports whether some settings would keep a host's process off RDMA.
func (q *analysis) forbidsRDMA(env stack.Env) bool {
	changed := q.process(0).With(env)
	return changed == nil || !changed.AllowsRDMA
}

// offerSettings simulates each candidate on the whole fleet, and offers the one under which most hosts work together.
func (q *analysis) offerSettings() map[string]string {
	// Each simulation asks for about as many verdicts as the first.
	const mostVerdicts = 20_000
	candidates, none := q.candidates(), make([]bool, len(q.members))
	if len(candidates) == 0 {
		return map[string]string{}
	}
	// The finding states these numbers, so no cell is spared.
	q.quick = false
	now := len(q.newPool(none, q.merit).takeLargest())
	best, most, lanes := map[string]string{}, now, ""
	for _, env := range candidates[:min(len(candidates), max(mostVerdicts/max(q.Asked(), 1), 1))] {
		options := q.options
		options.Progress, options.Setup.Process.Env = nil, stack.Env(options.Setup.Process.Env).And(env)
		// Settings may not turn a demand for RDMA into none.
		if options.Pair.Require == pair.Default && len(q.census.rails) > 0 && q.forbidsRDMA(env) {
			options.Pair.Require = pair.RDMA
		}
		tried, err := q.judge(options)
		if err != nil {
			continue
		}
		tried.quick = false
		set := tried.newPool(none, q.merit).takeLargest()
		// Where all work already, the remedy was for idle rails.
		if len(set) > max(most, 1) || (len(set) == len(q.members) && len(best) == 0) {
			best, most = env, len(set)
			lanes = tried.diagnose(set[0], set[len(set)-1], pair.Diagnose).Summary
		}
	}
	if len(best) > 0 {
		export := "On every host:\n  " + words.Export(best)
		q.remark(fabric.Info, fabric.FleetSettings, fmt.Sprintf("With these settings the simulation has %s of %s working together, against %s now. For example, %s.",
			thousands(most), count(len(q.members), "host"), thousands(now), lanes), export)
	}
	return best
}
