package pair_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/testkit/fleetgen"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/wireup"
)

func TestAdviceForNCCLIsNeverAboutUCXAlone(t *testing.T) {
	for _, network := range []hostgen.Network{hostgen.InfiniBandRails, hostgen.FlatRoCE, hostgen.RoutedRoCE} {
		cluster := hostgen.Cluster{Network: network, Rails: 2, GPUs: 2}
		plan := fleetgen.Plan{Cluster: cluster, Hosts: 80, Seed: 1, Faults: fleetgen.Faults(cluster)}
		made, err := fleetgen.New(plan)
		require.NoError(t, err)
		open := func(i int) *pair.Side {
			side, err := pair.Open(fleetgen.Name(i), made.Host(i), pair.Setup{Stack: pair.NCCL})
			require.NoError(t, err)
			return side
		}
		faulty, findings := slices.Concat(made.Planted...), 0
		healthy := 0
		for slices.Contains(faulty, fleetgen.Name(healthy)) {
			healthy++
		}
		for i := range plan.Hosts {
			if !slices.Contains(faulty, fleetgen.Name(i)) {
				continue
			}
			report := pair.Check(open(healthy), open(i), pair.Options{})
			assert.NotContains(t, report.Summary, "rc_verbs")
			for _, f := range report.Findings {
				text := fmt.Sprint(f.Message, "\n", f.Fix)
				assert.True(t, !strings.Contains(text, "UCX") || strings.Contains(text, "NCCL_"), text)
				findings++
			}
		}
		assert.Greater(t, findings, len(plan.Faults))
	}
}

func TestAFixForOneGPUDoesNotNarrowNCCLsPorts(t *testing.T) {
	fixOn := func(gpus ...int) string {
		open := func(i int) *pair.Side {
			options := wireup.Options{GPUs: gpus, Env: map[string]string{"UCX_TLS": "self"}}
			side, err := pair.NewSide(fleetgen.Name(i), hostgen.Cluster{Shape: hostgen.DGXH100}.Host(i), options)
			require.NoError(t, err)
			return side
		}
		return pair.Check(open(0), open(1), pair.Options{}).Findings[0].Fix
	}
	assert.Contains(t, fixOn(), "NCCL_IB_HCA")
	assert.Contains(t, fixOn(0), "export UCX_")
	assert.NotContains(t, fixOn(0), "NCCL_IB_HCA")
}
