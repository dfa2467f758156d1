package ports

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
)

// GPUsOn returns the GPUs that share a PCI switch with a port.
func (h *Host) GPUsOn(port *Port) (gpus []*host.GPU) {
	own := rootPortOf(port.Adapter.PCI)
	for i := range h.GPUs {
		gpu := &h.GPUs[i]
		near, shown := gpu.Proximity[port.Adapter.Name]
		if near == host.OneBridge || near == host.SomeBridges || (!shown && own != "" && own == rootPortOf(gpu.PCI)) {
			gpus = append(gpus, gpu)
		}
	}
	return gpus
}

// rootPortOf returns the start of a function's path, if a switch lies between it and the root port.
func rootPortOf(pci host.PCI) string {
	const root, rootPort, downstream = 0, 1, 3
	if steps := strings.Split(pci.Path.Or(""), "/"); len(steps) > downstream {
		return steps[root] + "/" + steps[rootPort]
	}
	return ""
}

// assignByGPUs takes the kind of adapter that most GPUs have on their PCI switch for the
// compute ports, whatever their state. It reports whether the host is built that way.
func (h *Host) assignByGPUs(open []*Port) bool {
	gpusOn := map[*Port][]*host.GPU{}
	near := group.Where(open, func(p *Port) bool {
		gpusOn[p] = h.GPUsOn(p)
		return gpusOn[p] != nil
	})
	served := func(ports []*Port) int {
		return len(group.Distinct(slices.Concat(group.Map(ports, func(p *Port) []*host.GPU { return gpusOn[p] })...)))
	}
	// The rate decides only between kinds that serve equally many GPUs.
	const aboveAnyRate = 1e6
	kind := largest(near, modelOf, func(alike []*Port) float64 { return float64(served(alike))*aboveAnyRate + topRate(alike) })
	switches := group.By(kind, func(p *Port) *host.GPU { return gpusOn[p][0] })
	slowBesideOthers := !slices.ContainsFunc(kind, func(p *Port) bool { return !p.Active }) && topRate(kind) > 0 && 2*topRate(kind) <= topRate(open)
	if len(switches) < 2 || 2*served(kind) <= len(h.GPUs) || slowBesideOthers {
		return false
	}
	// A switch with more of them than the others also has a storage or management card.
	usual := len(slices.MinFunc(switches, func(x, y []*Port) int { return len(x) - len(y) }))
	if commonest := slices.MaxFunc(group.By(switches, func(s []*Port) int { return len(s) }), func(x, y [][]*Port) int { return len(x) - len(y) }); 2*len(commonest) > len(switches) {
		usual = len(commonest[0])
	}
	fabric := largest(kind, (*Port).Fabric, func(alike []*Port) float64 { return float64(len(alike)) })[0].Fabric()
	for _, own := range switches {
		slices.SortStableFunc(own, func(x, y *Port) int {
			return cmp.Or(before(!h.hasDefaultRoute(x), !h.hasDefaultRoute(y)), before(x.Fabric() == fabric, y.Fabric() == fabric),
				before(x.Active || h.wasSetUp(x), y.Active || h.wasSetUp(y)), cmp.Compare(topRate([]*Port{y}), topRate([]*Port{x})))
		})
		// Of a dual-port card on each switch, one port may be spare.
		inUse := len(group.Where(own, func(p *Port) bool { return p.Active || h.wasSetUp(p) }))
		for i, port := range own[:min(usual, len(own))] {
			if i < inUse || inUse == 0 || !slices.ContainsFunc(own[:inUse], port.sharesCardWith) {
				h.assign(Purpose{Compute, Shown, "it shares a PCI switch with a GPU"}, port)
			}
		}
	}
	return true
}

// before orders true before false.
func before(x, y bool) int {
	switch {
	case x == y:
		return 0
	case x:
		return -1
	}
	return 1
}

// sharesCardWith reports whether two ports are known to be on one card.
func (p *Port) sharesCardWith(other *Port) bool {
	slot := func(p *Port) string {
		address, _, _ := strings.Cut(p.Adapter.PCI.Address.Or(""), ".")
		return address
	}
	if slot(p) != "" && slot(other) != "" {
		return slot(p) == slot(other)
	}
	image := p.Adapter.SysImageGUID.Or(0)
	return p.Adapter == other.Adapter || (image != 0 && other.Adapter.SysImageGUID.Is(image))
}
