//go:build conformance

package topology_test

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/internal/testkit/scangen"
)

const (
	nodeCount = 12
	namespace = "node-feature-discovery"
	inventory = "host,tier-0,tier-1,sub-domain,domain\nn[01-06],leaf 1,spine,r1,d1\nn[07-12],leaf2,spine,r2,d1\n"
	// moved has other leaves, and neither a spine nor racks.
	moved = "host,tier-0,domain\nn[01-12],leaf9,d1\n"
)

// A cluster is the real server, reached as the service account of topology-rbac.yaml.
type cluster struct {
	*testing.T
	server, authority, token, kubeconfig string
}

func (c cluster) kubectl(args ...string) string {
	c.Helper()
	return run(c.T, "kubectl", append([]string{"--kubeconfig", variable(c.T, "REACHWIRE_TEST_KUBECONFIG"), "--namespace", namespace}, args...)...)
}

func kubeconfig(t *testing.T, cluster, token string) string {
	return save(t, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: %s}], users: [{name: u, user: {token: %q}}]}`, cluster, token))
}

func setUp(t *testing.T) cluster {
	c := cluster{T: t}
	c.kubectl("create", "namespace", namespace)
	run(t, "kubectl", "--kubeconfig", variable(t, "REACHWIRE_TEST_KUBECONFIG"), "apply", "-f", inRepository(t, "deploy/kubernetes/topology-rbac.yaml"))
	var nodes strings.Builder
	for i := range nodeCount {
		fmt.Fprintf(&nodes, `---
apiVersion: v1
kind: Node
metadata:
  name: n%02d
  labels: {team: blue, nvidia.com/gpu.clique: u.1, network.topology.nvidia.com/leaf: old, network.topology.nvidia.com/tier-3: old, xclr.topology.nvidia.com/domain: old}
