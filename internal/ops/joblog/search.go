package joblog

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/textline"
)

// A rule reads the messages that hold its phrase, and reports whether this is one.
// A rule without a reader marks an error that no other rule may explain.
type rule struct {
	phrase string
	read   func(*Log, *message) bool
}

// A message is one process's part of a line, split at the phrase that was found.
type message struct {
	// head comes before the phrase, and tail after it.
	head, tail string
	// start and end are its place in the chunk.
	start, end int
	// text runs from the phrase to the end.
	text string
}

const (
	// longestMessage bounds a message on each side of its phrase, so that a line that never ends is not searched again and again.
	longestMessage = 2048
	// lookahead is how far the later lines of a message, such as a table's rows, are looked for. They have no landmark of their own.
	lookahead = 4096
)

// search reads the messages of the chunk. Unless it is thorough, it skims from landmark to landmark.
func (l *Log) search(thorough bool) {
	text, skim := l.chunk, skimmer{text: l.chunk}
	l.line = message{}
	if thorough {
		l.searchClosely(phrases(), 0, len(text))
		return
	}
	for at := 0; at < len(text); {
		from, inside := at, at
		if !l.isWaiting() || at > l.line.end+lookahead {
			if inside = skim.next(at); inside == len(text) {
				return
			}
			// In UCX's own lines, all that matters comes after its name.
			if from = inside; inside != skim.ucx {
				from = lineStart(text, at, inside)
				if inside != skim.warning && isBacktrace(text, inside) {
					from = lineStart(text, at, max(at, from-lookahead))
				}
			}
		}
		at = len(text)
		if i := strings.IndexByte(text[inside:], '\n'); i >= 0 {
			at = inside + i + 1
		}
		l.searchClosely(phrases(), from, at)
	}
}

// isBacktrace reports whether a landmark is the heading that follows a fatal error, whose own line has none.
func isBacktrace(text string, inside int) bool {
	return strings.Contains(text[max(0, inside-skimStride):min(len(text), inside+len(backtrace))], backtrace)
}

// isWaiting reports whether some message lacks its later lines.
func (l *Log) isWaiting() bool { return len(l.failures)+len(l.interNode) > 0 }

// searchClosely looks for the phrases of an index in a part of the chunk that ends with a line.
func (l *Log) searchClosely(x *index, from, to int) {
	text, m := l.chunk[:to], &l.line
	// alarm is the place of an error on the current line that no rule has taken yet, or -1.
	alarm := -1
	for i := x.next(text, from); i < len(text); i = x.next(text, i+stride) {
		for _, c := range x.candidates[x.slots[hashAt(text, i)]] {
			at := i - c.offset
			if at < 0 || !strings.HasPrefix(text[at:], c.rule.phrase) {
				continue
			}
			if at >= m.end {
				l.addUnexplained(alarm)
				alarm = -1
				m.start, m.end = bounds(text, m.end, at)
			}
			if at < m.start || at+len(c.rule.phrase) > m.end {
				continue
			}
			if c.rule.read == nil {
				if alarm < 0 {
					alarm = at
				}
				continue
			}
			m.head, m.text, m.tail = text[m.start:at], text[at:m.end], text[at+len(c.rule.phrase):m.end]
			if c.rule.read(l, m) {
				alarm, i, m.start = -1, max(i, m.end-stride), m.end
				break
			}
		}
	}
	l.addUnexplained(alarm)
}

func (l *Log) addUnexplained(at int) {
	if at < 0 {
		return
	}
	m := &l.line
	m.head = l.chunk[m.start:at]
	e := event{kind: unexplained, quote: l.chunk[at:m.end]}
	switch e.quote[0] {
	case 'F', 'A':
		// Other programs print these words too.
		if !endsWithSourceLine(m.head) {
			return
		}
		e.kind = aborted
	case 'U':
		if strings.HasPrefix(strings.TrimLeft(e.quote[len("UCX"):], " "), "FATAL") {
			e.kind = aborted
		}
	}
	l.add(m, e)
}

// endsWithSourceLine reports whether a text ends as the head of UCX's fatal errors does: "wireup.c:1384 ".
func endsWithSourceLine(head string) bool {
	head = strings.TrimRight(head, " ")
	file := strings.TrimRight(head, "0123456789")
	return file != head && slices.ContainsFunc([]string{".c:", ".h:", ".inl:", ".cc:"}, func(end string) bool { return strings.HasSuffix(file, end) })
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
func bounds(text string, floor, at int) (start, end int) {
	start, end = lineStart(text, floor, at), min(len(text), at+longestMessage)
	for _, stop := range [...]byte{'\n', '\r', 0x1b} {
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

func leadingDigits(text string) string {
	i := 0
	for i < len(text) && text[i] >= '0' && text[i] <= '9' {
		i++
	}
	return text[:i]
}

// process returns who printed the message: the host, and host:pid where the line has both.
func (m *message) process() (host, process string) {
	// UCX and Open MPI write [host:pid...], and NCCL host:pid:tid [gpu]. The last one counts.
	for head, from := m.head, 0; ; from++ {
		i := strings.IndexByte(head[from:], '[')
		if i < 0 {
			break
		}
		from += i
		inside := head[from+1:]
		if len(inside) > 10 && inside[10] == '.' && inside[0] == '1' && inside[1] >= '5' && inside[1] <= '9' {
			continue // the time
		}
		if len(inside) > 2 && (inside[1] == ']' || inside[2] == ']') && from > 0 {
			inside = head[strings.LastIndexAny(head[:from-1], " >")+1:]
			inside = strings.TrimPrefix(inside, ":")
		}
		name := leadingName(inside)
		if len(name) < len(inside) && inside[len(name)] == ':' && len(name) != len(leadingDigits(name)) {
			if pid := leadingDigits(inside[len(name)+1:]); pid != "" {
				host, process = name, inside[:len(name)+1+len(pid)]
			}
		}
	}
	if host == "" {
		host = hostOfPrefix(m.head)
	}
	return host, process
}

func leadingName(text string) string {
	const longest = 253
	i := 0
	for i < len(text) && i < longest && nameBytes[text[i]] {
		i++
	}
	return text[:i]
}

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"

var nameBytes = byteSet(nameCharacters)

func byteSet(members string) (set [256]bool) {
	for _, b := range []byte(members) {
		set[b] = true
	}
	return set
}

// hostOfPrefix names the host by what kubectl, Ray or pdsh put before a line that has no name of its own.
func hostOfPrefix(head string) string {
	for _, key := range []string{"[pod/", ", ip="} {
		if _, rest, ok := strings.Cut(head, key); ok {
			return leadingName(rest)
		}
	}
	// A label of letters alone is more likely a word such as "Error:".
	if label, _, ok := textline.CutLabel(head); ok && strings.ContainsAny(label.Host, "0123456789") {
		return label.Host
	}
	return ""
}

// routine reports whether UCX printed the message at a level where failed tries are normal.
func (m *message) routine() bool {
	at := findByRareByte(m.head, 0, "UCX ", 2)
	level := strings.TrimPrefix(m.head[min(at+len("UCX "), len(m.head)):], " ")
	return strings.HasPrefix(level, "DEBUG") || strings.HasPrefix(level, "TRACE")
}

// field returns the value after key, which ends at a space, a comma or a bracket.
func field(text, key string) string {
	_, rest, _ := strings.Cut(text, key)
	return firstWord(rest)
}

var endsWord = byteSet(" \t,)]<\"")

func firstWord(text string) string {
	for i := range len(text) {
		if endsWord[text[i]] {
			return text[:i]
		}
	}
	return text
}
