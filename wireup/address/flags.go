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
	flags := lowFlags[uint8(c>>8)] | highFlags[uint8(c>>16)] | Flags(c>>30)*Atomic32
	if c&capAM == capAM {
		flags |= AMSync
	}
	return flags
}

// standsFor has, by a flag's bit, the capabilities of which any one gives it.
// AMSync alone needs both of its two.
var standsFor = [...]Capabilities{
	CapConnectToIface, capAM, CapCallbackAsync, capPut, capGet,
	CapTagEagerBcopy, CapTagRendezvousZcopy, CapEventReceive, CapAtomic32, CapAtomic64,
}

var lowFlags, highFlags = flagsOfByte(8), flagsOfByte(16)

func flagsOfByte(shift int) (table [256]Flags) {
	for b := range table {
		for bit, capabilities := range standsFor {
			if Capabilities(b)<<shift&capabilities&^capAM != 0 {
				table[b] |= 1 << bit
			}
		}
	}
	return table
}

// capabilities returns the widest capabilities that reduce to f.
func (f Flags) capabilities() Capabilities {
	var c Capabilities
	for bit, wide := range standsFor {
		if f&(1<<bit) != 0 {
			c |= wide
		}
	}
	return c
}
