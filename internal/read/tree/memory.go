package tree

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// A Memory holds the entries of an archive. It follows no links: [New] does that.
// Unlike fstest.MapFS it lists a directory without a pass over every file.
type Memory map[string]*entry

type entry struct {
	name     string
	mode     fs.FileMode
	data     []byte
	err      error
	children []fs.DirEntry
}

// NewMemory returns an empty tree.
func NewMemory() Memory { return Memory{".": {name: ".", mode: fs.ModeDir}} }

// Put adds or replaces an entry and makes its parents. The data of a link is
// its target. If unreadable is not nil, opening the file fails with it.
func (m Memory) Put(name string, mode fs.FileMode, data []byte, unreadable error) {
	if name == "." {
		return
	}
	e := m[name]
	if e == nil {
		dir := path.Dir(name)
		if m[dir] == nil {
			m.Put(dir, fs.ModeDir, nil, nil)
		}
		e = &entry{name: path.Base(name)}
		m[name], m[dir].children = e, append(m[dir].children, e)
	}
	e.mode, e.data, e.err = mode, data, unreadable
}

// PutHardLink adds name as another name of an earlier entry, if there is one.
func (m Memory) PutHardLink(name, earlier string) {
	if e := m[earlier]; e != nil && !e.IsDir() {
		m.Put(name, e.mode, e.data, e.err)
	}
}

// Lstat implements [fs.ReadLinkFS].
func (m Memory) Lstat(name string) (fs.FileInfo, error) {
	if e := m[name]; e != nil {
		return e, nil
	}
	return nil, fs.ErrNotExist
}

// ReadLink implements [fs.ReadLinkFS].
func (m Memory) ReadLink(name string) (string, error) {
	if e := m[name]; e != nil && e.mode&fs.ModeSymlink != 0 {
		return string(e.data), nil
	}
	return "", fs.ErrInvalid
}

// Open implements [fs.FS].
func (m Memory) Open(name string) (fs.File, error) {
	e := m[name]
	switch {
	case e == nil:
		return nil, fs.ErrNotExist
	case e.err != nil:
		return nil, e.err
	}
	unread := slices.Clone(e.children)
	slices.SortFunc(unread, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return &openEntry{bytes.NewReader(e.data), e, unread}, nil
}

func (e *entry) Name() string               { return e.name }
func (e *entry) Size() int64                { return int64(len(e.data)) }
func (e *entry) Mode() fs.FileMode          { return e.mode }
func (e *entry) Type() fs.FileMode          { return e.mode.Type() }
func (e *entry) ModTime() time.Time         { return time.Time{} }
func (e *entry) IsDir() bool                { return e.mode.IsDir() }
func (e *entry) Sys() any                   { return nil }
func (e *entry) Info() (fs.FileInfo, error) { return e, nil }

type openEntry struct {
	*bytes.Reader
	entry  *entry
	unread []fs.DirEntry
}

func (o *openEntry) Stat() (fs.FileInfo, error) { return o.entry, nil }
func (o *openEntry) Close() error               { return nil }

func (o *openEntry) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(o.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(o.unread) {
		n = len(o.unread)
	}
	entries := o.unread[:n]
	o.unread = o.unread[n:]
	return entries, nil
}
