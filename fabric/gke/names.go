package gke

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
)

func (s *survey) checkNames() {
	for _, d := range s.demands {
		subject := some(sortedSet(d.owners), subjectNames)
		if d.isMismatched() {
			message, fix := s.describeMismatch(d)
			s.report.add(fabric.Error, fabric.NetworkNameMismatch, subject, message, fix)
		}
		if len(d.opaque) > 0 {
			s.report.add(fabric.Warning, fabric.GKEUnverified, subject,
				"These entries name a NetworkInterface object, so their networks are unverified: "+list(d.opaque)+".",
				"Look up spec.networkName of each with 'kubectl get networkinterfaces'.")
		}
		if d.shape == nil {
			s.report.limit("the number and mode of the workload's networks, since no node tells its shape (give --expect SHAPE)")
		}
	}
	if s.nodesRefused != nil {
		s.report.add(fabric.Warning, fabric.GKEUnverified, "nodes", "The names were checked without the nodes: "+s.nodesRefused.Error(), s.nodesRefused.Fix())
	}
	s.checkDefaultInterfaces()
	s.checkWiring()
}

func (s *survey) checkDefaultInterfaces() {
	byText := func(a, b badDefault) int { return strings.Compare(a.problem+a.right, b.problem+b.right) }
	for _, bad := range slices.SortedFunc(maps.Keys(s.runtime.badDefaults), byText) {
		owners, message := sortedSet(s.runtime.badDefaults[bad]), bad.problem+" GKE does not start such a pod."
		if len(owners) > 1 {
			message += " This holds for " + some(owners, messageNodes) + "."
		}
		s.report.add(fabric.Error, fabric.NoDefaultInterface, some(owners, subjectNames), message,
			"Set this annotation on the pod template:\n"+defaultAnnotation(bad.right))
	}
}

func (s *survey) checkWiring() {
	files := some(s.runtime.files, subjectNames)
	if owners := sortedSet(s.runtime.misplaced); len(owners) > 0 {
		s.report.add(fabric.Warning, fabric.RuntimeNotWired, some(owners, subjectNames),
			interfacesKey+" is on the object's own metadata, where it has no effect on pods.", "Make sure that the pod template's metadata has it.")
	}
	switch {
	case s.runtime.usesDRA:
		s.report.add(fabric.Info, fabric.GKEUnverified, files, draRemark, "Check the workload's ResourceClaims instead.")
	case len(s.runtime.files) > 0 && len(s.demands) == 0:
		fix := "Set " + interfacesKey + " on the template of the pods that use GPUs"
		if len(s.groups) > 0 {
			if entries := s.correct(&demand{pod: &pod{}, shape: s.groups[0].shape, groups: s.groups}); entries != nil {
				fix += ":\n" + annotation(entries)
			}
		}
		s.report.add(fabric.Warning, fabric.RuntimeNotWired, files, "The workload names no extra network, so its pods are not wired to the GPU fabric.", fix)
	}
}

func (s *survey) describeMismatch(d *demand) (message, fix string) {
	var sentences []string
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	if len(d.missing) > 0 {
		say("The cluster has no Network named %s.", list(d.missing))
	}
	if len(d.namedTwice) > 0 {
		say("Named twice: %s.", list(d.namedTwice))
	}
	if len(d.interfacesTwice) > 0 {
		say("Interface used twice: %s.", list(d.interfacesTwice))
	}
	if d.isShort() {
		say("The workload names %d of %d GPU networks that %s needs.", len(d.gpu), d.shape.NICs, d.shape.Name)
	}
	if owners := sortedSet(d.owners); len(owners) > 1 {
		say("This holds for %s.", some(owners, messageNodes))
	}
	say("Available: %s.", list(s.devices))
	message = strings.Join(sentences, " ") + s.whyNoNetworks()
	switch entries := s.correct(d); {
	case entries != nil:
		return message + " The corrected annotations:\n" + annotation(entries), "Set these annotations on the pod template, or create Networks with the names that the workload uses."
	case len(s.devices) == 0 || (d.shape != nil && len(s.candidates(d.shape)) < d.shape.NICs):
		return message, "Create the Networks that the workload lacks. " + enableMultiNetworking
	default:
		return message, "Nothing shows which of the available networks belong to this workload. Name one for each GPU NIC in " + interfacesKey + ", or create Networks with the names that it uses."
	}
}
