// Package ports is the one reading of a host: each port's state, usable GIDs,
// P_Keys, MTU and role, and what had to be assumed. It knows no program that uses them.
package ports

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// A Host is a host that has been read, with the name by which findings call it. It is not changed afterwards.
type Host struct {
	Name string
	*host.Host
	Ports []*Port
	// NamesCompute says that the site named the compute ports.
	NamesCompute bool

	purposes []Purpose
	physical []*Port
	v4, v6   Routing
	netdevs  map[string]*host.Netdev
	owners   map[netip.Addr]string
	ports    map[string]*Port
	devices  map[string]*host.Device
	// gids is in the order of the addresses.
	gids []RoCEAddress
}

// Read reads a host, and leaves the roles to its facts.
func Read(name string, facts *host.Host) *Host { return ReadWith(name, facts, nil) }

// ReadWith takes the ports that a pattern names for the compute ports.
func ReadWith(name string, facts *host.Host, compute Pattern) *Host {
	h := &Host{
		Name: name, Host: facts, Ports: Of(facts),
		v4: routingOf(facts, netip.IPv4Unspecified(), facts.IPv4), v6: routingOf(facts, netip.IPv6Unspecified(), facts.IPv6),
		netdevs: make(map[string]*host.Netdev, len(facts.Netdevs)), owners: map[netip.Addr]string{},
		ports: map[string]*Port{}, devices: map[string]*host.Device{},
	}
	for _, port := range slices.Backward(h.Ports) {
		h.ports[port.Name], h.devices[port.Adapter.Name] = port, port.Adapter
		for i := 0; port.IsRoCE() && i < len(port.GIDs); i++ {
			h.gids = append(h.gids, RoCEAddress{port, port.GIDs[i].GID.IP(), port.GIDs[i].Netdev.Or("")})
		}
	}
	slices.SortStableFunc(h.gids, func(x, y RoCEAddress) int { return x.IP.Compare(y.IP) })
	// Backwards, so that the first of two alike wins.
	for i := range slices.Backward(facts.Netdevs) {
		netdev := &facts.Netdevs[i]
		h.netdevs[netdev.Name] = netdev
		for _, address := range slices.Concat(netdev.IPv4, netdev.IPv6) {
			h.owners[address.Addr()] = netdev.Name
		}
	}
	h.assignRoles(compute)
	return h
}

// Netdev returns the interface of that name, or nil.
func (h *Host) Netdev(name string) *host.Netdev { return h.netdevs[name] }

// Port returns the port of that name, or nil.
func (h *Host) Port(name string) *Port { return h.ports[name] }

// Device returns the adapter of that name, or nil.
func (h *Host) Device(name string) *host.Device { return h.devices[name] }

// A RoCEAddress is a GID of an active RoCE port.
type RoCEAddress struct {
	Port   *Port
	IP     netip.Addr
	Netdev string
}

// GIDsIn returns the GIDs in a subnet.
func (h *Host) GIDsIn(subnet netip.Prefix) []RoCEAddress {
	first, _ := slices.BinarySearchFunc(h.gids, subnet.Masked().Addr(), func(g RoCEAddress, ip netip.Addr) int { return g.IP.Compare(ip) })
	end := first
	for end < len(h.gids) && subnet.Contains(h.gids[end].IP) {
		end++
	}
	return h.gids[first:end]
}

// Owner returns the interface that has an address, or "".
func (h *Host) Owner(ip netip.Addr) string { return h.owners[ip] }

// HidesPorts reports whether the host may have RDMA ports that the facts do not show.
func (h *Host) HidesPorts() bool { return h.Devices.IsUnknown() || h.DevicesPartial }

// HidesNetdevs reports the same of interfaces.
func (h *Host) HidesNetdevs() bool { return h.Netdevs.IsUnknown() || h.NetdevsPartial }

// IsForeign reports whether a GID's interface is in another network namespace, whose routes the facts do not show.
func (h *Host) IsForeign(netdev string) bool {
	return netdev != "" && !h.HidesNetdevs() && h.Netdev(netdev) == nil
}

