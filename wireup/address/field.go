package address

import "fmt"

// A FieldKind says what a part of a packed address is for.
type FieldKind uint8

// The kinds of field, in the order in which they first appear.
const (
	FieldHeader      FieldKind = iota // the version, with v1's flags or v2's release
	FieldHeaderFlags                  // v2 only
	FieldUUID
	FieldClientID
	FieldNameLength
	FieldName
	FieldMD           // with the flag "no transports"; also the release, in v1's trailer
	FieldDeviceLength // with the flags last, paths and system device
	FieldExtension    // in v2, the number that did not fit in the byte before
	FieldPaths
	FieldSysDevice
	FieldDeviceAddress
	FieldTransport
	FieldOverhead
	FieldBandwidth
	FieldLatency
	FieldPriority
	FieldSegmentSize
	FieldFlags
	FieldResource    // in unified mode, with the flags last and endpoints
	FieldIfaceLength // with the flags last and endpoints
	FieldIfaceAddress
	FieldEndpointLength
	FieldEndpointAddress
	FieldLane // with the flag last

	// fieldEntryHead, from the checksum to the iface address's length, is read
	// in one piece and reported as its parts.
	fieldEntryHead
)

var fieldNames = [...]string{
	"header", "header flags", "worker uuid", "client id", "name length", "worker name",
	"memory domain", "device address length", "extension byte", "path count", "system device", "device address",
	"transport checksum", "overhead", "bandwidth", "latency", "priority", "segment size", "flags",
	"resource index", "iface address length", "iface address", "ep address length", "ep address", "ep lane",
}

// String returns the field's name in words.
func (k FieldKind) String() string {
	if int(k) < len(fieldNames) {
		return fieldNames[k]
	}
	return fmt.Sprintf("field %d", uint8(k))
}

// A Field is one part of a packed address.
type Field struct {
	Kind         FieldKind
	Offset, Size int
	// Entry is the index of the entry that it belongs to; for a device's
	// fields, that of its first entry. It is -1 in the header.
	Entry int
}

const checksumSize = 2

var attributeSizes = [...]int{V1: 16, V2: 8}

var attributeFields = [...][]Field{
	V1: {{Kind: FieldOverhead, Size: 4}, {Kind: FieldBandwidth, Size: 4}, {Kind: FieldLatency, Size: 4},
		{Kind: FieldPriority, Size: 1}, {Kind: FieldFlags, Size: 3}},
	V2: {{Kind: FieldOverhead, Size: 1}, {Kind: FieldBandwidth, Size: 1}, {Kind: FieldLatency, Size: 1},
		{Kind: FieldPriority, Size: 1}, {Kind: FieldSegmentSize, Size: 2}, {Kind: FieldFlags, Size: 2}},
}

// entryHead returns the kinds and sizes of the parts of a fieldEntryHead.
func entryHead(version Version, context Context) []Field {
	parts := append([]Field{{Kind: FieldTransport, Size: checksumSize}}, attributeFields[version]...)
	if context.hasResourceIndex() {
		parts = append(parts, Field{Kind: FieldResource, Size: 1})
	}
	return append(parts, Field{Kind: FieldIfaceLength, Size: 1})
}

// Layout returns the fields of a packed address, in order and without gaps.
// With an error it returns those that were read before it.
func Layout(packed []byte, format Format) ([]Field, error) {
	r := reader{packed: packed, format: format, fields: []Field{}}
	r.address(new(Address))
	var fields []Field
	for _, taken := range r.fields {
		parts := []Field{taken}
		if taken.Kind == fieldEntryHead {
			parts = entryHead(r.version, format.Context)
		}
		for _, part := range parts {
			part.Offset, part.Entry = taken.Offset, taken.Entry
			taken.Offset += part.Size
			switch {
			case r.invalid != nil && part.Offset >= r.invalid.Offset:
				return fields, r.invalid
			case taken.Offset > len(packed):
				return fields, &ParseError{Field: part, Have: len(packed) - part.Offset}
			}
			fields = append(fields, part)
		}
	}
	if r.invalid != nil {
		return fields, r.invalid
	}
	return fields, nil
}

// A ParseError says which field of a packed address is at fault.
type ParseError struct {
	Field
	// Problem is empty if the input ends inside the field, after Have of its bytes.
	Problem string
	Have    int
}

func (e *ParseError) Error() string {
	place := e.Kind.String()
	if e.Entry >= 0 {
		place += fmt.Sprintf(" of entry %d", e.Entry)
	}
	problem := e.Problem
	if problem == "" {
		problem = fmt.Sprintf("need %d bytes, have %d", e.Size, e.Have)
	}
	return fmt.Sprintf("worker address: %s at byte %d: %s", place, e.Offset, problem)
}
