package wireup_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/wireuptest"
)

func TestGPURoutes(t *testing.T) {
	cluster := wireuptest.Cluster{Rails: 2, GPUs: 2}
	wireuptest.New(cluster).WantGPURoute(t, wireup.RouteGPUDirect)
	wireuptest.New(cluster).Env("UCX_IB_GPU_DIRECT_RDMA=n").WantGPURoute(t, wireup.RouteStaged)
	wireuptest.New(cluster).Env("UCX_TLS=tcp,cuda").WantGPURoute(t, wireup.RouteTCP)
	wireuptest.New(cluster).Env("UCX_TLS=rc").WantGPURoute(t, wireup.RouteNone)

	h := cluster.Host(0)
	h.GPUs[0].NVLinks, h.GPUs[1].NVLinks = map[string]int{"1": 18}, map[string]int{"0": 18}
	wireuptest.Between(h, h).WantGPURoute(t, wireup.RouteNVLink)
	h.GPUs[0].NVLinks, h.GPUs[1].NVLinks = map[string]int{}, map[string]int{}
	// UCX rates cuda_ipc between NUMA nodes as slower than a copy.
	wireuptest.Between(h, h).Env("UCX_TLS=sm,cuda").WantGPURoute(t, wireup.RouteStaged)
	wireuptest.Between(h, h).Env("UCX_TLS=sm,cuda", "UCX_RNDV_SCHEME=put_zcopy").WantGPURoute(t, wireup.RoutePCIe)
}

func TestARouteIsUnknownWithoutTheGPUDirectFacts(t *testing.T) {
	s := wireuptest.New(wireuptest.Cluster{Rails: 1, GPUs: 1})
	s.B.Host.GPUDirect = host.GPUDirect{}
	routes, err := s.GPURoutes()
	require.NoError(t, err)
	require.Len(t, routes, 1)
	assert.True(t, routes[0].Unknown)
}

func BenchmarkGPURoutes(b *testing.B) {
	cluster := wireuptest.Cluster{Shape: wireuptest.DGXH100}
	hostA, hostB := cluster.Host(0), cluster.Host(1)
	for b.Loop() {
		own, errA := wireup.Open(hostA, wireup.Options{PID: 1})
		other, errB := wireup.Open(hostB, wireup.Options{PID: 2})
		if errA != nil || errB != nil || len(own.GPURoutes(other, wireup.Request{}))+len(other.GPURoutes(own, wireup.Request{})) != 128 {
			b.Fatal(errA, errB)
		}
	}
}
