// Package term prints answers for people: within 80 columns, in colour only on
// a terminal, and with users' text made harmless.
package term

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"golang.org/x/term"

	"github.com/reachwire/reachwire/fabric"
)

// Columns is the width that paragraphs and tables keep to.
const Columns = 80

// A Tone is the colour of a word.
type Tone uint8

// The tones.
const (
	Plain Tone = iota
	Good
	Bad
	Doubtful
	Faint
)

var toneColours = map[Tone]lipgloss.Color{Good: "2", Bad: "1", Doubtful: "3", Faint: "8"}

// A Printer writes text that has been through [Safe]. After a failed write it
// does nothing, and Err says why.
type Printer struct {
	out    io.Writer
	styles *lipgloss.Renderer // nil without colour
	err    error
}

// NewPrinter returns a printer that uses colour if out is a terminal and NO_COLOR is empty.
func NewPrinter(out io.Writer) *Printer {
	p := &Printer{out: out}
	if IsTerminal(out) && os.Getenv("NO_COLOR") == "" {
		p.styles = lipgloss.NewRenderer(out)
	}
	return p
}

// IsTerminal reports whether out is a terminal.
func IsTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Err returns the first error in writing.
func (p *Printer) Err() error { return p.err }

func (p *Printer) write(line string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.out, strings.TrimRight(line, " ")+"\n")
	}
}

func (p *Printer) paint(tone Tone, text string) string {
	if p.styles == nil || tone == Plain {
		return text
	}
	return p.styles.NewStyle().Foreground(toneColours[tone]).Bold(tone != Faint).Render(text)
}

// Answer prints the one line with which every command starts: "word: rest".
func (p *Printer) Answer(tone Tone, word, rest string) {
	p.write(p.paint(tone, oneLine(word)) + ": " + oneLine(rest))
}

// Linef prints one line as it is, however long.
func (p *Printer) Linef(format string, args ...any) { p.write(oneLine(fmt.Sprintf(format, args...))) }

// Blank prints an empty line.
func (p *Printer) Blank() { p.write("") }

// Paragraph wraps text and hangs it after lead. Lines of text that start with
// a space, such as commands to paste, are never wrapped.
func (p *Printer) Paragraph(lead, text string) {
	indent := strings.Repeat(" ", lipgloss.Width(lead))
	for line := range strings.SplitSeq(Safe(text), "\n") {
		parts := []string{line}
		if !strings.HasPrefix(line, " ") {
			parts = wrap(line, Columns-len(indent))
		}
		for _, part := range parts {
			p.write(lead + part)
			lead = indent
		}
	}
}

// Findings prints each finding after an empty line: heading, cause, fix.
func (p *Printer) Findings(findings []fabric.Finding) {
	tones := map[fabric.Severity]Tone{fabric.Error: Bad, fabric.Warning: Doubtful, fabric.Info: Faint}
	for _, f := range findings {
		p.Blank()
		heading := p.paint(tones[f.Severity], string(f.Severity)) + " " + string(f.Code)
		if f.Subject != "" {
			heading += ": " + oneLine(f.Subject)
		}
		p.write(heading)
		p.Paragraph("  ", f.Message)
		if f.Fix != "" {
			p.Paragraph("  fix: ", f.Fix)
		}
	}
}

// A Cell is one cell of a table.
type Cell struct {
	Text string
	Tone Tone
}

// Row returns a row of plain cells.
func Row(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	return cells
}

// Table prints rows below a heading, indented and aligned. Where the table
// would be wider than [Columns], the last column wraps.
func (p *Printer) Table(heading []string, rows [][]Cell) {
	const indent, gap, narrowest = "  ", "  ", 16
	head := Row(heading...)
	for i := range head {
		head[i].Tone = Faint
	}
	rows = slices.Insert(slices.Clone(rows), 0, head)
	widths := make([]int, len(heading))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(oneLine(cell.Text)))
		}
	}
	for _, row := range rows {
		line, used := indent, len(indent)
		for i, cell := range row {
			text := oneLine(cell.Text)
			if room := max(Columns-used, narrowest); i == len(widths)-1 && lipgloss.Width(text) > room {
				text = strings.Join(wrap(text, room), "\n"+strings.Repeat(" ", used))
			}
			line += p.paint(cell.Tone, text) + strings.Repeat(" ", max(widths[i]-lipgloss.Width(text), 0)) + gap
			used += widths[i] + len(gap)
		}
		p.write(line)
	}
}
