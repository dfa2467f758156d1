package view

import (
	"errors"
	"fmt"

	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// ErrNoWorker is the error of Select on an interface that the caller described.
var ErrNoWorker = errors.New("lanes need a view of a whole host, from this machine or from a snapshot")

// A Choice is the outcome of lane selection.
type Choice struct {
	Answer reach.Answer
	// Lanes have the role wireup among their roles.
	Lanes []wireup.Lane
	// Why is nil for a yes.
	Why error
}

// Select chooses lanes towards a packed worker address.
func (f *Facts) Select(packed []byte, mode wireup.ErrorMode) (Choice, error) {
	switch {
	case f.worker == nil:
		return Choice{}, ErrNoWorker
	case f.failure != nil:
		return Choice{}, f.failure
	}
	peer, err := f.worker.PeerAt(packed)
	if err == nil {
		err = wireup.ValidateWorker(peer.Address)
	}
	if err != nil {
		return Choice{}, err
	}
	endpoint, err := f.worker.Select(peer, wireup.Request{ErrorMode: mode})
	if refusal, ok := errs.As[*wireup.UnreachableError](err); ok {
		return Choice{Answer: reach.Unreachable, Why: err}.doubting(refusal.Unknown), nil
	}
	if err != nil {
		return Choice{}, err
	}
	if endpoint.Wireup >= 0 {
		endpoint.Lanes[endpoint.Wireup].Roles |= 1 << wireup.RoleWireup
	}
	return Choice{Answer: reach.Reachable, Lanes: endpoint.Lanes}.doubting(endpoint.Unknown), nil
}

func (c Choice) doubting(unknown []wireup.Candidate) Choice {
	if len(unknown) > 0 {
		c.Answer, c.Why = reach.Unknown, fmt.Errorf("missing facts could change the lanes: %v", wireup.Refusals(unknown)[0])
	}
	return c
}
