package pair

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/ptr"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
)

// A Report is the answer for one pair.
type Report struct {
	Verdict reach.Answer `json:"verdict"`
	// Summary completes the verdict to a line.
	Summary string `json:"summary"`
	Stack   Stack  `json:"stack"`
	// UCXConnects is the stack's opinion alone, over any transport. It is nil if that is not known, and for [Verbs].
	UCXConnects *bool       `json:"ucx_connects"`
	Require     Requirement `json:"require"`
	A           string      `json:"a"`
	B           string      `json:"b"`

	// Devices sums up Paths, device by device.
	Devices []Row      `json:"devices"`
	Paths   []Path     `json:"paths"`
	Ports   []PortRole `json:"ports"`
	// Rails is nil unless the hosts connect over compute ports.
	Rails *Rails `json:"rails,omitempty"`
	// Routes is filled if the question is about GPU memory. GPUsUnasked says that it is not, although both hosts have GPUs.
	Routes      []Route          `json:"routes,omitempty"`
	GPUsUnasked bool             `json:"gpus_unasked,omitempty"`
	Findings    []fabric.Finding `json:"findings"`

	// FixEnv holds settings under which the simulation works, or has more
	// bandwidth. NCCLEnv names the same ports for NCCL, and is simulated only if that is the stack.
	FixEnv  *Settings `json:"fix_env,omitempty"`
	NCCLEnv *Settings `json:"nccl_env,omitempty"`
	// Confirm holds commands that try the wire itself, switches included.
	Confirm *Commands `json:"confirm,omitempty"`
}

// A Path is one transport between a device of each side, in one direction.
type Path struct {
	// From is a or b: the side that has Local.
	From      string          `json:"from"`
	Transport reach.Transport `json:"transport"`
	Local     string          `json:"local"`
	Remote    string          `json:"remote"`
	// UCX is the stack's opinion, and unknown for [Verbs], which has none.
	UCX  reach.Answer `json:"ucx"`
	Wire reach.Answer `json:"wire"`
	// Code and Reason say why the stack refuses it or, if it does not, why the wire would.
	Code   fabric.Code `json:"code"`
	Reason string      `json:"reason,omitempty"`
	// Lane says that the stack would use it.
	Lane bool `json:"lane"`
}

// Settings holds environment variables for each side.
type Settings struct {
	A map[string]string `json:"a"`
	B map[string]string `json:"b"`
}

// Commands holds a command line for each side. B's is started first.
type Commands struct {
	A string `json:"a"`
	B string `json:"b"`
	// Note says what else they need, on some fabrics.
	Note string `json:"note,omitempty"`
}

// report puts the explanation into words.
func (e *explanation) report() *Report {
	r := &Report{
		Verdict: e.verdict, Rails: e.countRails(), Ports: e.roles(), Stack: e.stack, Require: e.require, A: e.a.Name(), B: e.b.Name(),
		Devices: e.rows(), Paths: make([]Path, len(e.paths)), Findings: e.Findings(),
	}
	r.Summary, r.Routes, r.GPUsUnasked = e.summary(r.Rails), e.routes(), e.leavesGPUsUnasked()
	if e.connects != reach.Unknown && e.stack != Verbs {
		r.UCXConnects = ptr.To(e.connects == reach.Reachable)
	}
	used := map[stack.Path]bool{}
	for _, l := range e.worst.lanes {
		used[l.Path] = true
	}
	for i, p := range e.paths {
		code, why := p.objection()
		r.Paths[i] = Path{
			From: "a", Transport: p.Local.Transport, Local: p.Local.Name, Remote: p.Remote.Name,
			UCX: e.ownAnswer(p.own.Answer), Wire: p.wire.Answer, Code: code, Reason: why.String(), Lane: used[p.Path],
		}
		if p.Local.Process != e.a {
			r.Paths[i].From = "b"
		}
	}
	if e.fix != nil {
		r.FixEnv, r.NCCLEnv = settingsOf(e.fix.change), settingsOf(e.fix.forNCCL())
	} else if e.stack == Verbs && e.verdict == reach.Reachable {
		r.NCCLEnv = settingsOf(e.forNCCL())
	}
	if e.stack == NCCL {
		r.NCCLEnv = r.FixEnv
	}
	if e.verdict == reach.Reachable {
		r.Confirm = e.confirmation()
	}
	return r
}

func settingsOf(c stack.Change) *Settings {
	if len(c[0])+len(c[1]) == 0 {
		return nil
	}
	c = c.And(stack.Change{})
	return &Settings{c[0], c[1]}
}

