package sysread

import (
	"errors"
	"io/fs"
	"os"
	"path"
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
	dir     *os.File
	most    int
	watcher watcher

	mu   sync.Mutex
	kept map[string]*openFile
}

type openFile struct {
	fd int
	// A busy file has a reader, perhaps a blocked one, which closes it if it is no longer listed in kept.
	busy, listed bool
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
	o.kept, o.most = map[string]*openFile{}, int(min(maxOpenFiles, limit.Cur/2))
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
	if file := o.take(name); file != nil {
		content, err := file.read()
		if o.release(name, file, err == nil); err == nil {
			return content, nil
		}
	}
	watched := o.watcher.watch(o.dir.Name() + "/" + path.Dir(name))
	fd, err := o.open(name, 0)
	if err != nil {
		return nil, err
	}
	file := &openFile{fd: fd, busy: true}
	o.mu.Lock()
	if watched && o.kept[name] == nil && len(o.kept) < o.most {
		o.kept[name], file.listed = file, true
	}
	o.mu.Unlock()
	content, err := file.read()
	if o.release(name, file, err == nil); err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return content, nil
}

func (o *openFiles) take(name string) *openFile {
	o.mu.Lock()
	defer o.mu.Unlock()
	file := o.kept[name]
	if file == nil || file.busy {
		return nil
	}
	file.busy = true
	return file
}

func (o *openFiles) release(name string, file *openFile, good bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if file.busy = false; file.listed && !good {
		delete(o.kept, name)
	}
	if !file.listed || !good {
		_ = unix.Close(file.fd)
	}
}

func (f *openFile) read() (content []byte, _ error) {
	var piece [256]byte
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
	for _, file := range o.kept {
		if file.listed = false; !file.busy {
			_ = unix.Close(file.fd)
		}
	}
	clear(o.kept)
}

func (o *openFiles) stale() bool { return o.watcher.changed() }

func (o *openFiles) close() {
	o.watcher.close()
	if o.forget(); o.dir != nil {
		_ = o.dir.Close()
	}
}
