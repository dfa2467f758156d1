package topology

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology/internal/ident"
	"github.com/reachwire/reachwire/fabric/topology/internal/inventory"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
)

// A treeLine is one switch. It has nodes or switches, never both.
type treeLine struct{ name, nodes, switches string }

// SlurmTree returns topology.conf for the tree plugin.
func (t *Topology) SlurmTree() (Output, error) {
	hosts, err := t.checked()
	if err != nil {
		return Output{}, err
	}
	lines, err := treeLines(hosts)
	if err != nil {
		return Output{}, err
	}
	var text []byte
	for _, line := range lines {
		if line.nodes != "" {
			text = fmt.Appendf(text, "SwitchName=%s Nodes=%s\n", line.name, line.nodes)
		} else {
			text = fmt.Appendf(text, "SwitchName=%s Switches=%s\n", line.name, line.switches)
		}
	}
	return Output{Text: text}, nil
}

// treeLines lists the switches from the roots down.
func treeLines(hosts []Host) ([]treeLine, error) {
	f, err := newForest(hosts)
	if err != nil {
		return nil, err
	}
	if len(f.roots) == 0 {
		return nil, errNoFabric
	}
	// IDs that are valid names keep them, whatever else is made up.
	taken := ident.Set{}
	for id := range f.switches {
		taken[id] = true
	}
	names := make(map[*Group]string, len(f.order))
	for _, n := range f.order {
		if names[&n.Group] = n.ID; !ident.Valid(n.ID) {
			names[&n.Group] = taken.Take(n.ID)
		}
	}
	var lines []treeLine
	// The order is that of the written names, so that the file reads back the same.
	byName := func(a, b *Group) int { return hostlist.Compare(names[a], names[b]) }
	for queue := slices.SortedFunc(slices.Values(f.roots), byName); len(queue) > 0; queue = queue[1:] {
		g := queue[0]
		if len(g.Children) == 0 {
			lines = append(lines, treeLine{name: names[g], nodes: hostlist.Compress(g.Hosts)})
			continue
		}
		children := g.Children
		if len(g.Hosts) > 0 {
			leaf := &Group{Hosts: g.Hosts}
			names[leaf], children = taken.Take(names[g]+"-hosts"), append(slices.Clip(children), leaf)
		}
		slices.SortFunc(children, byName)
		childNames := make([]string, len(children))
		for i, child := range children {
			childNames[i] = names[child]
		}
		lines, queue = append(lines, treeLine{name: names[g], switches: hostlist.Compress(childNames)}), append(queue, children...)
	}
	if len(f.unplaced) > 0 {
		lines = append(lines, treeLine{name: taken.Take(inventory.Unplaced), nodes: hostlist.Compress(f.unplaced)})
	}
	return lines, nil
}

// SlurmBlock returns topology.conf for the block plugin. What options.Slurm
// would refuse is left out, and named in a finding.
func (t *Topology) SlurmBlock(options BlockOptions) (Output, error) {
	hosts, err := t.checked()
	if err != nil {
		return Output{}, err
	}
	if options.Slurm != 0 && options.Slurm < slurmBlocks {
		return Output{}, fmt.Errorf("blocks need Slurm %s, and %s has only trees", slurmBlocks, options.Slurm)
	}
	file := t.blockFile("", options)
	layout, err := layOutBlocks(t.Levels, hosts, options, file)
	if err != nil {
		return Output{}, err
	}
	layout.fitSlurm(options.Slurm, len(options.Sizes) > 0 || file != nil)
	var text []byte
	for _, b := range layout.blocks {
		text = append(append(text, "BlockName="...), b.name...)
		if len(b.hosts) > 0 {
			text = append(append(text, " Nodes="...), hostlist.Compress(b.hosts)...)
		}
		text = append(text, '\n')
	}
	if options.Slurm != 0 && options.Slurm < slurmSizes {
		powers := group.Map(layout.sizes, func(size int) int { return bits.TrailingZeros(uint(size / layout.sizes[0])) })
		return Output{fmt.Appendf(text, "BlockLevels=%s\n", joinSizes(powers, ",")), layout.findings}, nil
	}
	return Output{fmt.Appendf(text, "BlockSizes=%s\n", joinSizes(layout.sizes, ",")), layout.findings}, nil
}

func joinSizes(sizes []int, separator string) string {
	texts := make([]string, len(sizes))
	for i, size := range sizes {
		texts[i] = strconv.Itoa(size)
	}
	return strings.Join(texts, separator)
}

// A Plugin is one of Slurm's kinds of topology.
type Plugin string

// The plugins.
const (
	Tree  Plugin = "tree"
	Block Plugin = "block"
	Flat  Plugin = "flat"
)

// A Partition is one named topology of topology.yaml, which Slurm's partitions choose by name.
type Partition struct {
	Name   string
	Plugin Plugin
	// Hosts selects as Options.Hosts does.
	Hosts  []string
	Blocks BlockOptions
}

