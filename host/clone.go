package host

import "reflect"

// Clone returns a copy of h that shares no list or map with it.
func (h *Host) Clone() *Host {
	clone := *h
	unshare(reflect.ValueOf(&clone).Elem())
	return &clone
}

// unshare replaces the lists and maps in v with copies.
func unshare(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() {
				unshare(field)
			}
		}
	case reflect.Pointer:
		if !v.IsNil() {
			target := reflect.New(v.Type().Elem())
			target.Elem().Set(v.Elem())
			unshare(target.Elem())
			v.Set(target)
		}
	case reflect.Slice:
		if v.IsNil() {
			return
		}
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			unshare(v.Index(i))
		}
	case reflect.Map:
		if v.IsNil() {
			return
		}
		entries, value := reflect.MakeMapWithSize(v.Type(), v.Len()), reflect.New(v.Type().Elem()).Elem()
		for entry := v.MapRange(); entry.Next(); {
			value.SetIterValue(entry)
			unshare(value)
			entries.SetMapIndex(entry.Key(), value)
		}
		v.Set(entries)
	}
}
