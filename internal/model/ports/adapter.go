package ports

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
)

const mellanoxPCIVendor = 0x15b3

// partID returns the adapter's PCI device id, or 0 if it is not shown.
func partID(adapter *host.Device) uint32 {
	return adapter.PartID.Or(uint32(adapter.PCI.DeviceID.Or(0)))
}

// IsMlx4 reports whether an adapter is a ConnectX-3.
func IsMlx4(adapter *host.Device) bool {
	mellanox := adapter.PCI.VendorID.Or(mellanoxPCIVendor) == mellanoxPCIVendor
	return (mellanox && slices.Contains([]uint32{4099, 4100, 4103, 4104}, partID(adapter))) || strings.HasPrefix(adapter.Name, "mlx4")
}

// IsEFA reports whether an adapter is AWS's Elastic Fabric Adapter.
func IsEFA(adapter *host.Device) bool {
	return adapter.PCI.Driver.Is("efa") || strings.HasPrefix(adapter.Name, "efa") || strings.HasPrefix(adapter.Name, "rdmap")
}

// IsIWARP reports whether an adapter carries RDMA over TCP.
func IsIWARP(adapter *host.Device) bool { return strings.EqualFold(adapter.NodeType.Or(""), "RNIC") }
