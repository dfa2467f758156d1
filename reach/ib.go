package reach

import (
	"encoding/binary"

	"github.com/reachwire/reachwire/ibaddr"
)

// An IBPort is an InfiniBand or RoCE port, as one interface has opened it.
type IBPort struct {
	// Address is what the interface publishes. For device scope its GID should
	// be whole, even where the interface id is not packed.
	Address ibaddr.Address
	// NoFLIDRoute is UCX_IB_FLID_ROUTE=n.
	NoFLIDRoute bool
	Mode        RoCEMode
	// PrefixBits is the prefix length of mode LocalSubnet. With PrefixMayBeLonger
	// it is a lower bound, and a peer inside it gets an unknown verdict.
	PrefixBits        int
	PrefixMayBeLonger bool
	GDAPolicy         GDAPolicy
}

// A RoCEMode is a value of UCX_IB_ROCE_REACHABILITY_MODE.
type RoCEMode uint8

// The modes. Up to UCX 1.18, ModeRoute checks nothing.
const (
	ModeRoute RoCEMode = iota
	ModeLocalSubnet
	ModeAll
)

// The parts of the dc_mlx5 and gga_mlx5 iface addresses that a check reads.
const (
	dcFlagsAt      = 4
	dcTagMatching  = 1 << 0
	dcVersionShift = 1
	dcVersionMask  = 3
	guidSize       = 8
)

// checkIB follows the order of uct_ib_iface_is_reachable_v2 in UCX 1.22.0.
func (i *Iface) checkIB(device, iface []byte, scope Scope) Verdict {
	switch i.Transport {
	case RCGDA:
		if i.IB.GDAPolicy.For(i.Version) == GDAAlways {
			return Verdict{Reason: OK}
		}
	case RCMlx5:
		if own := byteAt(i.IfaceAddress, 0); len(iface) > 0 && iface[0] != own {
			return differ(TagMatchingMismatch, own, iface[0])
		}
	case DCMlx5, GGAMlx5:
		if verdict := i.checkAdapter(iface); verdict.Reason != OK {
			return verdict
		}
	}

	flags := ibaddr.Flags(byteAt(device, 0))
	if len(device) < flags.Size() {
		return tooShort(DeviceAddressTooShort, flags.Size(), device)
	}
	if flags.HasBothSubnets() {
		return i.checkBothSubnets(device, iface, scope)
	}
	var remote ibaddr.Address
	_ = remote.UnmarshalBinary(device) // Both causes of an error are ruled out above.

	local := &i.IB.Address
	switch {
	case local.PKey.Partition() != remote.PKey.Partition():
		return differ(PKeyMismatch, local.PKey, remote.PKey)
	case !local.PKey.IsFull() && !remote.PKey.IsFull():
		return differ(PKeyBothLimited, local.PKey, remote.PKey)
	case local.LinkLayer() != remote.LinkLayer():
		return differ(LinkLayerMismatch, local.LinkLayer(), remote.LinkLayer())
	case local.LinkLayer() == ibaddr.Ethernet:
		// Device scope can refuse what the facts leave open.
		if verdict := i.checkRoCE(&remote); verdict.Reason != OK &&
			(verdict.Answer() == Unreachable || scope == NetworkScope || isSamePort(local, &remote)) {
			return verdict
		}
	case prefixOf(local) == prefixOf(&remote):
	case i.IB.NoFLIDRoute || !i.since(1_16_00):
		return differ(FLIDDisabled, prefixOf(local), prefixOf(&remote))
	case local.FLID() == 0 || remote.FLID() == 0:
		return differ(SubnetMismatch, prefixOf(local), prefixOf(&remote))
	}
	if scope == DeviceScope && !isSamePort(local, &remote) {
		return Verdict{Reason: OtherDevice}
	}
	return Verdict{Reason: OK}
}

// prefixOf reads the prefix in place: copying the GID just after parsing it stalls the processor.
func prefixOf(a *ibaddr.Address) ibaddr.SubnetPrefix {
	return ibaddr.SubnetPrefix(binary.BigEndian.Uint64(a.GID[:]))
}

