//go:build conformance

// Package topology_test holds the topology command against a real slurmctld,
// subnet manager and kube-apiserver. Run it with "make conformance-topology".
package topology_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type result struct {
	stdout, stderr string
	status         int
}

func try(t *testing.T, name string, args ...string) result {
	t.Helper()
	var stdout, stderr strings.Builder
	command := exec.CommandContext(t.Context(), name, args...)
	command.Stdout, command.Stderr, command.Dir = &stdout, &stderr, t.TempDir()
	err := command.Run()
	require.NotNil(t, command.ProcessState, "%s: %v", name, err)
	return result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	r := try(t, name, args...)
	require.Zero(t, r.status, "%s %q\n%s%s", name, args, r.stdout, r.stderr)
	return r.stdout
}

func variable(t *testing.T, name string) string {
	require.NotEmpty(t, os.Getenv(name), "%s is not set; run make conformance-topology", name)
	return os.Getenv(name)
}

func inRepository(t *testing.T, path string) string {
	path, err := filepath.Abs(filepath.Join("../..", path))
	require.NoError(t, err)
	return path
}

func save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func topology(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, variable(t, "REACHWIRE"), append([]string{"topology"}, args...)...)
}
