package gke

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
)

const enableMultiNetworking = "The cluster needs multi-networking (--enable-multi-networking, Dataplane V2) and one Network and GKENetworkParamSet per GPU NIC."

// A fault is the root cause that makes one Network unusable.
type fault struct {
	code         fabric.Code
	message, fix string
}

// faultOf tests the binding before readiness, since a broken binding also makes
// a Network unready. The shape, if not nil, is one whose GPU NIC the Network serves.
func (s *survey) faultOf(name string, shape *Shape) (fault, bool) {
	if message, fix := s.bindingFault(name, shape); message != "" {
		return fault{fabric.ParamSetBindingBroken, message, fix}, true
	}
	describe := "\n  kubectl describe network " + shellWord(name, "NAME")
	switch ready := s.networks[name].Status.Conditions.named("Ready"); {
	case s.networks[name].deleting:
		return fault{fabric.NetworkNotReady, fmt.Sprintf("Network %s is being deleted.", name), "Create it again once it is gone. See what holds it:" + describe}, true
	case ready.Status != "True":
		return fault{fabric.NetworkNotReady, fmt.Sprintf("Network %s is not ready: %s.", name, ready), "Fix the reason, or wait if the Network is new:" + describe}, true
	}
	return fault{}, false
}

// bindingFault follows parametersRef itself: the Network's ParamsReady may be a stale True.
func (s *survey) bindingFault(name string, shape *Shape) (message, fix string) {
	n := s.networks[name]
	ref := n.Spec.ParametersRef
	correctRef := fmt.Sprintf("Set spec.parametersRef of Network %s to group %s, kind %s and the name of its parameter set.", name, apiGroup, paramSetKind)
	switch {
	case ref == nil && n.Spec.Type == "L2":
		return "", ""
	case ref == nil:
		return fmt.Sprintf("Network %s has no parametersRef.", name), correctRef
	case ref.Group != apiGroup || !strings.EqualFold(ref.Kind, paramSetKind):
		return fmt.Sprintf("The parametersRef of Network %s has group %q and kind %q.", name, ref.Group, ref.Kind), correctRef
	}
	set, found := s.paramSets[ref.Name]
	bound := fmt.Sprintf("Network %s refers to %s %s", name, paramSetKind, ref.Name)
	fix = fmt.Sprintf("Create or correct %s %s (vpc, vpcSubnet, deviceMode), or correct the Network's parametersRef.", paramSetKind, ref.Name)
	ready, paramsReady := set.Status.Conditions.named("Ready"), n.Status.Conditions.named("ParamsReady")
	switch mode := set.Spec.DeviceMode; {
	case !found:
		return bound + ", which does not exist.", fix
	case set.deleting:
		return bound + ", which is being deleted.", fix
	case ready.Status != "True":
		return fmt.Sprintf("%s, which is not ready: %s.", bound, ready), fix
	case mode == "" && s.isDevice(name):
		return bound + ", which has no deviceMode.", fix
	case shape != nil && s.hasOtherMode(name, shape):
		return fmt.Sprintf("%s, whose deviceMode is %s; %s on %s needs %s.", bound, mode, shape.Transport, shape.Name, shape.Mode), fix
	case paramsReady.Status == "False":
		return fmt.Sprintf("%s, but the Network's %s.", bound, paramsReady), fix
	}
	return "", ""
}

func (s *survey) checkNetworks() {
	scope := s.scope()
	for _, name := range slices.SortedFunc(maps.Keys(scope), hostlist.Compare) {
		if f, faulty := s.faultOf(name, scope[name]); faulty {
			s.report.add(fabric.Error, f.code, name, f.message, f.fix)
		} else {
			s.report.NetworksVerified++
		}
	}
	if message := s.shortage(scope); message != "" {
		s.report.add(fabric.Error, fabric.NetworksMissing, "cluster", message+s.whyNoNetworks(), enableMultiNetworking)
	}
}

