package wireup

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup/address"
)

// A Peer is the other side of a connection. Lane selection sees only its Address.
type Peer struct {
	Address *address.Address
	// Resources has the resource behind each entry. It is nil if the peer is known by its address alone.
	Resources []*Resource

	worker *Worker
	// publishers has, for each entry, the resource whose device address it carries.
	publishers []*Resource
	inDoubt    bool
}

// ErrUnifiedMode says that two workers cannot read each other's addresses.
var ErrUnifiedMode = errors.New("UCX_UNIFIED_MODE=y must be set on both sides, and only between alike hosts")

// Peer returns another worker as w sees it: packed, and unpacked again.
func (w *Worker) Peer(other *Worker) (*Peer, error) {
	if w.settings.unified != other.settings.unified {
		return nil, ErrUnifiedMode
	}
	packed, resources, err := other.Address()
	if err != nil {
		return nil, err
	}
	peer := &Peer{Address: &address.Address{Entries: make([]address.Entry, 0, len(resources))}, Resources: resources, worker: other}
	err = peer.Address.Unpack(packed, w.AddressFormat())
	entries := peer.Address.Entries
	if w.settings.unified && (err != nil || !slices.EqualFunc(entries, resources, func(e address.Entry, r *Resource) bool {
		return e.Transport == checksums[r.Transport] && w.Resources[e.Resource].Transport == r.Transport
	})) {
		return nil, ErrUnifiedMode
	}
	if err != nil {
		return nil, err
	}
	peer.publishers = slices.Clone(resources)
	peer.inDoubt = slices.ContainsFunc(resources, func(r *Resource) bool { return r.Doubts != 0 })
	for i := len(entries) - 2; i >= 0; i-- {
		if entries[i].Group == entries[i+1].Group {
			peer.publishers[i] = peer.publishers[i+1]
		}
	}
	return peer, nil
}

// PeerAt returns the peer that published a worker address. Its error is an *[address.ParseError].
func (w *Worker) PeerAt(packed []byte) (*Peer, error) {
	peer := &Peer{Address: new(address.Address)}
	if err := peer.Address.Unpack(packed, w.AddressFormat()); err != nil {
		return nil, err
	}
	return peer, nil
}

// AddressFormat returns how the worker packs and reads worker addresses.
func (w *Worker) AddressFormat() address.Format {
	format := address.Format{ProcessesPerNode: w.settings.processesPerNode.or(1)}
	if !w.settings.unified {
		return format
	}
	format.Unified = make([]address.UnifiedResource, len(w.Resources))
	for _, r := range w.active {
		attributes := w.published(r, true)
		attributes.Bandwidth = r.Attributes.uncappedBandwidth
		format.Unified[r.Index] = address.UnifiedResource{
			Open: true, Attributes: attributes,
			IfaceAddressSize: uint8(len(r.IfaceAddress)), EndpointAddressSize: w.endpointAddressSize(r),
		}
	}
	return format
}

func (w *Worker) endpointAddressSize(r *Resource) uint8 {
	const queuePair, flushKey = 3, 3
	size := baseTraits[r.Transport].endpointAddressSize
	switch {
	case r.Transport == reach.RCGDA:
		return uint8(min(queuePair*w.GDAChannels(), math.MaxUint8))
	case r.Transport == reach.RCVerbs && !w.hasDEVX(r.Port.Adapter):
		return size - flushKey
	case r.Transport == reach.RCMlx5 && w.hasFlushKey(r):
		return size + flushKey
	}
	return size
}

// hasFlushKey reports whether an mlx5 interface publishes a key for flushing remote writes.
func (w *Worker) hasFlushKey(r *Resource) bool {
	return w.Features&(FeatureRMA|FeatureAMO) != 0 && (w.hasDEVX(r.Port.Adapter) || !w.rules.FlushKeyNeedsDEVX)
}

