package reach

import (
	"fmt"

	"github.com/reachwire/reachwire/ibaddr"
)

// A Reason says which rule decided. The numbers are stable, and new ones are
// appended. Each comment names the values that a [Verdict] carries with it.
type Reason uint8

// The reasons.
const (
	NotChecked Reason = iota
	OK

	// The facts cannot decide.

	AddressUnknown // one side's own address is not known
	RoutesUnknown  // IP addresses
	PrefixUnknown  // IP addresses

	// Refusals by any transport.

	TransportMismatch     // transports
	DeviceAddressTooShort // bytes needed, bytes given
	IfaceAddressTooShort  // bytes needed, bytes given
	OtherDevice           // in device scope only

	// Refusals by the IB family, in the order of the checks.

	TagMatchingMismatch   // 1 where hardware tag matching is on
	DCVersionMismatch     // DC versions
	OtherAdapter          // system image GUIDs
	InvalidFlags          // Remote is the flag byte
	PKeyMismatch          // P_Keys
	PKeyBothLimited       // P_Keys
	LinkLayerMismatch     // link layers
	SubnetMismatch        // subnet prefixes
	FLIDDisabled          // subnet prefixes
	RoCEVersionMismatch   // GIDs; Detail is the local version times 256 plus the remote one
	AddressFamilyMismatch // 4, 6, or 0 for neither
	IPSubnetMismatch      // IP addresses; Detail is the prefix length
	NoNetdev              // IP addresses
	NoRoute               // IP addresses
	BetterRouteElsewhere  // IP addresses; Detail is the other route's prefix length
	DefaultRouteIgnored   // IP addresses

	// Refusals by the other transports.

	LoopbackMismatch     // 1 where the interface is loopback
	LoopbackUnrouted     // Remote is the address that UCX made up
	DifferentHost        // system ids
	NamespaceMismatch    // IPC namespaces, or for tcp network namespaces; 0 is the default one
	PIDNamespaceMismatch // PID namespaces; 0 is the default one
	NamespaceFormat      // bytes of a namespace id on each side
	OtherIface
	SameProcess
	NeverConnects

	// Refused is for predicates of the caller's own that have no better reason.
	Refused
)

