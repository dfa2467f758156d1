package wireuptest_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/wireuptest"
)

// A spy records failures.
type spy struct {
	testing.TB
	failures string
}

func (s *spy) Error(args ...any) { s.failures += fmt.Sprint(args...) }

func oneRail() *wireuptest.Scenario { return wireuptest.New(wireuptest.Cluster{Rails: 1}) }

func TestEightRails(t *testing.T) {
	wireuptest.New(wireuptest.Cluster{}).Lanes().Golden(t, "testdata/eight-rails.golden")
}

func TestFailuresShowTheReason(t *testing.T) {
	t.Setenv(wireuptest.UpdateVariable, "")
	s := oneRail()
	s.B.PKeys("mlx5_0:1", 0x8012)
	for _, assertion := range []func(*wireuptest.Result, testing.TB){
		func(r *wireuptest.Result, t testing.TB) { r.Want(t, "rc_mlx5 mlx5_0:1 -> mlx5_0:1 path 0: am") },
		func(r *wireuptest.Result, t testing.TB) { r.WantRole(t, wireup.RoleAM, "rc_mlx5 mlx5_0:1 -> mlx5_0:1") },
		func(r *wireuptest.Result, t testing.TB) { r.WantUnreachable(t, "") },
		func(r *wireuptest.Result, t testing.TB) { r.Golden(t, "testdata/eight-rails.golden") },
		func(r *wireuptest.Result, t testing.TB) { r.Golden(t, "testdata/absent.golden") },
	} {
		spy := &spy{TB: t}
		assertion(s.Lanes(), spy)
		assert.Contains(t, spy.failures, "tcp eth0 -> eth0 path 0: am")
		assert.Contains(t, spy.failures, "P_Keys 0xffff and 0x8012 are in different partitions")
	}
}

func TestFailuresFitAScreen(t *testing.T) {
	for _, tls := range []string{"all", "rc"} {
		s, spy := wireuptest.New(wireuptest.Cluster{Network: wireuptest.IsolatedRoCE, GPUs: 8}).Env("UCX_TLS="+tls, "UCX_MAX_RNDV_RAILS=8"), &spy{TB: t}
		if tls == "rc" {
			s.B = wireuptest.New(wireuptest.Cluster{}).B
		}
		result := s.Lanes()
		result.Want(spy, slices.Repeat([]string{"another lane"}, 30)...)
		assert.LessOrEqual(t, strings.Count(spy.failures, "\n"), 22)
		assert.Less(t, len(spy.failures), 2500)
		assert.True(t, strings.Contains(result.Trace(), "mlx5_7:1 -> mlx5_6:1"), "the trace has every pair")
	}
}

func TestWrongGPURoutesAreFoldedAndHaveACause(t *testing.T) {
	spy := &spy{TB: t}
	wireuptest.New(wireuptest.Cluster{Shape: wireuptest.DGXH100}).Env("UCX_TLS=rc").WantGPURoute(spy, wireup.RouteGPUDirect)
	assert.Equal(t, `wireuptest: want gpudirect between each two GPUs
got:
  64 of 64 pairs, first GPU 0 to GPU 0: none, because without cuda_copy UCX takes GPU memory for host memory (no-gpu-transport)`, spy.failures)
}

func TestAssertionsWorkInsideAProperty(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		s, dead := wireuptest.New(wireuptest.Cluster{Rails: 2}).Env("UCX_TLS=rc_x"), rapid.IntRange(0, 1).Draw(t, "dead rail")
		s.A.PortDown(fmt.Sprintf("mlx5_%d:1", dead))
		s.B.PortDown(fmt.Sprintf("mlx5_%d:1", dead))
		s.Lanes().WantRole(t, wireup.RoleAM, fmt.Sprintf("rc_mlx5 mlx5_%d:1 -> mlx5_%[1]d:1", 1-dead))
	})
}

