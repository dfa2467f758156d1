package fleet_test

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/ops/fleet"
	"github.com/reachwire/reachwire/internal/testkit/fleetgen"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// settings has first those that look at addresses and names.
var settings = []string{
	"", "IB_ROCE_SUBNETS=10.0.0.0/28,10.1.0.0/16", "IB_ROCE_REACHABILITY_MODE=local_subnet IB_ROCE_SUBNET_PREFIX_LEN=28",
	"IB_ROCE_LOCAL_SUBNET=y", "RC_ROCE_SUBNETS=^10.0.0.16/28", "IB_ROCE_SUBNETS=10.0.0.0/28 TLS=ud_v,tcp", "IB_SUBNET_PREFIX=fec0:0:2:1",
	"NET_DEVICES=enx01,mlx5_0:1", "NET_DEVICES=enx02 TLS=tcp", "CONNECT_ALL_TO_ALL=y",
	"IB_ROCE_REACHABILITY_MODE=all", "IB_GID_INDEX=1", "IB_GID_INDEX=3", "IB_GID_INDEX=7", "IB_PKEY=0x2", "IB_FLID_ROUTE=n", "NET_DEVICES=mlx5_0:1", "NET_DEVICES=mlx5_2:1,mlx5_5:1",
	"TLS=tcp", "TLS=sm,self", "TLS=rc", "TLS=dc", "TLS=cuda,tcp", "TLS=tcp NET_DEVICES=lo", "MAX_RNDV_RAILS=1", "UNIFIED_MODE=y",
}

var ncclSettings = []map[string]string{
	nil, nil, {"NCCL_IB_HCA": "mlx5_1"}, {"NCCL_IB_HCA": "^=mlx5_2,mlx5_5"}, {"NCCL_IB_GID_INDEX": "3"}, {"NCCL_IB_ADDR_RANGE": "10.0.0.0/28"},
	{"NCCL_SOCKET_IFNAME": "enx02"}, {"NCCL_SOCKET_IFNAME": "rail"}, {"NCCL_CROSS_NIC": "0"}, {"NCCL_IB_DISABLE": "1"},
}

func parseSettings(text string) map[string]string {
	env := map[string]string{}
	for setting := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(setting, "=")
		env["UCX_"+name] = value
	}
	return env
}

// A die is seeded by rapid, whose own draws favour the ends of a range.
type die struct{ *rand.Rand }

func newDie(t *rapid.T) die { return die{rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))} }

func roll[T any](d die, values ...T) T { return values[d.IntN(len(values))] }

func (d die) options() (o fleet.Options) {
	o.Setup.Process.Env = parseSettings(roll(d, "", roll(d, settings[:10]...), roll(d, settings...)))
	o.Setup.Process.Version = roll[reach.Version](d, 0, 0, 0, 0, 1_17_00, 1_19_01, 1_20_00, 1_20_01)
	o.Setup.Process.Features = roll(d, 0, 0, wireup.FeatureRMA|wireup.FeatureAM)
	o.Pair = roll(d, pair.Options{}, pair.Options{}, pair.Options{}, pair.Options{Require: pair.Any},
		pair.Options{Require: roll(d, pair.RDMA, pair.GDA)}, pair.Options{ErrorMode: wireup.ErrorsPeer})
	o.Setup.Ports = roll(d, "", "", "", "", "", "mlx5_[0,2-5]")
	switch o.Setup.Stack = roll(d, pair.UCX, pair.UCX, pair.UCX, pair.NCCL, pair.NCCL, pair.Verbs); o.Setup.Stack {
	case pair.NCCL:
		o.Setup.NCCLVersion = roll(d, "", "", "2.18.5")
		o.Setup.Process, o.Pair = wireup.Options{Env: roll(d, ncclSettings...)}, pair.Options{}
	case pair.Verbs:
		o.Pair = pair.Options{}
	}
	if o.Setup.Stack != pair.Verbs && d.IntN(3) == 0 {
		o.Setup.Process.Memory = wireup.GPUMemory
	}
	return o
}

// size keeps most fleets small, since the test visits all pairs.
func (d die) size() int {
	if d.IntN(25) == 0 {
		return 30 + d.IntN(31)
	}
	return 2 + d.IntN(13)
}

