package wireup

import (
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/reach"
)

// ibTransports are in the order of an IB memory domain's resources. rc_gda follows them.
var ibTransports = []reach.Transport{reach.RCVerbs, reach.UDVerbs, reach.SRD, reach.DCMlx5, reach.RCMlx5, reach.UDMlx5}

// ibTransportsOf allows for the releases in which the mlx5 transports were not yet a module of their own.
func ibTransportsOf(release reach.Version) []reach.Transport {
	if release < 1_18_00 {
		return []reach.Transport{reach.DCMlx5, reach.RCVerbs, reach.RCMlx5, reach.UDVerbs, reach.UDMlx5}
	}
	return ibTransports
}

// maxPorts is how many ports of an adapter UCX looks at.
const maxPorts = 2

// addIB adds a memory domain for each adapter.
func (o *opener) addIB() {
	var adapters [][]*Port
	for _, port := range o.Ports {
		if last := len(adapters) - 1; last >= 0 && adapters[last][0].Adapter == port.Adapter {
			adapters[last] = append(adapters[last], port)
		} else {
			adapters = append(adapters, []*Port{port})
		}
	}
	gpus := o.pairGPUs(adapters)
	domains := 0
	for i, own := range adapters {
		if domains >= o.settings.maxDomains.or(len(adapters)) {
			for _, port := range own {
				o.skip(port, TooManyDomains, fmt.Sprintf("UCX uses only the first %d adapters (UCX_MAX_COMPONENT_MDS)", domains))
			}
			continue
		}
		o.addAdapter(own, gpus[i])
		if o.endDomain(own[0].Adapter.Name) {
			domains++
		}
	}
	o.noteGPUsWithoutGDA()
	for _, own := range adapters {
		// Only BlueField has what gga_mlx5 needs, and only ucx_info -d shows it.
		if port := own[0]; o.listed(reach.GGAMlx5, port.Name).Is(true) {
			o.addOnPort(reach.GGAMlx5, port.Name, port)
			o.endDomain("gga_" + port.Adapter.Name)
		}
	}
}

func (o *opener) addAdapter(own []*Port, gpus []gdaPairing) {
	adapter := own[0].Adapter
	if !adapter.Accessible.Is(false) && !ports.IsIWARP(adapter) {
		o.systemDevice(functionOf(adapter))
	}
	var usable []*Port
	for _, port := range own {
		if cause, why := o.checkPort(port); cause != 0 {
			o.skip(port, cause, why)
		} else {
			usable = append(usable, port)
		}
	}
	first, offered := len(o.Resources), len(o.offered)
	for _, transport := range ibTransportsOf(o.Version) {
		for _, port := range usable {
			if o.listed(transport, port.Name).Or(o.supports(port, transport)) {
				o.addOnPort(transport, port.Name, port)
			}
		}
	}
	for _, port := range usable {
		switch {
		case slices.ContainsFunc(o.Resources[first:], func(r *Resource) bool { return r.Port == port && !r.Auxiliary }):
		case !slices.ContainsFunc(o.offered[offered:], func(r offer) bool { return r.device == port.Name }):
			o.skip(port, NotInBuild, "ucx_info -d shows no transport on it, so this UCX lacks verbs support or cannot open the device")
		case !o.settings.admitsDevice(reach.RCVerbs, port.Name, o.Version):
			o.skip(port, ByDeviceList, "UCX_NET_DEVICES="+o.Env["UCX_NET_DEVICES"]+" leaves it out")
		default:
			o.skip(port, ByTransports, "UCX_TLS="+o.Env["UCX_TLS"]+" allows none of its transports")
		}
	}
	// rc_gda takes the first port whatever its state.
	for _, gpu := range gpus {
		if !o.usesGPU(gpu.ordinal) {
			continue
		}
		if r := o.addOnPort(reach.RCGDA, fmt.Sprintf("cuda%d-%s", gpu.ordinal, own[0].Name), own[0]); r != nil {
			r.GPU, r.Doubts = gpu.ordinal, r.Doubts|gpu.doubts
		}
	}
}

func (o *opener) addOnPort(transport reach.Transport, device string, port *Port) *Resource {
	r := o.add(transport, device, &port.Adapter.PCI, o.systemDevice(functionOf(port.Adapter)))
	if r != nil {
		r.Port, r.Doubts = port, port.Doubts
	}
	return r
}

func (o *opener) skip(port *Port, cause SkipCause, why string) {
	o.Skipped = append(o.Skipped, Skip{port.Name, port, cause, why})
}

