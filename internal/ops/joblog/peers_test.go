package joblog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/reach"
)

func explainWith(t *testing.T, cluster hostgen.Cluster, text string) *Report {
	var log Log
	require.NoError(t, log.Read("", strings.NewReader(strings.ReplaceAll(text, "n1:", "node00000.example.org:"))))
	fleet := log.Fleet("")
	for i := range 4 {
		h := cluster.Host(i)
		fleet.Add(h.Name.Or(""), "", h)
	}
	return fleet.Report()
}

func TestAddressesOfOneHostAreJoined(t *testing.T) {
	cluster := hostgen.Cluster{Network: hostgen.FlatRoCE, Rails: 2}
	gid := func(host, rail int) string {
		gids := cluster.Host(host).Devices[rail].Ports[0].GIDs
		return gids[len(gids)-1].GID.String()
	}
	timeout := func(gid string, times int) string {
		return strings.Repeat(addressHandle(gid, "Connection timed out"), times)
	}
	report := explainWith(t, cluster, timeout(gid(1, 0), 3)+timeout(gid(2, 0), 2)+timeout(gid(2, 1), 2)+timeout("::ffff:192.0.2.200", 1))

	require.Len(t, report.Peers, 3)
	assert.Equal(t, []any{"node00002", []string{"mlx5_0:1", "mlx5_1:1"}, 4}, []any{report.Peers[0].Host, report.Peers[0].Ports, report.Peers[0].Errors})
	assert.Equal(t, "192.0.2.200", report.Peers[2].Name())
	require.Len(t, report.Checks, 2)
	assert.Equal(t, []any{"node00000", "node00002", reach.Reachable}, []any{report.Checks[0].From, report.Checks[0].To, report.Checks[0].Verdict})
	assert.Equal(t, reach.Unreachable, report.Verdict, "facts do not overrule the log")
}

func TestALIDIsResolvedWithinItsRail(t *testing.T) {
	cluster := hostgen.Cluster{Network: hostgen.InfiniBandRails, Rails: 2}
	lid := cluster.Host(3).Devices[0].Ports[0].LID.Or(0)
	report := explainWith(t, cluster, retries(fmt.Sprintf("RC QP 0x1a wqe[0]: SEND [rqpn 0x2b dlid=%d sl=0]", lid)))
	require.Len(t, report.Peers, 1)
	assert.Equal(t, "node00003", report.Peers[0].Host)
	assert.Equal(t, []string{"mlx5_0:1"}, report.Peers[0].Ports)
}

func TestHostsThatTheLogDoesNotName(t *testing.T) {
	report := explainWith(t, hostgen.Cluster{Network: hostgen.FlatRoCE, Rails: 1}, addressHandle("::ffff:192.0.2.200", "Network is unreachable"))
	assert.Empty(t, report.Checks)
	assert.Equal(t, []fabric.Code{fabric.NoRoute, fabric.MissingFacts}, codes(report))
}

func TestTheReporterIsFoundByItsGID(t *testing.T) {
	cluster := hostgen.Cluster{Network: hostgen.FlatRoCE, Rails: 1}
	gid := func(host int) any { return cluster.Host(host).Devices[0].Ports[0].GIDs[3].GID }
	for _, format := range []string{
		"Call to ibv_modify_qp failed with 110 Connection timed out, on dev mlx5_0:1, local GID index 3, local GID %v, remote GID %v\n",
		"NET/IB: Got completion from peer 10.4.0.2<50854> with status=12 opcode=1 localGid %v remoteGids%v hca mlx5_0\n",
	} {
		report := explainWith(t, cluster, "pod-7:1:2 [0] NCCL WARN "+fmt.Sprintf(format, gid(1), gid(2)))
		require.Len(t, report.Checks, 1, format)
		assert.Equal(t, []string{"node00001", "node00002"}, []string{report.Checks[0].From, report.Checks[0].To})
	}
}

// The hosts' other rail works, so a check of the whole hosts finds no error.
func TestTheRailThatFailedIsChecked(t *testing.T) {
	cluster := hostgen.Cluster{Network: hostgen.FlatRoCE, Rails: 2}
	from, to := cluster.Host(0), cluster.Host(1)
	hostgen.TakeDown(to, "mlx5_1:1")
	var log Log
	require.NoError(t, log.Read("", strings.NewReader("node00000:1:2 [0] NCCL WARN NET/IB: Got completion from peer node00001<4411> with status=12 opcode=0 hca mlx5_1\n")))
	fleet := log.Fleet(pair.Verbs)
	fleet.Add("node00000", "", from)
	fleet.Add("node00001", "", to)
	report := fleet.Report()
	assert.Equal(t, []string{"mlx5_1"}, report.Peers[0].Ports)
	assert.Equal(t, []any{fabric.PortDown, fabric.Error, "node00001"}, []any{report.Findings[0].Code, report.Findings[0].Severity, report.Findings[0].Culprit})
}

func TestAHealthyFleetExplainsNoTimeout(t *testing.T) {
	report := explainWith(t, hostgen.Cluster{Network: hostgen.FlatRoCE, Rails: 2}, watchdog)
	require.NotNil(t, report.Fleet)
	assert.Equal(t, reach.Reachable, report.Fleet.Verdict)
	assert.Equal(t, "unknown missing-facts", outcome(report))
}

func TestACleanLogIsNoYesIfTheHostsCannotConnect(t *testing.T) {
	cluster := hostgen.Cluster{Network: hostgen.RoutedRoCE, Rails: 2}
	assert.Equal(t, "reachable", outcome(explainWith(t, cluster, ncclUp)))
	assert.Equal(t, "unknown link-local-gid", outcome(explainWith(t, cluster, ncclInfo("n1", "NCCL_IB_GID_INDEX set by environment to 1.")+ncclUp)))
}

func TestHostsAreJudgedUnderTheNCCLSettingsOfTheLog(t *testing.T) {
	cluster := hostgen.Cluster{Network: hostgen.FlatRoCE, Rails: 2}
	failure := ncclWarn + "NET/IB: Got completion from peer node00001<4411> with status=12 opcode=0 hca mlx5_1\n"
	pinned := "NCCL version 2.27.3+cuda12.9\n" + ncclInfo("n1", "NCCL_IB_GID_INDEX set by environment to 9.") + ucxLine("INFO", "UCX_* env variable: UCX_TLS=tcp")

	report := explainWith(t, cluster, pinned+failure)
	require.Len(t, report.Checks, 1)
	assert.Equal(t, pair.NCCL, report.Checks[0].Stack)
	assert.Equal(t, "2.27.3", report.NCCLVersion)
	assert.Equal(t, fabric.GIDIndexInvalid, report.Findings[0].Code)
	assert.NotContains(t, codes(report), fabric.SettingIgnored)

	assert.Contains(t, codes(explainWith(t, cluster, pinned+watchdog)), fabric.GIDIndexInvalid)
	assert.NotContains(t, codes(explainWith(t, cluster, failure)), fabric.GIDIndexInvalid)
}
