package wireup

import (
	"math"

	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup/address"
)

const (
	mib            = 1 << 20
	scoreTolerance = 1e-6
)

// A link is a local resource and a peer's entry of the same transport, with the
// numbers that every score uses.
type link struct {
	local  *Resource
	remote *address.Entry
	// latency is end to end. localBandwidth is rounded as the peer's was, so
	// that both sides reach the same scores.
	latency, localBandwidth, bandwidth float64
	// score is from the latest pick that weighed the link.
	score float64
	entry uint8
	// priority breaks ties. It wraps around, as in UCX.
	priority                  uint8
	localDevice, remoteDevice uint8
	// reason is the verdict, once checked is set.
	reason  reach.Reason
	checked bool
}

func (s *selector) measure(l *link) {
	own, uncapped := &l.local.Attributes, l.local.Attributes.uncappedBandwidth
	perEndpoint := own.LatencyPerEndpoint * float64(s.settings.endpoints.or(1))
	l.latency, l.localBandwidth = (own.Latency+l.remote.Latency)/2+perEndpoint, own.Bandwidth
	if s.peer.Address.Version == address.V2 {
		l.latency = (l.remote.Latency + address.RoundLatency(s.worker.latencyAtScale(own))) / 2
		l.localBandwidth, uncapped = address.RoundBandwidth(own.Bandwidth), address.RoundBandwidth(uncapped)
	}
	l.priority, l.localDevice, l.remoteDevice = own.Priority+l.remote.Priority, uint8(l.local.DeviceIndex), l.remote.Device
	l.bandwidth = min(l.localBandwidth, l.remote.Bandwidth)
	if !s.shared.CapsByDistance {
		l.bandwidth = min(uncapped, l.remote.Bandwidth)
	}
}

// score rates a link for a role: mostly the inverse of the time that a typical message takes.
func (s *selector) score(role Role, l *link) float64 {
	const smallMessage, largeMessage = 4 << 10, 256 << 10
	own := &l.local.Attributes
	switch role {
	case RoleRMA:
		return 1e-3 / (l.latency + own.Overhead + smallMessage/s.rmaBandwidth(l))
	case RoleAMO:
		return 1e-3 / (l.latency + own.Overhead)
	case RoleRMABW, RoleRKeyPtr:
		return 1 / (largeMessage/s.available(l) + l.latency + own.Overhead + s.registrationCost(own, largeMessage))
	case RoleAMBW:
		size := float64(min(own.segmentSize, l.remote.SegmentSize))
		return size / (size/s.available(l) + own.Overhead + l.remote.Overhead + l.latency) * 1e-5
	case RoleDevice:
		return s.available(l) / mib
	}
	score := 1e-3 / (l.latency + own.Overhead + l.remote.Overhead)
	if role == RoleKeepalive && own.endpointsInFlight != 0 {
		score *= own.endpointsInFlight / (1 << 64)
	}
	return score
}

func (s *selector) rmaBandwidth(l *link) float64 {
	switch own := &l.local.Attributes; {
	case s.rules.RoundsRMABandwidth:
		return l.bandwidth
	case s.shared.CapsByDistance:
		return min(own.Bandwidth, l.remote.Bandwidth)
	default:
		return min(own.uncappedBandwidth, l.remote.Bandwidth)
	}
}

// available returns a link's bandwidth after the paths that are in use on its two devices.
func (s *selector) available(l *link) float64 {
	local, remote := l.localBandwidth, l.remote.Bandwidth
	if !s.allToAll {
		local *= s.unusedShare(s.localUses[l.localDevice], l.local.Attributes.Paths)
		remote *= s.unusedShare(s.remoteUses[l.remoteDevice], int(l.remote.Paths))
	}
	return min(local, remote) + 1e-3*(local+remote)
}

func (s *selector) unusedShare(uses deviceUses, paths int) float64 {
	const least = 1e-5
	used := float64(uses.count - uses.uncounted)
	switch {
	case used == 0:
		return 1
	case s.settings.multiPathRatio == float64(auto):
		return max(least, 1-used/float64(paths))
	}
	return max(least, 1-used*s.settings.multiPathRatio)
}

func (s *selector) registrationCost(own *Attributes, size float64) float64 {
	switch {
	case s.settings.rcache == no:
		return own.registrationOverhead + own.registrationPerByte*size
	case s.peer.Address.Release == 0:
		return 180e-9
	}
	return 50e-9
}

// compareScores is UCX's comparison, in which numbers within a millionth of their sum are equal.
func compareScores(a, b float64) int {
	switch difference := a - b; {
	case math.Abs(difference) < (a+b)*scoreTolerance:
		return 0
	case difference > 0:
		return 1
	case difference < 0:
		return -1
	}
	return 0
}

func beats(score float64, priority uint8, otherScore float64, otherPriority uint8) bool {
	margin := (score + otherScore) * scoreTolerance
	return score > otherScore+margin || (score >= otherScore-margin && priority > otherPriority)
}

// best returns the winner among scored candidates, or nil if there is none.
// The first wins a full tie.
func (s *selector) best(j *job, candidates []*link) *link {
	var best *link
	for _, l := range candidates {
		if best == nil || beats(l.score, l.priority, best.score, best.priority) {
			best = l
		}
	}
	if best != nil && j.secondPass && s.rules.SecondPass {
		best = widestNear(best.score, j.tolerance, candidates)
	}
	if s.trace != nil {
		s.trace.steps = append(s.trace.steps, s.explain(j, candidates, best))
	}
	return best
}

func widestNear(score, tolerance float64, candidates []*link) *link {
	var widest *link
	for _, l := range candidates {
		if compareScores(l.score, score) != 0 && math.Abs(l.score-score) > tolerance*score {
			continue
		}
		if widest == nil || beats(l.bandwidth, l.priority, widest.bandwidth, widest.priority) {
			widest = l
		}
	}
	return widest
}
