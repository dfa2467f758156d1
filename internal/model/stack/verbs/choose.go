package verbs

import (
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
)

// mostStrangers bounds the tries between ports that have neither a name nor a subnet in common.
const mostStrangers = 1024

// A pairing gives each port at most one partner.
type pairing struct {
	stack.Choice
	a, b    *model
	hopeful bool
	paired  map[*stack.Iface]bool
	tried   map[stack.Path]bool
}

// Choose pairs the compute ports, and the others only if none of those work.
func (m *model) Choose(peer *stack.Process, _ stack.Question, hopeful bool) stack.Choice {
	p := &pairing{a: m, b: peer.Model.(*model), hopeful: hopeful, paired: map[*stack.Iface]bool{}, tried: map[stack.Path]bool{}}
	p.AnyOne, p.Meets, p.Weighed = true, reach.Reachable, []stack.Path{}
	compute := func(own, other *stack.Process) []*stack.Iface {
		return group.Where(own.Ifaces, func(i *stack.Iface) bool { return own.Host.PurposeBeside(i.Port, other.Host).Role == ports.Compute })
	}
	if p.pair(compute(m.Process, peer), compute(peer, m.Process)); !p.Connects && !p.MayConnect {
		p.pair(m.Ifaces, peer.Ifaces)
	}
	return p.Choice
}

// pair pairs the ports that work: those of one name first, then those of one subnet, then any.
func (p *pairing) pair(ours, theirs []*stack.Iface) {
	named := map[string]*stack.Iface{}
	for _, remote := range theirs {
		named[remote.Name] = remote
	}
	for _, own := range ours {
		p.try(own, named[own.Name])
	}
	limit := len(p.tried) + 2*len(ours) + mostStrangers
	for _, own := range ours {
		for _, subnet := range own.Host.Subnets(own.Netdev) {
			neighbours := p.b.Host.GIDsIn(subnet)
			for i := 0; i < len(neighbours) && !p.paired[own] && len(p.tried) < limit; i++ {
				p.try(own, named[neighbours[i].Port.Name])
			}
		}
	}
	for _, own := range ours {
		for i := 0; i < len(theirs) && !p.paired[own] && !p.MayConnect; i++ {
			p.MayConnect = len(p.tried) >= limit
			p.try(own, theirs[i])
		}
	}
}

func (p *pairing) try(own, theirs *stack.Iface) {
	tried := stack.Path{Local: own, Remote: theirs}
	if theirs == nil || p.paired[own] || p.paired[theirs] || p.tried[tried] {
		return
	}
	path, answer := bestPath(p.a.addresses[own.Index], p.b.addresses[theirs.Index])
	back := stack.Path{Local: path.Remote, Remote: path.Local}
	p.tried[tried], p.Weighed = true, append(p.Weighed, path, back)
	p.Undecided = p.Undecided || answer == reach.Unknown
	if answer == reach.Unreachable || (answer == reach.Unknown && !p.hopeful) {
		return
	}
	p.Connects, p.paired[own], p.paired[theirs] = true, true, true
	p.Lanes = append(p.Lanes, stack.Lane{Path: path, Data: true, Striped: true}, stack.Lane{Path: back, Data: true, Striped: true})
}

// How well a pair of addresses does, worst first.
const (
	unlike = iota
	linkLocal
	stopped
	doubtful
	working
)

// bestPath takes the first pair of addresses that works. Link-local GIDs always look as if
// they might, so they count only where the ports have no routable pair.
func bestPath(own, theirs []*stack.Iface) (best stack.Path, answer reach.Answer) {
	bestScore := -1
	for _, local := range own {
		for _, remote := range theirs {
			isLinkLocal := local.IP.IsLinkLocalUnicast() || remote.IP.IsLinkLocalUnicast()
			if bestScore >= linkLocal && (isLinkLocal || local.RoCE != remote.RoCE) {
				continue
			}
			opinion, score := wire.Between(local.End, remote.End), stopped
			switch {
			case opinion.Answer == reach.Unreachable && (isLinkLocal || slices.Contains(unlikeCodes, opinion.Cause.Code)):
				score = unlike
			case isLinkLocal:
				score = linkLocal
			case opinion.Answer == reach.Unknown:
				score = doubtful
			case opinion.Answer == reach.Reachable:
				score = working
			}
			if score > bestScore {
				best, answer, bestScore = stack.Path{Local: local, Remote: remote}, opinion.Answer, score
			}
			if score == working {
				return best, answer
			}
		}
	}
	return best, answer
}

var unlikeCodes = []fabric.Code{fabric.RoCEVersionMismatch, fabric.AddressFamilyMismatch}
