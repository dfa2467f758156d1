package nccl_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/testkit/nccltest"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
)

func open(t *testing.T, line *recorded.NCCLCase, id string) *nccl.Node {
	t.Helper()
	version, err := nccl.ParseVersion(line.NCCL)
	require.NoError(t, err)
	return nccl.Open(ports.Read(id, line.Host(t, id)), version, line.Env)
}

func TestRecordedPorts(t *testing.T) {
	lines := recorded.AllNCCLPorts(t)
	require.NotEmpty(t, lines)
	for _, line := range lines {
		node := open(t, &line.NCCLCase, line.HostID)
		where := fmt.Sprint(line.NCCL, " ", line.ID, line.Env)
		// Early releases name the interface only in the line that lists their ports.
		if line.Bootstrap != "" || len(node.NICs) > 0 || node.Version == nccl.Newest {
			assert.Equal(t, line.Bootstrap, node.Bootstrap.Name, where)
		}
		if !assert.Len(t, node.NICs, len(line.NICs), where) {
			continue
		}
		for i, want := range line.NICs {
			assert.Equal(t, want.Device, node.NICs[i].Name, where)
			if nic := node.NICs[i]; want.MTU == nil {
				assert.True(t, nic.GID == nil || nic.PKey.IsAbsent(), where)
			} else {
				assert.Equal(t, want.GIDIndex, nccltest.GIDIndex(nic, nic), where)
				assert.Equal(t, *want.PKeyIndex, nic.PKeyIndex, where)
				assert.Equal(t, *want.MTU, nic.MTU.Bytes(), where)
			}
		}
	}
	t.Logf("%d recordings", len(lines))
}

// mustFail reports whether NCCL ends a job itself. The fake verbs accept much that a real port would not.
func mustFail(a, b *nccl.Node) bool {
	return a.Network != b.Network || a.Network == nccl.NoNetwork
}

func mayFail(c nccl.Connection) bool {
	return c.A.LinkLayer != c.B.LinkLayer || c.A.GID == nil || c.B.GID == nil || c.A.PKey.IsAbsent() || c.B.PKey.IsAbsent()
}

func TestRecordedJobs(t *testing.T) {
	lines := recorded.AllNCCLJobs(t)
	require.NotEmpty(t, lines)
	for _, line := range lines {
		a, b := open(t, &line.NCCLCase, line.HostIDA), open(t, &line.NCCLCase, line.HostIDB)
		where := fmt.Sprint(line.NCCL, " ", line.ID, line.Tags, line.Env)
		connections := nccl.Connect(a, b)
		if line.Failed != "" {
			assert.True(t, mustFail(a, b) || slices.ContainsFunc(connections, mayFail), where)
			continue
		}
		assert.False(t, mustFail(a, b), where)
		nccltest.AssertAgrees(t, line, a, b, where)
	}
	t.Logf("%d recordings", len(lines))
}
