package wireup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup/address"
)

// A Step is one choice of a pair for a role. A multi-rail role takes many.
type Step struct {
	Role Role
	// Purpose tells the runs of one role apart: "CUDA memory".
	Purpose string
	// Winner is nil if there was no candidate.
	Winner *Candidate
	// Lane is the index of the lane that the winner became, or -1.
	Lane int
	// Discarded says why a winner did not become a lane.
	Discarded string
	// RunnersUp could have done the job. They are in the order of their scores.
	RunnersUp []Candidate
	Dropped   []Candidate
}

// A Candidate is a pair as a step saw it. If the local resource was dropped
// whatever the peer has, Remote is nil.
type Candidate struct {
	Pair
	Score float64
	// Verdict is [reach.NotChecked] if it was dropped before its reachability mattered.
	Verdict reach.Verdict

	drop       drop
	lacks      capability
	peerLacks  address.Flags
	peerNeeded bool // all of peerLacks, not just one
}

type drop uint8

const (
	notDropped drop = iota
	dropLocal
	dropAlternatives
	dropEarlierMemory
	dropNoEntry
	dropRemote
	dropFull
	dropVerdict
	dropLocalUsed
	dropRemoteUsed
	dropElsewhere
)

// Why says why the candidate was dropped. It is empty if it was not.
func (c Candidate) Why() string {
	switch c.drop {
	case dropLocal:
		return c.lacks.lack()
	case dropAlternatives:
		return "no zero-copy get or put"
	case dropEarlierMemory:
		return "it has had its turn, for an earlier memory type"
	case dropNoEntry:
		return "the peer does not have this transport"
	case dropRemote:
		separator := " or "
		if c.peerNeeded {
			separator = ", "
		}
		return "the peer's interface lacks " + strings.Join(c.peerLacks.Names(), separator)
	case dropFull:
		return "the endpoint has no room for another lane"
	case dropLocalUsed:
		return "all paths of the local device are in use"
	case dropRemoteUsed:
		return "all paths of the peer's device are in use"
	case dropElsewhere:
		return "another step of this role covers its devices or memory domain"
	}
	return c.Verdict.Why()
}

// PathsTaken reports whether the candidate was dropped only because earlier
// steps have used all paths of one of its devices.
func (c Candidate) PathsTaken() bool { return c.drop == dropLocalUsed || c.drop == dropRemoteUsed }

// explain sorts every resource and link into winner, runners-up and dropped.
func (s *selector) explain(j *job, candidates []*link, best *link) Step {
	step := Step{Role: j.role, Purpose: j.purpose, Lane: -1}
	if best != nil {
		step.Winner = &Candidate{Pair: s.pair(best), Score: best.score, Verdict: s.verdict(best)}
	}
	if s.trace != nil && s.trace.winnersOnly {
		return step
	}
	links := s.links
	for _, r := range s.worker.active {
		n := 0
		for n < len(links) && links[n].local == r {
			n++
		}
		if whole := dropResource(j, r, n); whole.drop != notDropped {
			step.Dropped, links = append(step.Dropped, whole), links[n:]
			continue
		}
		for i := range links[:n] {
			// The candidates are in the order of the links.
			if l := &links[i]; len(candidates) == 0 || candidates[0] != l {
				step.Dropped = append(step.Dropped, s.dropLink(j, l))
			} else if candidates = candidates[1:]; l != best {
				step.RunnersUp = append(step.RunnersUp, Candidate{Pair: s.pair(l), Score: l.score, Verdict: reach.Verdict{Reason: reach.OK}})
			}
		}
		links = links[n:]
	}
	slices.SortStableFunc(step.RunnersUp, func(a, b Candidate) int { return compareScores(b.Score, a.Score) })
	return step
}

func dropResource(j *job, r *Resource, links int) Candidate {
	c, can := Candidate{Pair: Pair{Local: r, Entry: -1}}, r.Attributes.can
	switch {
	case !can.has(j.local):
		c.drop, c.lacks = dropLocal, (j.local &^ can).lowest()
	case can&j.localNot != 0:
		c.drop = dropEarlierMemory
	case !j.suitsLocal(can):
		c.drop = dropAlternatives
	case links == 0:
		c.drop = dropNoEntry
	}
	return c
}

func (s *selector) dropLink(j *job, l *link) Candidate {
	c := Candidate{Pair: s.pair(l)}
	if !j.suitsRemote(l.remote.Flags) {
		missing := j.remote &^ l.remote.Flags
		c.drop, c.peerLacks, c.peerNeeded = dropRemote, cmp.Or(missing, j.remoteAny), missing != 0
		return c
	}
	switch c.Verdict = s.verdict(l); {
	case c.Verdict.Reason != reach.OK:
		c.drop = dropVerdict
	case s.isFull(j.role) && !s.isLane(l):
		c.drop = dropFull
	case s.localUses[l.local.DeviceIndex].retired:
		c.drop = dropLocalUsed
	case s.remoteUses[l.remote.Device].retired:
		c.drop = dropRemoteUsed
	default:
		c.drop = dropElsewhere
	}
	return c
}

