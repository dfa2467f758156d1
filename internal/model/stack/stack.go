// Package stack is what the engine knows of a program that moves data between
// hosts, such as UCX. The packages below it each model one such program.
package stack

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// An Opener starts the program on a host. Its error is about an invalid setting: a
// host on which the program would not start gives a Process with a Failure.
type Opener func(h *ports.Host, options wireup.Options) (*Process, error)

// A Model makes the choices of one process. The peer is always a process of the same stack.
type Model interface {
	// Meet returns the two processes as they would run for a question.
	Meet(peer *Process, q Question) (own, theirs *Process)
	// Choose chooses the lanes of both directions. If hopeful, it takes every missing fact to be favourable.
	Choose(peer *Process, q Question, hopeful bool) Choice
	// Accepts is the program's own opinion on one direction of a path.
	Accepts(local, remote *Iface) wire.Opinion

	// ExplainLack says why the process has no RDMA interface, or with wire.Socket none that leads off the machine.
	ExplainLack(list *cause.List, severity fabric.Severity, medium wire.Medium)
	// Explain adds what only this program can say of a pair: on its settings, its assumptions and
	// the rest of the question. It may return a headline: the first line of a no, or the "but" of a yes.
	Explain(list *cause.List, peer *Process, j Judged) (headline cause.Text)

	// Propose returns changes of settings that may help, the least intrusive first.
	Propose(peer *Process, q Question) []Change
	// Defaults returns the settings that undo the user's own.
	Defaults() Env
	// Confine returns the settings that keep the program to some devices, or nil if it has none.
	Confine(devices []string) Env
}

// A Process is the program on one host. It is not changed once it is open.
type Process struct {
	Model
	// Program is how messages call it.
	Program string
	// Host is nil for a peer that is known by its address alone. Beside then says that it is on the other's machine.
	Host   *ports.Host
	Beside bool
	// Open and Options made it.
	Open    Opener
	Options wireup.Options

	Ifaces []*Iface
	// Skips says why some ports have no interface.
	Skips []Skip
	// Failure says why it would not start, unless that is only for lack of devices.
	Failure *cause.Cause
	// AllowsRDMA and AllowsSockets say that its settings do, and PinsGID that they choose among a port's GIDs.
	AllowsRDMA, AllowsSockets, PinsGID bool
	// HidesRDMA and HidesSockets say that devices which the facts do not show could give it such interfaces.
	HidesRDMA, HidesSockets bool
	// Gaps holds the missing facts that only this program needs.
	Gaps []wire.Gap

	// TellsApart says in what hosts of one shape may still differ for it.
	TellsApart Traits
	// Identity is what it orders two processes by, if TellsApart has ByIdentity.
	Identity uint64
}

// Traits is a set of facts that a program's settings can make it look at.
type Traits uint8

// The traits.
const (
	ByAddress  Traits = 1 << iota // the value of an IP address or prefix, and not only what it reaches
	ByName                        // the name of an interface
	ByIdentity                    // which process it is
	ByGIDIndex                    // where in its table a GID is, even if no setting names an index
)

// Name returns the name of the process's host.
func (p *Process) Name() string {
	if p.Host == nil {
		return wire.PeerName
	}
	return p.Host.Name
}

// Place returns the process's host as a place.
func (p *Process) Place() cause.Place { return cause.Host(p.Name()) }

// With returns the process under more settings, or nil if they are invalid.
func (p *Process) With(env Env) *Process {
	if len(env) == 0 {
		return p
	}
	options := p.Options
	options.Env = Env(options.Env).And(env)
	changed, _ := p.Open(p.Host, options)
	return changed
}

// Has reports whether the process can send data off the machine over a medium.
func (p *Process) Has(medium wire.Medium) bool {
	return slices.ContainsFunc(p.Ifaces, func(i *Iface) bool { return i.Carries(medium) })
}

// MayHave is like Has, and counts the devices that the facts may hide.
func (p *Process) MayHave(medium wire.Medium) bool { return p.Hides(medium) || p.Has(medium) }

