package source

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding/unicode"

	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/internal/read/paste"
)

// headBytes is how much of a file tells its kind.
const headBytes = 1 << 20

type kind int

const (
	toolsOutput kind = iota
	archive
	// snapshotAmidOutput is one snapshot, and tools' output that adds to it.
	snapshotAmidOutput
	oneSnapshot
	manySnapshots
	brokenSnapshot
)

var (
	snapshotOpening = []byte(`{"reachwire":`)
	formatKey       = []byte(`"reachwire"`)
	formatValue     = regexp.MustCompile(`^\s*:\s*\d`)
)

func kindOf(head []byte) kind {
	if len(head) > 262 && string(head[257:262]) == "ustar" && bytes.IndexByte(head, 0) >= 0 {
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
	var opener streamOpener
	_, head, err := opener.open(file, new(int64))
	if err != nil {
		return brokenSnapshot
	}
	return kindOf(head)
}

// A streamOpener keeps its buffers from one file to the next.
type streamOpener struct {
	raw, unpacked *bufio.Reader
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// sticky repeats a reader's error, which a bufio.Reader reports only once.
func sticky(r io.Reader, count func(int) error) io.Reader {
	var failure error
	return readerFunc(func(p []byte) (n int, _ error) {
		if failure == nil {
			n, failure = r.Read(p)
			if err := count(n); err != nil {
				failure = err
			}
		}
		return n, failure
	})
}

// open returns file's content, unpacked and in UTF-8, and its first bytes. It adds what it reads to position.
func (o *streamOpener) open(file io.Reader, position *int64) (content *bufio.Reader, head []byte, err error) {
	if o.raw == nil {
		o.raw, o.unpacked = bufio.NewReaderSize(nil, headBytes), bufio.NewReaderSize(nil, headBytes)
	}
	start := *position
	o.raw.Reset(sticky(file, func(n int) error { *position += int64(n); return nil }))
	content = o.raw
	var unpacker io.Reader
	switch magic, _ := content.Peek(6); {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		unpacker, err = gzip.NewReader(content)
	case bytes.HasPrefix(magic, []byte("\xfd7zXZ\x00")):
		unpacker, err = xz.NewReader(content)
	}
	if err != nil {
		return nil, nil, describeCut(err)
	}
	if unpacker != nil {
		var unpacked int64
		content = o.unpacked
		content.Reset(sticky(unpacker, func(n int) error {
			if unpacked += int64(n); unpacked > FreeStreamBytes && unpacked > (*position-start-int64(o.raw.Buffered()))*MaxStreamExpansion {
				return fmt.Errorf("it unpacks to more than the limit of %d times its size", MaxStreamExpansion)
			}
			return nil
		}))
	}
	content = asUTF8(content)
	if head, err = content.Peek(headBytes); len(head) > 0 || errors.Is(err, io.EOF) {
		return content, head, nil
	}
	return nil, nil, describeCut(withoutPath(err))
}

func describeCut(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errors.New("the compressed data is cut short")
	}
	return err
}

// asUTF8 converts the UTF-16 that PowerShell's redirection writes.
func asUTF8(content *bufio.Reader) *bufio.Reader {
	order := unicode.LittleEndian
	switch b, _ := content.Peek(4); {
	case len(b) < 4:
		return content
	case b[0] == 0xfe && b[1] == 0xff, b[0] == 0 && b[1] != 0 && b[2] == 0 && b[3] != 0:
		order = unicode.BigEndian
	case b[0] == 0xff && b[1] == 0xfe, b[0] != 0 && b[1] == 0 && b[2] != 0 && b[3] == 0:
	default:
		return content
	}
	return bufio.NewReaderSize(unicode.UTF16(order, unicode.UseBOM).NewDecoder().Reader(content), headBytes)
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
