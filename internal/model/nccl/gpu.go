package nccl

import (
	"cmp"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
)

// A GPU is one rank of the job.
type GPU struct {
	*host.GPU
	// Adapters are the devices that it receives on. Its channels take them in turn.
	Adapters []Adapter

	place place
	// peers are the GPUs that NCCL takes for one node with it, itself included.
	peers []*GPU
	// sending and receiving hold its path to and from each device.
	sending, receiving map[*Device]path
}

// An Adapter is a device, as one GPU reaches it.
type Adapter struct {
	*Device
	Distance Distance
	// GPUDirect says that the adapter writes to the GPU's memory, and not by way of the host's.
	GPUDirect bool
}

type path struct {
	distance Distance
	// bandwidth is in GB/s.
	bandwidth float64
	// relay is the GPU that a path of [ThroughGPU] goes through.
	relay *GPU
}

// compare puts the faster path first, and of two as fast the nearer.
func (p path) compare(other path) int {
	return cmp.Or(cmp.Compare(other.bandwidth, p.bandwidth), cmp.Compare(p.distance, other.distance))
}

// best returns the members that have the best path.
func best[T any](members []T, pathOf func(T) path) []T {
	top := pathOf(slices.MinFunc(members, func(a, b T) int { return pathOf(a).compare(pathOf(b)) }))
	return group.Where(members, func(member T) bool { return pathOf(member).compare(top) == 0 })
}

// maxGPUs is the most that NCCL takes on one host.
const maxGPUs = 32

// placeGPUs gives each GPU its adapters, if the facts show how far each is from each device.
func (n *Node) placeGPUs() {
	var gpus []*GPU
	for _, facts := range n.visibleGPUs() {
		gpu := &GPU{GPU: facts, place: placeOf(&facts.PCI), sending: map[*Device]path{}, receiving: map[*Device]path{}}
		for _, device := range n.Devices {
			direct, known := n.pathOverPCI(gpu, device)
			if !known {
				return
			}
			gpu.sending[device], gpu.receiving[device] = direct, direct
		}
		gpus = append(gpus, gpu)
	}
	if n.GPUs = gpus[:min(len(gpus), maxGPUs)]; len(gpus) == 0 {
		return
	}
	n.sortDevices()
	n.findPeers()
	for _, device := range n.Devices {
		for _, gpu := range n.GPUs {
			n.relayIfBetter(gpu, device)
			if over := gpu.sending[device]; over.distance < ThroughCPU && !n.usesGPUDirect(gpu, device) {
				gpu.sending[device] = n.pathOverCPU(gpu, device)
				gpu.receiving[device] = gpu.sending[device]
			}
		}
	}
	for _, gpu := range n.GPUs {
		for _, device := range n.devicesOf(gpu) {
			gpu.Adapters = append(gpu.Adapters, Adapter{device, gpu.sending[device].distance, n.usesGPUDirect(gpu, device)})
		}
	}
}

// visibleGPUs reads CUDA_VISIBLE_DEVICES up to its first entry that names no GPU.
func (n *Node) visibleGPUs() (visible []*host.GPU) {
	for i := range n.Host.GPUs {
		if n.Host.GPUs[i].Vendor.Or("nvidia") == "nvidia" {
			visible = append(visible, &n.Host.GPUs[i])
		}
	}
	list, set := n.Env[VisibleDevices]
	if !set {
		return visible
	}
	all, visible := visible, nil
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		i := slices.IndexFunc(all, func(gpu *host.GPU) bool {
			return entry == strconv.Itoa(gpu.Index) || (strings.HasPrefix(entry, "GPU-") && strings.HasPrefix(gpu.UUID.Or(""), entry))
		})
		if i < 0 {
			break
		}
		visible = append(visible, all[i])
	}
	return group.Distinct(visible)
}

// HidesEveryGPU reports whether CUDA_VISIBLE_DEVICES begins with what names no GPU on any host, such as nothing or -1.
func (n *Node) HidesEveryGPU() bool {
	list, set := n.Env[VisibleDevices]
	list = strings.TrimSpace(list)
	return set && strings.IndexAny(list, "0123456789") != 0 && !strings.HasPrefix(list, "GPU-") && !strings.HasPrefix(list, "MIG-")
}