// DefaultPartitions returns a tree and a block topology, as far as the hosts allow.
// If the only source is a topology.yaml, it returns that file's.
func (t *Topology) DefaultPartitions(blocks BlockOptions) (partitions []Partition) {
	if t == nil {
		return nil
	}
	if t.oneSource && len(t.slurm) > 0 && t.slurm[0].Name != "" {
		for _, file := range t.slurm {
			hosts := group.Where(file.Hosts, func(name string) bool { return t.selection.has(name) })
			if p := (Partition{Name: file.Name, Plugin: Plugin(file.Plugin), Blocks: blocks}); p.Plugin == Flat {
				partitions = append(partitions, p)
			} else if p.Hosts = []string{hostlist.Compress(hosts)}; len(hosts) > 0 {
				partitions = append(partitions, p)
			}
		}
		return partitions
	}
	if slices.ContainsFunc(t.Hosts, func(h Host) bool { return len(h.Fabric) > 0 }) {
		partitions = append(partitions, Partition{Name: string(Tree), Plugin: Tree, Blocks: blocks})
	}
	if len(t.Levels) > 0 || len(blocks.Sizes) > 0 {
		partitions = append(partitions, Partition{Name: string(Block), Plugin: Block, Blocks: blocks})
	}
	return partitions
}

// SlurmYAML returns topology.yaml. The first topology is the cluster's default.
func (t *Topology) SlurmYAML(partitions []Partition) (Output, error) {
	hosts, err := t.checked()
	if err != nil {
		return Output{}, err
	}
	if len(partitions) == 0 {
		return Output{}, errors.New("topology.yaml needs at least one topology")
	}
	out := Output{Text: []byte("---\n")}
	written := make(map[string]bool, len(hosts))
	for i, p := range partitions {
		if !ident.Valid(p.Name) || slices.ContainsFunc(partitions[:i], func(other Partition) bool { return other.Name == p.Name }) {
			return Output{}, fmt.Errorf("topology %q: each needs a name of its own, of letters, digits, '-', '_' and '.'", p.Name)
		}
		if p.Blocks.Slurm != 0 && p.Blocks.Slurm < slurmGaps {
			return Output{}, fmt.Errorf("topology.yaml needs Slurm %s, and %s reads only topology.conf", slurmGaps, p.Blocks.Slurm)
		}
		// Slurm wants the name first, so this is not left to an encoder.
		out.Text = fmt.Appendf(out.Text, "- topology: %q\n  cluster_default: %t\n", p.Name, i == 0)
		if err := t.appendPartition(&out, p, hosts, written); err != nil {
			return Output{}, fmt.Errorf("topology %s: %w", p.Name, err)
		}
	}
	var rest []string
	for _, h := range hosts {
		if !written[h.Name] {
			rest = append(rest, h.Name)
		}
	}
	out.Findings = append(out.Findings, aboutHosts(fabric.HostLeftOut, fabric.Warning, rest, "No --partition selects it.")...)
	return out, nil
}

func (t *Topology) appendPartition(out *Output, p Partition, hosts []Host, written map[string]bool) error {
	selection, err := newSelector(p.Hosts)
	if err != nil {
		return err
	}
	hosts = slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool { return !selection.has(h.Name) })
	if len(hosts) == 0 {
		return fmt.Errorf("%q selects no host", strings.Join(p.Hosts, ","))
	}
	for _, h := range hosts {
		written[h.Name] = true
	}
	absent := selection.missing(func(name string) bool { return written[name] })
	out.Findings = append(out.Findings, aboutHosts(fabric.HostAbsent, fabric.Warning, absent, "Selected for topology %s, but not among the hosts.", p.Name)...)
	switch p.Plugin {
	case Flat:
		out.Text = append(out.Text, "  flat: true\n"...)
		return nil
	case Tree:
		return out.appendTree(hosts)
	case Block:
		return out.appendBlocks(t, hosts, p)
	}
	return fmt.Errorf("the kind is %q, but must be tree, block or flat", p.Plugin)
}

func (out *Output) appendTree(hosts []Host) error {
	lines, err := treeLines(hosts)
	out.Text = append(out.Text, "  tree:\n    switches:\n"...)
	for _, line := range lines {
		if line.nodes != "" {
			out.Text = fmt.Appendf(out.Text, "      - switch: %q\n        nodes: %q\n", line.name, line.nodes)
		} else {
			out.Text = fmt.Appendf(out.Text, "      - switch: %q\n        children: %q\n", line.name, line.switches)
		}
	}
	return err
}

func (out *Output) appendBlocks(t *Topology, hosts []Host, p Partition) error {
	layout, err := layOutBlocks(t.Levels, hosts, p.Blocks, t.blockFile(p.Name, p.Blocks))
	if err != nil {
		return err
	}
	out.Text = fmt.Appendf(out.Text, "  block:\n    block_sizes: [%s]\n    blocks:\n", joinSizes(layout.sizes, ", "))
	for _, b := range layout.blocks {
		out.Text = fmt.Appendf(out.Text, "      - block: %q\n", b.name)
		if len(b.hosts) > 0 {
			out.Text = fmt.Appendf(out.Text, "        nodes: %q\n", hostlist.Compress(b.hosts))
		}
	}
	for _, f := range layout.findings {
		f.Subject += " in topology " + p.Name
		out.Findings = append(out.Findings, f)
	}
	return nil
}
