package paste

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/hostlist"
)

type netdev struct {
	host.Netdev
	// allAddresses says, by family, that some section listed every address.
	allAddresses [3]bool
}

func (f *facts) netdev(name string) *netdev {
	if f.netdevs[name] == nil {
		put(&f.netdevs, name, &netdev{Netdev: host.Netdev{Name: name}})
		f.records += heavyRecord
	}
	return f.netdevs[name]
}

func (n *netdev) addresses(f family) *host.List[netip.Prefix] {
	if f == inet {
		return &n.IPv4
	}
	return &n.IPv6
}

func (n *netdev) guessRunning(running bool) {
	fill(&n.Running, host.Known(running))
	if n.Running.Is(true) {
		fill(&n.Up, host.Known(true))
	}
}

// linkState is the place in the output of ip addr, ip link or ifconfig.
type linkState struct {
	entries []*linkEntry
	byName  map[string]*linkEntry
	current *linkEntry
	// saw says which families have an address anywhere in the section.
	saw [3]bool
	// brief marks ip -br, and hardware that a hardware address or type was shown.
	brief, hardware bool
	// unfinished says that the last line read is never the last of an interface.
	unfinished, lifetimes bool
}

// A linkEntry is what one section says of one interface's addresses.
type linkEntry struct {
	*netdev
	found [3][]netip.Prefix
	// holed says that some of its lines are missing, and detailed that ip -d would have shown its kind.
	holed, detailed bool
}

