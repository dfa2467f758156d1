// Package fabric defines the Finding that every reachwire command reports, and
// the table of finding codes. Its subpackages each answer one operator's question.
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
