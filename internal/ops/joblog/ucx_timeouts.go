package joblog

import "strings"

// A timeout is one whose next line, with the peer and the work request, has yet to come.
type timeout struct {
	host, process string
	event         event
	// offset is its place in the chunk, until event.line is set.
	offset int
}

// maxTimeouts is how many processes' lines may come between the two lines of a timeout.
const maxTimeouts = 32

// readRetries reads "Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 ...)".
func (l *Log) readRetries(m *line) bool {
	if !strings.HasSuffix(m.head, "Transport ") {
		return false
	}
	device, _, _ := strings.Cut(field(m.tail, " on "), "/")
	host, process := m.process()
	l.settleTimeouts(maxTimeouts - 1)
	l.timeouts = append(l.timeouts, timeout{host, process, event{kind: silentPeer, program: m.program, words: m.whole(), device: device}, m.start})
	if whole := l.chunk[m.start:m.end]; strings.Contains(m.tail, "wqe[") || strings.HasSuffix(m.head, "]: Transport ") {
		l.completeTimeout(len(l.timeouts)-1, whole)
	}
	return true
}

// readWorkRequest reads "RC QP 0x1a wqe[0]: SEND ... [rqpn 0x2b dlid=12 ...]".
func (l *Log) readWorkRequest(m *line) bool {
	if !strings.Contains(m.tail, "wqe[") {
		return false
	}
	_, process := m.process()
	for i := len(l.timeouts) - 1; i >= 0; i-- {
		if waiting := l.timeouts[i].process; waiting == process || waiting == "" || process == "" {
			l.completeTimeout(i, m.tail)
			break
		}
	}
	return true
}

func (l *Log) completeTimeout(i int, text string) {
	f := &l.timeouts[i]
	// A few requests can be posted before the first one times out.
	if index := strings.TrimLeft(field(text, "wqe["), "0"); len(index) > 1 {
		f.event.kind = lostPeer
		l.connect(f.event.program.stack, toSomePeer, "")
	}
	for _, key := range []string{"dgid", "dlid=", "rlid "} {
		if f.event.peer.text = addressAfter(text, key); f.event.peer.text != "" {
			break
		}
	}
	l.addTimeout(i)
}

// addressAfter is field for UCX's "dgid=G", "dgid G" and the like, whose second letter is the rare one.
func addressAfter(text, key string) string {
	value := text[min(findByRareByte(text, 0, key, 1)+len(key), len(text)):]
	if value != "" && (value[0] == '=' || value[0] == ' ') {
		value = value[1:]
	}
	return firstWord(value)
}

// settleTimeouts counts the oldest timeouts as they are, until only so many wait.
func (l *Log) settleTimeouts(waiting int) {
	for len(l.timeouts) > waiting {
		l.addTimeout(0)
	}
}

func (l *Log) addTimeout(i int) {
	f := &l.timeouts[i]
	l.addFrom(f.host, f.offset, &f.event)
	l.timeouts = append(l.timeouts[:i], l.timeouts[i+1:]...)
}

// detachTimeouts lets the waiting timeouts outlive the chunk.
func (l *Log) detachTimeouts() {
	for i := range l.timeouts {
		if f := &l.timeouts[i]; f.event.line == 0 {
			f.host, f.process, f.event.line = strings.Clone(f.host), strings.Clone(f.process), l.lineAt(f.offset)
			f.event.words, f.event.device = strings.Clone(f.event.words), strings.Clone(f.event.device)
		}
	}
}
