package grid

import (
	"slices"

	"github.com/reachwire/reachwire/internal/ops/fleet/internal/outline"
)

// A Tie is a range or label that some hosts claim, and in which others have a point.
type Tie struct{ claimers, holders []stake }

// A stake is one end's part in a tie. In a Tie, index is a host's, and in a web's lists a tie's.
type stake struct {
	index int32
	slot  uint64
}

// Ties finds the claims that hold another host's point. Both lists are sorted by [outline.Compare].
func Ties(claims, points []outline.Mark, hosts int) []Tie {
	var ties []Tie
	place := make([]int, hosts)
	for len(claims) > 0 {
		claim, count := claims[0], 1
		for count < len(claims) && outline.Compare(claim, claims[count]) == 0 {
			count++
		}
		claimers := claims[:count]
		claims = claims[count:]
		for len(points) > 0 && outline.Compare(points[0], claim) < 0 {
			points = points[1:]
		}
		inside := claim.Within(points)
		if !slices.ContainsFunc(inside, func(point outline.Mark) bool { return count > 1 || point.Host != claim.Host }) {
			continue
		}
		ties = append(ties, Tie{stakesOf(claimers, place), stakesOf(inside, place)})
	}
	return ties
}

// stakesOf sums marks up by host. place is all zeros, and is left so.
func stakesOf(marks []outline.Mark, place []int) []stake {
	var stakes []stake
	for _, mark := range marks {
		if place[mark.Host] == 0 {
			stakes = append(stakes, stake{index: mark.Host})
			place[mark.Host] = len(stakes)
		}
		stakes[place[mark.Host]-1].slot += mark.Slot
	}
	for _, s := range stakes {
		place[s.index] = 0
	}
	return stakes
}

// A web holds ties between nodes, which are hosts or kinds of hosts.
type web struct {
	ties          []Tie
	claims, holds [][]stake
}

func newWeb(ties []Tie, nodes int) *web {
	w := &web{ties: ties, claims: make([][]stake, nodes), holds: make([][]stake, nodes)}
	for i, tie := range ties {
		for _, s := range tie.claimers {
			w.claims[s.index] = append(w.claims[s.index], stake{int32(i), s.slot})
		}
		for _, s := range tie.holders {
			w.holds[s.index] = append(w.holds[s.index], stake{int32(i), s.slot})
		}
	}
	return w
}

// A relation stands for the ties between two nodes: which slots of the first hold which of the second, and the reverse.
type relation struct{ out, in uint64 }

func (r relation) plus(other relation) relation { return relation{r.out + other.out, r.in + other.in} }

// A row holds one node's relations. All but those to the nodes in tied are zero.
type row struct {
	to   []relation
	tied []int32
}

func (w *web) fill(r *row, node int32) {
	if r.to == nil {
		r.to = make([]relation, len(w.claims))
	}
	for _, other := range r.tied {
		r.to[other] = relation{}
	}
	r.tied = r.tied[:0]
	add := func(other int32, more relation) {
		if r.to[other] == (relation{}) {
			r.tied = append(r.tied, other)
		}
		r.to[other] = r.to[other].plus(more)
	}
	for _, claim := range w.claims[node] {
		for _, holder := range w.ties[claim.index].holders {
			add(holder.index, relation{out: outline.Mix(claim.slot, holder.slot)})
		}
	}
	for _, hold := range w.holds[node] {
		for _, claimer := range w.ties[hold.index].claimers {
			add(claimer.index, relation{in: outline.Mix(claimer.slot, hold.slot)})
		}
	}
}
