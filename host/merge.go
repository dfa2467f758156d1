package host

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Conflict is a fact on which two views of one host disagree.
type Conflict struct {
	// Path names the fact as a snapshot does: devices[mlx5_0].ports[1].lid.
	Path string `json:"path"`
	// Values holds what the views say, sorted.
	Values []string `json:"values"`
	// Kept is the one of them that stands. It is empty if the fact became unknown.
	Kept string `json:"kept,omitzero"`
}

// String says what the views say, and what became of the fact.
func (c Conflict) String() string {
	return fmt.Sprintf("%s is both %s; taken as %s", c.Path, strings.Join(c.Values, " and "), cmp.Or(c.Kept, "unknown"))
}

// Merge joins partial views of one host into a new Host. The order of the views
// does not matter, and nil ones are skipped.
//
// Where views contradict each other the fact becomes unknown: a disputed GID,
// P_Key or route is left out and its list marked partial. The exception is a
// device, port, interface or GPU that one view describes and another merely
// lacks. It is kept, since tools silently omit what they cannot open.
func Merge(views ...*Host) (*Host, []Conflict) {
	var values []reflect.Value
	for _, view := range views {
		if view != nil {
			values = append(values, reflect.ValueOf(view).Elem())
		}
	}
	var (
		merged Host
		m      merger
	)
	m.value(reflect.ValueOf(&merged).Elem(), values)
	slices.SortFunc(m.conflicts, func(a, b Conflict) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), slices.Compare(a.Values, b.Values))
	})
	return merged.Clone(), m.conflicts
}

// A merger works from the types, so that a new field merges by itself.
type merger struct {
	path      []string
	conflicts []Conflict
}

func (m *merger) enter(step string) { m.path = append(m.path, step) }
func (m *merger) leave()            { m.path = m.path[:len(m.path)-1] }

func (m *merger) report(kept string, values ...string) {
	slices.Sort(values)
	path := strings.ReplaceAll(strings.Join(m.path, "."), ".[", "[")
	m.conflicts = append(m.conflicts, Conflict{path, slices.Compact(values), kept})
}

func (m *merger) reportValues(values []reflect.Value) {
	const longest = 120
	texts := make([]string, len(values))
	for i, value := range values {
		if texts[i] = describe(value); len(texts[i]) > longest {
			texts[i] = strings.ToValidUTF8(texts[i][:longest], "") + "..."
		}
	}
	m.report("", texts...)
}

func describe(v reflect.Value) string {
	text, err := json.Marshal(v.Interface())
	switch {
	case err != nil:
		return fmt.Sprint(v)
	case string(text) == "null":
		return "absent"
	}
	return string(text)
}

// value merges views into the zero value dst. It returns false if they disagree
// on something that has no way to be unknown, so that what holds it must go.
func (m *merger) value(dst reflect.Value, views []reflect.Value) bool {
	views = slices.DeleteFunc(views, reflect.Value.IsZero)
	switch {
	case len(views) == 0:
	case len(views) == 1:
		dst.Set(views[0])
	case dst.Kind() == reflect.Pointer:
		// What hangs on a pointer is a reading of one moment. Two are not mixed: the fullest stands.
		dst.Set(slices.MaxFunc(views, func(a, b reflect.Value) int {
			x, y := describe(a), describe(b)
			return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
		}))
	case dst.Kind() == reflect.Map:
		m.entries(dst, views)
	case isRecord(dst.Type()):
		return m.record(dst, views)
	default:
		return m.agree(dst, views) || isFact(dst.Type()) || dst.Kind() == reflect.Slice
	}
	return true
}

func (m *merger) agree(dst reflect.Value, views []reflect.Value) bool {
	for _, view := range views[1:] {
		if !reflect.DeepEqual(view.Interface(), views[0].Interface()) {
			m.reportValues(views)
			return false
		}
	}
	dst.Set(views[0])
	return true
}

func (m *merger) record(dst reflect.Value, views []reflect.Value) bool {
	t, whole := dst.Type(), true
	fields := make([]reflect.Value, len(views))
	for i := range t.NumField() {
		field := t.Field(i)
		if !field.IsExported() || qualifiesList(field) {
			continue
		}
		m.enter(jsonName(field))
		if field.Type.Kind() == reflect.Slice && field.Tag.Get("merge") != "whole" {
			m.list(dst, views, field)
		} else {
			for j, view := range views {
				fields[j] = view.Field(i)
			}
			whole = m.value(dst.Field(i), fields) && whole
		}
		m.leave()
	}
	return whole
}

func (m *merger) entries(dst reflect.Value, views []reflect.Value) {
	byKey := map[string][]reflect.Value{}
	for _, view := range views {
		for entry := view.MapRange(); entry.Next(); {
			key := entry.Key().String()
			byKey[key] = append(byKey[key], entry.Value())
		}
	}
	dst.Set(reflect.MakeMapWithSize(dst.Type(), len(byKey)))
	for key, values := range byKey {
		m.enter("[" + key + "]")
		if value := reflect.New(dst.Type().Elem()).Elem(); m.agree(value, values) {
			dst.SetMapIndex(reflect.ValueOf(key).Convert(dst.Type().Key()), value)
		}
		m.leave()
	}
}
