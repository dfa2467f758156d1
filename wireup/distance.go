package wireup

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/reach"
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

// usableCPUs counts, for each NUMA node, the CPUs on which the process may run.
// Launchers bind their ranks, so one whose affinity is unknown is put on the first node.
func usableCPUs(h *host.Host) []int {
	counts := make([]int, len(h.NUMA))
	if len(counts) > 0 && !h.Process.Affinity.IsKnown() {
		counts[0] = 1
		return counts
	}
	allowed := cpuRanges(h.Process.Affinity.Or(""))
	for i, node := range h.NUMA {
		for _, own := range cpuRanges(node.CPUs.Or("")) {
			for _, some := range allowed {
				counts[i] += max(min(own.last, some.last)-max(own.first, some.first)+1, 0)
			}
		}
	}
	return counts
}

type cpuRange struct{ first, last int }

func cpuRanges(list host.CPUList) []cpuRange {
	const mostCPUs = 8192 // Linux's limit
	var ranges []cpuRange
	for item := range strings.SplitSeq(string(list), ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 16)
		last, errLast := strconv.ParseUint(to, 10, 16)
		if errFirst == nil && errLast == nil && len(ranges) < mostCPUs {
			ranges = append(ranges, cpuRange{int(first), int(last)})
		}
	}
	return ranges
}

type distance struct{ latency, bandwidth float64 }

// gpuDistance is from a resource to the GPU whose context is current.
func (a *assessor) gpuDistance(r *Resource) distance {
	near := distance{0, math.Inf(1)}
	if a.cuda.current == NoGPU || r.SystemDevice == NoSystemDevice || r.pci == &a.cuda.all[a.cuda.current].PCI ||
		!slices.ContainsFunc(a.Resources, func(r *Resource) bool { return r.Transport == reach.CUDACopy }) {
		return near
	}
	gpu, device := a.cuda.all[a.cuda.current], &host.Device{PCI: *r.pci}
	if r.Port != nil {
		device = r.Port.Adapter
	}
	proximity := proximityOf(gpu, device)
	if proximity == host.SameNUMANode && !a.rules.NodeDistance {
		proximity = host.AcrossNUMA
	}
	a.assume(proximity == "" && r.Port != nil && a.rdmaPorts > 1, r, "that the adapter is next to the GPU")
	level := slices.Index([]host.Proximity{host.HostBridge, host.SameNUMANode, host.AcrossNUMA}, proximity)
	if level < 0 {
		return near
	}
	// Where only nvidia-smi shows the way, each side is taken to be behind a root port alone.
	hops := max(strings.Count(gpu.PCI.Path.Or(""), "/"), 2) + max(strings.Count(r.pci.Path.Or(""), "/"), 2)
	bandwidth := a.settings.distanceBandwidth[level]
	if bandwidth < 0 {
		across := 220.0
		if !a.rules.DistanceSettings && a.Host.CPU.Vendor.Is("AMD") {
			across = 5100 // what ucx.conf sets in later releases
		}
		bandwidth = [...]float64{min(3500, 19200/float64(hops)), 17000, across}[level] * mib
	}
	return distance{max(a.latencyAt(proximity), 0), bandwidth}
}

// proximityOf says what lies between a GPU and an adapter, by the PCI tree or
// else by nvidia-smi. It is empty if neither shows it.
func proximityOf(gpu *host.GPU, adapter *host.Device) host.Proximity {
	a, b := strings.Split(gpu.PCI.Path.Or(""), "/"), strings.Split(adapter.PCI.Path.Or(""), "/")
	switch {
	case a[0] == "" || b[0] == "":
		return gpu.Proximity[adapter.Name]
	case a[0] == b[0] && len(a) > 1 && len(b) > 1 && a[1] == b[1]:
		return host.SomeBridges
	case a[0] == b[0]:
		return host.HostBridge
	case gpu.PCI.NUMANode.IsKnown() && gpu.PCI.NUMANode == adapter.PCI.NUMANode:
		return host.SameNUMANode
	}
	return host.AcrossNUMA
}

// latencyAt returns UCX's latency for a distance.
func (w *Worker) latencyAt(proximity host.Proximity) float64 {
	if i := slices.Index([]host.Proximity{host.HostBridge, host.SameNUMANode, host.AcrossNUMA}, proximity); i >= 0 {
		return w.settings.distanceLatency[i]
	}
	return 0
}
