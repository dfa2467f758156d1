// Package outline splits a host into a shape, which alike hosts share, and
// marks, which they do not.
//
// The verdict on two hosts depends only on their shapes, and on which marks of
// one lie in which marks of the other. A fact leaves the shape only if it is
// named here: any other, also one that is added later, is kept as it is. So a
// new rule about a new fact can make groups smaller, but never wrong.
package outline

import (
	"encoding/binary"
	"hash/maphash"
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/packed"
	"github.com/reachwire/reachwire/reach"
)

// An Outline is a host, split.
type Outline struct {
	// Shape is valid until the tracer is used again.
	Shape []byte
	// Claims holds the ranges and labels that the host looks peers up in, and
	// Points the addresses and labels by which peers look it up.
	Claims, Points []Mark
	// Details stands for the names, numbers and counts that the shape hides, and that a stack may tell apart.
	Details uint64
	// Renamed says that names are among them.
	Renamed bool
	// Spares is nil unless counts of virtual functions are. It then has the kind of each device that is a spare, and else 0.
	Spares []uint64
}

var (
	hostCodec   = packed.For[host.Host]()
	deviceCodec = packed.For[host.Device]()
	portCodec   = packed.For[host.Port]()
	gidCodec    = packed.For[host.GIDEntry]()
	gpuCodec    = packed.For[host.GPU]()
	netdevCodec = packed.For[host.Netdev]()
	routeCodec  = packed.For[host.Route]()
	ruleCodec   = packed.For[host.Rule]()
)

// A Tracer makes outlines, one at a time. The zero value is ready.
type Tracer struct {
	host           *host.Host
	shape, details []byte
	claims, points []Mark
	// last is where the latest record begins in the shape.
	last int

	own ownAddresses
	// aliases holds the interfaces whose names are identity, and failed the neighbours that do not answer.
	aliases map[string]string
	failed  map[host.Neighbour]bool
	// macs holds the gateways' MAC addresses in the order of appearance.
	macs []string
	// adapters holds the aliases of virtual functions, and functions their PCI addresses.
	adapters  map[string]string
	functions []string
	// idleRoutes holds the places of the records of routes on idle interfaces.
	idleRoutes map[string]int
	// bearing remembers which settings a rule reads, and inner traces spare functions.
	bearing map[string]bool
	inner   *Tracer
}

// Trace returns a host's outline. Unless its neighbours are only those that matter, few hosts share the shape.
func (t *Tracer) Trace(h *host.Host) Outline {
	t.details, t.functions = t.details[:0], t.functions[:0]
	spares, rest := t.setAside(h)
	var kinds []uint64
	if spares != nil {
		kinds = make([]uint64, len(h.Devices))
	}
	for _, s := range spares {
		t.details, kinds[s.device] = append(append(t.details, h.Devices[s.device].Name...), 0), Mix(s.kind, uint64(s.after))
	}
	h = rest
	t.host, t.shape, t.claims, t.points, t.last = h, t.shape[:0], t.claims[:0], t.points[:0], 0
	t.findAdapterAliases()
	renamed := t.findAliases() || len(t.adapters) > 0
	t.findAddresses()
	t.machine()
	for i := range h.Devices {
		t.device(h.Devices[i])
	}
	for i := range h.GPUs {
		t.gpu(h.GPUs[i])
	}
	t.network()
	t.spares(spares)
	return Outline{
		Shape: t.shape, Claims: merged(t.claims), Points: merged(t.points),
		Details: maphash.Bytes(seed, t.details), Renamed: renamed, Spares: kinds,
	}
}

// here returns a slot that stands for the present place in the shape.
func (t *Tracer) here() uint64 { return uint64(len(t.shape)) }

func (t *Tracer) flags(flags ...bool) { t.number(bitsOf(flags...)) }

func bitsOf(flags ...bool) (bits uint64) {
	for i, set := range flags {
		if set {
			bits |= 1 << i
		}
	}
	return bits
}

func (t *Tracer) number(n uint64) { t.shape = binary.AppendUvarint(t.shape, n) }

// begin starts a record. Its tag keeps the shape unambiguous.
func (t *Tracer) begin(tag byte) (previous int) {
	previous, t.last = t.last, len(t.shape)
	t.shape = append(t.shape, tag)
	return previous
}

// fold drops the latest record if it repeats the one before: no rule counts such records.
func (t *Tracer) fold(previous int) {
	if string(t.shape[previous:t.last]) == string(t.shape[t.last:]) {
		t.shape, t.last = t.shape[:t.last], previous
	}
}

func (t *Tracer) labelMark(kind labelKind, value uint64) Mark {
	t.number(uint64(kind))
	return Mark{hi: uint64(kind), lo: value, Slot: Mix(t.here(), 0), space: labels, bits: allBits}
}

