package topology

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
)

// An ibsimTruth is what the rig's generator built.
type ibsimTruth struct {
	// Hosts gives each host's switches, by ID.
	Hosts    map[string][]string
	Switches map[string]struct {
		Name string
		Tier int
	}
	// Narrow and Cut hold cables, the lower switch first.
	Narrow, Cut [][]string
}

func readRecording(t *testing.T, path string) string {
	if plain, err := os.ReadFile(path); err == nil {
		return string(plain)
	}
	file, err := os.Open(path + ".gz")
	require.NoError(t, err)
	defer file.Close()
	reader, err := gzip.NewReader(file)
	require.NoError(t, err)
	text, err := io.ReadAll(reader)
	require.NoError(t, err)
	return string(text)
}

// TestIBSimRecordings holds the tree against the generator's truth.
// REACHWIRE_IBSIM_RECORDINGS names a folder of fresh recordings.
func TestIBSimRecordings(t *testing.T) {
	root := os.Getenv("REACHWIRE_IBSIM_RECORDINGS")
	if root == "" {
		root = "../../testdata/ibsim"
	}
	scans, err := filepath.Glob(root + "/*/ibnetdiscover.txt*")
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(scans), 4)
	for _, path := range scans {
		dir := filepath.Dir(path)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			var truth ibsimTruth
			require.NoError(t, json.Unmarshal([]byte(readRecording(t, dir+"/truth.json")), &truth))
			scan := readRecording(t, dir+"/ibnetdiscover.txt")
			topology := build(t, Options{}, scan)
			require.Len(t, topology.Hosts, len(truth.Hosts))
			truth.checkPaths(t, topology, designedAbove(scan, truth))

			narrow := 0
			missing, cut := map[string]int{}, map[string]int{}
			for _, f := range topology.Findings {
				if f.Code == fabric.UplinkMissing {
					var has, usual int
					_, err := fmt.Sscanf(f.Message, "%d of the usual %d", &has, &usual)
					require.NoError(t, err)
					missing[f.Subject] = usual - has
					continue
				}
				require.Equal(t, fabric.CableNarrow, f.Code, f.Message)
				narrow += strings.Count(f.Message, ": 1x")
			}
			assert.Equal(t, len(truth.Narrow), narrow)
			for _, cable := range truth.Cut {
				name := truth.Switches[cable[0]].Name
				if !strings.Contains(scan, `"`+name+`"`) {
					name = cable[0]
				}
				cut[name]++
			}
			assert.Equal(t, cut, missing)
		})
	}
}

// designedAbove returns, for each switch, those of a higher designed tier that it is cabled to.
func designedAbove(scan string, truth ibsimTruth) map[string][]string {
	above := map[string][]string{}
	var current string
	for line := range strings.Lines(scan) {
		if quoted := strings.Split(line, `"`); len(quoted) < 2 {
			continue
		} else if id := quoted[1]; line[0] != '[' {
			current = id
		} else if truth.Switches[id].Tier > truth.Switches[current].Tier {
			above[current] = append(above[current], id)
		}
	}
	return above
}

// checkPaths demands that two hosts first share a group at the designed tier
// at which their ways up first meet.
func (truth ibsimTruth) checkPaths(t *testing.T, topology *Topology, above map[string][]string) {
	tierOf := map[string]int{}
	for id, s := range truth.Switches {
		tierOf[id], tierOf[s.Name] = s.Tier, s.Tier
	}
	waysUp := map[string][]string{}
	for name, switches := range truth.Hosts {
		way := slices.Clone(switches)
		// A host on a spine is as close to the other spines of its pod.
		for _, spines := range above {
			if truth.Switches[switches[0]].Tier == 2 && slices.Contains(spines, switches[0]) {
				way = append(way, spines...)
			}
		}
		for i := 0; i < len(way); i++ {
			way = append(way, slices.DeleteFunc(slices.Clone(above[way[i]]), func(id string) bool { return slices.Contains(way, id) })...)
		}
		waysUp[name] = way
	}
	for _, a := range topology.Hosts {
		for _, b := range topology.Hosts {
			sameLeaves := slices.Equal(truth.Hosts[a.Name], truth.Hosts[b.Name])
			require.Equal(t, sameLeaves, a.Fabric[0] == b.Fabric[0], "%s and %s", a.Name, b.Name)
			if sameLeaves {
				continue
			}
			designed := waysUp[a.Name][slices.IndexFunc(waysUp[a.Name], func(id string) bool { return slices.Contains(waysUp[b.Name], id) })]
			shared := a.Fabric[slices.IndexFunc(a.Fabric, func(id string) bool { return slices.Contains(b.Fabric, id) })]
			require.Equal(t, tierOf[designed], tierOf[shared], "%s and %s meet at %s", a.Name, b.Name, shared)
		}
	}
}
