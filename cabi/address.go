//go:build linux && cgo

package main

// #include "core.h"
import "C"

import (
	"sync"
	"unsafe"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/address"
)

// addressParts pairs the header's parts with the packed flags.
var addressParts = [...]struct {
	part           C.uint32_t
	flag           ibaddr.Flags
	infiniBandOnly bool
}{
	{C.REACHWIRE_HAS_INTERFACE_ID, ibaddr.FlagInterfaceID, true},
	{C.REACHWIRE_HAS_SUBNET16, ibaddr.FlagSubnet16, true},
	{C.REACHWIRE_HAS_SUBNET64, ibaddr.FlagSubnet64, true},
	{C.REACHWIRE_HAS_PATH_MTU, ibaddr.FlagPathMTU, false},
	{C.REACHWIRE_HAS_GID_INDEX, ibaddr.FlagGIDIndex, false},
	{C.REACHWIRE_HAS_PKEY, ibaddr.FlagPKey, false},
}

//export goParseAddress
func goParseAddress(packed *C.const_byte, length C.size_t, out *C.reachwire_address_t, message *C.char, size C.size_t) (status C.int) {
	defer enter().leave(&status)
	a, err := ibaddr.Parse(borrow(unsafe.Pointer(packed), length, maxPartBytes))
	if err != nil {
		return textAt(message, size).report(err)
	}
	*gidOf(out) = a.GID
	out.lid, out.flid, out.pkey = C.uint16_t(a.LID), C.uint16_t(a.FLID()), C.uint16_t(a.PKey)
	out.link_layer, out.path_mtu, out.gid_index = C.uint8_t(a.LinkLayer()), C.uint8_t(a.PathMTU), C.uint8_t(a.GIDIndex)
	ethernet := a.LinkLayer() == ibaddr.Ethernet
	if ethernet {
		out.roce_version, out.ip_version = C.uint8_t(a.RoCEVersion()), 4
		if a.Flags&ibaddr.FlagIPv6 != 0 {
			out.ip_version = 6
		}
	}
	for _, p := range addressParts {
		if a.Flags&p.flag != 0 && (!ethernet || !p.infiniBandOnly) {
			out.parts |= p.part
		}
	}
	return C.REACHWIRE_OK
}

func gidOf(a *C.reachwire_address_t) *ibaddr.GID { return (*ibaddr.GID)(unsafe.Pointer(&a.gid)) }

//export goPackAddress
func goPackAddress(in *C.reachwire_address_t, packed *C.uint8_t, capacity C.size_t, length *C.size_t) (status C.int) {
	defer enter().leave(&status)
	a, ok := addressFrom(in)
	if !ok {
		return C.REACHWIRE_ERR_ARGUMENT
	}
	if *length = C.size_t(a.Flags.Size()); *length > capacity {
		return C.REACHWIRE_ERR_SHORT_BUFFER
	}
	a.Append(borrow(unsafe.Pointer(packed), capacity, maxPartBytes)[:0])
	return C.REACHWIRE_OK
}

// addressFrom refuses values that the packed form would lose.
func addressFrom(in *C.reachwire_address_t) (a ibaddr.Address, ok bool) {
	switch in.link_layer {
	case C.REACHWIRE_INFINIBAND:
		a, ok = infiniBandFrom(in)
	case C.REACHWIRE_ETHERNET:
		a, ok = roceFrom(in)
	}
	if in.pkey != 0 {
		a = a.WithPKey(ibaddr.PKey(in.pkey))
	}
	if in.path_mtu != 0 {
		a = a.WithPathMTU(ibaddr.MTU(in.path_mtu))
	}
	if in.gid_index != 0 {
		a.Flags |= ibaddr.FlagGIDIndex
	}
	a.PKey, a.PathMTU, a.GIDIndex = ibaddr.PKey(in.pkey), ibaddr.MTU(in.path_mtu), uint8(in.gid_index)
	unknown := in.parts
	for _, p := range addressParts {
		if in.parts&p.part != 0 && (in.link_layer == C.REACHWIRE_INFINIBAND || !p.infiniBandOnly) {
			a.Flags, unknown = a.Flags|p.flag, unknown&^p.part
		}
	}
	return a, ok && unknown == 0 && in.reserved == 0 && !a.Flags.HasBothSubnets()
}

