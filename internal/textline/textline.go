// Package textline undoes what terminals, launchers and editors do to the lines
// that a program printed: encodings, escape codes and prefixes.
package textline

import (
	"bytes"
	"io"
	"strings"
	"unicode"

	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reachwire/reachwire/internal/lazy"
)

// NewReader returns r's text as UTF-8. A byte order mark chooses UTF-16 and is
// dropped; without one the bytes stay as they are.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, utf.BOMOverride(transform.Nop)) }

// Decode is [NewReader] for text in memory.
func Decode(text []byte) []byte {
	decoded := bytes.NewBuffer(make([]byte, 0, len(text)+bytes.MinRead))
	_, _ = decoded.ReadFrom(NewReader(bytes.NewReader(text))) // bad pairs become U+FFFD, never an error
	return decoded.Bytes()
}

// Lines decodes a text and splits it at LF, CRLF or a lone CR. It reports
// false if there are more lines than limit.
func Lines(text []byte, limit int) ([]string, bool) {
	unix := string(Decode(text))
	if strings.Contains(unix, "\r") {
		unix = lineEnds.Replace(unix)
	}
	if strings.Count(unix, "\n") > limit {
		return nil, false
	}
	return strings.Split(strings.TrimSuffix(unix, "\n"), "\n"), true
}

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// escapes matches terminal sequences, and the ways in which colour codes are
// spelt once a pager, syslog or a browser has replaced or lost their ESC.
var escapes = lazy.Regexp(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)|\x1b[()][0-9A-Z]|\x1b[=>78M]|` +
	`(\^\[|\\e|\\033|\\x1[bB]|\\u001[bB]|#033|ESC|␛|\x{fffd})\[[0-9;]*[mK]|\[[0-9]{1,2}(;[0-9]{1,3})*m`)

// Clean removes escape codes, control and invisible characters, and turns every
// kind of space, tabs included, into a plain one.
func Clean(line string) string {
	if mayHaveEscape(line) {
		line = escapes().ReplaceAllString(line, "")
	}
	for i := range len(line) {
		if line[i] < ' ' || line[i] > '~' {
			return line[:i] + strings.Map(plain, line[i:])
		}
	}
	return line
}

func mayHaveEscape(line string) bool {
	if strings.IndexByte(line, 0x1b) >= 0 {
		return true
	}
	for {
		_, rest, found := strings.Cut(line, "[")
		if !found {
			return false
		}
		line = strings.TrimLeft(rest, "0123456789;")
		if line != "" && (line[0] == 'm' || line[0] == 'K') {
			return true
		}
	}
}

func plain(r rune) rune {
	switch {
	case r >= ' ' && r <= '~':
		return r
	case unicode.IsSpace(r):
		return ' '
	case r == '‘' || r == '’':
		return '\''
	case r == '“' || r == '”':
		return '"'
	case r == unicode.ReplacementChar:
		return ' ' // most often a no-break space in a one-byte encoding
	case unicode.In(r, unicode.Cc, unicode.Cf):
		return -1
	}
	return r
}
