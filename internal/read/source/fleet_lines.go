package source

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// A splitter cuts a stream into snapshots. Most have a line each, but srun -l
// breaks long lines into labelled pieces and mixes those of its tasks, and jq indents.
type splitter struct {
	*pipeline
	source       string
	line, broken int
	// unfinished holds, by prefix, the snapshots that wait for more lines.
	unfinished      map[string]*document
	unfinishedBytes int
	// mute holds, by prefix, a line that had nothing else. It is nil for a prefix that has said more.
	mute map[string]*document
	// begun is set from the first snapshot on, and underRule after a line of dashes.
	begun, underRule bool
}

type document struct {
	line     int
	name     string
	text     []byte
	indented bool
	// depth, quoted and escaped say where in the JSON text ends.
	depth           int
	quoted, escaped bool
}

// add appends text, and reports whether the outermost brace has closed.
func (d *document) add(text []byte) bool {
	d.text = append(d.text, text...)
	for _, c := range text {
		switch {
		case d.escaped:
			d.escaped = false
		case c == '\\':
			d.escaped = true
		case c == '"':
			d.quoted = !d.quoted
		case !d.quoted && c == '{':
			d.depth++
		case !d.quoted && c == '}':
			d.depth--
		}
	}
	return d.depth <= 0
}

func (s *splitter) split(content *bufio.Reader) {
	s.unfinished, s.mute = map[string]*document{}, map[string]*document{}
	var err error
	for err == nil && s.ctx.Err() == nil {
		var line []byte
		s.line++
		if line, err = readLine(content); errors.Is(err, errLongLine) {
			s.reject("", err)
			err = nil
		} else if err == nil || errors.Is(err, io.EOF) {
			s.take(bytes.TrimRight(bytes.TrimPrefix(line, []byte("\ufeff")), "\r\n"))
		}
		if s.broken > MaxBrokenLines {
			err = fmt.Errorf("more than the limit of %d lines are not snapshots; the rest was not read", MaxBrokenLines)
		} else if s.unfinishedBytes > MaxUnfinishedBytes {
			err = fmt.Errorf("unfinished snapshots take more than the limit of %d MiB; the rest was not read", MaxUnfinishedBytes>>20)
		}
	}
	byLine := func(a, b *document) int { return cmp.Compare(a.line, b.line) }
	for _, d := range slices.SortedFunc(maps.Values(s.unfinished), byLine) {
		s.decode(d)
	}
	maps.DeleteFunc(s.mute, func(_ string, d *document) bool { return d == nil })
	for _, d := range slices.SortedFunc(maps.Values(s.mute), byLine) {
		entry := newEntry(s.source, d.line, d.name, nil, errors.New("the line ends after its prefix"))
		s.submit(0, func() []Entry { return []Entry{entry} })
	}
	if err != nil && !errors.Is(err, io.EOF) {
		s.fail(s.source, s.line, withoutPath(err))
	}
}

var errLongLine = fmt.Errorf("the line is longer than the limit of %d MiB", host.MaxSnapshotBytes>>20)

// readLine returns a line that is valid until the next read.
func readLine(content *bufio.Reader) ([]byte, error) {
	line, err := content.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return line, err
	}
	long := slices.Clone(line)
	for read := len(line); errors.Is(err, bufio.ErrBufferFull); read += len(line) {
		if read > MaxUnfinishedBytes {
			return nil, fmt.Errorf("%s; the rest was not read", errLongLine.Error())
		}
		if line, err = content.ReadSlice('\n'); len(long) <= host.MaxSnapshotBytes {
			long = append(long, line...)
		}
	}
	if len(long) > host.MaxSnapshotBytes && (err == nil || errors.Is(err, io.EOF)) {
		return nil, errLongLine
	}
	return long, err
}

