package joblog

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
)

var ucxStack = &stack{
	devices: "UCX_NET_DEVICES", gidIndex: "UCX_IB_GID_INDEX", sockets: "UCX_NET_DEVICES",
	rails: "UCX_IB_ROCE_LOCAL_SUBNET=y", debug: "UCX_LOG_LEVEL=diag", model: pair.UCX,
}

// laterLines are the second line of a timeout, and the rest of a protocol table.
var laterLines = []message{
	on((*Log).readWorkRequest, "C QP 0x", "I QP 0x"),
	on((*Log).readTableTitle, " by ucp_"),
	on((*Log).readProtocolRow, "..inf |"),
}

var ucx = &program{
	name: "UCX", stack: ucxStack,
	marks: []mark{
		{phrase: "UCX  ERROR"}, {phrase: "UCX ERROR"},
		{phrase: "UCX  FATAL", unknown: aborted}, {phrase: "UCX FATAL", unknown: aborted},
		{phrase: "Fatal: ", holds: followsSourceLine, unknown: aborted}, {phrase: "Assertion ", holds: followsSourceLine, unknown: aborted},
	},
	lines: slices.Concat(laterLines, []message{
		on((*Log).readRefusal, "transport to "),
		on((*Log).readRefusalDetail, "is unreachable ["),
		on((*Log).readNotAvailable, "not available, please"),
		on(means(nothingUsable), "no usable transports"),
		on((*Log).readInvalidGID, "nvalid gid["),
		on(means(noGIDInSubnets), "failed to find a gid which"),
		on(means(noPKey), "unable to find specified pkey", "there is no valid pkey to use"),
		on(means(badSetting), "GID_INDEX and ROCE_SUBNET", "invalid parameter for ROCE"),
		on(means(unusedSetting).with("UCX_"), "unused environment variable", "unused env variable"),
		on(means(gdaNotReady), "GDAKI not supported"),
		on(means(noDeviceLane), "lane not found for element", "failed to select lane for local device"),
		on(means(lanesDiffer), "endpoint reconfiguration not supported", "no remote ep address for lane"),
		on(means(badAddress), "failed to unpack address"),
		on((*Log).readUCXRegistration, "failed to register address"),
		on((*Log).readAddressHandle, "create_ah(dlid="),
		on((*Log).readSyndrome, "(synd 0x"),
		on((*Log).readRetries, "retry count exceeded"),
		on((*Log).readSRDCompletion, "] with error on "),
		on((*Log).readVerbsCompletion, "send completion with error", "receive completion with error"),
		on(means(silentPeer), "unhandled timeout error"),
		on((*Log).readProcAccess, "file_name=/proc/", "process_vm_"),
		on((*Log).readListenerFailure, "failed to connect to "),
		on((*Log).readManagerEvent, "got error event "),
		on(means(deviceNotEnabled), "is not enabled, enable"),
		on((*Log).readStatus, "ucp_ep_create", "uct_iface_open("),
		on((*Log).readStatusText, "Destination is unreachable", "Endpoint timeout"),
		on((*Log).readConfig, "node cfg#", "self cfg#"),
		on((*Log).readOldConfig, "ep_cfg["),
		on((*Log).readDebugLane, "] -> md["),
		on((*Log).readVersion, "(loaded from ", "Library version: "),
		on((*Log).readSettings, "* env variable"),
	}),
	errors: []message{
		on(means(gdaQueuesRefused), "gdaki"),
		on(register.failed, "register user buffer"),
		on(means(deviceLacksMemory).with("Cannot allocate memory"), "ibv_create_cq", "qp tx wr"),
		on(createQueue.failed, "qp tx wr", "ud qp", "umr qp"),
		on((*Log).readDevxFailure, "devx_obj_modify(", "devx_qp_modify("),
		on(means(sharedMemoryFull), "not enough memory to write", "check that /dev/shm"),
		on(shareMemory.failed, "(file_name="),
		on(means(peerMemoryMissing), "enable gpudirect rdma"),
		on(means(noGPUTransport), "cannot find remote protocol", "no copy across memory types"),
		on(means(noGID), "invalid gid[", "parse gid type", "add gid"),
		on(means(nothingUsable), "no transports selected", "none of the available components"),
		on(means(lanesDiffer), "could not find a lane", "is used more than once", "asymmetric endpoint", "incompatible client server"),
		on(means(lanesDiffer), ": am_lane ", ": err mode "),
		on(harmless, "old: ", "new: "),
		on(means(tooManyLanes), "reached limit (", "paths are supported by address", "exceeds max bcopy", "failed to pack address", "private data buffer is too small"),
		on(means(badAddress), "failed to parse address", "failed to unpack key", "address contains undefined"),
		on(means(deviceNotEnabled), "not present during ucp init"),
		on(means(tcpFailed), "number of connection retries"),
		on((*Log).readManagerError, "failed to migrate id", "got error event"),
		on(openSocket.failed, "create uct listener"),
		on(register.failed, "failed to pack key", "no suitable uct memory domain", "mem_query(dmabuf"),
		on(means(cannotQuery), "failed to get mlx5 information"),
		on(means(badSetting), "requested pkey", "is required (inl", "queue is too short", "invalid max_rd_atomic", "invalid error handling mode"),
		on(means(misused), "address is missing", "missing sockaddr", "should be provided", "has to be provided", "is not set. field_mask", "cannot be null", "must have valid", "mode_device is supported", "withoutconnection matching",
			"ucp_mem_map_", "for mapping memory", "combination of flags", "invalid memory type"),
		on(means(tcpBroke), ": send(", ": recv(", "sendv(", "recv from "),
		on(means(peerClosed), "error handling callback", "will not be handled"),
	},
}

