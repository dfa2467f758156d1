package health

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
)

// A Status is the outcome of a check, in Nagios's words.
type Status string

// The statuses. Skipped is that of a check that is off or has nothing to judge,
// and never that of a host.
const (
	Skipped  Status = "SKIPPED"
	OK       Status = "OK"
	Unknown  Status = "UNKNOWN"
	Warning  Status = "WARNING"
	Critical Status = "CRITICAL"
)

var statusesByRank = []Status{Skipped, OK, Unknown, Warning, Critical}

// AtLeast reports whether s is as bad as other. CRITICAL is worst, then WARNING, UNKNOWN and OK.
func (s Status) AtLeast(other Status) bool {
	return slices.Index(statusesByRank, s) >= slices.Index(statusesByRank, other)
}

func worse(a, b Status) Status {
	if a.AtLeast(b) {
		return a
	}
	return b
}

// ExitCode returns 0 for OK, 1 for WARNING, 2 for CRITICAL, and otherwise 3.
func (s Status) ExitCode() int {
	if code := slices.Index([]Status{OK, Warning, Critical}, s); code >= 0 {
		return code
	}
	return 3
}

func (s Status) severity() fabric.Severity {
	switch s {
	case Critical:
		return fabric.Error
	case Warning, Unknown:
		return fabric.Warning
	}
	return fabric.Info
}

// A Check is one part of a host's health, which can be switched off.
type Check string

// The checks.
const (
	Link       Check = "link"
	PCIe       Check = "pcie"
	Counters   Check = "counters"
	Congestion Check = "congestion"
	QueuePairs Check = "qps"
	GIDs       Check = "gids"
	SM         Check = "sm"
)

// Checks returns all checks, in the order in which they are reported.
func Checks() []Check { return []Check{Link, PCIe, Counters, Congestion, QueuePairs, GIDs, SM} }

// ParseCheck reads the name of a check, in any letter case.
func ParseCheck(name string) (Check, error) {
	if check := Check(strings.ToLower(strings.TrimSpace(name))); slices.Contains(Checks(), check) {
		return check, nil
	}
	return "", fmt.Errorf("there is no check %.40q; the checks are %s", name, join(Checks()))
}

// join lists values with commas.
func join[T any](values []T) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprint(value)
	}
	return strings.Join(texts, ", ")
}

// joinFirst is join for a list that may be too long to read.
func joinFirst[T any](values []T, most int) string {
	if len(values) <= most {
		return join(values)
	}
	return fmt.Sprintf("%s and %d more", join(values[:most]), len(values)-most)
}