// checkPort holds the checks of uct_ib_device_port_check that all transports share.
func (o *opener) checkPort(port *Port) (SkipCause, string) {
	slot := o.settings.gidIndex.or(0)
	gid := o.gidInSlot(port, slot)
	switch {
	case port.Adapter.Accessible.Is(false):
		return NotAccessible, "the process cannot open its device in /dev/infiniband"
	case ports.IsIWARP(port.Adapter):
		return NotSupported, "UCX does not support iWARP"
	case port.Facts.Number > maxPorts:
		return NotSupported, "UCX uses only the first two ports of an adapter"
	case !port.Active:
		return NotActive, "it is " + string(port.Facts.State.Or(host.PortDown))
	case len(port.GIDs) == 0 && !port.SomeGIDs:
		return NoGID, "its GID table is empty"
	case gid == nil && !port.SomeGIDs:
		return EmptyGIDSlot, fmt.Sprintf("its GID index %d is empty", slot)
	case gid != nil && o.Version >= 1_18_00 && gid.GID.InterfaceID() == 0:
		return EmptyGIDSlot, fmt.Sprintf("its GID index %d has no interface id", slot)
	}
	if want := o.settings.subnetPrefix; want != nil && gid != nil && port.LinkLayer == ibaddr.InfiniBand &&
		port.Doubts&(AssumedPrefix|DoubtLinkLayer) == 0 && gid.GID.Prefix() != *want {
		return OtherPrefix, fmt.Sprintf("its prefix %v is not UCX_IB_SUBNET_PREFIX=%v", gid.GID.Prefix(), *want)
	}
	return 0, ""
}

// gidInSlot is like GIDAt. But an unused slot of an InfiniBand port reads as the
// prefix with no interface id, which UCX took for a GID before 1.18.
func (o *opener) gidInSlot(port *Port, index int) *host.GIDEntry {
	const usualTableLength = 8
	entry := port.GIDAt(index)
	if entry == nil && o.Version < 1_18_00 && port.LinkLayer == ibaddr.InfiniBand &&
		!port.SomeGIDs && len(port.GIDs) > 0 && index < usualTableLength {
		return &host.GIDEntry{Index: index, GID: ibaddr.NewGID(port.GIDs[0].GID.Prefix(), 0)}
	}
	return entry
}

// supports reports whether a usable port has a transport.
func (o *opener) supports(port *Port, transport reach.Transport) bool {
	adapter := port.Adapter
	srq := adapter.SRQ.Or(true) || o.Version < 1_17_00
	lossless := o.settings.ethPauseOn || port.LinkLayer == ibaddr.InfiniBand
	switch transport {
	case reach.UDVerbs:
		return true
	case reach.RCVerbs:
		return srq && !ports.IsEFA(adapter)
	case reach.SRD:
		return ports.IsEFA(adapter) && o.Version >= 1_19_00 && o.hasModule("ib_efa")
	case reach.UDMlx5:
		return o.drivesAsMlx5(adapter)
	case reach.RCMlx5:
		return o.drivesAsMlx5(adapter) && srq && lossless
	}
	return o.drivesAsMlx5(adapter) && srq && lossless && hasDC(adapter)
}

func (o *opener) drivesAsMlx5(adapter *host.Device) bool {
	// The mlx5 transports became a module of their own in 1.18. The files are those of the host's own release.
	installed, err := reach.ParseVersion(o.Host.UCX.Version.Or(""))
	inBuild := o.hasModule("ib_mlx5") || o.Version < 1_18_00 || (err == nil && installed < 1_18_00)
	id, _ := partID(adapter)
	return cardOf(adapter).mlx5 && o.Version >= cardKnownSince[id] && inBuild && (o.settings.mlx5DV != no || o.hasDEVX(adapter))
}

func (w *Worker) hasDEVX(adapter *host.Device) bool {
	return cardOf(adapter).mlx5 && adapter.DEVX.Or(true) && w.settings.devx != no
}

// hasTagOffload reports whether a resource does tag matching in hardware.
func (w *Worker) hasTagOffload(r *Resource) bool {
	if !hasTagMatching(r.Transport) || !w.settings.iface(r.Transport).tagMatching || w.Features&FeatureTag == 0 {
		return false
	}
	// It came with ConnectX-5, as did DC version 2.
	return r.Port.Adapter.TagMatching.Or(cardOf(r.Port.Adapter).dcVersion == 2)
}
