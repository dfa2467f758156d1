package ibscan

import "strings"

// A cursor reads a line from left to right, and remembers that a step failed.
type cursor struct {
	text   string
	failed bool
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isSpace(c byte) bool { return c == ' ' || c == '\t' }

func (c *cursor) space() {
	for c.text != "" && isSpace(c.text[0]) {
		c.text = c.text[1:]
	}
}

func (c *cursor) word() string {
	c.space()
	n := 0
	for n < len(c.text) && !isSpace(c.text[n]) {
		n++
	}
	word := c.text[:n]
	c.text = c.text[n:]
	return word
}

func (c *cursor) skip(prefix string) (found bool) {
	c.text, found = strings.CutPrefix(c.text, prefix)
	return found
}

func (c *cursor) expect(prefix string) {
	if !c.skip(prefix) {
		c.failed = true
	}
}

func (c *cursor) number() (value int) {
	const maxDigits = 9
	n := 0
	for ; n < len(c.text) && isDigit(c.text[n]); n++ {
		value = value*10 + int(c.text[n]-'0')
	}
	c.text, c.failed = c.text[n:], c.failed || n == 0 || n > maxDigits
	return value
}

func (c *cursor) portNumber() uint8 {
	port := c.number()
	c.failed = c.failed || port > maxPort
	return uint8(port)
}

// hexValues holds each hexadecimal digit's value plus one.
var hexValues = func() (values [256]uint8) {
	for i := range uint8(16) {
		values["0123456789abcdef"[i]], values["0123456789ABCDEF"[i]] = i+1, i+1
	}
	return values
}()

func (c *cursor) guid() (guid GUID) {
	n := 0
	for ; n < len(c.text) && hexValues[c.text[n]] != 0; n++ {
		guid = guid<<4 | GUID(hexValues[c.text[n]]-1)
	}
	c.text, c.failed = c.text[n:], c.failed || n == 0 || n > 16
	return guid
}

// nodeName reads `"S-0002c903656412a0"`.
func (c *cursor) nodeName() (key nodeKey) {
	switch {
	case c.skip(`"S-`), c.skip(`"s-`):
		key.kind = switchNode
	case c.skip(`"H-`), c.skip(`"h-`):
		key.kind = adapterNode
	case c.skip(`"R-`), c.skip(`"r-`):
		key.kind = routerNode
	default:
		c.failed = true
	}
	key.guid = c.guid()
	c.expect(`"`)
	return key
}

// port reads "[13]", then "[ext 6]" and "(guid)" if they are there.
func (c *cursor) port() (port uint8, guid GUID) {
	c.expect("[")
	port = c.portNumber()
	c.expect("]")
	if c.skip("[ext ") || c.skip("[EXT ") {
		c.number()
		c.expect("]")
	}
	// A link between two adapters has a space before the GUID.
	c.space()
	if c.skip("(") {
		guid = c.guid()
		c.expect(")")
	}
	return port, guid
}

func (c *cursor) hexGUID() GUID {
	if c.space(); !c.skip("0X") {
		c.expect("0x")
	}
	return c.guid()
}

// optionalGUID returns 0 if no GUID comes next.
func (c *cursor) optionalGUID() GUID {
	if c.space(); strings.HasPrefix(c.text, "0x") || strings.HasPrefix(c.text, "0X") {
		return c.hexGUID()
	}
	return 0
}

// quoted reads up to the last quote, since a description may hold some.
func (c *cursor) quoted() (text string, found bool) {
	c.space()
	last := strings.LastIndexByte(c.text, '"')
	if last < 1 || c.text[0] != '"' {
		return "", false
	}
	text, c.text = c.text[1:last], c.text[last+1:]
	return text, true
}
