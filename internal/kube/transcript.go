package kube

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/reachwire/reachwire/internal/opener"
)

var (
	// Prompts, kubectl's warnings and Markdown fences, none of which JSON or YAML has at the left margin.
	noiseLine = regexp.MustCompile("^([$%] |[$%]\\s*$|PS [^>]*>|(\\([^)]*\\) )?\\[?[\\w.-]+@[\\w.-]+[^\"]*[$#%](\\s|$)|Warning: |[WI]\\d{4} \\d\\d:|```)")
	errorLine = regexp.MustCompile(`^(error: |Error from server|Unable to connect to the server|The connection to the server)`)
	dataLine  = regexp.MustCompile(`^\s*([\[{"&!?]|-(--|\s)|%YAML|\$\{|'?[a-z][\w.-]*'? *:(\s|$))`)
)

// maxTitleLines is how many lines of prose may stand above the data.
const maxTitleLines = 1000

// A transcript yields UTF-8 in which the lines that a terminal or a ticket put
// around the data are empty, so that line numbers stay true.
type transcript struct {
	input          *bufio.Reader
	pending        []byte
	err            error
	size           int64
	titleLines     int
	midLine, blank bool
	inData         bool
}

func newTranscript(input io.Reader) *transcript {
	text := bufio.NewReaderSize(opener.Open(input), chunkBytes)
	t := &transcript{input: text}
	start, err := text.Peek(sniffBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		t.err = err
	}
	if bytes.Count(start, []byte{'\r'}) > 1 && countLines(start) == 0 {
		t.input = bufio.NewReaderSize(transform.NewReader(text, runes.Map(returnToNewline)), chunkBytes)
	}
	return t
}

func returnToNewline(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
}

func (t *transcript) Read(into []byte) (int, error) {
	filled := 0
	for filled < len(into) && (len(t.pending) > 0 || t.err == nil) {
		if len(t.pending) == 0 {
			t.advance()
		}
		n := copy(into[filled:], t.pending)
		t.pending = t.pending[n:]
		filled += n
	}
	if filled > 0 {
		return filled, nil
	}
	return 0, t.err
}

// advance reads a line, or as much of a long one as the buffer holds.
func (t *transcript) advance() {
	piece, err := t.input.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		t.err = err
	}
	if t.size += int64(len(piece)); t.size > MaxInputBytes {
		t.err = fmt.Errorf("larger than %d GiB", MaxInputBytes>>30)
	}
	if len(piece) == 0 {
		return
	}
	if !t.midLine {
		t.blank = t.isNoise(piece)
	}
	t.midLine = piece[len(piece)-1] != '\n'
	switch {
	case !t.blank:
		t.pending = piece
	case t.midLine && t.err == nil:
		t.err = errors.New("this is neither JSON nor YAML")
	case t.err == nil:
		t.pending = piece[len(piece)-1:]
	}
}

func (t *transcript) isNoise(line []byte) bool {
	if t.inData && line[0] <= ' ' {
		return false
	}
	start := line[:min(len(line), 256)]
	switch {
	case errorLine.Match(start):
		t.err = fmt.Errorf("kubectl failed when this was saved: %s", bytes.TrimSpace(start))
		return true
	case noiseLine.Match(start):
		return true
	case t.inData || dataLine.Match(start):
		t.inData = true
		return false
	}
	if trimmed := bytes.TrimSpace(start); len(trimmed) > 0 && trimmed[0] != '#' {
		if t.titleLines++; t.titleLines > maxTitleLines {
			t.err = errors.New("this is neither JSON nor YAML; use 'kubectl get -o json'")
		}
	}
	return true
}
