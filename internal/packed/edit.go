package packed

import (
	"reflect"
	"unsafe"
)

// EditStrings replaces every string in a value, the keys of maps too, with what edit makes of it.
// A result of edit may be given to it again, and must then stay as it is.
func (c Codec[T]) EditStrings(value *T, edit func(string) string) {
	editStrings(c.steps, unsafe.Pointer(value), edit)
}

func editStrings(steps []step, base unsafe.Pointer, edit func(string) string) (changed bool) {
	for i := range steps {
		s := &steps[i]
		switch at := unsafe.Add(base, s.offset); s.form {
		case text:
			if old := *(*string)(at); old != "" && edit(old) != old {
				*(*string)(at), changed = edit(old), true
			}
		case list:
			items := *(*[]byte)(at) // Only its header is read as such.
			for n := range uintptr(len(items)) {
				changed = editStrings(s.item, unsafe.Add(unsafe.Pointer(unsafe.SliceData(items)), n*s.size), edit) || changed
			}
		case table:
			editTable(s, reflect.NewAt(s.kind, at).Elem(), edit)
		case pointer:
			if target := *(*unsafe.Pointer)(at); target != nil {
				editStrings(s.item, target, edit)
			}
		}
	}
	return changed
}

func editTable(s *step, entries reflect.Value, edit func(string) string) {
	if entries.Len() == 0 {
		return
	}
	key, value := reflect.New(s.kind.Key()).Elem(), reflect.New(s.kind.Elem())
	for entry := entries.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		value.Elem().SetIterValue(entry)
		if name := edit(key.String()); editStrings(s.item, value.UnsafePointer(), edit) || name != key.String() {
			entries.SetMapIndex(key, reflect.Value{})
			key.SetString(name)
			entries.SetMapIndex(key, value.Elem())
		}
	}
}
