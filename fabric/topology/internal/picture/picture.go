// Package picture draws trees of groups as nested boxes, in SVG.
package picture

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/reachwire/reachwire/internal/words"
)

// MaxCards is the most cards in a panel. Past it, the innermost groups are drawn as their parents.
const MaxCards = 600

// Sizes, in pixels.
const (
	pageWidth, margin     = 1280, 20
	cardWidth, cardHeight = 188, 56
	pad, gap, titleHeight = 8, 6, 24
	// letterWidth is that of the 11-pixel monospace font, rounded up.
	letterWidth = 6.7
)

const style = `text{font:11px ui-monospace,Menlo,Consolas,monospace;fill:#1f2933}
.heading{font:bold 17px sans-serif}.panel{font:bold 14px sans-serif}.name{font-weight:bold}.faint{fill:#52606d}
.box{fill:#3b6ea5;fill-opacity:.07;stroke:#9fb3c8}.card{fill:#fff;stroke:#829ab1}.bar{fill:#3b6ea5}
.flagged{fill:#fff4e0;stroke:#c2570c;stroke-width:2}.flag{fill:#a4470a;font-weight:bold}`

// A Box is a group. One without children is drawn as a card.
type Box struct {
	Name string
	// Hosts is a hostlist, and Size the number of hosts in and below the box.
	Hosts string
	Size  int
	// Flags name what is wrong in the group.
	Flags    []string
	Children []*Box

	x, y, width, height int
}

// A Panel is one hierarchy.
type Panel struct {
	Title string
	Boxes []*Box
}

type canvas struct {
	bytes.Buffer
	// largest is the size of the panel's largest card, whose bar is full.
	largest int
}

// Draw returns the picture. All text is escaped.
func Draw(heading, note string, panels []Panel) []byte {
	var body canvas
	body.text("heading", margin, margin+14, pageWidth, heading)
	body.text("faint", margin, margin+34, pageWidth, note)
	y, width := margin+44, pageWidth
	for _, panel := range panels {
		root := &Box{Children: panel.Boxes}
		for len(root.cards(nil)) > MaxCards {
			if !root.foldCards() {
				break
			}
		}
		body.largest = 1
		for _, card := range root.cards(nil) {
			body.largest = max(body.largest, card.Size)
		}
		body.text("panel", margin, y+24, pageWidth, panel.Title)
		w, h := flow(root.Children, pageWidth-2*margin)
		for _, box := range root.Children {
			body.box(box, margin, y+34)
		}
		y, width = y+34+h+gap, max(width, w+2*margin)
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>%s</title>
<style>%s</style>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, y+margin, escape(heading), style, body.Bytes())
}

func (b *Box) cards(list []*Box) []*Box {
	if len(b.Children) == 0 {
		return append(list, b)
	}
	for _, child := range b.Children {
		list = child.cards(list)
	}
	return list
}

// foldCards makes a card of each box below b that holds only cards.
func (b *Box) foldCards() (folded bool) {
	for _, box := range b.Children {
		if len(box.Children) == 0 {
			continue
		}
		if slices.ContainsFunc(box.Children, func(child *Box) bool { return len(child.Children) > 0 }) {
			folded = box.foldCards() || folded
			continue
		}
		for _, card := range box.Children {
			box.Flags = append(box.Flags, card.Flags...)
		}
		slices.Sort(box.Flags)
		box.Flags, box.Hosts = slices.Compact(box.Flags), fmt.Sprintf("%d groups from %s", len(box.Children), box.Children[0].Name)
		box.Children, folded = nil, true
	}
	return folded
}

// flow sets boxes in rows, and returns the room that they take.
func flow(boxes []*Box, limit int) (width, height int) {
	x, y := 0, 0
	for _, b := range boxes {
		b.width, b.height = cardWidth, cardHeight
		if len(b.Children) > 0 {
			w, h := flow(b.Children, limit-2*pad)
			b.width, b.height = w+2*pad, h+titleHeight+pad
		}
		if x > 0 && x+b.width > limit {
			x, y = 0, height+gap
		}
		b.x, b.y = x, y
		x += b.width + gap
		width, height = max(width, b.x+b.width), max(height, y+b.height)
	}
	return width, height
}

func (c *canvas) box(b *Box, left, top int) {
	x, y := left+b.x, top+b.y
	class, size := "card", words.Count(b.Size, "host")
	if len(b.Children) > 0 {
		class = "box"
	}
	if len(b.Flags) > 0 {
		class = "flagged"
	}
	tip := slices.DeleteFunc(append([]string{b.Name + ": " + size, b.Hosts}, b.Flags...), func(line string) bool { return line == "" })
	fmt.Fprintf(c, "<g><title>%s</title>\n<rect class=%q x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"4\"/>\n",
		escape(strings.Join(tip, "\n")), class, x, y, b.width, b.height)
	room := b.width - 2*pad
	if len(b.Children) > 0 {
		c.text("name", x+pad, y+16, room, b.Name+" · "+size+flagText(" · ", b.Flags))
		for _, child := range b.Children {
			c.box(child, x+pad, y+titleHeight)
		}
	} else {
		c.text("name", x+pad, y+15, room, b.Name)
		c.text("faint", x+pad, y+29, room, shortenList(b.Hosts, room))
		if len(b.Flags) > 0 {
			c.text("flag", x+pad, y+43, room, fmt.Sprint(b.Size, flagText(" · ", b.Flags)))
		} else {
			c.text("faint", x+pad, y+43, room, size)
		}
		fmt.Fprintf(c, "<rect class=\"bar\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"3\"/>\n", x+pad, y+48, max(room*b.Size/c.largest, 1))
	}
	c.WriteString("</g>\n")
}

func flagText(lead string, flags []string) string {
	if len(flags) == 0 {
		return ""
	}
	if len(flags) > 1 {
		return fmt.Sprintf("%s%s +%d", lead, flags[0], len(flags)-1)
	}
	return lead + flags[0]
}

// shortenList cuts a hostlist after a comma, so that no half of a number is shown.
func shortenList(list string, room int) string {
	if most := int(float64(room) / letterWidth); len(list) > most {
		if cut := strings.LastIndexByte(list[:most-1], ','); cut > 0 {
			return list[:cut+1] + "…"
		}
	}
	return list
}

// text draws one line, shortened in the middle if it is wider than room.
func (c *canvas) text(class string, x, y, room int, line string) {
	if letters, most := []rune(line), int(float64(room)/letterWidth); len(letters) > most {
		line = string(letters[:most-most/3-1]) + "…" + string(letters[len(letters)-most/3:])
	}
	fmt.Fprintf(c, "<text class=%q x=\"%d\" y=\"%d\">%s</text>\n", class, x, y, escape(line))
}

func escape(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a Builder does not fail
	return escaped.String()
}
