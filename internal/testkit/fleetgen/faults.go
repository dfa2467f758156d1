package fleetgen

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
)

// A Fault is something that can be planted.
type Fault string

// The faults.
const (
	WrongPKey        Fault = "pkey"
	WrongPrefix      Fault = "prefix"
	NoSubnetManager  Fault = "no-sm"
	NoRoutes         Fault = "no-route"
	WrongIPSubnet    Fault = "ip-subnet"
	AllPortsDown     Fault = "all-down"
	PortDown         Fault = "port-down"
	AdapterGone      Fault = "adapter-gone"
	SwappedRails     Fault = "swapped-rails"
	DuplicateLID     Fault = "duplicate-lid"
	DuplicateGUID    Fault = "duplicate-guid"
	DuplicateAddress Fault = "duplicate-address"
	DuplicateBootID  Fault = "duplicate-boot-id"
	SmallMTU         Fault = "mtu"
	SlowLink         Fault = "speed"
	OldFirmware      Fault = "firmware"
	MovedGIDs        Fault = "gid-index"
	OldUCX           Fault = "ucx-version"
	StorageDown      Fault = "storage-down"
	ManagementDown   Fault = "management-down"
)

// role says which ports the fault is planted on.
func (f Fault) role() hostgen.Role {
	switch f {
	case StorageDown:
		return hostgen.Storage
	case ManagementDown:
		return hostgen.Management
	}
	return hostgen.Compute
}

// A site is a host about to get a fault.
type site struct {
	*host.Host
	rail int
	twin *host.Host
}

func (s *site) port() *host.Port { return &s.Devices[s.rail].Ports[0] }

var (
	anyNetwork = []hostgen.Network{hostgen.InfiniBand, hostgen.InfiniBandRails, hostgen.FlatRoCE, hostgen.RoutedRoCE, hostgen.IsolatedRoCE}
	infiniBand = anyNetwork[:2]
	roce       = anyNetwork[2:]
	routed     = anyNetwork[3:]
	withRails  = anyNetwork[1:]
)

var faults = map[Fault]struct {
	networks []hostgen.Network
	// rails is the fewest that a host must have, and hosts is on how many it is planted.
	rails, hosts int
	plant        func(*site)
}{
	WrongPKey: {infiniBand, 1, 2, func(s *site) {
		eachPort(s.Host, func(p *host.Port) { p.PKeys[0].PKey = 0x8002 })
	}},
	WrongPrefix: {infiniBand, 1, 1, func(s *site) {
		eachPort(s.Host, func(p *host.Port) { p.GIDs[0].GID = ibaddr.NewGID(0xfec0<<48|0xbad, p.GIDs[0].GID.InterfaceID()) })
	}},
	NoSubnetManager: {infiniBand, 1, 1, func(s *site) {
		eachPort(s.Host, func(p *host.Port) {
			p.State, p.LID, p.SMLID = host.Known(host.PortInit), host.Known[ibaddr.LID](0xffff), host.Known[ibaddr.LID](0)
		})
	}},
	NoRoutes: {routed, 1, 2, func(s *site) {
		s.IPv4.Routes = slices.DeleteFunc(s.IPv4.Routes, func(r host.Route) bool { return r.Gateway.IsValid() && r.Dst.Bits() > 0 })
	}},
	WrongIPSubnet: {roce, 1, 1, func(s *site) {
		eachPort(s.Host, func(p *host.Port) {
			old := s.Netdev(p.Netdev.Or("")).IPv4[0]
			raw := old.Addr().As4()
			raw[0]++
			Readdress(s.Host, p.Netdev.Or(""), netip.PrefixFrom(netip.AddrFrom4(raw), old.Bits()))
		})
	}},
	AllPortsDown:   {anyNetwork, 1, 1, (*site).takeAllDown},
	StorageDown:    {anyNetwork, 1, 1, (*site).takeAllDown},
	ManagementDown: {anyNetwork, 1, 1, (*site).takeAllDown},
	PortDown:       {anyNetwork, 2, 3, func(s *site) { hostgen.TakePortDown(s.Host, s.port()) }},
	AdapterGone:    {anyNetwork, 2, 1, (*site).removeAdapter},
	SwappedRails:   {withRails, 2, 1, (*site).swapRails},
	DuplicateLID:   {infiniBand, 1, 2, func(s *site) { s.port().LID = s.twin.Devices[s.rail].Ports[0].LID }},
	DuplicateGUID: {infiniBand, 1, 2, func(s *site) {
		device, guid := &s.Devices[s.rail], s.twin.Devices[s.rail].NodeGUID
		device.NodeGUID, device.SysImageGUID, s.port().GUID = guid, guid, guid
		s.port().GIDs[0].GID = ibaddr.NewGID(s.port().GIDs[0].GID.Prefix(), guid.Or(0))
	}},
	DuplicateAddress: {roce, 1, 2, func(s *site) {
		netdev := s.port().Netdev.Or("")
		Readdress(s.Host, netdev, s.twin.Netdev(netdev).IPv4[0])
	}},
	DuplicateBootID: {anyNetwork, 1, 2, func(s *site) { s.BootID = s.twin.BootID }},
	SmallMTU: {anyNetwork, 1, 2, func(s *site) {
		eachPort(s.Host, func(p *host.Port) {
			if p.ActiveMTU = host.Known(ibaddr.MTU1024); p.Netdev.IsKnown() {
				s.Netdev(p.Netdev.Or("")).MTU = host.Known(1500)
			}
		})
	}},
	SlowLink: {anyNetwork, 1, 1, func(s *site) {
		half := s.port().Rate.Or(0) / 2
		if s.port().Rate, s.port().Width = host.Known(half), host.Known(2); s.port().Netdev.IsKnown() {
			s.Netdev(s.port().Netdev.Or("")).Speed = host.Known(int(half) * 1000)
		}
	}},
	OldFirmware: {anyNetwork, 1, 3, func(s *site) {
		for i := range s.Devices {
			s.Devices[i].Firmware = host.Known("28.39.1002")
		}
	}},
	MovedGIDs: {roce, 1, 1, func(s *site) {
		for i := range s.port().GIDs {
			if entry := &s.port().GIDs[i]; entry.GID.IsIPv4() {
				entry.Index += 2
			}
		}
	}},
	OldUCX: {anyNetwork, 1, 2, func(s *site) { s.UCX.Version = host.Known("1.20.1") }},
}

