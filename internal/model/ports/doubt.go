package ports

import "github.com/reachwire/reachwire/reach"

// A Doubt is a set of things about a port or an address that the facts do not show.
type Doubt uint16

// With the first four, verdicts become unknown. The others are assumptions.
const (
	DoubtActive    Doubt = 1 << iota // whether it is there and up
	DoubtLinkLayer                   // whether it is InfiniBand or Ethernet
	DoubtAddress                     // its RoCE GID or IP address
	DoubtPartition                   // whether it has the P_Key that the settings name

	AssumedPKey   // the default P_Key
	AssumedPrefix // the default subnet prefix
	AssumedGIDs   // the GIDs that Linux derives from the netdev's addresses
	AssumedMTU    // the peer's MTU
	AssumedLID    // a LID of its own
)

// Temper turns a verdict into unknown if what is in doubt could change it. A yes
// stands on an assumption, but a no does not: the side that is known has then
// shown that the site is not a usual one.
func (d Doubt) Temper(verdict reach.Verdict) reach.Verdict {
	if d == 0 {
		return verdict
	}
	undecided := DoubtLinkLayer | DoubtAddress
	switch verdict.Reason {
	case reach.OK:
		undecided |= DoubtActive | DoubtPartition
	case reach.TagMatchingMismatch, reach.DCVersionMismatch, reach.DeviceAddressTooShort,
		reach.IfaceAddressTooShort, reach.InvalidFlags, reach.LoopbackMismatch:
		undecided = 0
	case reach.LinkLayerMismatch:
		undecided = DoubtLinkLayer
	case reach.PKeyMismatch, reach.PKeyBothLimited:
		undecided = DoubtLinkLayer | AssumedPKey
	case reach.SubnetMismatch, reach.FLIDDisabled:
		undecided |= AssumedPrefix
	}
	if d&undecided != 0 {
		return reach.Verdict{Reason: reach.AddressUnknown}
	}
	return verdict
}
