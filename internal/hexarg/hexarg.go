// Package hexarg reads packed addresses as people paste them: hex digits in
// either case, with 0x or \x, and with colons, spaces, commas, dashes or bars
// between bytes.
package hexarg

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/reachwire/reachwire/internal/opener"
	"github.com/reachwire/reachwire/internal/textline"
)

const (
	// MaxAddressText is the most text that one address may take. The largest
	// real worker address is about 5 KiB.
	MaxAddressText = 1 << 20
	// MaxListText is the most text that a list of addresses may take.
	MaxListText = 64 << 20
)

// Parse returns the bytes of an argument: hex text, or @FILE for a file that
// holds one address, as hex text on any number of lines or as raw bytes.
func Parse(argument string) ([]byte, error) {
	path, isFile := strings.CutPrefix(argument, "@")
	if !isFile {
		return Decode(argument)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := readAtMost(file, MaxAddressText)
	if err == nil {
		if text := string(textline.Decode(data)); !isBinary(text) {
			data, err = Decode(text)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// A Line is one address of a list, not yet decoded.
type Line struct {
	Number int
	Text   string
}

// Lines returns the lines of a list that are neither blank nor # comments.
func Lines(list io.Reader) ([]Line, error) {
	data, err := readAtMost(opener.Open(list), MaxListText)
	if err != nil {
		return nil, err
	}
	var lines []Line
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))) {
		number++
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, Line{number, line})
		}
	}
	return lines, nil
}

// Decode returns the bytes of hex text. Each group of digits must hold whole
// bytes, except that 0x5 is one byte.
func Decode(text string) ([]byte, error) {
	if len(text) > MaxAddressText {
		return nil, tooLong(MaxAddressText)
	}
	decoded := make([]byte, 0, len(text)/2)
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRuneInString(text[at:])
		if unicode.IsSpace(r) || strings.ContainsRune(":,-|\"'", r) {
			at += size
			continue
		}
		prefixed := hasPrefix(text[at:])
		if prefixed {
			at += 2
		}
		start := at
		for at < len(text) && digit(text[at]) >= 0 && !hasPrefix(text[at:]) {
			at++
		}
		switch digits := text[start:at]; {
		case prefixed && len(digits) == 1:
			decoded = append(decoded, byte(digit(digits[0])))
		case prefixed && digits == "":
			return nil, fmt.Errorf("not hex: no digits after character %d", start)
		case digits == "" || (len(digits)%2 == 1 && at < len(text) && unicode.IsLetter(rune(text[at]))):
			r, _ = utf8.DecodeRuneInString(text[at:])
			return nil, fmt.Errorf("not hex: %q at character %d", r, utf8.RuneCountInString(text[:at])+1)
		case len(digits)%2 == 1:
			return nil, fmt.Errorf("not whole bytes: an odd number of hex digits (%d) from character %d", len(digits), start+1)
		default:
			for i := 0; i < len(digits); i += 2 {
				decoded = append(decoded, byte(digit(digits[i])<<4|digit(digits[i+1])))
			}
		}
	}
	if len(decoded) == 0 {
		return nil, errors.New("no hex digits")
	}
	return decoded, nil
}

func hasPrefix(text string) bool {
	return len(text) >= 2 && (text[0] == '0' || text[0] == '\\') && (text[1] == 'x' || text[1] == 'X')
}

func digit(c byte) int {
	switch {
	case '0' <= c && c <= '9':
		return int(c - '0')
	case 'a' <= c && c <= 'f':
		return int(c-'a') + 10
	case 'A' <= c && c <= 'F':
		return int(c-'A') + 10
	}
	return -1
}

func tooLong(limit int) error { return fmt.Errorf("longer than the limit of %d MiB", limit>>20) }

func readAtMost(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, tooLong(limit)
	}
	return data, err
}

// isBinary tells an address as an application saved it, by its control bytes, from text.
func isBinary(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && !unicode.IsSpace(r) }) &&
		!looksLikeWideText(text)
}

// looksLikeWideText spots UTF-16 without its mark, which must not pass for raw bytes.
func looksLikeWideText(text string) bool {
	_, err := Decode(strings.ReplaceAll(text, "\x00", ""))
	return err == nil
}
