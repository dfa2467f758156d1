package wireup_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/wireuptest"
)

func gpuScenario(network wireuptest.Network, policy reach.GDAPolicy) *wireuptest.Scenario {
	return wireuptest.New(wireuptest.Cluster{Network: network, Rails: 2, GPUs: 2}).GDAPolicy(policy).
		Env("UCX_TLS=rc,rc_gda,cuda_copy").Features(wireup.FeatureAM | wireup.FeatureDevice)
}

func TestDeviceLanesUnderEachPolicy(t *testing.T) {
	across := []string{"rc_gda cuda0-mlx5_0:1 -> cuda0-mlx5_1:1"}
	for _, test := range []struct {
		network wireuptest.Network
		policy  reach.GDAPolicy
		across  []string
	}{
		{wireuptest.IsolatedRoCE, reach.GDAAlways, across}, // which cannot connect
		{wireuptest.IsolatedRoCE, reach.GDAIB, nil},
		{wireuptest.IsolatedRoCE, reach.GDARelaxed, nil},
		{wireuptest.RoutedRoCE, reach.GDAAlways, across},
		{wireuptest.RoutedRoCE, reach.GDAIB, nil}, // although it could connect
		{wireuptest.RoutedRoCE, reach.GDARelaxed, across},
		{wireuptest.InfiniBandRails, reach.GDAAlways, across},
		{wireuptest.InfiniBandRails, reach.GDAIB, nil},
		{wireuptest.InfiniBand, reach.GDAIB, across},
	} {
		s := gpuScenario(test.network, test.policy)
		s.Lanes().WantRole(t, wireup.RoleDevice, "rc_gda cuda0-mlx5_0:1 -> cuda0-mlx5_0:1", "rc_gda cuda1-mlx5_1:1 -> cuda1-mlx5_1:1")
		s.A.Env("CUDA_VISIBLE_DEVICES=0")
		s.B.Env("CUDA_VISIBLE_DEVICES=1")
		s.Lanes().WantRole(t, wireup.RoleDevice, test.across...)
	}
}

func TestHealthyRCLaneBesideDeadGDALane(t *testing.T) {
	s := gpuScenario(wireuptest.IsolatedRoCE, reach.GDAByVersion).Env("UCX_IB_NUM_PATHS=1")
	s.A.Env("CUDA_VISIBLE_DEVICES=0").UseGPUs(0)
	s.B.Env("CUDA_VISIBLE_DEVICES=1").UseGPUs(1)
	result := s.Lanes()
	result.Want(t,
		"rc_mlx5 mlx5_0:1 -> mlx5_0:1 path 0: am rma_bw#1",
		"rc_mlx5 mlx5_1:1 -> mlx5_1:1 path 0: rma_bw#0 wireup",
		"rc_gda cuda0-mlx5_0:1 -> cuda0-mlx5_1:1 path 0: device",
		"ud_mlx5 mlx5_0:1 -> mlx5_0:1: auxiliary")
	assert.Equal(t, wireup.IntraNode, result.Endpoint.Locality, "the rule ignores the scope too")

	dead := result.Endpoint.Lanes[2]
	honest := dead.Local.Iface
	honest.IB.GDAPolicy = reach.GDARelaxed
	assert.Equal(t, reach.NoRoute, honest.Check(dead.Remote.DeviceAddress, dead.Remote.IfaceAddress, reach.NetworkScope).Reason)
	s.UCX("next").Lanes().WantRole(t, wireup.RoleDevice)
}

func TestGDASurvivesBesideCUDAIPC(t *testing.T) {
	h := wireuptest.Cluster{Rails: 1, GPUs: 1}.Host(0)
	s := wireuptest.Between(h, h).Features(wireup.FeatureAM | wireup.FeatureDevice)
	s.Lanes().WantRole(t, wireup.RoleDevice, "cuda_ipc cuda -> cuda", "rc_gda cuda0-mlx5_0:1 -> cuda0-mlx5_0:1")
	assert.Contains(t, s.Lanes().Role(wireup.RoleRMABW), "cuda_ipc cuda -> cuda")
	s.Env("UCX_MEMTYPE_COPY_ENABLE=n").Lanes().WantRole(t, wireup.RoleDevice, "rc_gda cuda0-mlx5_0:1 -> cuda0-mlx5_0:1")
}