// Hides returns HidesRDMA or HidesSockets.
func (p *Process) Hides(medium wire.Medium) bool {
	return (medium == wire.RDMA && p.HidesRDMA) || (medium == wire.Socket && p.HidesSockets)
}

// An Iface is one transport on one device, with the address that the program chose for it.
type Iface struct {
	wire.End
	Process   *Process
	Transport reach.Transport
	// Name is the program's own for the device, and Index is for its model's use.
	Name  string
	Index int
	// Auxiliary says that it serves only to connect, and Special that only some applications use it.
	Auxiliary, Special bool
	// Sends gives the size of its packets from both ends' MTUs. If it is nil, that is its own.
	Sends func(own, theirs ibaddr.MTU) ibaddr.MTU
	// Subnet is valid if it accepts only the peers in it.
	Subnet netip.Prefix
}

// Carries reports whether the interface can send any application's data off the machine over a medium.
func (i *Iface) Carries(medium wire.Medium) bool {
	return i.Medium == medium && !i.Special && !i.IP.IsLoopback() && (!i.Auxiliary || medium == wire.Socket)
}

// WithMTU adds to the wire's opinion on two interfaces what it does to their large messages.
func WithMTU(opinion wire.Opinion, local, remote *Iface) wire.Opinion {
	near, far := local.End, remote.End
	if local.Sends != nil {
		near.MTU, far.MTU = local.Sends(local.MTU, remote.MTU), local.Sends(remote.MTU, local.MTU)
	}
	return wire.WithMTU(opinion, near, far)
}

// Wire is the wire's whole opinion on two interfaces.
func Wire(local, remote *Iface) wire.Opinion {
	return WithMTU(wire.Between(local.End, remote.End), local, remote)
}

// A Question is what a pair must be able to do.
type Question struct {
	// RDMA wants the leading lanes on RDMA, and GDA also wants GPUs to drive the adapters.
	RDMA, GDA bool
	ErrorMode wireup.ErrorMode
}

// A Path is one transport between a device of each side, in one direction.
type Path struct{ Local, Remote *Iface }

// A Lane is a path that the program would use.
type Lane struct {
	Path
	// Handshake says that it serves only to set up the others.
	Handshake bool
	// Data says that it carries the application's messages, Lead that it is the first
	// choice for some of them, and Striped that large ones are spread over all such lanes.
	Data, Lead, Striped bool
}

// A Choice is what the program does under one reading of the missing facts.
type Choice struct {
	Connects bool
	Lanes    []Lane
	// Weighed holds the paths that it looked at. If it is nil, those are all that have one transport at both ends.
	Weighed []Path
	// AnyOne says that an application may use any one of the lanes alone.
	AnyOne bool
	// Bandwidth is that of all lanes in the weaker direction, in bytes a second.
	Bandwidth float64
	// Meets is the answer on the part of the question that only the program can judge.
	Meets reach.Answer

	// Undecided says that a hopeful reading could give another choice, and MayConnect that facts which no reading supplies could.
	Undecided, MayConnect bool
	// Avoidable says that Meets is unknown only for a path that settings could keep it off.
	Avoidable bool
	// LacksHandshake says that it fails only for want of a way to set the lanes up.
	LacksHandshake bool
	// Obstacle is what stops it before it looks at any path, and Account its own words for not connecting.
	Obstacle, Account *cause.Cause
}

// Judged is what the engine made of a choice.
type Judged struct {
	Question
	Verdict reach.Answer
	// Choice is the hopeful one.
	Choice Choice
	// RDMAFails says that RDMA was wanted and there are no lanes on it.
	RDMAFails bool
}

// Env holds environment variables.
type Env map[string]string

// And returns a new Env in which more overrides e.
func (e Env) And(more Env) Env {
	sum := Env{}
	maps.Copy(sum, e)
	maps.Copy(sum, more)
	return sum
}

// A Change holds new settings for A and for B.
type Change [2]Env

// OnBoth returns the change of one setting on both hosts.
func OnBoth(name, value string) Change { return Change{{name: value}, {name: value}} }

// And returns a new Change in which more overrides c.
func (c Change) And(more Change) Change { return Change{c[0].And(more[0]), c[1].And(more[1])} }
