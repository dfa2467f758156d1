package wireup

import (
	"slices"

	"github.com/reachwire/reachwire/wireup/address"
)

// The steps of a search, in their order. Each says when its role is wanted and
// how often its job runs.

func (s *selector) addRMA() {
	if !s.wants(FeatureRMA) {
		return
	}
	// Some memory type always lacks a lane, and is then emulated with active messages.
	s.needsAM = true
	for _, memory := range memoryTypes {
		s.addMemoryAccess(s.job(RoleRMA), memory.serves, memory.name)
	}
}

func (s *selector) addAMO() {
	if !s.wants(FeatureAMO) {
		return
	}
	s.addMemoryAccess(s.job(RoleAMO), servesHost, "host memory")
}

// addMemoryAccess adds the best lane to registered memory, and then those to
// shared memory that beat it. No memory domain is used twice.
func (s *selector) addMemoryAccess(base job, memory capability, name string) {
	registered := base.with(memory, name)
	if memory != servesHost && !s.offers(&registered) {
		return
	}
	var chosen []*link
	toBeat := 0.0
	if best := s.best(&registered, s.candidates(&registered)); best != nil {
		s.add(base.role, best)
		chosen, toBeat = append(chosen, best), best.score
	} else {
		s.needsAM = true
	}
	allocated := base.with(allocatesHost, "shared memory")
	for memory == servesHost {
		candidates := slices.DeleteFunc(s.candidates(&allocated), func(l *link) bool {
			return slices.ContainsFunc(chosen, func(c *link) bool { return c.local.Domain == l.local.Domain || c.remote.MD == l.remote.MD })
		})
		if len(candidates) == 0 {
			break
		}
		best := s.best(&allocated, candidates)
		if compareScores(best.score, toBeat) <= 0 {
			s.trace.discard(s.trace.last(), "it is no better than the lane to registered memory")
			break
		}
		s.add(base.role, best)
		chosen = append(chosen, best)
	}
}

func (s *selector) addAM() (failed *job) {
	// A point-to-point lane needs messages for its handshake.
	if s.needsAM || s.wants(FeatureTag|FeatureStream|FeatureAM) ||
		slices.ContainsFunc(s.lanes, func(l lane) bool { return l.local.Attributes.isPointToPoint() }) {
		return s.addRequired(RoleAM)
	}
	return nil
}

func (s *selector) addRequired(role Role) (failed *job) {
	j := s.job(role)
	best := s.best(&j, s.candidates(&j))
	if best == nil {
		return pointerTo(j)
	}
	s.add(role, best)
	return nil
}

func (s *selector) addTag() {
	if !s.wants(FeatureTag) || s.request.ErrorMode != ErrorsNone {
		return
	}
	j := s.job(RoleTag)
	switch best := s.best(&j, s.candidates(&j)); {
	case best == nil:
	case compareScores(best.score, s.laneOf(RoleAM).scores[RoleAM]) < 0:
		s.trace.discard(s.trace.last(), "it scores less than the am lane")
	default:
		s.add(RoleTag, best)
	}
}

// addRendezvous adds the rkey_ptr and rma_bw lanes.
func (s *selector) addRendezvous() {
	t, messages := s.settings, s.wants(FeatureTag|FeatureAM)
	forRMA := s.wants(FeatureRMA) && t.rmaRails != 0
	forMessages := messages && t.rndvRails != 0 && t.rndvScheme != "am" && t.rndvScheme != "rkey_ptr"
	if !s.rules.RendezvousOnDemand {
		forRMA, forMessages = s.wants(FeatureRMA), messages
	}
	if !forRMA && !forMessages {
		return
	}
	j := s.job(RoleRMABW)
	switch t.rndvScheme {
	case "auto":
		s.addRails(pointerTo(s.job(RoleRKeyPtr)), rails{limit: 1})
		j.localAny, j.remoteAny = getZcopy|putZcopy, address.Get|address.Put
	case "get_zcopy":
		j.local, j.remote = j.local|getZcopy, address.Get
	case "put_zcopy":
		j.local, j.remote = j.local|putZcopy, address.Put
	}
	j.local |= capabilityIf(s.request.ErrorMode != ErrorsNone && (t.hasRendezvous() || !s.rules.InvalidatesOnDemand), survivesFailure)

	run := rails{limit: s.laneLimit(RoleRMABW)}
	if !t.protocols || s.peer.Address.Release == 0 {
		run.limit = t.rndvRails.or(maxLanes)
	}
	if am := s.laneOf(RoleAM); messages && s.shared.ExtraPath && am.local.Attributes.can.has(sharesTxRx) {
		am.path, run.first, run.extraPath = 0, am.link, true
	}
	for _, memory := range memoryTypes {
		if typed := j.with(memory.serves, memory.name); memory.serves == servesHost || s.offers(&typed) {
			s.addRailsAndMesh(&typed, run)
		}
		j.localNot |= memory.serves
	}
}

func (s *selector) addAMBW() {
	t := s.settings
	if !s.wants(FeatureTag|FeatureAM) || t.eagerRails.or(maxLanes) < 2 {
		return
	}
	run := rails{limit: max(t.eagerRails.or(maxLanes), t.rndvRails.or(maxLanes))}
	if !t.protocols {
		run.limit = t.eagerRails.or(maxLanes)
	}
	if s.amIsFirstAMBW() {
		run.limit, run.first = run.limit-1, s.laneOf(RoleAM).link
	}
	s.addRails(pointerTo(s.job(RoleAMBW)), run)
}

func (s *selector) amIsFirstAMBW() bool { return !s.settings.protocols || !s.rules.AMBWBesideAM }

func (s *selector) addDevice() {
	if !s.wants(FeatureDevice) || !s.rules.DeviceLanes || !s.settings.protocols {
		return
	}
	j, run := s.job(RoleDevice), rails{limit: s.laneLimit(RoleDevice)}
	s.addRailsAndMesh(pointerTo(j.with(servesCUDA, "CUDA memory")), run)
	if s.rules.SecondDeviceRun {
		// This run keeps rc_gda where the far wider cuda_ipc has pushed it out of the first.
		s.addRailsAndMesh(pointerTo(j.with(servesCUDA|servesHost, "CUDA and host memory")), run)
	}
}

// wireupLane returns the lane that carries the handshake, or -1.
func (s *selector) wireupLane() int {
	if s.settings.wireupViaAM {
		return slices.IndexFunc(s.lanes, func(l lane) bool { return l.roles.Has(RoleAM) })
	}
	j, last := s.job(RoleAuxiliary), -1
	for i := range s.lanes {
		switch can := s.lanes[i].local.Attributes.can; {
		case j.suitsLocal(can) && j.suitsRemote(s.lanes[i].remote.Flags):
			return i
		case can&(connectsToEP|deviceEP) == connectsToEP:
			last = i
		}
	}
	return last
}

// auxiliary returns the link that carries the handshake for a wireup lane that needs one itself.
func (s *selector) auxiliary() (*link, *job) {
	j := s.job(RoleAuxiliary)
	best := s.best(&j, s.candidates(&j))
	if best == nil {
		j.remote &^= address.CallbackAsync
		j.purpose = "without async callbacks"
		best = s.best(&j, s.candidates(&j))
	}
	if best == nil {
		return nil, pointerTo(j)
	}
	return best, nil
}
