package ucx

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

func (m *model) Meet(peer *stack.Process, q stack.Question) (own, theirs *stack.Process) {
	a, b := m, modelOf(peer)
	if q.GDA {
		a, b = a.withDeviceFeature(), b.withDeviceFeature()
	}
	if b.worker != nil && a.worker.UUID == b.worker.UUID {
		// The same host twice means two processes on it.
		b = b.reopen(func(o *wireup.Options) { o.PID++ })
	}
	return a.Process, b.Process
}

func (m *model) withDeviceFeature() *model {
	if m.worker == nil || m.worker.Features&wireup.FeatureDevice != 0 {
		return m
	}
	return m.reopen(func(o *wireup.Options) { o.Features = m.worker.Features | wireup.FeatureDevice })
}

// reopen takes a change that cannot make the options invalid.
func (m *model) reopen(change func(*wireup.Options)) *model {
	options := m.Options
	change(&options)
	p, _ := Open(m.Host, options)
	return modelOf(p)
}

// dataRoles are the roles that carry the application's messages.
var dataRoles = []wireup.Role{wireup.RoleAM, wireup.RoleRMA, wireup.RoleAMO, wireup.RoleTag, wireup.RoleRMABW, wireup.RoleAMBW}

func (m *model) Choose(peer *stack.Process, q stack.Question, hopeful bool) stack.Choice {
	other := modelOf(peer)
	c := stack.Choice{Connects: true, Meets: reach.Reachable, Bandwidth: math.Inf(1), LacksHandshake: true}
	switch {
	case m.failure != nil || other.failure != nil:
		c.Connects, c.LacksHandshake = false, false
	case other.worker != nil:
		m.chooseTowards(&c, other, q, hopeful)
		other.chooseTowards(&c, m, q, hopeful)
	case other.published != nil:
		m.chooseTowards(&c, other, q, hopeful)
	default:
		c = m.chooseTowardsPort(other, hopeful)
	}
	if c.LacksHandshake = c.LacksHandshake && !c.Connects; !c.Connects {
		c.Bandwidth = 0
	}
	if q.GDA {
		c.Meets = m.gdaAnswer(other)
	}
	return c
}

func hopefully(p wireup.Pair) reach.Verdict {
	if verdict := p.Check(); verdict.Answer() == reach.Unreachable {
		return verdict
	}
	return reach.Verdict{Reason: reach.OK}
}

// chooseTowards adds the lanes of one direction.
func (m *model) chooseTowards(c *stack.Choice, other *model, q stack.Question, hopeful bool) {
	request := wireup.Request{ErrorMode: q.ErrorMode}
	if hopeful {
		request.Predicate = hopefully
	}
	peer, err := other.published, error(nil)
	if peer == nil {
		peer, err = m.worker.Peer(other.worker)
	}
	if err != nil {
		obstacle := cause.New(fabric.MalformedAddress, "they cannot read each other's addresses: %v", err).Across(m.Place(), other.Place())
		c.Connects, c.LacksHandshake, c.Obstacle = false, false, cmp.Or(c.Obstacle, &obstacle)
		c.MayConnect = errors.Is(err, wireup.ErrUnifiedMode) && m.mayBeAlike(other)
		return
	}
	endpoint, err := m.worker.Select(peer, request)
	if fatal, dies := errs.As[*wireup.FatalError](err); dies {
		c.Connects, c.LacksHandshake, c.Obstacle = false, false, cmp.Or(c.Obstacle, m.death(fatal))
		return
	}
	if err != nil {
		var failure *wireup.UnreachableError
		refused := errors.As(err, &failure)
		account := cause.New(fabric.TransportNotAvailable, "%v", err).In(m.Place())
		c.Connects, c.Account = false, cmp.Or(c.Account, &account)
		c.Undecided = c.Undecided || (refused && len(failure.Unknown) > 0)
		c.LacksHandshake = c.LacksHandshake && refused && failure.Role == wireup.RoleAuxiliary
		return
	}
	c.Undecided = c.Undecided || len(endpoint.Unknown) > 0
	c.Lanes = append(c.Lanes, LanesOf(m.Process, other.Process, endpoint)...)
	total := endpoint.Rendezvous().AllLanes
	if total == 0 && len(endpoint.Lanes) > 0 {
		total = endpoint.Lanes[0].Bandwidth
	}
	c.Bandwidth = min(c.Bandwidth, total)
}

// death says why UCX does not survive the lanes that it chooses.
func (m *model) death(fatal *wireup.FatalError) *cause.Cause {
	c := cause.New(fabric.GDANotReady, "%v", fatal).In(cause.Place{Host: m.Name(), Name: fatal.Lane.Local.Device})
	if fatal.Cause == wireup.NoHandshakeLane {
		c = c.Fixf("Have the application ask for UCP_FEATURE_AM beside UCP_FEATURE_DEVICE, as --features am,device does.")
	} else {
		c = c.Fixf("Enable DEVX on %s, or leave %s out of UCX_NET_DEVICES.", fatal.Lane.Local.Port.Adapter.Name, fatal.Lane.Local.Device)
	}
	return &c
}

// mayBeAlike reports whether two hosts in unified mode, which needs equal lists
// of resources, may differ only in what the facts show of them.
func (m *model) mayBeAlike(other *model) bool {
	inDoubt := func(m *model) bool {
		h := m.Host
		return h.HidesPorts() || h.HidesNetdevs() || slices.ContainsFunc(m.Ifaces, func(i *stack.Iface) bool { return i.Doubts != 0 }) ||
			slices.ContainsFunc(h.Devices, func(d host.Device) bool { return !d.PCI.DeviceID.IsKnown() || d.PCI.Address.IsUnknown() }) ||
			slices.ContainsFunc(h.Netdevs, func(n host.Netdev) bool { return n.PCI.Address.IsUnknown() || n.IPv4.IsUnknown() || n.IPv6.IsUnknown() })
	}
	return m.worker.AddressFormat().Unified != nil && other.worker.AddressFormat().Unified != nil && (inDoubt(m) || inDoubt(other))
}

// Accepts takes two RDMA interfaces of different transports for their ports alone.
func (m *model) Accepts(local, remote *stack.Iface) wire.Opinion {
	own, theirs := resourceOf(local), resourceOf(remote)
	if own.Transport != theirs.Transport && own.Transport.IsIB() && theirs.Transport.IsIB() {
		near, far := *own, *theirs
		near.Transport, far.Transport = reach.RCVerbs, reach.RCVerbs
		own, theirs = &near, &far
	}
	verdict := own.Reaches(theirs, reach.NetworkScope)
	if verdict.Reason == reach.OK {
		return wire.Carries
	}
	c := cause.New(fabric.CodeOf(verdict.Reason), "%v", why(verdict)).Across(local.Place(), remote.Place())
	madeUpID := func(i *stack.Iface) bool { return i.Host != nil && !i.Host.BootID.IsKnown() }
	multipath := func(route *host.Route) bool { return len(route.NextHops) > 0 }
	switch {
	case verdict.Reason == reach.DifferentHost && (madeUpID(local) || madeUpID(remote)):
		c.Message = cause.Textf("the peer is taken to be on another host, since no boot id shows otherwise")
	case verdict.Reason == reach.NoRoute && slices.ContainsFunc(m.Host.Routing(remote.IP).Towards(remote.IP), multipath):
		c.Message = cause.Textf("%v that UCX can see: it ignores multipath routes", c.Message)
	}
	return wire.Opinion{Answer: verdict.Answer(), Cause: c}
}

// why is a verdict that prints as its reason.
type why reach.Verdict

func (w why) String() string { return reach.Verdict(w).Why() }
