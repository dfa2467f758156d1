package outline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
)

// Settled returns what a stack makes of one host: more of its shape, and more claims. It is for the hosts
// whose stack looks at what their shape leaves out. Unless counted, alike spare functions stand for one.
func Settled(p *stack.Process, spares []uint64, counted bool) (shape []byte, claims []Mark) {
	if p.TellsApart&stack.ByIdentity != 0 {
		shape = fmt.Append(shape, p.Identity, ";")
	}
	shape = fmt.Append(shape, p.HidesRDMA, p.HidesSockets, p.Failure != nil, ";")
	places, spare := placesOf(p.Host, spares)
	for _, skip := range p.Skips {
		if !spare[skip.Port.Index] {
			shape = fmt.Append(shape, places[skip.Port.Index], skip.Depth, skip.Unwanted, ";")
		}
	}
	for _, port := range p.Host.Ports {
		if purpose := p.Host.Purpose(port); !spare[port.Index] {
			shape = fmt.Append(shape, purpose.Role, purpose.Basis, ";")
		}
	}
	var previous string
	for _, i := range p.Ifaces {
		place := fmt.Sprint(slices.IndexFunc(p.Host.Netdevs, func(n host.Netdev) bool { return n.Name == i.Name && i.Port == nil }))
		if i.Port != nil {
			gid := slices.IndexFunc(i.Port.GIDs, func(e host.GIDEntry) bool { return e.Index == i.GIDIndex })
			gpu, _, _ := strings.Cut(i.Name, i.Port.Adapter.Name)
			place = fmt.Sprint(places[i.Port.Index], gid, gpu, p.Host.Purpose(i.Port).Role)
		}
		if record := fmt.Sprint(place, " ", i.Transport, i.Doubts, ";"); counted || record != previous {
			shape, previous = append(shape, record...), record
		}
		if i.Subnet.IsValid() {
			claims = append(claims, rangeMark(i.Subnet, uint64(i.Index)|1<<62))
		}
	}
	return shape, merged(claims)
}

// placesOf numbers a host's ports as its shape does, where alike spare functions have one number.
func placesOf(h *ports.Host, spares []uint64) (places []uint64, isSpare []bool) {
	kinds := map[string]uint64{}
	for i, kind := range spares {
		if kind != 0 {
			kinds[h.Devices[i].Name] = kind
		}
	}
	var others uint64
	for _, port := range h.Ports {
		place, spare := kinds[port.Adapter.Name]
		if !spare {
			place, others = others, others+1
		}
		places, isSpare = append(places, place), append(isSpare, spare)
	}
	return places, isSpare
}
