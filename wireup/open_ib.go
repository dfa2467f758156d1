package wireup

import (
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/adapters"
	"github.com/reachwire/reachwire/internal/ucxrelease"
	"github.com/reachwire/reachwire/reach"
)

// ibTransports are in the order of an IB memory domain's resources. rc_gda follows them.
var ibTransports = []reach.Transport{reach.RCVerbs, reach.UDVerbs, reach.SRD, reach.DCMlx5, reach.RCMlx5, reach.UDMlx5}

// ibTransports allows for the releases in which the mlx5 transports were not yet a module of their own.
func (o *opener) ibTransports() []reach.Transport {
	if !o.rules.Mlx5Module {
		return []reach.Transport{reach.DCMlx5, reach.RCVerbs, reach.RCMlx5, reach.UDVerbs, reach.UDMlx5}
	}
	return ibTransports
}

// maxPorts is how many ports of an adapter UCX looks at.
const maxPorts = 2

// addIB adds a memory domain for each adapter.
func (o *opener) addIB() {
	var byAdapter [][]*Port
	for _, port := range o.Ports {
		if last := len(byAdapter) - 1; last >= 0 && byAdapter[last][0].Adapter == port.Adapter {
			byAdapter[last] = append(byAdapter[last], port)
		} else {
			byAdapter = append(byAdapter, []*Port{port})
		}
	}
	gpus := o.pairGPUs()
	domains := 0
	for _, ports := range byAdapter {
		if domains >= o.settings.maxDomains.or(len(byAdapter)) {
			for _, port := range ports {
				o.skip(port, TooManyDomains, fmt.Sprintf("UCX uses only the first %d adapters (UCX_MAX_COMPONENT_MDS)", domains))
			}
			continue
		}
		o.addAdapter(ports, gpus[ports[0].Adapter])
		if o.endDomain(ports[0].Adapter.Name) {
			domains++
		}
	}
	o.noteGPUsWithoutGDA()
	for _, ports := range byAdapter {
		// Only BlueField has what gga_mlx5 needs, and only ucx_info -d shows it.
		if port := ports[0]; o.listed(reach.GGAMlx5, port.Name).Is(true) {
			o.addOnPort(reach.GGAMlx5, port.Name, port)
			o.endDomain("gga_" + port.Adapter.Name)
		}
	}
}

func (o *opener) addAdapter(ports []*Port, gpus []gdaPairing) {
	adapter := ports[0].Adapter
	if isListedByVerbs(adapter) && !adapters.Of(adapter).IWARP {
		o.systemDevice(functionOf(adapter))
	} else {
		gpus = nil
	}
	var usable []*Port
	for _, port := range ports {
		if cause, why := o.checkPort(port); cause != 0 {
			o.skip(port, cause, why)
		} else {
			usable = append(usable, port)
		}
	}
	first, offered := len(o.Resources), len(o.offered)
	for _, transport := range o.ibTransports() {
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
			o.skip(port, ByTransports, "UCX_TLS="+o.Env["UCX_TLS"]+" allows none of its transports"+whyNoRC(adapter))
		}
	}
	// rc_gda takes the first port whatever its state.
	for _, gpu := range gpus {
		name := fmt.Sprint("cuda", gpu.gpu)
		if len(o.cuda.all) > 0 {
			name = o.cuda.nameOf(gpu.gpu)
		}
		if r := o.addOnPort(reach.RCGDA, name+"-"+ports[0].Name, ports[0]); r != nil {
			r.GPU, r.Doubts = gpu.gpu, r.Doubts|gpu.doubts
		}
	}
}

