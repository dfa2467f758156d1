package joblog

import (
	"cmp"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/reach"
)

// A judgement is a tally, with what follows from its causes together.
type judgement struct {
	tally
	settings map[string]string
	// hasHosts says that the hosts' facts were given too.
	hasHosts bool
	// shown holds the causes worth reporting, in the order in which they are.
	shown   []weighed
	verdict reach.Answer
}

// A weighed is a cause in the light of the others and of the settings.
type weighed struct {
	*cause
	kind     *kind
	severity fabric.Severity
	// order is its place among the causes as they first appeared.
	order int
	// explained says that a warning in the log tells why it happened.
	explained bool
}

func (w weighed) stack() *stack { return w.program.stack }

func (l *Log) judge() *judgement {
	j := &judgement{tally: l.tally, settings: l.settings()}
	j.causes, j.working = slices.Clone(j.causes), slices.Clone(j.working)
	j.concludeNCCL()
	var all []weighed
	for order, c := range j.causes {
		if k := j.meaning(c); k != nil && k.weight != note {
			all = append(all, weighed{cause: c, kind: k, severity: severityOf(k), order: order})
		}
	}
	j.promote(all)
	for _, w := range all {
		if w.kind == badCompletion {
			j.connect(w.stack(), toSomePeer, "")
		}
	}
	j.verdict = j.decide(all)
	for _, w := range all {
		idle := w.kind.weight == hint && w.severity != fabric.Error && j.connected != noConnection && j.verdict == reach.Reachable
		if !idle && !slices.ContainsFunc(all, w.isCoveredBy) {
			j.shown = append(j.shown, w)
		}
	}
	// What a host lacks comes before the failure that it leads to.
	rank := func(w weighed) int {
		return slices.Index([]bool{w.kind.explains != 0, w.kind.namesCause(), true}, true)
	}
	slices.SortStableFunc(j.shown, func(a, b weighed) int { return cmp.Or(rank(a)-rank(b), b.count-a.count) })
	return j
}

func severityOf(k *kind) fabric.Severity {
	if k.weight >= harm || k.weight == degraded {
		return fabric.Error
	}
	return fabric.Warning
}

func (k *kind) namesCause() bool {
	return k.code != fabric.MissingFacts && k.code != fabric.UnexplainedError
}

// meaning returns a cause's kind under the job's settings, or nil if it turned out harmless.
func (j *judgement) meaning(c *cause) *kind {
	// A rank that sets the index otherwise than the rest still sets it.
	index := cmp.Or(j.settings[c.program.stack.gidIndex], j.logged[c.program.stack.gidIndex])
	switch {
	case c.kind == emptyGIDSlot && index == c.detail:
		return pinnedGIDSlot
	case c.kind == gidGone && leadingDigits(index) != "":
		return pinnedGID
	case c.kind == tcpFallback && !allowsRDMA(j.settings["UCX_TLS"]):
		return tcpAsked
	case (c.kind == ncclSockets || c.kind == ncclSocketsChosen) && (j.settings["NCCL_IB_DISABLE"] == "1" || j.settings["NCCL_NET"] == "Socket"):
		return ncclSocketsAsked
	case c.kind == linkDown && j.cameUp(c):
		return nil
	case c.kind == cannotOpen && j.find(outOfDoorbells) != nil:
		return nil
	}
	return c.kind
}

// promote makes errors of the warnings that explain a failure which has no other reason.
func (j *judgement) promote(all []weighed) {
	for i := range all {
		w := &all[i]
		hasOwnReason := func(other weighed) bool {
			return other.kind.weight == fatal && other.kind.needs == 0 && other.kind.vagueness == exact && other.stack().bearsOn(w.stack())
		}
		if w.kind.explains == 0 || slices.ContainsFunc(all, hasOwnReason) || w.stack() == ucxStack && !allowsRDMA(j.settings["UCX_TLS"]) {
			continue
		}
		for k := range all {
			if failure := &all[k]; j.canExplain(*w, *failure) && !slices.ContainsFunc(all, failure.isCoveredBy) {
				w.severity, failure.explained = fabric.Error, true
			}
		}
	}
}

func (j *judgement) canExplain(warning, failure weighed) bool {
	if failure.kind.needs&warning.kind.explains == 0 || !failure.stack().bearsOn(warning.stack()) {
		return false
	}
	if warning.kind != portEvent && warning.kind != gidChanged {
		return true
	}
	// An event on one rail does not explain errors on another.
	had, failed := j.adapters(warning.cause), j.adapters(failure.cause)
	return len(had) == 0 || len(failed) == 0 || slices.ContainsFunc(had, func(name string) bool { return slices.Contains(failed, name) })
}

// adapters returns the devices of a cause without their ports.
func (j *judgement) adapters(c *cause) []string {
	names := j.devices.pick(c.devices)
	for i := range names {
		names[i], _ = cutByte(names[i], ':')
	}
	return names
}

func (j *judgement) decide(all []weighed) reach.Answer {
	verdict := reach.Reachable
	if j.connected == noConnection {
		verdict = reach.Unknown
	}
	for _, w := range all {
		// On a connection that had worked, the statuses that follow an error are no failure to connect.
		followsBreak := w.kind.vagueness >= echo && slices.ContainsFunc(all, func(other weighed) bool {
			return (other.kind == lostPeer || other.kind == badCompletion) && w.isCoveredBy(other)
		})
		// One library's connections say nothing of another's.
		alone := w.stack() != anyStack && !slices.Contains(j.working, w.stack())
		switch weight := w.kind.weight; {
		case followsBreak:
		case weight == fatal:
			return reach.Unreachable
		case weight == halt, weight == doubt, alone && (weight == harm || weight == suspect):
			verdict = reach.Unknown
		}
	}
	return verdict
}

// isCoveredBy reports whether another cause says better what this one says.
func (w weighed) isCoveredBy(other weighed) bool {
	mine, theirs := w.kind, other.kind
	if theirs.vagueness >= mine.vagueness || !w.stack().bearsOn(other.stack()) || theirs.weight == degraded ||
		theirs.weight < doubt && (other.severity != fabric.Error || mine.vagueness < unknown) {
		return false
	}
	switch mine.vagueness {
	case general:
		return mine.code == theirs.code && theirs.weight >= mine.weight && theirs.namesCause()
	case secondary, unknown, foreign:
		// An error that came first may be why the other happened.
		return theirs.namesCause() || other.order < w.order
	}
	return true
}

// find returns the first cause of a kind, or nil.
func (j *judgement) find(k *kind) *cause {
	if i := slices.IndexFunc(j.causes, func(c *cause) bool { return c.kind == k }); i >= 0 {
		return j.causes[i]
	}
	return nil
}

func (j *judgement) precedes(a, b *cause) bool {
	return slices.Index(j.causes, a) < slices.Index(j.causes, b)
}

// conclude adds a cause for which the lines of a note are the evidence.
func (j *judgement) conclude(k *kind, evidence *cause) {
	c := *evidence
	c.kind = k
	j.causes = append(j.causes, &c)
}

// without returns the cause as it is on the hosts that lack the other, or nil if there are none.
func (c *cause) without(other *cause) *cause {
	if c == nil || other == nil {
		return c
	}
	rest := *c
	rest.hosts = slices.Clone(c.hosts)
	for i := range min(len(rest.hosts), len(other.hosts)) {
		rest.hosts[i] &^= other.hosts[i]
	}
	if rest.hosts.count() == 0 {
		return nil
	}
	return &rest
}
