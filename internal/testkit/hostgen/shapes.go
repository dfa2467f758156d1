package hostgen

import (
	"fmt"
	"strings"
)

// A Shape is a machine as its vendor builds it. The zero Shape is none: every port is a rail.
type Shape string

// The shapes. PCI addresses and port uses follow the vendors' user guides and published listings.
const (
	// DGXH100 has 8 GPUs, each on a PCI switch with its rail. Two dual-port cards each give an
	// InfiniBand port to a storage subnet, and an Ethernet port to the management bond.
	DGXH100 Shape = "dgx-h100"
	// HGXB200 has 8 GPUs and rails, and four InfiniBand functions that manage its NVSwitches.
	// Two BlueField-3 share GPUs' PCI switches, each with one port in use: storage and management.
	HGXB200 Shape = "hgx-b200"
	// GB200 is a compute tray of an NVL72 rack. Its 4 GPUs share no PCI switch with its 4 rails.
	// Two BlueField-3 each give a port to the management bond, and one to storage.
	GB200 Shape = "gb200"
	// EFAInstance is AWS's p5.48xlarge: 8 GPUs with four EFA devices each. It ignores the Network.
	EFAInstance Shape = "efa"
	// PodWithVFs has 4 GPUs of a DGX H100, and a virtual function of each one's rail.
	PodWithVFs Shape = "pod"
	// DualPortCPU has no GPU, and one ConnectX-6 whose second port has no cable.
	DualPortCPU Shape = "cpu"
)

// Shapes returns all shapes.
func Shapes() []Shape { return []Shape{DGXH100, HGXB200, GB200, EFAInstance, PodWithVFs, DualPortCPU} }

// A Role is what a port was cabled for.
type Role string

// The roles.
const (
	Compute    Role = "compute"
	Storage    Role = "storage"
	Management Role = "management"
	// Internal ports are on a subnet inside the machine.
	Internal Role = "internal"
	Unused   Role = "unused"
)

// A model is a kind of adapter. rate is in Gb/s, and pcieSpeed in GT/s.
type model struct {
	id              uint16
	board, firmware string
	rate            float64
	pcieSpeed       float64
	pcieWidth       int
}

var (
	connectX7      = model{0x1021, "MT_0000000838", "28.43.1014", 400, 32, 16}
	connectX7Dual  = model{0x1021, "MT_0000000834", "28.43.1014", 200, 32, 16}
	connectX7VF    = model{0x101e, "MT_0000000838", "28.43.1014", 400, 0, 0}
	connectX6Dual  = model{0x101b, "MT_0000000225", "20.43.1014", 200, 16, 16}
	blueField3     = model{0xa2dc, "MT_0000000884", "32.43.1014", 200, 32, 16}
	nvSwitchBridge = model{0x1021, "MT_0000001121", "28.43.1014", 100, 16, 2}
	efa            = model{0xefa1, "", "0.0.0.0", 100, 16, 8}
)

// A slot is a place in the PCI tree: its path below /sys/devices, and its NUMA node.
type slot struct {
	path string
	node int
}

// at returns the slot at the end of a chain of BUS:SLOT.FUNCTION that starts on a root bus.
func at(node, domain int, chain string, values ...any) slot {
	hops := strings.Fields(fmt.Sprintf(chain, values...))
	path := fmt.Sprintf("pci%04x:%s", domain, hops[0][:2])
	for _, hop := range hops {
		path += fmt.Sprintf("/%04x:%s", domain, hop)
	}
	return slot{path, node}
}

// onSwitch returns the slot of a function on the two-socket server's PCI switch at that bus.
func onSwitch(upstream, port, bus, number int) slot {
	return at(upstream/0x80, 0, "%02x:01.0 %02x:00.0 %02x:%02x.0 %02x:00.%d", upstream-1, upstream, upstream+1, port, bus, number)
}

// A function is one RDMA device, with its one port.
type function struct {
	name string
	model
	slot
	role Role
	// netdev names the interface of an Ethernet port that is no rail.
	netdev string
}

// A layout is the hardware of a shape.
type layout struct {
	product, cpuVendor, cpuModel string
	coresPerNode                 int
	gpuModel                     string
	gpuID                        uint16
	computeMajor                 int
	gpus                         []slot
	functions                    []function
}

func (l *layout) add(m model, s slot, role Role, netdev string) {
	l.functions = append(l.functions, function{fmt.Sprintf("mlx5_%d", len(l.functions)), m, s, role, netdev})
}

var layouts = map[Shape]layout{
	DGXH100: dgxH100(), HGXB200: hgxB200(), GB200: gb200(), EFAInstance: p5(), PodWithVFs: pod(), DualPortCPU: dualPortCPU(),
}

// dgxSwitches holds the bus of each GPU's PCI switch, which is part of its ConnectX-7.
var dgxSwitches = []int{0x16, 0x3e, 0x4d, 0x5c, 0x98, 0xbe, 0xcc, 0xda}

