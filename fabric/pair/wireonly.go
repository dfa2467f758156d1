package pair

import (
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A wireCheck asks whether two hosts' ports can carry RDMA, whatever UCX thinks.
type wireCheck struct {
	findings
	a, b *Side
	// links has the best choice of addresses for each pair of usable ports.
	links []lane
}

func newWireCheck(a, b *Side) *wireCheck {
	c := &wireCheck{a: a, b: b}
	var choicesOfB [][]*wireup.Resource
	for _, port := range b.worker.Ports {
		choicesOfB = append(choicesOfB, addressChoices(port))
	}
	for _, port := range a.worker.Ports {
		own := addressChoices(port)
		for _, theirs := range choicesOfB {
			if len(own) > 0 && len(theirs) > 0 {
				c.links = append(c.links, c.bestLink(own, theirs))
			}
		}
	}
	return c
}

// addressChoices returns the ways in which a verbs program can use a port, best first.
func addressChoices(port *wireup.Port) []*wireup.Resource {
	if !port.Active || port.Adapter.Accessible.Is(false) {
		return nil
	}
	var choices []*wireup.Resource
	add := func(entry host.GIDEntry, address ibaddr.Address, doubts wireup.Doubt) {
		r := &wireup.Resource{Device: port.Name, Port: port, GIDIndex: entry.Index, Doubts: port.Doubts | doubts}
		r.Transport, r.IB.Address = reach.RCVerbs, address
		if isRoCE(port) {
			r.IP, r.Netdev = entry.GID.IP(), entry.Netdev.Or("")
		}
		choices = append(choices, r)
	}
	entries := slices.SortedStableFunc(slices.Values(port.GIDs), func(x, y host.GIDEntry) int { return gidRank(x) - gidRank(y) })
	for _, entry := range entries[:min(len(entries), 2*mostMoves)] {
		if isRoCE(port) {
			add(entry, ibaddr.NewRoCE(entry.GID, entry.Version.Or(ibaddr.RoCEv2)), map[bool]wireup.Doubt{false: wireup.DoubtAddress}[entry.Version.IsKnown()])
			continue
		}
		// A program may also use a P_Key that is not shown.
		more := map[bool]wireup.Doubt{true: wireup.AssumedPKey}[port.Facts.PKeysPartial]
		for _, pkey := range port.PKeys {
			add(entry, ibaddr.NewIB(port.Facts.LID.Or(0), entry.GID, port.Facts.GRHRequired.Is(true)).WithPKey(pkey), more)
		}
	}
	if isRoCE(port) && port.SomeGIDs && (len(entries) == 0 || gidRank(entries[0]) > 0) {
		choices = nil
		add(host.GIDEntry{Index: wireup.UnknownGIDIndex}, ibaddr.NewRoCE(ibaddr.GID{}, ibaddr.RoCEv2), wireup.DoubtAddress)
	}
	return choices
}

// bestLink takes the first choice that works. Link-local GIDs always look as if
// they might, so they count only where the ports have no routable pair.
func (c *wireCheck) bestLink(own, theirs []*wireup.Resource) lane {
	var best lane
	bestScore := -1
	for _, local := range own {
		for _, remote := range theirs {
			l := lane{from: c.a, to: c.b, local: local, remote: remote, roles: 1 << wireup.RoleRMA}
			l.wire = wire.Between(l.ends())
			score := map[reach.Answer]int{reach.Unknown: 4, reach.Reachable: 5}[l.wire.Answer]
			switch code := l.wire.Cause.Code; {
			case local.IP.IsLinkLocalUnicast() || remote.IP.IsLinkLocalUnicast():
				score = min(score, 1)
			case code != fabric.RoCEVersionMismatch && code != fabric.AddressFamilyMismatch:
				score = max(score, 2)
			}
			if score > bestScore {
				best, bestScore = l, score
			}
			if score == 5 {
				return best
			}
		}
	}
	return best
}

// rails pairs the ports that work, each once, like-named ones first.
func (c *wireCheck) rails() []lane {
	var rails []lane
	for _, alike := range []bool{true, false} {
		for _, l := range c.links {
			taken := slices.ContainsFunc(rails, func(r lane) bool { return r.local.Port == l.local.Port || r.remote.Port == l.remote.Port })
			if l.wire.Answer == reach.Reachable && !taken && (l.local.Device == l.remote.Device) == alike {
				rails = append(rails, l)
			}
		}
	}
	return rails
}

func (s *Side) hidesPorts() bool {
	return len(s.worker.Ports) == 0 && (s.machine.Devices.IsUnknown() || s.machine.DevicesPartial)
}

func (s *Side) hasUsablePort() bool {
	return slices.ContainsFunc(s.worker.Ports, func(port *wireup.Port) bool { return len(addressChoices(port)) > 0 })
}

func (c *wireCheck) verdict() reach.Answer {
	answers := func(answer reach.Answer) bool {
		return slices.ContainsFunc(c.links, func(l lane) bool { return l.wire.Answer == answer })
	}
	switch a, b := c.a.hidesPorts(), c.b.hidesPorts(); {
	case answers(reach.Reachable):
		return reach.Reachable
	case answers(reach.Unknown), (a || b) && (a || c.a.hasUsablePort()) && (b || c.b.hasUsablePort()):
		return reach.Unknown
	}
	return reach.Unreachable
}

func (c *wireCheck) report() *Report {
	r := &Report{Verdict: c.verdict(), Require: RDMA, A: c.a.name, B: c.b.name, Paths: []Path{}, Devices: []Row{}}
	both, rails := c.a.name+" and "+c.b.name, c.rails()
	var used, all [2][]*wireup.Resource
	for _, l := range c.links {
		isRail := slices.ContainsFunc(rails, func(rail lane) bool { return rail.local == l.local && rail.remote == l.remote })
		r.Paths = append(r.Paths, Path{
			From: "a", Transport: reach.RCVerbs, Local: l.local.Device, Remote: l.remote.Device,
			Wire: l.wire.Answer, Code: l.wire.Cause.Code, Reason: l.wire.Cause.Message, Lane: isRail,
		})
		unpaired := !slices.ContainsFunc(rails, func(rail lane) bool { return rail.local.Port == l.local.Port })
		if isRail || (unpaired && (l.local.Device == l.remote.Device || len(c.links) == 1)) {
			r.Devices = append(r.Devices, Row{A: l.local.Device, B: l.remote.Device, Wire: l.wire.Answer, Code: l.wire.Cause.Code})
		}
		all = [2][]*wireup.Resource{append(all[0], l.local), append(all[1], l.remote)}
		if isRail {
			used = [2][]*wireup.Resource{append(used[0], l.local), append(used[1], l.remote)}
		}
	}
	for i, s := range []*Side{c.a, c.b} {
		if !s.hasUsablePort() && !s.hidesPorts() {
			c.explainNoPort(s)
		}
		if r.Verdict == reach.Unknown && s.hidesPorts() {
			c.addGaps(s, []gap{gapDevices})
		} else if r.Verdict == reach.Unknown {
			c.addGaps(s, s.gapsOf(all[i], 0))
		}
		arp := wire.SharedSubnet(s.machine, s.worker.Ports, used[i])
		if arp.Answer == reach.Unreachable {
			// Which ports the program uses is not known, and one alone may work.
			arp.Suspicions = []wire.Note{arp.Cause}
		}
		c.addGrouped(fabric.Warning, s.name, arp.Suspicions)
		c.addAssumptions(s, all[i])
	}
	if r.Verdict == reach.Unknown {
		c.addPairGaps(both, c.links)
	}
	c.explainLinks(r.Verdict, rails, both)

	r.Findings = c.sorted()
	switch r.Verdict {
	case reach.Reachable:
		r.Summary = fmt.Sprintf("%s can carry RDMA on %s", both, words.Count(len(rails), "rail"))
		r.Confirm = confirmation(rails[0].ends())
		for _, l := range rails {
			rails = append(rails, lane{from: c.b, local: l.remote, roles: l.roles})
		}
		r.NCCLEnv = ncclSettings(rails, c.a)
	case reach.Unknown:
		r.Summary = "facts are missing about " + both
	default:
		r.Summary = fmt.Sprintf("%s cannot carry RDMA (%s)", both, errorCodes(r.Findings))
	}
	return r
}

func (c *wireCheck) explainNoPort(s *Side) {
	if len(s.worker.Ports) == 0 {
		c.add(fabric.Error, s.name, noDeviceNote)
	}
	for _, port := range s.worker.Ports {
		note := wire.Note{Code: fabric.NoUsableGID, Message: "the port has no GID or no P_Key"}
		if port.Adapter.Accessible.Is(false) {
			note = wire.Note{Code: fabric.DeviceNotFound, Message: "the process cannot open its device in /dev/infiniband", Fix: noDeviceNote.Fix}
		} else if !port.Active {
			note = wire.Inactive(port)
		}
		c.add(fabric.Error, s.name+" "+port.Name, note)
	}
}

// explainLinks reports the like-named ports that cannot talk, or failing that all, and what is suspicious about the rest.
func (c *wireCheck) explainLinks(verdict reach.Answer, rails []lane, both string) {
	var suspicions []wire.Note
	for _, l := range rails {
		suspicions = append(suspicions, l.wire.Suspicions...)
		if own, theirs := l.local.Port, l.remote.Port; own.MTU != theirs.MTU && (own.Doubts|theirs.Doubts)&wireup.AssumedMTU == 0 {
			local, remote := l.ends()
			suspicions = append(suspicions, wire.Note{
				Code: fabric.MTUMismatch, Fix: "Give both interfaces one MTU.",
				Message: fmt.Sprintf("%v has MTU %v and %v has %v; large messages stall unless the program uses the smaller on both", local, own.MTU, remote, theirs.MTU),
			})
		}
	}
	c.addGrouped(fabric.Warning, both, suspicions)

	causes := map[bool][]wire.Note{}
	for _, l := range c.links {
		paired := slices.ContainsFunc(rails, func(r lane) bool { return r.local.Port == l.local.Port || r.remote.Port == l.remote.Port })
		if l.wire.Answer == reach.Unreachable && !paired {
			meant := l.local.Device == l.remote.Device && l.wire.Cause.Code != fabric.LinkLayerMismatch
			causes[meant] = append(causes[meant], l.wire.Cause)
		}
	}
	severity := fabric.Warning
	if verdict == reach.Unreachable {
		severity = fabric.Error
	}
	c.addGrouped(severity, both, causes[len(causes[true]) > 0])
}
