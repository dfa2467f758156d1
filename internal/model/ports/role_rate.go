package ports

import (
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/group"
)

// assignByRate takes the fastest ports and their like for the compute ports. It returns why the others are none.
func (h *Host) assignByRate(open []*Port) (why string) {
	rails := h.fastest(group.Where(open, isActive))
	down := group.Where(open, func(p *Port) bool {
		return !p.Active && !p.Adapter.PCI.VirtualFunction.Is(true) && (h.wasSetUp(p) || !p.Facts.PhysState.Is(host.PhysDisabled))
	})
	if rails == nil {
		// Nothing is active, so whatever may have been is the compute fabric.
		if down == nil {
			down = open
		}
		if slices.ContainsFunc(down, func(p *Port) bool { return p.State() != NoLink }) {
			// Beside a port that waits for a subnet manager, one without a link may be the one that was meant.
			h.assign(Purpose{Compute, Guessed, "no port is active, but this one may have no cable on purpose"}, down...)
		}
		h.assignDown(down, "no port is active")
		return "other ports are more likely to be the compute ports"
	}
	if lost := h.lostFabric(rails, down); lost != nil {
		h.assignDown(lost, "the ports that are active look like management ports")
		return "the ports that are down look like the compute ports"
	}
	h.assign(Purpose{Compute, Inferred, "it is among the host's fastest ports"}, rails...)
	for _, port := range open {
		switch {
		case port.Active || modelOf(port) != modelOf(rails[0]):
		case h.wasSetUp(port) && !h.hasDefaultRoute(port):
			h.assign(Purpose{Compute, Inferred, "it is like the fastest ports, and was set up"}, port)
		case slices.Contains(down, port) && !slices.ContainsFunc(rails, port.sharesCardWith):
			h.assign(Purpose{Compute, Guessed, "it is like the fastest ports, but may have no cable on purpose"}, port)
		}
	}
	return "it is slower than the compute ports, or on another network"
}

func (h *Host) assignDown(down []*Port, why string) {
	setUp := group.Where(down, h.wasSetUp)
	// So many adapters are not bought to stay uncabled.
	const many = 4
	switch {
	case setUp != nil:
		h.assign(Purpose{Compute, Inferred, why + ", and this one was set up"}, setUp...)
	case len(down) >= many:
		h.assign(Purpose{Compute, Inferred, why}, down...)
	default:
		h.assign(Purpose{Compute, Guessed, why + ", but this one may have no cable on purpose"}, down...)
	}
}

// fastest returns the active ports that look like one compute fabric.
func (h *Host) fastest(active []*Port) []*Port {
	top := topRate(active)
	// A port whose rate is not shown may be as fast as any.
	atTop := group.Where(active, func(p *Port) bool { return p.Facts.Rate.Or(top) == top })
	kind := largest(atTop, func(p *Port) ibaddr.LinkLayer { return p.LinkLayer }, func(alike []*Port) float64 {
		if alike[0].LinkLayer == ibaddr.Ethernet {
			return float64(len(alike)) - 0.5 // Of equally many, Ethernet is the less likely.
		}
		return float64(len(alike))
	})
	usual := largest(kind, (*Port).Fabric, func(alike []*Port) float64 { return float64(len(alike)) })
	return group.Where(active, func(p *Port) bool {
		like := slices.ContainsFunc(kind, func(rail *Port) bool { return modelOf(rail) == modelOf(p) })
		switch rate := p.Facts.Rate.Or(top); {
		case p.Doubts&DoubtLinkLayer != 0:
			return rate == top
		case p.LinkLayer != kind[0].LinkLayer:
			return false
		case rate == top:
			// A few ports on a subnet of their own, beside many on one, are for storage.
			const many = 4
			apart := p.Fabric() != usual[0].Fabric() && len(usual) >= many && 3*len(usual) >= 2*len(kind) && p.Facts.SMLID.IsKnown()
			return !apart && (modelOf(p) == modelOf(usual[0]) || !h.hasDefaultRoute(p))
		default:
			// A rail that trained at a lower speed or width is still a rail.
			const fullWidth = 4
			degraded := 2*rate >= top || (p.LinkLayer == ibaddr.InfiniBand && p.Facts.Width.Or(fullWidth) < kind[0].Facts.Width.Or(0))
			return like && degraded && p.Fabric() == usual[0].Fabric() && !h.hasDefaultRoute(p)
		}
	})
}

// lostFabric returns the ports that are down if they, and not the fastest active ones, look like the compute fabric.
func (h *Host) lostFabric(rails, down []*Port) []*Port {
	const fastestManagement = 25
	managing := !slices.ContainsFunc(rails, func(p *Port) bool {
		return p.LinkLayer != ibaddr.Ethernet || (!h.hasDefaultRoute(p) && p.Facts.Rate.Or(fastestManagement+1) > fastestManagement)
	})
	lost := largest(group.Where(down, func(p *Port) bool { return !h.hasDefaultRoute(p) && !slices.ContainsFunc(rails, p.sharesCardWith) }),
		modelOf, func(alike []*Port) float64 { return float64(len(alike)) })
	switch {
	case lost == nil:
	case managing && (lost[0].LinkLayer != ibaddr.Ethernet || len(lost) > len(rails)):
		return lost
	case modelOf(lost[0]) != modelOf(rails[0]) && len(lost) >= 2*len(rails) && len(lost) > 2:
		return lost
	}
	return nil
}
