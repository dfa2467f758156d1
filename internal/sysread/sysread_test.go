package sysread

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// hanging is a tree in which files named hang* block until release is closed.
type hanging struct {
	fs.FS
	release chan struct{}
	waiting *atomic.Int32
}

func (h hanging) Open(name string) (fs.File, error) {
	if strings.Contains(name, "hang") {
		h.waiting.Add(1)
		<-h.release
	}
	return h.FS.Open(name)
}

func TestBlockedReadsCostTheirValueAndDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		names, files := []string{"a/1", "a/hang", "a/2"}, fstest.MapFS{}
		for i := range 50 {
			names = append(names, fmt.Sprint("b/hang", i))
		}
		names = append(names, "c/1")
		for _, name := range names {
			files[name] = &fstest.MapFile{}
		}
		tree := hanging{files, make(chan struct{}), new(atomic.Int32)}
		guard := NewGuard(tree, DefaultTimeout)
		readable := func(tree fs.FS) (got []string) {
			for _, name := range names {
				if _, err := fs.ReadFile(tree, name); !errors.Is(err, ErrBlocked) {
					got = append(got, name)
				}
			}
			return got
		}
		start := time.Now()
		for range 100 {
			require.Equal(t, []string{"a/1", "a/2", "c/1"}, Run(guard, readable))
		}
		require.Less(t, time.Since(start), 2*DefaultTimeout)
		require.EqualValues(t, 1+MaxBlockedPerDir, tree.waiting.Load())

		close(tree.release)
		synctest.Wait()
		require.Empty(t, guard.Blocked())
		require.Equal(t, names, Run(guard, readable))
	})
}

func TestRunPassesOnAPanic(t *testing.T) {
	require.PanicsWithValue(t, "fault", func() { Run(NewGuard(nil, DefaultTimeout), func(fs.FS) int { panic("fault") }) })
}

func TestDirFollowsItsFiles(t *testing.T) {
	outside := t.TempDir()
	root := filepath.Join(outside, "root")
	write := func(name, text string) {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
	}
	write("ports/count", "1")
	write("class/a", "")
	write("../secret", "x")
	require.NoError(t, os.Symlink("../secret", filepath.Join(root, "link")))
	dir, err := OpenDir(root, "class")
	require.NoError(t, err)
	defer dir.Close()
	count := func() string {
		return Run(NewGuard(dir, time.Minute), func(tree fs.FS) string { text, _ := fs.ReadFile(tree, "ports/count"); return string(text) })
	}
	entries := func(name string) int { list, _ := dir.ReadDir(name); return len(list) }

	require.Equal(t, "1", count())
	write("ports/count", strings.Repeat("2", 3000))
	require.Len(t, count(), 3000)
	write("new", "3")
	require.NoError(t, os.Rename(filepath.Join(root, "new"), filepath.Join(root, "ports/count")))
	require.Equal(t, "3", count())

	require.Equal(t, 2, entries("ports")+entries("class"))
	write("ports/more", "")
	write("class/b", "")
	require.Equal(t, 2, entries("class"))
	dir.Forget()
	require.Equal(t, 2, entries("ports"))
	_, err = dir.ReadFile("link")
	require.Error(t, err)
}
