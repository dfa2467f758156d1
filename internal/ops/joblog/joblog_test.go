package joblog

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"html"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/reachwire/reachwire/internal/ops/term"
)

func explain(t testing.TB, text string) *Report {
	var log Log
	require.NoError(t, log.Read("", strings.NewReader(text)))
	return log.Report()
}

// outcome puts a report into one line: the verdict, then each code, with a "?" if it is no error, then the peers.
func outcome(r *Report) string {
	words := []string{r.Verdict.String()}
	for _, f := range r.Findings {
		word := string(f.Code)
		if f.Severity != "error" {
			word += "?"
		}
		words = append(words, word)
	}
	for _, p := range r.Peers {
		words = append(words, "@"+p.Name())
	}
	return strings.Join(words, " ")
}

func ucxLine(level, message string) string {
	return fmt.Sprintf("[1731580044.907113] [n1:66204:0]       ib_iface.c:1171 UCX  %-5s %s\n", level, message)
}

func refused(list string) string {
	return ucxLine("ERROR", "  no active messages transport to <no debug data>: "+list)
}

func rc(reason string) string {
	return refused("self/memory - iface mismatch, rc_mlx5/mlx5_0:1 - " + reason + ", ud_mlx5/mlx5_0:1 - " + reason)
}

func addressHandle(gid, answer string) string {
	return ucxLine("ERROR", "ibv_create_ah(dlid=49152 sl=0 port=1 src_path_bits=0 dgid="+gid+" sgid_index=3 traffic_class=106) on mlx5_2 failed: "+answer)
}

func retries(request string) string {
	const fatal = "[n1:4410 :0:4410] ib_mlx5_log.c:171  "
	return fatal + "Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 vend 0x81 hw_synd 0/0)\n" + fatal + request + "\n"
}

const (
	ncclWarn      = "n1:146600:146782 [5] transport/net_ib.cc:2244 NCCL WARN "
	mooncakeError = "E0603 20:16:59.104586 27322 worker_pool.cpp:271] "
	otherID       = "sysv/memory - different host id local 3184470926153307741 vs 7720518843092216055"
	abort         = "[n1:44:0:44]      wireup.c:1384 "
	backtrace     = "\n==== backtrace (tid:     44) ====\n"
	tableHead     = "[1772040131.352113] [n1:412  :0]   "
)

var chosen = ucxLine("INFO", "ctx inter-node cfg#1 tag(rc_mlx5/mlx5_0:1)")

// An example is a log and its [outcome].
type example struct{ log, want string }

var messages = slices.Concat(verbsMessages, programMessages)

