// Package inventory reads the files in which people list hosts with their
// switches and accelerator domains: YAML, CSV, Topograph's models and Slurm's files.
package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric/topology/internal/ident"
	"github.com/reachwire/reachwire/internal/hostlist"
)

// Limits on an inventory.
const (
	MaxBytes  = 64 << 20
	MaxHosts  = 250_000
	MaxTiers  = 64
	MaxLevels = 16
	// MaxSlot is the most base blocks that one of Slurm's larger blocks holds.
	MaxSlot     = 1 << 15
	MaxIDLength = 1024
)

// The two levels whose order needs no declaration.
const (
	Domain    = "domain"
	SubDomain = "sub-domain"
)

// A Group is hosts that are in one place.
type Group struct {
	Hosts []string
	// Fabric holds switch IDs, closest first.
	Fabric []string
	// Accelerator and Slots are by level name. Neither has an empty value.
	Accelerator map[string]string
	Slots       map[string]int
	Line        int
}

// An Inventory is one file.
type Inventory struct {
	Name string
	// Levels are innermost first if Ordered.
	Levels  []string
	Ordered bool
	Groups  []Group
	// Guessed holds the levels that are only columns with no other meaning.
	Guessed []string
	// Slurm holds the topologies, if the file is one of Slurm's.
	Slurm []*SlurmTopology

	hosts int
}

func (inv *Inventory) errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", inv.Name, line, fmt.Errorf(format, args...))
}

// addHosts expands a hostlist into the group.
func (inv *Inventory) addHosts(g *Group, list string, line int) error {
	names, err := hostlist.ExpandCell(list)
	switch inv.hosts += len(names); {
	case err != nil:
		return inv.errorf(line, "%w", err)
	case len(names) == 0:
		return inv.errorf(line, "the host name is empty")
	case inv.hosts > MaxHosts:
		return inv.errorf(line, "the inventory has more than %d hosts", MaxHosts)
	case g.Hosts == nil:
		g.Hosts = names
	default:
		g.Hosts = append(g.Hosts, names...)
	}
	return nil
}

// LevelName returns the usual spelling of a level's name, which must suit a label key.
func LevelName(text string) (string, error) {
	name := fold(text)
	if name == "subdomain" {
		name = SubDomain
	}
	if !ident.Valid(name) {
		return "", fmt.Errorf("%.70q cannot name a level: use at most %d letters, digits, '-' and '.'", text, ident.MaxLength)
	}
	return name, nil
}

// fold makes "Sub Domain" and "sub_domain" read as "sub-domain".
func fold(text string) string {
	text = strings.ToLower(strings.TrimSpace(text))
	if !strings.ContainsAny(text, " _") {
		return text
	}
	return strings.Join(strings.Fields(strings.ReplaceAll(text, "_", " ")), "-")
}

func (inv *Inventory) addLevel(text string, line int) (string, error) {
	name, err := LevelName(text)
	switch {
	case err != nil:
		return "", inv.errorf(line, "%w", err)
	case slices.Contains(inv.Levels, name):
		return "", inv.errorf(line, "level %s is listed twice", name)
	case len(inv.Levels) == MaxLevels:
		return "", inv.errorf(line, "there are more than %d levels", MaxLevels)
	}
	inv.Levels = append(inv.Levels, name)
	return name, nil
}

// absent holds what people write for no value. Taken as an ID, it would put
// unrelated hosts in one group.
var absent = []string{"-", "--", "?", "n/a", "#n/a", "na", "none", "<none>", "null", "unknown", "–", "—"}

// cleanID trims an ID, and returns "" for a stand-in for none.
func cleanID(text string) string {
	text = strings.TrimSpace(text)
	if slices.ContainsFunc(absent, func(word string) bool { return len(word) == len(text) && strings.EqualFold(word, text) }) {
		return ""
	}
	return text
}

var errLongID = fmt.Errorf("an ID is longer than %d bytes", MaxIDLength)

func (g *Group) addTier(text string) error {
	switch id := cleanID(text); {
	case len(id) > MaxIDLength:
		return errLongID
	case len(g.Fabric) == MaxTiers:
		return fmt.Errorf("there are more than %d fabric tiers", MaxTiers)
	case id != "":
		g.Fabric = append(g.Fabric, id)
	}
	return nil
}

func (g *Group) setLevel(level, text string) error {
	id := cleanID(text)
	if len(id) > MaxIDLength {
		return errLongID
	}
	if id != "" {
		if g.Accelerator == nil {
			g.Accelerator = map[string]string{}
		}
		g.Accelerator[level] = id
	}
	return nil
}

// setSlot gives a level its slot. The level "" stands for the group's innermost.
func (g *Group) setSlot(levels []string, level, text string) error {
	if text = cleanID(text); text == "" {
		return nil
	}
	// Spreadsheets write 4 as 4.0, 4,00 or 4E+00. 4.000 might be four thousand.
	decimal := strings.Replace(text, ",", ".", 1)
	number, err := strconv.ParseFloat(decimal, 64)
	slot := int(number)
	if err != nil || float64(slot) != number || slot < 1 || slot > MaxSlot || strings.HasSuffix(decimal, ".000") {
		return fmt.Errorf("slot %.40q is not a whole number from 1 to %d", text, MaxSlot)
	}
	if i := slices.IndexFunc(levels, func(l string) bool { return g.Accelerator[l] != "" }); level == "" && i >= 0 {
		level = levels[i]
	}
	if g.Accelerator[level] == "" {
		return errors.New("there is a slot, but no accelerator ID for it to place")
	}
	if old := g.Slots[level]; old != 0 && old != slot {
		return fmt.Errorf("the %s has two slots, %d and %d", level, old, slot)
	}
	if g.Slots == nil {
		g.Slots = map[string]int{}
	}
	g.Slots[level] = slot
	return nil
}

// knownOrder sorts the levels if they are only the two whose order is known.
func (inv *Inventory) knownOrder() bool {
	if len(inv.Levels) == 2 && slices.Contains(inv.Levels, Domain) && slices.Contains(inv.Levels, SubDomain) {
		inv.Levels = []string{SubDomain, Domain}
		return true
	}
	return len(inv.Levels) < 2
}
