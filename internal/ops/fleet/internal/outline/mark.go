package outline

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"net/netip"
	"slices"
)

// A Mark is a value that tells one host from another: an address, a range of
// addresses, or a label such as a GUID. All that a verdict can learn from it is
// whether one host's point lies in the other's claim.
type Mark struct {
	hi, lo uint64
	// Slot says where in the shape the value belongs. It is never 0.
	Slot uint64
	// Host is for the caller to fill in.
	Host int32

	space space
	bits  uint8
}

type space uint8

const (
	labels space = iota
	ipv4
	ipv6
)

const allBits = 128

func rangeMark(p netip.Prefix, slot uint64) Mark {
	raw := p.Masked().Addr().As16()
	m := Mark{hi: binary.BigEndian.Uint64(raw[:]), lo: binary.BigEndian.Uint64(raw[8:]), Slot: Mix(slot, 0), space: ipv6, bits: uint8(p.Bits())}
	if p.Addr().Is4() {
		m.space, m.bits = ipv4, m.bits+96
	}
	return m
}

// appendJoined appends a range, and joins the two halves of a wider one if they have one slot.
// A route to each other host then leaves a few ranges.
func appendJoined(marks []Mark, m Mark) []Mark {
	for ; len(marks) > 0 && m.bits > 0; marks = marks[:len(marks)-1] {
		lower := m
		if m.bits > 64 {
			lower.lo &^= 1 << (allBits - m.bits)
		} else {
			lower.hi &^= 1 << (64 - m.bits)
		}
		if lower == m || lower != marks[len(marks)-1] {
			break
		}
		m = lower
		m.bits--
	}
	return append(marks, m)
}

func addressMark(ip netip.Addr, slot uint64) Mark {
	return rangeMark(netip.PrefixFrom(ip, ip.BitLen()), slot)
}

// A labelKind keeps apart labels that are never compared with each other.
type labelKind uint64

const (
	nameLabel labelKind = iota
	bootLabel
	systemLabel
	namespaceLabel
	netNamespaceLabel
	pidNamespaceLabel
	guidLabel
	lidLabel
	prefixLabel
	nvlinkLabel
	adapterLabel
	hostIDLabel
)

var seed = maphash.MakeSeed()

func hashText(text string) uint64 { return maphash.String(seed, text) }

var salt = hashText("")

// Mix hashes two numbers to one that is not 0. A sum of such hashes stands for a set.
func Mix(a, b uint64) uint64 {
	scramble := func(x uint64) uint64 {
		x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>27) * 0x94d049bb133111eb
		return x ^ x>>31
	}
	return max(scramble(scramble(a+salt)+b), 1)
}

// Compare orders marks by value, a wider range before what it contains.
func Compare(a, b Mark) int {
	switch {
	case a.space != b.space:
		return cmp.Compare(a.space, b.space)
	case a.hi != b.hi:
		return cmp.Compare(a.hi, b.hi)
	case a.lo != b.lo:
		return cmp.Compare(a.lo, b.lo)
	}
	return cmp.Compare(a.bits, b.bits)
}

// Within returns the leading points that lie in a claim. They are sorted, and none comes before it.
func (m Mark) Within(points []Mark) []Mark {
	const ones = ^uint64(0)
	last := m
	last.hi, last.lo, last.bits = m.hi|ones>>m.bits, m.lo|ones>>(max(m.bits, 64)-64), allBits
	end := 0
	for end < len(points) && Compare(points[end], last) <= 0 {
		end++
	}
	return points[:end]
}

// merged returns one mark for each value, whose slot stands for the set of its slots.
func merged(marks []Mark) []Mark {
	slices.SortFunc(marks, func(a, b Mark) int {
		if order := Compare(a, b); order != 0 {
			return order
		}
		return cmp.Compare(a.Slot, b.Slot)
	})
	distinct := marks[:0]
	for _, m := range slices.Compact(marks) {
		if last := len(distinct) - 1; last >= 0 && Compare(distinct[last], m) == 0 {
			distinct[last].Slot = Mix(distinct[last].Slot, m.Slot)
		} else {
			distinct = append(distinct, m)
		}
	}
	return slices.Clone(distinct)
}
