package ibscan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// This file reads iblinkinfo. Its default form has a header for each node, and
// names the far end of a cable by LID:
//
//	Switch: 0x0002c9030004e938 leaf1:
//	    1   21[  ] ==( 4X  53.125 Gbps Active/  LinkUp)==>  3  1[  ] "spine1" ( )
//
// With --line there are no headers, so nothing says which nodes are switches:
//
//	0x0002c9030004e938 "leaf1" 1 21[  ] ==( 4X ...)==> 0x0002c9030004e940 3 1[  ] "spine1" ( )
//
// A cable may name a node before its lines come, so cables are joined at the end.

const (
	linkStart, linkEnd = "==(", "==>"
	relink             = "run iblinkinfo again and keep all of its output"
	// maxAdapterPort is the highest port number that an adapter has.
	maxAdapterPort = 2
)

var errDamagedLink = fmt.Errorf("the port's line is damaged or cut short; %s", relink)

// A lidPort is a port as the default form names it.
type lidPort struct {
	description string
	lid         uint16
	port        uint8
}

// A link is a cable as one of its ends lists it.
type link struct {
	from     end
	line     int32
	lid      uint16
	rate     rate
	peerGUID GUID
	peer     lidPort
}

type linkInfo struct {
	links   []link
	oneLine bool
	// header holds the kind and description of the adapter or router whose lines follow.
	header node
	// last is the node of the latest port.
	last nodeID
}

func isLinkLine(line string) bool {
	return strings.Contains(line, linkEnd) && strings.Contains(line, "] "+linkStart)
}

// dropLinks forgets what iblinkinfo gave, when ibnetdiscover's output begins.
func (p *parser) dropLinks() {
	if !p.records && !p.portsForm {
		p.linkInfo, p.nodes, p.current = linkInfo{}, p.nodes[:0], -1
		clear(p.index)
	}
}

// readLinkHeader reads "Switch: 0xGUID name:" or "CA: name:". Older versions have no colon after the first word.
func (p *parser) readLinkHeader(line string) (err error) {
	text, isHeader := strings.CutSuffix(line, ":")
	c := cursor{text: text}
	switch word := strings.ToLower(c.word()); {
	case !isHeader:
	case word == "ca:":
		p.current, p.header = -1, node{kind: adapterNode, description: p.keep(c.text)}
	case word == "router:":
		p.current, p.header = -1, node{kind: routerNode, description: p.keep(c.text)}
	case word == "switch:" || word == "switch":
		if guid := c.hexGUID(); !c.failed {
			if p.current, err = p.node(nodeKey{guid, switchNode}); err == nil {
				p.header = node{}
				p.describe(p.current, strings.TrimSpace(c.text))
			}
		}
	}
	return err
}

func (p *parser) readLinkLine(line string) (err error) {
	start := strings.Index(line, "] "+linkStart) + len("] ")
	state, far, _ := strings.Cut(line[start:], linkEnd)
	c := cursor{text: line[:start]}
	id, guid := p.current, c.optionalGUID()
	if guid != 0 {
		own := p.header
		if description, quoted := c.quoted(); quoted {
			// --line. The kind is settled once all lines are counted.
			own, p.oneLine = node{kind: adapterNode, description: description}, true
		}
		if c.failed || own.kind == 0 {
			return errDamagedLink
		}
		if id, err = p.node(nodeKey{guid, own.kind}); err != nil {
			return err
		}
		p.describe(id, strings.TrimSpace(own.description))
	}
	own := c.lidPort()
	switch {
	case c.failed:
		return errDamagedLink
	case id < 0:
		return fmt.Errorf("a port comes before its Switch line, so a part of the scan is missing; %s", relink)
	case len(p.links) >= MaxNodes:
		return fmt.Errorf("the scan has more than %d cabled ports", MaxNodes)
	}
	p.last = id
	n := &p.nodes[id]
	n.listed, n.lines, n.lastPort = true, min(n.lines, maxPort-1)+1, max(n.lastPort, own.port)

	c = cursor{text: strings.TrimSpace(far)}
	if strings.HasPrefix(c.text, "[") || strings.HasPrefix(c.text, `"Port not available"`) {
		return nil
	}
	l := link{from: end{id, own.port}, line: p.line, lid: own.lid, rate: parseLinkRate(state), peerGUID: c.optionalGUID(), peer: c.lidPort()}
	description, quoted := c.quoted()
	if c.failed || !quoted {
		return errDamagedLink
	}
	l.peer.description = p.keep(description)
	p.links = append(p.links, l)
	return nil
}

