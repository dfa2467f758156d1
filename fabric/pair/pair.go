// Package pair answers: can host A reach host B, and if not, why, and what must change?
//
// It lays two opinions side by side. A stack, such as UCX, says which lanes it would
// choose in each direction; the hosts' other facts say whether the wire would
// carry them. The verdict is yes only if both agree.
package pair

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A Requirement says how the data must travel for the verdict to be yes.
type Requirement uint8

const (
	// Default is RDMA between two machines if either has an RDMA device and the
	// settings of both allow it, and otherwise Any.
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

// UnmarshalText reads what MarshalText writes.
func (r *Requirement) UnmarshalText(text []byte) (err error) {
	if *r = Default; string(text) != Default.String() {
		*r, err = ParseRequirement(string(text))
	}
	return err
}

// Options says what is asked. The zero value is the usual question.
type Options struct {
	Require   Requirement
	ErrorMode wireup.ErrorMode
}

// Verdict returns what [Check] would, without the explanation, in a fraction of the time.
func Verdict(a, b *Side, options Options) reach.Answer {
	if incomparable(a, b) != nil {
		return reach.Unknown
	}
	return judge(a, b, options).verdict
}

// Diagnose is [Check] without the search for settings that would help.
func Diagnose(a, b *Side, options Options) *Report {
	if c := incomparable(a, b); c != nil {
		finding := c.Across(a.process.Place(), b.process.Place()).Finding(fabric.Warning)
		return &Report{
			Summary: finding.Message, Stack: a.stack, Require: options.Require, A: a.process.Name(), B: b.process.Name(),
			Devices: []Row{}, Paths: []Path{}, Ports: []PortRole{}, Findings: []fabric.Finding{finding},
		}
	}
	return judge(a, b, options).explain().report()
}

// Check gives the verdict, its causes, and settings that are proven to help, if there are any.
func Check(a, b *Side, options Options) *Report {
	if incomparable(a, b) != nil {
		return Diagnose(a, b, options)
	}
	e := judge(a, b, options).explain()
	if better := e.searchFix(); better != nil {
		e.offer(better)
	}
	return e.report()
}

// incomparable says why two sides cannot be judged together, or is nil.
func incomparable(a, b *Side) *cause.Cause {
	var c cause.Cause
	switch {
	case a.stack != b.stack:
		c = cause.New(fabric.MissingFacts, "they were opened for two stacks, %s and %s", a.stack, b.stack).Fixf("Open both with one stack.")
	case a.process.Host.Redaction != b.process.Host.Redaction:
		c = cause.New(fabric.MissingFacts, "they were not redacted with one key, so their addresses cannot be compared").
			Fixf("Take both snapshots with the same --redact-key, or neither.")
	default:
		return nil
	}
	return &c
}
