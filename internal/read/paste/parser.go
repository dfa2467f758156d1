package paste

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/lazy"
)

// A parser reads the lines of one host. It knows a line by its words, never by
// its columns, and uses command lines only to learn what the output leaves out.
type parser struct {
	facts
	line *line
	// elided says that the end of this line was left out.
	elided bool

	commands []*invocation
	// silent is the prompted command before this line, while nothing has followed it.
	silent []*invocation
	// gapAhead says that lines were left out before the next section.
	gapAhead  bool
	directory string
	section   *section
	// sections counts those begun, and globs holds those whose values wait for their files.
	sections int
	globs    []*section
	netns    netnsState

	speaker *speaker
	heard   []*speaker
	// vocabulary holds the speaker's words, sorted, once looksCut has needed them.
	vocabulary []string
	ignored    []Line
}

func newParser() *parser { return &parser{line: &line{}} }

func (p *parser) readSpeaker(s *speaker, command []*invocation) {
	p.speaker, p.vocabulary, p.commands, p.silent = s, nil, command, command
	p.netns.shell, p.netns.current = "", ""
	for i := 0; i < len(s.lines); i++ {
		p.line = s.lines[i]
		if p.skipForeign() {
			continue
		}
		if !p.line.prompted && startsJSON(p.line.text) {
			i += p.readJSON(s.lines[i:]) - 1
		} else {
			p.readLine()
		}
	}
	if command != nil && len(s.lines) > 0 {
		p.noOutput()
	}
	p.close()
}

var (
	gap = lazy.Regexp(`(?i)^[#/ ]*(?:--|\^C|etc\.?|[\[<({*_ -]*(?:\.{3,}|…|⋮|\. \. \.).{0,60}|` +
		`[\[<({*_-].{0,40}\b(?:snip|snipped|cut|truncated|omitted|trimmed|elided|skipped|removed|more|too long)\b.{0,40}|` +
		`(?:output |rest |lines )?(?:snip|snipped|truncated|omitted|trimmed)\.?)$`)
	elision = lazy.Regexp(`(?i)(?:\.{3,}|…|[\[<(](?:\.{3}|…|snip|cut|truncated)[\]>)])$`)
	comment = lazy.Regexp(` (?:#|//|<-|<=+ [^0-9]|←|<<).*`)
	failure = lazy.Regexp(`not found|No such file|ermission denied|not permitted`)
)

// isGap reports whether a line stands for lines that were left out.
func isGap(text string) bool {
	return text != "" && (text[0] < '0' || text[0] > '9') && len(text) < 100 && !strings.Contains(text, ": ") &&
		!strings.Contains(text, "--More--") && gap().MatchString(text) || strings.Contains(text, "--More--")
}

func (p *parser) readLine() {
	l := p.line
	switch {
	case l.prompted:
		p.readPrompted(parseCommand(l.text[:min(len(l.text), maxCommandLength)]))
	case l.markup:
	case l.text == "":
		if s := p.section; s != nil && s.lastLine == l.number-1 {
			s.ended = true
		}
	case isGap(l.text):
		p.markGap()
	case p.readText(l.text):
		p.silent = nil
	default:
		p.readOther(l.text)
	}
}

// readText reads a line of output, with any remark after it.
func (p *parser) readText(text string) bool {
	if strings.ContainsAny(text[1:], "#/<←") && !strings.HasPrefix(text, "==>") {
		text = comment().ReplaceAllString(text, "")
	}
	midWord := false
	p.elided = false
	if strings.ContainsAny(text[max(0, len(text)-1):], ".]>)") || strings.HasSuffix(text, "…") {
		if at := elision().FindStringIndex(text); at != nil {
			p.elided, text = true, text[:at[0]]
			midWord = !strings.HasSuffix(text, " ")
			text = text[:strings.LastIndex(text, " ")+1]
		}
	}
	understood := false
	for piece := range strings.SplitSeq(text, `\ `) { // ip -o joins its lines so
		words := strings.Fields(piece)
		if len(words) > 1 && (words[0] == "-" || words[0] == "*" || words[0] == "•") {
			words = words[1:]
		}
		if !p.readOutput(words) {
			break
		}
		understood = true
	}
	if understood && midWord {
		p.markGap()
	}
	return understood
}

func (p *parser) readOutput(words []string) bool {
	return len(words) > 0 && (p.readVerbsFailure(words) || p.readAdapter(words) || p.readGIDTable(words) || p.readDeviceList(words) ||
		p.readLink(words) || p.readIfconfig(words) || p.readRule(words) || p.readNeighbour(words) || p.readRoute(words) ||
		p.readUCXInfo(words) || p.readSetting(words) || p.readGPU(words) || p.readFile(words) || p.readValue(words))
}

