package wireup

import (
	"cmp"
	"fmt"
	"slices"
)

// deviceUses counts the paths of one device that a run of [selector.addRails] has taken.
type deviceUses struct {
	count uint16
	// uncounted is 1 where the am lane's path is left out of scores.
	uncounted uint16
	retired   bool
}

// A pick is a link that won a round.
type pick struct {
	*link
	path  int
	score float64
	step  int // in the trace
}

// mostPicks ends a run whose rails are set far beyond the lanes that an endpoint can have.
const mostPicks = 16 * maxLanes

// rails says how one run of the multi-rail procedure goes.
type rails struct {
	limit int
	// first, unless nil, counts as used before the first pick. With extraPath
	// its device gets a path more to make up for that.
	first     *link
	extraPath bool
}

// addRails is UCX's multi-rail procedure. It greedily takes the best link
// between devices that have paths left, and then drops the slow ones.
func (s *selector) addRails(j *job, run rails) {
	candidates, picks := s.candidates(j), s.picks[:0]
	if run.first != nil {
		candidates = s.use(j, &run, run.first, candidates)
	}
	widest := 0.0
	for len(picks) < min(run.limit, mostPicks) && (len(candidates) > 0 || len(picks) == 0) {
		best := s.best(j, candidates)
		if best == nil {
			break
		}
		picks = append(picks, pick{best, int(s.localUses[best.local.DeviceIndex].count), best.score, s.trace.last()})
		widest = max(widest, best.bandwidth)
		candidates = s.use(j, &run, best, candidates)
	}
	for _, p := range picks {
		if !s.isTooSlow(p, widest) {
			s.addPick(j.role, p)
		}
	}
	s.picks = picks
	if len(picks) > 0 || run.first != nil {
		clear(s.localUses[:])
		clear(s.remoteUses[:])
	}
}

// use counts a path on both devices of a link, and returns the candidates that
// remain, scored anew.
func (s *selector) use(j *job, run *rails, l *link, candidates []*link) []*link {
	local, remote := &s.localUses[l.local.DeviceIndex], &s.remoteUses[l.remote.Device]
	localPaths, remotePaths := l.local.Attributes.Paths, int(l.remote.Paths)
	if j.role == RoleDevice {
		remotePaths = 1
	}
	if run.extraPath && l.local.DeviceIndex == run.first.local.DeviceIndex {
		localPaths, remotePaths = localPaths+1, remotePaths+1
		local.uncounted, remote.uncounted = 1, 1
	}
	local.count++
	remote.count++
	local.retired, remote.retired = int(local.count) >= localPaths, int(remote.count) >= remotePaths
	remaining := candidates[:0]
	for _, c := range candidates {
		if sameLocal, sameRemote := c.localDevice == l.localDevice, c.remoteDevice == l.remoteDevice; sameLocal || sameRemote {
			if (sameLocal && local.retired) || (sameRemote && remote.retired) {
				continue
			}
			c.score = s.score(j.role, c)
		}
		remaining = append(remaining, c)
	}
	return remaining
}

func (s *selector) isTooSlow(p pick, widest float64) bool {
	slow := p.bandwidth < widest*(1/s.settings.multiLaneMaxRatio)
	if slow && s.trace != nil {
		s.trace.discard(p.step, fmt.Sprintf("%.1f Gb/s is less than 1/%g of the best lane's %.1f Gb/s (UCX_MULTI_LANE_MAX_RATIO)",
			p.bandwidth*8e-9, s.settings.multiLaneMaxRatio, widest*8e-9))
	}
	return slow
}

// addRailsAndMesh is addRails, and with UCX_CONNECT_ALL_TO_ALL=y a lane between
// every two devices for each kind of GPU memory.
func (s *selector) addRailsAndMesh(j *job, run rails) {
	s.addRails(j, run)
	if !s.allToAll {
		return
	}
	for _, memory := range memoryTypes[1:] {
		if mesh := j.with(memory.serves, memory.name+", all to all"); s.offers(&mesh) {
			s.addMesh(&mesh, run.limit)
		}
	}
}

func (s *selector) addMesh(j *job, limit int) {
	devices := func(a, b *link) int {
		return cmp.Or(cmp.Compare(a.local.DeviceIndex, b.local.DeviceIndex), cmp.Compare(a.remote.Device, b.remote.Device))
	}
	candidates := s.candidates(j)
	slices.SortStableFunc(candidates, devices)
	var picks []pick
	for len(candidates) > 0 {
		n := 1
		for n < len(candidates) && devices(candidates[0], candidates[n]) == 0 {
			n++
		}
		best := s.best(j, candidates[:n])
		picks, candidates = append(picks, pick{best, anyPath, best.score, s.trace.last()}), candidates[n:]
	}
	// The two sides order ties in mirrored ways, so that their lists match.
	leads := s.worker.UUID < s.peer.Address.UUID
	sortLikeUCX(picks, func(a, b pick) int {
		local, remote := cmp.Compare(a.local.Index, b.local.Index), cmp.Compare(a.entry, b.entry)
		if leads {
			return cmp.Or(compareScores(b.score, a.score), local, remote)
		}
		return cmp.Or(compareScores(b.score, a.score), remote, local)
	})
	for i, p := range picks {
		switch {
		case i >= limit:
			s.trace.discard(p.step, "it comes after the last lane that the role may have")
		case s.isTooSlow(p, picks[0].bandwidth):
			limit = i
		default:
			s.addPick(j.role, p)
		}
	}
}
