package topology

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/fabric/topology/internal/inventory"
	"github.com/reachwire/reachwire/internal/hostlist"
)

// A domainNode is a group at one accelerator level.
type domainNode struct {
	domainKey
	// slot counts from 1, and is 0 if unknown.
	slot     int
	children []*domainNode
	// hosts are in the groups of the innermost level only.
	hosts []string
	// witness is the host that gave the slot, or else the first.
	witness *Host
}

type domainKey struct {
	parent *domainNode
	id     string
	// fallback marks a stand-in for a missing level. Its id is that of the next
	// inner level that its hosts have, so that no two such groups are joined.
	fallback bool
	idLevel  int
}

// newDomainTree returns a root above the outermost level. Hosts without a domain are not in it.
func newDomainTree(levels []string, hosts []Host) (*domainNode, error) {
	root := &domainNode{}
	index := map[domainKey]*domainNode{}
	// path holds the previous host's groups, which the next one usually shares.
	path := make([]*domainNode, len(levels))
	for i := range hosts {
		h := &hosts[i]
		if !h.hasDomain(levels) {
			continue
		}
		parent := root
		for level := len(levels) - 1; level >= 0; level-- {
			key := domainKey{parent: parent, id: h.Accelerator[levels[level]], idLevel: level}
			for key.fallback = key.id == ""; key.id == "" && key.idLevel > 0; {
				key.idLevel--
				key.id = h.Accelerator[levels[key.idLevel]]
			}
			if path[level] == nil || path[level].domainKey != key {
				if index[key] == nil {
					index[key] = &domainNode{domainKey: key, witness: h}
					parent.children = append(parent.children, index[key])
				}
				path[level] = index[key]
			}
			parent = path[level]
			if err := parent.takeSlot(h, levels[level]); err != nil {
				return nil, err
			}
		}
		parent.hosts = append(parent.hosts, h.Name)
	}
	root.sort()
	return root, nil
}

func (n *domainNode) takeSlot(h *Host, level string) error {
	switch slot := h.Slots[level]; {
	case slot == 0 || slot == n.slot || n.fallback:
	case slot < 0 || slot > inventory.MaxSlot:
		return h.errorf("slot %d is not from 1 to %d", slot, inventory.MaxSlot)
	case n.slot != 0:
		return h.errorf("%s %q has slot %d here, but slot %d for host %s (%s)", level, n.id, slot, n.slot, n.witness.Name, n.witness.origin)
	default:
		n.slot, n.witness = slot, h
	}
	return nil
}

// sort puts groups in natural order, and fallback groups last.
func (n *domainNode) sort() {
	rank := map[bool]int{false: 0, true: 1}
	slices.SortFunc(n.children, func(a, b *domainNode) int {
		if a.fallback != b.fallback {
			return rank[a.fallback] - rank[b.fallback]
		}
		return cmp.Or(hostlist.Compare(a.id, b.id), a.idLevel-b.idLevel)
	})
	for _, child := range n.children {
		child.sort()
	}
}

// Domains returns the groups of the outermost accelerator level. A group that
// stands in for a missing level has an empty ID.
func (t *Topology) Domains() ([]*Group, error) {
	hosts, err := t.checked()
	if err != nil {
		return nil, err
	}
	root, err := newDomainTree(t.Levels, hosts)
	if err != nil {
		return nil, err
	}
	return root.group(t.Levels, len(t.Levels)).Children, nil
}

func (n *domainNode) group(levels []string, level int) *Group {
	g := &Group{Hosts: n.hosts, Size: len(n.hosts)}
	if level < len(levels) {
		g.Level = levels[level]
	}
	if !n.fallback {
		g.ID = n.id
	}
	for _, child := range n.children {
		inner := child.group(levels, level-1)
		g.Children, g.Size = append(g.Children, inner), g.Size+inner.Size
	}
	return g
}

func (n *domainNode) describe(level string) string {
	if n.fallback {
		return "the fallback " + level
	}
	return fmt.Sprintf("%s %q", level, n.id)
}
