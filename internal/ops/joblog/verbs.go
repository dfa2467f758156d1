package joblog

import "strings"

// kernelErrors holds what the kernel answers when it cannot resolve a path, by text and by errno.
var kernelErrors = []struct {
	text, errno string
	kind        *kind
}{
	{"Connection timed out", "110", noNeighbour},
	{"No route to host", "113", noNeighbour},
	{"Network is unreachable", "101", kernelNoRoute},
	{"No such device", "19", kernelRefused},
	{"Cannot assign requested address", "99", gidGone},
	{"No data available", "61", gidGone},
	{"Invalid argument", "22", kernelRefused},
}

// addPathError counts a failure to resolve the path to a peer. answer is the kernel's error, as text or errno.
func (l *Log) addPathError(m *message, answer string, e event) bool {
	e.kind = kernelRefused
	for _, known := range kernelErrors {
		if answer == known.errno || strings.Contains(answer, known.text) {
			e.kind, e.detail = known.kind, known.text
			break
		}
	}
	host, _ := m.process()
	l.addFrom(host, m.start, &e)
	if e.detail == "No such device" {
		l.addFrom(host, m.start, &event{kind: foreignNetdev})
	}
	if strings.HasPrefix(e.peer.text, "fe80:") && e.kind != kernelRefused {
		l.addFrom(host, m.start, &event{kind: linkLocalPeer, quote: e.peer.text})
	}
	return true
}

// readAddressHandle reads "ibv_create_ah(dlid=49152 ... dgid=G ...) for UD mlx5 connect on mlx5_2 failed: E".
func (l *Log) readAddressHandle(m *message) bool {
	arguments, rest, _ := strings.Cut(m.tail, ")")
	place, answer, failed := strings.Cut(rest, " failed")
	if !failed || m.routine() {
		return false
	}
	e := event{quote: m.text, device: place[strings.LastIndexByte(place, ' ')+1:], peer: address{text: addressAfter(arguments, "dgid")}}
	if strings.HasSuffix(m.head, "ibv_") {
		e.quote = l.from(m, len("ibv_"))
	}
	if e.peer.text == "" {
		e.peer.text = field(arguments, "dlid=")
	}
	return l.addPathError(m, answer, e)
}

// readReadyToReceive reads UCX's "error modifying QP to RTR: E", and the "Failed to modify QP to RTR" of Mooncake and perftest.
func (l *Log) readReadyToReceive(m *message) bool {
	for _, lead := range []string{"error modifying ", "Failed to modify "} {
		if strings.HasSuffix(m.head, lead) {
			return l.addPathError(m, m.tail, event{quote: l.from(m, len(lead))})
		}
	}
	return false
}

// readModifyQP reads NCCL's "Call to ibv_modify_qp failed with 110 Connection timed out, on dev
// mlx5_0:1, ... remote GID G", and NVSHMEM's "non-zero status: 110 ibv_modify_qp failed".
func (l *Log) readModifyQP(m *message) bool {
	if !strings.HasPrefix(m.tail, " failed") || m.routine() || strings.Contains(m.head, "NCCL INFO") {
		return false // NCCL announces at INFO the tries that it will repeat
	}
	if quote, ok := l.since(m, "non-zero status: "); ok {
		return l.addPathError(m, field(quote, "status: "), event{quote: quote})
	}
	e := event{quote: m.text, device: field(m.tail, "on dev "), peer: address{text: field(m.tail, "remote GID ")}, notUCX: true}
	if !strings.Contains(e.peer.text, ":") {
		e.peer.text = ""
	}
	return l.addPathError(m, m.tail, e)
}

// localGID returns the GID by which a message of NCCL names its own port, or "".
func localGID(text string) string {
	// "local GID index 3" comes before the GID itself.
	for _, key := range []string{"local GID ", "localGid "} {
		if i := strings.LastIndex(text, key); i >= 0 {
			if gid := firstWord(text[i+len(key):]); strings.Contains(gid, ":") && len(gid) <= longestAddress {
				return gid
			}
		}
	}
	return ""
}

