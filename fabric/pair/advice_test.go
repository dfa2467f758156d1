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
