package outline

import (
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// idle is the alias of every interface that UCX cannot use and that nothing else
// leans on, such as the far end of each container's veth. No real name has a slash.
const idle = "/"

// serialPrefixes start the names that hold a MAC address or a random id.
var serialPrefixes = []string{"enx", "br-"}

// findAliases reports whether it has renamed an interface that UCX may use.
func (t *Tracer) findAliases() (renamed bool) {
	h := t.host
	if t.aliases == nil {
		t.aliases = map[string]string{}
	}
	clear(t.aliases)
	var serial []string
	var needed map[string]bool
	for i := range h.Netdevs {
		netdev := &h.Netdevs[i]
		if lacksAddress(netdev) {
			if needed == nil {
				needed = neededNetdevs(h)
			}
			if !needed[netdev.Name] && !needed[anyNetdev] {
				t.aliases[netdev.Name] = idle
				continue
			}
		}
		if slices.Contains(serialPrefixes, stem(netdev.Name)) || (isVirtual(&netdev.PCI) && hidesFunctions(h)) {
			serial = append(serial, netdev.Name)
		}
	}
	// UCX sorts interfaces by name, and a name may end in a VLAN id.
	for _, name := range serial {
		rank := 0
		for i := range h.Netdevs {
			if other := h.Netdevs[i].Name; other < name && t.aliases[other] != idle {
				rank++
			}
		}
		t.aliases[name] = stem(name) + "/" + strconv.Itoa(rank) + path.Ext(name)
		t.details = append(append(t.details, name...), 0)
	}
	return len(serial) > 0
}

func stem(name string) string { return name[:min(len(name), len("enx"))] }

func lacksAddress(netdev *host.Netdev) bool {
	routable := func(p netip.Prefix) bool { return !p.Addr().Is6() || !p.Addr().IsLinkLocalUnicast() }
	return netdev.Name != "lo" && !netdev.IPv4.IsUnknown() && len(netdev.IPv4) == 0 && !slices.ContainsFunc(netdev.IPv6, routable)
}

// anyNetdev stands for the interface of a GID where that is not shown.
const anyNetdev = "/any"

// neededNetdevs returns the interfaces that a port or another interface names, and those listed twice.
func neededNetdevs(h *host.Host) map[string]bool {
	needed, seen := map[string]bool{}, map[string]bool{}
	eachPort(h, func(port *host.Port) {
		needed[port.Netdev.Or("")] = true
		for _, entry := range port.GIDs {
			if needed[entry.Netdev.Or("")] = true; entry.Netdev.IsUnknown() && mayBeRoCE(port) {
				needed[anyNetdev] = true
			}
		}
	})
	for i := range h.Netdevs {
		netdev := &h.Netdevs[i]
		needed[netdev.Master.Or("")] = true
		needed[netdev.Name], seen[netdev.Name] = needed[netdev.Name] || seen[netdev.Name], true
	}
	return needed
}

func (t *Tracer) alias(name string) string {
	if alias, has := t.aliases[name]; has {
		return alias
	}
	return name
}

func (t *Tracer) aliased(name host.Fact[string]) host.Fact[string] {
	if value, known := name.Get(); known {
		return host.Known(t.alias(value))
	}
	return name
}

// sysctls returns the kernel settings under the interfaces' aliases, without those of idle ones.
func (t *Tracer) sysctls() map[string]string {
	if len(t.aliases) == 0 || t.host.Sysctls == nil {
		return t.host.Sysctls
	}
	return rekeyed(t.host.Sysctls, func(key string) string {
		family, netdev, setting := splitSysctl(key)
		switch alias, has := t.aliases[netdev]; {
		case !has:
			return key
		case alias == idle:
			return ""
		default:
			return family + "/conf/" + alias + "/" + setting
		}
	})
}

// splitSysctl cuts net/ipv4/conf/eth0/arp_ignore around its interface.
func splitSysctl(key string) (family, netdev, setting string) {
	family, rest, _ := strings.Cut(key, "/conf/")
	netdev, setting, _ = strings.Cut(rest, "/")
	return family, netdev, setting
}
