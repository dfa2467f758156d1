package paste

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/reachwire/reachwire/internal/textline"
)

// A rowShape says which words a format's rows are made of. A line continues the
// row above it if the two together have no more strange words than that row alone.
type rowShape struct {
	// keys may be followed by any word, and flags stand alone.
	keys, flags []string
	// isKey and fits, if set, accept further keys and further words that stand alone.
	isKey, fits func(word string) bool
}

func (r *rowShape) takesValue(word string) bool {
	return slices.Contains(r.keys, word) || r.isKey != nil && r.isKey(word)
}

func (r *rowShape) knows(word string) bool {
	return r.takesValue(word) || slices.Contains(r.flags, word) || r.fits != nil && r.fits(word)
}

func (r *rowShape) strangers(words []string) (n int) {
	for i, word := range words {
		if !r.knows(word) && (i == 0 || !r.takesValue(words[i-1])) {
			n++
		}
	}
	return n
}

const (
	// narrowest is the least width at which text is taken to be wrapped.
	narrowest = 40
	// mostPieces bounds the lines of one row.
	mostPieces = 40
)

var usualWidths = []int{72, 76, 78, 79, 80, 100, 120, 132}

// A width is a line's length in columns, and in characters. Wrappers differ in how they count a tab.
type width [2]int

func widthOf(raw string) (w width) {
	const tabStop = 8
	for piece := range strings.SplitAfterSeq(raw, "\t") {
		n := utf8.RuneCountInString(textline.Clean(piece))
		w[0], w[1] = w[0]+n, w[1]+n
		if strings.HasSuffix(piece, "\t") {
			w[0] = (w[0] + tabStop - 1) / tabStop * tabStop
		}
	}
	return w
}

// An unwrapper joins the rows that mail broke between words, or a terminal anywhere.
type unwrapper struct {
	raw []string
	// lines holds, for each of raw, what a first reading made of it.
	lines []*line
	// widest holds each tool's widest line, and edges counts, by width, the lines that a stray one follows.
	widest [toolCount]width
	edges  [2]map[int]int
}

// unwrap moves each continuation in raw up to its row, and reports whether there was any.
func unwrap(raw []string, read []*line) (changed bool) {
	u := unwrapper{raw: raw, lines: make([]*line, len(raw))}
	for _, l := range read {
		u.lines[l.number-1] = l
	}
	context := anyTool
	for i := 0; i < len(raw); i++ {
		if l := u.lines[i]; l.understood || l.command {
			context = l.tool
		}
		start, row := i, raw[i]
		for i+1 < len(raw) && i-start < mostPieces {
			joined, ok := u.join(row, start, i, context)
			if !ok {
				break
			}
			row, i = joined, i+1
		}
		if i > start {
			u.measure()
			changed, raw[start] = true, row
			for k := start + 1; k <= i; k++ {
				raw[k] = continued
			}
		}
	}
	return changed
}

// continued stands for a line that was moved up, so that the others keep their numbers.
const continued = "\n"

// measure runs once, and only if the text has a line that may be a continuation.
func (u *unwrapper) measure() {
	if u.edges[0] != nil {
		return
	}
	u.edges = [2]map[int]int{{}, {}}
	for i, l := range u.lines {
		for unit, n := range widthOf(u.raw[i]) {
			if l.understood {
				u.widest[l.tool][unit] = max(u.widest[l.tool][unit], n)
			}
			if i+1 < len(u.lines) && !u.lines[i+1].understood && !u.lines[i+1].command && u.raw[i+1] != "" {
				u.edges[unit][n]++
			}
		}
	}
}

// atEdge reports whether a terminal may have broken a line of that width, and whether that is likely.
func (u *unwrapper) atEdge(w width, kind tool) (possible, likely bool) {
	u.measure()
	for unit, n := range w {
		if n >= narrowest && n >= u.widest[kind][unit] {
			possible = true
			widestOfAll := !slices.ContainsFunc(u.widest[:], func(other width) bool { return other[unit] > n })
			likely = likely || widestOfAll && (u.edges[unit][n] > 1 || slices.Contains(usualWidths, n))
		}
	}
	return possible, likely
}

