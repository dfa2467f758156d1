package inventory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/hostlist"
)

// This file turns the topologies of Slurm's topology.conf and topology.yaml into groups.

// Unplaced is the switch under which we write the hosts that have none.
const Unplaced = "unplaced"

// A SlurmTopology is one topology of a file of Slurm's.
type SlurmTopology struct {
	// Name is empty in topology.conf. Plugin is tree, block, flat, or one that is not read.
	Name, Plugin string
	Hosts        []string
	Blocks       []Block
	Sizes        []int

	switches []slurmSwitch
}

// A Block is a base block. It may have no hosts.
type Block struct {
	Name  string
	Hosts []string
	Line  int
}

type slurmSwitch struct {
	name            string
	children, hosts []string
	line            int
}

func (inv *Inventory) addSwitch(t *SlurmTopology, name, children, nodes string, line int) (err error) {
	s := slurmSwitch{name: name, line: line}
	if s.hosts, err = inv.slurmList(name, nodes, line); err != nil {
		return err
	}
	if s.children, err = inv.slurmList(name, children, line); err != nil {
		return err
	}
	t.switches, t.Hosts = append(t.switches, s), append(t.Hosts, s.hosts...)
	return nil
}

func (inv *Inventory) addBlock(t *SlurmTopology, name, nodes string, line int) error {
	hosts, err := inv.slurmList(name, nodes, line)
	t.Blocks, t.Hosts = append(t.Blocks, Block{name, hosts, line}), append(t.Hosts, hosts...)
	return err
}

// slurmList expands the hostlist of a switch or a block, which may be empty.
func (inv *Inventory) slurmList(owner, list string, line int) ([]string, error) {
	if owner == "" || len(owner) > MaxIDLength {
		return nil, inv.errorf(line, "a switch or a block needs a name of 1 to %d bytes", MaxIDLength)
	}
	names, err := hostlist.Expand(list)
	// A host is listed once in each topology, and a leaf under each of its spines.
	if inv.hosts += 1 + len(names); inv.hosts > 4*MaxHosts {
		err = fmt.Errorf("the file lists more than %d names", 4*MaxHosts)
	}
	if err != nil {
		return nil, inv.errorf(line, "%w", err)
	}
	return names, nil
}

// finishSlurm makes a group of each host. Where topologies overlap, the first tree and the first blocks count.
func (inv *Inventory) finishSlurm() error {
	index := map[string]int{}
	place := func(name string, line int) *Group {
		if _, known := index[name]; !known {
			index[name], inv.Groups = len(inv.Groups), append(inv.Groups, Group{Hosts: []string{name}, Line: line})
		}
		return &inv.Groups[index[name]]
	}
	inv.Levels, inv.Ordered = []string{SubDomain, Domain}, true
	hasBlocks := false
	for _, t := range inv.Slurm {
		paths, err := inv.switchPaths(t.switches)
		if err != nil {
			return err
		}
		for _, s := range t.switches {
			for _, name := range s.hosts {
				if g := place(name, s.line); g.Fabric == nil && !slices.Equal(paths[s.name], []string{Unplaced}) {
					g.Fabric = paths[s.name]
				}
			}
		}
		run := t.runLength()
		names, owners := map[string]bool{}, map[string]Block{}
		for i, b := range t.Blocks {
			if names[b.Name] {
				return inv.errorf(b.Line, "block %.70q is defined twice", b.Name)
			}
			names[b.Name] = true
			levels, slots := map[string]string{Domain: b.Name}, map[string]int{Domain: i + 1}
			if run > 0 {
				levels = map[string]string{SubDomain: b.Name, Domain: b.Name[:strings.LastIndex(b.Name, "_b")]}
				slots = map[string]int{SubDomain: i%run + 1, Domain: i/run + 1}
			}
			// Positions in different topologies would clash.
			if hasBlocks || slots[Domain] > MaxSlot {
				delete(slots, Domain)
			}
			for _, name := range b.Hosts {
				if other, twice := owners[name]; twice && other.Name != b.Name {
					return inv.errorf(b.Line, "host %s is in block %.70q here, and in %.70q on line %d", name, b.Name, other.Name, other.Line)
				}
				if g := place(name, b.Line); g.Accelerator == nil {
					g.Accelerator, g.Slots = levels, slots
				}
				owners[name] = b
			}
		}
		hasBlocks = hasBlocks || len(t.Blocks) > 0
	}
	return nil
}

