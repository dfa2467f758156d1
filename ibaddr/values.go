package ibaddr

import (
	"fmt"
	"strconv"
	"strings"
)

// A LID is a port's address inside one InfiniBand subnet.
type LID uint16

// MaxUnicastLID is the highest LID that a subnet manager can give a port.
const MaxUnicastLID LID = 0xbfff

// IsUnicast reports whether a port can have this LID. 0 and 0xffff mean "not assigned".
func (l LID) IsUnicast() bool { return l != 0 && l <= MaxUnicastLID }

// A PKey is a partition key: 15 bits of partition and a full-membership bit.
type PKey uint16

const (
	// DefaultPKey is full membership of the default partition.
	DefaultPKey PKey = 0xffff
	// FullMember is the membership bit. Two ports without it cannot talk.
	FullMember PKey = 0x8000
)

// Partition returns the key without its membership bit.
func (p PKey) Partition() PKey { return p &^ FullMember }

// IsFull reports whether the key is a full member's.
func (p PKey) IsFull() bool { return p&FullMember != 0 }

// String returns the key as sysfs prints it: 0x8001.
func (p PKey) String() string { return fmt.Sprintf("0x%04x", uint16(p)) }

// MarshalText returns what String does.
func (p PKey) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads 16 bits of hex, with an optional 0x.
func (p *PKey) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(string(text)), "0x"), 16, 16)
	if err != nil {
		return fmt.Errorf("%q is not a P_Key, such as 0x8001", text)
	}
	*p = PKey(n)
	return nil
}

// An MTU is a verbs MTU code. In JSON it is the number of bytes.
type MTU uint8

// The MTUs that verbs defines.
const (
	MTU256 MTU = 1 + iota
	MTU512
	MTU1024
	MTU2048
	MTU4096
)

// MTUFromBytes returns the code for exactly that many bytes.
func MTUFromBytes(bytes int) (MTU, bool) {
	for m := MTU256; m <= MTU4096; m++ {
		if m.Bytes() == bytes {
			return m, true
		}
	}
	return 0, false
}

// Bytes returns the MTU in bytes, or 0 for a code that verbs does not define.
func (m MTU) Bytes() int {
	if m < MTU256 || m > MTU4096 {
		return 0
	}
	return 128 << m
}

// String returns the number of bytes.
func (m MTU) String() string {
	if m.Bytes() == 0 {
		return fmt.Sprintf("(invalid code %d)", uint8(m))
	}
	return strconv.Itoa(m.Bytes())
}

// MarshalJSON writes the number of bytes.
func (m MTU) MarshalJSON() ([]byte, error) { return strconv.AppendInt(nil, int64(m.Bytes()), 10), nil }

// UnmarshalJSON reads a number of bytes.
func (m *MTU) UnmarshalJSON(data []byte) error {
	bytes, err := strconv.Atoi(string(data))
	mtu, ok := MTUFromBytes(bytes)
	if err != nil || !ok {
		return fmt.Errorf("MTU %.20s is not 256, 512, 1024, 2048 or 4096", data)
	}
	*m = mtu
	return nil
}

// A LinkLayer is what a port is cabled to.
type LinkLayer uint8

// The link layers. An address only tells Ethernet from the rest.
const (
	InfiniBand LinkLayer = iota
	Ethernet
	// Unspecified is what EFA reports. Its addresses have the InfiniBand form.
	Unspecified
)

var linkLayerNames = []string{"infiniband", "ethernet", "unspecified"}

// String returns infiniband, ethernet or unspecified.
func (l LinkLayer) String() string { return nameOf(linkLayerNames, l) }

// MarshalText returns what String does.
func (l LinkLayer) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads what String returns, in any letter case.
func (l *LinkLayer) UnmarshalText(text []byte) error {
	return parseName(linkLayerNames, "link layer", text, l)
}

// A RoCEVersion says how RDMA travels over Ethernet. Values above RoCEAny fit
// in an address but match no port.
type RoCEVersion uint8

// The RoCE versions, numbered as in an address.
const (
	RoCEv1 RoCEVersion = iota
	RoCEv15
	RoCEv2
	// RoCEAny is written by the connection manager, and matches every version.
	RoCEAny
)

var roceVersionNames = []string{"v1", "v1.5", "v2", "any"}

// String returns v1, v1.5, v2 or any.
func (v RoCEVersion) String() string { return nameOf(roceVersionNames, v) }

// MarshalText returns what String does.
func (v RoCEVersion) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads what String returns, in any letter case.
func (v *RoCEVersion) UnmarshalText(text []byte) error {
	return parseName(roceVersionNames, "RoCE version", text, v)
}

func nameOf[T ~uint8](names []string, value T) string {
	if int(value) < len(names) {
		return names[value]
	}
	return fmt.Sprintf("unknown(%d)", uint8(value))
}

func parseName[T ~uint8](names []string, what string, text []byte, value *T) error {
	for i, name := range names {
		if strings.EqualFold(name, string(text)) {
			*value = T(i)
			return nil
		}
	}
	return fmt.Errorf("%s %q is not one of %s", what, text, strings.Join(names, ", "))
}
