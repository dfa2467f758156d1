package pair

import (
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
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
}

// rows has one for each device that has a lane, and for each RDMA port that has none.
func (e *explainer) rows(paths []Path) []Row {
	rows := []Row{}
	has := func(side func(Row) string, device string) bool {
		return slices.ContainsFunc(rows, func(r Row) bool { return side(r) == device })
	}
	sideA, sideB := func(r Row) string { return r.A }, func(r Row) string { return r.B }
	for _, l := range e.best.lanes {
		if l.from == e.a && l.roles != 0 && !has(sideA, l.local.Device) {
			row := rowOf(paths, l.local, l.remote)
			row.Transport = l.local.Transport.String()
			rows = append(rows, row)
		}
	}
	for _, like := range []bool{true, false} {
		for _, p := range e.paths {
			if p.from == e.a && carriesRDMA(p.local) && (!like || p.local.Device == p.remote.Device) && !has(sideA, p.local.Device) &&
				(!has(sideB, p.remote.Device) || e.b.worker == nil) {
				rows = append(rows, rowOf(paths, p.local, p.remote))
			}
		}
	}
	for _, s := range e.sides() {
		for _, port := range s.worker.Ports {
			row := Row{UCX: reach.Unreachable, Wire: reach.Unreachable, Code: fabric.IdleRail}
			if i := slices.IndexFunc(s.worker.Skipped, func(skip wireup.Skip) bool { return skip.Port == port }); i >= 0 {
				row.Code = s.skipNote(s.worker.Skipped[i : i+1]).Code
			}
			if row.Code == fabric.IdleRail && (e.a.failure != nil || e.b.failure != nil) {
				row.Code = fabric.InitFails
			}
			switch twin := slices.IndexFunc(rows, func(r Row) bool { return r.A == port.Name && r.B == "" }); {
			case s == e.a && !has(sideA, port.Name):
				row.A = port.Name
			case s == e.a || has(sideB, port.Name):
				continue
			case twin >= 0:
				if rows[twin].B = port.Name; rows[twin].Code == fabric.IdleRail || rows[twin].Code == fabric.InitFails {
					rows[twin].Code = row.Code
				}
				rows[twin].Wire = wireOfUnused(rows[twin].Wire == reach.Unknown && port.Active)
				continue
			default:
				row.B = port.Name
			}
			row.Wire = wireOfUnused(port.Active)
			if row.Code == fabric.IdleRail && e.verdict == reach.Unknown {
				row.UCX, row.Code = reach.Unknown, fabric.MissingFacts
			}
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(x, y Row) int { return e.a.placeOf(x.A) - e.a.placeOf(y.A) })
	return rows
}

// wireOfUnused is the wire's answer on a port that UCX gives no address.
func wireOfUnused(active bool) reach.Answer {
	if active {
		return reach.Unknown
	}
	return reach.Unreachable
}

// placeOf puts ports in the host's order, and other devices after them.
func (s *Side) placeOf(device string) int {
	if i := slices.IndexFunc(s.worker.Ports, func(p *wireup.Port) bool { return p.Name == device }); i >= 0 {
		return i
	}
	return len(s.worker.Ports)
}

// rowOf takes the worse of the two directions.
func rowOf(paths []Path, local, remote *wireup.Resource) Row {
	row := Row{A: local.Device, B: remote.Device, UCX: reach.Reachable, Wire: reach.Reachable}
	worse := func(own *reach.Answer, other reach.Answer) {
		if other != reach.Reachable && *own != reach.Unreachable {
			*own = other
		}
	}
	for _, p := range paths {
		there, back := p.From == "a" && p.Local == row.A && p.Remote == row.B, p.From == "b" && p.Local == row.B && p.Remote == row.A
		if p.Transport == local.Transport && (there || back) {
			worse(&row.UCX, p.UCX)
			worse(&row.Wire, p.Wire)
			if row.Code == "" {
				row.Code = p.Code
			}
		}
	}
	return row
}