var verbsMessages = []example{
	{rc("link layers differ IB (local) vs RoCE (remote)"), "unreachable link-layer-mismatch"},
	{rc("different subnet prefix 0xfe80/0xfec0 and FLID is disabled"), "unreachable subnet-mismatch"},
	{rc("local pkey 0x8001 differs from remote pkey 0x8002"), "unreachable pkey-mismatch"},
	{rc("both local and remote pkeys (0x1, 0x1) have partial membership"), "unreachable pkey-both-limited"},
	{rc("both local and remote pkeys (0x1, 0x2) have partial membership"), "unreachable pkey-mismatch"},
	{rc("different RoCE versions detected. local RoCE v2 (gid=::1) remote RoCE v1 (gid=::2)"), "unreachable roce-version-mismatch"},
	{rc("different IP versions, local IPv4 vs remote IPv6\n"), "unreachable address-family-mismatch"},
	{rc("remote address 10.2.0.2:0 is not routable neither by interface eth0"), "unreachable no-route @10.2.0.2"},
	{rc("no route to 10.2.0.2:0 from ens1 (idx 4), lo (idx 1), or local route"), "unreachable no-route @10.2.0.2"},
	{rc("IP addresses do not match with a 24-bit prefix. local IP is 10.1.0.1:0, remote IP is 10.2.0.2:0"), "unreachable ip-subnet-mismatch @10.2.0.2"},
	{rc("not available"), "unreachable transport-not-available"},
	{rc("Destination is unreachable") + ucxLine("DIAG", "destination is unreachable [unreachable IB device address]"), "unreachable missing-facts"},
	{rc("Destination is unreachable") + ucxLine("DIAG", "destination is unreachable [no route to 10.2.0.2:4511]"), "unreachable no-route missing-facts @10.2.0.2"},
	{rc("the moon is in the wrong phase"), "unreachable missing-facts"},
	{refused("tcp/eth0 - no route to 10.2.0.2:4511, tcp/lo - local loopback remote non-loopback"), "unreachable no-route @10.2.0.2"},
	{refused(otherID), "unreachable different-host transport-not-available?"},
	{refused("sysv/memory - different host id local 5 vs 9223372036854775813"), "unreachable namespace-mismatch"},
	{refused("cma/memory - pid_ns local 4026532500 remote 4026531836"), "unreachable namespace-mismatch"},
	{refused(strings.Repeat(otherID+", ", 4)[:300]), "unreachable missing-facts"},
	{refused(strings.Repeat("posix/memory - Destination is unreachable, ", 6)[:252]), "unreachable missing-facts"},
	{refused("posix/memory - no peer failure handler, self/memory - no peer failure handler"), "unreachable transport-not-available"},
	{ucxLine("ERROR", "no auxiliary transport to n2:5120: Unsupported operation"), "unreachable transport-not-available @n2"},
	{ucxLine("DEBUG", "no keepalive transport to n2:5120: rc_mlx5/mlx5_0:1 - not available"), "unknown missing-facts?"},

	{ucxLine("WARN", "network device 'mlx5_9:1' is not available, please use one or more of: 'eth0'(tcp)"), "unknown device-not-found? missing-facts?"},
	{ucxLine("WARN", "network devices 'a:1','b:1' are not available, please use one or more of: 'c:1'(ib)") + refused("self/memory - no am bcopy"), "unreachable device-not-found transport-not-available"},
	{ucxLine("WARN", "network device 'x' is not available, please use one or more of: 'c:1'(ib)") + rc("local IB remote RoCE"), "unreachable link-layer-mismatch device-not-found?"},
	{ucxLine("WARN", "transport 'gdr_copy' is not available, please use one or more of: tcp") + rc("Destination is unreachable"), "unreachable missing-facts transport-not-available?"},
	{ucxLine("DIAG", "invalid gid[3] on mlx5_0:1") + ucxLine("INFO", "ctx inter-node cfg#1 tag(tcp/eth0)"), "reachable gid-index-invalid tcp-fallback"},
	{ucxLine("DIAG", "Invalid gid[0] on mlx5_0:1"), "unknown no-usable-gid? missing-facts?"},
	{"$ mpirun -x UCX_IB_GID_INDEX=0 a.out\n" + ucxLine("DIAG", "invalid gid[0] on mlx5_0:1"), "unknown gid-index-invalid? missing-facts?"},
	{ucxLine("ERROR", "there is no valid pkey to use on mlx5_0:1/IB"), "unreachable pkey-mismatch"},
	{ucxLine("DIAG", "GDAKI not supported, please load Nvidia peermem driver") + ucxLine("ERROR", "lane not found for element 0"), "unreachable gda-not-ready transport-not-available"},

	{addressHandle("::ffff:10.9.1.7", "Network is unreachable"), "unreachable no-route @10.9.1.7"},
	{addressHandle("::ffff:10.9.1.7", "No such device"), "unreachable missing-facts namespace-mismatch? @10.9.1.7"},
	{addressHandle("fe80::1", "Connection timed out"), "unreachable missing-facts link-local-gid? @fe80::1"},
	{ucxLine("ERROR", "error modifying QP to RTR: Network is unreachable"), "unreachable no-route"},
	{retries("RC QP 0x1a wqe[0]: SEND --e [inl len 26] [rqpn 0x2b dlid=12 sl=0 port=1 src_path_bits=0]"), "unreachable missing-facts @LID 12"},
	{retries("DCI QP 0x1a wqe[40211]: SEND s-e [rqpn 0x2b rlid 7]"), "reachable missing-facts @LID 7"},
	{retries("DCI QP 0x1a wqe[0]: SEND s-e [rqpn 0x2b rmac 02:00:00:00:00:01 sgix 3 dgid ::ffff:10.0.0.2 tc 106]"), "unreachable missing-facts @10.0.0.2"},
	{retries(""), "unreachable missing-facts"},
	{"[n1:44:0:44] ud_ep.c:278  Fatal: UD endpoint 0x1 to <no debug data>: unhandled timeout error\n", "unreachable missing-facts"},
	{ucxLine("INFO", "ep_cfg[1]: tag(rc_mlx5/mlx5_0:1);") + ucxLine("ERROR", "Remote access on mlx5_0:1/IB (synd 0x13 vend 0x88 hw_synd 0/0)"), "reachable completion-error"},
	{ucxLine("ERROR", "send completion with error: transport retry counter exceeded [qpn 0x1 wrid 0x2 vendor_err 0x0]"), "unreachable missing-facts"},
	{ucxLine("ERROR", "connect(fd=71, dest_addr=172.17.0.1:4512) failed: Connection refused"), "unreachable management-nic"},
	{ucxLine("ERROR", "connect(fd=71, dest_addr=10.0.0.2:4512) failed: Connection refused"), "unreachable missing-facts @10.0.0.2"},
	{ucxLine("ERROR", "open(file_name=/proc/81/fd/41 flags=0x0) failed: Permission denied"), "unreachable namespace-mismatch"},
	{"[n1:44:0:44] cma_ep.c:81  process_vm_readv(pid=81 {0x1,2}-->{0x3,2}) returned -1: Operation not permitted\n", "unreachable namespace-mismatch"},
	{ucxLine("ERROR", "ibv_reg_mr(address=0x1, length=2, access=0xf) failed: Cannot allocate memory"), "unknown registration-failed"},
	{"[n1:08841] pml_ucx.c:424  Error: ucp_ep_create(proc=1) failed: Destination is unreachable\n", "unreachable missing-facts"},
	{ucxLine("ERROR", "the flux capacitor is empty"), "unknown unexplained-error?"},
	{chosen + ucxLine("ERROR", "rdma_resolve_addr(dst=10.1.0.12:13337) failed: No such device"), "unreachable device-not-found @10.1.0.12"},
	{chosen + "agent.cpp:12] NIXL_ERR_BACKEND\n", "unknown unexplained-error?"},
	{chosen + ucxLine("ERROR", "failed to unpack address, invalid bandwidth 0.00"), "unreachable malformed-address"},
	{chosen + ucxLine("ERROR", "ep 0x7f: no remote ep address for lane[1]->remote_lane[1]"), "unreachable missing-facts"},
	{chosen + ucxLine("ERROR", "old: am_lane 0") + abort + "Fatal: endpoint reconfiguration not supported yet\n", "unreachable missing-facts"},
	{chosen + abort + "Fatal: the flux capacitor is empty" + backtrace, "unknown unexplained-error"},
	{chosen + abort + "Assertion `ep != NULL' failed" + backtrace, "unknown unexplained-error"},
	{ucxLine("FATAL", "the flux capacitor is empty"), "unknown unexplained-error"},
	{chosen + "Fatal: no checkpoint\napp: app.c:12: main: Assertion `n' failed." + backtrace, "unknown unexplained-error?"},

	{ucxLine("INFO", "ctx inter-node cfg#1 tag(rc_mlx5/mlx5_0:1 tcp/eth0)  ka(tcp/eth0)"), "reachable"},
	{ucxLine("INFO", "ctx inter-node cfg#1 am(tcp/eth0)  ka(ud_mlx5/mlx5_0:1)"), "reachable tcp-fallback"},
	{ucxLine("INFO", "UCX_* env variable: UCX_TLS=tcp,self") + ucxLine("INFO", "ctx inter-node cfg#1 tag(tcp/eth0)"), "reachable tcp-fallback?"},
	{ucxLine("INFO", "ctx intra-node cfg#1 tag(tcp/eth0)"), "reachable"},
	{ucxLine("INFO", "ctx self cfg#0 tag(self/memory tcp/eth0)"), "unknown missing-facts?"},
	{ucxLine("INFO", "ctx inter-node cfg#1 am(rc_mlx5/mlx5_0:1)  device(rc_gda/cuda0-mlx5_0:1)"), "reachable gda-unchecked?"},
	{ucxLine("INFO", "ep_cfg[1]: tag(tcp/eth0); rma(tcp/eth0);"), "reachable tcp-fallback?"},
	{ucxLine("DEBUG", "ep 0x1: lane[0]:  8:rc_mlx5/mlx5_0:1.0 md[4] -> md[4]/ib/sysdev[255] rma_bw#0 am"), "reachable"},
	{tableHead + "| ctx inter-node cfg#1 |\n" + tableHead + "| Range | Description | Config |\n" + tableHead + "| 8K..inf | zero-copy | tcp/eth0 |\n", "reachable tcp-fallback"},
	{tableHead + "| ctx inter-node cfg#1 | put |\n" + tableHead + "| 0..inf | zero-copy | 50% on rc_mlx5/mlx5_0:1 and 50% on tcp/eth0 |\n", "reachable"},
	{tableHead + "| ctx intra-node cfg#1 | put |\n" + tableHead + "| 0..inf | zero-copy | tcp/eth0 |\n", "reachable"},

	{ncclWarn + "NET/IB: Got completion from peer 10.4.0.2<50854> with status=12 opcode=1 len=0 vendor err 129 (Send) localGid ::ffff:10.1.0.1 remoteGids::ffff:10.1.0.2 hca mlx5_9\n", "unreachable missing-facts @10.1.0.2"},
	{ncclWarn + "NET/IB: Got completion from peer 10.4.0.2<50854> with status=IBV_WC_RETRY_EXC_ERR(12) opcode=IBV_WC_SEND(0) hca mlx5_0\n", "unreachable missing-facts @10.4.0.2"},
	{ncclWarn + "NET/IB : Got completion from peer n2<50854> with error 4, opcode 0, len 0, vendor err 81\n", "reachable completion-error @n2"},
	{ncclWarn + "NET/IB: Got completion from peer 10.4.0.2<50854> with status=5 opcode=1 len=0 vendor err 249\n", "unknown missing-facts?"},
	{ncclWarn + "Call to ibv_modify_qp failed with error Network is unreachable\n", "unreachable no-route"},
	{ncclWarn + "Call to ibv_modify_qp failed with 110 Connection timed out, on dev mlx5_0:1, curr state INIT, next state RTR, local GID index 3, local GID ::ffff:10.1.0.1, remote GID ::ffff:10.2.0.2\n", "unreachable missing-facts @10.2.0.2"},
	{"n1:1:2 [0] NCCL INFO NET/IB : No device found.\nn1:1:2 [0] NCCL INFO Channel 00/0 : 0[0] -> 8[0] [send] via NET/Socket/0\n", "reachable device-not-found tcp-fallback"},
	{"src/modules/transport/ibrc/ibrc.cpp:417: non-zero status: 101 ibv_modify_qp failed\n", "unreachable no-route"},
	{"src/modules/transport/ibrc/ibrc.cpp:1021: non-zero status: 12 ibv_poll_cq failed, status: 12\n", "unreachable missing-facts"},
	{mooncakeError + "[Handshake] Failed to modify QP to RTR, check mtu, gid, peer lid, peer qp num: Connection timed out [110]\n", "unreachable missing-facts"},
	{mooncakeError + "Worker: Process failed for slice (opcode: 1, local_nic: mlx5_7, peer_nic: 10.9.8.13:15729@mlx5_0, retry_cnt: 0): transport retry counter exceeded\n", "unreachable missing-facts @10.9.8.13"},

	{refused("self/memory - no am bcopy, rc_mlx5/mlx5_0:1 - no rou"), "unreachable missing-facts"},
	{retries("DCI QP 0x1a wqe[6168]: SEND s-e [rqpn 0x2b rlid 7]")[1:], "reachable missing-facts @LID 7"},
	{ucxLine("ERROR", "mlx5dv_devx_obj_modify(503) failed, syndrome 0x1fad3: Remote I/O error"), "unreachable missing-facts"},
	{ucxLine("ERROR", "mlx5dv_devx_obj_modify(2INIT_QP) failed, syndrome 503: Remote I/O error"), "unreachable missing-facts"},
	{ucxLine("ERROR", "send completion[0] with error on rdmap0s6/0x55: remote operation error, vendor_err 0x1"), "reachable completion-error"},
	{ucxLine("WARN", "IB Async event on mlx5_0: port error on port 1"), "unknown port-down? missing-facts?"},
	{ucxLine("ERROR", "mlx5_0: ibv_create_cq() failed: Cannot allocate memory"), "unknown registration-failed? missing-facts?"},
	{ucxLine("ERROR", "iface=0x1: failed to create UD QP TX wr:256 sge:6: Cannot allocate memory") + "[n1:08841] pml_ucx.c:309  Error: Failed to create UCP worker\n", "unreachable registration-failed missing-facts"},
	{ucxLine("DEBUG", "ibv_create_qp() failed: Cannot allocate memory"), "unknown missing-facts?"},
	{ucxLine("ERROR", "ibv_open_device(mlx5_0) failed: Permission denied") + refused("self/memory - no am bcopy"), "unreachable device-not-found transport-not-available"},
	{ucxLine("ERROR", "tcp_ep 0x1: reached maximum number of connection retries (25)"), "unreachable missing-facts"},
	{ucxLine("DIAG", "[cep 0x1] got error event RDMA_CM_EVENT_ADDR_ERROR, event status No such device (-19)") + ucxLine("INFO", "ctx inter-node cfg#1 tag(rc_mlx5/mlx5_0:1)"), "reachable missing-facts?"},
	{ucxLine("DIAG", "client ep 0x1 connect to 10.0.0.2:1337 failed: device eth0 is not enabled, enable it in UCX_NET_DEVICES") + ucxLine("DIAG", "client ep 0x1 failed to connect to 10.0.0.2:1337 using rdmacm,tcp cms"), "unreachable device-not-found missing-facts @10.0.0.2"},
	{ncclWarn + "Call to ibv_create_qp failed\n", "unreachable missing-facts"},
	{ncclWarn + "Call to ibv_create_cq failed with error Cannot allocate memory\n", "unreachable registration-failed"},
	{ncclWarn + "socketStartConnect: Connect to 172.17.0.1<4411> failed : Software caused connection abort\n", "unreachable management-nic"},
	{ncclWarn + "socketPollConnect: connect to 10.0.0.2<4411> returned No route to host, exceeded error retry count after 35 attempts\n", "unreachable missing-facts @10.0.0.2"},
	{ncclWarn + "NET/IB : Remote IB device is incompatible with the local [0]mlx5_0:1/RoCE. Try selecting NICs of only one link type using NCCL_IB_HCA\n", "unreachable link-layer-mismatch"},
	{"n1:1:2 [0] NCCL INFO NCCL_IB_DISABLE set by environment to 1.\nn1:1:2 [0] NCCL INFO Channel 00/0 : 0[0] -> 8[0] [send] via NET/Socket/0\n", "reachable tcp-fallback?"},
	{"ibgda.cpp:2234: NULL value Unable to create ah.\n", "unreachable missing-facts"},
	{"ibgda.cpp:1569: non-zero status: 121 Error in mlx5dv_devx_obj_modify for INIT2RTR_QP with syndrome 1ffea3\n", "unreachable missing-facts"},
	{"transport.cpp:nvshmemi_transport_init:275: init failed for transport: IBGDA\n", "unknown gda-not-ready? missing-facts?"},
	{mooncakeError + "No suitable GID found on mlx5_1/\n" + mooncakeError + "RdmaTransport: No available RNIC\n", "unreachable no-usable-gid device-not-found"},
	{mooncakeError + "Failed to register memory 0x7f00: Bad address [14]\n", "unknown registration-failed"},
	{mooncakeError + "Failed to create QP: Cannot allocate memory [12]\n", "unreachable registration-failed"},
}

