// Package hostlist reads and writes Slurm's lists of names, such as
// "gpu[01-04,07],login".
package hostlist

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxRange is the most names that Slurm takes in one range.
	MaxRange = 1 << 16
	// MaxNames is the most names that one list may stand for.
	MaxNames = 1 << 20
	// MaxNameLength is the longest name, as in DNS.
	MaxNameLength = 253

	// maxDigits keeps a number inside 64 bits.
	maxDigits = 18
)

// CheckName reports why a name cannot stand unquoted in a hostlist, a
// configuration line or a shell command. Safe names are letters, digits, '.',
// '_' and '-', and do not start with '-', which would read as an option.
func CheckName(name string) error {
	switch {
	case name == "":
		return fmt.Errorf("the host name is empty")
	case len(name) > MaxNameLength:
		return fmt.Errorf("host name %.20q... is longer than %d bytes", name, MaxNameLength)
	case name[0] == '-':
		return fmt.Errorf("host name %q starts with '-'", name)
	}
	for _, r := range name {
		if !isSafe(r) {
			return fmt.Errorf("host name %q contains %q; only letters, digits, '.', '_' and '-' are allowed", name, r)
		}
	}
	return nil
}

// Safe reports whether [CheckName] accepts the name.
func Safe(name string) bool { return CheckName(name) == nil }

func isSafe(r rune) bool {
	return 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || 'A' <= r && r <= 'Z' || r == '-' || r == '.' || r == '_'
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// A numbered is a name cut before its final digits.
type numbered struct{ prefix, digits string }

func split(name string) numbered {
	cut := len(name)
	for cut > 0 && isDigit(name[cut-1]) {
		cut--
	}
	if len(name)-cut > maxDigits {
		cut = len(name)
	}
	return numbered{name[:cut], name[cut:]}
}

func compareNumbered(a, b numbered) int {
	if a.prefix != b.prefix {
		return Compare(a.prefix, b.prefix)
	}
	return cmp.Or(cmp.Compare(len(a.digits), len(b.digits)), strings.Compare(a.digits, b.digits))
}

// Compress writes the set of names as one list, whatever their order. Only
// final digits are folded, since Slurm 22.05 refuses text after a bracket.
// Names that are not [Safe] are written as they are: the list is then fit for
// display only.
func Compress(names []string) string {
	parts := make([]numbered, len(names))
	for i, name := range names {
		parts[i] = split(name)
	}
	slices.SortFunc(parts, compareNumbered)
	parts = slices.Compact(parts)

	var list []byte
	for len(parts) > 0 {
		n := 1
		for parts[0].digits != "" && n < len(parts) && parts[n].prefix == parts[0].prefix {
			n++
		}
		if len(list) > 0 {
			list = append(list, ',')
		}
		list = append(list, parts[0].prefix...)
		if n == 1 {
			list = append(list, parts[0].digits...)
		} else {
			list = appendRanges(list, parts[:n])
		}
		parts = parts[n:]
	}
	return string(list)
}

func appendRanges(list []byte, parts []numbered) []byte {
	separator := byte('[')
	var scratch [maxDigits + 2]byte
	for len(parts) > 0 {
		first := parts[0].digits
		start, _ := strconv.ParseUint(first, 10, 64) // split leaves only digits that fit
		n := 1
		for n < min(len(parts), MaxRange) && parts[n].digits == string(appendPadded(scratch[:0], start+uint64(n), len(first))) {
			n++
		}
		list = append(append(list, separator), first...)
		if n > 1 {
			list = append(append(list, '-'), parts[n-1].digits...)
		}
		separator, parts = ',', parts[n:]
	}
	return append(list, ']')
}

func appendPadded(text []byte, number uint64, width int) []byte {
	var scratch [20]byte
	digits := strconv.AppendUint(scratch[:0], number, 10)
	for range width - len(digits) {
		text = append(text, '0')
	}
	return append(text, digits...)
}

// Compare orders names naturally: r2 before r10. It is 0 only for equal names.
func Compare(a, b string) int {
	i, j := 0, 0
	for i < len(a) && j < len(b) {
		if !isDigit(a[i]) || !isDigit(b[j]) {
			if a[i] != b[j] {
				return cmp.Compare(a[i], b[j])
			}
			i, j = i+1, j+1
			continue
		}
		var x, y string
		x, i = number(a, i)
		y, j = number(b, j)
		if x != y {
			return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
		}
	}
	return cmp.Or(cmp.Compare(len(a)-i, len(b)-j), strings.Compare(a, b))
}

// number returns the digits at s[i:] without leading zeros, and where they end.
func number(s string, i int) (digits string, end int) {
	for i < len(s) && s[i] == '0' {
		i++
	}
	end = i
	for end < len(s) && isDigit(s[end]) {
		end++
	}
	return s[i:end], end
}
