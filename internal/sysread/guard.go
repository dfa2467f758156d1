// Package sysread reads sysfs cheaply, and survives a read that never returns.
// Reading an RDMA counter asks the adapter's firmware, and cannot be interrupted.
package sysread

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"
	"time"
)

const (
	// DefaultTimeout is how long a read may take. Once one has blocked, others get an eighth of it.
	DefaultTimeout = 2 * time.Second
	// MaxBlockedPerDir is the number of blocked reads at which the rest of a directory is given up.
	MaxBlockedPerDir = 3
	// timeoutsPerRun bounds a whole run, however many reads are slow.
	timeoutsPerRun = 15
)

// ErrBlocked is the error of a read that took too long, now or in an earlier run.
var ErrBlocked = errors.New("the read blocks")

// A Guard remembers which reads of a file tree are blocked, so that they do not pile up.
type Guard struct {
	tree    fs.FS
	timeout time.Duration

	mu sync.Mutex
	// blocked holds the files that have a read outstanding, and perDir their number.
	blocked map[string]bool
	perDir  map[string]int
}

// NewGuard returns a guard of tree.
func NewGuard(tree fs.FS, timeout time.Duration) *Guard {
	return &Guard{tree: tree, timeout: timeout, blocked: map[string]bool{}, perDir: map[string]int{}}
}

// Forget calls that of the tree, if it is a [Dir].
func (g *Guard) Forget() {
	if dir, ok := g.tree.(*Dir); ok {
		dir.Forget()
	}
}

// Blocked returns the files that have a read outstanding.
func (g *Guard) Blocked() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Sorted(maps.Keys(g.blocked))
}

// Run returns what read makes of the tree. If a file blocks, Run abandons that
// call and makes another, in which the file fails with [ErrBlocked]. So read must
// only read, one file at a time, and change nothing that it shares. This costs
// one goroutine a run, where a deadline for each file would cost one a file.
func Run[T any](g *Guard, read func(fs.FS) T) T {
	type outcome struct {
		value    T
		panicked any
	}
	timeout, giveUp := g.timeout, time.Now().Add(timeoutsPerRun*g.timeout)
	if dir, ok := g.tree.(*Dir); ok && dir.files.stale() {
		dir.Forget()
	}
	var skipped []string
	ticker := time.NewTicker(g.timeout / 16)
	defer ticker.Stop()
	for {
		v, done := &view{guard: g, skipped: skipped, giveUp: giveUp}, make(chan outcome, 1)
		go func() {
			var o outcome
			defer func() { o.panicked = recover(); done <- o }()
			o.value = read(v)
		}()
		for !v.abandonAfter(timeout) {
			select {
			case o := <-done:
				if o.panicked != nil {
					panic(o.panicked)
				}
				return o.value
			case <-ticker.C:
			}
		}
		skipped, timeout = append(slices.Clip(skipped), v.reading), g.timeout/8
	}
}

// A view is the tree as one call of read sees it. The guard's mutex covers its fields.
type view struct {
	guard     *Guard
	skipped   []string
	giveUp    time.Time
	reading   string
	since     time.Time
	abandoned bool
}

func (v *view) abandonAfter(timeout time.Duration) bool {
	g := v.guard
	g.mu.Lock()
	defer g.mu.Unlock()
	if v.reading != "" && time.Since(v.since) > timeout {
		v.abandoned, g.blocked[v.reading] = true, true
		g.perDir[path.Dir(v.reading)]++
	}
	return v.abandoned
}

func (v *view) begin(name string) error {
	g, now := v.guard, time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	refused := v.abandoned || now.After(v.giveUp) || (len(g.blocked) > 0 && (g.blocked[name] || g.perDir[path.Dir(name)] >= MaxBlockedPerDir))
	if refused || slices.Contains(v.skipped, name) {
		return &fs.PathError{Op: "read", Path: name, Err: ErrBlocked}
	}
	v.reading, v.since = name, now
	return nil
}

func (v *view) end(name string) {
	g := v.guard
	g.mu.Lock()
	defer g.mu.Unlock()
	if !v.abandoned {
		v.reading = ""
		return
	}
	delete(g.blocked, name)
	dir := path.Dir(name)
	if g.perDir[dir]--; g.perDir[dir] == 0 {
		delete(g.perDir, dir)
	}
}

func watch[T any](v *view, name string, read func(fs.FS, string) (T, error)) (T, error) {
	if err := v.begin(name); err != nil {
		var none T
		return none, err
	}
	defer v.end(name)
	return read(v.guard.tree, name)
}

func (v *view) ReadFile(name string) ([]byte, error)       { return watch(v, name, fs.ReadFile) }
func (v *view) ReadDir(name string) ([]fs.DirEntry, error) { return watch(v, name, fs.ReadDir) }

// Looking up a name asks no firmware.

func (v *view) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(v.guard.tree, name) }
func (v *view) ReadLink(name string) (string, error)   { return fs.ReadLink(v.guard.tree, name) }

func (v *view) Open(name string) (fs.File, error) {
	opened, err := watch(v, name, fs.FS.Open)
	if err != nil {
		return nil, err
	}
	return &file{opened, v, name}, nil
}

type file struct {
	fs.File
	view *view
	name string
}

func (f *file) Read(p []byte) (int, error) {
	return watch(f.view, f.name, func(fs.FS, string) (int, error) { return f.File.Read(p) })
}

func (f *file) ReadDir(n int) ([]fs.DirEntry, error) {
	if dir, ok := f.File.(fs.ReadDirFile); ok {
		return dir.ReadDir(n)
	}
	return nil, &fs.PathError{Op: "readdir", Path: f.name, Err: fs.ErrInvalid}
}
