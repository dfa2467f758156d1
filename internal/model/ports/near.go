package ports

import (
	"github.com/reachwire/reachwire/host"
)

// GPUsNear returns the GPUs on a port's PCI switch or, if there are none, those on its NUMA node.
func (h *Host) GPUsNear(port *Port) []*host.GPU {
	gpus := h.GPUsOn(port)
	node, known := port.Adapter.PCI.NUMANode.Get()
	if gpus != nil || !known {
		return gpus
	}
	for i := range h.GPUs {
		if h.GPUs[i].PCI.NUMANode.Is(node) {
			gpus = append(gpus, &h.GPUs[i])
		}
	}
	return gpus
}
