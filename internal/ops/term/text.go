package term

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muesli/reflow/wordwrap"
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

// wrap breaks a line at spaces alone, and keeps a word longer than limit whole, so that names and flags can be copied.
func wrap(line string, limit int) []string {
	wrapper := wordwrap.NewWriter(limit)
	wrapper.Breakpoints = nil
	_, _ = wrapper.Write([]byte(strings.Join(strings.Fields(line), " "))) // memory does not fail
	_ = wrapper.Close()
	return strings.Split(wrapper.String(), "\n")
}
