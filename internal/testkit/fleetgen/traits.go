package fleetgen

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
)

// A Trait is a way in which the hosts of a real fleet differ, for hosts without a shape.
type Trait struct {
	Name  string
	apply func(*oddity)
}

// An oddity is a host about to get a trait.
type oddity struct {
	*host.Host
	*rand.Rand
	fleet *Fleet
	index int
}

// The traits that take no number.
var (
	// LogFiles gives each host a setting of its own.
	LogFiles = Trait{"a log file for each host", func(o *oddity) { o.UCX.Env["UCX_LOG_FILE"] = "/scratch/ucx-" + Name(o.index) + ".log" }}
	Affinity = Trait{"CPU affinities", func(o *oddity) {
		first := o.IntN(104)
		o.Process.Affinity = host.Known(host.CPUList(fmt.Sprintf("%d-%d", first, first+7)))
	}}
	Docker = Trait{"a Docker bridge", func(o *oddity) {
		address := netip.MustParsePrefix("172.17.0.1/16")
		o.addNetdev("docker0", host.Known("bridge")).IPv4 = host.List[netip.Prefix]{address}
		o.IPv4.Routes = append(o.IPv4.Routes, host.Route{Dst: address.Masked(), Dev: "docker0", Source: address.Addr()})
	}}
	// Generations mixes two adapters, three firmware versions and three releases of UCX.
	Generations = Trait{"mixed generations", (*oddity).mixGenerations}
	Neighbours  = Trait{"neighbour tables", func(o *oddity) {
		for range 40 {
			o.Neighbours = append(o.Neighbours, host.Neighbour{IP: netip.AddrFrom4([4]byte{172, 16, byte(o.IntN(4)), byte(o.IntN(256))}), Dev: "eth0", State: "STALE"})
		}
	}}
	// PodRoutes gives each host a route to every other host's pods, as Calico does without an overlay.
	PodRoutes = Trait{"a route to each host's pods", func(o *oddity) {
		for i := range o.fleet.Hosts {
			route := host.Route{Dst: netip.PrefixFrom(podAddress(i, 0), 24), Dev: "eth0", Gateway: netip.AddrFrom4([4]byte{172, 16, byte((i + 10) >> 8), byte(i + 10)})}
			if i == o.index {
				route = host.Route{Dst: route.Dst, Type: host.RouteBlackhole}
			}
			o.IPv4.Routes = append(o.IPv4.Routes, route)
		}
	}}
	// PeerRoutes replaces each rail's routes through its gateway by one to each peer's subnet, as BGP on the host does.
	PeerRoutes = Trait{"a route to each peer on each rail", (*oddity).routeToEachPeer}
)

func (o *oddity) routeToEachPeer() {
	for _, d := range o.Devices {
		rail := d.Ports[0].Netdev.Or("")
		viaGateway := func(r host.Route) bool { return r.Dev == rail && r.Gateway.IsValid() && r.Table == "" }
		first := slices.IndexFunc(o.IPv4.Routes, viaGateway)
		if first < 0 {
			continue
		}
		gateway := o.IPv4.Routes[first].Gateway
		o.IPv4.Routes = slices.DeleteFunc(o.IPv4.Routes, viaGateway)
		for _, subnet := range o.fleet.subnets()[rail] {
			if !subnet.Contains(gateway) {
				o.IPv4.Routes = append(o.IPv4.Routes, host.Route{Dst: subnet, Dev: rail, Gateway: gateway, Metric: 20})
			}
		}
	}
}

// findSubnets returns the IPv4 subnets that the healthy hosts have on each interface.
func (f *Fleet) findSubnets() map[string][]netip.Prefix {
	subnets := map[string][]netip.Prefix{}
	for i := range f.Hosts {
		for _, netdev := range f.healthy(i).Netdevs {
			for _, address := range netdev.IPv4 {
				subnets[netdev.Name] = slices.Compact(append(subnets[netdev.Name], address.Masked()))
			}
		}
	}
	return subnets
}

func podAddress(node, pod int) netip.Addr {
	return netip.AddrFrom4([4]byte{100, byte(64 + node>>8), byte(node), byte(pod)})
}

