package reach

import (
	"encoding/binary"
	"math/bits"

	"github.com/reachwire/reachwire/ibaddr"
)

// A packedPort is a whole device address, cut to its length. A check reads the
// two or three fields that it needs in place, which is quicker than a full parse.
type packedPort []byte

const (
	lidAt         = 1
	interfaceIDAt = 3
)

func (p packedPort) flags() ibaddr.Flags { return ibaddr.Flags(p[0]) }

// pkey reads the last field.
func (p packedPort) pkey() ibaddr.PKey {
	if p.flags()&ibaddr.FlagPKey == 0 {
		return ibaddr.DefaultPKey
	}
	return ibaddr.PKey(binary.LittleEndian.Uint16(p[len(p)-2:]))
}

func (p packedPort) prefix() ibaddr.SubnetPrefix {
	if p.flags()&(ibaddr.FlagSubnet16|ibaddr.FlagSubnet64) == 0 {
		return ibaddr.DefaultPrefix
	}
	return p.packedPrefix()
}

// packedPrefix lets a 64-bit subnet win over a 16-bit one, as UCX did while it took both.
func (p packedPort) packedPrefix() ibaddr.SubnetPrefix {
	const siteLocal = 0xfec0 << 48
	if p.flags()&ibaddr.FlagSubnet64 != 0 {
		return ibaddr.SubnetPrefix(binary.BigEndian.Uint64(p[(p.flags() & (ibaddr.FlagInterfaceID | ibaddr.FlagSubnet16)).Size():]))
	}
	return siteLocal | ibaddr.SubnetPrefix(binary.BigEndian.Uint16(p[(p.flags()&ibaddr.FlagInterfaceID).Size():]))
}

func (p packedPort) isIBPort(own *ibaddr.Address) bool {
	return own.LID == ibaddr.LID(binary.LittleEndian.Uint16(p[lidAt:])) &&
		(p.flags()&ibaddr.FlagInterfaceID == 0 || own.GID.InterfaceID() == ibaddr.GUID(binary.BigEndian.Uint64(p[interfaceIDAt:])))
}

// ibVerdict adds to a reason of decideIB the values that it is about.
func (i *Iface) ibVerdict(reason Reason, device, iface []byte) Verdict {
	local, flags := &i.IB.Address, ibaddr.Flags(byteAt(device, 0))
	switch reason {
	case OK, OtherDevice:
		return Verdict{Reason: reason}
	case TagMatchingMismatch:
		if i.Transport == RCMlx5 {
			return differ(reason, byteAt(i.IfaceAddress, 0), iface[0])
		}
		return differ(reason, byteAt(i.IfaceAddress, dcFlagsAt)&dcTagMatching, iface[dcFlagsAt]&dcTagMatching)
	case DCVersionMismatch:
		return differ(reason, dcVersion(byteAt(i.IfaceAddress, dcFlagsAt)), dcVersion(iface[dcFlagsAt]))
	case OtherAdapter:
		return differ(reason, bits.ReverseBytes64(numberAt(i.IfaceAddress, 0, guidSize)), binary.BigEndian.Uint64(iface))
	case IfaceAddressTooShort:
		return tooShort(reason, i.ifaceAddressNeed(), iface)
	case DeviceAddressTooShort:
		return tooShort(reason, flags.Size(), device)
	case InvalidFlags:
		return differ(reason, 0, flags)
	}

	remote := packedPort(device[:flags.Size()])
	switch reason {
	case PKeyMismatch, PKeyBothLimited:
		return differ(reason, local.PKey, remote.pkey())
	case LinkLayerMismatch:
		return differ(reason, local.Flags.LinkLayer(), flags.LinkLayer())
	case SubnetMismatch, FLIDDisabled:
		return differ(reason, local.GID.Prefix(), remote.prefix())
	case AddressFamilyMismatch:
		return differ(reason, familyOf(local.Flags), familyOf(flags))
	case RoCEVersionMismatch:
		versions := uint16(local.Flags.RoCEVersion())<<8 | uint16(flags.RoCEVersion())
		return Verdict{reason, versions, gidValue(local.GID[:]), gidValue(remote[1:])}
	}
	af := familyOf(flags)
	from, to := af.ipIn(local.GID[:]), af.ipIn(remote[1:])
	if reason == IPSubnetMismatch {
		return Verdict{reason, uint16(i.IB.PrefixBits), from, to}
	}
	return i.Link.verdict(reason, af, from, to)
}
