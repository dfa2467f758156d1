//go:build conformance

package fleet_test

import (
	"fmt"
	"testing"

	"github.com/reachwire/reachwire/internal/testkit/fleetgen"
)

func TestPlantedFaultsAtFullSize(t *testing.T) { testPlantedFaults(t, 12_500, 8, 1, 2) }

func TestEachPlantedFaultAlone(t *testing.T) {
	for name, plan := range networks {
		plan.Hosts = 50
		for _, fault := range fleetgen.Faults(plan.Cluster) {
			plan.Faults = []fleetgen.Fault{fault}
			for plan.Seed = range uint64(4) {
				t.Run(fmt.Sprint(name, ", ", fault, ", seed ", plan.Seed), func(t *testing.T) { requireExactBlame(t, plan) })
			}
		}
	}
}
