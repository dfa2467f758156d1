package pair

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// rdmaFails reports whether RDMA was wanted and UCX has no lanes on it.
func (t *trial) rdmaFails() bool {
	return t.require != Any && (!t.best.connects || len(t.best.slow) > 0)
}

// explainFailure finds the root causes of a no.
func (e *explainer) explainFailure() {
	switch {
	case e.explainFailedStart():
	case e.rdmaFails():
		e.explainNoRDMA(fabric.Error)
		e.explainFallback(fabric.Error)
	case !e.best.connects:
		e.explainNoTransport()
	default:
		e.explainStoppedLanes()
	}
}

// explainFailedStart reports what stops UCX before it looks at any path.
func (e *explainer) explainFailedStart() (found bool) {
	for _, s := range e.sides() {
		if s.failure == nil || s.failure.Cause == wireup.NoResources {
			continue
		}
		code := fabric.InitFails
		switch s.failure.Cause {
		case wireup.PKeyNotFound:
			code = fabric.PKeyMismatch
		case wireup.NoMatchingGID:
			if code = fabric.NoUsableGID; s.pinsGID() {
				code = fabric.GIDIndexInvalid
			}
		}
		found = true
		e.add(fabric.Error, strings.TrimSpace(s.name+" "+s.failure.Device), wire.Note{Code: code, Message: "UCX would not start: " + s.failure.Why})
	}
	for _, d := range e.directions {
		if d.err != nil && e.a.failure == nil && e.b.failure == nil {
			e.add(fabric.Error, e.both(), wire.Note{Code: fabric.MalformedAddress, Message: "they cannot read each other's addresses: " + d.err.Error()})
			return true
		}
	}
	return found
}

func (e *explainer) explainNoRDMA(severity fabric.Severity) {
	bothHavePorts := true
	for _, s := range []*Side{e.a, e.b} {
		if !s.has(reach.RCVerbs) && !s.mayHide(reach.RCVerbs) {
			bothHavePorts = false
			e.explainNoPort(s, severity)
		}
	}
	if !bothHavePorts {
		return
	}
	paths := slices.DeleteFunc(slices.Clone(e.paths), func(p path) bool { return !carriesRDMA(p.local) || !carriesRDMA(p.remote) })
	switch {
	case len(paths) == 0:
		e.add(severity, e.both(), wire.Note{Code: fabric.TransportNotAvailable, Message: fmt.Sprintf(
			"they have no RDMA transport in common: %s has %s, and %s has %s", e.a.name, e.a.transports(carriesRDMA), e.b.name, e.b.transports(carriesRDMA))})
	case !e.explainRefusals(paths, severity):
		e.explainUnusedRDMA(severity)
	}
	// One of the ports that UCX leaves out may be the one that was meant.
	for _, s := range e.sides() {
		for _, group := range s.skippedPorts() {
			e.add(fabric.Warning, s.subject(group), s.skipNote(group))
		}
	}
}

func (s *Side) transports(wanted func(*wireup.Resource) bool) string {
	var names []string
	for _, r := range s.resources {
		if wanted(r) && !slices.Contains(names, r.Transport.String()) {
			names = append(names, r.Transport.String())
		}
	}
	return cmp.Or(words.List(names), "none")
}

// explainRefusals names why UCX refuses every path of a direction, if it does.
func (e *explainer) explainRefusals(paths []path, severity fabric.Severity) (found bool) {
	var refused []path
	for _, direction := range groupBy(paths, func(p path) *Side { return p.from }) {
		if !slices.ContainsFunc(direction, func(p path) bool { return p.ucx.Answer() != reach.Unreachable }) && refused == nil {
			refused = direction
		}
	}
	// The paths that pass most checks, and among them those between like-named devices, are the ones that were meant.
	closeness := func(p path) int {
		rank := 2
		if p.wire.Cause.Code == fabric.LinkLayerMismatch {
			return 1
		}
		switch p.ucx.Reason {
		case reach.LinkLayerMismatch, reach.DifferentHost:
			return 1
		case reach.OtherIface, reach.LoopbackMismatch, reach.NeverConnects, reach.OtherAdapter, reach.SameProcess:
			return 0
		}
		if p.local.Device == p.remote.Device {
			rank++
		}
		if p.wire.Answer == reach.Reachable {
			rank += 2
		}
		return rank
	}
	slices.SortStableFunc(refused, func(x, y path) int { return closeness(y) - closeness(x) })
	var notes []wire.Note
	for _, p := range refused {
		if closeness(p) < closeness(refused[0]) {
			break
		}
		local, remote := p.ends()
		notes = append(notes, refusalNote(local, remote, p.ucx, p.wire))
	}
	e.addGrouped(severity, e.both(), notes)
	if len(refused) > 0 && refused[0].wire.Answer == reach.Reachable && len(refused[0].wire.Suspicions) == 0 {
		local, remote := refused[0].ends()
		e.add(fabric.Info, e.both(), wire.Note{Code: fabric.UCXRefusesWorkingPath, Message: fmt.Sprintf(
			"the refusal is UCX's alone: by the kernel's rules %v and %v can talk, and other verbs programs may work", local, remote)})
	}
	return len(refused) > 0
}

