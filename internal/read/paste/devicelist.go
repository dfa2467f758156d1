package paste

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
)

var (
	rdmaRow = rowShape{keys: []string{
		"subnet_prefix", "lid", "sm_lid", "lmc", "state", "physical_state", "netdev", "netdev_index", "node_type", "fw", "node_guid", "sys_image_guid",
	}}
	netdevOfPortRow = rowShape{
		keys: []string{"fw", "port", "==>"}, flags: []string{")", "(Up)", "(Down)"},
		fits: func(word string) bool { return word[0] == '(' && word == strings.ToUpper(word) },
	}
	gidRow = rowShape{keys: []string{"v1", "v2"}, flags: []string{"IPv4", "VER", "DEV"}, fits: func(word string) bool {
		ip, _ := parseAddr(word)
		_, isGID := parseLongGID(word)
		return ip.Is4() || isGID || strings.Trim(word, "-") == ""
	}}
)

// rdmaShows tells the commands of rdma that list one kind of object.
func rdmaShows(object string) func(*invocation) bool {
	return func(c *invocation) bool {
		i := slices.IndexFunc(c.args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
		return i >= 0 && abbreviates(c.args[i], object)
	}
}

// readRDMALink reads "link mlx5_0/1 state ACTIVE ...", or the older "1/1: mlx5_0/1: state ...".
func (p *parser) readRDMALink(words []string) bool {
	if len(words) < 4 || words[0] != "link" && !strings.HasSuffix(words[0], ":") || words[2] != "state" && words[2] != "subnet_prefix" {
		return false
	}
	name, portText, _ := strings.Cut(strings.TrimSuffix(words[1], ":"), "/")
	portNumber, ok := number(portText, 8)
	if !ok || !isName(name) {
		return false
	}
	s := p.open(rdmaLink)
	s.list(name)
	pt := p.device(name).port(portNumber)
	if prefix, ok := parseGUID(after(words, "subnet_prefix")); ok {
		set(p, pt.name, "subnet prefix", &pt.SubnetPrefix, ibaddr.SubnetPrefix(prefix))
		guess(p, &pt.LinkLayer, ibaddr.InfiniBand)
	}
	readLID(p, pt, []string{inner(words, "lid")})
	readSMLID(p, pt, []string{inner(words, "sm_lid")})
	readLMC(p, pt, []string{inner(words, "lmc")})
	whole := readState(p, pt, []string{after(words, "state")}) && readPhysState(p, pt, []string{after(words, "physical_state")})
	if !whole && !s.exact || abbreviates(last(words), "netdev") {
		s.cut = true
	}
	if netdev := after(words, "netdev"); isName(netdev) {
		if words[2] == "state" {
			guess(p, &pt.LinkLayer, ibaddr.Ethernet)
		}
		p.hold(last(words), false, func(whole bool) {
			if whole {
				set(p, pt.name, "netdev", &pt.Netdev, netdev)
			}
		})
	}
	return true
}

// readRDMADev reads "0: mlx5_0: node_type ca fw 16.35.3006 node_guid ...".
func (p *parser) readRDMADev(words []string) bool {
	if _, ok := numbered(words[0]); !ok || len(words) < 4 || words[2] != "node_type" || !isName(strings.TrimSuffix(words[1], ":")) {
		return false
	}
	d := p.device(strings.TrimSuffix(words[1], ":"))
	p.open(rdmaDev).list(d.Name)
	readNodeType(p, d, words[3:])
	readNodeGUID(p, d, []string{after(words, "node_guid")})
	readImageGUID(p, d, []string{after(words, "sys_image_guid")})
	return true
}

// readNetdevOfPort reads ibdev2netdev's "mlx5_0 port 1 ==> ib0 (Up)". With -v, a
// PCI address comes first, and the card's description and the port's state between.
func (p *parser) readNetdevOfPort(words []string) bool {
	if !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "==>") }) {
		return false
	}
	left, right, _ := strings.Cut(strings.Join(words, " "), "==>")
	before, behind := strings.Fields(left), strings.Fields(strings.Replace(right, "(", " (", 1))
	portNumber, ok := number(after(before, "port"), 8)
	if !ok {
		return false
	}
	address := ""
	if strings.Count(before[0], ":") == 2 {
		address, before = before[0], before[1:]
	}
	if !isName(before[0]) {
		return false
	}
	d := p.device(before[0])
	pt := d.port(portNumber)
	// A port that comes again below a title is another run's.
	if s := p.in(ibdev2netdev); s != nil && s.ports[pt] && len(p.ignored) > 0 && p.ignored[len(p.ignored)-1].Number > s.lastLine {
		p.close()
	}
	s := p.open(ibdev2netdev)
	s.list(d.Name)
	if address != "" {
		set(p, d.Name, "PCI address", &d.PCI.Address, address)
		readState(p, pt, []string{strings.Trim(after(before, after(before, "port")), "()")})
	}
	if len(behind) < 2 || !isName(behind[0]) || !strings.HasSuffix(behind[1], ")") {
		s.cut = true
		return true
	}
	// It names a port again for each VLAN above it.
	if !s.ports[pt] {
		put(&s.ports, pt, true)
		set(p, pt.name, "netdev", &pt.listedNetdev, behind[0])
		p.guesses = append(p.guesses, func() { fill(&pt.Netdev, pt.listedNetdev) })
	}
	if p.listedRunning[behind[0]] == nil {
		put(&p.listedRunning, behind[0], new(host.Fact[bool]))
	}
	running := p.listedRunning[behind[0]]
	set(p, behind[0], "running", running, strings.EqualFold(behind[1], "(Up)"))
	p.guesses = append(p.guesses, func() {
		stands := p.devices[d.Name] == d && p.lines[&pt.listedNetdev] <= s.lastLine
		if p.netdevs[behind[0]] != nil || !p.allNetdevs && stands {
			p.netdev(behind[0]).guessRunning(running.Is(true))
		}
	})
	return true
}

