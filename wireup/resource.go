package wireup

import (
	"net/netip"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/reach"
)

// NoSystemDevice is the system device of a resource without a PCI function.
const NoSystemDevice = 255

// A Resource is one transport on one device, opened.
type Resource struct {
	// Iface has the transport, the addresses that it publishes, and its predicate.
	reach.Iface
	// Device is as UCX names it: mlx5_0:1, eth0, cuda0-mlx5_0:1, memory.
	Device string
	// Auxiliary resources serve only wireup and keepalive.
	Auxiliary bool

	// Index is its place in [Worker.Resources], and Domain that of its memory domain.
	Index, Domain int
	// DeviceIndex is shared by resources with one device name or one PCI function.
	DeviceIndex int
	// SystemDevice numbers the PCI functions in the order in which UCX meets them.
	SystemDevice int

	// Port and GIDIndex are set in the IB family.
	Port     *Port
	GIDIndex int
	// Netdev and IP are set for tcp, and on RoCE for the GID. Netdev is empty if it is not known.
	Netdev string
	IP     netip.Addr
	// GPU is the machine's number of an rc_gda resource's GPU. Its Device has the CUDA ordinal.
	GPU int

	Doubts Doubt

	Attributes Attributes
	// Atomics says that the worker chose it for atomic operations.
	Atomics bool
	// Closed says that unified mode dropped it for a better resource on its device.
	Closed bool

	pci *host.PCI
}

// Reaches is UCX's verdict on another worker's resource, from that resource's
// own addresses. It is unknown where it would rest on a fact that is missing.
func (r *Resource) Reaches(peer *Resource, scope reach.Scope) reach.Verdict {
	if r.Transport != peer.Transport {
		return reach.Verdict{
			Reason: reach.TransportMismatch,
			Local:  reach.Value{Lo: uint64(r.Transport)}, Remote: reach.Value{Lo: uint64(peer.Transport)},
		}
	}
	return (r.Doubts | peer.Doubts).Temper(r.Check(peer.DeviceAddress, peer.IfaceAddress, scope))
}

// A SkipCause says why a device or transport is not among a worker's resources.
type SkipCause uint8

// The causes, in the order of UCX's checks.
const (
	NotInBuild     SkipCause = 1 + iota // the UCX installation lacks the transport
	NotAccessible                       // the process cannot open the uverbs device
	NotSupported                        // iWARP, a port after the second, or no queue pairs that UCX uses
	NotActive                           // the port is not active
	NoGID                               // the GID table is empty
	EmptyGIDSlot                        // slot 0, or the one that UCX_IB_GID_INDEX names, is empty
	OtherPrefix                         // UCX_IB_SUBNET_PREFIX names another
	TooManyDomains                      // UCX_MAX_COMPONENT_MDS is reached
	ByDeviceList                        // UCX_NET_DEVICES leaves it out
	ByTransports                        // UCX_TLS leaves out all that it has
	NoGDASupport                        // a GPU lacks what rc_gda needs
)

// A Skip is an RDMA port that has no resource, or a GPU that has none for rc_gda.
type Skip struct {
	// Device is the port's name, or cudaN.
	Device string
	// Port is nil for a GPU.
	Port  *Port
	Cause SkipCause
	// Why gives the cause in words, with the values.
	Why string
}

// An InitCause says why UCX would not start.
type InitCause uint8

// The causes. UCX does not skip a port that it cannot open: the whole worker fails.
const (
	NoResources InitCause = 1 + iota
	TooManyResources
	PKeyNotFound
	NoMatchingGID
	BadSetting
	NoSRQ
)

// An InitError says that UCX would fail to create the worker.
type InitError struct {
	Cause InitCause
	// Device is the port that cannot be opened, if that is the cause.
	Device string
	Why    string
}

func (e *InitError) Error() string {
	if e.Device == "" {
		return "UCX would not start: " + e.Why
	}
	return "UCX would not start: " + e.Device + ": " + e.Why
}
