package sysread

import (
	"io/fs"
	"os"
)

// MaxFileBytes is where a [Dir]'s ReadFile stops. A sysfs attribute has at most one page.
const MaxFileBytes = 64 << 10

// A Dir is a file tree whose links cannot lead out of it. On Linux its ReadFile
// costs three system calls, where that of package os costs seven.
type Dir struct {
	fs.ReadLinkFS
	root *os.Root
	// handle is the directory itself. It is nil where the quick way is not available.
	handle *os.File
}

// OpenDir opens the tree at path.
func OpenDir(path string) (*Dir, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &Dir{root.FS().(fs.ReadLinkFS), root, openHandle(root)}, nil
}

// Close releases the directory.
func (d *Dir) Close() error {
	if d.handle != nil {
		_ = d.handle.Close()
	}
	return d.root.Close()
}
