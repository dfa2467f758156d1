// Package verbs models a plain verbs program that chooses its ports, GIDs, P_Keys and MTU as well as can be.
package verbs

import (
	"maps"
	"slices"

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
	// addresses has, for each of the process's Ifaces, the ways to use its port, best first.
	addresses [][]*stack.Iface
}

// Open is a [stack.Opener].
func Open(h *ports.Host, options wireup.Options) (*stack.Process, error) {
	p := &stack.Process{Program: "verbs", Host: h, Open: Open, Options: options, AllowsRDMA: true, HidesRDMA: len(h.Ports) == 0 && h.HidesPorts()}
	m := &model{Process: p}
	p.Model = m
	for _, port := range h.Ports {
		switch ends := addressesOf(h, port); {
		case h.Purpose(port).Role == ports.Internal:
			p.Skips = append(p.Skips, stack.Skip{Port: port, Cause: cause.New(fabric.DeviceNotFound, "the port is internal to the machine: %s", h.Purpose(port).Why), Depth: -1})
		case port.Adapter.Accessible.Is(false):
			p.Skips = append(p.Skips, stack.Skip{Port: port, Cause: wire.Inaccessible})
		case !port.Active:
			p.Skips = append(p.Skips, stack.Skip{Port: port, Cause: wire.Inactive(port), Depth: 1})
		case len(ends) == 0:
			p.Skips = append(p.Skips, stack.Skip{Port: port, Cause: cause.New(fabric.NoUsableGID, "the port has no GID or no P_Key"), Depth: 2})
		default:
			ifaces := make([]*stack.Iface, len(ends))
			for i, end := range ends {
				ifaces[i] = &stack.Iface{End: end, Process: p, Transport: reach.RCVerbs, Name: port.Name, Index: len(p.Ifaces), Sends: smaller}
			}
			p.Ifaces, m.addresses = append(p.Ifaces, ifaces[0]), append(m.addresses, ifaces)
		}
	}
	return p, nil
}

func smaller(own, theirs ibaddr.MTU) ibaddr.MTU { return min(own, theirs) }

// mostGIDs keeps a port with hundreds of addresses from slowing the answer.
const mostGIDs = 24

// addressesOf returns the ways in which a program can use a port, best first.
func addressesOf(h *ports.Host, port *ports.Port) (ends []wire.End) {
	if ports.IsIWARP(port.Adapter) {
		return []wire.End{overTCP(h, port)}
	}
	gids := port.RankedGIDs()
	if port.LinkLayer == ibaddr.Ethernet && port.SomeGIDs && (len(gids) == 0 || ports.RankOf(gids[0]) > ports.RoutableIPv4) {
		// The best GID may be one that is not shown.
		return []wire.End{wire.OnPort(h, port, host.GIDEntry{Index: ports.UnknownGIDIndex}, ibaddr.DefaultPKey)}
	}
	for _, gid := range gids[:min(len(gids), mostGIDs)] {
		for _, pkey := range port.PKeys {
			end := wire.OnPort(h, port, gid, pkey)
			if port.Facts.PKeysPartial && port.LinkLayer != ibaddr.Ethernet {
				end.Doubts |= ports.AssumedPKey
			}
			ends = append(ends, end)
		}
	}
	return ends
}

// overTCP returns the end of an iWARP port, which has its interface's address. Its GID is only a MAC address.
func overTCP(h *ports.Host, port *ports.Port) wire.End {
	gid := host.GIDEntry{Index: ports.UnknownGIDIndex}
	if netdev := h.Netdev(port.Netdev()); netdev != nil && len(netdev.IPv4) > 0 {
		gid.GID, gid.Version, gid.Netdev = ibaddr.GIDFromIP(netdev.IPv4[0].Addr()), host.Known(ibaddr.RoCEv2), host.Known(netdev.Name)
	}
	return wire.OnPort(h, port, gid, ibaddr.DefaultPKey)
}

func (m *model) Meet(peer *stack.Process, _ stack.Question) (own, theirs *stack.Process) {
	return m.Process, peer
}

// Accepts is the wire's opinion, since the program has no rules of its own.
func (m *model) Accepts(local, remote *stack.Iface) wire.Opinion { return stack.Wire(local, remote) }

func (m *model) ExplainLack(list *cause.List, severity fabric.Severity, _ wire.Medium) {
	m.ExplainPorts(list, severity)
}

func (m *model) Explain(list *cause.List, peer *stack.Process, _ stack.Judged) (headline cause.Text) {
	for _, p := range []*stack.Process{m.Process, peer} {
		for _, name := range slices.Sorted(maps.Keys(p.Options.Env)) {
			list.Add(fabric.Warning, cause.New(fabric.SettingIgnored, "%s means nothing to a plain verbs program", name).In(p.Place()))
		}
	}
	return headline
}

func (m *model) Propose(*stack.Process, stack.Question) []stack.Change { return nil }

func (m *model) Defaults() stack.Env { return nil }

func (m *model) Confine([]string) stack.Env { return nil }
