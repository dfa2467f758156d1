package gke

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/words"
)

// without returns the values that are not among others.
func without[T comparable](values, others []T) []T {
	return group.Where(values, func(value T) bool { return !slices.Contains(others, value) })
}

// repeated returns, once each, the values that appear more than once.
func repeated[T comparable](values []T) []T {
	var twice []T
	seen := map[T]int{}
	for _, value := range values {
		if seen[value]++; seen[value] == 2 {
			twice = append(twice, value)
		}
	}
	return twice
}

// sortedSet returns the names in natural order, once each, and never nil.
func sortedSet(names []string) []string {
	set := append([]string{}, names...)
	slices.SortFunc(set, hostlist.Compare)
	return slices.Compact(set)
}

// How many names a subject and a message spell out.
const (
	subjectNames = 1
	messageNodes = 8
	messageNames = 40
)

// some lists the first names, and counts the rest.
func some[T ~string](names []T, most int) string {
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, words.OneLine(string(name)))
	}
	text := cmp.Or(strings.Join(shown, ", "), "none")
	if len(names) > most {
		text += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return text
}

func list[T ~string](names []T) string { return some(names, messageNames) }

// shellWord keeps a name from the cluster out of a command unless it is harmless there.
func shellWord(name, otherwise string) string {
	if hostlist.Safe(name) {
		return name
	}
	return otherwise
}
