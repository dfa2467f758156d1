package address

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Parse reads an ordinary worker address.
func Parse(packed []byte) (*Address, error) {
	a := new(Address)
	if err := a.Unpack(packed, Format{}); err != nil {
		return nil, err
	}
	return a, nil
}

// Unpack reads a packed address into a, as ucp_address_unpack does. It reuses
// a's Entries and copies no bytes, so a value that is used again allocates
// nothing. An error is a *[ParseError], and leaves a without entries.
func (a *Address) Unpack(packed []byte, format Format) error {
	r := reader{packed: packed, format: format}
	if r.address(a); r.failed() {
		a.Entries = a.Entries[:0]
		// Reading it again, field by field, finds the one at fault.
		_, err := Layout(packed, format)
		return err
	}
	return nil
}

// A reader walks a packed address. Past the end it yields zeros, so that only
// loops without a limit of their own need to ask whether it has failed.
type reader struct {
	packed   []byte
	format   Format
	version  Version
	headSize int
	at       int
	entry    int
	// fields records what was taken, unless it is nil.
	fields []Field
	// invalid is set if the reader failed on a value, and not on the input's end.
	invalid *ParseError

	// deviceOf maps a system device to its device number plus one.
	deviceOf        [256]uint8
	groups, devices uint8
}

var zeros [256]byte

// take returns the next size bytes. It holds the only bounds check of reading,
// and calls nothing, so that it is inlined.
func (r *reader) take(kind FieldKind, size int) []byte {
	if r.fields != nil {
		r.fields = append(r.fields, Field{kind, r.at, size, r.entry})
	}
	if r.at += size; r.at > len(r.packed) {
		return zeros[:size]
	}
	return r.packed[r.at-size : r.at : r.at]
}

func (r *reader) byte(kind FieldKind) byte { return r.take(kind, 1)[0] }

func (r *reader) failed() bool { return r.at > len(r.packed) }

// refuse fails on a field's value, unless the reader has failed already.
func (r *reader) refuse(kind FieldKind, offset, size int, problem string) {
	if !r.failed() {
		r.invalid = &ParseError{Field: Field{kind, offset, size, r.entry}, Problem: problem, Have: size}
		r.at = len(r.packed) + 1
	}
}

// number returns the number in a byte's low bits. In v2 the largest one means
// that the number is in the next byte.
func (r *reader) number(first, mask byte) uint8 {
	if first &= mask; first == mask && r.version == V2 {
		return r.take(FieldExtension, 1)[0]
	}
	return first
}

func (r *reader) address(a *Address) {
	*a = Address{Entries: a.Entries[:0]}
	r.entry = -1
	r.header(a)
	r.entry = 0
	if md := r.byte(FieldMD); md != emptyAddress {
		for r.device(a, md) && !r.failed() {
			md = r.byte(FieldMD)
		}
	}
	if a.hasLegacyMDFlags() {
		for i := range a.Entries {
			e := &a.Entries[i]
			e.MD, e.LegacyMDFlags = e.MD&legacyMDMask, e.MD&^legacyMDMask
		}
	}
	if !r.failed() {
		a.Size = r.at
	}
}

func (r *reader) header(a *Address) {
	first := r.byte(FieldHeader)
	switch a.Version = Version(first & 15); a.Version {
	case V1:
		a.Flags = HeaderFlags(first >> 4)
	case V2:
		a.Release, a.Flags = releaseFromNibble(first>>4), HeaderFlags(r.byte(FieldHeaderFlags))
	default:
		r.refuse(FieldHeader, 0, 1, fmt.Sprintf("format %d is neither 0 (v1) nor 1 (v2)", first&15))
		return
	}
	r.version, r.headSize = a.Version, checksumSize+attributeSizes[a.Version]+1
	if r.format.Context.hasResourceIndex() {
		r.headSize++
	}
	if a.hasUUID(r.format.Context) {
		if uuid := r.take(FieldUUID, 8); a.Flags&HasUUID != 0 {
			a.UUID = binary.LittleEndian.Uint64(uuid)
		}
	}
	if a.Flags&HasClientID != 0 {
		a.ClientID = binary.LittleEndian.Uint64(r.take(FieldClientID, 8))
	}
	if a.hasName(r.format.Context) {
		a.Name = r.take(FieldName, int(r.byte(FieldNameLength)))
	}
}

// device reads a device and its transports, and reports whether another follows.
func (r *reader) device(a *Address, mdByte byte) (more bool) {
	md := r.number(mdByte, mdMask)
	flags := r.byte(FieldDeviceLength)
	length := r.number(flags, deviceLengthMask)
	paths, sysDevice := uint8(1), uint8(UnknownSysDevice)
	if flags&flagPaths != 0 {
		paths = r.byte(FieldPaths)
	}
	if flags&flagSysDevice != 0 {
		sysDevice = r.byte(FieldSysDevice)
	}
	deviceAddress := r.take(FieldDeviceAddress, int(length))
	more = flags&flagLast == 0
	if mdByte&flagNoTransports != 0 {
		if !more {
			a.Release = releaseFromNibble(md & 15)
		}
		return more
	}
	device := r.deviceNumber(sysDevice)
	for last := false; !last && !r.failed(); r.entry++ {
		if len(a.Entries) == MaxEntries {
			r.refuse(FieldTransport, r.at, 0, fmt.Sprintf("more than %d entries", MaxEntries))
			break
		}
		e := a.nextEntry()
		e.Group, e.Device, e.MD, e.SysDevice, e.Paths = r.groups, device, md, sysDevice, paths
		e.DeviceAddress, e.LegacyMDFlags = deviceAddress, 0
		last = r.transport(e)
	}
	r.groups++
	return more
}

