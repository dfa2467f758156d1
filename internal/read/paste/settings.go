package paste

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/lazy"
	"github.com/reachwire/reachwire/internal/read/environ"
)

// A setting is a variable's value, and the line that gives it.
type setting struct {
	value string
	line  int
}

// settingFacts gathers the variables of the whole text.
type settingFacts struct {
	// shell holds those of the environment, and job those of the last command that had its own.
	shell, job map[string]setting
	// userConf and systemConf are the lines of the nccl.conf files.
	userConf, systemConf []string
}

var variableName = lazy.Regexp(`^[A-Za-z_]\w*$`)

// cutSetting splits NAME=VALUE, if NAME is a variable that hosts keep.
func cutSetting(word string) (name, value string, ok bool) {
	name, value, ok = strings.Cut(word, "=")
	return name, unquote(value), ok && environ.Keeps(name) && variableName().MatchString(name)
}

// readSetting reads NAME=VALUE as env, export -p, a script, nccl.conf or ucx_info -c shows it.
func (p *parser) readSetting(words []string) bool {
	if p.readNCCLConf(words) {
		return true
	}
	if begins(words, "declare", "-x") {
		words = words[2:]
	} else if words[0] == "export" {
		words = words[1:]
	}
	if len(words) == 0 || !strings.Contains(words[0], "=") || p.elided {
		return false
	}
	found := map[string]string{}
	for _, word := range words {
		if name, value, ok := cutSetting(word); ok && !strings.Contains(value, "$") {
			found[name] = value
		} else if name, _, _ := strings.Cut(word, "="); ok || name == word || !variableName().MatchString(name) {
			return p.skipVariable(words[0])
		}
	}
	if len(found) == 0 {
		return p.skipVariable(words[0])
	}
	dumped := p.waiting(ucxInfo)
	s := p.open(settings)
	if dumped != nil && dumped.hasFlag("c") {
		dumped.used, s.ucx.listing = true, true
		if dumped.keeps("UCX_") {
			environ.Know(&p.host, "UCX_")
		}
	}
	for name, value := range found {
		put(&s.ucx.settings, name, setting{value, p.line.number})
	}
	return true
}

// skipVariable takes a variable that env printed and that decides nothing.
func (p *parser) skipVariable(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	listing := p.waiting(settings) != nil || p.in(settings) != nil && p.section.hasCommand()
	if !listing || environ.Keeps(name) || !variableName().MatchString(name) {
		return false
	}
	p.open(settings)
	return true
}

// readNCCLConf reads a line that cat or grep took from an nccl.conf.
func (p *parser) readNCCLConf(words []string) bool {
	text := strings.Join(words, " ")
	file, rest, _ := strings.Cut(text, ":")
	if isNCCLConf(file) {
		text = rest
	} else {
		file = p.shownConf()
	}
	if name, _, ok := strings.Cut(strings.TrimPrefix(text, "export "), "="); file == "" || p.elided || text != "" && text[0] != '#' && (!ok || !environ.Keeps(strings.TrimSpace(name))) {
		return false
	}
	if text == "" || text[0] == '#' {
		return findCommand(text) == nil
	}
	p.open(files).files.conf = file
	lines := &p.settings.systemConf
	if strings.HasPrefix(path.Base(file), ".") {
		lines = &p.settings.userConf
	}
	*lines = append(*lines, text)
	return true
}

func isNCCLConf(file string) bool {
	return strings.HasSuffix(file, "nccl.conf") && !strings.Contains(file, " ")
}

// shownConf returns the nccl.conf whose lines come now, or "".
func (p *parser) shownConf() string {
	if s := p.in(files); s != nil && s.files.conf != "" {
		return s.files.conf
	}
	if c := p.waiting(files); c != nil {
		if i := slices.IndexFunc(c.args, isNCCLConf); i >= 0 {
			return c.args[i]
		}
	}
	return ""
}

func (p *parser) closeSettings(s *section) {
	const mostSetByHand = 100
	found := s.ucx.settings
	unnamedDump := len(found) > mostSetByHand && !s.hasCommand()
	if unnamedDump {
		environ.Know(&p.host, "UCX_")
	}
	if s.ucx.listing || unnamedDump {
		found = changedSettings(found, s.firstLine)
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		p.export(name, found[name])
	}
	if s.hasCommand() && !s.cut {
		p.knowEnvironment(s.command)
	}
}

// knowEnvironment records that the variables which env and its filters would have shown are all there are.
func (p *parser) knowEnvironment(c *invocation) {
	for _, prefix := range environ.Prefixes {
		if c.keeps(prefix) {
			environ.Know(&p.host, prefix)
		}
	}
}

