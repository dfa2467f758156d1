package wireup

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/adapters"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/reach"
)

// openIB chooses an IB-family resource's GID and P_Key, and packs its addresses.
func (o *opener) openIB(r *Resource) error {
	if r.Transport == reach.RCVerbs && !o.rules.ChecksSRQ && adapters.Of(r.Port.Adapter).SRQ.Is(false) {
		return &InitError{Cause: NoSRQ, Device: r.Device, Why: fmt.Sprintf("it has no shared receive queues, which rc_verbs needs and UCX %v does not check for", o.Version)}
	}
	own := o.settings.iface(r.Transport)
	r.IB = reach.IBPort{NoFLIDRoute: !own.flidRoute, Mode: own.mode, GDAPolicy: o.gdaPolicy}
	open := o.openInfiniBand
	if r.Port.LinkLayer == ibaddr.Ethernet {
		open = o.openRoCE
	}
	if err := open(r, own); err != nil && r.Transport == reach.RCGDA && r.Doubts&DoubtActive != 0 {
		// A resource that may not exist does not prove that the worker fails.
		r.Doubts |= DoubtAddress | DoubtLinkLayer
	} else if err != nil {
		err.Device = r.Device
		return err
	}
	const mellanoxOUI = 0x02c9
	mtu := r.Port.MTU
	if own.pathMTU != 0 {
		mtu = own.pathMTU
	} else if ports.IsMlx4(r.Port.Adapter) && r.Port.Adapter.VendorOUI.Or(mellanoxOUI) == mellanoxOUI {
		mtu = min(mtu, ibaddr.MTU2048)
	}
	r.IB.Address = r.IB.Address.WithPathMTU(mtu)
	r.DeviceAddress = r.IB.Address.Append(make([]byte, 0, r.IB.Address.Flags.Size()))
	r.IfaceAddress = o.ibIfaceAddress(r)
	return nil
}

func (o *opener) pinnedGID(r *Resource) count {
	if r.Transport == reach.GGAMlx5 {
		return o.settings.ggaGIDIndex
	}
	return o.settings.gidIndex
}

func (o *opener) openInfiniBand(r *Resource, own *ifaceSettings) *InitError {
	port, pinned := r.Port, o.pinnedGID(r)
	r.GIDIndex = pinned.or(0)
	if routable := port.GIDAt(1); pinned == auto && own.flidRoute && o.rules.RoutableGID && routable != nil && isRoutable(routable.GID) {
		r.GIDIndex = 1
	}
	entry := o.gidInSlot(port, r.GIDIndex)
	switch {
	case entry == nil && !port.SomeGIDs:
		return &InitError{Cause: NoMatchingGID, Why: fmt.Sprintf("its GID index %d is empty", r.GIDIndex)}
	case entry == nil:
		entry = &port.GIDs[0]
		r.Doubts |= DoubtAddress
	}
	if want := o.settings.subnetPrefix; want != nil && r.Doubts&AssumedPrefix != 0 && *want != entry.GID.Prefix() {
		r.Doubts |= DoubtAddress
	}
	pkey, err := choosePKey(r, own.pkey)
	if err != nil {
		return err
	}
	lid := port.Facts.LID.Or(0)
	global := own.global || own.addressType == "ib_site_local" || own.addressType == "ib_global" ||
		port.Facts.GRHRequired.Is(true) || (port.LinkLayer == ibaddr.Unspecified && lid == 0)
	r.IB.Address = ibaddr.NewIB(lid, entry.GID, global).WithPKey(pkey)
	r.IB.Address.GID = entry.GID
	if !global && !o.rules.PacksInterfaceID {
		r.IB.Address.Flags &^= ibaddr.FlagInterfaceID
	}
	return nil
}

// isRoutable knows the GID that a subnet manager adds for FLID routing.
func isRoutable(gid ibaddr.GID) bool {
	const openIBOUI = 0x001405
	return gid.Prefix().FLID() != 0 && gid.InterfaceID()>>40 == openIBOUI
}

