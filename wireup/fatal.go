package wireup

import (
	"slices"

	"github.com/reachwire/reachwire/reach"
)

// A FatalCause says why ucp_ep_create does not survive the lanes that it has chosen.
type FatalCause uint8

// The causes.
const (
	// NoHandshakeLane: only rc_gda lanes were chosen, and UCX dies of SIGSEGV in ucp_wireup_send_request.
	NoHandshakeLane FatalCause = 1 + iota
	// LaneWithoutDEVX: an rc_gda lane is on an adapter without DEVX, and UCX says "Out of memory".
	LaneWithoutDEVX
)

// A FatalError says that UCX chooses lanes, and then fails or crashes as it creates the endpoint.
type FatalError struct {
	Cause FatalCause
	// Lane is the one that it fails on.
	Lane Pair
	// Endpoint has all the lanes that it chose.
	Endpoint *Endpoint
}

func (e *FatalError) Error() string {
	if e.Cause == NoHandshakeLane {
		return "UCX would crash (SIGSEGV in ucp_wireup_send_request): " + e.Lane.String() +
			" needs a handshake, and with the feature device alone no lane carries one; ask for am too"
	}
	return `UCX would fail to create the endpoint ("Out of memory"): it chooses ` + e.Lane.String() +
		", although rc_gda needs DEVX and " + e.Lane.Local.Port.Adapter.Name + " has none"
}

// fatal returns nil if UCX can create the endpoint. Only rc_gda lanes keep it from that.
func (e *Endpoint) fatal() *FatalError {
	if e.worker.Features&FeatureDevice == 0 {
		return nil
	}
	var gda []Pair
	for _, lane := range e.Lanes {
		if lane.Local.Transport == reach.RCGDA {
			gda = append(gda, lane.Pair)
		}
	}
	if i := slices.IndexFunc(gda, func(p Pair) bool { return !e.worker.hasDEVX(p.Local.Port.Adapter) }); i >= 0 {
		return &FatalError{LaneWithoutDEVX, gda[i], e}
	}
	if len(gda) > 0 && e.Wireup < 0 && len(e.ranked[RoleAM]) == 0 {
		return &FatalError{NoHandshakeLane, gda[0], e}
	}
	return nil
}
