package paste

import (
	"slices"
	"strings"
)

var (
	hardwareTypes = map[string]string{
		"ether": "ether", "infiniband": "infiniband", "loop": "loopback",
		"encap:Ethernet": "ether", "encap:InfiniBand": "infiniband", "encap:Local": "loopback",
	}
	ifconfigDetails = []string{"RX", "TX", "device", "unspec", "collisions:", "Interrupt:", "Memory:"}
	ifconfigRow     = rowShape{
		keys:  []string{"mtu", "netmask", "broadcast", "destination", "prefixlen", "scopeid", "txqueuelen", "HWaddr", "overruns", "frame", "carrier", "collisions"},
		flags: []string{"(Ethernet)", "(InfiniBand)"},
		fits: func(word string) bool {
			return abbreviates(strings.SplitAfter(word, ":")[0], "Bcast:", "Mask:", "Scope:", "MTU:", "Metric:") && strings.Contains(word, ":")
		},
	}
)

// readIfconfig reads both forms: "eth0: flags=4163<UP,...>" and the older "eth0 Link encap:Ethernet".
func (p *parser) readIfconfig(words []string) bool {
	if len(words) > 1 && (strings.HasPrefix(words[1], "flags=") || begins(words[1:], "Link") && len(words) > 2 && strings.HasPrefix(words[2], "encap:")) {
		return p.readIfconfigHeading(words)
	}
	if begins(words, "Infiniband", "hardware", "address") || begins(words, "Ifconfig", "uses", "the", "ioctl") {
		return p.in(ifconfig) != nil
	}
	first, _, _ := strings.Cut(words[0], ":")
	detail := slices.Contains(ifconfigDetails, first) || slices.Contains(ifconfigDetails, first+":")
	flags := slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "Metric:") })
	if p.in(ifconfig) == nil || !detail && !flags && hardwareTypes[first] == "" && first != "inet" && first != "inet6" {
		return false
	}
	s := p.openLinks(ifconfig)
	n := s.links.current
	switch {
	case n == nil || s.command.scattered() && !s.command.keeps("flags= mtu"):
		return false
	case detail:
	case flags:
		p.setIfconfigFlags(n.netdev, words)
		setNumber(p, n.Name, "MTU", &n.MTU, inner(splitColons(words), "MTU"), 32)
		s.links.unfinished = false
	case hardwareTypes[first] != "":
		p.setIfconfigHardware(n.netdev, first, after(words, first))
		s.links.unfinished = false
	default:
		return p.readIfconfigAddress(s, words)
	}
	return true
}

func (p *parser) readIfconfigHeading(words []string) bool {
	name, alias, _ := strings.Cut(words[0], ":")
	if !isName(name) {
		return false
	}
	s := p.enterLink(ifconfig, name, alias != "")
	n := s.links.current.netdev
	s.links.unfinished = true
	if _, flags, _ := strings.Cut(words[1], "<"); strings.HasSuffix(flags, ">") {
		p.setIfconfigFlags(n, strings.Split(strings.TrimSuffix(flags, ">"), ","))
		p.hold(last(words), true, func(whole bool) {
			if whole {
				setNumber(p, name, "MTU", &n.MTU, after(words, "mtu"), 32)
			}
		})
	} else {
		p.setIfconfigHardware(n, after(words, "Link"), after(words, "HWaddr"))
	}
	return true
}

func (p *parser) setIfconfigFlags(n *netdev, flags []string) {
	set(p, n.Name, "up", &n.Up, slices.Contains(flags, "UP"))
	set(p, n.Name, "running", &n.Running, slices.Contains(flags, "UP") && slices.Contains(flags, "RUNNING"))
}

func (p *parser) setIfconfigHardware(n *netdev, kind, address string) {
	if kind = hardwareTypes[kind]; kind != "" {
		set(p, n.Name, "type", &n.Type, kind)
	}
	// ifconfig garbles IPoIB addresses, as it warns.
	if mac, ok := parseMAC(address); ok && kind == "ether" {
		set(p, n.Name, "MAC", &n.MAC, mac)
	}
}

func splitColons(words []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(words, " "), ":", " "))
}

func (p *parser) readIfconfigAddress(s *section, words []string) bool {
	prefix, ok := parseMask(after(words, "inet"), after(words, "netmask"))
	if old := splitColons(words); !ok && words[0] == "inet" {
		prefix, ok = parseMask(after(old, "addr"), after(old, "Mask"))
	} else if !ok {
		text := inner(words, "addr:")
		if text == "" {
			text = after(words, "inet6") + "/" + inner(words, "prefixlen")
		}
		prefix, ok = parsePrefix(text)
	}
	if ok {
		s.links.add(s.links.current, prefix)
	} else {
		s.links.current.holed, s.cut = true, true
	}
	return ok
}
