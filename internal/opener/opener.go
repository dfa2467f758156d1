// Package opener turns the bytes of a user's file into its content: unpacked,
// and in UTF-8. Every command reads through it, so all accept the same files.
package opener

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/reachwire/reachwire/internal/textline"
)

// The limits on compressed data.
const (
	// MaxLayers bounds how many times over a file may be compressed.
	MaxLayers = 4
	// MaxExpansion bounds the ratio of unpacked to packed bytes, once past FreeBytes.
	MaxExpansion = 1000
	FreeBytes    = 128 << 20
	// MaxDictionaryBytes bounds the window of xz and zstd. xz -9 uses 64 MiB.
	MaxDictionaryBytes = 256 << 20
)

// ErrZip reports a zip file, which cannot be read as a stream.
var ErrZip = errors.New("it is a zip file: unpack it, or pack it with tar")

const bufferBytes = 32 << 10

// Open returns the content of r, which may be compressed with gzip, xz, zstd or
// bzip2. A byte order mark chooses UTF-16 and is dropped; other bytes stay as
// they are. A failure comes from Read, and is repeated by every later Read.
func Open(r io.Reader) io.Reader { return new(Group).Open(r) }

// ReadFile returns up to limit+1 bytes of a file's content, so that the caller can refuse a longer one.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(Open(file), limit+1))
	if err != nil && !errors.As(err, new(*os.PathError)) {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return content, err
}

// A Group opens files that share the limits on expansion, such as the members of one archive.
type Group struct {
	// MaxBytes bounds what all of them unpack to. Zero means no bound.
	MaxBytes int64
	unpacked int64
}

// Open is the package's [Open], within the group's limits.
func (g *Group) Open(r io.Reader) io.Reader {
	raw := &counter{from: r}
	for layer, depth := raw, 0; ; depth++ {
		buffered := bufio.NewReaderSize(layer, bufferBytes)
		head, _ := buffered.Peek(headBytes) // the next Read meets the same error
		f, compressed := formatOf(head)
		switch {
		case bytes.HasPrefix(head, []byte(zipMagic)):
			return &counter{err: ErrZip}
		case !compressed:
			return textline.NewReader(buffered)
		case depth == MaxLayers:
			return &counter{err: fmt.Errorf("compression is nested deeper than the limit of %d", MaxLayers)}
		}
		unpacker, err := f.open(buffered)
		if err != nil {
			return &counter{err: f.explain(err, layer)}
		}
		below, above := layer, &counter{from: unpacker}
		above.check = func(n int, err error) error {
			switch g.unpacked += int64(n); {
			case g.MaxBytes > 0 && g.unpacked > g.MaxBytes:
				return fmt.Errorf("it unpacks to more than the limit of %d GiB", g.MaxBytes>>30)
			case g.unpacked > FreeBytes && above.count > raw.count*MaxExpansion:
				return fmt.Errorf("it unpacks to more than the limit of %d times its size", MaxExpansion)
			case err != nil && !errors.Is(err, io.EOF):
				return f.explain(err, below)
			}
			return err
		}
		layer = above
	}
}

// A counter counts the bytes of one layer. It repeats its error, which a bufio.Reader reports only once.
type counter struct {
	from  io.Reader
	check func(n int, err error) error
	count int64
	err   error
}

func (c *counter) Read(p []byte) (n int, _ error) {
	if c.err == nil {
		n, c.err = c.from.Read(p)
		if c.count += int64(n); c.check != nil {
			c.err = c.check(n, c.err)
		}
	}
	return n, c.err
}
