package host

import "encoding/json"

type knowledge uint8

const (
	unknown knowledge = iota
	absent
	known
)

// A Fact is a value that is known, known to be absent, or unknown. The zero
// Fact is unknown. In a snapshot these are a value, null, and a missing key.
type Fact[T comparable] struct {
	value T
	state knowledge
}

// Known returns a fact that has a value.
func Known[T comparable](value T) Fact[T] { return Fact[T]{value, known} }

// Absent returns a fact that is known to have no value.
func Absent[T comparable]() Fact[T] { return Fact[T]{state: absent} }

// Get returns the value, and whether there is one.
func (f Fact[T]) Get() (T, bool) { return f.value, f.state == known }

// Or returns the value, or fallback if the fact is absent or unknown.
func (f Fact[T]) Or(fallback T) T {
	if f.state == known {
		return f.value
	}
	return fallback
}

// Is reports whether the fact is known to have that value.
func (f Fact[T]) Is(value T) bool { return f.state == known && f.value == value }

// IsKnown reports whether the fact has a value.
func (f Fact[T]) IsKnown() bool { return f.state == known }

// IsAbsent reports whether the fact is known to have no value.
func (f Fact[T]) IsAbsent() bool { return f.state == absent }

// IsUnknown reports whether nobody has looked, or could.
func (f Fact[T]) IsUnknown() bool { return f.state == unknown }

// MarshalJSON writes the value or null. The omitzero option leaves out an unknown fact.
func (f Fact[T]) MarshalJSON() ([]byte, error) {
	if f.state != known {
		return []byte("null"), nil
	}
	return json.Marshal(f.value)
}

// UnmarshalJSON reads a value, or null for an absent fact.
func (f *Fact[T]) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		*f = Absent[T]()
		return nil
	}
	*f = Fact[T]{state: known}
	return json.Unmarshal(data, &f.value)
}

// A List is nil if it is unknown, and empty if it is known to have no members.
type List[T any] []T

// IsUnknown reports whether nobody has looked, or could.
func (l List[T]) IsUnknown() bool { return l == nil }

// UnmarshalJSON reads an array, or null for an empty list.
func (l *List[T]) UnmarshalJSON(data []byte) error {
	*l = List[T]{}
	if string(data) == "null" {
		return nil
	}
	return json.Unmarshal(data, (*[]T)(l))
}
