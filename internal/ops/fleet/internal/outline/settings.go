package outline

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// SelectsByMarks reports whether a worker's settings look at what its shape leaves
// out. Then each host of that shape has to be opened and given to [Settled].
func SelectsByMarks(w *wireup.Worker, renamed bool) bool {
	for name, value := range w.Env {
		has := func(part string) bool { return strings.Contains(strings.ToUpper(name), part) }
		if has("SUBNET") || (has("DEVICES") && renamed) || (has("REACHABILITY_MODE") && strings.EqualFold(value, "local_subnet")) {
			return true
		}
	}
	return ordersByIdentity(w) || slices.ContainsFunc(w.Resources, func(r *wireup.Resource) bool { return r.IB.Mode == reach.ModeLocalSubnet })
}

// ordersByIdentity reports whether ties between lanes go by which worker has the lower id.
func ordersByIdentity(w *wireup.Worker) bool {
	value, set := w.Env["UCX_CONNECT_ALL_TO_ALL"]
	return set && !slices.Contains([]string{"n", "no", "off", "0"}, strings.ToLower(value))
}

// Settled returns what the settings make of one host: more of its shape, and more claims.
func Settled(w *wireup.Worker) (shape []byte, claims []Mark) {
	if ordersByIdentity(w) {
		shape = fmt.Append(shape, w.UUID, ";")
	}
	shape = fmt.Append(shape, len(w.UnknownDevices), ";")
	for _, skip := range w.Skipped {
		shape = fmt.Append(shape, skip.Device, skip.Cause, ";")
	}
	for _, r := range w.Resources {
		device := r.Device
		if r.Transport == reach.TCP {
			device = fmt.Sprint(slices.IndexFunc(w.Host.Netdevs, func(n host.Netdev) bool { return n.Name == r.Device }))
		}
		shape = append(append(shape, device...), 0, byte(r.Transport), byte(r.Doubts), byte(r.Doubts>>8), byte(r.GIDIndex), byte(r.GIDIndex>>8))
		if subnet := netip.PrefixFrom(r.IP, r.IB.PrefixBits); r.IB.Mode == reach.ModeLocalSubnet && subnet.IsValid() {
			claims = append(claims, rangeMark(subnet, uint64(r.Index)|1<<62))
		}
	}
	return shape, merged(claims)
}
