package fleet_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/fleetgen"
)

// A victim is a host about to be twisted. Grouping goes wrong where hosts look
// alike and differ in one value, so twists draw values from small pools, or from a peer.
type victim struct {
	*host.Host
	*rand.Rand
	peer *host.Host
	// rail is the same on all victims of a twist, or -1 for every rail.
	rail int
}

func pick[T any](v victim, values ...T) T { return values[v.IntN(len(values))] }

func (v victim) ports(change func(*host.Port)) {
	for i := range v.Devices {
		for j := range v.Devices[i].Ports {
			if v.rail < 0 || v.rail == i {
				change(&v.Devices[i].Ports[j])
			}
		}
	}
}

func (v victim) gids(change func(*host.GIDEntry)) {
	v.ports(func(p *host.Port) {
		for i := range p.GIDs {
			change(&p.GIDs[i])
		}
	})
}

// netdevs visits those of the victim's rails that have an IPv4 address.
func (v victim) netdevs(change func(*host.Netdev)) {
	v.ports(func(p *host.Port) {
		if netdev := v.Netdev(p.Netdev.Or("")); netdev != nil && len(netdev.IPv4) > 0 {
			change(netdev)
		}
	})
}

func (v victim) someIP() netip.Addr {
	return netip.AddrFrom4([4]byte{pick[byte](v, 10, 10, 10, 172), pick[byte](v, 0, 0, 1, 16), pick[byte](v, 0, 0, 1), byte(2 + v.IntN(40))})
}

// target is a range around one of the peer's addresses.
func (v victim) target(bits int) netip.Prefix {
	ips := []netip.Addr{v.someIP()}
	for i, netdev := range v.peer.Netdevs {
		if len(netdev.IPv4) > 0 && i > 0 && (v.rail < 0 || i == v.rail+2 || len(v.peer.Netdevs) == 2) {
			ips = append(ips, netdev.IPv4[0].Addr(), netdev.IPv4[0].Addr())
		}
	}
	return netip.PrefixFrom(pick(v, ips...), bits).Masked()
}

func (v victim) addRoute(r host.Route) { v.IPv4.Routes = append(v.IPv4.Routes, r) }

func (v victim) addNetdev(name string, kind host.Fact[string], addresses ...netip.Prefix) {
	if v.Netdev(name) != nil {
		return
	}
	v.Netdevs = append(v.Netdevs, host.Netdev{
		Name: name, Kind: kind, Up: host.Known(true), Running: host.Known(true), Speed: host.Known(100_000),
		IPv4: append(host.List[netip.Prefix]{}, addresses...), IPv6: host.List[netip.Prefix]{},
	})
	for _, address := range addresses {
		v.addRoute(host.Route{Dst: address.Masked(), Dev: name, Source: address.Addr()})
	}
}

func (v victim) setPrefix(prefixes ...ibaddr.SubnetPrefix) {
	v.ports(func(p *host.Port) {
		if len(p.GIDs) > 0 && !p.Netdev.IsKnown() {
			p.GIDs[0].GID = ibaddr.NewGID(pick(v, prefixes...), p.GIDs[0].GID.InterfaceID())
		}
	})
}

func readdress(bits int) func(victim) {
	return func(v victim) {
		v.netdevs(func(n *host.Netdev) { fleetgen.Readdress(v.Host, n.Name, netip.PrefixFrom(v.someIP(), bits)) })
	}
}

func namespace(v victim) host.Fact[host.NamespaceID] {
	return host.Known(pick[host.NamespaceID](v, 4026532001, 4026532002, 4026532003))
}

func becomePod(v victim) {
	v.Pod = host.Known(host.Pod{Name: "pod", Node: v.peer.BootID.Or("")})
	v.BootID, v.Process.NetNS, v.Process.IPCNS, v.Process.PIDNS = v.peer.BootID, namespace(v), namespace(v), namespace(v)
}