// refusalNote prefers the wire's account, which sees both hosts, where it has the same cause.
func refusalNote(local, remote wire.End, ucx reach.Verdict, opinion wire.Opinion) wire.Note {
	code := fabric.CodeOf(ucx.Reason)
	// UCX compares P_Keys before link layers, but the link layer is the cause.
	cause := opinion.Cause
	alike := cause.Code == code || cause.Code == fabric.LinkLayerMismatch || (cause.Code == fabric.OneWayRoute && code == fabric.NoRoute)
	if alike && (local.Port != nil || local.Transport == reach.TCP) {
		return cause
	}
	note := wire.Note{Code: code, Message: fmt.Sprintf("UCX refuses the path from %v to %v: %s", local, remote, wire.Why(ucx, local, remote))}
	if ucx.Reason == reach.NoRoute && opinion.Answer == reach.Reachable {
		note.Message += " that UCX can see: it ignores multipath routes"
	}
	return note
}

// explainUnusedRDMA covers an RDMA path that UCX accepts and still does not use.
func (e *explainer) explainUnusedRDMA(severity fabric.Severity) {
	if !e.best.connects {
		e.explainSelection(severity)
		return
	}
	l := e.best.lanes[0]
	if len(e.best.slow) > 0 {
		l = e.best.slow[0]
	}
	if l.wire.Answer == reach.Unreachable && l.local.Transport != reach.TCP {
		e.add(severity, e.both(), l.wire.Cause)
	} else if l.local.Transport != reach.TCP {
		e.add(severity, e.both(), wire.Note{Code: fabric.TransportNotAvailable, Fix: "Leave it out of UCX_TLS.",
			Message: fmt.Sprintf("RDMA is possible, but UCX prefers %v", l.local.Transport)})
	}
}

func (e *explainer) explainSelection(severity fabric.Severity) {
	for i, err := range e.best.errs {
		if failure, ok := errs.As[*wireup.UnreachableError](err); ok {
			e.add(severity, e.directions[i].from.name, wire.Note{Code: fabric.TransportNotAvailable, Message: failure.Error()})
			return
		}
	}
}

func (e *explainer) explainFallback(severity fabric.Severity) {
	lanes := e.best.slow
	if e.require == Any {
		lanes = e.best.lanes
	}
	i := slices.IndexFunc(lanes, func(l lane) bool { return l.local.Transport == reach.TCP })
	if i < 0 || !e.best.connects {
		return
	}
	local, remote := lanes[i].ends()
	note := wire.Note{Code: fabric.TCPFallback, Message: fmt.Sprintf("UCX would say nothing and send the data over TCP, from %v to %v", local, remote)}
	if !fabric.HasError(e.list) && severity == fabric.Error {
		note.Message += fmt.Sprintf(". It accepts an RDMA path too, but none that can take the role %v as well as tcp", lanes[i].roles)
	}
	e.add(severity, e.both(), note)
}

// explainNoTransport covers a failure where RDMA is not required.
func (e *explainer) explainNoTransport() {
	// Between two machines shared memory is the cause only if UCX_TLS allows nothing else.
	needsNetwork := !e.oneMachine() && !slices.ContainsFunc(e.sides(), func(s *Side) bool { return !s.worker.Allows(reach.TCP) && !s.worker.AllowsRDMA() })
	for _, s := range e.sides() {
		if s.failure != nil || (needsNetwork && !s.mayHaveNetwork()) {
			e.explainNoNetwork(s)
		}
	}
	if len(e.list) > 0 {
		return
	}
	useful := func(r *wireup.Resource) bool {
		return !r.Auxiliary && r.Transport != reach.Self && !r.IP.IsLoopback() && (!needsNetwork || r.Transport.IsIB() || r.Transport == reach.TCP)
	}
	paths := slices.DeleteFunc(slices.Clone(e.paths), func(p path) bool { return !useful(p.local) || !useful(p.remote) })
	switch {
	case len(paths) == 0:
		e.add(fabric.Error, e.both(), wire.Note{Code: fabric.TransportNotAvailable, Message: fmt.Sprintf(
			"they have no transport in common: %s has %s, and %s has %s", e.a.name, e.a.transports(useful), e.b.name, e.b.transports(useful))})
	case !e.explainRefusals(paths, fabric.Error):
		e.explainSelection(fabric.Error)
	}
}

