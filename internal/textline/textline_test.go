package textline_test

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/internal/textline"
)

func TestEncodings(t *testing.T) {
	for _, text := range []string{"ab\r\nc\n", "\xff\xfea\x00b\x00\n\x00c\x00", "\xfe\xff\x00a\x00b\x00\r\x00c"} {
		lines, ok := textline.Lines([]byte(text), 2)
		assert.True(t, ok)
		assert.Equal(t, []string{"ab", "c"}, lines)
		decoded, err := io.ReadAll(textline.NewReader(strings.NewReader(text)))
		require.NoError(t, err)
		assert.Equal(t, []string{"ab", "c"}, strings.Fields(string(decoded)))
	}
}

func TestClean(t *testing.T) {
	for dirty, clean := range map[string]string{
		"\x1b[4mGPU0\tGPU1\x1b[0m": "GPU0 GPU1", "^[[1;31mup^[[0m": "up", "[4mGPU0[0m": "GPU0", "\x1b]0;title\aa": "a",
		"\ufeffa\u00a0b\u202e\x07": "a b", "CA ‘mlx5_0’": "CA 'mlx5_0'", "GID[  3]: [mlx5]": "GID[  3]: [mlx5]",
	} {
		assert.Equal(t, clean, textline.Clean(dirty))
	}
}

func TestPrefixes(t *testing.T) {
	for prefix, want := range map[string]textline.Origin{
		"> > ": {}, "Tue Mar  5 10:01:02 2024[1,7]<stderr>:": {Rank: "7"}, "[1,7][n1:42]<stdout>: ": {Host: "n1", Rank: "7"},
		"[pod/w-0/main] 2025-03-05T10:01:02.1Z ": {Host: "w-0"}, "(Worker(0) pid=1, ip=10.0.0.7) [rank3]: ": {Host: "10.0.0.7", Rank: "3"},
	} {
		origin, rest := textline.CutPrefixes(prefix + "2: eth0")
		assert.Equal(t, want, origin, prefix)
		assert.Equal(t, "2: eth0", rest, prefix)
	}
	assert.Equal(t, []string{"[1,0]<stdout>:a", "[1,1]<stdout>:b"}, textline.Unglue("[1,0]<stdout>:a[1,1]<stdout>:b"))
}

func FuzzLines(f *testing.F) {
	f.Add([]byte("\xff\xfea\x00\r\x00\n\x00"))
	f.Add([]byte("> [pod/a/b] 2026-01-02T03:04:05Z \x1b[1mx\x1b[0m\r\ngpu01: [1,2]<stdout>:a[1,3]<stdout>:b\r12: c\u00a0\u200b"))
	f.Fuzz(func(t *testing.T, text []byte) {
		_, err := io.ReadAll(textline.NewReader(bytes.NewReader(text)))
		require.NoError(t, err)
		lines, _ := textline.Lines(text, 100)
		for _, line := range lines {
			clean := textline.Clean(line)
			require.False(t, strings.ContainsFunc(clean, unicode.IsControl), "%q", clean)
			for _, part := range textline.Unglue(clean) {
				_, rest := textline.CutPrefixes(part)
				require.Contains(t, clean, rest)
				if _, rest, ok := textline.CutLabel(rest); ok {
					require.Contains(t, clean, rest)
				}
			}
		}
	})
}
