package wireup

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/adapters"
)

// NoGPU is, alone in [Options.GPUs], a process that has no CUDA context when it starts UCX.
const NoGPU = -1

// ParseGPUs reads a value for [Options.GPUs]: a list such as 3,0, or none.
func ParseGPUs(list string) ([]int, error) {
	if strings.EqualFold(strings.TrimSpace(list), "none") {
		return []int{NoGPU}, nil
	}
	var gpus []int
	for item := range strings.SplitSeq(list, ",") {
		number, err := strconv.ParseUint(strings.TrimSpace(item), 10, 16)
		if err != nil {
			return nil, fmt.Errorf("%q is not a list of GPU numbers such as 3,0, or none", list)
		}
		gpus = append(gpus, int(number))
	}
	return gpus, nil
}

const visibleDevices = "CUDA_VISIBLE_DEVICES"

// A cudaProcess is what a process has done with CUDA when it starts UCX. GPUs have the machine's numbers.
type cudaProcess struct {
	all []*host.GPU
	// visible is in the order of CUDA's ordinals.
	visible, contexts []int
	// current is NoGPU if no context is current.
	current int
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

func (w *Worker) startCUDA(contexts []int) error {
	c := cudaProcess{all: gpusOf(w.Host, "nvidia"), current: NoGPU}
	list, masked := w.Env[visibleDevices]
	if masked {
		var err error
		if c.visible, err = visibleGPUs(list, c.all); errors.Is(err, errNoUUIDs) {
			w.Ignored, masked = append(w.Ignored, IgnoredSetting{visibleDevices, err.Error(), true}), false
		} else if err != nil {
			return &SettingError{visibleDevices, list, err}
		}
	}
	for i := 0; !masked && i < len(c.all); i++ {
		c.visible = append(c.visible, i)
	}
	switch {
	case len(contexts) == 0:
		c.contexts = c.visible
	case !slices.Equal(contexts, []int{NoGPU}):
		c.contexts, c.current = slices.Clone(contexts), contexts[0]
	}
	for _, gpu := range c.contexts {
		if gpu < 0 || gpu >= len(c.all) {
			return fmt.Errorf("there is no GPU %d: the host's facts show %d NVIDIA GPUs", gpu, len(c.all))
		}
		if !slices.Contains(c.visible, gpu) {
			return fmt.Errorf("GPU %d is hidden by %s=%s; give the machine's number of a visible GPU, not its CUDA ordinal", gpu, visibleDevices, list)
		}
	}
	w.cuda = c
	return nil
}

var errNoUUIDs = errors.New("names GPUs by UUIDs that the host's facts do not show, so all are taken for visible")

// visibleGPUs reads CUDA_VISIBLE_DEVICES as CUDA does: up to the first item that names no GPU.
func visibleGPUs(list string, all []*host.GPU) ([]int, error) {
	var visible []int
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		gpu, err := strconv.Atoi(item)
		if strings.HasPrefix(item, "GPU-") || strings.HasPrefix(item, "MIG-") {
			// The start of a UUID is enough.
			gpu, err = slices.IndexFunc(all, func(g *host.GPU) bool { return strings.HasPrefix(g.UUID.Or(""), item) }), nil
			if gpu < 0 && (item[0] == 'M' || slices.ContainsFunc(all, func(g *host.GPU) bool { return !g.UUID.IsKnown() })) {
				return nil, errNoUUIDs
			}
		}
		if err != nil || gpu < 0 || gpu >= len(all) {
			break
		}
		if slices.Contains(visible, gpu) {
			return nil, fmt.Errorf("it names GPU %d twice", gpu)
		}
		visible = append(visible, gpu)
	}
	return visible, nil
}

// functionOf names a GPU's PCI function. One that is not shown is taken to be its own.
func (c *cudaProcess) functionOf(gpu int) string {
	return c.all[gpu].PCI.Address.Or("GPU " + strconv.Itoa(gpu))
}

// nameOf returns UCX's name for a visible GPU, which counts among the visible ones.
func (c *cudaProcess) nameOf(gpu int) string {
	return "cuda" + strconv.Itoa(slices.Index(c.visible, gpu))
}

// hasPeerMemory reports whether UCX finds a kernel module that registers CUDA
// memory on an adapter. It takes one to be there unless a fact says otherwise.
func (w *Worker) hasPeerMemory(adapter *host.Device) bool {
	direct := w.Host.GPUDirect
	onEFA := adapters.Of(adapter).Family == adapters.EFA && direct.EFAPeerMemory.Or(direct.PeerMemory.IsUnknown())
	return w.settings.gpuDirect != no && (direct.PeerMemory.Or(true) || onEFA)
}

// hasDMABuf reports whether CUDA can export memory as dma-buf, and the adapter register it.
func (w *Worker) hasDMABuf(adapter *host.Device) bool {
	return w.settings.gpuDirect != no && w.Host.GPUDirect.DMABuf.Or(true) && adapters.Of(adapter).DMABuf.Is(true)
}

// surelyRegisters reports whether facts, and not only their absence, show that a resource registers CUDA memory.
func (w *Worker) surelyRegisters(r *Resource) bool {
	if r.Port == nil {
		return true
	}
	direct, adapter := w.Host.GPUDirect, r.Port.Adapter
	return direct.PeerMemory.Is(true) || (direct.EFAPeerMemory.Is(true) && adapters.Of(adapter).Family == adapters.EFA) ||
		(direct.DMABuf.Is(true) && w.hasDMABuf(adapter) && w.settings.cudaDMABuf != no)
}

// VisibleGPUs returns the machine's numbers of the NVIDIA GPUs that the process sees, in the order of CUDA's ordinals.
func (w *Worker) VisibleGPUs() []int { return slices.Clone(w.cuda.visible) }
