package wireup

import (
	"math"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// memoryLatency is 10 ns for each unit of the mean NUMA distance from a PCI
// device to the process's CPUs, so 100 ns even where all is local. UCX 1.14
// counts only the excess over a local distance, twice, and only for RDMA.
func (a *assessor) memoryLatency(r *Resource, can capability) float64 {
	const local, perUnit = 10, 10e-9
	if r.SystemDevice == NoSystemDevice || !can.has(servesHost) || (!a.rules.MeanMemoryDistance && r.Port == nil) {
		return 0
	}
	nodes := a.Host.NUMA
	a.assume(r.Port != nil && a.rdmaPorts > 1 && len(nodes) != 1 && (nodes.IsUnknown() || r.pci.NUMANode.IsUnknown()),
		r, "that all adapters are equally near the process")
	a.assume(r.Port != nil && a.rdmaPorts > 1 && len(nodes) > 1 && !a.Host.Process.Affinity.IsKnown(),
		r, "that the process runs on the first NUMA node")
	own := slices.IndexFunc(nodes, func(node host.NUMANode) bool { return node.ID == r.pci.NUMANode.Or(0) })
	total, cpus := 0, 0
	for i, count := range a.cpusOfNode {
		if own >= 0 && i < len(nodes[own].Distances) && !r.pci.NUMANode.IsUnknown() {
			total, cpus = total+count*nodes[own].Distances[i], cpus+count
		}
	}
	if cpus == 0 {
		total, cpus = local, 1
	}
	if !a.rules.MeanMemoryDistance {
		return (float64(total)/float64(cpus) - local) * 2 * perUnit
	}
	return float64(total) / float64(cpus) * perUnit
}

type distance struct{ latency, bandwidth float64 }

// gpuDistance is from a resource to the GPU whose context is current.
func (a *assessor) gpuDistance(r *Resource) distance {
	if a.cuda.current == NoGPU || !a.hasCUDACopy() {
		return distance{0, math.Inf(1)}
	}
	d, shown := a.distanceFrom(a.cuda.current, r)
	a.assume(!shown && r.Port != nil && a.rdmaPorts > 1, r, "that the adapter is next to the GPU")
	return d
}

// distanceFrom takes a GPU and a resource to be neighbours if the facts do not show the way.
func (w *Worker) distanceFrom(number int, r *Resource) (d distance, shown bool) {
	near, gpu := distance{0, math.Inf(1)}, w.cuda.all[number]
	if r.SystemDevice == NoSystemDevice || r.pci == &gpu.PCI {
		return near, true
	}
	var proximity host.Proximity
	if r.Port != nil {
		proximity = proximityOf(gpu, r.Port.Adapter)
	} else {
		proximity = proximityOf(gpu, &host.Device{PCI: *r.pci})
	}
	if proximity == host.SameNUMANode && !w.rules.NodeDistance {
		proximity = host.AcrossNUMA
	}
	level := slices.Index([]host.Proximity{host.HostBridge, host.SameNUMANode, host.AcrossNUMA}, proximity)
	if level < 0 {
		return near, proximity != ""
	}
	// Where only nvidia-smi shows the way, each side is taken to be behind a root port alone.
	hops := max(strings.Count(gpu.PCI.Path.Or(""), "/"), 2) + max(strings.Count(r.pci.Path.Or(""), "/"), 2)
	bandwidth := w.settings.distanceBandwidth[level]
	if bandwidth < 0 {
		across := 220.0
		if !w.rules.DistanceSettings && w.Host.CPU.Vendor.Is("AMD") {
			across = 5100 // what ucx.conf sets in later releases
		}
		bandwidth = [...]float64{min(3500, 19200/float64(hops)), 17000, across}[level] * mib
	}
	return distance{max(w.latencyAt(proximity), 0), bandwidth}, true
}

// proximityOf says what lies between a GPU and an adapter, by the PCI tree or
// else by nvidia-smi. It is empty if neither shows it.
func proximityOf(gpu *host.GPU, adapter *host.Device) host.Proximity {
	rootA, portA := rootOf(&gpu.PCI)
	rootB, portB := rootOf(&adapter.PCI)
	switch {
	case rootA == "" || rootB == "":
		return gpu.Proximity[adapter.Name]
	case rootA == rootB && portA != "" && portA == portB:
		return host.SomeBridges
	case rootA == rootB:
		return host.HostBridge
	case gpu.PCI.NUMANode.IsKnown() && gpu.PCI.NUMANode == adapter.PCI.NUMANode:
		return host.SameNUMANode
	}
	return host.AcrossNUMA
}

// rootOf returns the root complex and the root port above a PCI function.
func rootOf(pci *host.PCI) (root, port string) {
	root, below, _ := strings.Cut(pci.Path.Or(""), "/")
	port, _, _ = strings.Cut(below, "/")
	return root, port
}

// latencyAt returns UCX's latency for a distance.
func (w *Worker) latencyAt(proximity host.Proximity) float64 {
	if i := slices.Index([]host.Proximity{host.HostBridge, host.SameNUMANode, host.AcrossNUMA}, proximity); i >= 0 {
		return w.settings.distanceLatency[i]
	}
	return 0
}
