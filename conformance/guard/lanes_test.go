//go:build conformance

package guard_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
)

// startLab returns a function that runs a recorded pair again, with more in both sides' environments.
func startLab(t *testing.T) func(p *recorded.Pair, more map[string]string) *recorded.Pair {
	server := exec.Command(ucxlab, "serve")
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
	replies := json.NewDecoder(out)
	return func(p *recorded.Pair, more map[string]string) *recorded.Pair {
		request := map[string]any{"op": "pair", "features": p.Features, "peer_errors": p.PeerErrors}
		add := func(side, hostID string, settings map[string]string, cuda *recorded.CUDA) {
			env := map[string]string{}
			maps.Copy(env, settings)
			maps.Copy(env, more)
			request[side], request["env_"+side] = recorded.Description(t, hostID), env
			if cuda != nil {
				request["cuda_"+side] = map[string]any{"visible": cuda.Visible, "contexts": cuda.Contexts, "current": cuda.Current}
			}
		}
		add("a", p.HostIDA, p.EnvA, p.CUDAA)
		add("b", p.HostIDB, p.EnvB, p.CUDAB)
		require.NoError(t, json.NewEncoder(in).Encode(request))
		var reply recorded.Pair
		require.NoError(t, replies.Decode(&reply))
		return &reply
	}
}

// lanesOf describes both endpoints by what does not depend on the order in which UCX loads its modules.
func lanesOf(p *recorded.Pair) (lanes []string) {
	for _, direction := range []*recorded.Direction{p.AToB, p.BToA} {
		if direction == nil {
			continue
		}
		// The flags say whether the peer is taken to be on this host.
		lanes = append(lanes, fmt.Sprintf("endpoint %q, flags %#x", direction.EP.Error, direction.EP.Key.Flags))
		for _, lane := range direction.EP.Lanes {
			lanes = append(lanes, fmt.Sprint(lane.TL, " ", lane.Device, " ", direction.Unpacked.Entries[lane.RemoteEntry].DevAddr, " ", lane.PathIndex, lane.LaneTypes))
		}
	}
	return lanes
}

// stopped returns the RDMA lanes that the wire refuses, with the facts of both hosts.
func stopped(t *testing.T, p, answers *recorded.Pair) []recorded.RDMALane {
	return slices.DeleteFunc(p.RDMALanes(t, answers), func(l recorded.RDMALane) bool {
		return wire.Between(l.Local, l.Remote).Answer != reach.Unreachable
	})
}

func isGDA(l recorded.RDMALane) bool { return l.TL == "rc_gda" }

func recordedPairs(t *testing.T, keep func(*recorded.Pair) bool) (pairs []*recorded.Pair) {
	const shortRunShare = 25
	corpus := recorded.Current(t)
	all := slices.DeleteFunc(slices.Concat(corpus.Pairs(t), corpus.Named(t, "gpu"), corpus.Named(t, "efa")), func(p *recorded.Pair) bool { return !keep(p) })
	for i, p := range all {
		if !testing.Short() || i%shortRunShare == 0 {
			pairs = append(pairs, p)
		}
	}
	require.NotEmpty(t, pairs)
	return pairs
}

func TestGuardKeepsTheLanesOfHealthyPairs(t *testing.T) {
	run, guard := startLab(t), map[string]string{"LD_PRELOAD": built(t, "libreachwire-guard.so")}
	pairs := recordedPairs(t, func(p *recorded.Pair) bool { return p.Tags[0] == "healthy" && len(stopped(t, p, p)) == 0 })
	for i, p := range pairs {
		got, want := lanesOf(run(p, guard)), lanesOf(p)
		if !slices.Equal(got, want) {
			// UCX's choice also depends on this machine's processor.
			want = lanesOf(run(p, nil))
		}
		if assert.Equal(t, want, got, p.ID) {
			t.Logf("%d of %d: %s", i+1, len(pairs), p.ID)
		}
	}
}

func TestGuardLeavesNoGDALaneThatTheWireRefuses(t *testing.T) {
	run, guard := startLab(t), map[string]string{"LD_PRELOAD": built(t, "libreachwire-guard.so")}
	for _, p := range recordedPairs(t, func(p *recorded.Pair) bool { return slices.ContainsFunc(stopped(t, p, p), isGDA) }) {
		answers := run(p, guard)
		for _, lane := range stopped(t, p, answers) {
			assert.False(t, isGDA(lane), "%s: %v", p.ID, wire.Between(lane.Local, lane.Remote).Cause.Message)
		}
		require.NotNil(t, answers.AToB, p.ID)
		assert.NotContains(t, []string{answers.AToB.EP.Error, answers.BToA.EP.Error}, "crashed", p.ID)
		t.Logf("%s: %d rc_gda lanes are left, and the endpoints' errors are %q and %q", p.ID,
			len(slices.DeleteFunc(p.RDMALanes(t, answers), func(l recorded.RDMALane) bool { return !isGDA(l) })), answers.AToB.EP.Error, answers.BToA.EP.Error)
	}
}
