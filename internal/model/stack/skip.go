package stack

import (
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/wire"
)

// A Skip is a port that the program leaves out.
type Skip struct {
	Port *ports.Port
	// Cause has no place yet.
	Cause cause.Cause
	// Depth is how many of the program's checks the port passed.
	Depth int
	// Unwanted says that the settings, or their defaults, choose other devices.
	Unwanted bool
}

// SkipOf returns why the process leaves a port out, or nil if it does not.
func (p *Process) SkipOf(port *ports.Port) *Skip {
	// Skips are in the order of the ports.
	if i, found := slices.BinarySearchFunc(p.Skips, port.Index, func(s Skip, index int) int { return s.Port.Index - index }); found {
		return &p.Skips[i]
	}
	return nil
}

// AddSkips adds one cause for the skips that are alike.
func (p *Process) AddSkips(list *cause.List, severity fabric.Severity, skips []Skip) {
	type kind struct {
		code     fabric.Code
		depth    int
		unwanted bool
	}
	for _, alike := range group.By(skips, func(s Skip) kind { return kind{s.Cause.Code, s.Depth, s.Unwanted} }) {
		c := alike[0].Cause
		if slices.ContainsFunc(alike, func(s Skip) bool { return !s.Cause.Like(c) }) {
			c.Message = cause.Textf("%v (%s; the others are like it)", c.Message, alike[0].Port.Name)
		}
		c.Fix = cause.FixForAll(group.Map(alike, func(s Skip) cause.Cause { return s.Cause }))
		list.Add(severity, c.In(group.Map(alike, func(s Skip) cause.Place { return cause.Place{Host: p.Name(), Name: s.Port.Name} })...))
	}
}

// ExplainPorts says why no port has an interface. The compute port that came furthest through the checks is the one that was meant.
func (p *Process) ExplainPorts(list *cause.List, severity fabric.Severity) {
	skips := p.Skips
	if wanted := group.Where(skips, func(s Skip) bool { return !s.Unwanted }); wanted != nil {
		skips = wanted
	}
	if rails := group.Where(skips, func(s Skip) bool { return p.Host.Purpose(s.Port).Role == ports.Compute }); rails != nil {
		skips = rails
	}
	if len(skips) == 0 {
		list.Add(severity, wire.NoDevice.In(p.Place()))
		return
	}
	furthest := slices.MaxFunc(skips, func(x, y Skip) int { return x.Depth - y.Depth }).Depth
	p.AddSkips(list, severity, group.Where(skips, func(s Skip) bool { return s.Depth == furthest }))
	p.AddSkips(list, fabric.Warning, group.Where(skips, func(s Skip) bool { return s.Depth < furthest }))
}

// Refusal gives the cause of a path that the program refuses. It prefers the
// wire's account, which sees both hosts, where that has the same cause.
func Refusal(path Path, own, wires wire.Opinion) cause.Cause {
	code, theirs := own.Cause.Code, wires.Cause.Code
	// A program may compare P_Keys before link layers, but the link layer is the cause.
	alike := theirs == code || theirs == fabric.LinkLayerMismatch || (theirs == fabric.OneWayRoute && code == fabric.NoRoute)
	if alike && path.Local.Medium.IsNetwork() {
		return wires.Cause
	}
	c := own.Cause
	c.Message = cause.Textf("%s refuses the path from %v to %v: %v", path.Local.Process.Program, path.Local.End, path.Remote.End, c.Message)
	return c
}
