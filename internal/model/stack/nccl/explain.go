package nccl

import (
	"maps"
	"slices"
	"strconv"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
)

const showTopology = "nvidia-smi topo -m"

func (m *model) Explain(list *cause.List, other *stack.Process, j stack.Judged) (headline cause.Text) {
	peer := modelOf(other)
	switch {
	case m.Failure != nil || peer.Failure != nil:
	case j.Choice.MayConnect:
		list.Add(fabric.Warning, *m.beyondModel(peer))
	case m.node.Network != peer.node.Network && j.Verdict == reach.Unreachable:
		headline = m.networksDiffer(peer)
	case m.node.Network == peer.node.Network:
		m.explainConnections(list, peer, j)
	}
	for i := range list.Entries {
		if list.Entries[i].Code == fabric.TCPFallback {
			list.Entries[i].Fix = cause.Textf("Remove the cause that is reported with it. %s=IB turns the fall-back into an error.", nccl.Net)
		}
	}
	for _, side := range []*model{m, peer} {
		side.explainSettings(list)
		side.explainAssumptions(list)
		if j.Verdict == reach.Reachable {
			side.explainGPUDirect(list)
		}
	}
	return headline
}

func (m *model) explainConnections(list *cause.List, peer *model, j stack.Judged) {
	if (m.lostFabric(peer) || peer.lostFabric(m)) && list.Errors() != nil {
		return
	}
	switch bootstrap := m.bootstrap(peer); {
	case bootstrap.Answer == reach.Unknown && j.Verdict == reach.Unknown:
		list.Add(fabric.Warning, bootstrap.Cause)
	case bootstrap.Answer == reach.Unreachable && j.Choice.Obstacle == nil:
		list.Add(fabric.Error, bootstrap.Cause)
	}
	var refused []cause.Cause
	failing, railsWork := map[nccl.Use][]cause.Cause{}, false
	for _, c := range m.connections(peer) {
		switch opinion := m.opinion(c.Path); {
		case c.mustWork() && m.Accepts(c.Local, c.Remote).Answer == reach.Unreachable:
			refused = append(refused, m.refusals(c.Path)...)
		case opinion.Answer == reach.Reachable:
			railsWork = railsWork || c.mustWork()
		case opinion.Answer == reach.Unreachable, c.use == nccl.Searched:
			failing[c.use] = append(failing[c.use], opinion.Cause)
		}
	}
	// The engine has the first obstacle, and other ports may have others.
	for _, c := range refused {
		if !c.Between || !list.Has(c.Code) {
			list.Add(fabric.Error, c)
		}
	}
	for _, sides := range [][2]*model{{m, peer}, {peer, m}} {
		if (j.Verdict == reach.Unknown || !j.Choice.Connects) && m.node.Network == nccl.IB {
			sides[0].AddSkips(list, fabric.Warning, group.Where(sides[0].Skips, func(s stack.Skip) bool {
				return !s.Unwanted && slices.ContainsFunc(sides[1].Ifaces, func(i *stack.Iface) bool { return i.Name == s.Port.Name })
			}))
		}
	}
	switch {
	case j.Verdict == reach.Unknown && failing[nccl.Searched] != nil:
		list.Add(fabric.Warning, m.mayConnect(peer, fabric.MissingFacts, "the facts do not show whether NCCL's search for rings and trees takes", failing[nccl.Searched]))
	case j.Verdict == reach.Reachable && failing[nccl.Unlikely] != nil:
		list.Add(fabric.Warning, m.mayConnect(peer, failing[nccl.Unlikely][0].Code, "the GPUs' places are not shown. Unless each has NVLink and one of the fastest ports beside it, NCCL also connects", failing[nccl.Unlikely]))
	case j.Verdict == reach.Unreachable && j.Choice.Connects && railsWork && len(list.Entries) > 0:
		if why := m.whyAcrossRails(peer, failing); !why.IsZero() {
			list.Entries[0].Message = cause.Textf("%v: %v", list.Entries[0].Message, why)
		}
	}
}

// mayConnect is the cause of some failing paths that NCCL may or may not take.
func (m *model) mayConnect(peer *model, code fabric.Code, lead string, failing []cause.Cause) cause.Cause {
	c := cause.New(code, "%s %s that may not work: %v", lead, words.Count(len(failing), "path"), failing[0].Message).Across(m.Place(), peer.Place())
	c = c.Fixf("Name the compute ports in %s. If the rails do not reach each other, set %s=0.", nccl.HCA, nccl.CrossNIC)
	if len(m.node.GPUs) == 0 || len(peer.node.GPUs) == 0 {
		c.Fix = cause.Textf("%v Or add the output of: %s", c.Fix, showTopology)
	}
	return c
}