// runLength returns how many blocks form a domain, if they are named DOMAIN_b01,
// DOMAIN_b02 and so on, as we name them. It is 0 if each block is a domain.
func (t *SlurmTopology) runLength() (run int) {
	var domain string
	for i, b := range t.Blocks {
		cut := strings.LastIndex(b.Name, "_b")
		if cut < 1 {
			return 0
		}
		if run == 0 && i > 0 && b.Name[:cut] != domain {
			run = i
		}
		position := i
		if run > 0 {
			position %= run
		}
		if position == 0 {
			domain = b.Name[:cut]
		}
		if b.Name[:cut] != domain || strings.TrimLeft(b.Name[cut+len("_b"):], "0") != fmt.Sprint(position+1) {
			return 0
		}
	}
	if run == 0 {
		run = len(t.Blocks)
	}
	// Slurm must have a size that holds the run, or the names mean nothing to it.
	if len(t.Sizes) == 0 || !slices.ContainsFunc(t.Sizes, func(size int) bool { return size >= run*t.Sizes[0] }) {
		return 0
	}
	return run
}

// A switchSets keeps the switches that count as one, under the first of their names.
type switchSets map[string]string

func (sets switchSets) find(name string) string {
	root := name
	for sets[root] != "" {
		root = sets[root]
	}
	for name != root {
		name, sets[name] = sets[name], root
	}
	return root
}

func (sets switchSets) join(a, b string) (changed bool) {
	if a, b = sets.find(a), sets.find(b); hostlist.Compare(a, b) > 0 {
		a, b = b, a
	}
	if a != b {
		sets[b] = a
	}
	return a != b
}

// switchPaths returns the way up from each switch with hosts. Slurm lets a host be on
// several leaves and a leaf below several spines. As in a scan, those become one group.
func (inv *Inventory) switchPaths(switches []slurmSwitch) (map[string][]string, error) {
	cables, err := inv.switchCables(switches)
	if err != nil {
		return nil, err
	}
	sets, leafOf := switchSets{}, map[string]string{}
	for _, s := range switches {
		for _, name := range s.hosts {
			if leafOf[name] == "" {
				leafOf[name] = s.name
			}
			sets.join(s.name, leafOf[name])
		}
	}
	parents := map[string]string{}
	for round, changed := 0, true; changed && round <= MaxTiers; round++ {
		changed = false
		clear(parents)
		for _, c := range cables {
			if parent, child := sets.find(c.parent), sets.find(c.child); parents[child] == "" && parent != child {
				parents[child] = parent
			} else if parent != child {
				changed = sets.join(parent, parents[child]) || changed
			}
		}
	}
	paths := map[string][]string{}
	for _, s := range switches {
		for up := sets.find(s.name); up != "" && len(s.hosts) > 0; up = sets.find(parents[up]) {
			if paths[s.name] = append(paths[s.name], up); len(paths[s.name]) > MaxTiers {
				return nil, inv.errorf(s.line, "the switches above %.70q form a cycle, or more than %d tiers", s.name, MaxTiers)
			}
		}
	}
	return paths, nil
}

type switchCable struct{ parent, child string }

// switchCables lists each child with its parent. Files made from a scan list some
// cables from both ends, and then the end that is further from the hosts is the parent.
func (inv *Inventory) switchCables(switches []slurmSwitch) (cables []switchCable, err error) {
	above, listed, defined := map[string][]string{}, map[switchCable]bool{}, map[string]bool{}
	distance := map[string]int{}
	var queue []string
	for _, s := range switches {
		if defined[s.name] {
			return nil, inv.errorf(s.line, "switch %.70q is defined twice", s.name)
		}
		if defined[s.name] = true; len(s.hosts) > 0 {
			distance[s.name], queue = 1, append(queue, s.name)
		}
		for _, child := range s.children {
			above[child], listed[switchCable{s.name, child}] = append(above[child], s.name), true
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, parent := range above[queue[0]] {
			if distance[parent] == 0 {
				distance[parent], queue = distance[queue[0]]+1, append(queue, parent)
			}
		}
	}
	for _, s := range switches {
		for _, child := range s.children {
			if !defined[child] {
				return nil, inv.errorf(s.line, "switch %.70q has the child %.70q, which is not defined", s.name, child)
			}
			if distance[child] > 0 && (!listed[switchCable{child, s.name}] || distance[s.name] > distance[child]) {
				cables = append(cables, switchCable{s.name, child})
			}
		}
	}
	return cables, nil
}