// choosePKey takes the first full member, else the first limited one, of the partition that is asked for.
func choosePKey(r *Resource, partition count) (ibaddr.PKey, *InitError) {
	if partition > count(ibaddr.DefaultPKey.Partition()) {
		return 0, &InitError{Cause: BadSetting, Why: fmt.Sprintf(
			"UCX_IB_PKEY=%#x has the membership bit; UCX wants the partition alone, %#x", int(partition), uint16(ibaddr.PKey(partition).Partition()))}
	}
	var limited ibaddr.PKey
	for _, pkey := range r.Port.PKeys {
		switch {
		case partition != auto && pkey.Partition() != ibaddr.PKey(partition):
		case pkey.IsFull():
			return pkey, nil
		case limited == 0:
			limited = pkey
		}
	}
	switch {
	case limited != 0:
		if r.Port.Facts.PKeysPartial {
			r.Doubts |= AssumedPKey
		}
		return limited, nil
	case r.Doubts&AssumedPKey != 0 || r.Port.Facts.PKeysPartial:
		r.Doubts |= DoubtPartition
		return ibaddr.PKey(partition) | ibaddr.FullMember, nil
	case partition == auto:
		return 0, &InitError{Cause: PKeyNotFound, Why: "its P_Key table is empty"}
	}
	return 0, &InitError{Cause: PKeyNotFound, Why: fmt.Sprintf("UCX_IB_PKEY=%#x is not among its P_Keys %v", int(partition), r.Port.PKeys)}
}

func (o *opener) openRoCE(r *Resource, own *ifaceSettings) *InitError {
	entry, err := o.chooseGID(r, own.subnets)
	if err != nil {
		return err
	}
	if !entry.Version.IsKnown() && !entry.Version.IsAbsent() {
		r.Doubts |= DoubtAddress
	}
	r.GIDIndex, r.IP, r.Netdev = entry.Index, entry.GID.IP(), entry.Netdev.Or("")
	r.IB.Address = ibaddr.NewRoCE(entry.GID, entry.Version.Or(ibaddr.RoCEv1))
	if entry.Version.IsAbsent() {
		r.IB.Address.Flags &^= ibaddr.FlagIPv6
	}
	if !entry.Netdev.IsUnknown() {
		r.Link = o.routes.Link(r.Netdev)
	}
	if own.localSubnet {
		r.IB.Mode = reach.ModeLocalSubnet
	}
	if r.IB.Mode != reach.ModeLocalSubnet || r.IB.Address.RoCEVersion() != ibaddr.RoCEv2 {
		return nil
	}
	switch bits := r.IP.BitLen(); {
	case own.prefixBits == auto:
		r.IB.PrefixBits, r.IB.PrefixMayBeLonger = o.automaticPrefixBits(r, entry)
	case own.prefixBits == infinite:
		r.IB.PrefixBits = bits
	case int(own.prefixBits) > bits:
		return &InitError{Cause: BadSetting, Why: fmt.Sprintf("UCX_IB_ROCE_SUBNET_PREFIX_LEN=%d is longer than its address %v", own.prefixBits, r.IP)}
	default:
		r.IB.PrefixBits = int(own.prefixBits)
	}
	return nil
}

// chooseGID picks the one GID that a RoCE port uses for all peers. An entry whose
// Version is absent is UCX's last resort, which it labels v1 and IPv4.
func (o *opener) chooseGID(r *Resource, subnets subnetFilter) (host.GIDEntry, *InitError) {
	port, pinned := r.Port, o.pinnedGID(r)
	standIn := host.GIDEntry{Index: UnknownGIDIndex, GID: ibaddr.GIDFromIP(netip.IPv4Unspecified()), Version: host.Known(ibaddr.RoCEv2)}
	var chosen *host.GIDEntry
	switch {
	case pinned != auto && subnets.restricted:
		return standIn, &InitError{Cause: BadSetting, Why: "UCX_IB_GID_INDEX and UCX_IB_ROCE_SUBNETS are both set"}
	case pinned != auto:
		chosen = port.GIDAt(int(pinned))
	default:
		best := worstGIDClass
		for i, entry := range port.GIDs {
			if class := o.gidClass(entry); class < best && subnets.admits(entry.GID.IP()) {
				chosen, best = &port.GIDs[i], class
			}
			if entry.Version.IsUnknown() && entry.GID.IsIPv4() && best > 0 {
				r.Doubts |= DoubtAddress
			}
		}
		if port.SomeGIDs && best > 0 {
			chosen = nil
		}
	}
	switch {
	case chosen != nil:
		return *chosen, nil
	case port.SomeGIDs:
		r.Doubts |= DoubtAddress
		return standIn, nil
	case subnets.restricted:
		return standIn, &InitError{Cause: NoMatchingGID, Why: "none of its GIDs passes UCX_IB_ROCE_SUBNETS"}
	case pinned != auto || port.GIDAt(0) == nil:
		return standIn, &InitError{Cause: NoMatchingGID, Why: fmt.Sprintf("its GID index %d is empty", pinned.or(0))}
	}
	last := *port.GIDAt(0)
	last.Version = host.Absent[ibaddr.RoCEVersion]()
	return last, nil
}

