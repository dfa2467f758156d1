//go:build linux && cgo

package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
)

// requireAgreement holds examples/c/match.c, which passes B through its exported bytes, against the command's engine.
func requireAgreement(t *testing.T, program string, paths [2]string) {
	for _, stack := range []pair.Stack{pair.UCX, pair.Verbs} {
		var sides [2]*pair.Side
		for i, path := range paths {
			h, err := host.Decode([]byte(read(t, path)))
			require.NoError(t, err)
			sides[i], err = pair.Open(path, h, pair.Setup{Stack: stack})
			require.NoError(t, err)
		}
		want := pair.Diagnose(sides[0], sides[1], pair.Options{})
		printed, _ := command(t, program, string(stack), paths[0], paths[1]).CombinedOutput()
		if strings.Contains(string(printed), ".json: UCX would not start") {
			assert.Equal(t, reach.Unreachable, want.Verdict, "%s", printed)
			continue
		}
		head, _, _ := strings.Cut(string(printed), ":")
		answer, code, _ := strings.Cut(head, " ")
		require.Equal(t, want.Verdict.String(), answer, "%s %v\n%s", stack, paths, printed)
		if want.Verdict == reach.Unreachable {
			assert.True(t, slices.ContainsFunc(want.Findings, func(f fabric.Finding) bool { return f.Severity == fabric.Error && string(f.Code) == code }),
				"%s %v\n%s\n%v", stack, paths, printed, want.Findings)
		} else if stack == pair.Verbs {
			assert.Equal(t, want.Verdict == reach.Reachable, strings.Count(string(printed), "\n") > 1, "rails: %s", printed)
		}
	}
}

func TestOpinionsAreTheCommands(t *testing.T) {
	program := compile(t, "../examples/c/match.c", shared()...)
	paths, err := filepath.Glob(absolute(t, "testdata/hosts/*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, a := range paths {
		for _, b := range paths {
			requireAgreement(t, program, [2]string{a, b})
		}
	}
}

func TestOpinionsOnRecordedSoftRoCE(t *testing.T) {
	program := compile(t, "../examples/c/match.c", shared()...)
	for _, scenario := range recorded.SoftRoCE(t) {
		var paths [2]string
		for i, guest := range []recorded.Guest{scenario.Hosts.A, scenario.Hosts.B} {
			text, err := capture.Open(guest.Text)
			require.NoError(t, err)
			sysfs, err := capture.Open(guest.Archive)
			require.NoError(t, err)
			h, _ := host.Merge(text.Host, sysfs.Host)
			h.UCX.Env = scenario.Env
			var snapshot bytes.Buffer
			require.NoError(t, host.Encode(&snapshot, h))
			paths[i] = filepath.Join(t.TempDir(), scenario.Name+".json")
			require.NoError(t, os.WriteFile(paths[i], snapshot.Bytes(), 0o600))
		}
		requireAgreement(t, program, paths)
		requireAgreement(t, program, [2]string{paths[1], paths[0]})
	}
}
