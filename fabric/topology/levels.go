package topology

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology/internal/inventory"
)

// orderLevels finds the one order of level names that all sources agree with.
func orderLevels(lists []*inventory.Inventory, chosen []string) ([]string, error) {
	var names []string
	inside := map[[2]string]bool{{SubDomain, Domain}: true}
	for _, list := range lists {
		for i, level := range list.Levels {
			used := slices.ContainsFunc(list.Groups, func(g inventory.Group) bool { return g.Accelerator[level] != "" })
			if used && !slices.Contains(names, level) {
				names = append(names, level)
			}
			for _, outer := range list.Levels[i+1:] {
				inside[[2]string{level, outer}] = inside[[2]string{level, outer}] || list.Ordered
			}
		}
	}
	if len(chosen) > 0 {
		return knownLevels("--levels", chosen, names)
	}
	var order []string
	for len(names) > 0 {
		innermost := slices.DeleteFunc(slices.Clone(names), func(level string) bool {
			return slices.ContainsFunc(names, func(other string) bool { return inside[[2]string{other, level}] })
		})
		if len(innermost) != 1 {
			return nil, fmt.Errorf("the sources do not settle the order of the levels %s; give all levels with --levels, innermost first", strings.Join(names, ", "))
		}
		order = append(order, innermost[0])
		names = slices.DeleteFunc(names, func(level string) bool { return level == innermost[0] })
	}
	return order, nil
}

// knownLevels returns the usual spellings of a flag's levels, which must all exist.
func knownLevels(flag string, given, known []string) (levels []string, err error) {
	for _, text := range given {
		level, err := inventory.LevelName(text)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", flag, err)
		case !slices.Contains(known, level):
			return nil, fmt.Errorf("%s: no host has a level named %s; the levels are [%s]", flag, level, strings.Join(known, ", "))
		case slices.Contains(levels, level):
			return nil, fmt.Errorf("%s: level %s is listed twice", flag, level)
		}
		levels = append(levels, level)
	}
	return levels, nil
}

// reportGuessedLevels names the columns that became levels unasked, since a column of owners would too.
func (b *builder) reportGuessedLevels(lists []*inventory.Inventory) {
	for _, list := range lists {
		for _, level := range list.Guessed {
			if len(b.options.Levels) > 0 || !slices.Contains(b.Levels, level) {
				continue
			}
			f := finding(fabric.ColumnIsLevel, fabric.Info, list.Name, "Column %s is read as an accelerator level.", level)
			if domain := splitDomain(list, level); domain != "" && slices.Index(b.Levels, level) > slices.Index(b.Levels, Domain) {
				f.Severity, f.Message = fabric.Warning, fmt.Sprintf("%s It splits %q into several domains.", f.Message, domain)
			}
			b.Findings = append(b.Findings, f)
		}
	}
}

// splitDomain returns a domain whose hosts differ at another level, or "".
func splitDomain(list *inventory.Inventory, level string) string {
	ids := map[string]string{}
	for _, g := range list.Groups {
		domain, id := g.Accelerator[Domain], g.Accelerator[level]
		if other, seen := ids[domain]; seen && other != id && domain != "" {
			return domain
		}
		ids[domain] = id
	}
	return ""
}

// usedLevels returns the levels that some host has.
func usedLevels(levels []string, hosts []Host) []string {
	return slices.DeleteFunc(slices.Clone(levels), func(level string) bool {
		return !slices.ContainsFunc(hosts, func(h Host) bool { return h.Accelerator[level] != "" })
	})
}

// only returns the entries of some levels. It copies the map only if it has others.
func only[V any](byLevel map[string]V, levels []string) map[string]V {
	kept := 0
	for _, level := range levels {
		if _, ok := byLevel[level]; ok {
			kept++
		}
	}
	if kept < len(byLevel) {
		byLevel = maps.Clone(byLevel)
		maps.DeleteFunc(byLevel, func(level string, _ V) bool { return !slices.Contains(levels, level) })
	}
	return byLevel
}

// finishLevels drops unwanted levels, fills in slots, and reports incomplete hosts.
func (b *builder) finishLevels() error {
	b.sourceLevels, b.Levels = b.Levels, usedLevels(b.Levels, b.Hosts)
	numbered, err := knownLevels("--slot-from-name", b.options.SlotFromName, b.Levels)
	if err != nil {
		return err
	}
	var domainless []string
	lacking := map[string][]string{}
	for i := range b.Hosts {
		h := &b.Hosts[i]
		if len(b.options.Levels) > 0 {
			h.Accelerator, h.Slots = only(h.Accelerator, b.Levels), only(h.Slots, b.Levels)
		}
		if err := h.takeSlotsFromNames(numbered); err != nil {
			return err
		}
		switch {
		case len(h.Accelerator) == len(b.Levels):
		case !h.hasDomain(b.Levels):
			domainless = append(domainless, h.Name)
		default:
			missing := strings.Join(slices.DeleteFunc(slices.Clone(b.Levels), func(level string) bool { return h.Accelerator[level] != "" }), " or ")
			lacking[missing] = append(lacking[missing], h.Name)
		}
	}
	b.Findings = append(b.Findings, aboutHosts(fabric.NoDomain, fabric.Warning, domainless, "No source gives an accelerator domain.")...)
	for _, missing := range slices.Sorted(maps.Keys(lacking)) {
		b.Findings = append(b.Findings, aboutHosts(fabric.LevelMissing, fabric.Warning, lacking[missing], "No source gives a %s, so a fallback group stands in for it.", missing)...)
	}
	return nil
}

// hasDomain reports whether the host has the NVLink domain or a level inside it.
// Sharing only a room promises nothing to a job.
func (h *Host) hasDomain(levels []string) bool {
	if i := slices.Index(levels, Domain); i >= 0 {
		levels = levels[:i+1]
	}
	return slices.ContainsFunc(levels, func(level string) bool { return h.Accelerator[level] != "" })
}

func (h *Host) takeSlotsFromNames(levels []string) error {
	for _, level := range levels {
		id := h.Accelerator[level]
		if id == "" || h.Slots[level] != 0 {
			continue
		}
		slot, err := strconv.Atoi(id[len(strings.TrimRight(id, "0123456789")):])
		if err != nil || slot < 1 || slot > inventory.MaxSlot {
			return h.errorf("--slot-from-name: %s %q does not end in a number from 1 to %d", level, id, inventory.MaxSlot)
		}
		slots := map[string]int{level: slot}
		maps.Copy(slots, h.Slots)
		h.Slots = slots
	}
	return nil
}