func infiniBandFrom(in *C.reachwire_address_t) (ibaddr.Address, bool) {
	a := ibaddr.Address{LID: ibaddr.LID(in.lid), GID: *gidOf(in)}
	if a.GID.InterfaceID() != 0 {
		a.Flags |= ibaddr.FlagInterfaceID
	}
	prefix := a.GID.Prefix()
	switch {
	case in.parts&C.REACHWIRE_HAS_SUBNET64 != 0, prefix == 0, prefix == ibaddr.DefaultPrefix:
	case prefix.IsShortSiteLocal():
		a.Flags |= ibaddr.FlagSubnet16
	default:
		a.Flags |= ibaddr.FlagSubnet64
	}
	fits := in.parts&C.REACHWIRE_HAS_SUBNET16 == 0 || prefix.IsShortSiteLocal()
	return a, fits && in.roce_version == 0 && in.ip_version == 0
}

func roceFrom(in *C.reachwire_address_t) (ibaddr.Address, bool) {
	const highestVersion = 7 // that three bits hold
	a := ibaddr.NewRoCE(*gidOf(in), ibaddr.RoCEVersion(in.roce_version))
	switch in.ip_version {
	case 0:
	case 4:
		a.Flags &^= ibaddr.FlagIPv6
	case 6:
		a.Flags |= ibaddr.FlagIPv6
	default:
		return a, false
	}
	return a, in.roce_version <= highestVersion && in.lid == 0
}

// workers spares validation, which a guard does for every endpoint, from making garbage.
var workers = sync.Pool{New: func() any { return new(address.Address) }}

// release drops the pointers into the caller's memory, and keeps the room for entries.
func release(worker *address.Address) {
	clear(worker.Entries[:cap(worker.Entries)])
	worker.Name = nil
	workers.Put(worker)
}

func validate(worker *address.Address, packed *C.const_byte, length C.size_t) error {
	if err := worker.Unpack(borrow(unsafe.Pointer(packed), length, maxWorkerBytes), address.Format{}); err != nil {
		return err
	}
	return wireup.ValidateWorker(worker)
}

//export goMeasureWorker
func goMeasureWorker(packed *C.const_byte, readable C.size_t, length *C.size_t, message *C.char, size C.size_t) (status C.int) {
	defer enter().leave(&status)
	worker := workers.Get().(*address.Address)
	defer release(worker)
	err := validate(worker, packed, readable)
	if err == nil {
		*length = C.size_t(worker.Size)
	} else if cut, ok := errs.As[*address.ParseError](err); ok && cut.Problem == "" {
		err = failure{C.REACHWIRE_ERR_SHORT_BUFFER, err}
	}
	return textAt(message, size).report(err)
}

//export goWorkerEntries
func goWorkerEntries(packed *C.const_byte, length C.size_t, out *C.reachwire_entry_t, capacity C.size_t, count *C.size_t,
	message *C.char, size C.size_t,
) (status C.int) {
	defer enter().leave(&status)
	worker := workers.Get().(*address.Address)
	defer release(worker)
	err := validate(worker, packed, length)
	if err != nil || count == nil {
		return textAt(message, size).report(err)
	}
	if *count = C.size_t(len(worker.Entries)); *count > capacity {
		return C.REACHWIRE_ERR_SHORT_BUFFER
	}
	entries := unsafe.Slice(out, len(worker.Entries))
	for i := range entries {
		entry := &worker.Entries[i]
		entries[i].transport, entries[i].md_index = C.uint32_t(wireup.TransportOf(entry)), C.uint32_t(entry.MD)
		point(&entries[i].peer.device_address, &entries[i].peer.device_length, entry.DeviceAddress)
		point(&entries[i].peer.iface_address, &entries[i].peer.iface_length, entry.IfaceAddress)
	}
	return C.REACHWIRE_OK
}

// point stores a pointer to the caller's own bytes. It stores a number, since the
// write barrier would hand the uninitialised old value to the garbage collector.
func point(start *unsafe.Pointer, length *C.size_t, part []byte) {
	var at uintptr
	if len(part) > 0 {
		at = uintptr(unsafe.Pointer(&part[0]))
	}
	*(*uintptr)(unsafe.Pointer(start)), *length = at, C.size_t(len(part))
}
