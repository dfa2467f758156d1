package wireup

import (
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/adapters"
	"github.com/reachwire/reachwire/internal/ucxrelease"
)

// A card is a Mellanox adapter model that UCX knows.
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

// cardID returns a Mellanox adapter's PCI device id, and 0 for any other maker's.
// ConnectX-6 stands in for an mlx5 adapter whose model is not shown.
func cardID(adapter *host.Device) uint32 {
	const connectX6 = 4123
	switch adapters.Of(adapter).Family {
	case adapters.Mlx5:
		return adapters.PartID(adapter).Or(connectX6)
	case adapters.Mlx4:
		return adapters.PartID(adapter).Or(0)
	}
	return 0
}

// cardOf returns what the latest UCX knows about an adapter.
func cardOf(adapter *host.Device) card { return cards[cardID(adapter)] }

func (w *Worker) knowsCard(adapter *host.Device) bool {
	return ucxrelease.Knows(w.Version, ucxrelease.Card(cardID(adapter)))
}

// hasDC assumes what is usual: every mlx5 model has DC but ConnectX-4 Lx and 6 Lx, which are for Ethernet only.
func hasDC(adapter *host.Device) bool {
	id := cardID(adapter)
	return adapter.DC.Or(id != 4117 && id != 4118 && id != 4127)
}
