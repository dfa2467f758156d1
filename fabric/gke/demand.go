package gke

import (
	"cmp"
	"slices"

	"github.com/reachwire/reachwire/internal/group"
)

// A demand is a pod's networks, set against the cluster.
type demand struct {
	*pod
	// names are the networks other than the default one, once each.
	names []string
	// shape is that of the nodes that the pod is meant for, or nil if nothing tells.
	shape *Shape
	// groups are those nodes, with the best match first.
	groups []*nodeGroup
	// gpu are the entries for GPU NICs, and gpuNames their networks.
	gpu      []podInterface
	gpuNames []string

	missing, namedTwice, interfacesTwice []string
	// opaque are the entries that name a NetworkInterface, whose network we do not see.
	opaque []string
}

func (d *demand) isShort() bool { return d.shape != nil && len(d.gpu) < d.shape.NICs }

func (d *demand) isMismatched() bool {
	return len(d.missing)+len(d.namedTwice)+len(d.interfacesTwice) > 0 || d.isShort()
}

// isSound reports whether the pod can be believed about which networks are the GPU networks.
func (d *demand) isSound() bool { return !d.isMismatched() && len(d.opaque) == 0 }

func (s *survey) newDemand(p *pod) *demand {
	d := &demand{pod: p}
	var interfaceNames []string
	for _, entry := range p.interfaces {
		interfaceNames = append(interfaceNames, entry.Name)
		if entry.Object != "" {
			d.opaque = append(d.opaque, entry.Object)
		} else if !isDefault(entry.Network) {
			d.names = append(d.names, entry.Network)
		}
	}
	d.namedTwice, d.interfacesTwice = repeated(d.names), repeated(interfaceNames)
	d.names = sortedSet(d.names)
	d.missing = group.Where(d.names, func(name string) bool { return !s.exists(name) })
	s.aim(d)
	if d.shape != nil {
		d.gpu = s.gpuInterfaces(p, d.shape)
	}
	for _, entry := range d.gpu {
		d.gpuNames = append(d.gpuNames, entry.Network)
	}
	for _, g := range d.groups {
		g.demands = append(g.demands, d)
	}
	return d
}

func (s *survey) gpuInterfaces(p *pod, shape *Shape) []podInterface {
	// On a spare interface, only the mode can show that a network is for a GPU NIC.
	entries := group.Where(p.extras(), func(entry podInterface) bool {
		return !shape.isSpare(entry.Name) || s.modeOf(entry.Network) == shape.Mode || len(p.extras()) == shape.NICs
	})
	return servers(s, shape, entries, func(entry podInterface) (string, bool) { return entry.Network, shape.isSpare(entry.Name) })
}

// A match says how well a pod suits a group of nodes.
type match struct {
	*nodeGroup
	shared, misfit int
}

// aim finds the nodes that a pod is meant for. In a cluster with pools of several
// kinds, a workload is written for one, and says nothing about the others.
func (s *survey) aim(d *demand) {
	matches := s.rank(d)
	d.shape = s.shapes.of(d.selector)
	if d.shape == nil && len(matches) > 0 {
		best := matches[0]
		// Sound networks, of another number or mode, that no node has: the pod's own pool is scaled to zero.
		elsewhere := best.shared == 0 && best.misfit > 0 && len(best.attached) > 0 && len(d.missing) == 0 && s.fitsSomeShape(d.pod)
		if !elsewhere && (s.expected == nil || (best.shared >= best.shape.NICs && len(s.gpuInterfaces(d.pod, s.expected)) != s.expected.NICs)) {
			d.shape = best.shape
		}
	}
	d.shape = cmp.Or(d.shape, s.expected)
	matches = group.Where(matches, func(m match) bool { return m.shape == d.shape })
	for _, m := range matches {
		// A pool with none of the pod's networks is another fabric, if some pool has them.
		if m.shared > 0 || matches[0].shared == 0 || len(m.attached) == 0 {
			d.groups = append(d.groups, m.nodeGroup)
		}
	}
}

func (s *survey) fitsSomeShape(p *pod) bool {
	return slices.ContainsFunc(s.shapes, func(shape Shape) bool { return s.misfit(p, &shape) == 0 })
}

// misfit counts the ways in which a pod's interfaces differ from those usual on a shape.
func (s *survey) misfit(p *pod, shape *Shape) int {
	usual := group.Where(p.extras(), func(entry podInterface) bool { return !shape.isSpare(entry.Name) && !s.isOrdinary(entry.Network) })
	otherMode := group.Where(usual, func(entry podInterface) bool { return s.hasOtherMode(entry.Network, shape) })
	return max(len(usual)-shape.NICs, shape.NICs-len(usual)) + len(otherMode)
}

// rank returns the groups that the pod's nodeSelector admits, best first.
func (s *survey) rank(d *demand) []match {
	admits := func(want, have string) bool { return want == "" || have == "" || want == have }
	var matches []match
	for _, g := range s.groups {
		if admits(d.selector.Pool, g.machine.Pool) && admits(d.selector.InstanceType, g.machine.InstanceType) && admits(d.selector.Accelerator, g.machine.Accelerator) {
			shared := group.Where(g.attached, func(name string) bool { return slices.Contains(d.names, name) && s.couldServe(name, g.shape) })
			matches = append(matches, match{g, len(shared), s.misfit(d.pod, g.shape)})
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Or(b.shared-a.shared, a.misfit-b.misfit) })
	return matches
}
