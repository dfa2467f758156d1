package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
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
	inactive cause.Cause
	values   [traitCount]value
}

func (p *profile) port(name string) *portProfile {
	if i := slices.IndexFunc(p.ports, func(port portProfile) bool { return port.name == name }); i >= 0 {
		return &p.ports[i]
	}
	return nil
}

func profileOf(process *stack.Process, setup pair.Setup) *profile {
	h := process.Host
	p := &profile{ports: make([]portProfile, 1), partial: h.HidesPorts()}
	if setup.Process.Version == 0 && cmp.Or(setup.Stack, pair.UCX) == pair.UCX {
		p.ports[0].values[versionTrait].text = h.UCX.Version.Or("")
	}
	opened := map[*ports.Port]*stack.Iface{}
	for _, iface := range slices.Backward(process.Ifaces) {
		opened[iface.Port] = iface
	}
	for _, port := range h.Ports {
		own := portProfile{name: port.Name, active: port.Active}
		if port.Active {
			own.values = traitsOf(h, port, opened[port])
			p.active++
			if opened[port] != nil {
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

func traitsOf(h *ports.Host, port *ports.Port, opened *stack.Iface) (values [traitCount]value) {
	if rate, known := port.Facts.Rate.Get(); known {
		values[rateTrait] = value{fmt.Sprintf("%g Gb/s", rate), rate}
	}
	if port.Doubts&ports.AssumedMTU == 0 {
		values[mtuTrait] = value{port.MTU.String(), float64(port.MTU)}
	}
	if port.Doubts&ports.DoubtLinkLayer != 0 {
		return values
	}
	if values[linkTrait].text = port.LinkLayer.String(); port.LinkLayer != ibaddr.Ethernet {
		values[pkeyTrait].text, values[subnetTrait].text = pkeyOf(port, opened), subnetOf(port)
		return values
	}
	if opened == nil || opened.Doubts&ports.DoubtAddress != 0 {
		return values
	}
	family := "IPv4"
	if opened.IP.Is6() && opened.IP.IsLinkLocalUnicast() {
		family = "link-local"
	} else if opened.IP.Is6() {
		family = "IPv6"
	}
	values[gidKindTrait].text = fmt.Sprintf("RoCE %v %s", opened.RoCE, family)
	if vlan := h.VLAN(opened.Netdev); vlan.IsKnown() {
		values[vlanTrait].text = strconv.Itoa(vlan.Or(0))
	} else if vlan.IsAbsent() {
		values[vlanTrait].text = "none"
	}
	// The pods of a node each get other slots of its GID table.
	if opened.GIDIndex != ports.UnknownGIDIndex && !h.Pod.IsKnown() {
		values[gidIndexTrait].text = strconv.Itoa(opened.GIDIndex)
	}
	return values
}

func pkeyOf(port *ports.Port, opened *stack.Iface) string {
	switch {
	case port.Doubts&ports.AssumedPKey != 0 || len(port.PKeys) == 0:
		return ""
	case opened != nil:
		return opened.PKey.String()
	}
	return port.PKeys[max(slices.IndexFunc(port.PKeys, ibaddr.PKey.IsFull), 0)].String()
}

func subnetOf(port *ports.Port) string {
	fabric := port.Fabric()
	if fabric.Prefix == 0 {
		return ""
	}
	if fabric.Manager == 0 {
		return fabric.Prefix.String()
	}
	return fmt.Sprintf("%v (SM LID %d)", fabric.Prefix, fabric.Manager)
}
