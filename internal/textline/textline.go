// Package textline undoes what terminals, launchers and editors do to the lines
// that a program printed: encodings, escape codes and prefixes.
package textline

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	utf "golang.org/x/text/encoding/unicode"

	"github.com/reachwire/reachwire/internal/lazy"
)

const sniffLength = 256

// utf16Of returns the UTF-16 form in which a text begins, or nil. Without a
// byte order mark, the zero half of each ASCII character gives it away.
func utf16Of(head []byte) encoding.Encoding {
	head = head[:min(len(head), sniffLength)]
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	mostlyZero := func(half int) bool { return zeros[half] > len(head)/3 && zeros[1-half] <= len(head)/16 }
	switch {
	case bytes.HasPrefix(head, []byte{0xff, 0xfe}) || mostlyZero(1):
		return utf.UTF16(utf.LittleEndian, utf.UseBOM)
	case bytes.HasPrefix(head, []byte{0xfe, 0xff}) || mostlyZero(0):
		return utf.UTF16(utf.BigEndian, utf.UseBOM)
	}
	return nil
}

// NewReader returns r's text as UTF-8.
func NewReader(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	head, _ := buffered.Peek(sniffLength) // the next Read meets the same error
	if form := utf16Of(head); form != nil {
		return form.NewDecoder().Reader(buffered)
	}
	return buffered
}

// Lines decodes a text and splits it at LF, CRLF or a lone CR. It reports
// false if there are more lines than limit.
func Lines(text []byte, limit int) ([]string, bool) {
	if form := utf16Of(text); form != nil {
		text, _ = form.NewDecoder().Bytes(text) // bad pairs become U+FFFD, never an error
	}
	unix := string(text)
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
