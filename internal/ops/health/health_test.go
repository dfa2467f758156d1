package health_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/internal/ops/health"
	"github.com/reachwire/reachwire/internal/testkit/sysfstest"
)

const gone = sysfstest.Gone

func read(t require.TestingT, tree sysfstest.Tree) *host.Host {
	result, err := capture.Read(tree)
	require.NoError(t, err)
	return result.Host
}

func manifest(t require.TestingT, text string) *health.Manifest {
	if text == "" {
		return nil
	}
	m, err := health.ParseManifest([]byte(text))
	require.NoError(t, err)
	return m
}

// outcome returns a check's status, and the codes of its findings.
func outcome(t require.TestingT, report health.Report, check health.Check) string {
	words := []string{string(report.Checks[slices.Index(health.Checks(), check)].Status)}
	for _, f := range report.Findings {
		_, inManual := f.Code.Entry()
		require.True(t, inManual && f.Message != "" && f.Fix != "", f)
		if f.Check == check && !slices.Contains(words, string(f.Code)) {
			words = append(words, string(f.Code))
		}
	}
	return strings.Join(words, " ")
}

func files(pairs ...string) []string { return pairs }
func roce(pairs ...string) []string  { return append(sysfstest.RoCE(), pairs...) }
func tools(lines ...string) []string { return files("/tools.txt", strings.Join(lines, "\n")) }

func sminfo(lid, priority, state int) string {
	return fmt.Sprintf("sminfo: sm lid %d sm guid %#x, activity count 5 priority %d state %d SMINFO_X", lid, 0xa0+lid, priority, state)
}

func smRecord(lid, priority, state int) string {
	return fmt.Sprintf("SMInfoRecord dump:\n\tLID....%d\n\tGUID....%#x\n\tPriority....%d\n\tSMState....%d", lid, 0xa0+lid, priority, state)
}

const (
	unanswered = "sminfo: iberror: failed: query"
	lanes      = `# SL2VL table: DR path slid 65535; dlid 65535; 0
ports: in  0, out  0: | 0| 1| 2| 4|15| 0| 0| 0| 0| 0| 0| 0| 0| 0| 0| 0|
# VLArbitration tables: DR path slid 65535; dlid 65535; 0 port 0 LowCap 2 HighCap 2
VL    : |0x0 |0x1 |
WEIGHT: |0x0 |0x4 |
VL    : |0x0 |0x2 |
WEIGHT: |0x4 |0x0 |
# Port info: DR path slid 65535; dlid 65535; 0 port 0
OperVLs:.........................VL0-3`
	qos = "$ mlnx_qos -i eth2\nPriority trust state: dscp\nPFC configuration:\n\tpriority 0 1 2 3 4 5 6 7\n\tenabled  0 0 0 1 0 0 0 0\n" +
		"$ mlxreg -d 18:00.0 --reg_name ROCE_ACCL --get\nadaptive_routing_forced_en_field_select | 0x00000001\nadaptive_routing_forced_en | 0x00000000"
	failedQP = "link mlx5_0/1 lqpn 17 type RC state ERR sq-psn 0 pid 42 comm train"
)

