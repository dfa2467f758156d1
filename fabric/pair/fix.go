package pair

import (
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A change holds new settings for A and for B.
type change [2]map[string]string

func onBoth(name, value string) change { return change{{name: value}, {name: value}} }

func (c change) and(more change) change {
	var sum change
	for i := range sum {
		sum[i] = map[string]string{}
		maps.Copy(sum[i], c[i])
		maps.Copy(sum[i], more[i])
	}
	return sum
}

// A fix is a change, and the trial that shows it to work.
type fix struct {
	change
	*trial
}

// worthwhile is the least gain in bandwidth for which a setting is changed.
const worthwhile = 1.05

// searchFix looks for the smallest change of settings that gives the most working
// bandwidth. It tries each move with and without the user's own settings, and
// each of those with and without a choice of ports. Then it undoes what it can.
func (t *trial) searchFix() *fix {
	working := t.verdict == reach.Reachable
	if t.verdict == reach.Unknown || (working && len(t.idlePorts(t.a))+len(t.idlePorts(t.b)) == 0) {
		return nil
	}
	var best *fix
	consider := func(c change) *trial {
		tried := t.under(c)
		if t.accepts(tried) && (best == nil || tried.beats(best.trial)) {
			best = &fix{c, tried}
		}
		return tried
	}
	bases := []change{{}}
	if reset := t.defaults(); len(reset[0])+len(reset[1]) > 0 {
		bases = append(bases, reset)
	}
	for _, move := range t.moves() {
		for _, base := range bases {
			c := base.and(move)
			if tried := consider(c); tried != nil && !tried.best.works(false) {
				for _, ports := range tried.portChoices() {
					consider(c.and(ports))
				}
			}
		}
	}
	if best == nil || (working && best.bandwidth() < worthwhile*t.bandwidth()) {
		return nil
	}
	return t.minimise(best)
}

// under returns the trial with changed settings, or nil if they are invalid.
func (t *trial) under(c change) *trial {
	sides := [2]*Side{t.a, t.b}
	for i, s := range sides {
		if len(c[i]) > 0 {
			sides[i] = s.with(func(o *wireup.Options) { o.Env = change{o.Env}.and(change{c[i]})[0] })
		}
	}
	if sides[0] == nil || sides[1] == nil {
		return nil
	}
	// A fix may not lower the bar, nor settle for TCP where there are RDMA devices.
	options := t.options
	if options.Require == Default && (t.require == RDMA || (!t.oneMachine() && len(t.a.worker.Ports)+len(t.b.worker.Ports) > 0)) {
		options.Require = RDMA
	}
	return judge(sides[0], sides[1], options)
}

// accepts refuses a change that only silences UCX's check: one under which the wire has new doubts.
func (t *trial) accepts(tried *trial) bool {
	return tried != nil && tried.verdict == reach.Reachable && !slices.ContainsFunc(tried.suspicions(), func(n wire.Note) bool {
		doubtful := n.Code == fabric.LinkLocalGID || n.Code == fabric.RouteNotUsed || n.Code == fabric.DefaultRouteOnly
		return doubtful && !tried.choosesGIDsByDefault() && !slices.Contains(t.suspicions(), n)
	})
}

// choosesGIDsByDefault reports whether a doubtful path is UCX's own choice, which no setting is to blame for.
func (t *trial) choosesGIDsByDefault() bool {
	return !slices.ContainsFunc(t.sides(), func(s *Side) bool {
		return slices.ContainsFunc([]string{"UCX_IB_GID_INDEX", "UCX_IB_ROCE_SUBNETS", "UCX_IB_ROCE_REACHABILITY_MODE"}, func(name string) bool {
			value := s.worker.Env[name]
			return value != "" && value != defaultValues[strings.TrimPrefix(name, "UCX_")]
		})
	})
}

func (t *trial) beats(other *trial) bool {
	own, theirs := t.bandwidth(), other.bandwidth()
	return own > worthwhile*theirs || (own*worthwhile > theirs && t.blemishes() < other.blemishes())
}

// blemishes counts the kinds of suspicion, and RoCE v1, which stops at the first router.
func (t *trial) blemishes() int {
	count := len(groupBy(t.suspicions(), func(n wire.Note) fabric.Code { return n.Code }))
	if slices.ContainsFunc(t.worst.lanes, func(l lane) bool {
		return l.local.Port != nil && l.local.Port.LinkLayer == ibaddr.Ethernet && l.local.IB.Address.RoCEVersion() != ibaddr.RoCEv2
	}) {
		count++
	}
	return count
}

// minimise drops each setting that the result does not need, on both sides at once or else on one.
func (t *trial) minimise(best *fix) *fix {
	goal := best.trial
	for _, name := range slices.Sorted(maps.Keys(change{best.change[0]}.and(change{best.change[1]})[0])) {
		for _, sides := range [][]int{{0, 1}, {0}, {1}} {
			smaller := best.and(change{})
			for _, i := range sides {
				delete(smaller[i], name)
			}
			if len(smaller[0])+len(smaller[1]) == len(best.change[0])+len(best.change[1]) {
				continue
			}
			if tried := t.under(smaller); t.accepts(tried) && !goal.beats(tried) {
				best = &fix{smaller, tried}
			}
		}
	}
	return best
}

// defaultValues holds the default of each setting that can keep two hosts apart, by the end of its name.
var defaultValues = map[string]string{
	"TLS": "all", "NET_DEVICES": "all", "SHM_DEVICES": "all", "UNIFIED_MODE": "n", "MAX_COMPONENT_MDS": "16",
	"IB_GID_INDEX": "auto", "IB_SUBNET_PREFIX": "", "IB_ETH_PAUSE_ON": "y", "TCP_AF_PRIO": "inet,inet6", "TCP_BRIDGE_ENABLE": "n",
	"IB_ROCE_SUBNETS": "all", "IB_ROCE_REACHABILITY_MODE": "route", "IB_ROCE_LOCAL_SUBNET": "n", "IB_ROCE_SUBNET_PREFIX_LEN": "auto",
	"IB_PKEY": "auto", "IB_PATH_MTU": "default", "IB_FLID_ROUTE": "y", "RC_TM_ENABLE": "n", "RC_GDA_NUM_CHANNELS": "1",
	"IB_GDA_MAX_HCA_PER_GPU": "auto", "POSIX_USE_PROC_LINK": "y",
}

// defaults returns the change that undoes the user's own settings, also under a transport's prefix.
func (t *trial) defaults() change {
	reset := change{{}, {}}
	for i, s := range t.sides() {
		for name, value := range s.worker.Env {
			for known, usual := range defaultValues {
				level, rest, _ := strings.Cut(known, "_")
				narrower := (level == "IB" || level == "RC") && strings.HasSuffix(name, "_"+rest)
				if (name == "UCX_"+known || narrower) && value != usual {
					reset[i][name] = usual
				}
			}
		}
	}
	return reset
}

// offer puts a fix into the report: as data, and as lines to paste in the finding that it answers.
func (t *trial) offer(f *fix, r *Report) {
	c := f.and(change{})
	r.FixEnv, r.NCCLEnv = &Settings{c[0], c[1]}, ncclSettings(f.worst.lanes, f.a)
	text := "With these settings the simulation connects over " + f.describeLanes() + ":" + t.exports(r.FixEnv)
	if r.NCCLEnv != nil {
		text += "\nFor NCCL (not simulated):" + t.exports(r.NCCLEnv)
	}
	i := slices.IndexFunc(r.Findings, func(finding fabric.Finding) bool {
		return finding.Severity == fabric.Error || finding.Code == fabric.IdleRail
	})
	if i < 0 {
		return
	}
	// Settings go around these faults, and leave them there.
	if finding := r.Findings[i]; slices.Contains([]fabric.Code{
		fabric.NoRoute, fabric.OneWayRoute, fabric.RouteNotUsed, fabric.PortDown, fabric.NoSubnetManager, fabric.VLANMismatch,
		fabric.SameSubnetMultiNIC, fabric.GDAUnchecked,
	}, finding.Code) {
		text += "\nTo mend the cause itself: " + finding.Fix
	}
	r.Findings[i].Fix = text
}

func (t *trial) exports(settings *Settings) string {
	line := func(env map[string]string, where string) string {
		if len(env) == 0 {
			return ""
		}
		text := "\n  export"
		for _, name := range slices.Sorted(maps.Keys(env)) {
			text += " " + words.ShellQuote(name) + "=" + words.ShellQuote(env[name])
		}
		return text + "  # on " + where
	}
	if maps.Equal(settings.A, settings.B) {
		return line(settings.A, "both")
	}
	return line(settings.A, words.ShellQuote(t.a.name)) + line(settings.B, words.ShellQuote(t.b.name))
}
