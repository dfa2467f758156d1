package pair

import (
	"errors"
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A trial is two sides put to one question.
type trial struct {
	a, b    *Side
	options Options
	require Requirement

	// best takes every unknown fact to be favourable, and worst none. The verdict
	// is theirs if they agree. They are one if nothing that matters is unknown.
	best, worst *outcome
	verdict     reach.Answer
	connects    reach.Answer

	directions []direction
	opinions   map[portPair]wire.Opinion
}

type direction struct {
	from, to *Side
	peer     *wireup.Peer
	// remotes has the resource behind each entry of the peer's address.
	remotes []*wireup.Resource
	err     error
}

// A lane is a lane of either direction, with the wire's opinion.
type lane struct {
	from, to      *Side
	local, remote *wireup.Resource
	roles         wireup.Roles
	wire          wire.Opinion
}

func (l lane) ends() (local, remote wire.End) { return l.from.end(l.local), l.to.end(l.remote) }

// An outcome is what happens under one reading of the unknown facts.
type outcome struct {
	// endpoints and errs have an item for each direction.
	endpoints []*wireup.Endpoint
	errs      []error
	lanes     []lane
	// arp holds each side's opinion on its adapters that share a subnet.
	arp  []wire.Opinion
	gpus []gpuPair

	connects bool
	// slow holds the lanes that would have to be RDMA and are not.
	slow []lane
	// wire is no if a lane is stopped, and unknown if one may be.
	wire reach.Answer
}

func (o *outcome) works(hopeful bool) bool {
	return o.connects && len(o.slow) == 0 && (o.wire == reach.Reachable || (hopeful && o.wire == reach.Unknown))
}

func judge(a, b *Side, options Options) *trial {
	if options.Require == GDA {
		a, b = a.withDeviceFeature(), b.withDeviceFeature()
	}
	if a.worker.UUID == b.worker.UUID {
		// The same host twice means two processes on it.
		b = b.with(func(o *wireup.Options) { o.PID++ })
	}
	t := &trial{a: a, b: b, options: options, require: options.Require}
	if t.require == Default {
		t.require = Any
		if !t.oneMachine() && (a.mayHaveRDMA() || b.mayHaveRDMA()) && a.worker.AllowsRDMA() && b.worker.AllowsRDMA() {
			t.require = RDMA
		}
	}
	t.directions = []direction{towards(a, b), towards(b, a)}
	t.decide()
	return t
}

func (s *Side) withDeviceFeature() *Side {
	if s.worker.Features&wireup.FeatureDevice != 0 {
		return s
	}
	return s.with(func(o *wireup.Options) { o.Features = s.worker.Features | wireup.FeatureDevice })
}

func towards(from, to *Side) direction {
	d := direction{from: from, to: to}
	switch {
	case from.failure != nil:
		d.err = from.failure
	case to.failure != nil:
		d.err = to.failure
	default:
		if d.peer, d.err = from.worker.Peer(to.worker); d.err == nil {
			d.remotes = d.peer.Resources
		}
	}
	return d
}

// oneMachine is true only where UCX too knows it, by the boot id.
func (t *trial) oneMachine() bool {
	return t.a.machine.BootID.IsKnown() && t.b.machine != nil && t.b.machine.BootID.IsKnown() && t.a.machine.SameAs(t.b.machine)
}

func (t *trial) decide() {
	var restsOnUnknowns bool
	t.worst, restsOnUnknowns = t.play(nil)
	t.best = t.worst
	if restsOnUnknowns {
		t.best, _ = t.play(func(p wireup.Pair) reach.Verdict {
			if verdict := p.Check(); verdict.Answer() == reach.Unreachable {
				return verdict
			}
			return reach.Verdict{Reason: reach.OK}
		})
	}
	// Devices that the facts do not show can make a no unknown.
	moreRDMA, moreTCP := t.mayGain(reach.RCVerbs), t.mayGain(reach.TCP)
	lacksLane := !t.best.connects || len(t.best.slow) > 0
	tcpHelps := moreTCP && (t.require == Any || t.lacksOnlyAuxiliary())
	// If the hidden devices are none, RDMA is not required after all.
	tcpWillDo := t.options.Require == Default && t.best.connects && len(t.a.worker.Ports) == 0 && t.b.worker != nil && len(t.b.worker.Ports) == 0
	mayWork := moreRDMA || t.mayBeAlike()
	t.connects = agreement(t.best.connects || mayWork || moreTCP, t.worst.connects)
	t.verdict = agreement(t.best.works(true) || mayWork || (lacksLane && (tcpHelps || tcpWillDo)), t.worst.works(false))
}

// mayBeAlike reports whether two hosts in unified mode, which needs equal lists
// of resources, may differ only in what the facts show of them.
func (t *trial) mayBeAlike() bool {
	unreadable := slices.ContainsFunc(t.directions, func(d direction) bool { return errors.Is(d.err, wireup.ErrUnifiedMode) })
	if !unreadable || t.a.worker.AddressFormat().Unified == nil || t.b.worker.AddressFormat().Unified == nil {
		return false
	}
	return slices.ContainsFunc(t.sides(), func(s *Side) bool {
		h := s.machine.Host
		return s.allDoubts() != 0 || h.Devices.IsUnknown() || h.DevicesPartial || h.Netdevs.IsUnknown() || h.NetdevsPartial ||
			slices.ContainsFunc(h.Devices, func(d host.Device) bool { return !d.PCI.DeviceID.IsKnown() }) ||
			slices.ContainsFunc(h.Netdevs, func(n host.Netdev) bool { return n.PCI.Address.IsUnknown() })
	})
}

func agreement(atBest, atWorst bool) reach.Answer {
	switch {
	case atBest != atWorst:
		return reach.Unknown
	case atBest:
		return reach.Reachable
	}
	return reach.Unreachable
}

func (t *trial) lacksOnlyAuxiliary() bool {
	return !slices.ContainsFunc(t.best.errs, func(err error) bool {
		failure, ok := errs.As[*wireup.UnreachableError](err)
		return err != nil && (!ok || failure.Role != wireup.RoleAuxiliary)
	}) && !t.best.connects
}

// mayGain reports whether devices that are not shown could give both sides tcp, or else an RDMA transport.
func (t *trial) mayGain(transport reach.Transport) bool {
	a, b := t.a.mayHide(transport), t.b.mayHide(transport)
	return (a || b) && (a || t.a.has(transport)) && (b || t.b.has(transport))
}

func (s *Side) mayHide(transport reach.Transport) bool {
	if s.worker == nil || (s.failure != nil && s.failure.Cause != wireup.NoResources) {
		return false
	}
	h := s.machine.Host
	if transport == reach.TCP {
		admitsNetdev := s.worker.AllowsDevice("") || slices.ContainsFunc(s.worker.UnknownDevices, isNetdevName)
		return (h.Netdevs.IsUnknown() || h.NetdevsPartial) && s.worker.Allows(reach.TCP) && admitsNetdev
	}
	if !s.worker.AllowsRDMA() || (!h.UCX.Resources.IsUnknown() && !h.UCX.ResourcesPartial && !s.listsRDMA()) {
		return false
	}
	// Output for named devices is taken to be about the ones that matter, unless the settings name others.
	return len(s.worker.Ports) == 0 && (h.Devices.IsUnknown() || h.DevicesPartial) ||
		h.DevicesPartial && !s.has(transport) && slices.ContainsFunc(s.worker.UnknownDevices, isPortName)
}

// has reports whether the side has tcp beyond loopback, or else any RDMA transport.
func (s *Side) has(transport reach.Transport) bool {
	return slices.ContainsFunc(s.resources, func(r *wireup.Resource) bool {
		if transport == reach.TCP {
			return r.Transport == reach.TCP && !r.IP.IsLoopback()
		}
		return carriesRDMA(r)
	})
}

func carriesRDMA(r *wireup.Resource) bool {
	return r.Transport.IsIB() && r.Transport != reach.RCGDA && r.Transport != reach.GGAMlx5 && !r.Auxiliary
}

func (s *Side) mayHaveRDMA() bool {
	if s.worker == nil {
		return s.has(reach.RCVerbs)
	}
	return len(s.worker.Ports) > 0 || s.mayHide(reach.RCVerbs)
}

// dataRoles are the roles whose best lane must be RDMA.
var dataRoles = []wireup.Role{wireup.RoleAM, wireup.RoleRMA, wireup.RoleAMO, wireup.RoleTag, wireup.RoleRMABW, wireup.RoleAMBW}

// play selects the lanes of each direction and puts them to the wire.
func (t *trial) play(predicate wireup.Predicate) (o *outcome, restsOnUnknowns bool) {
	o = &outcome{connects: true, wire: reach.Reachable}
	for _, d := range t.directions {
		var endpoint *wireup.Endpoint
		err := d.err
		if err == nil {
			endpoint, err = d.from.worker.Select(d.peer, wireup.Request{ErrorMode: t.options.ErrorMode, Predicate: predicate})
		}
		o.endpoints, o.errs = append(o.endpoints, endpoint), append(o.errs, err)
		if err != nil {
			failure, ok := errs.As[*wireup.UnreachableError](err)
			o.connects, restsOnUnknowns = false, restsOnUnknowns || (ok && len(failure.Unknown) > 0)
			continue
		}
		restsOnUnknowns = restsOnUnknowns || len(endpoint.Unknown) > 0
		t.addLanes(o, d, endpoint)
	}
	if t.require == GDA {
		o.gpus = t.gpuPairs()
		o.heed(t.gdaAnswer(o.gpus))
	}
	return o, restsOnUnknowns
}

func (o *outcome) heed(answer reach.Answer) {
	if answer != reach.Reachable && o.wire != reach.Unreachable {
		o.wire = answer
	}
}

func (t *trial) addLanes(o *outcome, d direction, endpoint *wireup.Endpoint) {
	first := len(o.lanes)
	var used []*wireup.Resource
	add := func(p wireup.Pair, roles wireup.Roles) {
		l := lane{from: d.from, to: d.to, local: p.Local, remote: d.remotes[p.Entry], roles: roles}
		local, remote := l.ends()
		l.wire = t.opinion(local, remote)
		// The handshake and keepalive send only small messages.
		if slices.ContainsFunc(dataRoles, roles.Has) || roles.Has(wireup.RoleDevice) {
			l.wire = wire.WithMTU(l.wire, local, remote)
		}
		if l.local.Port != nil && !slices.Contains(used, l.local) {
			used = append(used, l.local)
		}
		// A tcp lane beside RDMA ones is a warning, and so is doubt about it.
		if l.wire.Answer == reach.Unreachable || t.require == Any || l.local.Transport != reach.TCP {
			o.heed(l.wire.Answer)
		}
		o.lanes = append(o.lanes, l)
	}
	for _, l := range endpoint.Lanes {
		add(l.Pair, l.Roles)
	}
	if endpoint.Auxiliary != nil {
		add(*endpoint.Auxiliary, 0)
	}
	if !t.oneMachine() {
		arp := wire.SharedSubnet(d.from.machine, d.from.worker.Ports, used)
		o.arp = append(o.arp, arp)
		o.heed(arp.Answer)
	}
	for _, role := range dataRoles {
		if ranked := endpoint.Ranked(role); t.require != Any && len(ranked) > 0 {
			// Across hosts, cuda_ipc is multi-node NVLink.
			if l := o.lanes[first+ranked[0]]; !l.local.Transport.IsIB() && l.local.Transport != reach.CUDAIPC {
				o.slow = append(o.slow, l)
			}
		}
	}
}

// A portPair is all that the wire's opinion on two RDMA resources depends on. Their transports share it.
type portPair struct {
	ports     [2]*wireup.Port
	addresses [2]ibaddr.Address
	doubts    wireup.Doubt
}

func (t *trial) opinion(local, remote wire.End) wire.Opinion {
	// It holds for both directions, and reads best with A first.
	if local.Machine != t.a.machine {
		local, remote = remote, local
	}
	if !local.Transport.IsIB() {
		return wire.Between(local, remote)
	}
	key := portPair{[2]*wireup.Port{local.Port, remote.Port}, [2]ibaddr.Address{local.IB.Address, remote.IB.Address}, local.Doubts | remote.Doubts}
	opinion, cached := t.opinions[key]
	if !cached {
		if t.opinions == nil {
			t.opinions = map[portPair]wire.Opinion{}
		}
		opinion = wire.Between(local, remote)
		t.opinions[key] = opinion
	}
	return opinion
}

// bandwidth is what all RDMA or other lanes together carry in the weaker direction, in bytes a second.
func (t *trial) bandwidth() float64 {
	var each []float64
	for _, endpoint := range t.worst.endpoints {
		if endpoint == nil {
			return 0
		}
		total := endpoint.Rendezvous().AllLanes
		if total == 0 && len(endpoint.Lanes) > 0 {
			total = endpoint.Lanes[0].Bandwidth
		}
		each = append(each, total)
	}
	return slices.Min(each)
}
