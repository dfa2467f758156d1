package wireup

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A count is a number, or one of UCX's two special values.
type count int

const (
	auto     count = -1
	infinite count = math.MaxInt32
)

// or returns the count, or fallback for auto.
func (c count) or(fallback int) int {
	if c == auto {
		return fallback
	}
	return int(c)
}

// A ternary is yes, no, or "try", which covers "auto" too.
type ternary uint8

const (
	try ternary = iota
	yes
	no
)

func parseBool(value string) (bool, error) {
	switch lower := strings.ToLower(value); {
	case lower == "y", lower == "yes", value == "on", value == "1":
		return true, nil
	case lower == "n", lower == "no", value == "off", value == "0":
		return false, nil
	}
	return false, errors.New("want y or n")
}

func parseTernary(value string) (ternary, error) {
	if slices.Contains([]string{"try", "maybe", "auto"}, strings.ToLower(value)) {
		return try, nil
	}
	on, err := parseBool(value)
	switch {
	case err != nil:
		return try, errors.New("want y, n or try")
	case on:
		return yes, nil
	}
	return no, nil
}

func parseCount(value string) (count, error) {
	switch strings.ToLower(value) {
	case "auto":
		return auto, nil
	case "inf":
		return infinite, nil
	}
	n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 64)
	if err != nil {
		return 0, errors.New("want a whole number, auto or inf")
	}
	return count(min(n, uint64(infinite))), nil
}

// parseFloat reads a number that is not negative. auto is -1.
func parseFloat(value string) (float64, error) {
	if strings.EqualFold(value, "auto") {
		return float64(auto), nil
	}
	f, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
	if err != nil || !(f >= 0) {
		return 0, errors.New("want a number")
	}
	return f, nil
}

func parsePKey(value string) (count, error) {
	lower := strings.ToLower(value)
	if lower == "auto" {
		return auto, nil
	}
	digits, isHex := strings.CutPrefix(lower, "0x")
	n, err := strconv.ParseUint(digits, 16, 16)
	if err != nil || !isHex {
		return 0, errors.New("want auto, or hex such as 0x12")
	}
	return count(n), nil
}

// oneOf returns a parser for an enumeration, which gives the value's position.
func oneOf[T ~uint8](names ...string) func(string) (T, error) {
	return func(value string) (T, error) {
		if i := slices.Index(names, strings.ToLower(value)); i >= 0 {
			return T(i), nil
		}
		return 0, fmt.Errorf("want one of %s", strings.Join(names, ", "))
	}
}

// named returns a parser for an enumeration, which gives the value's name.
func named(names ...string) func(string) (string, error) {
	return func(value string) (string, error) {
		i, err := oneOf[uint8](names...)(value)
		return names[i], err
	}
}

