package topology

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology/internal/ident"
	"github.com/reachwire/reachwire/fabric/topology/internal/inventory"
	"github.com/reachwire/reachwire/internal/group"
)

const (
	// maxSizeRatio is Slurm's largest block, in base blocks.
	maxSizeRatio = 1 << 15
	maxBlocks    = 1 << 20
)

// BlockOptions shape the blocks.
type BlockOptions struct {
	// Sizes are in hosts. The first is the base, and each other one the base
	// times a power of two. Sizes for further levels are inferred.
	Sizes []int
	// Spares is by how many hosts a base block may exceed the base size.
	Spares int
	// Slurm is the oldest release that must load the file.
	Slurm SlurmVersion
}

type block struct {
	name  string
	hosts []string
}

// A blockLayout is the block file. Slurm forms larger blocks by position alone,
// so every group takes a whole, aligned run of base blocks, at every level.
type blockLayout struct {
	blocks   []block
	sizes    []int
	findings []fabric.Finding

	levels []string
	root   *domainNode
	// fanOut holds, for each level above the innermost, the positions in one of its groups.
	fanOut   []int
	names    ident.Set
	unstable bool
}

// blockFiles returns the block topologies.
func blockFiles(all []*inventory.SlurmTopology) []*inventory.SlurmTopology {
	return group.Where(all, func(t *inventory.SlurmTopology) bool { return len(t.Blocks) > 0 })
}

// blockFile returns the blocks that a source has for the topology of that name, if the options ask for no others.
func (t *Topology) blockFile(name string, options BlockOptions) *inventory.SlurmTopology {
	files := blockFiles(t.slurm)
	if len(files) > 1 {
		files = group.Where(files, func(file *inventory.SlurmTopology) bool { return file.Name == name })
	}
	if len(files) != 1 || len(options.Sizes) > 0 || options.Spares > 0 {
		return nil
	}
	return files[0]
}

// copyBlocks takes the layout from a file of Slurm's, less the hosts that are not wanted.
func (l *blockLayout) copyBlocks(file *inventory.SlurmTopology, hosts []Host) (err error) {
	wanted := make(map[string]bool, len(hosts))
	for _, h := range hosts {
		wanted[h.Name] = true
	}
	sizes := file.Sizes
	for _, b := range file.Blocks {
		// Slurm's own default is the first block's size, doubled four times.
		if base := len(b.Hosts); len(sizes) == 0 && base > 0 {
			sizes = []int{base, 2 * base, 4 * base, 8 * base, 16 * base}
		}
		l.blocks = append(l.blocks, block{l.names.Take(b.Name), group.Distinct(group.Where(b.Hosts, func(name string) bool { return wanted[name] }))})
	}
	if !slices.ContainsFunc(l.blocks, func(b block) bool { return len(b.hosts) > 0 }) {
		return errNoDomains
	}
	l.sizes, err = checkSizes(BlockOptions{Sizes: sizes})
	return err
}

// layOutBlocks returns the blocks that the newest Slurm takes: those of file, unless that is nil.
func layOutBlocks(levels []string, hosts []Host, options BlockOptions, file *inventory.SlurmTopology) (*blockLayout, error) {
	given, err := checkSizes(options)
	if err != nil {
		return nil, err
	}
	l := &blockLayout{names: ident.Set{}}
	if domainless := func(h Host) bool { return !h.hasDomain(levels) }; slices.ContainsFunc(hosts, domainless) {
		hosts = slices.DeleteFunc(slices.Clone(hosts), domainless)
	}
	if l.levels = usedLevels(levels, hosts); len(l.levels) == 0 {
		return nil, errNoDomains
	}
	if l.root, err = newDomainTree(l.levels, hosts); err != nil {
		return nil, err
	}
	if file != nil {
		return l, l.copyBlocks(file, hosts)
	}
	if err := l.chooseSizes(given, options.Spares); err != nil {
		return nil, err
	}
	positions := l.root.positionsNeeded(true)
	if total := positions * l.span(len(l.levels)-1); total > maxBlocks {
		return nil, fmt.Errorf("the layout needs %d blocks, more than the limit of %d; check the sizes and the slots", total, maxBlocks)
	}
	if err := l.emit(l.root, len(l.levels), positions, ""); err != nil {
		return nil, err
	}
	if l.unstable {
		l.findings = append(l.findings, finding(fabric.BlocksNotStable, fabric.Info, l.levels[0],
			"Without slots, the groups inside a %s are sorted by name and padded at the end, so positions and names are not stable.", l.levels[1]))
	}
	return l, nil
}

