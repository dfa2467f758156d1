package wireup

import (
	"errors"

	"github.com/reachwire/reachwire/reach"
)

// A Certainty says how far a selection of lanes holds, given the facts that are missing.
type Certainty struct {
	// Answer says whether UCX finds lanes. It is unknown if any of the rest is set.
	Answer reach.Answer
	// Unknown holds the candidates whose verdict is not known.
	Unknown []Candidate
	// Unseen is about the worker's host, and PeerUnseen about the other's.
	Unseen, PeerUnseen Unseen
}

// Certainty weighs the result of [Worker.Select], or the error that came before it. other is nil
// for a peer that is known by its address alone, and peer is nil if either worker would not start.
func (w *Worker) Certainty(other *Worker, peer *Peer, endpoint *Endpoint, err error) Certainty {
	c := Certainty{Answer: reach.Unreachable}
	var refusal *UnreachableError
	var fatal *FatalError
	switch {
	case err == nil:
		c.Answer, c.Unknown = reach.Reachable, endpoint.Unknown
	case errors.As(err, &refusal):
		c.Unknown = refusal.Unknown
	case errors.As(err, &fatal):
		c.Unknown = fatal.Endpoint.Unknown
	}
	// Unseen devices change nothing where UCX stops earlier, for another cause than a lack of them.
	var start *InitError
	lacksDevices := errors.As(err, &start) && start.Cause == NoResources
	if peer != nil || (lacksDevices && len(w.Resources) == 0) {
		c.Unseen = w.Unseen(peer, err == nil)
	}
	if other != nil && (peer != nil || (lacksDevices && len(other.Resources) == 0)) {
		var back *Peer
		if peer != nil {
			back, _ = other.Peer(w) // Without it every unseen device counts.
		}
		c.PeerUnseen = other.Unseen(back, err == nil)
	}
	if len(c.Unknown) > 0 || c.Unseen != (Unseen{}) || c.PeerUnseen != (Unseen{}) {
		c.Answer = reach.Unknown
	}
	return c
}