// readDevxFailure reads the firmware's refusal to take a queue pair to RTR, which is its command 0x503.
func (l *Log) readDevxFailure(m *message) bool {
	quote, _ := l.since(m, "mlx5dv_")
	toRTR := strings.HasSuffix(firstWord(m.tail), "503") || strings.Contains(m.tail, "2RTR_QP")
	return toRTR && !m.routine() && l.add(m, event{kind: kernelRefused, quote: quote})
}

// A failure is a timeout whose next line, with the peer and the work request, has yet to come.
type failure struct {
	host, process string
	event         event
	// offset is its place in the chunk, until event.line is set.
	offset int
}

// maxFailures is how many processes' lines may come between the two lines of a failure.
const maxFailures = 32

// readRetries reads "Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 ...)".
func (l *Log) readRetries(m *message) bool {
	if !strings.HasSuffix(m.head, "Transport ") {
		return false
	}
	quote := l.from(m, len("Transport "))
	device, _, _ := strings.Cut(field(m.tail, " on "), "/")
	host, process := m.process()
	l.settleFailures(maxFailures - 1)
	l.failures = append(l.failures, failure{host, process, event{kind: silentPeer, quote: quote, device: device}, m.start})
	if whole := l.chunk[m.start:m.end]; strings.Contains(m.tail, "wqe[") || strings.HasSuffix(m.head, "]: Transport ") {
		l.completeFailure(len(l.failures)-1, whole)
	}
	return true
}

// readWorkRequest reads "RC QP 0x1a wqe[0]: SEND ... [rqpn 0x2b dlid=12 ...]".
func (l *Log) readWorkRequest(m *message) bool {
	if !strings.Contains(m.tail, "wqe[") {
		return false
	}
	_, process := m.process()
	for i := len(l.failures) - 1; i >= 0; i-- {
		if waiting := l.failures[i].process; waiting == process || waiting == "" || process == "" {
			l.completeFailure(i, m.tail)
			break
		}
	}
	return true
}

func (l *Log) completeFailure(i int, text string) {
	f := &l.failures[i]
	// A few requests can be posted before the first one times out.
	if index := strings.TrimLeft(field(text, "wqe["), "0"); len(index) > 1 {
		f.event.kind = lostPeer
		l.connect(toSomePeer, "")
	}
	for _, key := range []string{"dgid", "dlid=", "rlid "} {
		if f.event.peer.text = addressAfter(text, key); f.event.peer.text != "" {
			break
		}
	}
	l.addFailure(i)
}

// addressAfter is field for UCX's "dgid=G", "dgid G" and the like, whose second letter is the rare one.
func addressAfter(text, key string) string {
	value := text[min(findByRareByte(text, 0, key, 1)+len(key), len(text)):]
	if value != "" && (value[0] == '=' || value[0] == ' ') {
		value = value[1:]
	}
	return firstWord(value)
}

// settleFailures counts the oldest failures as they are, until only so many wait.
func (l *Log) settleFailures(waiting int) {
	for len(l.failures) > waiting {
		l.addFailure(0)
	}
}

func (l *Log) addFailure(i int) {
	f := &l.failures[i]
	l.addFrom(f.host, f.offset, &f.event)
	l.failures = append(l.failures[:i], l.failures[i+1:]...)
}

// detachFailures lets the waiting failures outlive the chunk.
func (l *Log) detachFailures() {
	for i := range l.failures {
		if f := &l.failures[i]; f.event.line == 0 {
			f.host, f.process, f.event.line = strings.Clone(f.host), strings.Clone(f.process), l.lineAt(f.offset)
			f.event.quote, f.event.device = strings.Clone(f.event.quote), strings.Clone(f.event.device)
		}
	}
}

