package gke

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
)

// A survey is what the three checks share: it knows every fault of every kind,
// whichever checks run, so that none reports the effect of another's cause.
type survey struct {
	*Cluster
	runtime  *Runtime
	options  Options
	shapes   Shapes
	expected *Shape

	// devices are the Device networks, in natural order.
	devices []string
	// faults are the Networks that are unusable on any shape.
	faults map[string]fault
	// onNodes are the networks that some GPU node offers.
	onNodes   map[string]bool
	groups    []*nodeGroup
	strangers []*strangers
	demands   []*demand

	report Report
}

// A nodeGroup is the GPU nodes that are built alike, and so are judged once.
type nodeGroup struct {
	node
	nodes []string
	shape *Shape
	// demands are those of the pods that would run here.
	demands []*demand
	seating
	verified bool
}

// strangers are GPU nodes that cannot be judged, for one reason.
type strangers struct {
	nodes       []string
	reason, fix string
	hasNetworks bool
}

const draRemark = "NICs that are claimed through DRA (" + draDeviceClass + "), as on A4X Max and with managed RDMA, are out of scope."

func newSurvey(cluster *Cluster, runtime *Runtime, options Options) *survey {
	s := &survey{
		Cluster: cluster, runtime: runtime, options: options, shapes: options.shapes(),
		faults: map[string]fault{}, onNodes: map[string]bool{}, report: newReport(),
	}
	s.expected = s.shapes.of(machine{InstanceType: options.Expect})
	for _, name := range slices.SortedFunc(maps.Keys(s.networks), hostlist.Compare) {
		if s.isDevice(name) {
			s.devices = append(s.devices, name)
		}
		if f, faulty := s.faultOf(name, nil); faulty {
			s.faults[name] = f
		}
	}
	s.groupNodes()
	for _, p := range runtime.pods {
		s.demands = append(s.demands, s.newDemand(p))
	}
	for _, g := range s.groups {
		g.seating = s.seat(g)
	}
	return s
}

func (s *survey) groupNodes() {
	alike := map[string]*nodeGroup{}
	for _, name := range slices.SortedFunc(maps.Keys(s.nodes), hostlist.Compare) {
		n := s.nodes[name]
		shape := s.shapes.of(n.machine)
		hasRDMA := slices.ContainsFunc(n.attached, func(network string) bool { return s.modeOf(network) == RDMA })
		// Other nodes may have a Device network or two, but hardly as many as a GPU shape.
		hasFabric := shape == nil && slices.ContainsFunc(s.shapes, func(known Shape) bool { return len(group.Where(n.attached, s.isDevice)) >= known.NICs })
		switch {
		case shape == nil && strings.HasPrefix(n.machine.InstanceType, "a4x-maxgpu"),
			shape != nil && shape.Mode == RDMA && n.usesDRA && !hasRDMA:
			s.addStranger(name, false, draRemark, "Check these nodes' ResourceSlices instead.")
		case shape == nil && (n.machine.Accelerator != "" || hasFabric):
			reason := fmt.Sprintf("The machine shape %q is not in the table.", cmp.Or(n.machine.InstanceType, n.machine.Accelerator))
			s.addStranger(name, hasFabric, reason, "If it has GPU NICs, describe it in a file for --shapes.")
		case shape != nil:
			key := n.fingerprint()
			if alike[key] == nil {
				alike[key] = &nodeGroup{node: n, shape: shape}
				s.groups = append(s.groups, alike[key])
			}
			alike[key].nodes = append(alike[key].nodes, name)
			for _, network := range n.attached {
				s.onNodes[network] = true
			}
		}
	}
}

func (n node) fingerprint() string {
	return fmt.Sprintf("%q %q %q %q %t %q %q", n.machine, n.nics, n.attached, n.down, n.hasNorth, n.gap, n.malformed)
}

func (s *survey) addStranger(name string, hasNetworks bool, reason, fix string) {
	i := slices.IndexFunc(s.strangers, func(x *strangers) bool { return x.reason == reason })
	if i < 0 {
		i, s.strangers = len(s.strangers), append(s.strangers, &strangers{reason: reason, fix: fix})
	}
	s.strangers[i].nodes = append(s.strangers[i].nodes, name)
	s.strangers[i].hasNetworks = s.strangers[i].hasNetworks || hasNetworks
}

func (s *survey) exists(name string) bool {
	_, ok := s.networks[name]
	return ok
}

func (s *survey) isDevice(name string) bool {
	return s.networks[name].Spec.Type == deviceType && !isDefault(name)
}

func (s *survey) isFaulty(name string) bool {
	_, faulty := s.faults[name]
	return faulty
}

// modeOf returns a Network's mode, or "" if its binding leads to none.
func (s *survey) modeOf(name string) DeviceMode {
	if ref := s.networks[name].Spec.ParametersRef; ref != nil && s.isDevice(name) {
		return s.paramSets[ref.Name].Spec.DeviceMode
	}
	return ""
}

// isOrdinary reports whether a network is in good order, and not of the type Device.
func (s *survey) isOrdinary(name string) bool {
	return s.exists(name) && !s.isDevice(name) && !s.isFaulty(name)
}

func (s *survey) hasOtherMode(name string, shape *Shape) bool {
	return s.modeOf(name) != "" && s.modeOf(name) != shape.Mode
}

// couldServe reports whether nothing known rules a network out as a GPU network of the shape.
func (s *survey) couldServe(name string, shape *Shape) bool {
	return !s.isOrdinary(name) && !s.hasOtherMode(name, shape)
}

// servers picks the GPU networks from those of a node or a pod. A network in
// another mode is the extra gVNIC that RoCE shapes have, unless a GPU NIC would
// then be short: in that case it is a GPU network whose mode is wrong.
func servers[T any](s *survey, shape *Shape, members []T, describe func(T) (network string, spare bool)) []T {
	short := shape.NICs - len(group.Where(members, func(member T) bool {
		network, _ := describe(member)
		return s.couldServe(network, shape)
	}))
	return group.Where(members, func(member T) bool {
		network, spare := describe(member)
		return s.couldServe(network, shape) || (short > 0 && !spare && s.hasOtherMode(network, shape))
	})
}

// observed returns the Device networks on a group's GPU NICs, and any pushed off them.
func (s *survey) observed(g *nodeGroup) []string {
	if g.gap != "" {
		return group.Where(g.attached, func(name string) bool { return s.isDevice(name) && s.couldServe(name, g.shape) })
	}
	return group.Where(networksOf(slices.Concat(g.seated, g.outside)), s.isDevice)
}

// unoffered returns the Device networks that no GPU node offers, and that could serve the shape.
func (s *survey) unoffered(shape *Shape) []string {
	return group.Where(s.devices, func(name string) bool { return !s.onNodes[name] && s.couldServe(name, shape) })
}

func networksOf(nics []nic) []string {
	var names []string
	for _, n := range nics {
		if n.network != "" {
			names = append(names, n.network)
		}
	}
	return names
}
