package pair

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A gap is a missing fact, and the command that supplies it.
type gap struct{ fact, command string }

var (
	gapDevices = gap{"its RDMA devices", "ibv_devinfo -v"}
	gapState   = gap{"the state and link layer of its ports", "ibv_devinfo -v"}
	gapGIDs    = gap{"the GIDs of its ports, with their RoCE versions", "show_gids"}
	gapPKeys   = gap{"the P_Keys of its ports", "grep -v 0x0000 /sys/class/infiniband/*/ports/*/pkeys/*"}
	gapPrefix  = gap{"the subnet prefix of its ports", "rdma link"}
	gapNetdevs = gap{"its interfaces and addresses", "ip addr"}
	gapRoutes  = gap{"its routes", "ip route show table all; ip rule"}
	gapRoutes6 = gap{"its IPv6 routes", "ip -6 route show table all; ip -6 rule"}
	gapGPUs    = gap{"its GPUs, and which have an rc_gda device", "ucx_info -d; nvidia-smi topo -m"}
	gapMask    = gap{"the prefix length that UCX compares (set UCX_IB_ROCE_SUBNET_PREFIX_LEN)", "ip addr"}

	gapOtherPKeys = gap{"the rest of its ports' P_Key tables", gapPKeys.command}
)

// gapsOf lists what is missing about a side's resources.
func (s *Side) gapsOf(resources []*wireup.Resource, peerDoubts wireup.Doubt) []gap {
	var gaps []gap
	note := func(missing bool, g gap) {
		if missing && !slices.Contains(gaps, g) {
			gaps = append(gaps, g)
		}
	}
	for _, r := range resources {
		if r.Transport == reach.RCGDA {
			note(r.Doubts&^r.Port.Doubts&wireup.DoubtActive != 0, gapGPUs)
			continue
		}
		rdma := r.Port != nil
		note(rdma && r.Doubts&(wireup.DoubtActive|wireup.DoubtLinkLayer) != 0, gapState)
		note(rdma && r.Doubts&wireup.DoubtAddress != 0, gapGIDs)
		note(hasSomePKeys(r), gapOtherPKeys)
		note(!hasSomePKeys(r) && (r.Doubts&wireup.DoubtPartition != 0 || r.Doubts&^peerDoubts&wireup.AssumedPKey != 0), gapPKeys)
		note(r.Doubts&^peerDoubts&wireup.AssumedPrefix != 0, gapPrefix)
		note(!rdma && r.Doubts != 0, gapNetdevs)
		note(r.IB.PrefixMayBeLonger, gapMask)
		if r.IP.IsValid() && !r.IP.IsLoopback() {
			_, knowledge := ports.KnownRoutes(s.machine.Host, r.IP)
			note(knowledge == ports.SomeRoutes, map[bool]gap{true: gapRoutes, false: gapRoutes6}[r.IP.Is4()])
			note(r.Netdev == "" && r.Doubts&wireup.DoubtAddress == 0, gapNetdevs)
		}
	}
	return gaps
}

// hasSomePKeys reports whether a resource's P_Key is from a table that is shown in part, and so is not the assumed default.
func hasSomePKeys(r *wireup.Resource) bool {
	return r.Port != nil && r.Doubts&^r.Port.Doubts&wireup.AssumedPKey != 0
}

func (t *trial) gaps(s *Side) []gap {
	relevant := slices.DeleteFunc(slices.Clone(s.resources), func(r *wireup.Resource) bool {
		return (r.Port == nil && t.require != Any) || (r.Transport == reach.RCGDA && t.require != GDA)
	})
	peerDoubts := t.other(s).allDoubts()
	if slices.ContainsFunc(t.other(s).resources, hasSomePKeys) {
		peerDoubts &^= wireup.AssumedPKey
	}
	gaps := s.gapsOf(relevant, peerDoubts)
	if s.mayHide(reach.RCVerbs) {
		gaps = append(gaps, gapDevices)
	}
	if s.mayHide(reach.TCP) && (t.require == Any || t.lacksOnlyAuxiliary()) && !slices.Contains(gaps, gapNetdevs) {
		gaps = append(gaps, gapNetdevs)
	}
	if t.require == GDA && s.machine.GPUs.IsUnknown() && len(s.gdaResources()) == 0 {
		gaps = append(gaps, gapGPUs)
	}
	return gaps
}

func (s *Side) allDoubts() (doubts wireup.Doubt) {
	for _, r := range s.resources {
		doubts |= r.Doubts
	}
	return doubts
}

func (t *trial) namesWithGaps() []string {
	var names []string
	for _, s := range t.sides() {
		if len(t.gaps(s)) > 0 {
			names = append(names, s.name)
		}
	}
	return names
}

func (f *findings) addGaps(s *Side, gaps []gap) {
	if len(gaps) == 0 {
		return
	}
	var facts, commands []string
	for _, g := range gaps {
		facts = append(facts, g.fact)
		if !slices.Contains(commands, g.command) {
			commands = append(commands, g.command)
		}
	}
	f.add(fabric.Warning, s.name, wire.Note{
		Code: fabric.MissingFacts, Message: "the input does not show " + strings.Join(facts, "; nor "),
		Fix: "Run reachwire snapshot there, or add the output of:\n  " + strings.Join(commands, "\n  "),
	})
}

