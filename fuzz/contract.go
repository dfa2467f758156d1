package fuzz

import (
	"fmt"
	"slices"
	"strings"
)

// A Reaction is what a predicate did with an address.
type Reaction uint8

// The reactions.
const (
	Unsure Reaction = iota // it could not tell
	Accept
	Refuse
	Crash
	Hang
)

var reactionNames = []string{"unsure", "accept", "refuse", "crash", "hang"}

// String returns the reaction's stable name.
func (r Reaction) String() string { return nameOf(reactionNames, r) }

// MarshalText returns what String does.
func (r Reaction) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// A Reply is a predicate's reaction, and what it said or died of.
type Reply struct {
	Reaction Reaction
	Reason   string
}

// A Breach is a way to break the contract. The zero Breach is none.
type Breach uint8

// The breaches, worst first.
const (
	Crashed         Breach = 1 + iota
	Hung                   // gave no answer in time
	RefusedHealthy         // did not accept the healthy address
	MissedRefusal          // did not refuse a variant that must be refused
	MissedMalformed        // accepted a malformed variant
	RefusedHarmless        // did not accept a harmless variant
	GaveNoReason           // refused without saying why
)

var breachNames = []string{"none", "crashed", "hung", "refused-healthy", "missed-refusal", "missed-malformed", "refused-harmless", "gave-no-reason"}

// String returns the breach's stable name.
func (b Breach) String() string { return nameOf(breachNames, b) }

// MarshalText returns what String does.
func (b Breach) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

// Judge returns how a reply to the variant breaks the contract, or zero.
func (v Variant) Judge(reply Reply) Breach {
	switch reaction := reply.Reaction; {
	case reaction == Crash:
		return Crashed
	case reaction == Hang:
		return Hung
	case v.Corruption == None && reaction != Accept:
		return RefusedHealthy
	case v.Outcome == Refused && reaction != Refuse:
		return MissedRefusal
	case v.Outcome == Malformed && reaction == Accept:
		return MissedMalformed
	case v.Outcome == Harmless && reaction != Accept:
		return RefusedHarmless
	case reaction == Refuse && strings.TrimSpace(reply.Reason) == "":
		return GaveNoReason
	}
	return 0
}

// A Failure stands for the variants on which a predicate broke the contract in one way.
type Failure struct {
	Breach Breach
	// Rule is set for a MissedRefusal.
	Rule  Rule
	Count int
	// First is the first of them, and Reply the reply to it.
	First Variant
	Reply Reply
}

// Title says in a few words what is wrong.
func (f Failure) Title() string {
	if f.Breach == MissedRefusal {
		return fmt.Sprintf("misses the %v check", f.Rule)
	}
	return nameOf([]string{
		"", "crashes", "hangs", "does not accept the healthy address", "", "accepts malformed addresses",
		"does not accept harmless changes", "refuses without a reason",
	}, f.Breach)
}

// String returns the title, the count and the first case.
func (f Failure) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s (%d), first on %x (%v: %s) %s",
		f.Title(), f.Count, f.First.Address, f.First.Corruption, f.First.Change, f.Reply.Reason))
}

// A Report collects a predicate's replies. The zero Report is ready for use.
type Report struct {
	// Tried counts the replies, and Healthy those that accepted a healthy address.
	Tried, Healthy int
	// Failures is empty if the contract was kept. It is in the order of breaches, and then of rules.
	Failures []Failure
}

// Add notes a reply to a variant, and returns what [Variant.Judge] does.
func (r *Report) Add(v Variant, reply Reply) Breach {
	r.Tried++
	failure := Failure{Breach: v.Judge(reply), First: v, Reply: reply}
	switch failure.Breach {
	case 0:
		if v.Corruption == None {
			r.Healthy++
		}
		return 0
	case MissedRefusal:
		failure.Rule = v.Rule
	}
	rank := func(f Failure) int { return int(f.Breach)<<8 | int(f.Rule) }
	at, found := slices.BinarySearchFunc(r.Failures, failure, func(a, b Failure) int { return rank(a) - rank(b) })
	if !found {
		r.Failures = slices.Insert(r.Failures, at, failure)
	}
	r.Failures[at].Count++
	return failure.Breach
}

// Missed returns the rules that the predicate does not enforce.
func (r *Report) Missed() (rules []Rule) {
	for _, f := range r.Failures {
		if f.Breach == MissedRefusal {
			rules = append(rules, f.Rule)
		}
	}
	return rules
}

// Over reports whether further variants are not worth their time: the healthy
// address was not accepted, or the predicate has hung three times.
func (r *Report) Over() bool {
	const mostHangs = 3
	return slices.ContainsFunc(r.Failures, func(f Failure) bool {
		return f.First.Corruption == None || (f.Breach == Hung && f.Count >= mostHangs)
	})
}
