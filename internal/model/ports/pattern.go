package ports

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Pattern names ports. A nil Pattern names none, and leaves the roles to the facts.
type Pattern []patternItem

// A patternItem matches an adapter or a port, if each group of digits that it captures is in its ranges.
type patternItem struct {
	name   *regexp.Regexp
	ranges [][][2]int
}

var (
	patternItems  = regexp.MustCompile(`(?:\[[^\]]*\]|[^\s,])+`)
	patternPieces = regexp.MustCompile(`\[[^\]]*\]|.`)
)

// ParsePattern reads a list of adapters or ports, with * and ? and the brackets of a hostlist: mlx5_[0,3-6]:1,ibp*.
func ParsePattern(text string) (Pattern, error) {
	var pattern Pattern
	for _, word := range patternItems.FindAllString(text, -1) {
		var item patternItem
		expression := "^"
		for _, piece := range patternPieces.FindAllString(word, -1) {
			switch {
			case piece == "*":
				expression += ".*"
			case piece == "?":
				expression += "."
			case piece[0] == '[' || piece == "]":
				ranges, err := parseRanges(piece)
				if err != nil {
					return nil, fmt.Errorf("in %.60q: %w", word, err)
				}
				expression, item.ranges = expression+`(\d+)`, append(item.ranges, ranges)
			default:
				expression += regexp.QuoteMeta(piece)
			}
		}
		var err error
		if item.name, err = regexp.Compile(expression + "$"); err != nil {
			return nil, fmt.Errorf("%.60q is no name of a port", word)
		}
		pattern = append(pattern, item)
	}
	if pattern == nil {
		return nil, fmt.Errorf("%.60q names no port", text)
	}
	return pattern, nil
}

func parseRanges(bracket string) (ranges [][2]int, err error) {
	for span := range strings.SplitSeq(strings.Trim(bracket, "[]"), ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		low, errLow := strconv.Atoi(from)
		high, errHigh := strconv.Atoi(to)
		if errLow != nil || errHigh != nil || low > high {
			return nil, fmt.Errorf("%.20q is not a list of numbers in brackets, as [0,3-6] is", bracket)
		}
		ranges = append(ranges, [2]int{low, high})
	}
	return ranges, nil
}

// Matches reports whether the pattern names a port or its adapter.
func (p Pattern) Matches(port *Port) bool {
	return slices.ContainsFunc(p, func(item patternItem) bool { return item.matches(port.Name) || item.matches(port.Adapter.Name) })
}

func (item patternItem) matches(name string) bool {
	found := item.name.FindStringSubmatch(name)
	for i := 0; found != nil && i < len(item.ranges); i++ {
		n, _ := strconv.Atoi(found[i+1])
		if !slices.ContainsFunc(item.ranges[i], func(span [2]int) bool { return span[0] <= n && n <= span[1] }) {
			return false
		}
	}
	return found != nil
}