func (r *reader) deviceNumber(sysDevice uint8) uint8 {
	if sysDevice == UnknownSysDevice || r.deviceOf[sysDevice] == 0 {
		r.devices++
		r.deviceOf[sysDevice] = r.devices
	}
	return r.deviceOf[sysDevice] - 1
}

// nextEntry adds an entry, which may be an old one with room for endpoints.
func (a *Address) nextEntry() *Entry {
	n := len(a.Entries)
	if n < cap(a.Entries) {
		a.Entries = a.Entries[:n+1]
	} else {
		a.Entries = append(a.Entries, Entry{})
	}
	return &a.Entries[n]
}

// transport reads an entry, and reports whether it is its device's last.
func (r *reader) transport(e *Entry) (last bool) {
	var flags, ifaceSize, endpointSize uint8
	if r.format.Unified != nil {
		flags, ifaceSize, endpointSize = r.unifiedHead(e)
	} else {
		flags = r.head(e)
		ifaceSize = r.number(flags, indexMask)
	}
	e.IfaceAddress = r.take(FieldIfaceAddress, int(ifaceSize))
	e.Endpoints = e.Endpoints[:0]
	if flags&flagEndpoints != 0 {
		r.endpoints(e, endpointSize)
	}
	return flags&flagLast != 0
}

func float32At(b []byte) float64 { return float64(math.Float32frombits(binary.LittleEndian.Uint32(b))) }

// head reads an entry up to its iface address's length byte, which it returns.
func (r *reader) head(e *Entry) byte {
	head := r.take(fieldEntryHead, r.headSize)
	e.Transport, e.Resource = Checksum(binary.LittleEndian.Uint16(head)), 0
	if r.format.Context.hasResourceIndex() {
		e.Resource = head[len(head)-2]
	}
	if b := head[checksumSize:]; r.version == V1 {
		word := binary.LittleEndian.Uint32(b[12:])
		e.Overhead, e.Bandwidth, e.Latency = float32At(b), float32At(b[4:8]), float32At(b[8:12])
		e.Priority, e.Capabilities, e.SegmentSize = uint8(word), Capabilities(word&^0xff), math.MaxUint32
		e.Flags = Capabilities(word).Flags()
	} else {
		e.Overhead = overheadRange.unpack(b[0]) / nanosPerSecond
		e.Bandwidth = bandwidthRange.unpack(b[1])
		e.Latency = latencyRange.unpack(b[2]) / nanosPerSecond
		e.Priority, e.Capabilities = b[3], 0
		e.SegmentSize = uint32(binary.LittleEndian.Uint16(b[4:])) * segmentUnit
		e.Flags = Flags(binary.LittleEndian.Uint16(b[6:]))
	}
	switch {
	case e.Bandwidth < 0:
		e.Bandwidth /= -float64(max(r.format.ProcessesPerNode, 1))
	case e.Bandwidth == 0:
		// The overhead comes first, and has the same size.
		size := attributeFields[r.version][0].Size
		r.refuse(FieldBandwidth, r.at-len(head)+checksumSize+size, size, "it is zero")
	}
	return head[len(head)-1]
}

func (r *reader) unifiedHead(e *Entry) (flags, ifaceSize, endpointSize uint8) {
	e.Transport = Checksum(binary.LittleEndian.Uint16(r.take(FieldTransport, 2)))
	flags = r.byte(FieldResource)
	e.Resource = flags & indexMask
	if int(e.Resource) >= len(r.format.Unified) || !r.format.Unified[e.Resource].Open {
		r.refuse(FieldResource, r.at-1, 1, fmt.Sprintf("the reader has no resource %d, and unified mode needs alike hosts", e.Resource))
		return flagLast, 0, 0
	}
	own := &r.format.Unified[e.Resource]
	latency := float32At(r.take(FieldLatency, 4))
	e.Attributes = own.Attributes
	e.Latency = math.Abs(latency)
	if !math.Signbit(latency) {
		e.Flags &^= Atomic32 | Atomic64
		e.Capabilities &^= CapAtomic32 | CapAtomic64
	}
	return flags, own.IfaceAddressSize, own.EndpointAddressSize
}

func (r *reader) endpoints(e *Entry, size uint8) {
	for lane := byte(0); lane&flagLast == 0; {
		if len(e.Endpoints) == MaxEndpoints {
			r.refuse(FieldEndpointAddress, r.at, 0, fmt.Sprintf("more than %d ep addresses", MaxEndpoints))
			return
		}
		if r.format.Unified == nil {
			size = r.byte(FieldEndpointLength)
		}
		endpoint := r.take(FieldEndpointAddress, int(size))
		lane = r.byte(FieldLane)
		e.Endpoints = append(e.Endpoints, Endpoint{Lane: lane & indexMask, Address: endpoint})
	}
}
