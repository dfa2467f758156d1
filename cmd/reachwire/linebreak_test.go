package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A name that could start a line would look like a command to paste.
func TestNoNameStartsALine(t *testing.T) {
	forge := func(path, names string) string {
		text, err := os.ReadFile("../../examples/" + path)
		require.NoError(t, err)
		forged := regexp.MustCompile(`\b(`+names+`)"`).ReplaceAllString(string(text), `$1\n  forged"`)
		require.NotEqual(t, string(text), forged)
		return fileWith(t, forged)
	}
	const names = `gpu\d+|roce\d+|mlx5_\d|eth\d|rail\d`
	ib, roce, rebooted := forge("health/gpu02.json", names), forge("check/roce02.json", names), forge("check/roce02-rebooted.json", names)
	fleet := forge("health/after.jsonl", names)
	cluster, err := os.ReadFile("../../examples/gke/displaced.yaml")
	require.NoError(t, err)
	pools := fileWith(t, strings.ReplaceAll(string(cluster), " a3-new\n", ` "a3-new\n  forged"`+"\n"))
	for _, args := range [][]string{
		{"gke", "--from", pools},
		{"check", ib, roce}, {"check", "--wire-only", ib, roce}, {"lanes", ib, roce}, {"diff", roce, rebooted}, {"diff", fleet, roce},
		{"health", ib}, {"health", fleet}, {"matrix", fleet, roce}, {"snapshot", ib, "--name", "a\n  forged"},
	} {
		printed, _ := exec.Command("reachwire", append(args, "-v")...).CombinedOutput()
		assert.Contains(t, strings.Join(strings.Fields(string(printed)), " "), `\n forged`, args)
		assert.NotRegexp(t, `(?m)(^|[^n])\n\s*forged`, string(printed), args)
	}
}
