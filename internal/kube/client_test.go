package kube

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var widgets = Resource{Group: "example.com", Version: "v1", Plural: "widgets"}

func writeKubeconfig(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func serve(t *testing.T, handler http.HandlerFunc) (*Client, *httptest.Server) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	path := writeKubeconfig(t, "clusters: [{name: c, cluster: {server: '"+server.URL+"'}}]\ncontexts: [{name: x, context: {cluster: c}}]\n")
	client, err := Connect(Options{Kubeconfig: path, Context: "x", PageSize: 1})
	require.NoError(t, err)
	return client, server
}

func page(name, next string) string {
	return fmt.Sprintf(`{"kind":"NodeList","apiVersion":"v1","metadata":{"continue":%q},"items":[{"metadata":{"name":%q}}]}`, next, name)
}

func ignore(Object) error { return nil }

func TestListFollowsPagesAndRetryAfter(t *testing.T) {
	var asked, got []string
	client, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch asked = append(asked, r.URL.String()); len(asked) {
		case 2:
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		case 3:
			fmt.Fprint(w, page("b", ""))
		default:
			fmt.Fprint(w, page("a", "next"))
		}
	})
	require.NoError(t, client.List(t.Context(), Nodes, "gpu", func(object Object) error {
		got = append(got, object.String())
		return nil
	}))
	assert.Equal(t, []string{"Node a", "Node b"}, got)
	second := "/api/v1/nodes?continue=next&labelSelector=gpu&limit=1"
	assert.Equal(t, []string{"/api/v1/nodes?labelSelector=gpu&limit=1", second, second}, asked)

	stop := errors.New("stop")
	assert.Same(t, stop, client.List(t.Context(), Nodes, "", func(Object) error { return stop }))
}

func TestListWaitsOutABusyServerAndStartsAgainWhenItExpires(t *testing.T) {
	var got []string
	busy := 10
	client, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case busy > 0:
			busy--
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		case query.Has("continue"):
			w.WriteHeader(http.StatusGone)
		case query.Has("limit"):
			fmt.Fprint(w, page("a", "next"))
		default:
			fmt.Fprint(w, `{"kind":"NodeList","apiVersion":"v1","items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}]}`)
		}
	})
	require.NoError(t, client.List(t.Context(), Nodes, "", func(object Object) error {
		got = append(got, object.Metadata.Name)
		return nil
	}))
	assert.Equal(t, []string{"a", "b"}, got)
}

func TestFailuresHaveReasons(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		reason Reason
		text   string
	}{
		{404, "404 page not found", MissingResource, "does not have this resource"},
		{401, "", Unauthorized, "401"},
		{403, `{"message":"no"}`, Forbidden, "cluster-wide list on widgets.example.com"},
		{410, "", Refused, "status 410"},
		{429, "", Refused, "status 429"},
		{500, "etcd is down", Refused, "etcd is down"},
		{200, "<html>", Transport, "bad JSON"},
		{200, "", Transport, "not a list"},
		{200, page("a", "")[:70], Transport, "cut short"},
		{200, page("a", "again"), Transport, "never ends"},
	} {
		client, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		err := client.List(t.Context(), widgets, "", ignore)
		assert.True(t, HasReason(err, c.reason), "%d: %v", c.status, err)
		assert.ErrorContains(t, err, c.text)
	}
}

func TestLaterPageIsNeverAMissingResource(t *testing.T) {
	client, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("continue") {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, page("a", "next"))
	})
	err := client.List(t.Context(), widgets, "", ignore)
	assert.True(t, HasReason(err, Refused), err)
	assert.ErrorContains(t, err, "page 2")
}

func TestSilentAndStoppedServers(t *testing.T) {
	client, server := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	client.timeout = 20 * time.Millisecond
	assert.True(t, HasReason(client.List(t.Context(), Nodes, "", ignore), Timeout))
	server.Close()
	client.timeout = DefaultTimeout
	assert.True(t, HasReason(client.List(t.Context(), Nodes, "", ignore), Transport))
}

func TestWrites(t *testing.T) {
	var got []string
	client, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got = append(got, fmt.Sprintf("%s %s %s %s", r.Method, r.URL.Path, r.Header.Get("Content-Type"), body))
		if r.Method == http.MethodDelete {
			http.Error(w, `{"message":"gone","details":{"name":"w"}}`, http.StatusNotFound)
		}
	})
	inSpace := widgets
	inSpace.Namespace = "ns"
	require.NoError(t, client.Create(t.Context(), inSpace, map[string]int{"a": 1}))
	require.NoError(t, client.Patch(t.Context(), Nodes, "n", MergePatch, map[string]any{"a": nil}))
	assert.True(t, HasReason(client.Delete(t.Context(), inSpace, "w"), NotFound))
	for _, name := range []string{"", "..", "a/b"} {
		assert.ErrorContains(t, client.Delete(t.Context(), inSpace, name), "not an object's name")
	}
	assert.Equal(t, []string{
		`POST /apis/example.com/v1/namespaces/ns/widgets application/json {"a":1}`,
		`PATCH /api/v1/nodes/n application/merge-patch+json {"a":null}`,
		`DELETE /apis/example.com/v1/namespaces/ns/widgets/w  `,
	}, got)
}

func TestConnectRefusesWhatNamesNoCluster(t *testing.T) {
	empty := writeKubeconfig(t, "")
	t.Setenv("KUBECONFIG", empty)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for options, want := range map[Options]string{
		{}:                                   ErrNoCluster.Error(),
		{Kubeconfig: empty}:                  "selects no cluster",
		{Kubeconfig: empty + "x"}:            "no such file",
		{Kubeconfig: empty, Context: "typo"}: "typo",
		{InCluster: true}:                    "KUBERNETES_SERVICE_HOST",
		{InCluster: true, Context: "x"}:      "cannot be combined",
	} {
		_, err := Connect(options)
		assert.ErrorContains(t, err, want)
	}
}
