package ibscan

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unsafe"
)

const (
	rescan       = "run ibnetdiscover again and keep all of its output"
	chunkSize    = 64 << 10
	noBreakSpace = "\u00a0"
)

var errLongLine = fmt.Errorf("the line is longer than %d bytes", MaxLineLength)

type nodeKey struct {
	guid GUID
	kind kind
}

type parser struct {
	Scan
	linkInfo
	index map[GUID]nodeID
	line  int32
	// current is the node whose lines are being read, or -1.
	current            nodeID
	records, portsForm bool
	// port is that of the latest line in the ports form.
	port uint8
	// errors counts ibnetdiscover's own complaints.
	errors, firstError int32

	kept strings.Builder
	// freePorts is cut into the port tables of adapters.
	freePorts []int32
	// lastRate is what lastRateWord, with the space before it, stands for.
	lastRate     rate
	lastRateWord string
}

// Looks reports whether text has a line that only ibnetdiscover or iblinkinfo writes.
func Looks(text string) bool {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "# Topology file: generated") || isPortsLine(line) || isLinkLine(line) {
			return true
		}
		if _, isHeader := cutHeader(line); isHeader {
			return true
		}
	}
	return false
}

// Parse reads any form of ibnetdiscover's topology output (plain, -g, -f, -s
// or -p) or of iblinkinfo's. Lines that belong to none, such as prompts, are
// skipped. The size in bytes is a hint, and may be 0.
func Parse(name string, input io.Reader, size int) (*Scan, error) {
	// A node takes about 300 bytes, and a cable 250.
	p := &parser{index: make(map[GUID]nodeID, size/300), current: -1}
	p.nodes, p.cables = make([]node, 0, size/300), make([]cable, 0, size/250)
	chunks := bufio.NewScanner(input)
	chunks.Buffer(make([]byte, chunkSize), chunkSize)
	chunks.Split(wholeLines)
	for chunks.Scan() {
		// A chunk is not copied, so whatever outlives it must go through keep.
		for text := unsafe.String(&chunks.Bytes()[0], len(chunks.Bytes())); text != ""; {
			line, rest, ended := strings.Cut(text, "\n")
			text = rest
			p.line++
			if err := p.readLine(strings.TrimSpace(line), ended); err != nil {
				return nil, fmt.Errorf("%s:%d: %w", name, p.line, cmp.Or(chunks.Err(), err))
			}
		}
	}
	if err := chunks.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, fmt.Errorf("%s:%d: %w", name, p.line+1, errLongLine)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(p.links) > 0 {
		if err := p.joinLinks(name); err != nil {
			return nil, err
		}
	}
	p.files = []file{{name, nodeID(len(p.nodes))}}
	if err := p.finish(name); err != nil {
		return nil, err
	}
	scan := p.Scan
	return &scan, nil
}

// wholeLines splits the input after the last line end that has been read.
func wholeLines(data []byte, atEOF bool) (advance int, chunk []byte, err error) {
	if advance = bytes.LastIndexByte(data, '\n') + 1; advance == 0 && atEOF {
		advance = len(data)
	}
	if advance == 0 {
		return 0, nil, nil
	}
	return advance, data[:advance], nil
}

// keep copies a description out of its chunk, into a block shared with others.
func (p *parser) keep(description string) string {
	description = strings.TrimSpace(description)
	if p.kept.Cap()-p.kept.Len() < len(description) {
		p.kept.Reset()
		p.kept.Grow(chunkSize)
	}
	p.kept.WriteString(description)
	return p.kept.String()[p.kept.Len()-len(description):]
}

