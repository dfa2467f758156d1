package paste

import (
	"fmt"
	"html"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/lazy"
	"github.com/reachwire/reachwire/internal/textline"
)

// A line is a line of the text without its prefixes and markup.
type line struct {
	// above is the number of the line before it that the same host printed.
	number, above int
	text          string
	origin        textline.Origin
	// prompted says that text is what followed a shell prompt.
	prompted bool
	// relayed marks a command whose output came back under other hosts' labels.
	relayed bool
	// markup says that the line held only a fence, a tag or JSON.
	markup bool

	// The parser notes what it took the line for: a tool's output, or a command that it knows.
	understood, command bool
	tool                tool
}

// A speaker is a host or a rank, with the lines that it printed.
type speaker struct {
	textline.Origin
	labelled bool
	lines    []*line
	command  *line // the last command that was relayed to it
}

func (s *speaker) name() string {
	if s.Host == "" && s.Rank != "" {
		return "rank-" + s.Rank
	}
	return s.Host
}

var (
	containerID      = lazy.Regexp(`^[0-9a-f]{12}$`)
	containerCommand = lazy.Regexp(`\b(?:docker|podman|kubectl|oc|enroot|apptainer|singularity) +(?:run|exec|start|shell)\b`)
)

// entersContainer reports whether the speaker is a container, or starts a command in one.
func (s *speaker) entersContainer() bool {
	return containerID().MatchString(s.Host) || slices.ContainsFunc(s.lines, func(l *line) bool { return l.prompted && containerCommand().MatchString(l.text) })
}

// add appends a line to those that the speaker printed.
func (s *speaker) add(l *line) {
	if n := len(s.lines); n > 0 {
		l.above = s.lines[n-1].number
	}
	s.lines = append(s.lines, l)
}

func splitLines(text []byte) ([]string, error) {
	if len(text) > MaxSize {
		return nil, fmt.Errorf("the text is larger than %d MiB", MaxSize>>20)
	}
	raw, ok := textline.Lines(text, MaxLines)
	if !ok {
		return nil, fmt.Errorf("the text has more than %d lines", MaxLines)
	}
	return raw, nil
}

// scan cleans the lines of a text and sorts them by who printed them.
func scan(raw []string) ([]*speaker, []*line, error) {
	lines := make([]*line, 0, len(raw))
	for i, text := range raw {
		if text == continued {
			continue
		}
		for _, piece := range textline.Unglue(textline.Clean(text)) {
			l := &line{number: i + 1}
			l.origin, l.text = textline.CutPrefixes(unescape(piece))
			lines = append(lines, l)
		}
	}
	cutLabels(lines)
	speakers, err := sortBySpeaker(lines)
	return speakers, lines, err
}

var (
	markdownEscapes = strings.NewReplacer(`\_`, "_", `\*`, "*", `\[`, "[", `\]`, "]", `\<`, "<", `\>`, ">", `\#`, "#", "**", "")
	htmlTags        = lazy.Regexp(`(?i)</?(details|summary|pre|code|p|br|b|strong|em|div|blockquote)( [^<>]*)?/?>`)
	fence           = lazy.Regexp("^(```+|~~~+)([\\w-]*$)?|(```+|~~~+)$|^\\{(code|noformat)[^}]*\\}")
)

func unescape(text string) string {
	if strings.ContainsAny(text, `\*`) {
		text = markdownEscapes.Replace(text)
	}
	if strings.Contains(text, "&") {
		text = textline.Clean(html.UnescapeString(text))
	}
	return text
}

func (l *line) cutMarkup() {
	text := strings.TrimSpace(l.text)
	was := text
	if strings.Contains(text, "<") {
		text = strings.TrimSpace(htmlTags().ReplaceAllString(text, ""))
	}
	if strings.ContainsAny(text, "`~") || strings.HasPrefix(text, "{code") || strings.HasPrefix(text, "{noformat") {
		text = strings.TrimSpace(fence().ReplaceAllString(text, ""))
		if strings.Count(text, "`") == 2 && text[0] == '`' && text[len(text)-1] == '`' {
			text = text[1 : len(text)-1]
		}
	}
	l.text, l.markup = text, text == "" && was != ""
}

