package wireup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/adapters"
	"github.com/reachwire/reachwire/internal/ucxrelease"
	"github.com/reachwire/reachwire/reach"
)

// A gdaPairing is a GPU that drives an adapter.
type gdaPairing struct {
	gpu    int
	doubts Doubt
}

// pairGPUs returns the visible GPUs that get an rc_gda device on each adapter, in CUDA's order.
func (o *opener) pairGPUs() map[*host.Device][]gdaPairing {
	if len(o.cuda.visible) == 0 || o.whyNoGDA() != "" {
		return o.listedPairings()
	}
	pairs := o.listedPairings()
	if len(pairs) == 0 {
		pairs = o.nearestPairings()
	}
	for adapter := range pairs {
		pairs[adapter] = slices.DeleteFunc(pairs[adapter], func(p gdaPairing) bool { return !slices.Contains(o.cuda.visible, p.gpu) })
		slices.SortFunc(pairs[adapter], func(a, b gdaPairing) int {
			return slices.Index(o.cuda.visible, a.gpu) - slices.Index(o.cuda.visible, b.gpu)
		})
	}
	return pairs
}

// listedPairings returns those that ucx_info -d showed, unless it saw other GPUs or this process can have none.
func (o *opener) listedPairings() map[*host.Device][]gdaPairing {
	pairs := map[*host.Device][]gdaPairing{}
	if _, masked := o.Host.CUDA.Env[visibleDevices]; masked || o.whyProcessHasNoGDA() != "" {
		return pairs
	}
	for _, resource := range o.Host.UCX.Resources {
		var gpu int
		var name string
		if n, _ := fmt.Sscanf(resource.Device, "cuda%d-%s", &gpu, &name); n == 2 && resource.Transport == "rc_gda" {
			if i := slices.IndexFunc(o.Ports, func(p *Port) bool { return p.Name == name }); i >= 0 {
				pairs[o.Ports[i].Adapter] = append(pairs[o.Ports[i].Adapter], gdaPairing{gpu: gpu})
			}
		}
	}
	return pairs
}

// nearestPairings follows uct_gdaki_dev_matrix_init. It looks at neither an adapter's make nor its speed.
func (o *opener) nearestPairings() map[*host.Device][]gdaPairing {
	var doubts Doubt
	direct := o.Host.GPUDirect
	if !o.listed(reach.RCGDA, "").Is(true) && (!direct.PeerMappingOverride.Is(true) || (!direct.DMABuf.Is(true) && !direct.PeerMemory.Is(true))) {
		doubts = DoubtActive
	}
	pairs, order := map[*host.Device][]gdaPairing{}, o.verbsAdapters()
	for _, gpu := range o.gpusSharingAdapters() {
		latency := func(adapter *host.Device) float64 { return o.latencyAt(proximityOf(o.cuda.all[gpu], adapter)) }
		sortLikeUCX(order, func(a, b *host.Device) int {
			return cmp.Or(cmp.Compare(latency(a), latency(b)), cmp.Compare(len(pairs[a]), len(pairs[b])))
		})
		for rank, adapter := range order {
			if o.rules.GDAByRank && rank >= o.adaptersPerGPU() || !o.rules.GDAByRank && latency(adapter) > o.settings.gdaMaxLatency {
				break
			}
			own := doubts
			if proximityOf(o.cuda.all[gpu], adapter) == "" && len(order) > 1 {
				own |= DoubtActive
			}
			pairs[adapter] = append(pairs[adapter], gdaPairing{gpu, own})
		}
	}
	return pairs
}

// verbsAdapters returns those that verbs lists.
func (o *opener) verbsAdapters() []*host.Device {
	var listed []*host.Device
	for _, port := range o.Ports {
		if adapter := port.Adapter; isListedByVerbs(adapter) && !slices.Contains(listed, adapter) {
			listed = append(listed, adapter)
		}
	}
	return listed
}

func isListedByVerbs(adapter *host.Device) bool {
	return !adapter.Accessible.Is(false) && !adapter.NoVerbs
}

// gpusSharingAdapters returns all GPUs, which UCX asks NVML for, or without NVML the visible ones.
func (o *opener) gpusSharingAdapters() []int {
	if o.Host.GPUDirect.NVML.Is(false) {
		return o.cuda.visible
	}
	all := make([]int, len(o.cuda.all))
	for i := range all {
		all[i] = i
	}
	return all
}