var (
	// linePrefix matches " 12: " of srun, "gpu01: " of pdsh and clush, and "[pod/NAME/CONTAINER] " of kubectl.
	linePrefix = regexp.MustCompile(`^(?:\s*(?:P\d+ +)?\d+:(?: |$)|\s*([\w.@-]+):(?: |$)|\[pod/([^/\]]+)/[^\]]*\] ?)`)
	// chatter matches what a terminal, a mail, clush -b or jq -s puts around output.
	chatter = regexp.MustCompile("^\\s*(?:$|[$#%>] |#|```|[-=]{3,}\\s*$|[\\[\\]]\\s*$|\\[?[\\w.-]+@[\\w.-]+[^$#]*[$#](?: |$)|PS .*>|[$%]$|Warning: Permanently added)")
	// trouble matches what is no mere title, even above the first snapshot.
	trouble = regexp.MustCompile(`(?i)[{}]|":|\b(error|failed|denied|refused|not found|no such|timed out|segmentation|core dumped|killed|aborted|terminated|illegal|cannot|unable|could not|panic|fatal|closed|no route)\b`)
	// launcher matches what looks like a host's prefix and is a tool's own. complaint finds the host in what it says.
	launcher  = regexp.MustCompile(`(?i)^(srun|salloc|sbatch|slurmstepd\S*|clush|pdsh(@.*)?|ssh|-?(ba)?sh|kubectl|reachwire|error|warning)$`)
	complaint = regexp.MustCompile(`^(?:error: )?([\w.-]+): (?:tasks? \d|ssh exited|exited with)`)
)

const longestPrefix = 512

func (s *splitter) take(line []byte) {
	var prefix, name string
	if len(line) > 0 && line[0] != '{' {
		if match := linePrefix.FindSubmatch(line[:min(len(line), longestPrefix)]); match != nil {
			prefix, name, line = strings.TrimSpace(string(match[0])), string(match[1])+string(match[2]), line[len(match[0]):]
		}
	}
	if launcher.MatchString(name) && !bytes.HasPrefix(line, []byte("{")) {
		if name = ""; complaint.Match(line) {
			name = string(complaint.FindSubmatch(line)[1])
		}
	}
	if _, heard := s.mute[prefix]; prefix != "" && len(s.mute) < MaxFleetEntries {
		if len(bytes.TrimSpace(line)) > 0 {
			s.mute[prefix] = nil
		} else if !heard && s.begun {
			s.mute[prefix] = &document{line: s.line, name: name}
		}
	}
	// A time stamp or a second prefix may stand before the brace.
	start := bytes.Index(line[:min(len(line), longestPrefix)], []byte(`{"reachwire"`))
	if d := s.unfinished[prefix]; d != nil {
		restarts := start >= 0 || (d.indented && string(line) == "{")
		if !restarts {
			s.unfinishedBytes += len(line)
		}
		if restarts || d.add(line) || len(d.text) > host.MaxSnapshotBytes {
			s.unfinishedBytes -= len(d.text)
			delete(s.unfinished, prefix)
			s.decode(d)
		}
		if !restarts {
			return
		}
	}
	if start < 0 || bytes.ContainsAny(line[:start], `{}"`) {
		start = len(line) - len(bytes.TrimLeft(line, " \t"))
	}
	if start < len(line) && line[start] == '{' {
		s.begin(prefix, name, line[start:])
	} else {
		s.other(prefix, name, line)
	}
}

func (s *splitter) begin(prefix, name string, text []byte) {
	s.begun, s.underRule = true, false
	d := &document{line: s.line, name: name, indented: len(bytes.TrimSpace(text)) == 1}
	// No tool cuts a line into pieces this long, so a whole one needs no counting of braces.
	const longestPiece = 4096
	if !d.indented && (prefix == "" || (len(text) > longestPiece && text[len(text)-1] == '}')) {
		d.text = slices.Clone(text)
	} else if !d.add(text) {
		s.unfinished[prefix] = d
		s.unfinishedBytes += len(text)
		return
	}
	s.decode(d)
}

// other deals with a line that is no part of a snapshot. Unless it is plainly
// harmless, it may be all that a host had to say, and is reported.
func (s *splitter) other(prefix, name string, line []byte) {
	line = line[:min(len(line), longestPrefix)]
	underRule := s.underRule
	s.underRule = bytes.HasPrefix(line, []byte("---"))
	isHeading := (underRule || !s.begun) && prefix == "" && !trouble.Match(line)
	if len(line) > 0 && !isHeading && !chatter.Match(line) {
		s.reject(name, fmt.Errorf("not a snapshot: %.60q", strings.TrimSpace(prefix+" "+string(line))))
	}
}

func (s *splitter) reject(name string, err error) {
	s.broken++
	entry := newEntry(s.source, s.line, name, nil, err)
	s.submit(0, func() []Entry { return []Entry{entry} })
}

func (s *splitter) decode(d *document) {
	source := s.source
	s.submit(int64(len(d.text)), func() []Entry {
		h, err := host.Decode(bytes.TrimSuffix(d.text, []byte(","))) // a comma follows each member of an array
		return []Entry{newEntry(source, d.line, d.name, h, err)}
	})
}
