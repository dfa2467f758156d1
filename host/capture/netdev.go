package capture

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/read/tree"
)

// linkTypes holds ip's names for the kernel's ARPHRD numbers.
var linkTypes = map[string]string{"1": "ether", "32": "infiniband", "772": "loopback", "65534": "none"}

// kinds holds the values of DEVTYPE that are also the name of a link kind.
var kinds = []string{"vlan", "bond", "bridge", "vxlan", "geneve", "wireguard", "macsec"}

func readNetdevs(class, proc tree.Node) (netdevs host.List[host.Netdev]) {
	vlans := cmp.Or(proc.Text("net/vlan/config"), proc.Text("self/net/vlan/config"))
	for _, name := range class.Names() {
		if home := class.At(name); home.IsDir() {
			netdevs = append(netdevs, readNetdev(name, home, vlans))
		} else if class.Link(name) != "" {
			netdevs = append(netdevs, host.Netdev{Name: name})
		}
	}
	slices.SortStableFunc(netdevs, func(a, b host.Netdev) int { return cmp.Compare(a.Index.Or(0), b.Index.Or(0)) })
	return netdevs
}

func readNetdev(name string, home tree.Node, vlans string) host.Netdev {
	n := host.Netdev{
		Name:  name,
		Index: number[int](home.Text("ifindex")),
		Type:  word(linkTypes[home.Text("type")]),
		MTU:   number[int](home.Text("mtu")),
		PCI:   pciOf(home),
	}
	if n.Type.IsKnown() {
		n.MAC = word(strings.ToLower(home.Text("address")))
	}
	speed := home.Text("speed")
	if n.Speed = number[int](speed); speed == "-1" || speed == "4294967295" || speed == "0" {
		n.Speed = host.Absent[int]()
	}
	n.Up, n.Running = linkState(home)

	if kind := field(home.Text("uevent"), "DEVTYPE", "="); slices.Contains(kinds, kind) {
		n.Kind = host.Known(kind)
	} else if n.Type.Is("ether") && n.PCI.Address.IsKnown() {
		n.Kind = host.Absent[string]()
	}
	if master := home.Link("master"); master != "" {
		n.Master = host.Known(path.Base(master))
	}
	if bond := home.At("bonding"); bond.IsDir() {
		n.Kind, n.BondPorts = host.Known("bond"), bondPorts(bond)
		mode, _, _ := strings.Cut(bond.Text("mode"), " ")
		n.BondMode = word(mode)
	}
	if status := home.Text("bonding_slave/mii_status"); status != "" {
		n.BondLinkUp = host.Known(status == "up")
	}
	if n.Kind.Is("vlan") {
		// A line of the file is: eth0.100 | 100 | eth0
		id, _, _ := strings.Cut(field(vlans, name, "|"), "|")
		n.VLAN = number[int](strings.TrimSpace(id))
		for _, entry := range home.Names() {
			if parent, ok := strings.CutPrefix(entry, "lower_"); ok {
				n.Parent = host.Known(parent)
			}
		}
	}
	return n
}

// linkState derives IFF_RUNNING, which the flags file leaves out.
func linkState(home tree.Node) (up, running host.Fact[bool]) {
	const flagUp = 1
	state := strings.ToLower(home.Text("operstate"))
	if flags, ok := number[uint32](home.Text("flags")).Get(); ok {
		up = host.Known(flags&flagUp != 0)
	} else if state == "up" || home.Text("carrier") == "1" {
		up = host.Known(true)
	}
	switch state {
	case "up", "unknown":
		running = up
	case "down", "lowerlayerdown", "dormant", "testing", "notpresent":
		running = host.Known(false)
	}
	return up, running
}

// bondPorts counts the ports that carry traffic, as UCX does: those of the active 802.3ad aggregator.
func bondPorts(bond tree.Node) host.Fact[int] {
	if ports, err := strconv.Atoi(bond.Text("ad_num_ports")); err == nil && ports > 0 {
		return host.Known(ports)
	}
	if mode := bond.Text("mode"); mode != "" && !strings.HasPrefix(mode, "802.3ad") {
		return host.Known(1)
	}
	return host.Fact[int]{}
}
