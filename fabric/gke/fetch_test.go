package gke_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric/gke"
	"github.com/reachwire/reachwire/internal/testkit/gketest"
)

// fetch lists a server that answers with status for one resource, from the given page on.
func fetch(t *testing.T, c *gketest.Cluster, failing string, laterPage bool, status int) (*gke.Cluster, error) {
	objects := c.Objects()
	pages := gketest.Pages(len(objects), func(i int) (string, gketest.Object) { return objects[i]["kind"].(string), objects[i] })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path.Base(r.URL.Path) == failing && r.URL.Query().Has("continue") == laterPage {
			w.WriteHeader(status)
			return
		}
		pages.ServeHTTP(w, r)
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, []byte(gketest.Kubeconfig(server.URL)), 0o600))
	return gke.Fetch(t.Context(), gke.Connection{Kubeconfig: kubeconfig, PageSize: 3})
}

func TestFetchGivesTheSameAsADump(t *testing.T) {
	s := scenario("displaced, no workload")
	cluster, err := fetch(t, s.Cluster, "", false, 0)
	require.NoError(t, err)
	report, err := gke.Check(cluster, nil, gke.Options{})
	require.NoError(t, err)
	assert.Equal(t, check(t, gketest.List(s.Cluster.Objects()), "", gke.Options{}), report)
}

func TestFailedRequestsBlock(t *testing.T) {
	c := scenario("TCPXO").Cluster
	for _, resource := range []string{"nodes", "networks", "gkenetworkparamsets"} {
		for _, status := range []int{401, 403, 404, 410, 429, 503} {
			_, err := fetch(t, c, resource, true, status)
			var blocked *gke.BlockedError
			require.ErrorAs(t, err, &blocked)
			assert.Equal(t, gke.Blocked, blocked.Report().Status)
			assert.Contains(t, blocked.Report().Findings[0].Message, "page 2")
		}
	}
}

func TestMissingCRDIsAFindingOrASkip(t *testing.T) {
	for name, want := range map[string]string{"TCPXO": "does not have the Network CRD", "no GPUs": "not-applicable"} {
		cluster, err := fetch(t, scenario(name).Cluster, "networks", false, http.StatusNotFound)
		require.NoError(t, err)
		report, err := gke.Check(cluster, nil, gke.Options{})
		require.NoError(t, err)
		assert.Contains(t, fmt.Sprint(report.Findings), want)
	}
}

func TestOnlyNamesCanDoWithoutNodes(t *testing.T) {
	s := scenario("one typo")
	cluster, err := fetch(t, s.Cluster, "nodes", false, http.StatusForbidden)
	require.NoError(t, err)
	runtime := &gke.Runtime{}
	require.NoError(t, runtime.Read(strings.NewReader(s.Runtime), "m"))

	report, err := gke.Check(cluster, runtime, gke.Options{})
	require.NoError(t, err)
	assert.Equal(t, gke.Blocked, report.Status)
	assert.Contains(t, report.Findings[0].Message, "cluster-wide list on nodes")

	report, err = gke.Check(cluster, runtime, gke.Options{Only: []gke.Part{gke.Names}})
	require.NoError(t, err)
	assert.Equal(t, []string{s.Findings[0], "gke-unverified nodes"}, headings(report))
}
