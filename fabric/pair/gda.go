package pair

import (
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A gpuPair is a process on a GPU of A and one on a GPU of B, talking over rc_gda.
type gpuPair struct {
	a, b   int
	answer reach.Answer
	// code is the finding's, and cause what lies behind it.
	code  fabric.Code
	cause wire.Note
}

// gdaResources returns each GPU's rc_gda resources, for the GPUs that have any.
func (s *Side) gdaResources() [][]*wireup.Resource {
	var gpus [][]*wireup.Resource
	for _, r := range s.resources {
		if r.Transport != reach.RCGDA {
			continue
		}
		i := slices.IndexFunc(gpus, func(own []*wireup.Resource) bool { return own[0].GPU == r.GPU })
		if i < 0 {
			i, gpus = len(gpus), append(gpus, nil)
		}
		gpus[i] = append(gpus[i], r)
	}
	slices.SortFunc(gpus, func(x, y []*wireup.Resource) int { return x[0].GPU - y[0].GPU })
	return gpus
}

func (t *trial) gpuPairs() []gpuPair {
	var pairs []gpuPair
	gpusOfB := t.b.gdaResources()
	for _, own := range t.a.gdaResources() {
		for _, theirs := range gpusOfB {
			pair := t.gpuReaches(t.a, t.b, own, theirs)
			if t.b.onePort {
				pair = t.gpuReachesPort(own, theirs)
			}
			if pair.answer != reach.Unreachable && t.b.worker != nil {
				if back := t.gpuReaches(t.b, t.a, theirs, own); back.answer != reach.Reachable {
					pair = back
				}
			}
			pair.a, pair.b = own[0].GPU, theirs[0].GPU
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// gpuReachesPort takes the best of a GPU's adapters. The peer may have other ports for the rest.
func (t *trial) gpuReachesPort(own, port []*wireup.Resource) (best gpuPair) {
	for i := range own {
		pair := t.gpuReaches(t.a, t.b, own[i:i+1], port)
		if i == 0 || pair.answer == reach.Reachable || (pair.answer == reach.Unknown && best.answer == reach.Unreachable) {
			best = pair
		}
	}
	return best
}

// gpuReaches gives each of a GPU's adapters the first of the peer's that UCX
// accepts and that is still free. UCX needs a lane on every one.
func (t *trial) gpuReaches(from, to *Side, own, theirs []*wireup.Resource) gpuPair {
	free, result := slices.Clone(theirs), gpuPair{answer: reach.Reachable}
	for _, local := range own {
		if len(free) == 0 {
			return gpuPair{answer: reach.Unreachable, code: fabric.GDANotReady, cause: wire.Note{Message: fmt.Sprintf(
				"the GPU has %s on %s and %d on %s, and UCX needs a lane on each", words.Count(len(own), "adapter"), from.name, len(theirs), to.name)}}
		}
		i := max(0, slices.IndexFunc(free, func(remote *wireup.Resource) bool {
			return local.Reaches(remote, reach.NetworkScope).Answer() != reach.Unreachable
		}))
		remote := free[i]
		free = slices.Delete(free, i, i+1)
		ucx := local.Reaches(remote, reach.NetworkScope)
		opinion := wire.WithMTU(t.opinion(from.end(local), to.end(remote)), from.end(local), to.end(remote))
		switch {
		case ucx.Answer() == reach.Unreachable && opinion.Answer == reach.Reachable:
			return gpuPair{answer: reach.Unreachable, code: fabric.GDARefused, cause: wire.Note{Code: fabric.CodeOf(ucx.Reason), Message: ucx.Why()}}
		case ucx.Answer() == reach.Unreachable:
			return gpuPair{answer: reach.Unreachable, code: fabric.CodeOf(ucx.Reason), cause: refusalNote(from.end(local), to.end(remote), ucx, opinion)}
		case opinion.Answer == reach.Unreachable:
			return gpuPair{answer: reach.Unreachable, code: fabric.GDAUnchecked, cause: opinion.Cause}
		case ucx.Answer() == reach.Unknown || opinion.Answer == reach.Unknown:
			result.answer = reach.Unknown
		}
	}
	return result
}

func (t *trial) gdaAnswer(pairs []gpuPair) reach.Answer {
	answer := reach.Reachable
	for _, s := range t.sides() {
		switch {
		case slices.ContainsFunc(s.worker.Skipped, func(skip wireup.Skip) bool { return skip.Port == nil }):
			return reach.Unreachable
		case len(s.gdaResources()) > 0:
		case s.machine.GPUs.IsUnknown():
			answer = reach.Unknown
		default:
			return reach.Unreachable
		}
	}
	if t.channelsDiffer() || t.peerLacksGDA() || (len(pairs) == 0 && answer == reach.Reachable) {
		return reach.Unreachable
	}
	for _, pair := range pairs {
		if pair.answer == reach.Unreachable {
			return pair.answer
		}
		answer = min(answer, pair.answer)
	}
	return answer
}

func (t *trial) peerLacksGDA() bool { return t.b.worker == nil && len(t.b.gdaResources()) == 0 }

func (t *trial) channelsDiffer() bool {
	return t.b.worker != nil && t.a.worker.GDAChannels() != t.b.worker.GDAChannels()
}

// explainGDA reports on rc_gda, and returns how many GPU pairs it fails.
func (e *explainer) explainGDA() (broken int) {
	severity, pairs := fabric.Error, e.best.gpus
	if e.require != GDA {
		severity, pairs = fabric.Warning, e.gpuPairs()
		if slices.ContainsFunc(e.best.lanes, func(l lane) bool { return l.local.Transport == reach.RCGDA && l.wire.Answer == reach.Unreachable }) {
			severity = fabric.Error
		}
	}
	if e.verdict != reach.Unreachable {
		severity = fabric.Warning
	}
	for _, s := range e.sides() {
		e.explainMissingGDA(s, severity)
	}
	if e.require == GDA && e.peerLacksGDA() {
		e.add(severity, e.b.name, wire.Note{
			Code: fabric.GDANotReady, Message: "its address offers no rc_gda transport",
			Fix: "Start the peer with rc_gda in UCX_TLS and its devices in UCX_NET_DEVICES. To see what its host lacks, check against a snapshot of it.",
		})
	}
	if len(pairs) > 0 && e.channelsDiffer() {
		e.add(severity, e.both(), wire.Note{Code: fabric.GDAChannelMismatch, Message: fmt.Sprintf("rc_gda has %s on %s and %d on %s",
			words.Count(e.a.worker.GDAChannels(), "channel"), e.a.name, e.b.worker.GDAChannels(), e.b.name)})
		broken = len(pairs)
	}
	// Where no RDMA lane works, the cause of that is the cause of this too.
	if e.rdmaFails() && !slices.ContainsFunc(pairs, func(p gpuPair) bool { return p.code == fabric.GDAUnchecked }) {
		return broken
	}
	failed := slices.DeleteFunc(slices.Clone(pairs), func(p gpuPair) bool { return p.answer != reach.Unreachable })
	for _, group := range groupBy(failed, func(p gpuPair) [2]fabric.Code { return [2]fabric.Code{p.code, p.cause.Code} }) {
		names := make([]string, len(group))
		for i, pair := range group {
			names[i] = fmt.Sprintf("cuda%d->cuda%d", pair.a, pair.b)
		}
		first, lead := group[0], "rc_gda has no lane for"
		switch first.code {
		case fabric.GDAUnchecked:
			lead = "UCX accepts, but the wire cannot carry (" + string(first.cause.Code) + "), rc_gda for"
		case fabric.GDARefused:
			lead = "UCX refuses, though the wire would carry it, rc_gda for"
		}
		e.add(severity, e.both(), wire.Note{Code: first.code, Fix: first.cause.Fix, Message: fmt.Sprintf("%s %d of %s: %s. For %s, %s",
			lead, len(group), words.Count(len(pairs), "GPU pair"), words.List(names), names[0], first.cause.Message)})
	}
	return max(broken, len(failed))
}

func (e *explainer) explainMissingGDA(s *Side, severity fabric.Severity) {
	if e.require != GDA && s.worker.Features&wireup.FeatureDevice == 0 {
		return
	}
	skips := slices.DeleteFunc(slices.Clone(s.worker.Skipped), func(skip wireup.Skip) bool { return skip.Port != nil })
	for _, group := range groupBy(skips, func(skip wireup.Skip) wireup.SkipCause { return skip.Cause }) {
		note := wire.Note{Code: fabric.GDANotReady, Message: "no rc_gda device: " + group[0].Why}
		if group[0].Cause == wireup.NoGDASupport {
			note.Fix = "rc_gda needs UCX 1.20 or later built with it, an mlx5 adapter for each GPU, dma-buf or nvidia_peermem, and in /etc/modprobe.d:\n" +
				`  options nvidia NVreg_RegistryDwords="PeerMappingOverride=1;"`
		}
		e.add(severity, s.name+" "+words.List(devicesOf(group)), note)
	}
	if len(skips) == 0 && len(s.gdaResources()) == 0 && !s.machine.GPUs.IsUnknown() && s.failure == nil {
		e.add(severity, s.name, wire.Note{Code: fabric.GDANotReady, Message: "it has no NVIDIA GPU with an rc_gda device", Fix: "Check with nvidia-smi that the GPUs are visible."})
	}
}