// join returns the row that begins at line start and has reached line i, with the next line added, if that continues it.
func (u *unwrapper) join(row string, start, i int, context tool) (string, bool) {
	first, next := u.lines[start], u.lines[i+1]
	if head, ok := strings.CutSuffix(strings.TrimRight(u.raw[i], " "), `\`); ok && (!first.understood || first.tool == settings) && len(head) < maxCommandLength {
		return row[:strings.LastIndex(row, `\`)] + " " + u.raw[i+1], true
	}
	// A row that was understood goes on only where it lacks a value.
	shape := formats[context].row
	end := strings.TrimRight(u.raw[i], " ")
	if next.understood && (shape == nil || !shape.takesValue(end[strings.LastIndexAny(end, " \t")+1:])) {
		return "", false
	}
	if len(row)+len(u.raw[i+1]) > maxLineLength || next.markup || first.markup || next.text == "" && !next.prompted {
		return "", false
	}
	head, tail := textline.Clean(row), textline.Clean(u.raw[i+1])
	if quote := head[:len(head)-len(strings.TrimLeft(head, "> "))]; strings.Contains(quote, ">") {
		tail = strings.TrimPrefix(tail, quote[:min(len(quote), strings.LastIndex(quote, ">")+2)])
	}
	if _, rest := textline.CutPrefixes(tail); len(rest) < len(strings.TrimLeft(tail, " >")) {
		tail = strings.TrimPrefix(tail[len(tail)-len(rest)-1:], " ") // a time stamp or a launcher's tag
	}
	b := wrap{head: head, tail: tail, width: widthOf(u.raw[i])}
	_, head = textline.CutPrefixes(head)
	b.before, b.after = strings.Fields(head), strings.Fields(tail)
	if len(b.before) == 0 || len(b.after) == 0 || b.width[0]+1+len(b.after[0]) < narrowest || isGap(next.text) {
		return "", false
	}
	// The end of "<UP,LOWER_UP> mtu 1500" looks like a prompt.
	if next.prompted && (!strings.HasSuffix(b.after[0], ">") || !strings.Contains(b.head, "<")) {
		return "", false
	}
	if first.command {
		return u.joinCommand(b, next)
	}
	if next.command || next.understood && (slices.Contains(formats[context].starts, b.after[0]) || standsAlone(next.text)) {
		return "", false
	}
	if !first.understood {
		for _, words := range [][]string{slices.Concat(b.before, b.after), b.glued()} {
			if kind := toolOfLine(words); kind != anyTool {
				context = kind
			}
		}
	}
	return u.joinOutput(b, context, widthOf(u.raw[i+1]))
}

// A wrap is a place where a line may have been broken.
type wrap struct {
	head, tail    string
	before, after []string
	// width is that of the line before the break.
	width width
}

func (b wrap) insideWord() bool {
	return !strings.HasSuffix(b.head, " ") && !strings.HasPrefix(b.tail, " ")
}

func (b wrap) word() string { return last(b.before) + b.after[0] }

func (b wrap) glued() []string {
	return slices.Concat(b.before[:len(b.before)-1], []string{b.word()}, b.after[1:])
}

// joinCommand keeps a filter or an option from being lost, which would make a part pass for the whole.
func (u *unwrapper) joinCommand(b wrap, next *line) (string, bool) {
	if strings.HasSuffix(last(b.before), "|") || strings.ContainsAny(b.after[0][:1], "|/") && !next.understood && !b.insideWord() || b.after[0] == "|" {
		return b.head + " " + b.tail, true
	}
	u.measure()
	widest := slices.MaxFunc(u.widest[:], func(a, b width) int { return a[1] - b[1] })
	_, likely := u.atEdge(b.width, anyTool)
	switch {
	case next.understood || isFailure(next.text):
	case likely && b.width[1] >= widest[1]:
		return b.head + b.tail, true
	case b.width[1]+1+len(b.after[0]) > max(widest[1], narrowest) && !isProse(b.after) && !next.command:
		return b.head + " " + b.tail, true
	}
	return "", false
}

func (u *unwrapper) joinOutput(b wrap, kind tool, nextWidth width) (string, bool) {
	shape := formats[kind].row
	if shape == nil {
		return "", false
	}
	possible, likely := u.atEdge(b.width, kind)
	// A line that fills the width too may itself end inside a word.
	full := possible && (nextWidth[0] == b.width[0] || nextWidth[1] == b.width[1])
	strangers := func(words []string) int {
		if full && len(b.after) > 1 {
			words = words[:len(words)-1]
		}
		return shape.strangers(words)
	}
	allowed, apart := shape.strangers(b.before), strangers(slices.Concat(b.before, b.after))
	if possible && b.insideWord() {
		_, wasAddress := parsePrefix(last(b.before))
		_, isAddress := parsePrefix(b.word())
		sure := shape.knows(b.word()) && !shape.knows(last(b.before)) || isAddress && !wasAddress
		fragment := wasAddress == isAddress && (!isProse(b.after) || shape.knows(b.after[min(1, len(b.after)-1)]) || len(b.after) == 1 && !isCapitalised(b.after[0]))
		switch glued := strangers(b.glued()); {
		case glued > allowed || glued >= apart && !sure:
		case sure, fragment && likely:
			return b.head + b.tail, true
		case fragment && !isPlainWord(b.after[0]):
			// It may as well be a cut line of its own. So the word is taken as cut.
			return b.head + "...", true
		}
	}
	// A lone word is a value only if it had no room on the line above.
	lone := len(b.after) == 1 && isPlainWord(b.after[0]) && !shape.knows(b.after[0])
	if apart > allowed || lone && (isCapitalised(b.after[0]) || b.width[1]+1+len(b.after[0]) <= u.widest[kind][1]) {
		return "", false
	}
	return b.head + " " + b.tail, true
}

// isPlainWord reports whether a word could be one of a sentence.
func isPlainWord(word string) bool {
	word = strings.Trim(word, `.,;:!?()"'`)
	return word != "" && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && r != '\'' })
}

func isCapitalised(word string) bool {
	return len(word) > 1 && isPlainWord(word) && unicode.IsUpper(rune(word[0])) && unicode.IsLower(rune(word[1]))
}

// isProse reports whether most words could be those of a sentence.
func isProse(words []string) bool {
	plain := 0
	for _, word := range words {
		if isPlainWord(word) {
			plain++
		}
	}
	return 2*plain > len(words)
}
