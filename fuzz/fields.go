package fuzz

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup/address"
)

// An entryEdit changes one field of a worker's entry, and says how.
type entryEdit func(*rand.Rand, *address.Entry) string

// entryEdits keep an address well formed, so that its values get past UCX's parser, which noise seldom does.
var entryEdits = [...][]entryEdit{
	Length: {
		func(r *rand.Rand, e *address.Entry) string { return resize(r, "iface address", &e.IfaceAddress) },
		func(r *rand.Rand, e *address.Entry) string { return resize(r, "device address", &e.DeviceAddress) },
	},
	Count: {
		func(r *rand.Rand, e *address.Entry) string { return setTo("path count", &e.Paths, oddByte(r)) },
		func(r *rand.Rand, e *address.Entry) string { return setTo("memory domain", &e.MD, oddByte(r)) },
		func(r *rand.Rand, e *address.Entry) string { return setTo("system device", &e.SysDevice, oddByte(r)) },
		func(r *rand.Rand, e *address.Entry) string {
			e.Endpoints = make([]address.Endpoint, 1+r.IntN(3))
			for i := range e.Endpoints {
				e.Endpoints[i] = address.Endpoint{Lane: uint8(r.IntN(address.MaxEndpoints)), Address: make([]byte, r.IntN(8))}
			}
			return fmt.Sprintf("%d ep addresses", len(e.Endpoints))
		},
	},
	TransportChecksum: {
		func(r *rand.Rand, e *address.Entry) string {
			return setTo("transport", &e.Transport, address.ChecksumOf(oneOf(r, reach.Transports()...).String()))
		},
	},
	Attribute: {
		func(r *rand.Rand, e *address.Entry) string { return setTo("overhead", &e.Overhead, oddNumber(r)) },
		func(r *rand.Rand, e *address.Entry) string { return setTo("latency", &e.Latency, oddNumber(r)) },
		func(r *rand.Rand, e *address.Entry) string { return setTo("bandwidth", &e.Bandwidth, oddNumber(r)) },
		func(r *rand.Rand, e *address.Entry) string { return setTo("priority", &e.Priority, oddByte(r)) },
		func(r *rand.Rand, e *address.Entry) string {
			const unit = 64
			return setTo("segment size", &e.SegmentSize, unit*uint32(oddByte(r)))
		},
		func(r *rand.Rand, e *address.Entry) string {
			const flagCount = 10
			return setTo("flags", &e.Flags, oneOf(r, e.Flags^1<<r.IntN(flagCount), address.Flags(r.IntN(1<<flagCount))))
		},
	},
	BitFlip: {
		func(r *rand.Rand, e *address.Entry) string { return flipIn(r, "iface address", &e.IfaceAddress) },
		func(r *rand.Rand, e *address.Entry) string { return flipIn(r, "device address", &e.DeviceAddress) },
	},
}

func oneOf[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

func oddByte(r *rand.Rand) byte { return oneOf(r, 0, 0, 1, 2, 63, 64, 127, 255, byte(r.Uint32())) }

func oddNumber(r *rand.Rand) float64 {
	return oneOf(r, 0, -1, math.Inf(1), math.NaN(), math.MaxFloat32, math.SmallestNonzeroFloat32, float64(math.Float32frombits(r.Uint32())))
}

func setTo[T any](name string, field *T, value T) string {
	*field = value
	return fmt.Sprintf("%s set to %v", name, value)
}

func resize(r *rand.Rand, name string, part *[]byte) string {
	longer := binary.LittleEndian.AppendUint64(slices.Clone(*part), r.Uint64())
	*part = longer[:oneOf(r, 0, r.IntN(len(longer)), max(len(*part)-1, 0))]
	return fmt.Sprintf("%s of %d bytes", name, len(*part))
}

func flipIn(r *rand.Rand, name string, part *[]byte) string {
	if len(*part) == 0 {
		return resize(r, name, part)
	}
	bit := r.IntN(8 * len(*part))
	*part = slices.Clone(*part)
	(*part)[bit/8] ^= 1 << (bit % 8)
	return fmt.Sprintf("bit %d of the %s flipped", bit, name)
}

func (w *worker) entryRecipes() (recipes []randomRecipe) {
	for corruption, edits := range entryEdits {
		if edits != nil {
			recipes = append(recipes, randomRecipe{Corruption(corruption), func(r *rand.Rand) ([]byte, string) { return w.editEntries(r, edits) }})
		}
	}
	return recipes
}

// editEntries changes a few entries. Often it drops others too, since UCX would prefer them to the damaged ones.
func (w *worker) editEntries(r *rand.Rand, edits []entryEdit) (packed []byte, change string) {
	changed := *w.Address
	changed.Entries = nil
	var changes []string
	sure, keepOneIn := r.IntN(len(w.Entries)), oneOf(r, 1, 2, 4)
	for i, entry := range w.Entries {
		if i != sure && r.IntN(keepOneIn) != 0 {
			continue
		}
		if i == sure || r.IntN(len(w.Entries)) == 0 {
			changes = append(changes, fmt.Sprintf("entry %d: %s", i, oneOf(r, edits...)(r, &entry)))
		}
		// In a group of its own, an entry's device fields are packed.
		entry.Group = uint8(i)
		changed.Entries = append(changed.Entries, entry)
	}
	packed, err := changed.Append(nil, address.Format{})
	if err != nil {
		return w.packed, "" // The value does not fit the format, and the corrupter draws again.
	}
	return packed, fmt.Sprintf("%d of %d entries kept; %s", len(changed.Entries), len(w.Entries), strings.Join(changes, "; "))
}
