package ibscan

import "fmt"

// nodeOr returns guess if it is the node. That saves most look-ups in the
// index, which are the slowest step of a large scan.
func (p *parser) nodeOr(guess nodeID, key nodeKey) (nodeID, error) {
	if guess >= 0 && int(guess) < len(p.nodes) && p.nodes[guess].guid == key.guid && p.nodes[guess].kind == key.kind {
		return guess, nil
	}
	return p.node(key)
}

// nextRecord guesses that records come in the order of first mention, or its reverse.
func (p *parser) nextRecord(key nodeKey) nodeID {
	if p.current > 0 && p.nodes[p.current-1].guid == key.guid {
		return p.current - 1
	}
	return p.current + 1
}

// peerOf returns the node that has already listed a cable to this port, or -1.
func (p *parser) peerOf(e end) nodeID {
	if index := *p.slot(e); index != 0 {
		return p.cables[index-1].ends[0].node
	}
	return -1
}

func (p *parser) node(key nodeKey) (nodeID, error) {
	id, known := p.index[key.guid]
	if !known {
		id = nodeID(len(p.nodes))
		p.index[key.guid] = id
		p.nodes = append(p.nodes, node{guid: key.guid, kind: key.kind, line: p.line})
	}
	if p.nodes[id].kind != key.kind {
		return 0, fmt.Errorf("GUID %s belongs to another kind of node on line %d", key.guid, p.nodes[id].line)
	}
	return id, nil
}

func (p *parser) slot(e end) *int32 {
	const adapterPorts = 3 // numbers 0 to 2
	n := &p.nodes[e.node]
	if n.cables == nil {
		if len(p.freePorts) < adapterPorts {
			p.freePorts = make([]int32, adapterPorts<<10)
		}
		n.cables, p.freePorts = p.freePorts[:adapterPorts:adapterPorts], p.freePorts[adapterPorts:]
	}
	if missing := int(e.port) + 1 - len(n.cables); missing > 0 {
		n.cables = append(n.cables, make([]int32, missing)...)
	}
	return &n.cables[e.port]
}

// connect records a cable as seen from one end.
func (p *parser) connect(from, to end, portGUID GUID, linkRate rate) error {
	taken := from
	index := *p.slot(from)
	if index == 0 {
		taken, index = to, *p.slot(to)
	}
	if index == 0 {
		p.cables = append(p.cables, cable{ends: [2]end{from, to}, portGUID: portGUID, line: p.line, rate: linkRate, mirrored: from == to})
		*p.slot(from) = int32(len(p.cables))
		*p.slot(to) = int32(len(p.cables))
		return nil
	}
	c := &p.cables[index-1]
	if c.ends != [2]end{to, from} || c.mirrored {
		return fmt.Errorf("port %d of %s is listed twice, here and on line %d; give one scan for each subnet", taken.port, p.nodes[taken.node].guid, c.line)
	}
	c.mirrored = true
	// The ends agree unless the link retrained during the scan.
	c.rate = rate{lowerKnown(c.rate.width, linkRate.width), lowerKnown(c.rate.speed, linkRate.speed)}
	return nil
}

func lowerKnown(a, b uint8) uint8 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