func (d die) generated(t *rapid.T) (hosts []*host.Host) {
	plan := fleetgen.Plan{Hosts: d.size(), Seed: d.Uint64(), PerLeaf: roll(d, 0, 0, 3)}
	plan.Network, plan.Rails, plan.GPUs = hostgen.Network(d.IntN(5)), roll(d, 1, 1, 2, 2, 3), roll(d, 0, 1, 2)
	switch d.IntN(5) {
	case 0:
		plan.Hosts, plan.PerLeaf = min(plan.Hosts, 3+d.IntN(3)), 0
		if plan.Cluster = (hostgen.Cluster{Shape: roll(d, hostgen.Shapes()...), Network: plan.Network}); plan.Check(plan.Hosts) != nil {
			plan.Network = 0
		}
	case 1, 2:
		plan.Hosts, plan.Traits = min(plan.Hosts, 6), d.traits(plan.Rails)
	}
	for range d.IntN(min(plan.Hosts/3, 3) + 1) {
		plan.Faults = append(plan.Faults, roll(d, fleetgen.Faults(plan.Cluster)...))
	}
	t.Logf("%+v", plan)
	return hostsOf(t, plan)
}

func (d die) traits(rails int) (traits []fleetgen.Trait) {
	for _, trait := range []fleetgen.Trait{
		fleetgen.ShiftedGIDs(0.4), fleetgen.Generations, roll(d, fleetgen.PodFunctions(8), fleetgen.PodFunctions(2), fleetgen.SpareFunctions(1+11/rails, 0.2)),
		fleetgen.LogFiles, fleetgen.Affinity, fleetgen.Containers(4), fleetgen.PodRoutes, fleetgen.PeerRoutes, fleetgen.RandomFaults(0.4),
	} {
		if d.IntN(5) < 2 {
			traits = append(traits, trait)
		}
	}
	return traits
}

func hostsOf(t require.TestingT, plan fleetgen.Plan) (hosts []*host.Host) {
	made, err := fleetgen.New(plan)
	require.NoError(t, err)
	for i := range plan.Hosts {
		hosts = append(hosts, made.Host(i))
	}
	return hosts
}

func (d die) twist(t *rapid.T, hosts []*host.Host) {
	names := slices.Sorted(maps.Keys(twists))
	for range d.IntN(6) {
		name, share, rail := roll(d, names...), roll(d, 0.2, 0.5, 1, 1), roll(d, -1, -1, 0, 1)
		t.Logf("twist %q on %g of the hosts, rail %d", name, share, rail)
		for _, h := range hosts {
			if d.Float64() < share {
				twists[name](victim{h, d.Rand, roll(d, hosts...), rail})
			}
		}
	}
}

func TestMatrixEqualsCheck(t *testing.T) {
	lines := recorded.Pairs(t)
	proptest.Check(t, func(rt *rapid.T) {
		d := newDie(rt)
		var hosts []*host.Host
		if d.IntN(8) > 0 {
			hosts = d.generated(rt)
		} else {
			one, other := roll(d, lines...), roll(d, lines...)
			rt.Log(one.ID, other.ID)
			hosts = []*host.Host{one.HostA(t).Clone(), one.HostA(t).Clone(), one.HostB(t).Clone(), other.HostA(t).Clone(), other.HostB(t).Clone()}
		}
		d.twist(rt, hosts)
		requireEqualsCheck(rt, hosts, d.options(), roll(d, 0, 1, 2, 128))
	})
}