func (p *parser) readVerbsDevice(words []string) bool {
	if begins(words, "device", "node", "GUID") {
		p.restart(devices)
		return true
	}
	if p.in(devices) == nil || len(words) != 2 {
		return false
	}
	if isRuler(words) {
		return true
	}
	if _, ok := parseGUID(words[1]); !ok || !isName(words[0]) {
		return false
	}
	p.open(devices).list(words[0])
	return readNodeGUID(p, p.device(words[0]), words[1:])
}

func isRuler(words []string) bool { return strings.Trim(strings.Join(words, ""), "-") == "" }

func (p *parser) closeDeviceList(s *section) {
	if s.whole() && !s.narrowed() {
		p.listAllDevices(s)
	}
	if s.tool == devices && s.whole() && s.prompted && len(s.names) == 0 {
		p.denyAll(s.lastLine)
	}
}

// gidTableState is the place in the output of show_gids.
type gidTableState struct {
	header bool
	rows   int
	total  host.Fact[int]
	ports  []*port
	// netdev is the last word of the row before.
	netdev string
	// holed holds the ports next to which rows were left out.
	holed map[*port]bool
}

func (p *parser) readGIDTable(words []string) bool {
	switch {
	case begins(words, "DEV", "PORT", "INDEX", "GID"):
		p.restart(showGIDs).gids.header = true
	case p.in(showGIDs) != nil && isRuler(words):
	case strings.HasPrefix(words[0], "n_gids_found="):
		s := p.openGIDTable(nil)
		if total, ok := number(words[0][len("n_gids_found="):], 32); ok {
			s.gids.total = host.Known(total)
		}
	default:
		return p.readGIDRow(words)
	}
	return true
}

func (p *parser) openGIDTable(next *port) *section {
	if s := p.in(showGIDs); s != nil && s.gids.total.IsKnown() {
		return p.restart(showGIDs)
	} else if s != nil && s.afterGap {
		put(&s.gids.holed, next, true)
		if len(s.gids.ports) > 0 {
			s.gids.holed[s.gids.ports[len(s.gids.ports)-1]] = true
		}
	}
	return p.open(showGIDs)
}

