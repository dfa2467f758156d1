package ports

import (
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/adapters"
)

// IsMlx4 reports whether an adapter is a ConnectX-3.
func IsMlx4(adapter *host.Device) bool { return adapters.Of(adapter).Family == adapters.Mlx4 }

// IsEFA reports whether an adapter is AWS's Elastic Fabric Adapter.
func IsEFA(adapter *host.Device) bool { return adapters.Of(adapter).Family == adapters.EFA }

// IsIWARP reports whether an adapter carries RDMA over TCP.
func IsIWARP(adapter *host.Device) bool { return adapters.Of(adapter).IWARP }
