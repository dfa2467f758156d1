package wireuptest

import (
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
)

// WantRDMA asserts that UCX connects, and that its first choice for every kind of message is an RDMA lane.
func (r *Result) WantRDMA(t T) {
	t.Helper()
	slow := slices.ContainsFunc(r.lanes, func(l stack.Lane) bool { return l.Lead && l.Local.Medium != wire.RDMA })
	r.assert(t, r.Err == nil && !slow, failure{want: "want the data on RDMA"})
}

// Rails returns how many RDMA ports have a lane for data, on the side that has fewer.
func (r *Result) Rails() int {
	data := group.Where(r.lanes, func(l stack.Lane) bool { return l.Data && l.Local.Medium == wire.RDMA })
	return min(len(group.By(data, func(l stack.Lane) string { return l.Local.Device })), len(group.By(data, func(l stack.Lane) string { return l.Remote.Device })))
}

// WantRails asserts that UCX connects, on exactly that many [Result.Rails].
func (r *Result) WantRails(t T, count int) {
	t.Helper()
	r.assert(t, r.Err == nil && r.Rails() == count, failure{want: fmt.Sprintf("want %s, got %d", words.Count(count, "rail"), r.Rails())})
}

// WantCarried asserts that UCX connects, and that the wire is known to carry every lane that it chose.
func (r *Result) WantCarried(t T) {
	t.Helper()
	var objections []string
	note := func(opinion wire.Opinion) {
		if opinion.Answer != reach.Reachable {
			objections = append(objections, fmt.Sprintf("%s: %v", opinion.Cause.Code, opinion.Cause.Message))
		}
	}
	var near, far []wire.End
	for _, lane := range r.lanes {
		opinion := wire.Between(lane.Local.End, lane.Remote.End)
		if lane.Local.Medium == wire.RDMA {
			near, far = append(near, lane.Local.End), append(far, lane.Remote.End)
			// The handshake and keepalive send only small messages.
			if lane.Data {
				opinion = stack.WithMTU(opinion, lane.Local, lane.Remote)
			}
		}
		note(opinion)
	}
	if len(near) > 0 && !wire.OneMachine(near[0].Host, far[0].Host) {
		note(wire.SharedSubnet(near))
		note(wire.SharedSubnet(far))
	}
	r.assert(t, r.Err == nil && objections == nil, failure{want: "want the wire to carry every lane", objections: group.Distinct(objections)})
}
