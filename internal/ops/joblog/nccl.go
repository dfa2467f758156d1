package joblog

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
)

var ncclStack = &stack{
	devices: "NCCL_IB_HCA", gidIndex: "NCCL_IB_GID_INDEX", sockets: "NCCL_SOCKET_IFNAME",
	rails: "NCCL_CROSS_NIC=0", debug: "NCCL_DEBUG=INFO", model: pair.NCCL,
}

// nccl is RCCL too, which keeps NCCL's words.
var nccl = &program{
	name: "NCCL", stack: ncclStack,
	marks: []mark{{phrase: "NCCL WARN"}},
	lines: []message{
		on((*Log).readNCCLCompletion, "completion from peer"),
		on((*Log).readStatusNumber, "Got completion with error"),
		on(means(noVerbsLibrary), "Failed to open libibverbs", "dlvsym failed on ibv_"),
		on(means(noDeviceFound).with("NET/IB"), "No device found"),
		on((*Log).readNCCLSetting, " set by environment to ", "NCCL_IB_HCA set to ", "_IFNAME set to "),
		on((*Log).readNCCLVersion, "NCCL version "),
		on((*Log).readNetwork, "INFO Using network "),
		on((*Log).readChannel, " via NET/"),
		on((*Log).readBootstrapAddress, "Bootstrap : Using ", "Bootstrap: Using "),
		on(means(localChannel), " via P2P/", " via SHM", " via direct shared"),
		on(means(gdrDisabled), "GPU Direct RDMA Disabled"),
		on((*Log).readNCCLConnected, "Connected all rings", "Connected all trees", "Connected binomial trees"),
		on(means(initComplete), "Init COMPLETE"),
		on((*Log).readNCCLResult, "Test NCCL failure", "unhandled system error", "unhandled cuda error", "ncclSystemError", "ncclInternalError",
			"ncclUnhandledCudaError", "ncclInvalidUsage", "ncclRemoteError", "remote process exited", "NCCL error in", "NCCL error: ", "NCCL Error "),
	},
	errors: []message{
		on(harmless, "retrying", "ignoring ", "using dlid as fallback", "could not find real path", "hint: ", "from kernel command line", "\" from environment", "numa auto balancing"),
		on(means(ncclLinkLayers), "is incompatible with the local", "connect incompatible devices", "different link_layer"),
		on(means(cannotMerge), "merge incompatible devices", "different number of devices", "virtual nic", "virtual device", "vnics have", "use physical device"),
		on(means(networksDiffer), "wrong type"),
		on(means(peersDisagree), "wrong magic", "message truncated", "mismatch in", "already checked in", "localid "),
		on(means(noNetwork), "initialize any net plugin"),
		on(means(noNetwork).with("not found"), "error: network "),
		on(means(noInterface), "interface found", "no usable listening interface", "verify nccl_oob_net_ifname"),
		on(means(badPeerName), "invalid nccl_comm_id", "pair found", "getting address info", "ip family", "is neither af_inet"),
		on(means(misused), "pass null"),
		on((*Log).readPeerClosed, "recv from", "send to"),
		on((*Log).readSocketError, "startconnect", "pollconnect", "call to connect"),
		on(openSocket.failed, "tryaccept", "call to bind", "call to listen", "call to accept"),
		on((*Log).readNCCLSharedMemory, "failed to extend", "posix_fallocate", "creating shared memory", "could not map"),
		on(means(noSharedSegment), "attaching to shared memory"),
		on(means(noGID), "rocegetversionnum"),
		on(means(cannotQuery), "data_direct_sysfs_path"),
		on(means(queueBroke), "communicator encountered a fatal error", "got cqe with error"),
		on(means(strayCompletion), "request but got", "unknown completion", "found for a successful completion", "->events="),
		on(means(proxyStopped), "[service thread]", "failed to execute operation", "polling for opid", "is in abort state", "call to tprank"),
		on(means(gpuCallFailed), "libnvidia-ml", "cudaipc", "cudafree", "to peer with device", "failed to cuda"),
		on(means(badSetting), "force enabled", "plane id", "should not be called when", "duplicate gpu"),
		on(means(noVerbsLibrary), "dlvsym failed", "lib wrapper not initialized"),
		on(means(misused), "descriptor is -1", "socket state", "socket is invalid", "invalid socket", "invalid arguments", "invalid argument comm",
			"unknown state", "already connected", "string is null", "are null", "must be provided", "out of bounds", "should not use host buffers"),
	},
}