// readGIDRow reads "mlx5_0 1 3 GID [IPv4] v2 [netdev]".
func (p *parser) readGIDRow(words []string) bool {
	if len(words) < 4 || !isName(words[0]) {
		return false
	}
	portNumber, isPort := number(words[1], 8)
	index, isIndex := number(words[2], 16)
	if !isPort || !isIndex {
		return false
	}
	gid, isGID := parseLongGID(words[3])
	if ip, ok := parseAddr(words[3]); ok && ip.Is6() && len(words) > 4 {
		gid, isGID = ibaddr.GIDFromIP(ip), true
	}
	if !isGID {
		if p.in(showGIDs) != nil {
			p.markGap()
		}
		return false
	}
	pt := p.device(words[0]).port(portNumber)
	s := p.openGIDTable(pt)
	s.list(words[0])
	s.gids.rows++
	if n := len(s.gids.ports); n == 0 || s.gids.ports[n-1] != pt {
		s.gids.ports = append(s.gids.ports, pt)
	}
	entry := p.setGID(pt, index, gid)
	at := slices.IndexFunc(words[4:], func(word string) bool { _, ok := parseRoCEVersion(word); return ok })
	if at < 0 {
		return true
	}
	rest := words[4+at:]
	version, _ := parseRoCEVersion(rest[0])
	set(p, pt.name, "GID type", &entry.Version, version)
	if len(rest) > 1 || version != ibaddr.RoCEv1 || gid.IsIPv4() {
		guess(p, &pt.LinkLayer, ibaddr.Ethernet)
	}
	elided, repeated := p.elided, len(rest) > 1 && rest[1] == s.gids.netdev
	s.gids.netdev = last(rest)
	p.hold(last(rest), !repeated, func(whole bool) {
		switch {
		case !whole:
		case len(rest) > 1 && isName(rest[1]):
			set(p, pt.name, "GID netdev", &entry.Netdev, rest[1])
		case len(rest) == 1 && isIWARP(entry):
			guess(p, &pt.LinkLayer, ibaddr.Ethernet)
			guess(p, &p.device(words[0]).NodeType, "RNIC")
		case len(rest) == 1 && index == 0 && !elided && (gid[11] != 0xff || gid[12] != 0xfe):
			// No netdev, and not made from a MAC address.
			guess(p, &pt.LinkLayer, ibaddr.InfiniBand)
		}
	})
	return true
}

func (p *parser) closeGIDTable(s *section) {
	t := &s.gids
	// Not every copy of the script prints the total.
	counted := t.total.Is(t.rows) && !s.command.filtered()
	whole := counted || s.whole() && t.total.IsUnknown() && t.header && s.prompted && t.rows > 0
	unexplained := !whole && !s.cut && !s.command.filtered() && (t.total.IsKnown() || !t.header)
	for i, pt := range t.ports {
		name, _, _ := strings.Cut(pt.name, ":")
		atCut := i == 0 && !t.header && s.cut || i == len(t.ports)-1 && t.total.IsUnknown() && (s.cut || !s.command.filtered())
		if whole || !unexplained && !atCut && !t.holed[pt] && s.command.keeps(name) {
			p.listAllGIDs(s, pt)
		}
	}
	if asked := s.narrowed() || t.rows == 0 && len(s.command.args) > 0; whole && !asked {
		p.allGIDs = true
		// The devices that it leaves out have no GID, so they cannot be used.
		if t.rows > 0 {
			p.listAllDevices(s)
		}
	} else if whole {
		p.guesses = append(p.guesses, func() { p.markEmptyGIDTables(s.command.args) })
	}
}

func (p *parser) markEmptyGIDTables(names []string) {
	for _, name := range names {
		if d := p.devices[name]; d != nil {
			for _, pt := range d.ports {
				pt.allGIDs = pt.allGIDs || len(pt.gids) == 0
			}
		}
	}
}
