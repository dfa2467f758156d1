package capture

import (
	"path"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/read/tree"
)

var pciAddress = pattern(`^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)

// pciOf reads the PCI function behind the directory of an adapter or an interface.
func pciOf(home tree.Node) host.PCI {
	if strings.HasPrefix(home.Path(), "sys/devices/virtual/") {
		return host.PCI{Address: host.Absent[string]()}
	}
	device := home.At("device")
	// Sub-functions and virtio devices hang below their function.
	for _, node := range []tree.Node{device, home} {
		for ; node.Exists(); node = node.At("..") {
			if pciAddress().MatchString(path.Base(node.Path())) {
				return readPCI(node)
			}
		}
	}
	if device.IsDir() && home.Link("device") == "" {
		// The capture was copied with its links followed.
		return readPCI(device)
	}
	if address := path.Base(home.Link("device")); pciAddress().MatchString(address) {
		return host.PCI{Address: host.Known(address)}
	}
	if device.Exists() {
		return host.PCI{Address: host.Absent[string]()}
	}
	return host.PCI{}
}

func readPCI(dir tree.Node) host.PCI {
	pci := host.PCI{
		VendorID:     number[uint16](dir.Text("vendor")),
		DeviceID:     number[uint16](dir.Text("device")),
		LinkSpeed:    quantity(dir.Text("current_link_speed")),
		MaxLinkSpeed: quantity(dir.Text("max_link_speed")),
		LinkWidth:    linkWidth(dir.Text("current_link_width")),
		MaxLinkWidth: linkWidth(dir.Text("max_link_width")),
	}
	uevent := dir.Text("uevent")
	if address := path.Base(dir.Path()); pciAddress().MatchString(address) {
		pci.Address = host.Known(address)
	} else {
		pci.Address = word(field(uevent, "PCI_SLOT_NAME", "="))
	}
	if below, ok := strings.CutPrefix(dir.Path(), "sys/devices/"); ok {
		pci.Path = host.Known(below)
	}
	if pci.Driver = word(field(uevent, "DRIVER", "=")); dir.Link("driver") != "" {
		pci.Driver = host.Known(path.Base(dir.Link("driver")))
	}
	node := dir.Text("numa_node")
	if pci.NUMANode = number[int](node); node == "-1" {
		pci.NUMANode = host.Absent[int]()
	}
	if dir.Link("physfn") != "" || slices.Contains(virtualFunctions[pci.VendorID.Or(0)], pci.DeviceID.Or(0)) {
		pci.VirtualFunction = host.Known(true)
	} else if dir.At("sriov_totalvfs").Exists() || dir.At("config").Exists() {
		pci.VirtualFunction = host.Known(false)
	}
	return pci
}

// virtualFunctions holds their device ids, by vendor. In a virtual machine nothing else shows what they are.
var virtualFunctions = map[uint16][]uint16{
	0x15b3: {0x1002, 0x1004, 0x1012, 0x1014, 0x1016, 0x1018, 0x101a, 0x101c, 0x101e, 0xa2d3},
	0x8086: {0x1889, 0x37cd},
	0x14e4: {0x1806, 0x1807, 0x1809, 0x1819},
}

// linkWidth knows that a function with no link of its own shows 0, 63 or 255.
func linkWidth(text string) host.Fact[int] {
	const widest = 32
	width := number[int](text)
	if lanes, ok := width.Get(); ok && (lanes == 0 || lanes > widest) {
		return host.Absent[int]()
	}
	return width
}

// gpuVendor names the maker of a PCI function that is an accelerator, and of no other.
func gpuVendor(vendor uint16, class uint32) string {
	const display, otherDisplay, accelerator = 0x03, 0x0380, 0x12
	switch base := class >> 16; {
	case vendor == 0x10de && base == display:
		return "nvidia"
	case vendor == 0x1002 && (base == display || base == accelerator):
		return "amd"
	case vendor == 0x8086 && class>>8 == otherDisplay:
		return "intel"
	case vendor == 0x1da3 && base == accelerator:
		return "habana"
	}
	return ""
}

// computeMajors is keyed by the high byte of NVIDIA's PCI device id, which names the chip.
var computeMajors = map[uint16]int{0x15: 6, 0x1d: 7, 0x1e: 7, 0x20: 8, 0x22: 8, 0x23: 9, 0x24: 8, 0x25: 8, 0x26: 8, 0x27: 8, 0x28: 8, 0x29: 10, 0x31: 10}

// readGPUs also reports whether it could tell what each PCI function is.
func readGPUs(sys, proc tree.Node) (gpus host.List[host.GPU], sawEveryFunction bool) {
	bus, driver := sys.At("bus/pci/devices"), proc.At("driver/nvidia/gpus")
	// NVIDIA's driver lists the GPUs that NVML counts: in a container, only its own.
	driven, functions := driver.Names(), bus.Names()
	sawEveryFunction = functions != nil
	addresses := slices.Concat(functions, driven)
	slices.Sort(addresses)
	for _, address := range slices.Compact(addresses) {
		dir := bus.At(address)
		class, classKnown := number[uint32](dir.Text("class")).Get()
		maker, makerKnown := number[uint16](dir.Text("vendor")).Get()
		sawEveryFunction = sawEveryFunction && classKnown && makerKnown
		vendor := gpuVendor(maker, class)
		if slices.Contains(driven, address) {
			vendor = "nvidia"
		} else if vendor == "" || vendor == "nvidia" && len(driven) > 0 {
			continue
		}
		gpu := host.GPU{Index: len(gpus), Vendor: host.Known(vendor), PCI: readPCI(dir)}
		if gpu.PCI.Driver.Is("vfio-pci") {
			continue
		}
		gpu.PCI.Address = host.Known(address)
		information := driver.Text(address + "/information")
		gpu.Model = word(field(information, "Model", ":"))
		// The driver prints question marks until it has started the GPU.
		if id := field(information, "GPU UUID", ":"); !strings.Contains(id, "?") {
			gpu.UUID = word(id)
		}
		if major, ok := computeMajors[gpu.PCI.DeviceID.Or(0)>>8]; ok && vendor == "nvidia" {
			gpu.ComputeMajor = host.Known(major)
		}
		gpus = append(gpus, gpu)
	}
	return gpus, sawEveryFunction
}

var peerMappingOverride = pattern(`(?i)\bPeerMappingOverride=(0x)?0*1\b`)

func readGPUDirect(sys, proc tree.Node, sampled bool) (g host.GPUDirect) {
	modules := longText(proc.At("modules"))
	loaded := func(name string) bool {
		return sys.At("module/"+name).Exists() || field(modules, name, " ") != ""
	}
	if loaded("nvidia_peermem") || loaded("nv_peer_mem") || sys.At("kernel/mm/memory_peers/nv_mem").Exists() {
		g.PeerMemory = host.Known(true)
	} else if modules != "" || !sampled && loaded("nvidia") {
		g.PeerMemory = host.Known(false)
	}
	if loaded("efa_nv_peermem") {
		g.EFAPeerMemory = host.Known(true)
	} else if loaded("efa") && (modules != "" || !sampled) {
		g.EFAPeerMemory = host.Known(false)
	}
	if version := proc.Text("driver/nvidia/version"); version != "" {
		g.DMABuf = host.Known(strings.Contains(version, "Open Kernel Module"))
	}
	if params := proc.Text("driver/nvidia/params"); params != "" {
		g.PeerMappingOverride = host.Known(peerMappingOverride().MatchString(params))
	}
	return g
}
