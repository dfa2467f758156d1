package gke_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/fabric/gke"
	"github.com/reachwire/reachwire/internal/testkit/gketest"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
)

func check(t require.TestingT, dump, manifest string, options gke.Options) gke.Report {
	cluster, runtime := &gke.Cluster{}, &gke.Runtime{}
	require.NoError(t, cluster.Read(strings.NewReader(dump), "dump"))
	if manifest != "" {
		require.NoError(t, runtime.Read(strings.NewReader(manifest), "runtime.json"))
	}
	report, err := gke.Check(cluster, runtime, options)
	require.NoError(t, err)
	return report
}

func headings(report gke.Report) []string {
	var all []string
	for _, f := range report.Findings {
		all = append(all, fmt.Sprint(f.Code, " ", f.Subject))
	}
	return all
}

// suggestion returns the annotation that the findings print, read as a user's manifest would be.
func suggestion(t require.TestingT, report gke.Report) string {
	for _, f := range report.Findings {
		for _, text := range []string{f.Message, f.Fix} {
			if i := strings.Index(text, "\n  networking.gke.io/"); i >= 0 {
				var annotations map[string]string
				require.NoError(t, yaml.Unmarshal([]byte(text[i:]), &annotations))
				require.Equal(t, "eth0", annotations["networking.gke.io/default-interface"])
				return strings.Join(strings.Fields(annotations["networking.gke.io/interfaces"]), "")
			}
		}
	}
	return ""
}

func scenario(name string) gketest.Scenario {
	all := gketest.Scenarios()
	return all[slices.IndexFunc(all, func(s gketest.Scenario) bool { return s.Name == name })]
}

func TestScenarios(t *testing.T) {
	for _, s := range gketest.Scenarios() {
		t.Run(s.Name, func(t *testing.T) {
			objects := s.Cluster.Objects()
			report := check(t, gketest.List(objects), s.Runtime, gke.Options{Expect: s.Expect})
			assert.Equal(t, s.Status, string(report.Status))
			assert.Equal(t, s.Findings, headings(report), report.Findings)
			assert.Equal(t, s.Suggests, suggestion(t, report))
			for _, text := range s.Says {
				assert.Contains(t, fmt.Sprint(report.Findings), text)
			}
			for _, f := range report.Findings {
				_, documented := f.Code.Entry()
				assert.True(t, documented && f.Fix != "", f)
			}
			if len(s.Findings) == 0 {
				assert.Positive(t, report.NodesVerified)
				assert.Equal(t, report.GPUNodes, report.NodesVerified)
			}

			slices.Reverse(objects)
			asYAML, err := yaml.Marshal(gketest.Object{"apiVersion": "v1", "kind": "List", "items": objects})
			require.NoError(t, err)
			assert.Equal(t, report, check(t, string(asYAML), s.Runtime, gke.Options{Expect: s.Expect}), "in YAML, and backwards")
		})
	}
}

func TestEachCheckRunsAlone(t *testing.T) {
	s := scenario("all three")
	for part, want := range map[gke.Part][]string{gke.Slots: s.Findings[:1], gke.Names: s.Findings[1:2], gke.Networks: s.Findings[2:]} {
		report := check(t, gketest.List(s.Cluster.Objects()), s.Runtime, gke.Options{Only: []gke.Part{part}})
		assert.Equal(t, want, headings(report))
	}
}

func TestDefaultInterfaceIsOneOfThePods(t *testing.T) {
	cluster := gketest.List(gketest.Healthy(gketest.Mega, gketest.GPUNICs...).Objects())
	sound := gketest.Runtime(gketest.Interfaces(1, gketest.GPUNICs...), nil)
	const entry = `"networking.gke.io/default-interface":"eth0"`
	require.Contains(t, sound, entry)
	for replacement, want := range map[string]gke.Status{
		`"other":""`: gke.Unusable, `"networking.gke.io/default-interface":"eth9"`: gke.Unusable,
		`"networking.gke.io/default-interface":null`: gke.Unusable, `"networking.gke.io/default-interface":"eth1"`: gke.Usable,
	} {
		report := check(t, cluster, strings.Replace(sound, entry, replacement, 1), gke.Options{})
		require.Equal(t, want, report.Status, replacement)
		if want == gke.Unusable {
			assert.Equal(t, []string{"no-default-interface TrainingRuntime/train"}, headings(report))
			assert.Contains(t, report.Findings[0].Fix, "default-interface: eth0")
		}
	}
}

