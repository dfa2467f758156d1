package address

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Append appends the packed address to b. A v1 address gets the trailer that
// names its release unless Release is 0, as it is in a connection manager's
// data. Of format.Unified it needs only to know whether it is nil; an entry
// then has atomics enabled if it has an atomic flag.
//
// It fails if a value does not fit in its field.
func (a *Address) Append(b []byte, format Format) ([]byte, error) {
	w := writer{out: b, address: a, format: format}
	w.header()
	w.fits("number of entries", len(a.Entries), MaxEntries)
	trailer := a.Version == V1 && a.Release != 0
	for rest := a.Entries; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Group == rest[0].Group {
			n++
		}
		w.device(rest[:n], n == len(rest) && !trailer)
		rest = rest[n:]
	}
	switch {
	case len(a.Entries) == 0:
		w.bytes(emptyAddress)
	case trailer:
		w.bytes(flagNoTransports|byte(a.Release&15), flagLast)
	}
	if w.err != nil {
		return b, w.err
	}
	return w.out, nil
}

type writer struct {
	out     []byte
	address *Address
	format  Format
	err     error
}

func (w *writer) bytes(b ...byte) { w.out = append(w.out, b...) }

func (w *writer) float32(value float64) {
	w.out = binary.LittleEndian.AppendUint32(w.out, math.Float32bits(float32(value)))
}

// fits returns value as a byte, and notes an error if it is above limit.
func (w *writer) fits(what string, value, limit int) byte {
	if value > limit && w.err == nil {
		w.err = fmt.Errorf("worker address: %s is %d, and %v allows %d", what, value, w.address.Version, limit)
	}
	return byte(value)
}

// number is the reverse of [reader.number].
func (w *writer) number(kind FieldKind, flags byte, value int, mask byte) {
	if w.address.Version == V2 && value >= int(mask) {
		w.bytes(flags|mask, w.fits(kind.String(), value, math.MaxUint8))
	} else {
		w.bytes(flags | w.fits(kind.String(), value, int(mask)))
	}
}

func bitIf(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

func (w *writer) header() {
	a := w.address
	switch a.Version {
	case V1:
		w.bytes(w.fits("header flags", int(a.Flags), 15) << 4)
	case V2:
		w.bytes(byte(a.Release)<<4|byte(V2), byte(a.Flags))
	default:
		w.err = fmt.Errorf("worker address: there is no format %v", a.Version)
	}
	if a.hasUUID(w.format.Context) {
		w.out = binary.LittleEndian.AppendUint64(w.out, a.UUID)
	}
	if a.Flags&HasClientID != 0 {
		w.out = binary.LittleEndian.AppendUint64(w.out, a.ClientID)
	}
	if a.hasName(w.format.Context) {
		w.bytes(w.fits("name length", len(a.Name), math.MaxUint8))
		w.bytes(a.Name...)
	}
}

func (w *writer) device(entries []Entry, last bool) {
	first, legacyFlags := &entries[0], byte(0)
	if w.address.hasLegacyMDFlags() {
		w.fits("memory domain before 1.19", int(first.MD), legacyMDMask)
		legacyFlags = first.LegacyMDFlags & mdMask &^ legacyMDMask
	}
	w.number(FieldMD, legacyFlags, int(first.MD), mdMask)
	hasPaths, hasSysDevice := first.Paths != 1, first.SysDevice != UnknownSysDevice
	flags := bitIf(last, flagLast) | bitIf(hasPaths, flagPaths) | bitIf(hasSysDevice, flagSysDevice)
	w.number(FieldDeviceLength, flags, len(first.DeviceAddress), deviceLengthMask)
	if hasPaths {
		w.bytes(first.Paths)
	}
	if hasSysDevice {
		w.bytes(first.SysDevice)
	}
	w.bytes(first.DeviceAddress...)
	for i := range entries {
		w.transport(&entries[i], i == len(entries)-1)
	}
}

func (w *writer) transport(e *Entry, last bool) {
	w.out = binary.LittleEndian.AppendUint16(w.out, uint16(e.Transport))
	flags := bitIf(last, flagLast) | bitIf(len(e.Endpoints) > 0, flagEndpoints)
	unified := w.format.Unified != nil
	if unified {
		w.bytes(flags | w.fits("resource index in unified mode", int(e.Resource), indexMask))
		sign := 1.0
		if e.Flags&(Atomic32|Atomic64) != 0 {
			sign = -1
		}
		w.float32(math.Copysign(e.Latency, sign))
	} else {
		w.attributes(&e.Attributes)
		if w.format.Context.hasResourceIndex() {
			w.bytes(e.Resource)
		}
		w.number(FieldIfaceLength, flags, len(e.IfaceAddress), indexMask)
	}
	w.bytes(e.IfaceAddress...)

	w.fits("number of ep addresses", len(e.Endpoints), MaxEndpoints)
	for i, endpoint := range e.Endpoints {
		if !unified {
			w.bytes(w.fits("ep address length", len(endpoint.Address), math.MaxUint8))
		}
		w.bytes(endpoint.Address...)
		w.bytes(bitIf(i == len(e.Endpoints)-1, flagLast) | w.fits("ep lane", int(endpoint.Lane), indexMask))
	}
}

func (w *writer) attributes(a *Attributes) {
	if w.address.Version == V1 {
		capabilities := a.Capabilities
		if capabilities.Flags() != a.Flags {
			capabilities = a.Flags.capabilities()
		}
		w.float32(a.Overhead)
		w.float32(a.Bandwidth)
		w.float32(a.Latency)
		w.out = binary.LittleEndian.AppendUint32(w.out, uint32(capabilities&^0xff)|uint32(a.Priority))
		return
	}
	w.bytes(overheadRange.packTime(a.Overhead), bandwidthRange.pack(a.Bandwidth),
		latencyRange.packTime(a.Latency), a.Priority)
	w.out = binary.LittleEndian.AppendUint16(w.out, uint16(min(a.SegmentSize/segmentUnit, math.MaxUint16)))
	w.out = binary.LittleEndian.AppendUint16(w.out, uint16(a.Flags))
}
