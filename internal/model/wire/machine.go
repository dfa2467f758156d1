package wire

import (
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/ports"
)

// OneMachine reports whether two views are proven to be of one machine, by their boot ids.
func OneMachine(a, b *ports.Host) bool {
	return a != nil && b != nil && a.BootID.IsKnown() && b.BootID.IsKnown() && sameMachine(a, b)
}

// sameMachine goes by boot id, or without that by name or by an adapter's GUID. Clones of a running machine are not one.
func sameMachine(a, b *ports.Host) bool {
	switch {
	case a == nil || b == nil:
		return false
	case a.BootID.IsKnown() && b.BootID.IsKnown() && a.BootID != b.BootID:
		return false
	}
	var shared, distinct bool
	for i := range a.Devices {
		device := &a.Devices[i]
		if twin := b.Device(device.Name); twin != nil {
			if own, theirs := identities(device, twin); own != 0 && theirs != 0 {
				shared, distinct = shared || own == theirs, distinct || (own != theirs && !device.PCI.VirtualFunction.Is(true))
			}
		}
	}
	switch {
	case a.BootID.IsKnown() && b.BootID.IsKnown():
		return shared || !distinct || a.Pod.IsKnown()
	case shared || distinct:
		return !distinct
	}
	return isNamed(a) && a.Host.Name == b.Host.Name
}

func isNamed(h *ports.Host) bool { return h.Host.Name.IsKnown() && !h.Host.Name.Is("localhost") }

// identities returns, for each of two adapters, a number of one kind that only it should have, or 0.
func identities(a, b *host.Device) (ibaddr.GUID, ibaddr.GUID) {
	if own, theirs := a.NodeGUID.Or(0), b.NodeGUID.Or(0); own != 0 && theirs != 0 {
		return own, theirs
	}
	return firstInterfaceID(a), firstInterfaceID(b)
}

func firstInterfaceID(device *host.Device) ibaddr.GUID {
	if len(device.Ports) == 0 {
		return 0
	}
	if first := device.Ports[0].GID(0); first != nil && !first.GID.IsIPv4() {
		return first.GID.InterfaceID()
	}
	return 0
}

// shareStack reports whether two views have one set of addresses and routes.
func shareStack(a, b *ports.Host) bool {
	if !sameMachine(a, b) {
		return false
	}
	own, theirs := a.Process.NetNS, b.Process.NetNS
	return (own == theirs || !own.IsKnown() || !theirs.IsKnown()) && (!lacksAddressOf(a, b) || !lacksAddressOf(b, a))
}

// lacksAddressOf reports whether the other view has a routable address that h is known not to have.
func lacksAddressOf(h, other *ports.Host) bool {
	foreign := func(p netip.Prefix) bool { return p.Addr().IsGlobalUnicast() && h.Owner(p.Addr()) == "" }
	all4 := !h.HidesNetdevs() && !slices.ContainsFunc(h.Netdevs, func(n host.Netdev) bool { return n.IPv4.IsUnknown() })
	all6 := !h.HidesNetdevs() && !slices.ContainsFunc(h.Netdevs, func(n host.Netdev) bool { return n.IPv6.IsUnknown() })
	for i := range other.Netdevs {
		if n := &other.Netdevs[i]; (all4 && slices.ContainsFunc(n.IPv4, foreign)) || (all6 && slices.ContainsFunc(n.IPv6, foreign)) {
			return true
		}
	}
	// Where not every interface is shown, one port can still be held against itself.
	for _, port := range other.Ports {
		twin := h.Port(port.Name)
		if twin == nil {
			continue
		}
		near, far := h.Netdev(twin.Facts.Netdev.Or("")), other.Netdev(port.Facts.Netdev.Or(""))
		if (near != nil && far != nil && !near.IPv4.IsUnknown() && slices.ContainsFunc(far.IPv4, foreign)) || lacksGIDOf(twin.Facts, port.Facts) {
			return true
		}
	}
	return false
}

func lacksGIDOf(own, theirs *host.Port) bool {
	return !own.GIDs.IsUnknown() && !own.GIDsPartial && slices.ContainsFunc(theirs.GIDs, func(entry host.GIDEntry) bool {
		return entry.GID.IsIPv4() && !slices.ContainsFunc(own.GIDs, func(e host.GIDEntry) bool { return e.GID == entry.GID })
	})
}

// inOneMachine judges ends that share a port or an address, and look like one
// machine. Under two host names they may as well be clones, which cannot share either.
func inOneMachine(a, b End) Opinion {
	own, theirs := a.Host, b.Host
	if (own.BootID.IsKnown() && theirs.BootID.IsKnown()) || !isNamed(own) || !isNamed(theirs) || own.Host.Name == theirs.Host.Name {
		return Carries
	}
	return Opinion{Cause: between(a, b, fabric.MissingFacts,
		"%s and %s have one adapter GUID under two host names, and the input does not show their boot ids. Containers on one machine can talk that way, and cloned machines cannot",
		own.Name, theirs.Name).Fixf("Run reachwire snapshot on both, or add the output of:\n  cat /proc/sys/kernel/random/boot_id")}
}
