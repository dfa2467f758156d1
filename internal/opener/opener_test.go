package opener_test

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"

	"github.com/reachwire/reachwire/internal/opener"
)

const text = "né\r\n"

func pack(t testing.TB, format, content string) string {
	var packed bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&packed)
	var err error
	switch format {
	case "xz":
		w, err = xz.WriterConfig{DictCap: 1 << 16}.NewWriter(&packed)
	case "zstd":
		w, err = zstd.NewWriter(&packed, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<16))
	}
	require.NoError(t, err)
	_, err = io.WriteString(w, content)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func savedForms(t testing.TB) map[string]string {
	bzipped, err := hex.DecodeString("425a6839314159265359b3647c050000014114001200010020080020002183419a09a87177245385090b3647c050")
	require.NoError(t, err)
	const little = "\xff\xfen\x00\xe9\x00\r\x00\n\x00"
	return map[string]string{
		"plain": text, "UTF-8 with a mark": "\ufeff" + text, "UTF-16LE": little, "UTF-16BE": "\xfe\xff\x00n\x00\xe9\x00\r\x00\n",
		"gzip": pack(t, "gzip", text), "xz": pack(t, "xz", text), "zstd": pack(t, "zstd", text), "bzip2": string(bzipped),
		"gzip members": pack(t, "gzip", "n") + pack(t, "gzip", text[1:]), "UTF-16 in xz in gzip": pack(t, "gzip", pack(t, "xz", little)),
	}
}

func TestEveryFormGivesTheSameText(t *testing.T) {
	for name, saved := range savedForms(t) {
		got, err := io.ReadAll(opener.Open(iotest.OneByteReader(strings.NewReader(saved))))
		require.NoError(t, err, name)
		assert.Equal(t, text, string(got), name)
	}
}

func TestOtherBytesStay(t *testing.T) {
	for _, raw := range []string{"", "a", "\x00\xe9\xff\xfe\x80", "BZh is no archive"} {
		got, err := io.ReadAll(opener.Open(strings.NewReader(raw)))
		require.NoError(t, err)
		assert.Equal(t, raw, string(got))
	}
}

func TestCutDataIsAnError(t *testing.T) {
	forms := savedForms(t)
	for _, format := range []string{"gzip", "xz", "zstd", "bzip2"} {
		for size := 10; size < len(forms[format]); size++ {
			_, err := io.ReadAll(opener.Open(strings.NewReader(forms[format][:size])))
			assert.ErrorContains(t, err, "broken archive", "%s cut at %d", format, size)
		}
	}
}

func TestRefusals(t *testing.T) {
	nested := text
	for range opener.MaxLayers + 1 {
		nested = pack(t, "gzip", nested)
	}
	for _, c := range [][2]string{
		{"PK\x03\x04...", "zip file: unpack it"},
		{nested, "nested deeper than the limit of 4"},
		{strings.Repeat(pack(t, "zstd", strings.Repeat("a", 1<<20)), 200), "limit of 1000 times its size"},
		{pack(t, "xz", "")[:12] + "\x02\x00\x21\x01\x28\x00\x00\x00\xe6\xa0\x11\xb3", "dictionary larger than the limit"},
		{"\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00", "dictionary larger than the limit"},
	} {
		content := opener.Open(strings.NewReader(c[0]))
		_, err := io.Copy(io.Discard, content)
		require.ErrorContains(t, err, c[1])
		_, again := content.Read(make([]byte, 1))
		assert.Equal(t, err, again)
	}
	_, err := io.ReadAll(opener.Open(io.MultiReader(strings.NewReader(pack(t, "gzip", text)[:12]), iotest.ErrReader(iotest.ErrTimeout))))
	assert.Equal(t, iotest.ErrTimeout, err, "a failed read is not a broken archive")
}

func FuzzOpen(f *testing.F) {
	for _, saved := range savedForms(f) {
		f.Add([]byte(saved))
	}
	f.Fuzz(func(t *testing.T, saved []byte) {
		got, err := io.ReadAll(io.LimitReader(opener.Open(bytes.NewReader(saved)), 1<<20))
		if len(saved) < 1<<20 && !opener.IsPacked(saved) && !bytes.ContainsAny(saved[:min(len(saved), 3)], "\ufeff\ufffd") {
			require.NoError(t, err)
			require.Equal(t, string(saved), string(got))
		}
	})
}
