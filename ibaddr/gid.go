package ibaddr

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// A GID is a port's global identifier, in network order: a subnet prefix and an
// interface id on InfiniBand, an IPv6 or IPv4-mapped address on RoCE.
type GID [16]byte

// NewGID joins a subnet prefix and an interface id.
func NewGID(prefix SubnetPrefix, id GUID) GID {
	var g GID
	binary.BigEndian.PutUint64(g[:8], uint64(prefix))
	binary.BigEndian.PutUint64(g[8:], uint64(id))
	return g
}

// GIDFromIP returns the RoCE GID of an IP address.
func GIDFromIP(ip netip.Addr) GID { return ip.As16() }

// ParseGID reads a GID in any IPv6 notation, or an IPv4 address.
func ParseGID(s string) (GID, error) {
	ip, err := netip.ParseAddr(s)
	if err != nil {
		return GID{}, fmt.Errorf("%q is not a GID", s)
	}
	return ip.As16(), nil
}

// Prefix returns the first eight bytes.
func (g GID) Prefix() SubnetPrefix { return SubnetPrefix(binary.BigEndian.Uint64(g[:8])) }

// InterfaceID returns the last eight bytes. UCX ignores a GID where they are zero.
func (g GID) InterfaceID() GUID { return GUID(binary.BigEndian.Uint64(g[8:])) }

// IsIPv4 reports whether the GID is an IPv4-mapped address, unicast or multicast.
func (g GID) IsIPv4() bool {
	const multicast = 0xff0e << 48
	prefix := g.Prefix()
	return (prefix == 0 || prefix == multicast) && g.InterfaceID()>>32 == 0xffff
}

// IsLinkLocal reports whether the GID is in fe80::/10.
func (g GID) IsLinkLocal() bool { return g[0] == 0xfe && g[1]&0xc0 == 0x80 }

// IP returns the IP address that a RoCE GID stands for.
func (g GID) IP() netip.Addr {
	if g.IsIPv4() {
		return netip.AddrFrom4([4]byte(g[12:]))
	}
	return netip.AddrFrom16(g)
}

// String returns the GID as inet_ntop writes it, and so as UCX's logs have it.
func (g GID) String() string {
	if id := g.InterfaceID(); g.Prefix() == 0 && id>>32 == 0 && id>>16 != 0 {
		return "::" + netip.AddrFrom4([4]byte(g[12:])).String()
	}
	return netip.AddrFrom16(g).String()
}

// MarshalText returns the GID as IPv6 text.
func (g GID) MarshalText() ([]byte, error) { return netip.AddrFrom16(g).MarshalText() }

// UnmarshalText reads what [ParseGID] reads.
func (g *GID) UnmarshalText(text []byte) (err error) {
	*g, err = ParseGID(string(text))
	return err
}

// A SubnetPrefix is the first half of an InfiniBand GID.
type SubnetPrefix uint64

const (
	// DefaultPrefix is fe80::, which a subnet manager assigns unless told otherwise.
	DefaultPrefix SubnetPrefix = 0xfe80 << 48
	siteLocal     SubnetPrefix = 0xfec0 << 48
)

// IsShortSiteLocal reports whether the prefix is fec0:0:0:X, which packs into two bytes.
func (p SubnetPrefix) IsShortSiteLocal() bool { return p&^0xffff == siteLocal }

// FLID returns the floating LID in a prefix fec0:0:FLID:SUBNET, or 0.
func (p SubnetPrefix) FLID() LID {
	if p&^0xffffffff != siteLocal {
		return 0
	}
	return LID(p >> 16)
}

// String returns four groups of four hex digits.
func (p SubnetPrefix) String() string { return GUID(p).String() }

// MarshalText returns what String does.
func (p SubnetPrefix) MarshalText() ([]byte, error) { return GUID(p).MarshalText() }

// UnmarshalText reads what [ParseGUID] reads.
func (p *SubnetPrefix) UnmarshalText(text []byte) error { return (*GUID)(p).UnmarshalText(text) }

// A GUID identifies an adapter or a port.
type GUID uint64

// ParseGUID reads four colon-separated hex groups, or one hex number with an optional 0x.
func ParseGUID(s string) (GUID, error) {
	digits, bits := strings.TrimPrefix(strings.ToLower(s), "0x"), 64
	if strings.Count(digits, ":") == 3 {
		bits = 16
	}
	var guid uint64
	for _, group := range strings.SplitN(digits, ":", 64/bits) {
		n, err := strconv.ParseUint(group, 16, bits)
		if err != nil {
			return 0, fmt.Errorf("%q is not 64 bits of hex, such as 0002:c903:0001:0203", s)
		}
		guid = guid<<16 | n
	}
	return GUID(guid), nil
}

// String returns four groups of four hex digits, as sysfs does.
func (g GUID) String() string {
	return fmt.Sprintf("%04x:%04x:%04x:%04x", uint16(g>>48), uint16(g>>32), uint16(g>>16), uint16(g))
}

// MarshalText returns what String does.
func (g GUID) MarshalText() ([]byte, error) { return []byte(g.String()), nil }

// UnmarshalText reads what [ParseGUID] reads.
func (g *GUID) UnmarshalText(text []byte) (err error) {
	*g, err = ParseGUID(string(text))
	return err
}
