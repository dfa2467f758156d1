// Package address packs and unpacks UCP worker addresses: the bytes that
// ucp_worker_get_address returns and that wireup messages carry. It reads both
// formats, from every release since 1.12, as little-endian hosts write them.
//
// Unlike UCX it takes a length with every buffer, so damaged input gives a
// [ParseError] and never a read past the end.
package address

import "fmt"

// The limits of an address, which are UCX's.
const (
	MaxEntries   = 128
	MaxEndpoints = 64 // for each entry
)

// A Version is an address format, as UCX_ADDRESS_VERSION picks it.
type Version uint8

// The formats, numbered as in the header. V1 is UCX's default.
const (
	V1 Version = iota
	V2
)

// String returns v1 or v2.
func (v Version) String() string { return fmt.Sprintf("v%d", int(v)+1) }

// HeaderFlags say which of the header's fields are present.
type HeaderFlags uint8

// The header flags.
const (
	HasName HeaderFlags = 1 << iota
	HasUUID
	HasClientID
	AMOnly
)

// A Release is the minor version of the UCX that wrote an address: 22 for
// 1.22.0. It is 0 for a v1 address from before 1.16.
type Release uint8

// UnknownSysDevice is the SysDevice of an entry that names no PCI function.
const UnknownSysDevice = 255

// An Address is a worker as its peers see it. After [Address.Unpack] its byte
// slices point into the packed bytes.
type Address struct {
	Version  Version
	Flags    HeaderFlags
	Release  Release
	UUID     uint64
	ClientID uint64
	Name     []byte
	// Entries are numbered as in UCX's logs and in lanes.
	Entries []Entry
	// Size is how many bytes Unpack read. Like UCX, it ignores what follows them.
	Size int
}

// An Entry is one transport on one device.
type Entry struct {
	Transport Checksum
	// Group numbers the runs of entries that are packed with one device
	// address. MD, SysDevice, Paths and DeviceAddress are those of the run.
	Group uint8
	// Device numbers the peer's devices. Groups on one PCI function share it.
	// It is worked out on reading, and not packed.
	Device uint8
	// MD is the index of the writer's memory domain.
	MD uint8
	// LegacyMDFlags are the bits that v1 writers up to 1.18 pack with MD: 0x20
	// if it registers memory, 0x40 if it allocates. Readers ignore them.
	LegacyMDFlags uint8
	// SysDevice is the writer's number for a PCI function.
	SysDevice uint8
	Paths     uint8
	// Resource is the writer's resource index. Only unified mode and some
	// contexts pack it.
	Resource uint8
	Attributes
	DeviceAddress, IfaceAddress []byte
	Endpoints                   []Endpoint
}

// An Endpoint is the address of one point-to-point lane, in a wireup message.
type Endpoint struct {
	Lane    uint8
	Address []byte
}

// Attributes are what an address tells of an interface. Packing rounds the
// numbers: to float32 in v1, and down to five significant bits in v2.
type Attributes struct {
	// Overhead and Latency are in seconds, Bandwidth in bytes per second.
	Overhead, Latency, Bandwidth float64
	// SegmentSize is the largest active message. V1 lacks it and reads as 2^32-1.
	SegmentSize uint32
	// Capabilities is the finer form in which v1 packs Flags. It is packed only
	// if it agrees with Flags.
	Capabilities Capabilities
	Flags        Flags
	Priority     uint8
}

// A Context is the place where an address was found. The bytes do not show it,
// and parse differently in each.
type Context uint8

// The contexts.
const (
	// Worker is ucp_worker_get_address and ucp_worker_query.
	Worker Context = iota
	// Wireup is a wireup message.
	Wireup
	// ConnectionManager is the private data of a connection request or reply.
	ConnectionManager
	// ConnectionManagerOneDevice is the same with UCX_CM_USE_ALL_DEVICES=n.
	ConnectionManagerOneDevice
)

func (c Context) hasResourceIndex() bool { return c == Wireup || c == ConnectionManager }
func (c Context) hasIdentity() bool      { return c == Worker || c == Wireup }

// A Format is what a reader must know beside the bytes. The zero Format is that
// of an ordinary worker address.
type Format struct {
	Context Context
	// Unified, unless nil, stands for UCX_UNIFIED_MODE=y: the address names
	// resources by their index in this table of the reader's own.
	Unified []UnifiedResource
	// ProcessesPerNode divides the shared bandwidths of writers before 1.12. 0 means 1.
	ProcessesPerNode int
}

// A UnifiedResource supplies what an address leaves out in unified mode.
type UnifiedResource struct {
	// Open is false for a resource that the worker has closed.
	Open bool
	// Attributes has the atomic flags that hold where the writer enabled atomics.
	// Its Latency is not used.
	Attributes
	IfaceAddressSize, EndpointAddressSize uint8
}

// The layout of the bytes that carry both flags and a number.
const (
	emptyAddress = 0xff

	flagLast         = 0x80
	flagNoTransports = 0x80
	flagPaths        = 0x40
	flagSysDevice    = 0x20
	flagEndpoints    = 0x40

	mdMask           = 0x7f
	legacyMDMask     = 0x1f
	deviceLengthMask = 0x1f
	indexMask        = 0x3f // of an iface address's length, a resource index or a lane

	segmentUnit = 64
)

// releaseFromNibble widens the four packed bits as UCX 1.22 does.
func releaseFromNibble(nibble uint8) Release {
	if nibble >= 14 {
		return Release(nibble)
	}
	return Release(16 + nibble)
}

// hasLegacyMDFlags reports whether bits 5 and 6 of a memory domain's byte are capabilities.
func (a *Address) hasLegacyMDFlags() bool { return a.Version == V1 && a.Release <= 18 }

// hasUUID allows for v1 writers before 1.12, which had no flag for it.
func (a *Address) hasUUID(context Context) bool {
	return a.Flags&HasUUID != 0 || (a.Version == V1 && context.hasIdentity())
}

func (a *Address) hasName(context Context) bool {
	return a.Flags&HasName != 0 && context.hasIdentity()
}
