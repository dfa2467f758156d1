package wireup

import (
	"math"
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/adapters"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/reach"
)

// A laneSpeed is one speed of an InfiniBand or RoCE lane, as UCX rates it.
type laneSpeed struct {
	name host.LinkSpeed
	// nominal is the Gb/s that tools print, and signal the bit/s on the wire.
	nominal, signal, encoding float64
	latency                   float64
}

var laneSpeeds = []laneSpeed{
	{host.SDR, 2.5, 2.5e9, 8.0 / 10, 5000e-9},
	{host.DDR, 5, 5e9, 8.0 / 10, 2500e-9},
	{host.QDR, 10, 10e9, 8.0 / 10, 1300e-9},
	{host.FDR10, 10, 10.3125e9, 64.0 / 66, 700e-9},
	{host.FDR, 14, 14.0625e9, 64.0 / 66, 700e-9},
	{host.EDR, 25, 25.78125e9, 64.0 / 66, 600e-9},
	{host.HDR, 50, 51.5625e9, 64.0 / 66, 600e-9},
	{host.NDR, 100, 100e9, 64.0 / 66, 600e-9},
	{host.XDR, 200, 200e9, 64.0 / 66, 600e-9},
}

// speedNamed takes a speed that UCX does not know for SDR, as UCX does.
func speedNamed(name host.LinkSpeed) laneSpeed {
	return laneSpeeds[max(slices.IndexFunc(laneSpeeds, func(s laneSpeed) bool { return s.name == name }), 0)]
}

// A wire is a port's link.
type wire struct {
	laneSpeed
	width, bonded int
	// assumed says that neither the port nor its netdev shows a speed.
	assumed bool
}

func (w *Worker) wireOf(port *Port) wire {
	link := wire{width: port.Facts.Width.Or(4), bonded: 1}
	rate, roce := port.Facts.Rate.Or(0), port.LinkLayer == ibaddr.Ethernet
	if netdev := w.Host.Netdev(port.Netdev()); roce && netdev != nil {
		link.bonded = max(netdev.BondPorts.Or(1), 1)
		if rate == 0 {
			rate = float64(netdev.Speed.Or(0)/link.bonded) / 1000
		}
	}
	if lag := port.Adapter.LAG.Or(0); roce && lag > 0 && w.hasDEVX(port.Adapter) {
		link.bonded = lag
	}
	if name, known := port.Facts.Speed.Get(); known {
		link.laneSpeed = speedNamed(name)
		if !port.Facts.Width.IsKnown() && rate >= link.nominal {
			link.width = int(math.Round(rate / link.nominal))
		}
	} else if !link.splitRate(rate, roce) {
		link.laneSpeed, link.assumed = speedNamed(usualSpeed(port.Adapter)), true
	}
	if roce && link.name == host.QDR {
		link.signal, link.encoding = 10.3125e9, 64.0/66
	}
	return link
}

// splitRate finds lanes that add up to a rate in Gb/s.
func (link *wire) splitRate(rate float64, roce bool) bool {
	for _, width := range []int{link.width, 1, 2, 8, 12} {
		for _, speed := range laneSpeeds {
			if speed.nominal*float64(width) == rate && (!roce || speed.nominal >= 10) {
				link.laneSpeed, link.width = speed, width
				return true
			}
		}
	}
	return false
}

// usualSpeed is the fastest of the adapter's generation, which UCX's priorities follow.
func usualSpeed(adapter *host.Device) host.LinkSpeed {
	switch priority := cardOf(adapter).priority; {
	case priority >= 70:
		return host.NDR
	case priority >= 50:
		return host.HDR
	case ports.IsMlx4(adapter):
		return host.FDR
	}
	return host.EDR
}

// payloadRate returns the bytes per second that packets with that much header carry.
func (link *wire) payloadRate(mtu ibaddr.MTU, header int) float64 {
	raw := float64(link.width) * link.signal * link.encoding * float64(link.bonded) / 8
	return raw * float64(mtu.Bytes()) / float64(mtu.Bytes()+header)
}

