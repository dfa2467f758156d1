package joblog

import "strings"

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
func (l *Log) readConfig(m *message) bool {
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
		l.connect(withinHost, list)
		return true
	}
	l.connect(betweenHosts, list)
	switch n := readLanes(list); {
	case n.onlyTCP():
		l.add(m, event{kind: tcpFallback, quote: list})
	case n.gda:
		l.add(m, event{kind: gdaLane, quote: list})
	}
	return true
}

func (l *Log) beginTable(m *message, interNode bool) {
	_, process := m.process()
	switch {
	case !interNode:
		delete(l.interNode, process)
	case len(l.interNode) >= maxHosts || l.interNode == nil:
		l.interNode = map[string]bool{}
		fallthrough
	default:
		l.interNode[strings.Clone(process)] = true
	}
}

// readProtocolRow reads the row for the largest messages: "| 0..inf | software emulation | tcp/eth0 |".
func (l *Log) readProtocolRow(m *message) bool {
	_, process := m.process()
	if !l.interNode[process] {
		return true
	}
	delete(l.interNode, process)
	row := strings.Trim(m.tail, "| ")
	l.connect(betweenHosts, row[strings.LastIndexByte(row, '|')+1:])
	if readLanes(row).onlyTCP() {
		l.add(m, event{kind: tcpFallback, quote: row})
	}
	return true
}

// readOldConfig reads the "ep_cfg[1]: tag(tcp/eth0);" of UCX 1.10 to 1.14.
func (l *Log) readOldConfig(m *message) bool {
	_, list, ok := strings.Cut(m.tail, "]: ")
	if !ok || strings.Contains(list, "self/") {
		return ok
	}
	switch n := readLanes(list); {
	case n.shared:
		l.connect(withinHost, list)
	case n.onlyTCP():
		l.add(m, event{kind: tcpToSomePeer, quote: list})
		fallthrough
	case n.rdma:
		l.connect(toSomePeer, list)
	}
	return true
}

// readDebugLane reads "lane[0]:  8:rc_mlx5/mlx5_0:1.0 md[4] -> md[4]/ib/sysdev[255] rma_bw#0 am".
func (l *Log) readDebugLane(m *message) bool {
	_, lane, ok := strings.Cut(m.head, "lane[")
	_, lane, _ = strings.Cut(lane, "]:")
	_, lane, _ = strings.Cut(lane, ":")
	if n := readLanes(firstWord(lane)); n.rdma || n.tcp {
		l.connect(toSomePeer, firstWord(lane))
		if n.tcp && !strings.Contains(lane, "tcp/lo") && strings.Contains(m.tail+" ", " am ") {
			l.add(m, event{kind: tcpToSomePeer, quote: firstWord(lane)})
		}
	}
	return ok
}

func (l *Log) readNCCLNoDevice(m *message) bool {
	quote, ok := l.since(m, "NET/IB")
	return ok && l.add(m, event{kind: ncclNoDevice, quote: quote})
}

// readNCCLSocket reads "Channel 00/0 : 0[0] -> 8[0] [send] via NET/Socket/0".
func (l *Log) readNCCLSocket(m *message) bool {
	return strings.HasSuffix(m.head, "via ") && l.add(m, event{kind: ncclSockets, quote: l.from(m, len("via "))})
}

func (l *Log) readNCCLConnected(m *message) bool {
	if strings.Contains(m.head, "NCCL INFO") {
		l.connect(toSomePeer, "")
	}
	return true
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
