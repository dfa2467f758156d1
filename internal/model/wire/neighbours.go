package wire

import (
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/host"
)

// The states of a neighbour that rules ask for.
const (
	FailedNeighbour = "FAILED"
	pinnedNeighbour = "PERMANENT"
)

// NeighboursThatMatter returns the entries that a rule can read: those that failed, those
// pinned for one of the host's own addresses, and those of IPv6 gateways. The rest can be thousands.
func NeighboursThatMatter(h *host.Host) host.List[host.Neighbour] {
	gateways := map[netip.Addr]bool{}
	for i := 0; i < len(h.IPv6.Routes) && len(h.Neighbours) > 0; i++ {
		gateways[h.IPv6.Routes[i].Gateway] = true
		for _, hop := range h.IPv6.Routes[i].NextHops {
			gateways[hop.Gateway] = true
		}
	}
	isOwn := func(ip netip.Addr) bool {
		return slices.ContainsFunc(h.Netdevs, func(netdev host.Netdev) bool {
			return slices.ContainsFunc(netdev.IPv4, func(p netip.Prefix) bool { return p.Addr() == ip })
		})
	}
	return slices.DeleteFunc(slices.Clone(h.Neighbours), func(n host.Neighbour) bool {
		return n.State != FailedNeighbour && !gateways[n.IP] && (n.State != pinnedNeighbour || !isOwn(n.IP))
	})
}

// MACOf returns the MAC address that a neighbour table has for an address, or "" if it has none or several.
func MACOf(neighbours []host.Neighbour, ip netip.Addr) (mac string) {
	for _, n := range neighbours {
		if n.IP == ip && n.MAC != "" {
			if mac != "" && mac != n.MAC {
				return ""
			}
			mac = n.MAC
		}
	}
	return mac
}
