package nccl

import (
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
)

var noAddress netip.Addr

func (m *model) bootstrapIface() *stack.Iface {
	chosen := m.node.Bootstrap
	iface := &stack.Iface{End: wire.OnNetdev(m.Host, chosen.Name, chosen.Address), Process: m.Process, Transport: reach.TCP, Name: chosen.Name, Index: len(m.Ifaces)}
	if chosen.Name == "" {
		iface.Device, iface.Name, iface.Doubts = "(interface not shown)", "(not shown)", ports.DoubtAddress
	}
	// Beside RDMA it carries no data.
	iface.Special = m.node.Network != nccl.Socket
	return iface
}

func (m *model) noInterface() cause.Cause {
	c := cause.New(fabric.InitFails, "NCCL finds no interface with an address to start over")
	if len(m.node.Env[nccl.SocketIfname]) > 1 {
		c = cause.New(fabric.DeviceNotFound, "%s matches no interface that has a link and an address, so NCCL does not start", m.setting(nccl.SocketIfname))
	}
	names := group.Map(m.addressedNetdevs(), func(netdev host.Netdev) string { return netdev.Name })
	if names == nil {
		return c.In(m.Place()).Fixf("Give an interface an address that the other hosts reach.")
	}
	return c.In(m.Place()).Fixf("Set %s to an interface that the other hosts reach. This one has %s.", nccl.SocketIfname, words.List(names))
}

// addressedNetdevs returns some interfaces that could reach another machine.
func (m *model) addressedNetdevs() []host.Netdev {
	netdevs := group.Where(m.Host.Netdevs, func(netdev host.Netdev) bool {
		return !ports.IsDown(&netdev) && !ports.IsVirtualBridge(netdev.Name) &&
			slices.ContainsFunc(slices.Concat(netdev.IPv4, netdev.IPv6), func(p netip.Prefix) bool { return p.Addr().IsGlobalUnicast() })
	})
	return netdevs[:min(len(netdevs), stack.MostPorts)]
}

// bootstrap judges the TCP connections that each host makes to the other's bootstrap address.
// Its answer is unknown only where the interfaces that are shown do not work, and others may exist.
func (m *model) bootstrap(peer *model) wire.Opinion {
	own, theirs := m.socket.End, peer.socket.End
	opinion := m.dial(theirs)
	if opinion.Answer != reach.Unreachable {
		opinion = peer.dial(own)
	}
	if opinion.Answer != reach.Unreachable {
		return wire.Carries
	}
	c := opinion.Cause
	c.Message = cause.Textf("NCCL starts over %v (%v) and %v (%v), and that path fails: %v", own, own.IP, theirs, theirs.IP, c.Message)
	c.Fix = cause.Textf("Set %s to interfaces that reach each other.", nccl.SocketIfname)
	if m.node.Bootstrap.Assumed || peer.node.Bootstrap.Assumed {
		c.Code, c.Message = fabric.MissingFacts, cause.Textf("unless it takes an interface that is not shown, %v", c.Message)
		return wire.Opinion{Cause: c.Fixf("Set %s, or add the output of:\n  %s", nccl.SocketIfname, wire.GapNetdevs.Command)}
	}
	return wire.Stops(c)
}

// dial judges a connection to a listener. NCCL does not bind it, so it may leave by any interface.
func (m *model) dial(listener wire.End) wire.Opinion {
	own := m.socket.End
	if listener.IP.IsLinkLocalUnicast() && listener.IP.Is6() {
		return m.dialLinkLocal(listener)
	}
	first := wire.Between(own, listener)
	if first.Answer != reach.Unreachable || listener.IP.IsLoopback() || m.Host.Owner(listener.IP) != "" {
		return first
	}
	for _, netdev := range m.addressedNetdevs() {
		addresses := slices.Concat(netdev.IPv4, netdev.IPv6)
		i := slices.IndexFunc(addresses, func(p netip.Prefix) bool { return p.Addr().Is4() == listener.IP.Is4() && p.Addr().IsGlobalUnicast() })
		if i < 0 {
			continue
		}
		// A default route is no sign that another host's storage or rail address can be reached.
		if other := wire.Between(wire.OnNetdev(m.Host, netdev.Name, addresses[i].Addr()), listener); other.Answer == reach.Reachable && len(other.Suspicions) == 0 {
			return other
		}
	}
	return first
}

// dialLinkLocal follows the listener's interface index, which travels with its address and is used as it is.
func (m *model) dialLinkLocal(listener wire.End) wire.Opinion {
	own, theirs := m.Host.Netdev(m.socket.Netdev), listener.Host.Netdev(listener.Netdev)
	if own == nil || !own.Index.IsKnown() || !theirs.Index.IsKnown() || own.Index == theirs.Index {
		return wire.Carries
	}
	return wire.Stops(cause.New(fabric.NoRoute, "a link-local address works only if the interface has one index on both hosts, and those are %d and %d",
		own.Index.Or(0), theirs.Index.Or(0)).Across(m.socket.Place(), listener.Place()).Differing("ifindex", own.Index.Or(0), theirs.Index.Or(0)))
}