// explainRaw searches a text as if it came after the part of a log that is tidied.
func explainRaw(text string) *Report { return readRaw(text).Report() }

func readRaw(text string) *Log {
	log := &Log{chunk: text}
	log.search(signs())
	log.settleTimeouts(0)
	return log
}

func TestEveryMessage(t *testing.T) {
	for _, m := range messages {
		assert.Equal(t, m.want, outcome(explain(t, m.log)), m.log)
		for shift := range stride {
			assert.Equal(t, m.want, outcome(explainRaw(strings.Repeat("\n", shift)+m.log)), m.log)
		}
	}
}

func prefixed(prefix string) func(string) string {
	return func(text string) string {
		return prefix + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+prefix) + "\n"
	}
}

func TestDamageChangesNothing(t *testing.T) {
	damages := map[string]func(string) string{
		"srun": prefixed(" 12: "), "mpirun": prefixed("Tue Mar  5 10:01:02 2024[1,0]<stdout>:"), "quoted": prefixed("> "),
		"ray": prefixed("\x1b[36m(Worker pid=4411)\x1b[0m "), "kubectl": prefixed("2025-03-05T10:01:02.123456789Z "),
		"entities": html.EscapeString, "CRLF": strings.NewReplacer("\n", "\r\n").Replace,
		"CR":              strings.NewReplacer("\r\n", "\r", "\n", "\r").Replace,
		"no-break spaces": strings.NewReplacer(" ", "\u00a0").Replace, "one space": strings.NewReplacer("  ", " ").Replace,
		"grep's colours": strings.NewReplacer("failed", "\x1b[01;31m\x1b[Kfailed\x1b[m\x1b[K", "transport", "\x1b[31mtransport\x1b[m").Replace,
		"UTF-16": func(text string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return encoded
		},
		"gzip": func(text string) string { return gzipped(t, text) },
	}
	names, err := filepath.Glob("../../../testdata/cases/*/log.txt")
	require.NoError(t, err)
	all := ""
	for _, m := range messages {
		all += m.log
	}
	logs := []string{all}
	for _, name := range names {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		logs = append(logs, string(text))
	}
	for _, log := range logs {
		want := explain(t, log)
		for name, damage := range damages {
			assert.Equal(t, want, explain(t, damage(log)), name)
		}
	}
}

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func TestRepeatsFoldAcrossChunks(t *testing.T) {
	var log strings.Builder
	log.WriteString(strings.Repeat("step 1 loss 0.5\r", maxLine/8) + "\n")
	for rank := range 8000 {
		peer := "dlid=12"
		if rank%4 == 0 {
			peer = fmt.Sprint("dlid=", 100+rank)
		}
		log.WriteString(strings.ReplaceAll(retries("RC QP 0x1a wqe[0]: SEND [rqpn 0x2b "+peer+" sl=0]"), "n1", fmt.Sprintf("gpu%03d", rank/8)))
	}
	var read Log
	require.NoError(t, read.Read("", strings.NewReader(log.String())))
	report := read.Report()
	require.Len(t, report.Findings, 2)
	assert.Equal(t, "gpu[000-999]", report.Findings[0].Subject)
	assert.Len(t, report.Findings[0].Devices, 1000)
	assert.Equal(t, []int{2, 8000}, []int{read.causes[0].line, read.causes[0].count})
	assert.Equal(t, "LID 12", report.Findings[1].Subject)
	assert.Equal(t, 6000, report.Peers[0].Errors)
	assert.Equal(t, 16001, report.Lines)
}

