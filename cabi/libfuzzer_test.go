//go:build linux && cgo && conformance

package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var fuzzTime = flag.String("libfuzzer", "", "how long to run libFuzzer: 5m, or 1000x for that many inputs")

// The first byte of an input chooses the entry points, as in testdata/fuzzer.c.
const (
	fuzzDevice   = "\x00"
	fuzzWorker   = "\x01"
	fuzzSnapshot = "\x02"
	fuzzFields   = "\x03"
	fuzzSettings = "\x04"
	fuzzStructs  = "\x05"
)

func TestLibFuzzer(t *testing.T) {
	if *fuzzTime == "" {
		t.Skip("make fuzz-cabi runs this")
	}
	limit := "-runs=" + strings.TrimSuffix(*fuzzTime, "x")
	if duration, err := time.ParseDuration(*fuzzTime); err == nil {
		limit = fmt.Sprintf("-max_total_time=%d", max(duration/time.Second, 1))
	} else {
		require.Regexp(t, `^\d+x$`, *fuzzTime)
	}
	needs(t)

	// A second build of the core, whose coverage libFuzzer sees.
	build := absolute(t, "../build/libfuzzer")
	output(t, makeCommand("BUILD="+build, "CABI_TAGS=netgo,osusergo,libfuzzer",
		"CABI_GOFLAGS=-gcflags=github.com/reachwire/reachwire/...=-d=libfuzzer", build+"/libreachwire.a"))
	t.Setenv("CC", "clang")
	fuzzer := compile(t, "testdata/fuzzer.c", instrumented(t, "fuzzer,address,undefined", build)...)

	corpus := build + "/corpus"
	require.NoError(t, os.MkdirAll(corpus, 0o755))
	for i, seed := range fuzzSeeds(t) {
		require.NoError(t, os.WriteFile(fmt.Sprintf("%s/seed-%d", corpus, i), []byte(seed), 0o644))
	}
	process := exec.Command(fuzzer, limit, "-timeout=20", "-max_len=16384", "-artifact_prefix="+build+"/", corpus)
	process.Dir = scratch
	log, err := process.CombinedOutput()
	require.NoError(t, err, "%s", log[max(len(log)-8000, 0):])
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	for _, line := range lines {
		if strings.Contains(line, "DONE") || strings.HasPrefix(line, "Done") {
			t.Log(line)
		}
	}
}

func fuzzSeeds(t *testing.T) []string {
	fixture := func(name string) string { return read(t, filepath.Join(scratch, name)) }
	const roce = "\x48\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff\x0a\x00\x00\x01"
	return []string{
		fuzzDevice + "\x04\x07\x00\x01\x80",
		fuzzDevice + roce,
		fuzzWorker + fixture("ib-peer.worker"),
		fuzzWorker + fixture("roce-peer.worker"),
		fuzzSnapshot + fixture("ib.json"),
		fuzzSnapshot + fixture("roce-no-routes.json"),
		fuzzFields + "\x0f\x00\x10\x11\x00" + roce + "1.22.0\nrail0\n10.0.0.0/8\nrail0\n::/0\neth0",
		fuzzSettings + "UCX_TLS=rc,tcp\nUCX_NET_DEVICES=mlx5_0:1\nUCX_IB_PKEY=auto\nUCX_MAX_RNDV_RAILS=4\nUCX_IB_NUM_PATHS=2",
		fuzzSettings + "UCX_UNIFIED_MODE=y\nUCX_ADDRESS_VERSION=v2\nUCX_IB_LID_PATH_BITS=0-3\nUCX_DISTANCE_BW=auto,sys:1GBs",
		fuzzStructs + strings.Repeat("\x00", 48),
	}
}
