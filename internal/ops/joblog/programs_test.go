package joblog

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func ncclInfo(host string, texts ...string) string {
	return host + ":1:2 [0] NCCL INFO " + strings.Join(texts, "\n"+host+":1:2 [0] NCCL INFO ") + "\n"
}

const (
	direct   = "Channel 00/0 : 8[0] -> 0[0] [receive] via NET/IB/0/GDRDMA"
	staged   = "Channel 00/0 : 8[0] -> 0[0] [receive] via NET/IB/0"
	sockets  = "Channel 00/0 : 8[0] -> 0[0] [receive] via NET/Socket/0"
	rings    = "Connected all rings"
	complete = "comm 0x1 rank 0 nranks 16 cudaDev 0 - Init COMPLETE"

	watchdog     = "[rank3]:[E1229 21:00:01.123 ProcessGroupNCCL.cpp:616] [Rank 3] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7) ran for 600032 milliseconds\n"
	nvshmemError = "/src/modules/transport/ibrc/ibrc.cpp:1433: non-zero status: 7 "
	nixlError    = "E0921 14:13:20.130600    8100 nixl_agent.cpp:537] "
	btlError     = "[n1][[1201,1],2][btl_tcp_endpoint.c:800:mca_btl_tcp_endpoint_complete_connect] "
	efaWarning   = "libfabric:41:1790000000::efa:mr:efa_mr_reg_impl():850<warn> "
	driver       = "[ 812.100200] mlx5_core 0000:18:00.0"
	results      = " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n"
)

var ncclUp = ncclInfo("n1", direct, rings)

