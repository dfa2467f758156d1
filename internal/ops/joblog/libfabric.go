package joblog

import (
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
)

var libfabricStack = &stack{
	devices: "FI_VERBS_DEVICE_NAME or FI_EFA_IFACE", gidIndex: "FI_VERBS_GID_IDX", sockets: "FI_TCP_IFACE",
	rails: "one device in FI_VERBS_DEVICE_NAME", debug: "FI_LOG_LEVEL=warn", model: pair.Verbs,
}

var libfabric = &program{
	name: "libfabric", stack: libfabricStack,
	marks: []mark{{phrase: "libfabric:", holds: isProviderWarning}},
	lines: []message{
		on((*Log).readEFATimeout, "Unresponsive receiver", "Unresponsive remote", "Unreachable remote"),
		// MPICH and Intel MPI name the call of libfabric that failed.
		on(means(noProvider), "OFI addrinfo() failed", "OFI fi_getinfo() fail"),
		on(openDevice.failed, "OFI fi_fabric failed", "OFI fi_open domain failed"),
		on(createQueue.failed, "OFI endpoint open failed", "OFI EP enable failed", "OFI event queue create failed"),
		on(means(addressRefused), "OFI get address vector map failed"),
	},
	errors: append([]message{
		on((*Log).readEFAOperation, "_handle_error(", "cq_write_tx_error", "cq_write_rx_error"),
		on(means(notStarted), "efa_mr_cache_open", "efa_device_construct_", "fi_dupinfo"),
		on(means(addressRefused), "create_ah", "insert raw_addr", "insert bad addr", "insert address"),
		on(means(outOfMemory), "has been reached", "maximum av size"),
		on(means(gpuCallFailed), "is not initialized", "uninitialized iface", "set memops"),
		on(register.failed, "efa_mr_", "vrb_mr_"),
		on(means(badPeerName), "addr_to_str", "address to string"),
		on(means(misused), "already has endpoint", "already bound", "not bound", "same domain"),
		on(createQueue.failed, "extended cq", "attach_comp_cntr"),
	}, libfabricErrors...),
}

// ofiPlugin is aws-ofi-nccl, which runs NCCL over libfabric.
var ofiPlugin = &program{
	name: "NCCL's OFI plugin", stack: ncclStack,
	marks: []mark{{phrase: "NET/OFI ", holds: func(m *line) bool { return m.mark != nil }}},
	lines: []message{on(means(ofiOverTCP), "Selected Provider is tcp", "Selected provider is tcp", "Selected Provider is sockets")},
	errors: append([]message{
		on(harmless, "cuda flush enabled"),
		on(means(noProvider), "only efa provider", "find a protocol that worked", "insufficient libfabric devices", "no viable endpoint", "aws-ofi-nccl initialization failed", "no eligible providers"),
		on(means(addressRefused), "insert remote address"),
		on(means(statusOnly), "send connect message", "cm connect failed"),
		on(means(peersDisagree), "number of remote", "invalid tag"),
		on(means(peerMemoryMissing), "gdr support reported", "fi_opt_cuda_api_permitted"),
		on(means(badSetting), "configuration of", "plugin protocol", "nic_dup_conns set"),
		on(means(unsupported), "mr key size", "enough tag bits"),
		on(register.failed, "mr to ep", "enable mr", "dummy buffer", "registration request", "flush buffer fd"),
		on((*Log).readEFAOperation, "completed with error"),
		on(means(queueBroke), "progress failed", "error posting", "post_rx_buff"),
		on(means(gpuCallFailed), "cudaruntime", "cuda flush", "gpu flush buffer"),
		on(means(misused), "error accessing", "incorrect device id", "is null", " provided", "already has an active", "invalid state", "unexpected ", "invalid device"),
		on(means(notStarted), "failed to initialize", "caught exception in", "initializing ", "topology", "assigning device", "provider capabilities"),
		on(means(outOfMemory), "cannot open more", "duplicate nic info", "freelist"),
	}, libfabricErrors...),
}

// libfabricErrors are the calls of libfabric, as its users name them.
var libfabricErrors = []message{
	on(means(addressRefused), "fi_av_insert"),
	on(register.failed, "fi_mr_"),
	on(means(noProvider), "fi_getinfo"),
	on(openDevice.failed, "open a fabric", "create fabric", "create domain", "fi_domain", "fi_fabric"),
	on(createQueue.failed, "open cq", "open av", "bind ep-", "enable endpoint", "allocate endpoint", "create address vector", "libfabric endpoint", "new endpoint", "fi_endpoint", "fi_enable", "fi_cq_open", "fi_getname"),
}

const checkEFA = "On EFA, first check that the security group allows all traffic from and to itself, and that both instances are in one availability zone."

var (
	addressRefused     = newKind(fabric.MissingFacts, fatal, "libfabric refused the peer's address while connecting. The log does not prove why.", checkEFA+" FI_LOG_LEVEL=warn prints the provider's reason.")
	silentEFAPeer      = newKind(fabric.MissingFacts, fatal, "An EFA peer never answered.", checkEFA+" Then check that the peer's process was alive.")
	efaOperationFailed = newKind(fabric.CompletionError, halt, "An operation of libfabric failed, and the log does not show whether its peer ever answered.", checkEFA+" Then look for an earlier error on the peer.").as(general)
	noProvider         = newKind(fabric.TransportNotAvailable, suspect, "libfabric has no provider for the adapters.",
		"Where the job runs, fi_info -p efa (or -p verbs) must list them. A container needs /dev/infiniband and the provider's libraries.").explaining(noPort)
	ofiOverTCP = newKind(fabric.TCPFallback, degraded, "NCCL's OFI plugin chose libfabric's TCP provider and not RDMA.", noProvider.fix+" Check FI_PROVIDER too.")
)

// isProviderWarning tells a provider's errors, which libfabric prints as warnings, from its core's notes on what it can do without.
func isProviderWarning(m *line) bool {
	return strings.Contains(m.tail, "<warn>") && !strings.Contains(m.tail, ":core:core:") && !strings.Contains(m.tail, ":core:mr:")
}

// readEFAOperation reads an operation that completed with an error. One that names a bad request or buffer had reached the adapter or the peer.
func (l *Log) readEFAOperation(m *line) bool {
	if containsAny(m.body(), "Invalid address", "registration is invalid", "too long", "too short", "Bad queue pair", "not ready") {
		return l.add(m, event{kind: badCompletion})
	}
	return l.add(m, event{kind: efaOperationFailed})
}

// readEFATimeout reads EFA's words for a peer that does not answer, which say whether it ever had.
func (l *Log) readEFATimeout(m *line) bool {
	e := event{kind: silentEFAPeer, quote: m.text, peer: address{text: gidAfter(m.tail, "Peer EFA addr: fi_addr_efa://[")}}
	if strings.Contains(m.tail, "previously") {
		e.kind = lostPeer
		l.connect(m.program.stack, toSomePeer, "")
	}
	return l.add(m, e)
}
