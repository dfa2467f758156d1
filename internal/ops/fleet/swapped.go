package fleet

import (
	"encoding/binary"
	"math/bits"
	"net/netip"
	"slices"
)

// A placed address is that of one host's RoCE rail, which its port names.
type placed struct {
	portAddress
	host int32
}

// swappedAddresses finds the hosts whose RoCE ports have addresses of each other's rails.
//
// No address plan is given, and with a /31 for each port no subnet shows it. But
// a plan with rails keeps each rail's addresses together, so the addresses
// nearest to one say which rail it belongs to. Under any other plan they disagree.
func (q *analysis) swappedAddresses() map[int32]swap {
	var all []placed
	for h, m := range q.members {
		p := q.profiles[q.variant[h]]
		for _, address := range m.addresses {
			// On other hardware, nothing but the address says which rail a port is.
			if port := q.portOf(int32(h), address.port); !p.otherHardware && port.onRail {
				all = append(all, placed{portAddress{port.place, address.ip}, int32(h)})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b placed) int { return a.ip.Compare(b.ip) })
	swaps, inPlace := map[int32]swap{}, 0
	for i, own := range all {
		switch rail := railByNeighbours(all, i, min(len(q.members)-1, mostVoters)); rail {
		case own.port:
			inPlace++
		case "":
		default:
			if swaps[own.host] == nil {
				swaps[own.host] = swap{}
			}
			swaps[own.host][own.port] = rail
		}
	}
	for h, s := range swaps {
		if s.orNil() == nil || 2*inPlace <= len(all) {
			delete(swaps, h)
		}
	}
	return swaps
}

const mostVoters = 7

// railByNeighbours returns the port name that most of an address's nearest neighbours, and itself, have, or "".
func railByNeighbours(all []placed, i, voters int) string {
	own := all[i]
	var ballots [mostVoters + 1]string
	votes := append(ballots[:0], own.port)
	for below, above := i-1, i+1; len(votes) <= voters && (below >= 0 || above < len(all)); {
		next := above
		if above == len(all) || (below >= 0 && commonBits(own.ip, all[below].ip) >= commonBits(own.ip, all[above].ip)) {
			next, below = below, below-1
		} else {
			above++
		}
		votes = append(votes, all[next].port)
	}
	for _, candidate := range votes {
		n := 0
		for _, vote := range votes {
			if vote == candidate {
				n++
			}
		}
		if 2*n > len(votes) {
			return candidate
		}
	}
	return ""
}

func commonBits(a, b netip.Addr) int {
	x, y := a.As16(), b.As16()
	if high := binary.BigEndian.Uint64(x[:]) ^ binary.BigEndian.Uint64(y[:]); high != 0 {
		return bits.LeadingZeros64(high)
	}
	return 64 + bits.LeadingZeros64(binary.BigEndian.Uint64(x[8:])^binary.BigEndian.Uint64(y[8:]))
}
