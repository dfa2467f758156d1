package sysread

import (
	"sync"

	"golang.org/x/sys/unix"
)

// A watcher notices that names have changed in directories outside sysfs. There
// a descriptor goes on reading a file that was replaced; in sysfs the read fails.
type watcher struct {
	mu sync.Mutex
	// fd is 0 until the first directory is watched.
	fd int
}

// watch reports whether changes in dir will be noticed.
func (w *watcher) watch(dir string) bool {
	var system unix.Statfs_t
	if unix.Statfs(dir, &system) == nil && system.Type == unix.SYSFS_MAGIC {
		return true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fd == 0 {
		fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
		if err != nil {
			return false
		}
		w.fd = fd
	}
	_, err := unix.InotifyAddWatch(w.fd, dir, unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE|unix.IN_MOVE_SELF)
	return err == nil
}

// changed reports whether there was a change since the last call.
func (w *watcher) changed() (changed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var events [1024]byte
	for w.fd != 0 {
		if n, _ := unix.Read(w.fd, events[:]); n <= 0 {
			break
		}
		changed = true
	}
	return changed
}

func (w *watcher) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fd != 0 {
		_ = unix.Close(w.fd)
		w.fd = 0
	}
}
