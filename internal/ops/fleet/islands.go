package fleet

import (
	"cmp"
	"slices"

	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/reach"
)

// A pool holds, by cell, the hosts that are still to be placed.
type pool struct {
	*judgement
	hosts [][]int32
	// merit decides between cells that are otherwise alike.
	merit func(host int32) int
}

func (j *judgement) newPool(without []bool, merit func(int32) int) *pool {
	p := &pool{judgement: j, hosts: make([][]int32, len(j.Cells)), merit: merit}
	for h, cell := range j.Cell {
		if !without[h] {
			p.hosts[cell] = append(p.hosts[cell], int32(h))
		}
	}
	return p
}

func (p *pool) clash(a, b int32) bool { return a != b && p.mutual(a, b) != reach.Reachable }

// offer returns the hosts of a cell that work with each other.
func (p *pool) offer(cell int32) []int32 {
	if hosts := p.hosts[cell]; len(hosts) < 2 || p.Between(cell, cell) == reach.Reachable {
		return hosts
	}
	return p.hosts[cell][:1]
}

func (p *pool) size(cells []int32) (hosts int) {
	for _, cell := range cells {
		hosts += len(p.offer(cell))
	}
	return hosts
}

// ranked returns the cells that have hosts left, the most promising first.
func (p *pool) ranked() []int32 {
	var cells []int32
	for cell, hosts := range p.hosts {
		if len(hosts) > 0 {
			cells = append(cells, int32(cell))
		}
	}
	slices.SortStableFunc(cells, func(a, b int32) int {
		return cmp.Or(len(p.offer(b))-len(p.offer(a)), p.merit(p.hosts[b][0])-p.merit(p.hosts[a][0]))
	})
	return cells
}

// grow adds to a set, in order, each cell that works with all of it.
func (p *pool) grow(set, cells []int32) []int32 {
	for _, cell := range cells {
		if !slices.ContainsFunc(set, func(other int32) bool { return other == cell || p.clash(cell, other) }) {
			set = append(set, cell)
		}
	}
	return set
}

// prune removes the cell whose hosts fail with the most others, until none fails.
func (p *pool) prune(cells []int32) []int32 {
	cells = slices.Clone(cells)
	failures := make([]int, len(p.Cells))
	charge := func(cell int32, hosts int) {
		for _, other := range cells {
			if p.clash(cell, other) {
				failures[other] += hosts
			}
		}
	}
	for _, cell := range cells {
		charge(cell, len(p.offer(cell)))
	}
	for len(cells) > 0 {
		worst := 0
		for i, cell := range cells {
			if failures[cell] >= failures[cells[worst]] {
				worst = i
			}
		}
		cell := cells[worst]
		if failures[cell] == 0 {
			break
		}
		cells = slices.Delete(cells, worst, worst+1)
		charge(cell, -len(p.offer(cell)))
	}
	return cells
}

func (p *pool) cellsOf(hosts []int32) (cells []int32) {
	for _, h := range hosts {
		cells = append(cells, p.Cell[h])
	}
	slices.Sort(cells)
	return slices.Compact(cells)
}

// take removes the offers of some cells from the pool, and returns them in order.
func (p *pool) take(cells []int32) (hosts []int32) {
	for _, cell := range cells {
		offer := p.offer(cell)
		hosts, p.hosts[cell] = append(hosts, offer...), p.hosts[cell][len(offer):]
	}
	slices.Sort(hosts)
	return hosts
}

// takeLargest takes a set of hosts that all work together, and to which none can be
// added. The very largest is hard to find, so it is the better of two greedy searches.
func (p *pool) takeLargest() []int32 {
	cells, rare := p.splitRare(p.ranked())
	p.Prepare(cells, cells)
	pruned, grown := p.grow(p.prune(cells), cells), p.grow(nil, cells)
	if p.size(grown) > p.size(pruned) {
		pruned = grown
	}
	if len(rare) == 0 {
		return p.take(pruned)
	}
	commonest := []int32{cells[slices.IndexFunc(cells, func(cell int32) bool { return slices.Contains(pruned, cell) })]}
	p.Prepare(rare, commonest)
	p.Prepare(commonest, rare)
	return p.take(append(pruned, slices.DeleteFunc(rare, func(cell int32) bool { return p.clash(cell, commonest[0]) })...))
}

// splitRare cuts ranked cells after those that hold most of their hosts, in a quick judgement. Most rare
// cells are hosts with a fault, and trying each against each would cost the square of their number.
func (p *pool) splitRare(cells []int32) (common, rare []int32) {
	if !p.quick {
		return cells, nil
	}
	n := 0
	for left := p.size(cells) / 2; n < len(cells) && left >= 0; n++ {
		left -= len(p.offer(cells[n]))
	}
	// Where no cell has the majority, the largest set may be any of a like size.
	for n > 1 && n < len(cells) && 8*len(p.offer(cells[n])) > len(p.offer(cells[0])) {
		n++
	}
	isThorough := func(cell int32) bool { return p.thorough[cell] }
	return append(cells[:n:n], group.Where(cells[n:], isThorough)...), slices.DeleteFunc(slices.Clone(cells[n:]), isThorough)
}

// fewestOnAnIsland is the size from which an island is worth a remark.
const fewestOnAnIsland = 8

// takeIslands takes the further sets of several hosts that work together, the largest first.
func (p *pool) takeIslands() (islands [][]int32) {
	cells := p.ranked()
	const fewCells = 16
	if len(cells) > fewCells && 4*p.size(cells) < len(p.members) {
		cells = slices.DeleteFunc(cells, func(cell int32) bool { return len(p.offer(cell)) < fewestOnAnIsland })
	}
	for len(cells) > 0 {
		set := p.grow(nil, cells)
		if hosts := p.take(set); len(hosts) > 1 {
			islands = append(islands, hosts)
		}
		for _, cell := range set {
			p.hosts[cell] = nil
		}
		cells = slices.DeleteFunc(cells, func(cell int32) bool { return p.hosts[cell] == nil })
	}
	slices.SortStableFunc(islands, func(a, b []int32) int { return len(b) - len(a) })
	return islands
}
