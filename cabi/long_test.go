//go:build linux && cgo && conformance

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLongMemoryStaysFlat(t *testing.T) {
	t.Log(run(t, compile(t, "testdata/memory.c", shared()...)))
}

// instrumented returns the flags that compile the front into a program, around the core of a build folder.
func instrumented(t *testing.T, sanitizers, build string) []string {
	flags := []string{"-g", "-O1", "-fsanitize=" + sanitizers, "-fno-sanitize-recover=all", build + "/obj/lazy-core.o"}
	for _, name := range []string{"calls", "names", "unsized", "start", "load_static"} {
		flags = append(flags, absolute(t, "front/"+name+".c"))
	}
	return flags
}

// Here the front is instrumented too, and nothing is skipped.
func TestLongSanitizers(t *testing.T) {
	for _, sanitizer := range []string{"address,undefined", "thread"} {
		t.Run(sanitizer, func(t *testing.T) {
			needs(t)
			flags := instrumented(t, sanitizer, scratch+"/build")
			run(t, compile(t, "testdata/threads.c", flags...))
			runCases(t, compile(t, "testdata/api.c", flags...))
		})
	}
}

func TestLongCMake(t *testing.T) {
	needs(t, "cmake")
	build := t.TempDir()
	run(t, "cmake", "-S", absolute(t, "../examples/c"), "-B", build, "-DCMAKE_PREFIX_PATH="+prefix)
	run(t, "cmake", "--build", build)
	assert.Equal(t, minimalOutput, run(t, build+"/minimal"))
	assert.Equal(t, minimalOutput, run(t, build+"/minimal-static"))
}

func TestLongStagedInstall(t *testing.T) {
	needs(t)
	stage := t.TempDir()
	output(t, makeCommand("install", "PREFIX=/usr", "DESTDIR="+stage))
	assert.Contains(t, run(t, stage+"/usr/bin/reachwire", "--help"), "UCX")
	pc, err := os.ReadFile(filepath.Join(stage, "usr/lib/pkgconfig/reachwire.pc"))
	require.NoError(t, err)
	assert.Contains(t, string(pc), "libdir=/usr/lib\n")
	assert.NotContains(t, string(pc), "rpath")
	program := compile(t, "../examples/c/minimal.c", "-L"+stage+"/usr/lib", "-Wl,-rpath,"+stage+"/usr/lib", "-lreachwire")
	assert.Equal(t, minimalOutput, run(t, program))
}