var (
	noDevice     = newKind(fabric.DeviceNotFound, suspect, "UCX_NET_DEVICES names a device that UCX does not have.", "").explaining(noPort)
	noRDMADevice = newKind(fabric.DeviceNotFound, suspect, "UCX_NET_DEVICES names a device that UCX does not have, and UCX sees no usable RDMA port at all.",
		"Where the job runs, check that ibv_devinfo shows an active port with a GID, and that ucx_info -d lists it. Or:\n  reachwire health").explaining(noPort)
	noTransport      = newKind(fabric.TransportNotAvailable, suspect, "UCX_TLS names an RDMA transport that UCX does not have: the build has no verbs, or no port is usable.", "").explaining(noPort)
	noOtherTransport = newKind(fabric.TransportNotAvailable, remark, "UCX_TLS names a transport that UCX does not have.", "Remove it from UCX_TLS, or use a build of UCX that has it.")
	builtWithoutGPU  = newKind(fabric.NoGPUTransport, suspect, "UCX has no transport for GPU memory, although one is wanted.", "").explaining(noGPUDirect)
	noGPUTransport   = newKind(fabric.NoGPUTransport, halt, "UCX cannot move a GPU buffer with the transports that it has.", "")
	nothingUsable    = newKind(fabric.TransportNotAvailable, fatal, "UCX did not start: its settings leave no transport on any usable device.", "").needing(noPort)
	emptyGIDSlot     = newKind(fabric.NoUsableGID, suspect, "UCX dropped a port that has no usable GID.", "").explaining(noPort)
	pinnedGIDSlot    = newKind(fabric.GIDIndexInvalid, suspect, "UCX dropped a port: UCX_IB_GID_INDEX names an empty slot of its GID table.", "").explaining(noPort)
	noGIDInSubnets   = newKind(fabric.NoUsableGID, fatal, "No GID of the port passes UCX_IB_ROCE_SUBNETS.", "Compare UCX_IB_ROCE_SUBNETS with the addresses that show_gids prints.")
	noPKey           = newKind(fabric.PKeyMismatch, fatal, "The port's own P_Key table lacks the partition that UCX wants.",
		"Set UCX_IB_PKEY to a partition that the table holds, without the top bit, or add the port to one in the subnet manager:\n"+
			"  grep -v 0x0000 /sys/class/infiniband/*/ports/*/pkeys/*")
	unusedSetting = newKind(fabric.SettingIgnored, remark, "UCX did not use a setting.", "Check its spelling, and that this UCX has the transport to which it belongs.")
	gdaNotReady   = newKind(fabric.GDANotReady, suspect, "UCX left out rc_gda, since the NVIDIA driver is not set up for it.", "").explaining(noGPULane)
	noDeviceLane  = newKind(fabric.TransportNotAvailable, fatal, "A GPU-initiated transfer found no rc_gda lane.",
		"Check that ucx_info -d lists rc_gda on both hosts. With UCX_LOG_LEVEL=diag, UCX names what the NVIDIA driver lacks.").needing(noPort | noGPULane)
	gdaQueuesRefused = newKind(fabric.GDANotReady, fatal, "UCX could not set up rc_gda, whose queues lie in GPU memory. The log does not say why.",
		"Unless the job starts transfers from GPU kernels, set UCX_TLS=^rc_gda. Otherwise read dmesg on {host}, and check the NVIDIA driver's option PeerMappingOverride=1.")
	deviceLacksMemory = newKind(fabric.RegistrationFailed, suspect, "UCX dropped a device, since it could not lock the memory for a queue.", raiseMemlock).explaining(noPort)
	deviceNotEnabled  = newKind(fabric.DeviceNotFound, suspect, "The connection's address belongs to a device that UCX_NET_DEVICES leaves out.",
		"Add that device to UCX_NET_DEVICES, or connect to an address of one that it names.").explaining(noPort)
	noListener = newKind(fabric.MissingFacts, fatal, "No connection manager reached the server's address.",
		"Check that the server listens on {peer}, and that {host} can ping it.\n"+compareHosts).needing(noPort).as(echo)
	triedManager   = newKind(fabric.MissingFacts, remark, cmFailed.says, cmFailed.fix)
	userNamespaces = newKind(fabric.NamespaceMismatch, fatal, "A process may not open its peer's memory. Most often the two are in different user namespaces, which UCX does not check.",
		"Run the ranks of a host in one user namespace. Or set UCX_POSIX_USE_PROC_LINK=n and UCX_TLS=^cma.")
	sendsUnregistered = newKind(fabric.RegistrationFailed, slow, "UCX could not register a buffer, and tries to do without that device.", noRegistration.fix)
	tcpBroke          = newKind(fabric.MissingFacts, halt, "A TCP connection of UCX broke. Most often the peer's process had ended.", readEarlier+" If this traffic should use RDMA: "+compareHosts).as(secondary)
	tooManyLanes      = newKind(fabric.InitFails, fatal, "UCX has more devices or lanes than fit into an address or an endpoint.", "Name fewer devices in UCX_NET_DEVICES, or fewer transports in UCX_TLS.")
	lanesDiffer       = newKind(fabric.MissingFacts, fatal, "UCX gave up on a connection, since what the two sides chose for it does not match. The log does not say why.",
		"Give both sides the same UCX version, UCX_TLS and UCX_NET_DEVICES.\n"+compareHosts)
	aborted = newKind(fabric.UnexplainedError, halt, "UCX aborted the process, for a reason that reachwire does not know.", unexplained.fix).as(unknown)
)