// Each of these is too rare in the random fleets, and fails without one part of the outline.
func TestMatrixEqualsCheckWhereOneValueDecides(t *testing.T) {
	for _, c := range []struct {
		network         hostgen.Network
		settings, twist string
	}{
		{hostgen.FlatRoCE, "IB_ROCE_SUBNETS=10.0.0.0/28", "one GID"},
		{hostgen.FlatRoCE, "IB_ROCE_LOCAL_SUBNET=y IB_ROCE_SUBNET_PREFIX_LEN=28", ""},
		{hostgen.FlatRoCE, "NET_DEVICES=enx02 TLS=tcp", "USB NIC"},
		{hostgen.FlatRoCE, "", "rule to"},
		{hostgen.FlatRoCE, "IB_GID_INDEX=3", "two IPv6 gateways"},
		{hostgen.RoutedRoCE, "", "routes to some"},
		{hostgen.FlatRoCE, "IB_GID_INDEX=3", "shifted GIDs"},
		{hostgen.InfiniBand, "NET_DEVICES=mlx5_1:1", "any free function"},
		{hostgen.InfiniBand, "", "few LIDs"},
		{hostgen.InfiniBand, "", "few port GUIDs"},
		{hostgen.InfiniBand, "IB_FLID_ROUTE=n", "FLID prefixes"},
		{hostgen.InfiniBand, "TLS=sm,self", "pod"},
	} {
		t.Run(c.settings+" "+c.twist, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 0))
			hosts := make([]*host.Host, 12)
			for i := range hosts {
				if hosts[i] = (hostgen.Cluster{Network: c.network, Rails: 1}).Host(i); c.twist != "" {
					twists[c.twist](victim{hosts[i], random, hosts[random.IntN(i+1)/2], -1})
				}
			}
			report := requireEqualsCheck(t, hosts, fleet.Options{Setup: pair.Setup{Process: wireup.Options{Env: parseSettings(c.settings)}}}, 1)
			require.Equal(t, reach.Unreachable, report.Verdict)
			require.Greater(t, len(report.Usable), 1)
		})
	}
}

// requireEqualsCheck also holds the report's lists against the pairs' verdicts.
func requireEqualsCheck(t rapid.TB, hosts []*host.Host, options fleet.Options, breadth int) *fleet.Report {
	t.Logf("%+v, breadth %d", options, breadth)
	var all fleet.Fleet
	sides := map[string][2]*pair.Side{}
	for i, h := range hosts {
		name := fmt.Sprint("h", i)
		if pod, isPod := h.Pod.Get(); isPod {
			pod.Name = name
			h.Pod = host.Known(pod)
		}
		all.Add(name, name, h)
		// As the check command opens A and B.
		optionsA, optionsB := options.Setup, options.Setup
		optionsA.Process.PID, optionsB.Process.PID = 1, 2
		a, err := pair.Open(name, h, optionsA)
		if b, _ := pair.Open(name, h, optionsB); err == nil {
			sides[name] = [2]*pair.Side{a, b}
		}
	}
	report, err := all.JudgeWithBreadth(options, breadth)
	if len(sides) == 0 {
		require.Error(t, err)
		return nil
	}
	require.NoError(t, err)
	require.Equal(t, len(sides), report.Hosts)

	group := map[string]int{}
	for i, g := range report.Groups {
		for _, name := range g.Hosts {
			group[name] = i
		}
	}
	seen := map[reach.Answer]bool{}
	for _, a := range slices.Sorted(maps.Keys(sides)) {
		for _, b := range slices.Sorted(maps.Keys(sides)) {
			if a == b {
				continue
			}
			want := pair.Verdict(sides[a][0], sides[b][1], options.Pair)
			got, _ := report.Between(a, b)
			if seen[want] = true; got != want || *report.Verdicts[group[a]][group[b]] != want {
				t.Fatalf("%s to %s: the matrix has %v, its groups %v, and check says %v: %s",
					a, b, got, *report.Verdicts[group[a]][group[b]], want, pair.Check(sides[a][0], sides[b][1], options.Pair).Summary)
			}
			if want != reach.Reachable && slices.Contains(report.Usable, a) && slices.Contains(report.Usable, b) {
				t.Fatalf("%s and %s are called usable, and are %v", a, b, want)
			}
		}
	}
	require.Equal(t, seen[reach.Unreachable], report.Verdict == reach.Unreachable)
	lidsInDoubt := slices.ContainsFunc(report.Findings, func(f fleet.Finding) bool { return strings.Contains(f.Message, "goes astray") })
	require.Equal(t, len(seen) == 1 && seen[reach.Reachable] && len(sides) == len(hosts) && !lidsInDoubt, report.Verdict == reach.Reachable)
	require.Len(t, slices.Concat(report.Usable, report.Exclude), len(hosts))
	if len(sides) > 1 {
		require.Subset(t, report.Outliers, report.Exclude, "a host is left out without a finding")
	}
	if report.Verdict == reach.Unreachable {
		require.Equal(t, fabric.Error, report.Findings[0].Severity)
	}
	if len(report.Groups) < 3 {
		require.NoError(t, report.WriteHTML(io.Discard))
	}
	return report
}
