//go:build conformance

package ucxlab_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

const fixesInShortRun = 10

func TestOfferedSettingsConnectRealUCX(t *testing.T) {
	lab := startLab(t)
	var tried, failing, withoutRDMA int
	for _, line := range recorded.Pairs(t) {
		report := check(t, line)
		if report.FixEnv == nil {
			continue
		}
		// Shared memory is right on one machine, and TCP where neither host has an adapter.
		a, b := line.HostA(t), line.HostB(t)
		wantRDMA := a.BootID != b.BootID && len(a.Devices)+len(b.Devices) > 0
		t.Run(line.ID, func(t *testing.T) {
			envA, envB := overridden(line.EnvA, report.FixEnv.A), overridden(line.EnvB, report.FixEnv.B)
			t.Logf("%v: A %v, B %v", line.Tags, envA, envB)
			ucx := lab.pair(t, line, envA, envB)
			require.Empty(t, ucx.A.Error+ucx.B.Error, "%v %v", ucx.A.Log, ucx.B.Log)
			for _, endpoint := range []*recorded.Endpoint{&ucx.AToB.EP, &ucx.BToA.EP} {
				require.Empty(t, endpoint.Error, endpoint.Log)
				if wantRDMA {
					assertDataOnRDMA(t, endpoint)
				}
			}
		})
		if report.Verdict == reach.Unreachable {
			failing++
			if !wantRDMA {
				withoutRDMA++
			}
		}
		if tried++; testing.Short() && tried == fixesInShortRun {
			break
		}
	}
	require.NotZero(t, failing)
	t.Logf("tried %d fixes: %d for pairs that fail, of which %d have no use for RDMA, and %d for more bandwidth",
		tried, failing, withoutRDMA, tried-failing)
}

func check(t *testing.T, line *recorded.Pair) *pair.Report {
	features, err := wireup.ParseFeatures(strings.Join(line.Features, ","))
	require.NoError(t, err)
	a, err := pair.NewSide("a", line.HostA(t), wireup.Options{Features: features})
	require.NoError(t, err)
	b, err := pair.NewSide("b", line.HostB(t), wireup.Options{Features: features})
	require.NoError(t, err)
	var options pair.Options
	if line.PeerErrors {
		options.ErrorMode = wireup.ErrorsPeer
	}
	return pair.Check(a, b, options)
}

func overridden(env, changes map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, env)
	maps.Copy(result, changes)
	return result
}

// assertDataOnRDMA looks at the best lane of each role that carries data.
func assertDataOnRDMA(t *testing.T, endpoint *recorded.Endpoint) {
	key := &endpoint.Key
	var found bool
	for _, ranked := range [][]*int{{key.AMLane}, {key.TagLane}, key.RMALanes, key.RMABWLanes, key.AMOLanes} {
		if len(ranked) > 0 && ranked[0] != nil {
			found = true
			transport, _ := reach.TransportNamed(endpoint.Lanes[*ranked[0]].TL)
			assert.True(t, transport.IsIB(), "lane %d of %q", *ranked[0], endpoint.Printed)
		}
	}
	assert.True(t, found, "no lane carries data: %q", endpoint.Printed)
}
