//go:build linux && cgo

package main

// #include "core.h"
import "C"

import (
	"cmp"
	"math"
	"unsafe"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/wire"
)

const notShown = -1

var portRoles = map[ports.Role]C.uint8_t{
	ports.Compute: C.REACHWIRE_PORT_COMPUTE, ports.Storage: C.REACHWIRE_PORT_STORAGE, ports.Management: C.REACHWIRE_PORT_MANAGEMENT,
	ports.Internal: C.REACHWIRE_PORT_INTERNAL, ports.Unused: C.REACHWIRE_PORT_UNUSED,
}

// portOf describes an RDMA end, which may be known by its address alone.
func portOf(end wire.End) C.reachwire_port_t {
	out := C.reachwire_port_t{
		gid_index: notShown, pkey_index: notShown, numa_node: notShown,
		pkey: C.uint16_t(end.PKey), lid: C.uint16_t(end.LID), link_layer: C.uint8_t(end.LinkLayer), roce_version: C.uint8_t(end.RoCE), mtu: C.uint8_t(end.MTU),
	}
	*(*ibaddr.GID)(unsafe.Pointer(&out.gid)) = end.GID
	port := end.Port
	if port == nil {
		return out
	}
	writeText(out.adapter[:], port.Adapter.Name)
	writeText(out.netdev[:], cmp.Or(end.Netdev, port.Netdev()))
	out.number, out.gid_index, out.mtu = C.uint32_t(port.Facts.Number), C.int32_t(end.GIDIndex), C.uint8_t(port.MTU)
	if end.Doubts&ports.AssumedMTU != 0 {
		out.mtu = 0
	}
	if port.Doubts&ports.AssumedPKey == 0 {
		out.pkey_index = C.int32_t(port.PKeyIndex(end.PKey))
	}
	out.megabits, out.numa_node = C.uint32_t(math.Round(1000*port.Facts.Rate.Or(0))), C.int32_t(port.Adapter.PCI.NUMANode.Or(notShown))
	out.role = portRoles[end.Host.Purpose(port).Role]
	for _, gpu := range end.Host.GPUsNear(port) {
		if address, shown := gpu.PCI.Address.Get(); shown && int(out.gpu_count) < len(out.gpus) {
			writeText(out.gpus[out.gpu_count][:], address)
			out.gpu_count++
		}
	}
	return out
}
