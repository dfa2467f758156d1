package live

import (
	"net"
	"net/netip"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/reachwire/reachwire/host"
)

// A network reads one network namespace.
type network struct {
	dump  dumper
	names map[uint32]string
}

// name calls an interface that it cannot see what ip does.
func (n *network) name(index uint32) string {
	if name, ok := n.names[index]; ok || index == 0 {
		return name
	}
	return foreignName(index)
}

func foreignName(index uint32) string { return "if" + strconv.Itoa(int(index)) }

var linkTypes = map[uint16]string{
	unix.ARPHRD_ETHER: "ether", unix.ARPHRD_INFINIBAND: "infiniband", unix.ARPHRD_LOOPBACK: "loopback", unix.ARPHRD_NONE: "none",
	unix.ARPHRD_TUNNEL: "ipip", unix.ARPHRD_TUNNEL6: "tunnel6", unix.ARPHRD_SIT: "sit", unix.ARPHRD_IPGRE: "gre", unix.ARPHRD_PPP: "ppp",
}

func (n *network) links() (host.List[host.Netdev], error) {
	messages, err := n.dump(unix.RTM_GETLINK, unix.SizeofIfInfomsg, unix.AF_UNSPEC)
	if err != nil {
		return nil, err
	}
	n.names = map[uint32]string{}
	for header, attrs := range each(messages, unix.SizeofIfInfomsg) {
		n.names[native.Uint32(header[4:])] = attrs.text(unix.IFLA_IFNAME)
	}
	netdevs := host.List[host.Netdev]{}
	for header, attrs := range each(messages, unix.SizeofIfInfomsg) {
		netdevs = append(netdevs, n.link(header, attrs))
	}
	return netdevs, nil
}

func wordOrAbsent(text string) host.Fact[string] {
	if text == "" {
		return host.Absent[string]()
	}
	return host.Known(text)
}

func (n *network) link(header []byte, attrs attributes) host.Netdev {
	hardware, index, flags := native.Uint16(header[2:]), native.Uint32(header[4:]), native.Uint32(header[8:])
	info := parseAttributes(attrs[unix.IFLA_LINKINFO])
	link := host.Netdev{
		Name:    n.name(index),
		Index:   host.Known(int(index)),
		Kind:    wordOrAbsent(info.text(unix.IFLA_INFO_KIND)),
		MTU:     host.Known(int(attrs.number(unix.IFLA_MTU))),
		Up:      host.Known(flags&unix.IFF_UP != 0),
		Running: host.Known(flags&unix.IFF_RUNNING != 0),
		Parent:  host.Absent[string](),
		Master:  wordOrAbsent(n.name(attrs.number(unix.IFLA_MASTER))),
	}
	if name, ok := linkTypes[hardware]; ok {
		link.Type = host.Known(name)
	}
	if hardware == unix.ARPHRD_ETHER || hardware == unix.ARPHRD_INFINIBAND || hardware == unix.ARPHRD_LOOPBACK {
		link.MAC = wordOrAbsent(net.HardwareAddr(attrs[unix.IFLA_ADDRESS]).String())
	}
	if parent := attrs.number(unix.IFLA_LINK); parent != 0 && attrs.has(unix.IFLA_LINK_NETNSID) {
		link.Parent = host.Known(foreignName(parent))
	} else if parent != index {
		link.Parent = wordOrAbsent(n.name(parent))
	}
	switch data := parseAttributes(info[unix.IFLA_INFO_DATA]); {
	case link.Kind.Is("vlan"):
		link.VLAN = host.Known(int(data.number(unix.IFLA_VLAN_ID)))
	case link.Kind.Is("vrf"):
		link.VRFTable = host.Known(tableName(data.number(unix.IFLA_VRF_TABLE)))
	}
	return link
}

func (n *network) addAddresses(netdevs []host.Netdev) error {
	messages, err := n.dump(unix.RTM_GETADDR, unix.SizeofIfAddrmsg, unix.AF_UNSPEC)
	if err != nil {
		return err
	}
	byIndex := map[int]*host.Netdev{}
	for i := range netdevs {
		netdevs[i].IPv4, netdevs[i].IPv6 = host.List[netip.Prefix]{}, host.List[netip.Prefix]{}
		byIndex[netdevs[i].Index.Or(0)] = &netdevs[i]
	}
	for header, attrs := range each(messages, unix.SizeofIfAddrmsg) {
		// On a point-to-point link IFA_ADDRESS is the peer's.
		ip := attrs.ip(unix.IFA_LOCAL)
		if !ip.IsValid() {
			ip = attrs.ip(unix.IFA_ADDRESS)
		}
		switch netdev, address := byIndex[int(native.Uint32(header[4:]))], netip.PrefixFrom(ip, int(header[1])); {
		case netdev == nil || !address.IsValid():
		case ip.Is4():
			netdev.IPv4 = append(netdev.IPv4, address)
		default:
			netdev.IPv6 = append(netdev.IPv6, address)
		}
	}
	return nil
}

// neighbourStates leaves out NOARP and NONE, as ip neigh does.
var neighbourStates = map[uint16]string{
	unix.NUD_INCOMPLETE: "INCOMPLETE", unix.NUD_REACHABLE: "REACHABLE", unix.NUD_STALE: "STALE", unix.NUD_DELAY: "DELAY",
	unix.NUD_PROBE: "PROBE", unix.NUD_FAILED: "FAILED", unix.NUD_PERMANENT: "PERMANENT",
}

func (n *network) neighbours() (host.List[host.Neighbour], error) {
	messages, err := n.dump(unix.RTM_GETNEIGH, unix.SizeofNdMsg, unix.AF_UNSPEC)
	if err != nil {
		return nil, err
	}
	neighbours := host.List[host.Neighbour]{}
	for header, attrs := range each(messages, unix.SizeofNdMsg) {
		state, ip := neighbourStates[native.Uint16(header[8:])], attrs.ip(unix.NDA_DST)
		if state != "" && ip.IsValid() {
			neighbours = append(neighbours, host.Neighbour{
				IP: ip, Dev: n.name(native.Uint32(header[4:])), MAC: net.HardwareAddr(attrs[unix.NDA_LLADDR]).String(), State: state,
			})
		}
	}
	return neighbours, nil
}
