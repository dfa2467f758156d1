package capture

import (
	"encoding"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/reachwire/reachwire/host"
)

// These turn a file's text into a fact. What does not parse is unknown.

func word(text string) host.Fact[string] {
	if text == "" {
		return host.Fact[string]{}
	}
	return host.Known(text)
}

// number reads decimal, or hex after 0x.
func number[T ~int | ~uint8 | ~uint16 | ~uint32 | ~uint64](text string) host.Fact[T] {
	digits, base := strings.ToLower(text), 10
	if hex, ok := strings.CutPrefix(digits, "0x"); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseUint(digits, base, 63)
	if err != nil || uint64(T(n)) != n {
		return host.Fact[T]{}
	}
	return host.Known(T(n))
}

// quantity reads the number before a unit: 16.0 GT/s PCIe.
func quantity(text string) host.Fact[float64] {
	digits, _, _ := strings.Cut(text, " ")
	n, err := strconv.ParseFloat(digits, 64)
	if err != nil || n < 0 || math.IsNaN(n) || math.IsInf(n, 0) {
		return host.Fact[float64]{}
	}
	return host.Known(n)
}

func parsed[T comparable, P interface {
	*T
	encoding.TextUnmarshaler
}](text string) host.Fact[T] {
	var value T
	if P(&value).UnmarshalText([]byte(text)) != nil {
		return host.Fact[T]{}
	}
	return host.Known(value)
}

// numbered reads the number in "4: ACTIVE", and returns the value at that place, counted from 1.
func numbered[T comparable](text string, values ...T) host.Fact[T] {
	digits, _, _ := strings.Cut(text, ":")
	if n := number[int](digits).Or(0); n >= 1 && n <= len(values) {
		return host.Known(values[n-1])
	}
	return host.Fact[T]{}
}

// field returns the value of the first line that begins with a name and a separator.
func field(text, name, separator string) string {
	for line := range strings.Lines(text) {
		if key, value, ok := strings.Cut(line, separator); ok && strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// orElse returns the first fact unless it is unknown.
func orElse[T comparable](fact, fallback host.Fact[T]) host.Fact[T] {
	if fact.IsUnknown() {
		return fallback
	}
	return fact
}

// pattern compiles on first use, so that a program that embeds us and reads no capture pays nothing.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