func TestChecks(t *testing.T) {
	master, standby := smRecord(1, 14, 3), smRecord(6, 7, 2)
	wants := func(setting string) string { return "devices: [{match: mlx5_0, congestion: {" + setting + "}}]" }
	for check, cases := range map[health.Check][]struct {
		want     string
		files    []string
		manifest string
	}{
		health.Link: {
			{"OK", nil, "devices: [{match: 'mlx5_*', count: 2, rate_gbps: 400, link_layer: InfiniBand, firmware: '28.41.*'}]"},
			{"OK", files("state", "1: DOWN"), "devices: [{match: mlx5_1}]"},
			{"WARNING firmware-unexpected", nil, "devices: [{firmware: [28.39.1002]}]"},
			{"CRITICAL port-down", files("state", "1: DOWN", "phys_state", "2: Polling", "rate", gone), "devices: [{rate_gbps: 400}]"},
			{"WARNING port-down", files("phys_state", "6: LinkErrorRecovery"), ""},
			{"CRITICAL no-subnet-manager", files("state", "2: INIT", "sm_lid", "0x0"), ""},
			{"CRITICAL port-down", files("state", "2: INIT"), ""},
			{"CRITICAL link-slow", files("rate", "200 Gb/sec (2X NDR)"), "devices: [{rate_gbps: 400}]"},
			{"CRITICAL link-layer-wrong", roce(), "devices: [{link_layer: infiniband}]"},
			{"CRITICAL adapter-missing", nil, "devices: [{count: 3}]"},
			{"CRITICAL adapter-missing", nil, "devices: [{match: [mlx5_0, mlx5_7]}]"},
			{"CRITICAL adapter-missing", nil, "devices: [{match: mlx5_0}, {match: 'ib*'}]"},
			{"UNKNOWN missing-facts", nil, "devices: [{match: 'mlx5_0:2'}]"},
			{"UNKNOWN missing-facts", nil, "devices: [{match: ['mlx5_0:1', 'mlx5_0:2']}]"},
			{"UNKNOWN missing-facts", files("state", "state"), ""},
			{"UNKNOWN missing-facts", files("phys_state", "?"), ""},
			{"UNKNOWN missing-facts", files("rate", gone), "devices: [{rate_gbps: 400}]"},
			{"SKIPPED", files("state", "1: DOWN"), "skip: link"},
		},
		health.PCIe: {
			{"OK", nil, ""},
			{"OK", files("../../device/current_link_speed", "16 GT/s"), "devices: [{pcie: {speed_gts: 16}}]"},
			{"OK", files("../../device/max_link_speed", gone), ""},
			{"WARNING pcie-degraded", files("../../device/current_link_speed", "16 GT/s"), ""},
			{"WARNING pcie-degraded", files("../../device/current_link_width", "8"), ""},
			{"WARNING pcie-errors", files("../../device/aer_dev_fatal", "DLP 1\nTOTAL_ERR_FATAL 1"), ""},
			{"UNKNOWN missing-facts", files("../../device/current_link_speed", "Unknown"), ""},
			{"UNKNOWN missing-facts", files("../../device/max_link_width", gone, "../../device/current_link_width", "8"), ""},
		},
		health.Counters: {
			{"OK", nil, ""},
			{"OK", files("counters/link_downed", "1"), "counters: {link_downed: {tolerate: 1}}"},
			{"OK", files("counters/symbol_error", "N/A (no PMA)"), "counters: {symbol_error: {ignore: true}}"},
			{"OK", files("counters/port_xmit_data", "4294967295", "counters_ext/port_xmit_data_64", "9000000000"), ""},
			{"WARNING counter-lifetime", files("counters/link_downed", "1"), ""},
			{"WARNING counter-lifetime", files("hw_counters/rp_cnp_ignored", "1"), ""},
			{"WARNING counter-lifetime", nil, "counters: {out_of_buffer: {per_hour: 10}}"},
			{"WARNING counter-saturated", files("counters/link_downed", "255"), ""},
			{"OK counter-saturated", files("counters/port_xmit_wait", "4294967295"), ""},
			{"OK", files("hw_counters/packet_seq_err", "5000000"), ""},
			{"CRITICAL counter-lifetime", files("counters/symbol_error", "101"), "counters: {symbol_error: {lifetime: 100}}"},
			{"UNKNOWN counter-unreadable", files("counters/symbol_error", "N/A (no PMA)"), ""},
			{"UNKNOWN counter-unreadable", files("counters/symbol_error", "-1"), ""},
			{"UNKNOWN counter-unreadable", files("counters/port_xmit_data", ""), ""},
			{"UNKNOWN counter-unreadable", files("counters", gone, "hw_counters", gone), ""},
			{"UNKNOWN counter-unreadable", nil, "counters: {symbol_errors: {per_hour: 1}}"},
		},
		health.Congestion: {
			{"SKIPPED", roce(), ""},
			{"OK", roce(tools(qos)...), wants("ecn_priorities: 3, pfc_priorities: 3, trust: dscp, cnp_dscp: 48, adaptive_routing: off")},
			{"OK", roce(tools("$ dcb pfc show dev eth2", "prio-pfc 0:off 1:off 2:off 3:on 4:off 5:off 6:off 7:off")...), wants("pfc_priorities: 3")},
			{"OK", tools(lanes, "# CACongestionSetting: Lid 7", "Control_Map:....0x0001"), wants("service_levels: [0, 1], ib_congestion_control: true")},
			{"WARNING qos-mismatch", roce("/sys/class/net/eth2/ecn/roce_rp/enable/3", "0"), wants("ecn_priorities: 3")},
			{"WARNING qos-mismatch", roce(tools(qos)...), wants("pfc_priorities: []")},
			{"WARNING qos-mismatch", roce(tools(qos)...), wants("adaptive_routing: true")},
			{"WARNING qos-mismatch", roce("/sys/kernel/debug/mlx5/0000:18:00.0/cc_params/rp_ai_rate", "5"), wants("dcqcn: {rp_ai_rate: 50}")},
			{"CRITICAL service-level-lost", tools(lanes), wants("service_levels: 2")},
			{"CRITICAL service-level-lost", tools(lanes), wants("service_levels: 3")},
			{"CRITICAL service-level-lost", tools(lanes), wants("service_levels: 4")},
			{"UNKNOWN missing-facts", tools(strings.ReplaceAll(lanes, "65535; 0", "65535; 0,1")), wants("service_levels: 0")},
			{"UNKNOWN missing-facts", roce("/sys/class/net/eth2/ecn", gone), wants("ecn_priorities: 3")},
			{"UNKNOWN missing-facts", nil, wants("adaptive_routing: true")},
		},
		health.QueuePairs: {
			{"SKIPPED", nil, ""},
			{"SKIPPED qp-errors", tools(failedQP), ""},
			{"WARNING qp-errors", tools(`[{"ifname":"mlx5_0","lqpn":17,"state":"SQE"}]`), "{devices: [{match: mlx5_0}], qps: {max_in_error: 0}}"},
			{"UNKNOWN missing-facts", nil, "qps: {max_in_error: 0}"},
		},
		health.GIDs: {
			{"OK", roce(), "devices: [{match: mlx5_0}]"},
			{"OK", roce("gids/1", gone), ""},
			{"OK", roce("gid_attrs/types/0", "IB/RoCE v1", "gids/1", gone), "devices: [{roce_version: v1}]"},
			{"CRITICAL no-usable-gid", files("gids/0", "fe80:0000:0000:0000:0000:0000:0000:0000"), ""},
			{"CRITICAL no-usable-gid", roce("gids/1", gone), "devices: [{match: mlx5_0}]"},
			{"CRITICAL no-usable-gid", roce("gid_attrs/types/1", "IB/RoCE v1"), "devices: [{match: mlx5_0}]"},
			{"CRITICAL no-usable-gid", roce("/sys/class/net/eth2/flags", "0x1002"), "devices: [{match: mlx5_0}]"},
			{"UNKNOWN missing-facts", roce("gid_attrs/types", gone), "devices: [{match: mlx5_0}]"},
			{"UNKNOWN missing-facts", files("gids", gone), ""},
		},
		health.SM: {
			{"SKIPPED", roce(), "devices: [{match: mlx5_0}]"},
			{"OK assumption", nil, ""},
			{"OK", tools(sminfo(1, 14, 3), master, standby), "{devices: [{match: mlx5_0}], sm: {standbys: 1, managers: [{guid: 0xa1, priority: 14}, {guid: 0xa6}]}}"},
			{"WARNING sm-not-master", tools(sminfo(1, 14, 2)), "devices: [{match: mlx5_0}]"},
			{"WARNING sm-standby-missing", tools(master), "{devices: [{match: mlx5_0}], sm: {standbys: 1}}"},
			{"WARNING sm-standby-missing", tools(master, standby, "$ sminfo 6", unanswered), "devices: [{match: mlx5_0}]"},
			{"WARNING sm-unexpected", tools(master, smRecord(6, 15, 2)), "devices: [{match: mlx5_0}]"},
			{"WARNING sm-unexpected", tools(master, standby), "{devices: [{match: mlx5_0}], sm: {managers: {guid: 0xa1}}}"},
			{"WARNING sm-unexpected", tools(master), "{devices: [{match: mlx5_0}], sm: {managers: {guid: 0xa1, priority: 15}}}"},
			{"CRITICAL sm-masters", tools(master, smRecord(6, 7, 3)), "devices: [{match: mlx5_0}]"},
			{"CRITICAL sm-dead", tools("root@gpu01:~# sminfo -C mlx5_1 -P 1", unanswered), "devices: [{match: mlx5_1}]"},
			{"CRITICAL no-subnet-manager assumption", files("sm_lid", "0x0"), ""},
			{"UNKNOWN missing-facts", tools("$ sminfo", "sminfo: iberror: failed: Failed to open '(null)' port '0'"), "devices: [{match: mlx5_0}]"},
			{"UNKNOWN missing-facts", tools(sminfo(1, 14, 3), master, standby[:40]), "{devices: [{match: mlx5_0}], sm: {standbys: 1}}"},
			{"UNKNOWN missing-facts assumption", files("sm_lid", "sm_lid"), ""},
		},
	} {
		for i, c := range cases {
			t.Run(fmt.Sprint(check, i), func(t *testing.T) {
				report := health.Judge(read(t, sysfstest.New(2).Put(c.files...)), health.Options{Manifest: manifest(t, c.manifest)})
				require.Equal(t, c.want, outcome(t, report, check), report.Findings)
			})
		}
	}
}

