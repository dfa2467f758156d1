package recorded

import (
	"bytes"
	"encoding/hex"
	"strconv"
)

// Hex is bytes that the lab wrote in hexadecimal.
type Hex []byte

// UnmarshalText reads hexadecimal digits.
func (h *Hex) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(make([]byte, 0, len(text)/2), text)
	return err
}

// MarshalText writes hexadecimal digits.
func (h Hex) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

func (h Hex) String() string { return hex.EncodeToString(h) }

// A UUID identifies a worker.
type UUID uint64

// UnmarshalText reads 16 hexadecimal digits.
func (u *UUID) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 16, 64)
	*u = UUID(value)
	return err
}

// A Float is a number that may be infinite, which the lab writes as "inf".
type Float float64

// UnmarshalJSON reads a number, or a string that holds one.
func (f *Float) UnmarshalJSON(data []byte) error {
	value, err := strconv.ParseFloat(string(bytes.Trim(data, `"`)), 64)
	*f = Float(value)
	return err
}

// A Linear is the function C + M*x.
type Linear struct{ C, M Float }

// A Bandwidth is in bytes per second: a process's own, and shared among a host's.
type Bandwidth struct{ Dedicated, Shared Float }

// A Failure is a step that UCX refused, and what it logged, whether it refused or not.
type Failure struct {
	// Error is UCX's status text, "crashed", or empty after a success.
	Error string
	Log   []string
}
