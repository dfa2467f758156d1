package ibscan

import (
	"fmt"
	"strings"
)

// This file reads the form of ibnetdiscover -p, one line for each port:
//
//	CA 134 1 0x7cfe9003003b4bde 4x EDR - SW 1719 10 0x7cfe9003009ce5b0 ( 'a' - 'b' )

func portsKind(word string) kind {
	switch {
	case strings.EqualFold(word, "SW"):
		return switchNode
	case strings.EqualFold(word, "CA"):
		return adapterNode
	case strings.EqualFold(word, "RT"):
		return routerNode
	}
	return 0
}

func startsPortsLine(line string) bool {
	c := cursor{text: line}
	return portsKind(c.word()) != 0
}

func isPortsLine(line string) bool {
	c := cursor{text: line}
	c.portsEnd()
	return !c.failed
}

// portsEnd reads "CA lid port 0xguid".
func (c *cursor) portsEnd() (key nodeKey, port uint8) {
	if key.kind = portsKind(c.word()); key.kind == 0 {
		c.failed = true
		return key, 0
	}
	c.space()
	c.number()
	c.space()
	port = c.portNumber()
	key.guid = c.hexGUID()
	return key, port
}

func (p *parser) readPortsLine(line string) error {
	const damaged = "the port's line is damaged or cut short; %s"
	c := cursor{text: line}
	key, port := c.portsEnd()
	linkRate := parseRate(c.word(), c.word())
	// A width or speed that the tool does not know may take several words.
	rest := strings.IndexAny(c.text, "-'")
	if c.failed || rest < 0 {
		return fmt.Errorf(damaged, rescan)
	}
	c.text = c.text[rest:]
	id, err := p.nodeOr(p.current, key)
	if err != nil {
		return err
	}
	p.portsForm, p.current, p.port = true, id, port
	n := &p.nodes[id]
	n.listed, n.lines, n.lastPort = true, n.lines+1, max(n.lastPort, port)

	if !c.skip("-") {
		if len(c.text) < len("''") || !strings.HasSuffix(c.text, "'") {
			return fmt.Errorf(damaged, rescan)
		}
		p.describe(id, strings.TrimSpace(c.text[1:len(c.text)-1]))
		return nil
	}
	peerKey, peerPort := c.portsEnd()
	own, other, ok := cutDescriptions(c.text, key.kind)
	if c.failed || !ok {
		return fmt.Errorf(damaged, rescan)
	}
	p.describe(id, own)
	if isAggregationNode(own) || isAggregationNode(other) {
		return nil
	}
	peer, err := p.nodeOr(p.peerOf(end{id, port}), peerKey)
	if err != nil {
		return err
	}
	if !p.nodes[peer].listed {
		p.describe(peer, other)
	}
	return p.connect(end{id, port}, end{peer, peerPort}, 0, linkRate)
}

func (p *parser) describe(id nodeID, description string) {
	if n := &p.nodes[id]; n.description != description {
		n.description = p.keep(description)
	}
}

// cutDescriptions reads "( 'own' - 'other' )". If the separator itself is part
// of a description, it is taken to be in a switch's.
func cutDescriptions(text string, ownKind kind) (own, other string, ok bool) {
	const separator = "' - '"
	first, last := strings.IndexByte(text, '\''), strings.LastIndexByte(text, '\'')
	if first == last || !strings.HasSuffix(text, ")") {
		return "", "", false
	}
	text = text[first+1 : last]
	cut := strings.Index(text, separator)
	if ownKind == switchNode {
		cut = strings.LastIndex(text, separator)
	}
	if cut < 0 {
		return "", "", false
	}
	return strings.TrimSpace(text[:cut]), strings.TrimSpace(text[cut+len(separator):]), true
}

// endsInsideSwitch reports whether the file stops while it counts a switch's ports down to 1.
func (p *parser) endsInsideSwitch() bool {
	last := p.nodes[p.current]
	return last.kind == switchNode && p.port > 1 && last.lines == last.lastPort-p.port+1
}

// isExcerpt tells a selection of lines from a file that lost its end: the tool
// lists every port of a switch, cabled or not, before it goes on to the next.
func (p *parser) isExcerpt() bool {
	for id, n := range p.nodes {
		if n.kind == switchNode && nodeID(id) != p.current && n.lines < n.lastPort {
			return true
		}
	}
	return false
}
