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

const (
	// MaxCards is the most cards in a panel. Past it, the innermost groups are drawn as their parents.
	MaxCards = 600
	// A box shows maxMarks marks, and the page maxNotes notes of maxNoteLines lines.
	maxMarks, maxNotes, maxNoteLines = 6, 200, 12
)

// Sizes, in pixels.
const (
	pageWidth, margin     = 1280, 20
	cardWidth, cardHeight = 292, 56
	pad, gap, titleHeight = 8, 6, 24
	lineHeight            = 14
	// letterWidth is that of the 11-pixel monospace font, rounded up.
	letterWidth = 6.7
)

const style = `text{font:11px ui-monospace,Menlo,Consolas,monospace;fill:#1f2933}
.heading{font:bold 17px sans-serif}.panel{font:bold 14px sans-serif}.name{font-weight:bold}.faint{fill:#52606d}
.box{fill:#3b6ea5;fill-opacity:.07;stroke:#9fb3c8}.card{fill:#fff;stroke:#829ab1}.bar{fill:#3b6ea5}
.marked{stroke:#c2570c;stroke-width:2}.card.marked{fill:#fff4e0}.mark{fill:#a4470a;font-weight:bold}`

// A Box is a group. One without children is drawn as a card.
type Box struct {
	// Detail goes before the size.
	Name, Detail string
	// Hosts is a hostlist, and Size the number of hosts in and below the box.
	Hosts string
	Size  int
	// Marks say what is wrong in the group.
	Marks    []string
	Children []*Box

	x, y, width, height int
}

// A Panel is one hierarchy. Key says what its cards and boxes stand for.
type Panel struct {
	Title, Key string
	Boxes      []*Box
}

// A Note explains the marks that start as its title does.
type Note struct{ Title, Text string }

// A Page is the whole picture.
type Page struct {
	Heading string
	Panels  []Panel
	Notes   []Note
}

type canvas struct {
	bytes.Buffer
	// largest is the size of the panel's largest card, whose bar is full.
	largest int
}

// Draw returns the picture. All text is escaped.
func Draw(page Page) []byte {
	var body canvas
	body.text("heading", margin, margin+14, pageWidth, page.Heading)
	y, width := margin+24, pageWidth
	for _, panel := range page.Panels {
		root := &Box{Children: panel.Boxes}
		for len(root.cards(nil)) > MaxCards {
			if !root.foldCards() {
				break
			}
			panel.Key = "A card stands for several groups. Its bar shows how many hosts it has."
		}
		body.largest = 1
		for _, card := range root.cards(nil) {
			body.largest = max(body.largest, card.Size)
		}
		body.text("panel", margin, y+24, pageWidth, panel.Title)
		body.text("faint", margin, y+42, pageWidth, panel.Key)
		w, h := flow(root.Children, pageWidth-2*margin)
		for _, box := range root.Children {
			body.box(box, margin, y+52)
		}
		y, width = y+52+h+gap, max(width, w+2*margin)
	}
	y = body.notes(page.Notes, y)
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>%s</title>
<style>%s</style>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, y+margin, escape(page.Heading), style, body.Bytes())
}

// notes lists the notes from y down, and returns where they end.
func (c *canvas) notes(notes []Note, y int) int {
	const room, indent = pageWidth - 2*margin, 28
	if len(notes) > 0 {
		y += 24
		c.text("panel", margin, y, room, "Findings")
	}
	for _, note := range notes[:min(len(notes), maxNotes)] {
		y += lineHeight + gap
		c.text("mark", margin, y, room, note.Title)
		for _, line := range wrap(firstOf(strings.Split(note.Text, "\n"), maxNoteLines), room-indent) {
			y += lineHeight
			c.text("", margin+indent, y, room, line)
		}
	}
	if len(notes) > maxNotes {
		y += lineHeight + gap
		c.text("faint", margin, y, room, fmt.Sprintf("and %d more; reachwire topology -v lists all", len(notes)-maxNotes))
	}
	return y
}

// firstOf puts a count in place of the lines past the limit.
func firstOf(lines []string, limit int) []string {
	if len(lines) <= limit {
		return lines
	}
	return append(slices.Clone(lines[:limit-1]), fmt.Sprintf("and %d more", len(lines)-limit+1))
}

// wrap breaks lines at spaces, so that they fit room.
func wrap(lines []string, room int) (wrapped []string) {
	most := int(float64(room) / letterWidth)
	for _, line := range lines {
		for len(line) > most {
			cut := strings.LastIndexByte(line[:most+1], ' ')
			if cut <= 0 {
				break
			}
			wrapped, line = append(wrapped, line[:cut]), line[cut+1:]
		}
		wrapped = append(wrapped, line)
	}
	return wrapped
}

func (b *Box) markLines() []string { return wrap(firstOf(b.Marks, maxMarks), b.width-2*pad) }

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
			box.Marks = append(box.Marks, card.Marks...)
		}
		box.Hosts = fmt.Sprintf("%d groups from %s", len(box.Children), box.Children[0].Name)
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
		b.height += lineHeight * len(b.markLines())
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
	if len(b.Marks) > 0 {
		class += " marked"
	}
	if b.Detail != "" {
		size = b.Detail + " · " + size
	}
	tip := slices.DeleteFunc(append([]string{b.Name + ": " + size, b.Hosts}, b.Marks...), func(line string) bool { return line == "" })
	fmt.Fprintf(c, "<g><title>%s</title>\n<rect class=%q x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"4\"/>\n",
		escape(strings.Join(tip, "\n")), class, x, y, b.width, b.height)
	room := b.width - 2*pad
	if len(b.Children) > 0 {
		c.text("name", x+pad, y+16, room, shortenList(b.Name, room/2)+" · "+size)
		y += 16
	} else {
		c.text("name", x+pad, y+15, room, shortenList(b.Name, room))
		c.text("faint", x+pad, y+29, room, shortenList(b.Hosts, room))
		c.text("faint", x+pad, y+43, room, size)
		fmt.Fprintf(c, "<rect class=\"bar\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"3\"/>\n", x+pad, y+48, max(room*b.Size/c.largest, 1))
		y += 50
	}
	for _, line := range b.markLines() {
		y += lineHeight
		c.text("mark", x+pad, y, room, line)
	}
	for _, child := range b.Children {
		c.box(child, x+pad, y+titleHeight-16)
	}
	c.WriteString("</g>\n")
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