`, i+1)
	}
	c.kubectl("create", "-f", save(t, nodes.String()))
	c.server = c.kubectl("config", "view", "-o", "jsonpath={.clusters[0].cluster.server}")
	c.authority = c.kubectl("config", "view", "-o", "jsonpath={.clusters[0].cluster.certificate-authority}")
	c.token = strings.TrimSpace(c.kubectl("create", "token", "reachwire-topology", "--namespace", "reachwire"))
	c.kubeconfig = kubeconfig(t, fmt.Sprintf("{server: %q, certificate-authority: %q}", c.server, c.authority), c.token)
	return c
}

func (c cluster) applyArgs(text, format string, more ...string) []string {
	return append([]string{"topology", save(c.T, text), "--kubeconfig", c.kubeconfig, "--format", format, "--apply"}, more...)
}

func (c cluster) apply(text, format string, more ...string) result {
	return try(c.T, variable(c.T, "REACHWIRE"), c.applyArgs(text, format, more...)...)
}

// versions changes with any write to these kinds.
func (c cluster) versions(kinds string) string {
	return c.kubectl("get", kinds, "-o", "jsonpath={.items[*].metadata.resourceVersion}")
}

// converge applies, and demands that a second apply writes nothing.
func (c cluster) converge(text, format string, changes int, more ...string) result {
	c.Helper()
	r := c.apply(text, format, more...)
	require.Zero(c, r.status, r.stderr)
	require.Contains(c, r.stdout, fmt.Sprintf("applied: %d changed", changes))
	kinds := map[string]string{"labels": "nodes", "nfd": "nodefeatures,nodefeaturegroups"}[format]
	before := c.versions(kinds)
	require.Equal(c, "up to date: nothing to change\n", c.apply(text, format, more...).stdout)
	require.Equal(c, before, c.versions(kinds))
	return r
}

func (c cluster) labels(node string) (labels map[string]string) {
	require.NoError(c, json.Unmarshal([]byte(c.kubectl("get", "node", node, "-o", "jsonpath={.metadata.labels}")), &labels))
	return labels
}

// behindProxy returns the cluster behind a proxy that calls cut in place of the fifth write.
func (c cluster) behindProxy(cut func(*http.Request)) cluster {
	target, err := url.Parse(c.server)
	require.NoError(c, err)
	certificate, err := os.ReadFile(c.authority)
	require.NoError(c, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	var writes atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && writes.Add(1) > 4 {
			cut(r)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	c.Cleanup(server.Close)
	c.kubeconfig = kubeconfig(c.T, fmt.Sprintf("{server: %q, insecure-skip-tls-verify: true}", server.URL), c.token)
	return c
}

// TestKubernetes goes through one cluster's life, so its steps depend on each other.
func TestKubernetes(t *testing.T) {
	c := setUp(t)
	for _, step := range []struct {
		name string
		run  func(cluster)
	}{
		{"upgrade from the retired keys", cluster.upgrade},
		{"a scan of a part", cluster.partial},
		{"refused half-way", cluster.refused},
		{"interrupted", cluster.interrupted},
		{"NFD", cluster.nfd},
	} {
		require.True(t, t.Run(step.name, func(t *testing.T) {
			c.T = t
			step.run(c)
		}))
	}
}

func (c cluster) upgrade() {
	before := c.versions("nodes")
	dry := c.apply(inventory, "labels", "--dry-run", "--prune")
	assert.Contains(c, dry.stdout, "  - network.topology.nvidia.com/leaf=old\n")
	assert.Contains(c, dry.stdout, "  + fabric.topograph.run/tier-0=leaf2\n")
	assert.Equal(c, before, c.versions("nodes"))

	kept := c.converge(inventory, "labels", nodeCount)
	assert.Contains(c, kept.stderr, "warning retired-label: n[01-12]")
	assert.Equal(c, "old", c.labels("n07")["network.topology.nvidia.com/leaf"])
	pruned := c.converge(inventory, "labels", nodeCount, "--prune")
	assert.Equal(c, nodeCount, strings.Count(pruned.stdout, "  - network.topology.nvidia.com/leaf=old\n"))
	assert.Equal(c, map[string]string{
		"team": "blue", "nvidia.com/gpu.clique": "u.1",
		"fabric.topograph.run/tier-0": "leaf2", "fabric.topograph.run/tier-1": "spine",
		"accelerator.topograph.run/sub-domain": "r2", "accelerator.topograph.run/domain": "d1",
	}, c.labels("n07"))

	blocks := topology(c.T, save(c.T, inventory), "--format", "slurm-block")
	assert.Equal(c, blocks, topology(c.T, "cluster", "--kubeconfig", c.kubeconfig, "--format", "slurm-block"))
	assert.Equal(c, blocks, topology(c.T, save(c.T, c.kubectl("get", "nodes", "-o", "yaml")), "--format", "slurm-block"))
}

// partialScan shows two of the nodes, on a new leaf.
func partialScan() string {
	f := &scangen.Fabric{}
	leaf := f.Switch("leaf7")
	f.Host("n01", leaf)
	f.Host("n02", leaf)
	return f.Records()
}

func (c cluster) partial() {
	other, scanned := c.labels("n07"), c.labels("n01")
	r := c.converge(partialScan(), "labels", 2)
	c.Log(r.stdout, r.stderr)
	assert.Contains(c, r.stdout, "update Node n01\n  - fabric.topograph.run/tier-1=spine\n")
	assert.Contains(c, r.stderr, "stale-label: n[03-12]")
	assert.Equal(c, other, c.labels("n07"))
	scanned["fabric.topograph.run/tier-0"] = "leaf7"
	delete(scanned, "fabric.topograph.run/tier-1")
	assert.Equal(c, scanned, c.labels("n01"))

	// With the cluster as a source, the GPU operator's label gives each node its domain.
	c.converge(partialScan(), "labels", nodeCount, "cluster")
	other["accelerator.topograph.run/domain"] = "u.1"
	assert.Equal(c, other, c.labels("n07"))

	c.converge(partialScan(), "labels", nodeCount, "--prune")
	assert.Equal(c, map[string]string{"team": "blue", "nvidia.com/gpu.clique": "u.1"}, c.labels("n07"))
	c.converge(inventory, "labels", nodeCount)
}

const freezeOneNode = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: freeze}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}]}
  validations: [{expression: "object.metadata.name != 'n05'", message: n05 is frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: freeze}
spec: {policyName: freeze, validationActions: [Deny]}
`

// awaitFrozen waits for the server to notice the policy, or that it is gone.
func (c cluster) awaitFrozen(frozen bool) {
	require.Eventually(c, func() bool {
		probe := exec.Command("kubectl", "--kubeconfig", os.Getenv("REACHWIRE_TEST_KUBECONFIG"), "label", "node", "n05", "probe=1", "--dry-run=server")
		return (probe.Run() != nil) == frozen
	}, time.Minute, 200*time.Millisecond)
}

