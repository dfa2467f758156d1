// Package hostgen builds healthy hosts of the usual kinds of cluster, with every
// fact that a snapshot of a real one has. Hosts of one [Cluster] are cabled to
// each other, and the same arguments always give the same host.
package hostgen

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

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

// A Cluster describes alike hosts. Without a Shape, each has two NUMA nodes, a management
// interface eth0 in 172.16.0.0/16, and a ConnectX-7 at 400 Gb/s for each rail:
// mlx5_0 and so on, with netdevs rail0 and so on for RoCE.
type Cluster struct {
	Network Network
	// Rails is 8 if zero.
	Rails int
	// GPUs are H100s, spread evenly over the adapters' PCI switches.
	GPUs int
	// Shape replaces Rails and GPUs with a vendor's machine, whose rails the Network joins.
	Shape Shape
}

// Sized returns the cluster with the numbers of rails and GPUs that its hosts have.
func (c Cluster) Sized() Cluster {
	if c.Shape != "" {
		c.Rails, c.GPUs = len(c.Ports(Compute)), len(layouts[c.Shape].gpus)
	} else if c.Rails == 0 {
		c.Rails = 8
	}
	return c
}

// Check says why the cluster cannot have so many hosts.
func (c Cluster) Check(hosts int) error {
	c = c.Sized()
	const storageLIDs = 3 // before the first host's
	lids := storageLIDs + hosts*len(c.Ports(Storage))
	if c.Network == InfiniBand && c.Shape != EFAInstance {
		lids = max(lids, firstLID-1+hosts*c.Rails)
	}
	switch _, known := layouts[c.Shape]; {
	case c.Shape != "" && !known:
		return fmt.Errorf("there is no shape %q among %v", c.Shape, Shapes())
	case hosts < 1 || hosts > MaxHosts:
		return fmt.Errorf("a cluster has 1 to %d hosts", MaxHosts)
	case c.Shape == "" && (c.Rails < 1 || c.Rails > MaxRails || c.GPUs < 0 || c.GPUs > MaxGPUs):
		return fmt.Errorf("a host has 1 to %d rails and at most %d GPUs", MaxRails, MaxGPUs)
	case lids > int(ibaddr.MaxUnicastLID):
		return errors.New("one InfiniBand subnet ends at 49,150 ports: give each rail its own")
	}
	return nil
}

