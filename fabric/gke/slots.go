package gke

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/words"
)

// A complaint is a finding about nodes, less their names, so that nodes with the same one share it.
type complaint struct {
	severity                  fabric.Severity
	code                      fabric.Code
	pool, shape, message, fix string
}

func (s *survey) checkSlots() {
	var order []complaint
	var otherPools []string
	nodes := map[complaint][]string{}
	for _, g := range s.groups {
		c, failed := s.judge(g)
		if g.verified = !failed && len(g.unnamed()) == 0; failed {
			c.pool, c.shape = g.machine.Pool, g.shape.Name
			if nodes[c] == nil {
				order = append(order, c)
			}
			nodes[c] = append(nodes[c], g.nodes...)
		}
		if len(g.shape.Slots) == 0 {
			s.report.limit("the PCI slots of %s, which are not known (only the number and mode of its NICs)", g.shape.Name)
		}
		if len(s.demands) > 0 && len(g.demands) == 0 {
			otherPools = append(otherPools, cmp.Or(g.machine.Pool, g.shape.Name))
		}
	}
	if len(otherPools) > 0 {
		s.report.limit("the workload against pools that it is not written for (%s)", list(sortedSet(otherPools)))
	}
	for _, c := range order {
		names := sortedSet(nodes[c])
		where := fmt.Sprintf("Pool %s (%s), %s: %s.", cmp.Or(c.pool, "unknown"), c.shape, words.Count(len(names), "node"), some(names, messageNodes))
		s.report.add(c.severity, c.code, some(names, subjectNames), c.message+"\n"+where, c.fix)
	}
	s.reportUnjudged()
}

func (s *survey) reportUnjudged() {
	for _, x := range s.strangers {
		s.report.add(fabric.Info, fabric.GKEUnverified, some(x.nodes, subjectNames), x.reason+" Unverified: "+some(x.nodes, messageNodes)+".", x.fix)
	}
	const fix = "Run the check again when the pool has a node."
	switch {
	case s.expected != nil && !slices.ContainsFunc(s.groups, func(g *nodeGroup) bool { return g.shape == s.expected }):
		s.report.add(fabric.Warning, fabric.GKEUnverified, "slots", "There is no "+s.expected.Name+" node, so its NIC slots are unverified.", fix)
	case slices.ContainsFunc(s.demands, func(d *demand) bool { return len(d.groups) == 0 }):
		s.report.add(fabric.Warning, fabric.GKEUnverified, "slots", "There is no GPU node for this workload, so the NIC slots are unverified.", fix)
	}
}

// judge returns the first thing wrong with a group's nodes.
func (s *survey) judge(g *nodeGroup) (complaint, bool) {
	const wait = "Wait if the node is new. Otherwise look at its annotations with 'kubectl describe node'."
	unverified := func(message string) (complaint, bool) {
		return complaint{severity: fabric.Warning, code: fabric.GKEUnverified, message: message, fix: wait}, true
	}
	absent := s.absentFrom(g)
	switch down := group.Where(g.down, func(name string) bool { return s.isDevice(name) && !s.isFaulty(name) }); {
	case g.malformed != "":
		return complaint{severity: fabric.Error, code: fabric.GKEBlocked, message: "The annotation " + g.malformed + ".", fix: "GKE writes this annotation. Take a fresh dump; if it is malformed there too, recreate the node."}, true
	case g.gap != "":
		return unverified(g.gap + ", so the NIC slots are unverified.")
	case g.isDisplaced():
		return complaint{severity: fabric.Error, code: fabric.NICSlotDisplaced, message: s.describeDisplacement(g), fix: recreatePool(g)}, true
	case len(absent) > 0 && g.hasNorth:
		return complaint{
			severity: fabric.Error, code: fabric.NetworkNotAttached,
			message: fmt.Sprintf("The workload needs %s, which the cluster has Ready but %s lacks. Its pods cannot be scheduled here.", list(absent), northInterfacesKey),
			fix:     "Compare vpc and vpcSubnet of the GKENetworkParamSet with the pool's networks, and correct one or the other:\n" + describePool(g),
		}, true
	case len(g.unnamed()) > 0 && !s.explainsUnnamed(g):
		return unverified(fmt.Sprintf("%s names no network for %s, so what these slots hold is unverified.", northInterfacesKey, list(slotsOf(g.unnamed()))))
	case len(down) > 0:
		return unverified(fmt.Sprintf("%s does not show %s as up.", networkStatusKey, list(down)))
	}
	return complaint{}, false
}

