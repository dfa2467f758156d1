package pair

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// explainLanes says what is suspicious or wasteful about lanes that work.
func (e *explainer) explainLanes() {
	e.addGrouped(fabric.Warning, e.both(), e.suspicions())
	usesRDMA := slices.ContainsFunc(e.worst.lanes, func(l lane) bool { return l.local.Port != nil })
	if i := slices.IndexFunc(e.worst.lanes, isTCPDataLane); i >= 0 && usesRDMA {
		local, remote := e.worst.lanes[i].ends()
		e.add(fabric.Warning, e.both(), wire.Note{Code: fabric.TCPLane, Message: fmt.Sprintf("beside the RDMA lanes, UCX has a TCP lane from %v to %v", local, remote)})
	} else if i >= 0 && e.options.Require == Any && e.wouldWantRDMA() {
		e.explainNoRDMA(fabric.Warning)
		e.explainFallback(fabric.Warning)
	}
	for _, s := range e.sides() {
		e.explainManagementLanes(s)
		if usesRDMA {
			e.explainIdlePorts(s)
			e.explainGPUDirect(s)
		}
	}
}

func (t *trial) wouldWantRDMA() bool {
	allowed := !slices.ContainsFunc(t.sides(), func(s *Side) bool { return !s.worker.AllowsRDMA() })
	return allowed && !t.oneMachine() && slices.ContainsFunc(t.sides(), func(s *Side) bool { return len(s.worker.Ports) > 0 })
}

func isTCPDataLane(l lane) bool {
	return l.local.Transport == reach.TCP && slices.ContainsFunc(dataRoles, l.roles.Has)
}

func (t *trial) suspicions() []wire.Note {
	var notes []wire.Note
	for _, l := range t.worst.lanes {
		notes = append(notes, l.wire.Suspicions...)
	}
	for _, opinion := range t.worst.arp {
		notes = append(notes, opinion.Suspicions...)
	}
	return notes
}

func (t *trial) other(s *Side) *Side {
	if s == t.a {
		return t.b
	}
	return t.a
}

func (t *trial) uses(s *Side, port *wireup.Port) bool {
	return slices.ContainsFunc(t.worst.lanes, func(l lane) bool { return l.from == s && l.local.Port == port && l.roles != 0 })
}

// idlePorts returns the active ports that have no lane, where UCX spreads data over several.
func (t *trial) idlePorts(s *Side) []*wireup.Port {
	if s.worker == nil || !slices.ContainsFunc(t.worst.lanes, func(l lane) bool { return l.roles.Has(wireup.RoleRMABW) && l.local.Port != nil }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.worker.Ports), func(port *wireup.Port) bool { return !port.Active || t.uses(s, port) })
}

func (e *explainer) explainIdlePorts(s *Side) {
	peer := e.other(s)
	for _, group := range s.skippedPorts() {
		// A port that is down on both hosts is most likely not cabled.
		group = slices.DeleteFunc(group, func(skip wireup.Skip) bool {
			return skip.Cause != wireup.NotActive || !s.worker.AllowsDevice(skip.Device) || !slices.ContainsFunc(peer.resources, func(r *wireup.Resource) bool { return r.Device == skip.Device })
		})
		if len(group) > 0 {
			e.add(fabric.Warning, s.subject(group), s.skipNote(group))
		}
	}
	type idle struct {
		port     string
		severity fabric.Severity
		note     wire.Note
	}
	var ports []idle
	for _, port := range e.idlePorts(s) {
		severity, note := e.whyIdle(s, port)
		ports = append(ports, idle{port.Name, severity, note})
	}
	for _, group := range groupBy(ports, func(p idle) fabric.Code { return p.note.Code }) {
		names := make([]string, len(group))
		for i := range group {
			names[i] = group[i].port
		}
		// Two idle ends of one path are one finding.
		note := group[0].note
		if note.Code != fabric.IdleRail {
			entry, _ := note.Code.Entry()
			note.Message = fmt.Sprintf("no lane (%s): %s", note.Code, note.Message)
			if note.Fix == "" {
				note.Fix = entry.Fix
			}
		}
		note.Code = fabric.IdleRail
		e.add(group[0].severity, s.name+" "+words.List(names), note)
	}
}

func (e *explainer) whyIdle(s *Side, port *wireup.Port) (fabric.Severity, wire.Note) {
	if i := slices.IndexFunc(s.worker.Skipped, func(skip wireup.Skip) bool { return skip.Port == port }); i >= 0 {
		skip := s.worker.Skipped[i]
		if skip.Cause == wireup.ByDeviceList {
			return fabric.Info, wire.Note{Code: fabric.IdleRail, Message: "no lane: " + skip.Why, Fix: "Nothing, if that is meant."}
		}
		return fabric.Warning, s.skipNote([]wireup.Skip{skip})
	}
	var nearest *path
	accepted := false
	for i := range e.paths {
		p := &e.paths[i]
		if p.from != s || p.local.Port != port || !carriesRDMA(p.local) {
			continue
		}
		accepted = accepted || p.ucx.Reason == reach.OK
		// Its partner is the port of the same name, or else one that is idle too.
		if twin := p.remote.Device == port.Name; p.ucx.Reason != reach.OK && (twin || (nearest == nil && !e.uses(p.to, p.remote.Port))) {
			nearest = p
		}
	}
	switch {
	case nearest != nil && nearest.ucx.Answer() == reach.Unknown:
		return fabric.Warning, wire.Note{Code: fabric.MissingFacts, Message: nearest.ucx.Why()}
	case nearest != nil && !accepted:
		local, remote := nearest.ends()
		return fabric.Warning, refusalNote(local, remote, nearest.ucx, nearest.wire)
	case len(e.idlePorts(e.other(s))) == 0:
		return fabric.Info, wire.Note{Code: fabric.IdleRail, Message: "no lane: " + e.other(s).name + " has no port left for it", Fix: "Nothing, unless a port is missing there."}
	}
	return fabric.Info, wire.Note{Code: fabric.IdleRail, Message: "no lane: UCX finds no partner for it, or takes it for too slow beside the others", Fix: "reachwire lanes -v shows why each candidate was dropped."}
}