// scope returns the Networks to examine, each with a shape for which its mode is wrong, or nil.
func (s *survey) scope() map[string]*Shape {
	scope := map[string]*Shape{}
	include := func(names []string, shape *Shape) {
		for _, name := range group.Where(names, s.exists) {
			if shape != nil && s.hasOtherMode(name, shape) {
				scope[name] = shape
			} else if scope[name] == nil {
				scope[name] = nil
			}
		}
	}
	if len(s.demands) == 0 || len(s.groups) == 0 {
		include(s.devices, nil)
	}
	for _, d := range s.demands {
		include(d.names, nil)
		include(d.gpuNames, d.shape)
	}
	widened := map[*Shape]bool{}
	for _, g := range s.groups {
		include(s.observed(g), nil)
		include(networksOf(g.gpuNICs()), g.shape)
		// An unready Network is on no node, so an unexplained NIC puts all such under suspicion.
		if g.wanted == nil && (len(g.unnamed()) > 0 || len(g.attached) == 0) && !widened[g.shape] {
			widened[g.shape] = true
			include(s.unoffered(g.shape), nil)
		}
	}
	if e := s.expected; e != nil && !slices.ContainsFunc(s.groups, func(g *nodeGroup) bool { return g.shape == e }) {
		include(s.unoffered(e), nil)
		// Where a shape has no spare interface, no Device network of its cluster has another mode on purpose.
		if e.FirstInterface == 1 && len(s.candidates(e)) < e.NICs {
			include(group.Where(s.devices, func(name string) bool { return !s.onNodes[name] }), e)
		}
	}
	return scope
}

func (s *survey) candidates(shape *Shape) []string {
	return group.Where(s.devices, func(name string) bool { return s.couldServe(name, shape) })
}

// uncovered counts a group's GPU NICs for which the cluster cannot have a Network.
func (s *survey) uncovered(g *nodeGroup) int {
	own := without(g.seated, g.intruders)
	gone := len(group.Where(networksOf(own), func(name string) bool { return !s.exists(name) }))
	if len(g.unnamed()) == 0 {
		return gone
	}
	elsewhere := group.Where(s.devices, func(name string) bool {
		return !slices.Contains(g.attached, name) && (s.couldServe(name, g.shape) || !s.onNodes[name] && g.shape.FirstInterface == 1)
	})
	return gone + max(len(g.unnamed())-len(elsewhere), 0)
}

// shortage says why there are too few Networks, unless the check of names has said so already.
func (s *survey) shortage(scope map[string]*Shape) string {
	reported := func(d *demand) bool { return s.options.runs(Names) && len(d.missing) > 0 }
	var shapes []*Shape
	for _, g := range group.Where(s.groups, func(g *nodeGroup) bool { return !slices.ContainsFunc(g.demands, reported) }) {
		if n := s.uncovered(g); n > 0 {
			return fmt.Sprintf("%d of the %d GPU NICs of node %s (%s) have no Network.", n, g.shape.NICs, g.nodes[0], g.shape.Name)
		}
		if !g.hasNICs() && !slices.Contains(shapes, g.shape) {
			shapes = append(shapes, g.shape)
		}
	}
	if s.expected != nil && !slices.ContainsFunc(s.demands, func(d *demand) bool { return d.shape == s.expected && reported(d) }) {
		shapes = append(shapes, s.expected)
	}
	for _, shape := range shapes {
		have := group.Where(s.devices, func(name string) bool { return s.couldServe(name, shape) || scope[name] != nil })
		if len(have) < shape.NICs {
			return fmt.Sprintf("%s needs %d Device networks in %s mode, and the cluster has %d (%s).", shape.Name, shape.NICs, shape.Mode, len(have), list(have))
		}
	}
	return ""
}

func (s *survey) whyNoNetworks() string {
	switch {
	case s.noCRD:
		return " The cluster does not have the Network CRD."
	case len(s.networks) == 0:
		return " There is no Network object at all; a dump must come from '" + dumpCommand + "'."
	}
	return ""
}
