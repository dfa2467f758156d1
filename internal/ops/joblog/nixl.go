package joblog

import "github.com/reachwire/reachwire/fabric"

var nixl = &program{
	name: "NIXL", stack: ucxStack,
	marks: glogMarks("nixl_agent.cpp:", "nixl_listener.cpp:", "nixl_plugin_manager.cpp:", "metadata_backend.cpp:", "ucx_backend.cpp:", "ucx_utils.cpp:"),
	lines: []message{
		on(means(noGPUTransport), "memory is detected as host by UCX"),
		on(means(builtWithoutGPU), "UCX CUDA support was not found"),
		on(means(peerClosed), "NIXL_ERR_REMOTE_DISCONNECT"),
		on((*Log).readNIXLStatus, "NIXL_ERR_"),
	},
	errors: []message{
		on(means(statusOnly), "endpoint create failed", "intra-agent transfer setup", "failed on backend", "get connection info"),
		on(means(noBackendRegistered), "registration failed"),
		on(register.failed, "ucp_mem_query"),
		on(means(noBackend), "unsupported backend", "illegal combination", "no available backends", "no backends", "no common backend", "no potential backend", "load plugin"),
		on(means(notStarted), "backend creation failed", "backend initialization error", "failed to create engine"),
		on(means(badPeerName), "inet_pton"),
		on(openSocket.failed, "socket creation"),
		on((*Log).readSocketError, "for ip_addr"),
		on(means(unknownAgent), "metadata for remote agent", "we don't recognize", "required registrations", "prepare the descriptors"),
		on(means(misused), "already created", "descriptor list sizes", "length mismatch", "but not notifications"),
	},
}

// nixlOverLibfabric is NIXL's backend for EFA.
var nixlOverLibfabric = &program{
	name: "NIXL", stack: libfabricStack,
	marks: glogMarks("libfabric_backend.cpp:", "libfabric_rail.cpp:", "libfabric_rail_manager.cpp:", "libfabric_connection.cpp:", "libfabric_handshake.cpp:"),
	errors: append([]message{
		on(means(statusOnly), "establish connection", "createagentconnection", "handshake send", "handshake from peer", "waiting for handshake"),
		on(means(peersDisagree), "deserialize", "empty remote connection", "zero rail endpoints", "message too short", "unknown message type", "invalid combined payload"),
		on(means(unknownAgent), "no connection found", "not find connection"),
		on(means(addressRefused), "insertalladdresses"),
		on(register.failed, "registermemory failed"),
		on(means(queueBroke), "fi_cq_read", "cq read failed", "process completion", "progress rails", "failed to post", "send notification"),
		on(means(misused), "no request found", "unknown completion", "callback set", "invalid parameters", "not initialized"),
	}, libfabricErrors...),
}

var (
	noBackend = newKind(fabric.TransportNotAvailable, halt, "NIXL has no backend for that request that both agents have loaded.",
		"Install the same backend plugin on both sides, and point NIXL_PLUGIN_DIR at it.").as(secondary)
	noBackendRegistered = newKind(fabric.RegistrationFailed, halt, "None of NIXL's backends could register the memory.", noRegistration.fix).needing(noRegistration.needs).as(echo)
	unknownAgent        = newKind(fabric.InitFails, halt, "NIXL lacks the metadata of the remote agent or of its memory. That is no fault of the RDMA network.",
		"Load the peer's metadata after it has registered its memory, and again after it restarts.").as(secondary)
)

// readNIXLStatus reads the code that a caller of NIXL prints. NIXL's own lines say more than their code.
func (l *Log) readNIXLStatus(m *line) bool {
	return m.mark == nil && !m.isQuiet() && l.add(m, event{kind: failureReturned})
}