var programMessages = []example{
	// Silent slowness.
	{ncclUp, "reachable"},
	{ncclInfo("n1", staged, rings), "reachable no-gpudirect?"},
	{ncclInfo("n1", "NET/IB : GPU Direct RDMA Disabled for HCA 0 'mlx5_0'", direct, rings), "reachable"},
	{ncclInfo("n1", "Ring 00 : 0 -> 8 [send] via NET/IB/0", rings), "reachable"},
	{ncclUp + ncclInfo("n2", staged, rings), "reachable no-gpudirect?"},
	{ncclInfo("n1", "Failed to open libibverbs.so[.1]", sockets), "reachable verbs-library-missing tcp-fallback"},
	{ncclInfo("n1", "Failed to open libibverbs.so[.1]", "Using network Socket", "Channel 00/0 : 0[0] -> 1[1] via P2P/IPC", rings), "reachable"},
	{ncclInfo("n1", "Using network Socket") + ncclInfo("n2", "Using network Socket"), "unknown tcp-fallback? missing-facts?"},
	{ncclInfo("n1", "NET/OFI Selected provider is tcp, fabric is 10.0.0.0/16 (found 1 nics)", rings), "reachable tcp-fallback"},
	{tableHead + "| ctx inter-node cfg#1 | put from host memory |\n" + tableHead + "| 0..inf | software emulation | srd/rdmap0s6:1 |\n", "reachable emulated-rma?"},
	{tableHead + "| ctx intra-node cfg#1 | put from host memory |\n" + tableHead + "| 0..inf | software emulation | sysv/memory |\n", "reachable"},
	{tableHead + "| ctx intra-node cfg#1 |\n" + tableHead + "| remote memory read by ucp_get* into cuda/GPU0 |\n" + tableHead + "| 1..inf | software emulation | tcp/eth0 |\n", "reachable emulated-rma?"},
	{tableHead + "| ctx inter-node cfg#1 | tagged message from cuda/GPU0 |\n" + tableHead + "| 8K..inf | (?) rendezvous cuda_copy, frag host | rc_mlx5/mlx5_0:1 |\n", "reachable no-gpudirect?"},
	{ucxLine("WARN", "transports 'cuda_copy','gdr_copy' are not available, please use one or more of: tcp") + chosen, "reachable no-gpu-transport?"},
	{ncclWarn + "Error while creating shared memory segment /dev/shm/nccl-Ab12 (size 9637888), error: No space left on device (28)\n", "unknown shared-memory-full"},
	{ncclWarn + "Error while attaching to shared memory segment /dev/shm/nccl-Ab12 (size 9637888), error: No such file or directory (2)\n", "unknown namespace-mismatch"},

	// What counts as a connection.
	{ncclInfo("n1", complete), "unknown missing-facts?"},
	{ncclInfo("n1", complete, direct), "unknown missing-facts?"},
	{ncclInfo("n1", direct, complete), "reachable"},
	{results + " 65536      5000             92.50              92.48  		   0.176\n", "reachable"},
	{results + " 65536      0             0.00              0.00  		   0.000\n", "unknown missing-facts?"},
	{results, "unknown missing-facts?"},

	// No all-clear beside a failure.
	{ncclUp + nvshmemError + "ep_connect failed\n", "unreachable missing-facts"},
	{ncclUp + nvshmemError + "the flux capacitor is empty\n", "unknown unexplained-error?"},
	{ncclUp + "transport.cpp:nvshmemi_transport_init:275: init failed for transport: IBGDA\n", "unknown gda-not-ready?"},
	{ncclUp + mooncakeError + "Failed to register memory 0x7f00: Bad address [14]\n", "unknown registration-failed"},
	{ncclUp + watchdog, "unknown missing-facts"},
	{ncclUp + "fluxlib: could not reach peer 3\n", "unknown unexplained-error?"},
	{ncclUp + "E0603 20:16:59.104586 27322 flux.cc:271] Failed to charge the capacitor\n", "unknown unexplained-error?"},
	{ncclUp + "Traceback (most recent call last):\nKeyError: 'flux'\n", "unknown unexplained-error?"},
	{ncclUp + "srun: error: n2: task 9: Segmentation fault\n", "unknown unexplained-error?"},
	{ncclUp + ncclWarn + "NET/IB: Got completion from peer 10.4.0.2<50854> with status=5 opcode=1\n", "unknown missing-facts?"},
	{"torch.OutOfMemoryError: no room\n" + ncclWarn + "socketProgress: Connection closed by remote peer n2<4411>\n", "unknown missing-facts unexplained-error? @n2"},
	{ncclWarn + "Net : Connect to 10.0.0.2<4411> failed : Connection refused\nRuntimeError: NCCL error in: x.cpp:12, unhandled system error\nsrun: error: n1: task 0\n", "unreachable missing-facts @10.0.0.2"},

	{ncclUp + "rank 0 failed to reach its peer; set NCCL_DEBUG=INFO for more\n", "unknown unexplained-error?"},
	{ncclUp + "/usr/lib/debug/flux.so: transfer failed\n", "unknown unexplained-error?"},

	// A warning is no cause unless it fits the failure, and common words are not perftest's.
	{ncclInfo("n1", "NET/IB : No device found.") + "ncclSystemError: System call failed.\n", "unknown device-not-found? unexplained-error?"},
	{ncclWarn + "NET/IB : mlx5_2:1 Got async event : port error\n" + ncclWarn + "Got completion from peer n2<1> with status=12 hca mlx5_5\n", "unreachable missing-facts port-down? @n2"},
	{"libibverbs: Warning: couldn't load driver 'libmana-rdmav34.so'\n" + rc("Destination is unreachable"), "unreachable missing-facts verbs-library-missing?"},
	{"libibverbs: Warning: couldn't load driver 'libmlx5-rdmav34.so'\n" + refused("self/memory - no am bcopy"), "unreachable verbs-library-missing transport-not-available"},
	{"curl: (7) Failed to reach example.org port 443 after 0 ms: Couldn't connect to server\n", "unknown unexplained-error?"},
	{ncclUp + "[10:00:01 INFO] Failed to bind socket, trying the next port\n", "reachable"},
	{" Couldn't connect to 10.0.0.2:18515\nUnable to open file descriptor for socket connection\n", "unreachable missing-facts @10.0.0.2"},

	// What healthy jobs print.
	{ncclInfo("n1", "NET/Plugin: Could not find: libnccl-net.so.", "TUNER/Plugin: Failed to find ncclTunerPlugin_v2, using internal tuner instead.",
		"Call to ibv_modify_qp failed with 110 Connection timed out, retrying 1/34 after 100 msec of sleep") + ncclUp, "reachable"},
	{ncclUp + "[W1229 21:00:01.123 socket.cpp:697] [c10d] The client socket has failed to connect to [n1]:29500 (errno: 97 - Address family not supported by protocol).\n", "reachable"},
	{ncclUp + "step 9 | network test error: 0.021 | transfers failed: 0 | 0 failed\nFailed to import apex, falling back\nUserWarning: cannot connect to the tracker\n", "reachable"},
	{ncclUp + ncclWarn + "NET/IB : mlx5_2:1 Got async event : port active\n", "reachable"},
	{chosen + "libibverbs: Warning: couldn't load driver 'libvmw_pvrdma-rdmav34.so': cannot open shared object file: No such file or directory\n", "reachable"},
	{chosen + "libfabric:41:1790000000::core:core:cuda_gdrcopy_hmem_init():191<warn> gdrcopy_dl_hmem_init failed!\n", "reachable"},
	{driver + " eth2: Link down\n" + driver + " eth2: Link up\n", "unknown missing-facts?"},

	{ncclUp + ncclWarn + "Missing \"amd_iommu=on\" from kernel command line which can lead to system instablity or hang!\n", "reachable"},

	// Lines that are torn, that only follow from another, or that come from a library's callers.
	{nvshmemError + "\nUnable to create ah.\n", "unreachable missing-facts"},
	{nvshmemError + nvshmemError + "\n", "unknown unexplained-error?"},
	{mooncakeError + "Process failed for slice (local_nic: mlx5_1, peer_nic: 10.0.0.2:4512@mlx5_1): transport retry counter exceeded\n" + mooncakeError + "Context is not active: mlx5_1\n", "unreachable missing-facts @10.0.0.2"},
	{ncclWarn + "[Proxy Service 1] Failed to execute operation Connect from rank 2, retcode 3\n", "unknown missing-facts"},
	{ncclUp + "DeepEP dispatch forwarder timeout, channel: 1, RDMA: 0\n", "unknown missing-facts"},
	{"MPIDI_OFI_mpi_init_hook(900): OFI addrinfo() failed (ofi_init.c:900:MPIDI_OFI_mpi_init_hook:No data available)\n", "unknown transport-not-available? missing-facts?"},
	{chosen + ucxLine("DIAG", "failed to register address 0x10 (host) length 64 on md[4]=mlx5_1: Input/output error (md supports: host)"), "reachable registration-failed?"},
	{ucxLine("ERROR", "failed to register address 0x10 (cuda) length 64 on md[4]=mlx5_1: Input/output error (md supports: host)"), "unknown no-gpudirect registration-failed"},
	{chosen + ucxLine("ERROR", "tcp_ep 0x10 (state=CONNECTED): recv(71) failed: Input/output error"), "unknown missing-facts"},
	{ncclWarn + "NET/OFI Request 0x1 completed with error. RC: 20. Error: unknown error.\n", "unknown completion-error"},
	{"[ 812.100200] mlx5_1/1: QP 77 error: remote access error (0x13 0x88 0x0)\n", "reachable completion-error"},
	{ncclInfo("n2", "Bootstrap : Using eth0:10.4.0.2<0>") + ncclWarn + "Net : Connect to 10.4.0.2<4411> failed : No route to host\n", "unreachable missing-facts @n2"},

	// Each program's own failures.
	{ncclInfo("n1", "Using network IB") + ncclInfo("n2", "Using network Socket"), "unreachable transport-not-available"},
	{ncclInfo("n1", "NCCL_IB_GID_INDEX set by environment to 5.") + ncclWarn + "Call to ibv_modify_qp failed with error No data available\n", "unreachable gid-index-invalid"},
	{ncclWarn + "Call to ibv_modify_qp failed with 22 Invalid argument, on dev mlx5_0:1, curr state INIT, next state RTR, local GID index 1, local GID fe80::1, remote GID ::ffff:10.2.0.2\n", "unreachable address-family-mismatch @10.2.0.2"},
	{ncclUp + ncclWarn + "NET/IB : mlx5_2:1 Got async event : port error\n" + watchdog, "unknown port-down missing-facts"},
	{ncclWarn + "NET/IB : mlx5_2:1 async fatal event: local catastrophic error\n", "unknown adapter-fault"},
	{ncclWarn + "Bootstrap : no socket interface found\n", "unreachable device-not-found"},
	{ncclWarn + "Net : Socket creation failed : Too many open files\n", "unknown resource-exhausted"},
	{"ncclSystemError: System call failed.\nLast error:\nsocketStartConnect: Connect to 10.0.0.2<4411> failed : Network is unreachable\n", "unreachable no-route @10.0.0.2"},
	{"torch.distributed.DistNetworkError: The client socket has timed out after 600s while trying to connect to (n2, 29500).\n", "unreachable missing-facts @n2"},
	{nixlError + "makeConnection: no common backend to connect with 'decode'\n", "unknown transport-not-available"},
	{nvshmemError + "NVSHMEM_QP_DEPTH must be at least 128.\n", "unreachable init-fails"},
	{mooncakeError + "Configured GID index 9 out of range [0, 4) for mlx5_0\n", "unreachable gid-index-invalid"},
	{btlError + "connect() to 10.0.0.2 failed: No route to host (113)\n", "unreachable missing-facts @10.0.0.2"},
	{"WARNING: Open MPI failed to TCP connect to a peer MPI process.\n\n  Message:    connect() to 172.17.0.1:1024 failed\n", "unreachable management-nic"},
	{efaWarning + "Unable to register MR: Cannot allocate memory\n", "unknown registration-failed"},
	{ncclWarn + "NET/OFI Request 0x1 completed with error. RC: 103. Error: 15 (Unreachable remote - never received a response)\n", "unreachable missing-facts"},
	{ncclWarn + "NET/OFI Request 0x1 completed with error. RC: 103. Error: 4124 (Unresponsive receiver (connection previously established))\n", "reachable missing-facts"},
	{"cma event RDMA_CM_EVENT_ADDR_ERROR, error -19\nwaiting for addr/route resolution state 1\n", "unreachable missing-facts"},
	{"rdma_create_event_channel: No such device\n", "unreachable device-not-found"},
	{results + " Completion with error at client\n Failed status 12: wr_id 0 syndrom 0x81\nscnt=128, ccnt=0\n", "unreachable missing-facts"},
	{results + " Failed status-transport retry counter exceeded (12): wr_id 0 syndrom 0x81\n scnt=828, ccnt=700\n", "reachable missing-facts"},
	{" Port number 1 state is Down\n Couldn't set the link layer\n", "unreachable port-down"},
	{driver + ": poll_health:825:(pid 0): Fatal error 1 detected\n", "unknown adapter-fault"},
	{driver + " eth2: Link up\n" + driver + " eth2: Link down\n", "unknown port-down? missing-facts?"},
}

