package sysread

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// openHandle returns nil before Linux 5.6, or where a seccomp filter refuses openat2.
func openHandle(root *os.Root) *os.File {
	handle, err := root.Open(".")
	if err != nil {
		return nil
	}
	fd, err := openBelow(handle, ".", unix.O_DIRECTORY)
	if err != nil {
		_ = handle.Close()
		return nil
	}
	_ = unix.Close(fd)
	return handle
}

func openBelow(dir *os.File, name string, flags uint64) (int, error) {
	how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_CLOEXEC | flags, Resolve: unix.RESOLVE_IN_ROOT}
	for tries := 1; ; tries++ {
		fd, err := unix.Openat2(int(dir.Fd()), name, &how)
		// EAGAIN says that a rename somewhere raced with the look-up of "..".
		if tries == 100 || (!errors.Is(err, unix.EINTR) && !errors.Is(err, unix.EAGAIN)) {
			return fd, err
		}
	}
}

// ReadFile implements [fs.ReadFileFS], for files of up to [MaxFileBytes].
func (d *Dir) ReadFile(name string) ([]byte, error) {
	if d.handle == nil {
		return fs.ReadFile(d.ReadLinkFS, name)
	}
	fd, err := openBelow(d.handle, name, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	defer func() { _ = unix.Close(fd) }()
	var (
		content []byte
		page    [512]byte
	)
	for len(content) <= MaxFileBytes {
		n, err := unix.Read(fd, page[:])
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return nil, &fs.PathError{Op: "read", Path: name, Err: err}
		}
		if content = append(content, page[:n]...); n < len(page) {
			return content, nil
		}
	}
	return nil, &fs.PathError{Op: "read", Path: name, Err: unix.EFBIG}
}

// ReadDir implements [fs.ReadDirFS].
func (d *Dir) ReadDir(name string) ([]fs.DirEntry, error) {
	if d.handle == nil {
		return fs.ReadDir(d.ReadLinkFS, name)
	}
	fd, err := openBelow(d.handle, name, unix.O_DIRECTORY)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	dir := os.NewFile(uintptr(fd), d.root.Name()+"/"+name)
	defer dir.Close()
	entries, err := dir.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}
