package sysread

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
)

// MaxFileBytes is where a [Dir]'s ReadFile stops. A sysfs attribute has at most one page.
const MaxFileBytes = 64 << 10

// A Dir is a file tree that is read again and again, and whose links cannot lead
// out of it. On Linux it keeps files open, so that ReadFile is one system call.
// Files and listings are those of their first read, until Forget. Each [Run] of a
// guard begins by forgetting them if a file that was read has been replaced.
type Dir struct {
	fs.ReadLinkFS
	root     *os.Root
	volatile []string
	files    openFiles

	mu       sync.Mutex
	listings map[string]listing
}

type listing struct {
	entries []fs.DirEntry
	err     error
}

// OpenDir opens the tree at path. The directories in volatile are listed afresh each time.
func OpenDir(path string, volatile ...string) (*Dir, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{ReadLinkFS: root.FS().(fs.ReadLinkFS), root: root, volatile: volatile, listings: map[string]listing{}}
	d.files.init(root)
	return d, nil
}

// ReadFile implements [fs.ReadFileFS].
func (d *Dir) ReadFile(name string) ([]byte, error) { return d.files.read(d.ReadLinkFS, name) }

// ReadDir implements [fs.ReadDirFS]. The caller must not change the result.
func (d *Dir) ReadDir(name string) ([]fs.DirEntry, error) {
	d.mu.Lock()
	l, known := d.listings[name]
	d.mu.Unlock()
	if known {
		return l.entries, l.err
	}
	l.entries, l.err = d.files.list(d.ReadLinkFS, name)
	if (l.err == nil || errors.Is(l.err, fs.ErrNotExist)) && !slices.Contains(d.volatile, name) {
		d.mu.Lock()
		d.listings[name] = l
		d.mu.Unlock()
	}
	return l.entries, l.err
}

// Forget drops the listings and closes the files, for when names may have come, gone or moved.
func (d *Dir) Forget() {
	d.files.forget()
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.listings)
}

// Close releases the directory.
func (d *Dir) Close() error {
	d.files.close()
	return d.root.Close()
}
