package hexarg

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var want = []byte{0x00, 0x2a, 0x0b}

func TestSpellings(t *testing.T) {
	for _, text := range []string{"002a0b", "0X002A0B", "00:2a:0b", " 00 2a0b\r\n", "0x0, 0x2a, 0xb", `"\x00\x2a\x0b"`, "00-2A | 0B", "0x000x2a0x0b"} {
		got, err := Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestBadText(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "no hex digits",
		"0x":                                     "no digits after character 2",
		"002g":                                   "'g' at character 4",
		"00 2 a":                                 "odd number of hex digits (1) from character 4",
		"@/no/such/file":                         "/no/such/file",
		strings.Repeat("00", MaxAddressText/2+1): "limit of 1 MiB",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestFiles(t *testing.T) {
	parse := func(content string) ([]byte, error) {
		path := filepath.Join(t.TempDir(), "address")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return Parse("@" + path)
	}
	for _, content := range []string{"002a\n0b\n", "\ufeff002a0b\r\n", "\xff\xfe0\x000\x002\x00a\x000\x00b\x00", "\xfe\xff\x000\x000\x002\x00a\x000\x00b", string(want)} {
		got, err := parse(content)
		require.NoError(t, err, "%q", content)
		assert.Equal(t, want, got)
	}
	_, err := parse("0\x000\x002\x00a\x00")
	assert.ErrorContains(t, err, "not", "UTF-16 without a mark is not taken for raw bytes")
	_, err = parse(strings.Repeat("\x00", MaxAddressText+1))
	assert.ErrorContains(t, err, "address: longer than the limit")
}

func TestLines(t *testing.T) {
	lines, err := Lines(strings.NewReader("\ufeff# title\r\n002a00\r\n\r\n 01 \r02"))
	require.NoError(t, err)
	assert.Equal(t, []Line{{2, "002a00"}, {4, "01"}, {5, "02"}}, lines)

	endless, err := os.Open("/dev/zero")
	require.NoError(t, err)
	defer endless.Close()
	_, err = Lines(endless)
	assert.ErrorContains(t, err, "limit of 64 MiB")
}

func FuzzDecode(f *testing.F) {
	f.Add("0x0, 0x2a:0B")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Lines(strings.NewReader(text))
		if decoded, err := Decode(text); err == nil {
			again, err := Decode(hex.EncodeToString(decoded))
			require.NoError(t, err)
			require.Equal(t, decoded, again)
		}
	})
}