// label adds a value that verdicts only ever test for equality with the peer's.
func (t *Tracer) label(kind labelKind, value uint64) {
	mark := t.labelMark(kind, value)
	t.claims, t.points = append(t.claims, mark), append(t.points, mark)
}

// blank keeps of a fact only whether it is known, absent or unknown.
func blank[T comparable](fact host.Fact[T]) host.Fact[T] {
	if fact.IsKnown() {
		return host.Known(*new(T))
	}
	return fact
}

// emptied keeps of a list only whether it is known. Its items become records of their own.
func emptied[T any](list host.List[T]) host.List[T] { return list[:0] }

func (t *Tracer) machine() {
	h := t.host
	rest := *h
	rest.Name, rest.BootID, rest.MachineID, rest.Pod = blank(h.Name), blank(h.BootID), blank(h.MachineID), blank(h.Pod)
	rest.Devices, rest.Netdevs, rest.GPUs = emptied(h.Devices), emptied(h.Netdevs), emptied(h.GPUs)
	rest.Neighbours, rest.Health, rest.Sysctls = emptied(h.Neighbours), nil, t.sysctls()
	for _, routing := range []*host.Routing{&rest.IPv4, &rest.IPv6} {
		routing.Routes, routing.Rules = emptied(routing.Routes), emptied(routing.Rules)
	}
	namespaces := []*host.Fact[host.NamespaceID]{&rest.Process.NetNS, &rest.Process.IPCNS, &rest.Process.PIDNS, &rest.Process.UserNS}
	var ids [4]host.Fact[host.NamespaceID]
	for i, namespace := range namespaces {
		if ids[i] = *namespace; !isInitial(namespace.Or(0)) {
			*namespace = host.Known[host.NamespaceID](1)
		}
	}
	rest.Process.Affinity = blank(h.Process.Affinity)
	t.withSettings(&rest)
	t.begin('h')
	t.shape = hostCodec.Append(t.shape, &rest)
	t.affinity()

	if name, known := h.Name.Get(); known {
		t.flags(name == "localhost")
		t.label(nameLabel, hashText(name))
	}
	t.processes(ids)
}

// isInitial reports whether UCX takes a namespace for one of the kernel's first.
func isInitial(id host.NamespaceID) bool {
	return id == 0 || id == 0xefffffff || id == 0xeffffffc || id == 0xf0000080
}

// processes adds what tells whether two views are of one machine, and how much of it they share.
func (t *Tracer) processes(namespaces [4]host.Fact[host.NamespaceID]) {
	h := t.host
	// Without a boot id, names or GUIDs may show one machine, and then the network namespaces count.
	t.oneSidedLabel(netNamespaceLabel, uint64(h.Process.NetNS.Or(0)), h.Process.NetNS.IsKnown(), !h.BootID.IsKnown())
	// After 1.22, cuda_ipc compares PID namespaces across machines too.
	version, _ := reach.ParseVersion(h.UCX.Version.Or(""))
	t.oneSidedLabel(pidNamespaceLabel, uint64(h.Process.PIDNS.Or(0)), len(h.GPUs) > 0 && h.GPUs[0].NVLinkDomain.IsKnown(), version > reach.Reference)

	bootID, known := h.BootID.Get()
	if !known {
		return
	}
	machine := hashText(bootID)
	t.label(bootLabel, machine)
	if system, err := reach.SystemIDFromBootID(bootID); err == nil {
		// Local addresses leave out the top bit.
		machine = uint64(system) << 1
		t.label(systemLabel, machine)
		t.label(systemLabel, Mix(uint64(system), 0))
		if mayRouteToLoopback(h, byte(system)) {
			t.claims[len(t.claims)-1].Slot = Mix(uint64(system), 1)
		}
	}
	for i, id := range namespaces {
		t.label(namespaceLabel, Mix(Mix(machine, uint64(i)), uint64(id.Or(0))))
	}
}

// oneSidedLabel adds a label that matters only if one of the two hosts asks for it.
func (t *Tracer) oneSidedLabel(kind labelKind, value uint64, has, asks bool) {
	if !has {
		return
	}
	mark := t.labelMark(kind, value)
	if t.points = append(t.points, mark); asks {
		t.claims = append(t.claims, mark)
	}
}

// mayRouteToLoopback reports whether lo has a route to some address with that first byte.
// Between processes of one machine, UCX 1.20 looks up the system id as if it were an address.
func mayRouteToLoopback(h *host.Host, first byte) bool {
	covers := func(p netip.Prefix) bool { return p.IsValid() && (p.Bits() < 8 || p.Addr().AsSlice()[0] == first) }
	onLoopback := func(r host.Route) bool { return r.Dev == "lo" && covers(r.Dst) }
	lo := h.Netdev("lo")
	return slices.ContainsFunc(h.IPv4.Routes, onLoopback) || slices.ContainsFunc(h.IPv6.Routes, onLoopback) ||
		(lo != nil && (slices.ContainsFunc(lo.IPv4, covers) || slices.ContainsFunc(lo.IPv6, covers)))
}