// ownAnswer is the stack's answer as a report shows it.
func (j *judgement) ownAnswer(answer reach.Answer) reach.Answer {
	if j.stack == Verbs {
		return reach.Unknown
	}
	return answer
}

func (e *explanation) summary(rails *Rails) string {
	both := e.a.Name() + " and " + e.b.Name()
	codes := group.Map(slices.DeleteFunc(e.Errors(), func(c fabric.Code) bool { return c == fabric.TCPFallback }), func(c fabric.Code) string { return string(c) })
	because := " (" + cmp.Or(strings.Join(codes, ", "), string(fabric.TCPFallback)) + ")"
	switch {
	case e.verdict == reach.Reachable:
		return both + " " + e.describeYes(rails)
	case e.verdict == reach.Unknown:
		return "facts are missing about " + cmp.Or(words.List(e.namesWithGaps()), both)
	case e.stack == Verbs:
		if e.best.compute == reach.Unreachable {
			return both + " cannot carry RDMA on their compute ports" + because
		}
		return both + " cannot carry RDMA" + because
	case e.connects == reach.Reachable && e.Has(fabric.TCPFallback):
		return both + " fall back to TCP" + because
	case !e.headline.IsZero():
		return e.headline.String() + because
	case e.best.compute == reach.Unreachable && len(e.best.slow) == 0:
		return both + " cannot connect over their compute ports" + because
	case e.connects == reach.Reachable && len(e.best.slow) == 0:
		return e.a.Program + " connects " + both + ", but the job would fail" + because
	case e.connects != reach.Unreachable && e.require != Any:
		return both + " cannot connect over RDMA" + because
	}
	return both + " cannot connect" + because
}

// describeYes says how the hosts connect, and what they have lost.
func (e *explanation) describeYes(rails *Rails) string {
	text, on := "can carry RDMA", words.Count(e.rails(), "rail")
	if e.worst.routing != nil {
		text = "move " + e.describeRoutes()
	} else if e.stack != Verbs {
		text = "connect over " + e.transports()
	}
	switch {
	case rails != nil && rails.Working < rails.Total:
		text += fmt.Sprintf(" on %d of %d rails", rails.Working, rails.Total)
		if rails.Gbps > 0 {
			text += fmt.Sprintf(", with %g of %g Gb/s", rails.Gbps, rails.TotalGbps)
		}
	case e.rails() == 0 && slices.ContainsFunc(e.Entries, func(entry cause.Entry) bool {
		return entry.Code == fabric.ManagementNIC && entry.Severity == fabric.Warning
	}):
		text += ", but not on compute ports"
	case (e.rails() > 1 && e.worst.routing == nil) || e.stack == Verbs:
		text += " on " + on
	}
	if !e.headline.IsZero() {
		text += ", but " + e.headline.String()
	}
	return text
}

// namesWithGaps returns the hosts that lack facts of their own.
func (e *explanation) namesWithGaps() (names []string) {
	for _, entry := range e.Entries {
		if entry.Code == fabric.MissingFacts && !entry.Between {
			names = append(names, group.Map(entry.At, func(p cause.Place) string { return p.Host })...)
		}
	}
	return group.Distinct(names)
}

// describeLanes returns "rc_mlx5 on 8 rails".
func (j *judgement) describeLanes() string {
	if rails := j.rails(); rails > 1 {
		return j.transports() + " on " + words.Count(rails, "rail")
	}
	return j.transports()
}

func (j *judgement) transports() string {
	own := group.Where(j.worst.lanes, func(l lane) bool { return l.Data && l.Local.Process == j.a })
	return cmp.Or(words.List(group.Distinct(group.Map(own, j.carrier))), j.a.Program)
}

// carrier names what a lane runs over. The names of transports are UCX's own.
func (j *judgement) carrier(l lane) string {
	switch {
	case j.stack == UCX || l.Local.Port == nil:
		return l.Local.Transport.String()
	case l.Local.Port.IsRoCE():
		return "RoCE"
	}
	return "InfiniBand"
}

// rails counts the compute ports that carry data, on the side that has fewer.
func (j *judgement) rails() int {
	return slices.Min(group.Map(j.sides(), func(p *stack.Process) int {
		return len(group.Where(j.dataPorts(p), func(port *ports.Port) bool { return j.purpose(p, port).Role == ports.Compute }))
	}))
}

// dataPorts returns the ports on which a side sends data.
func (j *judgement) dataPorts(p *stack.Process) []*ports.Port {
	own := group.Where(j.worst.lanes, func(l lane) bool { return l.Data && l.Local.Process == p && l.Local.Port != nil })
	return group.Distinct(group.Map(own, func(l lane) *ports.Port { return l.Local.Port }))
}