func dgxH100() layout {
	l := layout{product: "DGXH100", cpuVendor: "Intel", coresPerNode: 56, gpuModel: "NVIDIA H100 80GB HBM3", gpuID: 0x2330, computeMajor: 9}
	storageAfter := map[int]int{0x16: 0x27, 0x98: 0xa8}
	for _, bus := range dgxSwitches {
		l.add(connectX7, onSwitch(bus, 0, bus+2, 0), Compute, "")
		l.gpus = append(l.gpus, at(bus/0x80, 0, "%02x:01.0 %02x:00.0 %02x:02.0 %02x:00.0 %02x:00.0 %02x:00.0", bus-1, bus, bus+1, bus+3, bus+4, bus+5))
		if card, has := storageAfter[bus]; has {
			l.add(connectX7Dual, onSwitch(card, 0, card+2, 0), Storage, "")
			l.add(connectX7Dual, onSwitch(card, 0, card+2, 1), Management, fmt.Sprintf("enp%ds0f1np1", card+2))
		}
	}
	return l
}

func hgxB200() layout {
	l := layout{product: "PowerEdge XE9680L", cpuVendor: "Intel", coresPerNode: 56, gpuModel: "NVIDIA B200", gpuID: 0x2901, computeMajor: 10}
	for _, s := range []struct {
		bus, gpu, rail, dpu int
		dpuRole             Role
	}{
		{0x16, 0x1b, 0x18, 0, ""}, {0x38, 0x3c, 0x3a, 0, ""}, {0x49, 0x4b, 0x4d, 0, ""}, {0x5a, 0x5c, 0x5d, 0x5f, Storage},
		{0x98, 0x9a, 0x9b, 0, ""}, {0xb8, 0xbb, 0xba, 0xbc, Management}, {0xc8, 0xcd, 0xca, 0, ""}, {0xd8, 0xdc, 0xdb, 0, ""},
	} {
		if s.bus == 0x98 {
			for number := range 4 {
				l.add(nvSwitchBridge, at(1, 0, "80:01.0 81:00.%d", number), Internal, "")
			}
		}
		onPort := func(bus, number int) slot { return onSwitch(s.bus, bus-s.bus-2, bus, number) }
		l.gpus = append(l.gpus, onPort(s.gpu, 0))
		l.add(connectX7, onPort(s.rail, 0), Compute, "")
		if s.dpu != 0 {
			l.add(blueField3, onPort(s.dpu, 0), Unused, fmt.Sprintf("enp%ds0f0np0", s.dpu))
			l.add(blueField3, onPort(s.dpu, 1), s.dpuRole, fmt.Sprintf("enp%ds0f1np1", s.dpu))
		}
	}
	return l
}

func gb200() layout {
	l := layout{product: "GB200 NVL", cpuVendor: "Nvidia", cpuModel: "Grace", coresPerNode: 72, gpuModel: "NVIDIA GB200", gpuID: 0x2941, computeMajor: 10}
	for node := range 2 {
		// Each root port of a Grace CPU has a PCI domain of its own.
		first := 0x10 * node
		card := func(domain, number int) slot {
			return at(node, first+domain, "00:00.0 01:00.0 02:00.0 03:00.%d", number)
		}
		l.add(connectX7, card(0, 0), Compute, "")
		l.add(connectX7, card(2, 0), Compute, "")
		l.add(blueField3, card(6, 0), Management, fmt.Sprintf("enP%dp3s0f0np0", first+6))
		l.add(blueField3, card(6, 1), Storage, fmt.Sprintf("enP%dp3s0f1np1", first+6))
		l.gpus = append(l.gpus, at(node, first+8, "00:00.0 01:00.0"), at(node, first+9, "00:00.0 01:00.0"))
	}
	return l
}

func p5() layout {
	l := layout{product: "p5.48xlarge", cpuVendor: "AMD", coresPerNode: 96, gpuModel: "NVIDIA H100 80GB HBM3", gpuID: 0x2330, computeMajor: 9}
	for gpu := range 8 {
		root := 0x44 + 0x11*gpu
		onPort := func(port int) slot {
			return at(gpu/4, 0, "%02x:00.0 %02x:00.0 %02x:01.%d %02x:00.0", root, root+1, root+2, port, root+11+port)
		}
		for port := range 4 {
			l.functions = append(l.functions, function{fmt.Sprintf("rdmap%ds0", root+11+port), efa, onPort(port), Compute, ""})
		}
		l.gpus = append(l.gpus, onPort(4))
	}
	return l
}

func pod() layout {
	l := dgxH100()
	physical := len(l.functions)
	l.gpus, l.functions = l.gpus[:4], nil
	for i, bus := range dgxSwitches[:4] {
		// The functions of the node have the lower numbers, and other namespaces.
		l.functions = append(l.functions, function{fmt.Sprintf("mlx5_%d", physical+i), connectX7VF, onSwitch(bus, 0, bus+2, 1), Compute, ""})
	}
	return l
}

func dualPortCPU() layout {
	l := layout{product: "PowerEdge C6525", cpuVendor: "AMD", coresPerNode: 64}
	l.add(connectX6Dual, at(0, 0, "20:03.1 21:00.0"), Compute, "")
	l.add(connectX6Dual, at(0, 0, "20:03.1 21:00.1"), Unused, "")
	return l
}
