package ucx

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/stack"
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
	cause cause.Cause
}

func gpuOf(i *stack.Iface) int { return resourceOf(i).GPU }

// gdaIfaces returns each GPU's rc_gda interfaces, for the GPUs in question that have any.
func (m *model) gdaIfaces() [][]*stack.Iface {
	chosen := m.Options.GPUs
	gpus := group.By(group.Where(m.Ifaces, func(i *stack.Iface) bool {
		return i.Transport == reach.RCGDA && (len(chosen) == 0 || chosen[0] == wireup.NoGPU || slices.Contains(chosen, gpuOf(i)))
	}), gpuOf)
	slices.SortFunc(gpus, func(x, y []*stack.Iface) int { return gpuOf(x[0]) - gpuOf(y[0]) })
	return gpus
}

func (m *model) gpuPairs(other *model) (pairs []gpuPair) {
	gpusOfB := other.gdaIfaces()
	for _, own := range m.gdaIfaces() {
		for _, theirs := range gpusOfB {
			pair := gpuReaches(own, theirs)
			if other.isOnePort() {
				pair = gpuReachesPort(own, theirs)
			}
			if pair.answer != reach.Unreachable && other.worker != nil {
				if back := gpuReaches(theirs, own); back.answer != reach.Reachable {
					pair = back
				}
			}
			pair.a, pair.b = gpuOf(own[0]), gpuOf(theirs[0])
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// gpuReachesPort takes the best of a GPU's adapters. The peer may have other ports for the rest.
func gpuReachesPort(own, port []*stack.Iface) (best gpuPair) {
	for i := range own {
		if pair := gpuReaches(own[i:i+1], port); i == 0 || pair.answer.Worse(best.answer) != pair.answer {
			best = pair
		}
	}
	return best
}

// gpuReaches gives each of a GPU's adapters the first of the peer's that UCX
// accepts and that is still free. UCX needs a lane on every one.
func gpuReaches(own, theirs []*stack.Iface) gpuPair {
	from, to := own[0].Process, theirs[0].Process
	free, result := slices.Clone(theirs), gpuPair{answer: reach.Reachable}
	for _, local := range own {
		if len(free) == 0 {
			return gpuPair{answer: reach.Unreachable, code: fabric.GDANotReady, cause: cause.New("",
				"the GPU has %s on %s and %d on %s, and UCX needs a lane on each", words.Count(len(own), "adapter"), from.Name(), len(theirs), to.Name())}
		}
		i := max(0, slices.IndexFunc(free, func(remote *stack.Iface) bool { return from.Accepts(local, remote).Answer != reach.Unreachable }))
		remote := free[i]
		free = slices.Delete(free, i, i+1)
		ucx, wires := from.Accepts(local, remote), stack.Wire(local, remote)
		switch {
		case ucx.Answer == reach.Unreachable && wires.Answer == reach.Reachable:
			return gpuPair{answer: reach.Unreachable, code: fabric.GDARefused, cause: ucx.Cause}
		case ucx.Answer == reach.Unreachable:
			return gpuPair{answer: reach.Unreachable, code: ucx.Cause.Code, cause: stack.Refusal(stack.Path{Local: local, Remote: remote}, ucx, wires)}
		case wires.Answer == reach.Unreachable:
			return gpuPair{answer: reach.Unreachable, code: fabric.GDAUnchecked, cause: wires.Cause}
		}
		result.answer = result.answer.Worse(ucx.Answer).Worse(wires.Answer)
	}
	return result
}

func (m *model) gpusWithoutGDA() []wireup.Skip {
	return group.Where(m.worker.Skipped, func(skip wireup.Skip) bool { return skip.Port == nil })
}

func (m *model) gdaAnswer(other *model) reach.Answer {
	answer := reach.Reachable
	for _, own := range m.withWorker(other) {
		switch {
		case own.gpusWithoutGDA() != nil:
			return reach.Unreachable
		case len(own.gdaIfaces()) > 0:
		case own.Host.GPUs.IsUnknown() || own.HidesRDMA:
			answer = reach.Unknown
		default:
			return reach.Unreachable
		}
	}
	if m.channelsDiffer(other) || other.publishesNoGDA() {
		return reach.Unreachable
	}
	for _, pair := range m.gpuPairs(other) {
		answer = answer.Worse(pair.answer)
	}
	return answer
}

func (m *model) publishesNoGDA() bool { return m.worker == nil && len(m.gdaIfaces()) == 0 }

func (m *model) channelsDiffer(other *model) bool {
	return other.worker != nil && m.worker.GDAChannels() != other.worker.GDAChannels()
}

var gapGPUs = wire.Gap{Fact: "its GPUs, and which have an rc_gda device", Command: "UCX_IB_GDA_RETAIN_INACTIVE_CTX=y ucx_info -d; nvidia-smi topo -m"}

// explainGDA reports on rc_gda, and returns a headline if it was asked for and fails.
func (m *model) explainGDA(list *cause.List, other *model, j stack.Judged) (headline cause.Text) {
	severity, pairs := fabric.Warning, m.gpuPairs(other)
	if j.GDA && j.Verdict == reach.Unreachable {
		severity = fabric.Error
	}
	for _, own := range m.withWorker(other) {
		if own.worker.Features&wireup.FeatureDevice != 0 {
			own.explainMissingGDA(list, severity, j)
		}
	}
	if j.GDA && other.publishesNoGDA() {
		list.Add(severity, cause.New(fabric.GDANotReady, "its address offers no rc_gda transport").In(other.Place()).
			Fixf("Start the peer with rc_gda in UCX_TLS and its devices in UCX_NET_DEVICES. To see what its host lacks, check against a snapshot of it."))
	}
	failed := group.Where(pairs, func(p gpuPair) bool { return p.answer == reach.Unreachable })
	broken := len(failed)
	if len(pairs) > 0 && m.channelsDiffer(other) {
		own, theirs := m.worker.GDAChannels(), other.worker.GDAChannels()
		list.Add(severity, cause.New(fabric.GDAChannelMismatch, "rc_gda has %s on %s and %d on %s", words.Count(own, "channel"), m.Name(), theirs, other.Name()).
			Across(m.Place(), other.Place()).Differing("channels", own, theirs))
		broken = len(pairs)
	}
	// Where no RDMA lane works, the cause of that is the cause of this too.
	if j.RDMAFails && !slices.ContainsFunc(pairs, func(p gpuPair) bool { return p.code == fabric.GDAUnchecked }) {
		return headline
	}
	for _, alike := range group.By(failed, func(p gpuPair) [2]fabric.Code { return [2]fabric.Code{p.code, p.cause.Code} }) {
		names := group.Map(alike, func(p gpuPair) string { return fmt.Sprintf("cuda%d->cuda%d", p.a, p.b) })
		c, lead := alike[0].cause, cause.Textf("rc_gda has no lane for")
		switch alike[0].code {
		case fabric.GDAUnchecked:
			lead = cause.Textf("UCX accepts, but the wire cannot carry (%s), rc_gda for", c.Code)
		case fabric.GDARefused:
			lead = cause.Textf("UCX refuses, though the wire would carry it, rc_gda for")
		}
		if c.At == nil {
			c = c.Across(m.Place(), other.Place())
		}
		c.Code, c.Message = alike[0].code, cause.Textf("%v %d of %s: %s. For %s, %v", lead, len(alike), words.Count(len(pairs), "GPU pair"), words.List(names), names[0], c.Message)
		if m.asksForGDA() {
			list.Add(severity, c)
		} else if !list.Has(alike[0].cause.Code) {
			list.Add(fabric.Info, c)
		}
	}
	switch {
	case broken == 0 || !m.asksForGDA():
	case j.Verdict == reach.Reachable:
		headline = cause.Textf("rc_gda fails for %s", words.Count(broken, "GPU pair"))
	case severity == fabric.Error && j.Choice.Connects && !j.RDMAFails:
		headline = cause.Textf("rc_gda fails for %s of %s and %s", words.Count(broken, "GPU pair"), m.Name(), other.Name())
	}
	return headline
}

// asksForGDA reports whether anything shows that the job uses rc_gda.
func (m *model) asksForGDA() bool {
	list := m.worker.Env["UCX_TLS"]
	return m.worker.Features&wireup.FeatureDevice != 0 || (strings.Contains(list, reach.RCGDA.String()) && !strings.HasPrefix(list, "^"))
}

func (m *model) explainMissingGDA(list *cause.List, severity fabric.Severity, j stack.Judged) {
	skips, gpus := m.gpusWithoutGDA(), m.gdaIfaces()
	for _, alike := range group.By(skips, func(skip wireup.Skip) wireup.SkipCause { return skip.Cause }) {
		c := cause.New(fabric.GDANotReady, "no rc_gda device: %s", alike[0].Why).
			In(group.Map(alike, func(skip wireup.Skip) cause.Place { return cause.Place{Host: m.Name(), Name: skip.Device} })...)
		if alike[0].Cause == wireup.NoGDASupport {
			c = c.Fixf("rc_gda needs UCX 1.20 or later built with it, an mlx5 adapter for each GPU, dma-buf or nvidia_peermem, and in /etc/modprobe.d:\n" +
				`  options nvidia NVreg_RegistryDwords="PeerMappingOverride=1;"`)
		}
		list.Add(severity, c)
	}
	guessed := func(i *stack.Iface) bool { return i.Doubts&^i.Port.Doubts&wireup.DoubtActive != 0 }
	switch {
	case j.Verdict == reach.Unknown && (slices.ContainsFunc(slices.Concat(gpus...), guessed) || (len(gpus) == 0 && m.Host.GPUs.IsUnknown())):
		list.Add(fabric.Warning, wire.Missing(gapGPUs).In(m.Place()))
	case len(skips) == 0 && len(gpus) == 0 && !m.Host.GPUs.IsUnknown() && m.failure == nil:
		list.Add(severity, cause.New(fabric.GDANotReady, "it has no NVIDIA GPU with an rc_gda device").In(m.Place()).Fixf("Check with nvidia-smi that the GPUs are visible."))
	}
}
