// Package atomicfile writes files that are whole or not there at all.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/google/renameio/v2"
)

// Write replaces the file at path with what fill writes, and keeps its mode and
// owner. If anything fails, or a signal ends the process, the old file stays as
// it was. A link is followed. A stream (see [IsStream]) is written in place.
func Write(path string, fill func(io.Writer) error) error {
	return describe(path, write(path, fill))
}

// Create makes a file that only its owner can read. It fails with
// [fs.ErrExist] if the file is there, so of several processes one wins.
func Create(path string, content []byte) error {
	return describe(path, withTemporary(path, 0o600, func(temporary *renameio.PendingFile) error {
		_, err := temporary.Write(content)
		if err := errors.Join(err, temporary.Sync()); err != nil {
			return err
		}
		return os.Link(temporary.Name(), path)
	}))
}

// IsStream reports whether writing to path replaces nothing: it is a device, a
// pipe, or a file that the shell opened for us, as in -o /dev/stdout >> job.log.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	_, descriptor := resolve(path)
	return descriptor >= 0 || (err == nil && !info.Mode().IsRegular() && !info.IsDir())
}

// describe leaves out the temporary file's name, which would only confuse.
func describe(path string, err error) error {
	if err == nil {
		return nil
	}
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

func write(path string, fill func(io.Writer) error) error {
	target, descriptor := resolve(path)
	old, err := os.Stat(path)
	switch {
	case descriptor >= 0:
		// A copy of the descriptor shares its position, which opening the path again would not.
		if descriptor, err = syscall.Dup(descriptor); err != nil {
			return err
		}
		stream := os.NewFile(uintptr(descriptor), path)
		return errors.Join(buffer(stream, fill), stream.Close())
	case errors.Is(err, fs.ErrNotExist):
		return replace(target, nil, fill)
	case err != nil:
		return err
	case !old.Mode().IsRegular():
		return writeInPlace(path, fill)
	}
	return replace(target, old.Sys().(*syscall.Stat_t), fill)
}

// resolve follows links, also to a file that is not there yet. descriptor is -1
// unless path leads to one of this process's, as /dev/stdout does.
func resolve(path string) (target string, descriptor int) {
	const mostLinks = 40
	descriptors, _ := filepath.EvalSymlinks("/dev/fd")
	for range mostLinks {
		folder, name := filepath.Split(path)
		folder, err := filepath.EvalSymlinks(folder + ".")
		if err != nil {
			break
		}
		if n, err := strconv.Atoi(name); err == nil && folder == descriptors {
			return path, n
		}
		link, err := os.Readlink(path)
		if err != nil {
			path = filepath.Join(folder, name)
			break
		}
		if path = link; !filepath.IsAbs(link) {
			path = folder + "/" + link
		}
	}
	return path, -1
}

func replace(path string, old *syscall.Stat_t, fill func(io.Writer) error) error {
	return withTemporary(path, 0o666, func(temporary *renameio.PendingFile) error {
		if err := buffer(temporary, fill); err != nil {
			return err
		}
		if old == nil || temporary.Chown(int(old.Uid), int(old.Gid)) == nil {
			return temporary.CloseAtomicallyReplace()
		}
		// Only root may give a file away. Others keep the owner by copying the finished content into it.
		return writeInPlace(path, func(w io.Writer) error {
			_, err := io.Copy(w, io.NewSectionReader(temporary, 0, 1<<62))
			return err
		})
	})
}

func writeInPlace(path string, fill func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	return errors.Join(buffer(file, fill), file.Close())
}

func buffer(w io.Writer, fill func(io.Writer) error) error {
	buffered := bufio.NewWriter(w)
	if err := fill(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}

// withTemporary lends use a file beside path, and removes it even if a signal ends the process.
func withTemporary(path string, mode fs.FileMode, use func(*renameio.PendingFile) error) error {
	signals := make(chan os.Signal, 1)
	for _, fatal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(fatal) {
			signal.Notify(signals, fatal)
		}
	}
	temporary, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(mode), renameio.WithExistingPermissions())
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		if caught, ok := <-signals; ok {
			if err == nil {
				_ = os.Remove(temporary.Name())
			}
			// With no handler left, the signal has its usual effect.
			signal.Reset(caught)
			_ = syscall.Kill(os.Getpid(), caught.(syscall.Signal))
			select {}
		}
	}()
	defer func() {
		signal.Stop(signals)
		close(signals)
		<-watched
	}()
	if err != nil {
		return err
	}
	defer temporary.Cleanup() //nolint:errcheck // the result of use is what matters
	return use(temporary)
}
