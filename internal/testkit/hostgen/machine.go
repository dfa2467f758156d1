package hostgen

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
)

// buildShape fills the host with the hardware of its shape.
func (b *builder) buildShape() {
	l, h := layouts[b.Shape], b.host
	h.Product, h.CPU.Vendor, h.IOMMU, h.Bridges = host.Known(l.product), host.Known(l.cpuVendor), host.Known(host.IOMMUPassthrough), host.List[host.Bridge]{}
	if l.cpuModel != "" {
		h.CPU.Model = host.Known(l.cpuModel)
	}
	cores := func(first, count int) host.Fact[host.CPUList] {
		return host.Known(host.CPUList(fmt.Sprintf("%d-%d", first, first+count-1)))
	}
	h.NUMA[0].CPUs, h.NUMA[1].CPUs = cores(0, l.coresPerNode), cores(l.coresPerNode, l.coresPerNode)
	h.Process.Affinity, h.Process.Memlock, h.Process.MemlockExempt = cores(0, 2*l.coresPerNode), host.Absent[uint64](), host.Known(false)
	h.CUDA.Env, h.NCCL.Env, h.NCCL.Conf = map[string]string{}, map[string]string{}, map[string]string{}

	b.addShapeManagement()
	counts := map[Role]int{}
	for position, f := range l.functions {
		b.addFunction(f, position, counts[f.role])
		counts[f.role]++
	}
	b.addShapeGPUs(l)
	b.addCounters(l)
	for _, name := range append([]string{"all"}, netdevNames(h)...) {
		h.Sysctls["net/ipv4/conf/"+name+"/accept_local"] = "0"
		h.Sysctls["net/ipv4/conf/"+name+"/ignore_routes_with_linkdown"] = "0"
	}
}

// addCounters gives each port a few of its driver's error counters, all at 0. A virtual function lacks the link's.
func (b *builder) addCounters(l layout) {
	b.host.Health = &host.Health{Uptime: host.Known(86400.0)}
	for _, f := range l.functions {
		zero := host.Count(0)
		port := host.PortHealth{
			Number: 1, Counters: host.Counters{"symbol_error": zero, "link_downed": zero, "port_rcv_errors": zero},
			DriverCounters: host.Counters{"packet_seq_err": zero, "req_transport_retries_exceeded": zero},
		}
		switch f.model {
		case efa:
			port.Counters, port.DriverCounters = nil, host.Counters{"rx_drops": zero, "unresponsive_remote_events": zero}
		case connectX7VF:
			port.Counters = host.Counters{"symbol_error": {}, "link_downed": {}, "port_rcv_errors": {}}
		}
		b.host.Health.Devices = append(b.host.Health.Devices, host.DeviceHealth{Name: f.name, QueuePairs: &host.QueuePairs{}, Ports: host.List[host.PortHealth]{port}})
	}
}

func netdevNames(h *host.Host) (names []string) {
	for _, netdev := range h.Netdevs {
		names = append(names, netdev.Name)
	}
	return names
}

const bond = "bond0"

// addShapeManagement adds the interface with the default route, unless that is an RDMA port's own.
func (b *builder) addShapeManagement() {
	virtual := host.PCI{Address: host.Absent[string]()}
	switch members := len(b.Ports(Management)); {
	case members > 1:
		netdev := b.addManagement(bond, members*managementRate*1000, virtual)
		netdev.Kind, netdev.BondPorts, netdev.BondMode = host.Known("bond"), host.Known(members), host.Known("802.3ad")
	case members == 1:
	case b.Shape == PodWithVFs:
		netdev := b.addManagement("eth0", 10_000, virtual)
		netdev.Kind, netdev.Parent = host.Known("veth"), host.Known("if41")
		process := &b.host.Process
		process.NetNS, process.IPCNS, process.PIDNS = host.Known[host.NamespaceID](4026534101), host.Known[host.NamespaceID](4026534102), host.Known[host.NamespaceID](4026534103)
		b.host.Pod = host.Known(host.Pod{Name: b.host.Name.Or(""), Namespace: "training", Node: fmt.Sprintf("dgx%05d", b.index)})
	case b.Shape == EFAInstance:
		b.addManagement("enp71s0", 100_000, at(0, 0, "44:00.0 45:00.0 46:00.0 47:00.0").pci(amazon, 0xec20, "ena"))
	default:
		b.addManagement("eno1", 1000, at(1, 0, "e0:03.1 e1:00.0").pci(0x14e4, 0x165f, "tg3"))
	}
}

const (
	mellanox, amazon, nvidia = 0x15b3, 0x1d0f, 0x10de
	// managementRate is in Gb/s.
	managementRate = 100
)

func (s slot) pci(vendor, device uint16, driver string) host.PCI {
	return newPCI(path.Base(s.path), s.path, vendor, device, driver, s.node)
}

// addFunction adds the device at a position of the layout. It is the nth of its role.
func (b *builder) addFunction(f function, position, nth int) {
	device := b.newDevice(f.name, f.model, position, f.pci(mellanox, f.id, "mlx5_core"))
	port := &device.Ports[0]
	if previous := len(b.host.Devices) - 1; previous >= 0 && path.Dir(b.host.Devices[previous].PCI.Path.Or("")) == path.Dir(f.path) {
		device.SysImageGUID = b.host.Devices[previous].SysImageGUID
	}
	switch {
	case f.model == efa:
		makeEFA(&device)
	case f.role == Compute:
		b.cableRail(&device, nth)
	case f.role == Internal:
		cableInfiniBand(port, ibaddr.DefaultPrefix, 1+nth, 1)
		port.ActiveMTU, port.Speed, port.Width = host.Known(ibaddr.MTU512), host.Known(host.HDR), host.Known(2)
	case f.role == Management:
		b.cableManagement(port, f.netdev, device.PCI)
	case f.role == Unused:
		b.leaveUnplugged(port, f.netdev, device.PCI)
	case f.netdev == "":
		// Like most storage subnets it keeps the default prefix: only its manager tells it from the rails'.
		const managerLID = 3
		cableInfiniBand(port, ibaddr.DefaultPrefix, managerLID+1+b.index*len(b.Ports(Storage))+nth, managerLID)
	default:
		cableRoCE(port, b.addEthernet(f.netdev, netip.PrefixFrom(ipv4(172, 20+nth, firstHost+b.index), 16), 9000, int(f.rate)*1000, device.PCI))
	}
	b.host.Devices = append(b.host.Devices, device)
}

