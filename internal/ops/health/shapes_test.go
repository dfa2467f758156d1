package health_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/ops/health"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/internal/testkit/sysfstest"
)

// faulty returns the devices of the findings that are more than remarks.
func faulty(report health.Report) (devices []string) {
	report.Locate("a")
	for _, f := range report.Findings[:report.Faults()] {
		for _, device := range f.Devices {
			devices = append(devices, device.Name)
		}
	}
	return devices
}

func TestVendorShapes(t *testing.T) {
	for _, shape := range hostgen.Shapes() {
		for _, network := range []hostgen.Network{hostgen.InfiniBand, hostgen.InfiniBandRails, hostgen.FlatRoCE, hostgen.RoutedRoCE} {
			cluster := hostgen.Cluster{Shape: shape, Network: network}
			rails := cluster.Ports(hostgen.Compute)
			for _, c := range []struct {
				down []string
				want health.Status
			}{
				{nil, health.OK}, {rails[:1], health.Critical}, {rails[len(rails)-1:], health.Critical}, {rails, health.Critical},
				{cluster.Ports(hostgen.Storage), health.Warning}, {cluster.Ports(hostgen.Management), health.Warning},
			} {
				h := cluster.Host(1)
				if hostgen.TakeDown(h, c.down...); c.down == nil {
					c.want = health.OK
				}
				report := health.Judge(h, health.Options{})
				what := fmt.Sprint(shape, " on network ", network, " with ", c.down, " down: ", report.Summary())
				assert.Equal(t, c.want, report.Status, what)
				assert.ElementsMatch(t, c.down, faulty(report), what)
			}
		}
	}
}

// neverUp is a port that has had no link since the host started.
func neverUp(physical string) []string {
	return files("state", "1: DOWN", "phys_state", physical, "lid", "0xffff", "sm_lid", "0x0")
}

func TestAPortThatMayBeUnused(t *testing.T) {
	good := read(t, sysfstest.New(2))
	for physical, alone := range map[string]health.Status{"3: Disabled": health.OK, "2: Polling": health.Warning} {
		h := read(t, sysfstest.New(2).Put(neverUp(physical)...))
		report := health.Judge(h, health.Options{})
		assert.Equal(t, alone, report.Status, physical)

		state := health.Judge(good, health.Options{}).State
		for range 2 {
			later := health.Judge(h, health.Options{Earlier: state})
			assert.Equal(t, health.Critical, later.Status, "it was active earlier in this boot")
			state = later.State
		}

		for pattern, want := range map[string]health.Status{"mlx5_*": health.Critical, "mlx5_1": health.OK, "ibp*": health.Critical} {
			compute, err := ports.ParsePattern(pattern)
			require.NoError(t, err)
			assert.Equal(t, want, health.Judge(h, health.Options{Manifest: &health.Manifest{Compute: compute}}).Status, pattern)
		}

		for others, want := range map[*host.Host]health.Status{good: health.Critical, h: alone} {
			var fleet health.Fleet
			fleet.Add("a", report)
			fleet.Add("b", health.Judge(others, health.Options{}))
			fleet.Add("c", health.Judge(others, health.Options{}))
			folded := fleet.Report()
			assert.Equal(t, want, folded.Hosts[0].Status, physical)
			if others == good {
				require.Equal(t, 1, folded.Faults())
				assert.Equal(t, []fabric.Device{{Host: "a", Name: "mlx5_0:1"}}, folded.Findings[0].Devices)
			}
		}
	}
}

func TestLostPacketsCountOnlyAsAnIncrease(t *testing.T) {
	for shape, counter := range map[hostgen.Shape]string{hostgen.PodWithVFs: "packet_seq_err", hostgen.EFAInstance: "rx_drops"} {
		with := func(count uint64, earlier *health.State) health.Report {
			h := hostgen.Cluster{Shape: shape, Network: hostgen.RoutedRoCE}.Host(0)
			h.Health.Devices[0].Ports[0].DriverCounters[counter] = host.Count(count)
			return health.Judge(h, health.Options{Earlier: earlier})
		}
		first := with(1e6, nil)
		assert.Equal(t, health.OK, first.Status, shape)
		assert.Equal(t, health.OK, with(1e6+1000, first.State).Status, shape)
		assert.Equal(t, "WARNING counter-increase", outcome(t, with(1e6+1001, first.State), health.Counters), shape)
	}
}

func TestQueuePairsAreOKOnlyWhereAllAreListed(t *testing.T) {
	for shape, want := range map[hostgen.Shape]string{hostgen.DGXH100: "SKIPPED", hostgen.EFAInstance: "OK"} {
		assert.Equal(t, want, outcome(t, health.Judge(hostgen.Cluster{Shape: shape}.Host(0), health.Options{}), health.QueuePairs), shape)
	}
}

func TestBondWithAMemberOutsideItsAggregator(t *testing.T) {
	h := hostgen.Cluster{Shape: hostgen.DGXH100}.Host(0)
	h.Netdev("bond0").BondPorts = host.Known(1)
	assert.Equal(t, "WARNING link-slow", outcome(t, health.Judge(h, health.Options{}), health.Link))
}
