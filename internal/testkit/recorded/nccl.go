package recorded

import (
	"encoding/json"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reachwire/reachwire/host"
)

// NCCLFolderVariable names a folder of fresh recordings to use in place of testdata/nccl.
const NCCLFolderVariable = "REACHWIRE_NCCL_RECORDINGS"

// An NCCLCase is what every line of conformance/nccllab has.
type NCCLCase struct {
	origin
	ID   string
	NCCL string
	Env  map[string]string
}

// NCCLPorts is what NCCL chose on one host, connecting each port to itself.
type NCCLPorts struct {
	NCCLCase
	HostID string `json:"host"`
	// NICs are in NCCL's order. A number is nil if NCCL failed before it used it; GIDIndex also if no GID is used.
	NICs []struct {
		Device    string
		GIDIndex  *int `json:"gid_index"`
		PKeyIndex *int `json:"pkey_index"`
		MTU       *int
	}
	Bootstrap string
}

// An NCCLJob is what NCCL connected for a job on every GPU of two hosts.
type NCCLJob struct {
	NCCLCase
	Tags    []string
	HostIDA string `json:"host_a"`
	HostIDB string `json:"host_b"`
	A, B    NCCLSide
	// Failed names the step at which NCCL gave up: bootstrap, collectives or sends. The rest is then incomplete.
	Failed             string
	Warnings           []string
	Collectives, Sends []NCCLConnection
}

// An NCCLSide is one host's part of a job.
type NCCLSide struct {
	Ports              []string
	Bootstrap, Network string
	Address            netip.Addr
	// GPUs has, for each GPU, the devices that it received on, and whether with GPUDirect.
	GPUs []map[string]bool
}

// An NCCLConnection is a pair of ports between which NCCL made a queue pair.
type NCCLConnection struct {
	A, B string
	GIDA *int `json:"gid_a"`
	GIDB *int `json:"gid_b"`
}

// AllNCCLPorts returns the lines of every release. Those of a ucx-hosts file are on the hosts of [Pairs].
func AllNCCLPorts(t testing.TB) []*NCCLPorts {
	t.Helper()
	return append(ncclLines[NCCLPorts](t, "ports"), ncclLines[NCCLPorts](t, ucxHosts)...)
}

// AllNCCLJobs returns the jobs of every release.
func AllNCCLJobs(t testing.TB) []*NCCLJob { t.Helper(); return ncclLines[NCCLJob](t, "jobs") }

const ucxHosts = "ucx-hosts"

func ncclLines[T any](t testing.TB, name string) (lines []*T) {
	t.Helper()
	dir, fresh := folder(t, NCCLFolderVariable, "nccl")
	files, _ := filepath.Glob(filepath.Join(dir, "*", name+".jsonl.gz")) // the pattern is well formed
	for _, file := range files {
		lines = append(lines, decoded[T](t, Corpus{filepath.Dir(file), fresh}, name)...)
	}
	return lines
}

// Host returns a host of the line, with the line's release and settings.
func (c *NCCLCase) Host(t testing.TB, id string) *host.Host {
	t.Helper()
	from := c.origin
	if strings.HasPrefix(filepath.Base(from.hostsPath), ucxHosts) {
		from = origin{filepath.Join(stored(t, "ucx"), "pairs.hosts.jsonl.gz")}
	}
	h := from.host(t, id)
	h.NCCL = host.NCCL{Version: host.Known(c.NCCL), Env: c.Env, Conf: map[string]string{}}
	return h
}

// Description returns what the lab needs to set a host of the line up again.
func (c *NCCLCase) Description(t testing.TB, id string) json.RawMessage {
	t.Helper()
	return c.facts(t, id).Description
}