var remoteFailure = lazy.Regexp(`^ +(?:ssh: |-?(?:ba|z)?sh: |slurmstepd: |ibpanic: |Host key verification failed|Connection (?:closed|reset|timed out)|(?:\S+: )?Permission denied)`)

// cutLabels removes the labels of pdsh and srun. They look like field names, so a
// word counts as a label once a line makes sense only without it.
func cutLabels(lines []*line) {
	uses := map[textline.Origin]int{}
	proven := map[textline.Origin]bool{}
	for _, l := range lines {
		label, rest, ok := textline.CutLabel(l.text)
		if !ok {
			continue
		}
		uses[label]++
		if !proven[label] {
			_, rest = textline.CutPrefixes(rest)
			proven[label] = rest != "" && standsAlone(rest) && !standsAlone(l.text)
		}
	}
	// Where some hosts answered, another's only line may be its shell's or ssh's error.
	if slices.Contains(slices.Collect(maps.Values(proven)), true) {
		for _, l := range lines {
			if label, rest, ok := textline.CutLabel(l.text); ok && !proven[label] && strings.ContainsAny(label.Host+label.Rank, "0123456789") {
				proven[label] = remoteFailure().MatchString(rest)
			}
		}
	}
	for _, l := range lines {
		label, rest, _ := textline.CutLabel(l.text)
		// ip numbers its own interfaces and rules.
		if !proven[label] || label.Rank != "" && standsAlone(l.text) {
			continue
		}
		_, l.text = textline.CutPrefixes(rest)
		if heading := uses[label] == 1 && !strings.ContainsAny(label.Host+label.Rank, "0123456789"); !heading {
			l.origin = label
		}
	}
}

// standsAlone reports whether a line means something without the lines before it.
func standsAlone(text string) bool {
	if _, _, ok := cutPrompt(text); ok && !strings.HasPrefix(text, "#") {
		return true
	}
	return startsJSON(text) || strings.HasPrefix(text, `"`) && strings.Contains(text, `":`) ||
		len(text) <= maxLineLength && newParser().readOutput(strings.Fields(text))
}

// toolOfLine returns the tool that prints such a line, if the line alone shows it.
func toolOfLine(words []string) tool {
	if p := newParser(); p.readOutput(words) && p.section != nil {
		return p.section.tool
	}
	return anyTool
}

var (
	hostPrompt = lazy.Regexp(`^(?:\([^()]*\) *|\[[^\[\]@]*\] *)*[\[(]?[\w.\\-]+[@㉿]([\w.-]+)(?:[: \])][^$#%<>❯]{0,200})?[$#%>❯](?: +|$|\b)`)
	susePrompt = lazy.Regexp(`^([\w.-]+):[~/][^ ]* ?[$#>](?: +|$)`)
	barePrompt = lazy.Regexp(`^(?:\([^()]*\) *)*(?:\[[^\[\]]*\] ?[$#%>]|[\w.~/:-]* ?\$|[\w.~/-]+[#%>]|[~/][^ ]* [#%>]|[%❯➜λ»]|PS [^>]*>)(?: +|$)`)
	// gluedPrompt follows output that did not end its line.
	gluedPrompt = lazy.Regexp(`\[[\w.-]+@[\w.-]+ [^\[\]]*\][$#]( |$)`)
	remoteShell = lazy.Regexp(`^(?:sudo +)?(?:ssh(?: +-[a-zA-Z]+)* +(?:[\w.-]+@)?([\w.-]+)|(?:kubectl|oc) +exec(?: +-[it]+)* +([a-z][\w.-]*))`)
)

// cutPrompt splits a line into the host that its prompt names, if any, and the command.
// A lone # is left to the parser: it also begins comments and ucx_info's lines.
func cutPrompt(text string) (name, command string, ok bool) {
	if !strings.ContainsAny(text, "$#%>❯➜λ»") {
		return "", text, false
	}
	for _, prompt := range []*regexp.Regexp{hostPrompt(), susePrompt(), barePrompt()} {
		if match := prompt.FindStringSubmatch(text); match != nil {
			return strings.Join(match[1:], ""), text[len(match[0]):], true
		}
	}
	return "", text, false
}

