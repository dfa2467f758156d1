package ucx

import (
	"slices"

	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// WorkerOf returns the worker of a process that [Open] returned, and why it would not start, if it would not.
func WorkerOf(p *stack.Process) (*wireup.Worker, error) {
	m := modelOf(p)
	if m.failure != nil {
		return m.worker, m.failure
	}
	return m.worker, nil
}

// LanesOf returns the lanes of an endpoint that a process's worker has selected towards a peer.
func LanesOf(p, peer *stack.Process, endpoint *wireup.Endpoint) (lanes []stack.Lane) {
	own, other := modelOf(p), modelOf(peer)
	pathOf := func(pair wireup.Pair) stack.Path {
		if pair.RemoteResource == nil {
			return stack.Path{Local: own.ifaces[pair.Local.Index], Remote: other.ifaces[pair.Entry]}
		}
		return stack.Path{Local: own.ifaces[pair.Local.Index], Remote: other.ifaces[pair.RemoteResource.Index]}
	}
	for _, l := range endpoint.Lanes {
		data := slices.ContainsFunc(dataRoles, l.Roles.Has) || l.Roles.Has(wireup.RoleDevice)
		lanes = append(lanes, stack.Lane{Path: pathOf(l.Pair), Data: data, Striped: l.Roles.Has(wireup.RoleRMABW)})
	}
	for _, role := range dataRoles {
		if ranked := endpoint.Ranked(role); len(ranked) > 0 && (role != wireup.RoleRMABW || !own.sendsLargeMessagesBySRD(endpoint)) {
			lanes[ranked[0]].Lead = true
		}
	}
	if endpoint.Auxiliary != nil {
		lanes = append(lanes, stack.Lane{Path: pathOf(*endpoint.Auxiliary), Handshake: true})
	}
	return lanes
}

// sendsLargeMessagesBySRD is for the first EFA, which has no RDMA. tcp then gets the
// rma_bw lane, but only puts use it: rendezvous is quicker in active messages.
func (m *model) sendsLargeMessagesBySRD(e *wireup.Endpoint) bool {
	am, bulk := e.Ranked(wireup.RoleAM), e.Lanes[e.Ranked(wireup.RoleRMABW)[0]]
	return m.worker.Features&wireup.FeatureRMA == 0 && bulk.Local.Transport == reach.TCP &&
		len(am) > 0 && e.Lanes[am[0]].Local.Transport == reach.SRD
}