// sortDevices puts the devices in the order of NCCL's topology, which meets the first GPU's NUMA node first.
func (n *Node) sortDevices() {
	if slices.ContainsFunc(n.Devices, func(d *Device) bool { return !d.place.known }) {
		return
	}
	nodes := append([]int{n.GPUs[0].place.numa}, group.Map(n.NICs, func(nic *NIC) int { return nic.Adapter.PCI.NUMANode.Or(-1) })...)
	slices.SortStableFunc(n.Devices, func(a, b *Device) int {
		return cmp.Or(slices.Index(nodes, a.place.numa)-slices.Index(nodes, b.place.numa), a.place.compare(b.place))
	})
}

// findPeers splits the GPUs where NCCL finds the network faster than the link between sockets.
// It then takes each part for a node of its own, which knows nothing of the other's GPUs.
func (n *Node) findPeers() {
	prefersNet := func(gpu *GPU) bool {
		return slices.ContainsFunc(n.Devices, func(d *Device) bool {
			return gpu.sending[d].distance <= SomeBridges && gpu.sending[d].bandwidth > n.socketBandwidth(gpu)
		})
	}
	// The devices tell the sockets apart where the facts have only nvidia-smi's distances.
	apart := func(gpu, other *GPU) bool {
		return slices.ContainsFunc(n.Devices, func(d *Device) bool {
			return gpu.sending[d].distance <= SomeBridges && other.sending[d].distance == AcrossNUMA
		})
	}
	part := map[*GPU]int{}
	for i, gpu := range n.GPUs {
		part[gpu] = i
		for _, other := range n.GPUs[:i] {
			if !n.settings.netInside || n.hasNVLink(gpu, other) || !apart(gpu, other) || !prefersNet(gpu) || !prefersNet(other) {
				part[gpu] = min(part[gpu], part[other])
			}
		}
	}
	for _, peers := range group.By(n.GPUs, func(gpu *GPU) int { return part[gpu] }) {
		for _, gpu := range peers {
			gpu.peers = peers
		}
	}
}

// IsSplit reports whether some of the host's GPUs talk to each other over the network.
func (n *Node) IsSplit() bool { return len(n.GPUs) > 0 && len(n.GPUs[0].peers) < len(n.GPUs) }

var proximities = map[host.Proximity]Distance{
	host.OneBridge: OneBridge, host.SomeBridges: SomeBridges, host.HostBridge: ThroughCPU, host.SameNUMANode: ThroughCPU, host.AcrossNUMA: AcrossNUMA,
}

func (n *Node) pathOverPCI(gpu *GPU, device *Device) (path, bool) {
	adapter := device.NICs[0].Adapter
	distance, known := proximities[gpu.Proximity[adapter.Name]]
	switch {
	case gpu.place.known && device.place.known:
		distance, known = max(gpu.place.distance(device.place), OneBridge), true
	case gpu.place.known && adapter.PCI.Address.IsAbsent():
		distance, known = ThroughCPU, true
	}
	bandwidth := min(device.bandwidth(), linkBandwidth(&gpu.PCI))
	switch {
	case distance == AcrossNUMA:
		bandwidth = min(bandwidth, n.socketBandwidth(gpu))
	case distance == ThroughCPU && n.Host.CPU.Model.Is("Grace") && n.Version >= directOverC2C:
		distance, bandwidth = ThroughGrace, device.bandwidth()
	}
	return path{distance: distance, bandwidth: bandwidth}, known
}

// pathOverCPU is the way through host memory, which data takes without GPUDirect.
func (n *Node) pathOverCPU(gpu *GPU, device *Device) path {
	over := gpu.receiving[device]
	over.distance = max(over.distance, ThroughCPU)
	return over
}

// socketBandwidth is what NCCL reckons that the link between NUMA nodes carries, in GB/s.
// The facts do not have the processor's generation, which is taken to be the GPU's.
func (n *Node) socketBandwidth(gpu *GPU) float64 {
	switch vendor := n.Host.CPU.Vendor.Or("Intel"); {
	case vendor == "AMD" && n.Version >= knowsZen3:
		return 24
	case vendor == "AMD":
		return 16
	case vendor != "Intel":
		return 6
	case gpu.PCI.MaxLinkSpeed.Or(32) >= 32:
		return 22
	}
	return 10
}