// adaptersPerGPU is 0 in UCX 1.22.0 where there are fewer adapters than GPUs.
func (o *opener) adaptersPerGPU() int {
	if !o.rules.GDASharesAdapters {
		return o.settings.gdaAdaptersPerGPU.or(1)
	}
	return o.settings.gdaAdaptersPerGPU.or(len(o.verbsAdapters()) / len(o.gpusSharingAdapters()))
}

// whyProcessHasNoGDA names what rules out rc_gda for this process, whatever the host has.
func (o *opener) whyProcessHasNoGDA() string {
	switch since := reach.Version(ucxrelease.Since(ucxrelease.Transport(reach.RCGDA.String()))); {
	case o.Version < since:
		return fmt.Sprintf("UCX %v has no rc_gda; it came with %v", o.Version, since)
	case len(o.cuda.all) > 0 && len(o.cuda.visible) == 0:
		return visibleDevices + "=" + o.Env[visibleDevices] + " hides every GPU"
	case len(o.cuda.all) > 0 && len(o.cuda.contexts) == 0 && o.rules.GDANeedsContext && !o.settings.gdaRetainContext:
		return "the process has no CUDA context when it starts UCX, and UCX_IB_GDA_RETAIN_INACTIVE_CTX is not y"
	case o.settings.gpuDirect == no:
		return "UCX_IB_GPU_DIRECT_RDMA=n turns it off"
	}
	return ""
}

// whyNoGDA names a known fact that rules out rc_gda on the whole host. UCX tries only the first adapter.
func (o *opener) whyNoGDA() string {
	if why := o.whyProcessHasNoGDA(); why != "" {
		return why
	}
	usable := slices.DeleteFunc(o.verbsAdapters(), func(a *host.Device) bool { return adapters.Of(a).IWARP })
	if len(usable) == 0 {
		return "the host has no adapter that UCX can open"
	}
	first, dmabuf := usable[0], o.settings.gdaDMABuf
	byDMABuf := o.rules.GDATakesDMABuf && dmabuf != no && o.hasDMABuf(first) && first.DEVX.Or(true)
	switch {
	case !o.hasModule("ib_mlx5_gda"):
		return o.whyNoModule("ib_mlx5_gda", "this UCX was built without rc_gda")
	case adapters.Of(first).Family != adapters.Mlx5:
		return "UCX tries rc_gda on the first adapter alone, and " + first.Name + " is not an mlx5 one"
	case o.Host.GPUDirect.PeerMappingOverride.Is(false):
		return "the NVIDIA driver runs without the option PeerMappingOverride=1"
	case !byDMABuf && dmabuf == yes:
		return "UCX_IB_GDA_DMABUF_ENABLE=y, and dma-buf is not available"
	case !byDMABuf && !o.hasPeerMemory(first):
		return "neither nvidia_peermem nor dma-buf is available"
	case !o.rules.GDANeedsContext && o.listed(reach.RCGDA, "").Is(false):
		// ucx_info has no CUDA context, so in later releases its silence shows nothing.
		return "ucx_info -d shows no rc_gda device"
	}
	return ""
}

func (o *opener) noteGPUsWithoutGDA() {
	gpus := o.cuda.contexts
	if len(gpus) == 0 {
		gpus = o.cuda.visible
	}
	for _, gpu := range gpus {
		if slices.ContainsFunc(o.Resources, func(r *Resource) bool { return r.Transport == reach.RCGDA && r.GPU == gpu }) {
			continue
		}
		skip := Skip{Device: o.cuda.nameOf(gpu), Cause: NoGDASupport, Why: o.whyNoGDA()}
		offered := slices.IndexFunc(o.offered, func(r offer) bool { return strings.HasPrefix(r.device, skip.Device+"-") })
		switch {
		case offered >= 0 && !o.Allows(reach.RCGDA):
			skip.Cause, skip.Why = ByTransports, "UCX_TLS="+o.Env["UCX_TLS"]+" does not include rc_gda"
		case offered >= 0:
			skip.Cause, skip.Why = ByDeviceList, "UCX_NET_DEVICES does not name its device "+o.offered[offered].device
		case skip.Why != "":
		case o.rules.GDASharesAdapters && o.adaptersPerGPU() == 0:
			skip.Why = fmt.Sprintf("with %d adapters for %d GPUs, UCX gives each GPU none unless UCX_IB_GDA_MAX_HCA_PER_GPU is set",
				len(o.verbsAdapters()), len(o.gpusSharingAdapters()))
		default:
			skip.Why = "UCX opens no adapter near it"
		}
		o.Skipped = append(o.Skipped, skip)
	}
}
