package sysread

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// maxOpenFiles is enough for 60 ports. Further files are opened for each read.
const maxOpenFiles = 4096

// openFiles reads files from their start through descriptors that it keeps.
// Sysfs makes an attribute's text anew for each such read, and does not wait
// for an idle descriptor when a device goes.
type openFiles struct {
	// dir is nil before Linux 5.6, or where a seccomp filter refuses openat2.
	dir  *os.File
	most int

	mu sync.Mutex
	// idle lacks a file while it is being read, so that forget cannot close it under a blocked reader.
	idle       map[string]openFile
	generation int
}

type openFile struct {
	fd      int
	inSysfs bool
}

func (o *openFiles) init(root *os.Root) {
	var limit unix.Rlimit
	dir, err := root.Open(".")
	if err != nil {
		return
	}
	o.dir = dir
	fd, err := o.open(".", unix.O_DIRECTORY)
	if err != nil || unix.Close(fd) != nil || unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		o.dir, _ = nil, dir.Close()
	}
	o.idle, o.most = map[string]openFile{}, int(min(maxOpenFiles, limit.Cur/2))
}

func (o *openFiles) open(name string, flags uint64) (int, error) {
	how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_CLOEXEC | flags, Resolve: unix.RESOLVE_IN_ROOT}
	for tries := 1; ; tries++ {
		fd, err := unix.Openat2(int(o.dir.Fd()), name, &how)
		if err == nil {
			return fd, nil
		}
		// EAGAIN says that a rename somewhere raced with the look-up of "..".
		if tries == 100 || (!errors.Is(err, unix.EINTR) && !errors.Is(err, unix.EAGAIN)) {
			return -1, &fs.PathError{Op: "open", Path: name, Err: err}
		}
	}
}

func (o *openFiles) read(fallback fs.FS, name string) ([]byte, error) {
	if o.dir == nil {
		return fs.ReadFile(fallback, name)
	}
	o.mu.Lock()
	file, kept := o.idle[name]
	delete(o.idle, name)
	generation := o.generation
	o.mu.Unlock()
	if kept {
		if content, err := file.read(); err == nil && !file.isUnlinked() {
			o.keep(name, file, generation)
			return content, nil
		}
		_ = unix.Close(file.fd)
	}

	fd, err := o.open(name, 0)
	if err != nil {
		return nil, err
	}
	var system unix.Statfs_t
	file = openFile{fd, unix.Fstatfs(fd, &system) == nil && system.Type == unix.SYSFS_MAGIC}
	content, err := file.read()
	if err != nil {
		_ = unix.Close(fd)
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	o.keep(name, file, generation)
	return content, nil
}

func (o *openFiles) keep(name string, file openFile, generation int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, taken := o.idle[name]; taken || generation != o.generation || len(o.idle) >= o.most {
		_ = unix.Close(file.fd)
	} else {
		o.idle[name] = file
	}
}

// isUnlinked notices that an ordinary file has been replaced. In sysfs the read fails instead.
func (f openFile) isUnlinked() bool {
	var info unix.Stat_t
	return !f.inSysfs && (unix.Fstat(f.fd, &info) != nil || info.Nlink == 0)
}

func (f openFile) read() (content []byte, _ error) {
	var piece [1024]byte
	for len(content) <= MaxFileBytes {
		n, err := unix.Pread(f.fd, piece[:], int64(len(content)))
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return nil, err
		}
		if content = append(content, piece[:n]...); n < len(piece) {
			return content, nil
		}
	}
	return nil, unix.EFBIG
}

func (o *openFiles) list(fallback fs.FS, name string) ([]fs.DirEntry, error) {
	if o.dir == nil {
		return fs.ReadDir(fallback, name)
	}
	fd, err := o.open(name, unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), o.dir.Name()+"/"+name)
	defer dir.Close()
	entries, err := dir.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

func (o *openFiles) forget() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, file := range o.idle {
		_ = unix.Close(file.fd)
	}
	clear(o.idle)
	o.generation++
}

func (o *openFiles) close() {
	if o.forget(); o.dir != nil {
		_ = o.dir.Close()
	}
}
