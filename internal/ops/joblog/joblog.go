// Package joblog explains a job's log: it finds the messages of the programs that use RDMA,
// whatever a launcher put around them, and folds their repeats into causes. It streams, in
// bounded memory.
//
// A line goes through three steps. search.go spots it by the records in the programs' files,
// tally.go counts it under its kind, and weigh.go judges each cause in the light of the others.
package joblog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"html"
	"io"
	"maps"
	"strings"
	"unsafe"

	"github.com/reachwire/reachwire/internal/opener"
	"github.com/reachwire/reachwire/internal/textline"
)

// The limits. Past them a log is still read to its end, and its errors are still counted.
const (
	// maxLine is the length at which a line is read as several.
	maxLine = 256 << 10
	// maxHosts is how many hosts are told apart, and maxPeers how many peers' addresses.
	maxHosts = 50_000
	maxPeers = 100_000
	// maxCauses is how many causes are told apart by their values. Further ones are told apart by kind.
	maxCauses = 64
)

// tidiedBytes is how much of a log is cleaned line by line before it is searched.
// That covers a paste, whose damage can lie inside the very words we look for.
const tidiedBytes = 1 << 20

// A Log gathers what one job printed. The zero Log is ready for use.
type Log struct {
	// Env holds the job's settings where the log does not print them.
	Env map[string]string

	tally
	// chunk is the text being searched, and current the line being read in it.
	chunk   string
	current line
	// timeouts and tables hold the messages that lack their later lines; tables by process.
	timeouts []timeout
	tables   map[string]table
	// lowered and matches are reused from one error to the next.
	lowered []byte
	matches []match
}

// Read reads a log to its end: in any form that package opener reads. It may be called
// for several files of one job; name says which in the report, and may be empty.
// A large plain file is read by up to three threads.
func (l *Log) Read(name string, r io.Reader) error {
	l.file, l.fileLines = name, 0
	if text, parts := splittable(r); parts > 1 {
		return l.readParts(text, parts)
	}
	content := bufio.NewReader(opener.Open(r))
	if head, _ := content.Peek(len(elfMagic)); string(head) == elfMagic {
		return errors.New("it is not text but a program or a core dump")
	}
	defer l.settleTimeouts(0)
	return l.read(content, tidiedBytes)
}

// read reads plain text, and tidies so many bytes at its start.
func (l *Log) read(r io.Reader, tidied int) (err error) {
	buffer := make([]byte, maxLine)
	held, total := 0, 0
	for err == nil {
		var n int
		n, err = fill(r, buffer[held:])
		held += n
		end := held
		if i := bytes.LastIndexByte(buffer[:held], '\n'); err == nil && i >= 0 {
			end = i + 1
		}
		// A copy would double the time. Whatever outlives the chunk is cloned.
		l.chunk = unsafe.String(&buffer[0], end)
		total += end
		// In a file that has line feeds, a lone CR redraws a progress bar and is not counted as a line.
		if err != nil && total == end && !strings.Contains(l.chunk, "\n") {
			l.chunk = strings.ReplaceAll(l.chunk, "\r", "\n")
		}
		if total <= tidied {
			l.chunk = tidy(l.chunk)
		}
		l.search(signs())
		l.detachTimeouts()
		lines := strings.Count(l.chunk, "\n")
		if err != nil && end > 0 && !strings.HasSuffix(l.chunk, "\n") {
			lines++
		}
		l.fileLines, l.lines = l.fileLines+lines, l.lines+lines
		held = copy(buffer, buffer[end:held])
	}
	if !errors.Is(err, io.EOF) {
		return fmt.Errorf("after line %d: %w", l.fileLines, err)
	}
	return nil
}

// fill is io.ReadFull that keeps the end of a file apart from the end of a cut gzip stream.
func fill(r io.Reader, buffer []byte) (n int, err error) {
	for n < len(buffer) && err == nil {
		var more int
		more, err = r.Read(buffer[n:])
		n += more
	}
	return n, err
}

const elfMagic = "\x7fELF"

var markup = strings.NewReplacer(`\_`, "_", `\*`, "*", `\[`, "[", `\]`, "]", `\<`, "<", `\>`, ">", `\|`, "|", "**", "", "`", "", `\u003c`, "<", `\u003e`, ">")

// tidy cleans each line and keeps their number.
func tidy(text string) string {
	var tidied strings.Builder
	tidied.Grow(len(text))
	for line := range strings.Lines(text) {
		line, ended := strings.CutSuffix(line, "\n")
		for i, part := range strings.Split(strings.TrimRight(line, "\r"), "\r") {
			if i > 0 {
				tidied.WriteByte('\r')
			}
			if strings.ContainsAny(part, "&\\*`") {
				part = markup.Replace(html.UnescapeString(part))
			}
			writeWords(&tidied, textline.Clean(part))
		}
		if ended {
			tidied.WriteByte('\n')
		}
	}
	return tidied.String()
}

// writeWords writes a clean line with one space between its words.
func writeWords(to *strings.Builder, line string) {
	line = strings.Trim(line, " ")
	for gap := strings.Index(line, "  "); gap >= 0; gap = strings.Index(line, "  ") {
		to.WriteString(line[:gap+1])
		line = strings.TrimLeft(line[gap:], " ")
	}
	to.WriteString(line)
}

// settings returns the job's settings: those that the log shows alike for all ranks, and Env over them.
func (l *Log) settings() map[string]string {
	settings := map[string]string{}
	maps.Copy(settings, l.logged)
	maps.DeleteFunc(settings, func(name, _ string) bool { return l.varying[name] })
	maps.Copy(settings, l.Env)
	return settings
}
