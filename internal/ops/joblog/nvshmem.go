package joblog

import (
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
)

var nvshmem = &program{
	name: "NVSHMEM",
	stack: &stack{
		devices: "NVSHMEM_HCA_LIST", gidIndex: "NVSHMEM_IB_GID_INDEX", sockets: "NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME",
		rails: "peers on one rail, by NVSHMEM_HCA_PE_MAPPING", debug: "NVSHMEM_DEBUG=INFO", model: pair.Verbs,
	},
	marks: []mark{
		{phrase: ": non-zero status: ", isNumbered: true}, {phrase: ": error status: ", isNumbered: true}, {phrase: ": NULL value"},
		{phrase: "modules/transport/", until: " ", holds: beginsWithPlace}, {phrase: "src/host/transport/", until: " ", holds: beginsWithPlace},
		{phrase: "src/host/topo/", until: " ", holds: beginsWithPlace}, {phrase: "src/host/init/", until: " ", holds: beginsWithPlace},
	},
	lines: []message{
		on(means(noIBGDA), "failed for transport: IBGDA", "supports GPU-initiated communication is found", "not support all necessary atomic"),
		on(means(notForIBGDA), "is not enumerated as an mlx5 device", "is not supported (expected HCA"),
		on(means(transportSkipped), "init failed for remote transport"),
		on(means(kernelTimeout), "DeepEP timeout check failed", "timeout (dispatch CPU)", "CPU recv timeout"),
		on(means(kernelTimeout).with("DeepEP "), " timeout, channel: ", "DeepEP timeout for "),
		on(means(peerMemoryMissing), "neither nv_peer_mem", "cannot allocate buffer on the specified memory type"),
		on(means(ibgdaOnCPU), "cudaHostRegister with IoMemory failed", "ibgda_nic_mem_gpu_map failed", "with GPU as handler failed"),
		on(means(noVerbsLibrary), "Unable to dlopen libibverbs"),
		on(means(noDeviceFound), "no active IB device found", "not find user specified HCA"),
		on(means(noPathToPeer).with("Peer GPU"), "is not accessible, exiting"),
	},
	errors: []message{
		on((*Log).readStatusNumber, "poll_cq failed, status:"),
		on((*Log).readNVSHMEMPath, "ibv_modify_qp failed"),
		on(means(noPathToPeer), "building transport map", "initialize any transports", "no devices selected"),
		on(means(transportSkipped), "init failed for transport"),
		on(means(statusOnly), "connect failed", "connect eps", "setup connections", "ep_create", "create ep", "_handle failed", "ep handle failed", "cst setup", "can reach peer",
			"ibgda_create_", "dct share", "setup_gpu_state", "failed on rc", "failed on dc"),
		on(means(noBootstrap), "allgather of", "alltoall of", "barrier failed", "bootstrap"),
		on(means(queueBroke), "progress_send", "progress_recv", "refill_srq"),
		on(register.failed, "mem registration", "cannot register", "register buffer"),
		on(createQueue.failed, " creation failed", "mlx5dv ", "query_eqn", "_uar", "parent_domain"),
		on(means(noGID), "roce_get_version"),
		on(means(cannotQuery), "port_query", "get_device_name", "hca cap", "paths for pci", "endianness"),
		on(means(gpuCallFailed), "cudam", " copy err", " set err", "stream ", "cuctx", "warp size", "threads per block", "mpc count"),
		on(means(badSetting), "nvshmem_ibgda_", "_depth ", "ibgda_num_", "_map_by", "transport options", "nvshmem options"),
		on(means(notStarted), "exiting...", "detect topo failed", "initialization failed", "common init failed"),
		on(means(misused), "called before nvshmem init", "already selected", "incompatible version", "invalid device id"),
	},
}

var (
	noIBGDA = newKind(fabric.GDANotReady, suspect, "NVSHMEM could not start its IBGDA transport.",
		"It needs an mlx5 adapter, nvidia_peermem or dma-buf, and the NVIDIA driver option PeerMappingOverride=1. NVSHMEM_DEBUG=INFO says which it lacks.").explaining(noPort | noGPULane)
	ibgdaOnCPU = newKind(fabric.GDANotReady, remark, "The GPU may not ring the adapter's doorbell, so NVSHMEM's IBGDA needs the CPU to do it.",
		"Set the NVIDIA driver option PeerMappingOverride=1, or load gdrdrv for the CPU's way.")
	notForIBGDA   = newKind(fabric.GDANotReady, suspect, "NVSHMEM's IBGDA skips an adapter, since it works only with mlx5.", "Name mlx5 ports in NVSHMEM_HCA_LIST, or do without IBGDA.").explaining(noPort | noGPULane)
	kernelTimeout = newKind(fabric.MissingFacts, halt, "A kernel of DeepEP waited for data from other ranks until its time ran out. A rank may have ended, or the network may have dropped the data.",
		readEarlier+" On RoCE, DeepEP needs {gid} and NVSHMEM_IB_TRAFFIC_CLASS to fit the fabric. "+compareHosts).needing(noAnswer | noGPULane).as(echo)
	transportSkipped = newKind(fabric.TransportNotAvailable, suspect, "NVSHMEM could not start one of its transports.", logMore).explaining(noPort)
	noPathToPeer     = newKind(fabric.TransportNotAvailable, fatal, "NVSHMEM has no transport that reaches a peer's GPU.",
		"Between hosts it needs an active RDMA port and GPUDirect. NVSHMEM_DEBUG=INFO says why each transport was skipped.").needing(noPort)
	noBootstrap = newKind(fabric.MissingFacts, fatal, "NVSHMEM's ranks could not exchange their addresses. One may have ended, or TCP between them may be blocked.",
		readEarlier+" Then check {sockets}.").as(echo)
)

// beginsWithPlace reports whether the phrase is in the "file.cpp:line: " with which NVSHMEM begins an error.
func beginsWithPlace(m *line) bool {
	place, _ := cutByte(m.tail, ' ')
	place, ok := strings.CutSuffix(place, ":")
	return ok && strings.TrimRight(place, "0123456789") != place && !strings.Contains(m.tail, "warning") && !strings.Contains(m.head, "INFO")
}

// readNVSHMEMPath reads "non-zero status: 110 ibv_modify_qp failed", whose status is the errno.
func (l *Log) readNVSHMEMPath(m *line) bool {
	return l.addPathError(m, errnoOf(field(m.head, "status: ")), event{})
}
