package paste

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
)

// adapterState is the place in the output of ibv_devinfo, ibstat or ibstatus.
// All three print "name: value" lines under a device and a port.
type adapterState struct {
	device *device
	port   *port
	// seen holds the fields read under this heading. One that comes again belongs
	// to a device or a port whose heading was left out.
	seen map[string]bool
	// unfinished says that some port lacks the last line that these tools always print.
	unfinished bool
	// gidsDue says that the port's GID list comes next, and gidsCut that it has a hole.
	gidsDue, gidsCut bool
	lastGID          *host.GIDEntry
}

var gidFieldRow = rowShape{flags: []string{"RoCE", "v1", "v2"}, fits: func(word string) bool {
	text, typed := strings.CutSuffix(word, ",")
	_, isGID := parseLongGID(text)
	_, isIP := parseAddr(text)
	return isGID || typed && isIP
}}

func (p *parser) readAdapter(words []string) bool {
	switch {
	case p.readVerbsFailure(words):
	case begins(words, "hca_id:") && len(words) > 1 && isName(words[1]):
		s := p.openAdapter(devinfo, words[1], true)
		p.hold(words[1], len(words) == 2, func(whole bool) {
			if whole {
				p.enterDevice(s, words[1])
				guess(p, &s.adapter.device.Accessible, true)
				s.adapter.device.opened = s.lastLine
			}
		})
	case (begins(words, "CA") || begins(words, "CA:")) && len(words) > 1 && isQuotedName(words[1]):
		name := unquote(words[1])
		p.enterDevice(p.openAdapter(ibstat, name, true), name)
	case begins(words, "Infiniband", "device") && len(words) > 5 && isQuotedName(words[2]):
		portNumber, ok := number(words[4], 8)
		if !ok {
			return false
		}
		s := p.openAdapter(ibstatus, "", false)
		p.enterDevice(s, unquote(words[2]))
		p.enterPort(s, portNumber)
	case begins(words, "No", "IB", "devices", "found"), begins(words, "Failed", "to", "get", "IB", "devices", "list:"),
		begins(words, "0", "HCAs", "found:"):
		p.restart(devinfo)
		p.allDevices, p.verbsSure = true, true
		p.denyAll(p.line.number)
	default:
		return p.readAdapterField(words)
	}
	return true
}

func isQuotedName(word string) bool {
	return len(word) > 2 && word[0] == '\'' && word[len(word)-1] == '\'' && isName(word[1:len(word)-1])
}

func (p *parser) openAdapter(kind tool, name string, once bool) *section {
	s := p.in(kind)
	if s != nil && once && s.listed[name] {
		return p.restart(kind)
	}
	if s != nil {
		p.release(true)
		p.leavePort(s, true)
		s.adapter.device = nil
	}
	return p.open(kind)
}

func (p *parser) enterDevice(s *section, name string) {
	s.list(name)
	s.adapter = adapterState{device: p.device(name), unfinished: s.adapter.unfinished}
}

func (p *parser) enterPort(s *section, number int) {
	s.adapter = adapterState{device: s.adapter.device, port: s.adapter.device.port(number), unfinished: s.adapter.unfinished}
}

// leavePort decides whether the port's GID list was whole. followed says that the tool printed more.
func (p *parser) leavePort(s *section, followed bool) {
	a := &s.adapter
	if a.device != nil && (a.port == nil && !followed || a.port != nil && !a.seen["link layer"]) {
		a.unfinished = true
	}
	if a.port == nil {
		return
	}
	sawEnd := followed || s.ended || s.prompted
	if a.gidsDue && a.lastGID == nil && !sawEnd || a.lastGID != nil && !sawEnd && a.port.lacksTwin(a.lastGID) {
		a.gidsCut, a.unfinished = true, true
	}
	if (a.gidsDue || a.lastGID != nil) && !a.gidsCut && !s.afterGap && s.command.keeps("GID[") {
		p.listAllGIDs(s, a.port)
	}
	a.port = nil
}

