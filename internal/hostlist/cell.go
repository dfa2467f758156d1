package hostlist

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/lazy"
)

var brackets = lazy.Regexp(`\[[^\]]*\]`)

// ExpandCell is [Expand] for a list that a person typed into a table. It refuses
// "gpu01 to gpu04", "gpu01-gpu04" and "gpu01 spare", which would be other hosts than were meant.
func ExpandCell(cell string) ([]string, error) {
	names, err := Expand(cell)
	if err != nil || (len(names) == 1 && !isSpelledRange(names[0])) {
		return names, err
	}
	for _, phrase := range strings.FieldsFunc(brackets().ReplaceAllString(cell, "0_"), func(r rune) bool { return r == ',' || r == '\n' }) {
		words := strings.Fields(phrase)
		if odd := slices.IndexFunc(words, isNoNumberedName); odd >= 0 && len(words) > 1 && strings.ContainsAny(phrase, "0123456789") {
			return nil, fmt.Errorf("hostlist %.60q: is %.40q a host? Write a range like gpu[01-04], and part names with commas", cell, words[odd])
		}
		if i := slices.IndexFunc(words, isSpelledRange); i >= 0 {
			return nil, fmt.Errorf("hostlist %.60q: %.60q looks like a range. Write one like gpu[01-04]; a host of that name can have its last number in brackets", cell, words[i])
		}
	}
	return names, nil
}

func isNoNumberedName(word string) bool {
	return !strings.ContainsAny(word, "0123456789") || strings.Trim(word, "0123456789-.") == ""
}

// isSpelledRange knows gpu01-gpu04 and gpu01..04. rack01-04 is a common name.
func isSpelledRange(word string) bool {
	for i := 1; i < len(word); i++ {
		if !isDigit(word[i-1]) || (word[i] != '-' && word[i] != '.') {
			continue
		}
		rest := strings.TrimLeft(word[i:], "-.")
		first, last, dots := split(word[:i]), split(rest), strings.HasPrefix(word[i:], "..")
		switch {
		case last.digits == "" || first.prefix == "":
		case dots && (last.prefix == first.prefix || last.prefix == ""):
			return true
		case word[i] == '-' && last.prefix == first.prefix && compareNumbered(first, last) < 0:
			return true
		}
	}
	return false
}
