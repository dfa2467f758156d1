package fuzz

import (
	"fmt"
	"math/rand/v2"
	"net/netip"

	"github.com/reachwire/reachwire/ibaddr"
)

// Device returns the corrupter of an InfiniBand or RoCE port's packed address.
// Bytes after the address's end are dropped.
func Device(healthy []byte, options Options) (*Corrupter, error) {
	port, err := ibaddr.Parse(healthy)
	if err != nil {
		return nil, err
	}
	healthy = port.Append(nil)
	local := newLocalSide([]ibaddr.Address{port}, options)
	if rule := local.refuses(port); rule != NoRule {
		return nil, fmt.Errorf("%v: %w", rule, errNotHealthy)
	}

	systematic := []recipe{padding(healthy)}
	for _, field := range port.Flags.Layout() {
		p, corruption := place{field.Name, field.Offset, field.Size}, BitFlip
		if field.Offset == 0 {
			corruption = FlagBit
		}
		systematic = append(append(systematic, p.cuts(healthy)...), p.flips(healthy, corruption, 0xff)...)
	}
	for _, e := range local.edits() {
		if changed := e.apply(port); changed != port {
			systematic = append(systematic, recipe{e.corruption, func() ([]byte, string) { return changed.Append(nil), describe(port, changed) }})
		}
	}
	var random []randomRecipe
	for _, e := range randomEdits(port.LinkLayer()) {
		random = append(random, randomRecipe{e.corruption, func(r *rand.Rand) ([]byte, string) {
			changed := e.apply(port, r)
			return changed.Append(nil), describe(port, changed)
		}})
	}
	return newCorrupter(healthy, options, systematic, random, func(v *Variant) {
		peer, err := ibaddr.Parse(v.Address)
		if err != nil {
			v.Outcome = Malformed
		} else if v.Rule = local.refuses(peer); v.Rule != NoRule {
			v.Outcome = Refused
		} else if meaning(peer) == meaning(port) {
			v.Outcome = Harmless
		}
	}), nil
}

// An edit changes a port's values. Where it does not apply it returns them unchanged.
type edit struct {
	corruption Corruption
	apply      func(ibaddr.Address) ibaddr.Address
}

const (
	siteLocal      ibaddr.SubnetPrefix = 0xfec0 << 48
	otherSubnet                        = 0x7e57
	flidShift                          = 16
	someLID        ibaddr.LID          = 42
	highestVersion ibaddr.RoCEVersion  = 7 // that three bits hold
)

