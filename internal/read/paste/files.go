package paste

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/lazy"
)

// fileState is the place in the output of cat or grep on files of sysfs and procfs.
type fileState struct {
	// due holds the files whose bare values come next.
	due []string
	// table collects the values of "cat DIRECTORY/*", whose names only their count tells.
	table     []string
	directory string
	glob      *glob
	// conf is the nccl.conf whose lines these are.
	conf string
	// slots holds, by port, the lowest index seen in its pkeys and gids directories.
	slots map[slotKey]int
}

type slotKey struct {
	port      *port
	directory string
}

var (
	portFile   = lazy.Regexp(`(?:^|/)([\w.-]+)/ports/(\d+)/(.+)$`)
	deviceFile = lazy.Regexp(`/infiniband/([\w.-]+)/(\w+|device/\w+)$`)
	netdevFile = lazy.Regexp(`^/sys/.*/net/([\w.-]+)/(\w+)$`)
	namespace  = lazy.Regexp(`^(net|ipc|pid|user):\[(\d+)\]$`)
	sysctlName = lazy.Regexp(`^(net|kernel|vm|fs|dev|user|abi|debug)\.[\w./@-]+$`)
	braces     = lazy.Regexp(`\{([^{}]*)\}`)
	bootID     = lazy.Regexp(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

func (p *parser) resolve(name string) string {
	if strings.HasPrefix(name, "/") {
		return path.Clean(name)
	}
	return path.Join(p.directory, name)
}

// fileRow takes the values of sysfs that have several words.
var fileRow = rowShape{flags: []string{"v1", "v2", "Gb/sec", "ACTIVE", "DOWN", "INIT", "LinkUp", "Polling", "Disabled"}}

func readsFiles(c *invocation) bool {
	return c.leads || slices.ContainsFunc(c.args, func(arg string) bool { return strings.Contains(arg, "/") })
}

func (p *parser) readFiles(words []string) bool { return p.readFile(words) || p.readValue(words) }

func showsHostname(c *invocation) bool {
	return len(c.args) == 0 || slices.Equal(c.args, []string{"-f"}) || slices.Equal(c.args, []string{"-s"})
}

func (p *parser) readHostname(words []string) bool {
	// A rank says nothing of its host, so people have it print the name first.
	introduces := p.speaker != nil && p.speaker.Rank != "" && p.speaker.lines[0] == p.line && !isPlainWord(words[0])
	if len(words) != 1 || !isName(words[0]) || !introduces && (p.waiting(hostname) == nil || p.silent == nil) {
		return false
	}
	p.open(hostname)
	p.setHostname(words[0])
	return true
}

// setHostname lets a short name and its long form agree.
func (p *parser) setHostname(name string) {
	if earlier := p.host.Name.Or(""); strings.HasPrefix(name, earlier+".") {
		p.host.Name = host.Known(name)
	} else if !strings.HasPrefix(earlier, name+".") {
		set(p, "host", "name", &p.host.Name, name)
	}
}

// readFile reads the lines that name their own file or setting.
func (p *parser) readFile(words []string) bool {
	text := strings.Join(words, " ")
	switch {
	case len(words) == 3 && words[0] == "==>" && words[2] == "<==":
		s := p.open(files)
		s.files.due = []string{p.resolve(words[1])}
		return true
	case namespace().MatchString(last(words)):
		return p.readNamespace(words)
	case len(words) > 2 && (words[0] == "nvidia_peermem" || words[0] == "nv_peer_mem" || words[0] == "efa_nv_peermem"):
		if _, isSize := number(words[1], 32); !isSize {
			return false
		}
		p.open(files)
		if words[0] == "efa_nv_peermem" {
			p.host.GPUDirect.EFAPeerMemory = host.Known(true)
		} else {
			p.host.GPUDirect.PeerMemory = host.Known(true)
		}
		return true
	case words[0] == "RegistryDwords:" || strings.HasSuffix(words[0], "params:RegistryDwords:"):
		if strings.Count(text, `"`) == 2 {
			p.open(files)
			p.host.GPUDirect.PeerMappingOverride = host.Known(strings.Contains(text, "PeerMappingOverride=1"))
			return true
		}
	}
	if name, value, ok := strings.Cut(text, "="); ok && sysctlName().MatchString(strings.TrimSpace(name)) {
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
	match := namespace().FindStringSubmatch(last(words))
	process := &p.host.Process
	fact := map[string]*host.Fact[host.NamespaceID]{"net": &process.NetNS, "ipc": &process.IPCNS, "pid": &process.PIDNS, "user": &process.UserNS}[match[1]]
	p.open(files)
	return setNumber(p, match[1], "namespace", fact, match[2], 62)
}

// readValue reads a line that only the command before it explains.
func (p *parser) readValue(words []string) bool {
	s := p.in(files)
	if s != nil && s.files.glob != nil && s.files.glob.fits(words) {
		p.addToGlob(s.files.glob, words)
		return true
	}
	if c := p.waiting(files); c != nil && (s == nil || len(s.files.due) == 0 && s.files.directory == "") {
		due, directory := p.plan(c)
		if due == nil && directory == "" {
			g := p.newGlob(c)
			if !g.fits(words) {
				return false
			}
			s = p.restart(files)
			s.files.glob, p.globs = g, append(p.globs, s)
			p.addToGlob(g, words)
			return true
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
	if c.program == "sysctl" {
		return nil, nil
	}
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
	if len(names) == 1 && strings.HasSuffix(names[0], "/pkeys/*") && !isGlobbed(path.Dir(names[0])) {
		return nil, path.Dir(names[0])
	}
	if slices.ContainsFunc(names, isGlobbed) || len(names) > 1 && (own != nil || c.scattered() || c.sorted) {
		return nil, ""
	}
	return names, ""
}

// expandBraces expands {a,b} and {0..3} as a shell does, up to maxInvocations names.
func expandBraces(word string) []string {
	names := []string{word}
	for i := 0; i < len(names) && len(names) <= maxInvocations; {
		at := braces().FindStringSubmatchIndex(names[i])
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
			p.listAllGIDs(s, key.port)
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
