package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology/internal/inventory"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/words"
)

// A Group is a node of one of the two hierarchies: a switch, or an accelerator level's ID.
type Group struct {
	ID string
	// Level is the accelerator level's name, and empty in the fabric.
	Level string
	// Hosts are those directly in the group, and Size counts all below it.
	Hosts    []string
	Size     int
	Children []*Group
}

// A forest is the switches of some hosts.
type forest struct {
	switches map[string]*switchNode
	// order lists the switches as they were met.
	order    []*switchNode
	roots    []*Group
	unplaced []string
}

type switchNode struct {
	Group
	parent *switchNode
	// witness is the host whose path gave the parent.
	witness *Host
}

func (f *forest) node(id string) *switchNode {
	n := f.switches[id]
	if n == nil {
		n = &switchNode{Group: Group{ID: id}}
		f.switches[id] = n
		f.order = append(f.order, n)
	}
	return n
}

// newForest merges the hosts' paths. A path that ends early goes on where
// another host's does.
func newForest(hosts []Host) (*forest, error) {
	f := &forest{switches: map[string]*switchNode{}}
	var previous []string
	var leaf *switchNode
	for i := range hosts {
		h := &hosts[i]
		if len(h.Fabric) == 0 {
			f.unplaced = append(f.unplaced, h.Name)
			continue
		}
		if !slices.Equal(h.Fabric, previous) {
			previous, leaf = h.Fabric, f.node(h.Fabric[0])
			if err := f.addPath(leaf, h); err != nil {
				return nil, err
			}
		}
		leaf.Hosts = append(leaf.Hosts, h.Name)
	}
	return f, f.link()
}

func (f *forest) addPath(child *switchNode, h *Host) error {
	for _, id := range h.Fabric[1:] {
		parent := f.node(id)
		if child.parent == nil {
			child.parent, child.witness = parent, h
		}
		if child.parent != parent {
			return h.errorf("switch %q has two parents: %q here, and %q for host %s (%s)",
				child.ID, id, child.parent.ID, child.witness.Name, child.witness.origin)
		}
		child = parent
	}
	return nil
}

func (f *forest) link() error {
	for _, n := range f.order {
		depth := 0
		for up := n; up != nil; up = up.parent {
			up.Size += len(n.Hosts)
			if depth++; depth > inventory.MaxTiers {
				return up.tooDeep(n)
			}
		}
		if n.parent == nil {
			f.roots = append(f.roots, &n.Group)
		} else {
			n.parent.Children = append(n.parent.Children, &n.Group)
		}
	}
	for _, n := range f.order {
		slices.SortFunc(n.Children, compareGroups)
	}
	slices.SortFunc(f.roots, compareGroups)
	return nil
}

// tooDeep explains why the climb from start has not ended at n.
func (n *switchNode) tooDeep(start *switchNode) error {
	ids := []string{fmt.Sprintf("%q", n.ID)}
	for up := n.parent; up != nil && len(ids) <= inventory.MaxTiers; up = up.parent {
		if ids = append(ids, fmt.Sprintf("%q", up.ID)); up == n {
			return n.witness.errorf("the switches form a cycle: %s", strings.Join(ids, " is below "))
		}
	}
	return start.witness.errorf("there are more than %d fabric tiers above switch %q", inventory.MaxTiers, start.ID)
}

func compareGroups(a, b *Group) int { return hostlist.Compare(a.ID, b.ID) }

// path returns the IDs from a switch to its root.
func (f *forest) path(id string) (ids []string) {
	for n := f.switches[id]; n != nil; n = n.parent {
		ids = append(ids, n.ID)
	}
	return slices.Clip(ids)
}

// finishFabric checks the paths, completes the short ones, and reports islands.
func (b *builder) finishFabric() error {
	f, err := newForest(b.Hosts)
	if err != nil || len(f.roots) == 0 {
		return err
	}
	paths := map[string][]string{}
	for i := range b.Hosts {
		if h := &b.Hosts[i]; len(h.Fabric) > 0 {
			if paths[h.Fabric[0]] == nil {
				paths[h.Fabric[0]] = f.path(h.Fabric[0])
			}
			h.Fabric = paths[h.Fabric[0]]
		}
	}
	b.Findings = append(b.Findings, aboutHosts(fabric.NoFabricPosition, fabric.Warning, f.unplaced, "No source gives a switch.")...)
	if len(f.roots) > 1 {
		var lines strings.Builder
		for _, root := range f.roots {
			fmt.Fprintf(&lines, "\n  %s: %s", root.ID, hostlist.Compress(root.AllHosts()))
		}
		b.Findings = append(b.Findings, finding(fabric.SeparateIslands, fabric.Warning, words.Count(len(f.roots), "island"), "No switch joins these trees:%s", lines.String()))
	}
	return nil
}

// AllHosts returns the hosts in the group and below it.
func (g *Group) AllHosts() []string {
	return g.appendHosts(make([]string, 0, g.Size))
}

func (g *Group) appendHosts(names []string) []string {
	names = append(names, g.Hosts...)
	for _, child := range g.Children {
		names = child.appendHosts(names)
	}
	return names
}

// Switches returns the roots of the fabric. Hosts without a switch are in none.
func (t *Topology) Switches() ([]*Group, error) {
	hosts, err := t.checked()
	if err != nil {
		return nil, err
	}
	f, err := newForest(hosts)
	if err != nil {
		return nil, err
	}
	return f.roots, nil
}