// lacksTwin reports whether a RoCE v1 entry should have been followed by its v2 twin, as others are.
func (pt *port) lacksTwin(entry *host.GIDEntry) bool {
	twins := false
	for _, other := range pt.gids {
		if other.Version.Is(ibaddr.RoCEv2) {
			if other.GID == entry.GID {
				return false
			}
			twins = true
		}
	}
	return twins && entry.Version.Is(ibaddr.RoCEv1)
}

// adapterSection returns the section that a field would belong to. Where grep
// took the headings away, the command may name the device.
func (p *parser) adapterSection(field string) *section {
	if s := p.section; s != nil && (s.tool == devinfo || s.tool == ibstat || s.tool == ibstatus) {
		return s
	}
	if _, known := portFields[field]; !known && !strings.HasPrefix(field, "gid[") {
		return nil
	}
	for _, kind := range []tool{devinfo, ibstat, ibstatus} {
		c := p.waiting(kind)
		if c == nil || len(c.args) == 0 {
			continue
		}
		name, portText := c.option("-d", "--ib-dev"), c.option("-i", "--ib-port")
		if kind != devinfo {
			name, portText, _ = strings.Cut(strings.Replace(strings.Join(c.args, " "), " ", ":", 1), ":")
		}
		portNumber, ok := number(portText, 8)
		if !isName(name) || !ok && portText != "" {
			continue
		}
		s := p.open(kind)
		p.enterDevice(s, name)
		p.enterPort(s, max(portNumber, 1))
		return s
	}
	return nil
}

// splitField splits "Base lid: 5" into "base lid" and its value.
func splitField(words []string) (field string, value []string, ok bool) {
	const longestName = 4
	for i, word := range words[:min(len(words), longestName)] {
		if end, glued, found := strings.Cut(word, ":"); found {
			field = strings.Join(append(slices.Clone(words[:i]), end), " ")
			value = words[i+1:]
			if glued != "" {
				value = append([]string{glued}, value...)
			}
			return strings.ReplaceAll(strings.ToLower(field), "_", " "), value, true
		}
	}
	return "", nil, false
}

func (p *parser) readAdapterField(words []string) bool {
	if p.section == nil && p.commands == nil {
		return false
	}
	field, value, ok := splitField(words)
	s := p.adapterSection(field)
	switch {
	case s == nil:
		return false
	case !ok:
		return p.readCapability(s, words)
	case strings.HasPrefix(field, "gid["):
		return p.readGIDField(s, field, value)
	case field == "port" && len(value) > 0:
		return p.readPortHeading(s, value[0])
	case strings.HasPrefix(field, "port ") && len(value) == 0 && p.readPortHeading(s, field[len("port "):]):
		return true
	}
	onPort, onDevice := portFields[field], deviceFields[field]
	if onPort == nil && onDevice == nil {
		unused := slices.Contains([]string{"hardware version", "capability mask", "flags", "unknown flags", "completion timestamp mask", "raw packet caps", "cq moderation caps"}, field) ||
			s.tool == devinfo && isName(strings.TrimSuffix(words[0], ":")) && strings.Contains(words[0], "_") && !standsAlone(strings.Join(words, " "))
		if unused {
			p.continueAdapter(s, false)
		}
		return unused
	}
	p.continueAdapter(s, false)
	a := &s.adapter
	if a.seen[field] {
		p.leavePort(s, false)
		a.device, s.cut = nil, true
	}
	if a.device == nil {
		return false
	}
	if onPort != nil && a.port == nil {
		p.enterPort(s, 1)
	}
	put(&a.seen, field, true)
	a.gidsDue = s.tool == devinfo && field == "phys state" && !s.command.filtered()
	if len(value) == 0 {
		return true
	}
	d, pt := a.device, a.port
	apply := func(whole bool) {
		switch {
		case !whole:
		case onPort != nil && !onPort(p, pt, value), onPort == nil && !onDevice(p, d, value):
			a.seen[field], a.gidsDue = false, false
		}
	}
	// No decimal number begins with 0, but every hexadecimal one does.
	decimal := s.tool != ibstatus && field != "port lmc" && onDevice == nil
	if len(value) == 1 && openEnded[field] && (value[0] != "0" || !decimal) {
		p.hold(value[0], true, apply)
	} else {
		apply(true)
	}
	return true
}

