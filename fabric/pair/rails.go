package pair

import (
	"cmp"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
)

// purpose returns what a side's port is for in this pair.
func (j *judgement) purpose(p *stack.Process, port *ports.Port) ports.Purpose {
	return p.Host.PurposeBeside(port, j.other(p).Host)
}

func (j *judgement) computePorts(p *stack.Process) []*ports.Port {
	return group.Where(p.Host.Ports, func(port *ports.Port) bool { return j.purpose(p, port).Role == ports.Compute })
}

// isCompute is true of an address too, which does not show what its port is for.
func (j *judgement) isCompute(i *stack.Iface) bool {
	return i.Medium == wire.RDMA && (i.Port == nil || j.purpose(i.Process, i.Port).Role == ports.Compute)
}

func (j *judgement) isRail(path stack.Path) bool {
	return j.isCompute(path.Local) && j.isCompute(path.Remote)
}

func isUnwanted(p *stack.Process, port *ports.Port) bool {
	skip := p.SkipOf(port)
	return skip != nil && skip.Unwanted
}

// wantedRails returns the compute ports that the settings do not leave out.
func (j *judgement) wantedRails(p *stack.Process) []*ports.Port {
	return group.Where(j.computePorts(p), func(port *ports.Port) bool { return !isUnwanted(p, port) })
}

// onComputeFabric answers whether lanes on RDMA will do, given that a job wants the compute
// fabric. Lanes on other ports do if the user chose them, or the stack did although the fabric works.
func (j *judgement) onComputeFabric(o *outcome, hopeful bool) reach.Answer {
	rdma := group.Where(o.lanes, func(l lane) bool { return l.Data && l.Local.Medium == wire.RDMA })
	if rdma == nil || j.b.Host == nil || j.oneMachine() || slices.ContainsFunc(rdma, func(l lane) bool { return j.isRail(l.Path) }) {
		return reach.Reachable
	}
	guessed := true
	for _, p := range j.sides() {
		rails := j.wantedRails(p)
		if rails == nil && j.computePorts(p) != nil {
			return reach.Reachable
		}
		guessed = guessed && !p.Host.NamesCompute && !slices.ContainsFunc(rails, func(port *ports.Port) bool { return j.purpose(p, port).Basis > ports.Guessed })
	}
	paths := group.Where(j.pathsOf(o), func(p path) bool {
		return j.isRail(p.Path) && p.Local.Carries(wire.RDMA) && p.Remote.Carries(wire.RDMA)
	})
	passes := func(answer reach.Answer) bool {
		return answer == reach.Reachable || (hopeful && answer == reach.Unknown)
	}
	o.Undecided = o.Undecided || slices.ContainsFunc(paths, func(p path) bool { return p.own.Answer.Worse(p.wire.Answer) == reach.Unknown })
	switch {
	case slices.ContainsFunc(paths, func(p path) bool { return passes(p.own.Answer) && passes(p.wire.Answer) }), j.unlikeHosts():
		return reach.Reachable
	case guessed:
		return reach.Unknown
	}
	return reach.Unreachable
}

// unlikeHosts reports whether each host's fastest ports work, and are of another kind than the
// other's. Unless more than their rates say what ports are for, any network that joins them will do.
func (j *judgement) unlikeHosts() bool {
	var kinds [2][]ibaddr.LinkLayer
	for i, p := range j.sides() {
		for _, port := range j.computePorts(p) {
			if basis := j.purpose(p, port).Basis; basis > ports.Inferred {
				return false
			} else if port.Active {
				kinds[i] = append(kinds[i], port.LinkLayer)
			}
		}
	}
	return kinds[0] != nil && kinds[1] != nil && !slices.ContainsFunc(kinds[0], func(kind ibaddr.LinkLayer) bool { return slices.Contains(kinds[1], kind) })
}

