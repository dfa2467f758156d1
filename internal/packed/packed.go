// Package packed writes plain Go values as a few bytes, and reads them back in
// the same process. Equal values give equal bytes. It goes by the type alone,
// so a field that is added later is covered without a change here.
package packed

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"reflect"
	"slices"
	"unsafe"
)

// A Codec packs values of one type. It can be used concurrently.
type Codec[T any] struct{ steps []step }

// For returns the codec of a type. It panics on one that is not plain data.
func For[T any]() Codec[T] { return Codec[T]{stepsOf(reflect.TypeFor[T](), 0)} }

// Append appends a value.
func (c Codec[T]) Append(b []byte, value *T) []byte { return write(b, c.steps, unsafe.Pointer(value)) }

// Read returns the value that Append wrote.
func (c Codec[T]) Read(b []byte) *T {
	value := new(T)
	(&reader{b}).read(c.steps, unsafe.Pointer(value))
	return value
}

type form uint8

const (
	oneByte form = iota
	word
	rawBytes
	text
	address
	list
	table
	pointer
)

// A step handles the field at an offset.
type step struct {
	form         form
	offset, size uintptr
	kind         reflect.Type
	// item has the steps of what a list, table or pointer holds, and size is then the item's.
	item []step
}

func stepsOf(t reflect.Type, offset uintptr) []step {
	s := step{offset: offset, size: t.Size(), kind: t}
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[netip.Addr]():
		s.form = address
	case kind == reflect.Struct:
		var steps []step
		for i := range t.NumField() {
			field := t.Field(i)
			steps = append(steps, stepsOf(field.Type, offset+field.Offset)...)
		}
		return steps
	case kind == reflect.String:
		s.form = text
	case kind == reflect.Slice, kind == reflect.Pointer, kind == reflect.Map && t.Key().Kind() == reflect.String:
		s.form = map[reflect.Kind]form{reflect.Slice: list, reflect.Pointer: pointer, reflect.Map: table}[kind]
		s.item, s.size = stepsOf(t.Elem(), 0), t.Elem().Size()
	case kind == reflect.Array && t.Elem().Kind() == reflect.Uint8:
		s.form = rawBytes
	case kind > reflect.Float64:
		panic("packed: " + t.String() + " is not plain data")
	case t.Size() == 1:
		s.form = oneByte
	case t.Size() == 8:
		s.form = word
	default:
		s.form = rawBytes
	}
	return []step{s}
}

func appendText(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// appendCount writes 0 for nil, which is not the same as empty.
func appendCount(b []byte, count int, isNil bool) []byte {
	if isNil {
		return append(b, 0)
	}
	return binary.AppendUvarint(b, uint64(count)+1)
}

func write(b []byte, steps []step, base unsafe.Pointer) []byte {
	for i := range steps {
		s := &steps[i]
		switch at := unsafe.Add(base, s.offset); s.form {
		case oneByte:
			b = append(b, *(*byte)(at))
		case word:
			b = binary.AppendUvarint(b, *(*uint64)(at))
		case rawBytes:
			b = append(b, unsafe.Slice((*byte)(at), s.size)...)
		case text:
			b = appendText(b, *(*string)(at))
		case address:
			var scratch [32]byte
			raw, _ := (*netip.Addr)(at).AppendBinary(scratch[:0]) // It never fails.
			b = append(binary.AppendUvarint(b, uint64(len(raw))), raw...)
		case list:
			items := *(*[]byte)(at) // Only its header is read as such.
			b = appendCount(b, len(items), items == nil)
			for n := range uintptr(len(items)) {
				b = write(b, s.item, unsafe.Add(unsafe.Pointer(unsafe.SliceData(items)), n*s.size))
			}
		case table:
			b = writeTable(b, s, reflect.NewAt(s.kind, at).Elem())
		case pointer:
			target := *(*unsafe.Pointer)(at)
			if b = appendCount(b, 0, target == nil); target != nil {
				b = write(b, s.item, target)
			}
		}
	}
	return b
}

// writeTable writes the entries in the order of their keys.
func writeTable(b []byte, s *step, entries reflect.Value) []byte {
	if b = appendCount(b, entries.Len(), entries.IsNil()); entries.Len() == 0 {
		return b
	}
	type span struct {
		key      string
		from, to int
	}
	spans, start := make([]span, 0, entries.Len()), len(b)
	key, value := reflect.New(s.kind.Key()).Elem(), reflect.New(s.kind.Elem())
	for entry := entries.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		value.Elem().SetIterValue(entry)
		from := len(b)
		b = write(appendText(b, key.String()), s.item, value.UnsafePointer())
		spans = append(spans, span{key.String(), from, len(b)})
	}
	slices.SortFunc(spans, func(x, y span) int { return cmp.Compare(x.key, y.key) })
	end := len(b)
	for _, entry := range spans {
		b = append(b, b[entry.from:entry.to]...)
	}
	return append(b[:start], b[end:]...)
}

type reader struct{ rest []byte }

func (r *reader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	r.rest = r.rest[size:]
	return n
}

func (r *reader) take(size uint64) []byte {
	taken := r.rest[:size]
	r.rest = r.rest[size:]
	return taken
}

func (r *reader) read(steps []step, base unsafe.Pointer) {
	for i := range steps {
		s := &steps[i]
		switch at := unsafe.Add(base, s.offset); s.form {
		case oneByte, rawBytes:
			copy(unsafe.Slice((*byte)(at), s.size), r.take(uint64(s.size)))
		case word:
			*(*uint64)(at) = r.number()
		case text:
			*(*string)(at) = string(r.take(r.number()))
		case address:
			_ = (*netip.Addr)(at).UnmarshalBinary(r.take(r.number())) // It reads what AppendBinary wrote.
		default:
			if count := int(r.number()); count > 0 {
				reflect.NewAt(s.kind, at).Elem().Set(r.container(s, count-1))
			}
		}
	}
}

func (r *reader) container(s *step, count int) reflect.Value {
	switch s.form {
	case list:
		items := reflect.MakeSlice(s.kind, count, count)
		for n := range uintptr(count) {
			r.read(s.item, unsafe.Add(items.UnsafePointer(), n*s.size))
		}
		return items
	case table:
		entries := reflect.MakeMapWithSize(s.kind, count)
		key, value := reflect.New(s.kind.Key()).Elem(), reflect.New(s.kind.Elem())
		for range count {
			key.SetString(string(r.take(r.number())))
			value.Elem().SetZero()
			r.read(s.item, value.UnsafePointer())
			entries.SetMapIndex(key, value.Elem())
		}
		return entries
	}
	target := reflect.New(s.kind.Elem())
	r.read(s.item, target.UnsafePointer())
	return target
}