func (p *parser) readLine(line string, ended bool) error {
	// Text pasted from a web page has these.
	if strings.Contains(line, noBreakSpace) {
		line = strings.ReplaceAll(line, noBreakSpace, " ")
	}
	switch {
	case line == "" || line[0] == '#':
		return nil
	case len(line) > MaxLineLength:
		return errLongLine
	case len(p.nodes) >= MaxNodes:
		return fmt.Errorf("the scan has more than %d nodes", MaxNodes)
	case line[0] == '[' && (len(line) == 1 || isDigit(line[1])):
		return p.readCable(line, ended)
	case len(line) <= len("sysimgguid=0x0123456789abcdef") && strings.IndexByte(line, '=') > 0:
		return nil
	}
	if rest, isHeader := cutHeader(line); isHeader {
		p.dropLinks()
		return p.readHeader(rest)
	}
	if isPortsLine(line) || !ended && p.portsForm && startsPortsLine(line) {
		p.dropLinks()
		return p.readPortsLine(line)
	}
	if isComplaint(line) {
		if p.errors++; p.errors == 1 {
			p.firstError = p.line
		}
		return nil
	}
	// Where a file has the output of both tools, ibnetdiscover's will do.
	if p.records || p.portsForm {
		return nil
	}
	if isLinkLine(line) {
		return p.readLinkLine(line)
	}
	return p.readLinkHeader(line)
}

func isComplaint(line string) bool {
	return !strings.HasPrefix(line, "DR path") &&
		(strings.Contains(line, "ibwarn:") || strings.Contains(line, "iberror:") || strings.Contains(line, "ibpanic:") || strings.Contains(line, ".c:"))
}

// cutHeader recognises `Switch 36 "S-`, and returns the text from the quote on.
func cutHeader(line string) (rest string, ok bool) {
	c := cursor{text: line}
	word := c.word()
	if !strings.EqualFold(word, "Ca") && !strings.EqualFold(word, "Switch") && !strings.EqualFold(word, "Rt") {
		return "", false
	}
	c.space()
	c.number()
	c.space()
	return c.text, !c.failed && strings.HasPrefix(c.text, `"`)
}

func (p *parser) readHeader(rest string) error {
	c := cursor{text: rest}
	key := c.nodeName()
	first, last := strings.IndexByte(c.text, '"'), strings.LastIndexByte(c.text, '"')
	if c.failed || first >= 0 && first == last {
		return fmt.Errorf("the node's header is damaged or cut short; %s", rescan)
	}
	id, err := p.nodeOr(p.nextRecord(key), key)
	if err != nil {
		return err
	}
	p.current, p.records = id, true
	p.nodes[id].listed = true
	if first >= 0 {
		p.nodes[id].description = p.keep(c.text[first+1 : last])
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
	linkRate, rated := p.findRate(c.text)
	switch {
	case c.failed, !ended && !rated:
		return fmt.Errorf("the cable's line is damaged or cut short; %s", rescan)
	case p.current < 0:
		return fmt.Errorf("a cable comes before any Switch or Ca line, so the start of the scan is missing; %s", rescan)
	}
	from := end{p.current, port}
	peer, err := p.nodeOr(p.peerOf(from), key)
	if err != nil {
		return err
	}
	return p.connect(from, end{peer, peerPort}, max(portGUID, peerGUID), linkRate)
}

// findRate looks for a word such as 4xNDR after the last description.
func (p *parser) findRate(comment string) (rate, bool) {
	if p.lastRateWord != "" && strings.HasSuffix(comment, p.lastRateWord) {
		return p.lastRate, true
	}
	comment = comment[strings.LastIndexByte(comment, '"')+1:]
	x := strings.IndexAny(comment, "xX")
	if x < 0 {
		return rate{}, false
	}
	after := cursor{text: comment[x+1:]}
	speed, space := after.word(), strings.LastIndexAny(comment[:x], " \t")
	found := parseRate(comment[space+1:x], speed)
	if space >= 0 && len(speed) >= len("SDR") {
		p.lastRate, p.lastRateWord = found, strings.Clone(comment[space:])
	}
	return found, len(speed) >= len("SDR")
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
		p.excerpt = p.isExcerpt()
		p.doubts = append(p.doubts, doubt{name, fmt.Sprintf("%s, the first on line %d", text, oneEnded[0].line)})
	}
	if p.errors > 0 {
		p.doubts = append(p.doubts, doubt{name, fmt.Sprintf("The tool reported errors (%d, the first on line %d)", p.errors, p.firstError)})
	}
	return nil
}