var reasons = [...]struct {
	name     string
	sentence func(Verdict) string
}{
	NotChecked:     {"not-checked", says("not checked")},
	OK:             {"ok", says("")},
	AddressUnknown: {"address-unknown", says("the facts do not show which address the port uses")},
	RoutesUnknown:  {"routes-unknown", withIPs("the facts do not show whether %v has a route to %v")},
	PrefixUnknown:  {"prefix-unknown", withIPs("the facts do not show the prefix length by which UCX compares %v and %v")},

	TransportMismatch:     {"transport-mismatch", with[Transport]("%v does not pair with %v")},
	DeviceAddressTooShort: {"device-address-too-short", with[int]("the device address needs %d bytes and has %d")},
	IfaceAddressTooShort:  {"iface-address-too-short", with[int]("the iface address needs %d bytes and has %d")},
	OtherDevice:           {"other-device", says("the peer is on another device")},

	TagMatchingMismatch: {"tag-matching-mismatch", with[onOff]("hardware tag matching is %v here and %v at the peer")},
	DCVersionMismatch:   {"dc-version-mismatch", with[int]("DC version %d here, %d at the peer")},
	OtherAdapter:        {"other-adapter", with[ibaddr.GUID]("both ends must be on one adapter, but the system image GUIDs are %v and %v")},
	InvalidFlags:        {"invalid-flags", with[uint8]("the flags %#02[2]x announce both a 16-bit and a 64-bit subnet")},
	PKeyMismatch:        {"pkey-mismatch", with[ibaddr.PKey]("P_Keys %v and %v are in different partitions")},
	PKeyBothLimited:     {"pkey-both-limited", with[ibaddr.PKey]("P_Keys %v and %v are both limited members")},
	LinkLayerMismatch:   {"link-layer-mismatch", with[ibaddr.LinkLayer]("the link layer is %v here and %v at the peer")},
	SubnetMismatch:      {"subnet-mismatch", with[ibaddr.SubnetPrefix]("subnet prefixes %v and %v differ, and no FLID route joins them")},
	FLIDDisabled:        {"flid-disabled", with[ibaddr.SubnetPrefix]("subnet prefixes %v and %v differ, and FLID routing is off")},
	RoCEVersionMismatch: {"roce-version-mismatch", func(v Verdict) string {
		return fmt.Sprintf("%v is RoCE %v and %v is RoCE %v",
			v.Local.IP(), ibaddr.RoCEVersion(v.Detail>>8), v.Remote.IP(), ibaddr.RoCEVersion(v.Detail))
	}},
	AddressFamilyMismatch: {"address-family-mismatch", with[family]("the address is %v here and %v at the peer")},
	IPSubnetMismatch: {"ip-subnet-mismatch", func(v Verdict) string {
		return fmt.Sprintf("%v and %v are not in one /%d", v.Local.IP(), v.Remote.IP(), v.Detail)
	}},
	NoNetdev: {"no-netdev", withIPs("%v belongs to no interface in this namespace, so it has no route to %v")},
	NoRoute:  {"no-route", withIPs("the interface of %v has no route to %v")},
	BetterRouteElsewhere: {"better-route-elsewhere", func(v Verdict) string {
		return fmt.Sprintf("the interface of %v has a route to %v, but another has a more specific one (/%d)",
			v.Local.IP(), v.Remote.IP(), v.Detail)
	}},
	DefaultRouteIgnored: {"default-route-ignored", withIPs("the interface of %v has only a default route to %v, which this UCX ignores")},

	LoopbackMismatch:     {"loopback-mismatch", with[onOff]("loopback is %v here and %v at the peer")},
	LoopbackUnrouted:     {"loopback-unrouted", withIPs("UCX 1.20 reads the host id as the address %[2]v, to which lo has no route")},
	DifferentHost:        {"different-host", with[SystemID]("the peer is on another host: system ids %v and %v")},
	NamespaceMismatch:    {"namespace-mismatch", with[Namespace]("the processes share a host but not a namespace: %v and %v")},
	PIDNamespaceMismatch: {"pid-namespace-mismatch", with[Namespace]("the PID namespaces differ: %v and %v")},
	NamespaceFormat:      {"namespace-format", with[int]("this UCX reads namespace ids of %d bytes, and the peer wrote %d")},
	OtherIface:           {"other-iface", says("the transport reaches only its own worker")},
	SameProcess:          {"same-process", says("the transport does not connect a process to itself")},
	NeverConnects:        {"never-connects", says("the transport only registers memory, and connects to nothing")},
	Refused:              {"refused", says("the caller's predicate refuses the peer")},
}

// Reasons returns every reason, in the order of their numbers.
func Reasons() []Reason {
	all := make([]Reason, len(reasons))
	for i := range all {
		all[i] = Reason(i)
	}
	return all
}

// Answer returns the answer that the reason implies.
func (r Reason) Answer() Answer {
	switch {
	case r == OK:
		return Reachable
	case r <= PrefixUnknown || int(r) >= len(reasons):
		return Unknown
	}
	return Unreachable
}

// String returns the reason's stable name, such as pkey-mismatch.
func (r Reason) String() string {
	if int(r) >= len(reasons) {
		return fmt.Sprintf("unknown(%d)", uint8(r))
	}
	return reasons[r].name
}

// Why returns the reason as a sentence with the values that differ. It is empty for a yes.
func (v Verdict) Why() string {
	if int(v.Reason) >= len(reasons) {
		return "reason " + v.Reason.String()
	}
	return reasons[v.Reason].sentence(v)
}

// String returns the answer, and unless it is a yes, why.
func (v Verdict) String() string {
	if v.Reason == OK {
		return Reachable.String()
	}
	return v.Answer().String() + ": " + v.Why()
}

func says(sentence string) func(Verdict) string {
	return func(Verdict) string { return sentence }
}

func with[T ~uint8 | ~uint16 | ~uint64 | ~int](format string) func(Verdict) string {
	return func(v Verdict) string { return fmt.Sprintf(format, T(v.Local.Lo), T(v.Remote.Lo)) }
}

func withIPs(format string) func(Verdict) string {
	return func(v Verdict) string { return fmt.Sprintf(format, v.Local.IP(), v.Remote.IP()) }
}

type onOff uint8

func onIf(on bool) onOff {
	if on {
		return 1
	}
	return 0
}

func (o onOff) String() string { return nameOf([]string{"off", "on"}, o) }

// A family is an IP version.
type family uint8

const (
	ipv4 family = 4
	ipv6 family = 6
)

func (f family) String() string {
	if f == 0 {
		return "of no known family"
	}
	return fmt.Sprintf("IPv%d", uint8(f))
}