// explainManagementLanes notices data on a container bridge, or on the slow
// port that has the default route while faster ones exist.
func (e *explainer) explainManagementLanes(s *Side) {
	for _, l := range e.best.lanes {
		r := l.local
		if l.from != s || !slices.ContainsFunc(dataRoles, l.roles.Has) {
			continue
		}
		var why string
		switch {
		case r.Transport == reach.TCP && isVirtualBridge(r.Netdev):
			why = "a bridge for containers or virtual machines"
		case r.Port != nil && s.hasDefaultRoute(r.Netdev) && slices.ContainsFunc(s.worker.Ports, func(p *wireup.Port) bool {
			return p.Active && p.Facts.Rate.Or(0) >= 2*r.Port.Facts.Rate.Or(1e9) && !s.hasDefaultRoute(p.Netdev())
		}):
			why = "the port with the default route, at most half as fast as the others"
		default:
			continue
		}
		e.add(fabric.Warning, s.name+" "+r.Device, wire.Note{Code: fabric.ManagementNIC, Message: "UCX sends data over " + why})
		return
	}
}

func isVirtualBridge(netdev string) bool {
	return slices.ContainsFunc([]string{"docker", "virbr", "cni", "veth", "br-"}, func(prefix string) bool { return strings.HasPrefix(netdev, prefix) })
}

func (s *Side) hasDefaultRoute(netdev string) bool {
	return netdev != "" && slices.ContainsFunc(s.machine.IPv4.Routes, func(r host.Route) bool {
		return r.Dev == netdev && r.Dst.Bits() == 0 && r.Table == host.TableMain
	})
}

func (e *explainer) explainGPUDirect(s *Side) {
	nvidia := slices.ContainsFunc(s.machine.GPUs, func(gpu host.GPU) bool { return gpu.Vendor.Is("nvidia") })
	if direct := s.machine.GPUDirect; nvidia && direct.PeerMemory.Is(false) && direct.DMABuf.Is(false) {
		e.add(fabric.Warning, s.name, wire.Note{Code: fabric.NoGPUDirect, Message: "neither nvidia_peermem nor dma-buf is available, so GPU buffers travel through host memory"})
	}
}

func (e *explainer) explainSettings(s *Side) {
	for _, setting := range s.worker.Ignored {
		e.add(fabric.Warning, s.name, wire.Note{Code: fabric.SettingIgnored, Message: setting.Name + " " + setting.Why})
	}
	unknown := slices.Clone(s.worker.UnknownDevices)
	for _, netdev := range s.downNetdevs() {
		subject := s.name + " " + netdev.Name
		reported := slices.ContainsFunc(e.list, func(f fabric.Finding) bool { return slices.Contains(strings.Split(f.Subject, "; "), subject) })
		if slices.Contains(unknown, netdev.Name) && !reported {
			e.add(fabric.Warning, subject, wire.NoLink(netdev))
		}
		unknown = slices.DeleteFunc(unknown, func(name string) bool { return name == netdev.Name })
	}
	if unknown = slices.DeleteFunc(unknown, s.mayStillExist); len(unknown) > 0 && !e.has(fabric.DeviceNotFound) {
		e.add(fabric.Warning, s.name, wire.Note{Code: fabric.DeviceNotFound, Message: fmt.Sprintf("UCX_NET_DEVICES names %s, which UCX does not find%s", words.List(unknown), s.portChoices())})
	}
	if slices.ContainsFunc(s.worker.UnknownTransports, func(name string) bool { return !wireup.IsTransportName(name) }) {
		e.add(fabric.Warning, s.name, s.unknownTransportsNote())
	}
}

// mayStillExist reports whether a device that UCX would not list is there but unusable, or merely not shown.
func (s *Side) mayStillExist(name string) bool {
	h := s.machine.Host
	if isPortName(name) {
		return h.Devices.IsUnknown() || h.DevicesPartial || slices.ContainsFunc(s.worker.Ports, func(p *wireup.Port) bool { return p.Name == name })
	}
	return h.Netdevs.IsUnknown() || h.NetdevsPartial
}

func (s *Side) unknownTransportsNote() wire.Note {
	return wire.Note{Code: fabric.TransportNotAvailable, Message: "UCX_TLS names " + words.List(s.worker.UnknownTransports) + ", which UCX does not have there"}
}