func (t *Tracer) guid(guid ibaddr.GUID) {
	if t.flags(guid == 0); guid != 0 {
		t.label(guidLabel, uint64(guid))
	}
}

func (t *Tracer) device(d host.Device) {
	ports, node, image := d.Ports, d.NodeGUID, d.SysImageGUID
	d.Ports, d.NodeGUID, d.SysImageGUID = emptied(ports), blank(node), blank(image)
	// No rule reads a firmware version, and a fleet in mid-update has many mixtures of them.
	d.Firmware = blank(d.Firmware)
	name := d.Name
	d.Name, d.PCI = t.adapterAlias(name), t.function(d.PCI)
	t.begin('d')
	t.shape = deviceCodec.Append(t.shape, &d)
	if d.Name != name {
		// Two views of one machine have the same adapter if it has the same name.
		t.label(adapterLabel, Mix(hashText(t.host.BootID.Or("")), hashText(name)))
	}
	t.guid(node.Or(0))
	t.guid(image.Or(0))
	// NCCL takes the functions with one system image GUID for one card.
	t.number(uint64(slices.IndexFunc(t.host.Devices, func(other host.Device) bool { return other.SysImageGUID == image }) + 1))
	for i := range ports {
		t.port(&ports[i])
	}
}

func (t *Tracer) port(p *host.Port) {
	rest := *p
	rest.GUID, rest.LID, rest.GIDs, rest.Netdev = blank(p.GUID), blank(p.LID), emptied(p.GIDs), t.aliased(p.Netdev)
	t.begin('p')
	t.shape = portCodec.Append(t.shape, &rest)
	t.guid(p.GUID.Or(0))
	lid := p.LID.Or(0)
	t.flags(lid == 0, lid.IsUnicast())
	// Two LIDs are compared only under one prefix.
	labelLID := func(prefix ibaddr.SubnetPrefix) {
		if lid.IsUnicast() {
			t.label(lidLabel, Mix(uint64(prefix), uint64(lid)))
		}
	}
	if prefix := p.SubnetPrefix.Or(ibaddr.DefaultPrefix); p.GID(0) == nil {
		t.subnet(ibaddr.NewGID(prefix, 0))
		labelLID(prefix)
	}
	for _, entry := range p.GIDs {
		gid := entry.GID
		entry.GID, entry.Netdev = ibaddr.GID{}, t.aliased(entry.Netdev)
		// An entry moves when its address is set again. A stack that goes by the index says so.
		if p.LinkLayer.Is(ibaddr.Ethernet) && !p.GIDsPartial {
			t.details = binary.AppendVarint(t.details, int64(entry.Index))
			entry.Index = min(entry.Index, 1)
		}
		t.begin('g')
		t.shape = gidCodec.Append(t.shape, &entry)
		t.flags(gid.IsIPv4(), gid.IsLinkLocal(), gid.Prefix() == 0, gid.InterfaceID() == 0)
		if mayBeRoCE(p) {
			t.address(gid.IP())
		}
		if !p.LinkLayer.Is(ibaddr.Ethernet) {
			t.subnet(gid)
			labelLID(gid.Prefix())
		}
		if entry.Index == 0 || !p.LinkLayer.Is(ibaddr.Ethernet) {
			t.guid(gid.InterfaceID())
		}
	}
}

func mayBeRoCE(p *host.Port) bool { return !p.LinkLayer.IsKnown() || p.LinkLayer.Is(ibaddr.Ethernet) }

// subnet adds an InfiniBand GID's prefix. One with a FLID differs from leaf to leaf.
func (t *Tracer) subnet(gid ibaddr.GID) {
	const routableOUI = 0x001405
	prefix := gid.Prefix()
	if t.flags(prefix.FLID() != 0, prefix.FLID() != 0 && gid.InterfaceID()>>40 == routableOUI); prefix.FLID() != 0 {
		t.label(prefixLabel, uint64(prefix))
	} else {
		t.number(uint64(prefix))
	}
}

func (t *Tracer) gpu(g host.GPU) {
	domain := g.NVLinkDomain
	// An idle GPU slows its link down, and UCX does not look at it.
	g.NVLinkDomain, g.PCI.LinkSpeed, g.UUID = blank(domain), blank(g.PCI.LinkSpeed), blank(g.UUID)
	if len(t.adapters) > 0 {
		g.Proximity = rekeyed(g.Proximity, t.adapterAlias)
	}
	t.begin('u')
	t.shape = gpuCodec.Append(t.shape, &g)
	if name, known := domain.Get(); known {
		t.label(nvlinkLabel, hashText(name))
	}
}
