package address

import "strings"

// Flags say what a peer's interface can do.
type Flags uint16

// The flags, numbered as in a v2 address.
const (
	ConnectToIface Flags = 1 << iota
	AMSync
	CallbackAsync
	Put
	Get
	TagEager
	TagRendezvous
	EventReceive
	Atomic32
	Atomic64
)

var flagNames = [...]string{
	"connect_to_iface", "am_sync", "cb_async", "put", "get",
	"tag_eager", "tag_rndv", "event_recv", "atomic32", "atomic64",
}

// Names returns UCX's names of the flags that are set.
func (f Flags) Names() []string {
	names := []string{}
	for bit, name := range flagNames {
		if f&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// String joins Names with commas.
func (f Flags) String() string { return strings.Join(f.Names(), ", ") }

// Capabilities are the bits that a v1 address packs above the priority.
type Capabilities uint32

// The capabilities, at their places in the packed word.
const (
	CapAMBcopy Capabilities = 1 << (8 + iota)
	CapPending
	CapPutShort
	CapPutBcopy
	CapPutZcopy
	CapGetShort
	CapGetBcopy
	CapGetZcopy
	CapConnectToIface
	CapCallbackSync
	CapCallbackAsync
	CapTagEagerBcopy
	CapTagRendezvousZcopy
	CapEventReceive

	CapAtomic32 Capabilities = 1 << 30
	CapAtomic64 Capabilities = 1 << 31

	capAM  = CapAMBcopy | CapCallbackSync
	capPut = CapPutShort | CapPutBcopy | CapPutZcopy
	capGet = CapGetShort | CapGetBcopy | CapGetZcopy
)

// Flags reduces the capabilities to what lane selection asks of a peer.
func (c Capabilities) Flags() Flags {
	return flagIf(c&CapConnectToIface != 0, ConnectToIface) |
		flagIf(c&capAM == capAM, AMSync) |
		flagIf(c&CapCallbackAsync != 0, CallbackAsync) |
		flagIf(c&capPut != 0, Put) |
		flagIf(c&capGet != 0, Get) |
		flagIf(c&CapTagEagerBcopy != 0, TagEager) |
		flagIf(c&CapTagRendezvousZcopy != 0, TagRendezvous) |
		flagIf(c&CapEventReceive != 0, EventReceive) |
		flagIf(c&CapAtomic32 != 0, Atomic32) |
		flagIf(c&CapAtomic64 != 0, Atomic64)
}

func flagIf(set bool, flag Flags) Flags {
	if set {
		return flag
	}
	return 0
}

// capabilities returns the widest capabilities that reduce to f.
func (f Flags) capabilities() Capabilities {
	var c Capabilities
	for bit, wide := range [...]Capabilities{
		CapConnectToIface, capAM, CapCallbackAsync, capPut, capGet,
		CapTagEagerBcopy, CapTagRendezvousZcopy, CapEventReceive, CapAtomic32, CapAtomic64,
	} {
		if f&(1<<bit) != 0 {
			c |= wide
		}
	}
	return c
}
