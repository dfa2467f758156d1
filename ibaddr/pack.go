package ibaddr

import (
	"encoding/binary"
	"fmt"
)

// MaxSize is the length of the longest packed address.
const MaxSize = 25

// A Field is one part of a packed address.
type Field struct {
	Name         string
	Offset, Size int
}

// Layout returns the fields that an address with these flags has, in order.
func (f Flags) Layout() []Field {
	fields := []Field{{Name: "flags", Size: 1}}
	add := func(present bool, name string, size int) {
		if last := fields[len(fields)-1]; present {
			fields = append(fields, Field{name, last.Offset + last.Size, size})
		}
	}
	ib := f&FlagEthernet == 0
	add(!ib, "GID", 16)
	add(ib, "LID", 2)
	add(ib && f&FlagInterfaceID != 0, "interface id", 8)
	add(ib && f&FlagSubnet16 != 0, "16-bit subnet", 2)
	add(ib && f&FlagSubnet64 != 0, "64-bit subnet", 8)
	add(f&FlagPathMTU != 0, "path MTU", 1)
	add(f&FlagGIDIndex != 0, "GID index", 1)
	add(f&FlagPKey != 0, "P_Key", 2)
	return fields
}

// sizes holds Layout's total for each flag byte, so that parsing needs one bounds check.
var sizes = func() (sizes [256]uint8) {
	for flags := range sizes {
		for _, field := range Flags(flags).Layout() {
			sizes[flags] += uint8(field.Size)
		}
	}
	return sizes
}()

// Size returns the length of a packed address with these flags.
func (f Flags) Size() int { return int(sizes[f]) }

// HasBothSubnets reports the one combination of flags that UCX rejects, from 1.20.0 on.
func (f Flags) HasBothSubnets() bool {
	return f&(FlagEthernet|FlagSubnet16|FlagSubnet64) == FlagSubnet16|FlagSubnet64
}

// A ParseError says which field of a packed address is at fault.
type ParseError struct {
	Field  string
	Offset int
	// Need and Have count the field's bytes if the input ends too soon. Both
	// are zero if the flags are invalid.
	Need, Have int
}

func (e *ParseError) Error() string {
	if e.Need == 0 {
		return "ibaddr: flags at byte 0: both a 16-bit and a 64-bit subnet are announced"
	}
	return fmt.Sprintf("ibaddr: %s at byte %d: need %d bytes, have %d", e.Field, e.Offset, e.Need, e.Have)
}

// Parse reads a packed address. Like UCX it ignores bytes after the last field.
func Parse(packed []byte) (Address, error) {
	var a Address
	err := a.UnmarshalBinary(packed)
	return a, err
}

// UnmarshalBinary is [Parse] into the caller's value, which an error leaves
// unchanged. It allocates only for an error, which is a *[ParseError].
func (a *Address) UnmarshalBinary(packed []byte) error {
	if len(packed) == 0 || len(packed) < Flags(packed[0]).Size() {
		return truncated(packed)
	}
	flags := Flags(packed[0])
	if flags.HasBothSubnets() {
		return &ParseError{Field: "flags"}
	}
	a.Flags, a.LID, a.PKey, a.PathMTU, a.GIDIndex = flags, 0, DefaultPKey, 0, 0
	at := 1
	if flags&FlagEthernet != 0 {
		a.GID = GID(packed[at:])
		at += len(a.GID)
	} else {
		a.LID = LID(binary.LittleEndian.Uint16(packed[at:]))
		at += 2
		prefix, id := uint64(DefaultPrefix), uint64(0)
		if flags&FlagInterfaceID != 0 {
			id = binary.BigEndian.Uint64(packed[at:])
			at += 8
		}
		if flags&FlagSubnet16 != 0 {
			prefix = uint64(siteLocal) | uint64(binary.BigEndian.Uint16(packed[at:]))
			at += 2
		}
		if flags&FlagSubnet64 != 0 {
			prefix = binary.BigEndian.Uint64(packed[at:])
			at += 8
		}
		binary.BigEndian.PutUint64(a.GID[:8], prefix)
		binary.BigEndian.PutUint64(a.GID[8:], id)
	}
	if flags&FlagPathMTU != 0 {
		a.PathMTU = MTU(packed[at])
		at++
	}
	if flags&FlagGIDIndex != 0 {
		a.GIDIndex = packed[at]
		at++
	}
	if flags&FlagPKey != 0 {
		a.PKey = PKey(binary.LittleEndian.Uint16(packed[at:]))
	}
	return nil
}

// truncated names the field in which packed ends.
func truncated(packed []byte) error {
	var flags Flags
	if len(packed) > 0 {
		flags = Flags(packed[0])
	}
	var cut Field
	for _, cut = range flags.Layout() {
		if cut.Offset+cut.Size > len(packed) {
			break
		}
	}
	return &ParseError{Field: cut.Name, Offset: cut.Offset, Need: cut.Size, Have: len(packed) - cut.Offset}
}

// Append appends the packed address to b: the fields that Flags announces.
func (a Address) Append(b []byte) []byte {
	b = append(b, byte(a.Flags))
	if a.Flags&FlagEthernet != 0 {
		b = append(b, a.GID[:]...)
	} else {
		b = binary.LittleEndian.AppendUint16(b, uint16(a.LID))
		if a.Flags&FlagInterfaceID != 0 {
			b = append(b, a.GID[8:]...)
		}
		if a.Flags&FlagSubnet16 != 0 {
			b = append(b, a.GID[6:8]...)
		}
		if a.Flags&FlagSubnet64 != 0 {
			b = append(b, a.GID[:8]...)
		}
	}
	if a.Flags&FlagPathMTU != 0 {
		b = append(b, byte(a.PathMTU))
	}
	if a.Flags&FlagGIDIndex != 0 {
		b = append(b, a.GIDIndex)
	}
	if a.Flags&FlagPKey != 0 {
		b = binary.LittleEndian.AppendUint16(b, uint16(a.PKey))
	}
	return b
}
