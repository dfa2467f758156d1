package inventory

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/internal/errs"
)

// MaxTitleLines is how far down a table's header may be.
const MaxTitleLines = 50

var hostColumns = []string{"host", "hosts", "hostname", "host-name", "node", "nodes", "nodename", "node-name"}

// remarkColumns are for people, and are not levels.
var remarkColumns = []string{"note", "notes", "comment", "comments", "remark", "remarks", "description"}

func isHostColumn(cell string) bool { return slices.Contains(hostColumns, fold(cell)) }

func newTableReader(text string, comma rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = comma, -1, true
	reader.TrimLeadingSpace = comma != '\t'
	return reader
}

// findHeader returns the text from the header on, its separator, and the number of lines above.
func findHeader(text string) (table string, comma rune, skipped int) {
	const longestHeader = 1 << 14
	var lone string
	loneSkipped := 0
	for ; text != "" && skipped < MaxTitleLines; skipped++ {
		line, rest, _ := strings.Cut(text, "\n")
		for _, comma := range ",;\t|" {
			cells, err := newTableReader(line[:min(len(line), longestHeader)], comma).Read()
			if err != nil || !slices.ContainsFunc(cells, isHostColumn) {
				continue
			}
			// "Hosts" alone may be a title, so a fuller header below it wins.
			if len(slices.DeleteFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) == "" })) > 1 {
				return text, comma, skipped
			}
			if lone == "" {
				lone, loneSkipped = text, skipped
			}
		}
		text = rest
	}
	return lone, ',', loneSkipped
}

// LooksCSV reports whether one of the first lines is a header with a host column.
func LooksCSV(text string) bool {
	table, _, _ := findHeader(text)
	return table != ""
}

// A header says what each column holds.
type header struct {
	cells []string
	host  int
	tiers []int
	// levels and slots give columns by level name. The slot of "" is the innermost level's.
	levels, slots map[string]int
}

// ParseCSV reads a table such as host,tier-0,tier-1,sub-domain,domain,slot.
func ParseCSV(name, text string) (*Inventory, error) {
	inv := &Inventory{Name: name}
	table, comma, skipped := findHeader(text)
	reader := newTableReader(table, comma)
	var h *header
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			inv.unifyCase()
			return inv, nil
		}
		if bad, ok := errs.As[*csv.ParseError](err); ok {
			return nil, inv.errorf(skipped+bad.StartLine, "%w", bad.Err)
		}
		line, _ := reader.FieldPos(0)
		if h == nil {
			h, err = inv.readHeader(cells, skipped+line)
		} else {
			err = inv.readRow(h, cells, skipped+line)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (inv *Inventory) readHeader(cells []string, line int) (*header, error) {
	h := &header{host: slices.IndexFunc(cells, isHostColumn), levels: map[string]int{}, slots: map[string]int{}}
	if h.host < 0 {
		return nil, inv.errorf(line, "the header has no host column")
	}
	tiers := map[int]int{}
	seen := map[string]bool{}
	for i, cell := range cells {
		title := fold(cell)
		h.cells = append(h.cells, title)
		if title == "" || slices.Contains(remarkColumns, title) {
			continue
		}
		number, isTier := strings.CutPrefix(title, "tier")
		tier, notNumber := strconv.Atoi(strings.TrimPrefix(number, "-"))
		_, tierTaken := tiers[tier]
		isTier = isTier && notNumber == nil
		switch level, isSlot := strings.CutSuffix(title, "-slot"); {
		case seen[title], isTier && tierTaken, i != h.host && isHostColumn(title):
			return nil, inv.errorf(line, "column %.70q repeats an earlier one", cell)
		case i == h.host:
		case isTier:
			tiers[tier] = i
		case title == "slot":
			h.slots[""] = i
		case isSlot:
			level, err := LevelName(level)
			if err != nil {
				return nil, inv.errorf(line, "%w", err)
			}
			h.slots[level] = i
		case slices.Contains([]string{"leaf", "spine", "core", "switch"}, title):
			return nil, inv.errorf(line, "column %q would be read as an accelerator level; name the switches' columns tier-0, tier-1, ..., closest first", cell)
		default:
			level, err := inv.addLevel(cell, line)
			if err != nil {
				return nil, err
			}
			if h.levels[level] = i; level != Domain && level != SubDomain {
				inv.Guessed = append(inv.Guessed, level)
			}
		}
		seen[title] = true
	}
	for _, tier := range slices.Sorted(maps.Keys(tiers)) {
		h.tiers = append(h.tiers, tiers[tier])
	}
	sub, domain := slices.Index(inv.Levels, SubDomain), slices.Index(inv.Levels, Domain)
	inv.Ordered = inv.knownOrder() || domain < 0 || sub < domain
	return h, nil
}

func (inv *Inventory) readRow(h *header, cells []string, line int) error {
	cell := func(column int) string {
		if column >= len(cells) {
			return ""
		}
		return strings.TrimSpace(cells[column])
	}
	blank := !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
	repeatsHeader := fold(cell(h.host)) == h.cells[h.host]
	if blank || repeatsHeader || strings.HasPrefix(cell(0), "#") || strings.HasPrefix(cell(0), "```") {
		return nil
	}
	g := Group{Line: line}
	if err := inv.addHosts(&g, cell(h.host), line); err != nil {
		return err
	}
	var errs []error
	for i := range cells {
		if cell(i) != "" && (i >= len(h.cells) || h.cells[i] == "") {
			errs = append(errs, fmt.Errorf("column %d has %.40q but no heading; quote a cell that holds the separator", i+1, cell(i)))
		}
	}
	for _, column := range h.tiers {
		errs = append(errs, g.addTier(cell(column)))
	}
	for _, level := range inv.Levels {
		errs = append(errs, g.setLevel(level, cell(h.levels[level])))
	}
	for _, level := range slices.Sorted(maps.Keys(h.slots)) {
		errs = append(errs, g.setSlot(inv.Levels, level, cell(h.slots[level])))
	}
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return inv.errorf(line, "%w", errs[i])
	}
	inv.Groups = append(inv.Groups, g)
	return nil
}

// unifyCase gives IDs that differ only in letter case their commonest spelling,
// since a spreadsheet capitalises some cells unasked.
func (inv *Inventory) unifyCase() {
	uses := map[string]int{}
	inv.mapIDs(func(id string) string {
		uses[id]++
		return id
	})
	spellings := make(map[string]string, len(uses))
	for id, n := range uses {
		lower := strings.ToLower(id)
		if best := spellings[lower]; n > uses[best] || n == uses[best] && id > best {
			spellings[lower] = id
		}
	}
	if len(spellings) < len(uses) {
		inv.mapIDs(func(id string) string { return spellings[strings.ToLower(id)] })
	}
}

func (inv *Inventory) mapIDs(change func(string) string) {
	for _, g := range inv.Groups {
		for i, id := range g.Fabric {
			g.Fabric[i] = change(id)
		}
		for level, id := range g.Accelerator {
			g.Accelerator[level] = change(id)
		}
	}
}
