// Package grid gives every ordered pair of hosts a verdict, and asks for few.
//
// A verdict depends on the two shapes and the ties between the two hosts: its
// Key. Ties among many hosts, such as a rail's subnet, sort them into kinds, and
// all pairs of two kinds have one key. Ties among few, such as a rack's subnet
// or a LID that is given twice, are exceptions to that, and only those pairs are
// visited. Hosts of one kind with the same exceptions form a cell. The verdict
// between two cells is asked for when it is first wanted.
package grid

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/reachwire/reachwire/internal/ops/fleet/internal/outline"
	"github.com/reachwire/reachwire/reach"
)

// The limits on how much a fleet's hosts differ.
const (
	MaxKinds = 8192
	MaxCells = 8192
)

// UsualBreadth lets a tie among up to 256 hosts be an exception.
const UsualBreadth = 128

// A Problem is a fleet to be judged.
type Problem struct {
	// Shapes has a number for each host.
	Shapes []int32
	Ties   []Tie
	// Judge gives the verdict on two different hosts. It is called concurrently.
	Judge func(a, b int32) reach.Answer
	// Breadth is the most pairs per stake that a tie may have and be an exception. It changes only the cost.
	Breadth int
	// Progress, if set, is told how many cells of a [Grid.Prepare] are done, one call at a time.
	Progress func(done, total int)
}

// A Key is equal for pairs that no rule can tell apart.
type Key struct {
	from, to int32
	relation
}

func (k Key) reversed() Key { return Key{k.to, k.from, relation{k.in, k.out}} }

// A Grid holds the verdicts. Its methods are not for concurrent use.
type Grid struct {
	// Cells holds the hosts of each cell in order, and Cell each host's cell.
	Cells [][]int32
	Cell  []int32

	// verdicts holds 1 more than each verdict that is known.
	verdicts []reach.Answer
	solver   *solver
	// keys is the row of the host keysOf.
	keys   rows
	keysOf int32
}

// Between returns the verdict from any host of one cell to any other host of a cell.
// Inside a cell of one host it means nothing.
func (g *Grid) Between(from, to int32) reach.Answer {
	there, back := g.place(from, to), g.place(to, from)
	if *there == 0 {
		a, b := g.witnesses(from, to)
		if a == b {
			return reach.Reachable
		}
		// The other direction is nearly always wanted next, and its key costs nothing now.
		key := g.Key(a, b)
		*there, *back = g.solver.verdict(&g.keys, key, a, b)+1, g.solver.verdict(&g.keys, key.reversed(), b, a)+1
	}
	return *there - 1
}

func (g *Grid) place(from, to int32) *reach.Answer {
	return &g.verdicts[int(from)*len(g.Cells)+int(to)]
}

func (g *Grid) witnesses(from, to int32) (a, b int32) {
	return g.Cells[from][0], g.Cells[to][len(g.Cells[to])-1]
}

// Prepare finds the verdicts from some cells to some, in parallel.
func (g *Grid) Prepare(from, to []int32) {
	s, done := g.solver, 0
	var progress sync.Mutex
	Each(len(from), func(r *rows, i int32) {
		filled := false
		for _, other := range to {
			a, b := g.witnesses(from[i], other)
			if place := g.place(from[i], other); *place == 0 && a != b {
				if !filled {
					s.fill(r, a)
					filled = true
				}
				*place = s.verdict(r, s.key(r, a, b), a, b) + 1
			}
		}
		if s.Progress != nil {
			progress.Lock()
			defer progress.Unlock()
			done++
			s.Progress(done, len(from))
		}
	})
}

// All returns every cell.
func (g *Grid) All() []int32 {
	cells := make([]int32, len(g.Cells))
	for i := range cells {
		cells[i] = int32(i)
	}
	return cells
}

// Asked counts the calls of Judge.
func (g *Grid) Asked() int { return int(g.solver.asked.Load()) }

// Failure returns two cells between which a no has been found so far.
func (g *Grid) Failure() (from, to int32, found bool) {
	at := slices.Index(g.verdicts, reach.Unreachable+1)
	return int32(at / len(g.Cells)), int32(at % len(g.Cells)), at >= 0
}

// Verdict returns the verdict on two different hosts.
func (g *Grid) Verdict(a, b int32) reach.Answer { return g.Between(g.Cell[a], g.Cell[b]) }

// Shape returns a host's number in [Problem.Shapes].
func (g *Grid) Shape(host int32) int32 { return g.solver.Shapes[host] }

