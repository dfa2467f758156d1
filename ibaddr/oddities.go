package ibaddr

// An Oddity is something in an address that UCX lets through and that a working
// port would not publish.
type Oddity string

// The oddities, each worded to follow "the address has".
const (
	OddMTU           Oddity = "a path MTU code outside 1 to 5"
	OddNoLID         Oddity = "LID 0 and no interface id, so nothing names the port"
	OddMulticastLID  Oddity = "a multicast or permissive LID"
	OddNoPartition   Oddity = "a P_Key with partition 0"
	OddUnusedFlag    Oddity = "the unused flag bit 7"
	OddRoCEVersion   Oddity = "a RoCE version that does not exist"
	OddFamily        Oddity = "an IPv6 flag that contradicts the GID"
	OddNoInterfaceID Oddity = "a GID whose interface id is zero"
)

// Oddities lists what is odd about the address. Most addresses have none.
func (a Address) Oddities() []Oddity {
	var found []Oddity
	note := func(odd bool, oddity Oddity) {
		if odd {
			found = append(found, oddity)
		}
	}
	note(a.Flags&FlagPathMTU != 0 && a.PathMTU.Bytes() == 0, OddMTU)
	note(a.PKey.Partition() == 0, OddNoPartition)
	if a.LinkLayer() == Ethernet {
		note(a.RoCEVersion() > RoCEAny, OddRoCEVersion)
		// The connection manager clears the flag whatever the GID.
		note(a.RoCEVersion() != RoCEAny && a.GID.IsIPv4() == (a.Flags&FlagIPv6 != 0), OddFamily)
		note(a.GID.InterfaceID() == 0, OddNoInterfaceID)
		return found
	}
	global := a.Flags&FlagInterfaceID != 0
	note(a.LID == 0 && !global, OddNoLID)
	note(a.LID > MaxUnicastLID, OddMulticastLID)
	note(a.Flags&0x80 != 0, OddUnusedFlag)
	note(global && a.GID.InterfaceID() == 0, OddNoInterfaceID)
	return found
}
