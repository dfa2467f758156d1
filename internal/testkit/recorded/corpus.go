// Package recorded loads, for tests, what real UCX and a real kernel answered
// in the rigs under conformance/. Files are decoded once per process and the
// values are shared, so a test must not change them.
package recorded

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

// These variables name folders of fresh recordings to use in place of
// testdata/ucx and testdata/softroce. A test whose file is not there is skipped.
const (
	UCXFolderVariable      = "REACHWIRE_RECORDINGS"
	SoftRoCEFolderVariable = "REACHWIRE_SOFTROCE_RECORDINGS"
)

const maxLineBytes = 16 << 20

// A Corpus is a folder of the lab's recordings.
type Corpus struct {
	dir   string
	fresh bool
}

// Current returns the recordings of the UCX release whose lanes we model.
func Current(t testing.TB) Corpus {
	t.Helper()
	dir, fresh := folder(t, UCXFolderVariable, "ucx")
	return Corpus{dir, fresh}
}

// Older returns the recordings of earlier releases, each in a folder named by
// its version.
func Older(t testing.TB) []Corpus {
	t.Helper()
	current := Current(t)
	var older []Corpus
	for _, name := range subfolders(t, current.dir) {
		older = append(older, Corpus{filepath.Join(current.dir, name), current.fresh})
	}
	return older
}

// Fresh reports whether the lab's recordings are other than the stored ones, so
// that a test cannot count on their number or on a particular case.
func Fresh() bool { return os.Getenv(UCXFolderVariable) != "" }

// Name returns the name of the corpus's folder.
func (c Corpus) Name() string { return filepath.Base(c.dir) }

// DevAddrs returns the devaddr lines of the current corpus.
func DevAddrs(t testing.TB) []*DevAddr { t.Helper(); return decoded[DevAddr](t, Current(t), "devaddr") }

// Reaches returns the reach lines of the current corpus.
func Reaches(t testing.TB) []*Reach { t.Helper(); return Current(t).Reaches(t) }

// Pairs returns the pairs lines of the current corpus.
func Pairs(t testing.TB) []*Pair { t.Helper(); return Current(t).Pairs(t) }

// Named returns the pairs of another kind: gpu, efa, rules or routes.
func (c Corpus) Named(t testing.TB, kind string) []*Pair {
	t.Helper()
	return decoded[Pair](t, c, kind)
}

// Has reports whether the corpus has lines of that kind.
func (c Corpus) Has(kind string) bool {
	_, err := os.Stat(filepath.Join(c.dir, kind+".jsonl.gz"))
	return err == nil
}

// Versions returns the pairs in which B runs an older release.
func Versions(t testing.TB) []*Pair { t.Helper(); return decoded[Pair](t, Current(t), "versions") }

// Bench returns a pair on which the lab times UCX: ib1, ib8, roce1, roce8 or gpu8.
func Bench(t testing.TB, name string) *Pair {
	t.Helper()
	for _, pair := range decoded[Pair](t, Corpus{dir: stored(t, "ucx")}, "bench") {
		if pair.Tags[0] == name {
			return pair
		}
	}
	t.Fatalf("the lab has no pair named %s", name)
	return nil
}

// Reaches returns the reach lines.
func (c Corpus) Reaches(t testing.TB) []*Reach { t.Helper(); return decoded[Reach](t, c, "reach") }

// Pairs returns the pairs lines.
func (c Corpus) Pairs(t testing.TB) []*Pair { t.Helper(); return decoded[Pair](t, c, "pairs") }

func folder(t testing.TB, variable, name string) (dir string, fresh bool) {
	t.Helper()
	if dir := os.Getenv(variable); dir != "" {
		return dir, true
	}
	return stored(t, name), false
}

func stored(t testing.TB, name string) string {
	t.Helper()
	if errRoot != nil {
		t.Fatal(errRoot)
	}
	return filepath.Join(root, "testdata", name)
}

// The root is found at start-up, before a test can change directory.
var root, errRoot = moduleRoot()

func moduleRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("recorded: no go.mod above the current directory")
}

func subfolders(t testing.TB, dir string) []string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

var cache sync.Map

// once returns what load returned when it was first called with this key.
func once[T any](key string, load func() (T, error)) (T, error) {
	loader, _ := cache.LoadOrStore(key, sync.OnceValues(load))
	return loader.(func() (T, error))()
}

// origin lets a line find the hosts file beside its own.
type origin struct{ hostsPath string }

func (o *origin) setHostsPath(path string) { o.hostsPath = path }

func decoded[T any](t testing.TB, c Corpus, name string) []*T {
	t.Helper()
	path := filepath.Join(c.dir, name+".jsonl.gz")
	lines, err := once(path, func() (lines []*T, err error) {
		err = eachLine(path, func(text []byte) error {
			line := new(T)
			if line, ok := any(line).(interface{ setHostsPath(string) }); ok {
				line.setHostsPath(filepath.Join(c.dir, name+".hosts.jsonl.gz"))
			}
			lines = append(lines, line)
			return json.Unmarshal(text, line)
		})
		return lines, err
	})
	switch {
	case c.fresh && errors.Is(err, fs.ErrNotExist):
		t.Skipf("%s was not recorded", path)
	case err != nil:
		t.Fatal(err)
	case len(lines) == 0:
		t.Fatalf("%s is empty", path)
	}
	return lines
}

// eachLine passes the lines of a gzipped file to use, which must not keep them.
func eachLine(path string, use func([]byte) error) error {
	packed, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, 1<<20), maxLineBytes)
	for number := 1; scanner.Scan(); number++ {
		if err := use(scanner.Bytes()); err != nil {
			return fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	if err := scanner.Err(); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
