//go:build conformance && linux

// Package gke_test holds "reachwire gke" against a real API server. Run it with
// "make conformance-gke". REACHWIRE_TEST_CRDS may name GKE's own CRDs, as a
// list of files with commas between them.
package gke_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric/gke"
	"github.com/reachwire/reachwire/internal/kube"
	"github.com/reachwire/reachwire/internal/testkit/gketest"
)

// patience is long enough for a machine that is busy with other work.
const patience = 2 * time.Minute

var resources = map[string]kube.Resource{
	"Node":               kube.Nodes,
	"Network":            {Group: "networking.gke.io", Version: "v1", Plural: "networks"},
	"GKENetworkParamSet": {Group: "networking.gke.io", Version: "v1", Plural: "gkenetworkparamsets"},
}

type rig struct {
	binary, kubeconfig string
	client             *kube.Client
	// loaded holds the JSON of each object on the server, by kind and name.
	loaded map[[2]string]string
}

func newRig(t *testing.T) *rig {
	r := &rig{binary: os.Getenv("REACHWIRE"), kubeconfig: os.Getenv("REACHWIRE_TEST_KUBECONFIG"), loaded: map[[2]string]string{}}
	if r.binary == "" || r.kubeconfig == "" {
		t.Skip("needs the command and an API server: run 'make conformance-gke'")
	}
	var err error
	r.client, err = kube.Connect(kube.Options{Kubeconfig: r.kubeconfig, Timeout: patience})
	require.NoError(t, err)
	return r
}

func (r *rig) kubectl(t *testing.T, input string, args ...string) string {
	command := exec.CommandContext(t.Context(), "kubectl", append([]string{"--kubeconfig", r.kubeconfig}, args...)...)
	var stderr bytes.Buffer
	command.Stdin, command.Stderr = strings.NewReader(input), &stderr
	output, err := command.Output()
	require.NoError(t, err, "kubectl %v: %s", args, &stderr)
	return string(output)
}

// await polls, because the server takes a moment to act on new CRDs and roles.
func await(t *testing.T, what string, done func() bool) {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(250 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "still waiting for %s", what)
	}
}

func (r *rig) installCRDs(t *testing.T) {
	r.kubectl(t, "", "create", "-f", cmp.Or(os.Getenv("REACHWIRE_TEST_CRDS"), "crds.yaml"))
	for kind, resource := range resources {
		await(t, kind, func() bool {
			served := r.client.List(t.Context(), resource, "", func(kube.Object) error { return nil }) == nil
			return served && exec.CommandContext(t.Context(), "kubectl", "--kubeconfig", r.kubeconfig, "get", resource.Plural).Run() == nil
		})
	}
}

// load makes the server hold these objects and no others.
func (r *rig) load(t *testing.T, objects []gketest.Object) {
	key := func(o gketest.Object) [2]string {
		return [2]string{o["kind"].(string), o["metadata"].(gketest.Object)["name"].(string)}
	}
	wanted := map[[2]string]string{}
	for _, object := range objects {
		wanted[key(object)] = gketest.JSON(object)
	}
	for k, text := range r.loaded {
		if wanted[k] != text {
			require.NoError(t, r.client.Delete(t.Context(), resources[k[0]], k[1]))
			delete(r.loaded, k)
		}
	}
	var withStatus []gketest.Object
	for _, object := range objects {
		if k := key(object); r.loaded[k] == "" {
			require.NoError(t, r.client.Create(t.Context(), resources[k[0]], object))
			if r.loaded[k] = wanted[k]; k[0] != "Node" && object["status"] != nil {
				withStatus = append(withStatus, object)
			}
		}
	}
	// Creating a custom object drops its status.
	if len(withStatus) > 0 {
		r.kubectl(t, gketest.List(withStatus), "apply", "--server-side", "--subresource=status", "--validate=false", "-f", "-")
	}
}

type answer struct {
	exit   int
	report gke.Report
}

func (a answer) String() string { return fmt.Sprint(a.exit, a.report.Findings) }

func run(t *testing.T, command *exec.Cmd) answer {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, _ := command.Output() // The exit status is part of the answer.
	a := answer{exit: command.ProcessState.ExitCode()}
	require.NoError(t, json.Unmarshal(output, &a.report), "%v: %s", command.Args, &stderr)
	return a
}

func (r *rig) ask(t *testing.T, s gketest.Scenario, input string, args ...string) answer {
	command := exec.CommandContext(t.Context(), r.binary, append([]string{"gke", "--json"}, args...)...)
	command.Dir, command.Stdin = t.TempDir(), strings.NewReader(input)
	if s.Runtime != "" {
		require.NoError(t, os.WriteFile(filepath.Join(command.Dir, "runtime.json"), []byte(s.Runtime), 0o600))
		command.Args = append(command.Args, "--runtime", "runtime.json")
	}
	if s.Expect != "" {
		command.Args = append(command.Args, "--expect", s.Expect)
	}
	return run(t, command)
}

func (r *rig) askLive(t *testing.T, s gketest.Scenario, args ...string) answer {
	return r.ask(t, s, "", append([]string{"--kubeconfig", r.kubeconfig, "--timeout", patience.String()}, args...)...)
}
