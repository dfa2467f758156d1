package ibscan

import (
	"errors"
	"fmt"
	"strings"
)

const rescan = "run ibnetdiscover again and keep all of its output"

type nodeKey struct {
	guid GUID
	kind kind
}

type parser struct {
	Scan
	index map[GUID]nodeID
	line  int32
	// current is the node whose lines are being read, or -1.
	current            nodeID
	records, portsForm bool
	// port is that of the latest line in the ports form.
	port uint8
	// errors counts ibnetdiscover's own complaints.
	errors, firstError int32
}

// Looks reports whether text has a line that only ibnetdiscover writes.
func Looks(text string) bool {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "# Topology file: generated") || isPortsLine(line) {
			return true
		}
		if _, _, isHeader := cutHeader(line); isHeader {
			return true
		}
	}
	return false
}

// Parse reads any form of ibnetdiscover's topology output: plain, -g, -f, -s
// or -p. Lines that belong to none, such as prompts, are skipped.
func Parse(name, text string) (*Scan, error) {
	// A node takes about 300 bytes, and a cable 170.
	p := &parser{index: make(map[GUID]nodeID, len(text)/300), current: -1}
	p.nodes, p.cables = make([]node, 0, len(text)/300), make([]cable, 0, len(text)/160)
	for text != "" {
		line, rest, ended := strings.Cut(text, "\n")
		text = rest
		p.line++
		if err := p.readLine(strings.TrimSpace(line), ended); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, p.line, err)
		}
	}
	p.files = []file{{name, nodeID(len(p.nodes))}}
	if err := p.finish(name); err != nil {
		return nil, err
	}
	return &p.Scan, nil
}

func (p *parser) readLine(line string, ended bool) error {
	switch {
	case line == "" || line[0] == '#':
		return nil
	case len(line) > MaxLineLength:
		return fmt.Errorf("the line is longer than %d bytes", MaxLineLength)
	case len(p.nodes) >= MaxNodes:
		return fmt.Errorf("the scan has more than %d nodes", MaxNodes)
	case line[0] == '[' && (len(line) == 1 || isDigit(line[1])):
		return p.readCable(line, ended)
	case len(line) <= len("sysimgguid=0x0123456789abcdef") && strings.IndexByte(line, '=') > 0:
		return nil
	}
	if _, rest, isHeader := cutHeader(line); isHeader {
		return p.readHeader(rest)
	}
	if isPortsLine(line) || !ended && p.portsForm && startsPortsLine(line) {
		return p.readPortsLine(line)
	}
	if isComplaint(line) {
		if p.errors++; p.errors == 1 {
			p.firstError = p.line
		}
	}
	return nil
}

func isComplaint(line string) bool {
	return !strings.HasPrefix(line, "DR path") &&
		(strings.Contains(line, "ibwarn:") || strings.Contains(line, "iberror:") || strings.Contains(line, "ibpanic:") || strings.Contains(line, ".c:"))
}

// cutHeader recognises `Switch 36 "S-`, and returns the text from the quote on.
func cutHeader(line string) (word, rest string, ok bool) {
	c := cursor{text: line}
	word = c.word()
	if !strings.EqualFold(word, "Ca") && !strings.EqualFold(word, "Switch") && !strings.EqualFold(word, "Rt") {
		return "", "", false
	}
	c.space()
	c.number()
	c.space()
	return word, c.text, !c.failed && strings.HasPrefix(c.text, `"`)
}

func (p *parser) readHeader(rest string) error {
	c := cursor{text: rest}
	key := c.nodeName()
	first, last := strings.IndexByte(c.text, '"'), strings.LastIndexByte(c.text, '"')
	if c.failed || first >= 0 && first == last {
		return fmt.Errorf("the node's header is damaged or cut short; %s", rescan)
	}
	id, err := p.node(key)
	if err != nil {
		return err
	}
	p.current, p.records = id, true
	p.nodes[id].listed = true
	if first >= 0 {
		p.nodes[id].description = strings.TrimSpace(c.text[first+1 : last])
	}
	return nil
}

// readCable reads `[1](guid) "S-guid"[7] # ... "description" lid 4 4xNDR`.
func (p *parser) readCable(line string, ended bool) error {
	c := cursor{text: line}
	port, portGUID := c.port()
	c.space()
	key := c.nodeName()
	peerPort, peerGUID := c.port()
	linkRate, rated := findRate(c.text)
	switch {
	case c.failed, !ended && !rated:
		return fmt.Errorf("the cable's line is damaged or cut short; %s", rescan)
	case p.current < 0:
		return fmt.Errorf("a cable comes before any Switch or Ca line, so the start of the scan is missing; %s", rescan)
	}
	peer, err := p.node(key)
	if err != nil {
		return err
	}
	return p.connect(end{p.current, port}, end{peer, peerPort}, max(portGUID, peerGUID), linkRate)
}

// findRate looks for a word such as 4xNDR after the last description.
func findRate(comment string) (rate, bool) {
	comment = comment[strings.LastIndexByte(comment, '"')+1:]
	x := strings.IndexAny(comment, "xX")
	if x < 0 {
		return rate{}, false
	}
	after := cursor{text: comment[x+1:]}
	speed := after.word()
	return parseRate(comment[strings.LastIndexAny(comment[:x], " \t")+1:x], speed), len(speed) >= len("SDR")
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
	n := &p.nodes[e.node]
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

var errNoSwitch = errors.New("the scan shows no switch; run ibnetdiscover on a host whose InfiniBand port is Active")

// finish refuses a scan that was cut short, and notes lesser doubts.
func (p *parser) finish(name string) error {
	hasSwitch, hasUnlistedSwitch := false, false
	for _, n := range p.nodes {
		hasSwitch = hasSwitch || n.kind == switchNode
		hasUnlistedSwitch = hasUnlistedSwitch || n.kind == switchNode && !n.listed
		if p.records && !p.portsForm && !n.listed {
			return fmt.Errorf("%s:%d: the cable leads to %s, which has no record, so the scan is cut short; %s", name, n.line, n.guid, rescan)
		}
	}
	if !hasSwitch {
		return fmt.Errorf("%s: %w", name, errNoSwitch)
	}
	if p.portsForm && p.endsInsideSwitch() && !p.isExcerpt() {
		return fmt.Errorf("%s:%d: the ports of the last switch stop at %d, so the scan is cut short; %s", name, p.line, p.port, rescan)
	}
	var oneEnded []cable
	for _, c := range p.cables {
		if c.mirrored {
			continue
		}
		if !p.portsForm && c.ends[1].node == p.current {
			return fmt.Errorf("%s:%d: the last record lacks the cable of line %d, so the scan is cut short; %s", name, p.line, c.line, rescan)
		}
		oneEnded = append(oneEnded, c)
	}
	if len(oneEnded) > 0 {
		text := fmt.Sprintf("%d of %d cables appear from one end only", len(oneEnded), len(p.cables))
		if p.portsForm && (len(oneEnded) > 1 || hasUnlistedSwitch) && !p.isExcerpt() {
			return fmt.Errorf("%s:%d: %s, so the scan is cut short; %s", name, oneEnded[0].line, text, rescan)
		}
		p.doubts = append(p.doubts, doubt{name, fmt.Sprintf("%s, the first on line %d", text, oneEnded[0].line)})
	}
	if p.errors > 0 {
		p.doubts = append(p.doubts, doubt{name, fmt.Sprintf("ibnetdiscover reported errors (%d, the first on line %d)", p.errors, p.firstError)})
	}
	return nil
}
