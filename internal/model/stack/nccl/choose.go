package nccl

import (
	"cmp"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/ptr"
	"github.com/reachwire/reachwire/reach"
)

// A connection is a path, and why NCCL takes it.
type connection struct {
	stack.Path
	use nccl.Use
}

// connections puts those between ports of one name first.
func (m *model) connections(peer *model) []connection {
	all := group.Map(nccl.Connect(m.node, peer.node), func(c nccl.Connection) connection {
		return connection{stack.Path{Local: m.ifaces[c.A], Remote: peer.ifaces[c.B]}, c.Use}
	})
	namesakes := group.Where(all, func(c connection) bool { return c.Local.Name == c.Remote.Name })
	return append(namesakes, group.Where(all, func(c connection) bool { return c.Local.Name != c.Remote.Name })...)
}

func (c connection) mustWork() bool { return c.use >= nccl.Crossing }

func back(path stack.Path) stack.Path { return stack.Path{Local: path.Remote, Remote: path.Local} }

// Choose gives the same for every reading of the missing facts, since NCCL does not look at what works.
func (m *model) Choose(other *stack.Process, q stack.Question, _ bool) stack.Choice {
	peer, choice := modelOf(other), stack.Choice{Meets: reach.Reachable, Weighed: []stack.Path{}}
	stop := func(c cause.Cause) stack.Choice {
		choice.Obstacle, choice.Lanes = &c, nil
		return choice
	}
	switch own, theirs := m.node, peer.node; {
	case m.Failure != nil || peer.Failure != nil:
		return choice
	case m.Host.NCCL.Version.IsKnown() && peer.Host.NCCL.Version.IsKnown() && own.Version.Refuses(theirs.Version):
		return stop(cause.New(fabric.InitFails, "%s has NCCL %v and %s has %v, and the ranks of a job must have one release", m.Name(), own.Version, peer.Name(), theirs.Version).
			Across(m.Place(), peer.Place()).Differing("nccl_version", own.Version, theirs.Version).Fixf("Run the job with one release of NCCL."))
	case m.beyondModel(peer) != nil:
		choice.MayConnect = true
		return choice
	case own.Network != theirs.Network && !q.RDMA:
		return stop(cause.New(fabric.TransportNotAvailable, "%v", m.networksDiffer(peer)).Across(m.Place(), peer.Place()).
			Fixf("Give both hosts the same %s, %s and %s.", nccl.IBDisable, nccl.Net, nccl.HCA))
	case own.Network != theirs.Network, own.Network == nccl.NoNetwork:
		return choice
	}
	// Without the compute ports other things fail too, and the engine names that cause from the lanes.
	bootstrap, lostFabric := m.bootstrap(peer), m.node.Network == nccl.IB && (m.lostFabric(peer) || peer.lostFabric(m))
	if bootstrap.Answer == reach.Unreachable && !lostFabric {
		return stop(bootstrap.Cause)
	}
	choice.Meets = bootstrap.Answer
	add := func(path stack.Path) {
		choice.Lanes = append(choice.Lanes, stack.Lane{Path: path, Data: true, Lead: true}, stack.Lane{Path: back(path), Data: true, Lead: true})
		choice.Weighed = append(choice.Weighed, path, back(path))
	}
	if m.node.Network == nccl.Socket {
		add(stack.Path{Local: m.socket, Remote: peer.socket})
	}
	var refused []cause.Cause
	for _, c := range m.connections(peer) {
		switch {
		case c.mustWork():
			add(c.Path)
			refused = append(refused, m.refusals(c.Path)...)
		case c.use == nccl.Searched && choice.Meets == reach.Reachable && m.opinion(c.Path).Answer != reach.Reachable:
			choice.Meets, choice.Avoidable = reach.Unknown, true
		}
	}
	if refused != nil && !lostFabric {
		return stop(refused[0])
	} else if refused != nil {
		choice.Meets = reach.Unreachable
	}
	choice.Connects, choice.Bandwidth = true, min(m.bandwidth(choice.Lanes), peer.bandwidth(choice.Lanes))
	return choice
}

