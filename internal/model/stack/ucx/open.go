// Package ucx is UCX as a stack: what package wireup simulates, in the engine's terms.
package ucx

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

type model struct {
	*stack.Process
	// worker is nil for a peer that is known by its address alone. published is then
	// its worker address, or nil if only one of its ports is known.
	worker    *wireup.Worker
	published *wireup.Peer
	failure   *wireup.InitError
	// resources and ifaces are by the resources' indexes.
	resources []*wireup.Resource
	ifaces    []*stack.Iface
}

func modelOf(p *stack.Process) *model { return p.Model.(*model) }

func resourceOf(i *stack.Iface) *wireup.Resource { return modelOf(i.Process).resources[i.Index] }

func newModel(p *stack.Process) *model {
	m := &model{Process: p}
	p.Program, p.Model = "UCX", m
	return m
}

// Open is a [stack.Opener].
func Open(h *ports.Host, options wireup.Options) (p *stack.Process, err error) {
	m := newModel(&stack.Process{Host: h, Open: Open, Options: options})
	if m.worker, err = wireup.Open(h.Host, options); err != nil && !errors.As(err, &m.failure) {
		return nil, err
	}
	for _, r := range m.worker.Resources {
		m.add(r, EndOf(h, r))
	}
	for _, skip := range m.worker.Skipped {
		if skip.Port != nil {
			m.Skips = append(m.Skips, stack.Skip{
				Port: h.Ports[skip.Port.Index], Cause: m.skipCause(skip), Depth: int(skip.Cause),
				Unwanted: !m.worker.AllowsDevice(skip.Device) || skip.Cause == wireup.TooManyDomains,
			})
		}
	}
	slices.SortStableFunc(m.Skips, func(x, y stack.Skip) int { return x.Port.Index - y.Port.Index })
	if m.failure != nil && m.failure.Cause != wireup.NoResources {
		m.Failure = m.startCause()
	} else {
		m.HidesRDMA, m.HidesSockets = m.hidesRDMA(), m.hidesSockets()
	}
	m.AllowsRDMA, m.AllowsSockets, m.Identity = m.worker.AllowsRDMA(), m.worker.Allows(reach.TCP), m.worker.UUID
	m.noteSelections(m.worker.Selections())
	return m.Process, nil
}

func (m *model) noteSelections(selects wireup.Selections) {
	m.PinsGID = selects.GID
	if selects.Address {
		m.TellsApart |= stack.ByAddress
	}
	if selects.Name {
		m.TellsApart |= stack.ByName
	}
	if selects.Identity {
		m.TellsApart |= stack.ByIdentity
	}
}

func (m *model) add(r *wireup.Resource, end wire.End) {
	iface := &stack.Iface{
		End: end, Process: m.Process, Transport: r.Transport, Name: r.Device, Index: len(m.resources),
		Auxiliary: r.Auxiliary, Special: r.Transport == reach.RCGDA || r.Transport == reach.GGAMlx5 || r.Transport == reach.Self,
	}
	switch r.Transport {
	case reach.UDVerbs, reach.UDMlx5, reach.SRD:
		if end.Port != nil {
			iface.MTU = end.Port.MTU
		}
	case reach.DCMlx5:
	default:
		iface.Sends = connectedMTU
	}
	if r.IB.Mode == reach.ModeLocalSubnet {
		iface.Subnet = netip.PrefixFrom(r.IP, r.IB.PrefixBits)
	}
	if r.IB.PrefixMayBeLonger && !slices.Contains(m.Gaps, gapMask) {
		m.Gaps = append(m.Gaps, gapMask)
	}
	m.resources, m.ifaces = append(m.resources, r), append(m.ifaces, iface)
	if !r.Closed {
		m.Ifaces = append(m.Ifaces, iface)
	}
}

var gapMask = wire.Gap{Fact: "the prefix length that UCX compares (set UCX_IB_ROCE_SUBNET_PREFIX_LEN)", Command: "ip addr"}

// connectedMTU is the rule of rc: each end takes the other's MTU, unless that is 4096.
func connectedMTU(own, theirs ibaddr.MTU) ibaddr.MTU {
	if theirs == ibaddr.MTU4096 {
		return own
	}
	return theirs
}