func (w *Worker) published(r *Resource, atomics bool) address.Attributes {
	own := &r.Attributes
	capabilities := (own.can &^ capabilityIf(!atomics, allAtomics)).packed()
	attributes := address.Attributes{
		Overhead: own.Overhead, Latency: own.Latency, Bandwidth: own.Bandwidth, Priority: own.Priority,
		SegmentSize: own.segmentSize, Capabilities: capabilities, Flags: capabilities.Flags(),
	}
	if w.settings.addressV2 && !w.settings.unified {
		attributes.Latency = address.RoundLatency(w.latencyAtScale(own))
	}
	return attributes
}

// Address returns the bytes of ucp_worker_get_address, and the resource behind
// each of their entries. What UCX draws at random is made up: the uuid, ports
// and queue pair numbers.
func (w *Worker) Address() (packed []byte, resources []*Resource, err error) {
	a := address.Address{Flags: address.HasUUID, UUID: w.UUID, Entries: make([]address.Entry, 0, len(w.active))}
	if w.settings.addressV2 {
		a.Version = address.V2
	}
	if w.rules.PacksRelease {
		a.Release = address.Release(w.Version.Minor())
	}
	if w.settings.addressDebugInfo {
		const longestName = 31
		shortName, _, _ := strings.Cut(w.Host.Name.Or("host"), ".")
		name := fmt.Appendf(nil, "%s:%d", shortName, w.process.PID)
		a.Flags, a.Name = a.Flags|address.HasName, name[:min(len(name), longestName)]
	}
	for group, members := range w.addressGroups() {
		shared, err := w.sharedPart(members)
		if err != nil {
			return nil, nil, err
		}
		for _, r := range members {
			entry := shared
			entry.Group, entry.Transport, entry.Resource = uint8(group), checksums[r.Transport], uint8(r.Index)
			entry.Attributes, entry.IfaceAddress = w.published(r, r.Atomics), r.IfaceAddress
			a.Entries, resources = append(a.Entries, entry), append(resources, r)
		}
	}
	const usualEntrySize = 32
	packed, err = a.Append(make([]byte, 0, usualEntrySize*len(resources)), w.AddressFormat())
	return packed, resources, err
}

// addressGroups gathers the resources that share a memory domain and a device.
func (w *Worker) addressGroups() [][]*Resource {
	var groups [][]*Resource
	for _, r := range w.active {
		if r.Attributes.can&(connectsToIface|connectsToEP) == 0 {
			continue
		}
		i := slices.IndexFunc(groups, func(g []*Resource) bool { return g[0].Domain == r.Domain && g[0].DeviceIndex == r.DeviceIndex })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], r)
	}
	return groups
}

// sharedPart returns what a group's entries have in common. The last resource
// supplies it, so two ports of one PCI function publish one address.
func (w *Worker) sharedPart(group []*Resource) (address.Entry, error) {
	last := group[len(group)-1]
	entry := address.Entry{MD: uint8(last.Domain), SysDevice: address.UnknownSysDevice, Paths: 1, DeviceAddress: last.DeviceAddress}
	entry.LegacyMDFlags = w.legacyMDFlags(last)
	if w.settings.protocols || w.detectsGPUMemory {
		entry.SysDevice = uint8(last.SystemDevice)
	}
	for _, r := range group {
		if r.Attributes.Paths > math.MaxUint8 {
			return entry, fmt.Errorf("%s has %d paths, and an address holds at most %d", r.Device, r.Attributes.Paths, math.MaxUint8)
		}
		if !r.Attributes.can.has(deviceEP) {
			entry.Paths = uint8(r.Attributes.Paths)
		}
	}
	return entry, nil
}

// legacyMDFlags is for the releases that pack them, in which even tcp and cma claimed to register memory.
func (w *Worker) legacyMDFlags(r *Resource) uint8 {
	const registers, allocates = 0x20, 0x40
	switch {
	case r.Attributes.can.has(allocatesHost):
		return allocates
	case r.Port != nil && w.rules.DeviceMemory && w.hasDEVX(r.Port.Adapter) && r.Port.Adapter.DeviceMemory.Or(0) > 0:
		return registers | allocates
	}
	return registers
}

