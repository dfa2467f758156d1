package host

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"math/bits"
	"reflect"
	"sort"
	"strings"
	"sync/atomic"
	"unsafe"
)

// A plan decodes one JSON value into the zero value of one type, found at an address.
// Plans are derived from the types and their tags, so a new field needs no code here.
type plan func(s *scanner, into unsafe.Pointer) error

func isFact(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() == 2 && t.Field(1).Type == reflect.TypeFor[knowledge]()
}

// isRecord reports whether t is a struct of our own fields, and not a value such as netip.Addr.
func isRecord(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.Field(0).IsExported()
}

// isKeyed reports whether t is a record whose first field tells it from the others in a list.
func isKeyed(t reflect.Type) bool {
	if !isRecord(t) {
		return false
	}
	key := t.Field(0)
	return key.Name == "Name" && key.Type.Kind() == reflect.String ||
		(key.Name == "Number" || key.Name == "Index" || key.Name == "ID") && key.Type.Kind() == reflect.Int
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return cmp.Or(name, field.Name)
}

func planFor(t reflect.Type) plan {
	switch {
	case isFact(t):
		return factPlan(t)
	case isRecord(t):
		return recordPlan(t)
	case t.Kind() == reflect.Slice:
		return listPlan(t)
	case t.Kind() == reflect.Map:
		return mapPlan(t)
	case t.Kind() == reflect.Pointer:
		return pointerPlan(t)
	}
	return scalarPlan(t)
}

func pointerPlan(t reflect.Type) plan {
	target := planFor(t.Elem())
	return func(s *scanner, into unsafe.Pointer) error {
		*(*unsafe.Pointer)(into) = reflect.New(t.Elem()).UnsafePointer()
		return target(s, *(*unsafe.Pointer)(into))
	}
}

func factPlan(t reflect.Type) plan {
	value, stateOffset := planFor(t.Field(0).Type), t.Field(1).Offset
	return func(s *scanner, into unsafe.Pointer) error {
		state := (*knowledge)(unsafe.Add(into, stateOffset))
		if s.takeWord("null") {
			*state = absent
			return nil
		}
		*state = known
		return value(s, into)
	}
}

type member struct {
	name string
	// literal is the key as Encode writes it, with its quotes and colon.
	literal string
	offset  uintptr
	decode  plan
	// nullable is true where null means "known to be absent", and false where it is no value at all.
	nullable bool
}

type record struct {
	members  []member
	required uint64
}

func recordPlan(t reflect.Type) plan {
	r := new(record)
	r.add(t, 0)
	if len(r.members) > 64 {
		panic("host: " + t.Name() + " has more fields than a record's bit sets hold")
	}
	return r.decode
}

func (r *record) add(t reflect.Type, base uintptr) {
	for i := range t.NumField() {
		field := t.Field(i)
		tag, kind := field.Tag.Get("json"), field.Type.Kind()
		if !field.IsExported() || tag == "-" {
			continue
		}
		if field.Anonymous && tag == "" {
			r.add(field.Type, base+field.Offset)
			continue
		}
		nullable := isFact(field.Type) || isRecord(field.Type) || kind == reflect.Slice || kind == reflect.Map
		if !nullable && !strings.Contains(tag, ",omit") {
			r.required |= 1 << len(r.members)
		}
		name := jsonName(field)
		r.members = append(r.members, member{name, `"` + name + `":`, base + field.Offset, planFor(field.Type), nullable})
	}
}

func (r *record) decode(s *scanner, into unsafe.Pointer) error {
	if r.required == 0 && s.takeWord("null") {
		return r.decodeNull(s, into)
	}
	if !s.take('{') {
		return s.expected("an object")
	}
	var seen uint64
	for first, next := true, 0; ; first = false {
		more, err := s.more(first, '}')
		if err != nil {
			return err
		}
		if !more {
			break
		}
		i, err := r.find(s, next)
		if err != nil {
			return err
		}
		if i < 0 {
			continue
		}
		m, bit := &r.members[i], uint64(1)<<i
		if seen&bit != 0 {
			return s.failf("the key %q is given twice", m.name)
		}
		seen, next = seen|bit, i+1
		if !m.nullable && r.required&bit == 0 && s.takeWord("null") {
			continue
		}
		if err := m.decode(s, unsafe.Add(into, m.offset)); err != nil {
			return within("."+m.name, err)
		}
	}
	if missing := r.required &^ seen; missing != 0 {
		return s.failf("the key %q is missing", r.members[bits.TrailingZeros64(missing)].name)
	}
	return nil
}

// decodeNull makes everything in a record absent.
func (r *record) decodeNull(s *scanner, into unsafe.Pointer) error {
	end := s.pos
	for _, m := range r.members {
		if m.nullable {
			s.pos = end - len("null")
			if err := m.decode(s, unsafe.Add(into, m.offset)); err != nil {
				return err
			}
		}
	}
	s.pos = end
	return nil
}

