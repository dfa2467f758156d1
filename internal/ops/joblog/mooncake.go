package joblog

import (
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
)

var mooncake = &program{
	name: "Mooncake",
	stack: &stack{
		devices: "the list of devices given to Mooncake", gidIndex: "MC_GID_INDEX", sockets: "the host name given to Mooncake",
		rails: "MC_ENABLE_DEST_DEVICE_AFFINITY=1", debug: "MC_LOG_LEVEL=TRACE", model: pair.Verbs,
	},
	marks: glogMarks("rdma_context.cpp:", " context.cpp:", "endpoint.cpp:", "worker_pool.cpp:", " workers.cpp:", "rdma_transport.cpp:", "endpoint_store.cpp:",
		"transfer_metadata.cpp:", "transfer_metadata_plugin.cpp:", "transfer_engine.cpp:", "transfer_engine_impl.cpp:"),
	lines: []message{
		on((*Log).readMooncakeCompletion, "failed for slice"),
		on(means(noDeviceAtAll), "No available RNIC"),
		on(means(noDeviceFound), "No RDMA devices found, check", "discovery complete. Found 0 HCAs"),
		on(means(deviceSkipped), " port not active", " is not active (state: "),
		on(means(noGID), "No suitable GID found", "GID is NULL, please"),
		on(means(statusOnly), "Cannot make connection for endpoint"),
		on(means(mooncakeTCP), "TcpTransport: listen on port"),
	},
	errors: []message{
		on(means(queueBroke), "is not active"),
		on(means(notStarted), "cannot initialize rdma"),
		on(means(deviceSkipped), "failed to open device", "no matched device", "no completion vectors"),
		on(means(pinnedGID), "configured gid index"),
		on(means(noGID), "no valid gid", "uninitialized gid", "auto-selected gid", "refresh published gid"),
		on(means(peersDisagree), "packet mismatch", "peer nic", "gid string", "invalid gid format", "already established with"),
		on(means(statusOnly), "handshake rpc failed", "rejected handshake", "reset pre-connected", "no cq available"),
		on(means(noMetadata), "segment descriptor", "device descriptor", "retrieve segment", "storageplugin", "set location", "find location"),
		on(register.failed, "export dma_buf", "retrieve dmabuf", "register notification"),
		on(createQueue.failed, "create notification qp"),
		on(means(outOfMemory), "epoll"),
		on(means(badSetting), "completion configuration", "num_lanes requires", "invalid qp count"),
		on(means(misused), "already been constructed", "only be constructed", "not in handshaking state"),
	},
}

var (
	deviceSkipped = newKind(fabric.DeviceNotFound, suspect, "Mooncake left out an RDMA device that is missing, down or unusable.", listDevices).explaining(noPort).as(general)
	mooncakeTCP   = newKind(fabric.TCPFallback, slow, "Mooncake started its TCP transport, which it uses when it has no RDMA device or is told to.", listDevices).needing(noPort)
	noMetadata    = newKind(fabric.MissingFacts, halt, "Mooncake could not read or publish a segment's metadata. That goes over TCP, and not RDMA.",
		"Check that the peer's process and the metadata server are alive, and that each host can reach them.")
)

// readMooncakeCompletion reads "Process failed for slice (... local_nic: mlx5_7, peer_nic: 10.0.0.2:4512@mlx5_4, ...): STATUS".
func (l *Log) readMooncakeCompletion(m *line) bool {
	arguments, status, ok := strings.Cut(m.tail, "): ")
	if !ok {
		return false
	}
	server, device := cutByte(field(arguments, "peer_nic: "), '@')
	if strings.Count(server, ":") == 1 {
		server = withoutPort(server)
	}
	return l.addCompletion(m, status, event{quote: status, device: field(arguments, "local_nic: "), peer: address{text: server, device: device, hostOnly: true}})
}