// followsSourceLine reports whether the head ends as that of UCX's fatal errors does: "wireup.c:1384 ".
func followsSourceLine(m *line) bool {
	head := strings.TrimRight(m.head, " ")
	file, ok := strings.CutSuffix(strings.TrimRight(head, "0123456789"), ":")
	return ok && len(file)+1 < len(head) && isSourceFile(file)
}

// readNotAvailable reads "network device 'X' is not available, please use one or more of: 'eth0'(tcp)".
func (l *Log) readNotAvailable(m *line) bool {
	if i := strings.LastIndex(m.head, "network device"); i >= 0 {
		k := noRDMADevice
		offered, list := m.tail, true
		for list {
			_, offered, list = strings.Cut(offered, "'(")
			if transports, _, whole := strings.Cut(offered, ")"); whole && transports != "tcp" {
				k = noDevice
			}
		}
		return l.add(m, event{kind: k, detail: m.head[i:]})
	}
	i := strings.LastIndex(m.head, "transport")
	if i < 0 {
		return false
	}
	k := noOtherTransport
	for name := range strings.SplitSeq(m.head[i:], "'") {
		switch {
		case classOf(name) == rdma:
			k = noTransport
		case slices.Contains([]string{"cuda", "cuda_copy", "rocm", "rocm_copy"}, name):
			l.add(m, event{kind: builtWithoutGPU})
			if k == noOtherTransport {
				k = nil
			}
		}
	}
	return k == nil || l.add(m, event{kind: k, detail: m.head[i:]})
}

// readInvalidGID reads "invalid gid[3] on mlx5_0:1". Left to itself, UCX falls back on slot 0 or 1 only.
func (l *Log) readInvalidGID(m *line) bool {
	index := leadingDigits(m.tail)
	if m.routine() || index == "" || m.head == "" {
		return false
	}
	k := pinnedGIDSlot
	if index == "0" || index == "1" {
		k = emptyGIDSlot
	}
	return l.add(m, event{kind: k, detail: index, device: field(m.tail, " on ")})
}

// readAddressHandle reads "ibv_create_ah(dlid=49152 ... dgid=G ...) for UD mlx5 connect on mlx5_2 failed: E".
func (l *Log) readAddressHandle(m *line) bool {
	arguments, rest := cutByte(m.tail, ')')
	place, answer, failed := strings.Cut(rest, " failed")
	if !failed || m.routine() {
		return false
	}
	e := event{device: place[strings.LastIndexByte(place, ' ')+1:], peer: address{text: addressAfter(arguments, "dgid")}}
	if e.peer.text == "" {
		e.peer.text = leadingDigits(arguments)
	}
	return l.addPathError(m, errnoIn(answer), e)
}

