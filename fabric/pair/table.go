package pair

import (
	"cmp"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
)

// A Row sums up one device of A and its counterpart on B, in both directions.
type Row struct {
	// A or B is empty for a port without a counterpart.
	A string `json:"a"`
	B string `json:"b"`
	// Transport is that of the lane between them, or empty without one.
	Transport string       `json:"transport"`
	UCX       reach.Answer `json:"ucx"`
	Wire      reach.Answer `json:"wire"`
	Code      fabric.Code  `json:"code"`
	// Role is set where neither port is a compute port.
	Role string `json:"role,omitempty"`
}

// rows has one for each device that has a lane, and for each RDMA port that has none.
func (e *explanation) rows() []Row {
	rows, onA, onB := []Row{}, map[string]bool{}, map[string]bool{}
	add := func(row Row) {
		row.Role = e.roleOf(row)
		rows, onA[row.A], onB[row.B] = append(rows, row), true, true
	}
	paths := map[stack.Path]*path{}
	for i := range e.paths {
		paths[e.paths[i].Path] = &e.paths[i]
	}
	// A port may have several lanes, and one that is stopped matters most.
	stopped := group.Where(e.best.lanes, func(l lane) bool { return l.wire.Answer == reach.Unreachable })
	for _, l := range append(stopped, e.best.lanes...) {
		if l.Local.Process == e.a && !l.Handshake && !onA[l.Local.Name] {
			row := e.rowOf(paths, l.Path)
			row.Transport = l.Local.Transport.String()
			add(row)
		}
	}
	for _, alike := range []bool{true, false} {
		for _, p := range e.paths {
			free := !onA[p.Local.Name] && (!onB[p.Remote.Name] || e.b.Host == nil)
			if p.Local.Process == e.a && p.Local.Carries(wire.RDMA) && (!alike || p.Local.Name == p.Remote.Name) && free && e.isCompute(p.Local) == e.isCompute(p.Remote) {
				add(e.rowOf(paths, p.Path))
			}
		}
	}
	for _, port := range e.a.Host.Ports {
		if onA[port.Name] {
			continue
		}
		row := e.unusedRow(e.a, port)
		if row.A = port.Name; e.b.Host != nil && e.b.Host.Port(port.Name) != nil && !onB[port.Name] {
			twin := e.unusedRow(e.b, e.b.Host.Port(port.Name))
			if row.B, row.Wire = port.Name, row.Wire.Worse(twin.Wire); e.a.SkipOf(port) == nil {
				row.Code = twin.Code
			}
		}
		add(row)
	}
	for i := 0; e.b.Host != nil && i < len(e.b.Host.Ports); i++ {
		if port := e.b.Host.Ports[i]; !onB[port.Name] {
			row := e.unusedRow(e.b, port)
			row.B = port.Name
			add(row)
		}
	}
	// Ports come in the host's order, and other devices after them.
	place := func(row Row) int {
		if port := e.a.Host.Port(row.A); port != nil {
			return port.Index
		}
		return len(e.a.Host.Ports)
	}
	slices.SortStableFunc(rows, func(x, y Row) int { return place(x) - place(y) })
	return rows
}

// roleOf returns the role of a row's ports, or "" if one is a compute port.
func (j *judgement) roleOf(row Row) (role string) {
	for i, p := range j.sides() {
		if port := p.Host.Port([]string{row.A, row.B}[i]); port != nil && j.purpose(p, port).Role == ports.Compute {
			return ""
		} else if port != nil {
			role = cmp.Or(role, string(j.purpose(p, port).Role))
		}
	}
	return role
}

// unusedRow has the answers on a port that is on no path.
func (e *explanation) unusedRow(p *stack.Process, port *ports.Port) Row {
	row := Row{UCX: e.ownAnswer(reach.Unreachable), Code: fabric.IdleRail}
	if !port.Active {
		row.Wire = reach.Unreachable
	}
	switch skip := p.SkipOf(port); {
	case skip != nil && skip.Unwanted && port.Active && e.verdict == reach.Reachable:
	case skip != nil:
		row.Code = skip.Cause.Code
	case len(e.a.Ifaces) == 0 || len(e.b.Ifaces) == 0:
		row.Code = fabric.InitFails
	case e.verdict == reach.Unknown:
		row.UCX, row.Code = reach.Unknown, fabric.MissingFacts
	}
	return row
}

// rowOf takes the worse of the two directions.
func (e *explanation) rowOf(paths map[stack.Path]*path, there stack.Path) Row {
	row := Row{A: there.Local.Name, B: there.Remote.Name, UCX: reach.Reachable, Wire: reach.Reachable}
	for _, p := range []*path{paths[there], paths[stack.Path{Local: there.Remote, Remote: there.Local}]} {
		if p != nil {
			code, _ := p.objection()
			row.UCX, row.Wire, row.Code = row.UCX.Worse(p.own.Answer), row.Wire.Worse(p.wire.Answer), cmp.Or(row.Code, code)
		}
	}
	row.UCX = e.ownAnswer(row.UCX)
	return row
}
