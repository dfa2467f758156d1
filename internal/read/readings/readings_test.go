package readings_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/internal/read/readings"
	"github.com/reachwire/reachwire/internal/testkit/sysfstest"
)

// failing is a tree in which opening some files fails.
type failing struct {
	fs.ReadLinkFS
	errors map[string]error
}

func (f failing) Open(name string) (fs.File, error) {
	if err := f.errors[name]; err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return f.ReadLinkFS.Open(name)
}

func TestMissingIsNeverZero(t *testing.T) {
	tree := sysfstest.New(2).Put("counters/VL15_dropped", "N/A (no PMA)", "counters/port_xmit_wait", "12 apples",
		"counters_ext/port_xmit_data_64", "18446744073709551615", "counters_ext/port_unicast_rcv_packets", "3")
	h := capture.ReadSystem(failing{tree, map[string]error{
		sysfstest.Path("counters/symbol_error"): syscall.EIO,
		sysfstest.Path("counters/link_downed"):  syscall.EINVAL,
	}})
	want := host.Counters{
		"symbol_error": host.Unreadable("input/output error"), "port_xmit_wait": host.Unreadable("the content is not a number"),
		"link_downed": {}, "VL15_dropped": {},
		"port_rcv_errors": host.Count(0), "port_xmit_data": host.Count(1<<64 - 1), "unicast_rcv_packets": host.Count(3),
	}
	require.Equal(t, want, h.Health.Device("mlx5_0").Port(1).Counters)
	require.Equal(t, host.Counters{"out_of_buffer": host.Count(5), "rp_cnp_ignored": host.Count(0)}, h.Health.Device("mlx5_1").Port(1).DriverCounters)

	var snapshot strings.Builder
	require.NoError(t, host.Encode(&snapshot, h))
	decoded, err := host.Decode([]byte(snapshot.String()))
	require.NoError(t, err)
	require.Equal(t, h.Health, decoded.Health)
	_, err = host.Decode([]byte(strings.Replace(snapshot.String(), `"out_of_buffer":5`, `"out_of_buffer":-5`, 1)))
	require.ErrorContains(t, err, "out_of_buffer")
}

func TestTooManyCounters(t *testing.T) {
	tree := sysfstest.New(1)
	h := capture.ReadSystem(tree)
	for i := range readings.MaxCounters {
		tree.Put(fmt.Sprint("hw_counters/c", i), "0")
	}
	require.Equal(t, host.Counters{"hw_counters/": host.Unreadable("it has more than 4096 files")}, readings.Recount(tree, h)[0].Ports[0].DriverCounters)
}

// The transcripts are those of real OpenSMs on a simulated fabric.
func TestSavedTranscripts(t *testing.T) {
	master := host.SubnetManager{LID: 1, GUID: 0x2c903c386bbc1, Priority: 14, State: host.SMMaster}
	standby := host.SubnetManager{LID: 6, GUID: 0x2c90378e51061, Priority: 7, State: host.SMStandby}
	heir := standby
	heir.State = host.SMMaster
	for name, want := range map[string]host.PortHealth{
		"single-killed":  {Master: host.Absent[host.SubnetManager]()},
		"master-standby": {Master: host.Known(master), Managers: []host.SubnetManager{master, standby}},
		"failover-after": {Master: host.Known(heir), Managers: []host.SubnetManager{heir}},
	} {
		result, err := capture.Open("testdata/" + name + ".txt")
		require.NoError(t, err)
		got := result.Host.Health.Device("ibsim0").Port(1)
		require.Equal(t, want.Master, got.Master, name)
		require.Equal(t, want.Managers, got.Managers, name)
		require.Equal(t, host.Known(8), got.DataVLs)
	}
}