// A Pair is a local resource and an entry of the peer's address.
type Pair struct {
	Local  *Resource
	Remote *address.Entry
	// Entry is the index of Remote.
	Entry int
	// RemoteResource stands behind the entry, and the entry carries the device
	// address of Publisher. Their ports differ where two share a PCI function.
	// Both are nil if the peer is known by its address alone.
	RemoteResource, Publisher *Resource
}

func (s *selector) pair(l *link) Pair {
	pair := Pair{Local: l.local, Remote: l.remote, Entry: int(l.entry)}
	if s.peer.publishers != nil {
		pair.RemoteResource, pair.Publisher = s.peer.Resources[l.entry], s.peer.publishers[l.entry]
	}
	return pair
}

// Check is UCX's verdict. It is unknown where it would rest on a fact that is missing.
func (p Pair) Check() reach.Verdict { return p.check(reach.NetworkScope) }

func (p *Pair) check(scope reach.Scope) reach.Verdict {
	doubts := p.Local.Doubts
	if p.Publisher != nil {
		// Whether the publisher is there at all does not bear on the others of its group.
		doubts |= p.RemoteResource.Doubts | p.Publisher.Doubts&^DoubtActive
		if p.Publisher.Doubts&DoubtActive != 0 && p.Publisher.Port != p.RemoteResource.Port {
			// Without it the group would carry another port's address.
			doubts |= DoubtAddress | DoubtLinkLayer
		}
	}
	return doubts.Temper(p.Local.Check(p.Remote.DeviceAddress, p.Remote.IfaceAddress, scope))
}

// RemoteDevice names the peer's device, or else says where the entry points.
func (p Pair) RemoteDevice() string {
	switch {
	case p.RemoteResource != nil:
		return p.RemoteResource.Device
	case p.Remote != nil:
		return Describe(p.Remote)
	}
	return ""
}

// String returns the transport and the two devices: "rc_mlx5 mlx5_0:1 -> mlx5_3:1".
func (p Pair) String() string { return p.Local.Transport.String() + " " + p.devices() }

func (p Pair) devices() string {
	if p.Remote == nil {
		return p.Local.Device
	}
	return p.Local.Device + " -> " + p.RemoteDevice()
}

// transportSlots is more than there are transports.
const transportSlots = 32

// checksums holds each transport's, and transportsByChecksum is its reverse.
var checksums, transportsByChecksum = func() (checksums [transportSlots]address.Checksum, reverse map[address.Checksum]reach.Transport) {
	reverse = map[address.Checksum]reach.Transport{}
	for _, transport := range reach.Transports() {
		checksums[transport] = address.ChecksumOf(transport.String())
		reverse[checksums[transport]] = transport
	}
	return checksums, reverse
}()

func transportOf(entry *address.Entry) reach.Transport { return transportsByChecksum[entry.Transport] }

// Describe says in a few words where an entry points, since an address holds no
// device names: "LID 42", "10.0.0.7", "lo", "memory".
func Describe(entry *address.Entry) string {
	const tcpHeader, tcpLoopback = 2, 1
	transport, device := transportOf(entry), entry.DeviceAddress
	switch port, err := ibaddr.Parse(device); {
	case transport.IsIB() && err == nil && port.LinkLayer() == ibaddr.Ethernet:
		return port.IP().String()
	case transport.IsIB() && err == nil && port.LID == 0:
		return port.GID.String()
	case transport.IsIB() && err == nil:
		return fmt.Sprintf("LID %d", port.LID)
	case transport == reach.TCP && len(device) > tcpHeader:
		if device[0]&tcpLoopback != 0 {
			return "lo"
		}
		if ip, ok := netip.AddrFromSlice(device[tcpHeader:]); ok {
			return ip.String()
		}
	case transport >= reach.CUDACopy && transport <= reach.GaudiGDR:
		return "gpu"
	case transport != 0 && transport <= reach.KNEM && transport != reach.TCP:
		return "memory"
	}
	return fmt.Sprintf("device %d", entry.Device)
}