// parseLinkRate reads "==( 4X 53.125 Gbps Active/ LinkUp)".
func parseLinkRate(state string) rate {
	c := cursor{text: strings.TrimPrefix(state, linkStart)}
	width := c.word()
	if strings.Contains(state, "FDR10") {
		return parseRate(width, "FDR10")
	}
	signal, _ := strconv.ParseFloat(c.word(), 64) // an unknown speed stays 0
	return parseRate(width, speeds[max(slices.IndexFunc(speeds, func(s speed) bool { return s.signal == signal }), 0)].name)
}

// joinLinks turns the links into cables.
func (p *parser) joinLinks(name string) error {
	switchesOnly := true
	for i := range p.nodes {
		// Each port of an adapter has a GUID of its own, and so one line.
		if n := &p.nodes[i]; n.lines > 1 || n.lastPort > maxAdapterPort || n.kind == adapterNode && p.oneLine && looksLikeSwitch(n.description) {
			n.kind = switchNode
		}
		switchesOnly = switchesOnly && p.nodes[i].kind == switchNode
	}
	byLID := map[lidPort]nodeID{}
	for _, l := range p.links {
		if l.peerGUID != 0 {
			continue
		}
		own := lidPort{p.nodes[l.from.node].description, l.lid, l.from.port}
		if other, seen := byLID[own]; seen && other != l.from.node {
			return fmt.Errorf("%s:%d: two nodes have LID %d and one description, so their cables cannot be told apart; run iblinkinfo --line", name, l.line, l.lid)
		}
		byLID[own] = l.from.node
	}
	for _, l := range p.links {
		peer, listed := byLID[l.peer]
		if l.peerGUID != 0 {
			peer, listed = p.index[l.peerGUID]
		}
		if !listed {
			if !switchesOnly || l.peer.port > maxAdapterPort || looksLikeSwitch(l.peer.description) {
				return fmt.Errorf("%s:%d: the cable leads to %q, whose port has no line, so the scan is cut short; %s", name, l.line, l.peer.description, relink)
			}
			peer = nodeID(len(p.nodes))
			p.nodes = append(p.nodes, node{guid: l.peerGUID, kind: adapterNode, description: l.peer.description, line: l.line})
		}
		p.line = l.line
		if err := p.connect(l.from, end{peer, l.peer.port}, 0, l.rate); err != nil {
			return fmt.Errorf("%s:%d: %w", name, l.line, err)
		}
		if !listed {
			p.cables[len(p.cables)-1].mirrored = true
		}
	}
	if i := slices.IndexFunc(p.cables, func(c cable) bool { return !c.mirrored }); i >= 0 {
		return fmt.Errorf("%s:%d: the cable appears from one end only, so the scan is cut short; %s", name, p.cables[i].line, relink)
	}
	if p.endsInShortSwitch() {
		p.doubts = append(p.doubts, doubt{name, "The last switch has fewer ports than any other, so the file may be cut short"})
	}
	if switchesOnly {
		p.doubts = append(p.doubts, doubt{name, "Only switches have lines, as with --switches-only, so a node without any is taken for an adapter"})
	}
	return nil
}

// endsInShortSwitch finds a cut that took only a switch's last ports and the hosts on them, which no other line names.
func (p *parser) endsInShortSwitch() bool {
	last, others := p.nodes[p.last], 0
	for id, n := range p.nodes {
		if n.kind == switchNode && nodeID(id) != p.last {
			if others++; n.lastPort <= last.lastPort {
				return false
			}
		}
	}
	return others > 0 && last.kind == switchNode
}

// looksLikeSwitch knows the descriptions that switches have from the factory.
func looksLikeSwitch(description string) bool {
	return strings.HasPrefix(description, "MF0;") || slices.ContainsFunc([]string{"Quantum", "SwitchIB", "SwitchX", "Infiniscale"}, func(model string) bool { return strings.Contains(description, model) })
}

// lidPort reads "12 7[  ]".
func (c *cursor) lidPort() lidPort {
	c.space()
	lid := c.number()
	c.space()
	port := c.portNumber()
	c.expect("[")
	_, rest, closed := strings.Cut(c.text, "]")
	c.text, c.failed = rest, c.failed || !closed || lid > 0xffff
	return lidPort{lid: uint16(lid), port: port}
}
