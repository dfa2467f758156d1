//go:build conformance

// Package guard_test runs libreachwire's validation and its guard beside real UCX, in the lab.
package guard_test

import (
	"bufio"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const ucxlab = "../ucxlab/ucxlab"

var build = flag.String("build", "../../build", "the folder with the command and the guard")

func built(t testing.TB, name string) string {
	path, err := filepath.Abs(filepath.Join(*build, name))
	require.NoError(t, err)
	require.FileExists(t, path)
	return path
}

// guarded returns the command line that runs a command under the guard.
func guarded(t testing.TB, command ...string) []string {
	return append([]string{built(t, "reachwire"), "run", "--"}, command...)
}

func output(t testing.TB, program string, arguments ...string) string {
	t.Helper()
	process := exec.Command(program, arguments...)
	process.Stderr = os.Stderr
	printed, err := process.Output()
	require.NoError(t, err, process)
	return strings.TrimSpace(string(printed))
}

// compile builds a program of native/. The empty release is the one whose lanes we model.
func compile(t testing.TB, source, release string) string {
	t.Helper()
	ucx := output(t, "bash", "-c", `source ../lib.sh && ucx_prefix "${0:-$current_ucx}"`, release)
	program := filepath.Join(t.TempDir(), strings.TrimSuffix(source, ".c"))
	output(t, cmp.Or(os.Getenv("CC"), "cc"),
		"-O2", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-isystem", ucx+"/include", "native/"+source, "-o", program,
		"-L"+ucx+"/lib", "-Wl,-rpath,"+ucx+"/lib", "-lucp", "-lucs",
	)
	return program
}

// labHost returns the path of one of the lab's hosts.
func labHost(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("../ucxlab/hosts/" + name + ".json")
	require.NoError(t, err)
	return describedHost(t, text)
}

// describedHost writes a host's description, with the real namespace ids, as Go programs need.
func describedHost(t testing.TB, text []byte) string {
	t.Helper()
	var description map[string]any
	require.NoError(t, json.Unmarshal(text, &description))
	description["ns"] = nil
	text, err := json.Marshal(description)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "host.json")
	require.NoError(t, os.WriteFile(path, text, 0o600))
	return path
}

// A labProcess is a program that runs in a host of the lab, and talks in lines.
type labProcess struct {
	in  io.WriteCloser
	out *bufio.Scanner
}

// start gives the program a PID namespace too: a damaged address names processes, which UCX then opens and reads.
func start(t testing.TB, hostFile string, settings []string, command ...string) *labProcess {
	t.Helper()
	process := exec.Command(ucxlab, append([]string{"exec", hostFile, "--", "unshare", "--pid", "--fork", "--mount-proc"}, command...)...)
	// The lab's ucx.conf keeps a TCP connect from blocking.
	process.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "REACHWIRE_CACHE=" + os.Getenv("REACHWIRE_CACHE"),
		"UCX_CONFIG_DIR=../ucxlab/lab", "UCX_LOG_FILE=stderr", "UCX_WARN_UNUSED_ENV_VARS=n"}, settings...)
	process.Stderr = os.Stderr
	in, err := process.StdinPipe()
	require.NoError(t, err)
	out, err := process.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, process.Start())
	t.Cleanup(func() {
		_ = in.Close()
		_ = out.Close()
		require.NoError(t, process.Wait())
	})
	return &labProcess{in, bufio.NewScanner(out)}
}

func (p *labProcess) line(t testing.TB) string {
	t.Helper()
	require.True(t, p.out.Scan(), "the program in the lab has ended")
	return p.out.Text()
}

func (p *labProcess) address(t testing.TB) []byte {
	t.Helper()
	packed, err := hex.DecodeString(p.line(t))
	require.NoError(t, err)
	return packed
}

// ask sends all the addresses, ends the input, and returns a line for each.
func (p *labProcess) ask(t testing.TB, addresses [][]byte) []string {
	t.Helper()
	go func() {
		defer p.in.Close()
		for _, packed := range addresses {
			if _, err := io.WriteString(p.in, hex.EncodeToString(packed)+"\n"); err != nil {
				return
			}
		}
	}()
	lines := make([]string, len(addresses))
	for i := range lines {
		lines[i] = p.line(t)
	}
	return lines
}
