//go:build conformance

package topology_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// showBlocks has Slurm itself expand the nodes of each block, also of those that it forms from others.
const showBlocks = `scontrol --version
scontrol show topology | while read -r line; do
	nodes=${line#* Nodes=}
	echo $(scontrol show hostnames "${nodes%% *}" | LC_ALL=C sort)
done`

// awaitFatal is for a slurmctld that listens before it reads the file.
const awaitFatal = `timeout 60 bash -c 'until grep -q fatal "$SLURM_LOGS/slurmctld"; do sleep 0.1; done'; cat "$SLURM_LOGS/slurmctld" >&2`

func loadBlocks(t *testing.T, hosts []string, conf, script string) result {
	return try(t, inRepository(t, "conformance/topology/in-debian13"), inRepository(t, "conformance/slurm/cluster"),
		"--nodes", strings.Join(hosts, ","), "--topology", save(t, conf), "--", "bash", "-c", script)
}

// TestBlocks wants slurmctld 24.11 to start with our default file and to see each domain as a block.
func TestBlocks(t *testing.T) {
	const racks = "host,sub-domain,domain\nn[01-04],r1,d1\nn[05-08],r2,d1\nn[09-12],r1,d2\n"
	for name, test := range map[string]struct {
		source string
		flags  []string
		// fatal is what slurmctld says to the file for 25.05.
		fatal string
	}{
		"whole":            {save(t, racks+"n[13-16],r2,d2\n"), nil, ""},
		"last rack absent": {save(t, racks), nil, "hasn't got nodes"},
		"one host absent":  {save(t, racks+"n[13-15],r2,d2\n"), nil, "children count lower"},
		"a given base":     {save(t, "host,domain\nn[01-04],d1\nn[05-07],d2\nn[09-12],d3\n"), []string{"--block-sizes", "4"}, "children count lower"},
		"nvl576":           {inRepository(t, "examples/topology/nvl576.csv"), []string{"--block-sizes", "9,144"}, "hasn't got nodes"},
	} {
		t.Run(name, func(t *testing.T) {
			args := append([]string{test.source, "--format", "slurm-block"}, test.flags...)
			var report struct {
				Hosts []struct {
					Name        string
					Accelerator struct{ Domain string }
				}
				Findings []struct{ Hosts []string }
				Text     string
			}
			require.NoError(t, json.Unmarshal([]byte(topology(t, append(args, "--json")...)), &report))
			var hosts, leftOut []string
			for _, f := range report.Findings {
				leftOut = append(leftOut, f.Hosts...)
			}
			domains := map[string][]string{}
			for _, h := range report.Hosts {
				if hosts = append(hosts, h.Name); !slices.Contains(leftOut, h.Name) {
					domains[h.Accelerator.Domain] = append(domains[h.Accelerator.Domain], h.Name)
				}
			}
			r := loadBlocks(t, hosts, report.Text, showBlocks)
			require.Zero(t, r.status, r.stderr)
			assert.Contains(t, r.stdout, " 24.11.")
			for _, members := range domains {
				assert.Contains(t, r.stdout, fmt.Sprintf("\n%s\n", strings.Join(members, " ")))
			}
			if test.fatal != "" {
				assert.Contains(t, loadBlocks(t, hosts, topology(t, append(args, "--slurm", "25.05")...), awaitFatal).stderr, test.fatal)
			}
		})
	}
}
