package capture

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/reachwire/reachwire/internal/opener"
	"github.com/reachwire/reachwire/internal/read/tree"
)

const tarBlock = 512

// readStream reads one input of any kind.
func (r *reader) readStream(name string, input io.Reader) error {
	r.compressed.MaxBytes = maxUnpackedBytes
	content := bufio.NewReaderSize(r.compressed.Open(input), 4*tarBlock)
	switch head, err := content.Peek(tarBlock); {
	case errors.Is(err, opener.ErrZip):
		return textError{err}
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case !opener.IsTar(head):
		return r.readPlain(name, content)
	}
	if r.depth++; r.depth > maxArchiveDepth {
		return fmt.Errorf("archives are nested deeper than the limit of %d", maxArchiveDepth)
	}
	defer func() { r.depth-- }()
	return r.readTar(name, content)
}

func (r *reader) readPlain(name string, input io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(input, maxFileBytes+1))
	switch {
	case err != nil:
		return err
	case len(data) > maxFileBytes:
		return errFileTooLarge
	}
	if err := r.keep(int64(len(data))); err != nil {
		return err
	}
	return r.readText(name, data)
}

func (r *reader) keep(size int64) error {
	if r.kept += size; r.kept > maxKeptBytes {
		return fmt.Errorf("its files take more than the limit of %d MiB", maxKeptBytes>>20)
	}
	return nil
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

func (r *reader) readTar(name string, input io.Reader) error {
	files, err := r.loadTar(input)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("broken archive: the tar data is cut short")
	case errors.Is(err, tar.ErrHeader):
		return fmt.Errorf("broken archive: %w", err)
	case err != nil:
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
		if r.entries++; r.entries > maxEntries {
			return nil, fmt.Errorf("it has more than the limit of %d entries", maxEntries)
		}
		if err := r.loadEntry(files, filter, header, archive); err != nil {
			return nil, err
		}
	}
}

func entryName(name string) string { return path.Clean(strings.TrimLeft(name, "/")) }

func (r *reader) loadEntry(files tree.Memory, filter *entryFilter, header *tar.Header, content io.Reader) error {
	if max(len(header.Name), len(header.Linkname)) > maxPathBytes {
		return fmt.Errorf("the entry %.40q... has a name longer than the limit of %d bytes", header.Name, maxPathBytes)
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
