package paste

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/lazy"
)

// A glob holds bare values whose files only the rest of the text can name, as after "cat */ports/*/lid".
type glob struct {
	patterns []string
	values   []string
	lines    []Line
	// vague says that the values need not be one from each file that the patterns match.
	vague bool
}

var variable = lazy.Regexp(`\$\{\w+\}|\$\w+`)

func isGlobbed(name string) bool { return strings.ContainsAny(name, "*?[$") }

func (p *parser) newGlob(c *invocation) *glob {
	names, own := p.operands(c)
	g := &glob{vague: own != nil}
	for _, name := range names {
		// No file that we know lies deeper, and each level multiplies the matches.
		if strings.Count(name, "infiniband/")+strings.Count(name, "net/") > 2 || strings.Count(name, "ports/") > 1 {
			continue
		}
		g.vague = g.vague || strings.Contains(name, "$")
		g.patterns = append(g.patterns, variable().ReplaceAllString(name, "*"))
	}
	return g
}

// fits reports whether one of the files could hold the value.
func (g *glob) fits(value []string) bool {
	return slices.ContainsFunc(g.patterns, func(pattern string) bool {
		parts := strings.Split(pattern, "/")
		for i := range parts {
			if isGlobbed(parts[i]) {
				parts[i] = "1"
			}
		}
		return newParser().setFile(strings.Join(parts, "/"), value)
	})
}

func (p *parser) addToGlob(g *glob, words []string) {
	p.open(files)
	g.lines = append(g.lines, Line{p.line.number, p.line.text})
	p.hold(last(words), false, func(whole bool) {
		if whole {
			g.values = append(g.values, strings.Join(words, " "))
		}
	})
}

// expand returns the files of the known devices, ports and interfaces that a pattern matches.
func (p *parser) expand(pattern string) []string {
	parts := strings.Split(pattern, "/")
	i := slices.IndexFunc(parts, isGlobbed)
	if i < 0 {
		return []string{pattern}
	}
	var choices, names []string
	switch {
	case i == 0:
	case parts[i-1] == "infiniband":
		choices = slices.Collect(maps.Keys(p.devices))
	case parts[i-1] == "net":
		choices = slices.Collect(maps.Keys(p.netdevs))
	case parts[i-1] == "ports" && i > 1 && p.devices[parts[i-2]] != nil:
		for number := range p.devices[parts[i-2]].ports {
			choices = append(choices, strconv.Itoa(number))
		}
	case i == len(parts)-1 && !strings.Contains(parts[i], "*"):
		choices = strings.Split("0123456789", "")
	}
	wildcard := parts[i]
	for _, parts[i] = range choices {
		if matched, _ := path.Match(wildcard, parts[i]); matched && !isGlobbed(parts[i]) {
			names = append(names, p.expand(strings.Join(parts, "/"))...)
		}
	}
	return names
}

// inLocale orders names as a shell does outside the C locale, where mlx5_10/ comes before mlx5_1/.
func inLocale(a, b string) int {
	letters := strings.NewReplacer("/", "", "_", "", "-", "", ".", "")
	return strings.Compare(letters.Replace(strings.ToLower(a))+" "+a, letters.Replace(strings.ToLower(b))+" "+b)
}

// placeGlob gives the values to their files, and reports whether it is certain which those are.
func (p *parser) placeGlob(s *section) bool {
	g := s.files.glob
	p.section = s
	defer func() { p.section = nil }()
	patterns, values := g.patterns, g.values
	directory, isTable := strings.CutSuffix(patterns[0], "/pkeys/*")
	if isTable = isTable && len(patterns) == 1; isTable {
		if tables := p.expand(directory + "/pkeys"); len(tables) == 1 && p.allDevices && !s.command.sorted {
			s.files.directory, s.files.table = tables[0], values
			p.closeFiles(s)
			return true
		}
		// Nothing shows where one port's table ends, so only a key that all have can be placed.
		patterns = []string{directory + "/pkeys/0"}
		values = slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "0x0000" })
	}
	var names, otherOrder []string
	for _, pattern := range patterns {
		matches := p.expand(pattern)
		if matches == nil {
			return false
		}
		names = append(names, slices.Sorted(slices.Values(matches))...)
		otherOrder = append(otherOrder, slices.SortedFunc(slices.Values(matches), inLocale)...)
	}
	// A file that was filtered out and a port that is not known would cancel out in the count.
	everyFile := s.whole() && !g.vague
	everyName := p.allDevices && !strings.Contains(names[0], "/net/")
	alike := len(slices.Compact(slices.Clone(values))) == 1
	switch {
	case len(values) < len(names), !everyFile && (!everyName || len(values) > len(names)):
		return false
	case alike:
	case len(values) > len(names), isTable, s.command.sorted:
		return false
	}
	for i, name := range names {
		if values[i] != values[slices.Index(otherOrder, name)] {
			return false
		}
	}
	for i, name := range names {
		p.setSysfs(name, strings.Fields(values[i]))
	}
	return true
}

// placeGlobs runs once every port is known. A P_Key left over is an error, since the default would be assumed in its place.
func (p *parser) placeGlobs() error {
	var unplaced []*glob
	for _, s := range p.globs {
		if !p.placeGlob(s) {
			unplaced = append(unplaced, s.files.glob)
			p.ignored = append(p.ignored, s.files.glob.lines...)
		}
	}
	for _, g := range unplaced {
		if !slices.ContainsFunc(g.patterns, p.mayLackPKeys) {
			continue
		}
		for i, value := range g.values {
			if key, ok := number(value, 16); ok && len(value) == len("0xffff") && key != 0 && ibaddr.PKey(key) != ibaddr.DefaultPKey {
				return fmt.Errorf("line %d has %w (%s); in its place, paste what this prints: grep -v 0x0000 /sys/class/infiniband/*/ports/*/pkeys/*",
					g.lines[i].Number, ErrStrayPKey, value)
			}
		}
	}
	return nil
}

// mayLackPKeys reports whether a pattern names P_Keys of a port for which the text has none.
func (p *parser) mayLackPKeys(pattern string) bool {
	directory, _, isPKeys := strings.Cut(pattern, "/pkeys/")
	tables := p.expand(directory + "/pkeys")
	return isPKeys && (tables == nil || slices.ContainsFunc(tables, func(table string) bool {
		match := portFile().FindStringSubmatch(table)
		if match == nil || p.devices[match[1]] == nil {
			return true
		}
		portNumber, _ := number(match[2], 8)
		pt := p.devices[match[1]].ports[portNumber]
		return pt == nil || pt.pkeys == nil && !pt.LinkLayer.Is(ibaddr.Ethernet)
	}))
}
