package joblog

import (
	"cmp"
	"slices"
	"strings"
	"unsafe"
)

// longestMessage bounds a message on each side of its phrase, so that a line that never ends is not searched again and again.
const longestMessage = 2048

// escape begins a colour code, which ends a message.
const escape = 0x1b

// search reads the lines of the chunk that hold a phrase of the index.
func (l *Log) search(x *index[sign]) {
	text, m := l.chunk, &l.current
	*m = line{}
	// Most chunks have neither, and one pass over all is cheaper than three over each line.
	hasControls := strings.IndexByte(text, '\r') >= 0 || strings.IndexByte(text, escape) >= 0
	for i, candidates := x.next(text, 0); candidates != nil; i, candidates = x.next(text, i+stride) {
		for j := range candidates {
			c := &candidates[j]
			at := c.startIn(text, i)
			if at < 0 {
				continue
			}
			if at >= m.end {
				l.readError(m)
				start, end := bounds(text, m.end, at, hasControls)
				*m = line{chunk: text, start: start, end: end, bodyStart: start}
			}
			if at < m.start || at+len(c.phrase) > m.end {
				continue
			}
			if m.splitAt(at, len(c.phrase)); l.readSign(m, c.value) {
				i = max(i, m.end-stride)
				*m = line{start: m.end, end: m.end}
				break
			}
		}
	}
	l.readError(m)
}

// readSign takes note of a phrase on a line, and reports whether the line is now understood.
func (l *Log) readSign(m *line, s *sign) bool {
	switch {
	case s.read != nil:
		if m.mark == nil {
			m.program = s.program
		}
		return (!s.program.isBare || m.isBare()) && s.read(l, m)
	case s.mark == nil:
		if m.mark == nil && s.failure > m.failure && !m.reportsNumber() {
			if m.failure == noFailure {
				m.firstFailure = m.end - len(m.text)
			}
			m.failure = s.failure
		}
	case s.mark.holds == nil || s.mark.holds(m):
		m.program, m.mark, m.bodyStart = s.program, s.mark, m.end-len(m.tail)
		if i := strings.Index(m.tail, s.mark.until); i >= 0 {
			m.bodyStart += i + len(s.mark.until)
		}
		if s.mark.isNumbered {
			m.bodyStart = m.end - len(strings.TrimLeft(m.tail, "-0123456789"))
		}
	}
	return false
}

// A match is a phrase that was found in an error's text.
type match struct {
	*rankedReader
	at, length int
}

// readError reads a line that no distinctive phrase explains, if it reports a failure.
func (l *Log) readError(m *line) {
	if m.mark == nil {
		if m.failure == noFailure {
			return
		}
		if m.splitAt(m.firstFailure, 0); m.isQuiet() {
			return
		}
	}
	unknown := unexplained
	switch {
	case m.mark != nil:
		unknown = cmp.Or(m.mark.unknown, unknown)
	case followsLastError(m):
		m.program = nccl
	default:
		m.program, unknown = anyProgram, foreignError
	}
	if m.mark != nil && strings.TrimSpace(m.body()) == "" {
		// Ranks that print a header and its text separately tear each other's lines.
		unknown = failureReturned
	}
	text := l.lowerCase(m.body())
	x, matches := errorIndexes[m.program](), l.matches[:0]
	for i, candidates := x.next(text, 0); candidates != nil; i, candidates = x.next(text, i+1) {
		for j := range candidates {
			if at := candidates[j].startIn(text, i); at >= 0 {
				matches = append(matches, match{candidates[j].value, m.bodyStart + at, len(candidates[j].phrase)})
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return a.rank - b.rank })
	l.matches = slices.CompactFunc(matches, func(a, b match) bool { return a.rank == b.rank })
	for _, found := range l.matches {
		if m.splitAt(found.at, found.length); found.read(l, m) {
			return
		}
	}
	if unknown != foreignError || m.failure == certainFailure || isRealFailure(m.body(), text) {
		l.add(m, event{kind: unknown})
	}
}

// lowerCase returns a text in lower case, byte for byte. It is valid until the next call.
func (l *Log) lowerCase(text string) string {
	l.lowered = append(l.lowered[:0], text...)
	for i, b := range l.lowered {
		if b-'A' <= 'Z'-'A' {
			l.lowered[i] = b | 0x20
		}
	}
	return unsafe.String(unsafe.SliceData(l.lowered), len(l.lowered))
}

// lineStart returns where the line around a place begins, but nothing before floor.
func lineStart(text string, floor, at int) int {
	// IndexByte is so much faster than LastIndexByte that it pays to go forward from a little way back.
	const near = 160
	start := max(floor, at-near)
	first := start
	for i := 0; i >= 0; start += i + 1 {
		i = strings.IndexByte(text[start:at], '\n')
	}
	if start > first || start == floor {
		return start
	}
	floor = max(floor, at-longestMessage)
	return floor + strings.LastIndexByte(text[floor:start], '\n') + 1
}

// bounds finds the message around a place: its line, up to where another rank's
// output was glued on. floor is the end of the message before.
func bounds(text string, floor, at int, hasControls bool) (start, end int) {
	start, end = lineStart(text, floor, at), min(len(text), at+longestMessage)
	stops := []byte{'\n', '\r', escape}
	if !hasControls {
		stops = stops[:1]
	} else if strings.IndexByte(text[start:at], '\r') >= 0 {
		start += strings.LastIndexByte(text[start:at], '\r') + 1
	}
	for _, stop := range stops {
		if i := strings.IndexByte(text[at:end], stop); i >= 0 {
			end = at + i
		}
	}
	for from := at + 1; from < end; from++ {
		i := strings.IndexByte(text[from:end], '[')
		if i < 0 {
			break
		}
		if from += i; beginsMessage(text[from+1 : end]) {
			return start, from
		}
	}
	return start, end
}

// beginsMessage reports whether the text after a "[" is UCX's time, mpirun's tag or Ray's count of repeats.
func beginsMessage(text string) bool {
	digits := leadingDigits(text)
	rest := text[len(digits):]
	if digits != "" && strings.HasPrefix(rest, ",") {
		return strings.HasPrefix(rest[1+len(leadingDigits(rest[1:])):], "]")
	}
	return len(digits) == 10 && strings.HasPrefix(rest, ".") || strings.HasPrefix(text, "repeated ")
}
