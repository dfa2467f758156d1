package wireup

import (
	"net/netip"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/reach"
)

// routesOf returns UCX's view of a host's routes.
func routesOf(h *host.Host) *reach.Routes {
	v4, known4 := ports.KnownRoutes(h, netip.IPv4Unspecified())
	v6, known6 := ports.KnownRoutes(h, netip.IPv6Unspecified())
	seen := make([]reach.Route, 0, len(v4)+len(v6))
	for _, routes := range [][]host.Route{v4, v6} {
		for _, route := range routes {
			seen = append(seen, reach.Route{Dst: route.Dst, Netdev: route.Dev, Local: route.Type == host.RouteLocal})
		}
	}
	return reach.NewRoutes(seen, reach.Gaps{IPv4: known4 == ports.SomeRoutes, IPv6: known6 == ports.SomeRoutes})
}
