package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// floors is the table of docs/architecture.md. The first folder that holds a package gives its floor.
var floors = []struct {
	folder string
	floor  int
}{
	{"cmd", 6}, {"cabi", 6}, {"internal/testkit", 6}, {"fuzz/fuzztest", 6}, {"wireup/wireuptest", 6},
	{"internal/ops", 5}, {"fabric/topology", 5}, {"fabric/gke", 5},
	{"fabric/pair", 4},
	{"internal/model/wire", 3}, {"internal/model/stack", 3}, {"fuzz", 3},
	{"internal/model", 2}, {"internal/read", 2}, {"host/capture", 2}, {"wireup", 2},
	{"host", 1}, {"internal/adapters", 1}, {"reach", 1}, {"fabric", 1},
}

func within(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

func floorOf(path string) int {
	for _, row := range floors {
		if within(path, row.folder) {
			return row.floor
		}
	}
	return 0
}

func TestImportsPointDown(t *testing.T) {
	core := []string{"ibaddr", "host", "reach", "wireup", "wireup/address", "fuzz", "internal/model/ports", "internal/group", "internal/adapters", "internal/ucxrelease"}
	onlyUsers := map[string]string{"k8s.io/client-go": "internal/kube", "go.opentelemetry.io/": "internal/ops/telemetry", "github.com/prometheus/": "internal/ops/telemetry"}
	for path, listed := range goPackages(t) {
		short, ours := strings.CutPrefix(path, module)
		if !ours {
			continue
		}
		forTests := func(path string) bool { return strings.HasSuffix(path, "test") || within(path, "internal/testkit") }
		for _, imported := range listed.imports {
			below, isOurs := strings.CutPrefix(imported, module)
			standard := !strings.Contains(strings.Split(imported, "/")[0], ".")
			if slices.Contains(core, short) {
				assert.True(t, standard || slices.Contains(core, below), "%s imports %s", short, imported)
			}
			if isOurs {
				assert.LessOrEqual(t, floorOf(below), floorOf(short), "%s imports %s", short, below)
			}
			assert.False(t, !forTests(short) && (imported == "testing" || isOurs && forTests(below)), "%s imports %s", short, imported)
			for library, user := range onlyUsers {
				assert.False(t, strings.HasPrefix(imported, library) && short != user, "%s imports %s", short, imported)
			}
		}
	}
}
