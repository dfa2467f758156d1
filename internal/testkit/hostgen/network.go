package hostgen

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"github.com/reachwire/reachwire/host"
)

var (
	everything = netip.MustParsePrefix("0.0.0.0/0")
	allRails   = netip.MustParsePrefix("10.0.0.0/8")
	linkLocal  = netip.MustParsePrefix("fe80::/64")
	multicast  = netip.MustParsePrefix("ff00::/8")
)

// ipv4 returns the address that lies offset after a.b.0.0.
func ipv4(a, b, offset int) netip.Addr {
	return netip.AddrFrom4([4]byte{byte(a), byte(b), byte(offset >> 8), byte(offset)})
}

func only(ip netip.Addr) netip.Prefix { return netip.PrefixFrom(ip, ip.BitLen()) }

func route(routing *host.Routing, routes ...host.Route) {
	routing.Routes = append(routing.Routes, routes...)
}

func (b *builder) addNetdev(name, kind, mac string, mtu int) *host.Netdev {
	none := host.Absent[string]()
	b.host.Netdevs = append(b.host.Netdevs, host.Netdev{
		Name: name, Index: host.Known(len(b.host.Netdevs) + 1), Type: host.Known(kind), MAC: host.Known(mac), MTU: host.Known(mtu),
		Up: host.Known(true), Running: host.Known(true), Kind: none, Parent: none, Master: none, Speed: host.Absent[int](),
		VLAN: host.Absent[int](), VRFTable: host.Absent[host.Table](), BondPorts: host.Absent[int](), PCI: host.PCI{Address: none},
	})
	b.setSysctls(name)
	return &b.host.Netdevs[len(b.host.Netdevs)-1]
}

func (b *builder) setSysctls(netdev string) {
	for name, value := range map[string]string{"arp_ignore": "1", "arp_announce": "2", "arp_filter": "0", "rp_filter": "2"} {
		b.host.Sysctls["net/ipv4/conf/"+netdev+"/"+name] = value
	}
}

func (b *builder) addLoopback() {
	v4, v6 := netip.MustParsePrefix("127.0.0.1/8"), only(netip.IPv6Loopback())
	lo := b.addNetdev("lo", "loopback", "00:00:00:00:00:00", 65536)
	lo.IPv4, lo.IPv6 = host.List[netip.Prefix]{v4}, host.List[netip.Prefix]{v6}
	for _, dst := range []netip.Prefix{v4.Masked(), only(v4.Addr())} {
		route(&b.host.IPv4, host.Route{Dst: dst, Type: host.RouteLocal, Table: host.TableLocal, Dev: "lo", Source: v4.Addr()})
	}
	route(&b.host.IPv6, host.Route{Dst: v6, Type: host.RouteLocal, Table: host.TableLocal, Dev: "lo"})
	b.setSysctls("all")
}

// nextMAC returns the MAC of the next interface, and the link-local address that follows from it.
func (b *builder) nextMAC() (string, netip.Addr) {
	mac := net.HardwareAddr{0xa0, 0x88, 0xc2, byte(b.index >> 8), byte(b.index), byte(len(b.host.Netdevs))}
	return mac.String(), netip.AddrFrom16([16]byte{0: 0xfe, 1: 0x80, 8: mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]})
}

// addEthernet adds an interface, and the routes that the kernel makes for its addresses.
func (b *builder) addEthernet(name string, address netip.Prefix, mtu, speed int, pci host.PCI) *host.Netdev {
	mac, own := b.nextMAC()
	netdev := b.addNetdev(name, "ether", mac, mtu)
	netdev.Speed, netdev.PCI = host.Known(speed), pci
	netdev.IPv4, netdev.IPv6 = host.List[netip.Prefix]{address}, host.List[netip.Prefix]{netip.PrefixFrom(own, 64)}

	ip := address.Addr()
	route(&b.host.IPv4,
		host.Route{Dst: address.Masked(), Dev: name, Source: ip},
		host.Route{Dst: only(ip), Type: host.RouteLocal, Table: host.TableLocal, Dev: name, Source: ip})
	if address.Bits() < 31 {
		last := ip.As4()
		binary.BigEndian.PutUint32(last[:], binary.BigEndian.Uint32(last[:])|^uint32(0)>>address.Bits())
		route(&b.host.IPv4, host.Route{Dst: only(netip.AddrFrom4(last)), Type: "broadcast", Table: host.TableLocal, Dev: name, Source: ip})
	}
	route(&b.host.IPv6,
		host.Route{Dst: linkLocal, Dev: name, Metric: 256},
		host.Route{Dst: only(own), Type: host.RouteLocal, Table: host.TableLocal, Dev: name},
		host.Route{Dst: multicast, Type: "multicast", Table: host.TableLocal, Dev: name, Metric: 256})
	return netdev
}

// firstHost is the offset of host 0's address in a subnet that hosts share.
const firstHost = 10

// addManagement adds the interface with the default route. speed is in Mb/s.
func (b *builder) addManagement(name string, speed int, pci host.PCI) *host.Netdev {
	netdev := b.addEthernet(name, netip.PrefixFrom(ipv4(172, 16, firstHost+b.index), 16), 1500, speed, pci)
	route(&b.host.IPv4, host.Route{Dst: everything, Dev: name, Gateway: ipv4(172, 16, 1)})
	return netdev
}

func (b *builder) addRailNetdev(rail, speed int, pci host.PCI) *host.Netdev {
	const mtu = 9000
	name, routing := fmt.Sprintf("rail%d", rail), &b.host.IPv4
	if b.Network == FlatRoCE {
		ip, table := ipv4(10, rail, firstHost+b.index), host.Table(strconv.Itoa(100+rail))
		route(routing, host.Route{Dst: allRails, Table: table, Dev: name, Source: ip})
		routing.Rules = append(routing.Rules, host.Rule{Priority: uint32(100 + rail), From: only(ip), Table: table})
		return b.addEthernet(name, netip.PrefixFrom(ip, allRails.Bits()), mtu, speed, pci)
	}
	gateway := ipv4(10, rail, 2+2*b.index)
	route(routing, host.Route{Dst: netip.PrefixFrom(ipv4(10, rail, 0), 16), Dev: name, Gateway: gateway})
	if b.Network == RoutedRoCE {
		route(routing, host.Route{Dst: allRails, Dev: name, Gateway: gateway, Metric: uint32(100 + rail)})
	}
	return b.addEthernet(name, netip.PrefixFrom(gateway.Next(), 31), mtu, speed, pci)
}

// closeRules adds the rules with which the kernel's lists end.
func (b *builder) closeRules() {
	main := host.Rule{Priority: 32766, Table: host.TableMain}
	b.host.IPv4.Rules = append(b.host.IPv4.Rules, main, host.Rule{Priority: 32767, Table: host.TableDefault})
	b.host.IPv6.Rules = append(b.host.IPv6.Rules, main)
}