func (p *parser) export(name string, later setting) {
	if earlier, ok := p.settings.shell[name]; ok && earlier.value != later.value {
		p.conflicts = append(p.conflicts, Conflict{earlier.line, later.line, name, earlier.value, later.value})
	}
	put(&p.settings.shell, name, later)
}

// launchers take a job's settings as their arguments.
var launchers = []string{"env", "sudo", "mpirun", "mpiexec", "mpiexec.hydra", "srun", "sbatch", "salloc", "torchrun", "docker", "podman"}

// readCommandSettings reads the settings in a command line, and reports whether it has any.
func (p *parser) readCommandSettings(text string) (found bool) {
	if len(text) > maxCommandLength || !slices.ContainsFunc(environ.Prefixes, func(prefix string) bool { return strings.Contains(text, prefix) }) {
		return false
	}
	for _, words := range simpleCommands(text) {
		own, unreadable := settingsIn(words)
		if unreadable {
			p.ignore()
		}
		runs := slices.ContainsFunc(words, func(word string) bool { return word != "export" && !strings.Contains(word, "=") })
		switch {
		case words[0] == "unset":
			for _, name := range words[1:] {
				delete(p.settings.shell, name)
			}
		case len(own) == 0:
		case words[0] == "export" || !runs:
			for _, name := range slices.Sorted(maps.Keys(own)) {
				p.export(name, setting{own[name], p.line.number})
			}
		default:
			p.setJob(own)
		}
		found = found || len(own) > 0
	}
	if found {
		p.hear()
	}
	return found
}

// settingsIn returns the settings before a command, or among the arguments of export or a launcher.
// unreadable says that one depends on another variable.
func settingsIn(words []string) (own map[string]string, unreadable bool) {
	for i, word := range words {
		candidates := []string{word}
		if list, ok := strings.CutPrefix(word, "--export="); ok {
			candidates = strings.Split(list, ",")
		} else if i > 0 && i+1 < len(words) && (words[i-1] == "-genv" || words[i-1] == "-env") && !strings.Contains(word, "=") {
			candidates = []string{word + "=" + words[i+1]}
		}
		for _, candidate := range candidates {
			if name, value, ok := cutSetting(unquote(candidate)); ok && strings.Contains(value, "$") {
				unreadable = true
			} else if ok {
				put(&own, name, value)
			}
		}
		isLauncher := func(word string) bool { return word == "export" || slices.Contains(launchers, path.Base(word)) }
		if !strings.Contains(word, "=") && !slices.ContainsFunc(words[:i+1], isLauncher) {
			break
		}
	}
	return own, unreadable
}

// setJob replaces the settings of an earlier command: no job ran with both.
func (p *parser) setJob(own map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(p.settings.job)) {
		later, ok := own[name]
		if !ok {
			later = "unset"
		}
		if earlier := p.settings.job[name]; earlier.value != later {
			p.conflicts = append(p.conflicts, Conflict{earlier.line, p.line.number, name, earlier.value, later})
		}
	}
	p.settings.job = map[string]setting{}
	for name, value := range own {
		p.settings.job[name] = setting{value, p.line.number}
	}
}

func (p *parser) finishSettings() {
	for _, variables := range []map[string]setting{p.settings.shell, p.settings.job} {
		for name, s := range variables {
			environ.Set(&p.host, name, s.value)
		}
	}
	if lines := slices.Concat(p.settings.userConf, p.settings.systemConf); lines != nil {
		p.host.NCCL.Conf = environ.NCCLConf(strings.Join(lines, "\n"))
	}
}

var ncclRelease = lazy.Regexp(`(?:\bNCCL version |\blibnccl\.so\.|^ii libnccl2(?::\w+)? |^libnccl-|^nvidia[-_]nccl[-_]cu\d+(?: |==))(\d+\.\d+\.\d+)(?:$|[^\d.]|\.post)`)

// readNCCLVersion reads NCCL's own line, its library's name, or its package's line from dpkg, rpm or pip.
func (p *parser) readNCCLVersion(words []string) bool {
	if !slices.ContainsFunc(words, func(word string) bool { return word == "NCCL" || strings.Contains(word, "nccl") }) {
		return false
	}
	match := ncclRelease().FindStringSubmatch(strings.Join(words, " "))
	if match == nil {
		return false
	}
	p.open(ncclVersion)
	p.hold(last(words), false, func(whole bool) {
		if whole {
			set(p, "NCCL", "version", &p.host.NCCL.Version, match[1])
		}
	})
	return true
}