func (s *Side) mayHaveNetwork() bool {
	return s.has(reach.TCP) || s.has(reach.RCVerbs) || s.mayHide(reach.TCP) || s.mayHide(reach.RCVerbs)
}

// explainNoNetwork says why a side has no resource that leads off the machine, if a device or a setting is to blame.
func (e *explainer) explainNoNetwork(s *Side) {
	down := s.downNetdevs()
	meantPort := s.worker.AllowsRDMA() && slices.ContainsFunc(s.worker.Skipped, func(skip wireup.Skip) bool {
		return skip.Port != nil && s.worker.AllowsDevice(skip.Device)
	})
	switch {
	case len(down) > 0:
		for _, netdev := range down {
			e.add(fabric.Error, s.name+" "+netdev.Name, wire.NoLink(netdev))
		}
	case meantPort:
		e.explainNoPort(s, fabric.Error)
	case s.failure != nil || len(s.worker.UnknownDevices) > 0:
		e.add(fabric.Error, s.name, s.emptySettingsNote())
	}
}

// downNetdevs returns the interfaces without a link that UCX_NET_DEVICES names, or that tcp would otherwise use.
func (s *Side) downNetdevs() (down []*host.Netdev) {
	for i := range s.machine.Netdevs {
		netdev := &s.machine.Netdevs[i]
		usual := len(netdev.IPv4) > 0 && netdev.Name != "lo" && !isVirtualBridge(netdev.Name) && s.worker.AllowsDevice(netdev.Name)
		if wire.IsDown(netdev) && s.worker.Allows(reach.TCP) && (usual || slices.Contains(s.worker.UnknownDevices, netdev.Name)) {
			down = append(down, netdev)
		}
	}
	return down
}

func (s *Side) emptySettingsNote() wire.Note {
	if unknown := s.worker.UnknownDevices; len(unknown) > 0 {
		return wire.Note{Code: fabric.DeviceNotFound, Message: fmt.Sprintf("UCX_NET_DEVICES names %s, which UCX does not find%s", words.List(unknown), s.portChoices())}
	}
	return wire.Note{Code: fabric.TransportNotAvailable, Message: "UCX would not start: UCX_TLS and the device lists leave it no transport"}
}

func (s *Side) portChoices() string {
	var names []string
	for _, port := range s.worker.Ports {
		if port.Active {
			names = append(names, port.Name)
		}
	}
	if names == nil {
		return ""
	}
	return "; the active ports are " + words.List(names)
}

func (e *explainer) explainStoppedLanes() {
	var notes []wire.Note
	for _, l := range e.best.lanes {
		if l.wire.Answer == reach.Unreachable && (l.local.Transport != reach.RCGDA || e.b.worker == nil) {
			notes = append(notes, l.wire.Cause)
		}
	}
	for _, opinion := range e.best.arp {
		if opinion.Answer == reach.Unreachable {
			notes = append(notes, opinion.Cause)
		}
	}
	e.addGrouped(fabric.Error, e.both(), notes)
	for i := range e.list {
		e.list[i].Message += ". UCX does not notice, and uses that path"
	}
	for _, s := range e.sides() {
		e.explainManagementLanes(s)
	}
}

var noDeviceNote = wire.Note{
	Code: fabric.DeviceNotFound, Message: "it has no RDMA device",
	Fix: "Load the adapter's drivers (such as mlx5_ib, and ib_uverbs), or pass /dev/infiniband into the container.",
}