// whyAcrossRails explains a failure of paths between ports of two names, where those of one name work.
func (m *model) whyAcrossRails(peer *model, failing map[nccl.Use][]cause.Cause) (why cause.Text) {
	for _, c := range slices.Concat(failing[nccl.Crossing], failing[nccl.Rail], failing[nccl.Send]) {
		if len(c.At) < 2 || c.At[0].Name == c.At[1].Name {
			return why
		}
	}
	for _, side := range []*model{m, peer} {
		if name := side.node.CrossesRailsBy(); name != "" {
			return cause.Textf("%s lets it connect one rail to another", side.setting(name))
		}
	}
	switch {
	case m.node.IsSplit() || peer.node.IsSplit():
		return cause.Textf("without NVLink it takes each socket's GPUs for a node of their own, and connects one rail to another between them")
	case len(m.node.NICs) != len(peer.node.NICs):
		return cause.Textf("it has %s on %s and %d on %s, so they do not pair off rail by rail", words.Count(len(m.node.NICs), "port"), m.Name(), len(peer.node.NICs), peer.Name())
	case failing[nccl.Send] != nil:
		return cause.Textf("a send goes from one GPU's adapter to the other's, unless PXN can relay it. A job with only rings and trees may work")
	}
	return why
}

func (m *model) explainSettings(list *cause.List) {
	for _, name := range m.node.Env.Unmodelled() {
		list.Add(fabric.Warning, cause.New(fabric.SettingIgnored, "%s can change what NCCL connects, and is not modelled", m.setting(name)).In(m.Place()).
			Fixf("NCCL_DEBUG=INFO shows what NCCL makes of it, and reachwire explain reads that log."))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Options.Env)) {
		if !nccl.BearsOn(name) {
			list.Add(fabric.Info, cause.New(fabric.SettingIgnored, "%s is not one of the settings that decide what NCCL connects", name).In(m.Place()).Fixf("Nothing, unless it is misspelt."))
		}
	}
	if unmatched := m.node.Unmatched(); unmatched != nil && len(m.node.NICs) > 0 && !m.Host.HidesPorts() {
		list.Add(fabric.Warning, cause.New(fabric.DeviceNotFound, "%s names %s, which the host does not have. NCCL goes on with the rest", nccl.HCA, words.List(unmatched)).
			In(m.Place()).Fixf("Name ports as ibv_devinfo lists them."))
	}
}

func (m *model) explainAssumptions(list *cause.List) {
	assume := func(holds bool, command, format string, args ...any) {
		if holds {
			list.Add(fabric.Info, cause.Assume(command, format, args...).In(m.Place()))
		}
	}
	node, facts := m.node, m.Host.NCCL
	if facts.Version.IsUnknown() {
		list.Add(fabric.Info, cause.Assume("", "NCCL is %v, with no network plugin", node.Version).In(m.Place()).Fixf("Give the release with --nccl. NCCL_DEBUG=VERSION prints it."))
	}
	assume(facts.Version.IsKnown() && !node.Env.NamesPlugin(), "", "NCCL loads no network plugin")
	assume(!node.Version.IsModelled(), "", "NCCL %v chooses as the nearest release from %v to %v does", node.Version, nccl.Oldest, nccl.Newest)
	assume(facts.Env == nil || facts.Conf == nil, "env | grep NCCL; cat /etc/nccl.conf", "there are no NCCL settings beside those that are shown")
	assume(node.Bootstrap.Assumed, wire.GapNetdevs.Command, "NCCL starts over an interface that reaches the other host")
	assume(node.Network == nccl.Socket && !m.AllowsRDMA && !node.Bootstrap.Named, "", "its data keeps to the interface that it starts over. It may take any that %s allows", nccl.SocketIfname)
	assume(len(node.Devices) > 1 && len(node.GPUs) == 0, showTopology, "NCCL uses the fastest ports, and pairs them with the other host's in order")
	assume(len(node.Devices) > 1 && len(node.GPUs) > 1 && node.GPUs[0].NVLinks == nil, showTopology, "the GPUs have NVLink to each other if their model is sold with it")
}

// explainGPUDirect covers GPUs that go without it although the drivers offer it.
func (m *model) explainGPUDirect(list *cause.List) {
	indirect := func(a nccl.Adapter) bool { return !a.GPUDirect }
	gpus := group.Where(m.node.GPUs, func(gpu *nccl.GPU) bool { return slices.ContainsFunc(gpu.Adapters, indirect) })
	if gpus == nil || list.Has(fabric.NoGPUDirect) && m.node.HasGPUDirect().Is(false) {
		return
	}
	adapter := gpus[0].Adapters[slices.IndexFunc(gpus[0].Adapters, indirect)]
	c := cause.New(fabric.NoGPUDirect, "data for GPU %s travels through host memory", words.List(group.Map(gpus, func(gpu *nccl.GPU) string { return strconv.Itoa(gpu.Index) }))).In(m.Place())
	severity := fabric.Warning
	switch {
	case m.node.HasGPUDirect().Is(false):
		c.Message = cause.Textf("%v, since NCCL has neither nvidia_peermem nor dma-buf", c.Message)
	case adapter.Distance < nccl.ThroughCPU || m.node.Env[nccl.GDRLevel] != "":
		c.Message, c.Fix = cause.Textf("%v, because of %s", c.Message, m.setting(nccl.GDRLevel)), cause.Textf("Unset %s, or raise it.", nccl.GDRLevel)
	default:
		severity, c.Message = fabric.Info, cause.Textf("%v: %s is as far as %v from GPU %d", c.Message, adapter.Name(), adapter.Distance, gpus[0].Index)
		c.Fix = cause.Textf("Nothing, if the machine has no PCIe switches. %s=%v makes NCCL use GPUDirect there, which is faster on some processors.", nccl.GDRLevel, adapter.Distance)
	}
	list.Add(severity, c)
}
