package wireup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/reach"
)

// An Endpoint is the outcome of lane selection.
type Endpoint struct {
	// Lanes are in UCX's order.
	Lanes []Lane
	// Wireup is the index of the lane that carries the handshake, or -1.
	Wireup int
	// Auxiliary carries the handshake while the wireup lane is itself
	// unconnected. It is nil if that lane needs no handshake.
	Auxiliary *Pair
	Locality  Locality
	// Unknown holds the pairs that would be used if their unknown verdicts were
	// yes. Unless it is empty, the lanes rest on facts that are missing.
	Unknown []Candidate
	// Trace is nil unless it was requested.
	Trace []Step

	ranked [RoleWireup][]int
	worker *Worker
	peer   *Peer
}

// A Lane is one connection of an endpoint.
type Lane struct {
	Pair
	// Path tells apart the lanes of one local device.
	Path  int
	Roles Roles
	// Bandwidth is the lesser of its two ends', in bytes per second. The paths of a device share it.
	Bandwidth float64
}

// A Locality says how near UCX takes the peer to be.
type Locality uint8

// The localities.
const (
	InterNode Locality = iota
	IntraNode
	SameWorker
)

// String returns inter-node, intra-node or self.
func (l Locality) String() string {
	return [...]string{"inter-node", "intra-node", "self"}[min(l, SameWorker)]
}

// MarshalText returns what String does.
func (l Locality) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// Ranked returns the indexes of the lanes that UCX uses for a role, best first.
// That leaves out a keepalive lane whose transport does the job by itself.
func (e *Endpoint) Ranked(role Role) []int {
	switch {
	case role < RoleWireup:
		return e.ranked[role]
	case role == RoleWireup && e.Wireup >= 0:
		return []int{e.Wireup}
	}
	return nil
}

// Duties returns a lane's roles with their ranks, as UCX prints them: "am rma_bw#0 wireup".
func (e *Endpoint) Duties(lane int) string {
	var words []string
	for _, role := range e.Lanes[lane].Roles.List() {
		if rank := slices.Index(e.ranked[role], lane); role.isRanked() && rank >= 0 {
			words = append(words, fmt.Sprintf("%v#%d", role, rank))
		} else {
			words = append(words, role.String())
		}
	}
	if lane == e.Wireup {
		words = append(words, RoleWireup.String())
	}
	return strings.Join(words, " ")
}

// String returns a line for each lane, and one for the auxiliary transport.
func (e *Endpoint) String() string {
	var text strings.Builder
	for i, lane := range e.Lanes {
		fmt.Fprintf(&text, "%v path %d: %s\n", lane.Pair, lane.Path, e.Duties(i))
	}
	if e.Auxiliary != nil {
		fmt.Fprintf(&text, "%v: %v\n", *e.Auxiliary, RoleAuxiliary)
	}
	return text.String()
}

// finish follows ucp_wireup_construct_lanes, and then finds the auxiliary transport.
func (s *selector) finish() (*Endpoint, *job) {
	e := &Endpoint{Lanes: make([]Lane, len(s.lanes)), Wireup: s.wireupLane(), Locality: s.locality(), worker: s.worker, peer: s.peer}
	if e.Wireup >= 0 && s.lanes[e.Wireup].local.Attributes.isPointToPoint() {
		auxiliary, failed := s.auxiliary()
		if failed != nil {
			return nil, failed
		}
		e.Auxiliary = pointerTo(s.pair(auxiliary))
	}
	const dataRoles = 1<<RoleRMA | 1<<RoleAMO | 1<<RoleRMABW | 1<<RoleAMBW
	var all Roles
	for i := range s.lanes {
		l := &s.lanes[i]
		e.Lanes[i] = Lane{Pair: s.pair(l.link), Path: max(l.path, 0), Roles: l.roles, Bandwidth: l.bandwidth}
		if s.request.ErrorMode == ErrorsFailover && l.roles&dataRoles != 0 && l.local.Attributes.can.has(amBcopy) {
			// Any such lane can stand in for the am lane.
			l.roles |= 1 << RoleAMBW
			e.Lanes[i].Roles |= 1<<RoleAMBW | 1<<RoleAM
		}
		all |= l.roles
	}
	for role := range RoleWireup {
		if all.Has(role) {
			e.ranked[role] = s.rank(role)
		}
	}
	if s.amIsFirstAMBW() {
		e.ranked[RoleAMBW] = slices.Concat(e.ranked[RoleAM], e.ranked[RoleAMBW])
	}
	return e, nil
}

func (s *selector) rank(role Role) []int {
	lanes := make([]int, 0, len(s.lanes))
	for i := range s.lanes {
		can := s.lanes[i].local.Attributes.can
		if s.lanes[i].roles.Has(role) && (role != RoleKeepalive || can&(epKeepalive|connectsToIface) != epKeepalive) {
			lanes = append(lanes, i)
		}
	}
	// Scores that fall from lane to lane leave nothing to sort.
	falling := true
	for i := 1; i < len(lanes); i++ {
		falling = falling && compareScores(s.lanes[lanes[i-1]].scores[role], s.lanes[lanes[i]].scores[role]) > 0
	}
	if falling || !role.isRanked() {
		return lanes
	}
	// The empty slots of UCX's array take part in the sort, and so shape the order of ties.
	type slot struct {
		score float64
		lane  int
	}
	var array [maxLanes]slot
	slots, compare := array[:s.rules.MostLanes], compareScores
	if role == RoleAMBW && s.amIsFirstAMBW() {
		slots = slots[:len(slots)-1]
	}
	if !s.rules.RanksWithTolerance {
		compare = cmp.Compare[float64]
	}
	for _, i := range lanes {
		array[i] = slot{s.lanes[i].scores[role], i + 1}
	}
	sortLikeUCX(slots, func(a, b slot) int { return compare(b.score, a.score) })
	lanes = lanes[:0]
	for _, slot := range slots {
		if slot.lane != 0 {
			lanes = append(lanes, slot.lane-1)
		}
	}
	return lanes
}

func (s *selector) locality() Locality {
	if s.peer.Address.UUID == s.worker.UUID {
		return SameWorker
	}
	for i := range s.lanes {
		pair := s.pair(s.lanes[i].link)
		staysOnHost := deviceTypeOf(pair.Local.Transport) == shmDevice
		if s.rules.LocalityByInterNode {
			staysOnHost = !pair.Local.Attributes.can.has(interNode)
		}
		if staysOnHost || pair.check(reach.DeviceScope).Reason == reach.OK {
			return IntraNode
		}
	}
	return InterNode
}

func pointerTo[T any](v T) *T { return &v }
