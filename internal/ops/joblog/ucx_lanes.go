package joblog

import (
	"strings"

	"github.com/reachwire/reachwire/fabric"
)

// lanes is what a list of lanes holds, leaving out the keepalive lane, which carries no data.
type lanes struct{ tcp, rdma, nvlink, gda, shared bool }

func (n lanes) onlyTCP() bool { return n.tcp && !n.rdma && !n.nvlink }

// readLanes reads "tag(rc_mlx5/mlx5_0:1 tcp/eth0) ka(tcp/eth0)" or "50% on rc_mlx5/mlx5_0:1 and ...".
func readLanes(text string) (n lanes) {
	if before, after, ok := strings.Cut(text, " ka("); ok {
		_, after, _ = strings.Cut(after, ")")
		n, text = readLanes(strings.ReplaceAll(after, " ka(", "")), before
	}
	for {
		slash := strings.IndexByte(text, '/')
		if slash < 0 {
			return n
		}
		start := slash
		for start > 0 && nameBytes[text[start-1]] {
			start--
		}
		switch transport := text[start:slash]; {
		case classOf(transport) == rdma:
			n.rdma, n.gda = true, n.gda || transport == "rc_gda"
		case transport == "tcp":
			n.tcp = true
		case transport == "cuda_ipc":
			n.nvlink = true
		case transport == "sysv" || transport == "posix" || transport == "cma" || transport == "knem" || transport == "xpmem":
			n.shared = true
		}
		text = text[slash+1:]
	}
}

// readConfig reads "inter-node cfg#1 tag(...)", or the same name at the top of a protocol table.
func (l *Log) readConfig(m *line) bool {
	interNode := strings.HasSuffix(m.head, "inter-")
	if strings.Contains(m.head, "| ") {
		l.beginTable(m, interNode)
		return true
	}
	_, list, _ := strings.Cut(m.tail, " ")
	if !strings.Contains(list, "(") || strings.HasPrefix(m.text, "self") {
		return true
	}
	if !interNode {
		l.connect(ucxStack, withinHost, list)
		return true
	}
	l.connect(ucxStack, betweenHosts, list)
	switch n := readLanes(list); {
	case n.onlyTCP():
		l.add(m, event{kind: tcpFallback, quote: list})
	case n.gda:
		l.add(m, event{kind: gdaLane, quote: list})
	}
	return true
}

// A table is a protocol table whose last row has yet to come.
type table struct {
	scope scope
	// gpu says that one of the buffers is on a GPU.
	gpu bool
}

func (l *Log) beginTable(m *line, interNode bool) {
	_, process := m.process()
	if strings.HasPrefix(m.text, "self") {
		delete(l.tables, process)
		return
	}
	if len(l.tables) >= maxHosts || l.tables == nil {
		l.tables = map[string]table{}
	}
	t := table{withinHost, namesGPU(m.tail)}
	if interNode {
		t.scope = betweenHosts
	}
	l.tables[strings.Clone(process)] = t
}

func namesGPU(title string) bool { return containsAny(title, " cuda", " rocm") }

// readTableTitle reads "| remote memory write by ucp_put* from host memory to cuda |" where it has a line of its own.
func (l *Log) readTableTitle(m *line) bool {
	_, process := m.process()
	if t, open := l.tables[process]; open && namesGPU(m.tail) {
		t.gpu = true
		l.tables[strings.Clone(process)] = t
	}
	return true
}

// readProtocolRow reads the row for the largest messages: "| 0..inf | software emulation | tcp/eth0 |".
func (l *Log) readProtocolRow(m *line) bool {
	_, process := m.process()
	t, open := l.tables[process]
	if !open {
		return true
	}
	delete(l.tables, process)
	row := strings.Trim(m.tail, "| ")
	l.connect(ucxStack, t.scope, row[strings.LastIndexByte(row, '|')+1:])
	switch between := t.scope == betweenHosts; {
	case between && readLanes(row).onlyTCP():
		l.add(m, event{kind: tcpFallback, quote: row})
	case between && t.gpu && strings.Contains(row, "frag host"):
		l.add(m, event{kind: stagedByUCX, quote: row})
	}
	// Within a host, emulation is how ordinary host memory is reached.
	if strings.Contains(row, "software emulation") && (t.gpu || t.scope == betweenHosts && !readLanes(row).onlyTCP()) {
		l.add(m, event{kind: emulatedRMA, quote: row})
	}
	return true
}

// readOldConfig reads the "ep_cfg[1]: tag(tcp/eth0);" of UCX 1.10 to 1.14.
func (l *Log) readOldConfig(m *line) bool {
	_, list, ok := strings.Cut(m.tail, "]: ")
	if !ok || strings.Contains(list, "self/") {
		return ok
	}
	switch n := readLanes(list); {
	case n.shared:
		l.connect(ucxStack, withinHost, list)
	case n.onlyTCP():
		l.add(m, event{kind: tcpToSomePeer, quote: list})
		fallthrough
	case n.rdma:
		l.connect(ucxStack, toSomePeer, list)
	}
	return true
}

// readDebugLane reads "lane[0]:  8:rc_mlx5/mlx5_0:1.0 md[4] -> md[4]/ib/sysdev[255] rma_bw#0 am".
func (l *Log) readDebugLane(m *line) bool {
	_, lane, ok := strings.Cut(m.head, "lane[")
	_, lane, _ = strings.Cut(lane, "]:")
	_, lane, _ = strings.Cut(lane, ":")
	if n := readLanes(firstWord(lane)); n.rdma || n.tcp {
		l.connect(ucxStack, toSomePeer, firstWord(lane))
		if n.tcp && !strings.Contains(lane, "tcp/lo") && strings.Contains(m.tail+" ", " am ") {
			l.add(m, event{kind: tcpToSomePeer, quote: firstWord(lane)})
		}
	}
	return ok
}

// allowsRDMA reports whether a value of UCX_TLS leaves an RDMA transport.
func allowsRDMA(tls string) bool {
	list, excluding := strings.CutPrefix(tls, "^")
	for name := range strings.SplitSeq(list, ",") {
		if excluding && name == "ib" {
			return false
		}
		if !excluding && (name == "all" || name == "" || classOf(strings.TrimPrefix(name, `\`)) == rdma) {
			return true
		}
	}
	return excluding
}

// What the lanes show.
var (
	tcpFallback = newKind(fabric.TCPFallback, degraded, "Data between hosts travels over TCP and not RDMA.",
		"The log does not say why. Run again with UCX_TLS=^tcp, which turns the fall-back into an error that names the reason.\n"+compareHosts).needing(noPort | noGPUDirect)
	tcpAsked      = newKind(fabric.TCPFallback, slow, "Data between hosts travels over TCP, since UCX_TLS allows no RDMA transport.", "To use RDMA, add rc to UCX_TLS, or unset it.")
	tcpToSomePeer = newKind(fabric.TCPFallback, remark, "A connection has only TCP lanes. This UCX does not say whether its peer is on another host.", tcpFallback.fix)
	emulatedRMA   = newKind(fabric.EmulatedRMA, slow, "UCX emulates even the largest reads or writes with messages, which both CPUs copy.", "")
	stagedByUCX   = newKind(fabric.NoGPUDirect, slow, "UCX copies GPU buffers through host memory on their way to another host.", enableGPUDirect)
	gdaLane       = newKind(fabric.GDAUnchecked, remark, "A lane uses rc_gda, which up to UCX 1.22.0 calls every peer reachable.",
		"With snapshots of both hosts:\n  reachwire check --require gda A.json B.json")
)