// PodFunctions gives each host, as a pod, whichever of so many virtual functions was free on each rail.
func PodFunctions(count int) Trait {
	return Trait{"pods with any free VF", func(o *oddity) {
		for rail := range o.Devices {
			d, function := &o.Devices[rail], o.IntN(count)
			old := d.Name
			d.Name, d.PCI = fmt.Sprint("mlx5_", len(o.Devices)+rail*count+function), virtual(d.PCI, function)
			if netdev := o.Netdev(d.Ports[0].Netdev.Or("")); netdev != nil {
				netdev.PCI = d.PCI
			}
			for _, gpu := range o.GPUs {
				gpu.Proximity[d.Name] = gpu.Proximity[old]
				delete(gpu.Proximity, old)
			}
		}
	}}
}

func virtual(pci host.PCI, function int) host.PCI {
	old := pci.Address.Or("")
	address := fmt.Sprintf("%s%02x.%d", old[:strings.LastIndexByte(old, ':')+1], (function+2)/8, (function+2)%8)
	pci.Address, pci.Path, pci.VirtualFunction = host.Known(address), host.Known(strings.TrimSuffix(pci.Path.Or(""), old)+address), host.Known(true)
	return pci
}

// SpareFunctions gives each adapter so many virtual functions, of which a share is away in pods.
func SpareFunctions(count int, away float64) Trait {
	return Trait{"spare VFs", func(o *oddity) {
		physical := o.Clone().Devices
		for n := range count * len(physical) {
			if o.Float64() >= away {
				o.addFunction(physical[n/count], len(physical)+n, n%count)
			}
		}
	}}
}

func (o *oddity) addFunction(d host.Device, number, function int) {
	guid, port := ibaddr.GUID(0x70<<56|o.index<<16|number), d.Ports[0]
	d.Name, d.NodeGUID, d.PCI = fmt.Sprint("mlx5_", number), host.Known(guid), virtual(d.PCI, function)
	port.GUID, port.GRHRequired = host.Known(guid), host.Known(true)
	gid := ibaddr.NewGID(port.GIDs[0].GID.Prefix(), guid)
	if port.GIDs = (host.List[host.GIDEntry]{{GID: gid}}); port.LinkLayer.Is(ibaddr.Ethernet) {
		netdev := o.addNetdev(fmt.Sprint(port.Netdev.Or(""), "v", function), host.Absent[string]())
		netdev.PCI, port.Netdev = d.PCI, host.Known(netdev.Name)
		o.addLinkLocal(netdev, gid.IP())
		port.GIDs = host.List[host.GIDEntry]{
			{GID: gid, Version: host.Known(ibaddr.RoCEv1), Netdev: port.Netdev}, {Index: 1, GID: gid, Version: host.Known(ibaddr.RoCEv2), Netdev: port.Netdev},
		}
	}
	d.Ports = host.List[host.Port]{port}
	o.Devices = append(o.Devices, d)
}

// Containers gives each host the interfaces and routes of up to so many, and at least half as many.
func Containers(most int) Trait {
	return Trait{"containers' interfaces", func(o *oddity) {
		for _, pod := range o.Perm(248)[:most/2+o.IntN(most-most/2+1)] {
			netdev := o.addNetdev(fmt.Sprintf("cali%011x", o.Uint64()>>20), host.Known("veth"))
			o.addLinkLocal(netdev, netip.MustParseAddr("fe80::ecee:eeff:feee:eeee"))
			o.IPv4.Routes = append(o.IPv4.Routes, host.Route{Dst: netip.PrefixFrom(podAddress(o.index, pod+2), 32), Dev: netdev.Name})
		}
	}}
}

func (o *oddity) addNetdev(name string, kind host.Fact[string]) *host.Netdev {
	netdev := *o.Netdev("eth0")
	netdev.Name, netdev.Index, netdev.Kind, netdev.PCI = name, host.Known(len(o.Netdevs)+1), kind, host.PCI{Address: host.Absent[string]()}
	netdev.IPv4, netdev.IPv6 = host.List[netip.Prefix]{}, host.List[netip.Prefix]{}
	for _, setting := range []string{"arp_announce", "arp_filter", "arp_ignore", "rp_filter"} {
		o.Sysctls["net/ipv4/conf/"+name+"/"+setting] = "0"
	}
	o.Netdevs = append(o.Netdevs, netdev)
	return &o.Netdevs[len(o.Netdevs)-1]
}