// find reads a key and returns its member, or skips its value and returns -1.
// Keys mostly come in Encode's order, so it looks from next onwards first.
func (r *record) find(s *scanner, next int) (int, error) {
	if s.peek(); s.pos+1 < len(s.data) {
		initial := s.data[s.pos+1]
		for i := next; i < len(r.members); i++ {
			if literal := r.members[i].literal; literal[1] == initial && s.startsWith(literal) {
				s.pos += len(literal)
				return i, nil
			}
		}
	}
	key, err := s.key()
	if err != nil {
		return 0, err
	}
	for i := range r.members {
		if name := r.members[i].name; len(name) == len(key) && strings.EqualFold(name, string(key)) {
			return i, nil
		}
	}
	return -1, s.skip(1)
}

var listKinds atomic.Uint32

func listPlan(t reflect.Type) plan {
	element, size, keyed := planFor(t.Elem()), int(t.Elem().Size()), isKeyed(t.Elem())
	empty, kind := reflect.MakeSlice(t, 0, 0), listKinds.Add(1)
	return func(s *scanner, into unsafe.Pointer) error {
		list := reflect.NewAt(t, into).Elem()
		list.Set(empty)
		if s.takeWord("null") {
			return nil
		}
		start, last := s.pos, &s.lengths[kind%uint32(len(s.lengths))]
		if !s.take('[') {
			return s.expected("a list")
		}
		for n := 0; ; n++ {
			more, err := s.more(n == 0, ']')
			if err != nil {
				return err
			}
			if !more {
				break
			}
			if n == list.Cap() {
				// A long guess waits until the list has shown itself to be long.
				const shortList = 32
				guess := min(*last, shortList)
				if n >= shortList {
					guess = *last
				}
				list.Grow(max(guess-n, n/2, 1))
			}
			if err := s.spend(size); err != nil {
				return err
			}
			list.SetLen(n + 1)
			if err := element(s, unsafe.Add(list.UnsafePointer(), n*size)); err != nil {
				return within(fmt.Sprintf("[%d]", n), err)
			}
		}
		*last = list.Len()
		list.SetCap(list.Len())
		if keyed && list.Len() > 1 {
			if key := orderKeys(list); key != nil {
				return s.failAt(start, fmt.Sprintf("%s %#v is given twice", jsonName(t.Elem().Field(0)), key))
			}
		}
		return nil
	}
}

// orderKeys sorts a list that is keyed by numbers. It returns a key that occurs twice, or nil.
func orderKeys(list reflect.Value) any {
	key := func(i int) reflect.Value { return list.Index(i).Field(0) }
	if key(0).Kind() == reflect.String {
		seen := make(map[string]bool)
		for i := range list.Len() {
			if seen[key(i).String()] {
				return key(i).Interface()
			}
			seen[key(i).String()] = true
		}
		return nil
	}
	for i := 1; i < list.Len(); i++ {
		switch cmp.Compare(key(i-1).Int(), key(i).Int()) {
		case 0:
			return key(i).Interface()
		case 1:
			sort.Slice(list.Interface(), func(i, j int) bool { return key(i).Int() < key(j).Int() })
			return orderKeys(list)
		}
	}
	return nil
}

func mapPlan(t reflect.Type) plan {
	element := planFor(t.Elem())
	return func(s *scanner, into unsafe.Pointer) error {
		entries := reflect.MakeMap(t)
		reflect.NewAt(t, into).Elem().Set(entries)
		if s.takeWord("null") {
			return nil
		}
		if !s.take('{') {
			return s.expected("an object")
		}
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem())
		for n := 0; ; n++ {
			if more, err := s.more(n == 0, '}'); !more {
				return err
			}
			name, err := s.key()
			if err != nil {
				return err
			}
			const entryBytes = 64
			if err := s.spend(entryBytes); err != nil {
				return err
			}
			key.SetString(s.intern(name))
			value.Elem().SetZero()
			if err := element(s, value.UnsafePointer()); err != nil {
				return within(fmt.Sprintf("[%.60q]", name), err)
			}
			if entries.SetMapIndex(key, value.Elem()); entries.Len() == n {
				return s.failf("the key %.60q is given twice", name)
			}
		}
	}
}

// unmarshalerPlan returns the plan of a type that reads itself, or nil.
func unmarshalerPlan(t reflect.Type) plan {
	switch reflect.New(t).Interface().(type) {
	case json.Unmarshaler:
		return func(s *scanner, into unsafe.Pointer) error {
			s.peek()
			start := s.pos
			if err := s.skip(1); err != nil {
				return err
			}
			if err := reflect.NewAt(t, into).Interface().(json.Unmarshaler).UnmarshalJSON(s.data[start:s.pos]); err != nil {
				return s.failAt(start, err.Error())
			}
			return nil
		}
	case encoding.TextUnmarshaler:
		return textPlan(func(_ *scanner, text []byte, into unsafe.Pointer) error {
			return reflect.NewAt(t, into).Interface().(encoding.TextUnmarshaler).UnmarshalText(text)
		})
	}
	return nil
}