// readDevxFailure reads the firmware's refusal to change a queue pair. Its command 0x503 takes one to RTR.
func (l *Log) readDevxFailure(m *line) bool {
	if command := firstWord(m.tail); strings.HasSuffix(command, "503") || strings.Contains(command, "2RTR") {
		return l.add(m, event{kind: kernelRefused})
	}
	return createQueue.failed(l, m)
}

// readUCXRegistration reads "failed to register address 0x7f (cuda) length 8 on md[4]=mlx5_0: E (md supports: host)".
func (l *Log) readUCXRegistration(m *line) bool {
	if m.routine() {
		return true
	}
	buffer, supported, listed := strings.Cut(m.tail, "md supports:")
	if listed && containsAny(buffer, "(cuda", "(rocm") && !containsAny(supported, "cuda", "rocm") {
		l.add(m, event{kind: peerMemoryMissing})
	}
	if m.mark == nil {
		return l.add(m, event{kind: sendsUnregistered, device: deviceIn(m.tail)})
	}
	return l.add(m, event{kind: noRegistration, device: deviceIn(m.tail)})
}

// readSyndrome reads the completion errors of mlx5: "Remote access on mlx5_0:1/IB (synd 0x13 ...)".
func (l *Log) readSyndrome(m *line) bool {
	syndrome := firstWord(m.tail)
	if syndrome == "5" || m.routine() {
		return true // flushed after another error
	}
	on := strings.LastIndex(m.head, " on ")
	if on < 0 {
		return false
	}
	device, _ := cutByte(firstWord(m.head[on+len(" on "):]), '/')
	return l.add(m, event{kind: badCompletion, detail: syndrome, device: device})
}

// readVerbsCompletion reads "send completion with error: STATUS [qpn ...]".
func (l *Log) readVerbsCompletion(m *line) bool {
	status, _ := cutByte(strings.TrimLeft(m.tail, ": "), ',')
	status, _, _ = strings.Cut(status, " [")
	status, _, _ = strings.Cut(status, " qpn")
	return status != "" && !m.routine() && l.addCompletion(m, status, event{})
}

// readSRDCompletion reads "send completion[0] with error on rdmap0s6/0x55cf: STATUS, vendor_err 0x1".
func (l *Log) readSRDCompletion(m *line) bool {
	device, rest := cutByte(m.tail, '/')
	_, status, _ := strings.Cut(rest, ": ")
	status, _ = cutByte(status, ',')
	return strings.Contains(m.head, "completion[") && status != "" && !m.routine() && l.addCompletion(m, status, event{device: device})
}

func (l *Log) readStatus(m *line) bool {
	return !m.routine() && strings.Contains(m.tail, "failed") && l.add(m, event{kind: statusOnly})
}

func (l *Log) readStatusText(m *line) bool { return !m.routine() && l.add(m, event{kind: statusOnly}) }

func (l *Log) readProcAccess(m *line) bool {
	answer := errnoIn(m.tail)
	return !m.routine() && (answer == eAcces || answer == ePerm) && l.add(m, event{kind: userNamespaces})
}

// readListenerFailure reads "client ep 0x1 failed to connect to 10.0.0.2:4512 using rdmacm,tcp cms".
func (l *Log) readListenerFailure(m *line) bool {
	return strings.Contains(m.head, "client ep ") && !m.routine() && l.add(m, event{kind: noListener, peer: address{text: withoutPort(firstWord(m.tail))}})
}

// readManagerEvent reads "got error event RDMA_CM_EVENT_ADDR_ERROR, event status ...". Below the level of errors, UCX then tries TCP.
func (l *Log) readManagerEvent(m *line) bool {
	return m.mark == nil && !m.routine() && l.add(m, event{kind: triedManager, detail: firstWord(m.tail)})
}

func (l *Log) readVersion(m *line) bool {
	version := firstWord(m.tail)
	if m.text[0] == '(' {
		version = field(m.head, "Version ")
	}
	if !strings.HasPrefix(version, "1.") {
		return false
	}
	if l.version == "" {
		l.version = keep(version)
	}
	return true
}

// readSettings reads "UCX_* env variables: UCX_TLS=rc UCX_NET_DEVICES=mlx5_0:1".
func (l *Log) readSettings(m *line) bool {
	for word := range strings.FieldsSeq(m.tail) {
		if name, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(name, "UCX_") {
			l.logSetting(name, value)
		}
	}
	return true
}