// whyNoRC ends a sentence about an adapter on which UCX has no RC transport.
func whyNoRC(adapter *host.Device) string {
	switch kind := adapters.Of(adapter); {
	case !kind.RC:
		return ", since it has no RC queue pairs"
	case kind.SRQ.Is(false):
		return ", since it lacks the shared receive queues that UCX's RC needs"
	}
	return ""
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
	gid, kind := o.gidInSlot(port, slot), adapters.Of(port.Adapter)
	switch {
	case port.Adapter.Accessible.Is(false):
		return NotAccessible, "the process cannot open its device in /dev/infiniband"
	case port.Adapter.NoVerbs:
		return NotSupported, "it has no verbs device"
	case kind.IWARP:
		return NotSupported, "UCX does not support iWARP"
	case !kind.UD && kind.SRQ.Is(false) && o.rules.ChecksSRQ:
		return NotSupported, "its driver " + string(kind.Family) + " has neither UD queue pairs nor the shared receive queues that UCX's RC needs"
	case port.Facts.Number > maxPorts:
		return NotSupported, "UCX uses only the first two ports of an adapter"
	case !port.Active:
		return NotActive, "it is " + string(port.Facts.State.Or(host.PortDown))
	case len(port.GIDs) == 0 && !port.SomeGIDs:
		return NoGID, "its GID table is empty"
	case gid == nil && !port.SomeGIDs:
		return EmptyGIDSlot, fmt.Sprintf("its GID index %d is empty", slot)
	case gid != nil && o.rules.SkipsEmptyGIDs && gid.GID.InterfaceID() == 0:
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
	if entry == nil && !o.rules.SkipsEmptyGIDs && port.LinkLayer == ibaddr.InfiniBand &&
		!port.SomeGIDs && len(port.GIDs) > 0 && index < usualTableLength {
		return &host.GIDEntry{Index: index, GID: ibaddr.NewGID(port.GIDs[0].GID.Prefix(), 0)}
	}
	return entry
}

// supports reports whether a usable port has a transport.
func (o *opener) supports(port *Port, transport reach.Transport) bool {
	adapter, kind := port.Adapter, adapters.Of(port.Adapter)
	srq := kind.SRQ.Or(true) || !o.rules.ChecksSRQ
	lossless := o.settings.ethPauseOn || port.LinkLayer == ibaddr.InfiniBand
	switch transport {
	case reach.UDVerbs:
		return kind.UD
	case reach.RCVerbs:
		return srq && kind.RC
	case reach.SRD:
		return kind.SRD && o.knows(reach.SRD) && o.hasModule("ib_efa")
	case reach.UDMlx5:
		return o.drivesAsMlx5(adapter)
	case reach.RCMlx5:
		return o.drivesAsMlx5(adapter) && srq && lossless
	}
	return o.drivesAsMlx5(adapter) && srq && lossless && hasDC(adapter)
}

func (o *opener) drivesAsMlx5(adapter *host.Device) bool {
	return cardOf(adapter).mlx5 && o.knowsCard(adapter) && !o.lacksMlx5 && (o.settings.mlx5DV != no || o.hasDEVX(adapter))
}

// hasMlx5 reports whether the installation has the mlx5 transports. Its files are those of the host's own release.
func (o *opener) hasMlx5() bool {
	if o.hasModule("ib_mlx5") || !o.rules.Mlx5Module {
		return true
	}
	installed, err := reach.ParseVersion(o.Host.UCX.Version.Or(""))
	return err == nil && !ucxrelease.Of(installed).Mlx5Module
}

func (w *Worker) hasDEVX(adapter *host.Device) bool {
	return cardOf(adapter).mlx5 && adapter.DEVX.Or(true) && w.settings.devx != no && !w.lacksMlx5
}

// hasTagOffload reports whether a resource does tag matching in hardware.
func (w *Worker) hasTagOffload(r *Resource) bool {
	if !hasTagMatching(r.Transport) || !w.settings.iface(r.Transport).tagMatching || w.Features&FeatureTag == 0 {
		return false
	}
	if r.Transport == reach.DCMlx5 && !w.hasDEVX(r.Port.Adapter) {
		return false
	}
	// It came with ConnectX-5, as did DC version 2.
	return r.Port.Adapter.TagMatching.Or(cardOf(r.Port.Adapter).dcVersion == 2)
}