func (c cluster) refused() {
	policy := save(c.T, freezeOneNode)
	c.kubectl("create", "-f", policy)
	c.awaitFrozen(true)
	r := c.apply(moved, "labels", "--prune")
	c.Log(r.stdout, r.stderr)
	assert.Equal(c, 1, r.status)
	assert.Contains(c, r.stdout, "incomplete: 11 of 12 changed")
	assert.Contains(c, r.stderr, "n05 is frozen")

	c.kubectl("delete", "-f", policy)
	c.awaitFrozen(false)
	c.converge(moved, "labels", 1, "--prune")
	assert.Equal(c, map[string]string{
		"team": "blue", "nvidia.com/gpu.clique": "u.1", "fabric.topograph.run/tier-0": "leaf9", "accelerator.topograph.run/domain": "d1",
	}, c.labels("n05"))
}

func (c cluster) interrupted() {
	reached, exited := make(chan struct{}, 1), make(chan struct{})
	proxied := c.behindProxy(func(*http.Request) {
		reached <- struct{}{}
		<-exited
	})
	var output strings.Builder
	command := exec.CommandContext(c.Context(), variable(c.T, "REACHWIRE"), proxied.applyArgs(inventory, "labels")...)
	command.Stdout, command.Stderr = &output, &output
	require.NoError(c, command.Start())
	select {
	case <-reached:
	case <-time.After(time.Minute):
	}
	assert.NoError(c, command.Process.Signal(syscall.SIGTERM))
	assert.EqualError(c, command.Wait(), "exit status 1")
	close(exited)
	c.Log(output.String())
	assert.Contains(c, output.String(), "the apply is incomplete, with 4 of 12 changes made")
	c.converge(inventory, "labels", 8)
}

const foreignFeature = `apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata: {name: n01, labels: {nfd.node.kubernetes.io/node-name: n01}}
spec: {labels: {vendor: x}}
`

func (c cluster) nfd() {
	missing := c.apply(inventory, "nfd")
	c.Log(missing.stderr)
	assert.Equal(c, 3, missing.status)

	crds := cmp.Or(os.Getenv("NFD_CRDS"), inRepository(c.T, "conformance/topology/nfd-crds.yaml"))
	c.kubectl("create", "-f", crds)
	c.kubectl("wait", "--for=condition=Established", "--timeout=60s", "-f", crds)
	c.kubectl("create", "-f", save(c.T, foreignFeature))
	c.kubectl("create", "--dry-run=server", "--validate=strict", "-f", save(c.T, topology(c.T, save(c.T, inventory), "--format", "nfd")))

	const groups = 6 // two leaves, a spine, two racks and a domain
	cutOff := c.behindProxy(func(*http.Request) {}).apply(inventory, "nfd")
	c.Log(cutOff.stderr)
	assert.Equal(c, 1, cutOff.status)
	assert.Contains(c, cutOff.stdout, "incomplete: 4 of 18 changed")
	c.converge(inventory, "nfd", nodeCount+groups-4)

	// What others add to our spec goes, and what they add to our metadata stays.
	ours := strings.Fields(c.kubectl("get", "nodefeatures", "-l", "app.kubernetes.io/managed-by=reachwire", "-o", "name"))[0]
	c.kubectl("patch", ours, "--type=merge", "-p", `{"metadata": {"labels": {"team": "blue"}}, "spec": {"labels": {"drift": "x"}}}`)
	c.converge(inventory, "nfd", 1)
	assert.Equal(c, "blue", c.kubectl("get", ours, "-o", "jsonpath={.metadata.labels.team}{.spec.labels}"))

	// Two features change and one group is new. All else stays.
	assert.Contains(c, c.converge(partialScan(), "nfd", 3).stderr, "stale-label: n[03-12]")
	assert.Equal(c, "d1", c.kubectl("get", ours, "-o", `jsonpath={.spec.features.attributes.topograph\.network.elements.accelerator-domain}`))

	c.converge(moved, "nfd", nodeCount+1+groups, "--prune")
	assert.Equal(c, "d1 leaf9", c.kubectl("get", "nodefeaturegroups", "-o", "jsonpath={.items[*].metadata.annotations.reachwire/label-value}"))
	assert.Equal(c, "x", c.kubectl("get", "nodefeature", "n01", "-o", "jsonpath={.spec.labels.vendor}"))
}
