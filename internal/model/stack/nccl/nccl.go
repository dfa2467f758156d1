// Package nccl puts NCCL's choices to the engine.
package nccl

import (
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/ptr"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

type model struct {
	*stack.Process
	node *nccl.Node
	// ifaces has one for each NIC. socket is the bootstrap interface, and nil if NCCL finds none.
	ifaces map[*nccl.NIC]*stack.Iface
	socket *stack.Iface
	// faults says why NCCL cannot make a queue pair on some NICs.
	faults map[*stack.Iface]cause.Cause
}

// Open is a [stack.Opener].
func Open(h *ports.Host, options wireup.Options) (*stack.Process, error) {
	version := nccl.Newest
	if text, known := h.NCCL.Version.Get(); known {
		var err error
		if version, err = nccl.ParseVersion(text); err != nil {
			return nil, err
		}
	}
	env := stack.Env(h.NCCL.Conf).And(h.NCCL.Env).And(h.CUDA.Env).And(options.Env)
	node := nccl.Open(h, version, nccl.Env(env))
	p := &stack.Process{
		Program: "NCCL", Host: h, Open: Open, Options: options,
		AllowsRDMA: !node.DisablesIB(), AllowsSockets: !node.RequiresIB(), PinsGID: node.PinsGID(),
		HidesRDMA: len(node.NICs) == 0 && h.HidesPorts() && !node.DisablesIB(),
		// Even without settings, NCCL chooses its bootstrap interface by name.
		TellsApart: stack.ByName | stack.ByGIDIndex,
	}
	if env[nccl.AddrRange] != "" {
		p.TellsApart |= stack.ByAddress
	}
	m := &model{Process: p, node: node, ifaces: map[*nccl.NIC]*stack.Iface{}, faults: map[*stack.Iface]cause.Cause{}}
	p.Model = m
	if p.Failure = m.failure(); p.Failure != nil {
		p.HidesRDMA = false
		return p, nil
	}
	for _, nic := range node.NICs {
		m.addIface(nic)
	}
	m.socket = m.bootstrapIface()
	p.Ifaces, p.Skips = append(p.Ifaces, m.socket), m.skips()
	return p, nil
}

// failure says why NCCL does not start, or is nil.
func (m *model) failure() *cause.Cause {
	switch {
	case m.node.HidesEveryGPU():
		return ptr.To(cause.New(fabric.NoGPUTransport, "%s hides every GPU, so NCCL does not start", m.setting(nccl.VisibleDevices)).
			Fixf("Name the job's GPUs in it, or unset it.").In(m.Place()))
	case m.node.Bootstrap.IsMissing():
		return ptr.To(m.noInterface())
	}
	return nil
}

// NodeOf returns the model of a process that [Open] made.
func NodeOf(p *stack.Process) *nccl.Node { return modelOf(p).node }

func modelOf(p *stack.Process) *model { return p.Model.(*model) }

// setting returns NAME=VALUE, for a message.
func (m *model) setting(name string) string { return name + "=" + m.node.Env[name] }

func (m *model) addIface(nic *nccl.NIC) {
	gid := host.GIDEntry{Index: nic.GIDIndex}
	if nic.GID != nil {
		gid = *nic.GID
	}
	end := wire.OnPort(m.Host, nic.Port, gid, nic.PKey.Or(ibaddr.DefaultPKey))
	switch {
	case nic.PKey.IsUnknown() && nic.PKeyIndex != 0:
		end.Doubts |= ports.AssumedPKey | ports.DoubtPartition
	case nic.PKey.IsUnknown():
		end.Doubts |= ports.AssumedPKey
	}
	if nic.GID == nil {
		end.IP, end.Doubts = noAddress, end.Doubts|ports.DoubtAddress
	}
	iface := &stack.Iface{
		End: end, Process: m.Process, Transport: reach.RCVerbs, Name: nic.Name, Index: len(m.Ifaces),
		Sends: func(own, theirs ibaddr.MTU) ibaddr.MTU { return min(own, theirs) },
	}
	m.Ifaces, m.ifaces[nic] = append(m.Ifaces, iface), iface
	if fault, found := m.faultOf(nic); found {
		m.faults[iface] = fault.In(end.Place())
	}
}

// faultOf says why the kernel would refuse NCCL's queue pairs on a NIC, whatever the peer.
func (m *model) faultOf(nic *nccl.NIC) (c cause.Cause, found bool) {
	emptySlot := nic.GID == nil && !nic.SomeGIDs
	switch {
	case emptySlot && len(nic.GIDs) > 0 && nic.LinkLayer == ibaddr.Ethernet && m.node.Env[nccl.GIDIndex] != "" && m.node.PinsGID():
		c = cause.New(fabric.GIDIndexInvalid, "%s names GID %d, and that slot of the port's table is empty", m.setting(nccl.GIDIndex), nic.GIDIndex).
			Fixf("Unset %s: since 2.21, NCCL finds a routable GID itself. show_gids lists the table.", nccl.GIDIndex)
	case emptySlot:
		c = cause.New(fabric.NoUsableGID, "NCCL %v takes GID %d, and that slot of the port's table is empty", m.node.Version, nic.GIDIndex)
	case nic.PKey.IsAbsent() && nic.PKeyIndex == nccl.NoPKeyIndex:
		c = cause.New(fabric.PKeyMismatch, "the port does not have the P_Key that %s names", m.setting(nccl.PKeyValue))
	case nic.PKey.IsAbsent():
		c = cause.New(fabric.PKeyMismatch, "NCCL takes the P_Key in slot %d, and that slot of the port's table is empty", nic.PKeyIndex).
			Fixf("%s is an index into the table, not a P_Key. This lists the table:\n  grep -v 0x0000 /sys/class/infiniband/*/ports/*/pkeys/*", nccl.PKeyIndex)
	case nic.LinkLayer == ibaddr.InfiniBand && nic.Facts.GRHRequired.Is(true) && !nic.UsesGID(nic):
		c = cause.New(fabric.InitFails, "the port accepts only queue pairs with a GRH, and NCCL %v adds none inside a subnet", m.node.Version).
			Fixf("Use NCCL 2.30.7 or later. A network plugin, which is not modelled, may add the GRH too.")
	}
	return c, c.Code != ""
}

// skips says why NCCL leaves ports out.
func (m *model) skips() (skips []stack.Skip) {
	for _, port := range m.Host.Ports {
		skip := stack.Skip{Port: port}
		switch {
		case slices.ContainsFunc(m.node.NICs, func(nic *nccl.NIC) bool { return nic.Port == port }):
			continue
		case m.node.DisablesIB():
			skip.Cause, skip.Unwanted = m.disabled(), true
		case !m.node.Selects(port):
			skip.Cause, skip.Unwanted = cause.New(fabric.DeviceNotFound, "%s leaves the port out", m.setting(nccl.HCA)), true
		case port.Adapter.Accessible.Is(false), port.Adapter.NoVerbs:
			skip.Cause = wire.Inaccessible
		case !port.Active:
			skip.Cause, skip.Depth = wire.Inactive(port), 1
		case nccl.CanUse(port):
			skip.Cause = cause.New(fabric.IdleRail, "NCCL takes only the first %d ports", len(m.node.NICs)).Fixf("Name the ports in %s.", nccl.HCA)
		default:
			skip.Cause = cause.New(fabric.TransportNotAvailable, "NCCL reaches such a port only through a network plugin")
		}
		skips = append(skips, skip)
	}
	return skips
}

func (m *model) disabled() cause.Cause {
	name := nccl.IBDisable
	if m.node.Env[name] == "" || m.node.Env[name] == "0" {
		name = nccl.Net
	}
	return cause.New(fabric.TransportNotAvailable, "%s turns RDMA off", m.setting(name)).Fixf("Unset %s.", name)
}

func (m *model) Meet(peer *stack.Process, _ stack.Question) (own, theirs *stack.Process) {
	return m.Process, peer
}

// refusals says why NCCL cannot connect a path. It checks little, and otherwise finds out when data is lost.
func (m *model) refusals(path stack.Path) (causes []cause.Cause) {
	local, remote := path.Local, path.Remote
	if local.LinkLayer != remote.LinkLayer && (local.Doubts|remote.Doubts)&ports.DoubtLinkLayer == 0 {
		causes = append(causes, wire.Between(local.End, remote.End).Cause)
	}
	for _, iface := range []*stack.Iface{local, remote} {
		if fault, found := modelOf(iface.Process).faults[iface]; found {
			causes = append(causes, fault)
		}
	}
	return causes
}

func (m *model) Accepts(local, remote *stack.Iface) wire.Opinion {
	if causes := m.refusals(stack.Path{Local: local, Remote: remote}); causes != nil {
		return wire.Stops(causes[0])
	}
	return wire.Carries
}

// opinion is NCCL's own on a path if that is a no, and otherwise the wire's.
func (m *model) opinion(path stack.Path) wire.Opinion {
	if own := m.Accepts(path.Local, path.Remote); own.Answer != reach.Reachable {
		return own
	}
	return stack.Wire(path.Local, path.Remote)
}
