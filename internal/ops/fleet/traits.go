package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/ops/fleet/internal/outline"
	"github.com/reachwire/reachwire/internal/ops/health"
)

// A trait is something that the ports of one rail, or all hosts, are expected to have in common.
type trait uint8

const (
	linkTrait trait = iota
	pkeyTrait
	subnetTrait
	gidKindTrait
	vlanTrait
	mtuTrait
	rateTrait
	pcieTrait
	gidIndexTrait
	firmwareTrait
	// These are traits of the host itself.
	versionTrait
	gpuTrait
	gpuLinkTrait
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
	pcieTrait:     {"PCIe link", fabric.PCIeDegraded, degrades},
	gpuTrait:      {"GPU count", fabric.GPUMissing, degrades},
	gpuLinkTrait:  {"a GPU with PCIe width", fabric.PCIeDegraded, degrades},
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
	// itself has the traits of the host, as those of a port without a place.
	itself portProfile
	ports  []*portProfile
	// active counts the compute ports that are, and opened those that the stack can use.
	active, opened int
	// partial says that the host may have ports that the facts do not show.
	partial bool
	// otherHardware says that its ports could be matched to the layout's only by their order.
	otherHardware bool
}

type portProfile struct {
	name, slot string
	role       ports.Role
	// place is the layout's port that it stands for, or "". onRail says that this is a rail.
	place                           string
	onRail, compute, active, opened bool
	// inactive says why it is not active.
	inactive cause.Cause
	// netdev and netdevMTU are set on Ethernet.
	netdev    string
	netdevMTU int
	// pcieSuffices says that the PCIe link is the best that the card can do, and carries the port's rate.
	pcieSuffices bool
	values       [traitCount]value
}

func (p *profile) port(place string) *portProfile {
	if i := slices.IndexFunc(p.ports, func(port *portProfile) bool { return port.place == place }); i >= 0 {
		return p.ports[i]
	}
	return nil
}

func (p *profile) count(port *portProfile) {
	if port.active {
		p.active++
	}
	if port.opened {
		p.opened++
	}
}

// A portUse is what a stack makes of a port, in terms that hold for all hosts of one shape.
type portUse struct {
	role            ports.Role
	compute, opened bool
	// gid is the position of the GID that it uses, or -1.
	gid    int
	values [traitCount]value
}

// isSpare reports whether a port is one of the virtual functions that a host keeps for pods. Hosts of one shape differ in those.
func isSpare(port *ports.Port, hasSpares bool) bool {
	return hasSpares && port.Adapter.PCI.VirtualFunction.Is(true)
}

func usesOf(process *stack.Process, hasSpares bool) []portUse {
	opened := map[*ports.Port]*stack.Iface{}
	for _, iface := range slices.Backward(process.Ifaces) {
		opened[iface.Port] = iface
	}
	return group.Map(group.Where(process.Host.Ports, func(port *ports.Port) bool { return !isSpare(port, hasSpares) }), func(port *ports.Port) portUse {
		use, iface := portUse{role: process.Host.Purpose(port).Role, compute: isCompute(process.Host, port), gid: -1}, opened[port]
		if port.Active {
			use.opened, use.values = iface != nil, traitsOf(process.Host, port, iface)
		}
		if use.values[gidKindTrait].text != "" && iface.GIDIndex != ports.UnknownGIDIndex {
			use.gid = slices.IndexFunc(port.GIDs, func(e host.GIDEntry) bool { return e.Index == iface.GIDIndex })
		}
		return use
	})
}

// isCompute leaves out a port that is down and may have no cable on purpose. The layout knows better.
func isCompute(h *ports.Host, port *ports.Port) bool {
	purpose := h.Purpose(port)
	return purpose.Role == ports.Compute && (port.Active || purpose.Basis > ports.Guessed)
}

func profileOf(h *host.Host, uses []portUse, hasSpares bool, setup pair.Setup) *profile {
	p := &profile{partial: h.Devices.IsUnknown() || h.DevicesPartial}
	p.itself.values = hostTraits(h, setup)
	slots := map[string]int{}
	for _, port := range ports.Of(h) {
		if isSpare(port, hasSpares) {
			continue
		}
		use := uses[len(p.ports)]
		own := &portProfile{name: port.Name, role: use.role, compute: use.compute, active: port.Active, opened: use.opened, values: use.values}
		if slot := outline.Slot(&port.Adapter.PCI); slot != "" {
			own.slot, slots[slot] = slot+" "+strconv.Itoa(slots[slot]), slots[slot]+1
		}
		if !port.Active {
			own.inactive = wire.Inactive(port)
		}
		if netdev := h.Netdev(port.Netdev()); netdev != nil && port.LinkLayer == ibaddr.Ethernet {
			own.netdev, own.netdevMTU = netdev.Name, netdev.MTU.Or(0)
		}
		// The pods of a node each get other slots of its GID table.
		if use.gid >= 0 && !h.Pod.IsKnown() {
			own.values[gidIndexTrait].text = strconv.Itoa(port.GIDs[use.gid].Index)
		}
		own.values[firmwareTrait].text = port.Adapter.Firmware.Or("")
		own.values[pcieTrait], own.pcieSuffices = pcieOf(port)
		if p.ports = append(p.ports, own); own.compute {
			p.count(own)
		}
	}
	return p
}

func hostTraits(h *host.Host, setup pair.Setup) (values [traitCount]value) {
	if setup.Process.Version == 0 && cmp.Or(setup.Stack, pair.UCX) == pair.UCX {
		values[versionTrait].text = h.UCX.Version.Or("")
	}
	if !h.GPUs.IsUnknown() {
		values[gpuTrait] = value{strconv.Itoa(len(h.GPUs)), float64(len(h.GPUs))}
	}
	// An idle GPU slows its link down, so only the width tells.
	for _, gpu := range h.GPUs {
		width, known := gpu.PCI.LinkWidth.Get()
		if least := &values[gpuLinkTrait]; known && width > 0 && (least.text == "" || float64(width) < least.amount) {
			*least = value{"x" + strconv.Itoa(width), float64(width)}
		}
	}
	return values
}

func pcieOf(port *ports.Port) (link value, suffices bool) {
	pci := &port.Adapter.PCI
	own := health.PCIeLink{Speed: pci.LinkSpeed.Or(0), Width: pci.LinkWidth.Or(0)}
	if own.Speed == 0 || own.Width == 0 {
		return value{}, true
	}
	// The line coding takes little, from 8 GT/s on.
	gbps := own.Speed * float64(own.Width)
	atBest := own.Speed >= pci.MaxLinkSpeed.Or(0) && own.Width >= pci.MaxLinkWidth.Or(0)
	return value{own.String(), gbps}, atBest && gbps >= port.Facts.Rate.Or(0)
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
