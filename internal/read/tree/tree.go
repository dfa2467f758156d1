// Package tree walks a copy of a machine's files, or the machine's own. It
// resolves links itself, so that none leads out of the tree.
package tree

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
)

const (
	// MaxSteps bounds the look-ups in one tree: links can make a small tree look endless.
	MaxSteps = 1_000_000
	// MaxLinks bounds the links on one path, as the kernel does.
	MaxLinks = 40
	// MaxAttributeBytes bounds what Text reads.
	MaxAttributeBytes = 64 << 10
)

// ErrTooLarge reports a file that is larger than its reader allows.
var ErrTooLarge = errors.New("file is too large")

type tree struct {
	fsys  fs.FS
	types map[string]fs.FileMode
	steps int
}

// A Node is a file or directory, found by a path that has no links left in it.
// The zero Node is a missing one, in which everything is missing. The nodes of
// one tree are not safe for concurrent use.
type Node struct {
	tree *tree
	root string
	path string
	mode fs.FileMode
}

// New returns the root of fsys.
func New(fsys fs.FS) Node {
	return Node{&tree{fsys: fsys, types: map[string]fs.FileMode{}}, ".", ".", fs.ModeDir}
}

// AsRoot returns n as a root, above which no link leads.
func (n Node) AsRoot() Node {
	n.root = n.path
	return n
}

// Exists reports whether the node was found.
func (n Node) Exists() bool { return n.tree != nil }

// IsDir reports whether the node is a directory.
func (n Node) IsDir() bool { return n.mode.IsDir() }

// Exhausted reports whether the tree has run past MaxSteps, after which everything is missing.
func (n Node) Exhausted() bool { return n.tree != nil && n.tree.steps > MaxSteps }

// Path returns the node's path from the root.
func (n Node) Path() string {
	if n.path == n.root {
		return "."
	}
	return strings.TrimPrefix(n.path, n.root+"/")
}

// Parent returns the directory that holds the node.
func (n Node) Parent() Node {
	if !n.Exists() || n.path == n.root {
		return Node{}
	}
	n.path, n.mode = path.Dir(n.path), fs.ModeDir
	return n
}

// At returns what is at a relative path. An absolute link starts again at the root.
func (n Node) At(name string) Node {
	links := 0
	return n.walk(name, &links)
}

func (n Node) walk(name string, links *int) Node {
	if strings.HasPrefix(name, "/") && n.Exists() {
		n.path = n.root
	}
	for part := range strings.SplitSeq(name, "/") {
		switch {
		case !n.IsDir(), part == ".." && n.path == n.root:
			return Node{}
		case part == "..":
			n.path = path.Dir(n.path)
		case part != "" && part != ".":
			n = n.follow(part, links)
		}
	}
	return n
}

func (n Node) follow(name string, links *int) Node {
	child := n.child(name)
	if child.mode&fs.ModeSymlink == 0 {
		return child
	}
	target, err := fs.ReadLink(n.tree.fsys, child.path)
	if *links++; err != nil || *links > MaxLinks {
		return Node{}
	}
	return n.walk(target, links)
}

func (n Node) join(name string) string {
	if n.path == "." {
		return name
	}
	return n.path + "/" + name
}

func (n Node) child(name string) Node {
	if n.tree.steps++; n.Exhausted() {
		return Node{}
	}
	n.path = n.join(name)
	mode, seen := n.tree.types[n.path]
	if !seen {
		info, err := fs.Lstat(n.tree.fsys, n.path)
		if err != nil {
			return Node{}
		}
		if mode = info.Mode().Type(); !mode.IsRegular() {
			n.tree.types[n.path] = mode
		}
	}
	n.mode = mode
	return n
}

// Link returns the text of a link, which may dangle, or "".
func (n Node) Link(name string) string {
	dir, base := path.Split(name)
	if n = n.At(dir); !n.IsDir() {
		return ""
	}
	target, _ := fs.ReadLink(n.tree.fsys, n.join(base))
	return target
}

// Names lists a directory. It returns nil if it could not, and never otherwise.
func (n Node) Names() []string {
	if !n.IsDir() || n.Exhausted() {
		return nil
	}
	entries, err := fs.ReadDir(n.tree.fsys, n.path)
	if err != nil {
		return nil
	}
	n.tree.steps += len(entries)
	names := make([]string, 0, len(entries))
	for _, entry := range entries {
		// macOS's tar adds a ._ twin to every file.
		if !strings.HasPrefix(entry.Name(), "._") {
			names = append(names, entry.Name())
			n.tree.types[n.join(entry.Name())] = entry.Type()
		}
	}
	return names
}

// Read returns the content of a regular file of at most limit bytes.
func (n Node) Read(limit int64) ([]byte, error) {
	if !n.Exists() || !n.mode.IsRegular() {
		return nil, fs.ErrNotExist
	}
	file, err := n.tree.fsys.Open(n.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	// Links can also make one large file look like many.
	n.tree.steps += len(data) >> 8
	if int64(len(data)) > limit {
		return nil, ErrTooLarge
	}
	return data, err
}

// Text returns a small file without the space around it, or "" if it cannot be read.
func (n Node) Text(name string) string {
	data, err := n.At(name).Read(MaxAttributeBytes)
	if err != nil {
		return ""
	}
	return strings.Trim(strings.ToValidUTF8(string(data), "\ufffd"), " \t\r\n\x00\ufeff")
}

// Open makes a directory an [fs.FS] whose links resolve inside the tree. A file opens itself as ".".
func (n Node) Open(name string) (fs.File, error) {
	if name != "." {
		n = n.At(name)
	}
	if !fs.ValidPath(name) || !n.Exists() || !n.IsDir() && !n.mode.IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return n.tree.fsys.Open(n.path)
}