// A tracer collects steps. Its methods do nothing on a nil tracer.
type tracer struct {
	steps       []Step
	winnersOnly bool
}

func (t *tracer) last() int {
	if t == nil {
		return 0
	}
	return len(t.steps) - 1
}

func (t *tracer) place(step, lane int) {
	if t != nil {
		t.steps[step].Lane = lane
	}
}

func (t *tracer) discard(step int, why string) {
	if t != nil {
		t.steps[step].Discarded = why
	}
}

// restart marks the steps so far as part of a search that failed.
func (t *tracer) restart() {
	for i := 0; t != nil && i < len(t.steps); i++ {
		t.steps[i].Lane = -1
		t.steps[i].Discarded = "the scalable transports alone were not enough, so the search began again"
	}
}

// A Refusal is one reason, and the candidates that were dropped for it.
type Refusal struct {
	Why        string
	Candidates []Candidate
}

// Refusals groups dropped candidates by their reasons, in order of first appearance.
func Refusals(dropped []Candidate) []Refusal {
	var refusals []Refusal
	places := map[string]int{}
	for _, c := range dropped {
		why := c.Why()
		place, seen := places[why]
		if !seen {
			place, places[why] = len(refusals), len(refusals)
			refusals = append(refusals, Refusal{Why: why})
		}
		refusals[place].Candidates = append(refusals[place].Candidates, c)
	}
	return refusals
}

// Who names every candidate, briefly: "rc_mlx5, ud_mlx5 on mlx5_0:1, mlx5_1:1 and tcp on eth0".
func (r Refusal) Who() string {
	var byPlace, byTransports groups
	for _, c := range r.Candidates {
		byPlace.add(c.devices(), c.Local.Transport.String())
	}
	for _, place := range byPlace.keys {
		byTransports.add(strings.Join(byPlace.members[place], ", "), place)
	}
	parts := make([]string, len(byTransports.keys))
	for i, transports := range byTransports.keys {
		parts[i] = transports + " on " + strings.Join(byTransports.members[transports], ", ")
	}
	return strings.Join(parts, " and ")
}

// groups keeps its keys in order of first appearance.
type groups struct {
	keys    []string
	members map[string][]string
}

func (g *groups) add(key, member string) {
	if g.members == nil {
		g.members = map[string][]string{}
	}
	if g.members[key] == nil {
		g.keys = append(g.keys, key)
	}
	g.members[key] = append(g.members[key], member)
}

// String returns the candidates, and then the reason.
func (r Refusal) String() string { return r.Who() + ": " + r.Why }

// Title returns the role and the purpose.
func (s Step) Title() string {
	if s.Purpose == "" {
		return s.Role.String()
	}
	return fmt.Sprintf("%v (%s)", s.Role, s.Purpose)
}

// String returns the whole step, on several lines.
func (s Step) String() string {
	var text strings.Builder
	if s.Winner == nil {
		fmt.Fprintf(&text, "%s: no candidate\n", s.Title())
	} else {
		fmt.Fprintf(&text, "%s: %v, score %.6g\n", s.Title(), s.Winner.Pair, s.Winner.Score)
	}
	if s.Discarded != "" {
		fmt.Fprintf(&text, "  not used: %s\n", s.Discarded)
	}
	for _, c := range s.RunnersUp {
		fmt.Fprintf(&text, "  runner-up %v, score %.6g\n", c.Pair, c.Score)
	}
	for _, refusal := range Refusals(s.Dropped) {
		fmt.Fprintf(&text, "  dropped %v\n", refusal)
	}
	return text.String()
}

// An UnreachableError says that a role which the endpoint cannot do without found no candidate.
type UnreachableError struct {
	Role Role
	// Dropped holds every resource or pair, with its reason.
	Dropped []Candidate
	// Unknown holds the pairs that would be used if their unknown verdicts were
	// yes. Unless it is empty, the peer may be reachable after all.
	Unknown []Candidate
	// Trace is nil unless it was requested.
	Trace []Step
}

// Summary names the role in UCX's words: "no active messages transport".
func (e *UnreachableError) Summary() string {
	title := e.Role.String()
	if e.Role == RoleAM {
		title = "active messages"
	}
	return fmt.Sprintf("no %s transport", title)
}

// Error gives every candidate's reason, where UCX cuts its message short.
func (e *UnreachableError) Error() string {
	reasons := make([]string, 0, len(e.Dropped))
	for _, refusal := range Refusals(e.Dropped) {
		reasons = append(reasons, refusal.String())
	}
	return e.Summary() + ": " + strings.Join(reasons, "; ")
}