// Key returns the key of two different hosts. It is quickest if a stays the same.
func (g *Grid) Key(a, b int32) Key {
	if g.keysOf != a {
		g.solver.fill(&g.keys, a)
		g.keysOf = a
	}
	return g.solver.key(&g.keys, a, b)
}

type solver struct {
	Problem
	kind         []int32
	kinds        [][]int32
	narrow, wide *web
	// usual maps two kinds to a function that returns the verdict on their pairs that are no exception.
	usual sync.Map
	// verdicts maps a Key to a function that returns its verdict.
	verdicts sync.Map
	asked    atomic.Int64
}

// rows is one goroutine's room for a host's relations.
type rows struct {
	narrow, wide row
	// kind is 1 more than that of which wide is the row.
	kind  int32
	known map[Key]reach.Answer
	usual map[[2]int32]reach.Answer
	// spare is room for finding a usual verdict.
	spare *rows
}

// Solve judges a fleet. It fails past the limits.
func Solve(p Problem) (*Grid, error) {
	s := &solver{Problem: p}
	if err := s.findKinds(); err != nil {
		return nil, err
	}
	g := &Grid{solver: s, keysOf: -1}
	if g.Cell, g.Cells = Partition(s.signatures()); len(g.Cells) > MaxCells {
		return nil, TooVaried(len(g.Cells), MaxCells)
	}
	g.verdicts = make([]reach.Answer, len(g.Cells)*len(g.Cells))
	return g, nil
}

// TooVaried returns the error for a fleet past a limit.
func TooVaried(count, limit int) error {
	return fmt.Errorf("the hosts fall into %d groups that differ, more than the limit of %d; judge a part of the fleet at a time", count, limit)
}

// Partition numbers equal values in the order of their first appearance, and lists the places of each.
func Partition[T comparable](values []T) (part []int32, parts [][]int32) {
	part = make([]int32, len(values))
	numbers := map[T]int32{}
	for i, value := range values {
		number, seen := numbers[value]
		if !seen {
			number, parts = int32(len(parts)), append(parts, nil)
			numbers[value] = number
		}
		part[i], parts[number] = number, append(parts[number], int32(i))
	}
	return part, parts
}

// Each calls visit for every number below count, in parallel. Each goroutine has a room of its own.
func Each[Room any](count int, visit func(room *Room, i int32)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), count) {
		workers.Go(func() {
			room := new(Room)
			for i := next.Add(1) - 1; i < int64(count); i = next.Add(1) - 1 {
				visit(room, int32(i))
			}
		})
	}
	workers.Wait()
}

func (s *solver) findKinds() error {
	type signature struct {
		shape         int32
		claims, holds uint64
	}
	signatures := make([]signature, len(s.Shapes))
	for i, shape := range s.Shapes {
		signatures[i].shape = shape
	}
	var narrow, wide []Tie
	for i, tie := range s.Ties {
		if len(tie.claimers)*len(tie.holders) <= s.Breadth*(len(tie.claimers)+len(tie.holders)) {
			narrow = append(narrow, tie)
			continue
		}
		wide = append(wide, tie)
		for _, claimer := range tie.claimers {
			signatures[claimer.index].claims += outline.Mix(uint64(i), claimer.slot)
		}
		for _, holder := range tie.holders {
			signatures[holder.index].holds += outline.Mix(uint64(i), holder.slot)
		}
	}
	if s.kind, s.kinds = Partition(signatures); len(s.kinds) > MaxKinds {
		return TooVaried(len(s.kinds), MaxKinds)
	}
	for i, tie := range wide {
		wide[i] = Tie{s.byKind(tie.claimers), s.byKind(tie.holders)}
	}
	s.narrow, s.wide = newWeb(narrow, len(s.Shapes)), newWeb(wide, len(s.kinds))
	return nil
}

// byKind lets the first host of each kind stand for it.
func (s *solver) byKind(stakes []stake) (kinds []stake) {
	for _, own := range stakes {
		if kind := s.kind[own.index]; s.kinds[kind][0] == own.index {
			kinds = append(kinds, stake{kind, own.slot})
		}
	}
	return kinds
}

func (s *solver) fill(r *rows, a int32) {
	s.narrow.fill(&r.narrow, a)
	if r.kind != s.kind[a]+1 {
		s.wide.fill(&r.wide, s.kind[a])
		r.kind = s.kind[a] + 1
	}
}

func (s *solver) key(r *rows, a, b int32) Key {
	return Key{s.Shapes[a], s.Shapes[b], r.wide.to[s.kind[b]].plus(r.narrow.to[b])}
}

