package term

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Safe returns text with everything that could steer a terminal written as an
// escape: control characters other than newline and tab, direction overrides,
// and invalid UTF-8.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, steers) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		switch {
		case !steers(r):
			safe.WriteRune(r)
		case r < 0x100:
			fmt.Fprintf(&safe, `\x%02x`, r)
		default:
			fmt.Fprintf(&safe, `\u%04x`, r)
		}
	}
	return safe.String()
}

func steers(r rune) bool {
	return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// oneLine is Safe for places where a line break would forge a row or a heading.
func oneLine(text string) string {
	return strings.NewReplacer("\n", `\n`, "\t", " ").Replace(Safe(text))
}

func width(text string) int { return utf8.RuneCountInString(text) }

// wrap breaks a line at spaces. A word longer than limit stays whole, so that it can be copied.
func wrap(line string, limit int) []string {
	var lines []string
	current := ""
	for word := range strings.FieldsSeq(line) {
		switch {
		case current == "":
			current = word
		case width(current)+1+width(word) > limit:
			lines, current = append(lines, current), word
		default:
			current += " " + word
		}
	}
	return append(lines, current)
}
