// Package wire says what the network will do with a path that UCX may or may
// not accept, as far as the facts of the two hosts show it.
//
// Only proof gives a no. What merely looks wrong is a suspicion beside a yes.
package wire

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A Note is a cause or a suspicion, with its remedy. An empty Fix stands for the code's usual one.
type Note struct {
	Code         fabric.Code
	Message, Fix string
}

func notef(code fabric.Code, format string, args ...any) Note {
	return Note{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (n Note) fixf(format string, args ...any) Note {
	n.Fix = fmt.Sprintf(format, args...)
	return n
}

// An Opinion is the wire's answer on one path. It holds for both directions.
type Opinion struct {
	Answer reach.Answer
	// Cause goes with a no or an unknown, and Suspicions with a yes. The cause
	// of an unknown has a Fix if the missing fact is one about the pair.
	Cause      Note
	Suspicions []Note
}

var carries = Opinion{Answer: reach.Reachable}

func stops(cause Note) Opinion { return Opinion{Answer: reach.Unreachable, Cause: cause} }

func unknownf(format string, args ...any) Opinion {
	return Opinion{Cause: notef(fabric.MissingFacts, format, args...)}
}

func (o *Opinion) suspect(note Note) { o.Suspicions = append(o.Suspicions, note) }

// A Machine is a host with the name by which messages call it.
type Machine struct {
	Name string
	*host.Host
	v4, v6 routing
}

// NewMachine prepares a host for lookups. The result is not changed afterwards.
func NewMachine(name string, h *host.Host) *Machine {
	m := &Machine{Name: name, Host: h}
	m.v4.routes, m.v4.knowledge = ports.KnownRoutes(h, netip.IPv4Unspecified())
	m.v6.routes, m.v6.knowledge = ports.KnownRoutes(h, netip.IPv6Unspecified())
	m.v4.rules, m.v6.rules = h.IPv4.Rules, h.IPv6.Rules
	return m
}

// SameAs reports whether two views are of one machine: by boot id, or without
// that by name or by an adapter's GUID. Clones of a running machine are not.
func (m *Machine) SameAs(other *Machine) bool {
	if m == nil || other == nil {
		return false
	}
	var shared, distinct bool
	for _, device := range m.Devices {
		if twin := other.Device(device.Name); twin != nil {
			if own, theirs := identities(&device, twin); own != 0 && theirs != 0 {
				shared, distinct = shared || own == theirs, distinct || (own != theirs && !device.PCI.VirtualFunction.Is(true))
			}
		}
	}
	switch {
	case m.BootID.IsKnown() && other.BootID.IsKnown():
		return m.BootID == other.BootID && (shared || !distinct || m.Pod.IsKnown())
	case shared || distinct:
		return !distinct
	}
	return m.Host.Name.IsKnown() && m.Host.Name == other.Host.Name && !m.Host.Name.Is("localhost")
}

// identities returns, for each of two adapters, a number of one kind that only it should have, or 0.
func identities(a, b *host.Device) (ibaddr.GUID, ibaddr.GUID) {
	if own, theirs := a.NodeGUID.Or(0), b.NodeGUID.Or(0); own != 0 && theirs != 0 {
		return own, theirs
	}
	return firstInterfaceID(a), firstInterfaceID(b)
}

func firstInterfaceID(device *host.Device) ibaddr.GUID {
	if len(device.Ports) == 0 {
		return 0
	}
	if first := device.Ports[0].GID(0); first != nil && !first.GID.IsIPv4() {
		return first.GID.InterfaceID()
	}
	return 0
}

// sharesStackWith reports whether two views have one set of addresses and routes.
func (m *Machine) sharesStackWith(other *Machine) bool {
	if !m.SameAs(other) {
		return false
	}
	own, theirs := m.Process.NetNS, other.Process.NetNS
	return (own == theirs || !own.IsKnown() || !theirs.IsKnown()) && (!m.lacksAddressOf(other) || !other.lacksAddressOf(m))
}

// lacksAddressOf reports whether the other view has a routable address that this one is known not to have.
func (m *Machine) lacksAddressOf(other *Machine) bool {
	foreign := func(p netip.Prefix) bool { return p.Addr().IsGlobalUnicast() && m.owner(p.Addr()) == "" }
	listed := !m.Netdevs.IsUnknown() && !m.NetdevsPartial
	all4 := listed && !slices.ContainsFunc(m.Netdevs, func(n host.Netdev) bool { return n.IPv4.IsUnknown() })
	all6 := listed && !slices.ContainsFunc(m.Netdevs, func(n host.Netdev) bool { return n.IPv6.IsUnknown() })
	for i := range other.Netdevs {
		if n := &other.Netdevs[i]; (all4 && slices.ContainsFunc(n.IPv4, foreign)) || (all6 && slices.ContainsFunc(n.IPv6, foreign)) {
			return true
		}
	}
	// Where not every interface is shown, one port can still be held against itself.
	for _, device := range other.Devices {
		twin := m.Device(device.Name)
		for i := 0; twin != nil && i < min(len(device.Ports), len(twin.Ports)); i++ {
			own, theirs := &twin.Ports[i], &device.Ports[i]
			near, far := m.Netdev(own.Netdev.Or("")), other.Netdev(theirs.Netdev.Or(""))
			lacksIP := near != nil && far != nil && !near.IPv4.IsUnknown() && slices.ContainsFunc(far.IPv4, foreign)
			if own.Number == theirs.Number && (lacksIP || lacksGIDOf(own, theirs)) {
				return true
			}
		}
	}
	return false
}

func lacksGIDOf(own, theirs *host.Port) bool {
	return !own.GIDs.IsUnknown() && !own.GIDsPartial && slices.ContainsFunc(theirs.GIDs, func(entry host.GIDEntry) bool {
		return entry.GID.IsIPv4() && !slices.ContainsFunc(own.GIDs, func(e host.GIDEntry) bool { return e.GID == entry.GID })
	})
}

// inOneMachine judges ends that share a port or an address, and look like one
// machine. Under two host names they may as well be clones, which cannot share either.
func inOneMachine(a, b End) Opinion {
	named := func(m *Machine) bool { return m.Host.Name.IsKnown() && !m.Host.Name.Is("localhost") }
	own, theirs := a.Machine, b.Machine
	if (own.BootID.IsKnown() && theirs.BootID.IsKnown()) || !named(own) || !named(theirs) || own.Host.Name == theirs.Host.Name {
		return carries
	}
	return Opinion{Cause: notef(fabric.MissingFacts,
		"%s and %s have one adapter GUID under two host names, and the input does not show their boot ids. Containers on one machine can talk that way, and cloned machines cannot",
		own.Name, theirs.Name).fixf("Run reachwire snapshot on both, or add the output of:\n  cat /proc/sys/kernel/random/boot_id")}
}

// Why puts UCX's verdict into words. A system id is made up where the boot id is not known, and is left out.
func Why(verdict reach.Verdict, a, b End) string {
	madeUp := func(e End) bool { return e.Machine != nil && !e.Machine.BootID.IsKnown() }
	if verdict.Reason == reach.DifferentHost && (madeUp(a) || madeUp(b)) {
		return "the peer is taken to be on another host, since no boot id shows otherwise"
	}
	return verdict.Why()
}

// owner returns the interface that has an address, or "".
func (m *Machine) owner(ip netip.Addr) string {
	has := func(address netip.Prefix) bool { return address.Addr() == ip }
	for i := range m.Netdevs {
		if netdev := &m.Netdevs[i]; slices.ContainsFunc(netdev.IPv4, has) || slices.ContainsFunc(netdev.IPv6, has) {
			return netdev.Name
		}
	}
	return ""
}

// vlan returns an interface's VLAN id. ip addr does not show it, but eth0.100@eth0 does.
func (m *Machine) vlan(name string) host.Fact[int] {
	if netdev := m.Netdev(name); netdev != nil && !netdev.VLAN.IsUnknown() {
		return netdev.VLAN
	}
	if dot := strings.LastIndexByte(name, '.'); dot > 0 {
		if id, err := strconv.ParseUint(name[dot+1:], 10, 12); err == nil {
			return host.Known(int(id))
		}
	}
	return host.Fact[int]{}
}

// An End is one end of a path.
type End struct {
	// Machine is nil if the end is known by its address alone.
	Machine *Machine
	// Elsewhere says that such an end is known not to be on the other end's machine.
	Elsewhere bool
	*wireup.Resource
}

// String names the end: "gpu01 mlx5_0:1".
func (e End) String() string {
	switch {
	case e.Machine == nil:
		return "the peer at " + e.Device
	case e.Port != nil:
		return e.Machine.Name + " " + e.Port.Name
	}
	return e.Machine.Name + " " + e.Device
}

// Between gives the wire's opinion on two resources of one transport, but for their MTUs.
func Between(a, b End) Opinion {
	var opinion Opinion
	switch {
	case a.Transport.IsIB():
		opinion = betweenPorts(a, b)
	case a.Transport == reach.TCP:
		opinion = betweenNetdevs(a, b)
	default:
		opinion = betweenProcesses(a, b)
	}
	if opinion.Answer != reach.Reachable {
		return opinion
	}
	for _, end := range []End{a, b} {
		if end.Doubts&(wireup.DoubtActive|wireup.DoubtPartition) != 0 {
			return unknownf("the facts do not show that %v is usable", end)
		}
	}
	return opinion
}
