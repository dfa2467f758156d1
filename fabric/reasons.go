package fabric

import "github.com/reachwire/reachwire/reach"

var reasonCodes = map[reach.Reason]Code{
	reach.NotChecked:            MissingFacts,
	reach.AddressUnknown:        MissingFacts,
	reach.RoutesUnknown:         MissingFacts,
	reach.PrefixUnknown:         MissingFacts,
	reach.TransportMismatch:     TransportNotAvailable,
	reach.DeviceAddressTooShort: MalformedAddress,
	reach.IfaceAddressTooShort:  MalformedAddress,
	reach.OtherDevice:           DifferentHost,
	reach.TagMatchingMismatch:   CapabilityMismatch,
	reach.DCVersionMismatch:     CapabilityMismatch,
	reach.OtherAdapter:          CapabilityMismatch,
	reach.InvalidFlags:          MalformedAddress,
	reach.PKeyMismatch:          PKeyMismatch,
	reach.PKeyBothLimited:       PKeyBothLimited,
	reach.LinkLayerMismatch:     LinkLayerMismatch,
	reach.SubnetMismatch:        SubnetMismatch,
	reach.FLIDDisabled:          SubnetMismatch,
	reach.RoCEVersionMismatch:   RoCEVersionMismatch,
	reach.AddressFamilyMismatch: AddressFamilyMismatch,
	reach.IPSubnetMismatch:      IPSubnetMismatch,
	reach.NoNetdev:              NoUsableGID,
	reach.NoRoute:               NoRoute,
	reach.BetterRouteElsewhere:  NoRoute,
	reach.DefaultRouteIgnored:   NoRoute,
	reach.LoopbackMismatch:      DifferentHost,
	reach.LoopbackUnrouted:      NoRoute,
	reach.DifferentHost:         DifferentHost,
	reach.NamespaceMismatch:     NamespaceMismatch,
	reach.PIDNamespaceMismatch:  NamespaceMismatch,
	reach.NamespaceFormat:       NamespaceMismatch,
	reach.OtherIface:            TransportNotAvailable,
	reach.SameProcess:           TransportNotAvailable,
	reach.NeverConnects:         TransportNotAvailable,
	reach.Refused:               TransportNotAvailable,
}

// CodeOf returns the code under which one of UCX's reasons is reported. It is empty for [reach.OK].
func CodeOf(reason reach.Reason) Code { return reasonCodes[reason] }