const worstGIDClass = 6

// gidClass ranks GIDs, lowest first: v2 before v1, and in each IPv4, then IPv6, then link-local.
func (o *opener) gidClass(entry host.GIDEntry) int {
	class := 0
	switch version := entry.Version.Or(ibaddr.RoCEv1); {
	case entry.GID.InterfaceID() == 0, version != ibaddr.RoCEv1 && version != ibaddr.RoCEv2:
		return worstGIDClass
	case version == ibaddr.RoCEv1:
		class = 3
	}
	switch {
	case entry.GID.IsIPv4():
		return class
	case entry.GID.IsLinkLocal() && o.rules.RanksLinkLocal:
		return class + 2
	}
	return class + 1
}

// automaticPrefixBits is the prefix length of the netdev's first usable address,
// which need not be the GID's. UCX reads an IPv4 mask for an IPv6 GID as 16 bytes,
// the last of them uninitialised, and so gets that length or one near 128.
func (o *opener) automaticPrefixBits(r *Resource, entry host.GIDEntry) (bits int, mayBeLonger bool) {
	if entry.Netdev.IsAbsent() {
		return 0, false
	}
	netdev := o.Host.Netdev(r.Netdev)
	if netdev == nil || netdev.IPv4.IsUnknown() {
		for _, route := range o.Host.IPv4.Routes {
			if route.Dev == r.Netdev && route.Source == r.IP && route.Type == host.RouteUnicast && !route.Gateway.IsValid() {
				return route.Dst.Bits(), false
			}
		}
		return 0, true
	}
	first := o.firstUsable(slices.Concat(netdev.IPv4, netdev.IPv6))
	if !first.IsValid() {
		return 0, netdev.IPv6.IsUnknown()
	}
	return min(first.Bits(), r.IP.BitLen()), first.Addr().Is4() != r.IP.Is4()
}

// The flags in a dc_mlx5 iface address.
const (
	dcTagMatching  = 1 << 0
	dcVersionShift = 1
	dcFlushKey     = 1 << 3
	dcSixteenReads = 1 << 4
)

// ibIfaceAddress returns the iface address, with made-up queue pair numbers and keys.
func (o *opener) ibIfaceAddress(r *Resource) []byte {
	var tagMatching byte
	if o.hasTagOffload(r) {
		tagMatching = dcTagMatching
	}
	queuePair := []byte{byte(r.Index), 1, 0}
	switch r.Transport {
	case reach.RCVerbs:
		return nil
	case reach.RCMlx5, reach.RCGDA:
		return []byte{tagMatching}
	case reach.GGAMlx5:
		return binary.BigEndian.AppendUint64(nil, uint64(r.Port.Adapter.SysImageGUID.Or(ibaddr.GUID(o.process.System))))
	case reach.DCMlx5:
		flags := tagMatching | max(cardOf(r.Port.Adapter).dcVersion, 1)<<dcVersionShift
		if o.rules.DCSixteenReads {
			flags |= dcSixteenReads
		}
		if !o.hasFlushKey(r) {
			return append(queuePair, 0, flags)
		}
		return append(queuePair, 0, flags|dcFlushKey, 1, 0)
	}
	return queuePair
}