func TestPhrasesFitTheirIndex(t *testing.T) {
	for _, p := range programs {
		for _, m := range p.marks {
			assert.GreaterOrEqual(t, len(m.phrase), shortestPhrase, m.phrase)
		}
		for _, m := range p.lines {
			for _, phrase := range m.phrases {
				assert.GreaterOrEqual(t, len(phrase), shortestPhrase, phrase)
			}
		}
		for _, m := range slices.Concat(p.errors, sharedErrors(p)) {
			for _, phrase := range m.phrases {
				assert.GreaterOrEqual(t, len(phrase), pieceLength, phrase)
				assert.Equal(t, strings.ToLower(phrase), phrase)
			}
		}
	}
}

// Every phrase of a program is tried in one of its error lines, with each errno.
func TestAdviceNamesOnlyTheStackThatFailed(t *testing.T) {
	for p, header := range map[*program]string{
		nccl: ncclWarn, ofiPlugin: ncclWarn + "NET/OFI ", nvshmem: nvshmemError, mooncake: mooncakeError, openMPI: btlError,
		libfabric: efaWarning, perftest: "", ucx: strings.TrimSuffix(ucxLine("ERROR", ""), "\n"),
	} {
		messages := p.lines
		if header != "" {
			messages = slices.Concat(p.lines, p.errors, sharedErrors(p))
		}
		for _, m := range messages {
			for _, answer := range errnoTexts {
				text := header + m.phrases[0] + ": " + answer.text + "\n"
				log := Log{chunk: text}
				log.search(signs())
				j := log.judge()
				for _, w := range j.shown {
					f := j.finding(w)
					sentence, _, _ := strings.Cut(f.Message, "\n")
					require.NotContains(t, sentence+f.Fix, "{", text)
					for prefix, s := range map[string]*stack{"UCX_": ucxStack, "NCCL_": ncclStack, "NVSHMEM_": nvshmem.stack, "MC_": mooncake.stack} {
						if s != p.stack && w.stack() != anyStack {
							require.NotContains(t, f.Fix, prefix, text)
						}
					}
				}
			}
		}
	}
}

