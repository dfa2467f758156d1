package fuzz

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A place is a field of a packed address.
type place struct {
	name         string
	offset, size int
}

// cuts end the address before the field, and before its last byte.
func (p place) cuts(healthy []byte) []recipe {
	cut := func(where string, length int) recipe {
		return recipe{Truncate, func() ([]byte, string) {
			return slices.Clone(healthy[:length]), fmt.Sprintf("cut %s the %s, to %d of %d bytes", where, p.name, length, len(healthy))
		}}
	}
	switch p.size {
	case 0:
		return nil
	case 1:
		return []recipe{cut("before", p.offset)}
	}
	return []recipe{cut("before", p.offset), cut("inside", p.offset+p.size-1)}
}

// flips flip one bit each: those of mask, in each byte of the field.
func (p place) flips(healthy []byte, corruption Corruption, mask byte) (recipes []recipe) {
	for bit := range 8 * p.size {
		if mask>>(bit%8)&1 != 0 {
			recipes = append(recipes, recipe{corruption, func() ([]byte, string) {
				address := slices.Clone(healthy)
				address[p.offset+bit/8] ^= 1 << (bit % 8)
				return address, fmt.Sprintf("bit %d of the %s flipped", bit, p.name)
			}})
		}
	}
	return recipes
}

// set overwrites the field, unless it has that value already.
func (p place) set(healthy []byte, corruption Corruption, what string, value ...byte) []recipe {
	if slices.Equal(healthy[p.offset:p.offset+p.size], value) {
		return nil
	}
	return []recipe{{corruption, func() ([]byte, string) {
		address := slices.Clone(healthy)
		copy(address[p.offset:], value)
		return address, fmt.Sprintf("the %s set to %s", p.name, what)
	}}}
}

func padding(healthy []byte) recipe {
	return recipe{Encoding, func() ([]byte, string) {
		return append(slices.Clone(healthy), 0xff, 0xff, 0xff, 0xff), "4 bytes added after the end"
	}}
}

// noise holds the corruptions that know nothing of the format.
func noise(healthy []byte) []randomRecipe {
	const longestRun = 32
	run := func(random *rand.Rand) (start, end int) {
		start = random.IntN(len(healthy))
		return start, start + 1 + random.IntN(min(len(healthy)-start, longestRun))
	}
	flip := func(random *rand.Rand) ([]byte, string) {
		address, flipped := slices.Clone(healthy), make([]string, 1+random.IntN(3))
		for i := range flipped {
			at, bit := random.IntN(len(address)), random.IntN(8)
			address[at] ^= 1 << bit
			flipped[i] = fmt.Sprintf("%d.%d", at, bit)
		}
		return address, "flipped byte.bit " + strings.Join(flipped, ", ")
	}
	splice := func(random *rand.Rand) ([]byte, string) {
		start, end := run(random)
		address, part, to := slices.Clone(healthy), healthy[start:end], random.IntN(len(healthy))
		switch random.IntN(3) {
		case 0:
			return slices.Delete(address, start, end), fmt.Sprintf("bytes %d-%d dropped", start, end-1)
		case 1:
			return slices.Insert(address, to, part...), fmt.Sprintf("bytes %d-%d repeated before byte %d", start, end-1, to)
		}
		copy(address[to:], part)
		return address, fmt.Sprintf("bytes %d-%d copied to byte %d", start, end-1, to)
	}
	overwrite := func(random *rand.Rand) ([]byte, string) {
		address := slices.Clone(healthy)
		start, end := run(random)
		if random.IntN(4) == 0 {
			start, end = 0, 1+random.IntN(len(healthy)+longestRun)
			address = make([]byte, end)
		}
		for at := start; at < end; at++ {
			address[at] = byte(random.Uint32())
		}
		return address, fmt.Sprintf("bytes %d-%d of %d are noise", start, end-1, len(address))
	}
	return []randomRecipe{{BitFlip, flip}, {Splice, splice}, {RandomBytes, overwrite}}
}
