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
	gapAhead bool
	// rootPrompt says that a known command has followed a lone #.
	rootPrompt bool
	directory  string
	section    *section
	// globs holds the sections whose values wait for their files.
	globs []*section
	netns netnsState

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
	for i := 0; i < len(s.lines) && p.records <= MaxRecords; i++ {
		p.line = s.lines[i]
		if p.skipForeign() {
			continue
		}
		if !p.line.prompted && startsJSON(p.line.text) {
			taken := p.readJSON(s.lines[i:])
			for _, l := range s.lines[i : i+taken] {
				l.markup = true
			}
			i += taken - 1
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
	// abort matches the messages with which a tool gives up, or leaves out what it cannot read.
	abort = lazy.Regexp(`^(?:ibpanic|ibwarn|Error|Fatal error|RTNETLINK answers): |^(?:Failed|Couldn't|Unable|Cannot) (?:to )?(?:query|open|read|get|send)\b|` +
		`^(?:Segmentation fault|Aborted|Killed|Terminated|Dump terminated|Dump was interrupted)\b`)
)

// maxLineLength bounds a line of any tool's text. JSON may be longer.
const maxLineLength = 64 << 10

func isFailure(text string) bool { return failure().MatchString(text) || abort().MatchString(text) }

// isGap reports whether a line stands for lines that were left out.
func isGap(text string) bool {
	return text != "" && (text[0] < '0' || text[0] > '9') && len(text) < 100 && !strings.Contains(text, ": ") &&
		!strings.Contains(text, "--More--") && gap().MatchString(text) || strings.Contains(text, "--More--")
}

func (p *parser) readLine() {
	l := p.line
	switch {
	case l.prompted:
		p.readCommand(l.text)
	case l.markup:
	case len(l.text) > maxLineLength:
		p.markGap()
		p.ignore()
	case l.text == "":
		if s := p.section; s != nil && p.follows(s) {
			s.ended = true
		}
	case isGap(l.text):
		p.markGap()
	case p.readText(l.text):
		p.silent, l.understood = nil, true
		if p.section != nil {
			l.tool = p.section.tool
		}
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

// follows reports whether this line comes right after the section's last.
func (p *parser) follows(s *section) bool { return s.lastLine >= p.line.above }

// readOther deals with a line that is no output: a command without a prompt that
// we know, a line that should have been output, or prose.
func (p *parser) readOther(text string) {
	commands := findCommand(text)
	if command, ok := strings.CutPrefix(text, "# "); ok && commands == nil && p.rootPrompt && p.looksTyped(command) {
		p.readCommand(command)
		return
	}
	// "UCX_TLS=rc does not help" is no command.
	if !p.elided && !isProse(strings.Fields(text)) && p.readCommandSettings(text) && commands == nil {
		p.line.command = true
		p.close()
		return
	}
	if commands == nil || isFailure(text) {
		p.readStray(text)
		return
	}
	p.rootPrompt = p.rootPrompt || strings.HasPrefix(text, "# ")
	bare := strings.TrimLeft(text, "#`+*-= ")
	first, _, _ := strings.Cut(strings.TrimPrefix(bare, "sudo "), " ")
	if strings.HasSuffix(strings.Trim(first, "`:"), commands[0].program) || strings.HasSuffix(text, ":") || strings.ContainsAny(text, "$#%>❯`") {
		if s := p.section; s != nil {
			s.prompted = true
		}
		p.close()
		p.gapAhead, p.line.command = false, true
	} else {
		p.ignore()
	}
	p.silent = nil
	p.commands = slices.DeleteFunc(p.commands, func(c *invocation) bool { return c.used || c.tool == anyTool })
	p.commands = append(commands, p.commands[:min(len(p.commands), maxInvocations)]...)
	// A remark about a command does not undo what its own line said of filters.
	slices.SortStableFunc(p.commands, func(a, b *invocation) int { return len(b.filters) - len(a.filters) })
}

// looksTyped tells a command after root's prompt from a comment or a line of ucx_info.
func (p *parser) looksTyped(text string) bool {
	words := strings.Fields(text)
	if s := p.in(ucxInfo); s != nil && p.follows(s) || len(words) == 0 {
		return false
	}
	return !isCapitalised(words[0]) && (len(words) == 1 || slices.ContainsFunc(words, func(word string) bool { return !isPlainWord(word) }))
}

// readStray reports a line that was not understood. Unless it is prose, it may have
// held a member of the list that it stands in, so that list is no longer whole.
func (p *parser) readStray(text string) {
	p.silent = nil
	p.ignore()
	s := p.section
	switch {
	case s == nil:
		p.gapAhead = p.gapAhead || abort().MatchString(text) && len(p.commands) > 0
	case p.follows(s) && s.isStump(text):
		p.release(true)
		p.markGap()
	case abort().MatchString(text), s.resembles(text) && p.follows(s) && !startsLikeCommand(text):
		p.release(true)
		// In a block, an unknown detail does not make the lines below it another device's.
		s.cut, s.afterGap = true, s.afterGap || !formats[s.tool].blocks || isFailure(text) || text[0] >= '0' && text[0] <= '9'
	case s.resembles(text):
		s.strayed = true
	}
}

func startsLikeCommand(text string) bool {
	first, _, _ := strings.Cut(text, " ")
	return isPlainWord(first) && first == strings.ToLower(first)
}

// resembles reports whether a line could be one of the section's, rather than prose, a title, a rule or a log's line.
func (s *section) resembles(text string) bool {
	words, plain := strings.Fields(text), 0
	if strings.HasSuffix(text, ":") || strings.ContainsAny(text[:1], "#[(=-*_~+") {
		return false
	}
	for _, word := range words {
		if row := formats[s.tool].row; isPlainWord(word) && (row == nil || !row.knows(word)) {
			plain++
		}
	}
	return 2*plain < len(words)
}

func (p *parser) readCommand(text string) {
	text = text[:min(len(text), maxCommandLength)]
	commands := parseCommand(text)
	p.readPrompted(commands)
	// What only looks like a prompt may be the rest of a wrapped row.
	p.line.command = p.readCommandSettings(text) || slices.ContainsFunc(commands, func(c *invocation) bool { return c.tool != anyTool })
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
		if formats[c.tool].programs != nil && !formats[c.tool].bare && !c.used && !slices.ContainsFunc(commands, func(d *invocation) bool { return d.tool == c.tool }) {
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
	}
}

// noOutput records that the last command printed nothing: there are no such routes, neighbours or settings.
func (p *parser) noOutput() {
	if len(p.silent) == 1 && !p.silent[0].used {
		switch c := p.silent[0]; {
		case formats[c.tool].silence && !c.filtered():
			p.open(c.tool)
			p.close()
		case c.tool == settings && c.filtered():
			p.knowEnvironment(c)
		}
	}
	p.silent = nil
}

func (p *parser) ignore() { p.ignored = append(p.ignored, Line{p.line.number, p.line.text}) }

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
	numbered := formats[s.tool].network && first[0] >= '0' && first[0] <= '9' && (len(words) == 1 || strings.ContainsAny(strings.TrimSuffix(first, "."), ".:"))
	sibling := len(s.names) > 0 && len(words) <= 2 && abbreviates(first[:min(len(first), 3)], s.names[len(s.names)-1])
	return numbered || sibling || abbreviates(first, formats[s.tool].starts...) ||
		slices.ContainsFunc(formats[s.tool].starts, func(start string) bool { return len(start) > 3 && strings.HasPrefix(first, start) })
}

func (p *parser) markGap() {
	p.silent = nil
	s := p.section
	if s == nil {
		p.gapAhead = true
		return
	}
	if s.held != nil {
		p.release(s.ended || !p.looksCut(s.held.word))
	}
	s.afterGap = true
}
