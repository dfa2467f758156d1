package wireup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/reach"
)

// A gdaPairing is a GPU that drives an adapter.
type gdaPairing struct {
	ordinal int
	doubts  Doubt
}

// gpusOf returns a vendor's GPUs. One without a vendor comes from nvidia-smi.
func gpusOf(h *host.Host, vendor string) []*host.GPU {
	var gpus []*host.GPU
	for i := range h.GPUs {
		if h.GPUs[i].Vendor.Or("nvidia") == vendor {
			gpus = append(gpus, &h.GPUs[i])
		}
	}
	return gpus
}

func (w *Worker) usesGPU(ordinal int) bool {
	return len(w.gpus) == 0 || slices.Contains(w.gpus, ordinal)
}

// pairGPUs returns, for each adapter, the GPUs that get an rc_gda device on it.
func (o *opener) pairGPUs(adapters [][]*Port) [][]gdaPairing {
	pairs := make([][]gdaPairing, len(adapters))
	shown := false
	for _, resource := range o.Host.UCX.Resources {
		var ordinal int
		var port string
		if n, _ := fmt.Sscanf(resource.Device, "cuda%d-%s", &ordinal, &port); n == 2 && resource.Transport == "rc_gda" {
			if i := slices.IndexFunc(adapters, func(ports []*Port) bool { return ports[0].Name == port }); i >= 0 {
				pairs[i], shown = append(pairs[i], gdaPairing{ordinal: ordinal}), true
			}
		}
	}
	if shown || o.whyNoGDA() != "" {
		return pairs
	}

	var doubts Doubt
	direct := o.Host.GPUDirect
	if !o.listed(reach.RCGDA, "").Is(true) && (!direct.PeerMappingOverride.Is(true) || (!direct.DMABuf.Is(true) && !direct.PeerMemory.Is(true))) {
		doubts = DoubtActive
	}
	gpus := gpusOf(o.Host, "nvidia")
	order, taken := make([]int, len(adapters)), make([]int, len(adapters))
	for i := range order {
		order[i] = i
	}
	for ordinal, gpu := range gpus {
		latency := func(i int) float64 { return o.latencyAt(proximityOf(gpu, adapters[i][0].Adapter)) }
		sortLikeUCX(order, func(a, b int) int {
			return cmp.Or(cmp.Compare(latency(a), latency(b)), cmp.Compare(taken[a], taken[b]))
		})
		for rank, i := range order {
			if o.Version < 1_21_00 && latency(i) > o.settings.gdaMaxLatency || o.Version >= 1_21_00 && rank >= o.adaptersPerGPU(len(adapters), len(gpus)) {
				break
			}
			taken[i]++
			adapter, own := adapters[i][0].Adapter, doubts
			if proximityOf(gpu, adapter) == "" && len(adapters) > 1 {
				own |= DoubtActive
			}
			if o.drivesAsMlx5(adapter) && o.hasDEVX(adapter) && !adapter.Accessible.Is(false) {
				pairs[i] = append(pairs[i], gdaPairing{ordinal, own})
			}
		}
	}
	return pairs
}

// adaptersPerGPU is 0 in UCX 1.22.0 where there are fewer adapters than GPUs.
func (o *opener) adaptersPerGPU(adapters, gpus int) int {
	if o.Version < 1_22_00 {
		return o.settings.gdaAdaptersPerGPU.or(1)
	}
	return o.settings.gdaAdaptersPerGPU.or(adapters / gpus)
}

// whyNoGDA names a known fact that rules out rc_gda on the whole host.
func (o *opener) whyNoGDA() string {
	direct := o.Host.GPUDirect
	switch {
	case o.Version < 1_20_00:
		return fmt.Sprintf("UCX %v has no rc_gda; it came with 1.20", o.Version)
	case !o.hasModule("ib_mlx5_gda"):
		return "this UCX was built without rc_gda"
	case direct.PeerMappingOverride.Is(false):
		return "the NVIDIA driver runs without the option PeerMappingOverride=1"
	case direct.PeerMemory.Is(false) && (direct.DMABuf.Is(false) || o.settings.gdaDMABuf == no):
		return "neither nvidia_peermem nor dma-buf is available"
	case o.listed(reach.RCGDA, "").Is(false):
		return "ucx_info -d shows no rc_gda device"
	}
	return ""
}

func (o *opener) noteGPUsWithoutGDA() {
	gpus := gpusOf(o.Host, "nvidia")
	for ordinal := range gpus {
		if !o.usesGPU(ordinal) || slices.ContainsFunc(o.Resources, func(r *Resource) bool { return r.Transport == reach.RCGDA && r.GPU == ordinal }) {
			continue
		}
		skip := Skip{Device: fmt.Sprintf("cuda%d", ordinal), Cause: NoGDASupport, Why: o.whyNoGDA()}
		offered := slices.IndexFunc(o.offered, func(r offer) bool { return strings.HasPrefix(r.device, skip.Device+"-") })
		switch {
		case offered >= 0 && !o.Allows(reach.RCGDA):
			skip.Cause, skip.Why = ByTransports, "UCX_TLS="+o.Env["UCX_TLS"]+" does not include rc_gda"
		case offered >= 0:
			skip.Cause, skip.Why = ByDeviceList, "UCX_NET_DEVICES does not name its device "+o.offered[offered].device
		case skip.Why != "":
		case o.Version >= 1_22_00 && o.adaptersPerGPU(len(o.Host.Devices), len(gpus)) == 0:
			skip.Why = fmt.Sprintf("with %d adapters for %d GPUs, UCX gives each GPU none unless UCX_IB_GDA_MAX_HCA_PER_GPU is set", len(o.Host.Devices), len(gpus))
		default:
			skip.Why = "its nearest adapter is not an mlx5 one with DEVX"
		}
		o.Skipped = append(o.Skipped, skip)
	}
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
