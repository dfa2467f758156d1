package pair_test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/internal/read/paste"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

func side(t require.TestingT, name string, h *host.Host, options wireup.Options) *pair.Side {
	return open(t, name, h, pair.UCX, options)
}

func open(t require.TestingT, name string, h *host.Host, stack pair.Stack, options wireup.Options) *pair.Side {
	s, err := pair.Open(name, h, pair.Setup{Stack: stack, Process: options})
	require.NoError(t, err)
	return s
}

func codes(r *pair.Report, severity fabric.Severity) (found []fabric.Code) {
	for _, f := range r.Findings {
		if f.Severity == severity {
			found = append(found, f.Code)
		}
	}
	return found
}

// requireCoherent holds what is true of every report.
func requireCoherent(t require.TestingT, r *pair.Report, id string) {
	require.Equal(t, r.Verdict == reach.Unreachable, fabric.HasError(r.Findings), "%s: %s %v", id, r.Summary, r.Findings)
	if r.Verdict == reach.Unknown {
		require.Contains(t, codes(r, fabric.Warning), fabric.MissingFacts, id)
	}
	for _, f := range r.Findings {
		require.True(t, f.Subject != "" && f.Message != "" && f.Fix != "", "%s: %v", id, f)
		require.NotContains(t, f.Message+f.Fix, "%!", id)
		require.NotContains(t, f.Message, "no choice of lanes meets", "%s fails without a cause", id)
		require.NotEmpty(t, f.Hosts, "%s: %v", id, f)
	}
}

func TestRecordedSoftRoCE(t *testing.T) {
	for _, scenario := range recorded.SoftRoCE(t) {
		for _, withArchive := range []bool{true, false} {
			load := func(name string, guest recorded.Guest) *pair.Side {
				text, err := os.ReadFile(guest.Text)
				require.NoError(t, err)
				pasted, err := paste.Parse(text)
				require.NoError(t, err)
				h := pasted.Host
				if withArchive {
					sysfs, err := capture.Open(guest.Archive)
					require.NoError(t, err)
					h, _ = host.Merge(h, sysfs.Host)
				}
				return side(t, name, h, wireup.Options{Env: scenario.Settings(guest)})
			}
			r := pair.Check(load("a", scenario.Hosts.A), load("b", scenario.Hosts.B), pair.Options{})
			requireCoherent(t, r, scenario.Name)
			if scenario.Name == "gid-of-another-namespace" && !withArchive {
				// In a pod, only sysfs names the interface of a GID.
				assert.Equal(t, reach.Unknown, r.Verdict)
				continue
			}
			assert.Equal(t, &scenario.UCXConnects, r.UCXConnects, "%s, archive %v: %v", scenario.Name, withArchive, r.Findings)
			assert.Equal(t, map[bool]reach.Answer{true: reach.Reachable, false: reach.Unreachable}[scenario.DataFlows], r.Verdict,
				"%s, archive %v: %v", scenario.Name, withArchive, r.Findings)
		}
	}
}

func TestRecordedPairs(t *testing.T) {
	var bySettings, others, othersFixed int
	for _, line := range recorded.Pairs(t) {
		features, err := wireup.ParseFeatures(strings.Join(line.Features, ","))
		require.NoError(t, err)
		var options pair.Options
		if line.PeerErrors {
			options.ErrorMode = wireup.ErrorsPeer
		}
		sides := func(envA, envB map[string]string) (a, b *pair.Side) {
			hostA, hostB := *line.HostA(t), *line.HostB(t)
			hostA.UCX.Env, hostB.UCX.Env = envA, envB
			return side(t, "a", &hostA, wireup.Options{Features: features}), side(t, "b", &hostB, wireup.Options{Features: features})
		}
		a, b := sides(line.EnvA, line.EnvB)
		r := pair.Check(a, b, options)
		requireCoherent(t, r, line.ID)
		require.Equal(t, r.Verdict, pair.Verdict(b, a, options), line.ID)
		connects := line.AToB != nil && line.AToB.EP.Error == "" && line.BToA.EP.Error == ""
		assert.Equal(t, &connects, r.UCXConnects, "%s: %v", line.ID, r.Findings)
		if slices.Contains(line.Tags, "healthy") && len(line.EnvA)+len(line.EnvB) == 0 {
			assert.Equal(t, reach.Reachable, r.Verdict, "%s %v: %v", line.ID, line.Tags, r.Findings)
		}

		if r.FixEnv != nil {
			envA, envB := maps.Clone(line.EnvA), maps.Clone(line.EnvB)
			maps.Copy(envA, r.FixEnv.A)
			maps.Copy(envB, r.FixEnv.B)
			a, b := sides(envA, envB)
			assert.Equal(t, reach.Reachable, pair.Verdict(a, b, options), line.ID)
		}
		if r.Verdict != reach.Unreachable {
			continue
		}
		if a, b := sides(nil, nil); pair.Verdict(a, b, options) == reach.Reachable {
			bySettings++
			assert.NotNil(t, r.FixEnv, "%s fails only through its settings %v %v: %v", line.ID, line.EnvA, line.EnvB, r.Findings)
		} else if others++; r.FixEnv != nil {
			othersFixed++
		}
	}
	t.Logf("%d pairs fail through their settings alone; of the %d others that fail, %d get a fix", bySettings, others, othersFixed)
}