func TestOutcomes(t *testing.T) {
	routed := func() *wireuptest.Scenario {
		return wireuptest.New(wireuptest.Cluster{Network: wireuptest.RoutedRoCE, Rails: 2})
	}
	outcomes := func(s *wireuptest.Scenario) (failures [3]string) {
		r, spies := s.Lanes(), [3]spy{{TB: t}, {TB: t}, {TB: t}}
		r.WantRDMA(&spies[0])
		r.WantRails(&spies[1], 2)
		r.WantCarried(&spies[2])
		return [3]string{spies[0].failures, spies[1].failures, spies[2].failures}
	}
	assert.Equal(t, [3]string{}, outcomes(routed()))

	oneDown := routed()
	oneDown.B.PortDown("mlx5_0:1")
	failures := outcomes(oneDown)
	assert.Contains(t, failures[1], "want 2 rails, got 1")
	assert.Empty(t, failures[0]+failures[2])

	failures = outcomes(routed().Env("UCX_TLS=tcp"))
	assert.Contains(t, failures[0], "want the data on RDMA")
	assert.Empty(t, failures[2])

	// UCX on A cannot see that B has no way back.
	oneWay := routed()
	oneWay.B.DeleteRoute("10.1.0.0/16", "rail1").DeleteRoute("10.0.0.0/8", "rail1")
	failures = outcomes(oneWay)
	assert.Contains(t, failures[2], "one-way-route: B mlx5_1:1")
	assert.Empty(t, failures[0]+failures[1])

	apart := oneRail().Env("UCX_TLS=rc")
	apart.B.PKeys("mlx5_0:1", 0x8012)
	for _, failure := range outcomes(apart) {
		assert.Contains(t, failure, "different partitions")
	}
}

func TestMistakesFailEvenWhereNoConnectionIsWanted(t *testing.T) {
	for want, mistake := range map[string]func(*wireuptest.Scenario){
		"no port mlx5_9:1 among [mlx5_0:1]": func(s *wireuptest.Scenario) { s.A.PortDown("mlx5_9:1") },
		"no netdev rail0":                   func(s *wireuptest.Scenario) { s.B.AddRoute("10.0.0.0/8", "rail0") },
		"no route to 10.0.0.0/8 on eth0":    func(s *wireuptest.Scenario) { s.B.DeleteRoute("10.0.0.0/8", "eth0") },
		"ParsePrefix":                       func(s *wireuptest.Scenario) { s.B.AddRoute("ten", "eth0") },
		"not a UCX version":                 func(s *wireuptest.Scenario) { s.UCX("new") },
		"UCX_TSL is not a UCX setting":      func(s *wireuptest.Scenario) { s.Env("UCX_TSL=rc") },
		"not of the form":                   func(s *wireuptest.Scenario) { s.Env("UCX_TLS") },
		"no GPU 0":                          func(s *wireuptest.Scenario) { s.A.UseGPUs(0) },
		"absent.json":                       func(s *wireuptest.Scenario) { *s = *wireuptest.Load("absent.json", "absent.json") },
	} {
		s, spy := oneRail(), &spy{TB: t}
		mistake(s)
		s.Lanes().WantUnreachable(spy, "")
		assert.Contains(t, spy.failures, want)
	}
}

func TestMissingFactsFail(t *testing.T) {
	s, spy := wireuptest.New(wireuptest.Cluster{Network: wireuptest.RoutedRoCE, Rails: 1}).Env("UCX_TLS=rc"), &spy{TB: t}
	s.A.Host.IPv4 = host.Routing{}
	s.Lanes().WantUnreachable(spy, "")
	assert.Contains(t, spy.failures, "rests on a missing fact")
	s.Reversed().Lanes().WantRole(t, wireup.RoleAuxiliary, "ud_mlx5 mlx5_0:1 -> mlx5_0:1")
}

func TestLoadAndUpdate(t *testing.T) {
	dir := t.TempDir()
	paths := []string{filepath.Join(dir, "a.json"), filepath.Join(dir, "b.json")}
	for i, path := range paths {
		var snapshot bytes.Buffer
		require.NoError(t, host.Encode(&snapshot, wireuptest.Cluster{Rails: 1}.Host(i)))
		require.NoError(t, os.WriteFile(path, snapshot.Bytes(), 0o600))
	}
	golden := filepath.Join(dir, "new", "lanes.golden")
	t.Setenv(wireuptest.UpdateVariable, "1")
	oneRail().Lanes().Golden(t, golden)
	t.Setenv(wireuptest.UpdateVariable, "")
	wireuptest.Load(paths[0], paths[1]).Lanes().Golden(t, golden)
}
