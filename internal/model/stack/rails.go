package stack

import (
	"cmp"
	"slices"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
)

// A Rail is a pair of RDMA ends that can carry data.
type Rail struct{ Local, Remote wire.End }

// Rails returns the ends of the data lanes that a process would have to its peer and that the wire carries.
// Compute ports come first, and then the faster ones.
func Rails(p, peer *Process) (rails []Rail) {
	q := Question{RDMA: true}
	p, peer = p.Meet(peer, q)
	for _, lane := range p.Choose(peer, q, false).Lanes {
		rail := Rail{lane.Local.End, lane.Remote.End}
		alike := func(r Rail) bool { return r.Local.Device == rail.Local.Device && r.Remote.Device == rail.Remote.Device }
		if lane.Data && lane.Local.Process == p && lane.Local.Port != nil && !slices.ContainsFunc(rails, alike) &&
			Wire(lane.Local, lane.Remote).Answer == reach.Reachable {
			rails = append(rails, rail)
		}
	}
	slices.SortStableFunc(rails, func(x, y Rail) int {
		return cmp.Or(y.computeEnds()-x.computeEnds(), cmp.Compare(y.rate(), x.rate()), cmp.Compare(y.MTU(), x.MTU()))
	})
	return rails
}

func (r Rail) computeEnds() (count int) {
	for _, end := range []wire.End{r.Local, r.Remote} {
		if end.Port != nil && end.Host.Purpose(end.Port).Role == ports.Compute {
			count++
		}
	}
	return count
}

// rate is that of the slower end.
func (r Rail) rate() float64 {
	rate := r.Local.Port.Facts.Rate.Or(0)
	if r.Remote.Port != nil {
		return min(rate, r.Remote.Port.Facts.Rate.Or(0))
	}
	return rate
}

// MTU returns the largest packet that both ends take.
func (r Rail) MTU() ibaddr.MTU { return min(r.Local.MTU, r.Remote.MTU) }

// IsGlobal reports whether packets must carry the GIDs.
func (r Rail) IsGlobal() bool {
	return r.Local.LinkLayer != ibaddr.InfiniBand || r.Local.Global || r.Remote.Global || r.Local.GID.Prefix() != r.Remote.GID.Prefix()
}

// DLID returns the LID to send to. In another InfiniBand subnet that is the FLID of the peer's leaf.
func (r Rail) DLID() ibaddr.LID {
	const subnetBits = 0xffff
	own, theirs := r.Local.GID.Prefix(), r.Remote.GID.Prefix()
	if r.Local.LinkLayer == ibaddr.InfiniBand && own&subnetBits != theirs&subnetBits && theirs.FLID() != 0 {
		return theirs.FLID()
	}
	return r.Remote.LID
}
