package hostgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// Ports returns the ports of a role, as mlx5_0:1 and in the order of the devices.
func (c Cluster) Ports(role Role) (names []string) {
	if c.Shape == "" && role == Compute {
		for rail := range c.Sized().Rails {
			names = append(names, fmt.Sprintf("mlx5_%d:1", rail))
		}
	}
	for _, f := range layouts[c.Shape].functions {
		if f.role == role {
			names = append(names, f.name+":1")
		}
	}
	return names
}

// TakeDown pulls the cables of the ports with those names. It panics if one does not exist.
func TakeDown(h *host.Host, ports ...string) {
	for _, name := range ports {
		TakePortDown(h, h.Device(strings.TrimSuffix(name, ":1")).Port(1))
	}
}

// TakePortDown pulls a port's cable. Its netdev loses the carrier and keeps its
// routes, and so does a bond with its last member.
func TakePortDown(h *host.Host, port *host.Port) {
	port.State, port.PhysState = host.Known(host.PortDown), host.Known(host.PhysPolling)
	for netdev := h.Netdev(port.Netdev.Or("")); netdev != nil; {
		netdev.Running = host.Known(false)
		for _, routes := range [][]host.Route{h.IPv4.Routes, h.IPv6.Routes} {
			for i, route := range routes {
				routes[i].LinkDown = route.LinkDown || (route.Dev == netdev.Name && route.Table != host.TableLocal)
			}
		}
		if !netdev.BondLinkUp.Is(true) {
			return
		}
		netdev.BondLinkUp = host.Known(false)
		master := netdev.Master.Or("")
		if slices.ContainsFunc(h.Netdevs, func(n host.Netdev) bool { return n.Master.Is(master) && n.BondLinkUp.Is(true) }) {
			return
		}
		netdev = h.Netdev(master)
	}
}
