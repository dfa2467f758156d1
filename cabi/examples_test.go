//go:build linux && cgo

package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const minimalOutput = `peer 0: reachable
peer 1: unreachable: P_Keys 0xffff and 0x8001 are in different partitions
`

func TestMinimalExampleWithOnlyPkgConfig(t *testing.T) {
	for name, build := range map[string][]string{
		"C shared":   {compiler(), "-std=c99"},
		"C static":   {compiler(), "-std=c99", "-static"},
		"C++ shared": {"c++", "-std=c++11", "-x", "c++"},
		"C++ static": {"c++", "-std=c++11", "-x", "c++", "-static"},
	} {
		t.Run(name, func(t *testing.T) {
			needs(t, "pkg-config", build[0])
			if strings.HasSuffix(name, "static") {
				needsFlags(t, "-static")
			}
			folder := t.TempDir()
			require.NoError(t, os.WriteFile(folder+"/caller.c", []byte(read(t, "../examples/c/minimal.c")), 0o600))
			arguments := slices.Concat(build[1:], []string{"-pedantic", "-Wall", "-Wextra", "-Werror", "-Wl,--fatal-warnings", folder + "/caller.c", "-o", folder + "/caller"})
			run(t, build[0], append(arguments, strings.Fields(run(t, "pkg-config", "--cflags", "--libs", "reachwire"))...)...)
			assert.Equal(t, minimalOutput, run(t, folder+"/caller"))
		})
	}
}

func TestManualShowsTheMinimalExample(t *testing.T) {
	manual := read(t, "../docs/c-api.md")
	assert.Contains(t, manual, read(t, "../examples/c/minimal.c"))
	assert.Contains(t, manual, minimalOutput)
}

func TestLanesExample(t *testing.T) {
	program := compile(t, "../examples/c/lanes.c", shared()...)
	assert.Regexp(t, `^reachable\nrc_mlx5 +mlx5_0:1 +path 0 to entry \d+: am rma_bw`, run(t, program, "ib-peer.worker", "ib.json"))
	assert.Regexp(t, `^reachable\nrc_mlx5 `, run(t, program, absolute(t, "../examples/lanes/gpu02.address"), absolute(t, "../examples/lanes/gpu01.json")))
}

func TestMatchExample(t *testing.T) {
	printed := run(t, compile(t, "../examples/c/match.c", shared()...), "verbs", absolute(t, "../examples/check/roce01.json"), absolute(t, "../examples/check/roce02.json"))
	assert.Contains(t, printed, "mlx5_1:1 GID index 3 -> mlx5_1:1 GID index 3, MTU 4096")
}

func TestPredicateExample(t *testing.T) {
	assert.Equal(t, "right on all\n", run(t, compile(t, "../examples/c/predicate.c", append(shared(), "-DIN_PROCESS", "-DMENDED")...)))
}

func TestPythonExample(t *testing.T) {
	needs(t, "python3")
	process := command(t, "python3", absolute(t, "../examples/c/check.py"), "ib.json", "rc_mlx5", "000700", "0407000180")
	process.Env = append(process.Env, "LD_LIBRARY_PATH="+prefix+"/lib")
	assert.Equal(t, strings.NewReplacer("peer 0", "000700", "peer 1", "0407000180").Replace(minimalOutput), output(t, process))
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}
