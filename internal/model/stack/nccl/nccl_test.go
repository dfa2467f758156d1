package nccl_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
)

type env = map[string]string

// parseEnv reads settings without their NCCL_, as in "IB_HCA==mlx5_0 CROSS_NIC=0".
func parseEnv(text string) env {
	settings := env{}
	for setting := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(setting, "=")
		settings["NCCL_"+name] = value
	}
	return settings
}

func check(t *testing.T, a, b *host.Host, envA, envB env) *pair.Report {
	t.Helper()
	open := func(name string, h *host.Host, settings env) *pair.Side {
		setup := pair.Setup{Stack: pair.NCCL}
		setup.Process.Env = settings
		side, err := pair.Open(name, h, setup)
		require.NoError(t, err)
		return side
	}
	return pair.Check(open("a", a, envA), open("b", b, envB), pair.Options{})
}

// loud returns the codes of the errors and warnings.
func loud(r *pair.Report) []fabric.Code {
	findings := group.Where(r.Findings, func(f fabric.Finding) bool { return f.Severity != fabric.Info })
	return group.Distinct(group.Map(findings, func(f fabric.Finding) fabric.Code { return f.Code }))
}

func TestHealthyGPUServersAreQuiet(t *testing.T) {
	for _, shape := range []hostgen.Shape{hostgen.DGXH100, hostgen.HGXB200, hostgen.GB200, hostgen.PodWithVFs} {
		for _, network := range []hostgen.Network{hostgen.InfiniBand, hostgen.FlatRoCE, hostgen.RoutedRoCE} {
			cluster := hostgen.Cluster{Shape: shape, Network: network}
			named := env{"NCCL_IB_HCA": "=" + strings.Join(cluster.Ports(hostgen.Compute), ",")}
			a, b := cluster.Host(0), cluster.Host(1)
			a.NCCL.Version, b.NCCL.Version = host.Known("2.32.3"), host.Known("2.32.3")
			r := check(t, a, b, named, named)
			assert.Equal(t, reach.Reachable, r.Verdict, "%+v: %v", cluster, r.Findings)
			assert.Empty(t, loud(r), "%+v: %v", cluster, r.Findings)
			assert.Nil(t, r.FixEnv)
		}
	}
}

func TestLostRails(t *testing.T) {
	for _, shape := range []hostgen.Shape{hostgen.DGXH100, hostgen.HGXB200, hostgen.GB200} {
		for _, network := range []hostgen.Network{hostgen.InfiniBand, hostgen.RoutedRoCE} {
			for _, showsGPUs := range []bool{true, false} {
				cluster := hostgen.Cluster{Shape: shape, Network: network}
				rails, where := cluster.Ports(hostgen.Compute), fmt.Sprint(shape, " ", network, " ", showsGPUs)
				without := func(ports []string, settings env) *pair.Report {
					a, b := cluster.Host(0), cluster.Host(1)
					if hostgen.TakeDown(b, ports...); !showsGPUs {
						a.GPUs, b.GPUs = nil, nil
					}
					return check(t, a, b, settings, settings)
				}
				r := without(rails, nil)
				assert.Equal(t, reach.Unreachable, r.Verdict, where)
				assert.Equal(t, fabric.PortDown, r.Findings[0].Code, "%s: %v", where, r.Findings)
				assert.Nil(t, r.FixEnv, where)

				r = without(rails[1:2], env{"NCCL_IB_HCA": "=" + strings.Join(rails, ",")})
				assert.Equal(t, reach.Reachable, r.Verdict, "%s: %v", where, r.Findings)
				assert.Equal(t, []fabric.Code{fabric.PortDown}, loud(r), where)

				assert.Equal(t, reach.Reachable, without(nil, nil).Verdict, where)
			}
		}
	}
}