// readOther deals with a line that is no output: a command without a prompt that
// we know, the stump of a cut line, or prose.
func (p *parser) readOther(text string) {
	commands := findCommand(text)
	if commands == nil || failure().MatchString(text) {
		if s := p.section; s != nil && s.lastLine == p.line.number-1 && s.isStump(text) {
			p.release(true)
			p.markGap()
		}
		p.silent = nil
		p.ignore()
		return
	}
	bare := strings.TrimLeft(text, "#`+*-= ")
	first, _, _ := strings.Cut(strings.TrimPrefix(bare, "sudo "), " ")
	if strings.HasSuffix(strings.Trim(first, "`:"), commands[0].program) || strings.HasSuffix(text, ":") || strings.ContainsAny(text, "$#%>❯`") {
		if s := p.section; s != nil {
			s.prompted = true
		}
		p.close()
		p.gapAhead = false
	} else {
		p.ignore()
	}
	p.silent = nil
	p.commands = slices.DeleteFunc(p.commands, func(c *invocation) bool { return c.used || c.tool == anyTool })
	p.commands = append(commands, p.commands[:min(len(p.commands), maxInvocations)]...)
	// A remark about a command does not undo what its own line said of filters.
	slices.SortStableFunc(p.commands, func(a, b *invocation) int { return len(b.filters) - len(a.filters) })
}

func (p *parser) readPrompted(commands []*invocation) {
	if s := p.section; s != nil {
		s.prompted = true
	}
	p.close()
	waiting := p.silent
	if len(p.heard) > 0 {
		p.noOutput()
	}
	p.gapAhead, p.commands = false, commands
	// Several commands may be shown first, and their output afterwards.
	for _, c := range waiting {
		if c.tool > anyTool && c.tool < files && !c.used && !slices.ContainsFunc(commands, func(d *invocation) bool { return d.tool == c.tool }) {
			p.commands = append(p.commands, c)
		}
	}
	p.silent = p.commands
	if p.line.relayed {
		p.commands, p.silent = nil, nil
	}
	for _, c := range commands {
		if c.program == "cd" && len(c.args) == 1 {
			p.directory = p.resolve(unquote(c.args[0]))
		}
		if c.program == "export" {
			p.readSetting(append([]string{"export"}, c.args...))
		}
	}
}

// noOutput records that the last command printed nothing: there are no such routes or neighbours.
func (p *parser) noOutput() {
	if len(p.silent) == 1 && !p.silent[0].used && !p.silent[0].filtered() {
		if kind := p.silent[0].tool; kind == ipRoutes || kind == ipNeighbours {
			p.open(kind)
			p.close()
		}
	}
	p.silent = nil
}

func (p *parser) ignore() { p.ignored = append(p.ignored, Line{p.line.number, p.line.text}) }

// lineStarts holds the words with which each tool's lines that matter begin.
var lineStarts = map[tool][]string{
	devinfo:      {"hca_id:", "port:", "GID["},
	ibstat:       {"CA", "Port"},
	ibstatus:     {"Infiniband"},
	rdmaLink:     {"link"},
	ipLinks:      {"inet6", "link/ether", "link/infiniband", "link/loopback", "valid_lft", "altname"},
	ifconfig:     {"inet6", "ether"},
	ipRoutes:     {"default", "local", "broadcast", "unreachable", "blackhole", "prohibit", "multicast", "nexthop", "fe80::", "fd00:", "ff00::"},
	files:        {"/sys/class/", "/proc/sys/"},
	ucxInfo:      {"#"},
	ibdev2netdev: {"mlx5_"},
}

// isStump reports whether a line that was not understood is the start of one of the section's.
func (s *section) isStump(text string) bool {
	const mostWords = 5
	words := strings.Fields(text)
	if len(words) == 0 || len(words) > mostWords {
		return false
	}
	first := words[0]
	if s.tool == ucxInfo {
		return first == "#" && len(words) > 1 && abbreviates(words[1], "Transport:", "Device:", "Memory")
	}
	numbered := s.tool >= ipLinks && s.tool <= ipNeighbours && first[0] >= '0' && first[0] <= '9' && (len(words) == 1 || strings.ContainsAny(strings.TrimSuffix(first, "."), ".:"))
	sibling := len(s.names) > 0 && len(words) <= 2 && abbreviates(first[:min(len(first), 3)], s.names[len(s.names)-1])
	return numbered || sibling || abbreviates(first, lineStarts[s.tool]...) ||
		slices.ContainsFunc(lineStarts[s.tool], func(start string) bool { return len(start) > 3 && strings.HasPrefix(first, start) })
}

func (p *parser) markGap() {
	p.silent = nil
	s := p.section
	if s == nil {
		p.gapAhead = true
		return
	}
	if s.held != nil {
		p.release(s.lastLine >= p.line.number-1 && !p.looksCut(s.held.word))
	}
	s.afterGap = true
}
