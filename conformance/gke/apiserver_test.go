//go:build conformance && linux

package gke_test

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/gke"
	"github.com/reachwire/reachwire/internal/testkit/gketest"
)

// TestAPIServer's steps share one server, and the last one ends it.
func TestAPIServer(t *testing.T) {
	r := newRig(t)
	t.Run("missing CRD", r.missingCRD)
	r.installCRDs(t)
	for _, s := range gketest.Scenarios() {
		t.Run(s.Name, func(t *testing.T) { r.sameAsDumps(t, s) })
	}
	t.Run("pages", r.pages)
	r.load(t, healthy().Objects())
	t.Run("RBAC", r.rbac)
	t.Run("in cluster", r.inCluster)
	t.Run("silent, then stopped", r.silentThenStopped)
}

func healthy() *gketest.Cluster { return gketest.Healthy(gketest.Mega, gketest.GPUNICs...) }

var plain gketest.Scenario

func expect(t *testing.T, a answer, exit int, code fabric.Code, text string) {
	t.Helper()
	require.Equal(t, exit, a.exit, a)
	assert.Equal(t, code, a.report.Findings[0].Code)
	assert.Contains(t, a.report.Findings[0].Message, text)
}

func (r *rig) missingCRD(t *testing.T) {
	expect(t, r.askLive(t, plain), 0, fabric.NotApplicable, "No node")
	expect(t, r.askLive(t, gketest.Scenario{Expect: gketest.Mega}), 1, fabric.NetworksMissing, "Network CRD")
	wired := gketest.Scenario{Runtime: gketest.Runtime(gketest.Interfaces(1, gketest.GPUNICs...), nil)}
	expect(t, r.askLive(t, wired), 1, fabric.NetworkNameMismatch, "Network CRD")
	// Authorization comes first, so no right to look never reads as nothing to see.
	expect(t, r.askLive(t, plain, "--context", "viewer"), 3, fabric.GKEBlocked, "403")
}

func (r *rig) sameAsDumps(t *testing.T, s gketest.Scenario) {
	objects := s.Cluster.Objects()
	r.load(t, objects)
	live := r.askLive(t, s)
	assert.Equal(t, map[string]int{"usable": 0, "skipped": 0, "unusable": 1, "blocked": 3}[s.Status], live.exit)
	var findings []string
	for _, f := range live.report.Findings {
		findings = append(findings, fmt.Sprint(f.Code, " ", f.Subject))
	}
	assert.Equal(t, s.Findings, findings)
	assert.Equal(t, live, r.ask(t, s, gketest.List(objects), "--from", "-"))
	for _, format := range []string{"json", "yaml"} {
		dump := r.kubectl(t, "", "get", "nodes,networks,gkenetworkparamsets", "-o", format)
		assert.Equal(t, live, r.ask(t, s, dump, "--from", "-"), format)
	}
}

func (r *rig) pages(t *testing.T) {
	c := healthy()
	c.AddNetworks("NetDevice", "gvnic")
	for _, name := range gketest.Series("many-", 0, 510) {
		c.Nodes = append(c.Nodes, gketest.Node{Name: name, Pool: "gpu", Shape: gketest.Mega, Networks: gketest.GPUNICs})
	}
	c.Nodes = append(c.Nodes, gketest.Node{Name: "zz-last", Pool: "gpu", Shape: gketest.Mega, Networks: slices.Concat([]string{"gvnic"}, gketest.GPUNICs)})
	r.load(t, c.Objects())
	live := r.askLive(t, plain)
	expect(t, live, 1, fabric.NICSlotDisplaced, "zz-last")
	assert.Equal(t, 512, live.report.NodesVerified)
	assert.Equal(t, live, r.ask(t, plain, r.kubectl(t, "", "get", "nodes,networks,gkenetworkparamsets", "-o", "yaml"), "--from", "-"))
}

// rbac shows that the shipped role is enough, and that each of its rights is needed.
func (r *rig) rbac(t *testing.T) {
	expect(t, r.askLive(t, plain, "--context", "stranger"), 3, fabric.GKEBlocked, "401")
	r.kubectl(t, "", "apply", "-f", "../../deploy/kubernetes/gke-rbac.yaml")
	r.kubectl(t, "", "create", "clusterrolebinding", "viewer", "--clusterrole", "reachwire-gke", "--user", "viewer")
	await(t, "the role to suffice", func() bool { return r.askLive(t, plain, "--context", "viewer").report.Status == gke.Usable })

	r.kubectl(t, "", "delete", "clusterrolebinding", "viewer")
	r.kubectl(t, "", "create", "clusterrolebinding", "viewer", "--clusterrole", "partial", "--user", "viewer")
	needed := []string{"nodes", "networks.networking.gke.io", "gkenetworkparamsets.networking.gke.io"}
	for i, lacking := range needed {
		others := slices.Delete(slices.Clone(needed), i, i+1)
		r.kubectl(t, "", "delete", "clusterrole", "partial", "--ignore-not-found")
		r.kubectl(t, "", "create", "clusterrole", "partial", "--verb", "list", "--resource", strings.Join(others, ","))
		await(t, "a refusal of "+lacking, func() bool {
			a := r.askLive(t, plain, "--context", "viewer")
			return a.exit == 3 && strings.Contains(a.String(), "missing permission: cluster-wide list on "+lacking)
		})
	}
}

// inCluster lays out a pod's files in a private mount namespace, for the shipped service account.
func (r *rig) inCluster(t *testing.T) {
	if exec.CommandContext(t.Context(), "unshare", "--mount", "true").Run() != nil {
		t.Skip("needs the right to make a mount namespace")
	}
	server, err := url.Parse(r.client.Server())
	require.NoError(t, err)
	command := exec.CommandContext(t.Context(), "unshare", "--mount", "sh", "-ec", `
		mount -t tmpfs none /var/run
		account=/var/run/secrets/kubernetes.io/serviceaccount
		mkdir -p $account
		printf %s "$TOKEN" >$account/token
		cp "$CA" $account/ca.crt
		exec "$REACHWIRE" gke --json --in-cluster --timeout 2m`)
	command.Env = append(os.Environ(),
		"KUBERNETES_SERVICE_HOST="+server.Hostname(), "KUBERNETES_SERVICE_PORT="+server.Port(),
		"TOKEN="+strings.TrimSpace(r.kubectl(t, "", "create", "token", "reachwire-gke", "--namespace", "reachwire")),
		"CA="+r.kubectl(t, "", "config", "view", "-o", "jsonpath={.clusters[0].cluster.certificate-authority}"))
	assert.Equal(t, r.askLive(t, plain), run(t, command))
}

func (r *rig) silentThenStopped(t *testing.T) {
	pid, err := strconv.Atoi(os.Getenv("REACHWIRE_TEST_APISERVER_PID"))
	require.NoError(t, err)
	require.Positive(t, pid)

	// The kernel still accepts connections for a paused server, which then says nothing.
	require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	await(t, "a timeout", func() bool { return r.askLive(t, plain, "--timeout", "1s").exit != 0 })
	expect(t, r.askLive(t, plain, "--timeout", "1s"), 3, fabric.GKEBlocked, "no complete answer within 1s")

	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	await(t, "the port to close", func() bool {
		a := r.askLive(t, plain)
		require.Equal(t, 3, a.exit, a)
		return strings.Contains(a.String(), "connection refused")
	})
}
