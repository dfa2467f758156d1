//go:build conformance

package topology_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/internal/testkit/scangen"
)

// awkward has mixed switches, mixed depth, odd padding, and IDs that would break a line.
const awkward = `host,tier-0,tier-1,tier-2,domain
"n8,n09,n10,n010,gpu,gpu1,gpu2",leaf 1 # x,spine=1,core,
[1101-1104],"leaf[2],3",spine=1,core,
r[1-2]n[1-2],S-0000000000200001,core,,
a[1-2]-ib,S-0000000000200002,core,,
direct,spine=1,core,,
long,xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx,7,core,
apart[1-2],island,,,
nowhere,,,,d1
`

// showSwitches has Slurm itself expand the nodes below each switch that it loaded.
const showSwitches = `scontrol show topology | while read -r line; do
	nodes=${line#* Nodes=}
	echo $(scontrol show hostnames "${nodes%% *}" | LC_ALL=C sort)
done
grep -i 'switch\|topology' "$SLURM_LOGS/slurmctld" | grep -i 'error\|warning' >&2 || true`

// expectedSwitches returns the hosts below each switch, from the JSON and not from the tree file.
func expectedSwitches(t *testing.T, source string) (hosts, switches []string, oneRoot bool) {
	var report struct {
		Hosts []struct {
			Name   string
			Fabric []string
		}
	}
	require.NoError(t, json.Unmarshal([]byte(topology(t, source, "--json")), &report))
	below, direct := map[string][]string{}, map[string][]string{}
	for _, h := range report.Hosts {
		if hosts = append(hosts, h.Name); len(h.Fabric) == 0 {
			h.Fabric = []string{""}
		}
		direct[h.Fabric[0]] = append(direct[h.Fabric[0]], h.Name)
		for _, id := range h.Fabric {
			below[id] = append(below[id], h.Name)
		}
	}
	for id, names := range below {
		switches = append(switches, strings.Join(slices.Sorted(slices.Values(names)), " "))
		oneRoot = oneRoot || len(names) == len(hosts)
		if own := direct[id]; len(own) > 0 && len(own) < len(names) {
			switches = append(switches, strings.Join(slices.Sorted(slices.Values(own)), " "))
		}
	}
	return hosts, switches, oneRoot
}

// TestSlurmLoadsOurTrees also takes the sources that TOPOLOGY_SOURCES lists.
func TestSlurmLoadsOurTrees(t *testing.T) {
	sources := map[string]string{
		"awkward": save(t, awkward),
		"large":   save(t, scangen.Shape{Cores: 4, Pods: 4, Spines: 2, Groups: 8, Rails: 2, Hosts: 32}.Build().Records()),
		"scan":    inRepository(t, "examples/topology/scan.txt"),
		"nvl576":  inRepository(t, "examples/topology/nvl576.csv"),
	}
	recordings, err := filepath.Glob(inRepository(t, "testdata/ibsim/*/ibnetdiscover.txt.gz"))
	require.NoError(t, err)
	for _, path := range recordings {
		sources[filepath.Base(filepath.Dir(path))] = save(t, run(t, "zcat", path))
	}
	for _, path := range strings.Fields(os.Getenv("TOPOLOGY_SOURCES")) {
		sources[filepath.Base(path)] = path
	}
	for name, source := range sources {
		t.Run(name, func(t *testing.T) {
			hosts, want, oneRoot := expectedSwitches(t, source)
			conf := save(t, topology(t, source, "--format", "slurm-tree"))
			r := try(t, inRepository(t, "conformance/slurm/cluster"), "--nodes", strings.Join(hosts, ","), "--topology", conf, "--", "bash", "-c", showSwitches)
			require.Zero(t, r.status, r.stderr)
			assert.ElementsMatch(t, want, strings.Split(strings.TrimSpace(r.stdout), "\n"))
			if oneRoot {
				assert.Empty(t, r.stderr)
			} else {
				assert.Regexp(t, `^.*no switch can reach all nodes.*\n$`, r.stderr)
			}
		})
	}
}

func TestSlurmRefusesABrokenTree(t *testing.T) {
	conf := save(t, "SwitchName=a Nodes=n1\nSwitchName=a Switches=b\n")
	r := try(t, inRepository(t, "conformance/slurm/cluster"), "--nodes", "n1", "--topology", conf, "--", "true")
	assert.Contains(t, r.stderr, "slurmctld exited")
}

// TestIBSimFreshFabrics records fabrics with missing and narrow cables, and
// hands them to the test that the stored recordings pass. TOPOLOGY_SEED chooses other cables.
func TestIBSimFreshFabrics(t *testing.T) {
	seed, err := strconv.Atoi(cmp.Or(os.Getenv("TOPOLOGY_SEED"), "20"))
	require.NoError(t, err)
	root := t.TempDir()
	for i, options := range []string{
		"--leaves 6 --spines 3 --hosts 3 --cut 2 --narrow 3 --anonymous",
		"--pods 3 --leaves 3 --spines 2 --cores 4 --hosts 2 --hcas 2 --links 2 --cut 3 --narrow 2",
		"--rail --hcas 4 --pods 2 --cores 2 --leaves 8 --spines 2 --hosts 3 --narrow 1 --anonymous",
		"--pods 3 --leaves 3 --spines 2 --cores 2 --hosts 3 --core-leaves 1 --spine-hosts 3",
		"--leaves 12 --spines 4 --hosts 2 --links 2 --cut 9",
		"--rail --hcas 4 --leaves 4 --spines 3 --hosts 3 --links 2 --cut 2",
		"--pods 4 --leaves 4 --spines 3 --cores 7 --hosts 2",
		"--pods 4 --leaves 4 --spines 3 --cores 7 --hosts 2 --links 2 --cut 12",
		"--pods 3 --leaves 4 --spines 2 --cores 4 --hosts 3 --links 2 --core-leaves 3 --cut 6",
	} {
		dir := filepath.Join(root, fmt.Sprint(i))
		require.NoError(t, os.Mkdir(dir, 0o700))
		const record = `ibnetdiscover >"$0/ibnetdiscover.txt" && ibnetdiscover -p >"$0/ports" && ibnetdiscover -g -f -s >"$0/full" &&
			iblinkinfo >"$0/links" && iblinkinfo --line >"$0/lines"`
		args := append(strings.Fields(options), "--seed", fmt.Sprint(seed+i), "--truth", dir+"/truth.json", "sh", "-c", record, dir)
		run(t, inRepository(t, "conformance/ibsim/fabric"), args...)
		for _, form := range []string{"/ports", "/full", "/links", "/lines"} {
			assert.Equal(t, topology(t, dir+"/ibnetdiscover.txt", "--json"), topology(t, dir+form, "--json"), options)
		}
	}
	t.Setenv("REACHWIRE_IBSIM_RECORDINGS", root)
	run(t, "go", "test", "-C", inRepository(t, "fabric/topology"), "-count=1", "-run", "TestIBSimRecordings")
}
