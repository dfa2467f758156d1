package gke_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/gke"
	"github.com/reachwire/reachwire/internal/testkit/gketest"
)

func pod(annotations string) string {
	return "kind: Pod\nmetadata:\n  name: p\n  annotations: " + annotations + "\n"
}

func podWith(value string) string {
	return pod("\n    networking.gke.io/default-interface: eth0\n    networking.gke.io/interfaces: " + value)
}

func TestBadRuntimeIsNeverNoNetworks(t *testing.T) {
	var many strings.Builder
	for i := range 1001 {
		many.WriteString("---\n" + podWith("'"+gketest.Interfaces(1, fmt.Sprint("n", i))+"'"))
	}
	for _, c := range [][2]string{
		{podWith("${NETWORKS}"), "${NETWORKS} is an unrendered placeholder"},
		{podWith("'" + gketest.Interfaces(1, "${PREFIX}-0") + "'"), "${PREFIX} is an unrendered"},
		{podWith("'{{ .Values.nets }}'"), "unrendered"},
		{podWith(`'[{"interfaceName":"eth1",}]'`), "m:1: Pod p: metadata.annotations: networking.gke.io/interfaces is not valid JSON"},
		{podWith(`''`), "not valid JSON"},
		{podWith(`'{}'`), "not a JSON list"},
		{podWith(`'[{"interfaceName":"eth1","net":"a"}]'`), "entry 1"},
		{pod("${ALL}"), "metadata.annotations"},
		{pod("\n    ${KEY}: x"), "unrendered"},
		{"kind: Job\nspec: {template: {metadata: {annotations: '${ALL}'}}}", "spec.template.metadata.annotations: ${ALL}"},
		{"kind: Job\nspec: {template: {metadata: {annotations: {networking.gke.io/interfaces: []}}}}", "quote it"},
		{podWith("'" + gketest.Interfaces(1, gketest.Series("n", 0, 256)...) + "'"), "more than 256 entries"},
		{`{"kind":"X","a":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + "}", "nested more than 200 deep"},
		{many.String(), "more than 1000 different pod templates"},
	} {
		assert.ErrorContains(t, new(gke.Runtime).Read(strings.NewReader(c[0]), "m"), c[1])
	}
}

func TestEqualPodsGiveOneFinding(t *testing.T) {
	one := podWith("'"+gketest.Interfaces(1, "a")+"'") + "spec: {command: 'echo ${HOME}'}\n"
	manifest := "kind: Service\n---\n" + one + "---\n" + strings.Replace(one, "name: p", "name: q", 1)
	report := check(t, gketest.List(nil), manifest, gke.Options{Only: []gke.Part{gke.Names}})
	assert.Equal(t, []string{"network-name-mismatch Pod/p and 1 more"}, headings(report))
}

func TestAnnotationOnAJobItselfIsNoted(t *testing.T) {
	job := strings.Replace(podWith("'"+gketest.Interfaces(1, gketest.GPUNICs...)+"'"), "Pod", "Job", 1)
	dump := gketest.List(gketest.Healthy(gketest.Mega, gketest.GPUNICs...).Objects())
	assert.Equal(t, []string{"runtime-not-wired Job/p"}, headings(check(t, dump, job, gke.Options{})))
}

func TestBadDumps(t *testing.T) {
	var many strings.Builder
	for i := range 10_001 {
		fmt.Fprintf(&many, `{"kind":"Network","metadata":{"name":"n%d"}}`, i)
	}
	const network = "kind: Network\nmetadata: {name: a}\n"
	for _, c := range [][2]string{
		{pod("{}"), "holds a Pod, but no Node"},
		{"apiVersion: config.openshift.io/v1\n" + network, "but no Node"},
		{"kind: Node\n", "d:1: Node: has no name"},
		{network + "---\n" + network + "spec: {type: L3}\n", "d:4: Network a: appears twice"},
		{network + "status: {conditions: [{type: Ready, status: True}]}\n", "a quoted string"},
		{many.String(), "more than 10000 objects"},
	} {
		assert.ErrorContains(t, new(gke.Cluster).Read(strings.NewReader(c[0]), "d"), c[1])
	}
}

func TestShapesCanBeOverridden(t *testing.T) {
	shapes, err := gke.DefaultShapes().Override(strings.NewReader(`
- {name: a3-highgpu-8g, slots: ["06:00.0", "0000:0C:00.0", "86:00.0", "8d:00.0"]}
- {name: a9, deviceMode: NetDevice, nics: 4}
`), "s")
	require.NoError(t, err)
	names := gketest.Series("vpc", 1, 4)
	for shape, want := range map[string]gke.Status{gketest.High: gke.Unusable, "a9": gke.Usable} {
		assert.Equal(t, want, check(t, gketest.List(gketest.Healthy(shape, names...).Objects()), "", gke.Options{Shapes: shapes}).Status)
	}
	for text, want := range map[string]string{
		"":                                    "s: holds no shapes",
		"- {name: a9, nic: 4}":                "s: line 1: field nic not found",
		"- {name: a9, nics: 4}":               "s: entry 1 (a9): deviceMode",
		"- {name: a3-highgpu-8g, nics: 8}":    "4 slots for 8 NICs",
		"- {name: a3-highgpu-8g, slots: [x]}": "not a PCI address",
		strings.Repeat("#", 300<<10):          "larger than 256 KiB",
	} {
		_, err := gke.DefaultShapes().Override(strings.NewReader(text), "s")
		assert.ErrorContains(t, err, want)
	}
}

func FuzzCheck(f *testing.F) {
	for _, name := range []string{"four NICs", "TCPX displaced", "RoCE, other names", "all three"} {
		s := scenario(name)
		s.Cluster.Nodes = s.Cluster.Nodes[:1]
		f.Add(gketest.List(s.Cluster.Objects()), s.Runtime, "- {name: a3-megagpu-8g, firstInterface: 1}")
	}
	f.Fuzz(func(t *testing.T, dump, manifest, table string) {
		// What a failed Read leaves behind is a cluster too, and reaches more of the checks.
		cluster, runtime := &gke.Cluster{}, &gke.Runtime{}
		_ = cluster.Read(strings.NewReader(dump), "d")
		_ = runtime.Read(strings.NewReader(manifest), "m")
		shapes, _ := gke.DefaultShapes().Override(strings.NewReader(table), "s")
		report, err := gke.Check(cluster, runtime, gke.Options{Shapes: shapes})
		require.NoError(t, err)
		require.Equal(t, fabric.HasError(report.Findings), report.Status == gke.Unusable || report.Status == gke.Blocked)
		if report.Status == gke.Usable && report.NodesVerified < report.GPUNodes {
			require.Contains(t, fmt.Sprint(headings(report)), fabric.GKEUnverified)
		}
	})
}