func checkSizes(options BlockOptions) ([]int, error) {
	if options.Spares < 0 || options.Spares > inventory.MaxHosts {
		return nil, fmt.Errorf("the number of spares must be from 0 to %d", inventory.MaxHosts)
	}
	sizes := slices.Clone(options.Sizes)
	if len(sizes) == 0 {
		return nil, nil
	}
	base, text := sizes[0], joinSizes(sizes, ",")
	if base < 1 || base > inventory.MaxHosts {
		return nil, fmt.Errorf("block sizes %s: the first must be from 1 to %d", text, inventory.MaxHosts)
	}
	slices.Sort(sizes[1:])
	for i, size := range sizes[1:] {
		if size == sizes[i] {
			return nil, fmt.Errorf("block sizes %s: %d is given twice", text, size)
		}
		if ratio := size / base; size < base || size%base != 0 || ratio&(ratio-1) != 0 || ratio > maxSizeRatio {
			return nil, fmt.Errorf("block sizes %s: Slurm refuses %d; each later size must be the first times a power of two up to %d, such as %d or %d",
				text, size, maxSizeRatio, 2*base, 4*base)
		}
	}
	return sizes, nil
}

// span returns the base blocks in one group of a level.
func (l *blockLayout) span(level int) int {
	span := 1
	for _, fanOut := range l.fanOut[1 : level+1] {
		span *= fanOut
	}
	return span
}

// groupsAt returns the groups of a level, which for len(levels) is the root.
func (l *blockLayout) groupsAt(level int) []*domainNode {
	groups := []*domainNode{l.root}
	for range len(l.levels) - level {
		var inner []*domainNode
		for _, g := range groups {
			inner = append(inner, g.children...)
		}
		groups = inner
	}
	return groups
}

func (n *domainNode) positionsNeeded(withFallbacks bool) int {
	groups, highest := 0, 0
	for _, child := range n.children {
		if withFallbacks || !child.fallback {
			groups, highest = groups+1, max(highest, child.slot)
		}
	}
	return max(groups, highest)
}

// chooseSizes gives each level a size, from the innermost outwards.
func (l *blockLayout) chooseSizes(given []int, spares int) error {
	base, err := l.chooseBase(given, spares)
	if err != nil {
		return err
	}
	l.sizes, l.fanOut = append([]int{base}, given...), make([]int, len(l.levels))
	var inferred []string
	unused := slices.Clone(given[min(1, len(given)):])
	if len(given) == 0 {
		inferred = append(inferred, fmt.Sprintf("%d for %s", base, l.levels[0]))
	}
	inner := base
	for level := 1; level < len(l.levels); level++ {
		needed := 1
		for _, g := range l.groupsAt(level) {
			needed = max(needed, g.positionsNeeded(true))
		}
		size := inner << bits.Len(uint(needed-1))
		if i := pickSize(unused, inner, size, len(l.levels)-1-level); i >= 0 {
			size = unused[i]
			unused = slices.Delete(unused, i, i+1)
		} else {
			inferred = append(inferred, fmt.Sprintf("%d for %s", size, l.levels[level]))
		}
		if size/base > maxSizeRatio {
			return fmt.Errorf("level %s needs blocks of %d base blocks, and Slurm allows %d", l.levels[level], size/base, maxSizeRatio)
		}
		l.fanOut[level], l.sizes, inner = size/inner, append(l.sizes, size), size
		if err := l.fit(level); err != nil {
			return err
		}
	}
	slices.Sort(l.sizes)
	l.sizes = slices.Compact(l.sizes)
	l.reportSizes(inferred, unused)
	return nil
}

// pickSize returns the index of the smallest size above inner that holds a
// level, as far as one is left for each outer level. It is -1 if none is left at all.
func pickSize(sizes []int, inner, needed, outerLevels int) int {
	i := slices.IndexFunc(sizes, func(size int) bool { return size > inner })
	for i >= 0 && sizes[i] < needed && len(sizes)-1-i > outerLevels {
		i++
	}
	return i
}

func (l *blockLayout) reportSizes(inferred []string, unused []int) {
	subject := "BlockSizes=" + joinSizes(l.sizes, ",")
	if len(inferred) > 0 {
		l.findings = append(l.findings, finding(fabric.BlockSizesChosen, fabric.Info, subject, "Inferred from the largest groups: %s.", strings.Join(inferred, ", ")))
	}
	if len(unused) > 0 {
		f := finding(fabric.BlockSizesChosen, fabric.Info, subject, "No level stands behind %s: blocks of that size are just neighbours in the file.", joinSizes(unused, " or "))
		f.Fix = "Nothing, if neighbours by name are close. Otherwise add a level for each size."
		l.findings = append(l.findings, f)
	}
}

