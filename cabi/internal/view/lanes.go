package view

import (
	"errors"
	"fmt"

	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A Choice is the outcome of lane selection.
type Choice struct {
	Answer reach.Answer
	// Lanes have the role wireup among their roles.
	Lanes []wireup.Lane
	// Why is nil for a yes.
	Why error
}

// peerAt validates a worker address, as the view's UCX would read it.
func (f *Facts) peerAt(packed []byte) (*wireup.Peer, error) {
	switch {
	case f.host == nil:
		return nil, ErrNoHost
	case f.worker == nil:
		return nil, ErrNotUCX
	}
	peer, err := f.worker.PeerAt(packed)
	if err != nil {
		return nil, err
	}
	return peer, wireup.ValidateWorker(peer.Address)
}

// Select chooses lanes towards a packed worker address.
func (f *Facts) Select(packed []byte, mode wireup.ErrorMode) (Choice, error) {
	if f.failure != nil {
		if certainty := f.worker.Certainty(nil, nil, nil, f.failure); certainty.Answer == reach.Unknown {
			return Choice{Why: missing(certainty)}, nil
		}
		return Choice{}, f.failure
	}
	peer, err := f.peerAt(packed)
	if err != nil {
		return Choice{}, err
	}
	endpoint, err := f.worker.Select(peer, wireup.Request{ErrorMode: mode})
	if err != nil && !errors.As(err, new(*wireup.UnreachableError)) && !errors.As(err, new(*wireup.FatalError)) {
		return Choice{}, err
	}
	certainty := f.worker.Certainty(nil, peer, endpoint, err)
	choice := Choice{Answer: certainty.Answer, Why: err}
	if certainty.Answer == reach.Unknown {
		choice.Why = missing(certainty)
	}
	if err == nil {
		if choice.Lanes = endpoint.Lanes; endpoint.Wireup >= 0 {
			choice.Lanes[endpoint.Wireup].Roles |= 1 << wireup.RoleWireup
		}
	}
	return choice, nil
}

// missing names the first fact that could change the lanes.
func missing(c wireup.Certainty) error {
	fact := "the host's GPUs are not shown"
	switch {
	case len(c.Unknown) > 0:
		fact = wireup.Refusals(c.Unknown)[0].String()
	case c.Unseen.RDMA:
		fact = "not all of the host's RDMA devices are shown"
	case c.Unseen.Netdevs:
		fact = "not all of the host's network interfaces are shown"
	}
	return fmt.Errorf("missing facts could change the lanes: %s", fact)
}
