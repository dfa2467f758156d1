package main

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/address"
)

type decodedWorker struct {
	AddressVersion string `json:"address_version"`
	// Release is 1.MINOR, and null for a v1 address from before 1.16.
	Release  *string        `json:"release"`
	UUID     *string        `json:"uuid"`
	ClientID *string        `json:"client_id"`
	Name     *string        `json:"name"`
	AMOnly   bool           `json:"am_only"`
	Entries  []decodedEntry `json:"entries"`
}

// A decodedEntry has its bandwidth in bytes per second and its times in
// seconds. A number that is not finite is null.
type decodedEntry struct {
	Transport     string            `json:"transport"`
	DeviceAddress string            `json:"device_address"`
	IfaceAddress  string            `json:"iface_address"`
	Place         string            `json:"place"`
	Port          *decodedDevice    `json:"port"`
	Device        uint8             `json:"device_index"`
	MD            uint8             `json:"md_index"`
	SysDevice     *uint8            `json:"sys_device"`
	Paths         uint8             `json:"paths"`
	Bandwidth     *float64          `json:"bandwidth"`
	Latency       *float64          `json:"latency"`
	Overhead      *float64          `json:"overhead"`
	Priority      uint8             `json:"priority"`
	Flags         []string          `json:"flags"`
	Endpoints     []decodedEndpoint `json:"endpoints"`
}

type decodedEndpoint struct {
	Lane    uint8  `json:"lane"`
	Address string `json:"address"`
}

func decodedNumber(x float64) *float64 { return decodedIf(!math.IsNaN(x) && !math.IsInf(x, 0), x) }

func (r *decodeResult) readWorker(packed []byte, format address.Format) error {
	var a address.Address
	if err := a.Unpack(packed, format); err != nil {
		return err
	}
	r.TrailingBytes = len(packed) - a.Size
	r.decodedWorker = &decodedWorker{
		AddressVersion: a.Version.String(), AMOnly: a.Flags&address.AMOnly != 0, Entries: []decodedEntry{},
		Release:  decodedIf(a.Release != 0, fmt.Sprintf("1.%d", a.Release)),
		UUID:     decodedIf(a.Flags&address.HasUUID != 0, fmt.Sprintf("%016x", a.UUID)),
		ClientID: decodedIf(a.Flags&address.HasClientID != 0, fmt.Sprintf("%016x", a.ClientID)),
		Name:     decodedIf(a.Name != nil, string(a.Name)),
	}
	for i := range a.Entries {
		r.Entries = append(r.Entries, newDecodedEntry(&a.Entries[i]))
	}
	return nil
}

func newDecodedEntry(e *address.Entry) decodedEntry {
	entry := decodedEntry{
		Transport: e.Transport.String(), Place: wireup.Describe(e),
		DeviceAddress: hex.EncodeToString(e.DeviceAddress), IfaceAddress: hex.EncodeToString(e.IfaceAddress),
		Device: e.Device, MD: e.MD, SysDevice: decodedIf(e.SysDevice != address.UnknownSysDevice, e.SysDevice), Paths: e.Paths,
		Bandwidth: decodedNumber(e.Bandwidth), Latency: decodedNumber(e.Latency), Overhead: decodedNumber(e.Overhead),
		Priority: e.Priority, Flags: e.Flags.Names(), Endpoints: []decodedEndpoint{},
	}
	if transport, _ := reach.TransportNamed(entry.Transport); transport.IsIB() {
		if port, err := ibaddr.Parse(e.DeviceAddress); err == nil {
			entry.Port = newDecodedDevice(port)
		}
	}
	for _, endpoint := range e.Endpoints {
		entry.Endpoints = append(entry.Endpoints, decodedEndpoint{endpoint.Lane, hex.EncodeToString(endpoint.Address)})
	}
	return entry
}

func decodedText(number *float64, unit float64, decimals int) string {
	if number == nil {
		return "?"
	}
	return strconv.FormatFloat(*number/unit, 'f', decimals, 64)
}

func (d *decoder) printWorker(w *decodedWorker, packed []byte) {
	release := "before 1.16"
	if w.Release != nil {
		release = *w.Release
	}
	d.out.Answer(term.Good, "worker", fmt.Sprintf("%s, format %s, from UCX %s", hostCount(len(w.Entries), "interface"), w.AddressVersion, release))
	for i, value := range []*string{w.Name, w.UUID, w.ClientID} {
		if value != nil {
			d.out.Linef("  %-11s%s", []string{"name", "uuid", "client id"}[i], *value)
		}
	}
	var rows [][]term.Cell
	for i, e := range w.Entries {
		place := e.Place
		if e.Port != nil && e.Port.address.PKey != ibaddr.DefaultPKey {
			place += ", P_Key " + e.Port.address.PKey.String()
		}
		if e.Port != nil && e.Port.PathMTU != nil {
			place += fmt.Sprintf(", MTU %d", *e.Port.PathMTU)
		}
		for _, endpoint := range e.Endpoints {
			place += fmt.Sprintf(" (lane %d: %s)", endpoint.Lane, endpoint.Address)
		}
		rows = append(rows, term.Row(strconv.Itoa(i), e.Transport, fmt.Sprint(e.MD), fmt.Sprint(e.Paths),
			decodedText(e.Bandwidth, 1e9/8, 1), decodedText(e.Latency, 1e-9, 0), place))
	}
	if rows != nil {
		d.out.Blank()
		d.out.Table([]string{"#", "transport", "md", "paths", "Gb/s", "ns", "where"}, rows)
	}
	for i, e := range w.Entries {
		if e.Port == nil || (i > 0 && w.Entries[i-1].DeviceAddress == e.DeviceAddress) {
			continue
		}
		for _, oddity := range e.Port.Oddities {
			d.out.Paragraph("  warning: ", fmt.Sprintf("the address of entry %d has %s", i, oddity))
		}
	}
	if d.verbose {
		d.printWorkerLayout(packed)
	}
}

func (d *decoder) printWorkerLayout(packed []byte) {
	fields, _ := address.Layout(packed, d.format) // It has been read once.
	var rows [][]term.Cell
	for _, f := range fields {
		entry := ""
		if f.Entry >= 0 {
			entry = strconv.Itoa(f.Entry)
		}
		if f.Size > 0 {
			rows = append(rows, term.Row(strconv.Itoa(f.Offset), entry, f.Kind.String(), fmt.Sprintf("% x", packed[f.Offset:f.Offset+f.Size])))
		}
	}
	d.out.Blank()
	d.out.Table([]string{"byte", "entry", "field", "hex"}, rows)
}
