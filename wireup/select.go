package wireup

import (
	"slices"
	"sync"

	"github.com/reachwire/reachwire/internal/ucxrelease"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup/address"
)

// An ErrorMode is how an endpoint handles the failure of its peer.
type ErrorMode uint8

// The modes of ucp_ep_params_t.err_mode.
const (
	ErrorsNone ErrorMode = iota
	ErrorsPeer
	ErrorsFailover
)

// A Predicate says whether a local resource reaches a peer's entry of the same
// transport. [Pair.Check] is UCX's own. It may be asked twice about one pair,
// and must then give the same verdict.
type Predicate func(Pair) reach.Verdict

// A Request says how to choose lanes. The zero Request is an ordinary endpoint.
type Request struct {
	ErrorMode ErrorMode
	// ByTransport replaces UCX's rule for some transports, and Predicate for all the others.
	ByTransport map[reach.Transport]Predicate
	Predicate   Predicate
	// Trace asks for the reasons behind every choice.
	Trace bool
}

// Select returns the lanes that UCX chooses when the worker connects to the peer,
// or an *[UnreachableError] or *[FatalError]. An unknown verdict gives no lane, and
// the result's Unknown lists the pairs for which that matters.
//
// It changes neither side, so calls may run concurrently.
func (w *Worker) Select(peer *Peer, request Request) (*Endpoint, error) {
	s := selectors.Get().(*selector)
	defer selectors.Put(s)
	s.reset(w, peer, request)
	endpoint, failed := s.connect()
	var steps []Step
	if s.trace != nil {
		steps, s.trace = s.trace.steps, nil
	}
	if failed != nil {
		err := &UnreachableError{Role: failed.role, Dropped: s.explain(failed, nil, nil).Dropped, Trace: steps}
		err.Unknown = s.decisiveUnknowns()
		return nil, err
	}
	endpoint.Trace, endpoint.Unknown = steps, s.decisiveUnknowns()
	if fatal := endpoint.fatal(); fatal != nil {
		return nil, fatal
	}
	return endpoint, nil
}

// Connect is Select towards the address that another worker publishes.
func (w *Worker) Connect(other *Worker, request Request) (*Endpoint, error) {
	peer, err := w.Peer(other)
	if err != nil {
		return nil, err
	}
	return w.Select(peer, request)
}

// The lane limits of an endpoint.
const (
	maxLanes         = 64
	maxFastPathLanes = 5
)

// anyPath is the path of a lane that no multi-rail role has claimed.
const anyPath = -1

type selector struct {
	worker   *Worker
	settings *settings
	peer     *Peer
	request  Request
	trace    *tracer
	// rules are those of the worker's release, and shared those of the older side's.
	rules, shared *ucxrelease.Rules

	// links are in the order in which UCX visits them: by resource, then by entry.
	links    []link
	allToAll bool
	// Once a verdict was unknown, a second search is hopeful: it takes them all for yes.
	sawUnknown, hopeful bool

	// The state of one search.
	always                capability
	lanes                 []lane
	needsAM               bool
	localUses, remoteUses [address.MaxEntries]deviceUses

	// Buffers.
	found []*link
	picks []pick
}

type lane struct {
	*link
	path   int
	roles  Roles
	scores [RoleWireup]float64
}

// selectors keeps buffers between calls: collecting them would take as long as the search.
var selectors = sync.Pool{New: func() any { return new(selector) }}

func (s *selector) reset(w *Worker, peer *Peer, request Request) {
	*s = selector{worker: w, settings: w.settings, peer: peer, request: request, links: s.links, lanes: s.lanes, found: s.found, picks: s.picks}
	s.rules, s.shared = w.rules, ucxrelease.Of(min(w.Version, 1_00_00+100*reach.Version(peer.Address.Release)))
	s.allToAll = w.settings.allToAll && w.UUID != peer.Address.UUID && s.shared.AllToAll
	if request.Trace {
		s.trace = new(tracer)
	}
	s.links = appendLinks(s.links[:0], w, peer.Address.Entries[:min(len(peer.Address.Entries), address.MaxEntries)])
	s.found = slices.Grow(s.found[:0], len(s.links))
}

// appendLinks pairs each resource with the entries of its transport.
func appendLinks(links []link, w *Worker, entries []address.Entry) []link {
	// Each transport's entries are chained. Indexes here count from 1, and 0 ends a chain.
	var first [transportSlots]uint8
	var next [address.MaxEntries + 1]uint8
	for i := len(entries); i > 0; i-- {
		transport := transportOf(&entries[i-1])
		next[i], first[transport] = first[transport], uint8(i)
	}
	for _, r := range w.active {
		for i := first[r.Transport]; i != 0; i = next[i] {
			links = append(links, link{})
			l := &links[len(links)-1]
			l.local, l.remote, l.entry = r, &entries[i-1], i-1
		}
	}
	return links
}

// connect returns the endpoint, or the job that found no candidate.
func (s *selector) connect() (*Endpoint, *job) {
	failed := s.search(scalable)
	if failed != nil && !s.worker.commonCapabilities.has(scalable) {
		s.trace.restart()
		failed = s.search(0)
	}
	if failed != nil {
		return nil, failed
	}
	s.always = 0
	return s.finish()
}

