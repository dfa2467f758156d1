package wireup

import (
	"slices"

	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup/address"
)

// Unseen says which kinds of device a host may have although its facts do not list them.
type Unseen struct{ RDMA, Netdevs, GPUs bool }

// Unseen returns the kinds that could have given the worker further lanes to
// the peer, which is nil if it is not known. Lane selection cannot weigh what
// it does not see, so its result then rests on missing facts. Netdevs count
// only where connected is false: tcp seldom displaces a lane that exists.
func (w *Worker) Unseen(peer *Peer, connected bool) Unseen {
	own := w.unseen()
	own.Netdevs = own.Netdevs && !connected
	if peer == nil {
		return own
	}
	var theirs Unseen
	if peer.worker != nil {
		theirs = peer.worker.unseen()
	}
	has := func(is func(reach.Transport) bool) bool {
		return slices.ContainsFunc(peer.Address.Entries, func(e address.Entry) bool { return is(transportOf(&e)) })
	}
	own.RDMA = own.RDMA && (theirs.RDMA || has(reach.Transport.IsIB))
	own.Netdevs = own.Netdevs && (theirs.Netdevs || has(func(t reach.Transport) bool { return t == reach.TCP }))
	return own
}

func (w *Worker) unseen() Unseen {
	h := w.Host
	if !h.UCX.Resources.IsUnknown() && !h.UCX.ResourcesPartial {
		return Unseen{Netdevs: w.Allows(reach.TCP) && h.Netdevs.IsUnknown()}
	}
	return Unseen{
		RDMA:    w.AllowsRDMA() && (h.Devices.IsUnknown() || h.DevicesPartial),
		Netdevs: w.Allows(reach.TCP) && (h.Netdevs.IsUnknown() || h.NetdevsPartial),
		GPUs:    w.Features&FeatureDevice != 0 && h.GPUs.IsUnknown(),
	}
}
