// Package adapters knows what each maker's RDMA adapters can do, where a host's
// facts do not say. The entries come from the drivers in Linux and rdma-core.
package adapters

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// A Family is the adapters of one verbs driver, named as that is.
type Family string

// The families. Unknown is any other.
const (
	Unknown  Family = ""
	Mlx5     Family = "mlx5"
	Mlx4     Family = "mlx4"
	EFA      Family = "efa"
	IRDMA    Family = "irdma"
	BnxtRE   Family = "bnxt_re"
	Ionic    Family = "ionic"
	ERDMA    Family = "erdma"
	Cxgb4    Family = "cxgb4"
	MANA     Family = "mana"
	SoftRoCE Family = "rxe"
	SoftWARP Family = "siw"
)

// A Kind is what one adapter can do.
type Kind struct {
	Family Family
	// IWARP adapters connect only through rdmacm, and only to each other.
	IWARP bool
	// These say which queue pairs a process can create.
	RC, UD, SRD bool
	// Reads and Writes are the RDMA operations.
	Reads, Writes bool
	// Events says that a completion can wake a process up.
	Events bool
	// RoCEv2Only says that its GID table has no RoCE v1 entries.
	RoCEv2Only bool
	// SRQ says whether it has shared receive queues.
	SRQ host.Fact[bool]
	// DMABuf says whether it registers dma-buf. It is unknown where only recent kernels can.
	DMABuf host.Fact[bool]
}

// An entry has a family's marks, and how it differs from a plain verbs adapter.
type entry struct {
	family Family
	// vendors holds its PCI vendor id, and verbs' vendor_id if that is another.
	vendors []uint32
	// names holds how its PCI drivers' and devices' names begin.
	names []string

	iWARP, noUD, v2Only bool
	srq, dmabuf         host.Fact[bool]
}

var yes, no = host.Known(true), host.Known(false)

const mellanox, mellanoxOUI = 0x15b3, 0x02c9

var entries = []entry{
	{family: Mlx4, names: []string{"mlx4"}, srq: yes, dmabuf: no},
	{family: Mlx5, vendors: []uint32{mellanox, mellanoxOUI}, names: []string{"mlx5"}, srq: yes, dmabuf: yes},
	{family: EFA, vendors: []uint32{0x1d0f}, names: []string{"efa"}, srq: no, dmabuf: yes},
	{family: IRDMA, vendors: []uint32{0x8086}, names: []string{"irdma", "ice", "i40", "idpf"}, v2Only: true, srq: no},
	{family: BnxtRE, vendors: []uint32{0x14e4}, names: []string{"bnxt"}, srq: yes},
	{family: Ionic, vendors: []uint32{0x1dd8}, names: []string{"ionic"}, v2Only: true, srq: no, dmabuf: yes},
	{family: ERDMA, vendors: []uint32{0x1ded}, names: []string{"erdma"}, noUD: true, v2Only: true, srq: no, dmabuf: no},
	{family: Cxgb4, vendors: []uint32{0x1425}, names: []string{"cxgb4"}, iWARP: true, srq: yes, dmabuf: no},
	{family: MANA, vendors: []uint32{0x1414}, names: []string{"mana"}, noUD: true, v2Only: true, srq: no},
	{family: SoftRoCE, names: []string{"rxe"}, v2Only: true, srq: yes, dmabuf: no},
	{family: SoftWARP, names: []string{"siw"}, iWARP: true, srq: yes, dmabuf: no},
}

// Of returns what an adapter can do. Its own facts come before the table.
func Of(adapter *host.Device) Kind {
	e, part := entryOf(adapter), PartID(adapter).Or(0)
	k := Kind{Family: e.family, RC: true, Reads: true, Writes: true, Events: true, RoCEv2Only: e.v2Only, SRQ: e.srq, DMABuf: e.dmabuf}
	// udev names iWARP adapters iwp..., and the first Intel ones have nothing else.
	k.IWARP = e.iWARP || strings.HasPrefix(adapter.Name, "iwp") || strings.HasPrefix(adapter.Name, "i40iw")
	if nodeType, ok := adapter.NodeType.Get(); ok {
		k.IWARP = strings.EqualFold(nodeType, "RNIC")
	}
	k.UD = !k.IWARP && !e.noUD
	const firstEFA, efaWithoutWrites = 0xefa0, 0xefa1
	switch {
	case e.family == EFA:
		k.RC, k.SRD, k.Events = false, true, false
		k.Reads, k.Writes = part != firstEFA, part != firstEFA && part != efaWithoutWrites
	case e.family == IRDMA && adapter.PCI.Driver.Is("idpf"):
		// The third generation may have them, as its firmware decides.
		k.SRQ = host.Fact[bool]{}
	}
	if adapter.SRQ.IsKnown() {
		k.SRQ = adapter.SRQ
	}
	return k
}

// PartID returns the adapter's PCI device id, which verbs shows as vendor_part_id.
func PartID(adapter *host.Device) host.Fact[uint32] {
	if id, ok := adapter.PCI.DeviceID.Get(); ok {
		return host.Known(uint32(id))
	}
	return adapter.PartID
}

func entryOf(adapter *host.Device) *entry {
	family := familyOf(adapter)
	if family == Mlx5 && slices.Contains([]uint32{4099, 4100, 4103, 4104}, PartID(adapter).Or(0)) {
		family = Mlx4
	}
	for i := range entries {
		if entries[i].family == family {
			return &entries[i]
		}
	}
	return &entry{}
}

// familyOf goes by the surest mark that is shown.
func familyOf(adapter *host.Device) Family {
	// A software adapter may show the PCI function of the netdev below it, so its name comes first.
	for _, name := range [...]string{adapter.Name, adapter.PCI.Driver.Or("")} {
		for i := range entries {
			for _, prefix := range entries[i].names {
				if strings.HasPrefix(name, prefix) {
					return entries[i].family
				}
			}
		}
	}
	vendor := adapter.VendorOUI.Or(0)
	if id, ok := adapter.PCI.VendorID.Get(); ok {
		vendor = uint32(id)
	}
	for i := range entries {
		if slices.Contains(entries[i].vendors, vendor) {
			return entries[i].family
		}
	}
	switch part := PartID(adapter).Or(0); {
	case vendor != 0:
		return Unknown
	case strings.HasPrefix(adapter.Name, "rdmap"), part>>4 == 0xefa:
		return EFA
	case strings.HasPrefix(adapter.Name, "ibp"), part >= 4099 && part < 4200, part>>4 == 0xa2d:
		// Nearly all InfiniBand adapters are Mellanox's, and only those show a part id without a vendor.
		return Mlx5
	}
	return Unknown
}
