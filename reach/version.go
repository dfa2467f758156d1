package reach

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/internal/ucxrelease"
)

// A Version is a UCX release, with two decimal digits each for minor and
// patch: 1_20_01 is 1.20.1. Later releases compare greater.
type Version uint32

const (
	// Oldest is the first release whose rules are modelled.
	Oldest Version = 1_14_00
	// Reference is the latest release that was held against real UCX, and the default.
	Reference Version = 1_22_00
	// Next stands for the rules merged since Reference. Releases from 1.23 on get them too.
	Next Version = 99_99_99
)

// ParseVersion reads "next", or a release such as 1.20, v1.20.1 or 1.21.0-rc1.
func ParseVersion(text string) (Version, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	if lower == "next" {
		return Next, nil
	}
	bad := fmt.Errorf("%q is not a UCX version such as %v, or next", text, Reference)
	numbers := strings.TrimPrefix(lower, "v")
	if suffix := strings.IndexAny(numbers, "-+~r "); suffix >= 0 {
		numbers = numbers[:suffix]
	}
	parts := strings.Split(numbers, ".")
	if len(parts) < 2 || len(parts) > 4 || parts[0] != "1" {
		return 0, bad
	}
	var version Version
	for _, part := range append(parts, "0")[:3] {
		n, err := strconv.ParseUint(part, 10, 8)
		if err != nil || n > 99 {
			return 0, bad
		}
		version = version*100 + Version(n)
	}
	return version, nil
}

// OrReference returns v, or [Reference] if v is zero.
func (v Version) OrReference() Version {
	if v == 0 {
		return Reference
	}
	return v
}

func (v Version) rules() *ucxrelease.Rules { return ucxrelease.Of(v.OrReference()) }

// StandIn returns the nearest release that was held against real UCX, which is
// v if v was. What differs between the two was read from UCX's source.
func (v Version) StandIn() Version { return Version(v.rules().Recorded) }

// Minor returns the number by which UCX names a release in addresses: 22 for 1.22.0.
func (v Version) Minor() int {
	if v == Next {
		return Reference.Minor() + 1
	}
	return int(v.OrReference() / 100 % 100)
}

// String returns what [ParseVersion] reads.
func (v Version) String() string {
	if v == Next {
		return "next"
	}
	v = v.OrReference()
	return fmt.Sprintf("%d.%d.%d", v/100_00, v/100%100, v%100)
}

// MarshalText returns what String does.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// A GDAPolicy is a rule for rc_gda. UCX has had all three.
type GDAPolicy uint8

const (
	// GDAByVersion is the rule of the local UCX release.
	GDAByVersion GDAPolicy = iota
	// GDAAlways calls every peer reachable, and so picks lanes that cannot connect.
	GDAAlways
	// GDAIB is the plain IB check. It refuses a GPU's own adapter if another has a more specific route.
	GDAIB
	// GDARelaxed is the IB check, but any specific route on the adapter will do.
	GDARelaxed
)

var gdaPolicyNames = []string{"version", "always", "ib", "relaxed"}

// ParseGDAPolicy reads always, ib or relaxed.
func ParseGDAPolicy(text string) (GDAPolicy, error) {
	for policy := GDAAlways; policy <= GDARelaxed; policy++ {
		if strings.EqualFold(text, policy.String()) {
			return policy, nil
		}
	}
	return 0, fmt.Errorf("%q is not an rc_gda policy: always, ib or relaxed", text)
}

// For returns the policy that holds in a release: p, unless p is [GDAByVersion].
func (p GDAPolicy) For(release Version) GDAPolicy {
	switch {
	case p != GDAByVersion:
		return p
	case release.rules().RelaxedGDA:
		return GDARelaxed
	}
	return GDAAlways
}

// String returns the policy's name.
func (p GDAPolicy) String() string { return nameOf(gdaPolicyNames, p) }

func nameOf[T ~uint8](names []string, value T) string {
	if int(value) < len(names) {
		return names[value]
	}
	return fmt.Sprintf("unknown(%d)", uint8(value))
}