// EndOf returns a resource as the wire sees it. h is nil for a resource that is known by its address alone.
func EndOf(h *ports.Host, r *wireup.Resource) wire.End {
	end := wire.End{Medium: mediumOf(r.Transport), Host: h, Device: r.Device, IP: r.IP, Netdev: r.Netdev, Doubts: r.Doubts}
	if end.Medium != wire.RDMA {
		return end
	}
	address := &r.IB.Address
	end.LinkLayer, end.GID, end.GIDIndex, end.LID, end.PKey = address.LinkLayer(), address.GID, r.GIDIndex, address.LID, address.PKey
	if end.MTU = address.PathMTU; address.Flags&ibaddr.FlagPathMTU == 0 {
		end.MTU = ibaddr.MTU4096
	}
	if end.LinkLayer == ibaddr.Ethernet {
		end.RoCE = address.RoCEVersion()
	} else {
		end.Global = address.Flags&ibaddr.FlagInterfaceID != 0
	}
	if r.Port != nil {
		end.Port, end.Device, end.LinkLayer = h.Ports[r.Port.Index], r.Port.Name, r.Port.LinkLayer
	}
	return end
}

func mediumOf(transport reach.Transport) wire.Medium {
	switch {
	case transport.IsIB():
		return wire.RDMA
	case transport == reach.TCP:
		return wire.Socket
	case transport == reach.CUDAIPC:
		return wire.NVLink
	case transport == reach.SysV, transport == reach.Posix, transport == reach.CMA:
		return wire.UserMemory
	}
	return wire.Memory
}

func (m *model) pinsGIDIndex() bool {
	index := m.worker.Env["UCX_IB_GID_INDEX"]
	return index != "" && !strings.EqualFold(index, "auto")
}

func (m *model) startCause() *cause.Cause {
	c := cause.New(fabric.InitFails, "UCX would not start: %s", m.failure.Why).In(cause.Place{Host: m.Name(), Name: m.failure.Device})
	switch {
	case m.failure.Cause == wireup.PKeyNotFound:
		c.Code = fabric.PKeyMismatch
	case m.failure.Cause == wireup.NoMatchingGID && m.pinsGIDIndex():
		c.Code = fabric.GIDIndexInvalid
	case m.failure.Cause == wireup.NoMatchingGID:
		c.Code = fabric.NoUsableGID
	}
	return &c
}

func (m *model) skipCause(skip wireup.Skip) cause.Cause {
	c := cause.New(fabric.DeviceNotFound, "UCX leaves out the port: %s", skip.Why)
	switch skip.Cause {
	case wireup.NotActive:
		return wire.Inactive(skip.Port)
	case wireup.NotAccessible:
		return wire.Inaccessible
	case wireup.NotInBuild, wireup.ByTransports:
		c.Code = fabric.TransportNotAvailable
	case wireup.NotSupported:
		c.Code = fabric.TransportNotAvailable
		if c = c.Fixf("Use another port: no setting or build of UCX changes that."); ports.IsIWARP(skip.Port.Adapter) {
			c = c.Fixf("Put the adapter into RoCE mode if it has one, or use a library with iWARP support, such as libfabric.")
		}
	case wireup.NoGID:
		c.Code = fabric.NoUsableGID
	case wireup.EmptyGIDSlot:
		if c.Code = fabric.NoUsableGID; m.pinsGIDIndex() {
			c.Code, c.Message = fabric.GIDIndexInvalid, cause.Textf("%v, and UCX_IB_GID_INDEX names it", c.Message)
		}
		if gids := skip.Port.RankedGIDs(); len(gids) > 0 && ports.RankOf(gids[0]) == ports.RoutableIPv4 {
			c.Message = cause.Textf("%v. Its RoCE v2 GID for %v is at index %d", c.Message, gids[0].GID.IP(), gids[0].Index)
		}
	}
	return c
}

func (m *model) hidesSockets() bool {
	admitsNetdev := m.worker.AllowsDevice("") || slices.ContainsFunc(m.worker.UnknownDevices, func(name string) bool { return !isPortName(name) })
	return m.Host.HidesNetdevs() && m.worker.Allows(reach.TCP) && admitsNetdev
}

func (m *model) hidesRDMA() bool {
	h := m.Host
	if !m.worker.AllowsRDMA() || (!h.UCX.Resources.IsUnknown() && !h.UCX.ResourcesPartial && !m.listsRDMA()) {
		return false
	}
	// Output for named devices is taken to be about the ones that matter, unless the settings name others.
	return (len(h.Ports) == 0 && h.HidesPorts()) ||
		(h.DevicesPartial && !m.Has(wire.RDMA) && slices.ContainsFunc(m.worker.UnknownDevices, isPortName))
}

func isPortName(name string) bool {
	return strings.Contains(name, ":") || strings.HasPrefix(name, "mlx")
}

// listsRDMA reports whether ucx_info -d showed an RDMA transport.
func (m *model) listsRDMA() bool {
	return slices.ContainsFunc(m.Host.UCX.Resources, func(r host.UCXResource) bool {
		transport, _ := reach.TransportNamed(r.Transport)
		return transport.IsIB()
	})
}
