package host

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync"
	"unicode/utf16"
	"unsafe"
)

// Format is the version of the snapshot format that this package writes, and the newest that it reads.
const Format = 1

// The limits on a snapshot.
const (
	// MaxSnapshotBytes bounds its text.
	MaxSnapshotBytes = 64 << 20
	// MaxDecodedBytes bounds the memory that its lists take once decoded.
	MaxDecodedBytes = 128 << 20
	// MaxNesting bounds the depth of the value of an unknown key.
	MaxNesting = 100
)

// ErrNotSnapshot is what [Decode] wraps when its input is not a JSON object with the key "reachwire".
var ErrNotSnapshot = errors.New(`not a snapshot: it is not a JSON object with "reachwire": 1`)

type snapshot struct {
	Format Fact[int] `json:"reachwire"`
	Host
}

// Encode writes h as a snapshot: one line of JSON, in one call of Write.
func Encode(w io.Writer, h *Host) error {
	return json.NewEncoder(w).Encode(snapshot{Known(Format), *h})
}

var snapshotPlan = sync.OnceValue(func() plan { return planFor(reflect.TypeFor[snapshot]()) })

// Decode reads one snapshot. It may be partial, indented, in UTF-16, and have
// unknown keys. The result does not refer to data. An error names the JSON path
// and the byte offset.
func Decode(data []byte) (*Host, error) {
	if len(data) > MaxSnapshotBytes {
		return nil, fmt.Errorf("snapshot is larger than the limit of %d MiB", MaxSnapshotBytes>>20)
	}
	data = asUTF8(data)
	s := scanners.Get().(*scanner)
	defer s.release()
	s.data, s.pos, s.budget = data, 0, MaxDecodedBytes
	if s.peek() != '{' {
		return nil, ErrNotSnapshot
	}

	var read snapshot
	err := snapshotPlan()(s, unsafe.Pointer(&read))
	if s.peek(); err == nil && s.pos < len(data) {
		err = s.failf("more follows the snapshot; one host is wanted here")
	}
	if err != nil {
		return nil, blameFormat(data, err)
	}
	if err := checkFormat(read.Format); err != nil {
		return nil, err
	}
	return &read.Host, nil
}

// blameFormat prefers the format to err as the cause: a newer one may have changed any type.
func blameFormat(data []byte, err error) error {
	if !bytes.Contains(data, []byte(`"reachwire"`)) {
		return ErrNotSnapshot
	}
	var head struct {
		Format Fact[int] `json:"reachwire"`
	}
	if json.Unmarshal(data, &head) == nil {
		if wrongFormat := checkFormat(head.Format); wrongFormat != nil {
			return wrongFormat
		}
	}
	return err
}

func checkFormat(format Fact[int]) error {
	switch version, ok := format.Get(); {
	case !ok:
		return ErrNotSnapshot
	case version > Format:
		return fmt.Errorf("snapshot has format %d, newer than the %d that this reachwire reads: upgrade reachwire", version, Format)
	case version < 1:
		return fmt.Errorf("snapshot has format %d, which never existed", version)
	}
	return nil
}

// asUTF8 drops a byte order mark, and converts the UTF-16 that PowerShell's redirection writes.
func asUTF8(data []byte) []byte {
	var order binary.ByteOrder
	switch {
	case len(data) < 2:
		return data
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		order = binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		order = binary.BigEndian
	}
	if order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}
