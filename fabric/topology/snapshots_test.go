package topology

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
)

func snapshotOf(name string, domains ...string) string {
	var gpus []string
	for i, domain := range domains {
		gpus = append(gpus, fmt.Sprintf(`{"index":%d,"nvlink_domain":%q}`, i, domain))
	}
	return fmt.Sprintf(`{"reachwire":1,"hostname":%q,"gpus":[%s]}`+"\n", name, strings.Join(gpus, ","))
}

func TestSnapshotsGiveDomains(t *testing.T) {
	const want = "BlockName=u.1 Nodes=n[1-2]\nBlockName=u.2 Nodes=n[3-4]\nBlockSizes=2\n"
	inPod := strings.Replace(snapshotOf("worker-0", "u.2"), `"gpus"`, `"pod":{"name":"worker-0","node":"n4"},"gpus"`, 1)
	snapshots := []string{snapshotOf("n1", "u.1", "u.1"), snapshotOf("n2", "u.1"), snapshotOf("n3", "u.2"), inPod, inPod}
	assert.Equal(t, want, blockText(t, build(t, Options{}, snapshots...)))
	assert.Equal(t, want, blockText(t, build(t, Options{}, "0: "+strings.Join(snapshots, "1: "))))

	folder := t.TempDir()
	for i, snapshot := range snapshots {
		require.NoError(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".json")), []byte(snapshot), 0o600))
	}
	source, err := ReadFolder(folder)
	require.NoError(t, err)
	topology, err := Build([]*Source{source}, Options{})
	require.NoError(t, err)
	assert.Equal(t, want, blockText(t, topology))
}

func TestSnapshotsCompleteOtherSources(t *testing.T) {
	topology := build(t, Options{}, snapshotOf("n1.example.org", "u.1"), "host,tier-0\nn1,leaf\n")
	assert.Equal(t, "fabric.topograph.run/tier-0=leaf accelerator.topograph.run/domain=u.1", labelsByNode(t, topology, Keys{})["n1"])
}

func TestSnapshotsThatGiveNoDomainAreNamed(t *testing.T) {
	topology := build(t, Options{}, snapshotOf("n1", "u.1")+snapshotOf("n2", "u.1", "u.2")+snapshotOf("n3")+`{"reachwire":1,"hostname":`+"\n")
	assert.Equal(t, []string{"host-left-out in1", "no-domain n2", "no-domain n[2-3]"}, headings(topology.Findings))
	assert.Contains(t, messageOf(t, topology.Findings, fabric.HostLeftOut), "in1:4: ")

	_, err := tryBuild(Options{}, snapshotOf("n3"))
	assert.ErrorContains(t, err, "in1: no snapshot shows a multi-node NVLink domain")
}
