package wireup

import (
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/reach"
)

const (
	mellanoxPCIVendor = 0x15b3
	mellanoxOUI       = 0x02c9
)

// A card is an adapter model that UCX knows.
type card struct {
	priority  uint8
	mlx5      bool
	dcVersion uint8
}

// cards is keyed by PCI device id.
var cards = map[uint32]card{
	4099: {priority: 10}, 4103: {priority: 11},
	4113: {20, true, 1}, 4115: {30, true, 1}, 4116: {29, true, 1}, 4117: {28, true, 1}, 4118: {28, true, 1},
	4119: {38, true, 2}, 4120: {39, true, 2}, 4121: {40, true, 2}, 4122: {36, true, 2}, 4123: {50, true, 2},
	4124: {50, true, 2}, 4125: {60, true, 2}, 4126: {60, true, 2}, 4127: {45, true, 2}, 4129: {70, true, 2},
	4131: {80, true, 2}, 4133: {90, true, 2},
	0xa2d2: {37, true, 2}, 0xa2d3: {41, true, 2}, 0xa2d6: {61, true, 2}, 0xa2dc: {61, true, 2},
}

// cardKnownSince has the first release that knows a card. Earlier ones drive it through plain verbs.
var cardKnownSince = map[uint32]reach.Version{0xa2dc: 1_14_01, 4131: 1_18_00, 4133: 1_19_00}

// usualCard stands in for an mlx5 adapter whose model is not shown: ConnectX-6.
const usualCard = 4123

// partID returns the adapter's PCI device id, if it is shown and the vendor is not another than Mellanox.
func partID(adapter *host.Device) (uint32, bool) {
	if adapter.PCI.VendorID.Or(mellanoxPCIVendor) != mellanoxPCIVendor {
		return 0, true
	}
	if id, ok := adapter.PCI.DeviceID.Get(); ok {
		return uint32(id), true
	}
	return adapter.PartID.Get()
}

// cardOf returns what UCX knows about an adapter. It is zero for any other vendor's.
func cardOf(adapter *host.Device) card {
	id, shown := partID(adapter)
	if !shown && isProbablyMlx5(adapter) {
		id = usualCard
	}
	return cards[id]
}

// isProbablyMlx5 goes by the driver or the name. udev names InfiniBand adapters ibp..., nearly all of which are mlx5.
func isProbablyMlx5(adapter *host.Device) bool {
	return strings.HasPrefix(adapter.PCI.Driver.Or(adapter.Name), "mlx5") || strings.HasPrefix(adapter.Name, "ibp")
}

// hasDC assumes what is usual: every mlx5 model has DC but ConnectX-4 Lx and 6 Lx, which are for Ethernet only.
func hasDC(adapter *host.Device) bool {
	id, _ := partID(adapter)
	return adapter.DC.Or(id != 4117 && id != 4118 && id != 4127)
}