var (
	operStates = []string{"UP", "DOWN", "UNKNOWN", "LOWERLAYERDOWN", "DORMANT", "NOTPRESENT", "TESTING"}
	linkKinds  = []string{
		"vlan", "bond", "team", "bridge", "veth", "macvlan", "macvtap", "ipvlan", "vrf", "dummy", "tun", "vxlan", "geneve",
		"ipoib", "ipip", "gre", "gretap", "sit", "ip6tnl", "wireguard", "openvswitch", "netkit", "ifb",
	}
	// bareKinds can be alone on their line, and begin no other word that ip prints there.
	bareKinds   = []string{"veth", "dummy"}
	linkDetails = []string{"altname", "alias", "vf", "RX:", "TX:", "addrgenmode", "prog/xdp"}

	linkRow = rowShape{
		keys: []string{
			"mtu", "qdisc", "master", "state", "mode", "group", "qlen", "brd", "permaddr", "link-netnsid", "link-netns", "promiscuity", "allmulti",
			"minmtu", "maxmtu", "addrgenmode", "numtxqueues", "numrxqueues", "portname", "switchid", "parentbus", "parentdev", "protocol", "id",
			"table", "pkey", "umcast", "miimon", "updelay", "downdelay", "peer", "metric", "proto", "priority", "cost", "hairpin", "learning", "flood",
			// An address's label may follow these.
			"global", "host", "dynamic", "noprefixroute", "secondary",
		},
		flags: []string{"scope", "link", "tentative", "deprecated", "mngtmpaddr", "stable-privacy", `\`},
		isKey: func(word string) bool {
			return strings.Contains(word, "_") && word[0] >= 'a' && word[0] <= 'z' && word != "valid_lft"
		},
		fits: func(word string) bool {
			_, isPrefix := parsePrefix(word)
			_, isMAC := parseMAC(word)
			return isPrefix && strings.Contains(word, "/") || isMAC || word[0] == '<' && strings.HasSuffix(word, ">")
		},
	}
)

func (p *parser) readLink(words []string) bool {
	if index, ok := numbered(words[0]); ok && len(words) > 2 {
		return p.readLinkHeading(index, words[1:])
	}
	if len(words) > 1 && slices.Contains(operStates, words[1]) {
		return p.readBriefLink(words)
	}
	if words[0] == "inet" || words[0] == "inet6" {
		return p.readAddress(words)
	}
	s := p.in(ipLinks)
	if s == nil {
		return false
	}
	switch first := words[0]; {
	case strings.HasPrefix(first, "link/"):
		p.readHardware(words)
	case slices.Contains(linkKinds, first) && (len(words) > 1 && s.links.current != nil && s.links.current.detailed || slices.Contains(bareKinds, first)):
		p.readKind(words)
	case first == "valid_lft":
		p.openLinks(ipLinks)
		s.links.lifetimes, s.links.unfinished = true, !slices.Contains(words, "preferred_lft")
	case first == "bond_slave" && s.links.current != nil && !s.afterGap && inner(words, "mii_status") != "" && !s.command.scattered():
		set(p, p.openLinks(ipLinks).links.current.Name, "bond link", &s.links.current.BondLinkUp, after(words, "mii_status") == "UP")
	case first == "addrgenmode" && s.links.current != nil && !s.afterGap && s.links.current.detailed && slices.Contains(words, "numtxqueues"):
		p.openLinks(ipLinks).links.current.hasNoKind()
	case slices.Contains(linkDetails, first) || strings.HasSuffix(first, "_slave") || len(words) > 4 && strings.Trim(strings.Join(words, ""), "0123456789") == "":
		p.openLinks(ipLinks)
	default:
		return false
	}
	return true
}

// openLinks is open, but forgets the interface after a gap: the gap may hide the next one's heading.
func (p *parser) openLinks(kind tool) *section {
	if s := p.in(kind); s != nil && s.afterGap && s.links.current != nil {
		s.links.current.holed, s.links.current = true, nil
	}
	return p.open(kind)
}

// enterLink begins an interface. One that comes again begins the output of another command.
func (p *parser) enterLink(kind tool, name string, repeats bool) *section {
	s := p.openLinks(kind)
	if s.listed[name] && !repeats {
		s = p.restart(kind)
	}
	s.list(name)
	if s.links.byName[name] == nil {
		put(&s.links.byName, name, &linkEntry{netdev: p.netdev(name)})
		s.links.entries = append(s.links.entries, s.links.byName[name])
	}
	s.links.current, s.links.unfinished = s.links.byName[name], false
	return s
}

// readLinkHeading reads "eth0.5@eth0: <UP> mtu 1500 ...", or the "eth0 inet ..." of ip -o addr.
func (p *parser) readLinkHeading(index int, words []string) bool {
	label, colon := strings.CutSuffix(words[0], ":")
	name, parent, _ := strings.Cut(label, "@")
	oneLine := !colon && (words[1] == "inet" || words[1] == "inet6")
	if !isName(name) || !oneLine && (!colon || words[1][0] != '<' && words[1] != "mtu") {
		return false
	}
	s := p.enterLink(ipLinks, name, oneLine)
	n := s.links.current.netdev
	if index > 0 {
		set(p, name, "index", &n.Index, index)
	}
	if oneLine {
		return p.addAddress(s, s.links.current, words[1:])
	}
	s.links.unfinished = true
	p.setParent(n, parent)
	p.setFlags(n, words[1], after(words, "state"))
	setNumber(p, name, "MTU", &n.MTU, inner(words, "mtu"), 32)
	if master := inner(words, "master"); master != "" {
		set(p, name, "master", &n.Master, master)
	} else if slices.Contains(words, "state") {
		fill(&n.Master, host.Absent[string]())
	}
	return true
}

func (p *parser) setParent(n *netdev, parent string) {
	if parent == "" || parent == "NONE" {
		fill(&n.Parent, host.Absent[string]())
		return
	}
	set(p, n.Name, "parent", &n.Parent, parent)
	// Without -d, only the customary names tell a VLAN. IPoIB children are named alike.
	id, ok := number(strings.TrimPrefix(strings.TrimPrefix(n.Name, parent+"."), "vlan"), 12)
	p.guesses = append(p.guesses, func() {
		if ok && n.Kind.IsUnknown() && !n.Type.Is("infiniband") && !strings.HasPrefix(parent, "ib") {
			n.Kind, n.VLAN = host.Known("vlan"), host.Known(id)
		}
	})
}

func (p *parser) setFlags(n *netdev, word, state string) {
	if !strings.HasPrefix(word, "<") || !strings.HasSuffix(word, ">") {
		p.setOperState(n, state)
		return
	}
	flags := strings.Split(strings.Trim(word, "<>"), ",")
	up := slices.Contains(flags, "UP")
	set(p, n.Name, "up", &n.Up, up)
	set(p, n.Name, "running", &n.Running, up && !slices.Contains(flags, "NO-CARRIER") && state != "DOWN")
}

func (p *parser) setOperState(n *netdev, state string) {
	if slices.Contains(operStates, state) {
		set(p, n.Name, "running", &n.Running, state == "UP" || state == "UNKNOWN")
		n.guessRunning(false)
	}
}

// readBriefLink reads a line of ip -br addr or ip -br link.
func (p *parser) readBriefLink(words []string) bool {
	name, parent, _ := strings.Cut(words[0], "@")
	likely := p.in(ipLinks) != nil && p.section.links.brief || p.waiting(ipLinks) != nil || name == "lo" ||
		len(words) > 2 && strings.ContainsAny(words[2], ":/<")
	if !isName(name) || !likely {
		return false
	}
	if s := p.in(ipLinks); s != nil && !s.links.brief {
		p.close()
	}
	s := p.enterLink(ipLinks, name, false)
	s.links.brief = true
	entry := s.links.current
	p.setParent(entry.netdev, parent)
	p.setFlags(entry.netdev, last(words), words[1])
	for i := 2; i < len(words); i++ {
		mac, isMAC := parseMAC(words[i])
		switch {
		case isMAC:
			set(p, name, "MAC", &entry.MAC, mac)
		case words[i] == "metric" || words[i] == "peer":
			i++
		case strings.ContainsAny(words[i][:1], "0123456789:f") && !p.addAddress(s, entry, append([]string{""}, words[i:min(i+3, len(words))]...)):
			entry.holed, s.cut = true, true
		}
	}
	entry.holed = entry.holed || p.elided
	return true
}

func (p *parser) readHardware(words []string) {
	s := p.openLinks(ipLinks)
	entry := s.links.current
	s.links.hardware = true
	if entry == nil || s.command.scattered() && !s.command.keeps("mtu") {
		return
	}
	kind := strings.TrimPrefix(words[0], "link/")
	if len(words) > 1 || slices.Contains([]string{"none", "infiniband", "ether"}, kind) {
		set(p, entry.Name, "type", &entry.Type, kind)
		s.links.unfinished = false
	}
	if mac, ok := parseMAC(after(words, words[0])); ok && (len(mac) == ipoibMAC || kind != "infiniband" || len(words) > 2) {
		set(p, entry.Name, "MAC", &entry.MAC, mac)
	} else if kind == "ether" && !s.exact {
		s.links.unfinished = true
	}
	if abbreviates(last(words), "brd") || after(words, "brd") == last(words) && len(last(words)) < len(after(words, words[0])) {
		s.links.unfinished = true
	}
	entry.detailed = slices.Contains(words, "promiscuity")
	// A physical interface has its further details on this very line.
	if slices.Contains(words, "numtxqueues") {
		entry.hasNoKind()
	}
}

func (n *netdev) hasNoKind() {
	fill(&n.Kind, host.Absent[string]())
	fill(&n.VLAN, host.Absent[int]())
}

func (p *parser) readKind(words []string) {
	s := p.openLinks(ipLinks)
	n := s.links.current
	if n == nil || s.command.scattered() && !s.command.keeps("mtu") {
		return
	}
	set(p, n.Name, "kind", &n.Kind, words[0])
	if words[0] == "vlan" {
		setNumber(p, n.Name, "VLAN", &n.VLAN, inner(words, "id"), 12)
	} else {
		fill(&n.VLAN, host.Absent[int]())
	}
	if mode := inner(words, "mode"); words[0] == "bond" && mode != "" {
		set(p, n.Name, "bond mode", &n.BondMode, mode)
	}
	if table := inner(words, "table"); words[0] == "vrf" && table != "" {
		set(p, n.Name, "VRF table", &n.VRFTable, tableNamed(table))
	}
}

// readAddress reads an inet or inet6 line of ip addr. Where its heading may have
// been left out, only the label at the end of an inet line tells whose it is.
func (p *parser) readAddress(words []string) bool {
	if len(words) < 2 || !strings.Contains(words[1], "/") && after(words, "peer") == "" {
		return false
	}
	label := ""
	if at := slices.Index(words, "scope"); at > 0 && at+2 < len(words) && words[0] == "inet" && !p.elided {
		label, _, _ = strings.Cut(last(words), ":")
	}
	if p.in(ipLinks) == nil && !isName(label) {
		return false
	}
	s := p.openLinks(ipLinks)
	entry := s.links.current
	if entry == nil || s.command.scattered() && !s.command.keeps("mtu") {
		if !isName(label) || slices.Contains([]string{"dynamic", "noprefixroute", "secondary"}, label) {
			return false
		}
		entry = p.enterLink(ipLinks, label, true).links.current
		entry.holed, s.links.current = true, nil
	}
	ok := p.addAddress(s, entry, words)
	s.links.unfinished = !ok || s.links.lifetimes
	return ok
}

// addAddress reads "inet 10.0.0.1/24 ..." or "inet 10.0.0.1 peer 10.0.0.2/32 ...".
func (p *parser) addAddress(s *section, entry *linkEntry, words []string) bool {
	if len(words) < 2 {
		return false
	}
	text := words[1]
	if _, length, ok := strings.Cut(after(words, "peer"), "/"); ok && words[2] == "peer" {
		text += "/" + length
	}
	prefix, ok := parsePrefix(text)
	// At the end of a line, /2 may be what is left of /24.
	mayBeCut := len(words) == 2 && !s.exact && prefix.Bits()*10 <= prefix.Addr().BitLen()
	if !ok || !strings.Contains(text, "/") || mayBeCut {
		entry.holed, s.cut = true, true
		return false
	}
	s.links.add(entry, prefix)
	p.records++
	return true
}

func (l *linkState) add(entry *linkEntry, prefix netip.Prefix) {
	f := familyOf(prefix.Addr())
	entry.found[f], l.saw[f] = append(entry.found[f], prefix), true
}

func (p *parser) closeLinks(s *section) {
	l, options := &s.links, s.command.ip
	if (l.unfinished && !s.exact && !s.prompted || s.afterGap || s.command.filtered()) && l.current != nil {
		l.current.holed, s.cut = true, true
	}
	for _, f := range []family{inet, inet6} {
		shown := l.saw[f]
		if s.hasCommand() && (options.addresses || s.tool == ifconfig) {
			shown = (options.family == anyFamily || options.family == f) && !options.someAddresses
		}
		for _, entry := range l.entries {
			whole := shown && !entry.holed && (!s.command.scattered() || l.brief)
			p.mergeAddresses(entry, f, whole, s.tool == ipLinks)
		}
	}
	// Only ip -4 and ip -6 leave out the hardware, and with it the interfaces that have no such address.
	everyKind := options.family == anyFamily && (l.hardware || l.brief && (s.hasCommand() || l.saw[inet] == l.saw[inet6]))
	if s.tool == ifconfig {
		everyKind = s.command.hasFlag("a")
	}
	if s.whole() && everyKind && !options.selected && !s.narrowed() && (s.listed["lo"] || s.exact) {
		p.allNetdevs = true
		for _, name := range p.replaceList(s, "interface") {
			delete(p.netdevs, name)
		}
	}
}

// mergeAddresses adds a section's addresses to the interface. ifconfig shows only
// the first of each label, so its list is never taken for the last word.
func (p *parser) mergeAddresses(entry *linkEntry, f family, whole, exhaustive bool) {
	list, found := entry.addresses(f), entry.found[f]
	switch {
	case whole && exhaustive:
		if line := p.stated(list); entry.allAddresses[f] && !slices.Equal(*list, found) {
			p.conflict(line, entry.Name+" "+f.String()+" addresses", *list, found)
		}
		*list, entry.allAddresses[f] = append(host.List[netip.Prefix]{}, found...), true
	case !entry.allAddresses[f] && (whole || found != nil):
		*list = union(*list, found)
	}
}

// union returns a list that is not nil, with the members of both in order, each once.
func union[T comparable](list host.List[T], more []T) host.List[T] {
	const longest = 4096 // bounds the work on a text that repeats one interface for ever
	if list == nil {
		list = host.List[T]{}
	}
	for _, member := range more {
		if len(list) < longest && !slices.Contains(list, member) {
			list = append(list, member)
		}
	}
	return list
}

func (p *parser) finishNetdevs() {
	const unnumbered = 1 << 32
	for _, n := range slices.SortedFunc(maps.Values(p.netdevs), func(a, b *netdev) int {
		return cmp.Or(a.Index.Or(unnumbered)-b.Index.Or(unnumbered), hostlist.Compare(a.Name, b.Name))
	}) {
		if n.Name == "lo" {
			fill(&n.Type, host.Known("loopback"))
		}
		p.host.Netdevs = append(p.host.Netdevs, n.Netdev)
	}
	p.host.NetdevsPartial = p.netdevs != nil && !p.allNetdevs
}
