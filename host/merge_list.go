package host

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A list merges member by member. Its field's merge tag changes that:
//
//	keep   a member stays although a whole view lacks it, unless that view is empty
//	union  views are samples of something that changes, and never disagree
//	whole  order is meaning, so views must be equal
//
// A field named after the list, with Partial at the end, says that it may lack
// members. Routes have a Coverage instead.

// An extent is how much of a list a view claims to hold.
type extent int

const (
	someMembers extent = iota
	mainRoutes
	allMembers
)

var coverages = []Coverage{someMembers: SomeRoutes, mainRoutes: MainTable, allMembers: AllTables}

type listView struct {
	list   reflect.Value
	extent extent
}

func (v listView) covers(member reflect.Value) bool {
	return v.extent == allMembers || v.extent == mainRoutes && member.Interface().(Route).Table == TableMain
}

func qualifiesList(field reflect.StructField) bool {
	return field.Type == reflect.TypeFor[Coverage]() ||
		field.Type.Kind() == reflect.Bool && strings.HasSuffix(field.Name, "Partial")
}

// qualifier returns the field of a record that says how whole its list is, if there is one.
func qualifier(record reflect.Value, list reflect.StructField) reflect.Value {
	if list.Type.Elem() == reflect.TypeFor[Route]() {
		return record.FieldByName("Coverage")
	}
	return record.FieldByName(list.Name + "Partial")
}

func extentOf(qualifier reflect.Value) extent {
	switch {
	case !qualifier.IsValid() || qualifier.IsZero():
		return allMembers
	case qualifier.Kind() == reflect.Bool:
		return someMembers
	}
	return extent(max(slices.Index(coverages, Coverage(qualifier.String())), 0))
}

// list merges one list field of records into dst, with its qualifier.
func (m *merger) list(dst reflect.Value, records []reflect.Value, field reflect.StructField) {
	var views []listView
	spelt := false
	for _, record := range records {
		if list := record.FieldByIndex(field.Index); !list.IsNil() {
			q := qualifier(record, field)
			views = append(views, listView{list, extentOf(q)})
			spelt = spelt || q.IsValid() && !q.IsZero()
		}
	}
	if len(views) == 0 {
		return
	}
	merged := m.members(views, field.Tag.Get("merge"))
	switch q := qualifier(dst, field); {
	case q.Kind() == reflect.Bool:
		q.SetBool(merged.extent != allMembers)
	case q.Kind() == reflect.String && (spelt || merged.extent != allMembers):
		q.SetString(string(coverages[merged.extent]))
	case !q.IsValid() && merged.extent != allMembers:
		return
	}
	dst.FieldByIndex(field.Index).Set(merged.list)
}

// A sighting is one member, as each of the views that have it shows it.
type sighting struct {
	values []reflect.Value
	views  []int
}

func (m *merger) members(views []listView, mode string) listView {
	if len(views) == 1 {
		return views[0]
	}
	t := views[0].list.Type()
	keyed := isKeyed(t.Elem())
	slices.SortFunc(views, byAuthority(keyed))
	sightings := sight(views, keyed)
	merged := listView{reflect.MakeSlice(t, 0, len(sightings)), views[0].extent}
	for _, s := range sightings {
		first, member := s.values[0], reflect.New(t.Elem()).Elem()
		lacks, denies := s.disputed(views)
		lacks = lacks && mode != "union"
		keep := !lacks || mode == "keep" && !denies
		if keyed {
			m.enter(fmt.Sprintf("[%v]", first.Field(0)))
		}
		switch {
		case lacks && keep:
			m.report("listed", "listed", "not listed")
		case lacks && keyed:
			m.report("", "listed", "not listed")
		case lacks:
			m.report("", "with "+describe(first), "without it")
		}
		if keyed {
			keep = keep && m.value(member, s.values)
			m.leave()
		} else {
			member.Set(first)
		}
		if keep {
			merged.list = reflect.Append(merged.list, member)
		} else {
			merged.extent = someMembers
		}
	}
	if rules, ok := merged.list.Interface().(List[Rule]); ok {
		slices.SortStableFunc(rules, func(a, b Rule) int { return cmp.Compare(a.Priority, b.Priority) })
	}
	return merged
}

// disputed reports whether a view that should have the member lacks it, and whether such a view is empty.
func (s sighting) disputed(views []listView) (lacks, denies bool) {
	for i, view := range views {
		if !slices.Contains(s.views, i) && view.covers(s.values[0]) {
			lacks, denies = true, denies || view.list.Len() == 0
		}
	}
	return lacks, denies
}

// sight returns the distinct members, by number if they have one, else in the order of the views.
func sight(views []listView, keyed bool) []sighting {
	var sightings []sighting
	index := map[any]int{}
	for v, view := range views {
		for i := range view.list.Len() {
			member := view.list.Index(i)
			key := identity(member, keyed)
			at, seen := index[key]
			if !seen {
				at, index[key] = len(sightings), len(sightings)
				sightings = append(sightings, sighting{})
			}
			s := &sightings[at]
			s.values, s.views = append(s.values, member), append(s.views, v)
		}
	}
	if keyed && len(sightings) > 0 && sightings[0].values[0].Field(0).CanInt() {
		slices.SortFunc(sightings, func(a, b sighting) int {
			return cmp.Compare(a.values[0].Field(0).Int(), b.values[0].Field(0).Int())
		})
	}
	return sightings
}

func identity(member reflect.Value, keyed bool) any {
	switch {
	case keyed:
		return member.Field(0).Interface()
	case member.Type().Comparable():
		return member.Interface()
	}
	return describe(member)
}

// byAuthority puts first the view whose order the result takes: the most
// complete, and then one that was not merely sorted by name.
func byAuthority(keyed bool) func(a, b listView) int {
	keys := func(view listView) []string {
		texts := make([]string, view.list.Len())
		for i := range texts {
			texts[i] = fmt.Sprint(identity(view.list.Index(i), keyed))
		}
		return texts
	}
	return func(a, b listView) int {
		if order := cmp.Or(cmp.Compare(b.extent, a.extent), cmp.Compare(b.list.Len(), a.list.Len())); order != 0 {
			return order
		}
		// Of two orders of the same names, the sorted one is the lesser.
		return slices.Compare(keys(b), keys(a))
	}
}