// addPairGaps names what the wire lacks about a pair, rather than about either side.
func (f *findings) addPairGaps(subject string, lanes []lane) {
	var notes []wire.Note
	for _, l := range lanes {
		if l.wire.Answer == reach.Unknown && l.wire.Cause.Fix != "" {
			notes = append(notes, l.wire.Cause)
		}
	}
	f.addGrouped(fabric.Warning, subject, notes)
}

// explainGaps names the missing facts behind an unknown, and the assumptions behind any answer.
func (e *explainer) explainGaps() {
	if e.verdict == reach.Unknown {
		for _, s := range e.sides() {
			e.addGaps(s, e.gaps(s))
		}
		e.addPairGaps(e.both(), e.best.lanes)
		if !e.has(fabric.MissingFacts) {
			e.add(fabric.Warning, e.both(), wire.Note{Code: fabric.MissingFacts, Message: "the input does not show enough of them", Fix: "Run reachwire snapshot on both."})
		}
	}
	for _, s := range e.sides() {
		e.addAssumptions(s, slices.DeleteFunc(slices.Clone(s.resources), func(r *wireup.Resource) bool { return r.Port == nil && e.require != Any }))
		if e.verdict != reach.Unknown && slices.ContainsFunc(s.resources, hasSomePKeys) {
			e.assume(s, "no P_Key that is not shown is a full member, which UCX would prefer", gapPKeys.command)
		}
		if s.machine.UCX.Env == nil {
			e.assume(s, "UCX has no settings but those on the command line", "")
		}
		if version := s.worker.Version; version < reach.Oldest {
			e.assume(s, fmt.Sprintf("UCX %v follows the rules of %v, the oldest release that is modelled", version, reach.Oldest), "")
		} else if !s.machine.UCX.Version.IsKnown() && s.options.Version == 0 {
			e.assume(s, "UCX is "+version.String(), "ucx_info -v")
		} else if version != reach.Reference {
			e.assume(s, fmt.Sprintf("UCX %v chooses among the paths that it accepts as %v does", version, reach.Reference), "")
		}
		if slices.ContainsFunc(s.resources, func(r *wireup.Resource) bool { return r.Port != nil && r.Port.Adapter.DC.IsUnknown() }) {
			e.assume(s, "the adapters have their model's usual capabilities", "ucx_info -d")
		}
		if len(s.worker.Assumptions) > 0 {
			e.assume(s, "links and distances are the usual ones (reachwire lanes says which)", "")
		}
		doubtful := slices.ContainsFunc(s.resources, func(r *wireup.Resource) bool { return r.Transport == reach.TCP && r.Doubts != 0 })
		if e.verdict == reach.Reachable && e.require != Any && (doubtful || s.mayHide(reach.TCP)) {
			e.assume(s, "UCX adds no broken TCP lane on an interface that is not shown", gapNetdevs.command)
		}
	}
	if e.b.worker == nil && e.verdict == reach.Reachable {
		e.assume(e.b, "it accepts "+e.a.name+" and has a route back, which an address does not show", "")
		if e.b.onePort && e.require == GDA {
			e.assume(e.b, "it has rc_gda on that port, which a device address does not show", "")
		}
	}
}

func (f *findings) addAssumptions(s *Side, resources []*wireup.Resource) {
	var doubts wireup.Doubt
	for _, r := range resources {
		switch {
		case r.Port != nil && r.Port.LinkLayer == ibaddr.Ethernet:
			doubts |= r.Doubts
		case hasSomePKeys(r):
			doubts |= r.Doubts &^ (wireup.AssumedGIDs | wireup.AssumedPKey)
		default:
			doubts |= r.Doubts &^ wireup.AssumedGIDs
		}
		if !r.IP.IsValid() || r.IP.IsLoopback() || r.Doubts&wireup.DoubtAddress != 0 {
			continue
		}
		switch _, knowledge := ports.KnownRoutes(s.machine.Host, r.IP); {
		case knowledge == ports.MainTableOnly:
			f.assume(s, "there are no routing tables beside the main one", gapRoutes.command)
		case knowledge == ports.SomeRoutes && !f.has(fabric.MissingFacts):
			f.assume(s, "no route that is not shown overrides those that are, or that the addresses imply", gapRoutes.command)
		}
	}
	for _, a := range []struct {
		doubt         wireup.Doubt
		text, command string
	}{
		{wireup.AssumedPKey, "the P_Key is the default, " + ibaddr.DefaultPKey.String(), gapPKeys.command},
		{wireup.AssumedPrefix, "the subnet prefix is the default, fe80::", gapPrefix.command},
		{wireup.AssumedGIDs, "each port has a RoCE v2 GID for its interface's IPv4 address", gapGIDs.command},
		{wireup.AssumedMTU, "the ports' MTUs agree", "ibv_devinfo"},
	} {
		if doubts&a.doubt != 0 {
			f.assume(s, a.text, a.command)
		}
	}
	if s.machine.DevicesPartial && len(s.worker.Ports) > 0 {
		f.assume(s, "the job uses only the RDMA devices that are shown", "ibv_devinfo")
	}
}

func (f *findings) assume(s *Side, text, command string) {
	note := wire.Note{Code: fabric.Assumption, Message: text, Fix: "Nothing, if it holds."}
	if command != "" {
		note.Fix = "To confirm it, add the output of: " + command
	}
	if i := slices.IndexFunc(f.list, func(earlier fabric.Finding) bool { return earlier.Message == text }); i < 0 || !slices.Contains(strings.Split(f.list[i].Subject, "; "), s.name) {
		f.add(fabric.Info, s.name, note)
	}
}
