package joblog

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/lazy"
	"github.com/reachwire/reachwire/internal/textline"
)

// A line is one process's part of a line of the log, split at the phrase that was found.
type line struct {
	// head comes before the phrase, and tail after it. text runs from the phrase to the end.
	head, text, tail string
	// start and end are its place in the chunk, and bodyStart is where its header ends.
	chunk                 string
	start, bodyStart, end int
	// program printed it. mark is set if it did so as an error.
	program *program
	mark    *mark
	// failure is the surest word of failure on it, and firstFailure the place of the first.
	failure      failureWord
	firstFailure int
}

func (m *line) splitAt(at, length int) {
	m.head, m.text, m.tail = m.chunk[m.start:at], m.chunk[at:m.end], m.chunk[at+length:m.end]
}

func (m *line) whole() string { return m.chunk[m.start:m.end] }

func (m *line) body() string { return m.chunk[m.bodyStart:m.end] }

// following returns the start of what comes after the line, as far as it has been read.
func (m *line) following() string { return m.chunk[m.end:min(len(m.chunk), m.end+512)] }

var (
	levelHeader = lazy.Regexp(`UCX +[A-Z]+ |NCCL (INFO|WARN) |<warn> |\(pid \d+\): `)
	placeHeader = lazy.Regexp(`\.(c|h|cc|cpp|cu|inl):(\w+:)?\d+(:\w+\]|[\]:])? `)
)

// withoutHeader returns the words of a line, for a quotation.
func withoutHeader(text string) string {
	at := levelHeader().FindStringIndex(text)
	if at == nil {
		at = placeHeader().FindStringIndex(text)
	}
	// A place late in a line is part of the message.
	if at != nil && at[1] < len(text) && !strings.Contains(text[:at[0]], "Error") && !strings.Contains(text[:at[0]], "fail") {
		return text[at[1]:]
	}
	_, text = textline.CutPrefixes(textline.Clean(text))
	if label, rest, ok := textline.CutLabel(text); ok && label.Rank != "" {
		_, text = textline.CutPrefixes(rest)
	}
	return text
}

func leadingDigits(text string) string {
	i := 0
	for i < len(text) && text[i] >= '0' && text[i] <= '9' {
		i++
	}
	return text[:i]
}

// process returns who printed the message: the host, and host:pid where the line has both.
func (m *line) process() (host, process string) {
	// UCX and Open MPI write [host:pid...] or [host][[job],rank], and NCCL host:pid:tid [gpu]. The last one counts.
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
		if len(inside) > 2 && (inside[1] == ']' || inside[2] == ']') && inside[0] <= '9' && from > 0 {
			inside = head[strings.LastIndexAny(head[:from-1], " >")+1:]
			inside = strings.TrimPrefix(inside, ":")
		}
		name := leadingName(inside)
		if strings.HasPrefix(inside[len(name):], "][[") {
			host = name
		} else if len(name) < len(inside) && inside[len(name)] == ':' && len(name) != len(leadingDigits(name)) && !isSourceFile(name) {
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

func isSourceFile(name string) bool {
	if len(name) == 0 || name[len(name)-1] <= '9' {
		return false
	}
	switch name[max(0, strings.LastIndexByte(name, '.')):] {
	case ".c", ".h", ".inl", ".cc", ".cpp", ".hpp", ".cu", ".cuh", ".py":
		return true
	}
	return false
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

// hostOfPrefix names the host by what kubectl, Ray, syslog or pdsh put before a line that has no name of its own.
func hostOfPrefix(head string) string {
	for _, key := range []string{"[pod/", ", ip="} {
		if _, rest, ok := strings.Cut(head, key); ok {
			return leadingName(rest)
		}
	}
	if before, _, ok := strings.Cut(head, " kernel: "); ok {
		return leadingName(before[strings.LastIndexByte(before, ' ')+1:])
	}
	// A label of letters alone is more likely a word such as "Error:", and one with an underscore a class or a function.
	label, _, ok := textline.CutLabel(head)
	if ok && strings.ContainsAny(label.Host, "0123456789-") && !strings.Contains(label.Host, "_") && !isSourceFile(label.Host) && label.Host != "mlx5" {
		return label.Host
	}
	return ""
}

// routine reports whether UCX printed the message at a level where failed tries are normal.
func (m *line) routine() bool {
	if m.mark != nil {
		return false
	}
	at := findByRareByte(m.head, 0, "UCX ", 2)
	level := strings.TrimPrefix(m.head[min(at+len("UCX "), len(m.head)):], " ")
	switch firstWord(level) {
	case "DEBUG", "TRACE", "REQ", "DATA", "ASYNC", "FUNC", "POLL":
		return true
	}
	return false
}

// isBare reports whether the phrase is among the first words of a line that has no header of its own.
func (m *line) isBare() bool {
	const mostWords = 7
	_, head := textline.CutPrefixes(m.head)
	if label, rest, ok := textline.CutLabel(head); ok && label.Rank != "" {
		head = rest
	}
	return m.mark == nil && !m.isQuiet() && len(strings.Fields(head)) <= mostWords && !strings.Contains(head, "] ")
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

// findByRareByte is strings.Index at the speed of IndexByte. It returns len(text) for no match.
func findByRareByte(text string, from int, word string, rare int) int {
	for from += rare; from < len(text); from++ {
		i := strings.IndexByte(text[from:], word[rare])
		if i < 0 {
			break
		}
		if from += i; strings.HasPrefix(text[from-rare:], word) {
			return from - rare
		}
	}
	return len(text)
}

func containsAny(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// devicePrefixes begin the names that drivers and udev give to RDMA devices.
var devicePrefixes = []string{"mlx5_", "mlx4_", "bnxt_re", "rdmap", "efa_", "roce", "ibp", "irdma", "ionic_", "hfi1_", "erdma_", "rxe"}

// deviceIn returns the first RDMA device that a text names, with its port if that follows.
func deviceIn(text string) string {
	for i := 0; i < len(text); i++ {
		name := leadingName(text[i:])
		end := i + len(name)
		if name = strings.TrimRight(name, "."); len(name) > 3 && name[len(name)-1] <= '9' &&
			slices.ContainsFunc(devicePrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			if rest, ok := strings.CutPrefix(text[end:], ":"); ok && len(leadingDigits(rest)) == 1 {
				return text[i : end+2]
			}
			return name
		}
		i = end
	}
	return ""
}

// socketAddressIn returns the first IP address of a text, or the name in NCCL's "host<port>".
func socketAddressIn(text string) string {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" ,=()[]'\"", r) }) {
		if name, port, ok := strings.Cut(word, "<"); ok && leadingDigits(port) != "" {
			name, _, _ = strings.Cut(name, "%")
			return name
		}
		word = strings.TrimRight(word, ".:")
		if strings.Count(word, ".") != 3 && strings.Count(word, ":") < 3 {
			continue
		}
		for _, spelling := range [...]string{withoutPort(word), word} {
			if _, err := netip.ParseAddr(spelling); err == nil {
				return spelling
			}
		}
	}
	return ""
}

// withoutPort takes ":PORT" and any "%ZONE" from an address as UCX prints it.
func withoutPort(text string) string {
	text = text[:max(0, strings.LastIndexByte(text, ':'))]
	text, _, _ = strings.Cut(text, "%")
	return text
}
