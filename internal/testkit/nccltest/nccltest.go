// Package nccltest holds the model of NCCL against what real NCCL did in the lab.
package nccltest

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
)

// AssertAgrees checks a job that NCCL finished. Its sends must connect exactly the ports
// that the model says, and its rings and trees only those that the model allows.
func AssertAgrees(t testing.TB, job *recorded.NCCLJob, a, b *nccl.Node, where string) {
	t.Helper()
	own, theirs, sends := sideOf(a), sideOf(b), group.Map(job.Sends, describe)
	if slices.ContainsFunc(slices.Concat(a.GPUs, b.GPUs), func(gpu *nccl.GPU) bool { return len(gpu.Adapters) > 1 }) {
		// A peer gets only some channels, so a job this small may leave out some of a GPU's adapters.
		assert.Subset(t, modelled(a, b, nccl.Send), sends, where)
		own, theirs = usedPart(own, job.A), usedPart(theirs, job.B)
	} else {
		assert.ElementsMatch(t, sends, modelled(a, b, nccl.Send), where)
	}
	if a.Network == nccl.Socket {
		// Early releases list their ports before they look at NCCL_NET.
		own.Ports, theirs.Ports = job.A.Ports, job.B.Ports
	}
	assert.Equal(t, job.A, own, where)
	assert.Equal(t, job.B, theirs, where)
	assert.Subset(t, modelled(a, b, nccl.Searched), group.Map(job.Collectives, describe), where)
}

// Ports returns the names of a node's NICs.
func Ports(n *nccl.Node) []string {
	return append([]string{}, group.Map(n.NICs, func(nic *nccl.NIC) string { return nic.Name })...)
}

// GIDIndex returns the index that the lab would record for a queue pair.
func GIDIndex(nic, peer *nccl.NIC) *int {
	if !nic.UsesGID(peer) {
		return nil
	}
	return &nic.GIDIndex
}

func sideOf(n *nccl.Node) recorded.NCCLSide {
	side := recorded.NCCLSide{Ports: Ports(n), Bootstrap: n.Bootstrap.Name, Address: n.Bootstrap.Address, Network: string(n.Network)}
	for range n.Host.GPUs {
		side.GPUs = append(side.GPUs, map[string]bool{})
	}
	for _, gpu := range n.GPUs {
		for _, adapter := range gpu.Adapters {
			side.GPUs[gpu.Index][adapter.Name()] = adapter.GPUDirect
		}
	}
	return side
}

// usedPart leaves out the adapters on which a GPU did not receive, if it received on any.
func usedPart(side, seen recorded.NCCLSide) recorded.NCCLSide {
	for i, used := range seen.GPUs {
		maps.DeleteFunc(side.GPUs[i], func(name string, _ bool) bool {
			_, listed := used[name]
			return !listed && len(used) > 0
		})
	}
	return side
}

func modelled(a, b *nccl.Node, least nccl.Use) []string {
	return group.Map(group.Where(nccl.Connect(a, b), func(c nccl.Connection) bool { return c.Use >= least }), func(c nccl.Connection) string {
		return describe(recorded.NCCLConnection{A: c.A.Name, B: c.B.Name, GIDA: GIDIndex(c.A, c.B), GIDB: GIDIndex(c.B, c.A)})
	})
}

func describe(c recorded.NCCLConnection) string {
	end := func(port string, gid *int) string {
		if gid == nil {
			return port
		}
		return fmt.Sprintf("%s GID %d", port, *gid)
	}
	return end(c.A, c.GIDA) + " to " + end(c.B, c.GIDB)
}