// The bytes around a packet's payload, as UCX counts them.
const ibHeader, roceHeader, srdHeader = 44, 90, 47

func headerOf(port *Port) int {
	if port.LinkLayer == ibaddr.Ethernet {
		return roceHeader
	}
	return ibHeader
}

// pciBandwidth follows ucs_topo_get_pci_bw. A link that is unknown, or faster than UCX knows, is no limit.
func pciBandwidth(pci *host.PCI) float64 {
	generations := [...]struct{ gigatransfers, encoding, packet float64 }{
		{2.5, 8.0 / 10, 1136}, {5, 8.0 / 10, 1136}, {8, 128.0 / 130, 1144}, {16, 128.0 / 130, 1144}, {32, 128.0 / 130, 1144},
	}
	speed, width := pci.LinkSpeed.Or(0), pci.LinkWidth.Or(0)
	for _, g := range generations {
		if speed > 0 && width > 0 && speed/g.gigatransfers <= 1.01 {
			return g.gigatransfers * 1e9 / 8 * float64(width) * g.encoding * (1024 / g.packet)
		}
	}
	return math.Inf(1)
}

// completeIB follows uct_ib_iface_query and the queries of its transports.
func (a *assessor) completeIB(r *Resource, t *traits) {
	port, link, header := r.Port, a.wireOf(r.Port), headerOf(r.Port)
	if link.name == host.XDR && !a.rules.ReadsXDR {
		// These releases read only the older speed field, which ends at NDR.
		link.laneSpeed = speedNamed(host.NDR)
	}
	devx, latency := a.hasDEVX(port.Adapter), link.latency
	if port.LinkLayer == ibaddr.Ethernet {
		latency += 200e-9
	}
	t.latency, t.priority, t.paths = latency+t.latency, cardOf(port.Adapter).priority, a.pathsOf(r, &link)
	if !a.knowsCard(port.Adapter) {
		t.priority = 0
	}
	t.putPath, t.getPath = pathLimitsOf(port, &link, t.paths)
	kind := adapters.Of(port.Adapter)
	t.can |= registers | servesHost | a.registrableGPUMemory(port.Adapter) | capabilityIf(devx, survivesFailure)
	t.can &^= capabilityIf(!kind.Events, wakesUp)
	switch r.Transport {
	case reach.UDVerbs, reach.UDMlx5:
		t.segmentSize = uint32(port.MTU.Bytes() - 8)
	case reach.SRD:
		t.segmentSize, header = uint32(port.MTU.Bytes()-11), srdHeader
		if a.rules.SRDHasRMA {
			t.can |= capabilityIf(kind.Reads, getBcopy|getZcopy) | capabilityIf(kind.Writes, putBcopy|putZcopy)
		} else {
			ud := baseTraits[reach.UDVerbs]
			t.can, t.latency, t.overhead = t.can&^interNode|epCheck, latency+ud.latency, ud.overhead
		}
	case reach.DCMlx5:
		t.can = t.can&^capabilityIf(!a.asksForPut(), puts) | capabilityIf(link.name == host.NDR, sharesTxRx)
		fallthrough
	case reach.RCMlx5:
		t.can |= capabilityIf(devx, allAtomics)
		if a.hasTagOffload(r) {
			t.can, t.segmentSize = t.can|tagOffload, 48<<10-2
		}
	}
	t.shared = min(link.payloadRate(port.MTU, header), pciBandwidth(r.pci))

	several := a.rdmaPorts > 1
	if link.assumed {
		a.assume(true, r, "a link speed of 4x "+string(link.name))
	}
	a.assume(r.Transport == reach.RCVerbs && !kind.SRQ.IsKnown(), r, "that the adapter has shared receive queues")
	a.assume(several && r.pci.LinkSpeed.IsUnknown(), r, "that the PCIe link is no bottleneck")
	a.assume(several && port.Doubts&AssumedMTU != 0, r, "the usual MTU")
}

