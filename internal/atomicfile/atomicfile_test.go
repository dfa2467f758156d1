package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestFailureKeepsTheOldFileAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	require.NoError(t, Write(path, text("old")))

	err := Write(path, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<20))
		return errors.New("disk full")
	})
	require.EqualError(t, err, "cannot write "+path+": disk full")
	content, _ := os.ReadFile(path)
	require.Equal(t, "old", string(content))
	entries, _ := os.ReadDir(dir)
	require.Len(t, entries, 1)
}

func TestKeepsModeAndLink(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.WriteFile(target, nil, 0o600))
	require.NoError(t, os.Symlink(target, link))
	require.NoError(t, Write(link, text("new")))

	info, err := os.Stat(target)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	require.EqualValues(t, 3, info.Size())
}

func text(content string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}
}

func requireContent(t *testing.T, path, want string) {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, want, string(content))
}

func TestFollowsALinkToAFileThatIsNotThereYet(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Symlink("target", filepath.Join(dir, "link")))
	require.NoError(t, Write(filepath.Join(dir, "link"), text("new")))
	requireContent(t, filepath.Join(dir, "target"), "new")
}

func TestKeepsTheOwner(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o644))
	user, group := 4711, 4712
	if os.Getuid() != 0 {
		groups, _ := os.Getgroups()
		if len(groups) == 0 {
			t.Skip("needs root or a further group")
		}
		user, group = os.Getuid(), groups[len(groups)-1]
	}
	if err := os.Chown(path, user, group); err != nil {
		t.Skip(err)
	}
	require.NoError(t, Write(path, text("new")))
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.EqualValues(t, user, info.Sys().(*syscall.Stat_t).Uid)
	require.EqualValues(t, group, info.Sys().(*syscall.Stat_t).Gid)
}

func TestADescriptorIsWrittenWhereItStands(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.log")
	log, err := os.Create(path)
	require.NoError(t, err)
	defer log.Close()
	fmt.Fprint(log, "before ")
	require.NoError(t, Write(fmt.Sprint("/dev/fd/", log.Fd()), text("ours")))
	fmt.Fprint(log, " after")
	requireContent(t, path, "before ours after")
}

func TestCreateKeepsWhatIsThere(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	require.NoError(t, Create(path, []byte("first")))
	require.ErrorIs(t, Create(path, []byte("second")), fs.ErrExist)
	requireContent(t, path, "first")
	entries, _ := os.ReadDir(filepath.Dir(path))
	require.Len(t, entries, 1)
}

func TestASignalLeavesNothing(t *testing.T) {
	if path := os.Getenv("INTERRUPTED_WRITE"); path != "" {
		_ = Write(path, func(io.Writer) error {
			_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
			time.Sleep(time.Minute)
			return nil
		})
		return
	}
	path := filepath.Join(t.TempDir(), "out")
	require.NoError(t, Write(path, text("old")))
	child := exec.Command(os.Args[0], "-test.run="+t.Name())
	child.Env = append(os.Environ(), "INTERRUPTED_WRITE="+path)
	require.EqualError(t, child.Run(), "signal: terminated")
	requireContent(t, path, "old")
	entries, _ := os.ReadDir(filepath.Dir(path))
	require.Len(t, entries, 1)
}