// HasGPUDirect says whether the host's drivers let an adapter reach GPU memory.
func (n *Node) HasGPUDirect() host.Fact[bool] {
	drivers := n.Host.GPUDirect
	switch {
	case drivers.PeerMemory.Is(true), n.settings.dmaBuf && drivers.DMABuf.Is(true):
		return host.Known(true)
	case drivers.PeerMemory.IsUnknown(), n.settings.dmaBuf && drivers.DMABuf.IsUnknown():
		return host.Fact[bool]{}
	}
	return host.Known(false)
}

func (n *Node) usesGPUDirect(gpu *GPU, device *Device) bool {
	over := gpu.sending[device]
	if over.relay != nil {
		over = over.relay.sending[device]
	}
	return n.HasGPUDirect().Or(true) && over.distance <= n.settings.gdrLevel
}

// devicesOf gives ncclTopoGetLocalNet's answer for each channel. GPUs that are as near to some devices share them out.
func (n *Node) devicesOf(gpu *GPU) []*Device {
	near := best(n.Devices, func(d *Device) path { return gpu.sending[d] })
	sharers := len(gpu.peersNear(near[0]))
	start := max(gpu.Index, 0)
	if spreadsByLocalGPUs <= n.Version && n.Version < spreadsByIndex {
		start %= sharers
	}
	// Among 2, 4 or 8 devices the bits of the start are mirrored, which spreads neighbours over cards.
	if count := uint(len(near)); bits.OnesCount(count) == 1 {
		start = int(bits.Reverse(uint(start)) >> (bits.LeadingZeros(count) + 1))
	}
	own := make([]*Device, (len(near)+sharers-1)/sharers)
	for channel := range own {
		own[channel] = near[(start+channel)%len(near)]
	}
	return own
}

func (gpu *GPU) peersNear(device *Device) []*GPU {
	return best(gpu.peers, func(peer *GPU) path { return peer.receiving[device] })
}

// ownerOf returns the nearest of a GPU's peers that has a device on its earliest channel, or nil.
func (n *Node) ownerOf(device *Device, among *GPU) (owner *GPU) {
	earliest := len(n.Devices)
	for _, gpu := range among.peersNear(device) {
		if channel := slices.Index(n.devicesOf(gpu), device); channel >= 0 && channel < earliest {
			owner, earliest = gpu, channel
		}
	}
	return owner
}

// relayFor returns the GPU through which another can send on a device (PXN), or nil.
func (n *Node) relayFor(gpu *GPU, device *Device) *GPU {
	if n.settings.pxnDisabled {
		return nil
	}
	owner := n.ownerOf(device, gpu)
	if owner == nil || owner.sending[device].distance > ThroughGrace || (owner != gpu && !n.hasNVLink(gpu, owner)) ||
		(n.Version >= relayNeedsDirect && !n.usesGPUDirect(owner, device)) {
		return nil
	}
	return owner
}

func (n *Node) relayIfBetter(gpu *GPU, device *Device) {
	own := gpu.sending[device]
	if relay := n.relayFor(gpu, device); relay != nil && relay != gpu {
		if relayed := relay.sending[device].bandwidth; relayed > own.bandwidth || own.distance > ThroughGPU {
			gpu.sending[device] = path{ThroughGPU, relayed, relay}
		}
	}
}

// onPCIeAlone matches the models that are sold without NVLink, or with a bridge for two.
var onPCIeAlone = regexp.MustCompile(`(?i)PCIe|RTX|GeForce|Quadro|\b(NVL|T4|L4|L20|L40S?|A2|A10G?|A16|A30|A40)\b`)

func (n *Node) hasNVLink(gpu, other *GPU) bool {
	if gpu.NVLinks != nil {
		return !n.settings.noNVLink && gpu.NVLinks[strconv.Itoa(other.Index)] > 0
	}
	return !n.settings.noNVLink && !onPCIeAlone.MatchString(gpu.Model.Or(""))
}