func TestAdaptersNearTheCurrentGPUWin(t *testing.T) {
	s := wireuptest.New(wireuptest.Cluster{Rails: 4, GPUs: 4}).Env("UCX_IB_NUM_PATHS=1")
	s.A.UseGPUs(3)
	s.B.UseGPUs(1)
	result := s.Lanes()
	result.WantRole(t, wireup.RoleRMABW, "rc_mlx5 mlx5_3:1 -> mlx5_1:1", "rc_mlx5 mlx5_2:1 -> mlx5_0:1")
	assert.InDelta(t, 17000<<20, result.Endpoint.Lanes[1].Bandwidth, 1e3)
	assert.InEpsilon(t, 2*result.Endpoint.Lanes[0].Bandwidth, result.Endpoint.Rendezvous().Bandwidth, 1e-5, "host memory is not slowed")
}

func TestAllToAllJoinsEveryTwoDevices(t *testing.T) {
	s := wireuptest.New(wireuptest.Cluster{Rails: 2, GPUs: 2}).Env("UCX_CONNECT_ALL_TO_ALL=y", "UCX_IB_NUM_PATHS=1")
	there, back := s.Lanes().Endpoint.Lanes, s.Reversed().Lanes().Endpoint.Lanes
	require.Len(t, there, 4)
	require.Len(t, back, 4)
	for i, lane := range there {
		assert.Equal(t, lane.Local.Device+lane.RemoteDevice(), back[i].RemoteDevice()+back[i].Local.Device, "lane %d is not mirrored", i)
	}
}

func TestFailoverLetsDataLanesStandInForAM(t *testing.T) {
	s := wireuptest.New(wireuptest.Cluster{Rails: 2}).Env("UCX_IB_NUM_PATHS=1")
	s.Request.ErrorMode = wireup.ErrorsFailover
	result := s.Lanes()
	result.WantRole(t, wireup.RoleAM, "rc_mlx5 mlx5_0:1 -> mlx5_0:1", "rc_mlx5 mlx5_1:1 -> mlx5_1:1")
	assert.Equal(t, []int{0}, result.Endpoint.Ranked(wireup.RoleAM))
}

func TestInvalidationIsNeededOnlyWithRendezvous(t *testing.T) {
	s := wireuptest.New(wireuptest.Cluster{Rails: 1}).Env("UCX_TLS=tcp")
	s.Request.ErrorMode = wireup.ErrorsPeer
	s.Lanes().WantRole(t, wireup.RoleRMABW)
	s.Env("UCX_RNDV_THRESH=inf").Lanes().WantRole(t, wireup.RoleRMABW, "tcp eth0 -> eth0")
}

func TestReachableRCAloneIsNotEnough(t *testing.T) {
	s := wireuptest.New(wireuptest.Cluster{Rails: 1}).Env("UCX_TLS=rc_mlx5")
	s.Lanes().WantUnreachable(t, "no auxiliary transport")
	s.Env("UCX_TLS=rc_mlx5,tcp").Lanes().WantRole(t, wireup.RoleAuxiliary, "tcp eth0 -> eth0")
}

func TestAWorkerReachesItself(t *testing.T) {
	w, err := wireup.Open(wireuptest.Cluster{Rails: 1}.Host(0), wireup.Options{
		Env: map[string]string{"UCX_TLS": "self,sm,tcp", "UCX_NET_DEVICES": "lo"}, Features: wireup.FeatureTag | wireup.FeatureRMA | wireup.FeatureAMO})
	require.NoError(t, err)
	e, err := w.Connect(w, wireup.Request{})
	require.NoError(t, err)
	assert.Equal(t, "self memory -> memory path 0: am rma#0 rkey_ptr amo#0\ncma memory -> memory path 0: rma_bw#0\n", e.String())
	assert.Equal(t, wireup.SameWorker, e.Locality)
}

func TestUnifiedModeNeedsAlikeSides(t *testing.T) {
	s := wireuptest.New(wireuptest.Cluster{Rails: 1})
	s.A.Env("UCX_UNIFIED_MODE=y")
	assert.ErrorIs(t, s.Lanes().Err, wireup.ErrUnifiedMode)
	s.B.Env("UCX_UNIFIED_MODE=y")
	assert.NoError(t, s.Lanes().Err)
	s.B.Env("UCX_TLS=tcp")
	assert.ErrorIs(t, s.Lanes().Err, wireup.ErrUnifiedMode)
}