// explainsUnnamed reports whether the check of networks gives the cause of a group's NICs that have none.
func (s *survey) explainsUnnamed(g *nodeGroup) bool {
	unusable := group.Where(s.devices, func(name string) bool { return s.isFaulty(name) && !slices.Contains(g.attached, name) })
	return s.options.runs(Networks) && (len(g.unnamed()) <= len(unusable) || s.uncovered(g) > 0)
}

// absentFrom returns the usable networks that a pod asks for and the nodes do not offer.
func (s *survey) absentFrom(g *nodeGroup) []string {
	var absent []string
	for _, d := range group.Where(g.demands, (*demand).isSound) {
		lacking := group.Where(without(d.names, g.attached), func(name string) bool { return !s.isFaulty(name) })
		// A wrong mode is reported as that, and may be why the node dropped the network.
		absent = append(absent, group.Where(lacking, func(name string) bool {
			return !slices.Contains(d.gpuNames, name) || !s.hasOtherMode(name, g.shape)
		})...)
	}
	return sortedSet(absent)
}

func slotsOf(nics []nic) []Slot {
	slots := make([]Slot, len(nics))
	for i, n := range nics {
		slots[i] = n.slot
	}
	return slots
}

func occupant(n nic) string { return cmp.Or(n.network, "a NIC with no Ready Network") }

func (s *survey) describeDisplacement(g *nodeGroup) string {
	sentences := []string{fmt.Sprintf("%d of %d GPU NICs have a GPU network.", min(g.working(), g.shape.NICs), g.shape.NICs)}
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	for _, n := range g.intruders {
		switch {
		case g.guessed:
			say("Slot %s holds %s, presumably an additional network.", n.slot, occupant(n))
		case s.isOrdinary(n.network):
			say("Slot %s holds %s, which is not a Device network.", n.slot, n.network)
		default:
			say("Slot %s holds %s, which the workload does not use for a GPU.", n.slot, n.network)
		}
	}
	for _, slot := range g.emptySlots {
		say("Slot %s has no NIC.", slot)
	}
	for _, n := range g.outside {
		if g.working() < g.shape.NICs {
			say("Displaced to %s, which cannot do GPUDirect: %s.", n.slot, occupant(n))
		} else {
			say("But %s is at %s, and this shape has no room for an additional NIC.", occupant(n), n.slot)
		}
	}
	if len(g.shape.Slots) == 0 && len(g.seated) < g.shape.NICs {
		say("%s needs %d in %s mode; the node's other networks: %s.", g.shape.Transport, g.shape.NICs, g.shape.Mode, list(networksOf(g.spares)))
	}
	if absent := group.Where(without(g.wanted, g.attached), func(name string) bool { return !s.isFaulty(name) }); len(absent) > 0 {
		say("Not on the node: %s.", list(absent))
	}
	return strings.Join(sentences, " ")
}

func recreatePool(g *nodeGroup) string {
	what := "only the GPU networks"
	if g.shape.FirstInterface > 1 {
		what = fmt.Sprintf("all %d GPU networks", g.shape.NICs)
	}
	return fmt.Sprintf("Recreate the node pool with %s. See what it has now:\n%s", what, describePool(g))
}

func describePool(g *nodeGroup) string {
	return fmt.Sprintf("  gcloud container node-pools describe %s \\\n    --format=\"yaml(networkConfig.additionalNodeNetworkConfigs)\"", shellWord(g.machine.Pool, "POOL"))
}
