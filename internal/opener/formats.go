package opener

import (
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
)

const (
	// headBytes holds every format's magic number.
	headBytes = 10
	zipMagic  = "PK\x03\x04"
)

// A format is a kind of compression.
type format struct {
	name, magic string
	at          int
	open        func(io.Reader) (io.Reader, error)
}

var formats = []format{
	{"gzip", "\x1f\x8b", 0, func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	{"xz", "\xfd7zXZ\x00", 0, func(r io.Reader) (io.Reader, error) { return xz.NewReader(r, MaxDictionaryBytes) }},
	{"zstd", "\x28\xb5\x2f\xfd", 0, func(r io.Reader) (io.Reader, error) {
		// With one thread the decoder starts no goroutine, and so needs no closing.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxDictionaryBytes))
	}},
	// The magic number of bzip2's first block; that of the file is only "BZh".
	{"bzip2", "1AY&SY", 4, func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }},
}

func formatOf(head []byte) (format, bool) {
	for _, f := range formats {
		if bytes.HasPrefix(head[min(f.at, len(head)):], []byte(f.magic)) {
			return f, true
		}
	}
	return format{}, false
}

// IsTar reports whether head is the start of a tar archive.
func IsTar(head []byte) bool {
	const magicAt = 257
	return len(head) > magicAt && bytes.HasPrefix(head[magicAt:], []byte("ustar")) && bytes.IndexByte(head, 0) >= 0
}

// IsPacked reports whether head is the start of an archive or of compressed data.
func IsPacked(head []byte) bool {
	_, compressed := formatOf(head)
	return compressed || IsTar(head) || bytes.HasPrefix(head, []byte(zipMagic))
}

// explain words an unpacker's error. A failure of the layer below is the real cause, if there is one.
func (f format) explain(err error, below *counter) error {
	switch {
	case below.err != nil && !errors.Is(below.err, io.EOF):
		return below.err
	case errors.Is(err, xz.ErrMemlimit), errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("it needs a dictionary larger than the limit of %d MiB", MaxDictionaryBytes>>20)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF), errors.Is(err, xz.ErrBuf):
		return fmt.Errorf("broken archive: the %s data is cut short", f.name)
	}
	return fmt.Errorf("broken archive: %w", err)
}