// splitUnit splits 2200MBs into its number and its unit.
func splitUnit(value string) (float64, string, bool) {
	value = strings.TrimSpace(value)
	unit := len(strings.TrimRight(value, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ/"))
	number, err := strconv.ParseFloat(value[:unit], 64)
	return number, value[unit:], err == nil && number >= 0
}

// parseSeconds reads a time such as 300ns or 20s. inf is infinite and auto is -1.
func parseSeconds(value string) (float64, error) {
	if special, ok := specialFloat(value); ok {
		return special, nil
	}
	number, unit, ok := splitUnit(value)
	perSecond, known := map[string]float64{"": 1, "s": 1, "m": 1.0 / 60, "ms": 1e3, "us": 1e6, "ns": 1e9}[unit]
	if !ok || !known {
		return 0, errors.New("want a time such as 20s or 300ns")
	}
	return number / perSecond, nil
}

// parseBandwidth reads a rate such as 2200MBs or 100Gb/s as bytes a second. inf is infinite and auto is -1.
func parseBandwidth(value string) (float64, error) {
	if special, ok := specialFloat(value); ok {
		return special, nil
	}
	number, unit, ok := splitUnit(value)
	unit, perSecond := strings.CutSuffix(unit, "s")
	unit = strings.TrimRight(unit, "p/")
	if size, bits := strings.CutSuffix(unit, "b"); bits {
		number, unit = number/8, size+"B"
	}
	power := slices.Index([]string{"B", "KB", "MB", "GB", "TB"}, strings.ToUpper(unit))
	if !ok || !perSecond || power < 0 {
		return 0, errors.New("want a rate such as 2200MBs or 100Gbs")
	}
	return math.Ldexp(number, 10*power), nil
}

func specialFloat(value string) (float64, bool) {
	special, ok := map[string]float64{"auto": float64(auto), "inf": math.Inf(1)}[strings.ToLower(value)]
	return special, ok
}

// byKey returns a parser for "DEFAULT,key:value,..." that gives one value for each key.
// A key that is not named, where there is no default, keeps its initial value.
func byKey[T any](parse func(string) (T, error), initial []T, keys ...string) func(string) ([]T, error) {
	return func(value string) ([]T, error) {
		values, isNamed := slices.Clone(initial), make([]bool, len(keys))
		for item := range strings.SplitSeq(value, ",") {
			key, text, hasKey := strings.Cut(item, ":")
			if !hasKey {
				text = item
			} else if !slices.Contains(keys, key) {
				return nil, fmt.Errorf("key %q is not one of %s", key, strings.Join(keys, ", "))
			}
			parsed, err := parse(text)
			if err != nil {
				return nil, err
			}
			for i := range keys {
				if keys[i] == key || (!hasKey && !isNamed[i]) {
					values[i], isNamed[i] = parsed, hasKey
				}
			}
		}
		return values, nil
	}
}

// An allowList is "all", which is its zero value, "a,b" or "^a,b".
type allowList struct {
	names      []string
	restricted bool
	negated    bool
}

func (l allowList) admits(listed bool) bool { return !l.restricted || listed != l.negated }

func parseAllowList(value string) (allowList, error) {
	names, negated := strings.CutPrefix(value, "^")
	list := allowList{strings.FieldsFunc(names, func(r rune) bool { return r == ',' }), true, negated}
	if !slices.Contains(list.names, "all") {
		return list, nil
	}
	if len(list.names) > 1 || negated {
		return list, errors.New("all must stand alone")
	}
	return allowList{}, nil
}

// maxListedDevices is UCX's own limit: it aborts on a longer list.
const maxListedDevices = 64

var deviceRange = regexp.MustCompile(`^([^\[\]]*)\[(\d{1,9})-(\d{1,9})\]([^\[\]]*)$`)

// expandRanges turns mlx5_[0-3]:1 into four names.
func expandRanges(list allowList) (allowList, error) {
	var names []string
	for _, name := range list.names {
		match := deviceRange.FindStringSubmatch(name)
		if match == nil {
			names = append(names, name)
			continue
		}
		first, _ := strconv.Atoi(match[2])
		last, _ := strconv.Atoi(match[3])
		if first > last {
			return list, fmt.Errorf("the range in %s does not ascend", name)
		}
		for n := first; n <= min(last, first+maxListedDevices); n++ {
			names = append(names, match[1]+strconv.Itoa(n)+match[4])
		}
	}
	if len(names) > maxListedDevices {
		return list, fmt.Errorf("UCX takes at most %d devices", maxListedDevices)
	}
	list.names = names
	return list, nil
}

// A subnetFilter is a value of UCX_IB_ROCE_SUBNETS.
type subnetFilter struct {
	allowList
	subnets []netip.Prefix
}

func parseSubnetFilter(value string) (filter subnetFilter, err error) {
	if filter.allowList, err = parseAllowList(value); err != nil {
		return filter, err
	}
	for _, name := range filter.names {
		subnet, err := netip.ParsePrefix(name)
		if err != nil {
			return filter, fmt.Errorf("%q is not a subnet such as 10.1.0.0/16", name)
		}
		filter.subnets = append(filter.subnets, subnet)
	}
	return filter, nil
}

func (f subnetFilter) admits(ip netip.Addr) bool {
	return f.allowList.admits(slices.ContainsFunc(f.subnets, func(s netip.Prefix) bool { return s.Contains(ip) }))
}

// parsePathBits reads numbers and ranges, such as 0,2-3. The result is sorted and has no repeats.
func parsePathBits(value string) ([]int, error) {
	var bits []int
	for item := range strings.SplitSeq(value, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 7)
		last, errLast := strconv.ParseUint(to, 10, 7)
		if errFirst != nil || errLast != nil {
			return nil, errors.New("want numbers or ranges below 128, such as 0-3")
		}
		for n := min(first, last); n <= max(first, last); n++ {
			bits = append(bits, int(n))
		}
		slices.Sort(bits)
		bits = slices.Compact(bits)
	}
	return bits, nil
}
