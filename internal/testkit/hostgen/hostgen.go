// Package hostgen builds healthy hosts of the usual kinds of cluster, with every
// fact that a snapshot of a real one has. Hosts of one [Cluster] are cabled to
// each other, and the same arguments always give the same host.
package hostgen

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
)

// The limits of a cluster. One InfiniBand subnet also ends at 49,150 ports.
const (
	MaxHosts = 32000
	MaxRails = 16
	MaxGPUs  = 16
)

// A Network is a way to join the hosts' adapters.
type Network uint8

const (
	// InfiniBand is one subnet with the default prefix and P_Key.
	InfiniBand Network = iota
	// InfiniBandRails has a subnet, with a prefix of its own, for each rail.
	InfiniBandRails
	// FlatRoCE has every port in 10.0.0.0/8, with the ARP settings and source rules that this needs.
	FlatRoCE
	// RoutedRoCE gives each port a /31, a route to its rail's 10.RAIL.0.0/16,
	// and a route to 10.0.0.0/8 for the other rails.
	RoutedRoCE
	// IsolatedRoCE is RoutedRoCE without the routes between rails.
	IsolatedRoCE
)

// A Cluster describes alike hosts. Each has two NUMA nodes, a management
// interface eth0 in 172.16.0.0/16, and a ConnectX-7 at 400 Gb/s for each rail:
// mlx5_0 and so on, with netdevs rail0 and so on for RoCE.
type Cluster struct {
	Network Network
	// Rails is 8 if zero.
	Rails int
	// GPUs are H100s, spread evenly over the adapters' PCI switches.
	GPUs int
}

// Host returns the host with that index, named node00000 and so on. It panics
// beyond the limits.
func (c Cluster) Host(index int) *host.Host {
	c.Rails = cmp.Or(c.Rails, 8)
	if index < 0 || index >= MaxHosts || c.Rails < 0 || c.Rails > MaxRails || c.GPUs < 0 || c.GPUs > MaxGPUs ||
		(c.Network == InfiniBand && firstLID+(index+1)*c.Rails-1 > int(ibaddr.MaxUnicastLID)) {
		panic(fmt.Sprintf("hostgen: host %d of %+v is beyond the limits", index, c))
	}
	b := builder{Cluster: c, index: index, host: newMachine(fmt.Sprintf("node%05d", index))}
	b.addLoopback()
	b.addManagement()
	for rail := range c.Rails {
		b.addAdapter(rail)
	}
	b.addGPUs()
	b.closeRules()
	return b.host
}

type builder struct {
	Cluster
	index int
	host  *host.Host
}

const firstLID = 2 // after the subnet manager's

func newMachine(name string) *host.Host {
	id := sha256.Sum256([]byte(name))
	return &host.Host{
		Name:      host.Known(name),
		BootID:    host.Known(fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])),
		MachineID: host.Known(fmt.Sprintf("%x", id[16:])),
		Pod:       host.Absent[host.Pod](),
		Process: host.Process{
			NetNS: host.Known[host.NamespaceID](4026531840), IPCNS: host.Known[host.NamespaceID](4026531839),
			PIDNS: host.Known[host.NamespaceID](4026531836), UserNS: host.Known[host.NamespaceID](4026531837),
			UID: host.Known[uint32](1000), Affinity: host.Known[host.CPUList]("0-111"),
		},
		CPU: host.CPU{Vendor: host.Known("Intel"), Model: host.Absent[string]()},
		NUMA: host.List[host.NUMANode]{
			{ID: 0, CPUs: host.Known[host.CPUList]("0-55"), Distances: host.List[int]{10, 21}},
			{ID: 1, CPUs: host.Known[host.CPUList]("56-111"), Distances: host.List[int]{21, 10}},
		},
		IPv4:       host.Routing{Coverage: host.AllTables, Rules: host.List[host.Rule]{{Table: host.TableLocal}}},
		IPv6:       host.Routing{Coverage: host.AllTables, Rules: host.List[host.Rule]{{Table: host.TableLocal}}},
		Neighbours: host.List[host.Neighbour]{},
		Sysctls:    map[string]string{"kernel/yama/ptrace_scope": "0"},
		GPUs:       host.List[host.GPU]{},
		UCX: host.UCX{
			Version: host.Known("1.22.0"), Env: map[string]string{}, Conf: host.List[host.ConfSection]{},
			Modules: host.List[string]{"ib", "ib_mlx5", "cma"}, KernelModules: host.List[string]{},
		},
	}
}

func (b *builder) numaNode(rail int) int { return 2 * rail / b.Rails }

// behindSwitch returns the function at a port of a rail's PCI switch. The adapter is at port 0.
func (b *builder) behindSwitch(rail, port int, vendor, device uint16, driver string) host.PCI {
	// Each switch has a PCI domain of its own, so bus numbers never run out.
	domain := fmt.Sprintf("%04x", rail+1)
	address := fmt.Sprintf("%s:%02x:00.0", domain, 3+port)
	path := fmt.Sprintf("pci%[1]s:00/%[1]s:00:01.0/%[1]s:01:00.0/%[1]s:02:%02[2]x.0/%[3]s", domain, port, address)
	return newPCI(address, path, vendor, device, driver, b.numaNode(rail))
}

