package hostlist

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

var errTooMany = fmt.Errorf("it stands for more than %d names", MaxNames)

// A span is one range in a bracket. Its numbers are padded to width.
type span struct {
	low, high uint64
	width     int
}

// A piece of a pattern is plain text, then a bracket unless spans is empty.
type piece struct {
	text  string
	spans []span
}

// Expand returns the names of a list in the order written, repeats included.
// Commas or white space part the patterns, and a pattern may have several
// brackets: "r[1-2]n[1,3]". Every name that it returns is [Safe].
func Expand(list string) ([]string, error) {
	patterns, count, err := parse(list)
	if err != nil {
		return nil, fmt.Errorf("hostlist %.60q: %w", list, err)
	}
	names := make([]string, 0, count)
	for _, pattern := range patterns {
		names = appendNames(names, make([]byte, 0, MaxNameLength), pattern)
	}
	return names, nil
}

func appendNames(names []string, start []byte, pattern []piece) []string {
	if len(pattern) == 0 {
		return append(names, string(start))
	}
	start = append(start, pattern[0].text...)
	if len(pattern[0].spans) == 0 {
		return append(names, string(start))
	}
	for _, s := range pattern[0].spans {
		for n := s.low; n <= s.high; n++ {
			names = appendNames(names, appendPadded(start, n, s.width), pattern[1:])
		}
	}
	return names
}

const separators = ", \t\r\n"

// parse checks the whole list, and counts its names, before any is built.
func parse(list string) (patterns [][]piece, total int, err error) {
	for list = strings.TrimLeft(list, separators); list != ""; list = strings.TrimLeft(list, separators) {
		var pattern []piece
		if pattern, list, err = parsePattern(list); err != nil {
			return nil, 0, err
		}
		count, err := measure(pattern)
		if err != nil {
			return nil, 0, err
		}
		if total += count; total > MaxNames {
			return nil, 0, errTooMany
		}
		patterns = append(patterns, pattern)
	}
	return patterns, total, nil
}

func parsePattern(list string) (pattern []piece, rest string, err error) {
	for len(pattern) <= MaxNameLength {
		end := strings.IndexAny(list, separators+"[")
		if end < 0 {
			end = len(list)
		}
		text := list[:end]
		if !strings.HasPrefix(list[end:], "[") {
			return append(pattern, piece{text: text}), list[end:], nil
		}
		inside, after, closed := strings.Cut(list[end+1:], "]")
		if !closed {
			return nil, "", errors.New("a '[' is not closed")
		}
		spans, err := parseSpans(inside)
		if err != nil {
			return nil, "", err
		}
		pattern, list = append(pattern, piece{text, spans}), after
	}
	return nil, "", fmt.Errorf("a name is longer than %d bytes", MaxNameLength)
}

func parseSpans(inside string) ([]span, error) {
	var spans []span
	for text := range strings.SplitSeq(inside, ",") {
		first, last, isRange := strings.Cut(strings.TrimSpace(text), "-")
		if !isRange {
			last = first
		}
		low, lowErr := strconv.ParseUint(first, 10, 63)
		high, highErr := strconv.ParseUint(last, 10, 63)
		switch {
		case lowErr != nil || highErr != nil:
			return nil, fmt.Errorf("%.40q is not a number or a range such as 01-16", text)
		case low > high:
			return nil, fmt.Errorf("range %.40q runs backwards", text)
		case high-low >= MaxRange:
			return nil, fmt.Errorf("range %.40q has more than %d names", text, MaxRange)
		case len(spans) == MaxNames:
			return nil, errTooMany
		}
		spans = append(spans, span{low, high, len(first)})
	}
	return spans, nil
}

// measure counts a pattern's names, and checks the longest of them.
func measure(pattern []piece) (count int, err error) {
	count = 1
	var longest []byte
	for _, p := range pattern {
		longest = append(longest, p.text...)
		if len(p.spans) == 0 {
			continue
		}
		var numbers, high uint64
		width := 0
		for _, s := range p.spans {
			numbers += s.high - s.low + 1
			high, width = max(high, s.high), max(width, s.width)
		}
		if numbers*uint64(count) > MaxNames {
			return 0, errTooMany
		}
		count *= int(numbers)
		longest = appendPadded(longest, high, width)
	}
	return count, CheckName(string(longest))
}
