package pair_test

import (
	"fmt"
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

func eachVendorCluster(t *testing.T, test func(*testing.T, hostgen.Cluster, pair.Stack)) {
	for _, shape := range hostgen.Shapes() {
		for _, network := range []hostgen.Network{hostgen.InfiniBand, hostgen.RoutedRoCE} {
			for _, stack := range []pair.Stack{pair.UCX, pair.Verbs} {
				t.Run(fmt.Sprint(shape, "/", network, "/", stack), func(t *testing.T) { test(t, hostgen.Cluster{Shape: shape, Network: network}, stack) })
			}
		}
	}
}

func checkHosts(t *testing.T, a, b *host.Host, setup pair.Setup) *pair.Report {
	sideA, err := pair.Open("a", a, setup)
	require.NoError(t, err)
	sideB, err := pair.Open("b", b, setup)
	require.NoError(t, err)
	r := pair.Check(sideA, sideB, pair.Options{})
	requireCoherent(t, r, t.Name())
	return r
}

// blamed returns the ports of a host that findings of one code and severity are about.
func blamed(r *pair.Report, name string, code fabric.Code, severity fabric.Severity) (ports []string) {
	for _, f := range r.Findings {
		for _, device := range f.Devices {
			if f.Code == code && f.Severity == severity && device.Host == name {
				ports = append(ports, device.Name)
			}
		}
	}
	return ports
}

func portsWithRole(r *pair.Report, name string, role hostgen.Role) (ports []string) {
	for _, port := range r.Ports {
		if port.Host == name && port.Role == string(role) {
			ports = append(ports, port.Name)
		}
	}
	return ports
}

func TestHealthyVendorHostsAreQuiet(t *testing.T) {
	eachVendorCluster(t, func(t *testing.T, c hostgen.Cluster, stack pair.Stack) {
		r := checkHosts(t, c.Host(0), c.Host(1), pair.Setup{Stack: stack})
		assert.Equal(t, "reachable [] []", fmt.Sprint(r.Verdict, " ", codes(r, fabric.Error), " ", codes(r, fabric.Warning)), r.Findings)
		for _, role := range []hostgen.Role{hostgen.Compute, hostgen.Storage, hostgen.Management, hostgen.Internal, hostgen.Unused} {
			assert.Equal(t, c.Ports(role), portsWithRole(r, "a", role), role)
		}
		if c.Shape == hostgen.EFAInstance {
			assert.Nil(t, r.NCCLEnv, "NCCL reaches EFA through a plugin, which reads none of these settings")
		} else if stack == pair.Verbs && assert.NotNil(t, r.NCCLEnv) {
			assert.Equal(t, "="+strings.Join(c.Ports(hostgen.Compute), ","), r.NCCLEnv.A["NCCL_IB_HCA"])
		}
	})
}

func TestFaultsOnVendorHosts(t *testing.T) {
	eachVendorCluster(t, func(t *testing.T, c hostgen.Cluster, stack pair.Stack) {
		rails := c.Ports(hostgen.Compute)
		without := func(ports []string, onBoth bool) *pair.Report {
			a, b := c.Host(0), c.Host(1)
			if hostgen.TakeDown(b, ports...); onBoth {
				hostgen.TakeDown(a, ports...)
			}
			setup := pair.Setup{Stack: stack}
			if stack == pair.UCX && c.Shape == hostgen.DGXH100 && c.Network == hostgen.InfiniBand && len(ports) < len(rails) {
				// See TestUCXPairsAcrossFabricsOnceAPortIsDown.
				setup.Process.Env = settings("NET_DEVICES=" + strings.Join(rails, ","))
			}
			return checkHosts(t, a, b, setup)
		}
		for _, onBoth := range []bool{false, true} {
			r := without(rails, onBoth)
			assert.Equal(t, reach.Unreachable, r.Verdict, "all rails, on both: %v: %v", onBoth, r.Findings)
			assert.Equal(t, rails, blamed(r, "b", fabric.PortDown, fabric.Error), "all rails, on both: %v: %v", onBoth, r.Findings)
			assert.Nil(t, r.FixEnv, "no setting brings the compute fabric back")
		}
		if len(rails) > 1 {
			r := without(rails[1:2], false)
			assert.Equal(t, reach.Reachable, r.Verdict, "one rail: %v", r.Findings)
			assert.Equal(t, []fabric.Code{fabric.PortDown}, codes(r, fabric.Warning), "one rail: %v", r.Findings)
			assert.Equal(t, rails[1:2], blamed(r, "b", fabric.PortDown, fabric.Warning))
			if assert.NotNil(t, r.Rails) {
				want := [2]int{len(rails) - 1, len(rails)}
				if stack == pair.UCX && len(rails) > 16 {
					want = [2]int{16, 16} // UCX opens only 16 adapters, and takes the next one in its place.
				}
				assert.Equal(t, want, [2]int{r.Rails.Working, r.Rails.Total})
				assert.InDelta(t, float64(want[0])/float64(want[1]), r.Rails.Gbps/r.Rails.TotalGbps, 1e-9)
			}
		}
		for _, role := range []hostgen.Role{hostgen.Storage, hostgen.Management} {
			r := without(c.Ports(role), false)
			assert.Equal(t, "reachable [] []", fmt.Sprint(r.Verdict, " ", codes(r, fabric.Error), " ", codes(r, fabric.Warning)), "%s: %v", role, r.Findings)
		}
	})
}

// A DGX's storage subnet has the compute subnet's prefix, so UCX cannot tell them apart, and pairs the ports in their order.
func TestUCXPairsAcrossFabricsOnceAPortIsDown(t *testing.T) {
	c := hostgen.Cluster{Shape: hostgen.DGXH100}
	b, down := c.Host(1), c.Ports(hostgen.Compute)[1:2]
	hostgen.TakeDown(b, down...)
	r := checkHosts(t, c.Host(0), b, pair.Setup{})
	assert.Equal(t, []fabric.Code{fabric.SeparateFabrics}, codes(r, fabric.Error))
	assert.Equal(t, down, blamed(r, "b", fabric.PortDown, fabric.Warning))
	require.NotNil(t, r.FixEnv)
	assert.Subset(t, c.Ports(hostgen.Compute), strings.Split(r.FixEnv.A["UCX_NET_DEVICES"], ","))
}

func TestUCXTakesTheNVSwitchesPortsBesideRoCE(t *testing.T) {
	c := hostgen.Cluster{Shape: hostgen.HGXB200, Network: hostgen.RoutedRoCE}
	r := checkHosts(t, c.Host(0), c.Host(1), pair.Setup{Process: wireup.Options{Env: settings("NET_DEVICES=all")}})
	assert.Equal(t, []fabric.Code{fabric.SeparateFabrics}, codes(r, fabric.Error))
	require.NotNil(t, r.FixEnv)
	assert.Equal(t, strings.Join(c.Ports(hostgen.Compute), ","), r.FixEnv.B["UCX_NET_DEVICES"])
}

// A paste of ibstat has no PCI tree, no GPUs and no routes.
func TestLostFabricWithoutGPUFacts(t *testing.T) {
	for _, shape := range []hostgen.Shape{hostgen.DGXH100, hostgen.HGXB200, hostgen.GB200} {
		c := hostgen.Cluster{Shape: shape}
		for _, onBoth := range []bool{false, true} {
			a, b := c.Host(0), c.Host(1)
			if hostgen.TakeDown(b, c.Ports(hostgen.Compute)...); onBoth {
				hostgen.TakeDown(a, c.Ports(hostgen.Compute)...)
			}
			a.GPUs, b.GPUs = nil, nil
			assert.NotEqual(t, reach.Reachable, checkHosts(t, a, b, pair.Setup{Stack: pair.Verbs}).Verdict, "%s, on both: %v", shape, onBoth)
		}
	}
}

func TestComputeAdaptersThatAreGone(t *testing.T) {
	for _, network := range []hostgen.Network{hostgen.InfiniBand, hostgen.RoutedRoCE} {
		c := hostgen.Cluster{Shape: hostgen.DGXH100, Network: network}
		without := func(gone []string) *pair.Report {
			b := c.Host(1)
			b.Devices = slices.DeleteFunc(b.Devices, func(d host.Device) bool { return slices.Contains(gone, d.Name+":1") })
			return checkHosts(t, c.Host(0), b, pair.Setup{Stack: pair.Verbs})
		}
		r := without(c.Ports(hostgen.Compute))
		assert.Equal(t, []fabric.Code{fabric.DeviceNotFound}, codes(r, fabric.Error))
		assert.Equal(t, "b", r.Findings[0].Culprit)

		r = without(c.Ports(hostgen.Compute)[:1])
		assert.Equal(t, []fabric.Code{fabric.RailMissing}, codes(r, fabric.Warning))
		assert.Equal(t, &pair.Rails{Working: 7, Total: 8, Gbps: 2800, TotalGbps: 3200}, r.Rails)
	}
}

func TestNamedComputePorts(t *testing.T) {
	c := hostgen.Cluster{Shape: hostgen.DGXH100}
	storage := c.Ports(hostgen.Storage)
	a, b := c.Host(0), c.Host(1)
	hostgen.TakeDown(b, c.Ports(hostgen.Compute)...)
	r := checkHosts(t, a, b, pair.Setup{Stack: pair.Verbs, Ports: strings.Join(storage, ",")})
	assert.Equal(t, reach.Reachable, r.Verdict)
	assert.Equal(t, storage, portsWithRole(r, "b", hostgen.Compute))

	r = checkHosts(t, a, c.Host(1), pair.Setup{Ports: "ibp*"})
	assert.Equal(t, []fabric.Code{fabric.DeviceNotFound}, codes(r, fabric.Error))
}

func TestAdviceKeepsToComputePorts(t *testing.T) {
	c := hostgen.Cluster{Shape: hostgen.DGXH100}
	for _, devices := range []string{"mlx5_0:1", "mlx5_99:1"} {
		setup := pair.Setup{}
		setup.Process.Env = settings("NET_DEVICES=" + devices)
		r := checkHosts(t, c.Host(0), c.Host(1), setup)
		require.NotNil(t, r.FixEnv, devices)
		setup.Process.Env = r.FixEnv.A
		for _, path := range checkHosts(t, c.Host(0), c.Host(1), setup).Paths {
			assert.True(t, !path.Lane || slices.Contains(c.Ports(hostgen.Compute), path.Local), "%v gives a lane on %s", r.FixEnv, path.Local)
		}
	}
}