// explainLostFabric says why no lane is on the compute ports.
func (e *explanation) explainLostFabric(severity fabric.Severity) {
	found := false
	for _, p := range e.sides() {
		rails := e.wantedRails(p)
		skips := group.Where(p.Skips, func(s stack.Skip) bool { return slices.Contains(rails, s.Port) })
		if rails == nil {
			e.Add(severity, cause.New(fabric.DeviceNotFound, "it has no compute port; its ports are %s", words.List(ports.Names(p.Host.Ports))).In(p.Place()).
				Fixf("Look for the adapters in lspci and dmesg, or name the compute ports with --ports."))
		} else if len(skips) == len(rails) {
			p.AddSkips(&e.List, severity, skips)
		}
		found = found || len(skips) == len(rails)
	}
	onRail := func(i *stack.Iface) bool { return i.Carries(wire.RDMA) && e.isCompute(i) }
	if !found && !e.explainRefusals(severity, "transport on the compute ports", onRail) {
		stopped := group.Where(e.paths, func(p path) bool { return onRail(p.Local) && onRail(p.Remote) && p.own.Answer != reach.Unreachable })
		e.Fold(severity, group.Map(stopped, func(p path) cause.Cause { return p.wire.Cause }))
	}
}

// explainUncertainRoles names the ports that are down and may be the compute fabric.
func (e *explanation) explainUncertainRoles() {
	for _, p := range e.sides() {
		if down := group.Where(e.computePorts(p), func(port *ports.Port) bool { return !port.Active }); down != nil {
			e.Add(fabric.Warning, cause.New(fabric.MissingFacts, "the facts do not show whether these ports, which are down, are the compute ports or have no cable on purpose").
				In(placesOf(p, down)...).Fixf("Name the compute ports with --ports."))
		}
	}
}

// assumedRoles names the ports that were taken for the compute ports, where only rates speak for that.
func (j *judgement) assumedRoles(p *stack.Process) []cause.Cause {
	active := group.Where(p.Host.Ports, func(port *ports.Port) bool { return port.Active && j.purpose(p, port).Basis <= ports.Inferred })
	switch {
	case len(p.Host.Ports) < 2 || j.require == Any:
	case slices.ContainsFunc(active, func(port *ports.Port) bool { return !port.Facts.Rate.IsKnown() }):
		return []cause.Cause{cause.Assume("ibstat", "no port is too slow to be a compute port").In(p.Place())}
	case slices.ContainsFunc(active, func(port *ports.Port) bool { return j.purpose(p, port).Role != ports.Compute }):
		return []cause.Cause{cause.New(fabric.Assumption, "the compute ports are %s", words.List(ports.Names(j.computePorts(p)))).In(p.Place()).
			Fixf("If they are not, name them with --ports.")}
	}
	return nil
}

func placesOf(p *stack.Process, some []*ports.Port) []cause.Place {
	return group.Map(some, func(port *ports.Port) cause.Place { return cause.Place{Host: p.Name(), Name: port.Name} })
}

// explainOtherPorts notices data on ports that are no compute ports, or on a container bridge.
func (e *explanation) explainOtherPorts(p *stack.Process) {
	own := group.Where(e.best.lanes, func(l lane) bool { return l.Data && l.Local.Process == p })
	if i := slices.IndexFunc(own, func(l lane) bool { return l.Local.Medium == wire.Socket && ports.IsVirtualBridge(l.Local.Netdev) }); i >= 0 {
		e.Add(fabric.Warning, cause.New(fabric.ManagementNIC, "%s sends data over a bridge for containers or virtual machines", p.Program).In(own[i].Local.Place()))
	}
	strays := group.Where(own, func(l lane) bool { return l.Local.Port != nil && !e.isCompute(l.Local) })
	if strays == nil || e.oneMachine() {
		return
	}
	// Further lanes cost a job nothing as long as the compute ports have the first ones.
	severity, what := fabric.Info, "has further lanes on"
	if !slices.ContainsFunc(own, func(l lane) bool { return e.isCompute(l.Local) }) {
		severity, what = fabric.Warning, "sends all data over"
	}
	used := group.Distinct(group.Map(strays, func(l lane) *ports.Port { return l.Local.Port }))
	roles := group.Distinct(group.Map(used, func(port *ports.Port) string { return string(e.purpose(p, port).Role) }))
	c := cause.New(fabric.ManagementNIC, "%s %s %s ports", p.Program, what, words.List(roles)).In(placesOf(p, used)...)
	if rails := group.Where(e.computePorts(p), func(port *ports.Port) bool { return port.Active }); rails != nil && p.Confine(nil) != nil && e.best.compute == reach.Reachable {
		c = c.Fixf("If they are not meant for jobs, keep to the compute ports:\n  %s", words.Export(p.Confine(ports.Names(rails))))
	} else {
		c = c.Fixf("If they are the compute ports, name them with --ports.")
	}
	e.Add(severity, c)
}

