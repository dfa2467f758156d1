//go:build conformance

// Package limits_test gives the command input at and past each limit of docs/limits.md, under a memory cap.
package limits_test

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	mib       = 1 << 20
	memoryCap = 1024 * mib
	// hang is far above any run's time, so that a busy machine does not fail the test.
	hang = 10 * time.Minute
)

// An input writes until it is done, or until the command stops reading.
type input func(io.Writer)

func text(s string) input { return func(w io.Writer) { fmt.Fprint(w, s) } }

// repeated writes head, count pieces (without end if count is negative), and tail. # in piece is its number.
func repeated(head, piece string, count int, tail string) input {
	return func(w io.Writer) {
		fmt.Fprint(w, head)
		numbered := strings.Contains(piece, "#")
		for i := 0; i != count; i++ {
			next := piece
			if numbered {
				next = strings.ReplaceAll(piece, "#", fmt.Sprint(i+1))
			}
			if _, err := io.WriteString(w, next); err != nil {
				return
			}
		}
		fmt.Fprint(w, tail)
	}
}

func endless(head, piece string) input { return repeated(head, piece, -1, "") }

func gzipped(inner input) input {
	return func(w io.Writer) {
		packer, _ := gzip.NewWriterLevel(w, 2)
		buffer := bufio.NewWriterSize(packer, mib)
		inner(buffer)
		_, _ = buffer.Flush(), packer.Close()
	}
}

// archive writes a tar of count files, each with that content.
func archive(name string, count int, content string) input {
	return func(w io.Writer) {
		packer := tar.NewWriter(w)
		for i := 0; i != count; i++ {
			header := tar.Header{Name: strings.ReplaceAll(name, "#", fmt.Sprint(i)), Size: int64(len(content))}
			if packer.WriteHeader(&header) != nil {
				return
			}
			fmt.Fprint(packer, content)
		}
		_ = packer.Close()
	}
}

// bomb is a tar.gz of one endless file of zeros.
func bomb(w io.Writer) {
	var head, zeros strings.Builder
	_ = tar.NewWriter(&head).WriteHeader(&tar.Header{Name: "sos_commands/logs/core", Size: 1 << 40})
	gzipped(text(head.String()))(w)
	packer, _ := gzip.NewWriterLevel(&zeros, gzip.BestCompression)
	_, _ = packer.Write(make([]byte, 16*mib))
	_ = packer.Close()
	for {
		if _, err := io.WriteString(w, zeros.String()); err != nil {
			return
		}
	}
}

// laughs is YAML whose aliases stand for a billion values.
func laughs(head string) input {
	return func(w io.Writer) {
		fmt.Fprint(w, head, "a0: &a0 [x]\n")
		for i := range 9 {
			fmt.Fprintf(w, "a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
		}
	}
}

var (
	letters = strings.Repeat("x", 4096)
	deep    = strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000)
)

const (
	snapshot = `{"reachwire":1,`
	scan     = "vendid=0x2c9\nSwitch\t12 \"S-0002c90300000010\"\t\t# \"spine1\" enhanced port 0 lid 2 lmc 0\n"
	list     = `{"kind":"List","apiVersion":"v1","items":[`
	gpu01    = " ../../examples/health/gpu01.json"
	cluster  = " --from ../../examples/gke/cluster.yaml"
)

