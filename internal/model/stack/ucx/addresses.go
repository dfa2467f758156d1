package ucx

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/address"
)

// BetweenAddresses gives the wire's opinion on two device addresses of an RDMA transport or tcp. The first is
// that of an interface which a running UCX has open on a device of h, so no setting has to be known.
func BetweenAddresses(h *ports.Host, transport reach.Transport, device string, own, theirs []byte) (wire.Opinion, error) {
	local, err := endAt(transport, own)
	if err != nil {
		return wire.Opinion{}, fmt.Errorf("the own address: %w", err)
	}
	remote, err := endAt(transport, theirs)
	if err != nil {
		return wire.Opinion{}, fmt.Errorf("the peer's address: %w", err)
	}
	if _, port, named := strings.Cut(device, "-"); named && transport == reach.RCGDA {
		device = port // of cuda0-mlx5_0:1
	}
	local.Host, local.Device = h, device
	switch {
	case transport == reach.TCP && (local.IP.IsLoopback() || remote.IP.IsLoopback()):
		return wire.Opinion{Cause: wire.Missing(wire.Gap{Fact: "whether the peer is on this machine", Command: "cat /proc/sys/kernel/random/boot_id"})}, nil
	case transport == reach.TCP:
		local.Netdev = device
	case h.Port(device) != nil:
		local = onPort(local, h.Port(device))
		// A peer at one of this host's own GIDs is on that port, or cannot be reached at all.
		if own := h.GIDsIn(netip.PrefixFrom(remote.IP, remote.IP.BitLen())); len(own) > 0 && !remote.IP.IsLinkLocalUnicast() {
			remote.Host, remote.Device = h, own[0].Port.Name
			remote = onPort(remote, own[0].Port)
		}
	}
	return wire.Between(local, remote), nil
}

// endAt returns as much of an end as a device address shows.
func endAt(transport reach.Transport, packed []byte) (wire.End, error) {
	entry := address.Entry{Transport: address.ChecksumOf(transport.String()), DeviceAddress: packed}
	if err := wireup.Validate(transport, packed, nil); err != nil && transport != reach.GGAMlx5 {
		return wire.End{}, err
	}
	return EndOf(nil, resourceAt(&entry)), nil
}

// onPort adds what the host knows of an end's port. Without the interface of a RoCE GID, its routes stay unknown.
func onPort(end wire.End, port *ports.Port) wire.End {
	end.Port, end.GIDIndex = port, ports.UnknownGIDIndex
	alike := slices.DeleteFunc(slices.Clone(port.GIDs), func(e host.GIDEntry) bool { return e.GID != end.GID || !e.Version.Is(end.RoCE) })
	if end.LinkLayer == ibaddr.Ethernet && len(alike) == 1 {
		end.GIDIndex, end.Netdev = alike[0].Index, alike[0].Netdev.Or("")
	}
	return end
}

// resourceAt returns as much of a resource as an entry of an address shows.
func resourceAt(entry *address.Entry) *wireup.Resource {
	r := &wireup.Resource{Device: wireup.Describe(entry), GPU: int(entry.Device)}
	r.Transport, r.DeviceAddress, r.IfaceAddress = wireup.TransportOf(entry), entry.DeviceAddress, entry.IfaceAddress
	if port, err := ibaddr.Parse(entry.DeviceAddress); err == nil && r.Transport.IsIB() {
		if r.IB.Address = port; port.LinkLayer() == ibaddr.Ethernet {
			r.IP = port.IP()
		}
	} else if r.Transport == reach.TCP {
		if r.IP, err = netip.ParseAddr(r.Device); err != nil {
			r.IP = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		}
	}
	return r
}