// makeEFA sets what the efa driver reports, which is the same for every device but for its GID.
func makeEFA(device *host.Device) {
	port, no, noGUID := &device.Ports[0], host.Known(false), host.Known[ibaddr.GUID](0)
	cableInfiniBand(port, ibaddr.DefaultPrefix, 0, 0)
	port.LinkLayer, port.LMC = host.Known(ibaddr.Unspecified), host.Known[uint8](1)
	device.NodeType, device.NodeGUID, device.SysImageGUID, device.BoardID = host.Known("unspecified"), noGUID, noGUID, host.Absent[string]()
	device.VendorOUI, device.PCI.VendorID, device.PCI.Driver = host.Known[uint32](amazon), host.Known[uint16](amazon), host.Known("efa")
	device.SRQ, device.DC, device.DEVX, device.TagMatching, device.DeviceMemory = no, no, no, no, host.Known[uint64](0)
}

func (b *builder) cableManagement(port *host.Port, name string, pci host.PCI) {
	setRate(port, managementRate)
	port.ActiveMTU = host.Known(ibaddr.MTU1024)
	if b.host.Netdev(bond) == nil {
		cableRoCE(port, b.addManagement(name, managementRate*1000, pci))
		return
	}
	// The members are on two cards, so no hardware LAG forms, and each port has the bond's GIDs.
	member := b.addNetdev(name, "ether", b.host.Netdev(bond).MAC.Or(""), 1500)
	member.Speed, member.PCI, member.Master, member.BondLinkUp = host.Known(managementRate*1000), pci, host.Known(bond), host.Known(true)
	member.IPv4, member.IPv6 = host.List[netip.Prefix]{}, host.List[netip.Prefix]{}
	cableRoCE(port, b.host.Netdev(bond))
	port.Netdev = host.Known(name)
}

// leaveUnplugged gives a port the placeholder rate and the default GIDs of an mlx5 port with an empty cage.
func (b *builder) leaveUnplugged(port *host.Port, name string, pci host.PCI) {
	port.State, port.PhysState = host.Known(host.PortDown), host.Known(host.PhysDisabled)
	if name == "" {
		cableInfiniBand(port, ibaddr.DefaultPrefix, 0xffff, 0)
		setRate(port, 10)
		return
	}
	mac, linkLocal := b.nextMAC()
	netdev := b.addNetdev(name, "ether", mac, 1500)
	netdev.Up, netdev.Running, netdev.PCI = host.Known(false), host.Known(false), pci
	netdev.IPv4, netdev.IPv6 = host.List[netip.Prefix]{}, host.List[netip.Prefix]{}
	cableRoCE(port, &host.Netdev{Name: name, IPv6: host.List[netip.Prefix]{only(linkLocal)}})
	setRate(port, 40)
	port.ActiveMTU = host.Known(ibaddr.MTU1024)
}

func (b *builder) addShapeGPUs(l layout) {
	b.setGPUSupport()
	b.host.GPUDirect.EFAPeerMemory = host.Known(b.Shape == EFAInstance)
	if b.Shape == EFAInstance {
		b.host.GPUDirect.PeerMemory, b.host.UCX.Modules = host.Known(false), append(b.host.UCX.Modules, "ib_efa")
	}
	for index, s := range l.gpus {
		b.host.NCCL.Version = host.Known("2.27.7")
		gpu := host.GPU{
			Index: index, Vendor: host.Known("nvidia"), Model: host.Known(l.gpuModel), PCI: s.pci(nvidia, l.gpuID, "nvidia"),
			UUID: host.Known("GPU-" + uuid(fmt.Sprint(b.index, "/", index))), ComputeMajor: host.Known(l.computeMajor),
			NVLinkDomain: host.Absent[string](), Proximity: map[string]host.Proximity{}, NVLinks: map[string]int{},
		}
		if b.Shape == GB200 {
			const traysPerRack = 18
			gpu.NVLinkDomain = host.Known(uuid(fmt.Sprint("rack", b.index/traysPerRack)) + ".32766")
		}
		for other := range l.gpus {
			if other != index {
				gpu.NVLinks[strconv.Itoa(other)] = 18
			}
		}
		for _, f := range l.functions {
			gpu.Proximity[f.name] = proximity(s, f.slot)
		}
		b.host.GPUs = append(b.host.GPUs, gpu)
	}
}

func uuid(seed string) string {
	id := sha256.Sum256([]byte(seed))
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
}

// proximity is what nvidia-smi topo -m shows for two slots. A path starts with root bus, root port and switch.
func proximity(a, b slot) host.Proximity {
	x, y := strings.Split(a.path, "/"), strings.Split(b.path, "/")
	switch {
	case a.node != b.node:
		return host.AcrossNUMA
	case x[0] != y[0]:
		return host.SameNUMANode
	case !slices.Equal(x[:3], y[:3]):
		return host.HostBridge
	case len(x) == len(y):
		return host.OneBridge
	}
	return host.SomeBridges
}