var twists = map[string]func(victim){
	"few boot ids": func(v victim) {
		v.BootID = host.Known(fmt.Sprintf("%08x-0000-4000-8000-0000000000%s", pick(v, 10, 127, 0x100), pick(v, "00", "80")))
	},
	"few names":  func(v victim) { v.Name = host.Known(pick(v, "localhost", "a", "b", "c")) },
	"pod":        becomePod,
	"namespaces": func(v victim) { v.Process.NetNS, v.Process.PIDNS = namespace(v), namespace(v) },
	"clone": func(v victim) {
		v.BootID = host.Fact[string]{}
		for i := range min(len(v.Devices), len(v.peer.Devices)) {
			v.Devices[i].NodeGUID = v.peer.Devices[i].NodeGUID
		}
	},
	"no carrier": func(v victim) { v.netdevs(func(n *host.Netdev) { n.Running = host.Known(false) }) },
	"linkdown routes": func(v victim) {
		v.netdevs(func(n *host.Netdev) { v.addRoute(host.Route{Dst: v.target(28), Dev: n.Name, LinkDown: true}) })
	},
	"peer's GUIDs": func(v victim) {
		for i := range min(len(v.Devices), len(v.peer.Devices)) {
			v.Devices[i].NodeGUID = v.peer.Devices[i].NodeGUID
		}
	},
	"few port GUIDs": func(v victim) {
		v.gids(func(e *host.GIDEntry) {
			if !e.GID.IsIPv4() {
				e.GID = ibaddr.NewGID(e.GID.Prefix(), ibaddr.GUID(v.IntN(12)))
			}
		})
	},
	"virtual functions": func(v victim) {
		for i := range v.Devices {
			v.Devices[i].PCI.VirtualFunction = host.Known(true)
		}
	},
	"any free function": func(v victim) {
		for i := range v.Devices {
			v.Devices[i].Name, v.Devices[i].PCI.VirtualFunction = fmt.Sprint("mlx5_", 2*i+v.IntN(2)), host.Known(true)
		}
	},
	"own functions named": func(v victim) {
		if len(v.Devices) > 0 {
			v.UCX.Env = map[string]string{"UCX_NET_DEVICES": pick(v, v.Devices...).Name + ":1"}
		}
	},
	"shifted GIDs": func(v victim) {
		shift := 2 * v.IntN(2)
		v.gids(func(e *host.GIDEntry) { e.Index += shift * (e.Index / 2) })
	},
	"one PCI function": func(v victim) {
		for i := range v.Devices {
			v.Devices[i].PCI = v.Devices[0].PCI
		}
	},
	"no GPUDirect": func(v victim) { v.GPUDirect.PeerMemory, v.GPUDirect.DMABuf = host.Known(false), host.Known(false) },
	"visible GPUs": func(v victim) {
		for i := range v.GPUs {
			v.GPUs[i].UUID = host.Known(fmt.Sprintf("GPU-%08x", v.Uint32()))
		}
		if len(v.GPUs) > 0 {
			v.CUDA.Env = map[string]string{"CUDA_VISIBLE_DEVICES": pick(v, "", "0", "GPU-none", pick(v, v.GPUs...).UUID.Or(""))}
		}
	},
	"NVLink domains": func(v victim) {
		domain := host.Known(pick(v, "x.1", "x.2", "y.1"))
		for i := range v.GPUs {
			v.GPUs[i].NVLinkDomain = domain
		}
	},
	"versions":        func(v victim) { v.UCX.Version = host.Known(pick(v, "1.17.0", "1.20.0", "1.20.1", "1.23.0")) },
	"settings":        func(v victim) { v.UCX.Env = parseSettings(pick(v, settings...)) },
	"NCCL's settings": func(v victim) { v.NCCL.Env = pick(v, ncclSettings...) },
	"NCCL's host ids": func(v victim) { v.NCCL.Env = map[string]string{"NCCL_HOSTID": pick(v, "a", "b", "c", "d")} },
	"one card": func(v victim) {
		for i := range v.Devices {
			v.Devices[i].SysImageGUID = v.Devices[0].SysImageGUID
		}
	},
	"interfaces renumbered": func(v victim) {
		for i, index := range v.Perm(len(v.Netdevs)) {
			v.Netdevs[i].Index = host.Known(index + 1)
		}
	},
	"ucx.conf": func(v victim) {
		v.UCX.Conf = host.List[host.ConfSection]{{Settings: parseSettings(settings[v.rail+2])}}
	},

	"few LIDs":        func(v victim) { v.ports(func(p *host.Port) { p.LID = host.Known(ibaddr.LID(v.IntN(12))) }) },
	"subnet managers": func(v victim) { v.ports(func(p *host.Port) { p.SMLID = host.Known(ibaddr.LID(v.IntN(3))) }) },
	"prefixes":        func(v victim) { v.setPrefix(ibaddr.DefaultPrefix, 0xfec0<<48|1, 0x2001<<48) },
	"FLID prefixes":   func(v victim) { v.setPrefix(0xfec0<<48|0x10001, 0xfec0<<48|0x20001, 0xfec0<<48|0x20002) },
	"routable GIDs": func(v victim) {
		v.ports(func(p *host.Port) {
			if len(p.GIDs) == 1 {
				prefix := ibaddr.SubnetPrefix(0xfec0<<48 | uint64(1+v.IntN(3))<<16 | 1)
				p.GIDs = append(p.GIDs, host.GIDEntry{Index: 1, GID: ibaddr.NewGID(prefix, ibaddr.GUID(0x001405<<40|v.IntN(20)))})
			}
		})
	},
	"P_Keys": func(v victim) {
		key := pick[ibaddr.PKey](v, 0x7fff, 0x8002, 0x0002, 0xffff)
		v.ports(func(p *host.Port) { p.PKeys = host.List[host.PKeyEntry]{{PKey: key}} })
	},
	"MTU":  func(v victim) { v.ports(func(p *host.Port) { p.ActiveMTU = host.Known(ibaddr.MTU1024) }) },
	"down": func(v victim) { v.ports(func(p *host.Port) { p.State = host.Known(host.PortDown) }) },

	"addresses /31": readdress(31),
	"addresses /28": readdress(28),
	"addresses /24": readdress(24),
	"addresses /16": readdress(16),
	"management": func(v victim) {
		if eth0 := v.Netdev("eth0"); eth0 != nil && len(eth0.IPv4) > 0 {
			fleetgen.Readdress(v.Host, "eth0", netip.PrefixFrom(v.someIP(), 28))
		}
	},
	"second address": func(v victim) {
		v.ports(func(p *host.Port) {
			if netdev, ip := v.Netdev(p.Netdev.Or("")), v.someIP(); netdev != nil && p.GID(9) == nil {
				netdev.IPv4 = append(netdev.IPv4, netip.PrefixFrom(ip, 27))
				v.addRoute(host.Route{Dst: netip.PrefixFrom(ip, 27).Masked(), Dev: netdev.Name, Source: ip})
				p.GIDs = append(p.GIDs, host.GIDEntry{Index: 9, GID: ibaddr.GIDFromIP(ip), Version: host.Known(ibaddr.RoCEv2), Netdev: p.Netdev})
			}
		})
	},
	"IPv6 only": func(v victim) {
		v.gids(func(e *host.GIDEntry) {
			if netdev := v.Netdev(e.Netdev.Or("")); netdev != nil && e.GID.IsIPv4() {
				address := netip.PrefixFrom(netip.AddrFrom16([16]byte{0xfd, 7: byte(v.IntN(2)), 15: byte(1 + v.IntN(30))}), 64)
				e.GID, netdev.IPv6 = ibaddr.GIDFromIP(address.Addr()), append(netdev.IPv6, address)
				v.IPv6.Routes = append(v.IPv6.Routes, host.Route{Dst: address.Masked(), Dev: netdev.Name})
			}
		})
	},
	// The better route leaves by eth0, which works only if its gateway is the rail's router.
	"two IPv6 gateways": func(v victim) {
		subnet := byte(v.IntN(256))
		address := netip.PrefixFrom(netip.AddrFrom16([16]byte{0xfd, 7: subnet, 14: byte(v.IntN(256)), 15: 9}), 64)
		v.gids(func(e *host.GIDEntry) {
			if e.GID.IsIPv4() && e.Netdev.Is("rail0") {
				e.GID = ibaddr.GIDFromIP(address.Addr())
			}
		})
		v.netdevs(func(n *host.Netdev) {
			if n.Name == "rail0" {
				n.IPv6 = append(n.IPv6, address)
			}
		})
		v.IPv6.Routes = append(v.IPv6.Routes, host.Route{Dst: address.Masked(), Dev: "rail0"})
		for metric, netdev := range []string{"eth0", "rail0"} {
			gateway := netip.AddrFrom16([16]byte{0xfd, 6: byte(1 - metric), 7: subnet, 15: 1})
			v.IPv6.Routes = append(v.IPv6.Routes, host.Route{Dst: netip.MustParsePrefix("fd00::/16"), Dev: netdev, Gateway: gateway, Metric: uint32(metric)})
			v.Neighbours = append(v.Neighbours, host.Neighbour{IP: gateway, Dev: netdev, State: "STALE", MAC: pick(v, "02:00:00:00:00:01", "02:00:00:00:00:02")})
		}
	},
	"link-local only": func(v victim) {
		v.ports(func(p *host.Port) {
			p.GIDs = slices.DeleteFunc(p.GIDs, func(e host.GIDEntry) bool { return e.GID.IsIPv4() })
		})
	},
	"one GID": func(v victim) {
		v.ports(func(p *host.Port) {
			if len(p.GIDs) > 0 {
				p.GIDs = p.GIDs[len(p.GIDs)-1:]
				p.GIDs[0].Index = 0
			}
		})
	},
	"sparse GIDs": func(v victim) {
		gap := 4 * v.IntN(3)
		v.gids(func(e *host.GIDEntry) { e.Index += gap })
	},
	"RoCE v1":    func(v victim) { v.gids(func(e *host.GIDEntry) { e.Version = host.Known(ibaddr.RoCEv1) }) },
	"VLANs":      func(v victim) { v.netdevs(func(n *host.Netdev) { n.VLAN = host.Known(1 + v.IntN(2)) }) },
	"ARP as set": func(v victim) { v.Sysctls = nil },
	"ARP for all": func(v victim) {
		for name := range v.Sysctls {
			v.Sysctls[name] = "0"
		}
	},

	"blackhole":   func(v victim) { v.addRoute(host.Route{Dst: v.target(29), Type: host.RouteBlackhole}) },
	"route on lo": func(v victim) { v.addRoute(host.Route{Dst: v.target(pick(v, 8, 28)), Dev: "lo"}) },
	"routes by eth0": func(v victim) {
		for range 1 + v.IntN(3) {
			v.addRoute(host.Route{Dst: v.target(30), Dev: "eth0", Gateway: v.someIP()})
		}
	},
	"routes to some": func(v victim) {
		v.IPv4.Routes = slices.DeleteFunc(v.IPv4.Routes, func(r host.Route) bool { return r.Gateway.IsValid() })
		v.netdevs(func(n *host.Netdev) { v.addRoute(host.Route{Dst: v.target(27), Dev: n.Name, Gateway: v.someIP()}) })
	},
	"multipath": func(v victim) {
		v.netdevs(func(n *host.Netdev) {
			v.addRoute(host.Route{Dst: v.target(26), NextHops: []host.NextHop{{Dev: n.Name, Gateway: v.someIP()}, {Dev: "eth0"}}})
		})
	},
	"rule to": func(v victim) {
		v.IPv4.Rules = slices.Insert(v.IPv4.Rules, 0, host.Rule{To: v.target(29), Action: host.RouteProhibit})
	},
	"rule from": func(v victim) {
		v.IPv4.Rules = slices.Insert(v.IPv4.Rules, 0, host.Rule{From: v.target(27), Action: host.RouteProhibit})
	},
	"silent neighbour": func(v victim) {
		v.netdevs(func(n *host.Netdev) {
			v.Neighbours = append(v.Neighbours, host.Neighbour{IP: v.target(32).Addr(), Dev: n.Name, State: pick(v, "FAILED", "STALE")})
		})
	},
	"bridge": func(v victim) { v.addNetdev("docker0", host.Known("bridge"), netip.PrefixFrom(v.someIP(), 28)) },
	"USB NIC": func(v victim) {
		v.addNetdev(pick(v, "enx01", "enx02"), host.Absent[string](), netip.PrefixFrom(v.someIP(), 8))
	},
	"veths": func(v victim) {
		for range v.IntN(3) {
			name := fmt.Sprint("cali", v.IntN(4))
			v.addNetdev(name, host.Known("veth"))
			v.addRoute(host.Route{Dst: v.target(32), Dev: name})
		}
	},

	"no boot id":    func(v victim) { v.BootID = host.Fact[string]{} },
	"no name":       func(v victim) { v.Name = host.Fact[string]{} },
	"no adapters":   func(v victim) { v.Devices = host.List[host.Device]{} },
	"no devices":    func(v victim) { v.Devices = nil },
	"no netdevs":    func(v victim) { v.Netdevs = nil },
	"no routes":     func(v victim) { v.IPv4, v.IPv6 = host.Routing{}, host.Routing{} },
	"main table":    func(v victim) { v.IPv4.Coverage, v.IPv4.Rules = host.MainTable, nil },
	"no GIDs":       func(v victim) { v.ports(func(p *host.Port) { p.GIDs = nil }) },
	"no GID types":  func(v victim) { v.gids(func(e *host.GIDEntry) { *e = host.GIDEntry{Index: e.Index, GID: e.GID} }) },
	"no link layer": func(v victim) { v.ports(func(p *host.Port) { p.LinkLayer = host.Fact[ibaddr.LinkLayer]{} }) },
	"no GUIDs": func(v victim) {
		for i := range v.Devices {
			v.Devices[i].NodeGUID = host.Fact[ibaddr.GUID]{}
		}
	},
}
