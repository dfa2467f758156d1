// Package grid gives every ordered pair of hosts a verdict, and asks for few.
//
// A verdict depends on the two shapes and the ties between the two hosts: its
// Key. Ties among many hosts, such as a rail's subnet, sort them into kinds, and
// all pairs of two kinds have one key. Ties among few, such as a rack's subnet
// or a LID that is given twice, are exceptions to that, and only those pairs are
// visited. Hosts of one kind with the same exceptions form a cell.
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
	MaxKinds = 4096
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
	// Progress, if set, is told how many pairs of kinds are done, one call at a time.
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
	// Asked counts the calls of Judge.
	Asked int

	verdicts []reach.Answer
	solver   *solver
	// keys is the row of the host keysOf.
	keys   rows
	keysOf int32
}

// Between returns the verdict from any host of one cell to any other host of a cell.
// Inside a cell of one host it means nothing.
func (g *Grid) Between(from, to int32) reach.Answer {
	return g.verdicts[int(from)*len(g.Cells)+int(to)]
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
	// usual has, for each two kinds, the verdict on their pairs that are no exception.
	usual []reach.Answer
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
}

// Solve judges a fleet. It fails past the limits.
func Solve(p Problem) (*Grid, error) {
	s := &solver{Problem: p}
	if err := s.findKinds(); err != nil {
		return nil, err
	}
	s.judgeKinds()
	g := &Grid{solver: s, keysOf: -1}
	if g.Cell, g.Cells = Partition(s.signatures()); len(g.Cells) > MaxCells {
		return nil, TooVaried(len(g.Cells), MaxCells)
	}
	s.judgeCells(g)
	g.Asked = int(s.asked.Load())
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

// judgeKinds finds for each two kinds a pair that is no exception. If they all are, any will do.
func (s *solver) judgeKinds() {
	count := len(s.kinds)
	s.usual = make([]reach.Answer, count*count)
	var progress sync.Mutex
	done := 0
	Each(count, func(r *rows, from int32) {
		open := make([]int32, count)
		for to := range open {
			open[to] = int32(to)
		}
		for i, a := range s.kinds[from] {
			s.fill(r, a)
			isLast := i == len(s.kinds[from])-1
			open = slices.DeleteFunc(open, func(to int32) bool {
				members := s.kinds[to]
				at := slices.IndexFunc(members, func(b int32) bool { return b != a && r.narrow.to[b] == relation{} })
				if at < 0 && isLast {
					at = slices.IndexFunc(members, func(b int32) bool { return b != a })
				}
				if at >= 0 {
					s.usual[int(from)*count+int(to)] = s.verdict(r, s.key(r, a, members[at]), a, members[at])
				}
				return at >= 0
			})
			if len(open) == 0 {
				break
			}
		}
		if s.Progress != nil {
			progress.Lock()
			defer progress.Unlock()
			done += count
			s.Progress(done, count*count)
		}
	})
}

func (s *solver) usualVerdict(a, b int32) reach.Answer {
	return s.usual[int(s.kind[a])*len(s.kinds)+int(s.kind[b])]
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
			if there == s.usualVerdict(a, b) && back == s.usualVerdict(b, a) {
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

func (s *solver) judgeCells(g *Grid) {
	count := len(g.Cells)
	g.verdicts = make([]reach.Answer, count*count)
	Each(count, func(r *rows, from int32) {
		a, verdicts := g.Cells[from][0], g.verdicts[int(from)*count:][:count]
		s.fill(r, a)
		for to, members := range g.Cells {
			switch b := members[len(members)-1]; {
			case b == a:
			case r.narrow.to[b] == relation{}:
				verdicts[to] = s.usualVerdict(a, b)
			default:
				verdicts[to] = s.verdict(r, s.key(r, a, b), a, b)
			}
		}
		// Any value is true of no pair, and this one lets [Grid.Classes] join the most cells.
		if len(g.Cells[from]) == 1 {
			if verdicts[from] = verdicts[(int(from)+1)%count]; slices.Contains(verdicts, reach.Reachable) {
				verdicts[from] = reach.Reachable
			}
		}
	})
}

// Classes numbers the cells so that those with the same verdicts, to and from every cell, get one number.
func (g *Grid) Classes() []int32 {
	signatures := make([]uint64, len(g.Cells))
	Each(len(g.Cells), func(_ *struct{}, cell int32) {
		for other := range int32(len(g.Cells)) {
			signatures[cell] += outline.Mix(uint64(other), uint64(g.Between(cell, other))<<8|uint64(g.Between(other, cell)))
		}
	})
	classes, _ := Partition(signatures)
	return classes
}
