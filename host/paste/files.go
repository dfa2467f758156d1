package paste

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
)

// fileState is the place in the output of cat or grep on files of sysfs and procfs.
type fileState struct {
	// due holds the files whose bare values come next.
	due []string
	// table collects the values of "cat DIRECTORY/*", whose names only their count tells.
	table     []string
	directory string
	// slots holds, by port, the lowest index seen in its pkeys and gids directories.
	slots map[slotKey]int
}

type slotKey struct {
	port      *port
	directory string
}

var (
	portFile   = regexp.MustCompile(`(?:^|/)([\w.-]+)/ports/(\d+)/(.+)$`)
	deviceFile = regexp.MustCompile(`/infiniband/([\w.-]+)/(\w+|device/\w+)$`)
	netdevFile = regexp.MustCompile(`^/sys/.*/net/([\w.-]+)/(\w+)$`)
	namespace  = regexp.MustCompile(`^(net|ipc|pid|user):\[(\d+)\]$`)
	sysctlName = regexp.MustCompile(`^(net|kernel|vm|fs|dev|user|abi|debug)\.[\w./@-]+$`)
	braces     = regexp.MustCompile(`\{([^{}]*)\}`)
	bootID     = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

func (p *parser) resolve(name string) string {
	if strings.HasPrefix(name, "/") {
		return path.Clean(name)
	}
	return path.Join(p.directory, name)
}

// readFile reads the lines that name their own file or setting.
func (p *parser) readFile(words []string) bool {
	text := strings.Join(words, " ")
	switch {
	case len(words) == 3 && words[0] == "==>" && words[2] == "<==":
		s := p.open(files)
		s.files.due = []string{p.resolve(words[1])}
		return true
	case namespace.MatchString(last(words)):
		return p.readNamespace(words)
	case len(words) > 2 && (words[0] == "nvidia_peermem" || words[0] == "nv_peer_mem"):
		if _, isSize := number(words[1], 32); !isSize {
			return false
		}
		p.open(files)
		p.host.GPUDirect.PeerMemory = host.Known(true)
		return true
	case words[0] == "RegistryDwords:" || strings.HasSuffix(words[0], "params:RegistryDwords:"):
		if strings.Count(text, `"`) == 2 {
			p.open(files)
			p.host.GPUDirect.PeerMappingOverride = host.Known(strings.Contains(text, "PeerMappingOverride=1"))
			return true
		}
	}
	if name, value, ok := strings.Cut(text, "="); ok && sysctlName.MatchString(strings.TrimSpace(name)) {
		// sysctl swaps dots and slashes, so that eth0.5 is eth0/5.
		name = strings.NewReplacer(".", "/", "/", ".").Replace(strings.TrimSpace(name))
		return p.setFile("/proc/sys/"+name, strings.Fields(value))
	}
	name, value, ok := cutFileName(text)
	return ok && (strings.Contains(name, "/") || p.directory != "") && p.setFile(p.resolve(name), strings.Fields(value))
}

// cutFileName splits grep's "file:value". PCI addresses put colons in the name too.
func cutFileName(text string) (name, value string, ok bool) {
	first, _, _ := strings.Cut(text, " ")
	start := 0
	if strings.HasPrefix(first, "/sys/devices/") || strings.HasPrefix(first, "/sys/bus/") {
		start = max(strings.Index(first, "/infiniband/"), strings.Index(first, "/net/"), 0)
	}
	if colon := strings.IndexByte(first[start:], ':'); colon >= 0 {
		return text[:start+colon], text[start+colon+1:], true
	}
	return first, strings.TrimPrefix(text[len(first):], " ="), strings.HasPrefix(first, "/") && len(text) > len(first)
}

func (p *parser) readNamespace(words []string) bool {
	if len(words) > 2 && strings.HasSuffix(words[len(words)-3], "_for_children") {
		return true
	}
	match := namespace.FindStringSubmatch(last(words))
	process := &p.host.Process
	fact := map[string]*host.Fact[host.NamespaceID]{"net": &process.NetNS, "ipc": &process.IPCNS, "pid": &process.PIDNS, "user": &process.UserNS}[match[1]]
	p.open(files)
	return setNumber(p, match[1], "namespace", fact, match[2], 62)
}

// readValue reads a line that only the command before it explains.
func (p *parser) readValue(words []string) bool {
	if len(words) == 1 && isName(words[0]) && p.waiting(hostname) != nil && p.silent != nil {
		p.open(hostname)
		p.host.Name = host.Known(words[0])
		return true
	}
	s := p.in(files)
	if c := p.waiting(files); c != nil && (s == nil || len(s.files.due) == 0 && s.files.directory == "") {
		due, directory := p.plan(c)
		if due == nil && directory == "" {
			return false
		}
		if !newParser().setFile(append(due, directory+"/0")[0], words) {
			return false
		}
		s = p.restart(files)
		s.files.due, s.files.directory = due, directory
	}
	switch {
	case s == nil:
		return false
	case s.files.directory != "" && newParser().setFile(s.files.directory+"/0", words):
		p.open(files)
		s.files.table = append(s.files.table, strings.Join(words, " "))
		return true
	case len(s.files.due) > 0 && !s.afterGap:
		name := s.files.due[0]
		s.files.due = s.files.due[1:]
		if !p.setFile(name, words) {
			s.files.due = nil // the values are out of step with the names
			return false
		}
		return true
	}
	return false
}

// operands returns the files that cat or grep was given, and grep's own filter.
func (p *parser) operands(c *invocation) (names []string, own []filter) {
	args := slices.DeleteFunc(slices.Clone(c.args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	if c.program != "cat" {
		var f filter
		f, args = parseGrep(c.args)
		own = []filter{f}
	}
	for _, arg := range args {
		for _, name := range expandBraces(arg) {
			names = append(names, p.resolve(name))
		}
	}
	return names, own
}

// plan says which files the bare values of a command come from: those named, or all of one directory.
func (p *parser) plan(c *invocation) (due []string, directory string) {
	names, own := p.operands(c)
	globbed := func(name string) bool { return strings.ContainsAny(name, "*?[$") }
	if len(names) == 1 && strings.HasSuffix(names[0], "/pkeys/*") && !globbed(path.Dir(names[0])) {
		return nil, path.Dir(names[0])
	}
	if slices.ContainsFunc(names, globbed) || len(names) > 1 && (own != nil || c.scattered()) {
		return nil, ""
	}
	return names, ""
}

// expandBraces expands {a,b} and {0..3} as a shell does, up to maxInvocations names.
func expandBraces(word string) []string {
	names := []string{word}
	for i := 0; i < len(names) && len(names) <= maxInvocations; {
		at := braces.FindStringSubmatchIndex(names[i])
		if at == nil {
			i++
			continue
		}
		choices := strings.Split(names[i][at[2]:at[3]], ",")
		if from, to, ok := strings.Cut(choices[0], ".."); ok {
			first, _ := number(from, 6)
			final, _ := number(to, 6)
			choices = choices[:0]
			for n := first; n <= final; n++ {
				choices = append(choices, strconv.Itoa(n))
			}
		}
		for k, choice := range choices {
			choices[k] = names[i][:at[0]] + choice + names[i][at[1]:]
		}
		names = slices.Replace(names, i, i+1, choices...)
	}
	return names
}

// setFile records the content of a file, and reports whether it is one that we know.
func (p *parser) setFile(name string, value []string) bool {
	if len(value) == 0 || strings.ContainsAny(name, "*?[$") {
		return false
	}
	if key, ok := strings.CutPrefix(name, "/proc/sys/"); ok {
		return p.setSysctl(key, value)
	}
	if name == "/etc/machine-id" && len(value[0]) == 32 {
		p.open(files)
		set(p, "host", "machine id", &p.host.MachineID, value[0])
		return true
	}
	// Trying the value on a scratch host first keeps a bad line from creating a device.
	scratch := newParser()
	scratch.restart(files).exact = true
	if !scratch.setSysfs(name, value) {
		return false
	}
	p.open(files)
	p.hold(last(value), false, func(whole bool) {
		if whole {
			p.setSysfs(name, value)
		}
	})
	return true
}

func (p *parser) setSysctl(key string, value []string) bool {
	if strings.HasPrefix(key, "net/ipv4/conf/") && strings.Trim(value[0], "-0123456789") != "" {
		return false
	}
	p.open(files)
	switch {
	case key == "kernel/random/boot_id" && bootID.MatchString(value[0]):
		set(p, "host", "boot id", &p.host.BootID, value[0])
	case key == "kernel/hostname" && isName(value[0]):
		p.host.Name = host.Known(value[0])
	case strings.HasPrefix(key, "net/ipv") || strings.HasPrefix(key, "kernel/yama/"):
		text := strings.Join(value, " ")
		if earlier, ok := p.host.Sysctls[key]; ok && earlier != text {
			p.conflict(key, earlier, text)
		}
		put(&p.host.Sysctls, key, text)
	}
	return true
}

func (p *parser) setSysfs(name string, value []string) bool {
	if match := portFile.FindStringSubmatch(name); match != nil {
		portNumber, ok := number(match[2], 8)
		return ok && isName(match[1]) && p.setPortFile(p.device(match[1]).port(portNumber), match[3], value)
	}
	if match := deviceFile.FindStringSubmatch(name); match != nil {
		return p.setDeviceFile(p.device(match[1]), match[2], value)
	}
	if match := netdevFile.FindStringSubmatch(name); match != nil {
		return p.setNetdevFile(p.netdev(match[1]), match[2], value[0])
	}
	return false
}

func (p *parser) setPortFile(pt *port, name string, value []string) bool {
	directory, slot := path.Split(name)
	if directory == "" {
		read := portFields[strings.ReplaceAll(name, "_", " ")]
		return read != nil && read(p, pt, value)
	}
	index, ok := number(slot, 16)
	if !ok {
		return false
	}
	switch directory {
	case "pkeys/":
		key, isKey := number(value[0], 16)
		if !isKey || len(value[0]) != len("0xffff") {
			return false
		}
		if earlier, ok := pt.pkeys[index]; ok && earlier != ibaddr.PKey(key) {
			p.conflict(pt.name+" P_Key "+slot, earlier, ibaddr.PKey(key))
		}
		put(&pt.pkeys, index, ibaddr.PKey(key))
	case "gids/":
		gid, isGID := parseLongGID(value[0])
		if !isGID {
			return false
		}
		p.setGID(pt, index, gid)
	case "gid_attrs/types/":
		version, isVersion := parseRoCEVersion(last(value))
		if isVersion {
			set(p, pt.name, "GID type", &pt.gid(index).Version, version)
		}
		return isVersion
	case "gid_attrs/ndevs/":
		if isName(value[0]) && len(value) == 1 {
			set(p, pt.name, "GID netdev", &pt.gid(index).Netdev, value[0])
			guess(p, &pt.LinkLayer, ibaddr.Ethernet)
		}
		return isName(value[0]) && len(value) == 1
	default:
		return false
	}
	key := slotKey{pt, directory}
	if lowest, ok := p.section.files.slots[key]; !ok || index < lowest {
		put(&p.section.files.slots, key, index)
	}
	return true
}

func (p *parser) setDeviceFile(d *device, name string, value []string) bool {
	switch name {
	case "device/vendor":
		return len(value[0]) == len("0x15b3") && setNumber(p, d.Name, "PCI vendor", &d.PCI.VendorID, value[0], 16)
	case "device/device":
		return len(value[0]) == len("0x101b") && setNumber(p, d.Name, "PCI device", &d.PCI.DeviceID, value[0], 16)
	case "device/numa_node":
		if value[0] == "-1" {
			d.PCI.NUMANode = host.Absent[int]()
			return true
		}
		return setNumber(p, d.Name, "NUMA node", &d.PCI.NUMANode, value[0], 16)
	}
	read := deviceFields[strings.ReplaceAll(name, "_", " ")]
	return read != nil && read(p, d, value)
}

func (p *parser) setNetdevFile(n *netdev, name, value string) bool {
	switch name {
	case "mtu":
		return setNumber(p, n.Name, "MTU", &n.MTU, value, 32)
	case "speed":
		return setNumber(p, n.Name, "speed", &n.Speed, value, 31)
	case "ifindex":
		return setNumber(p, n.Name, "index", &n.Index, value, 31)
	case "operstate":
		p.setOperState(n, strings.ToUpper(value))
		return n.Running.IsKnown()
	case "address":
		mac, ok := parseMAC(value)
		if ok {
			set(p, n.Name, "MAC", &n.MAC, mac)
		}
		return ok
	}
	return false
}

func (p *parser) closeFiles(s *section) {
	names, own := p.operands(s.command)
	p.fillTable(s)
	for key, lowest := range s.files.slots {
		whole := lowest == 0
		if s.hasCommand() {
			whole = slices.ContainsFunc(names, func(name string) bool { return coversDirectory(name, key.directory) })
		}
		if !whole || s.cut || slices.ContainsFunc(append(own, s.command.filters...), func(f filter) bool { return !f.keepsUsedSlots(key) }) {
			continue
		}
		if key.directory == "pkeys/" {
			key.port.allPKeys = true
		} else {
			key.port.allGIDs = true
		}
	}
}

// coversDirectory reports whether an operand stands for every file of a port's pkeys or gids.
func coversDirectory(name, directory string) bool {
	return strings.HasSuffix(name, "/"+directory+"*") || !strings.Contains(name, "/"+directory) && !strings.Contains(name, "{")
}

// keepsUsedSlots reports whether the filter drops, at most, the empty slots of the port's table.
func (f filter) keepsUsedSlots(key slotKey) bool {
	used := []string{"0xffff", "0x7fff", "0x8001", "0x0a2c"}
	if key.directory == "gids/" {
		used = []string{"fe80:0000:0000:0000:b65e:71ff:fe1a:2b10", "0000:0000:0000:0000:0000:ffff:0a1f:040b", "2001:0db8:0000:0000:0000:0000:0000:0001"}
	}
	return f.pattern != nil && !slices.ContainsFunc(used, func(value string) bool { return f.pattern.MatchString(value) == f.invert })
}

// fillTable names the values of "cat pkeys/*". The shell sorted the names as
// text, 0 1 10 100 ..., which a filter leaves no trace of.
func (p *parser) fillTable(s *section) {
	slots := make([]string, len(s.files.table))
	for i := range slots {
		slots[i] = strconv.Itoa(i)
	}
	if s.whole() {
		slices.Sort(slots)
	}
	for i, value := range s.files.table {
		p.setSysfs(s.files.directory+"/"+slots[i], strings.Fields(value))
	}
}
