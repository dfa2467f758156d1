package paste

import (
	"fmt"
	"maps"
	"slices"

	"github.com/reachwire/reachwire/ibaddr"
)

// Two whole lists from one tool that differ show two moments, or two hosts. They
// are never joined: the later one stands, and the difference is a conflict.

// A wholeList is the members that a section lists, and where it begins.
type wholeList struct {
	names   []string
	listed  map[string]bool
	line    int
	vouched bool
}

// replaceList notes a section that lists all devices or interfaces, and returns
// those that the tool's last such list had and this one lacks.
func (p *parser) replaceList(s *section, kind string) (gone []string) {
	earlier, later := p.lists[s.tool], &wholeList{s.names, s.listed, s.firstLine, s.hasCommand()}
	p.lists[s.tool] = later
	if earlier == nil {
		return nil
	}
	gone = slices.DeleteFunc(slices.Clone(earlier.names), func(name string) bool { return later.listed[name] })
	// Without their commands, two lists with nothing in common may be the halves of one.
	if (!earlier.vouched || !later.vouched) && len(gone) == len(earlier.names) {
		return nil
	}
	if len(gone) > 0 {
		p.listConflict(earlier.line, s, kind+" "+gone[0], true)
		return gone
	}
	if i := slices.IndexFunc(later.names, func(name string) bool { return !earlier.listed[name] }); i >= 0 && earlier.vouched {
		p.listConflict(earlier.line, s, kind+" "+later.names[i], false)
	}
	return nil
}

func (p *parser) listConflict(earlierLine int, s *section, member string, gone bool) {
	c := Conflict{earlierLine, s.firstLine, member, "not listed", "listed"}
	if gone {
		c.Earlier, c.Later = c.Later, c.Earlier
	}
	p.conflicts = append(p.conflicts, c)
}

func (p *parser) listAllDevices(s *section) {
	p.allDevices = true
	for _, name := range p.replaceList(s, "device") {
		delete(p.devices, name)
	}
}

// listAllGIDs notes that a section has a port's whole table, and forgets what only earlier ones have.
func (p *parser) listAllGIDs(s *section, pt *port) {
	pt.allGIDs = true
	for _, index := range slices.Sorted(maps.Keys(pt.gids)) {
		entry := pt.gids[index]
		if line := p.lines[entry]; line < s.firstLine && entry.GID != (ibaddr.GID{}) && isUsed(entry) {
			p.listConflict(line, s, fmt.Sprintf("%s GID %d", pt.name, index), true)
			delete(pt.gids, index)
		}
	}
}