func TestStatusOfHost(t *testing.T) {
	tree := sysfstest.New(2)
	status := func(h *host.Host, text string) health.Status {
		return health.Judge(h, health.Options{Manifest: manifest(t, text)}).Status
	}
	require.Equal(t, health.OK, status(read(t, tree), ""))
	require.Equal(t, health.Unknown, status(read(t, tree), "skip: [link, pcie, counters, gids, sm]"))
	require.Equal(t, health.Unknown, status(read(t, tree.Put("counters/symbol_error", "?")), ""))
	require.Equal(t, health.Warning, status(read(t, tree.Put("counters/link_downed", "1")), ""))
	require.Equal(t, health.Critical, status(read(t, tree.Put("state", "1: DOWN")), ""))
	require.Equal(t, health.Unknown, status(&host.Host{}, "devices: [{count: 1}]"))
	require.Equal(t, health.Unknown, status(&host.Host{Devices: host.List[host.Device]{}}, ""))
	require.Equal(t, health.Critical, status(&host.Host{Devices: host.List[host.Device]{}}, "devices: [{count: 1}]"))

	h := read(t, tree)
	h.Devices[0].PCI.VirtualFunction = host.Known(true)
	require.Equal(t, health.OK, status(h, ""), "an idle virtual function is normal")
	h.Devices[1].PCI.VirtualFunction = host.Known(true)
	require.Equal(t, health.Critical, status(h, ""), "unless the host has nothing else")
}

func TestFleetFoldsByCause(t *testing.T) {
	var fleet health.Fleet
	for i := 1; i <= 9; i++ {
		tree := sysfstest.New(1)
		if i <= 7 {
			tree.Put("counters/symbol_error", fmt.Sprint(i))
		}
		if i == 2 || i == 3 {
			tree.Put("state", "1: DOWN")
		}
		fleet.Add(fmt.Sprintf("gpu%02d", i), health.Judge(read(t, tree), health.Options{Manifest: manifest(t, "skip: sm")}))
	}
	fleet.AddUnjudged("gpu09", "cut short")
	report := fleet.Report()
	var got []string
	for _, f := range report.Findings {
		got = append(got, fmt.Sprint(f.Code, " ", f.Subject))
	}
	require.Equal(t, []string{"port-down gpu[02-03]", "counter-lifetime gpu[01-07]", "conflicting-facts gpu09", "missing-facts gpu09"}, got)
	require.Contains(t, report.Findings[1].Message, "gpu05 mlx5_0:1: symbol_error is 5,")
	require.Contains(t, report.Findings[1].Message, "And 2 more")
	require.Equal(t, health.Critical, report.Status)
	require.Equal(t, health.Unknown, new(health.Fleet).Report().Status)
}
