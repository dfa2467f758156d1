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
func (t *Tracer) Settled(p *stack.Process, counted bool) (shape []byte, claims []Mark) {
	if p.TellsApart&stack.ByIdentity != 0 {
		shape = fmt.Append(shape, p.Identity, ";")
	}
	shape = fmt.Append(shape, p.HidesRDMA, p.HidesSockets, p.Failure != nil, ";")
	places, spare := t.placesOf(p.Host)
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
func (t *Tracer) placesOf(h *ports.Host) (places []uint64, isSpare []bool) {
	spares, _ := t.setAside(h.Host)
	kinds := map[string]uint64{}
	for _, s := range spares {
		kinds[h.Devices[s.device].Name] = Mix(s.kind, uint64(s.after))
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