func TestOnlyUnknownsThatMatterAreReported(t *testing.T) {
	s := wireuptest.New(wireuptest.Cluster{Rails: 1})
	s.A.Host.Netdev("eth0").IPv4 = nil
	assert.Empty(t, s.Lanes().Endpoint.Unknown, "tcp would be dropped as too slow")

	s.B.PKeys("mlx5_0:1", 0x8012)
	failure, ok := errs.As[*wireup.UnreachableError](s.Lanes().Err)
	require.True(t, ok)
	require.Len(t, failure.Unknown, 1)
	assert.Equal(t, reach.AddressUnknown, failure.Unknown[0].Verdict.Reason)
}

func TestMissingSpeedIsAssumedAndSaid(t *testing.T) {
	h := wireuptest.Cluster{Rails: 2}.Host(0)
	complete, err := wireup.Open(h, wireup.Options{})
	require.NoError(t, err)
	assert.Empty(t, complete.Assumptions)

	h = h.Clone()
	byRate, blank := &h.Devices[0].Ports[0], &h.Devices[1].Ports[0]
	byRate.Speed, byRate.Width = host.Fact[host.LinkSpeed]{}, host.Fact[int]{}
	blank.Speed, blank.Width, blank.Rate = host.Fact[host.LinkSpeed]{}, host.Fact[int]{}, host.Fact[float64]{}
	partial, err := wireup.Open(h, wireup.Options{})
	require.NoError(t, err)
	assert.Equal(t, []wireup.Assumption{{What: "a link speed of 4x NDR", Devices: []string{"mlx5_1:1"}}}, partial.Assumptions)
	for i, r := range partial.Resources {
		assert.Equal(t, complete.Resources[i].Attributes, r.Attributes)
	}
}

func TestRendezvousBandwidth(t *testing.T) {
	const rail = 45747.33 * (1 << 20)
	s := wireuptest.New(wireuptest.Cluster{Rails: 4})
	r := s.Lanes().Endpoint.Rendezvous()
	assert.InEpsilonSlice(t, []float64{2 * rail, 4 * rail, 4 * rail}, []float64{r.Bandwidth, r.AllLanes, r.Hardware}, 1e-5)
	r = s.Env("UCX_NET_DEVICES=mlx5_0:1").Lanes().Endpoint.Rendezvous()
	assert.InEpsilonSlice(t, []float64{rail, rail, 4 * rail}, []float64{r.Bandwidth, r.AllLanes, r.Hardware}, 1e-5, "two paths share one port")
}

// Whatever the peer's bytes say, selection ends, tracing changes nothing, and a trace accounts for every resource.
func TestSelectionSurvivesDamagedAddresses(t *testing.T) {
	cluster := wireuptest.Cluster{Rails: 2, GPUs: 2}
	var workers []*wireup.Worker
	for _, version := range []string{"v1", "v2"} {
		w, err := wireup.Open(cluster.Host(0), wireup.Options{
			Features: wireup.FeatureTag | wireup.FeatureRMA | wireup.FeatureAMO | wireup.FeatureDevice,
			Env:      map[string]string{"UCX_ADDRESS_VERSION": version, "UCX_MAX_EAGER_RAILS": "2", "UCX_CONNECT_ALL_TO_ALL": "y"}})
		require.NoError(t, err)
		workers = append(workers, w)
	}
	proptest.Check(t, func(t *rapid.T) {
		w := rapid.SampledFrom(workers).Draw(t, "worker")
		packed, _, err := w.Address()
		require.NoError(t, err)
		for range rapid.IntRange(1, 6).Draw(t, "damage") {
			packed[rapid.Uint64().Draw(t, "at")*2654435761%uint64(len(packed))] ^= rapid.Byte().Draw(t, "bits")
		}
		peer, err := w.PeerAt(packed)
		if err != nil {
			return
		}
		plain, plainErr := w.Select(peer, wireup.Request{})
		traced, tracedErr := w.Select(peer, wireup.Request{Trace: true})
		if plainErr != nil {
			require.EqualError(t, tracedErr, plainErr.Error())
			return
		}
		require.Equal(t, plain.String(), traced.String())
		plain.Rendezvous()
		for _, step := range traced.Trace {
			seen := map[*wireup.Resource]bool{}
			for _, c := range slices.Concat(step.RunnersUp, step.Dropped) {
				seen[c.Local] = true
			}
			if step.Winner != nil {
				seen[step.Winner.Local] = true
			}
			require.Len(t, seen, len(w.Resources))
			require.False(t, slices.ContainsFunc(step.Dropped, func(c wireup.Candidate) bool { return c.Why() == "" }))
		}
	})
}
