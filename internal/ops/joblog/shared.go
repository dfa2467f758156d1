package joblog

import (
	"slices"
	"strings"
)

// sharedErrors returns the errors that are worded alike by many programs, as they name the call that failed.
func sharedErrors(p *program) []message {
	if p == anyProgram {
		return verbsErrors
	}
	return slices.Concat(verbsErrors, libraryErrors)
}

// verbsErrors can only be about RDMA, whoever prints them.
var verbsErrors = []message{
	on(means(cleanupFailed), "ibv_dereg", "dereg_mr", "ibv_destroy", "ibv_dealloc", "ibv_close"),
	on((*Log).readPathError, "create_ah", "create ah", "next state rtr", " to rtr", "2rtr"),
	on(createQueue.failed, "qp to init", "qp to rts", "qp to reset", "state to init", "state to rts", "2init", "2rts", ", next state "),
	on((*Log).readPathError, "modify_qp", "qp_modify"),
	on(register.failed, "reg_mr", "reg_dmabuf", "mr_reg", "register memory", "register gpu memory", "register mr", "memory registration failed",
		"allocate mr", "create mr", "create mkey", "create_mkey", "ucp_mem_map"),
	on(createQueue.failed, "create_cq", "create_qp", "create_srq", "create cq", "create qp", "create srq", "completion queue",
		"alloc_pd", "allocate pd", "protection domain", "comp_channel", "completion channel", "devx_obj_create"),
	on(openDevice.failed, "ibv_open_device"),
	on(means(noKernelVerbs), "get_device_list"),
	on(means(noGID), "query_gid", "query gid"),
	on(means(cannotQuery), "query_device", "query_port", "query_hca_cap", "query port"),
	on((*Log).readManagerError, "rdma_resolve", "rdma_connect", "rdma_accept", "rdma_establish", "rdma_cm_event", "rdma_get_cm_event"),
	on(listenByCM.failed, "rdma_create_id", "rdma_create_event", "rdma_bind", "rdma_listen", "rdma_set_option"),
	on(means(queueBroke), "ibv_post_", "poll_cq"),
	on(means(sharedMemoryFull).with("No space left"), "/dev/shm", "shared memory"),
}

// libraryErrors are about a connection if a communication library prints them.
var libraryErrors = []message{
	on(means(tooManyFiles), "too many open files"),
	on(means(peerMemoryMissing), "peer_mem", "peermem"),
	on(means(cleanupFailed), "deregist", "de-regist", "unregist", "dealloc", "to destroy", "to close", "to free", "deconstruct", "unlink"),
	on((*Log).readPeerClosed, "closed by remote", "closed by peer", "reset by peer", "reset by remote", "broken pipe"),
	on((*Log).readSocketError, "connect(", "connect to "),
	on(openSocket.failed, "socket(", "socket creation", "bind(", "listen(", "accept(", "accept failed", "sockopt", "getsockname", "fcntl("),
	on(means(badPeerName), "getaddrinfo", "inet_pton", "address family", "invalid address"),
	on(shareMemory.failed, "shared memory", "shm_open", "shmget", "shmat("),
	on(openDevice.failed, "open device"),
	on(means(cannotQuery), "query device"),
	on(means(gpuCallFailed), "cuda failure", "cuda error", "cuda driver", "cuda device", "cuda context", "cuda primary", "cuda init", "hip failure", "hip device", "hip error", "gpu device"),
	on(means(unsupported), "not support", "unsupported"),
	on(means(outOfMemory), "allocate", "allocating", "allocation", "malloc", "calloc", "alloc memory", "out of memory"),
	on(means(badSetting), "invalid value for", "is out of range", " must be ", " should be ", " must not be "),
}

// readPathError reads a failure to take a queue pair to RTR or to create an address handle, both of which resolve the path.
func (l *Log) readPathError(m *line) bool {
	body := m.body()
	e := event{device: deviceIn(body), peer: address{text: gidAfter(body, "remote GID", "peer_gid=")}, source: gidAfter(body, "local GID", "local_gid=")}
	if e.peer.text == "" {
		_, rest, _ := strings.Cut(body, " of ")
		e.peer = peerIn(firstWord(rest))
	}
	return l.addPathError(m, errnoIn(body), e)
}

// gidAfter returns the GID that follows the last of a key, or "". "local GID index 3" comes before the GID itself.
func gidAfter(text string, keys ...string) string {
	for _, key := range keys {
		if i := strings.LastIndex(text, key); i >= 0 {
			if gid := strings.TrimSuffix(firstWord(strings.TrimLeft(text[i+len(key):], "s ")), "."); strings.Count(gid, ":") > 1 {
				return gid
			}
		}
	}
	return ""
}

// zeroGID is how an empty slot of a GID table is printed.
const zeroGID = "::"

