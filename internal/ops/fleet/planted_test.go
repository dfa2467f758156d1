package fleet_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/ops/fleet"
	"github.com/reachwire/reachwire/internal/testkit/fleetgen"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/reach"
)

func judgePlan(t *testing.T, plan fleetgen.Plan) (*fleetgen.Fleet, *fleet.Report) {
	t.Helper()
	made, err := fleetgen.New(plan)
	require.NoError(t, err)
	var all fleet.Fleet
	for i := range plan.Hosts {
		all.Add(fleetgen.Name(i), "", made.Host(i))
	}
	report, err := all.Judge(fleet.Options{})
	require.NoError(t, err)
	return made, report
}

func complaints(report *fleet.Report) []fleet.Finding {
	return slices.DeleteFunc(slices.Clone(report.Findings), func(f fleet.Finding) bool { return f.Severity == fabric.Info })
}

// codesOf holds the codes that name each fault. Some depend on the network.
var codesOf = map[fleetgen.Fault][]fabric.Code{
	fleetgen.WrongPKey:        {fabric.PKeyMismatch},
	fleetgen.WrongPrefix:      {fabric.SubnetMismatch},
	fleetgen.NoSubnetManager:  {fabric.NoSubnetManager},
	fleetgen.NoRoutes:         {fabric.OneWayRoute},
	fleetgen.WrongIPSubnet:    {fabric.NoRoute, fabric.OneWayRoute},
	fleetgen.AllPortsDown:     {fabric.PortDown},
	fleetgen.PortDown:         {fabric.PortDown},
	fleetgen.AdapterGone:      {fabric.RailMissing},
	fleetgen.SwappedRails:     {fabric.RailsSwapped},
	fleetgen.DuplicateLID:     {fabric.DuplicateLID},
	fleetgen.DuplicateGUID:    {fabric.DuplicateGUID},
	fleetgen.DuplicateAddress: {fabric.DuplicateAddress},
	fleetgen.DuplicateBootID:  {fabric.DuplicateBootID},
	fleetgen.SmallMTU:         {fabric.MTUMismatch},
	fleetgen.SlowLink:         {fabric.OddSpeed},
	fleetgen.OldFirmware:      {fabric.OddFirmware},
	fleetgen.MovedGIDs:        {fabric.OddGIDIndex},
	fleetgen.OldUCX:           {fabric.OddUCXVersion},
}

// requireExactBlame wants one finding for each planted fault, on its hosts and no other, and no further complaint.
func requireExactBlame(t *testing.T, plan fleetgen.Plan) {
	made, report := judgePlan(t, plan)
	left := complaints(report)
	for i, fault := range plan.Faults {
		at := slices.IndexFunc(left, func(f fleet.Finding) bool {
			return slices.Equal(f.Hosts, made.Planted[i]) && slices.Contains(codesOf[fault], f.Code)
		})
		if assert.GreaterOrEqual(t, at, 0, "%s on %v is not blamed", fault, made.Planted[i]) {
			left = slices.Delete(left, at, at+1)
		}
	}
	require.Empty(t, left)
	require.ElementsMatch(t, slices.Concat(made.Planted...), report.Outliers)
	if len(plan.Faults) == 0 {
		require.Equal(t, reach.Reachable, report.Verdict)
		require.Len(t, report.Usable, plan.Hosts)
		require.Less(t, report.Asked(), 12, "alike hosts are not grouped")
	}
}

var networks = map[string]fleetgen.Plan{
	"InfiniBand":            {Cluster: hostgen.Cluster{Network: hostgen.InfiniBandRails}},
	"flat RoCE":             {Cluster: hostgen.Cluster{Network: hostgen.FlatRoCE}},
	"routed RoCE":           {Cluster: hostgen.Cluster{Network: hostgen.RoutedRoCE}},
	"isolated RoCE rails":   {Cluster: hostgen.Cluster{Network: hostgen.IsolatedRoCE}},
	"a subnet on each leaf": {Cluster: hostgen.Cluster{Network: hostgen.RoutedRoCE}, PerLeaf: 24},
}

func testPlantedFaults(t *testing.T, hosts, rails int, seeds ...uint64) {
	for name, plan := range networks {
		plan.Hosts, plan.Rails = hosts, rails
		t.Run(name+", healthy", func(t *testing.T) { requireExactBlame(t, plan) })
		plan.Faults = fleetgen.Faults(plan.Cluster)
		for _, plan.Seed = range seeds {
			t.Run(fmt.Sprint(name, ", seed ", plan.Seed), func(t *testing.T) { requireExactBlame(t, plan) })
		}
	}
}

func TestPlantedFaultsAreBlamedOnTheirHosts(t *testing.T) { testPlantedFaults(t, 80, 3, 1) }

func TestVendorShapes(t *testing.T) {
	for _, shape := range hostgen.Shapes() {
		plan := fleetgen.Plan{Cluster: hostgen.Cluster{Shape: shape}, Hosts: 5}
		t.Run(string(shape)+", healthy", func(t *testing.T) { requireExactBlame(t, plan) })
		for fault, want := range map[fleetgen.Fault]struct {
			role     hostgen.Role
			severity fabric.Severity
		}{
			fleetgen.PortDown: {hostgen.Compute, fabric.Warning}, fleetgen.AllPortsDown: {hostgen.Compute, fabric.Error},
			fleetgen.StorageDown: {hostgen.Storage, fabric.Warning}, fleetgen.ManagementDown: {hostgen.Management, fabric.Warning},
		} {
			if !fault.Fits(plan.Sized()) {
				continue
			}
			t.Run(fmt.Sprint(shape, ", ", fault), func(t *testing.T) {
				faulty := plan
				faulty.Hosts, faulty.Faults = 9, []fleetgen.Fault{fault}
				made, report := judgePlan(t, faulty)
				findings := complaints(report)
				require.Len(t, findings, 1)
				require.Equal(t, made.Planted[0], findings[0].Hosts)
				// Where two fabrics share a prefix, UCX pairs them once any port is down, and the host fails.
				failed := findings[0].Code == fabric.SeparateFabrics && shape == hostgen.DGXH100
				require.True(t, failed || want.severity == findings[0].Severity, findings[0])
				require.NotEmpty(t, findings[0].Devices)
				for _, device := range findings[0].Devices {
					require.Contains(t, plan.Ports(want.role), device.Name)
				}
				if want.role == hostgen.Compute || failed {
					require.Equal(t, made.Planted[0], report.Exclude)
				} else {
					require.Empty(t, report.Exclude)
				}
			})
		}
	}
}
