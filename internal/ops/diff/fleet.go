package diff

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/packed"
)

// A Fleet holds one view of many hosts, in a few kilobytes each. The zero value is empty.
type Fleet struct {
	hosts map[string][]byte
	// unreadable names the parts of the input that should have been hosts.
	unreadable []string
}

var hostCodec = packed.For[host.Host]()

// Add adds a host. It replaces an earlier one of that name.
func (f *Fleet) Add(name string, h *host.Host) {
	if f.hosts == nil {
		f.hosts = map[string][]byte{}
	}
	kept := *h
	kept.Health, kept.Neighbours = nil, nil
	f.hosts[name] = slices.Clone(hostCodec.Append(nil, &kept))
}

// AddUnreadable notes a host, or a place in the input, that could not be read.
func (f *Fleet) AddUnreadable(name string) { f.unreadable = append(f.unreadable, name) }

// Len returns the number of hosts.
func (f *Fleet) Len() int { return len(f.hosts) }

// CompareFleets compares the hosts of one name. Of the changes that matter, and of the
// rest, the commonest come first. NotCompared also names what could not be read.
func CompareFleets(before, after *Fleet) Result {
	names := sortedSet(slices.AppendSeq(slices.Collect(maps.Keys(before.hosts)), maps.Keys(after.hosts)))
	unreadable := sortedSet(slices.Concat(before.unreadable, after.unreadable))
	notCompared := map[string]bool{}
	var changes folder
	present := "present"
	for _, name := range names {
		old, now := before.hosts[name], after.hosts[name]
		_, inDoubt := slices.BinarySearchFunc(unreadable, name, hostlist.Compare)
		switch {
		case slices.Equal(old, now), inDoubt && (old == nil || now == nil):
		case now == nil:
			changes.add(name, Change{Subject: "fleet", Fact: "host", Before: &present, Matters: true, Effect: "changes which hosts there are"})
		case old == nil:
			changes.add(name, Change{Subject: "fleet", Fact: "host", After: &present})
		default:
			result := Compare(hostCodec.Read(old), hostCodec.Read(now))
			for _, change := range result.Changes {
				changes.add(name, change)
			}
			for _, fact := range result.NotCompared {
				notCompared[fact] = true
			}
		}
	}
	return Result{Hosts: len(names), Changes: changes.fold(), NotCompared: append(unreadable, sortedSet(slices.Collect(maps.Keys(notCompared)))...)}
}

func sortedSet(names []string) []string {
	set := append([]string{}, names...)
	slices.SortFunc(set, hostlist.Compare)
	return slices.Compact(set)
}

// A folder joins the changes that have the same values.
type folder struct {
	changes []Change
	places  map[values]int
}

type values struct {
	fact, effect, before, after string
	came, went                  bool
}

func valuesOf(c Change) values {
	none := ""
	return values{c.Fact, c.Effect, *cmp.Or(c.Before, &none), *cmp.Or(c.After, &none), c.Before == nil, c.After == nil}
}

func (f *folder) add(name string, c Change) {
	if f.places == nil {
		f.places = map[values]int{}
	}
	i, seen := f.places[valuesOf(c)]
	if !seen {
		i, f.changes = len(f.changes), append(f.changes, c)
		f.places[valuesOf(c)] = i
	}
	f.changes[i].Subjects, f.changes[i].Hosts = append(f.changes[i].Subjects, c.Subject), append(f.changes[i].Hosts, name)
}

// fold also joins the changes of one kind that have other values on each host, such as boot ids and addresses.
func (f *folder) fold() []Change {
	const mostOfAKind = 4
	folded := []Change{}
	for i := range f.changes {
		f.changes[i].Hosts = slices.Compact(f.changes[i].Hosts)
	}
	for _, alike := range group.By(f.changes, kindOf) {
		var rare *Change
		for _, c := range alike {
			switch {
			case len(alike) <= mostOfAKind || len(c.Hosts) > mostOfAKind:
				folded = append(folded, c)
			case rare == nil:
				rare = &c
			default:
				rare.Subjects, rare.Hosts, rare.Varies = append(rare.Subjects, c.Subjects...), append(rare.Hosts, c.Hosts...), true
			}
		}
		if rare != nil {
			folded = append(folded, *rare)
		}
	}
	for i := range folded {
		c, places := &folded[i], len(folded[i].Subjects)
		c.Subjects, c.Hosts = sortedSet(c.Subjects), sortedSet(c.Hosts)
		c.SubjectsVary = places < len(c.Subjects)*len(c.Hosts)
	}
	slices.SortStableFunc(folded, func(a, b Change) int { return len(b.Hosts) - len(a.Hosts) })
	matters := func(c Change) bool { return c.Matters }
	return append(append([]Change{}, group.Where(folded, matters)...), slices.DeleteFunc(folded, matters)...)
}

// kindOf leaves out the values, also those in the name of a fact such as "route 10.1.0.0/24".
func kindOf(c Change) values {
	kind := valuesOf(c)
	kind.before, kind.after = "", ""
	kind.fact = strings.Join(group.Where(strings.Fields(kind.fact), func(word string) bool { return !strings.ContainsAny(word, "0123456789") }), " ")
	return kind
}