func (l localSide) edits() []edit {
	var edits []edit
	add := func(corruption Corruption, apply func(ibaddr.Address) ibaddr.Address) {
		edits = append(edits, edit{corruption, apply})
	}
	addOn := func(layer ibaddr.LinkLayer, corruption Corruption, apply func(ibaddr.Address) ibaddr.Address) {
		add(corruption, func(a ibaddr.Address) ibaddr.Address {
			if a.LinkLayer() != layer {
				return a
			}
			return apply(a)
		})
	}

	addOn(ibaddr.Ethernet, LinkLayer, func(a ibaddr.Address) ibaddr.Address {
		return withTailOf(a, ibaddr.NewIB(someLID, ibaddr.NewGID(ibaddr.DefaultPrefix, 0), false))
	})
	for _, version := range []ibaddr.RoCEVersion{ibaddr.RoCEv1, ibaddr.RoCEv2, ibaddr.RoCEAny} {
		// The GID stays, so that comparing prefixes alone does not tell the two apart.
		addOn(ibaddr.InfiniBand, LinkLayer, func(a ibaddr.Address) ibaddr.Address {
			return withTailOf(a, ibaddr.NewRoCE(ibaddr.NewGID(a.GID.Prefix(), a.GID.InterfaceID()|1), version))
		})
	}
	for _, bits := range []ibaddr.PKey{0x0001, 0x4000} {
		add(PKeyPartition, func(a ibaddr.Address) ibaddr.Address { return a.WithPKey(a.PKey ^ bits) })
	}
	add(PKeyPartition, func(a ibaddr.Address) ibaddr.Address { return ifOther(a, a.WithPKey(ibaddr.DefaultPKey)) })
	add(PKeyMembership, func(a ibaddr.Address) ibaddr.Address { return a.WithPKey(a.PKey ^ ibaddr.FullMember) })
	for _, prefix := range []ibaddr.SubnetPrefix{ibaddr.DefaultPrefix, ibaddr.DefaultPrefix | 1, siteLocal | otherSubnet, 0x20010db8 << 32} {
		addOn(ibaddr.InfiniBand, Subnet, func(a ibaddr.Address) ibaddr.Address { return withPrefix(a, prefix) })
	}
	for _, flid := range []ibaddr.SubnetPrefix{0, otherSubnet} {
		addOn(ibaddr.InfiniBand, FLID, func(a ibaddr.Address) ibaddr.Address {
			if a.FLID() == ibaddr.LID(flid) {
				return a
			}
			return withPrefix(a, siteLocal|flid<<flidShift|a.GID.Prefix()&0xffff)
		})
	}
	for version := range highestVersion + 1 {
		addOn(ibaddr.Ethernet, RoCEVersion, func(a ibaddr.Address) ibaddr.Address {
			changed := withTailOf(a, ibaddr.NewRoCE(a.GID, version))
			changed.Flags = changed.Flags&^ibaddr.FlagIPv6 | a.Flags&ibaddr.FlagIPv6
			return changed
		})
	}
	addOn(ibaddr.Ethernet, AddressFamily, otherFamily)
	addOn(ibaddr.Ethernet, Route, func(a ibaddr.Address) ibaddr.Address {
		if a.IP().Is4() {
			return withIP(a, l.unrouted4)
		}
		return withIP(a, l.unrouted6)
	})
	add(GID, func(a ibaddr.Address) ibaddr.Address { return withInterfaceID(a, a.GID.InterfaceID()^1) })
	add(GID, func(a ibaddr.Address) ibaddr.Address { return withInterfaceID(a, 0) })
	addOn(ibaddr.InfiniBand, LID, func(a ibaddr.Address) ibaddr.Address { a.LID = a.LID%ibaddr.MaxUnicastLID + 1; return a })
	for _, lid := range []ibaddr.LID{0, ibaddr.MaxUnicastLID + 1, 0xffff} {
		addOn(ibaddr.InfiniBand, LID, func(a ibaddr.Address) ibaddr.Address { a.LID = lid; return a })
	}
	for _, mtu := range []ibaddr.MTU{ibaddr.MTU256, ibaddr.MTU4096, 0, 0xff} {
		add(MTU, func(a ibaddr.Address) ibaddr.Address { return a.WithPathMTU(mtu) })
	}
	add(Encoding, func(a ibaddr.Address) ibaddr.Address { a.Flags |= ibaddr.FlagPKey; return a })
	addOn(ibaddr.InfiniBand, Encoding, func(a ibaddr.Address) ibaddr.Address {
		a.Flags = a.Flags&^ibaddr.FlagSubnet16 | ibaddr.FlagSubnet64
		return a
	})
	addOn(ibaddr.InfiniBand, Subnet, func(a ibaddr.Address) ibaddr.Address {
		a.Flags |= ibaddr.FlagSubnet16 | ibaddr.FlagSubnet64
		return a
	})
	return edits
}

type randomEdit struct {
	corruption Corruption
	apply      func(ibaddr.Address, *rand.Rand) ibaddr.Address
}

func randomEdits(layer ibaddr.LinkLayer) []randomEdit {
	// Values near the healthy one sit on both sides of a prefix or a route.
	lowBits := func(r *rand.Rand) uint64 { return r.Uint64() >> r.IntN(64) }
	edits := []randomEdit{
		{PKeyPartition, func(a ibaddr.Address, r *rand.Rand) ibaddr.Address {
			return a.WithPKey(a.PKey ^ ibaddr.PKey(1+r.IntN(int(ibaddr.FullMember)-1)))
		}},
		{GID, func(a ibaddr.Address, r *rand.Rand) ibaddr.Address {
			change := ibaddr.GUID(lowBits(r))
			if a.GID.IsIPv4() {
				change >>= 32
			}
			return withInterfaceID(a, a.GID.InterfaceID()^change)
		}},
	}
	if layer == ibaddr.Ethernet {
		return edits
	}
	return append(edits,
		randomEdit{Subnet, func(a ibaddr.Address, r *rand.Rand) ibaddr.Address {
			return withPrefix(a, a.GID.Prefix()^ibaddr.SubnetPrefix(lowBits(r)))
		}},
		randomEdit{FLID, func(a ibaddr.Address, r *rand.Rand) ibaddr.Address {
			return withPrefix(a, siteLocal|ibaddr.SubnetPrefix(r.Uint32()))
		}},
		randomEdit{LID, func(a ibaddr.Address, r *rand.Rand) ibaddr.Address { a.LID = ibaddr.LID(r.Uint32()); return a }})
}

