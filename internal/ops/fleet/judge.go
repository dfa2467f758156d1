package fleet

import (
	"cmp"
	"slices"
	"sync"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/ops/fleet/internal/grid"
	"github.com/reachwire/reachwire/internal/ops/fleet/internal/outline"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A bench holds what does not depend on the question, so that several can be asked.
type bench struct {
	members []*member
	points  []outline.Mark
	ties    []grid.Tie
	breadth int
}

func newBench(members []*member, breadth int) *bench {
	b := &bench{members: members, breadth: breadth}
	var sorting sync.WaitGroup
	sorting.Go(func() { b.points = sortedMarks(len(members), func(i int) []outline.Mark { return members[i].points }) })
	claims := sortedMarks(len(members), func(i int) []outline.Mark { return members[i].claims })
	sorting.Wait()
	b.ties = grid.Ties(claims, b.points, len(members))
	return b
}

func sortedMarks(hosts int, marksOf func(int) []outline.Mark) []outline.Mark {
	total := 0
	for i := range hosts {
		total += len(marksOf(i))
	}
	all := make([]outline.Mark, 0, total)
	for i := range hosts {
		for _, mark := range marksOf(i) {
			mark.Host = int32(i)
			all = append(all, mark)
		}
	}
	slices.SortFunc(all, func(a, b outline.Mark) int {
		if order := outline.Compare(a, b); order != 0 {
			return order
		}
		return int(a.Host - b.Host)
	})
	return all
}

// A judgement holds every pair's verdict under one set of options.
type judgement struct {
	*bench
	*grid.Grid
	options Options
	// quick says that the rare cells are tried against the commonest one alone, and not against each other.
	// Those in thorough are tried like the common ones.
	quick    bool
	thorough map[int32]bool

	mutex sync.Mutex
	sides map[role]func() *pair.Side
}

// A role is a host as A or as B. Their process ids differ, and may decide ties between lanes.
type role struct {
	host int32
	pid  uint32
}

const pidOfA, pidOfB = 1, 2

func (b *bench) judge(options Options) (*judgement, error) {
	if options.Pair.Require == pair.GDA {
		// Package pair would open both hosts again for it, for each verdict.
		options.Setup.Process.Features = max(options.Setup.Process.Features, wireup.FeatureTag) | wireup.FeatureDevice
	}
	j := &judgement{bench: b, options: options, quick: true, thorough: map[int32]bool{}, sides: map[role]func() *pair.Side{}}
	shapes, claims, err := j.settle()
	if err != nil {
		return nil, err
	}
	j.Grid, err = grid.Solve(grid.Problem{
		Shapes: shapes, Ties: slices.Concat(b.ties, grid.Ties(claims, b.points, len(b.members))),
		Breadth: b.breadth, Progress: options.Progress,
		Judge: func(a, b int32) reach.Answer {
			return pair.Verdict(j.side(role{a, pidOfA}), j.side(role{b, pidOfB}), options.Pair)
		},
	})
	return j, err
}

// setupOf returns the setup of A or of B.
func (o *Options) setupOf(pid uint32) pair.Setup {
	setup := o.Setup
	if setup.Process.PID, setup.Process.GPUs = pid, o.GPUsA; pid == pidOfB {
		setup.Process.GPUs = o.GPUsB
	}
	return setup
}

// open opens a host as A or as B.
func (j *judgement) open(r role) (*pair.Side, error) {
	setup := j.options.setupOf(r.pid)
	return pair.Open(j.members[r.host].shown, j.members[r.host].host(), setup)
}

// process returns the process of a host whose shape has been opened without an error.
func (j *judgement) process(host int32) *stack.Process {
	return j.side(role{host, pidOfA}).Process()
}

// settle refines the shapes, and adds claims, where the stack looks at what a shape leaves out.
func (j *judgement) settle() ([]int32, []outline.Mark, error) {
	shape, shapes := grid.Partition(shapesOf(j.members))
	processes, errs := make([]*stack.Process, len(shapes)), make([]error, len(shapes))
	grid.Each(len(shapes), func(_ *struct{}, i int32) {
		if side := j.side(role{shapes[i][0], pidOfA}); side != nil {
			processes[i] = &stack.Process{TellsApart: side.Process().TellsApart, PinsGID: side.Process().PinsGID}
		} else {
			_, errs[i] = j.open(role{shapes[i][0], pidOfA})
		}
		if errs[i] == nil && j.options.GPUsB != nil {
			_, errs[i] = j.open(role{shapes[i][0], pidOfB})
		}
	})
	if err := cmp.Or(errs...); err != nil {
		return nil, nil, err
	}
	// Hosts with one opening are settled by opening one of them. The zero opening needs none.
	type opening struct {
		shape, host int32
		details     uint64
	}
	openings := make([]opening, len(j.members))
	for i, m := range j.members {
		switch p := processes[shape[i]]; {
		case p.TellsApart&(stack.ByAddress|stack.ByIdentity) != 0:
			openings[i] = opening{shape: shape[i] + 1, host: int32(i)}
		case p.PinsGID, p.TellsApart&stack.ByGIDIndex != 0, m.spares != nil, m.renamed && (p.TellsApart&stack.ByName != 0 || j.options.Setup.Ports != ""):
			openings[i] = opening{shape: shape[i] + 1, details: m.details}
		}
	}
	opened, alike := grid.Partition(openings)
	more, claims := make([]string, len(alike)), make([][]outline.Mark, len(alike))
	grid.Each(len(alike), func(_ *struct{}, i int32) {
		if first := alike[i][0]; openings[first] != (opening{}) {
			side, _ := j.open(role{first, pidOfA}) // Its shape has been opened.
			// A verbs program needs just one port that works.
			text, own := outline.Settled(side.Process(), j.members[first].spares, j.options.Setup.Stack != pair.Verbs)
			more[i], claims[i] = string(text), own
		}
	})
	type settled struct {
		shape int32
		more  string
	}
	refined := make([]settled, len(j.members))
	for i := range refined {
		refined[i] = settled{shape[i], more[opened[i]]}
	}
	numbers, _ := grid.Partition(refined)
	return numbers, sortedMarks(len(refined), func(i int) []outline.Mark { return claims[opened[i]] }), nil
}

// side opens a host for package pair, and keeps the latest ones open.
func (j *judgement) side(s role) *pair.Side {
	const mostSides = 1024
	j.mutex.Lock()
	open := j.sides[s]
	if open == nil {
		open = sync.OnceValue(func() *pair.Side {
			side, _ := j.open(s) // Its shape has been opened.
			return side
		})
		for other := range j.sides {
			if len(j.sides) < mostSides {
				break
			}
			delete(j.sides, other)
		}
		j.sides[s] = open
	}
	j.mutex.Unlock()
	return open()
}

// mutual returns the worse of the two directions' verdicts on two cells.
func (j *judgement) mutual(a, b int32) reach.Answer { return j.Between(a, b).Worse(j.Between(b, a)) }

// worst returns the worst verdict on any pair, and two cells that have it.
func (j *judgement) worst(merit func(host int32) int) (verdict reach.Answer, a, b int32) {
	// One no settles it, and the hosts with the fewest ports are the likeliest to give one.
	const rowsAtOnce = 4
	cells := slices.SortedStableFunc(slices.Values(j.All()), func(a, b int32) int { return merit(j.Cells[a][0]) - merit(j.Cells[b][0]) })
	for rows := range slices.Chunk(cells, max(rowsAtOnce, len(cells)/64)) {
		if _, _, fails := j.Failure(); !fails {
			j.Prepare(rows, cells)
		}
	}
	if a, b, fails := j.Failure(); fails {
		return reach.Unreachable, a, b
	}
	verdict = reach.Reachable
	for _, from := range j.All() {
		for to := range int32(len(j.Cells)) {
			if (from != to || len(j.Cells[from]) > 1) && verdict.Worse(j.Between(from, to)) != verdict {
				verdict, a, b = j.Between(from, to), from, to
			}
		}
	}
	return verdict, a, b
}

// diagnose explains a pair, in the direction in which it does worse.
func (j *judgement) diagnose(a, b int32, explain func(a, b *pair.Side, options pair.Options) *pair.Report) *pair.Report {
	if there := j.Verdict(a, b); there.Worse(j.Verdict(b, a)) != there {
		a, b = b, a
	}
	return explain(j.side(role{a, pidOfA}), j.side(role{b, pidOfB}), j.options.Pair)
}

func (j *judgement) names(hosts []int32) []string {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = j.members[h].shown
	}
	return names
}
