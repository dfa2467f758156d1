package pair

import (
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
)

// explainLanes says what is suspicious or wasteful about lanes that work.
func (e *explanation) explainLanes() {
	e.Fold(fabric.Warning, e.suspicions())
	usesRDMA := slices.ContainsFunc(e.worst.lanes, func(l lane) bool { return l.Local.Port != nil })
	if i := slices.IndexFunc(e.worst.lanes, func(l lane) bool { return l.Data && l.Local.Medium == wire.Socket }); i >= 0 && usesRDMA {
		local, remote := e.worst.lanes[i].Local, e.worst.lanes[i].Remote
		e.Add(fabric.Warning, cause.New(fabric.TCPLane, "beside the RDMA lanes, %s has a TCP lane from %v to %v", e.a.Program, local.End, remote.End).Across(local.Place(), remote.Place()))
	} else if i >= 0 && e.options.Require == Any && e.a.AllowsRDMA && e.b.AllowsRDMA && !e.oneMachine() && (hasPorts(e.a) || hasPorts(e.b)) {
		e.explainNoRDMA(fabric.Warning)
		e.explainFallback(fabric.Warning)
	}
	for _, p := range e.sides() {
		e.explainOtherPorts(p)
		if usesRDMA {
			e.explainLostRails(p)
			e.explainIdlePorts(p)
			e.explainGPUDirect(p)
		}
	}
}

// portsInUse returns the ports on which a side has a lane.
func (j *judgement) portsInUse(p *stack.Process) map[*ports.Port]bool {
	used := map[*ports.Port]bool{}
	for _, l := range j.worst.lanes {
		used[l.Local.Port] = used[l.Local.Port] || (l.Local.Process == p && !l.Handshake)
	}
	return used
}

// idlePorts returns the active compute ports that have no lane, where the stack spreads data over several.
func (j *judgement) idlePorts(p *stack.Process) []*ports.Port {
	if p.Host == nil || !slices.ContainsFunc(j.worst.lanes, func(l lane) bool { return l.Striped && l.Local.Port != nil }) {
		return nil
	}
	used := j.portsInUse(p)
	return group.Where(j.computePorts(p), func(port *ports.Port) bool { return port.Active && !used[port] })
}

func (e *explanation) explainIdlePorts(p *stack.Process) {
	peer := e.other(p)
	pathsFrom := map[*ports.Port][]*path{}
	for i := range e.paths {
		if local := e.paths[i].Local; local.Process == p && local.Carries(wire.RDMA) && e.isRail(e.paths[i].Path) {
			pathsFrom[local.Port] = append(pathsFrom[local.Port], &e.paths[i])
		}
	}
	partnersInUse, noneLeft := e.portsInUse(peer), len(e.idlePorts(peer)) == 0
	// The partner of a port that is down needs no word of its own.
	unexplained := group.Where(e.idlePorts(p), func(port *ports.Port) bool {
		return peer.Host == nil || peer.Host.Port(port.Name) == nil || peer.Host.Port(port.Name).Active || p.SkipOf(port) != nil
	})
	idle := group.Map(unexplained, func(port *ports.Port) cause.Entry {
		entry := e.whyIdle(p, port, pathsFrom[port], partnersInUse, noneLeft)
		entry.At = []cause.Place{{Host: p.Name(), Name: port.Name}}
		return entry
	})
	for _, alike := range group.By(idle, func(entry cause.Entry) fabric.Code { return entry.Code }) {
		c := alike[0].Cause
		if c.Code != fabric.IdleRail {
			c.Code, c.Message, c.Fix = fabric.IdleRail, cause.Textf("no lane (%s): %v", c.Code, c.Message), c.Remedy()
		}
		// The two idle ends of one path have one cause, and become one finding.
		c.At, c.Between = group.Map(alike, func(entry cause.Entry) cause.Place { return entry.At[0] }), false
		e.Add(alike[0].Severity, c)
	}
}

func (e *explanation) whyIdle(p *stack.Process, port *ports.Port, paths []*path, partnersInUse map[*ports.Port]bool, noneLeft bool) cause.Entry {
	remark := func(fix, format string, args ...any) cause.Entry {
		return cause.Entry{Severity: fabric.Info, Cause: cause.New(fabric.IdleRail, "no lane: %v", cause.Textf(format, args...)).Fixf("%s", fix)}
	}
	if skip := p.SkipOf(port); skip != nil && skip.Unwanted {
		return remark("Nothing, if that is meant.", "%v", skip.Cause.Message)
	} else if skip != nil {
		return cause.Entry{Severity: fabric.Warning, Cause: skip.Cause.Blaming(p.Name())}
	}
	var nearest *path
	accepted := false
	for _, candidate := range paths {
		if candidate.own.Answer == reach.Reachable {
			accepted = true
		} else if candidate.Remote.Name == port.Name || (nearest == nil && !partnersInUse[candidate.Remote.Port]) {
			// Its partner is the port of the same name, or else one that is idle too.
			nearest = candidate
		}
	}
	switch {
	case nearest != nil && nearest.own.Answer == reach.Unknown:
		return cause.Entry{Severity: fabric.Warning, Cause: nearest.own.Cause}
	case nearest != nil && !accepted:
		return cause.Entry{Severity: fabric.Warning, Cause: nearest.refusal()}
	case noneLeft:
		return remark("Nothing, unless a port is missing there.", "%s has no port left for it", e.other(p).Name())
	}
	return remark("reachwire lanes -v shows why each candidate was dropped.", "%s finds no partner for it, or takes it for too slow beside the others", p.Program)
}

func (e *explanation) explainGPUDirect(p *stack.Process) {
	nvidia := slices.ContainsFunc(p.Host.GPUs, func(gpu host.GPU) bool { return gpu.Vendor.Is("nvidia") })
	if direct := p.Host.GPUDirect; nvidia && direct.PeerMemory.Is(false) && direct.DMABuf.Is(false) && !direct.EFAPeerMemory.Is(true) {
		e.Add(fabric.Warning, cause.New(fabric.NoGPUDirect, "neither nvidia_peermem nor dma-buf is available, so GPU buffers travel through host memory").In(p.Place()))
	}
}
