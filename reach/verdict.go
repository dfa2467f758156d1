package reach

import (
	"encoding/binary"
	"net/netip"

	"github.com/reachwire/reachwire/ibaddr"
)

// An Answer is yes, no, or "the facts cannot decide".
type Answer uint8

// The answers. The zero value is never a yes.
const (
	Unknown Answer = iota
	Reachable
	Unreachable
)

var answerNames = []string{"unknown", "reachable", "unreachable"}

// String returns unknown, reachable or unreachable.
func (a Answer) String() string { return nameOf(answerNames, a) }

// MarshalText returns what String does.
func (a Answer) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// A Verdict is a reason and the values that differ. It is self-contained:
// String needs nothing else.
type Verdict struct {
	Reason Reason
	// Detail, Local and Remote mean what the comment on each Reason says.
	Detail        uint16
	Local, Remote Value
}

// Answer returns the verdict's answer.
func (v Verdict) Answer() Answer { return v.Reason.Answer() }

// A Value is a number, in Lo, or a GID or IP address, in big-endian halves.
// An IPv4 address is in its IPv6-mapped form.
type Value struct{ Hi, Lo uint64 }

func gidValue(gid []byte) Value {
	return Value{binary.BigEndian.Uint64(gid[:8]), binary.BigEndian.Uint64(gid[8:16])}
}

func ipValue(ip netip.Addr) Value {
	gid := ibaddr.GIDFromIP(ip)
	return gidValue(gid[:])
}

// ipv4Value maps the address in the low 32 bits.
func ipv4Value(ip uint64) Value { return Value{Lo: 0xffff<<32 | ip&0xffffffff} }

// IP returns the value as an IP address.
func (v Value) IP() netip.Addr {
	return netip.AddrFrom16(ibaddr.NewGID(ibaddr.SubnetPrefix(v.Hi), ibaddr.GUID(v.Lo))).Unmap()
}

func (v Value) less(w Value) bool { return v.Hi < w.Hi || (v.Hi == w.Hi && v.Lo < w.Lo) }

func differ[T ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int](reason Reason, local, remote T) Verdict {
	return Verdict{Reason: reason, Local: Value{Lo: uint64(local)}, Remote: Value{Lo: uint64(remote)}}
}

// tooShort is the verdict on an address for which UCX has none, since it would read past the end.
func tooShort(reason Reason, need int, address []byte) Verdict {
	return differ(reason, need, len(address))
}