// chooseBase returns the base size, and cuts the innermost fallback groups to it.
func (l *blockLayout) chooseBase(given []int, spares int) (base int, err error) {
	var largest *domainNode
	for _, g := range l.groupsAt(0) {
		if !g.fallback && (largest == nil || len(g.hosts) > len(largest.hosts)) {
			largest = g
		}
	}
	if base = max(len(largest.hosts)-spares, 1); len(given) > 0 {
		base = given[0]
	}
	if excess := len(largest.hosts) - base; excess > spares {
		return 0, largest.witness.errorf("%s has %d hosts, which overflows the base block size %d; raise the size, or allow them with --spares %d",
			largest.describe(l.levels[0]), len(largest.hosts), base, excess)
	}
	for _, parent := range l.groupsAt(1) {
		for _, g := range parent.children {
			if !g.fallback || len(g.hosts) <= base+spares {
				continue
			}
			for hosts := range slices.Chunk(g.hosts[base:], base) {
				parent.children = append(parent.children, &domainNode{domainKey: g.domainKey, hosts: hosts, witness: g.witness})
			}
			g.hosts = g.hosts[:base]
		}
	}
	return base, nil
}

// fit refuses a group that overflows its level's size. Fallback groups for
// which it has no room move to a run of their own, so that they break no plan.
func (l *blockLayout) fit(level int) error {
	fanOut := l.fanOut[level]
	for _, parent := range l.groupsAt(level + 1) {
		for _, g := range parent.children {
			if needed := g.positionsNeeded(false); needed > fanOut {
				size := l.sizes[0] * l.span(level)
				return g.witness.errorf("%s needs %d positions for its %s groups, which overflows block size %d with its %d; the size must be at least %d",
					g.describe(l.levels[level]), needed, l.levels[level-1], size, fanOut, size/fanOut<<bits.Len(uint(needed-1)))
			}
			if len(g.children) <= fanOut {
				continue
			}
			for i, extra := range slices.Collect(slices.Chunk(g.children[fanOut:], fanOut)) {
				key := domainKey{id: fmt.Sprintf("%s-%d", g.id, i+1), fallback: true}
				parent.children = append(parent.children, &domainNode{domainKey: key, children: extra, witness: extra[0].witness})
			}
			g.children = g.children[:fanOut:fanOut]
		}
	}
	return nil
}

// arrange puts a group's children in their slots, and the others in the free positions.
func (l *blockLayout) arrange(n *domainNode, level, positions int) ([]*domainNode, error) {
	placed := make([]*domainNode, positions)
	if n == nil {
		return placed, nil
	}
	for _, child := range n.children {
		if child.slot == 0 {
			continue
		}
		if other := placed[child.slot-1]; other != nil {
			return nil, child.witness.errorf("%s and %q (%s) both have slot %d", child.describe(l.levels[level-1]), other.id, other.witness.origin, child.slot)
		}
		placed[child.slot-1] = child
	}
	free := 0
	for _, child := range n.children {
		if child.slot == 0 {
			free += slices.Index(placed[free:], nil)
			placed[free] = child
			l.unstable = l.unstable || n != l.root && !child.fallback && positions > 1
		}
	}
	return placed, nil
}

// emit writes the run of a group, or for nil an empty run. A block's name holds
// the IDs above it and its position, so it does not depend on other groups.
func (l *blockLayout) emit(n *domainNode, level, positions int, prefix string) error {
	placed, err := l.arrange(n, level, positions)
	if err != nil {
		return err
	}
	width := 2
	if n != l.root {
		width = max(width, len(strconv.Itoa(positions)))
	}
	for i, child := range placed {
		var name string
		switch {
		case level == 1 && n != l.root:
			name = fmt.Sprintf("b%0*d", width, i+1)
		case child == nil:
			name = fmt.Sprintf("empty-%0*d", width, i+1)
		case child.fallback:
			name = "no-" + l.levels[level-1]
			if child.id != "" {
				name += "-" + child.id
			}
		default:
			name = child.id
		}
		if level > 1 {
			if err := l.emit(child, level-1, l.fanOut[level-1], prefix+ident.Safe(name)+"_"); err != nil {
				return err
			}
			continue
		}
		l.blocks = append(l.blocks, block{name: l.names.Take(prefix + name)})
		if child != nil {
			l.blocks[len(l.blocks)-1].hosts = child.hosts
		}
	}
	return nil
}
