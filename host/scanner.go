package host

import (
	"encoding/json"
	"fmt"
	"hash/maphash"
	"net/netip"
	"strings"
	"sync"
	"unicode/utf8"
)

// A scanner reads JSON tokens. Snapshots have their own reader because a fleet
// has thousands, and encoding/json would scan each Fact once for every level above it.
type scanner struct {
	data   []byte
	pos    int
	budget int

	// recent shares the names that repeat within and between snapshots.
	recent [512]string
	// lengths holds the last length of each kind of list, a good guess at the next.
	lengths [64]int
	// address is the latest one that was read.
	address     netip.Addr
	addressText []byte
}

var (
	scanners   = sync.Pool{New: func() any { return new(scanner) }}
	recentSeed = maphash.MakeSeed()
)

func (s *scanner) release() {
	s.data = nil
	scanners.Put(s)
}

func (s *scanner) spend(bytes int) error {
	if s.budget -= bytes; s.budget < 0 {
		return s.failf("its lists take more than the limit of %d MiB", MaxDecodedBytes>>20)
	}
	return nil
}

// A decodeError gathers its path while the decoder unwinds.
type decodeError struct {
	path   string
	offset int
	cause  string
}

func (e *decodeError) Error() string {
	if e.path == "" {
		return fmt.Sprintf("snapshot, at byte %d: %s", e.offset, e.cause)
	}
	return fmt.Sprintf("snapshot, at %s (byte %d): %s", strings.TrimPrefix(e.path, "."), e.offset, e.cause)
}

func within(step string, err error) error {
	if e, ok := err.(*decodeError); ok { //nolint:errorlint // The decoder never wraps its own errors.
		e.path = step + e.path
	}
	return err
}

func (s *scanner) failf(format string, args ...any) error {
	return &decodeError{offset: s.pos, cause: fmt.Sprintf(format, args...)}
}

// failAt reports a bad value that began at start.
func (s *scanner) failAt(start int, cause string) error {
	const longest = 200
	if len(cause) > longest {
		cause = strings.ToValidUTF8(cause[:longest], "") + "..."
	}
	return &decodeError{offset: start, cause: cause}
}

func (s *scanner) expected(what string) error {
	if s.peek(); s.pos >= len(s.data) {
		return s.failf("it ends where %s should be: was it cut short?", what)
	}
	return s.failf("expected %s, found %q", what, s.data[s.pos:min(s.pos+16, len(s.data))])
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.data); s.pos++ {
		if c := s.data[s.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.pos++
	return true
}

func (s *scanner) takeWord(word string) bool {
	if s.peek() != word[0] || !s.startsWith(word) {
		return false
	}
	s.pos += len(word)
	return true
}

func (s *scanner) startsWith(text string) bool {
	return len(s.data)-s.pos >= len(text) && string(s.data[s.pos:s.pos+len(text)]) == text
}

// more steps to the next member of an array or object, and reports whether there is one.
func (s *scanner) more(first bool, closer byte) (bool, error) {
	switch {
	case s.take(closer):
		return false, nil
	case first || s.take(','):
		return true, nil
	}
	return false, s.expected(fmt.Sprintf("',' or %q", closer))
}

// text reads a string. The result may point into the input.
func (s *scanner) text() ([]byte, error) {
	if s.peek() != '"' {
		return nil, s.expected("a string")
	}
	rest := s.data[s.pos+1:]
	for i, c := range rest {
		if c == '"' {
			s.pos += i + 2
			return rest[:i], nil
		}
		if c == '\\' || c < ' ' || c >= utf8.RuneSelf {
			break
		}
	}
	return s.escapedText()
}

func (s *scanner) escapedText() ([]byte, error) {
	for end := s.pos + 1; end < len(s.data); end++ {
		switch s.data[end] {
		case '\\':
			end++
		case '"':
			var text string
			if err := json.Unmarshal(s.data[s.pos:end+1], &text); err != nil {
				return nil, s.failf("%v", err)
			}
			s.pos = end + 1
			return []byte(text), nil
		}
	}
	s.pos = len(s.data)
	return nil, s.expected("the end of a string")
}

func (s *scanner) key() ([]byte, error) {
	key, err := s.text()
	if err == nil && !s.take(':') {
		err = s.expected("':'")
	}
	return key, err
}

func (s *scanner) intern(text []byte) string {
	const longest = 64
	if len(text) > longest {
		return string(text)
	}
	slot := &s.recent[maphash.Bytes(recentSeed, text)%uint64(len(s.recent))]
	if *slot != string(text) {
		*slot = string(text)
	}
	return *slot
}

func (s *scanner) number() ([]byte, error) {
	s.peek()
	start, digitsOnly := s.pos, true
	for ; s.pos < len(s.data); s.pos++ {
		if c := s.data[s.pos]; c == '-' || c == '+' || c == '.' || c|0x20 == 'e' {
			digitsOnly = false
		} else if c-'0' > 9 {
			break
		}
	}
	number := s.data[start:s.pos]
	if digitsOnly && (len(number) == 1 || len(number) > 1 && number[0] != '0') || json.Valid(number) {
		return number, nil
	}
	s.pos = start
	return nil, s.expected("a number")
}

// skip passes over any value.
func (s *scanner) skip(depth int) (err error) {
	switch c := s.peek(); {
	case depth > MaxNesting:
		return s.failf("nested deeper than the limit of %d", MaxNesting)
	case s.take('{'):
		return s.skipMembers('}', depth)
	case s.take('['):
		return s.skipMembers(']', depth)
	case c == '"':
		_, err = s.text()
	case c == '-' || c-'0' <= 9:
		_, err = s.number()
	case !s.takeWord("null") && !s.takeWord("true") && !s.takeWord("false"):
		err = s.expected("a value")
	}
	return err
}

func (s *scanner) skipMembers(closer byte, depth int) error {
	for first := true; ; first = false {
		if more, err := s.more(first, closer); !more {
			return err
		}
		if closer == '}' {
			if _, err := s.key(); err != nil {
				return err
			}
		}
		if err := s.skip(depth + 1); err != nil {
			return err
		}
	}
}
