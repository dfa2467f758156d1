// Package fabric defines the Finding that every reachwire command reports, and
// the table of finding codes.
package fabric

import (
	"cmp"
	"slices"
)

// A Severity says how much a finding matters.
type Severity string

// The severities, worst first.
const (
	// Error is a proven fault.
	Error Severity = "error"
	// Warning is a suspicion, or a fault that does not stop the job.
	Warning Severity = "warning"
	// Info is an assumption or a remark.
	Info Severity = "info"
)

func (s Severity) rank() int { return slices.Index([]Severity{Error, Warning, Info}, s) }

// A Finding is one root cause and its remedy.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	// Subject is what the finding is about: a host, a port, a hostlist, an object.
	Subject string `json:"subject"`
	// Message says what is wrong, with the values that differ.
	Message string `json:"message"`
	// Fix says what to change, or which command supplies a missing fact.
	Fix string `json:"fix"`

	// Hosts and Devices are those concerned. Programs read these, and never the text.
	Hosts   []string `json:"hosts,omitempty"`
	Devices []Device `json:"devices,omitempty"`
	// Culprit is the host on which something must change, if the facts show which.
	Culprit string `json:"culprit,omitempty"`
	// Values are those that differ.
	Values []Value `json:"values,omitempty"`
}

// A Device is a port, an adapter, an interface or a GPU of a host.
type Device struct {
	Host string `json:"host"`
	Name string `json:"device"`
}

// A Value is one fact of a device: its pkey is 0x8012.
type Value struct {
	Device
	Fact  string `json:"fact"`
	Value string `json:"value"`
}

// SortBySeverity puts errors first, then warnings, and otherwise keeps the order.
func SortBySeverity(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Compare(a.Severity.rank(), b.Severity.rank())
	})
}

// HasError reports whether any finding is an error.
func HasError(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Error })
}
