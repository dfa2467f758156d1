package source

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/reachwire/reachwire/host"
)

// The limits on a fleet's input. A line is bounded by [host.MaxSnapshotBytes].
const (
	// MaxFleetEntries bounds the files, and the hosts, of all sources together.
	MaxFleetEntries = 250_000
	// MaxFolderDepth bounds folders inside a SOURCE.
	MaxFolderDepth = 16
	// MaxBrokenLines bounds the lines of one stream that are not snapshots.
	MaxBrokenLines = 100_000
	// MaxUnfinishedBytes bounds the snapshots that have begun on one line and not yet ended on another,
	// and how much of a line that is too long is skipped.
	MaxUnfinishedBytes = 256 << 20
)

// An Entry is one host of a fleet, or a part of the input that should have been one.
type Entry struct {
	// Loaded has a nil Host if Err is set. Its Origin is Source, with ":LINE" in a
	// stream. Its Label falls back on the name in the line's prefix.
	Loaded
	// Source is the file or folder, or "standard input". Line is 0 outside a stream.
	Source string
	Line   int
	// Alias is the name in the line's prefix, if it has one.
	Alias string
	// Err starts with Origin.
	Err error
}

// A Fleet reads many hosts. The zero value has no standard input.
type Fleet struct {
	Stdin io.Reader
	// Progress is told, after each entry, how many bytes of the files have been
	// read. total is 0 if it is not known, as with a pipe.
	Progress func(done, total int64)
}

// Read hands visit each host of the sources, in their order, on the caller's
// goroutine. A source is a HOST, a glob, a folder of sources, or a stream of
// snapshots, perhaps compressed and with the prefixes of srun -l, pdsh, clush
// or kubectl logs --prefix. Hosts are decoded in parallel, and few at a time.
//
// What is broken becomes an Entry with Err, and the reading goes on. Read itself
// fails on a source that does not exist, past MaxFleetEntries, or if visit does.
func (f Fleet) Read(sources []string, visit func(Entry) error) error {
	inputs, total, err := expand(sources)
	if err != nil {
		return err
	}
	workers := runtime.GOMAXPROCS(0)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	p := &pipeline{
		ctx: ctx, stdin: f.Stdin, room: semaphore.NewWeighted(host.MaxSnapshotBytes),
		ordered: make(chan *job, 32*workers), pending: make(chan *job, 32*workers),
	}
	for range workers {
		go p.work()
	}
	go p.produce(inputs)

	entries := 0
	for j := range p.ordered {
		j.finished.Wait()
		p.room.Release(j.weight)
		for _, entry := range j.entries {
			if entries++; entries > MaxFleetEntries {
				return fmt.Errorf("%s: the input has more than the limit of %d hosts", entry.Origin, MaxFleetEntries)
			}
			if err := visit(entry); err != nil {
				return err
			}
		}
		if f.Progress != nil {
			f.Progress(j.position, total)
		}
	}
	return nil
}

// A job is a piece of input on its way to becoming entries.
type job struct {
	decode           func() []Entry
	entries          []Entry
	finished         sync.WaitGroup
	weight, position int64
}

// A pipeline has one producer, which cuts the input into jobs, and several workers.
type pipeline struct {
	ctx              context.Context
	stdin            io.Reader
	ordered, pending chan *job
	// room bounds the bytes of the jobs that have not been visited yet.
	room *semaphore.Weighted
	// position counts the bytes of the files, as they are on disk, that the producer has read.
	position int64
}

func (p *pipeline) produce(inputs []input) {
	defer close(p.ordered)
	defer close(p.pending)
	var streams streamOpener
	for _, in := range inputs {
		if p.ctx.Err() != nil {
			return
		}
		start := p.position
		switch {
		case in.err != nil:
			p.fail(in.path, 0, in.err)
		case in.whole:
			p.submit(in.size, in.load)
		default:
			streams.read(p, in)
		}
		p.position = max(p.position, start+in.size)
	}
}

func (p *pipeline) work() {
	for j := range p.pending {
		if p.ctx.Err() == nil {
			j.entries = j.decode()
		}
		j.decode = nil
		j.finished.Done()
	}
}

// submit queues a job that holds size bytes, once there is room for it.
func (p *pipeline) submit(size int64, decode func() []Entry) {
	j := &job{decode: decode, weight: min(size, host.MaxSnapshotBytes), position: p.position}
	if p.room.Acquire(p.ctx, j.weight) != nil {
		return
	}
	j.finished.Add(1)
	select {
	case p.ordered <- j:
		p.pending <- j
	case <-p.ctx.Done():
	}
}

func (p *pipeline) fail(source string, line int, err error) {
	p.submit(0, func() []Entry { return []Entry{newEntry(source, line, "", nil, err)} })
}

func newEntry(source string, line int, name string, h *host.Host, err error) Entry {
	e := Entry{Source: source, Line: line, Alias: name, Loaded: Loaded{Origin: source}}
	if line > 0 {
		e.Origin = fmt.Sprintf("%s:%d", source, line)
	}
	if e.Label = name; name == "" {
		e.Label = e.Origin
	}
	if err != nil {
		e.Err = fmt.Errorf("%s: %w", e.Origin, err)
	} else {
		e.Host, e.Label = h, label(h, e.Label)
	}
	return e
}

// wholeEntry wraps the result of [Load], whose errors already name the source.
func wholeEntry(source string, loaded Loaded, err error) Entry {
	if err != nil {
		loaded = Loaded{Label: source, Origin: source}
	}
	return Entry{Loaded: loaded, Source: source, Err: err}
}
