package topology

import (
	"bytes"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
)

// This file reads block files as Slurm does. It shares no code with the writer,
// not even for hostlists.

type blockFile struct {
	sizes []int
	// position gives each host's block, from 0.
	position map[string]int
	lines    []string
}

var (
	blockLine    = regexp.MustCompile(`^BlockName=([\w.-]{1,64})(?: Nodes=(\S+))?$`)
	hostlistItem = regexp.MustCompile(`([^,\[]*)\[([^\]]+)\]|[^,]+`)
)

func expandPlainly(t require.TestingT, list string) (names []string) {
	for _, item := range hostlistItem.FindAllStringSubmatch(list, -1) {
		if item[2] == "" {
			names = append(names, item[0])
			continue
		}
		for span := range strings.SplitSeq(item[2], ",") {
			ends := strings.Split(span, "-")
			low, high := atoi(t, ends[0]), atoi(t, ends[len(ends)-1])
			for n := low; n <= high; n++ {
				names = append(names, fmt.Sprintf("%s%0*d", item[1], len(ends[0]), n))
			}
		}
	}
	return names
}

func atoi(t require.TestingT, text string) int {
	n, err := strconv.Atoi(text)
	require.NoError(t, err)
	return n
}

// readBlockFile fails on whatever Slurm refuses, and on a host in two blocks.
func readBlockFile(t require.TestingT, text string) blockFile {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	sizes, ok := strings.CutPrefix(lines[len(lines)-1], "BlockSizes=")
	require.True(t, ok && len(lines) > 1, text)
	file := blockFile{position: map[string]int{}, lines: lines[:len(lines)-1]}
	for size := range strings.SplitSeq(sizes, ",") {
		file.sizes = append(file.sizes, atoi(t, size))
	}
	for i, size := range file.sizes[1:] {
		ratio := size / file.sizes[0]
		require.True(t, size > file.sizes[i] && size%file.sizes[0] == 0 && bits.OnesCount(uint(ratio)) == 1 && ratio <= 1<<15, sizes)
	}
	names := map[string]bool{}
	for i, line := range file.lines {
		match := blockLine.FindStringSubmatch(line)
		require.True(t, match != nil && !names[match[1]], line)
		names[match[1]] = true
		for _, host := range expandPlainly(t, match[2]) {
			_, twice := file.position[host]
			require.False(t, twice, host)
			file.position[host] = i
		}
	}
	return file
}

// requireFullBlocks fails on what slurmctld 24.05 and 24.11 exit at.
func (f blockFile) requireFullBlocks(t require.TestingT) {
	hosts := make([]int, len(f.lines))
	for _, position := range f.position {
		hosts[position]++
	}
	require.GreaterOrEqual(t, slices.Min(hosts), f.sizes[0], f.lines)
}

// requireGrouping demands that at this size, two hosts share a block exactly if they share an ID.
func (f blockFile) requireGrouping(t require.TestingT, size int, idOf map[string]string) {
	require.Contains(t, f.sizes, size)
	require.Len(t, f.position, len(idOf))
	idByBlock, blockByID := map[int]string{}, map[string]int{}
	for host, id := range idOf {
		position, listed := f.position[host]
		block := position / (size / f.sizes[0])
		if _, seen := idByBlock[block]; !seen {
			idByBlock[block] = id
		}
		if _, seen := blockByID[id]; !seen {
			blockByID[id] = block
		}
		require.True(t, listed && idByBlock[block] == id && blockByID[id] == block, "%s of %s at size %d in\n%s", host, id, size, strings.Join(f.lines, "\n"))
	}
}

// A plannedRack has an ID and a slot at each level, outermost first.
type plannedRack struct {
	ids   []string
	slots []int
	hosts []string
}

type plannedCluster struct {
	// levels and sizes are innermost first.
	levels []string
	sizes  []int
	racks  []plannedRack
}

