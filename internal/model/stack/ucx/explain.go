package ucx

import (
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

func (m *model) ExplainLack(list *cause.List, severity fabric.Severity, medium wire.Medium) {
	unavailable := func(text string) {
		list.Add(severity, cause.New(fabric.TransportNotAvailable, "%s", text).In(m.Place()))
	}
	if m.worker == nil {
		unavailable("its address offers no RDMA transport")
		return
	}
	h, unknown := m.Host, m.worker.UnknownDevices
	wanted := slices.ContainsFunc(h.Ports, func(p *ports.Port) bool { return m.worker.AllowsDevice(p.Name) })
	switch down := m.downNetdevs(); {
	case medium == wire.Socket && len(down) > 0:
		for _, netdev := range down {
			list.Add(severity, m.noLink(netdev))
		}
	case medium == wire.Socket && (!wanted || !m.AllowsRDMA):
		if len(unknown) > 0 {
			list.Add(severity, m.unknownDevices(unknown))
		} else if m.failure != nil {
			unavailable("UCX would not start: UCX_TLS and the device lists leave it no transport")
		}
	case len(h.Ports) == 0 && h.Devices.IsUnknown() && !h.UCX.Resources.IsUnknown():
		unavailable("ucx_info -d shows no RDMA transport: this UCX lacks verbs support, or finds no usable port")
	case len(h.Ports) == 0 && !m.AllowsRDMA:
		unavailable("UCX_TLS allows no RDMA transport")
	case len(h.Ports) > 0 && !wanted && slices.ContainsFunc(unknown, isPortName):
		list.Add(severity, m.unknownDevices(unknown))
	default:
		m.ExplainPorts(list, severity)
		if len(h.Ports) == 0 && len(m.worker.UnknownTransports) > 0 {
			list.Add(fabric.Warning, m.unknownTransports())
		}
	}
}

// downNetdevs returns the interfaces without a link that UCX_NET_DEVICES names, or that tcp would otherwise use.
func (m *model) downNetdevs() (down []*host.Netdev) {
	for i := range m.Host.Netdevs {
		netdev := &m.Host.Netdevs[i]
		if !ports.IsDown(netdev) || !m.worker.Allows(reach.TCP) {
			continue
		}
		usual := len(netdev.IPv4) > 0 && netdev.Name != "lo" && !ports.IsVirtualBridge(netdev.Name) && m.worker.AllowsDevice(netdev.Name)
		if usual || slices.Contains(m.worker.UnknownDevices, netdev.Name) {
			down = append(down, netdev)
		}
	}
	return down
}

func (m *model) noLink(netdev *host.Netdev) cause.Cause {
	return wire.NoLink(netdev).In(cause.Place{Host: m.Name(), Name: netdev.Name})
}

func (m *model) unknownDevices(names []string) cause.Cause {
	c := cause.New(fabric.DeviceNotFound, "UCX_NET_DEVICES names %s, which UCX does not find", words.List(names)).In(m.Place())
	if active := group.Where(m.Host.Ports, func(p *ports.Port) bool { return p.Active }); active != nil {
		c.Message = cause.Textf("%v; the active ports are %s", c.Message, words.List(ports.Names(active)))
	}
	return c
}

func (m *model) unknownTransports() cause.Cause {
	return cause.New(fabric.TransportNotAvailable, "UCX_TLS names %s, which UCX does not have there", words.List(m.worker.UnknownTransports)).In(m.Place())
}

func (m *model) Explain(list *cause.List, peer *stack.Process, j stack.Judged) cause.Text {
	other := modelOf(peer)
	headline := m.explainGDA(list, other, j)
	for _, own := range m.withWorker(other) {
		own.explainSettings(list)
		own.explainAssumptions(list)
	}
	if other.worker != nil {
		m.assumeOfMachines(list, other)
		other.assumeOfMachines(list, m)
	}
	if other.isOnePort() && j.GDA && j.Verdict == reach.Reachable {
		list.Add(fabric.Info, cause.Assume("", "it has rc_gda on that port, which a device address does not show").In(peer.Place()))
	}
	return headline
}

// withWorker returns those of the two whose host is known.
func (m *model) withWorker(other *model) []*model {
	if other.worker == nil {
		return []*model{m}
	}
	return []*model{m, other}
}

func (m *model) explainSettings(list *cause.List) {
	for _, setting := range m.worker.Ignored {
		list.Add(fabric.Warning, cause.New(fabric.SettingIgnored, "%s %s", setting.Name, setting.Why).In(m.Place()))
	}
	unknown := slices.Clone(m.worker.UnknownDevices)
	for _, netdev := range m.downNetdevs() {
		c := m.noLink(netdev)
		if slices.Contains(unknown, netdev.Name) && !slices.ContainsFunc(list.Entries, func(e cause.Entry) bool { return slices.Contains(e.At, c.At[0]) }) {
			list.Add(fabric.Warning, c)
		}
		unknown = slices.DeleteFunc(unknown, func(name string) bool { return name == netdev.Name })
	}
	if unknown = slices.DeleteFunc(unknown, m.mayExist); len(unknown) > 0 && !list.Has(fabric.DeviceNotFound) {
		list.Add(fabric.Warning, m.unknownDevices(unknown))
	}
	if slices.ContainsFunc(m.worker.UnknownTransports, func(name string) bool { return !wireup.IsTransportName(name) }) {
		list.Add(fabric.Warning, m.unknownTransports())
	}
}

// mayExist reports whether a device that UCX would not list is there but unusable, or merely not shown.
func (m *model) mayExist(name string) bool {
	if isPortName(name) {
		return m.Host.HidesPorts() || m.Host.Port(name) != nil
	}
	return m.Host.HidesNetdevs()
}

func (m *model) explainAssumptions(list *cause.List) {
	assume := func(holds bool, command, format string, args ...any) {
		if holds {
			list.Add(fabric.Info, cause.Assume(command, format, args...).In(m.Place()))
		}
	}
	installed, version := &m.Host.UCX, m.worker.Version
	assume(installed.Env == nil, "", "UCX has no settings but those on the command line")
	assume(installed.Env != nil && installed.Conf.IsUnknown(), "", "no ucx.conf changes UCX's settings")
	switch {
	case version < reach.Oldest:
		assume(true, "", "UCX %v follows the rules of %v, the oldest release that is modelled", version, reach.Oldest)
	case !installed.Version.IsKnown() && m.Options.Version == 0:
		assume(true, "ucx_info -v", "UCX is %v", version)
	default:
		assume(m.worker.StandIn() != "", "", "%s", m.worker.StandIn())
	}
	listed := !installed.Resources.IsUnknown() && !installed.ResourcesPartial
	assume(installed.Modules.IsUnknown() && !listed, "ucx_info -d", "UCX was built with the usual modules")
	assume(slices.ContainsFunc(m.Ifaces, func(i *stack.Iface) bool { return i.Port != nil && lacksCapabilities(i.Port.Adapter) }),
		"ucx_info -d", "the adapters have their model's usual capabilities")
	if len(m.worker.Assumptions) > 0 {
		c := cause.Assume("", "links and distances are the usual ones (reachwire lanes says which)").In(m.Place())
		for _, assumed := range m.worker.Assumptions {
			c = c.Differing("assumed", assumed.What)
		}
		list.Add(fabric.Info, c)
	}
}

// assumeOfMachines names what the transports that use no network take for granted.
func (m *model) assumeOfMachines(list *cause.List, other *model) {
	assume := func(holds bool, command, text string) {
		if holds {
			list.Add(fabric.Info, cause.Assume(command, "%s", text).In(m.Place()))
		}
	}
	h, peer := m.Host, other.Host
	assume(!h.BootID.IsKnown(), "cat /proc/sys/kernel/random/boot_id", "the two are different machines, with boot ids of their own")
	if h.BootID.IsKnown() && h.BootID == peer.BootID {
		assume(h.HidesPorts() || slices.ContainsFunc(h.Devices, func(d host.Device) bool { return d.NodeGUID.IsUnknown() }),
			"ibv_devinfo", "the two have one boot id because they are one machine, and not clones")
		assume(h.Process.IPCNS.IsUnknown() || h.Process.PIDNS.IsUnknown() || h.Process.NetNS.IsUnknown(), "ls -l /proc/self/ns", "the process is in the machine's own namespaces")
	}
	inDomain := slices.ContainsFunc(peer.GPUs, func(gpu host.GPU) bool { return gpu.NVLinkDomain.IsKnown() })
	hidden := h.GPUs.IsUnknown() || slices.ContainsFunc(h.GPUs, func(gpu host.GPU) bool { return gpu.NVLinkDomain.IsUnknown() })
	assume(inDomain && hidden, "nvidia-smi -q", "its GPUs are in no multi-node NVLink domain, or in the peer's")
}

func lacksCapabilities(adapter *host.Device) bool {
	return adapter.DC.IsUnknown() || adapter.SRQ.IsUnknown() || adapter.DEVX.IsUnknown() || adapter.TagMatching.IsUnknown()
}
