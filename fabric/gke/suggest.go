package gke

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
)

// correct returns the interfaces that the pod should have, or nil if the cluster does not tell.
func (s *survey) correct(d *demand) []podInterface {
	shape := d.shape
	if shape == nil {
		shape = s.likelyShape(d)
	}
	networks, spares := s.fromNodes(d)
	if networks == nil {
		networks = s.fromNames(d, shape)
		spares = group.Where(s.devices, func(name string) bool { return s.hasOtherMode(name, shape) })
	}
	if networks == nil {
		return nil
	}
	entries := []podInterface{{Name: "eth0", Network: "default"}}
	if i := slices.IndexFunc(d.interfaces, func(entry podInterface) bool { return isDefault(entry.Network) }); i >= 0 {
		entries[0].Network = d.interfaces[i].Network
	}
	for i, network := range networks {
		entries = append(entries, podInterface{Name: fmt.Sprintf("eth%d", shape.FirstInterface+i), Network: network})
	}
	return s.keepOthers(entries, d, shape, spares)
}

// fromNodes returns the GPU networks, in slot order, and the spare ones of the pod's best nodes.
func (s *survey) fromNodes(d *demand) (networks, spares []string) {
	sound := group.Where(d.groups, func(g *nodeGroup) bool { return !g.isDisplaced() })
	for _, g := range slices.Concat(sound, d.groups) {
		nics := g.gpuNICs()
		if len(nics) < g.shape.NICs {
			continue
		}
		nics = nics[:g.shape.NICs]
		// Unready networks fill the gaps that they left, if they fit them exactly.
		unready := group.Where(s.unoffered(g.shape), s.isFaulty)
		if gaps := len(nics) - len(networksOf(nics)); gaps > 0 && gaps != len(unready) {
			continue
		}
		networks = nil
		for _, n := range nics {
			if n.network == "" {
				n.network, unready = unready[0], unready[1:]
			}
			networks = append(networks, n.network)
		}
		if len(group.Where(networks, s.exists)) == len(networks) && len(repeated(networks)) == 0 {
			return networks, group.Where(networksOf(g.spares), s.exists)
		}
	}
	return nil, nil
}

// fromNames returns the networks in natural order, if the cluster has just as
// many as the shape needs, or one numbered series of that many.
func (s *survey) fromNames(d *demand, shape *Shape) []string {
	candidates := s.candidates(shape)
	if len(d.groups) == 0 && len(s.groups) > 0 {
		candidates = s.unoffered(shape)
	}
	if len(candidates) == shape.NICs {
		return candidates
	}
	series := map[string][]string{}
	for _, name := range candidates {
		stem := strings.TrimRight(name, "0123456789")
		series[stem] = append(series[stem], name)
	}
	var complete [][]string
	for _, names := range series {
		// With no shape to go by, the workload may well name too few.
		if len(names) == shape.NICs || (d.shape == nil && len(series) == 1 && len(names) > shape.NICs) {
			complete = append(complete, names)
		}
	}
	if len(complete) > 1 {
		complete = group.Where(complete, func(names []string) bool { return len(without(d.names, names)) < len(d.names) })
	}
	if len(complete) != 1 || len(complete[0]) > maxNICs {
		return nil
	}
	return complete[0]
}

// likelyShape stands in for an unknown shape, so that a correction can keep the pod's own form.
func (s *survey) likelyShape(d *demand) *Shape {
	shape := &Shape{Mode: NetDevice, FirstInterface: 1}
	roce := &Shape{Mode: RDMA, FirstInterface: 2}
	for _, candidate := range []*Shape{shape, roce} {
		candidate.NICs = len(group.Where(d.extras(), func(entry podInterface) bool {
			return !candidate.isSpare(entry.Name) && !s.isOrdinary(entry.Network)
		}))
	}
	hasRDMA := slices.ContainsFunc(s.devices, func(name string) bool { return s.modeOf(name) == RDMA })
	if hasRDMA && (shape.NICs == roce.NICs || s.fromNames(d, shape) == nil) {
		return roce
	}
	return shape
}

// keepOthers adds the pod's interfaces that are not for GPU NICs.
func (s *survey) keepOthers(entries []podInterface, d *demand, shape *Shape, spares []string) []podInterface {
	for _, entry := range d.extras() {
		spare := shape.isSpare(entry.Name)
		if spare && entry.Object == "" && !s.exists(entry.Network) && len(spares) == 1 {
			entry.Network = spares[0]
		}
		named := func(e podInterface) bool { return e.Network == entry.Network && e.Object == entry.Object }
		taken := func(e podInterface) bool { return e.Name == entry.Name }
		forGPU := entry.Object != "" || s.couldServe(entry.Network, shape)
		if (entry.Object == "" && !s.exists(entry.Network)) || (forGPU && !spare) || slices.ContainsFunc(entries, named) {
			continue
		}
		for n := len(entries); slices.ContainsFunc(entries, taken); n++ {
			entry.Name = fmt.Sprintf("eth%d", n)
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b podInterface) int { return hostlist.Compare(a.Name, b.Name) })
	return entries
}

func defaultAnnotation(name string) string {
	if !hostlist.Safe(name) {
		name = strconv.Quote(name)
	}
	return "  " + defaultInterfaceKey + ": " + name
}

// annotation writes the entries as YAML to paste. Its lines are indented, so they are never wrapped.
func annotation(entries []podInterface) string {
	lines := make([]string, len(entries))
	main := entries[slices.IndexFunc(entries, func(entry podInterface) bool { return isDefault(entry.Network) })]
	for i, entry := range entries {
		encoded, _ := json.Marshal(entry) // Strings always marshal.
		lines[i] = "      " + string(encoded)
	}
	return defaultAnnotation(main.Name) + "\n  " + interfacesKey + ": |\n    [\n" + strings.Join(lines, ",\n") + "\n    ]"
}
