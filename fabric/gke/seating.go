package gke

import (
	"slices"

	"github.com/reachwire/reachwire/internal/group"
)

// A seating says which networks have a node's GPU NICs.
type seating struct {
	// seated are the NICs in GPU NIC slots, in slot order. Where a shape's slots
	// are unknown, they are the NICs that the modes point to.
	seated []nic
	// intruders are the seated NICs whose network is no GPU network.
	intruders []nic
	// guessed is set if only their position marks the intruders.
	guessed bool
	// outside are the NICs that the shape has no place for, and spares those that it leaves to ordinary networks.
	outside, spares []nic
	emptySlots      []Slot
	// wanted are the GPU networks according to the workload, or nil.
	wanted []string
}

// working counts the GPU NIC slots that hold, or may hold, a GPU network.
func (st *seating) working() int { return len(st.seated) - len(st.intruders) }

func (g *nodeGroup) hasNICs() bool { return g.gap == "" && g.malformed == "" }

func (g *nodeGroup) isDisplaced() bool {
	return g.hasNICs() && (g.working() < g.shape.NICs || len(g.outside) > 0)
}

// gpuNICs returns the NICs that are meant for GPU networks, with any pushed out of their slots last.
func (g *nodeGroup) gpuNICs() []nic {
	pushed := min(len(g.outside), max(g.shape.NICs-g.working(), 0))
	return slices.Concat(without(g.seated, g.intruders), g.outside[:pushed])
}

// unnamed returns the seated NICs for which the node names no network.
func (g *nodeGroup) unnamed() []nic {
	return group.Where(without(g.seated, g.intruders), func(n nic) bool { return n.network == "" })
}

func (s *survey) seat(g *nodeGroup) seating {
	var st seating
	if !g.hasNICs() {
		return st
	}
	var claimed []string
	for _, d := range g.demands {
		claimed = append(claimed, d.gpuNames...)
		if d.isSound() {
			st.wanted = sortedSet(append(st.wanted, d.gpuNames...))
		}
	}
	if len(g.shape.Slots) > 0 {
		st.seatBySlot(g)
	} else {
		st.seatByMode(s, g, claimed)
	}
	st.intruders = group.Where(st.seated, func(n nic) bool {
		return s.isOrdinary(n.network) || (n.network != "" && st.wanted != nil && !slices.Contains(st.wanted, n.network))
	})
	pushed := group.Where(st.outside, func(n nic) bool {
		return !s.isOrdinary(n.network) && (st.wanted == nil || len(without(st.wanted, networksOf(st.seated))) > 0)
	})
	if len(st.intruders) == 0 && len(pushed) > len(st.emptySlots) {
		// Extra networks come first in a pool's list, and so take the first slots.
		st.intruders, st.guessed = st.seated[:min(len(pushed)-len(st.emptySlots), len(st.seated))], true
	}
	return st
}

func (st *seating) seatBySlot(g *nodeGroup) {
	for _, slot := range g.shape.Slots {
		if i := slices.IndexFunc(g.nics, func(n nic) bool { return n.slot == slot }); i >= 0 {
			st.seated = append(st.seated, g.nics[i])
		} else {
			st.emptySlots = append(st.emptySlots, slot)
		}
	}
	others := without(g.nics, st.seated)
	spare := min(len(others), g.shape.FirstInterface-1)
	st.spares, st.outside = others[:spare], others[spare:]
}

// seatByMode needs an interface's name only to choose between NICs that the modes leave in doubt.
func (st *seating) seatByMode(s *survey, g *nodeGroup, claimed []string) {
	isSpare := func(n nic) bool {
		if n.network != "" && len(claimed) > 0 && len(without(claimed, g.attached)) == 0 {
			return !slices.Contains(claimed, n.network)
		}
		return g.shape.isSpare(n.birthName)
	}
	st.seated = servers(s, g.shape, g.nics, func(n nic) (string, bool) { return n.network, isSpare(n) })
	// Of too many, those of unknown mode give way: first on spare interfaces, then anywhere.
	for _, givesWay := range []func(nic) bool{isSpare, func(nic) bool { return true }} {
		for len(st.seated) > g.shape.NICs {
			i := slices.IndexFunc(st.seated, func(n nic) bool { return s.modeOf(n.network) != g.shape.Mode && givesWay(n) })
			if i < 0 {
				break
			}
			st.seated = slices.Delete(st.seated, i, i+1)
		}
	}
	st.spares = without(g.nics, st.seated)
}
