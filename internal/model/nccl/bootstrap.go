package nccl

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/ports"
)

// An Interface is the one over which ranks find each other and exchange their queue pairs.
type Interface struct {
	// Name is empty if none fits.
	Name    string
	Address netip.Addr
	// Assumed says that the facts leave out interfaces or addresses that NCCL could take first.
	Assumed bool
	// Named says that NCCL_SOCKET_IFNAME names just this one.
	Named bool
}

// IsMissing reports whether NCCL is known to find no interface, and so does not start.
func (i Interface) IsMissing() bool { return i.Name == "" && !i.Assumed }

// The lists that NCCL tries in turn when no interface is named.
var (
	usualInterfaces = []nameFilter{parseFilter("ib"), parseFilter("^docker,lo,virbr"), parseFilter("docker"), parseFilter("lo"), parseFilter("virbr")}
	earlyInterfaces = []nameFilter{parseFilter("ib"), parseFilter("^docker,lo"), parseFilter("docker"), parseFilter("lo")}
)

// findInterface follows ncclFindInterfaces. The order of a list does not count: the system's order of addresses does.
func (n *Node) findInterface() Interface {
	filters := usualInterfaces
	switch {
	case n.settings.interfaces.set:
		filters = []nameFilter{n.settings.interfaces}
	case n.Version < skipsIdleNetdevs:
		filters = earlyInterfaces
	}
	netdevs := n.Host.Netdevs
	byIndex := func(a, b host.Netdev) int { return cmp.Compare(a.Index.Or(0), b.Index.Or(0)) }
	if !slices.ContainsFunc(netdevs, func(d host.Netdev) bool { return !d.Index.IsKnown() }) && !slices.IsSortedFunc(netdevs, byIndex) {
		netdevs = slices.SortedStableFunc(slices.Values(netdevs), byIndex)
	}
	assumed := n.Host.HidesNetdevs()
	for _, filter := range filters {
		for _, family := range n.settings.socketFamilies() {
			for i := range netdevs {
				netdev := &netdevs[i]
				if !filter.takes(netdev.Name, anyPort) || (n.Version >= skipsIdleNetdevs && ports.IsDown(netdev)) {
					continue
				}
				addresses := family(netdev)
				assumed = assumed || addresses.IsUnknown()
				if j := slices.IndexFunc(addresses, func(p netip.Prefix) bool { return p.Addr() != netip.IPv6Loopback() }); j >= 0 {
					named := filter.set && len(filters) == 1 && len(filter.entries) == 1 && filter.entries[0].name == netdev.Name
					return Interface{Name: netdev.Name, Address: addresses[j].Addr(), Assumed: assumed && !named, Named: named}
				}
			}
		}
	}
	return Interface{Assumed: assumed}
}

type addressFamily func(*host.Netdev) host.List[netip.Prefix]

// socketFamilies is in the order of getifaddrs, which lists the IPv4 addresses of all interfaces first.
func (s *settings) socketFamilies() []addressFamily {
	both := []addressFamily{
		func(d *host.Netdev) host.List[netip.Prefix] { return d.IPv4 },
		func(d *host.Netdev) host.List[netip.Prefix] { return d.IPv6 },
	}
	switch s.socketFamily {
	case "AF_INET":
		return both[:1]
	case "AF_INET6":
		return both[1:]
	}
	return both
}
