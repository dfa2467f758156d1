// Package fuzz damages UCX's device and worker addresses in named ways, and says
// of each variant what it changed and what a reachability predicate must answer.
//
// The outcomes are those of UCX 1.22 with its default settings, for a local side
// that reaches the healthy address. They come from a table of their own, and not
// from the predicates of package reach, which are tested against them.
//
// Package fuzztest runs the variants from a Go test.
package fuzz

import (
	"bytes"
	"errors"
	"iter"
	"math/rand/v2"
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/ibaddr"
)

// A Variant is a damaged address.
type Variant struct {
	Address    []byte
	Corruption Corruption
	// Change says what differs from the healthy address, with the values.
	Change  string
	Outcome Outcome
	// Rule is set if the outcome is Refused.
	Rule Rule
	// Unusable holds the indexes of a worker's entries that must get no lane, if the outcome is Partial.
	Unusable []int
}

// Options describes the side that judges the addresses, and picks the variants.
type Options struct {
	// Seed picks the random variants.
	Seed uint64
	// Local holds the addresses of the judging side's ports. If it is empty they
	// are taken to be like the healthy peer's, and full members of its partitions.
	Local []ibaddr.Address
	// Unrouted is an IP address to which no local RoCE port has a route. If it is
	// unset, one that is reserved for documentation is taken. For a port with a
	// default route, name one that another interface has a better route to, or skip [Route].
	Unrouted netip.Addr
	// Skip holds the corruptions to leave out.
	Skip []Corruption
}

// A Corrupter makes the variants of one healthy address. They are numbered: first
// come the systematic ones, and after them random ones without end. The same
// address, options and number give the same variant. It is safe for concurrent use.
type Corrupter struct {
	healthy    []byte
	seed       uint64
	systematic []recipe
	random     []randomRecipe
	judge      func(*Variant)
}

// A recipe makes a variant only when it is asked for: a large worker has thousands.
type recipe struct {
	corruption Corruption
	make       func() (address []byte, change string)
}

type randomRecipe struct {
	corruption Corruption
	make       func(*rand.Rand) (address []byte, change string)
}

var errNotHealthy = errors.New("the local ports cannot reach the healthy address, so no corruption of it proves anything")

func newCorrupter(healthy []byte, options Options, systematic []recipe, random []randomRecipe, judge func(*Variant)) *Corrupter {
	systematic = slices.DeleteFunc(systematic, func(r recipe) bool { return slices.Contains(options.Skip, r.corruption) })
	slices.SortStableFunc(systematic, func(a, b recipe) int { return int(a.corruption) - int(b.corruption) })
	random = slices.DeleteFunc(append(random, noise(healthy)...), func(r randomRecipe) bool { return slices.Contains(options.Skip, r.corruption) })
	return &Corrupter{healthy, options.Seed, systematic, random, judge}
}

// Healthy returns the address itself, as a variant that must be accepted.
func (c *Corrupter) Healthy() Variant {
	return Variant{Address: slices.Clone(c.healthy), Change: "the healthy address", Outcome: Harmless}
}

// Systematic returns the number of variants that do not depend on the seed.
func (c *Corrupter) Systematic() int { return len(c.systematic) }

// At returns the variant with that number. There is none past the systematic
// ones if the options skip every corruption that has random variants.
func (c *Corrupter) At(number int) (v Variant, ok bool) {
	switch {
	case number < 0 || (number >= len(c.systematic) && len(c.random) == 0):
		return v, false
	case number < len(c.systematic):
		v.Corruption = c.systematic[number].corruption
		v.Address, v.Change = c.systematic[number].make()
	default:
		random := rand.New(rand.NewPCG(c.seed, uint64(number-len(c.systematic))))
		for v.Corruption == None || bytes.Equal(v.Address, c.healthy) {
			r := c.random[random.IntN(len(c.random))]
			v.Corruption = r.corruption
			v.Address, v.Change = r.make(random)
		}
	}
	c.judge(&v)
	return v, true
}

// Variants yields the systematic variants, and then that many random ones.
func (c *Corrupter) Variants(random int) iter.Seq[Variant] {
	return func(yield func(Variant) bool) {
		for number := 0; number-len(c.systematic) < max(random, 0); number++ {
			if v, ok := c.At(number); !ok || !yield(v) {
				return
			}
		}
	}
}
