package fuzz

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/address"
)

// Worker returns the corrupter of an address from ucp_worker_get_address, in
// either format but not in unified mode. A verdict on a worker says whether an
// endpoint to it can be made. Bytes after the address's end are dropped.
func Worker(healthy []byte, options Options) (*Corrupter, error) {
	healthy = slices.Clone(healthy)
	parsed, err := address.Parse(healthy)
	if err != nil {
		return nil, err
	}
	if len(parsed.Entries) == 0 {
		return nil, errors.New("the worker address is empty, so no corruption of it proves anything")
	}
	w := &worker{Address: parsed, packed: healthy[:parsed.Size]}
	var ports []ibaddr.Address
	for i := range w.Entries {
		e := &w.Entries[i]
		if err := wireup.Validate(wireup.TransportOf(e), e.DeviceAddress, e.IfaceAddress); err != nil {
			return nil, fmt.Errorf("worker address: entry %d (%v): %w", i, e.Transport, err)
		}
		if port, ok := portOf(e); ok && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	w.local = newLocalSide(ports, options)
	itself := Variant{Address: w.packed}
	if w.judge(&itself); itself.Outcome == Refused {
		return nil, fmt.Errorf("%v: %w", itself.Rule, errNotHealthy)
	}
	fields, err := address.Layout(w.packed, address.Format{})
	if err != nil {
		return nil, err
	}
	systematic := slices.Concat([]recipe{padding(w.packed)}, w.wholeRecipes(), w.portRecipes())
	for _, field := range fields {
		systematic = append(systematic, w.fieldRecipes(field)...)
	}
	return newCorrupter(w.packed, options, systematic, w.entryRecipes(), w.judge), nil
}

type worker struct {
	*address.Address
	packed []byte
	local  localSide
}

func portOf(e *address.Entry) (ibaddr.Address, bool) {
	port, err := ibaddr.Parse(e.DeviceAddress)
	return port, err == nil && wireup.TransportOf(e).IsIB()
}

// The bytes that hold flags beside a number.
const (
	deviceLengthMask = 0x1f
	ifaceLengthMask  = 0x3f
	noTransportsFlag = 0x80
)

func (w *worker) fieldRecipes(field address.Field) []recipe {
	p := place{field.Kind.String(), field.Offset, field.Size}
	if field.Entry >= len(w.Entries) {
		p.name += " of the trailer"
	} else if field.Entry >= 0 {
		p.name += fmt.Sprintf(" of entry %d", field.Entry)
	}
	recipes := p.cuts(w.packed)
	add := func(more []recipe) { recipes = append(recipes, more...) }
	lie := func(corruption Corruption, mask byte) {
		flags, truth := w.packed[p.offset]&^mask, w.packed[p.offset]&mask
		values := []byte{0, (truth - 1) & mask, (truth + 1) & mask, mask}
		slices.Sort(values)
		for _, value := range slices.Compact(values) {
			add(p.set(w.packed, corruption, fmt.Sprintf("%d, from %d", value, truth), flags|value))
		}
	}
	switch field.Kind {
	case address.FieldHeader, address.FieldHeaderFlags, address.FieldFlags:
		add(p.flips(w.packed, FlagBit, 0xff))
	case address.FieldMD:
		add(p.flips(w.packed, FlagBit, noTransportsFlag))
	case address.FieldDeviceLength:
		add(p.flips(w.packed, FlagBit, ^byte(deviceLengthMask)))
		lie(Length, deviceLengthMask)
	case address.FieldIfaceLength:
		add(p.flips(w.packed, FlagBit, ^byte(ifaceLengthMask)))
		lie(Length, ifaceLengthMask)
	case address.FieldNameLength, address.FieldEndpointLength, address.FieldExtension:
		lie(Length, 0xff)
	case address.FieldPaths:
		lie(Count, 0xff)
	case address.FieldTransport:
		unknown := w.unknownTransport()
		add(p.set(w.packed, TransportChecksum, unknown.String(), binary.LittleEndian.AppendUint16(nil, uint16(unknown))...))
	case address.FieldOverhead, address.FieldBandwidth, address.FieldLatency:
		add(p.set(w.packed, Attribute, "zero", make([]byte, p.size)...))
		if w.Version == address.V2 {
			const infinity, notANumber = 0x0f, 0x1f
			add(p.set(w.packed, Attribute, "+Inf", infinity))
			add(p.set(w.packed, Attribute, "NaN", notANumber))
			break
		}
		for _, value := range []float64{math.Inf(1), math.NaN(), -1} {
			add(p.set(w.packed, Attribute, fmt.Sprint(value), binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(value)))...))
		}
	case address.FieldDeviceAddress:
		if field.Entry < len(w.Entries) && field.Size > 0 && wireup.TransportOf(&w.Entries[field.Entry]).IsIB() {
			add(place{"flags in the " + p.name, p.offset, 1}.flips(w.packed, FlagBit, 0xff))
		}
	}
	return recipes
}

func (w *worker) unknownTransport() address.Checksum {
	unknown := address.Checksum(0xdead)
	for w.mayKnow(&address.Entry{Transport: unknown}) {
		unknown++
	}
	return unknown
}

// mayKnow reports whether the local side could have the entry's transport.
func (w *worker) mayKnow(e *address.Entry) bool {
	return wireup.TransportOf(e) != 0 || slices.ContainsFunc(w.Entries, func(own address.Entry) bool { return own.Transport == e.Transport })
}

// repacked is the recipe of an address that change has worked on. There is none if it does not fit the format.
func (w *worker) repacked(corruption Corruption, what string, change func(*address.Address)) []recipe {
	changed := *w.Address
	changed.Entries = slices.Clone(w.Entries)
	change(&changed)
	packed, err := changed.Append(nil, address.Format{})
	if err != nil || bytes.Equal(packed, w.packed) {
		return nil
	}
	return []recipe{{corruption, func() ([]byte, string) { return slices.Clone(packed), what }}}
}

