package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFailingAPIServerIsNotBadInput(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "etcd is down", http.StatusInternalServerError)
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	text := "clusters: [{name: c, cluster: {server: '" + server.URL + "'}}]\ncontexts: [{name: x, context: {cluster: c}}]\ncurrent-context: x\n"
	require.NoError(t, os.WriteFile(kubeconfig, []byte(text), 0o600))
	for _, args := range [][]string{{"cluster"}, {filepath.Join(checkout, "examples/topology/nvl576.csv"), "--format", "labels", "--apply"}} {
		command := exec.Command("reachwire", append([]string{"topology", "--kubeconfig", kubeconfig}, args...)...)
		command.Env = []string{"HOME=" + t.TempDir()}
		output, err := command.CombinedOutput()
		assert.EqualError(t, err, "exit status 3")
		assert.Contains(t, string(output), "etcd is down")
	}
}
