package joblog

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"runtime"
	"sync"
	"unicode/utf8"
)

const (
	// smallestPart is the least that is worth a thread.
	smallestPart = 16 << 20
	// maxParts bounds the memory, since each part counts on its own.
	maxParts = 3
	// lookahead is how far past a part the later lines of a message, such as a table's rows, are looked for.
	lookahead = 16 << 10
)

// A file is a reader whose parts can be read side by side.
type file interface {
	io.ReaderAt
	io.Seeker
	Stat() (fs.FileInfo, error)
}

// splittable returns the rest of a reader if it is a large file of plain text, and how many parts to make of it.
func splittable(r io.Reader) (*io.SectionReader, int) {
	f, ok := r.(file)
	if !ok {
		return nil, 1
	}
	info, statErr := f.Stat()
	at, seekErr := f.Seek(0, io.SeekCurrent)
	if statErr != nil || seekErr != nil || !info.Mode().IsRegular() {
		return nil, 1
	}
	rest := io.NewSectionReader(f, at, info.Size()-at)
	var head [16]byte
	if _, err := rest.ReadAt(head[:], 0); err != nil || !utf8.Valid(head[:]) || bytes.IndexByte(head[:], 0) >= 0 {
		return nil, 1
	}
	return rest, int(min(rest.Size()/smallestPart, maxParts, int64(runtime.GOMAXPROCS(0))))
}

// readParts reads a text as so many parts at once, and joins what they found in their order.
func (l *Log) readParts(text *io.SectionReader, count int) error {
	starts := make([]int64, count+1)
	for i := 1; i < count; i++ {
		starts[i] = nextLine(text, text.Size()/int64(count)*int64(i))
	}
	starts[count] = text.Size()
	parts, errs := []*Log{l}, make([]error, count)
	var readers sync.WaitGroup
	for i := range count {
		part, tidied := l, tidiedBytes
		if i > 0 {
			part, tidied = &Log{tally: tally{file: l.file}}, 0
			parts = append(parts, part)
		}
		readers.Go(func() {
			errs[i] = part.read(io.NewSectionReader(text, starts[i], starts[i+1]-starts[i]), tidied)
			part.finishMessages(io.NewSectionReader(text, starts[i+1], maxLine))
		})
	}
	readers.Wait()
	for _, part := range parts[1:] {
		l.merge(&part.tally)
		*part = Log{}
	}
	return cmp.Or(errs...)
}

// nextLine returns where the first line after a place begins, or that place if it is in a line without end.
func nextLine(text io.ReaderAt, at int64) int64 {
	window := make([]byte, maxLine)
	n, _ := text.ReadAt(window, at) // the part's reader meets the same error
	return at + int64(bytes.IndexByte(window[:n], '\n')+1)
}

// finishMessages looks past the end of a part for the later lines of the messages that it began.
func (l *Log) finishMessages(next io.Reader) {
	if len(l.timeouts)+len(l.tables) > 0 {
		window := make([]byte, lookahead)
		if n, err := fill(next, window); err == nil || errors.Is(err, io.EOF) {
			l.chunk = string(window[:bytes.LastIndexByte(window[:n], '\n')+1])
			l.search(laterSigns())
		}
	}
	l.settleTimeouts(0)
}

// merge adds what a later part of the same file found.
func (t *tally) merge(later *tally) {
	hosts, devices := t.hosts.renumber(&later.hosts, maxHosts), t.devices.renumber(&later.devices, maxNames)
	renumbered := func(w witness) witness { return witness{int32(hosts[w.host]), uint16(devices[w.device]), w.stack} }
	for _, from := range later.causes {
		c, detail := t.findCause(from.kind, from.program.stack, from.detail)
		if c == nil {
			c = &cause{kind: from.kind, program: from.program, detail: detail, quote: from.quote, file: from.file, line: t.fileLines + from.line}
			t.causes = append(t.causes, c)
		}
		c.count += from.count
		c.hosts.addAll(from.hosts, hosts)
		c.devices.addAll(from.devices, devices)
		if c.peer == "" && from.peer != "" {
			c.peer, c.witness = from.peer, renumbered(from.witness)
		}
	}
	for _, from := range later.blames {
		for i, w := range from.witnesses() {
			times := 0
			if i == 0 {
				times = later.errorsAt(from.address)
			}
			if b, _ := t.blame(from.address, renumbered(w), times); b != nil && b.source == "" {
				b.source = from.source
			}
		}
	}
	for name, value := range later.logged {
		if t.logSetting(name, value); later.varying[name] {
			t.varying[name] = true
		}
	}
	for address, host := range later.owners {
		t.noteOwner(address, host)
	}
	for _, s := range later.working {
		t.connect(s, later.connected, later.lanes)
	}
	t.version, t.ncclVersion = cmp.Or(t.version, later.version), cmp.Or(t.ncclVersion, later.ncclVersion)
	t.lines, t.fileLines = t.lines+later.lines, t.fileLines+later.lines
}

// renumber returns, for each number of other, the number that its name has in n.
func (n *names) renumber(other *names, limit int) []int {
	numbers := make([]int, 1+len(other.list))
	for i, name := range other.list {
		numbers[1+i] = n.number(name, limit)
	}
	return numbers
}