// explainNoPort says why a side has no RDMA resource. The port that came
// furthest through UCX's checks is the one that was meant.
func (e *explainer) explainNoPort(s *Side, severity fabric.Severity) {
	if s.worker == nil {
		e.add(severity, s.name, wire.Note{Code: fabric.TransportNotAvailable, Message: "its address offers no RDMA transport"})
		return
	}
	groups := s.skippedPorts()
	named := slices.ContainsFunc(s.worker.Ports, func(p *wireup.Port) bool { return s.worker.AllowsDevice(p.Name) })
	switch {
	case len(s.worker.Ports) == 0 && (s.listsNoRDMA() && s.machine.Devices.IsUnknown()):
		e.add(severity, s.name, wire.Note{Code: fabric.TransportNotAvailable, Message: "ucx_info -d shows no RDMA transport: this UCX lacks verbs support, or finds no usable port"})
	case len(s.worker.Ports) == 0 && !s.worker.AllowsRDMA():
		e.add(severity, s.name, wire.Note{Code: fabric.TransportNotAvailable, Message: "UCX_TLS allows no RDMA transport"})
	case len(s.worker.Ports) == 0:
		e.add(severity, s.name, noDeviceNote)
		if len(s.worker.UnknownTransports) > 0 {
			e.add(fabric.Warning, s.name, s.unknownTransportsNote())
		}
	case !named && slices.ContainsFunc(s.worker.UnknownDevices, isPortName):
		e.add(severity, s.name, s.emptySettingsNote())
	default:
		groups = slices.DeleteFunc(groups, func(g []wireup.Skip) bool { return named && !s.worker.AllowsDevice(g[0].Device) })
		furthest := slices.MaxFunc(groups, func(x, y []wireup.Skip) int { return int(x[0].Cause) - int(y[0].Cause) })[0].Cause
		for _, group := range groups {
			e.add(map[bool]fabric.Severity{true: severity, false: fabric.Warning}[group[0].Cause == furthest], s.subject(group), s.skipNote(group))
		}
	}
}

func isPortName(name string) bool {
	return strings.Contains(name, ":") || strings.HasPrefix(name, "mlx")
}
func isNetdevName(name string) bool { return !isPortName(name) }

// listsRDMA reports whether ucx_info -d showed an RDMA transport.
func (s *Side) listsRDMA() bool {
	return slices.ContainsFunc(s.machine.UCX.Resources, func(r host.UCXResource) bool {
		transport, _ := reach.TransportNamed(r.Transport)
		return transport.IsIB()
	})
}

func (s *Side) listsNoRDMA() bool { return !s.machine.UCX.Resources.IsUnknown() && !s.listsRDMA() }

// skippedPorts groups the ports that UCX leaves out by their cause.
func (s *Side) skippedPorts() [][]wireup.Skip {
	type cause struct {
		code   fabric.Code
		cause  wireup.SkipCause
		listed bool
	}
	ports := slices.DeleteFunc(slices.Clone(s.worker.Skipped), func(skip wireup.Skip) bool { return skip.Port == nil })
	return groupBy(ports, func(skip wireup.Skip) cause {
		return cause{s.skipNote([]wireup.Skip{skip}).Code, skip.Cause, s.worker.AllowsDevice(skip.Device)}
	})
}

func (s *Side) subject(skips []wireup.Skip) string {
	return s.name + " " + words.List(devicesOf(skips))
}

func (s *Side) skipNote(group []wireup.Skip) wire.Note {
	skip := group[0]
	note := wire.Note{Code: fabric.DeviceNotFound, Message: "UCX leaves out the port: " + skip.Why}
	switch skip.Cause {
	case wireup.NotActive:
		return wire.Inactive(skip.Port)
	case wireup.NotInBuild, wireup.ByTransports, wireup.NotSupported:
		note.Code = fabric.TransportNotAvailable
	case wireup.NotAccessible:
		note.Fix = "Pass /dev/infiniband into the container, or make its uverbs files readable and writable."
	case wireup.NoGID:
		note.Code = fabric.NoUsableGID
	case wireup.EmptyGIDSlot:
		note.Code = fabric.NoUsableGID
		if s.pinsGID() {
			note.Code, note.Message = fabric.GIDIndexInvalid, note.Message+", and UCX_IB_GID_INDEX names it"
		}
		note.Message += describeBestGID(skip.Port)
	}
	return note
}

func (s *Side) pinsGID() bool {
	index := s.worker.Env["UCX_IB_GID_INDEX"]
	return index != "" && !strings.EqualFold(index, "auto")
}

func describeBestGID(port *wireup.Port) string {
	for _, entry := range port.GIDs {
		if entry.GID.IsIPv4() && entry.Version.Is(ibaddr.RoCEv2) {
			return fmt.Sprintf(". Its RoCE v2 GID for %v is at index %d", entry.GID.IP(), entry.Index)
		}
	}
	return ""
}
