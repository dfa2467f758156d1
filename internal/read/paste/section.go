package paste

import (
	"slices"
	"strings"
)

// A section is the output of one run of one tool.
type section struct {
	tool tool
	// command is an empty invocation if the text does not show it.
	command *invocation
	// cut says that lines are missing, and afterGap that they are missing just before this one.
	cut, afterGap bool
	// exact says that the words came from JSON, where none can be cut unnoticed.
	exact bool
	// ended says that a blank line or a prompt came right after its last line.
	ended, prompted bool
	// strayed says that a line which was not understood came after its last one.
	strayed                        bool
	firstLine, lastLine, lineCount int
	held                           *held
	// names holds the devices or interfaces that it lists, in order.
	names  []string
	listed map[string]bool
	ports  map[*port]bool
	// unopened counts the devices that ibv_devinfo failed to open.
	unopened int

	adapter  adapterState
	gids     gidTableState
	links    linkState
	routes   routeState
	files    fileState
	ucx      ucxState
	pci      pciState
	gpuQuery gpuQueryState
}

// A held is a line whose last word may have been cut, waiting for what follows.
type held struct {
	word string
	// needsMore says that the tool never ends its output with this line.
	needsMore bool
	apply     func(whole bool)
}

func (s *section) hasCommand() bool { return s.command.program != "" }

func (s *section) list(name string) {
	if !s.listed[name] {
		put(&s.listed, name, true)
		s.names = append(s.names, name)
	}
}

// whole reports whether the section has all that its command printed.
func (s *section) whole() bool { return !s.cut && !s.command.filtered() }

// outlastsFilters reports whether the output ended before head or tail would have stopped it.
// It suits only tools that print no blank lines, since those are often lost.
func (s *section) outlastsFilters() bool {
	return !s.cut && s.prompted && !slices.ContainsFunc(s.command.filters, func(f filter) bool { return f.most <= s.lineCount })
}

// narrowed reports whether the command asked for some of the things listed by name.
func (s *section) narrowed() bool {
	return slices.ContainsFunc(s.command.args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "/")
		return s.listed[name] || strings.HasPrefix(arg, "$")
	})
}

// in returns the current section if it is that tool's.
func (p *parser) in(kind tool) *section {
	if p.section != nil && p.section.tool == kind {
		return p.section
	}
	return nil
}

// waiting returns the command that has yet to print that kind of output, or nil.
func (p *parser) waiting(kind tool) *invocation {
	for _, c := range p.commands {
		if c.tool == kind && !c.used {
			return c
		}
	}
	return nil
}

// open returns the section to which this line of that tool belongs.
func (p *parser) open(kind tool) *section {
	s := p.in(kind)
	if s == nil {
		return p.restart(kind)
	}
	p.release(true)
	s.cut = s.cut || s.afterGap || s.strayed
	s.afterGap, s.strayed, s.ended, s.lastLine = false, false, false, p.line.number
	s.lineCount++
	p.records++
	return s
}

// restart begins a section, even if the current one is the same tool's.
func (p *parser) restart(kind tool) *section {
	p.close()
	command := p.waiting(kind)
	if command != nil {
		command.used = true
	} else {
		command = &invocation{}
		// What a script or a saved file gave may have been filtered too.
		for _, c := range p.commands {
			if c.tool == anyTool || c.tool == files || c.tool == kind {
				command.filters = append(command.filters, c.filters...)
			}
		}
	}
	p.section = &section{tool: kind, command: command, cut: p.gapAhead, firstLine: p.line.number, lastLine: p.line.number, lineCount: 1}
	p.gapAhead, p.netns.read[kind] = false, true
	p.records++
	p.hear()
	return p.section
}

// hear notes that the speaker has stated a fact.
func (p *parser) hear() {
	if !slices.Contains(p.heard[max(0, len(p.heard)-1):], p.speaker) {
		p.heard = append(p.heard, p.speaker)
	}
}

// hold puts off the use of a line's last word until it is clear whether the word is whole.
func (p *parser) hold(word string, needsMore bool, apply func(whole bool)) {
	if p.section.exact {
		apply(true)
		return
	}
	p.section.held = &held{word, needsMore, apply}
}

func (p *parser) release(whole bool) {
	s := p.section
	if h := s.held; h != nil {
		s.held = nil
		s.cut = s.cut || !whole
		h.apply(whole)
	}
}

// looksCut reports whether a word occurs only once, and is the start of a longer one.
func (p *parser) looksCut(word string) bool {
	if p.vocabulary == nil && p.speaker != nil {
		// A cut is most often at the end, so the words of a huge text are taken from there.
		for _, l := range slices.Backward(p.speaker.lines) {
			if len(p.vocabulary) > MaxRecords {
				break
			} else if len(l.text) > maxLineLength {
				continue
			}
			p.vocabulary = slices.AppendSeq(p.vocabulary, strings.FieldsFuncSeq(l.text, func(r rune) bool { return strings.ContainsRune(" /@,'", r) }))
		}
		for i, w := range p.vocabulary {
			p.vocabulary[i] = strings.TrimSuffix(w, ":")
		}
		slices.Sort(p.vocabulary)
	}
	i, found := slices.BinarySearch(p.vocabulary, word)
	return found && i+1 < len(p.vocabulary) && p.vocabulary[i+1] != word && strings.HasPrefix(p.vocabulary[i+1], word)
}

func (p *parser) close() {
	s := p.section
	if s == nil {
		return
	}
	if h := s.held; h != nil {
		// A filter ends its output anywhere, but never inside a line.
		mayEnd := !h.needsMore || s.command.filtered() || s.tool == showGIDs && s.prompted
		p.release(mayEnd && (s.prompted || s.ended || !p.looksCut(h.word)))
	}
	s.cut = s.cut || s.afterGap
	if closeFormat := formats[s.tool].close; closeFormat != nil {
		closeFormat(p, s)
	}
	p.section = nil
}
