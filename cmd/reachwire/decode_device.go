package main

import (
	"fmt"
	"strconv"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/ops/term"
)

// A decodedDevice is an InfiniBand or RoCE address. GID and PKey are always
// there, since UCX fills in what is not packed.
type decodedDevice struct {
	LinkLayer   string          `json:"link_layer"`
	LID         *uint16         `json:"lid"`
	GID         string          `json:"gid"`
	FLID        *uint16         `json:"flid"`
	PKey        uint16          `json:"pkey"`
	PathMTU     *int            `json:"path_mtu"`
	GIDIndex    *uint8          `json:"gid_index"`
	RoCEVersion *string         `json:"roce_version"`
	IP          *string         `json:"ip"`
	Text        string          `json:"text"`
	Oddities    []ibaddr.Oddity `json:"oddities"`

	address ibaddr.Address
}

func decodedIf[T any](present bool, value T) *T {
	if !present {
		return nil
	}
	return &value
}

func newDecodedDevice(a ibaddr.Address) *decodedDevice {
	ethernet := a.LinkLayer() == ibaddr.Ethernet
	return &decodedDevice{
		LinkLayer: a.LinkLayer().String(), GID: a.GID.String(), PKey: uint16(a.PKey), Text: a.String(),
		LID:         decodedIf(!ethernet, uint16(a.LID)),
		FLID:        decodedIf(a.FLID() != 0, uint16(a.FLID())),
		PathMTU:     decodedIf(a.PathMTU.Bytes() != 0, a.PathMTU.Bytes()),
		GIDIndex:    decodedIf(a.Flags&ibaddr.FlagGIDIndex != 0, a.GIDIndex),
		RoCEVersion: decodedIf(ethernet, a.RoCEVersion().String()),
		IP:          decodedIf(ethernet, a.IP().String()),
		Oddities:    append([]ibaddr.Oddity{}, a.Oddities()...),
		address:     a,
	}
}

func (r *decodeResult) readDevice(packed []byte) error {
	a, err := ibaddr.Parse(packed)
	if err == nil {
		r.decodedDevice, r.TrailingBytes = newDecodedDevice(a), len(packed)-a.Flags.Size()
	}
	return err
}

func (d *decoder) printDevice(device *decodedDevice, packed []byte) {
	a, tone := &device.address, term.Good
	if len(device.Oddities) > 0 {
		tone = term.Doubtful
	}
	field := func(name string, value any, isPacked bool) {
		if !isPacked {
			value = fmt.Sprint(value, " (not packed)")
		}
		d.out.Linef("  %-14s%v", name, value)
	}
	if a.LinkLayer() == ibaddr.Ethernet {
		d.out.Answer(tone, "RoCE "+a.RoCEVersion().String(), a.IP().String())
		field("GID", a.GID, true)
	} else {
		d.out.Answer(tone, "InfiniBand", fmt.Sprintf("LID %d in subnet %v", a.LID, a.GID.Prefix()))
		if a.Flags&ibaddr.FlagInterfaceID != 0 {
			field("GID", a.GID, true)
		}
	}
	if device.FLID != nil {
		field("FLID", *device.FLID, true)
	}
	if device.GIDIndex != nil {
		field("GID index", *device.GIDIndex, true)
	}
	membership := "limited"
	if a.PKey.IsFull() {
		membership = "full"
	}
	field("P_Key", fmt.Sprintf("%v, %s member", a.PKey, membership), a.Flags&ibaddr.FlagPKey != 0)
	if a.Flags&ibaddr.FlagPathMTU != 0 {
		field("path MTU", a.PathMTU, true)
	} else {
		field("path MTU", ibaddr.MTU4096, false)
	}
	for _, oddity := range device.Oddities {
		d.out.Paragraph("  warning: ", "the address has "+string(oddity))
	}
	if d.verbose {
		var rows [][]term.Cell
		for _, f := range a.Flags.Layout() {
			rows = append(rows, term.Row(strconv.Itoa(f.Offset), f.Name, fmt.Sprintf("% x", packed[f.Offset:f.Offset+f.Size])))
		}
		d.out.Blank()
		d.out.Table([]string{"byte", "field", "hex"}, rows)
	}
}
