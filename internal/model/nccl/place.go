package nccl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// A Distance is what lies between two devices, nearest first.
type Distance int

// The distances.
const (
	nowhere Distance = iota
	sameCard
	OneBridge
	SomeBridges
	// ThroughGrace is by way of a Grace CPU, which has NVLink to the GPU.
	ThroughGrace
	// ThroughGPU is over NVLink to another GPU, and from there to its adapter.
	ThroughGPU
	ThroughCPU
	AcrossNUMA
)

var distanceNames = []string{"LOC", "PORT", "PIX", "PXB", "P2C", "PXN", "PHB", "SYS"}

// String returns NCCL's name for the distance.
func (d Distance) String() string { return distanceNames[d] }

// A place is where NCCL's topology has a device: below a NUMA node and some PCIe switches.
type place struct {
	known bool
	numa  int
	// switches are the addresses of their upstream ports, from the CPU down.
	switches []string
	address  string
}

func placeOf(pci *host.PCI) place {
	p := place{numa: pci.NUMANode.Or(-1), address: pci.Address.Or(""), known: pci.Path.IsKnown()}
	// After the root complex, each switch is two steps: the port above it, and its own upstream port.
	steps := strings.Split(pci.Path.Or(""), "/")
	for i := len(steps) - 3; i > 0 && len(steps[i]) == len(p.address); i -= 2 {
		p.switches = append(p.switches, steps[i])
	}
	slices.Reverse(p.switches)
	return p
}

// cardOf returns the place of an adapter's card. NCCL takes all functions of a bus for one card.
func (s *settings) cardOf(adapter *host.Device) place {
	p := placeOf(&adapter.PCI)
	if slot, _, ok := strings.Cut(p.address, "."); ok && s.mergesVFs && len(slot) > 2 {
		p.address = slot[:len(slot)-2] + "00.0"
	} else if ok {
		p.address = slot + ".0"
	}
	return p
}

// shared returns how many switches are above both places.
func (p place) shared(other place) int {
	count := 0
	for count < min(len(p.switches), len(other.switches)) && p.switches[count] == other.switches[count] {
		count++
	}
	return count
}

func (p place) distance(other place) Distance {
	switch shared := p.shared(other); {
	case p.address == other.address && p.address != "":
		return sameCard
	case !p.known || !other.known || p.numa != other.numa:
		return AcrossNUMA
	case shared == 0:
		return ThroughCPU
	case shared == len(p.switches) && shared == len(other.switches):
		return OneBridge
	}
	return SomeBridges
}

// compare orders the places of one NUMA node as a walk of the PCI tree meets them.
func (p place) compare(other place) int {
	return slices.Compare(append(slices.Clip(p.switches), p.address), append(slices.Clip(other.switches), other.address))
}

// linkBandwidth is what NCCL reckons that a PCIe link carries, in GB/s. A link that is not shown is taken for no limit.
func linkBandwidth(pci *host.PCI) float64 {
	const unlimited, perLaneAndTransfer = 1000, 0.09375
	speed, width := pci.MaxLinkSpeed.Or(pci.LinkSpeed.Or(0)), pci.MaxLinkWidth.Or(pci.LinkWidth.Or(0))
	if speed < 8 {
		speed *= 0.8 // the first two generations lose a fifth to their encoding
	}
	return cmp.Or(speed*float64(width)*perLaneAndTransfer, unlimited)
}