// A sorter hands each line to its speaker.
type sorter struct {
	speakers []*speaker
	byOrigin map[textline.Origin]*speaker
	// shell is where unlabelled output comes from, and last who spoke last.
	shell, last *speaker
	// alike holds the other hosts of the heading above, which printed the same. copies counts the lines made for them.
	alike   []*speaker
	copies  int
	prompt  string
	command *line
}

func sortBySpeaker(lines []*line) ([]*speaker, error) {
	s := sorter{byOrigin: map[textline.Origin]*speaker{}}
	s.shell = s.speaker(textline.Origin{})
	s.last = s.shell
	for i := 0; i < len(lines); i++ {
		if s.copies > MaxLines || len(s.speakers) > MaxHosts {
			return nil, fmt.Errorf("line %d: the text stands for more than the limit of %d hosts or %d lines", lines[i].number, MaxHosts, MaxLines)
		}
		if names := heading(lines[i:]); names != nil {
			s.alike, s.copies = nil, s.copies+len(names)
			names = names[:min(len(names), MaxHosts+1)]
			for _, name := range names {
				s.shell = s.speaker(textline.Origin{Host: name})
				s.relayTo(s.shell)
				s.alike = append(s.alike, s.shell)
			}
			s.alike = s.alike[:len(names)-1]
			i += 2
			continue
		}
		l := lines[i]
		l.cutMarkup()
		if strings.Contains(l.text, "@") {
			if at := gluedPrompt().FindStringIndex(l.text); at != nil && at[0] > 0 && !hostPrompt().MatchString(l.text) {
				s.add(&line{number: l.number, origin: l.origin, text: l.text[:at[0]]})
				l.text = l.text[at[0]:]
			}
		}
		s.add(l)
	}
	return s.speakers, nil
}

// heading returns the hosts that dshbak and clush -b name between two rules, as in "gpu[01-04] (4)".
func heading(lines []*line) []string {
	isRule := func(l *line) bool { return len(l.text) >= 8 && strings.Trim(l.text, "- ") == "" }
	if len(lines) < 3 || !isRule(lines[0]) || !isRule(lines[2]) {
		return nil
	}
	list, _, _ := strings.Cut(strings.TrimSpace(lines[1].text), " (")
	if strings.Contains(list, " ") || findCommand(list) != nil {
		return nil
	}
	names, err := hostlist.Expand(list)
	if err != nil || len(names) == 0 || !isName(names[0]) {
		return nil
	}
	return names
}

func (s *sorter) speaker(origin textline.Origin) *speaker {
	if origin.Host != "" {
		origin = textline.Origin{Host: origin.Host[strings.LastIndex(origin.Host, "@")+1:]}
	}
	key := origin
	if _, err := netip.ParseAddr(key.Host); err != nil {
		key.Host, _, _ = strings.Cut(strings.ToLower(key.Host), ".")
	}
	if s.byOrigin[key] == nil {
		s.byOrigin[key] = &speaker{Origin: origin}
		s.speakers = append(s.speakers, s.byOrigin[key])
	}
	return s.byOrigin[key]
}

func (s *sorter) relayTo(to *speaker) {
	to.labelled, s.last = true, to
	if s.command != nil && to.command != s.command {
		relayed := *s.command
		relayed.relayed = false
		to.add(&relayed)
		to.command, s.command.relayed = s.command, true
	}
}

func (s *sorter) add(l *line) {
	var name string
	name, l.text, l.prompted = cutPrompt(l.text)
	switch {
	case l.origin != textline.Origin{}:
		s.relayTo(s.speaker(l.origin))
	case l.prompted:
		if name != "" {
			s.prompt = name
		}
		name = s.prompt
		if remote := remoteShell().FindStringSubmatch(l.text); remote != nil {
			name = remote[1] + remote[2]
		}
		if next := s.speaker(textline.Origin{Host: name}); next != s.last {
			s.last.add(&line{number: l.number, prompted: true})
			s.last = next
		}
		s.shell, s.command = s.last, l
	case l.text == "" || isGap(l.text):
	default:
		if findCommand(l.text) != nil && !standsAlone(l.text) {
			s.command = l
		}
		s.last = s.shell
	}
	s.last.add(l)
	if l.prompted || l.origin != (textline.Origin{}) {
		s.alike = nil
	}
	for _, other := range s.alike {
		other.lines = append(other.lines, l)
	}
	s.copies += len(s.alike)
}