// Each length of the padding moves the cuts to other lines, and so between the lines of each message.
func TestPartsGiveTheSameReport(t *testing.T) {
	var text strings.Builder
	for i, m := range messages {
		text.WriteString(strings.ReplaceAll(m.log, "n1:", fmt.Sprintf("n%d:", i%7)))
	}
	table := tableHead + "| ctx inter-node cfg#1 |\n" + tableHead + "| 8K..inf | zero-copy | tcp/eth0 |\n"
	for _, log := range []string{text.String(), strings.Repeat(retries("RC QP 0x1a wqe[700]: SEND [dlid=12 sl=0]")+table, 4)} {
		for padding := 0; padding < 1200; padding += 100 {
			padded := log + strings.Repeat("\n", padding)
			var parts Log
			require.NoError(t, parts.readParts(io.NewSectionReader(strings.NewReader(padded), 0, int64(len(padded))), maxParts))
			require.Equal(t, explain(t, padded), parts.Report(), padding)
		}
	}
}

func TestWhoPrintedIt(t *testing.T) {
	const failed = "Failed to modify QP to RTR\n"
	for log, want := range map[string]string{
		"[1,0]<stdout>:" + ncclWarn + failed:                    "n1",
		"[2026-01-02 03:04:05] " + ncclWarn + failed:            "n1",
		"[pod/decode-0/main] " + mooncakeError + failed:         "decode-0",
		"(Worker pid=1, ip=10.0.0.7) " + mooncakeError + failed: "10.0.0.7",
		"gpu7: " + mooncakeError + failed:                       "gpu7",
		btlError + failed:                                       "n1",
		"Dec 29 20:58:01 gpu7 kernel: " + driver + ": poll_health:825:(pid 0): Fatal error 1 detected\n": "gpu7 0000:18:00.0",
		"nixl_cu12._bindings.nixlBackendError: NIXL_ERR_BACKEND\n":                                       "log",
		"Error: " + failed: "log",
		strings.TrimSpace(rc("local IB")) + strings.Replace(rc("local IB"), "n1", "n2", 1): "n[1-2]",
	} {
		assert.Equal(t, want, explainRaw(log).Findings[0].Subject, log)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	var text strings.Builder
	for i := range maxPeers + 10 {
		fmt.Fprintf(&text, "[n%d:1] completion from peer p%d<1> with status=%d\n", i, i, i+13)
	}
	log := Log{chunk: text.String()}
	log.search(signs())
	assert.Len(t, log.hosts.list, maxHosts)
	assert.Len(t, log.blames, maxPeers)
	require.Len(t, log.causes, maxCauses+1)
	assert.Equal(t, maxPeers+10-maxCauses, log.causes[maxCauses].count)
}

func TestUnreadableLogs(t *testing.T) {
	packed := gzipped(t, strings.Repeat(rc("local IB"), 100))
	for want, r := range map[string]io.Reader{
		"cut short": strings.NewReader(packed[:len(packed)-9]),
		"core dump": strings.NewReader("\x7fELF\x00"),
		"timeout":   iotest.ErrReader(iotest.ErrTimeout),
	} {
		assert.ErrorContains(t, new(Log).Read("", r), want)
	}
}

func FuzzRead(f *testing.F) {
	for _, m := range messages {
		f.Add(m.log)
	}
	f.Add(rc("local IB \x1b]0;title\a\x1b[2J\u202e\x9b\b"))
	f.Fuzz(func(t *testing.T, text string) {
		reports := []*Report{explainRaw(text)}
		if log := new(Log); log.Read("", strings.NewReader(text)) == nil {
			reports = append(reports, log.Report())
		}
		for _, r := range reports {
			printed := []string{r.Summary}
			for _, f := range r.Findings {
				printed = append(printed, f.Subject, f.Message, f.Fix)
			}
			for _, p := range r.Peers {
				printed = slices.Concat(printed, p.Addresses, p.Ports, p.From)
			}
			all := strings.Join(printed, "\n")
			require.Equal(t, term.Safe(all), all, "a control character got through")
		}
	})
}
