package source

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/reachwire/reachwire/host"
)

func named(name string) string {
	return fmt.Sprintf(`{"reachwire":1,"hostname":%q,"devices":[]}`, name)
}

// readAll returns "label@line" for each host, and "!origin" for each broken entry.
func readAll(t testing.TB, stdin io.Reader, sources ...string) (got []string) {
	t.Helper()
	require.NoError(t, Fleet{Stdin: stdin}.Read(sources, func(e Entry) error {
		require.NotEqual(t, e.Host == nil, e.Err == nil)
		if e.Err != nil {
			require.True(t, strings.HasPrefix(e.Err.Error(), e.Origin+": "), e.Err)
			got = append(got, "!"+strings.TrimPrefix(e.Origin, "standard input"))
		} else {
			got = append(got, fmt.Sprintf("%s@%d", e.Label, e.Line))
		}
		return nil
	}))
	return got
}

func gzipped(t testing.TB, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	require.NoError(t, errors.Join(err, w.Close()))
	return packed.String()
}

func TestFleetStreams(t *testing.T) {
	a, b := named("a"), named("b")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "\r\n" + b + "\r\n")
	require.NoError(t, err)
	for name, c := range map[string]struct{ text, want string }{
		"plain":           {a + "\n" + b, "a@1 b@2"},
		"BOM and CRLF":    {"\ufeff" + a + "\r\n\r\n" + b + "\r\n", "a@1 b@3"},
		"UTF-16":          {utf16, "a@1 b@2"},
		"gzip members":    {gzipped(t, a+"\n") + gzipped(t, b+"\n"), "a@1 b@2"},
		"srun":            {" 9: " + a + "\n10: " + b + "\n", "a@1 b@2"},
		"srun in pieces":  {"0: " + a[:20] + "\n1: " + b[:29] + "\n1: " + b[29:] + "\n0: " + a[20:] + "\n", "b@2 a@1"},
		"pdsh":            {"x: " + a + "\ngpu7: {\"reachwire\":1}\n", "a@1 gpu7@2"},
		"clush -b":        {"-----\na\n-----\n" + a + "\n-----\nb\n-----\n" + b, "a@4 b@8"},
		"kubectl":         {"[pod/p-1/main] 2026-01-01T00:00:00Z " + a + "\n[pod/p-2/main] {\"reachwire\":1}", "a@1 p-2@2"},
		"indented":        {"{\n \"reachwire\": 1,\n \"hostname\": \"a\"\n}\n{\n \"hostname\": \"b\",\n \"reachwire\": 1\n}\n", "a@1 b@5"},
		"jq -s":           {"[\n  {\n    \"reachwire\": 1,\n    \"hostname\": \"a\"\n  },\n  " + b + "\n]\n", "a@2 b@6"},
		"sorted keys":     {`{"hostname":"a","reachwire":1}` + "\n" + b, "a@1 b@2"},
		"title, prompts":  {"Rack 7\nme@login:~$ cat all\n" + a + "\n" + b + "\nme@login:~$ \n", "a@3 b@4"},
		"quoted format":   {strings.ReplaceAll(a+"\n"+b, ":1", `:"1"`), "!:1 !:2"},
		"cut line":        {a[:30] + "\n" + b, "!:1 b@2"},
		"cut last line":   {a + "\n" + b[:5], "a@1 !:2"},
		"cut at the head": {a[9:] + "\n" + b, "!:1 b@2"},
		"cut under srun":  {"0: " + a[:30] + "\n1: " + b, "b@2 !:1"},
		"cut and resent":  {"0: " + a[:30] + "\n0: " + b, "!:1 b@2"},
		"run together":    {a[:30] + b + "\n" + a, "!:1 a@2"},
		"a host's error":  {"c: bash: reachwire: command not found\na: " + a + "\nrubbish\n", "!:1 a@2 !:3"},
		"a crash on top":  {"Segmentation fault (core dumped)\n" + a + "\n" + b, "!:1 a@2 b@3"},
		"only a prefix":   {"a: " + a + "\na: \nc: \nb: " + b, "a@1 b@4 !:3"},
		"empty":           {"\n", "!"},
		"cut gzip":        {strings.TrimSuffix(gzipped(t, a+"\n"+b+"\n"), "\x00"), "a@1 b@2 !:3"},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, strings.Join(readAll(t, strings.NewReader(c.text), Stdin), " "))
		})
	}
}