// Host returns the host with that index, named node00000 and so on. It panics
// beyond the limits.
func (c Cluster) Host(index int) *host.Host {
	if err := c.Check(index + 1); err != nil {
		panic(fmt.Sprintf("hostgen: host %d of %+v: %v", index, c, err))
	}
	b := builder{Cluster: c.Sized(), index: index, host: newMachine(fmt.Sprintf("node%05d", index))}
	b.addLoopback()
	if c.Shape != "" {
		b.buildShape()
		if c.Ports(Internal) != nil && c.Network != InfiniBand {
			// UCX prefers InfiniBand, and would take the NVSwitches' ports. So these sites name their rails.
			b.host.UCX.Env["UCX_NET_DEVICES"] = strings.Join(c.Ports(Compute), ",")
		}
	} else {
		b.addManagement("eth0", 25_000, at(0, 0, "00:01.0 01:00.0").pci(0x8086, 0x159b, "ice"))
		for rail := range b.Rails {
			device := b.newDevice(fmt.Sprintf("mlx5_%d", rail), connectX7, rail, b.behindSwitch(rail, 0, mellanox, connectX7.id, "mlx5_core"))
			b.cableRail(&device, rail)
			b.host.Devices = append(b.host.Devices, device)
		}
		b.addGPUs()
	}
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
		BootID:    host.Known(uuid(name)),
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

// newDevice returns the adapter at a position in the host, with one port that is up and not yet cabled.
func (b *builder) newDevice(name string, m model, position int, pci host.PCI) host.Device {
	if m == connectX7VF {
		// A virtual function has no link of its own.
		pci = host.PCI{Address: pci.Address, Path: pci.Path, VendorID: pci.VendorID, DeviceID: pci.DeviceID, Driver: pci.Driver, NUMANode: pci.NUMANode, VirtualFunction: host.Known(true)}
	} else {
		pci.LinkSpeed, pci.LinkWidth = host.Known(m.pcieSpeed), host.Known(m.pcieWidth)
		pci.MaxLinkSpeed, pci.MaxLinkWidth = pci.LinkSpeed, pci.LinkWidth
	}
	guid := ibaddr.GUID(0xa088c203<<32 | uint64(b.index)<<8 | uint64(position)<<2)
	port := host.Port{
		Number: 1, State: host.Known(host.PortActive), PhysState: host.Known(host.PhysLinkUp), GUID: host.Known(guid),
		ActiveMTU: host.Known(ibaddr.MTU4096), LMC: host.Known[uint8](0), PKeys: host.List[host.PKeyEntry]{{PKey: ibaddr.DefaultPKey}},
	}
	setRate(&port, m.rate)
	return host.Device{
		Name: name, NodeType: host.Known("CA"), NodeGUID: host.Known(guid), SysImageGUID: host.Known(guid),
		Firmware: host.Known(m.firmware), BoardID: host.Known(m.board),
		PartID: host.Known(uint32(m.id)), VendorOUI: host.Known[uint32](0x02c9), PCI: pci, Accessible: host.Known(true),
		SRQ: host.Known(true), DC: host.Known(true), DEVX: host.Known(true), TagMatching: host.Known(true),
		LAG: host.Known(1), DeviceMemory: host.Known[uint64](128 << 10), Ports: host.List[host.Port]{port},
	}
}

// laneSpeeds holds the speed of four lanes by their rate in Gb/s.
var laneSpeeds = map[float64]host.LinkSpeed{10: host.SDR, 40: host.QDR, 100: host.EDR, 200: host.HDR, 400: host.NDR}

func setRate(port *host.Port, rate float64) {
	port.Rate, port.Speed, port.Width = host.Known(rate), host.Known(laneSpeeds[rate]), host.Known(4)
}

// cableRail joins a device's port to the cluster's network.
func (b *builder) cableRail(device *host.Device, rail int) {
	switch port := &device.Ports[0]; b.Network {
	case InfiniBand:
		cableInfiniBand(port, ibaddr.DefaultPrefix, firstLID+b.index*b.Rails+rail, 1)
	case InfiniBandRails:
		cableInfiniBand(port, 0xfec0<<48|ibaddr.SubnetPrefix(rail+1), firstLID+b.index, 1)
	default:
		cableRoCE(port, b.addRailNetdev(rail, int(port.Rate.Or(0))*1000, device.PCI))
	}
	if device.PCI.VirtualFunction.Is(true) {
		device.Ports[0].GRHRequired = host.Known(true)
	}
}

func cableInfiniBand(port *host.Port, prefix ibaddr.SubnetPrefix, lid int, manager ibaddr.LID) {
	port.LinkLayer, port.GRHRequired, port.Netdev = host.Known(ibaddr.InfiniBand), host.Known(false), host.Absent[string]()
	port.LID, port.SMLID = host.Known(ibaddr.LID(lid)), host.Known(manager)
	port.GIDs = host.List[host.GIDEntry]{{GID: ibaddr.NewGID(prefix, port.GUID.Or(0))}}
}

// cableRoCE fills the GID table as Linux does: v1 and v2 for each address, link-local first.
func cableRoCE(port *host.Port, netdev *host.Netdev) {
	port.LinkLayer, port.GRHRequired, port.Netdev = host.Known(ibaddr.Ethernet), host.Known(true), host.Known(netdev.Name)
	port.LID, port.SMLID = host.Known[ibaddr.LID](0), host.Known[ibaddr.LID](0)
	for _, address := range slices.Concat(netdev.IPv6, netdev.IPv4) {
		for _, version := range []ibaddr.RoCEVersion{ibaddr.RoCEv1, ibaddr.RoCEv2} {
			port.GIDs = append(port.GIDs, host.GIDEntry{
				Index: len(port.GIDs), GID: ibaddr.GIDFromIP(address.Addr()), Version: host.Known(version), Netdev: host.Known(netdev.Name),
			})
		}
	}
}

func (b *builder) setGPUSupport() {
	has := host.Known(b.GPUs > 0)
	b.host.GPUDirect = host.GPUDirect{PeerMemory: has, DMABuf: has, PeerMappingOverride: has}
	if b.GPUs > 0 {
		b.host.UCX.Modules = host.List[string]{"cuda", "ib", "ib_mlx5", "ib_mlx5_gda", "cma"}
	}
}

func (b *builder) addGPUs() {
	b.setGPUSupport()
	for index := range b.GPUs {
		own := index * b.Rails / b.GPUs
		gpu := host.GPU{
			Index: index, Vendor: host.Known("nvidia"), Model: host.Known("NVIDIA H100 80GB HBM3"),
			PCI:          b.behindSwitch(own, 1+index, nvidia, 0x2330, "nvidia"),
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
