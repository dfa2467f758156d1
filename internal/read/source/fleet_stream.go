package source

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"regexp"

	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/internal/opener"
	"github.com/reachwire/reachwire/internal/read/paste"
)

// headBytes is how much of a file tells its kind.
const headBytes = 1 << 20

type kind int

const (
	toolsOutput kind = iota
	archive
	// outputOfMany is tools' output from several hosts, as pdsh gives it.
	outputOfMany
	// snapshotAmidOutput is one snapshot, and tools' output that adds to it.
	snapshotAmidOutput
	oneSnapshot
	manySnapshots
	brokenSnapshot
)

var (
	snapshotOpening = []byte(`{"reachwire":`)
	formatKey       = []byte(`"reachwire"`)
	formatValue     = regexp.MustCompile(`^\s*:\s*"?\d`)
)

func kindOf(head []byte) kind {
	if opener.IsTar(head) {
		return archive
	}
	snapshots := 0
	for rest, found := head, true; found && snapshots < 2; {
		if _, rest, found = bytes.Cut(rest, formatKey); found && formatValue.Match(rest[:min(len(rest), 16)]) {
			snapshots++
		}
	}
	text := bytes.TrimSpace(head)
	switch {
	case snapshots == 0 && bytes.HasPrefix(snapshotOpening, text):
		return brokenSnapshot
	case snapshots == 0 && paste.HasSeveralHosts(head):
		return outputOfMany
	case snapshots == 0:
		return toolsOutput
	case snapshots > 1 || len(head) == headBytes:
		return manySnapshots
	case bytes.IndexByte(text, '\n') >= 0:
		if _, err := paste.Parse(head); err == nil {
			return snapshotAmidOutput
		}
	}
	return oneSnapshot
}

func kindOfFile(path string) kind {
	file, err := os.Open(path)
	if err != nil {
		return brokenSnapshot
	}
	defer file.Close()
	_, head, err := new(streamOpener).open(file, new(int64))
	if err != nil {
		return brokenSnapshot
	}
	return kindOf(head)
}

// A streamOpener keeps its buffer from one file to the next.
type streamOpener struct{ content *bufio.Reader }

// A countingReader adds what it reads to position.
type countingReader struct {
	io.Reader
	position *int64
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	*r.position += int64(n)
	return n, err
}

// open returns file's content and its first bytes. It adds what it reads to position.
func (o *streamOpener) open(file io.Reader, position *int64) (content *bufio.Reader, head []byte, err error) {
	if o.content == nil {
		o.content = bufio.NewReaderSize(nil, headBytes)
	}
	o.content.Reset(opener.Open(countingReader{file, position}))
	if head, err = o.content.Peek(headBytes); len(head) > 0 || errors.Is(err, io.EOF) {
		return o.content, head, nil
	}
	return nil, nil, withoutPath(err)
}

// read submits the hosts of one file.
func (o *streamOpener) read(p *pipeline, in input) {
	name, file := "standard input", p.stdin
	if in.path != Stdin {
		opened, err := os.Open(in.path)
		if err != nil {
			p.fail(in.path, 0, withoutPath(err))
			return
		}
		defer opened.Close()
		name, file = in.path, opened
	} else if file == nil {
		file = bytes.NewReader(nil)
	}
	content, head, err := o.open(file, &p.position)
	switch kind := kindOf(head); {
	case err != nil:
		p.fail(name, 0, err)
	case len(bytes.TrimSpace(head)) == 0 && len(head) < headBytes:
		p.fail(name, 0, errors.New("it is empty"))
	case kind >= oneSnapshot:
		(&splitter{pipeline: p, source: name}).split(content)
	case kind == outputOfMany:
		p.readOutputs(name, content)
	case !in.once:
		p.submit(in.size, in.load)
	default:
		result, err := capture.ReadFrom(content)
		entry := wholeEntry(name, Loaded{}, explain(name, err))
		if err == nil {
			entry = newEntry(name, 0, "", result.Host, nil)
			entry.Conflicts, entry.Ignored = result.Conflicts, result.Ignored
		}
		p.submit(0, func() []Entry { return []Entry{entry} })
	}
}
