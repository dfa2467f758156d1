// Package cause holds causes as values: a code, the places concerned, the
// culprit and the values that differ. They become words only in [List.Findings].
package cause

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/reachwire/reachwire/fabric"
)

// A Place is a host, or one of its devices.
type Place = fabric.Device

// Host returns a host as a place.
func Host(name string) Place { return Place{Host: name} }

// A Text is a sentence that has not been written out yet. Its arguments may be Texts.
type Text struct {
	format string
	args   []any
}

// Textf returns a Text. The arguments must not change afterwards.
func Textf(format string, args ...any) Text { return Text{format, args} }

func (t Text) String() string { return fmt.Sprintf(t.format, t.args...) }

// IsZero reports whether there is no text.
func (t Text) IsZero() bool { return t.format == "" }

func (t Text) equal(other Text) bool {
	return t.format == other.format && slices.EqualFunc(t.args, other.args, func(x, y any) bool {
		if own, isText := x.(Text); isText {
			theirs, _ := y.(Text)
			return own.equal(theirs)
		}
		if reflect.ValueOf(x).Comparable() {
			return x == y
		}
		return reflect.DeepEqual(x, y)
	})
}

// A Cause is why something fails, is doubtful, or had to be assumed.
type Cause struct {
	Code fabric.Code
	// At holds the places concerned.
	At []Place
	// Between says that the cause lies between the places, and not in each of them.
	Between bool
	// Culprit is the host on which something must change, or empty if the facts do not show which.
	Culprit string
	Values  []Value

	Message Text
	// Fix is zero where the code's usual one will do.
	Fix Text
}

// A Value is one fact of a place. Value must be comparable.
type Value struct {
	Place
	Fact  string
	Value any
}

// New returns a cause that has no place yet.
func New(code fabric.Code, format string, args ...any) Cause {
	return Cause{Code: code, Message: Textf(format, args...)}
}

// In returns the cause as one that each of the places has.
func (c Cause) In(places ...Place) Cause {
	c.At, c.Between, c.Culprit = places, false, ""
	if len(places) > 0 && !slices.ContainsFunc(places, func(p Place) bool { return p.Host != places[0].Host }) {
		c.Culprit = places[0].Host
	}
	return c
}

// Across returns the cause as one that lies between two places.
func (c Cause) Across(a, b Place) Cause {
	c.At, c.Between = []Place{a, b}, true
	return c
}

// Blaming names the culprit.
func (c Cause) Blaming(host string) Cause {
	c.Culprit = host
	return c
}

// Differing records a fact's value in each of the cause's places, in their order.
func (c Cause) Differing(fact string, values ...any) Cause {
	c.Values = slices.Clip(c.Values)
	for i, value := range values {
		c.Values = append(c.Values, Value{c.At[i], fact, value})
	}
	return c
}

// Fixf sets the remedy.
func (c Cause) Fixf(format string, args ...any) Cause {
	c.Fix = Textf(format, args...)
	return c
}

// Remedy returns the cause's own fix, or else its code's.
func (c Cause) Remedy() Text {
	if entry, _ := c.Code.Entry(); c.Fix.IsZero() {
		return Textf("%s", entry.Fix)
	}
	return c.Fix
}

// Like reports whether two causes have one code and the same values, wherever they are.
func (c Cause) Like(other Cause) bool { return c.Code == other.Code && c.Message.equal(other.Message) }

// Assume returns an assumption. The command, if there is one, shows the fact.
func Assume(command, format string, args ...any) Cause {
	if command == "" {
		return New(fabric.Assumption, format, args...).Fixf("Nothing, if it holds.")
	}
	return New(fabric.Assumption, format, args...).Fixf("To confirm it, add the output of: %s", command)
}