func newPCI(address, path string, vendor, device uint16, driver string, node int) host.PCI {
	return host.PCI{
		Address: host.Known(address), Path: host.Known(path), VendorID: host.Known(vendor), DeviceID: host.Known(device),
		Driver: host.Known(driver), NUMANode: host.Known(node), VirtualFunction: host.Known(false),
		LinkSpeed: host.Known(32.0), LinkWidth: host.Known(16), MaxLinkSpeed: host.Known(32.0), MaxLinkWidth: host.Known(16),
	}
}

func (b *builder) addAdapter(rail int) {
	const connectX7 = 4129
	guid := ibaddr.GUID(0xa088c203<<32 | uint64(b.index)<<8 | uint64(rail)<<2)
	device := host.Device{
		Name: fmt.Sprintf("mlx5_%d", rail), NodeType: host.Known("CA"), NodeGUID: host.Known(guid), SysImageGUID: host.Known(guid),
		Firmware: host.Known("28.43.1014"), BoardID: host.Known("MT_0000000838"),
		PartID: host.Known[uint32](connectX7), VendorOUI: host.Known[uint32](0x02c9),
		PCI: b.behindSwitch(rail, 0, 0x15b3, connectX7, "mlx5_core"), Accessible: host.Known(true),
		SRQ: host.Known(true), DC: host.Known(true), DEVX: host.Known(true), TagMatching: host.Known(true),
		LAG: host.Known(1), DeviceMemory: host.Known[uint64](128 << 10),
	}
	port := host.Port{
		Number: 1, State: host.Known(host.PortActive), PhysState: host.Known(host.PhysLinkUp), GUID: host.Known(guid),
		Rate: host.Known(400.0), Speed: host.Known(host.NDR), Width: host.Known(4), ActiveMTU: host.Known(ibaddr.MTU4096),
		LMC: host.Known[uint8](0), PKeys: host.List[host.PKeyEntry]{{PKey: ibaddr.DefaultPKey}},
	}
	if b.Network == InfiniBand || b.Network == InfiniBandRails {
		b.cableInfiniBand(&port, rail, guid)
	} else {
		cableRoCE(&port, b.addRailNetdev(rail, device.PCI))
	}
	device.Ports = host.List[host.Port]{port}
	b.host.Devices = append(b.host.Devices, device)
}

func (b *builder) cableInfiniBand(port *host.Port, rail int, guid ibaddr.GUID) {
	prefix, lid := ibaddr.DefaultPrefix, firstLID+b.index*b.Rails+rail
	if b.Network == InfiniBandRails {
		prefix, lid = 0xfec0<<48|ibaddr.SubnetPrefix(rail+1), firstLID+b.index
	}
	port.LinkLayer, port.GRHRequired, port.Netdev = host.Known(ibaddr.InfiniBand), host.Known(false), host.Absent[string]()
	port.LID, port.SMLID = host.Known(ibaddr.LID(lid)), host.Known[ibaddr.LID](1)
	port.GIDs = host.List[host.GIDEntry]{{GID: ibaddr.NewGID(prefix, guid)}}
}

// cableRoCE fills the GID table as Linux does: v1 and v2 for each address, link-local first.
func cableRoCE(port *host.Port, netdev *host.Netdev) {
	port.LinkLayer, port.GRHRequired, port.Netdev = host.Known(ibaddr.Ethernet), host.Known(true), host.Known(netdev.Name)
	port.LID, port.SMLID = host.Known[ibaddr.LID](0), host.Known[ibaddr.LID](0)
	for _, ip := range []netip.Addr{netdev.IPv6[0].Addr(), netdev.IPv4[0].Addr()} {
		for _, version := range []ibaddr.RoCEVersion{ibaddr.RoCEv1, ibaddr.RoCEv2} {
			port.GIDs = append(port.GIDs, host.GIDEntry{
				Index: len(port.GIDs), GID: ibaddr.GIDFromIP(ip), Version: host.Known(version), Netdev: host.Known(netdev.Name),
			})
		}
	}
}

func (b *builder) addGPUs() {
	has := host.Known(b.GPUs > 0)
	b.host.GPUDirect = host.GPUDirect{PeerMemory: has, DMABuf: has, PeerMappingOverride: has}
	if b.GPUs > 0 {
		b.host.UCX.Modules = host.List[string]{"cuda", "ib", "ib_mlx5", "ib_mlx5_gda", "cma"}
	}
	for index := range b.GPUs {
		own := index * b.Rails / b.GPUs
		gpu := host.GPU{
			Index: index, Vendor: host.Known("nvidia"), Model: host.Known("NVIDIA H100 80GB HBM3"),
			PCI:          b.behindSwitch(own, 1+index, 0x10de, 0x2330, "nvidia"),
			ComputeMajor: host.Known(9), NVLinkDomain: host.Absent[string](), Proximity: map[string]host.Proximity{},
		}
		for rail, device := range b.host.Devices {
			switch {
			case rail == own:
				gpu.Proximity[device.Name] = host.OneBridge
			case b.numaNode(rail) == b.numaNode(own):
				gpu.Proximity[device.Name] = host.SameNUMANode
			default:
				gpu.Proximity[device.Name] = host.AcrossNUMA
			}
		}
		b.host.GPUs = append(b.host.GPUs, gpu)
	}
}