func TestSavedOutputThatFitsNoPort(t *testing.T) {
	h := capture.ReadSystem(sysfstest.New(1))
	for text, want := range map[string]string{
		"\n$ sminfo -C mlx5_9 -P 1\nsminfo: iberror: failed: query": "line 2: the host has no active InfiniBand port mlx5_9:1",
		"$ mlnx_qos -i eth9\nPriority trust state: pcp":             "no RoCE port eth9",
		"hello": "no whole output of sminfo",
		strings.Repeat("\n", readings.MaxSavedLines): "past the limit",
	} {
		require.ErrorContains(t, readings.ApplySaved(h, []byte(text)), want)
	}
}

func TestToolsNameTheirPortAndOnlyRead(t *testing.T) {
	transcript, err := os.ReadFile("testdata/master-standby.txt")
	require.NoError(t, err)
	answers := map[string]string{}
	for _, o := range readings.Split(transcript) {
		answers[strings.Join(o.Command, " ")] = strings.Join(o.Lines, "\n")
	}
	var (
		mu    sync.Mutex
		asked []string
	)
	h := capture.ReadSystem(sysfstest.New(2).Put(sysfstest.RoCE()...))
	outputs := readings.RunTools(t.Context(), h, readings.Queries{SM: true, QoS: true}, func(_ context.Context, command []string) string {
		mu.Lock()
		defer mu.Unlock()
		asked = append(asked, strings.Join(command, " "))
		return answers[strings.Replace(asked[len(asked)-1], " -C mlx5_1 -P 1", "", 1)]
	})
	require.ElementsMatch(t, []string{
		"mlnx_qos -i eth2", "dcb pfc show dev eth2", "mlxreg -d 0000:18:00.0 --reg_name ROCE_ACCL --get",
		"sminfo -C mlx5_1 -P 1", "saquery -C mlx5_1 -P 1 SMIR", "sminfo -C mlx5_1 -P 1 6", "ibccquery -C mlx5_1 -P 1 CACongestionSetting 8",
		"smpquery -C mlx5_1 -P 1 -D sl2vl 0", "smpquery -C mlx5_1 -P 1 -D vlarb 0", "smpquery -C mlx5_1 -P 1 -D portinfo 0",
	}, asked)
	_, err = readings.Apply(h, outputs)
	require.NoError(t, err)
	require.Equal(t, host.SMStandby, h.Health.Device("mlx5_1").Port(1).Managers[1].State)
	require.Equal(t, map[string]string{"mlnx_qos": "no output", "mlxreg": "no output"}, h.Health.Device("mlx5_0").Port(1).Failures)
}

func TestExec(t *testing.T) {
	require.Equal(t, "not installed", readings.Exec(t.Context(), []string{"reachwire-no-such-tool"}))
	require.Equal(t, "why\n", readings.Exec(t.Context(), []string{"sh", "-c", "echo why >&2; exit 255"}))
	require.Len(t, readings.Exec(t.Context(), []string{"head", "-c", "2000000", "/dev/zero"}), readings.MaxToolOutput)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.Equal(t, "stopped for taking too long", readings.Exec(ended, []string{"sleep", "60"}))
}

func FuzzSavedOutput(f *testing.F) {
	paths, _ := filepath.Glob("testdata/*.txt")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(text)
	}
	f.Add([]byte("$ mlnx_qos -i eth2\nPFC configuration:\nenabled 0 0 0 1 0 0 0 0\nlink mlx5_0/1 lqpn 1 state ERR pid 2 comm x\n" +
		"# VLArbitration tables: Lid 8\nVL : |0x0 |\nWEIGHT: |0x4 |\nadaptive_routing_forced_en | 0x1"))
	base := capture.ReadSystem(sysfstest.New(2).Put(sysfstest.RoCE()...))
	f.Fuzz(func(t *testing.T, text []byte) {
		h := base.Clone()
		_ = readings.ApplySaved(h, text)
		var snapshot strings.Builder
		require.NoError(t, host.Encode(&snapshot, h))
		_, err := host.Decode([]byte(snapshot.String()))
		require.NoError(t, err)
	})
}