// What NCCL says of its choices.
var (
	printsInfo   = &kind{}
	usesSockets  = &kind{}
	usesRDMA     = &kind{}
	gdrDisabled  = &kind{}
	initComplete = &kind{}
	localChannel = &kind{}
	// A channel to another host is direct if its data goes from the GPU to the adapter. One that
	// receives and is not is staged. One that sends may be staged by design, and proves nothing.
	directChannel = &kind{}
	stagedChannel = &kind{}
	otherChannel  = &kind{}
)

var (
	ncclSockets = newKind(fabric.TCPFallback, degraded, "NCCL sends data between hosts over sockets and not RDMA.",
		"The log does not say why. "+compareHosts).needing(noPort)
	ncclSocketsAsked  = newKind(fabric.TCPFallback, slow, "NCCL sends data between hosts over sockets, since NCCL_IB_DISABLE or NCCL_NET tells it to.", "To use RDMA, unset that setting.")
	ncclSocketsChosen = newKind(fabric.TCPFallback, slow, "NCCL chose sockets and not RDMA on several hosts. The log does not show their channels.", ncclSockets.fix).needing(noPort)
	networksDiffer    = newKind(fabric.TransportNotAvailable, fatal, "Some ranks of NCCL chose sockets and others RDMA, so they cannot connect.",
		"Find the hosts that print \"Using network Socket\" under NCCL_DEBUG=INFO. "+listDevices).needing(noPort).as(general)
	onlySockets = newKind(fabric.TransportNotAvailable, fatal, "NCCL chose sockets here and RDMA on other hosts. Ranks that differ in this cannot connect.", listDevices).needing(noPort)
	noNetwork   = newKind(fabric.TransportNotAvailable, fatal, "NCCL could not start the network that it was told to use.",
		"Check NCCL_NET, and that its plugin can be loaded. "+listDevices).needing(noPort)
	stagedByNCCL = newKind(fabric.NoGPUDirect, slow, "NCCL copies GPU buffers through host memory: no channel to another host says GDRDMA.",
		enableGPUDirect+" If one of them is there, the GPUs are further from the adapters than NCCL_NET_GDR_LEVEL allows.")
	ncclLinkLayers = newKind(fabric.LinkLayerMismatch, fatal, "NCCL paired an InfiniBand port with a RoCE one.",
		"Name only ports of one link layer in NCCL_IB_HCA. This lists those that can be paired:\n  {check} A.json B.json")
	strayCompletion = newKind(fabric.CompletionError, halt, "NCCL got a completion that fits none of its requests.",
		"Give all ranks the same NCCL and the same NCCL_IB_* settings. If they have, it is a bug in NCCL or the driver.")
	proxyStopped = newKind(fabric.MissingFacts, halt, "NCCL's proxy thread, or a rank that it serves, stopped. That follows another error.", readEarlier).as(aftermath)
	cannotMerge  = newKind(fabric.CapabilityMismatch, doubt, "NCCL could not merge ports into one device, or the two sides merged different ones.",
		"Name alike ports on all hosts in NCCL_IB_HCA, or set NCCL_IB_MERGE_NICS=0.")
)

// followsLastError reports whether a line is the message of NCCL that PyTorch repeats under "Last error:".
func followsLastError(m *line) bool {
	before := m.chunk[max(0, m.start-len("Last error: \r\n")):m.start]
	return strings.HasSuffix(strings.TrimSpace(before), "Last error:")
}

// readNCCLCompletion reads "Got completion from peer 10.0.0.2<4512> with status=12 ... remoteGids::ffff:10.1.0.2 hca mlx5_2".
// The first address is the peer's socket, and so names only its host.
func (l *Log) readNCCLCompletion(m *line) bool {
	e := event{device: field(m.tail, " hca "), peer: address{text: gidAfter(m.tail, "remoteGid")}, source: gidAfter(m.tail, "localGid")}
	if e.peer.text == "" {
		e.peer = peerIn(m.tail)
	}
	status := field(m.tail, "status=")
	if status == "" {
		status = field(m.tail, "with error ")
	}
	return status != "" && l.addCompletion(m, status, e)
}

// readNCCLSetting reads "NCCL_IB_GID_INDEX set by environment to 3." and "NCCL_IB_HCA set to mlx5".
func (l *Log) readNCCLSetting(m *line) bool {
	_, setting, ok := strings.Cut(m.whole(), "NCCL INFO ")
	name := firstWord(strings.TrimLeft(setting, " "))
	if !ok || !strings.HasPrefix(name, "NCCL_") || m.tail == "" {
		return false
	}
	value, _ := cutByte(m.tail, ' ')
	l.logSetting(name, strings.TrimSuffix(value, "."))
	return true
}