// verdict asks about a pair unless one with that key has been asked about.
func (s *solver) verdict(r *rows, key Key, a, b int32) reach.Answer {
	if verdict, known := r.known[key]; known {
		return verdict
	}
	judge, _ := s.verdicts.LoadOrStore(key, sync.OnceValue(func() reach.Answer {
		s.asked.Add(1)
		return s.Judge(a, b)
	}))
	if r.known == nil {
		r.known = map[Key]reach.Answer{}
	}
	verdict := judge.(func() reach.Answer)()
	r.known[key] = verdict
	return verdict
}

// usualVerdict returns the verdict on the pairs of two hosts' kinds that are no exception.
func (s *solver) usualVerdict(r *rows, a, b int32) reach.Answer {
	kinds := [2]int32{s.kind[a], s.kind[b]}
	verdict, known := r.usual[kinds]
	if !known {
		if r.usual == nil {
			r.usual, r.spare = map[[2]int32]reach.Answer{}, &rows{}
		}
		find, _ := s.usual.LoadOrStore(kinds, sync.OnceValue(func() reach.Answer { return s.judgeKinds(r.spare, kinds[0], kinds[1]) }))
		verdict = find.(func() reach.Answer)()
		r.usual[kinds] = verdict
	}
	return verdict
}

// judgeKinds finds a pair of two kinds that is no exception. If they all are, any will do.
func (s *solver) judgeKinds(r *rows, from, to int32) reach.Answer {
	peers := s.kinds[to]
	for _, a := range s.kinds[from] {
		s.fill(r, a)
		if at := slices.IndexFunc(peers, func(b int32) bool { return b != a && r.narrow.to[b] == relation{} }); at >= 0 {
			return s.verdict(r, s.key(r, a, peers[at]), a, peers[at])
		}
	}
	a, b := s.kinds[from][0], peers[len(peers)-1]
	s.fill(r, a)
	return s.verdict(r, s.key(r, a, b), a, b)
}

// A signature is equal for hosts that have the same verdicts with all others.
type signature struct {
	kind int32
	// exceptions stands for the set of peers whose verdicts are not the usual ones.
	exceptions uint64
	// mutual says that the set has the host itself too, as where two hosts are each other's exception.
	mutual bool
}

func (s *solver) signatures() []signature {
	plain, mutual := make([]signature, len(s.Shapes)), make([]signature, len(s.Shapes))
	exception := func(peer int32, there, back reach.Answer) uint64 {
		return outline.Mix(uint64(peer), uint64(there)<<8|uint64(back))
	}
	Each(len(s.Shapes), func(r *rows, a int32) {
		s.fill(r, a)
		var others, itself uint64
		var last Key
		var there, back reach.Answer
		for _, b := range r.narrow.tied {
			if b == a {
				continue
			}
			if key := s.key(r, a, b); key != last {
				last, there, back = key, s.verdict(r, key, a, b), s.verdict(r, key.reversed(), b, a)
			}
			if there == s.usualVerdict(r, a, b) && back == s.usualVerdict(r, b, a) {
				continue
			}
			if others += exception(b, there, back); itself == 0 && s.kind[a] == s.kind[b] && there == back {
				itself = exception(a, there, back)
			}
		}
		plain[a], mutual[a] = signature{s.kind[a], others, false}, signature{s.kind[a], others + itself, itself != 0}
	})
	part, parts := Partition(plain)
	for a := range plain {
		if len(parts[part[a]]) == 1 {
			plain[a] = mutual[a]
		}
	}
	return plain
}

// Classes numbers the cells so that those with the same verdicts, to and from every cell, get one number.
// It needs every verdict.
func (g *Grid) Classes() []int32 {
	g.Prepare(g.All(), g.All())
	for from, hosts := range g.Cells {
		// Any value is true of no pair, and this one joins the most cells.
		if row := g.verdicts[from*len(g.Cells):][:len(g.Cells)]; len(hosts) == 1 {
			if row[from] = row[(from+1)%len(row)]; row[from] == 0 || slices.Contains(row, reach.Reachable+1) {
				row[from] = reach.Reachable + 1
			}
		}
	}
	signatures := make([]uint64, len(g.Cells))
	Each(len(g.Cells), func(_ *struct{}, cell int32) {
		for other := range int32(len(g.Cells)) {
			signatures[cell] += outline.Mix(uint64(other), uint64(g.Between(cell, other))<<8|uint64(g.Between(other, cell)))
		}
	})
	classes, _ := Partition(signatures)
	return classes
}