func TestTheErrnoChoosesTheAdvice(t *testing.T) {
	for _, c := range []struct{ line, advice, not string }{
		{"Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory", "Make ulimit -l", "expandable_segments"},
		{"Call to ibv_reg_mr_iova2 failed with error Bad address", "nvidia_peermem", "ulimit"},
		{"Call to ibv_reg_mr failed with errno 22", "max_mr_size", "ulimit"},
		{"Call to ibv_open_device failed with error Cannot allocate memory", "PF_LOG_BAR_SIZE", "/dev/infiniband"},
		{"Call to ibv_open_device failed with error Permission denied", "/dev/infiniband", "PF_LOG_BAR_SIZE"},
		{"Call to ibv_create_cq failed with error Too many open files", "ulimit -n", "ulimit -l"},
		{"Call to ibv_create_qp failed with error Invalid argument", "NCCL_IB_HCA", "ulimit"},
	} {
		fix := explainRaw(ncclWarn + c.line + "\n").Findings[0].Fix
		assert.Contains(t, fix, c.advice, c.line)
		assert.NotContains(t, fix, c.not, c.line)
	}
}

func TestNCCLSettingsComeFromTheLog(t *testing.T) {
	report := explainRaw(
		ncclInfo("n1", "NCCL_IB_HCA set to =mlx5_0:1,mlx5_1", "NCCL_IB_GID_INDEX set by environment to 3.", "NCCL_SOCKET_IFNAME set by environment to eth0") +
			ncclInfo("n2", "NCCL_IB_GID_INDEX set by environment to 3.", "NCCL_SOCKET_IFNAME set by environment to ens1"))
	assert.Equal(t, map[string]string{"NCCL_IB_HCA": "=mlx5_0:1,mlx5_1", "NCCL_IB_GID_INDEX": "3"}, report.Settings, "a setting that varies is not the job's")
}

func TestOnlyTheHostsThatDifferAreNamed(t *testing.T) {
	report := explainRaw(ncclUp + ncclInfo("n2", staged, rings) + ncclInfo("n3", staged, direct, rings))
	assert.Equal(t, "n2", report.Findings[0].Subject)
	assert.Equal(t, "connected, but on a slow path (no-gpudirect)", report.Summary)
}

func TestAProgressBarIsNotTheHeaderOfAnError(t *testing.T) {
	assert.Equal(t, "unknown unexplained-error?", outcome(explainRaw(ncclUp+"INFO 40%|####| 4/10\rfluxlib: could not reach peer 3\n")))
}