// readBootstrapAddress reads "Bootstrap : Using eth0:10.0.0.2<0>", which tells whose address later errors name.
func (l *Log) readBootstrapAddress(m *line) bool {
	_, own := cutByte(m.tail, ':')
	host, _ := m.process()
	l.noteOwner(socketAddressIn(own), host)
	return l.add(m, event{kind: printsInfo})
}

// readNCCLVersion reads "NCCL version 2.19.3+cuda12.3", which may be part of an error.
func (l *Log) readNCCLVersion(m *line) bool {
	if version := leadingName(m.tail); l.ncclVersion == "" && strings.HasPrefix(version, "2.") && strings.Trim(version, "0123456789.") == "" {
		l.ncclVersion = keep(strings.TrimSuffix(version, "."))
	}
	return false
}

func (l *Log) readNetwork(m *line) bool {
	if strings.HasPrefix(m.tail, "Socket") {
		return l.add(m, event{kind: usesSockets})
	}
	return l.add(m, event{kind: usesRDMA})
}

// readChannel reads "Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/0/GDRDMA".
func (l *Log) readChannel(m *line) bool {
	k := otherChannel
	switch {
	case strings.HasPrefix(m.tail, "Socket"), strings.HasPrefix(m.tail, "FastSocket"):
		k = ncclSockets
	case strings.Contains(m.tail, "GDRDMA"):
		k = directChannel
	case strings.HasSuffix(m.head, "[receive]"):
		k = stagedChannel
	}
	return l.add(m, event{kind: k})
}

// readNCCLConnected reads "Connected all rings", to which later releases add ", use ring PXN 0 GDR 1".
func (l *Log) readNCCLConnected(m *line) bool {
	if strings.Contains(m.head, "NCCL INFO") {
		l.connect(ncclStack, toSomePeer, "")
	}
	return true
}

// readNCCLResult reads the error code that a caller of NCCL prints.
func (l *Log) readNCCLResult(m *line) bool {
	if m.mark == nil && m.isQuiet() {
		return false
	}
	if strings.Contains(m.chunk[max(0, m.start-512):m.start], "NCCL INFO") {
		l.add(m, event{kind: printsInfo})
	}
	if containsAny(m.text, "remote process exited", "ncclRemoteError") {
		return l.add(m, event{kind: remoteError})
	}
	return l.add(m, event{kind: failureReturned})
}

var remoteError = newKind(fabric.MissingFacts, halt, "NCCL lost a peer: its process ended, or the network failed.", readEarlier+" "+logMore).needing(noAnswer).as(aftermath)

// readNCCLSharedMemory reads a failure to make a segment. Old releases give no errno, and a full /dev/shm is nearly always why.
func (l *Log) readNCCLSharedMemory(m *line) bool {
	if answer := errnoIn(m.body()); answer != noErrno && answer != eNoSpc {
		return shareMemory.failed(l, m)
	}
	return l.add(m, event{kind: sharedMemoryFull})
}

// concludeNCCL draws from NCCL's notes what no single line says.
func (j *judgement) concludeNCCL() {
	channels := slices.DeleteFunc([]*cause{j.find(ncclSockets), j.find(directChannel), j.find(stagedChannel), j.find(otherChannel)}, func(c *cause) bool { return c == nil })
	local := j.find(localChannel)
	// From 2.22 on NCCL connects when it first sends, so the end of its start proves nothing unless channels came before it.
	if done := j.find(initComplete); done != nil && slices.ContainsFunc(append(channels, local), func(c *cause) bool { return c != nil && j.precedes(c, done) }) ||
		j.find(ncclSockets) != nil {
		j.connect(ncclStack, toSomePeer, "")
	}
	if local != nil && len(channels) == 0 && local.hosts.count() == 1 && len(j.working) == 1 && j.working[0] == ncclStack {
		j.connected = withinHost
	}
	if sockets := j.find(usesSockets); sockets != nil {
		rdma := j.find(usesRDMA)
		switch alone := sockets.without(rdma); {
		case rdma != nil && alone != nil && (!slices.Contains(j.working, ncclStack) || j.find(networksDiffer) != nil):
			j.conclude(onlySockets, alone)
		case len(channels) == 0 && sockets.hosts.count() > 1:
			j.conclude(ncclSocketsChosen, sockets)
		}
	}
	staged, disabled := j.find(stagedChannel), j.find(gdrDisabled)
	if disabled != nil && (staged != nil || j.find(otherChannel) != nil) && disabled.without(j.find(directChannel)) != nil {
		staged = disabled
	}
	if staged = staged.without(j.find(directChannel)); staged != nil {
		j.conclude(stagedByNCCL, staged)
	}
}