func (l *Log) addPathError(m *line, answer errno, e event) bool {
	e.kind, e.detail = resolvePath.kindFor(answer), answer.String()
	if e.source == zeroGID {
		e.kind = gidGone
	}
	l.addBetweenGIDs(m, e)
	if answer == eNoDev {
		l.add(m, event{kind: foreignNetdev, quote: e.detail})
	}
	return true
}

// addBetweenGIDs counts a failure, and what the GIDs of its two ends give away.
func (l *Log) addBetweenGIDs(m *line, e event) {
	if e.peer.text == zeroGID {
		e.peer = address{}
	}
	mine, theirs := e.source, e.peer.text
	if mine != "" && e.kind != gidGone && theirs != "" && !e.peer.hostOnly && strings.Contains(mine, ".") != strings.Contains(theirs, ".") {
		e.kind, e.detail = familiesDiffer, ""
	}
	l.add(m, e)
	// UCX prints a GID for InfiniBand too, where all are link-local. Only RoCE fails for want of an answer or a route.
	if strings.HasPrefix(theirs, "fe80:") && e.kind != kernelRefused {
		l.add(m, event{kind: linkLocalPeer, quote: theirs})
	}
}

// readManagerError reads a failed call or an error event of the RDMA connection manager.
func (l *Log) readManagerError(m *line) bool {
	e := event{kind: connectByCM.kindFor(errnoIn(m.body()))}
	if strings.Contains(m.body(), "EVENT_REJECTED") {
		e.kind = cmRejected
	}
	for _, key := range [...]string{"dst=", "Peer: ", "remote="} {
		if _, rest, ok := strings.Cut(m.body(), key); ok {
			e.peer.text = socketAddressIn(rest)
		}
	}
	return l.add(m, e)
}

// readSocketError reads a failure of TCP's connect, which may name the peer.
func (l *Log) readSocketError(m *line) bool {
	if strings.HasSuffix(m.head, "_") {
		return false // the end of a function's name
	}
	e := event{kind: connectTCP.kindFor(errnoIn(m.body())), peer: peerIn(m.text)}
	if isBridge(e.peer.text) {
		e.kind, e.peer = bridgeAddress, address{}
	}
	return l.add(m, e)
}

func (l *Log) readPeerClosed(m *line) bool {
	return l.add(m, event{kind: peerClosed, peer: peerIn(m.body())})
}

// peerIn returns the host that an error of a socket names, unless that is the local one.
func peerIn(text string) address {
	name := socketAddressIn(text)
	if strings.HasPrefix(name, "127.") || name == "localhost" || name == "::1" {
		return address{}
	}
	return address{text: name, hostOnly: true}
}

// isBridge reports whether Docker, Podman or libvirt gives that address to a bridge of every host.
func isBridge(ip string) bool {
	second, docker := strings.CutPrefix(ip, "172.")
	second, gateway := strings.CutSuffix(second, ".0.1")
	return docker && gateway && len(second) == 2 && second >= "17" && second <= "31" || ip == "10.88.0.1" || ip == "192.168.122.1"
}

// addCompletion counts a work completion by its status: verbs' number, name or text.
func (l *Log) addCompletion(m *line, status string, e event) bool {
	switch {
	case status == "5" || strings.Contains(status, "FLUSH") || strings.Contains(status, "lushed"):
		e.kind, e.peer = flushed, address{}
	case status == "12" || strings.HasPrefix(status, "IBV_WC_RETRY_EXC") || strings.HasPrefix(status, "transport retry"):
		e.kind = silentPeer
	default:
		e.kind, e.detail = badCompletion, status
	}
	l.addBetweenGIDs(m, e)
	return true
}

// readStatusNumber reads a completion whose status follows the phrase as a number.
func (l *Log) readStatusNumber(m *line) bool {
	status := leadingDigits(strings.TrimLeft(m.tail, " -:="))
	return status != "" && l.addCompletion(m, status, event{})
}

// readAsyncEvent reads an event of an adapter, which programs print in the words of libibverbs.
func (l *Log) readAsyncEvent(m *line) bool {
	e := event{device: deviceIn(m.whole())}
	switch text := m.tail; {
	case m.routine():
		return true
	case strings.Contains(text, "port error"):
		e.kind = portEvent
	case strings.Contains(text, "GID table change"):
		e.kind = gidChanged
	case strings.Contains(text, "local catastrophic error"):
		e.kind = adapterFault
	case containsAny(text, "work queue", "CQ error", "SRQ catastrophic", "WQ fatal", "migration request error"):
		e.kind = badCompletion
	default:
		return containsAny(text, "port active", "client reregistration", " change", "communication established", "path migrated", "queue drained", " reached", "was flushed")
	}
	return l.add(m, e)
}

// readPinnedIndex reads the setting from a command line that was pasted with the log.
func (l *Log) readPinnedIndex(m *line) bool {
	start := len(m.head)
	for start > 0 && nameBytes[m.head[start-1]] {
		start--
	}
	if index := leadingDigits(m.tail); index != "" && start < len(m.head) && m.mark == nil {
		l.logSetting(m.head[start:]+"GID_INDEX", index)
	}
	return false
}
