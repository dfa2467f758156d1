// Package pair answers: can host A reach host B over UCX, and if not, why, and
// what must change?
//
// It lays two opinions side by side. Package wireup says which lanes UCX would
// choose in each direction; the hosts' other facts say whether the wire would
// carry them. The verdict is yes only if both agree.
package pair

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A Requirement says how the data must travel for the verdict to be yes.
type Requirement uint8

const (
	// Default is RDMA between two machines if either has an RDMA device and both
	// UCX_TLS allow it, and otherwise Any.
	Default Requirement = iota
	// Any accepts every transport.
	Any
	// RDMA wants the am lane, and the best lane of each other data role, on RDMA.
	RDMA
	// GDA is RDMA, and rc_gda from every GPU of A to every GPU of B.
	GDA
)

var requirementNames = []string{"default", "any", "rdma", "gda"}

// ParseRequirement reads any, rdma or gda.
func ParseRequirement(text string) (Requirement, error) {
	if i := slices.Index(requirementNames, strings.ToLower(text)); i > 0 {
		return Requirement(i), nil
	}
	return Default, fmt.Errorf("%q is not a requirement: any, rdma or gda", text)
}

// String returns the requirement's name.
func (r Requirement) String() string { return requirementNames[min(r, GDA)] }

// MarshalText returns what String does.
func (r Requirement) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// Options says what is asked. The zero value is the usual question.
type Options struct {
	Require   Requirement
	ErrorMode wireup.ErrorMode
	// WireOnly leaves UCX out: can the ports carry RDMA, with the best choice of GID and P_Key?
	WireOnly bool
}

// A Side is a host, ready to be checked against any number of others, also concurrently.
type Side struct {
	name    string
	options wireup.Options
	// worker and machine are nil for a peer that is known by its address alone.
	worker  *wireup.Worker
	machine *wire.Machine
	// elsewhere says that such a peer is known to be on another machine.
	elsewhere bool
	// onePort says that the address is of one of its ports, and shows no others.
	onePort bool
	// failure says why UCX would not start.
	failure   *wireup.InitError
	resources []*wireup.Resource
}

// NewSide opens a host as UCX would. Messages call it name. The error is about
// an invalid setting or version: a host on which UCX would not start is a finding.
func NewSide(name string, h *host.Host, options wireup.Options) (*Side, error) {
	s := &Side{name: name, options: options, machine: wire.NewMachine(name, h)}
	if err := s.open(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return s, nil
}

func (s *Side) open() (err error) {
	s.failure, s.resources = nil, nil
	if s.worker, err = wireup.Open(s.machine.Host, s.options); err != nil && !errors.As(err, &s.failure) {
		return err
	}
	for _, r := range s.worker.Resources {
		if !r.Closed {
			s.resources = append(s.resources, r)
		}
	}
	return nil
}

// with returns the side under other options, or nil if they are invalid.
func (s *Side) with(change func(*wireup.Options)) *Side {
	changed := *s
	change(&changed.options)
	if changed.open() != nil {
		return nil
	}
	return &changed
}

func (s *Side) end(r *wireup.Resource) wire.End {
	return wire.End{Machine: s.machine, Elsewhere: s.elsewhere, Resource: r}
}

// A Report is the answer for one pair.
type Report struct {
	Verdict reach.Answer `json:"verdict"`
	// Summary completes the verdict to a line.
	Summary string `json:"summary"`
	// UCXConnects is UCX's opinion alone, over any transport. It is nil if that is not known or not asked.
	UCXConnects *bool       `json:"ucx_connects"`
	Require     Requirement `json:"require"`
	A           string      `json:"a"`
	B           string      `json:"b"`

	// Devices sums up Paths, device by device.
	Devices  []Row            `json:"devices"`
	Paths    []Path           `json:"paths"`
	Findings []fabric.Finding `json:"findings"`

	// FixEnv holds UCX settings under which the simulation works, or has more
	// bandwidth. NCCLEnv names the same ports for NCCL, and is not simulated.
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
	UCX       reach.Answer    `json:"ucx"`
	Wire      reach.Answer    `json:"wire"`
	// Code and Reason say why UCX refuses it or, if it does not, why the wire would.
	Code   fabric.Code `json:"code"`
	Reason string      `json:"reason,omitempty"`
	// Lane says that UCX would use it.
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
}

// Verdict returns what [Check] would, without the explanation, in a fraction of the time.
func Verdict(a, b *Side, options Options) reach.Answer {
	if !redactedAlike(a, b) {
		return reach.Unknown
	}
	if options.WireOnly {
		return newWireCheck(a, b).verdict()
	}
	return judge(a, b, options).verdict
}

// Diagnose is [Check] without the search for settings that would help.
func Diagnose(a, b *Side, options Options) *Report {
	if !redactedAlike(a, b) {
		const why = "they were not redacted with one key, so their addresses cannot be compared"
		return &Report{Summary: why, Require: options.Require, A: a.name, B: b.name, Devices: []Row{}, Paths: []Path{}, Findings: []fabric.Finding{{
			Code: fabric.MissingFacts, Severity: fabric.Warning, Subject: a.name + " and " + b.name, Message: why,
			Fix: "Take both snapshots with the same --redact-key, or neither.",
		}}}
	}
	if options.WireOnly {
		return newWireCheck(a, b).report()
	}
	return judge(a, b, options).report()
}

// Check gives the verdict, its causes, and settings that are proven to help, if there are any.
func Check(a, b *Side, options Options) *Report {
	if options.WireOnly || !redactedAlike(a, b) {
		return Diagnose(a, b, options)
	}
	t := judge(a, b, options)
	report := t.report()
	if better := t.searchFix(); better != nil {
		t.offer(better, report)
	}
	return report
}

func redactedAlike(a, b *Side) bool { return a.machine.Redaction == b.machine.Redaction }
