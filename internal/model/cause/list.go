package cause

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/words"
)

// A List gathers causes, so that each root cause gives one finding.
type List struct{ Entries []Entry }

// An Entry is a cause and how much it matters.
type Entry struct {
	Cause
	Severity fabric.Severity
}

// Add adds a cause, or adds its places to an earlier one that is like it.
func (l *List) Add(severity fabric.Severity, c Cause) {
	i := slices.IndexFunc(l.Entries, func(e Entry) bool { return e.Severity == severity && e.Like(c) })
	if i < 0 {
		l.Entries = append(l.Entries, Entry{c, severity})
		return
	}
	l.Entries[i].widen(c)
}

func (c *Cause) widen(other Cause) {
	c.At, c.Values = group.Distinct(slices.Concat(c.At, other.At)), group.Distinct(slices.Concat(c.Values, other.Values))
	if c.Culprit != other.Culprit {
		c.Culprit = ""
	}
}

// Fold adds one entry for each code among the causes: the first, with the places of all.
func (l *List) Fold(severity fabric.Severity, causes []Cause) {
	for _, alike := range group.By(causes, func(c Cause) fabric.Code { return c.Code }) {
		first := alike[0]
		others := group.By(alike, func(c Cause) [2]Place { return [2]Place(append(slices.Clip(c.At), Place{}, Place{})) })
		for _, other := range others[1:] {
			first.At = append(slices.Clip(first.At), other[0].At...)
			if other[0].Culprit != first.Culprit {
				first.Culprit = ""
			}
		}
		if first.At = group.Distinct(first.At); len(others) > 1 {
			first.Message = Textf("%v (and %d more like it)", first.Message, len(others)-1)
			first.Fix = FixForAll(group.Map(others, func(other []Cause) Cause { return other[0] }))
		}
		l.Add(severity, first)
	}
}

// FixForAll returns the first cause's fix. If the others have their own, it says that there is more to do.
func FixForAll(alike []Cause) Text {
	first := alike[0].Fix
	if first.IsZero() || !slices.ContainsFunc(alike, func(c Cause) bool { return !c.Fix.equal(first) }) {
		return first
	}
	return Textf("%v\nDo likewise for the rest.", first)
}

// Has reports whether an entry has the code.
func (l *List) Has(code fabric.Code) bool {
	return slices.ContainsFunc(l.Entries, func(e Entry) bool { return e.Code == code })
}

// Errors returns the codes of the errors, each once.
func (l *List) Errors() (codes []fabric.Code) {
	for _, e := range l.Entries {
		if e.Severity == fabric.Error {
			codes = append(codes, e.Code)
		}
	}
	return group.Distinct(codes)
}

// Findings puts the causes into words, errors first.
func (l *List) Findings() []fabric.Finding {
	findings := make([]fabric.Finding, len(l.Entries))
	for i, e := range l.Entries {
		findings[i] = e.Finding(e.Severity)
	}
	fabric.SortBySeverity(findings)
	return findings
}

// Finding puts one cause into words.
func (c Cause) Finding(severity fabric.Severity) fabric.Finding {
	f := fabric.Finding{Code: c.Code, Severity: severity, Message: c.Message.String(), Fix: c.Remedy().String(), Culprit: c.Culprit}
	var subjects []string
	for _, places := range group.By(c.At, func(p Place) string { return p.Host }) {
		var devices []string
		for _, place := range places {
			if place.Name != "" {
				devices, f.Devices = append(devices, place.Name), append(f.Devices, place)
			}
		}
		f.Hosts = append(f.Hosts, places[0].Host)
		subjects = append(subjects, strings.TrimSpace(places[0].Host+" "+words.List(devices)))
	}
	if f.Subject = strings.Join(subjects, "; "); c.Between {
		f.Subject = words.List(f.Hosts)
	}
	for _, v := range c.Values {
		f.Values = append(f.Values, fabric.Value{Device: v.Place, Fact: v.Fact, Value: fmt.Sprint(v.Value)})
	}
	return f
}
