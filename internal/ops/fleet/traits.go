package fleet

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/wireup"
)

// A trait is something that like-named ports, or all hosts, are expected to have in common.
type trait uint8

const (
	linkTrait trait = iota
	pkeyTrait
	subnetTrait
	gidKindTrait
	vlanTrait
	mtuTrait
	rateTrait
	gidIndexTrait
	firmwareTrait
	versionTrait
	traitCount
)

// A harm says what a finding means for a job on its hosts.
type harm uint8

const (
	harmless harm = iota
	// degrades is for hosts that connect, but would hold a job back.
	degrades
	// doubtful is for hosts of which the facts do not show that they connect.
	doubtful
	breaks
)

// traitRules holds each trait's name in messages. Those without a code differ for good
// reasons too, so they only help to explain a failure that a pair has shown.
var traitRules = [traitCount]struct {
	name string
	code fabric.Code
	harm harm
}{
	linkTrait:     {name: "link layer"},
	pkeyTrait:     {name: "P_Key"},
	subnetTrait:   {name: "subnet"},
	gidKindTrait:  {name: "GID type"},
	vlanTrait:     {name: "VLAN"},
	mtuTrait:      {"MTU", fabric.MTUMismatch, degrades},
	rateTrait:     {"rate", fabric.OddSpeed, degrades},
	gidIndexTrait: {"GID index", fabric.OddGIDIndex, harmless},
	firmwareTrait: {"firmware", fabric.OddFirmware, harmless},
	versionTrait:  {"UCX", fabric.OddUCXVersion, harmless},
}

// A value is a trait's, or zero if the facts do not show it. Where more is better, amount says how much.
type value struct {
	text   string
	amount float64
}

// A profile holds the traits of a variant's hosts.
type profile struct {
	// ports starts with a nameless one, which has the traits of the host itself.
	ports []portProfile
	// active counts the ports that are, and opened those on which UCX has a resource.
	active, opened int
	// partial says that the host may have ports that the facts do not show.
	partial bool
}

type portProfile struct {
	name   string
	active bool
	// inactive says why it is not active.
	inactive wire.Note
	values   [traitCount]value
}

func (p *profile) port(name string) *portProfile {
	if i := slices.IndexFunc(p.ports, func(port portProfile) bool { return port.name == name }); i >= 0 {
		return &p.ports[i]
	}
	return nil
}

func profileOf(w *wireup.Worker, options Options) *profile {
	h := w.Host
	p := &profile{ports: make([]portProfile, 1), partial: h.Devices.IsUnknown() || h.DevicesPartial}
	if options.UCX.Version == 0 && !options.Pair.WireOnly {
		p.ports[0].values[versionTrait].text = h.UCX.Version.Or("")
	}
	for _, port := range w.Ports {
		own := portProfile{name: port.Name, active: port.Active}
		if port.Active {
			own.values = traitsOf(w, port)
			p.active++
			if slices.ContainsFunc(w.Resources, func(r *wireup.Resource) bool { return r.Port == port }) {
				p.opened++
			}
		} else {
			own.inactive = wire.Inactive(port)
		}
		own.values[firmwareTrait].text = port.Adapter.Firmware.Or("")
		p.ports = append(p.ports, own)
	}
	return p
}

func traitsOf(w *wireup.Worker, port *wireup.Port) (values [traitCount]value) {
	if rate, known := port.Facts.Rate.Get(); known {
		values[rateTrait] = value{fmt.Sprintf("%g Gb/s", rate), rate}
	}
	if port.Doubts&wireup.AssumedMTU == 0 {
		values[mtuTrait] = value{port.MTU.String(), float64(port.MTU)}
	}
	if port.Doubts&wireup.DoubtLinkLayer != 0 {
		return values
	}
	var opened *wireup.Resource
	if i := slices.IndexFunc(w.Resources, func(r *wireup.Resource) bool { return r.Port == port }); i >= 0 {
		opened = w.Resources[i]
	}
	if values[linkTrait].text = port.LinkLayer.String(); port.LinkLayer != ibaddr.Ethernet {
		values[pkeyTrait].text, values[subnetTrait].text = pkeyOf(port, opened), subnetOf(port)
		return values
	}
	if opened == nil || opened.Doubts&wireup.DoubtAddress != 0 {
		return values
	}
	family := "IPv4"
	if opened.IP.Is6() && opened.IP.IsLinkLocalUnicast() {
		family = "link-local"
	} else if opened.IP.Is6() {
		family = "IPv6"
	}
	values[gidKindTrait].text = fmt.Sprintf("RoCE %v %s", opened.IB.Address.RoCEVersion(), family)
	if netdev := w.Host.Netdev(opened.Netdev); netdev != nil && netdev.VLAN.IsKnown() {
		values[vlanTrait].text = strconv.Itoa(netdev.VLAN.Or(0))
	} else if netdev != nil && netdev.VLAN.IsAbsent() {
		values[vlanTrait].text = "none"
	}
	// The pods of a node each get other slots of its GID table.
	if opened.GIDIndex != wireup.UnknownGIDIndex && !w.Host.Pod.IsKnown() {
		values[gidIndexTrait].text = strconv.Itoa(opened.GIDIndex)
	}
	return values
}

func pkeyOf(port *wireup.Port, opened *wireup.Resource) string {
	switch {
	case port.Doubts&wireup.AssumedPKey != 0 || len(port.PKeys) == 0:
		return ""
	case opened != nil:
		return opened.IB.Address.PKey.String()
	}
	return port.PKeys[max(slices.IndexFunc(port.PKeys, ibaddr.PKey.IsFull), 0)].String()
}

// subnetOf leaves out a FLID, which names a leaf.
func subnetOf(port *wireup.Port) string {
	if port.Doubts&wireup.AssumedPrefix != 0 || len(port.GIDs) == 0 {
		return ""
	}
	prefix := port.GIDs[0].GID.Prefix()
	text := (prefix &^ (ibaddr.SubnetPrefix(prefix.FLID()) << 16)).String()
	if manager := port.Facts.SMLID.Or(0); manager.IsUnicast() {
		text += fmt.Sprintf(" (SM LID %d)", manager)
	}
	return text
}