// In a command, FILE is a file that holds the input. Otherwise the input is piped.
var cases = []struct {
	name, command, cause string
	input                input
}{
	{"snapshot size", "snapshot -", "64 MiB", endless(snapshot+`"x":"`, letters)},
	{"snapshot nesting", "snapshot -", "100", text(snapshot + `"x":` + deep + "}")},
	{"snapshot lists", "snapshot -", "128 MiB", repeated(snapshot+`"devices":[`, `{"name":"a"},`, 4_000_000, "{}]}")},
	{"text size", "snapshot -", "64 MiB", endless("", letters+"\n")},
	{"text lines", "snapshot -", "lines", repeated("", "x\n", 3_000_000, "")},
	{"archive expansion", "snapshot -", "1000", bomb},
	{"archive depth", "snapshot -", "4", gzipped(gzipped(gzipped(gzipped(gzipped(text(snapshot + `"hostname":"a"}`))))))},
	{"archive entries", "snapshot -", "entries|MiB", archive("sys/class/net/eth#/mtu", -1, "1500")},
	{"archive text files", "snapshot -", "10,?000", archive("notes#.txt", 20_000, "hostname\n")},
	{"archive kept bytes", "snapshot -", "256 MiB", archive("notes#.txt", -1, strings.Repeat(letters+"\n", 4096))},
	{"archive path", "snapshot -", "4096", archive(strings.Repeat("d/", 4096)+"#", 1, "x")},
	{"key file", "snapshot --redact-key @/dev/stdin" + gpu01, "64 KiB", endless("", letters)},
	{"address", "decode --worker @FILE", "MiB|bytes", repeated("", "00", mib, "")},
	{"address list", "decode -", "MiB|bytes", endless("", "0000")},
	{"variants", "corrupt --random 2000000 002a00", "1,?000,?000", text("")},
	{"hostlist range", "matrix --expect gpu[1-99999999]" + gpu01, "65,?536", text("")},
	{"hostlist names", "matrix --expect a[1-9999]b[1-9999]" + gpu01, "1,?048,?576", text("")},
	{"fleet line", "matrix -", "64 MiB", endless(snapshot+`"x":"`, letters)},
	{"fleet broken lines", "matrix -v -", "limit of 100,?000 lines", endless(snapshot+`"hostname":"a"}`+"\n", "rubbish #\n")},
	{"fleet hosts", "matrix -", "250,?000", endless("", snapshot+`"hostname":"h#"}`+"\n")},
	{"fleet hosts for health", "health - " + gpu01, "250,?000", endless("", snapshot+`"hostname":"h#"}`+"\n")},
	{"fleet expansion", "matrix -", "1,?000|MiB", gzipped(gzipped(endless(snapshot+`"hostname":"a"}`, strings.Repeat(" ", 4095)+"\n")))},
	{"manifest size", "health -m FILE" + gpu01, "MiB|bytes", repeated("", "\n", 2*mib, "")},
	{"manifest aliases", "health -m FILE" + gpu01, "values|alias|unknown key", laughs("")},
	{"tool output", "health --tool-output FILE" + gpu01, "MiB|bytes", repeated("", letters+"\n", 20_000, "")},
	{"scan line", "topology -", "4096", endless(scan, letters)},
	{"scan size", "topology -", "512 MiB", endless(scan, strings.Repeat(" ", 2000)+"\n")},
	{"scan nodes", "topology -", "nodes|MiB", endless(scan, "\nSwitch\t1 \"S-#\"\n")},
	{"inventory size", "topology -", "64 MiB", endless("host,tier-0\n", "h#,"+letters[:1000]+"\n")},
	{"inventory hosts", "topology -", "hosts", repeated("host,tier-0\n", "r#h[1-50000],leaf\n", 1000, "")},
	{"inventory entries", "topology -", "1,?250,?000", repeated("groups: [", "a,", 15_000_000, "]\n")},
	{"name map", "topology ../../examples/topology/scan.txt --name-map -", "32 MiB", endless("", "0x# a\n")},
	{"inventory tiers", "topology -", "64", repeated("groups:\n  - hosts: a\n    fabric: [", "s#,", 100, "top]\n")},
	{"inventory nesting", "topology -", "depth|deep", text("groups: " + deep + "\n")},
	{"inventory aliases", "topology -", "alias|unknown", laughs("groups: []\n")},
	{"object size", "gke --from -", "MiB|bytes", endless(list+`{"kind":"Node","x":"`, letters)},
	{"object size in YAML", "gke --from -", "MiB|bytes", endless("apiVersion: v1\nkind: Node\nx: ", letters)},
	{"object nesting", "gke --from -", "depth|deep", text(list + `{"kind":"Node","x":` + deep + "}]}")},
	{"object nesting in YAML", "gke --from -", "depth|deep", text("apiVersion: v1\nkind: Node\nx: " + deep + "\n")},
	{"object aliases", "gke --from -", "alias", laughs("apiVersion: v1\nkind: Node\n")},
	{"objects", "gke --from -", "objects", endless(list, `{"apiVersion":"v1","kind":"Event"},`)},
	{"nodes", "gke --from -", "200,?000", endless(list, `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n#"}},`)},
	{"shapes", "gke --shapes FILE" + cluster, "KiB|bytes", repeated("", "\n", mib, "")},
}

func TestInputPastALimitIsRefused(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			status, stdout, stderr := run(t, c.command, c.input)
			require.Contains(t, []int{2, 3}, status, stderr)
			require.Regexp(t, c.cause, stdout+stderr)
		})
	}
}

// run runs a command under the memory cap, and returns the start and the end of what it prints.
func run(t *testing.T, line string, content input) (status int, stdout, stderr string) {
	ctx, cancel := context.WithTimeout(t.Context(), hang)
	defer cancel()
	path := filepath.Join(t.TempDir(), "input")
	args := append([]string{fmt.Sprint("--data=", memoryCap), os.Getenv("REACHWIRE")}, strings.Fields(strings.ReplaceAll(line, "FILE", path))...)
	command := exec.CommandContext(ctx, "prlimit", args...)
	command.Env = []string{"KUBECONFIG=" + os.DevNull}
	if strings.Contains(line, "FILE") {
		file, err := os.Create(path)
		require.NoError(t, err)
		write(file, content)
	} else {
		pipe, err := command.StdinPipe()
		require.NoError(t, err)
		go write(pipe, content)
	}
	var out, errs excerpt
	command.Stdout, command.Stderr = &out, &errs
	_ = command.Run() // the status tells
	state := command.ProcessState
	stdout, stderr = out.String(), errs.String()
	t.Logf("%.1f s of CPU, %d MiB: %.160s", (state.UserTime() + state.SystemTime()).Seconds(), state.SysUsage().(*syscall.Rusage).Maxrss>>10, stderr+stdout)
	require.NotRegexp(t, "goroutine |out of memory|cannot allocate", stderr)
	require.NoError(t, ctx.Err())
	return state.ExitCode(), stdout, stderr
}

// An excerpt keeps the start and the end of what is written to it.
type excerpt struct{ start, end []byte }

func (e *excerpt) Write(p []byte) (int, error) {
	const kept = 4096
	n := min(len(p), kept-len(e.start))
	e.start, e.end = append(e.start, p[:n]...), append(e.end, p[max(n, len(p)-kept):]...)
	e.end = e.end[max(len(e.end)-kept, 0):]
	return len(p), nil
}

func (e *excerpt) String() string { return string(e.start) + string(e.end) }

func write(to io.WriteCloser, content input) {
	defer to.Close()
	buffer := bufio.NewWriterSize(to, 64<<10)
	content(buffer)
	_ = buffer.Flush() // the command may have stopped reading
}
