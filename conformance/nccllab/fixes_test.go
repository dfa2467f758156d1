//go:build conformance

// Package nccllab_test puts reachwire's fixes to real NCCL.
package nccllab_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric/pair"
	ncclstack "github.com/reachwire/reachwire/internal/model/stack/nccl"
	"github.com/reachwire/reachwire/internal/testkit/nccltest"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
)

// startLab returns a function that runs a recorded job again with other settings.
func startLab(t *testing.T) func(line *recorded.NCCLJob, envA, envB map[string]string) *recorded.NCCLJob {
	t.Helper()
	server := exec.Command("./nccllab", "serve")
	server.Stderr = os.Stderr
	in, err := server.StdinPipe()
	require.NoError(t, err)
	out, err := server.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		require.NoError(t, in.Close())
		require.NoError(t, server.Wait())
	})
	requests, replies := json.NewEncoder(in), json.NewDecoder(out)
	return func(line *recorded.NCCLJob, envA, envB map[string]string) (reply *recorded.NCCLJob) {
		require.NoError(t, requests.Encode(map[string]any{
			"a": line.Description(t, line.HostIDA), "b": line.Description(t, line.HostIDB), "release": line.NCCL, "env_a": envA, "env_b": envB,
		}))
		require.NoError(t, replies.Decode(&reply))
		return reply
	}
}

func TestOfferedSettingsMakeNCCLChooseWhatWasSimulated(t *testing.T) {
	const fewFixes = 6
	run, tried := startLab(t), 0
	for _, line := range recorded.AllNCCLJobs(t) {
		open := func(name, id string, env map[string]string) *pair.Side {
			setup := pair.Setup{Stack: pair.NCCL}
			setup.Process.Env = env
			side, err := pair.Open(name, line.Host(t, id), setup)
			require.NoError(t, err)
			return side
		}
		fix := pair.Check(open("a", line.HostIDA, nil), open("b", line.HostIDB, nil), pair.Options{}).FixEnv
		if fix == nil || (testing.Short() && (tried == fewFixes || len(line.A.GPUs) > 2)) {
			continue
		}
		tried++
		a, b := open("a", line.HostIDA, fix.A), open("b", line.HostIDB, fix.B)
		own, theirs := ncclstack.NodeOf(a.Process()), ncclstack.NodeOf(b.Process())
		seen := run(line, own.Env, theirs.Env)
		t.Logf("%s %s %v: %v", line.NCCL, line.ID, line.Env, *fix)
		assert.Equal(t, reach.Reachable, pair.Verdict(a, b, pair.Options{}), line.ID)
		if assert.Empty(t, seen.Failed, "%s: %v", line.ID, seen.Warnings) {
			nccltest.AssertAgrees(t, seen, own, theirs, line.ID)
		}
	}
	require.Positive(t, tried)
	t.Logf("%d fixes", tried)
}