// lostFabric reports whether all the compute ports that the settings allow are down.
func (m *model) lostFabric(peer *model) bool {
	return len(m.computeIfaces(peer)) == 0 && slices.ContainsFunc(m.Skips, func(s stack.Skip) bool {
		return !s.Unwanted && m.Host.PurposeBeside(s.Port, peer.Host).Role == ports.Compute
	})
}

// bandwidth is that of the process's ports that have a lane, in bytes a second.
func (m *model) bandwidth(lanes []stack.Lane) (sum float64) {
	const usualRate, bytesPerGigabit = 100, 1e9 / 8
	used := make([]bool, len(m.Ifaces))
	for _, lane := range lanes {
		if own := lane.Local; own.Process == m.Process && own.Port != nil && !used[own.Index] {
			used[own.Index], sum = true, sum+own.Port.Facts.Rate.Or(usualRate)*bytesPerGigabit
		}
	}
	return sum
}

// beyondModel says why the job would take a way that the model does not follow at all, or is nil.
func (m *model) beyondModel(peer *model) *cause.Cause {
	var c cause.Cause
	switch id := m.node.Env[nccl.HostID]; {
	case m.node.Env.NamesPlugin() || peer.node.Env.NamesPlugin():
		own := peer
		if m.node.Env.NamesPlugin() {
			own = m
		}
		c = cause.New(fabric.MissingFacts, "%s names a plugin's network, which is not modelled. Without that plugin NCCL does not start", own.setting(nccl.Net)).
			Fixf("--stack verbs judges the adapters alone, and %s=IB NCCL's own transport.", nccl.Net)
	case m.needsPlugin() && peer.needsPlugin():
		c = cause.New(fabric.MissingFacts, "NCCL reaches EFA only through the aws-ofi-nccl plugin, which is not modelled").Fixf("--stack verbs judges the adapters alone.")
	case id != "" && id == peer.node.Env[nccl.HostID]:
		c = cause.New(fabric.MissingFacts, "with %s on both, NCCL takes them for one machine, which is not modelled", m.setting(nccl.HostID)).
			Fixf("Unset %s, or give each machine its own.", nccl.HostID)
	default:
		return nil
	}
	return ptr.To(c.Across(m.Place(), peer.Place()))
}

// needsPlugin reports whether the host's fabric is one that NCCL reaches only through a plugin.
func (m *model) needsPlugin() bool {
	return m.AllowsRDMA && len(m.node.NICs) == 0 && slices.ContainsFunc(m.Host.Ports, func(p *ports.Port) bool { return p.Active && ports.IsEFA(p.Adapter) })
}

func (m *model) networksDiffer(peer *model) cause.Text {
	uses := map[nccl.Network]string{nccl.IB: "RDMA", nccl.Socket: "sockets"}
	return cause.Textf("NCCL would use %s on %s and %s on %s, so the job fails",
		cmp.Or(uses[m.node.Network], "no network"), m.Name(), cmp.Or(uses[peer.node.Network], "no network"), peer.Name())
}

func (m *model) ExplainLack(list *cause.List, severity fabric.Severity, _ wire.Medium) {
	switch {
	case m.node.DisablesIB():
		list.Add(severity, m.disabled().In(m.Place()))
	case len(m.Skips) > 0 && !slices.ContainsFunc(m.Skips, func(s stack.Skip) bool { return !s.Unwanted }):
		list.Add(severity, cause.New(fabric.DeviceNotFound, "%s matches none of its ports", m.setting(nccl.HCA)).In(m.Place()).
			Fixf("Name ports as ibv_devinfo lists them, such as %s==%s.", nccl.HCA, m.Host.Ports[0].Name))
	default:
		m.ExplainPorts(list, severity)
	}
}