func TestEvidence(t *testing.T) {
	s := scenario("one node lacks nic-info")
	report := check(t, gketest.List(s.Cluster.Objects()), s.Runtime, gke.Options{})
	assert.Equal(t, []int{2, 1, 8}, []int{report.GPUNodes, report.NodesVerified, report.NetworksVerified})
	assert.Equal(t, gketest.GPUNICs, report.Referenced)
	assert.Equal(t, gketest.GPUNICs, report.Observed)

	report = check(t, gketest.List(scenario("RoCE with its gVNIC").Cluster.Objects()), "", gke.Options{})
	assert.Equal(t, gketest.Series("rdma-", 0, 8), report.Observed)
	assert.Contains(t, report.NotChecked[0], "PCI slots of a4-highgpu-8g")

	s = scenario("mixed pools, TCPXO workload")
	report = check(t, gketest.List(s.Cluster.Objects()), s.Runtime, gke.Options{})
	assert.Contains(t, report.NotChecked, "the workload against pools that it is not written for (other, roce, tcpx)")
}

func TestNetworkBeingDeleted(t *testing.T) {
	c := gketest.Healthy(gketest.Mega, gketest.GPUNICs...)
	c.Network("gpu-nic1").Edit = func(n, _ gketest.Object) {
		n["metadata"].(gketest.Object)["deletionTimestamp"] = "2026-01-05T09:00:00Z"
	}
	assert.Equal(t, []string{"network-not-ready gpu-nic1"}, headings(check(t, gketest.List(c.Objects()), "", gke.Options{})))
}

func TestEveryNICMayHaveAnInternalIP(t *testing.T) {
	objects := gketest.Healthy(gketest.Mega, gketest.GPUNICs...).Objects()
	objects[0]["status"] = gketest.Object{"addresses": []gketest.Object{{"type": "InternalIP", "address": "10.1.0.2"}, {"type": "InternalIP", "address": "10.0.0.2"}}}
	assert.Equal(t, 2, check(t, gketest.List(objects), "", gke.Options{}).NodesVerified)
}

// Whatever faults are put in together, each gives its one finding, and nothing else does.
func TestFaultsAreIndependent(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		shape := rapid.SampledFrom([]string{gketest.Mega, gketest.High, gketest.A4}).Draw(t, "shape")
		names, mode, other, first := gketest.Series("net", 3, 8), "NetDevice", "RDMA", 1
		switch shape {
		case gketest.High:
			names = names[:4]
		case gketest.A4:
			mode, other, first = other, mode, 2
		}
		names = rapid.Permutation(names).Draw(t, "slot order")
		c := &gketest.Cluster{}
		c.AddNetworks(mode, names...)
		c.AddNetworks("NetDevice", "extra")
		var want []string
		onNodes := names
		if shape == gketest.A4 || rapid.Bool().Draw(t, "displaced") {
			onNodes = append([]string{"extra"}, names...)
			if shape != gketest.A4 {
				want = append(want, "nic-slot-displaced gpu-1 and 1 more")
			}
		}
		c.AddPool("gpu", shape, onNodes...)
		for _, name := range names {
			switch network := c.Network(name); rapid.IntRange(0, 12).Draw(t, name) {
			case 10:
				network.Reason = "Slow"
				want = append(want, "network-not-ready "+name)
			case 11:
				network.Reason, network.NoParamSet = "ParamsNotReady", true
				want = append(want, "paramset-binding-broken "+name)
			case 12:
				network.Mode = other
				want = append(want, "paramset-binding-broken "+name)
			}
		}
		manifest := ""
		switch rapid.SampledFrom([]string{"none", "right", "wrong"}).Draw(t, "workload") {
		case "right":
			manifest = gketest.Runtime(gketest.Interfaces(first, names...), nil)
		case "wrong":
			manifest = gketest.Runtime(gketest.Interfaces(first, gketest.Series("other", 0, len(names))...), nil)
			want = append(want, "network-name-mismatch TrainingRuntime/train")
		}
		report := check(t, gketest.List(c.Objects()), manifest, gke.Options{})
		require.ElementsMatch(t, want, headings(report))
		require.Equal(t, len(want) == 0, report.Status == gke.Usable)
	})
}
