package host

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync"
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

// Decode reads one snapshot, in UTF-8. It may be partial, indented, and have
// unknown keys. The result does not refer to data. An error names the JSON path
// and the byte offset.
func Decode(data []byte) (*Host, error) {
	if len(data) > MaxSnapshotBytes {
		return nil, fmt.Errorf("snapshot is larger than the limit of %d MiB", MaxSnapshotBytes>>20)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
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
