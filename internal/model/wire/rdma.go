package wire

import (
	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

func betweenPorts(a, b End) Opinion {
	for _, end := range []End{a, b} {
		if end.Port != nil && !end.Port.Active {
			cause := Inactive(end.Port)
			cause.Message = end.String() + ": " + cause.Message
			return stops(cause)
		}
	}
	doubts := a.Doubts | b.Doubts
	switch {
	case doubts&wireup.DoubtLinkLayer != 0:
		return unknownf("the link layer of %v or %v is not shown", a, b)
	case a.linkLayer() != b.linkLayer() && (b.Port != nil || a.IB.Address.LinkLayer() != b.IB.Address.LinkLayer()):
		return stops(notef(fabric.LinkLayerMismatch, "%v is %s and %v is %s", a, linkName(a.linkLayer()), b, linkName(b.linkLayer())))
	case doubts&wireup.DoubtAddress != 0:
		return unknownf("the GID that %v or %v would use is not shown", a, b)
	case a.linkLayer() == ibaddr.Ethernet:
		return betweenRoCEPorts(a, b)
	}
	return betweenIBPorts(a, b)
}

func (e End) linkLayer() ibaddr.LinkLayer {
	if e.Port != nil {
		return e.Port.LinkLayer
	}
	return e.IB.Address.LinkLayer()
}

func linkName(layer ibaddr.LinkLayer) string {
	return map[ibaddr.LinkLayer]string{ibaddr.InfiniBand: "InfiniBand", ibaddr.Ethernet: "Ethernet (RoCE)", ibaddr.Unspecified: "EFA"}[layer]
}

// Inactive says why a port is not active.
func Inactive(port *wireup.Port) Note {
	facts := port.Facts
	state := facts.State.Or(host.PortDown)
	linked := facts.PhysState.Is(host.PhysLinkUp) || (facts.PhysState.IsUnknown() && state != host.PortDown)
	switch {
	case port.LinkLayer == ibaddr.Ethernet && port.Netdev() != "":
		return notef(fabric.PortDown, "the port is %s, with its interface %s", state, port.Netdev()).
			fixf("Bring the interface up, and check its cable and switch port:\n  ip link set %s up", quote(port.Netdev()))
	case port.LinkLayer == ibaddr.Ethernet || !linked:
		return notef(fabric.PortDown, "the port is %s (physical state: %s)", state, facts.PhysState.Or("not shown"))
	case facts.SMLID.Or(0).IsUnicast():
		return notef(fabric.PortDown, "the port has a link and sees a subnet manager at LID %d, which has left it in state %s", facts.SMLID.Or(0), state).
			fixf("This is usual for a virtual function that has no GUIDs, or where the subnet manager lacks virtualization (opensm.conf: virt_enabled 2).")
	}
	note := notef(fabric.NoSubnetManager, "the port has a link, but is in state %s: no subnet manager has configured it", state)
	if guid, known := facts.GUID.Get(); known {
		return note.fixf("Start a subnet manager on that fabric, in the switch or on one host:\n  opensm -B -g %#016x", uint64(guid))
	}
	return note
}

func betweenIBPorts(a, b End) Opinion {
	if a.linkLayer() == ibaddr.Unspecified {
		return carries
	}
	own, theirs := &a.IB.Address, &b.IB.Address
	for _, end := range []End{a, b} {
		if lid := end.IB.Address.LID; end.Doubts&wireup.AssumedLID == 0 && !lid.IsUnicast() && end.IB.Address.Flags&ibaddr.FlagInterfaceID == 0 {
			return stops(notef(fabric.NoSubnetManager, "%v has LID %d, so no subnet manager has given it one", end, lid))
		}
	}
	if opinion := betweenPartitions(a, b); opinion.Answer != reach.Reachable {
		return opinion
	}
	switch {
	case own.GID.Prefix() == theirs.GID.Prefix():
		return insideSubnet(a, b)
	case (a.Doubts|b.Doubts)&wireup.AssumedPrefix != 0:
		return unknownf("the subnet prefix of %v or %v is not shown, and the other's is not the usual one", a, b)
	case own.FLID() != 0 && theirs.FLID() != 0:
		return carries
	}
	return stops(notef(fabric.SubnetMismatch, "%v is in subnet %v and %v in %v, and no FLID route joins them", a, own.GID.Prefix(), b, theirs.GID.Prefix()))
}

func betweenPartitions(a, b End) Opinion {
	own, theirs := a.IB.Address.PKey, b.IB.Address.PKey
	var cause Note
	switch {
	case own.Partition() != theirs.Partition():
		cause = notef(fabric.PKeyMismatch, "%v uses P_Key %v and %v uses %v", a, own, b, theirs)
	case own.Partition() == 0:
		cause = notef(fabric.PKeyMismatch, "%v and %v use P_Key %v, which is no partition", a, b, own)
	case !own.IsFull() && !theirs.IsFull():
		cause = notef(fabric.PKeyBothLimited, "%v and %v are both limited members, with P_Key %v", a, b, own)
	default:
		return carries
	}
	if (a.Doubts|b.Doubts)&wireup.AssumedPKey != 0 {
		return unknownf("the P_Keys of %v or %v are not all shown, and those that are do not let them talk", a, b)
	}
	return stops(cause)
}

// insideSubnet looks for two fabrics under one prefix. Equal subnet manager LIDs prove nothing.
func insideSubnet(a, b End) Opinion {
	if b.Port == nil {
		return carries
	}
	own, theirs := a.Port.Facts, b.Port.Facts
	if x, y := own.SMLID.Or(0), theirs.SMLID.Or(0); x != y && x.IsUnicast() && y.IsUnicast() {
		return stops(notef(fabric.SeparateFabrics, "%v and %v share the prefix %v, but their subnet managers are at LIDs %d and %d",
			a, b, a.IB.Address.GID.Prefix(), x, y))
	}
	guid := portGUID(a.Port)
	oneGUID := guid != 0 && guid == portGUID(b.Port)
	if (oneGUID || a.Port.Name == b.Port.Name) && a.Machine.SameAs(b.Machine) {
		return inOneMachine(a, b)
	}
	if oneGUID {
		return stops(notef(fabric.DuplicateAddress, "%v and %v have the same port GUID, %v", a, b, guid))
	}
	// Virtual ports share their adapter's LID.
	virtual := func(e End) bool {
		return e.Port.Facts.GRHRequired.Is(true) || e.Port.Adapter.PCI.VirtualFunction.Is(true)
	}
	if lid := own.LID.Or(0); lid.IsUnicast() && theirs.LID.Is(lid) && !virtual(a) && !virtual(b) {
		return stops(notef(fabric.SeparateFabrics, "%v and %v both have LID %d, which one fabric never gives twice", a, b, lid))
	}
	return carries
}

func portGUID(port *wireup.Port) ibaddr.GUID {
	if first := port.Facts.GID(0); first != nil {
		return first.GID.InterfaceID()
	}
	return port.Facts.GUID.Or(0)
}

// WithMTU adds to an opinion what the two ends' MTUs do to large messages.
func WithMTU(opinion Opinion, a, b End) Opinion {
	if opinion.Answer != reach.Reachable || !a.Transport.IsIB() || (a.Doubts|b.Doubts)&wireup.AssumedMTU != 0 {
		return opinion
	}
	sendsA, sendsB := a.pathMTU(), b.pathMTU()
	switch a.Transport {
	case reach.UDVerbs, reach.UDMlx5, reach.SRD:
		sendsA, sendsB = a.portMTU(), b.portMTU()
	case reach.DCMlx5:
	default:
		// Each end of a connected transport takes the other's MTU, unless that is 4096.
		if sendsA == ibaddr.MTU4096 || sendsB == ibaddr.MTU4096 {
			sendsA, sendsB = min(sendsA, sendsB), min(sendsA, sendsB)
		}
	}
	smaller := min(a.portMTU(), b.portMTU())
	if sendsA == sendsB && sendsA <= smaller && a.portMTU() == b.portMTU() {
		return opinion
	}
	note := notef(fabric.MTUMismatch, "%v has MTU %v and %v has %v", a, a.portMTU(), b, b.portMTU())
	if sendsA != sendsB || sendsA > smaller {
		note.Message += "; " + a.Transport.String() + " would send packets of " + max(sendsA, sendsB).String() + " bytes, so large messages stall"
		return stops(note)
	}
	note.Message += "; " + a.Transport.String() + " uses " + sendsA.String() + ", but dc and ud would stall on large messages"
	opinion.Suspicions = append(opinion.Suspicions[:len(opinion.Suspicions):len(opinion.Suspicions)], note)
	return opinion
}

func (e End) pathMTU() ibaddr.MTU {
	if e.IB.Address.Flags&ibaddr.FlagPathMTU != 0 {
		return e.IB.Address.PathMTU
	}
	return ibaddr.MTU4096
}

func (e End) portMTU() ibaddr.MTU {
	if e.Port != nil {
		return e.Port.MTU
	}
	return e.pathMTU()
}