// readSyndrome reads the other completion errors of mlx5: "Remote access on mlx5_0:1/IB (synd 0x13 ...)".
func (l *Log) readSyndrome(m *message) bool {
	syndrome := firstWord(m.tail)
	if syndrome == "5" || m.routine() {
		return true // flushed after another error
	}
	on := strings.LastIndex(m.head, " on ")
	if on < 0 {
		return false
	}
	start := 0
	for _, before := range []string{"ERROR ", "DIAG ", "WARN ", "FATAL: ", ".c:"} {
		if i := strings.LastIndex(m.head[:on], before); i >= 0 {
			start = max(start, i+len(before))
		}
	}
	device, _, _ := strings.Cut(firstWord(m.head[on+len(" on "):]), "/")
	quote := strings.TrimLeft(l.from(m, len(m.head)-start), "0123456789 ")
	return l.add(m, event{kind: badCompletion, detail: syndrome, quote: quote, device: device})
}

// addCompletion counts a work completion by its status: verbs' number, name or text.
func (l *Log) addCompletion(m *message, status string, e event) bool {
	switch {
	case status == "5" || strings.Contains(status, "FLUSH") || strings.Contains(status, "lushed"):
		return true // flushed after another error
	case status == "12" || strings.HasPrefix(status, "IBV_WC_RETRY_EXC") || strings.HasPrefix(status, "transport retry"):
		e.kind = silentPeer
	default:
		e.kind, e.detail = badCompletion, status
	}
	return l.add(m, e)
}

// readVerbsCompletion reads UCX's "send completion with error: STATUS [qpn ...]", and old NCCL's "Got completion with error 12".
func (l *Log) readVerbsCompletion(m *message) bool {
	status := strings.TrimLeft(m.tail, ": ")
	status, _, _ = strings.Cut(status, ",")
	status, _, _ = strings.Cut(status, " [")
	status, _, _ = strings.Cut(status, " qpn")
	return status != "" && !m.routine() && l.addCompletion(m, status, event{quote: m.text})
}

// readSRDCompletion reads "send completion[0] with error on rdmap0s6/0x55cf: STATUS, vendor_err 0x1".
func (l *Log) readSRDCompletion(m *message) bool {
	quote, ok := l.since(m, "completion[")
	device, rest := cutByte(m.tail, '/')
	_, status, _ := strings.Cut(rest, ": ")
	status, _ = cutByte(status, ',')
	return ok && status != "" && !m.routine() && l.addCompletion(m, status, event{quote: quote, device: device})
}

// readNCCLCompletion reads "Got completion from peer 10.0.0.2<4512> with status=12 ... remoteGids::ffff:10.1.0.2 hca mlx5_2".
// The first address is the peer's socket, and so names only its host.
func (l *Log) readNCCLCompletion(m *message) bool {
	e := event{quote: m.text, device: field(m.tail, " hca "), notUCX: true}
	_, gid, _ := strings.Cut(m.tail, "remoteGid")
	if e.peer.text = firstWord(strings.TrimLeft(gid, "s ")); e.peer.text == "" {
		e.peer.text, _, _ = strings.Cut(firstWord(strings.TrimPrefix(m.tail, " ")), "%")
	}
	status := field(m.tail, "status=")
	if status == "" {
		status = field(m.tail, "with error ")
	}
	return status != "" && l.addCompletion(m, status, e)
}

func (l *Log) readNVSHMEMCompletion(m *message) bool {
	return l.addCompletion(m, leadingDigits(m.tail), event{quote: m.text})
}

// readMooncakeCompletion reads "Process failed for slice (... local_nic: mlx5_7, peer_nic: 10.0.0.2:4512@mlx5_4, ...): STATUS".
func (l *Log) readMooncakeCompletion(m *message) bool {
	arguments, status, ok := strings.Cut(m.tail, "): ")
	if !ok {
		return false
	}
	server, device, _ := strings.Cut(field(arguments, "peer_nic: "), "@")
	if strings.Count(server, ":") == 1 {
		server = withoutPort(server)
	}
	return l.addCompletion(m, status, event{quote: status, device: field(arguments, "local_nic: "), peer: address{server, device}, notUCX: true})
}