func TestCausesAndFixes(t *testing.T) {
	var (
		ib       = hostgen.Cluster{Rails: 2, GPUs: 2}
		routed   = hostgen.Cluster{Network: hostgen.RoutedRoCE, Rails: 2, GPUs: 2}
		isolated = hostgen.Cluster{Network: hostgen.IsolatedRoCE, Rails: 2, GPUs: 2}
		noGPUs   = hostgen.Cluster{Network: hostgen.IsolatedRoCE, Rails: 2}
	)
	release := func(a, b string) func(_, _ *host.Host) {
		return func(own, theirs *host.Host) { own.NCCL.Version, theirs.NCCL.Version = host.Known(a), host.Known(b) }
	}
	withoutNVLink := func(a, b *host.Host) {
		for _, h := range []*host.Host{a, b} {
			for i := range h.GPUs {
				h.GPUs[i].NVLinks = map[string]int{}
			}
		}
	}
	addBridge := func(a, b *host.Host) {
		for _, h := range []*host.Host{a, b} {
			h.Netdevs = slices.Insert(h.Netdevs, 0, host.Netdev{
				Name: "br-1", Index: host.Known(0), IPv4: []netip.Prefix{netip.MustParsePrefix("192.168.49.1/24")}, IPv6: []netip.Prefix{},
			})
		}
	}
	secondPartition := func(a, b *host.Host) {
		for i, h := range []*host.Host{a, b} {
			for _, device := range h.Devices {
				device.Ports[0].PKeys = []host.PKeyEntry{{Index: 0, PKey: 0x7fff}, {Index: 1 + i, PKey: 0x8012}}
			}
		}
	}
	for name, c := range map[string]struct {
		cluster hostgen.Cluster
		change  func(a, b *host.Host)
		env     string
		verdict reach.Answer
		codes   []fabric.Code
		// fix is that of A.
		fix string
	}{
		"PXN keeps sends on their rail": {cluster: isolated, verdict: reach.Reachable},
		"without PXN they cross":        {isolated, nil, "PXN_DISABLE=1", reach.Unreachable, []fabric.Code{fabric.NoRoute}, "PXN_DISABLE=0"},
		"and without NVLink":            {isolated, withoutNVLink, "", reach.Unreachable, []fabric.Code{fabric.NoRoute}, "CROSS_NIC=0 NET_DISABLE_INTRA=1"},
		"rings may cross":               {isolated, nil, "CROSS_NIC=1", reach.Unreachable, []fabric.Code{fabric.NoRoute}, "CROSS_NIC=2"},
		"routed rails may be crossed":   {cluster: routed, env: "CROSS_NIC=1 PXN_DISABLE=1", verdict: reach.Reachable},
		"no topology warns of rails":    {noGPUs, nil, "", reach.Reachable, []fabric.Code{fabric.NoRoute}, ""},
		"unless they are kept":          {cluster: noGPUs, env: "CROSS_NIC=0", verdict: reach.Reachable},
		"a lost rail shifts the others": {isolated, func(_, b *host.Host) { hostgen.TakeDown(b, "mlx5_0:1") }, "", reach.Unreachable, []fabric.Code{fabric.NoRoute, fabric.PortDown}, "IB_HCA==mlx5_1:1"},
		"an empty GID slot":             {routed, nil, "IB_GID_INDEX=9", reach.Unreachable, []fabric.Code{fabric.GIDIndexInvalid}, "IB_GID_INDEX=-1"},
		"RoCE v1 across a router":       {routed, nil, "IB_ROCE_VERSION_NUM=1", reach.Unreachable, []fabric.Code{fabric.LinkLocalGID}, "IB_ROCE_VERSION_NUM=2"},
		"a link-local GID, routed":      {routed, nil, "IB_GID_INDEX=1", reach.Unreachable, []fabric.Code{fabric.LinkLocalGID}, "IB_GID_INDEX=-1"},
		"the GID index is RoCE's alone": {cluster: ib, env: "IB_GID_INDEX=9", verdict: reach.Reachable},
		"a P_Key for an index":          {ib, nil, "IB_PKEY=0x8012", reach.Unreachable, []fabric.Code{fabric.PKeyMismatch}, "IB_PKEY=0"},
		"slot 0 is a limited member":    {ib, secondPartition, "", reach.Unreachable, []fabric.Code{fabric.PKeyBothLimited}, "IB_PKEY=1"},
		"no adapter matches":            {ib, nil, "IB_HCA=mlx5_99", reach.Unreachable, []fabric.Code{fabric.DeviceNotFound, fabric.TCPFallback}, "IB_HCA==mlx5_0:1,mlx5_1:1"},
		"one adapter does not":          {ib, nil, "IB_HCA=mlx5_0,mlx5_1,mlx5_99", reach.Reachable, []fabric.Code{fabric.DeviceNotFound}, ""},
		"sockets on purpose":            {cluster: ib, env: "IB_DISABLE=1", verdict: reach.Reachable},
		"no interface matches":          {ib, nil, "SOCKET_IFNAME=bond9", reach.Unreachable, []fabric.Code{fabric.DeviceNotFound}, "SOCKET_IFNAME==eth0"},
		"a bridge comes first":          {ib, addBridge, "", reach.Unreachable, []fabric.Code{fabric.DuplicateAddress}, "SOCKET_IFNAME==eth0"},
		"two faults at once":            {isolated, addBridge, "IB_GID_INDEX=9", reach.Unreachable, []fabric.Code{fabric.DuplicateAddress, fabric.GIDIndexInvalid}, "SOCKET_IFNAME==eth0 IB_GID_INDEX=-1"},
		"two releases":                  {ib, release("2.27.3", "2.27.5"), "", reach.Unreachable, []fabric.Code{fabric.InitFails}, ""},
		"a virtual port needs a GRH":    {hostgen.Cluster{Shape: hostgen.PodWithVFs}, release("2.27.3", "2.27.3"), "", reach.Unreachable, []fabric.Code{fabric.InitFails}, ""},
		"a file that is not read":       {ib, nil, "TOPO_FILE=/etc/topo.xml", reach.Reachable, []fabric.Code{fabric.SettingIgnored}, ""},
		"GPUDirect turned off":          {ib, nil, "NET_GDR_LEVEL=LOC", reach.Reachable, []fabric.Code{fabric.NoGPUDirect}, ""},
		"EFA needs a plugin":            {hostgen.Cluster{Shape: hostgen.EFAInstance}, nil, "", reach.Unknown, []fabric.Code{fabric.MissingFacts}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			a, b, settings := c.cluster.Host(0), c.cluster.Host(1), parseEnv(c.env)
			if c.change != nil {
				c.change(a, b)
			}
			r := check(t, a, b, settings, settings)
			assert.Equal(t, c.verdict, r.Verdict, "%v", r.Findings)
			assert.ElementsMatch(t, c.codes, loud(r), "%v", r.Findings)
			if c.fix == "" {
				assert.Nil(t, r.FixEnv)
			} else if assert.NotNil(t, r.FixEnv) {
				assert.Equal(t, parseEnv(c.fix), r.FixEnv.A)
			}
		})
	}
}