func drawCluster(t *rapid.T) plannedCluster {
	c := plannedCluster{sizes: []int{rapid.IntRange(1, 9).Draw(t, "base")}}
	c.levels = rapid.SampledFrom([][]string{{"domain"}, {"sub-domain", "domain"}, {"sub-domain", "domain", "room"}, {"tray", "sub-domain", "domain", "room"}}).Draw(t, "levels")
	for range len(c.levels) - 1 {
		c.sizes = append(c.sizes, c.sizes[len(c.sizes)-1]<<rapid.IntRange(1, 3).Draw(t, "step"))
	}
	// Few IDs, so that they repeat under different parents, and some need repair.
	ids := []string{"r1", "r2", "r10", "r1_r2", "a b", "a#b", "b01", strings.Repeat("x", 70)}
	hosts := 0
	var grow func(above plannedRack)
	grow = func(above plannedRack) {
		level := len(c.levels) - 1 - len(above.ids)
		if level < 0 {
			for range rapid.IntRange(1, c.sizes[0]).Draw(t, "hosts") {
				hosts++
				above.hosts = append(above.hosts, fmt.Sprintf([]string{"n%d", "n%03d", "%d"}[hosts/7%3], hosts))
			}
			c.racks = append(c.racks, above)
			return
		}
		positions := 4
		if level+1 < len(c.levels) {
			positions = c.sizes[level+1] / c.sizes[level]
		}
		names := rapid.Permutation(ids).Draw(t, "ids")
		for i, slot := range rapid.SliceOfNDistinct(rapid.IntRange(1, positions), 1, min(positions, 3), rapid.ID).Draw(t, "slots") {
			grow(plannedRack{ids: append(slices.Clone(above.ids), names[i]), slots: append(slices.Clone(above.slots), slot)})
		}
	}
	grow(plannedRack{})
	return c
}

func (c plannedCluster) inventory(racks []plannedRack, withSlots bool) string {
	var text strings.Builder
	fmt.Fprintf(&text, "levels: [%s]\ngroups:\n", strings.Join(c.levels, ", "))
	for _, rack := range racks {
		var ids, slots []string
		for i, id := range rack.ids {
			level := c.levels[len(c.levels)-1-i]
			if ids = append(ids, fmt.Sprintf("%s: %q", level, id)); withSlots {
				slots = append(slots, fmt.Sprintf("%s: %d", level, rack.slots[i]))
			}
		}
		fmt.Fprintf(&text, "- {hosts: %q, accelerator: {%s}, slots: {%s}}\n", strings.Join(rack.hosts, ","), strings.Join(ids, ", "), strings.Join(slots, ", "))
	}
	return text.String()
}

// idsAt gives each host its ID at a level, scoped by those above.
func (c plannedCluster) idsAt(level int) map[string]string {
	ids := map[string]string{}
	for _, rack := range c.racks {
		for _, host := range rack.hosts {
			ids[host] = strings.Join(rack.ids[:len(c.levels)-level], "/")
		}
	}
	return ids
}

// leastSizes returns the smallest sizes that hold every group.
func (c plannedCluster) leastSizes(withSlots bool) []int {
	sizes := []int{1}
	for _, rack := range c.racks {
		sizes[0] = max(sizes[0], len(rack.hosts))
	}
	for depth := len(c.levels) - 1; depth > 0; depth-- {
		children, needed := map[string]map[int]bool{}, 1
		for _, rack := range c.racks {
			parent := strings.Join(rack.ids[:depth], "/")
			if children[parent] == nil {
				children[parent] = map[int]bool{}
			}
			children[parent][rack.slots[depth]] = true
			if needed = max(needed, len(children[parent])); withSlots {
				needed = max(needed, rack.slots[depth])
			}
		}
		size := sizes[len(sizes)-1]
		for ; needed > 1; needed = (needed + 1) / 2 {
			size *= 2
		}
		sizes = append(sizes, size)
	}
	return sizes
}

func TestBlocksPassTheIndependentCheck(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		withSlots := rapid.Bool().Draw(t, "with slots")
		topology := build(t, Options{}, c.inventory(c.racks, withSlots))
		given, inferred := blockText(t, topology, c.sizes...), blockText(t, topology)
		for level, least := range c.leastSizes(withSlots) {
			readBlockFile(t, given).requireGrouping(t, c.sizes[level], c.idsAt(level))
			readBlockFile(t, inferred).requireGrouping(t, least, c.idsAt(level))
		}
		shuffled := rapid.Permutation(c.racks).Draw(t, "order")
		require.Equal(t, given, blockText(t, build(t, Options{}, c.inventory(shuffled, withSlots)), c.sizes...))
	})
}