func TestALaunchersComplaintNamesItsHost(t *testing.T) {
	for line, want := range map[string]string{
		"srun: error: node9: task 9: Exited with exit code 1":  "node9",
		"pdsh@head: node9: ssh exited with exit code 255":      "node9",
		"clush: node9: exited with exit code 127":              "node9",
		"node9: bash: reachwire: command not found":            "node9",
		"slurmstepd: error: execve(): reachwire: No such file": "standard input:2",
	} {
		var last Entry
		require.NoError(t, Fleet{Stdin: strings.NewReader(named("a") + "\n" + line)}.Read([]string{Stdin}, func(e Entry) error { last = e; return nil }))
		require.Error(t, last.Err, line)
		require.Equal(t, want, last.Label)
	}
}

func TestFleetFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	link := func(mtu int) string {
		return fmt.Sprintf(`[{"ifindex":2,"ifname":"eth0","flags":["UP"],"mtu":%d,"link_type":"ether"}]`, mtu)
	}
	for path, content := range map[string]string{
		"all/n10.json": named("n10"), "all/n9.json": named("n9"), "all/.hidden": "x", "all/empty.json": "",
		"all/rack/more.gz":              gzipped(t, named("r1")+"\n"+named("r2")),
		"all/tree/etc/hostname":         "tree",
		"all/tree/sys/class/net/lo/mtu": "65536",
		"one/ip.txt":                    link(1500),
		"one/snapshot":                  `{"reachwire":1,"hostname":"one"}`,
		"two/a.txt":                     link(1500),
		"two/b.txt":                     link(9000),
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	}
	require.NoError(t, os.Symlink("..", "all/rack/loop"))
	require.Equal(t, []string{"!all/empty.json", "n9@1", "n10@1", "r1@1", "r2@2", "tree@0"}, readAll(t, nil, "all"))
	require.Equal(t, []string{"n9@1", "n10@1", "tree@0"}, readAll(t, nil, "all/n*.json", "all/tree"))
	require.Equal(t, []string{"one@0", "two/a.txt@0", "two/b.txt@0"}, readAll(t, nil, "one", "two"))

	visit := func(Entry) error { return nil }
	require.ErrorContains(t, Fleet{}.Read([]string{"all", "nothing*"}, visit), "nothing*: no such file")
	deep := strings.Repeat("d/", MaxFolderDepth+1)
	require.NoError(t, os.MkdirAll(deep, 0o755))
	require.ErrorContains(t, Fleet{}.Read([]string{"d"}, visit), "nested deeper than the limit")

	var done, total int64
	require.NoError(t, Fleet{Progress: func(d, t int64) { done, total = d, t }}.Read([]string{"all/n*.json"}, visit))
	require.Equal(t, int64(len(named("n9")+named("n10"))), total)
	require.Equal(t, total, done)
}

func TestFleetKeepsOrderAndStops(t *testing.T) {
	var text strings.Builder
	var want []string
	for i := range 2000 {
		fmt.Fprintln(&text, named(fmt.Sprint("n", i)))
		want = append(want, fmt.Sprintf("n%d@%d", i, i+1))
	}
	require.Equal(t, want, readAll(t, strings.NewReader(text.String()), Stdin))
	err := Fleet{Stdin: strings.NewReader(text.String())}.Read([]string{Stdin}, func(Entry) error { return context.Canceled })
	require.ErrorIs(t, err, context.Canceled)
}

func TestFleetLimits(t *testing.T) {
	head := named("a") + "\n" + named("b") + "\n"
	filler := readerFunc(func(p []byte) (int, error) { clear(p); return len(p), nil })
	long := io.MultiReader(strings.NewReader(head), io.LimitReader(filler, host.MaxSnapshotBytes+2*headBytes), strings.NewReader("\n"+named("c")))
	require.Equal(t, []string{"a@1", "b@2", "!:3", "c@4"}, readAll(t, long, Stdin))

	var last error
	flood := Fleet{Stdin: strings.NewReader(head + strings.Repeat("x\n", MaxBrokenLines+5) + named("c"))}
	require.NoError(t, flood.Read([]string{Stdin}, func(e Entry) error { last = e.Err; return nil }))
	require.ErrorContains(t, last, "the rest was not read")
}

func FuzzFleetStream(f *testing.F) {
	f.Add("0: " + named("a")[:20] + "\n1: " + named("b") + "\n0: " + named("a")[20:])
	f.Add("{\n\"reachwire\": 1\n}\n[pod/a/b] " + named("a") + "\n-----\nx\n")
	f.Fuzz(func(t *testing.T, text string) {
		// Whatever stands between two whole snapshots costs neither.
		got := readAll(t, strings.NewReader(named("first")+"\n"+text+"\n"+named("last")), Stdin)
		if !strings.Contains(text, "ustar") {
			require.Equal(t, "first@1", got[0])
			require.True(t, slices.ContainsFunc(got, func(s string) bool { return strings.HasPrefix(s, "last@") }), got)
		}
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