// Fits reports whether the fault can be planted on such hosts.
func (f Fault) Fits(c hostgen.Cluster) bool {
	kind := faults[f]
	if c.Shape == hostgen.EFAInstance {
		// A guest sets nothing on an EFA link.
		return slices.Contains([]Fault{AllPortsDown, PortDown, AdapterGone, DuplicateBootID, OldUCX}, f)
	}
	return slices.Contains(kind.networks, c.Network) && len(c.Ports(f.role())) >= kind.rails
}

// Faults returns all that can be planted on such hosts, by name.
func Faults(c hostgen.Cluster) []Fault {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(faults)), func(f Fault) bool { return !f.Fits(c) })
}

func (s *site) takeAllDown() {
	eachPort(s.Host, func(p *host.Port) { hostgen.TakePortDown(s.Host, p) })
}

func (s *site) removeAdapter() {
	name, netdev := s.Devices[s.rail].Name, s.port().Netdev.Or("")
	s.Devices = slices.Delete(s.Devices, s.rail, s.rail+1)
	s.Netdevs = slices.DeleteFunc(s.Netdevs, func(n host.Netdev) bool { return n.Name == netdev })
	for _, routing := range []*host.Routing{&s.IPv4, &s.IPv6} {
		routing.Routes = slices.DeleteFunc(routing.Routes, func(r host.Route) bool { return r.Dev == netdev })
	}
	for _, gpu := range s.GPUs {
		delete(gpu.Proximity, name)
	}
}

// swapRails gives two ports what each other's switch would: the subnet, or the address and routes.
func (s *site) swapRails() {
	a, b := s.port(), &s.Devices[(s.rail+1)%len(s.Devices)].Ports[0]
	if !a.Netdev.IsKnown() {
		x, y := a.GIDs[0].GID, b.GIDs[0].GID
		a.GIDs[0].GID, b.GIDs[0].GID = ibaddr.NewGID(y.Prefix(), x.InterfaceID()), ibaddr.NewGID(x.Prefix(), y.InterfaceID())
		a.LID, b.LID = b.LID, a.LID
		return
	}
	x, y := s.Netdev(a.Netdev.Or("")), s.Netdev(b.Netdev.Or(""))
	x.IPv4, y.IPv4 = y.IPv4, x.IPv4
	for i := range a.GIDs {
		if a.GIDs[i].GID.IsIPv4() {
			a.GIDs[i].GID, b.GIDs[i].GID = b.GIDs[i].GID, a.GIDs[i].GID
		}
	}
	for i := range s.IPv4.Routes {
		switch route := &s.IPv4.Routes[i]; route.Dev {
		case x.Name:
			route.Dev = y.Name
		case y.Name:
			route.Dev = x.Name
		}
	}
}