func TestWithSlotsARemovedRackChangesOneLine(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		gone := rapid.IntRange(0, len(c.racks)-1).Draw(t, "rack")
		rack, rest := c.racks[gone], slices.Delete(slices.Clone(c.racks), gone, gone+1)
		// The rack must not take its parent with it, nor be the end of the file.
		last := len(rack.ids) - 1
		if !slices.ContainsFunc(rest, func(r plannedRack) bool {
			return slices.Equal(r.ids[:last], rack.ids[:last]) && (last > 0 || r.slots[0] > rack.slots[0])
		}) {
			t.Skip()
		}
		before := readBlockFile(t, blockText(t, build(t, Options{}, c.inventory(c.racks, true)), c.sizes...))
		after := readBlockFile(t, blockText(t, build(t, Options{}, c.inventory(rest, true)), c.sizes...))
		position := before.position[rack.hosts[0]]
		require.NotContains(t, after.lines[position], "Nodes=")
		before.lines[position] = after.lines[position]
		require.Equal(t, before.lines, after.lines)
	})
}

func TestPartlyLabelledHostsNeverShareABlockWithStrangers(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		whole := build(t, Options{}, c.inventory(c.racks, false))
		kept := 0
		for i := range whole.Hosts {
			h := &whole.Hosts[i]
			// IDs are made unique, since a host without a parent's ID has no scope.
			levels := map[string]string{}
			dropped := rapid.IntRange(0, 2*len(c.levels)).Draw(t, "dropped")
			for level, name := range c.levels {
				if level != dropped || i == 0 {
					levels[name] = c.idsAt(level)[h.Name]
				}
			}
			if h.Accelerator = levels; len(levels) > 0 {
				kept++
			}
		}
		file := readBlockFile(t, blockText(t, whole, c.sizes...))
		require.Len(t, file.position, kept)
		for level, size := range c.sizes {
			idByBlock := map[int]string{}
			for _, h := range whole.Hosts {
				position, listed := file.position[h.Name]
				id, block := h.Accelerator[c.levels[level]], position/(size/c.sizes[0])
				if other, seen := idByBlock[block]; listed {
					require.True(t, !seen || other == id, "%s at level %d", h.Name, level)
					idByBlock[block] = id
				}
			}
		}
	})
}

func TestByDefaultBlocksAreFullAndNeverMixDomains(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		topology := build(t, Options{}, c.inventory(c.racks, rapid.Bool().Draw(t, "with slots")))
		out, err := topology.SlurmBlock(BlockOptions{Sizes: rapid.SampledFrom([][]int{nil, c.sizes}).Draw(t, "sizes")})
		require.NoError(t, err)
		file := readBlockFile(t, string(out.Text))
		file.requireFullBlocks(t)

		domains := c.idsAt(slices.Index(c.levels, Domain))
		for _, f := range out.Findings {
			for _, host := range f.Hosts {
				require.NotContains(t, file.position, host)
				delete(domains, host)
			}
		}
		require.Len(t, file.position, len(domains), "each host is in the file or in a finding")
		require.True(t, slices.ContainsFunc(file.sizes, func(size int) bool {
			var failed failure
			file.requireGrouping(&failed, size, domains)
			return !bool(failed)
		}), "no size holds exactly the domains:\n%s", out.Text)
	})
}

// A failure notes that a check failed, and lets the test go on.
type failure bool

func (f *failure) Errorf(string, ...any) { *f = true }
func (*failure) FailNow()                {}

func TestBlocksReadBackTheSame(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		topology := build(t, Options{}, c.inventory(c.racks, rapid.Bool().Draw(t, "with slots")))
		options := BlockOptions{Slurm: rapid.SampledFrom([]SlurmVersion{0, slurmBlocks, slurmGaps}).Draw(t, "Slurm")}
		out, err := topology.SlurmBlock(options)
		require.NoError(t, err)
		again, err := build(t, Options{}, string(out.Text)).SlurmBlock(options)
		require.NoError(t, err)
		require.Equal(t, Output{Text: out.Text}, again)

		plan, err := Read("plan", bytes.NewReader(out.Text))
		require.NoError(t, err)
		findings, err := topology.Expect(plan)
		require.NoError(t, err)
		require.False(t, fabric.HasError(findings), "%v\n%s", findings, out.Text)
	})
}
