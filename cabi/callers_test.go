//go:build linux && cgo

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPI(t *testing.T) { runCases(t, compile(t, "testdata/api.c", shared()...)) }

func TestOpinions(t *testing.T) { runCases(t, compile(t, "testdata/opinions.c", shared()...)) }

func TestThreads(t *testing.T) { run(t, compile(t, "testdata/threads.c", shared()...)) }

func TestHazards(t *testing.T) {
	for name, library := range map[string][]string{"shared": shared(), "static": static()} {
		t.Run(name, func(t *testing.T) {
			runCases(t, compile(t, "testdata/hazards.c", library...), "UCX_TLS=sysv", "GOMAXPROCS=128")
		})
	}
}

// The two plugins also put two Go runtimes in one process.
func TestPluginsCanBeUnloaded(t *testing.T) {
	linking := compile(t, "testdata/plugin.c", append(shared(), "-shared", "-fPIC")...)
	embedding := compile(t, "testdata/plugin.c", append(static(), "-shared", "-fPIC", "-Wl,-z,nodelete,--exclude-libs,ALL")...)
	run(t, compile(t, "testdata/unload.c", "-ldl"), linking, embedding)
}

func TestStaticLibraryBesideAnotherGoArchive(t *testing.T) {
	needs(t)
	archive := filepath.Join(t.TempDir(), "other.a")
	build := command(t, "go", "build", "-trimpath", "-buildvcs=false", "-buildmode=c-archive", "-o", archive, "./testdata/other")
	build.Dir = "."
	output(t, build)
	run(t, compile(t, "testdata/two_runtimes.c", append(static(), archive)...))
}

func TestMissingCoreIsAStatus(t *testing.T) {
	program := compile(t, "../examples/c/minimal.c", "-L"+prefix+"/lib", "-lreachwire")
	folder := t.TempDir()
	front, err := os.ReadFile(prefix + "/lib/libreachwire.so.1")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(folder+"/libreachwire.so.1", front, 0o700))
	process := command(t, program)
	process.Env = append(process.Env, "LD_LIBRARY_PATH="+folder)
	printed, err := process.CombinedOutput()
	assert.EqualError(t, err, "exit status 1")
	assert.Contains(t, string(printed), folder+"/libreachwire-core.so.")
}

func TestLibraryFoundByARelativePath(t *testing.T) {
	process := command(t, compile(t, "testdata/hazards.c", "-L"+prefix+"/lib", "-lreachwire"), "late_start")
	process.Env = append(process.Env, "LD_LIBRARY_PATH=prefix/lib")
	output(t, process)
}

func TestSanitizers(t *testing.T) {
	for _, sanitizer := range []string{"address,undefined", "thread"} {
		t.Run(sanitizer, func(t *testing.T) {
			flags := []string{"-fsanitize=" + sanitizer, "-fno-sanitize-recover=all"}
			needsFlags(t, flags...)
			run(t, compile(t, "testdata/threads.c", append(shared(), flags...)...))
		})
	}
}

func TestAddressSanitizerSeesACallersOverrun(t *testing.T) {
	needsFlags(t, "-fsanitize=address")
	process := command(t, compile(t, "testdata/overrun.c", append(shared(), "-fsanitize=address")...))
	process.Env = append(process.Env, "ASAN_OPTIONS=symbolize=0")
	printed, err := process.CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(printed), "heap-buffer-overflow")
}
