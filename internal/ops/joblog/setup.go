package joblog

import "strings"

// loud reports whether the message is an error of UCX or NCCL.
func (m *message) loud() bool {
	return strings.Contains(m.head, "ERROR") || m.fromNCCL()
}

func (m *message) fromNCCL() bool { return strings.Contains(m.head, "NCCL WARN") }

// readQueueFailure reads the failures to create a queue: UCX's "ibv_create_cq(cqe=4096) failed: E",
// NCCL's "Call to ibv_create_qp failed with error E", and Mooncake's "Failed to create QP: E".
func (l *Log) readQueueFailure(m *message) bool {
	byUCX := strings.Contains(m.head, "UCX ")
	if byUCX && !m.loud() || !strings.Contains(m.text, "ailed") && !strings.HasPrefix(m.text, "QP TX") {
		return false
	}
	quote, _ := l.since(m, "failed to create")
	switch noMemory := strings.Contains(m.tail, "Cannot allocate memory"); {
	case byUCX:
		// UCX goes on without that device.
		return noMemory && l.add(m, event{kind: deviceLacksMemory, quote: quote})
	case noMemory:
		return l.add(m, event{kind: queueLacksMemory, quote: quote})
	}
	return l.add(m, event{kind: queueRefused, quote: quote})
}

func (l *Log) readOpenFailure(m *message) bool {
	return m.loud() && strings.Contains(m.tail, "failed") && l.add(m, event{kind: cannotOpen, quote: m.text})
}

func (l *Log) readRegistration(m *message) bool {
	return m.loud() && strings.Contains(m.tail, "failed") && l.add(m, event{kind: noRegistration, quote: m.text})
}

// readPortEvent reads UCX's "IB Async event on mlx5_0: port error on port 1", and NCCL's "Got async event : port error".
func (l *Log) readPortEvent(m *message) bool {
	quote, ok := l.since(m, "async")
	if !ok {
		quote, ok = l.since(m, "Async")
	}
	return ok && l.add(m, event{kind: portEvent, quote: quote})
}

// readConnect reads "connect(fd=71, dest_addr=172.17.0.1:4512) failed: Connection refused".
func (l *Log) readConnect(m *message) bool {
	quote, ok := l.since(m, "connect(")
	if !ok || m.routine() || !strings.Contains(m.tail, "failed") {
		return false
	}
	return l.addSocketError(m, bridgeAddress, event{quote: quote, peer: address{text: withoutPort(firstWord(m.tail))}})
}

// readNCCLConnect reads "socketStartConnect: Connect to 10.0.0.2<4512> failed : E", and
// "socketPollConnect: connect to 10.0.0.2<4512> returned E, exceeded error retry count".
func (l *Log) readNCCLConnect(m *message) bool {
	if !m.fromNCCL() || strings.Contains(m.tail, "retrying") {
		return false
	}
	e := event{quote: strings.TrimPrefix(m.text, "Connect: "), notUCX: true}
	e.peer.text, _, _ = strings.Cut(field(m.tail, "onnect to "), "%")
	return l.addSocketError(m, ncclBridge, e)
}

func (l *Log) addSocketError(m *message, overBridge *kind, e event) bool {
	switch e.kind = tcpFailed; {
	case isBridge(e.peer.text):
		e.kind, e.peer = overBridge, address{}
	case strings.Contains(m.tail, "Network is unreachable"):
		e.kind = socketNoRoute
	}
	return l.add(m, e)
}

// isBridge reports whether Docker, Podman or libvirt gives that address to a bridge of every host.
func isBridge(ip string) bool {
	second, docker := strings.CutPrefix(ip, "172.")
	second, gateway := strings.CutSuffix(second, ".0.1")
	return docker && gateway && len(second) == 2 && second >= "17" && second <= "31" || ip == "10.88.0.1" || ip == "192.168.122.1"
}

// withoutPort takes ":PORT" and any "%ZONE" from an address as UCX prints it.
func withoutPort(text string) string {
	text = text[:max(0, strings.LastIndexByte(text, ':'))]
	text, _, _ = strings.Cut(text, "%")
	return text
}

// readListenerFailure reads "client ep 0x1 failed to connect to 10.0.0.2:4512 using rdmacm,tcp cms".
func (l *Log) readListenerFailure(m *message) bool {
	quote, ok := l.since(m, "client ep ")
	return ok && !m.routine() && l.add(m, event{kind: noListener, quote: quote, peer: address{text: withoutPort(firstWord(m.tail))}})
}

// readManagerEvent reads "got error event RDMA_CM_EVENT_ADDR_ERROR, event status ...". UCX then tries TCP.
func (l *Log) readManagerEvent(m *message) bool {
	return !m.routine() && l.add(m, event{kind: rdmacmFailed, detail: firstWord(m.tail), quote: m.text})
}

func (l *Log) readDisabledDevice(m *message) bool {
	quote, ok := l.since(m, "device ")
	return ok && !m.routine() && l.add(m, event{kind: deviceNotEnabled, quote: quote})
}

// readMixedLinkTypes reads NCCL's "Remote RoCE device is incompatible with the local [0]mlx5_0:1/IB. Try selecting ...".
func (l *Log) readMixedLinkTypes(m *message) bool {
	quote, ok := l.since(m, "NET/")
	return ok && !strings.Contains(quote, "to merge") && l.add(m, event{kind: ncclLinkLayers, quote: quote})
}

func (l *Log) readNCCLDisabled(m *message) bool {
	l.ncclWithoutIB = l.ncclWithoutIB || strings.HasPrefix(m.tail, "1")
	return true
}
