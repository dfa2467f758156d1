package redact

import (
	"encoding/binary"
	"net"
	"net/netip"

	"github.com/reachwire/reachwire/ibaddr"
)

// A space is a kind of number of up to 64 bits, held in the high bits of a uint64.
//
// Each bit is flipped or not by a keyed function of the bits before it, so two
// numbers keep the length of their common prefix, and with it every subnet and
// route match. Bits on the way to a pinned prefix never flip, so a range that
// has a meaning is mapped onto itself.
type space struct {
	tag    byte
	pinned []pin
	// fixed has the bits that never flip.
	fixed uint64
}

type pin struct {
	prefix uint64
	bits   int
}

var (
	ipv4Space = space{tag: 4, fixed: 1<<40 - 1, pinned: []pin{
		{0, 32}, {10 << 56, 8}, {0x6440 << 48, 10}, {127 << 56, 8}, {0xa9fe << 48, 16},
		{0xac10 << 48, 12}, {0xac11 << 48, 16}, {0xc0a8 << 48, 16}, {0xe0 << 56, 4},
	}}
	// An IPv6 address or GID is a prefix and an id. fec0:0:FLID:SUBNET keeps whether it has a FLID.
	prefixSpace = space{tag: 6, pinned: []pin{
		{0, 64}, {0x20 << 56, 3}, {0xfd << 56, 8}, {0xfe80 << 48, 64}, {0xfec0 << 48, 48}, {0xff << 56, 8},
	}}
	// An id keeps the bits that tie it to a MAC address, and the mark of a FLID's GID.
	idSpace = space{tag: 8, fixed: 0x03<<56 | 0xffff<<24, pinned: []pin{
		{0, 64}, {0xffff << 32, 32}, {0x001405 << 40, 24},
	}}
)

func (s *space) holds(value uint64, bit int) bool {
	for _, p := range s.pinned {
		if bit < p.bits && (value^p.prefix)>>(64-bit) == 0 {
			return true
		}
	}
	return s.fixed>>(63-bit)&1 != 0
}

func (r *Redactor) permute(s *space, value uint64) uint64 {
	var flips uint64
	var in, out [16]byte
	for bit := range 64 {
		if s.holds(value, bit) {
			continue
		}
		binary.BigEndian.PutUint64(in[:], value>>(64-bit))
		in[8], in[9] = byte(bit), s.tag
		r.cipher.Encrypt(out[:], in[:])
		// The first free bit always flips, so that no number stays itself by chance.
		if flips == 0 || out[0]&1 != 0 {
			flips |= 1 << (63 - bit)
		}
	}
	return value ^ flips
}

func (r *Redactor) guid(guid ibaddr.GUID) ibaddr.GUID {
	return ibaddr.GUID(r.permute(&idSpace, uint64(guid)))
}

func (r *Redactor) subnetPrefix(prefix ibaddr.SubnetPrefix) ibaddr.SubnetPrefix {
	return ibaddr.SubnetPrefix(r.permute(&prefixSpace, uint64(prefix)))
}

func (r *Redactor) gid(gid ibaddr.GID) ibaddr.GID { return r.ip(netip.AddrFrom16(gid)).As16() }

func (r *Redactor) ip(ip netip.Addr) netip.Addr {
	switch {
	case !ip.IsValid(), ip.IsLoopback(), ip.IsMulticast():
		return ip
	case ip.Is4In6():
		return netip.AddrFrom16(r.ip(ip.Unmap()).As16())
	case ip.Is4():
		const reserved = 240
		bytes := ip.As4()
		if bytes[0] < reserved {
			binary.BigEndian.PutUint32(bytes[:], uint32(r.permute(&ipv4Space, uint64(binary.BigEndian.Uint32(bytes[:]))<<32)>>32))
		}
		return netip.AddrFrom4(bytes)
	}
	gid := ibaddr.GID(ip.As16())
	return netip.AddrFrom16(ibaddr.NewGID(r.subnetPrefix(gid.Prefix()), r.guid(gid.InterfaceID()))).WithZone(ip.Zone())
}

// address replaces an interface's address, which keeps its host bits.
func (r *Redactor) address(address netip.Prefix) netip.Prefix {
	return netip.PrefixFrom(r.ip(address.Addr()), address.Bits())
}

// subnet replaces a range of addresses.
func (r *Redactor) subnet(subnet netip.Prefix) netip.Prefix {
	if subnet != subnet.Masked() {
		return r.address(subnet)
	}
	return r.address(subnet).Masked()
}

// mac keeps the tie between an address and the link-local GID that is made from it.
func (r *Redactor) mac(text string) string {
	const ethernet, ipoib, universal = 6, 20, 0x02
	mac, err := net.ParseMAC(text)
	switch {
	case text == "", text == "00:00:00:00:00:00", text == "ff:ff:ff:ff:ff:ff":
		return text
	case err == nil && len(mac) == ethernet:
		id := []byte{mac[0] ^ universal, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]}
		binary.BigEndian.PutUint64(id, r.permute(&idSpace, binary.BigEndian.Uint64(id)))
		return net.HardwareAddr{id[0] ^ universal, id[1], id[2], id[5], id[6], id[7]}.String()
	case err == nil && len(mac) == ipoib:
		gid := r.gid(ibaddr.GID(mac[4:]))
		return append(mac[:4], gid[:]...).String()
	}
	return r.digest("link address", text, ethernet)
}