func TestSettingsOverrideInNCCLsOrder(t *testing.T) {
	cluster := hostgen.Cluster{Network: hostgen.RoutedRoCE, Rails: 1}
	a, b := cluster.Host(0), cluster.Host(1)
	a.NCCL.Conf = parseEnv("IB_GID_INDEX=9")
	assert.Equal(t, reach.Unreachable, check(t, a, b, nil, nil).Verdict)
	a.NCCL.Env = parseEnv("IB_GID_INDEX=3")
	assert.Equal(t, reach.Reachable, check(t, a, b, nil, nil).Verdict)
	assert.Equal(t, reach.Unreachable, check(t, a, b, parseEnv("IB_GID_INDEX=9"), nil).Verdict)
}

func TestRecordedFailuresAreNeverReachable(t *testing.T) {
	for _, line := range recorded.AllNCCLJobs(t) {
		r := check(t, line.Host(t, line.HostIDA), line.Host(t, line.HostIDB), nil, nil)
		if line.Failed != "" {
			assert.NotEqual(t, reach.Reachable, r.Verdict, "%s %s: %v", line.NCCL, line.ID, line.Warnings)
		}
		if r.Verdict == reach.Unreachable {
			assert.Equal(t, fabric.Error, r.Findings[0].Severity, line.ID)
		}
	}
}

func TestNCCLNeedsAVisibleGPU(t *testing.T) {
	cluster := hostgen.Cluster{Rails: 1, GPUs: 1}
	for list, want := range map[string]reach.Answer{"": reach.Unreachable, "-1": reach.Unreachable, "NoDevFiles": reach.Unreachable, "0": reach.Reachable, "0,-1": reach.Reachable} {
		r := check(t, cluster.Host(0), cluster.Host(1), nil, env{"CUDA_VISIBLE_DEVICES": list})
		assert.Equal(t, want, r.Verdict, list)
		assert.Equal(t, want == reach.Unreachable, slices.Contains(loud(r), fabric.NoGPUTransport), list)
	}
}

func TestSettingsThatLeadOutOfTheModelAreNoYes(t *testing.T) {
	a, b := hostgen.Cluster{Rails: 1}.Host(0), hostgen.Cluster{Rails: 1}.Host(1)
	for _, c := range []struct {
		a, b string
		want reach.Answer
	}{{"", "NET=gIB", reach.Unknown}, {"NET=ib", "NET=IB", reach.Reachable}, {"HOSTID=x", "HOSTID=x", reach.Unknown}, {"HOSTID=x", "HOSTID=y", reach.Reachable}} {
		assert.Equal(t, c.want, check(t, a, b, parseEnv(c.a), parseEnv(c.b)).Verdict, c)
	}
}