// withTailOf gives an address the fields of old that both link layers have.
func withTailOf(old, a ibaddr.Address) ibaddr.Address {
	a.Flags |= old.Flags & (ibaddr.FlagGIDIndex | ibaddr.FlagPathMTU | ibaddr.FlagPKey)
	a.PathMTU, a.GIDIndex, a.PKey = old.PathMTU, old.GIDIndex, old.PKey
	return a
}

// ifOther returns changed, unless it is in the partition of a.
func ifOther(a, changed ibaddr.Address) ibaddr.Address {
	if a.PKey.Partition() == changed.PKey.Partition() {
		return a
	}
	return changed
}

func withPrefix(a ibaddr.Address, prefix ibaddr.SubnetPrefix) ibaddr.Address {
	if prefix == a.GID.Prefix() {
		return a
	}
	return withTailOf(a, ibaddr.NewIB(a.LID, ibaddr.NewGID(prefix, a.GID.InterfaceID()), a.Flags&ibaddr.FlagInterfaceID != 0))
}

func withInterfaceID(a ibaddr.Address, id ibaddr.GUID) ibaddr.Address {
	if a.LinkLayer() != ibaddr.Ethernet {
		a.Flags |= ibaddr.FlagInterfaceID
	}
	a.GID = ibaddr.NewGID(a.GID.Prefix(), id)
	return a
}

func withIP(a ibaddr.Address, ip netip.Addr) ibaddr.Address {
	if !ip.IsValid() {
		return a
	}
	return withTailOf(a, ibaddr.NewRoCE(ibaddr.GIDFromIP(ip), a.RoCEVersion()))
}

// otherFamily keeps the last four bytes, which are all that an IPv4 check reads.
func otherFamily(a ibaddr.Address) ibaddr.Address {
	if a.IP().Is4() {
		ip := [16]byte{0: 0xfd}
		copy(ip[12:], a.GID[12:])
		return withIP(a, netip.AddrFrom16(ip))
	}
	return withIP(a, netip.AddrFrom4([4]byte(a.GID[12:])))
}

// describe names the first value in which two addresses differ.
func describe(a, b ibaddr.Address) string {
	became := func(what string, from, to any) string { return fmt.Sprintf("%s %v to %v", what, from, to) }
	roce := a.LinkLayer() == ibaddr.Ethernet
	switch {
	case b.Flags.HasBothSubnets():
		return "both a 16-bit and a 64-bit subnet"
	case !roce && b.LinkLayer() == ibaddr.Ethernet:
		return became("link layer", "InfiniBand", "RoCE "+b.RoCEVersion().String())
	case a.LinkLayer() != b.LinkLayer():
		return became("link layer", "RoCE", "InfiniBand")
	case a.PKey != b.PKey:
		return became("P_Key", a.PKey, b.PKey)
	case roce && a.RoCEVersion() != b.RoCEVersion():
		return became("RoCE version", a.RoCEVersion(), b.RoCEVersion())
	case roce && a.IP() != b.IP():
		return became("IP address", a.IP(), b.IP())
	case a.FLID() != b.FLID():
		return became("FLID", a.FLID(), b.FLID()) + fmt.Sprint(", in subnet ", b.GID.Prefix())
	case a.GID.Prefix() != b.GID.Prefix():
		return became("subnet", a.GID.Prefix(), b.GID.Prefix())
	case a.GID != b.GID:
		return became("GID", a.GID, b.GID)
	case a.LID != b.LID:
		return became("LID", a.LID, b.LID)
	case (a.Flags^b.Flags)&ibaddr.FlagPathMTU != 0 || a.PathMTU != b.PathMTU:
		return became("path MTU", mtuOf(a), mtuOf(b))
	case (a.Flags^b.Flags)&ibaddr.FlagPKey != 0:
		return "the default P_Key is packed"
	case (a.Flags^b.Flags)&ibaddr.FlagInterfaceID != 0:
		return "an interface id of zero is packed"
	}
	return "the subnet is packed in 64 bits"
}

func mtuOf(a ibaddr.Address) string {
	if a.Flags&ibaddr.FlagPathMTU == 0 {
		return "unset"
	}
	return a.PathMTU.String()
}
