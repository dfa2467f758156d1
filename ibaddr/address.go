package ibaddr

import (
	"fmt"
	"net/netip"
	"strings"
)

// Flags is the first byte of a packed address. It says which fields follow.
type Flags uint8

// The flag bits. FlagEthernet decides what the upper four mean.
const (
	FlagGIDIndex Flags = 1 << iota
	FlagPathMTU
	FlagPKey
	FlagEthernet
	FlagSubnet16    // InfiniBand only
	FlagSubnet64    // InfiniBand only
	FlagInterfaceID // InfiniBand only

	FlagIPv6 Flags = 1 << 4 // Ethernet only

	roceVersionShift = 5
)

// LinkLayer returns Ethernet or InfiniBand.
func (f Flags) LinkLayer() LinkLayer {
	if f&FlagEthernet != 0 {
		return Ethernet
	}
	return InfiniBand
}

// RoCEVersion is meaningful on Ethernet only.
func (f Flags) RoCEVersion() RoCEVersion { return RoCEVersion(f >> roceVersionShift) }

// An Address is a port as a peer sees it. Flags says which fields were, or will
// be, packed; the others hold the values that UCX gives them. It is comparable,
// and packs to the bytes that it was parsed from.
type Address struct {
	GID      GID
	LID      LID  // 0 on Ethernet
	PKey     PKey // DefaultPKey without FlagPKey
	Flags    Flags
	PathMTU  MTU   // 0 without FlagPathMTU
	GIDIndex uint8 // 0 without FlagGIDIndex
}

// NewIB returns the address of an InfiniBand port with MTU 4096 and the default
// P_Key. The GID's interface id is kept only if global is set, or if the prefix
// is neither the default nor a short site-local one.
func NewIB(lid LID, gid GID, global bool) Address {
	a := Address{LID: lid, PKey: DefaultPKey, GID: NewGID(gid.Prefix(), 0)}
	switch prefix := gid.Prefix(); {
	case prefix.IsShortSiteLocal():
		a.Flags = FlagSubnet16
	case prefix != DefaultPrefix:
		a.Flags, global = FlagSubnet64, true
	}
	if global {
		a.Flags |= FlagInterfaceID
		a.GID = gid
	}
	return a
}

// NewRoCE returns the address of a RoCE port with MTU 4096.
func NewRoCE(gid GID, version RoCEVersion) Address {
	a := Address{GID: gid, PKey: DefaultPKey, Flags: FlagEthernet | Flags(version)<<roceVersionShift}
	if !gid.IsIPv4() {
		a.Flags |= FlagIPv6
	}
	return a
}

// WithPKey returns a with that P_Key, packed only if it is not the default.
func (a Address) WithPKey(key PKey) Address {
	a.PKey, a.Flags = key, a.Flags&^FlagPKey
	if key != DefaultPKey {
		a.Flags |= FlagPKey
	}
	return a
}

// WithPathMTU returns a with that path MTU, packed only if it is not 4096.
func (a Address) WithPathMTU(mtu MTU) Address {
	a.PathMTU, a.Flags = 0, a.Flags&^FlagPathMTU
	if mtu != MTU4096 {
		a.PathMTU, a.Flags = mtu, a.Flags|FlagPathMTU
	}
	return a
}

// LinkLayer returns Ethernet or InfiniBand.
func (a Address) LinkLayer() LinkLayer { return a.Flags.LinkLayer() }

// RoCEVersion is meaningful on Ethernet only.
func (a Address) RoCEVersion() RoCEVersion { return a.Flags.RoCEVersion() }

// IP returns an Ethernet address's IP address. As in UCX, FlagIPv6 picks the
// family even where it contradicts the GID.
func (a Address) IP() netip.Addr {
	if a.Flags&FlagIPv6 == 0 {
		return netip.AddrFrom4([4]byte(a.GID[12:]))
	}
	return netip.AddrFrom16(a.GID)
}

// FLID returns the floating LID by which other InfiniBand subnets reach the port, or 0.
func (a Address) FLID() LID {
	if a.LinkLayer() == Ethernet {
		return 0
	}
	return a.GID.Prefix().FLID()
}

// String returns the address in the form of UCX's logs.
func (a Address) String() string {
	var text strings.Builder
	if a.LID != 0 {
		fmt.Fprintf(&text, "lid %d ", a.LID)
	}
	fmt.Fprintf(&text, "%v ", a.GID)
	if a.Flags&FlagGIDIndex != 0 {
		fmt.Fprintf(&text, "gid index %d ", a.GIDIndex)
	}
	if a.Flags&FlagPathMTU != 0 {
		fmt.Fprintf(&text, "mtu %v ", a.PathMTU)
	}
	fmt.Fprintf(&text, "pkey %#x", uint16(a.PKey))
	return text.String()
}
