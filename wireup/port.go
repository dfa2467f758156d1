package wireup

import (
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/ports"
)

// A Port is an RDMA port as every part of reachwire reads it, with the gaps in its facts filled from the host's
// other facts. It has Name (mlx5_0:1), Adapter, Facts, Active, LinkLayer, MTU, GIDs, PKeys and Doubts.
type Port = ports.Port

// A Doubt is a set of things about a port or resource that the facts do not show.
type Doubt = ports.Doubt

// With the first four, verdicts become unknown. The others are assumptions.
const (
	DoubtActive    = ports.DoubtActive
	DoubtLinkLayer = ports.DoubtLinkLayer
	DoubtAddress   = ports.DoubtAddress
	DoubtPartition = ports.DoubtPartition

	AssumedPKey   = ports.AssumedPKey
	AssumedPrefix = ports.AssumedPrefix
	AssumedGIDs   = ports.AssumedGIDs
	AssumedMTU    = ports.AssumedMTU
	AssumedLID    = ports.AssumedLID
)

// UnknownGIDIndex is the index of a GID that was derived from an IP address.
const UnknownGIDIndex = ports.UnknownGIDIndex

// Ports returns a host's RDMA ports, whatever their state and whatever UCX would make of them.
func Ports(h *host.Host) []*Port { return ports.Of(h) }