// VLAN returns an interface's VLAN id. ip addr does not show it, but eth0.100@eth0 does.
func (h *Host) VLAN(name string) host.Fact[int] {
	if netdev := h.Netdev(name); netdev != nil && !netdev.VLAN.IsUnknown() {
		return netdev.VLAN
	}
	if dot := strings.LastIndexByte(name, '.'); dot > 0 {
		if id, err := strconv.ParseUint(name[dot+1:], 10, 12); err == nil {
			return host.Known(int(id))
		}
	}
	return host.Fact[int]{}
}

// DeadNetdev returns the interface of a port's RoCE GID if that is known to have no link.
func (h *Host) DeadNetdev(port *Port, name string, ip netip.Addr) *host.Netdev {
	netdev := h.Netdev(name)
	if netdev == nil || !IsDown(netdev) {
		return nil
	}
	// Tools may name one leg of a bond as the port's interface, and the other leg may be up.
	if (netdev.Master.IsKnown() || strings.Contains(port.Name, "bond")) && h.Owner(ip) != netdev.Name {
		return nil
	}
	return netdev
}

// Routing holds the routes and rules of one address family.
type Routing struct {
	// Routes include those that the kernel derives from addresses, where the input leaves them out.
	Routes    []host.Route
	Knowledge RouteKnowledge
	// Facts is what the input showed.
	Facts host.Routing

	byDst   map[netip.Prefix][]*host.Route
	byDev   map[string][]*host.Route
	lengths []int
}

func routingOf(h *host.Host, family netip.Addr, facts host.Routing) Routing {
	r := Routing{Facts: facts, byDst: map[netip.Prefix][]*host.Route{}, byDev: map[string][]*host.Route{}}
	r.Routes, r.Knowledge = KnownRoutes(h, family)
	for i := range r.Routes {
		route := &r.Routes[i]
		dst := route.Dst.Masked()
		r.byDst[dst], r.byDev[route.Dev] = append(r.byDst[dst], route), append(r.byDev[route.Dev], route)
		if !slices.Contains(r.lengths, dst.Bits()) {
			r.lengths = append(r.lengths, dst.Bits())
		}
	}
	slices.Sort(r.lengths)
	return r
}

// Routing returns the routing of an address's family.
func (h *Host) Routing(ip netip.Addr) *Routing {
	if ip.Is4() {
		return &h.v4
	}
	return &h.v6
}

// Towards returns the routes of all tables that cover an address, the longest prefix first.
func (r *Routing) Towards(ip netip.Addr) (routes []*host.Route) {
	for _, bits := range slices.Backward(r.lengths) {
		if dst, err := ip.Prefix(bits); err == nil {
			routes = append(routes, r.byDst[dst]...)
		}
	}
	return routes
}

// On returns the routes that name an interface. Multipath routes name none.
func (r *Routing) On(netdev string) []*host.Route { return r.byDev[netdev] }

// Subnets returns the subnets that are on an interface's link, link-local ones apart.
func (h *Host) Subnets(name string) []netip.Prefix {
	var subnets []netip.Prefix
	if netdev := h.Netdev(name); netdev != nil {
		subnets = slices.Concat(netdev.IPv4, netdev.IPv6)
	}
	for _, route := range slices.Concat(h.v4.On(name), h.v6.On(name)) {
		if route.Type == host.RouteUnicast && route.Dst.Contains(route.Source) && !route.Gateway.IsValid() {
			subnets = append(subnets, route.Dst)
		}
	}
	for i := range subnets {
		subnets[i] = subnets[i].Masked()
	}
	return slices.DeleteFunc(subnets, func(p netip.Prefix) bool { return p.Addr().IsLinkLocalUnicast() || p.IsSingleIP() })
}

// Names returns the ports' names.
func Names(ports []*Port) []string {
	names := make([]string, len(ports))
	for i, port := range ports {
		names[i] = port.Name
	}
	return names
}

// IsVirtualBridge knows the interfaces that container and virtual machine tools create, by their names.
func IsVirtualBridge(netdev string) bool {
	return slices.ContainsFunc([]string{"docker", "virbr", "cni", "veth", "br-"}, func(prefix string) bool { return strings.HasPrefix(netdev, prefix) })
}