// checkAdapter holds the checks of dc_mlx5 and gga_mlx5 that come before the IB table.
func (i *Iface) checkAdapter(iface []byte) Verdict {
	if i.Transport == GGAMlx5 {
		if len(iface) < guidSize {
			return tooShort(IfaceAddressTooShort, guidSize, iface)
		}
		var own [guidSize]byte
		copy(own[:], i.IfaceAddress)
		if own != [guidSize]byte(iface) {
			return differ(OtherAdapter, binary.BigEndian.Uint64(own[:]), binary.BigEndian.Uint64(iface))
		}
		return Verdict{Reason: OK}
	}
	if len(iface) == 0 {
		return Verdict{Reason: OK}
	}
	if len(iface) <= dcFlagsAt {
		return tooShort(IfaceAddressTooShort, dcFlagsAt+1, iface)
	}
	own, peer := byteAt(i.IfaceAddress, dcFlagsAt), iface[dcFlagsAt]
	if a, b := own>>dcVersionShift&dcVersionMask, peer>>dcVersionShift&dcVersionMask; a != b {
		return differ(DCVersionMismatch, a, b)
	}
	if a, b := own&dcTagMatching, peer&dcTagMatching; a != b {
		return differ(TagMatchingMismatch, a, b)
	}
	return Verdict{Reason: OK}
}

// checkBothSubnets judges an address that is invalid from UCX 1.20.0 on. Older
// releases skip its 16-bit subnet.
func (i *Iface) checkBothSubnets(device, iface []byte, scope Scope) Verdict {
	flags := ibaddr.Flags(device[0])
	if i.since(1_20_00) {
		return differ(InvalidFlags, 0, flags)
	}
	var valid [ibaddr.MaxSize]byte
	subnet16 := (flags & ibaddr.FlagInterfaceID).Size()
	copy(valid[:], device[:subnet16])
	copy(valid[subnet16:], device[subnet16+2:])
	valid[0] = byte(flags &^ ibaddr.FlagSubnet16)
	return i.checkIB(valid[:], iface, scope)
}

func (i *Iface) checkRoCE(remote *ibaddr.Address) Verdict {
	port, local := &i.IB, &i.IB.Address
	switch {
	case remote.RoCEVersion() == ibaddr.RoCEAny, port.Mode == ModeAll:
		return Verdict{Reason: OK}
	case !i.since(1_19_00) && (port.Mode != ModeLocalSubnet || (port.PrefixBits == 0 && !port.PrefixMayBeLonger)):
		return Verdict{Reason: OK}
	case local.RoCEVersion() != remote.RoCEVersion():
		versions := uint16(local.RoCEVersion())<<8 | uint16(remote.RoCEVersion())
		return Verdict{RoCEVersionMismatch, versions, gidValue(&local.GID), gidValue(&remote.GID)}
	case local.RoCEVersion() != ibaddr.RoCEv2:
		return Verdict{Reason: OK}
	case familyOf(local) != familyOf(remote):
		return differ(AddressFamilyMismatch, familyOf(local), familyOf(remote))
	}

	af, from, to := familyOf(local), gidValue(&local.GID), gidValue(&remote.GID)
	if af == ipv4 {
		from, to = ipv4Value(from.Lo), ipv4Value(to.Lo)
	}
	var reason Reason
	var bits uint16
	switch {
	case port.Mode == ModeRoute:
		reason, bits = i.Link.check(af, to, i.roceRouteRule())
	case !span(af, from, max(port.PrefixBits, 0)).contains(to):
		reason, bits = IPSubnetMismatch, uint16(port.PrefixBits)
	case port.PrefixMayBeLonger && from != to:
		reason = PrefixUnknown
	default:
		reason = OK
	}
	if reason == OK {
		return Verdict{Reason: OK}
	}
	return Verdict{reason, bits, from, to}
}

func (i *Iface) roceRouteRule() routeRule {
	const fallbacks = orLoopback | orLocal
	switch {
	case i.Transport == RCGDA && i.IB.GDAPolicy == GDAIB:
		return bestRoute | fallbacks
	case i.Transport == RCGDA, i.since(afterReference):
		return bestRoute | specificRoute | fallbacks
	case i.since(1_22_00):
		return bestRoute | fallbacks
	case i.since(1_20_01):
		return bestRoute | orLoopback
	case i.since(1_20_00):
		return specificRoute | defaultRoute | orLoopback
	}
	return specificRoute
}

func familyOf(a *ibaddr.Address) family {
	if a.Flags&ibaddr.FlagIPv6 != 0 {
		return ipv6
	}
	return ipv4
}

func isSamePort(local, remote *ibaddr.Address) bool {
	if local.LinkLayer() == ibaddr.Ethernet {
		return local.GID == remote.GID
	}
	return local.LID == remote.LID &&
		(remote.Flags&ibaddr.FlagInterfaceID == 0 || local.GID.InterfaceID() == remote.GID.InterfaceID())
}

func byteAt(b []byte, index int) byte {
	if index < len(b) {
		return b[index]
	}
	return 0
}