func (w *worker) wholeRecipes() []recipe {
	fill := func(a *address.Address) {
		for len(a.Entries) < address.MaxEntries {
			a.Entries = append(a.Entries, a.Entries[len(a.Entries)-1])
		}
	}
	unknown := w.unknownTransport()
	return slices.Concat(
		w.repacked(Count, "no entries", func(a *address.Address) { a.Entries = nil }),
		w.repacked(Count, fmt.Sprintf("the last entry repeated up to the limit of %d", address.MaxEntries), fill),
		overfull(w.repacked(Count, "", fill)),
		w.repacked(Count, fmt.Sprintf("%d ep addresses in entry 0", address.MaxEndpoints), func(a *address.Address) {
			a.Entries[0].Endpoints = make([]address.Endpoint, address.MaxEndpoints)
		}),
		w.repacked(TransportChecksum, fmt.Sprint("every transport set to ", unknown), func(a *address.Address) {
			for i := range a.Entries {
				a.Entries[i].Transport = unknown
			}
		}),
		w.repacked(Encoding, "a worker name of 255 bytes", func(a *address.Address) {
			a.Flags, a.Name = a.Flags|address.HasName, bytes.Repeat([]byte{'x'}, math.MaxUint8)
		}),
	)
}

// overfull repeats the first entry of an address that has all the entries that packing allows.
func overfull(full []recipe) []recipe {
	if full == nil {
		return nil
	}
	return []recipe{{Count, func() ([]byte, string) {
		packed, _ := full[0].make()
		fields, _ := address.Layout(packed, address.Format{})
		first := slices.IndexFunc(fields, func(f address.Field) bool { return f.Kind == address.FieldTransport })
		second := slices.IndexFunc(fields, func(f address.Field) bool { return f.Entry == 1 })
		entry := slices.Clone(packed[fields[first].Offset:fields[second].Offset])
		length := slices.IndexFunc(fields, func(f address.Field) bool { return f.Kind == address.FieldIfaceLength })
		const lastFlag = 0x80
		entry[fields[length].Offset-fields[first].Offset] &^= lastFlag
		return slices.Insert(packed, fields[first].Offset, entry...), fmt.Sprintf("%d entries, one more than the limit", address.MaxEntries+1)
	}}}
}

// portRecipes apply each edit to one port, and to all. Then the other entries go, or they would hide the refusal.
func (w *worker) portRecipes() (recipes []recipe) {
	for _, e := range w.local.edits() {
		var edited []address.Entry
		var change string
		for _, entry := range w.Entries {
			if port, ok := portOf(&entry); ok && e.apply(port) != port {
				if edited == nil {
					change = describe(port, e.apply(port))
				}
				entry.DeviceAddress = e.apply(port).Append(nil)
				edited = append(edited, entry)
			}
		}
		if edited == nil {
			continue
		}
		recipes = append(recipes, w.repacked(e.corruption, "only RDMA ports, each changed like the first: "+change, func(a *address.Address) {
			a.Entries = edited
		})...)
		first := slices.IndexFunc(w.Entries, func(entry address.Entry) bool { return entry.Group == edited[0].Group })
		recipes = append(recipes, w.repacked(e.corruption, fmt.Sprintf("the port of entry %d: %s", first, change), func(a *address.Address) {
			a.Entries[first].DeviceAddress = edited[0].DeviceAddress // which is packed for its whole group
		})...)
	}
	return recipes
}

func (w *worker) judge(v *Variant) {
	peer, err := address.Parse(v.Address)
	if err != nil {
		v.Outcome = Malformed
		return
	}
	var unusable []int
	malformed, rule := false, TransportRule
	for i := range peer.Entries {
		e := &peer.Entries[i]
		switch port, isPort := portOf(e); {
		case !w.mayKnow(e):
		case wireup.Validate(wireup.TransportOf(e), e.DeviceAddress, e.IfaceAddress) != nil:
			malformed = true
		case isPort && w.local.refuses(port) != NoRule:
			rule = w.local.refuses(port)
		default:
			continue
		}
		unusable = append(unusable, i)
	}
	switch {
	case len(unusable) == len(peer.Entries) && malformed:
		v.Outcome = Malformed
	case len(unusable) == len(peer.Entries):
		v.Outcome, v.Rule = Refused, rule
	case w.meansTheSame(peer):
		v.Outcome = Harmless
	case unusable != nil:
		v.Outcome, v.Unusable = Partial, unusable
	}
}

func (w *worker) meansTheSame(peer *address.Address) bool {
	return peer.Version == w.Version && peer.Release == w.Release && peer.UUID == w.UUID && peer.ClientID == w.ClientID &&
		peer.Flags&^address.HasName == w.Flags&^address.HasName && slices.EqualFunc(w.Entries, peer.Entries, w.sameEntry)
}

func (w *worker) sameEntry(a, b address.Entry) bool {
	sameDevice := bytes.Equal(a.DeviceAddress, b.DeviceAddress)
	if own, ok := portOf(&a); ok && !sameDevice {
		theirs, ok := portOf(&b)
		sameDevice = ok && meaning(own) == meaning(theirs) && w.local.refuses(theirs) == NoRule
	}
	return sameDevice && a.Transport == b.Transport && a.Attributes == b.Attributes && bytes.Equal(a.IfaceAddress, b.IfaceAddress) &&
		a.Device == b.Device && a.MD == b.MD && a.Paths == b.Paths && len(a.Endpoints) == len(b.Endpoints)
}
