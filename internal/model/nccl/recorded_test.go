package nccl_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
)

func open(t *testing.T, line *recorded.NCCLCase, id string) *nccl.Node {
	t.Helper()
	version, err := nccl.ParseVersion(line.NCCL)
	require.NoError(t, err)
	return nccl.Open(ports.Read(id, line.Host(t, id)), version, line.Env)
}

func names(nics []*nccl.NIC) []string {
	return append([]string{}, group.Map(nics, func(nic *nccl.NIC) string { return nic.Name })...)
}

func gidIndex(nic, peer *nccl.NIC) *int {
	if !nic.UsesGID(peer) {
		return nil
	}
	return &nic.GIDIndex
}

func TestRecordedPorts(t *testing.T) {
	lines := recorded.AllNCCLPorts(t)
	require.NotEmpty(t, lines)
	for _, line := range lines {
		node := open(t, &line.NCCLCase, line.HostID)
		where := []any{"%s %s %v", line.NCCL, line.ID, line.Env}
		// Early releases name the interface only in the line that lists their ports.
		if line.Bootstrap != "" || len(node.NICs) > 0 || node.Version == nccl.Newest {
			assert.Equal(t, line.Bootstrap, node.Bootstrap.Name, where...)
		}
		if !assert.Len(t, node.NICs, len(line.NICs), where...) {
			continue
		}
		for _, want := range line.NICs {
			i := slices.Index(names(node.NICs), want.Device)
			require.GreaterOrEqual(t, i, 0, where...)
			assert.Equal(t, line.NICs[i].Device, want.Device, where...)
			switch nic := node.NICs[i]; {
			case want.MTU == nil:
				assert.True(t, nic.GID == nil || nic.PKey.IsAbsent(), where...)
			default:
				assert.Equal(t, want.GIDIndex, gidIndex(nic, nic), where...)
				assert.Equal(t, *want.PKeyIndex, nic.PKeyIndex, where...)
				assert.Equal(t, *want.MTU, nic.MTU.Bytes(), where...)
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
		where := []any{"%s %s %v %v", line.NCCL, line.ID, line.Tags, line.Env}
		connections := nccl.Connect(a, b)
		if line.Failed != "" {
			assert.True(t, mustFail(a, b) || slices.ContainsFunc(connections, mayFail), where...)
			continue
		}
		assert.False(t, mustFail(a, b), where...)
		assert.Equal(t, line.A, sideOf(a), where...)
		assert.Equal(t, line.B, sideOf(b), where...)
		assert.ElementsMatch(t, line.Sends, recordedAs(connections, nccl.Send), where...)
		assert.Subset(t, recordedAs(connections, nccl.Searched), line.Collectives, where...)
	}
	t.Logf("%d recordings", len(lines))
}

func sideOf(n *nccl.Node) recorded.NCCLSide {
	side := recorded.NCCLSide{Ports: names(n.NICs), Bootstrap: n.Bootstrap.Name, Address: n.Bootstrap.Address, Network: string(n.Network)}
	for i := range n.Host.GPUs {
		side.GPUs = append(side.GPUs, map[string]bool{})
		if n.Network == nccl.IB {
			for _, adapter := range n.GPUs[i].Adapters {
				side.GPUs[i][adapter.Name()] = adapter.GPUDirect
			}
		}
	}
	return side
}

func recordedAs(connections []nccl.Connection, least nccl.Use) (pairs []recorded.NCCLConnection) {
	for _, c := range connections {
		if c.Use >= least {
			pairs = append(pairs, recorded.NCCLConnection{A: c.A.Name, B: c.B.Name, GIDA: gidIndex(c.A, c.B), GIDB: gidIndex(c.B, c.A)})
		}
	}
	return pairs
}
