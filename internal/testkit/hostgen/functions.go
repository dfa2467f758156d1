package hostgen

import (
	"fmt"
	"net/netip"
	"path"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
)

// AddFunctions gives the first adapter of the host with that index so many SR-IOV functions. On RoCE each has a subnet of its own.
func AddFunctions(h *host.Host, index, count int) {
	physical := &host.Host{Devices: h.Devices[:1]}
	for i := range count {
		device := physical.Clone().Devices[0]
		guid, address := 0xa088c2f0<<32|ibaddr.GUID(index<<16|i), fmt.Sprintf("0001:%02x:%02x.%d", 0x40+i/256, i/8%32, i%8)
		device.Name, device.NodeGUID, device.PartID = fmt.Sprint("mlx5_", len(h.Devices)), host.Known(guid), host.Known(uint32(connectX7VF.id))
		device.PCI.Address, device.PCI.Path = host.Known(address), host.Known(path.Dir(device.PCI.Path.Or(""))+"/"+address)
		device.PCI.VirtualFunction, device.PCI.DeviceID = host.Known(true), host.Known(connectX7VF.id)
		port := &device.Ports[0]
		port.GUID = host.Known(guid)
		if port.LinkLayer.Is(ibaddr.InfiniBand) {
			port.GRHRequired, port.GIDs[0].GID = host.Known(true), ibaddr.NewGID(port.GIDs[0].GID.Prefix(), guid)
		} else {
			netdev, ip := *h.Netdev(port.Netdev.Or("")), netip.AddrFrom4([4]byte{11, byte(i >> 8), byte(i), byte(index + 1)})
			linkLocal := ibaddr.NewGID(ibaddr.DefaultPrefix, guid)
			netdev.Name, netdev.Index, netdev.PCI = fmt.Sprint("vf", i), host.Known(100+i), device.PCI
			netdev.IPv4, netdev.IPv6 = host.List[netip.Prefix]{netip.PrefixFrom(ip, 24)}, host.List[netip.Prefix]{netip.PrefixFrom(linkLocal.IP(), 64)}
			port.Netdev = host.Known(netdev.Name)
			for slot := range port.GIDs {
				entry := &port.GIDs[slot]
				if entry.Netdev = port.Netdev; entry.GID.IsIPv4() {
					entry.GID = ibaddr.GIDFromIP(ip)
				} else {
					entry.GID = linkLocal
				}
			}
			h.Netdevs = append(h.Netdevs, netdev)
			route(&h.IPv4, host.Route{Dst: netdev.IPv4[0].Masked(), Dev: netdev.Name, Source: ip},
				host.Route{Dst: only(ip), Type: host.RouteLocal, Table: host.TableLocal, Dev: netdev.Name, Source: ip})
		}
		h.Devices = append(h.Devices, device)
	}
}
