// Package diff says what changed between two views of a host, and whether it
// could change a verdict.
package diff

import (
	"slices"

	"github.com/reachwire/reachwire/host"
)

// A Change is one fact that differs.
type Change struct {
	// Subject is a port, an adapter, an interface, or a part of the host such as "routes".
	Subject string `json:"subject"`
	Fact    string `json:"fact"`
	// Before or After is nil for something that came or went.
	Before *string `json:"before"`
	After  *string `json:"after"`
	// Matters says that a verdict could change with it, and Effect says how.
	Matters bool   `json:"matters"`
	Effect  string `json:"effect,omitempty"`

	// Between fleets, Hosts have the change in common, and Subjects holds every subject that has it on any of them.
	Hosts    []string `json:"hosts,omitempty"`
	Subjects []string `json:"subjects,omitempty"`
	// SubjectsVary says that some of the hosts have it on only some of the subjects.
	SubjectsVary bool `json:"subjects_vary,omitempty"`
	// Varies says that each of the hosts has values of its own, and that these are the first one's.
	Varies bool `json:"varies,omitempty"`
}

// A Result holds the changes, those that matter first.
type Result struct {
	Changes []Change `json:"changes"`
	// NotCompared names the facts that matter and that only one view shows.
	NotCompared []string `json:"not_compared"`
	// Hosts counts those that are in either of two fleets.
	Hosts int `json:"hosts,omitempty"`
}

// Matters reports whether any change could change a verdict.
func (r Result) Matters() bool { return len(r.Changes) > 0 && r.Changes[0].Matters }

// Compare compares two views. Counters are left out: they always change.
func Compare(before, after *host.Host) Result {
	old, now := inventoryOf(before), inventoryOf(after)
	result := Result{Changes: []Change{}, NotCompared: []string{}}
	onlyIn := func(f *fact, other *inventory, change Change) {
		switch {
		case f.parent != nil && other.byKey[f.parent.key] == nil:
			// What it belongs to is reported, in one line.
		case f.list != (key{}) && other.complete[f.list]:
			result.Changes = append(result.Changes, change)
		case f.effect != "":
			name := f.key
			if f.list != (key{}) {
				name = f.list
			}
			if text := name.subject + " " + name.name; !slices.Contains(result.NotCompared, text) {
				result.NotCompared = append(result.NotCompared, text)
			}
		}
	}
	for _, f := range old.facts {
		change := Change{Subject: f.subject, Fact: f.name, Before: &f.value, Effect: f.effect}
		if twin := now.byKey[f.key]; twin == nil {
			onlyIn(f, now, change)
		} else if twin.value != f.value {
			change.After, change.Effect = &twin.value, max(f.effect, twin.effect)
			result.Changes = append(result.Changes, change)
		}
	}
	for _, f := range now.facts {
		if old.byKey[f.key] == nil {
			onlyIn(f, old, Change{Subject: f.subject, Fact: f.name, After: &f.value, Effect: f.effect})
		}
	}
	var matter, rest []Change
	for _, change := range result.Changes {
		if change.Matters = change.Effect != ""; change.Matters {
			matter = append(matter, change)
		} else {
			rest = append(rest, change)
		}
	}
	result.Changes = append(append(result.Changes[:0], matter...), rest...)
	return result
}

type key struct{ subject, name string }

type fact struct {
	key
	value string
	// effect is empty if no verdict depends on the fact.
	effect string
	parent *fact
	// list names the list that it is a member of, if any.
	list key
}

// An inventory is a host as a flat list of the facts that are known.
type inventory struct {
	facts []*fact
	byKey map[key]*fact
	// complete says which lists are known to lack no member.
	complete map[key]bool
}

func (v *inventory) add(f fact) *fact {
	if earlier := v.byKey[f.key]; earlier != nil {
		earlier.value += ", " + f.value
		return earlier
	}
	v.facts, v.byKey[f.key] = append(v.facts, &f), &f
	return &f
}
