package fuzz

import (
	"fmt"
	"slices"
	"strings"
)

// A Corruption is a way to damage an address. The numbers are stable, and new ones are appended.
type Corruption uint8

// The corruptions.
const (
	None              Corruption = iota // the healthy address itself
	Truncate                            // cut before, and inside, each field
	FlagBit                             // each flag bit flipped, and no field added or removed
	LinkLayer                           // InfiniBand for RoCE, or the reverse
	PKeyPartition                       // another partition
	PKeyMembership                      // limited for full, or the reverse
	Subnet                              // another InfiniBand subnet prefix
	FLID                                // a floating LID added, changed or removed
	RoCEVersion                         // each other value of the three bits
	AddressFamily                       // IPv6 for IPv4, or the reverse
	Route                               // an IP address to which the local port has no route
	GID                                 // another interface id or IP address
	LID                                 // another LID
	MTU                                 // another path MTU
	Encoding                            // the same values in other bytes, or bytes after the end
	Length                              // a length that lies
	Count                               // too many entries or paths, or none
	TransportChecksum                   // a transport that does not exist
	Attribute                           // a bandwidth, latency or overhead that is zero, negative or no number
	BitFlip                             // one to three bits
	Splice                              // a run of bytes dropped, repeated or copied over another
	RandomBytes                         // noise, over a part or the whole
)

var corruptionNames = []string{
	"none", "truncate", "flag-bit", "link-layer", "pkey-partition", "pkey-membership", "subnet", "flid",
	"roce-version", "address-family", "route", "gid", "lid", "mtu", "encoding", "length", "count",
	"transport-checksum", "attribute", "bit-flip", "splice", "random-bytes",
}

// Corruptions returns every corruption but [None], in the order of their numbers.
func Corruptions() []Corruption {
	all := make([]Corruption, len(corruptionNames)-1)
	for i := range all {
		all[i] = Corruption(i + 1)
	}
	return all
}

// ParseCorruption reads a name such as pkey-partition.
func ParseCorruption(name string) (Corruption, error) {
	if i := slices.Index(corruptionNames, strings.ToLower(strings.TrimSpace(name))); i > 0 {
		return Corruption(i), nil
	}
	return None, fmt.Errorf("%q is not a corruption: %s", name, strings.Join(corruptionNames[1:], ", "))
}

// String returns the corruption's stable name.
func (c Corruption) String() string { return nameOf(corruptionNames, c) }

// MarshalText returns what String does.
func (c Corruption) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// An Outcome is what must follow from a variant. The numbers are stable.
type Outcome uint8

// The outcomes.
const (
	// Undetectable is a well-formed address that no rule tells from a sound one,
	// such as another valid LID. Either verdict is right.
	Undetectable Outcome = iota
	// Malformed cannot be read, and must not be accepted.
	Malformed
	// Refused can be read, and must be refused.
	Refused
	// Harmless means what the healthy address does, and must be accepted.
	Harmless
	// Partial is a worker address of which some entries must get no lane. Either verdict on the whole is right.
	Partial
)

var outcomeNames = []string{"undetectable", "malformed", "refused", "harmless", "partial"}

// String returns the outcome's stable name.
func (o Outcome) String() string { return nameOf(outcomeNames, o) }

// MarshalText returns what String does.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// A Rule is the check that refuses a well-formed address. The numbers are stable.
type Rule uint8

// The rules.
const (
	NoRule        Rule = iota
	LinkLayerRule      // InfiniBand or Ethernet, and on Ethernet the RoCE version
	SubnetRule         // one subnet prefix, or a FLID on both sides
	PKeyRule           // one partition, with a full member in it
	RouteRule          // one address family, and a route in it
	TransportRule      // a transport that both workers have
)

var ruleNames = []string{"none", "link layer", "subnet", "P_Key", "route", "transport"}

// String returns the rule's stable name.
func (r Rule) String() string { return nameOf(ruleNames, r) }

// MarshalText returns what String does.
func (r Rule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

func nameOf[T ~uint8](names []string, value T) string {
	if int(value) < len(names) {
		return names[value]
	}
	return fmt.Sprintf("unknown(%d)", uint8(value))
}