// A Rails counts the compute ports on the side that has fewer.
type Rails struct {
	// Working of Total can carry data.
	Working int `json:"working"`
	Total   int `json:"total"`
	// Gbps of TotalGbps is their nominal rate, or 0 if that is not shown.
	Gbps      float64 `json:"gbps"`
	TotalGbps float64 `json:"total_gbps"`
}

// countRails takes a compute port for lost if a warning is about it.
func (e *explanation) countRails() *Rails {
	if e.b.Host == nil || e.verdict != reach.Reachable || e.oneMachine() || e.rails() == 0 {
		return nil
	}
	lost := map[cause.Place]bool{}
	for _, entry := range e.Entries {
		for _, place := range entry.At {
			lost[place] = lost[place] || (entry.Severity == fabric.Warning && slices.Contains(lossCodes, entry.Code) && !entry.Between)
		}
	}
	var rates [2][]float64
	var totals [2]int
	for i, p := range e.sides() {
		for _, port := range e.wantedRails(p) {
			if lost[cause.Place{Host: p.Name(), Name: port.Name}] {
				totals[i]++
			} else if port.Active {
				totals[i], rates[i] = totals[i]+1, append(rates[i], port.Facts.Rate.Or(0))
			}
		}
		slices.SortFunc(rates[i], func(x, y float64) int { return cmp.Compare(y, x) })
	}
	r := &Rails{Working: min(len(rates[0]), len(rates[1])), Total: min(totals[0], totals[1])}
	if r.Working == 0 {
		return nil
	}
	if e.Has(fabric.RailMissing) {
		r.Total = max(totals[0], totals[1])
	}
	for i := range r.Working {
		r.Gbps += min(rates[0][i], rates[1][i])
	}
	r.TotalGbps = r.Gbps + float64(r.Total-r.Working)*min(rates[0][0], rates[1][0])
	return r
}

var lossCodes = []fabric.Code{fabric.PortDown, fabric.NoSubnetManager, fabric.IdleRail}

// explainLostRails reports the compute ports that are down, or that one of two alike hosts lacks.
func (e *explanation) explainLostRails(p *stack.Process) {
	peer, own := e.other(p), e.computePorts(p)
	p.AddSkips(&e.List, fabric.Warning, group.Where(p.Skips, func(s stack.Skip) bool {
		purpose := e.purpose(p, s.Port)
		return !s.Port.Active && !s.Unwanted && purpose.Role == ports.Compute && purpose.Basis > ports.Guessed
	}))
	if peer.Host == nil || own == nil || p.Host.HidesPorts() || len(p.Host.GPUs) != len(peer.Host.GPUs) {
		return
	}
	if theirs := e.computePorts(peer); len(own) < len(theirs) && e.purpose(p, own[0]).Basis >= ports.Shown && e.purpose(peer, theirs[0]).Basis >= ports.Shown {
		c := cause.New(fabric.RailMissing, "it has %s, and %s has %d", words.Count(len(own), "compute port"), peer.Name(), len(theirs))
		e.Add(fabric.Warning, c.In(p.Place()).Differing("compute_ports", len(own)))
	}
}

// A PortRole says what a port is for, and how that is known.
type PortRole struct {
	fabric.Device
	// Role is compute, storage (or any other network), management, internal or unused.
	Role string `json:"role"`
	Why  string `json:"why"`
}

func (j *judgement) roles() []PortRole {
	roles := []PortRole{}
	for _, p := range j.sides() {
		for _, port := range p.Host.Ports {
			purpose := j.purpose(p, port)
			roles = append(roles, PortRole{fabric.Device{Host: p.Name(), Name: port.Name}, string(purpose.Role), purpose.Why})
		}
	}
	return roles
}
