package pair_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

func checkMemory(t testing.TB, a, b *host.Host, memory wireup.Memory) *pair.Report {
	sideA, err := pair.NewSide("a", a, wireup.Options{PID: 1, Memory: memory})
	require.NoError(t, err)
	sideB, err := pair.NewSide("b", b, wireup.Options{PID: 2, Memory: memory})
	require.NoError(t, err)
	return pair.Check(sideA, sideB, pair.Options{})
}

func faultsOf(r *pair.Report) (codes []fabric.Code) {
	for _, f := range r.Findings {
		if f.Severity != fabric.Info {
			codes = append(codes, f.Code)
		}
	}
	return codes
}

// Left to itself, UCX spreads large messages over storage ports too, and opens only 16 of an instance's 32 EFAs.
func TestVendorHostsMoveGPUMemoryDirectlyWithTheOfferedSettings(t *testing.T) {
	untuned := map[hostgen.Shape][]fabric.Code{
		hostgen.DGXH100: {fabric.ManagementNIC}, hostgen.HGXB200: {fabric.ManagementNIC}, hostgen.EFAInstance: {fabric.GPUFarFromAdapter},
	}
	for _, shape := range hostgen.Shapes() {
		cluster := hostgen.Cluster{Shape: shape}
		a, b := cluster.Host(0), cluster.Host(1)
		r := checkMemory(t, a, b, wireup.GPUMemory)
		if len(a.GPUs) == 0 {
			assert.Equal(t, []fabric.Code{fabric.NoGPUTransport}, faultsOf(r), shape)
			continue
		}
		if assert.Equal(t, untuned[shape], faultsOf(r), shape); r.FixEnv != nil {
			a.UCX.Env, b.UCX.Env = r.FixEnv.A, r.FixEnv.B
			r = checkMemory(t, a, b, wireup.GPUMemory)
		}
		assert.Equal(t, reach.Reachable, r.Verdict, "%v: %s", shape, r.Summary)
		assert.Len(t, r.Routes, len(a.GPUs)*len(a.GPUs), shape)
	}
}

func TestGPUMemoryIsUnknownWithoutItsFacts(t *testing.T) {
	cluster := hostgen.Cluster{Rails: 2, GPUs: 2}
	for name, forget := range map[string]func(*host.Host){
		"GPUs":      func(h *host.Host) { h.GPUs = nil },
		"GPUDirect": func(h *host.Host) { h.GPUDirect = host.GPUDirect{} },
	} {
		b := cluster.Host(1)
		forget(b)
		r := checkMemory(t, cluster.Host(0), b, wireup.GPUMemory)
		assert.Equal(t, reach.Unknown, r.Verdict, name)
		assert.Equal(t, "facts are missing about b", r.Summary, name)
	}
}

func TestGPUMemoryAcrossNVLinkDomains(t *testing.T) {
	cluster := hostgen.Cluster{Rails: 2, GPUs: 2}
	a, b := cluster.Host(0), cluster.Host(1)
	for i := range a.GPUs {
		a.GPUs[i].NVLinkDomain, b.GPUs[i].NVLinkDomain = host.Known("rack.1"), host.Known("rack.1")
	}
	assert.Equal(t, "a and b move GPU memory by NVLink", checkMemory(t, a, b, wireup.GPUMemory).Summary)

	for i := range b.GPUs {
		b.GPUs[i].NVLinkDomain = host.Known("rack.2")
	}
	r := checkMemory(t, a, b, wireup.GPUMemory)
	assert.Equal(t, []fabric.Code{fabric.NVLinkDomainMismatch}, faultsOf(r))
	assert.NotNil(t, r.FixEnv)
}

func TestACSCountsOnlyBetweenAGPUAndItsAdapter(t *testing.T) {
	cluster := hostgen.Cluster{Shape: hostgen.DGXH100}
	a := cluster.Host(0)
	steps := strings.Split(a.GPUs[0].PCI.Path.Or(""), "/")
	for bridge, warns := range map[string]bool{steps[1]: false, steps[len(steps)-2]: true, "0000:ff:00.0": false} {
		a.Bridges = host.List[host.Bridge]{{Address: bridge, Redirects: true}}
		assert.Equal(t, warns, slices.Contains(faultsOf(checkMemory(t, a, cluster.Host(1), wireup.HostMemory)), fabric.ACSEnabled), bridge)
	}
}

func TestMemlockLimit(t *testing.T) {
	cluster := hostgen.Cluster{Rails: 1}
	a := cluster.Host(0)
	a.Process.Memlock, a.Process.MemlockExempt = host.Known[uint64](8<<20), host.Known(false)
	assert.Equal(t, []fabric.Code{fabric.MemlockLimit}, faultsOf(checkMemory(t, a, cluster.Host(1), wireup.HostMemory)))
	a.Process.MemlockExempt = host.Known(true)
	assert.Empty(t, faultsOf(checkMemory(t, a, cluster.Host(1), wireup.HostMemory)))
}
