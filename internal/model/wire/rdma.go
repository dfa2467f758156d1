package wire

import (
	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/reach"
)

func betweenPorts(a, b End) Opinion {
	for _, ends := range [][2]End{{a, b}, {b, a}} {
		if c, found := ends[0].fault(); found {
			return Stops(c.Across(a.Place(), b.Place()).Blaming(ends[0].Host.Name))
		}
	}
	for _, end := range []End{a, b} {
		if end.Port != nil && b.Host != nil && end.Host.Purpose(end.Port).Role == ports.Internal && !sameMachine(a.Host, b.Host) {
			return Stops(between(a, b, fabric.SeparateFabrics, "%v leads nowhere outside its machine: %s", end, end.Host.Purpose(end.Port).Why))
		}
	}
	doubts := a.Doubts | b.Doubts
	switch {
	case doubts&ports.DoubtLinkLayer != 0:
		return unknown(a, b, "the link layer of %v or %v is not shown", a, b)
	// An address does not tell EFA from InfiniBand.
	case a.LinkLayer != b.LinkLayer && (b.Port != nil || a.LinkLayer == ibaddr.Ethernet || b.LinkLayer == ibaddr.Ethernet):
		return Stops(between(a, b, fabric.LinkLayerMismatch, "%v is %s and %v is %s", a, a.linkName(), b, b.linkName()).Differing("link_layer", a.LinkLayer, b.LinkLayer))
	case doubts&ports.DoubtAddress != 0:
		return unknown(a, b, "the GID that %v or %v would use is not shown", a, b)
	case a.LinkLayer == ibaddr.Ethernet:
		return betweenRoCEPorts(a, b)
	case a.LinkLayer == ibaddr.Unspecified:
		return Carries
	}
	return betweenIBPorts(a, b)
}

func (e End) linkName() string {
	switch e.LinkLayer {
	case ibaddr.InfiniBand:
		return "InfiniBand"
	case ibaddr.Ethernet:
		return "Ethernet (RoCE)"
	}
	return "EFA"
}

func betweenIBPorts(a, b End) Opinion {
	for _, ends := range [][2]End{{a, b}, {b, a}} {
		if end := ends[0]; end.Doubts&ports.AssumedLID == 0 && !end.LID.IsUnicast() && !end.Global {
			return Stops(from(end, ends[1], fabric.NoSubnetManager, "%v has LID %d, so no subnet manager has given it one", end, end.LID).Differing("lid", end.LID))
		}
	}
	if opinion := betweenPartitions(a, b); opinion.Answer != reach.Reachable {
		return opinion
	}
	switch own, theirs := a.GID.Prefix(), b.GID.Prefix(); {
	case own == theirs:
		return insideSubnet(a, b)
	case (a.Doubts|b.Doubts)&ports.AssumedPrefix != 0:
		return unknown(a, b, "the subnet prefix of %v or %v is not shown, and the other's is not the usual one", a, b)
	case own.FLID() != 0 && theirs.FLID() != 0:
		return Carries
	default:
		return Stops(between(a, b, fabric.SubnetMismatch, "%v is in subnet %v and %v in %v, and no FLID route joins them", a, own, b, theirs).Differing("subnet_prefix", own, theirs))
	}
}

func betweenPartitions(a, b End) Opinion {
	own, theirs := a.PKey, b.PKey
	switch {
	case own.Partition() == theirs.Partition() && own.Partition() != 0 && (own | theirs).IsFull():
		return Carries
	case (a.Doubts|b.Doubts)&ports.AssumedPKey != 0:
		return unknown(a, b, "the P_Keys of %v or %v are not all shown, and those that are do not let them talk", a, b)
	}
	c := between(a, b, fabric.PKeyBothLimited, "%v and %v are both limited members, with P_Key %v", a, b, own)
	if own.Partition() != theirs.Partition() {
		c = between(a, b, fabric.PKeyMismatch, "%v uses P_Key %v and %v uses %v", a, own, b, theirs)
	} else if own.Partition() == 0 {
		c = between(a, b, fabric.PKeyMismatch, "%v and %v use P_Key %v, which is no partition", a, b, own)
	}
	return Stops(c.Differing("pkey", own, theirs))
}

// insideSubnet looks for two fabrics under one prefix. Equal subnet manager LIDs prove nothing.
func insideSubnet(a, b End) Opinion {
	if b.Port == nil {
		return Carries
	}
	if own, theirs := a.Port.Fabric().Manager, b.Port.Fabric().Manager; own != theirs && own != 0 && theirs != 0 {
		return Stops(between(a, b, fabric.SeparateFabrics, "%v and %v share the prefix %v, but their subnet managers are at LIDs %d and %d",
			a, b, a.GID.Prefix(), own, theirs).Differing("sm_lid", own, theirs))
	}
	guid := portGUID(a.Port)
	oneGUID := guid != 0 && guid == portGUID(b.Port)
	if (oneGUID || a.Port.Name == b.Port.Name) && sameMachine(a.Host, b.Host) {
		return inOneMachine(a, b)
	}
	if oneGUID {
		return Stops(between(a, b, fabric.DuplicateAddress, "%v and %v have the same port GUID, %v", a, b, guid).Differing("guid", guid, guid))
	}
	// Virtual ports share their adapter's LID.
	virtual := func(e End) bool {
		return e.Port.Facts.GRHRequired.Is(true) || e.Port.Adapter.PCI.VirtualFunction.Is(true)
	}
	if lid := a.Port.Facts.LID.Or(0); lid.IsUnicast() && b.Port.Facts.LID.Is(lid) && !virtual(a) && !virtual(b) {
		return Stops(between(a, b, fabric.SeparateFabrics, "%v and %v both have LID %d, which one fabric never gives twice", a, b, lid).Differing("lid", lid, lid))
	}
	opinion := Carries
	for _, end := range []End{a, b} {
		if end.Port.Facts.SMLID.IsUnknown() || end.Port.Facts.LID.IsUnknown() {
			opinion.assume(end.Host, "ibv_devinfo", "the ports have LIDs of their own from one subnet manager")
		}
	}
	return opinion
}

func portGUID(port *ports.Port) ibaddr.GUID {
	if first := port.Facts.GID(0); first != nil {
		return first.GID.InterfaceID()
	}
	return port.Facts.GUID.Or(0)
}

// WithMTU adds to an opinion what the sizes of the two ends' packets do to large messages.
func WithMTU(opinion Opinion, a, b End) Opinion {
	if opinion.Answer != reach.Reachable || a.Medium != RDMA || (a.Doubts|b.Doubts)&ports.AssumedMTU != 0 {
		return opinion
	}
	own, theirs := a.portMTU(), b.portMTU()
	fits := a.MTU == b.MTU && a.MTU <= min(own, theirs)
	switch {
	case !fits:
		return Stops(between(a, b, fabric.MTUMismatch, "%v has MTU %v and %v has %v; the path would have packets of %v bytes, so large messages stall",
			a, own, b, theirs, max(a.MTU, b.MTU)).Differing("mtu", own, theirs))
	case own != theirs:
		opinion.suspect(between(a, b, fabric.MTUMismatch, "%v has MTU %v and %v has %v; this path uses %v, but one on which each port sends at its own MTU stalls on large messages",
			a, own, b, theirs, a.MTU).Differing("mtu", own, theirs))
	}
	return opinion
}

func (e End) portMTU() ibaddr.MTU {
	if e.Port != nil {
		return e.Port.MTU
	}
	return e.MTU
}