func (a *assessor) pathsOf(r *Resource, link *wire) int {
	own, paths := a.settings.iface(r.Transport), link.bonded
	switch {
	case r.Transport == reach.RCGDA:
		return 1
	case own.paths != auto:
		return max(int(own.paths), 1)
	case r.Port.LinkLayer != ibaddr.Ethernet:
		paths, _ = slices.BinarySearch(own.lidPathBits, 1<<min(r.Port.Facts.LMC.Or(0), 7))
	}
	if paths <= 1 && link.nominal >= speedNamed(host.NDR).nominal {
		return 2
	}
	return max(paths, 1)
}

// registrableGPUMemory takes GPUDirect to work unless a fact says otherwise.
func (a *assessor) registrableGPUMemory(adapter *host.Device) capability {
	h := a.Host
	if a.settings.gpuDirect == no || len(h.GPUs) == 0 {
		return 0
	}
	has := func(vendor string) bool { return len(gpusOf(h, vendor)) > 0 }
	return capabilityIf(has("nvidia") && (a.hasPeerMemory(adapter) || (a.hasDMABuf(adapter) && a.detectsGPUMemory && a.settings.cudaDMABuf != no)), servesCUDA) |
		capabilityIf(has("amd"), servesROCm) | capabilityIf(has("intel"), servesZeDevice) | capabilityIf(has("habana"), servesGaudi)
}

// netdevSpeed returns bit/s, and whether that is a guess.
func (w *Worker) netdevSpeed(netdev *host.Netdev) (speed float64, assumed bool) {
	const unreported, usual = 100e6, 10e9
	if megabits := netdev.Speed.Or(0); megabits > 0 {
		return float64(megabits) * 1e6, false
	}
	if !netdev.Speed.IsUnknown() || netdev.Name == "lo" {
		return unreported, false
	}
	for _, port := range w.Ports {
		if port.Netdev() == netdev.Name {
			link := w.wireOf(port)
			return link.nominal * float64(link.width*link.bonded) * 1e9, link.assumed
		}
	}
	return usual, true
}

// completeTCP follows uct_tcp_iface_query.
func (a *assessor) completeTCP(r *Resource, t *traits) {
	const ipHeaders = 40
	netdev, s := a.Host.Netdev(r.Netdev), a.settings
	speed, assumed := a.netdevSpeed(netdev)
	a.assume(assumed && a.netdevs > 1, r, "the usual speed of a network interface")
	mtu, framing := float64(max(netdev.MTU.Or(1500), ipHeaders+1)), 0.0
	switch kind := netdev.Type.Or("ether"); {
	case kind == "infiniband":
		framing = 100
	case kind == "ether" && netdev.Name != "lo":
		framing = 38
	}
	t.latency = 576/speed + 5.2e-6
	t.shared = min(speed/8*(mtu-ipHeaders)/(mtu+framing), pciBandwidth(r.pci))
	if s.tcpMaxBandwidth > 0 {
		t.shared = min(t.shared, s.tcpMaxBandwidth)
	}
	t.can |= capabilityIf(a.keepsAlive(), epKeepalive)
	// The higher priority wins, so UCX_TCP_PREFER_DEFAULT does the opposite of its name.
	if s.tcpPreferDefault && !hasDefaultRoute(a.Host, netdev.Name) {
		t.priority = 1
	}
}

func (w *Worker) keepsAlive() bool { return !math.IsInf(w.settings.keepaliveInterval, 1) }

// hasDefaultRoute sees what /proc/net/route shows: the main table, and a route's first hop.
func hasDefaultRoute(h *host.Host, netdev string) bool {
	return slices.ContainsFunc(h.IPv4.Routes, func(route host.Route) bool {
		return route.Dst.Bits() == 0 && route.Table == host.TableMain &&
			(route.Dev == netdev || (len(route.NextHops) > 0 && route.NextHops[0].Dev == netdev))
	})
}