// search fills s.lanes, role by role, from the resources that have a capability.
func (s *selector) search(among capability) (failed *job) {
	s.always, s.lanes, s.needsAM = among, s.lanes[:0], false
	s.addRMA()
	s.addAMO()
	if failed = s.addAM(); failed != nil {
		return failed
	}
	s.addTag()
	s.addRendezvous()
	s.addAMBW()
	if s.request.ErrorMode != ErrorsNone && s.worker.keepsAlive() {
		if failed = s.addRequired(RoleKeepalive); failed != nil {
			return failed
		}
	}
	s.addDevice()
	if len(s.lanes) == 0 {
		// Any other feature would have demanded an am lane.
		return pointerTo(s.job(RoleDevice))
	}
	return nil
}

func (s *selector) wants(features Features) bool { return s.worker.Features&features != 0 }

// job returns a role's job, with what the error mode and the features add.
func (s *selector) job(role Role) job {
	j := jobs[role]
	j.local |= s.always |
		capabilityIf(s.request.ErrorMode != ErrorsNone, j.onErrors) |
		capabilityIf(s.wants(FeatureTag) && s.wants(FeatureWakeup), j.onWakeup)
	return j
}

// offers reports whether some resource is left for the job's memory types.
func (s *selector) offers(j *job) bool {
	memory := j.local & anyMemory
	return s.worker.anyCapabilities.has(memory) && slices.ContainsFunc(s.worker.active, func(r *Resource) bool {
		return r.Attributes.can.has(memory) && r.Attributes.can&j.localNot == 0
	})
}

// candidates returns the links that meet a job's needs and are reachable, with
// their scores. The next call overwrites them.
func (s *selector) candidates(j *job) []*link {
	found, full := s.found[:0], s.isFull(j.role)
	if !s.worker.anyCapabilities.has(j.local) {
		return found
	}
	for i := range s.links {
		l := &s.links[i]
		if j.suitsLocal(l.local.Attributes.can) && j.suitsRemote(l.remote.Flags) && (!full || s.isLane(l)) && s.reaches(l) {
			l.score, found = s.score(j.role, l), append(found, l)
		}
	}
	return found
}

func (s *selector) reaches(l *link) bool {
	if !l.checked {
		l.reason, l.checked = s.decide(l), true
		if answer := l.reason.Answer(); answer != reach.Unreachable {
			s.sawUnknown = s.sawUnknown || answer == reach.Unknown
			s.measure(l)
		}
	}
	return l.reason == reach.OK || (s.hopeful && l.reason.Answer() == reach.Unknown)
}

// decide is verdict's reason alone, which in the usual case costs half as much.
func (s *selector) decide(l *link) reach.Reason {
	if s.request.Predicate != nil || s.request.ByTransport != nil || l.local.Doubts != 0 || s.peer.inDoubt {
		return s.verdict(l).Reason
	}
	return l.local.Decide(l.remote.DeviceAddress, l.remote.IfaceAddress, reach.NetworkScope)
}

func (s *selector) verdict(l *link) reach.Verdict {
	predicate := s.request.Predicate
	if own := s.request.ByTransport[l.local.Transport]; own != nil {
		predicate = own
	}
	if predicate != nil {
		return predicate(s.pair(l))
	}
	return s.pair(l).Check()
}

// decisiveUnknowns returns the pairs that would be chosen if every unknown verdict were yes.
func (s *selector) decisiveUnknowns() []Candidate {
	if !s.sawUnknown {
		return nil
	}
	s.hopeful, s.trace = true, new(tracer)
	s.trace.winnersOnly = true
	if _, failed := s.connect(); failed != nil {
		return nil
	}
	var decisive []Candidate
	for _, step := range s.trace.steps {
		if w := step.Winner; w != nil && w.Verdict.Answer() == reach.Unknown && step.Discarded == "" &&
			!slices.ContainsFunc(decisive, func(c Candidate) bool { return c.Pair == w.Pair }) {
			decisive = append(decisive, *w)
		}
	}
	return decisive
}

func (s *selector) laneLimit(role Role) int {
	if role.isFastPath() {
		return maxFastPathLanes
	}
	return s.shared.MostLanes
}

func (s *selector) isFull(role Role) bool {
	return role != RoleAuxiliary && len(s.lanes) >= s.laneLimit(role)
}

func (s *selector) isLane(l *link) bool {
	return slices.ContainsFunc(s.lanes, func(existing lane) bool { return existing.link == l })
}

// laneOf returns the first lane that has a role, or nil.
func (s *selector) laneOf(role Role) *lane {
	for i := range s.lanes {
		if s.lanes[i].roles.Has(role) {
			return &s.lanes[i]
		}
	}
	return nil
}

// add gives the role to the link that has just won.
func (s *selector) add(role Role, l *link) {
	s.addPick(role, pick{l, anyPath, l.score, s.trace.last()})
}

// addPick gives the role to the lane that has the pick's link and path, or to a new one.
func (s *selector) addPick(role Role, p pick) {
	at := 0
	for ; at < len(s.lanes); at++ {
		if l := &s.lanes[at]; l.link == p.link && (l.path == p.path || l.path == anyPath || p.path == anyPath) {
			break
		}
	}
	if at == len(s.lanes) {
		if s.isFull(role) {
			s.trace.discard(p.step, "the endpoint has no room for another lane")
			return
		}
		s.lanes = append(s.lanes, lane{link: p.link, path: anyPath})
	}
	if l := &s.lanes[at]; !l.roles.Has(role) {
		l.roles, l.scores[role] = l.roles|1<<role, p.score
		if l.path == anyPath {
			l.path = p.path
		}
	}
	s.trace.place(p.step, at)
}
