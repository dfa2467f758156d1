package topology

import (
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology/internal/inventory"
	"github.com/reachwire/reachwire/internal/hostlist"
)

// A placement is a node's place as the cluster stores it: values by label key, or by NFD element.
type placement = map[string]string

// A reconciler decides what an apply leaves of each node's placement. Sources
// often cover a part of the cluster, so what they do not contradict stays.
type reconciler struct {
	*Topology
	keys  Keys
	prune bool
	// nameOf gives the name under which a label is stored.
	nameOf func(Label) string

	hosts map[string]*Host
	// aboveOthers holds the names and values on the nodes whose switches no source gives.
	aboveOthers map[[2]string]bool
	// left holds, by node, the names that only pruning would remove.
	left map[string][]string
}

func (t *Topology) newReconciler(options ApplyOptions, stored map[string]placement, nameOf func(Label) string) *reconciler {
	r := &reconciler{
		Topology: t, keys: options.Keys, prune: options.Prune, nameOf: nameOf,
		hosts: map[string]*Host{}, aboveOthers: map[[2]string]bool{}, left: map[string][]string{},
	}
	for i := range t.Hosts {
		r.hosts[strings.ToLower(t.Hosts[i].Name)] = &t.Hosts[i]
	}
	for node, have := range stored {
		if h := r.hosts[node]; h == nil || len(h.Fabric) == 0 {
			for name, value := range have {
				r.aboveOthers[[2]string{name, value}] = true
			}
		}
	}
	return r
}

// places reports whether a source gives the node a switch or an accelerator level.
func (r *reconciler) places(node string) bool {
	h := r.hosts[node]
	return h != nil && len(h.Fabric)+len(h.Accelerator) > 0
}

// settle returns the node's new placement: what the sources want, and what stays of have.
func (r *reconciler) settle(node string, have, want placement) placement {
	next := placement{}
	outdated := r.outdated(r.hosts[node], have, want)
	for name, value := range have {
		if want[name] == "" && !r.prune && !slices.Contains(outdated, name) {
			next[name], r.left[node] = value, append(r.left[node], name)
		}
	}
	maps.Copy(next, want)
	return next
}

// outdated returns the names of the tiers and levels that the sources say the host no longer has.
func (r *reconciler) outdated(h *Host, have, want placement) (names []string) {
	if h == nil {
		return nil
	}
	if depth := len(h.Fabric); depth > 0 {
		top := r.nameOf(r.keys.tierLabel(depth-1, ""))
		for tier := depth; tier < inventory.MaxTiers; tier++ {
			name := r.nameOf(r.keys.tierLabel(tier, ""))
			// A scan of one rack ends at its leaf, though the spine still joins it to the other racks.
			if value, has := have[name]; has && (have[top] != want[top] || !r.aboveOthers[[2]string{name, value}]) {
				names = append(names, name)
			}
		}
	}
	inside := false
	for _, level := range slices.Backward(r.sourceLevels) {
		if inside = inside || h.Accelerator[level] != ""; inside {
			names = append(names, r.nameOf(r.keys.levelLabel(level, "")))
		}
	}
	return names
}

// reportLeft names what stays without a source, with one finding for the nodes that have the same names.
func (r *reconciler) reportLeft() (findings []fabric.Finding) {
	stale, retired := map[string][]string{}, map[string][]string{}
	add := func(nodes map[string][]string, node string, names []string) {
		if slices.SortFunc(names, hostlist.Compare); len(names) > 0 {
			list := strings.Join(names, ", ")
			nodes[list] = append(nodes[list], node)
		}
	}
	for node, names := range r.left {
		add(retired, node, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isRetiredKey(name) }))
		add(stale, node, slices.DeleteFunc(names, isRetiredKey))
	}
	for _, list := range slices.Sorted(maps.Keys(retired)) {
		findings = append(findings, aboutHosts(fabric.RetiredLabel, fabric.Warning, retired[list], "Retired, and left in place: %s.", list)...)
	}
	for _, list := range slices.Sorted(maps.Keys(stale)) {
		findings = append(findings, aboutHosts(fabric.StaleLabel, fabric.Info, stale[list], "Not from these sources, and left in place: %s.", list)...)
	}
	return findings
}