// continueAdapter is open for a line that goes on with the same device. Lines left out before
// it may hide the heading of another device or port, and then nothing shows whose it is.
func (p *parser) continueAdapter(s *section, namesPort bool) {
	switch a := &s.adapter; {
	case !s.afterGap || a.device == nil:
	case s.command.filtered() && s.command.keeps("hca_id: CA '") && s.command.keeps("port: Port "):
		s.afterGap = false
	case !s.asksForOne() || len(a.device.ports) > 1 && !namesPort:
		p.leavePort(s, false)
		a.device = nil
	case a.lastGID != nil || a.seen["link layer"] && s.tool != devinfo:
		a.gidsCut = true
	default:
		s.afterGap = false
	}
	p.open(s.tool)
}

// asksForOne reports whether the command names a device.
func (s *section) asksForOne() bool {
	return s.narrowed() || s.tool == devinfo && s.command.option("-d", "--ib-dev") != "" ||
		slices.ContainsFunc(s.command.args, func(arg string) bool { name, _, _ := strings.Cut(arg, ":"); return s.listed[name] })
}

func (p *parser) readPortHeading(s *section, word string) bool {
	portNumber, ok := number(word, 8)
	if !ok {
		return false
	}
	p.release(true)
	a := &s.adapter
	if a.port != nil {
		if portNumber <= a.port.Number {
			a.device, s.cut = nil, true
		}
		p.leavePort(s, true)
	}
	p.continueAdapter(s, true)
	if a.device != nil {
		p.enterPort(s, portNumber)
	}
	return a.device != nil
}

// readCapability takes the lines of ibv_devinfo -v that have no colon.
func (p *parser) readCapability(s *section, words []string) bool {
	text := strings.Join(words, " ")
	flag := len(words) == 1 && text == strings.ToUpper(text) && strings.Contains(text, "_") && isName(text)
	if s.tool != devinfo || !flag && !slices.Contains([]string{"XRC", "NO SUPPORT", "Delay drop"}, text) && !strings.HasSuffix(text, "not supported") && !strings.HasSuffix(text, " offload") {
		return false
	}
	p.continueAdapter(s, false)
	if d := s.adapter.device; d != nil && text == "tag matching not supported" {
		set(p, d.Name, "tag matching", &d.TagMatching, false)
	}
	return true
}

// readGIDField reads "GID[  3]: ::ffff:10.52.0.13, RoCE v2".
func (p *parser) readGIDField(s *section, field string, value []string) bool {
	index, ok := number(strings.Trim(field[len("gid"):], "[ ]"), 16)
	a := &s.adapter
	a.gidsCut = a.gidsCut || s.afterGap && index != 0
	p.continueAdapter(s, false)
	if a.lastGID != nil && index <= a.lastGID.Index {
		p.leavePort(s, false)
		a.device, s.cut = nil, true
	}
	if a.device == nil {
		return false
	}
	if a.port == nil {
		p.enterPort(s, 1)
	}
	if !ok || len(value) == 0 {
		a.gidsCut, s.cut = true, true
		return false
	}
	text, typed := strings.CutSuffix(value[0], ",")
	gid, whole := parseLongGID(text)
	if ip, isIP := parseAddr(text); typed && isIP {
		gid, whole = ibaddr.GIDFromIP(ip), true
	}
	version, hasVersion := parseRoCEVersion(after(value, "RoCE"))
	if !whole || !hasVersion && (typed || a.lastGID != nil && a.lastGID.Version.IsKnown()) {
		a.gidsCut, s.cut = true, true
	}
	if !whole {
		return false
	}
	a.lastGID = p.setGID(a.port, index, gid)
	if hasVersion {
		set(p, a.port.name, "GID type", &a.lastGID.Version, version)
		guess(p, &a.port.LinkLayer, ibaddr.Ethernet)
	}
	return true
}

func (p *parser) closeAdapters(s *section) {
	p.leavePort(s, false)
	if s.unopened > 0 {
		p.denyUnopened(s)
		return
	}
	if !s.whole() || s.adapter.unfinished || s.asksForOne() || len(s.names) == 0 {
		return
	}
	p.listAllDevices(s)
	if s.tool == devinfo {
		p.verbsOrder, p.verbsSure = s.names, s.hasCommand()
	}
}
