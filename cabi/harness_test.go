//go:build linux && cgo

package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// scratch holds the installed library under prefix, and the fixtures. C programs run in it.
var scratch, prefix string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "cabi"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	prefix = filepath.Join(scratch, "prefix")
	m.Run()
}

var install = sync.OnceValue(func() error {
	// go test reruns a test when a file that it has looked at changes, and does not see what make reads.
	for _, sources := range []string{".", "../examples/c", "../make/cabi.mk"} {
		if err := filepath.Walk(sources, func(_ string, _ fs.FileInfo, err error) error { return err }); err != nil {
			return err
		}
	}
	if output, err := makeCommand("install-lib", "PREFIX="+prefix).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return writeFixtures(scratch)
})

func makeCommand(arguments ...string) *exec.Cmd {
	command := exec.Command("make", append([]string{"-C", "..", "BUILD=" + filepath.Join(scratch, "build")}, arguments...)...)
	command.Env = append(os.Environ(), "MAKEFLAGS=", "DESTDIR=")
	return command
}

// needs installs the library, and skips the test unless the programs are there.
func needs(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range append(programs, "make", "objcopy") {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("needs %s", program)
		}
	}
	require.NoError(t, install())
}

func compiler() string { return cmp.Or(os.Getenv("CC"), "cc") }

func shared() []string {
	return []string{"-L" + prefix + "/lib", "-Wl,-rpath," + prefix + "/lib", "-lreachwire"}
}

func static() []string { return []string{prefix + "/lib/libreachwire.a"} }

// compile builds a C file of this folder, and returns the program's path.
func compile(t *testing.T, source string, flags ...string) string {
	t.Helper()
	needs(t)
	program := filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(source), ".c"))
	arguments := []string{"-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-pthread", "-I" + prefix + "/include", "-o", program, absolute(t, source)}
	run(t, compiler(), append(arguments, flags...)...)
	return program
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	require.NoError(t, err)
	return path
}

// command returns a process that is killed if it hangs.
func command(t *testing.T, program string, arguments ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	process := exec.CommandContext(ctx, program, arguments...)
	process.Dir, process.WaitDelay = scratch, time.Second
	process.Env = append(os.Environ(), "PKG_CONFIG_PATH="+prefix+"/lib/pkgconfig")
	return process
}

func run(t *testing.T, program string, arguments ...string) string {
	t.Helper()
	return output(t, command(t, program, arguments...))
}

func output(t *testing.T, process *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	process.Stderr = &stderr
	stdout, err := process.Output()
	require.NoError(t, err, "%v\n%.2000s%.4000s", process, stdout, &stderr)
	return string(stdout)
}

// runCases runs each case of a program that ends in run_case.
func runCases(t *testing.T, program string, environment ...string) {
	cases := strings.Fields(run(t, program))
	require.NotEmpty(t, cases)
	for _, name := range cases {
		t.Run(name, func(t *testing.T) {
			process := command(t, program, name)
			process.Env = append(process.Env, environment...)
			output(t, process)
		})
	}
}

// needsFlags skips the test unless an empty C program builds with these flags, and runs.
func needsFlags(t *testing.T, flags ...string) {
	t.Helper()
	program := filepath.Join(t.TempDir(), "empty")
	build := command(t, compiler(), append([]string{"-x", "c", "-", "-o", program}, flags...)...)
	build.Stdin = strings.NewReader("int main(void) { return 0; }")
	if build.Run() != nil || command(t, program).Run() != nil {
		t.Skipf("needs a toolchain and a kernel on which %v works", flags)
	}
}
