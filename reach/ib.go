package reach

import (
	"bytes"
	"encoding/binary"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/ucxrelease"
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

// decideIB follows the order of uct_ib_iface_is_reachable_v2 in UCX 1.22.0. It
// returns the reason alone, which fits a register; a whole Verdict doubles the time.
func (i *Iface) decideIB(device, iface []byte, scope Scope) Reason {
	switch i.Transport {
	case RCGDA:
		if i.IB.GDAPolicy.For(i.Version) == GDAAlways {
			return OK
		}
	case RCMlx5:
		if len(iface) > 0 && iface[0] != byteAt(i.IfaceAddress, 0) {
			return TagMatchingMismatch
		}
	case DCMlx5, GGAMlx5:
		if reason := i.decideAdapter(iface); reason != OK {
			return reason
		}
	}

	flags := ibaddr.Flags(byteAt(device, 0))
	if len(device) < flags.Size() {
		return DeviceAddressTooShort
	}
	if flags.HasBothSubnets() && i.rules().RefusesBothSubnets {
		return InvalidFlags
	}
	local, remote := &i.IB.Address, packedPort(device[:flags.Size()])
	switch pkey := remote.pkey(); {
	case local.PKey.Partition() != pkey.Partition():
		return PKeyMismatch
	case !local.PKey.IsFull() && !pkey.IsFull():
		return PKeyBothLimited
	case local.Flags.LinkLayer() != flags.LinkLayer():
		return LinkLayerMismatch
	case flags.LinkLayer() == ibaddr.Ethernet:
		// Device scope can refuse what the facts leave open.
		if reason := i.decideRoCE(remote); scope == NetworkScope || reason.Answer() == Unreachable || local.GID == ibaddr.GID(remote[1:]) {
			return reason
		}
		return OtherDevice
	}
	switch own, theirs := ibaddr.SubnetPrefix(binary.BigEndian.Uint64(local.GID[:])), remote.prefix(); {
	case own == theirs:
	case i.IB.NoFLIDRoute || !i.rules().RoutesByFLID:
		return FLIDDisabled
	case own.FLID() == 0 || theirs.FLID() == 0:
		return SubnetMismatch
	}
	if scope == DeviceScope && !remote.isIBPort(local) {
		return OtherDevice
	}
	return OK
}

// decideAdapter holds the checks of dc_mlx5 and gga_mlx5 that come before the IB table.
func (i *Iface) decideAdapter(iface []byte) Reason {
	switch own, theirs := byteAt(i.IfaceAddress, dcFlagsAt), byteAt(iface, dcFlagsAt); {
	case i.Transport == DCMlx5 && len(iface) == 0:
	case len(iface) < i.ifaceAddressNeed():
		return IfaceAddressTooShort
	case i.Transport == GGAMlx5:
		if !bytes.HasPrefix(i.IfaceAddress, iface[:guidSize]) {
			return OtherAdapter
		}
	case dcVersion(own) != dcVersion(theirs):
		return DCVersionMismatch
	case (own^theirs)&dcTagMatching != 0:
		return TagMatchingMismatch
	}
	return OK
}

func (i *Iface) ifaceAddressNeed() int {
	if i.Transport == GGAMlx5 {
		return guidSize
	}
	return dcFlagsAt + 1
}

func dcVersion(flags byte) byte { return flags >> dcVersionShift & dcVersionMask }

func (i *Iface) decideRoCE(remote packedPort) Reason {
	port := &i.IB
	own, theirs := port.Address.Flags, remote.flags()
	switch {
	case theirs.RoCEVersion() == ibaddr.RoCEAny, port.Mode == ModeAll:
		return OK
	case !i.rules().ChecksRoCE && (port.Mode != ModeLocalSubnet || (port.PrefixBits == 0 && !port.PrefixMayBeLonger)):
		return OK
	case own.RoCEVersion() != theirs.RoCEVersion():
		return RoCEVersionMismatch
	case own.RoCEVersion() != ibaddr.RoCEv2:
		return OK
	case familyOf(own) != familyOf(theirs):
		return AddressFamilyMismatch
	}
	af := familyOf(own)
	switch from, to := af.ipIn(port.Address.GID[:]), af.ipIn(remote[1:]); {
	case port.Mode == ModeRoute:
		return i.Link.check(af, to, i.roceRouteRule())
	case !span(af, from, max(port.PrefixBits, 0)).contains(to):
		return IPSubnetMismatch
	case port.PrefixMayBeLonger && from != to:
		return PrefixUnknown
	}
	return OK
}

// ipIn reads a GID as an address of the family, whatever its first twelve bytes say.
func (f family) ipIn(gid []byte) Value {
	if f == ipv4 {
		return ipv4Value(binary.BigEndian.Uint64(gid[8:]))
	}
	return gidValue(gid)
}

func (i *Iface) roceRouteRule() routeRule {
	const fallbacks = orLoopback | orLocal
	switch rule := i.rules().RoCERoute; {
	case i.Transport == RCGDA && i.IB.GDAPolicy == GDAIB:
		return bestRoute | fallbacks
	case i.Transport == RCGDA, rule == ucxrelease.RouteBestOrSpecific:
		return bestRoute | specificRoute | fallbacks
	case rule == ucxrelease.RouteBestOrLocal:
		return bestRoute | fallbacks
	case rule == ucxrelease.RouteBest:
		return bestRoute | orLoopback
	case rule == ucxrelease.RouteAny:
		return specificRoute | defaultRoute | orLoopback
	}
	return specificRoute
}

func familyOf(flags ibaddr.Flags) family {
	if flags&ibaddr.FlagIPv6 != 0 {
		return ipv6
	}
	return ipv4
}

func byteAt(b []byte, index int) byte {
	if index < len(b) {
		return b[index]
	}
	return 0
}