func (o *oddity) addLinkLocal(netdev *host.Netdev, ip netip.Addr) {
	netdev.IPv6 = append(netdev.IPv6, netip.PrefixFrom(ip, 64))
	o.IPv6.Routes = append(o.IPv6.Routes,
		host.Route{Dst: netip.PrefixFrom(ip, 64).Masked(), Dev: netdev.Name, Metric: 256},
		host.Route{Dst: netip.PrefixFrom(ip, 128), Type: host.RouteLocal, Table: host.TableLocal, Dev: netdev.Name},
		host.Route{Dst: netip.MustParsePrefix("ff00::/8"), Type: "multicast", Table: host.TableLocal, Dev: netdev.Name, Metric: 256})
}

// ShiftedGIDs moves the routable GIDs of a share of the ports.
func ShiftedGIDs(share float64) Trait {
	return Trait{"shifted GID indexes", func(o *oddity) {
		eachPort(o.Host, func(p *host.Port) {
			if shift := 2 + 2*o.IntN(2); o.Float64() < share {
				for i := 2; i < len(p.GIDs); i++ {
					p.GIDs[i].Index += shift
				}
			}
		})
	}}
}

func (o *oddity) mixGenerations() {
	o.UCX.Version = host.Known([]string{"1.17.0", "1.19.1", "1.22.0"}[o.IntN(3)])
	older := o.IntN(3) == 0
	for i := range o.Devices {
		d := &o.Devices[i]
		if d.Firmware = host.Known([]string{"28.43.1014", "28.41.1000", "28.39.3004"}[o.IntN(3)]); older {
			const connectX6 = 4123
			d.PartID, d.PCI.DeviceID, d.PCI.LinkSpeed, d.PCI.MaxLinkSpeed = host.Known[uint32](connectX6), host.Known[uint16](connectX6), host.Known(16.0), host.Known(16.0)
			d.Ports[0].Rate, d.Ports[0].Speed = host.Known(200.0), host.Known(host.HDR)
		}
	}
}

// RandomFaults gives a share of the hosts a fault on any rail, and some of them several.
func RandomFaults(share float64) Trait {
	return Trait{"random faults", func(o *oddity) {
		for chance := share; o.Float64() < chance && len(o.Devices) > 0; chance = 0.3 {
			o.plantRandom(o.IntN(min(len(o.Devices), o.fleet.Rails)))
		}
	}}
}

func (o *oddity) plantRandom(rail int) {
	d := &o.Devices[rail]
	port := &d.Ports[0]
	netdev := o.Netdev(port.Netdev.Or(""))
	dropRoutes := func() {
		o.IPv4.Routes = slices.DeleteFunc(o.IPv4.Routes, func(r host.Route) bool { return r.Dev == netdev.Name && r.Table == host.TableMain })
	}
	plants := []func(){
		func() { hostgen.TakePortDown(o.Host, port) },
		func() { o.Devices = slices.Delete(o.Devices, rail, rail+1) },
		func() { port.Rate = host.Known(port.Rate.Or(0) / float64(2+o.IntN(3))) },
		func() { d.PCI.LinkWidth = host.Known(2 << o.IntN(3)) },
		func() {
			if port.ActiveMTU = host.Known(ibaddr.MTU1024); netdev != nil {
				netdev.MTU = host.Known(1500)
			}
		},
		func() {
			setting := [][2]string{{"UCX_NET_DEVICES", d.Name + ":1"}, {"UCX_TLS", "tcp"}, {"UCX_IB_GID_INDEX", "1"}}[o.IntN(3)]
			o.UCX.Env[setting[0]] = setting[1]
		},
	}
	if netdev != nil {
		plants = append(plants, dropRoutes, func() {
			dropRoutes()
			port.GIDs, netdev.IPv4 = port.GIDs[:min(len(port.GIDs), 2)], host.List[netip.Prefix]{}
		})
	} else {
		plants = append(plants,
			func() {
				port.PKeys = host.List[host.PKeyEntry]{{PKey: []ibaddr.PKey{0x7fff, 0x8002, 0x8003}[o.IntN(3)]}}
			},
			func() { port.State, port.SMLID = host.Known(host.PortInit), host.Known[ibaddr.LID](0) })
	}
	plants[o.IntN(len(plants))]()
}
