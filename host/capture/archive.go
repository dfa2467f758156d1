package capture

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/bits"
	"path"
	"strings"

	"github.com/ulikunitz/xz"

	"github.com/reachwire/reachwire/internal/read/tree"
)

const tarBlock = 512

// unsupported names the formats that users may try, by their first bytes.
var unsupported = map[string]string{"PK\x03\x04": "zip", "\x28\xb5\x2f\xfd": "zstd", "BZh91AY": "bzip2"}

// readStream reads one input of any kind.
func (r *reader) readStream(name string, input io.Reader) error {
	buffered := bufio.NewReaderSize(input, 4*tarBlock)
	head, err := buffered.Peek(tarBlock)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for magic, format := range unsupported {
		if bytes.HasPrefix(head, []byte(magic)) {
			return textError{fmt.Errorf("it is a %s file: unpack it, or pack it with tar and gzip or xz", format)}
		}
	}
	var read func(string, io.Reader) error
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		read = r.unpacker("gzip", func(packed io.Reader) (io.Reader, error) { return gzip.NewReader(packed) })
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		if xzDictionary(head) > MaxDictionaryBytes {
			return fmt.Errorf("its xz data needs a dictionary larger than the limit of %d MiB", MaxDictionaryBytes>>20)
		}
		read = r.unpacker("xz", func(packed io.Reader) (io.Reader, error) { return xz.NewReader(bufio.NewReader(packed)) })
	case len(head) > 262 && string(head[257:262]) == "ustar" && bytes.IndexByte(head, 0) >= 0:
		read = r.readTar
	default:
		return r.readPlain(name, buffered)
	}
	if r.depth++; r.depth > MaxArchiveDepth {
		return fmt.Errorf("archives are nested deeper than the limit of %d", MaxArchiveDepth)
	}
	defer func() { r.depth-- }()
	return read(name, buffered)
}

// xzDictionary returns the memory that the first block of an xz stream asks for, which the xz package grants unasked.
func xzDictionary(head []byte) int64 {
	const flagsAt, sizeFlags, lzma2 = 13, 0xc0, "\x21\x01"
	if len(head) <= flagsAt {
		return 0
	}
	rest := head[flagsAt+1:]
	for range bits.OnesCount8(head[flagsAt] & sizeFlags) {
		_, n := binary.Uvarint(rest)
		rest = rest[max(n, 0):]
	}
	if rest, ok := bytes.CutPrefix(rest, []byte(lzma2)); ok && len(rest) > 0 {
		code := rest[0] & 0x3f
		return int64(2|code&1) << (code/2 + 11)
	}
	return 0
}

func (r *reader) readPlain(name string, input io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(input, MaxFileBytes+1))
	switch {
	case err != nil:
		return err
	case len(data) > MaxFileBytes:
		return errFileTooLarge
	}
	if err := r.keep(int64(len(data))); err != nil {
		return err
	}
	return r.readText(name, data)
}

func (r *reader) keep(size int64) error {
	if r.kept += size; r.kept > MaxKeptBytes {
		return fmt.Errorf("its files take more than the limit of %d MiB", MaxKeptBytes>>20)
	}
	return nil
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

// unpacker returns a reader of one compression format, which holds it to the limits on expansion.
func (r *reader) unpacker(format string, open func(io.Reader) (io.Reader, error)) func(string, io.Reader) error {
	return func(name string, input io.Reader) error {
		var packed, unpacked int64
		stream, err := open(readFunc(func(p []byte) (int, error) {
			n, err := input.Read(p)
			packed += int64(n)
			return n, err
		}))
		if err != nil {
			return broken(format, err)
		}
		var failure error
		return r.readStream(strings.TrimSuffix(strings.TrimSuffix(name, ".gz"), ".xz"), readFunc(func(p []byte) (n int, _ error) {
			if failure != nil {
				return 0, failure
			}
			n, failure = stream.Read(p)
			unpacked, r.unpacked = unpacked+int64(n), r.unpacked+int64(n)
			switch {
			case r.unpacked > MaxUnpackedBytes:
				failure = fmt.Errorf("it unpacks to more than the limit of %d GiB", MaxUnpackedBytes>>30)
			case r.unpacked > FreeExpansionBytes && unpacked > packed*MaxExpansion:
				failure = fmt.Errorf("it unpacks to more than the limit of %d times its size", MaxExpansion)
			case failure != nil && !errors.Is(failure, io.EOF):
				failure = broken(format, failure)
			}
			return n, failure
		}))
	}
}

func broken(format string, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("broken archive: the %s data is cut short", format)
	}
	return fmt.Errorf("broken archive: %w", err)
}

func (r *reader) readTar(name string, input io.Reader) error {
	files, err := r.loadTar(input)
	if errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF) {
		return broken("tar", err)
	}
	if err != nil {
		return err
	}
	return r.readTree(name, files)
}

func (r *reader) loadTar(input io.Reader) (tree.Memory, error) {
	// The tar package takes an archive that is cut between two entries for a whole one.
	archive := tar.NewReader(readFunc(func(p []byte) (int, error) {
		n, err := input.Read(p)
		if errors.Is(err, io.EOF) {
			if err = io.ErrUnexpectedEOF; n > 0 {
				err = nil
			}
		}
		return n, err
	}))
	files, filter := tree.NewMemory(), new(entryFilter)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// The compressor's checksum comes last.
			_, err = io.Copy(io.Discard, input)
			return files, err
		}
		if err != nil {
			return nil, err
		}
		if r.entries++; r.entries > MaxEntries {
			return nil, fmt.Errorf("it has more than the limit of %d entries", MaxEntries)
		}
		if err := r.loadEntry(files, filter, header, archive); err != nil {
			return nil, err
		}
	}
}

func entryName(name string) string { return path.Clean(strings.TrimLeft(name, "/")) }

func (r *reader) loadEntry(files tree.Memory, filter *entryFilter, header *tar.Header, content io.Reader) error {
	if max(len(header.Name), len(header.Linkname)) > MaxPathBytes {
		return fmt.Errorf("the entry %.40q... has a name longer than the limit of %d bytes", header.Name, MaxPathBytes)
	}
	name := entryName(header.Name)
	if !fs.ValidPath(name) || header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	limit := filter.sizeLimit(name, header.Typeflag == tar.TypeDir)
	if limit == 0 {
		return nil
	}
	const entryOverhead = 200
	before, data := len(files), []byte(header.Linkname)
	switch header.Typeflag {
	case tar.TypeLink:
		files.PutHardLink(name, entryName(header.Linkname))
	case tar.TypeReg, tar.TypeGNUSparse:
		if header.Size > limit {
			files.Put(name, 0, nil, tree.ErrTooLarge)
			break
		}
		data = make([]byte, header.Size)
		if _, err := io.ReadFull(content, data); err != nil {
			return err
		}
		files.Put(name, 0, data, nil)
	default:
		files.Put(name, header.FileInfo().Mode().Type(), data, nil)
	}
	return r.keep(int64(len(data) + (len(files)-before)*entryOverhead + len(name)))
}
