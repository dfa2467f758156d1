// Package gke tells whether the GPU networks of a GKE cluster are usable: every
// GPU NIC is in its PCI slot, every Network is Ready and bound to a sound
// GKENetworkParamSet, and the workload names networks that the cluster has.
//
// Gather a [Cluster] and a [Runtime], then call [Check], which does no I/O.
package gke

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/words"
)

// A Part is one of the three checks.
type Part string

// The checks.
const (
	Slots    Part = "slots"
	Networks Part = "networks"
	Names    Part = "names"
)

// Options adjust [Check]. The zero value runs all checks with the built-in shapes.
type Options struct {
	// Only limits the run to some checks.
	Only []Part
	// Expect names a shape that the cluster must be able to serve. It forbids skipping.
	Expect string
	Shapes Shapes
}

func (o Options) runs(part Part) bool { return len(o.Only) == 0 || slices.Contains(o.Only, part) }

func (o Options) shapes() Shapes {
	if o.Shapes == nil {
		return DefaultShapes()
	}
	return o.Shapes
}

// Validate returns the error that [Check] would, so that it can be had before a cluster is asked.
func (o Options) Validate(runtime *Runtime) error {
	if unknown := without(o.Only, []Part{Slots, Networks, Names}); len(unknown) > 0 {
		return fmt.Errorf("there is no check %q; choose from slots, networks and names", unknown[0])
	}
	for _, shape := range o.Shapes {
		if err := shape.validate(); err != nil {
			return fmt.Errorf("shape %s: %w", shape.Name, err)
		}
	}
	if known := o.shapes().names(); o.Expect != "" && !slices.Contains(known, o.Expect) {
		return fmt.Errorf("there is no shape %q; choose from %s, or describe it with --shapes", o.Expect, list(known))
	}
	if slices.Contains(o.Only, Names) && (runtime == nil || len(runtime.files) == 0) {
		return errors.New("the check of names needs a workload; give its manifest with --runtime")
	}
	return nil
}

// Check judges a cluster and, unless runtime is nil, a workload. An error means that the options are wrong.
func Check(cluster *Cluster, runtime *Runtime, options Options) (Report, error) {
	if err := options.Validate(runtime); err != nil {
		return Report{}, err
	}
	if refusal := cluster.nodesRefused; refusal != nil && (options.runs(Slots) || options.runs(Networks)) {
		return (&BlockedError{refusal.Server, refusal}).Report(), nil
	}
	if runtime == nil {
		runtime = &Runtime{}
	}
	s := newSurvey(cluster, runtime, options)
	if len(s.groups) == 0 && len(s.demands)+len(runtime.badDefaults) == 0 && s.expected == nil && cluster.nodesRefused == nil {
		return s.skip(), nil
	}
	if options.runs(Slots) {
		s.checkSlots()
	}
	if options.runs(Names) {
		s.checkNames()
	}
	if options.runs(Networks) {
		s.checkNetworks()
	}
	s.addEvidence()
	s.stateLimits()
	s.conclude()
	return s.report, nil
}

func (s *survey) skip() Report {
	message := fmt.Sprintf("No node has a machine shape with GPU networks (%s), and no workload names an extra network.", list(s.shapes.names()))
	for _, stranger := range s.strangers {
		message += fmt.Sprintf(" Unverified: %s. %s", some(stranger.nodes, messageNodes), stranger.reason)
	}
	if s.runtime.usesDRA {
		message += " " + draRemark
	}
	s.report.Status, s.report.Summary = Skipped, "nothing here calls for GPU networks"
	s.report.add(fabric.Info, fabric.NotApplicable, "cluster", message, "If the cluster should have GPU networks, say so with --expect SHAPE.")
	return s.report
}

func (s *survey) addEvidence() {
	var referenced []string
	for _, d := range s.demands {
		referenced = append(referenced, d.names...)
	}
	s.report.Referenced = sortedSet(referenced)
	seen := map[string]bool{}
	for _, g := range s.groups {
		listed := NodeGroup{Pool: g.machine.Pool, Shape: g.shape.Name, Verified: g.verified, Nodes: g.nodes, NICs: []NIC{}}
		for _, n := range g.nics {
			listed.NICs = append(listed.NICs, NIC{n.slot, n.network})
		}
		for _, name := range s.observed(g) {
			if !seen[name] {
				seen[name], s.report.Observed = true, append(s.report.Observed, name)
			}
		}
		s.report.Groups = append(s.report.Groups, listed)
		s.report.GPUNodes += len(g.nodes)
		if g.verified {
			s.report.NodesVerified += len(g.nodes)
		}
	}
}

// stateLimits lists what a pass does not show.
func (s *survey) stateLimits() {
	for _, part := range []Part{Slots, Networks, Names} {
		if !s.options.runs(part) {
			s.report.limit("%s (left out by --check)", part)
		}
	}
	if len(s.demands) == 0 {
		// Both kinds are Device networks in NetDevice mode, and names prove nothing.
		s.report.limit("the workload's network names, and a gVNIC network standing in for a GPU network (both need --runtime)")
	}
	s.report.limit("firewall rules, MTU, the NCCL plugin and real bandwidth")
}

func (s *survey) conclude() {
	r := &s.report
	fabric.SortBySeverity(r.Findings)
	faults := len(group.Where(r.Findings, func(f fabric.Finding) bool { return f.Severity == fabric.Error }))
	tally := words.Count(r.NetworksVerified, "network")
	if s.options.runs(Slots) {
		tally = fmt.Sprintf("%d of %s and %s", r.NodesVerified, words.Count(r.GPUNodes, "GPU node"), tally)
	}
	switch {
	case r.has(fabric.GKEBlocked):
		r.Status, r.Summary = Blocked, "a node's annotation is malformed"
	case faults > 0:
		r.Status, r.Summary = Unusable, fmt.Sprintf("%s; %s verified", words.Count(faults, "fault"), tally)
	case s.options.runs(Slots) && r.NodesVerified == 0 && s.hasFabricNodes():
		r.Status, r.Summary = Blocked, "no GPU node could be verified"
		r.add(fabric.Error, fabric.GKEBlocked, "cluster", "There are GPU nodes, but the NICs of none of them could be verified.", "Supply what the other findings ask for, and run the check again.")
		fabric.SortBySeverity(r.Findings)
	default:
		r.Status, r.Summary = Usable, tally+" verified"
		if !s.options.runs(Slots) && !s.options.runs(Networks) {
			r.Summary = words.Count(len(r.Referenced), "network name") + " verified"
		}
		if r.has(fabric.GKEUnverified) {
			r.Summary += ", with gaps"
		}
	}
}

func (s *survey) hasFabricNodes() bool {
	return len(s.groups) > 0 || slices.ContainsFunc(s.strangers, func(x *strangers) bool { return x.hasNetworks })
}
