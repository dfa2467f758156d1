//go:build conformance

// Package ucxlab_test puts questions to real UCX, in the lab, and to reachwire.
package ucxlab_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/internal/testkit/recorded"
)

// A lab is a running "ucxlab serve".
type lab struct {
	requests *json.Encoder
	replies  *json.Decoder
}

func startLab(t *testing.T) *lab {
	t.Helper()
	server := exec.Command("./ucxlab", "serve")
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
	return &lab{json.NewEncoder(in), json.NewDecoder(out)}
}

func (l *lab) ask(t *testing.T, request map[string]any, reply any) {
	t.Helper()
	require.NoError(t, l.requests.Encode(request))
	require.NoError(t, l.replies.Decode(reply))
}

// pair runs a recorded pair again with other settings.
func (l *lab) pair(t *testing.T, p *recorded.Pair, envA, envB map[string]string) *recorded.Pair {
	t.Helper()
	var reply recorded.Pair
	l.ask(t, map[string]any{
		"op": "pair", "a": recorded.Description(t, p.HostIDA), "b": recorded.Description(t, p.HostIDB),
		"env_a": envA, "env_b": envB, "features": p.Features, "peer_errors": p.PeerErrors,
	}, &reply)
	return &reply
}

// verdicts asks the interface of a reach line about device addresses. It
// returns, for each scope, a y or an n for each address.
func (l *lab) verdicts(t *testing.T, line *recorded.Reach, addresses map[string][]recorded.Hex) map[string]string {
	t.Helper()
	var reply struct {
		recorded.Failure
		Local    recorded.Resource
		Verdicts map[string]string
	}
	l.ask(t, map[string]any{
		"op": "verdicts", "host": recorded.Description(t, line.HostID), "env": line.Env, "addresses": addresses,
	}, &reply)
	require.Empty(t, reply.Error, "%s: %v", line.ID, reply.Log)
	require.Equal(t, line.Local.DeviceAddr, reply.Local.DeviceAddr, "%s: the lab opened another interface", line.ID)
	return reply.Verdicts
}
