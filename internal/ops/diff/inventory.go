package diff

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/wireup"
)

// The ways in which a change bears on a verdict.
const (
	harmless   = ""
	onPorts    = "changes which ports and transports UCX has"
	onPeers    = "changes which peers it reaches"
	onGIDIndex = "a pinned UCX_IB_GID_INDEX or NCCL_IB_GID_INDEX may now name another GID"
	onMTU      = "unequal MTUs can stall large messages"
	onRules    = "changes UCX's rules or choices"
	onSpeed    = "changes which lanes UCX rates best"
	onLocal    = "changes which processes share memory"
	onRoles    = "may change which ports are the compute ports"
	onNCCL     = "changes NCCL's choices"
	onGPUs     = "changes what GPUs can do over RDMA"
)

// when returns the effect if it holds. A change matters if either of its values has an effect.
func when(holds bool, effect string) string {
	if holds {
		return effect
	}
	return harmless
}

// A section adds the facts of one subject.
type section struct {
	*inventory
	subject string
	parent  *fact
}

func note[T comparable](s section, name string, f host.Fact[T], effect string) {
	value := "none"
	if known, ok := f.Get(); ok {
		value = fmt.Sprint(known)
	}
	if !f.IsUnknown() {
		s.add(fact{key: key{s.subject, name}, value: value, effect: effect, parent: s.parent})
	}
}

// list returns a function that adds a member to a list of the section's.
func (s section) list(name string, complete bool) func(member key, value, effect string) section {
	list := key{s.subject, name}
	s.complete[list] = complete
	return func(member key, value, effect string) section {
		member.subject = cmp.Or(member.subject, s.subject)
		return section{s.inventory, member.subject, s.add(fact{member, value, effect, s.parent, list})}
	}
}

func inventoryOf(h *host.Host) *inventory {
	v := &inventory{byKey: map[key]*fact{}, complete: map[key]bool{}}
	s := section{inventory: v, subject: "host"}
	adapter := s.list("RDMA devices", !h.Devices.IsUnknown() && !h.DevicesPartial)
	for i := range h.Devices {
		addAdapter(adapter(key{h.Devices[i].Name, "adapter"}, "present", onPorts), &h.Devices[i])
	}
	addNetwork(s, h)
	addUCX(section{inventory: v, subject: "UCX"}, &h.UCX)
	addNCCL(section{inventory: v, subject: "NCCL"}, &h.NCCL)
	section{inventory: v, subject: "CUDA"}.addSettings("settings", "", h.CUDA.Env, func(string) bool { return true }, onGPUs)
	gpu := s.list("GPUs", !h.GPUs.IsUnknown() && !h.GPUsPartial)
	for _, g := range h.GPUs {
		own := gpu(key{"GPU " + strconv.Itoa(g.Index), "GPU"}, "present", onGPUs)
		note(own, "NVLink domain", g.NVLinkDomain, onGPUs)
		note(own, "PCI address", g.PCI.Address, harmless)
		note(own, "place in the PCI tree", g.PCI.Path, onRoles)
		note(own, "model", g.Model, harmless)
	}
	note(s, "nvidia_peermem", h.GPUDirect.PeerMemory, onGPUs)
	note(s, "efa_nv_peermem", h.GPUDirect.EFAPeerMemory, onGPUs)
	note(s, "NVML", h.GPUDirect.NVML, onGPUs)
	note(s, "dma-buf", h.GPUDirect.DMABuf, onGPUs)
	note(s, "PeerMappingOverride", h.GPUDirect.PeerMappingOverride, onGPUs)
	note(s, "IPC namespace", h.Process.IPCNS, onLocal)
	note(s, "PID namespace", h.Process.PIDNS, onLocal)
	// A bare host's network namespace may get another number at each boot.
	note(s, "network namespace", h.Process.NetNS, harmless)
	note(s, "IOMMU", h.IOMMU, harmless)
	bridge := s.list("PCI bridges", !h.Bridges.IsUnknown() && !h.BridgesPartial)
	for _, b := range h.Bridges {
		if b.Redirects {
			bridge(key{name: strings.TrimSpace("ACS on bridge " + b.Address)}, "redirects", harmless)
		}
	}
	note(s, "locked-memory limit", h.Process.Memlock, harmless)
	note(s, "user", h.Process.UID, harmless)
	note(s, "CPU affinity", h.Process.Affinity, harmless)
	note(s, "name", h.Name, harmless)
	note(s, "boot id", h.BootID, harmless)
	note(s, "machine id", h.MachineID, harmless)
	return v
}

func addAdapter(s section, d *host.Device) {
	note(s, "accessible", d.Accessible, onPorts)
	note(s, "PCI device id", d.PCI.DeviceID, onPorts)
	note(s, "part id", d.PartID, onPorts)
	note(s, "node type", d.NodeType, onPorts)
	note(s, "SRQ", d.SRQ, onPorts)
	note(s, "DC", d.DC, onPorts)
	note(s, "DEVX", d.DEVX, onPorts)
	note(s, "tag matching", d.TagMatching, onPeers)
	note(s, "LAG", d.LAG, onSpeed)
	note(s, "board id", d.BoardID, onRoles)
	note(s, "place in the PCI tree", d.PCI.Path, onRoles)
	note(s, "firmware", d.Firmware, harmless)
	note(s, "GUID", d.NodeGUID, harmless)
	note(s, "PCI address", d.PCI.Address, harmless)
	note(s, "PCIe GT/s", d.PCI.LinkSpeed, onSpeed)
	note(s, "PCIe width", d.PCI.LinkWidth, onSpeed)
	note(s, "NUMA node", d.PCI.NUMANode, harmless)
	port := s.list("ports", !d.Ports.IsUnknown())
	for i := range d.Ports {
		addPort(port(key{fmt.Sprintf("%s:%d", d.Name, d.Ports[i].Number), "port"}, "present", onPorts), &d.Ports[i])
	}
}

func addPort(s section, p *host.Port) {
	note(s, "state", p.State, onPorts)
	note(s, "link layer", p.LinkLayer, onPeers)
	note(s, "subnet manager's LID", p.SMLID, onPeers)
	note(s, "MTU", p.ActiveMTU, onMTU)
	note(s, "physical state", p.PhysState, when(!p.PhysState.Is(host.PhysLinkUp), onPorts))
	// Any LID is as good as another, once the subnet manager has assigned it.
	note(s, "LID", p.LID, when(!p.LinkLayer.Is(ibaddr.Ethernet) && !p.LID.Or(0).IsUnicast(), onPeers))
	note(s, "GRH required", p.GRHRequired, onPeers)
	note(s, "LMC", p.LMC, harmless)
	note(s, "Gb/s", p.Rate, onSpeed)
	note(s, "lane speed", p.Speed, onSpeed)
	note(s, "width", p.Width, onSpeed)
	note(s, "interface", p.Netdev, when(!p.LinkLayer.Is(ibaddr.InfiniBand) || p.State.IsUnknown(), onPeers))

	gid := s.list("GIDs", !p.GIDs.IsUnknown() && !p.GIDsPartial)
	prefix := p.SubnetPrefix
	for _, entry := range p.GIDs {
		if !p.LinkLayer.Is(ibaddr.Ethernet) && !entry.Netdev.IsKnown() && entry.Index == 0 {
			prefix = host.Known(entry.GID.Prefix())
			gid(key{name: "GID 0"}, "present", onPorts)
			continue
		}
		name := fmt.Sprint("GID ", entry.GID.IP()) + phrase(" ", entry.Version.IsKnown(), entry.Version.Or(0))
		note(gid(key{name: name}, "index "+strconv.Itoa(entry.Index), onGIDIndex), "interface of "+name, entry.Netdev, onPeers)
	}
	note(s, "subnet prefix", prefix, onPeers)
	pkey := s.list("P_Keys", !p.PKeys.IsUnknown() && !p.PKeysPartial)
	for _, entry := range p.PKeys {
		pkey(key{name: "P_Key " + strconv.Itoa(entry.Index)}, entry.PKey.String(), onPeers)
	}
}

// roceNetdevs returns the interfaces from which RoCE ports take their GIDs, state and MTU.
func roceNetdevs(h *host.Host) map[string]bool {
	names := map[string]bool{}
	for _, port := range ports.Of(h) {
		if port.LinkLayer == ibaddr.Ethernet {
			names[port.Netdev()] = true
			for _, entry := range port.GIDs {
				names[entry.Netdev.Or("")] = true
			}
		}
	}
	return names
}

func addNetwork(s section, h *host.Host) {
	roce := roceNetdevs(h)
	netdev := s.list("interfaces", !h.Netdevs.IsUnknown() && !h.NetdevsPartial)
	for _, n := range h.Netdevs {
		// An interface with no port and no routable address, such as a container's veth, is nothing to UCX.
		used := roce[n.Name] || n.VRFTable.IsKnown() || slices.ContainsFunc(slices.Concat(n.IPv4, n.IPv6), isRoutable)
		effect := when(used, onPeers)
		own := netdev(key{n.Name, "interface"}, "present", effect)
		note(own, "up", n.Up, effect)
		note(own, "kind", n.Kind, effect)
		note(own, "VRF table", n.VRFTable, effect)
		note(own, "running", n.Running, effect)
		note(own, "VLAN", n.VLAN, effect)
		note(own, "master", n.Master, effect)
		note(own, "MTU", n.MTU, when(roce[n.Name], onMTU))
		note(own, "Mb/s", n.Speed, when(used, onSpeed))
		note(own, "MAC address", n.MAC, harmless)
		for i, addresses := range []host.List[netip.Prefix]{n.IPv4, n.IPv6} {
			address := own.list(families[i]+" addresses", !addresses.IsUnknown())
			for _, a := range addresses {
				address(key{name: "address " + a.String()}, "present", when(isRoutable(a), onPeers))
			}
		}
	}
	for i, routing := range []host.Routing{h.IPv4, h.IPv6} {
		addRouting(section{inventory: s.inventory, subject: families[i]}, routing)
	}
	for _, name := range slices.Sorted(maps.Keys(h.Sysctls)) {
		// Those of an interface that came or went are no news.
		effect, parts := onPeers, strings.Split(name, "/")
		own := section{inventory: s.inventory, subject: "sysctl"}
		if len(parts) == 5 && parts[3] != "all" {
			if own.parent = s.byKey[key{parts[3], "interface"}]; own.parent == nil || own.parent.effect == harmless {
				effect = harmless
			}
		}
		note(own, name, host.Known(h.Sysctls[name]), effect)
	}
}

var families = []string{"IPv4", "IPv6"}

func isRoutable(p netip.Prefix) bool {
	return !p.Addr().IsLinkLocalUnicast() && !p.Addr().IsMulticast()
}

func addRouting(s section, routing host.Routing) {
	all := !routing.Routes.IsUnknown() && (routing.Coverage == "" || routing.Coverage == host.AllTables)
	inMain, elsewhere := s.list("routes", all || routing.Coverage == host.MainTable), s.list("routes of other tables", all)
	for _, r := range routing.Routes {
		// The kernel derives these from the addresses, which are compared.
		if r.Table == host.TableLocal || !isRoutable(r.Dst) {
			continue
		}
		path := cmp.Or(string(r.Type), "route")
		for _, hop := range append([]host.NextHop{{Dev: r.Dev, Gateway: r.Gateway, LinkDown: r.LinkDown}}, r.NextHops...) {
			path += phrase(" via ", hop.Gateway.IsValid(), hop.Gateway) + phrase(" dev ", hop.Dev != "", hop.Dev) + phrase(" ", hop.LinkDown, "linkdown")
		}
		path += phrase(" src ", r.Source.IsValid(), r.Source) + phrase(" metric ", r.Metric != 0, r.Metric)
		route := inMain
		if r.Table != host.TableMain {
			route = elsewhere
		}
		route(key{name: "route " + r.Dst.String() + phrase(" table ", r.Table != host.TableMain, r.Table)}, strings.TrimPrefix(path, "route "), onPeers)
	}
	rule := s.list("rules", !routing.Rules.IsUnknown() && !routing.RulesPartial)
	for _, r := range routing.Rules {
		text := phrase("", r.Not, "not ") + phrase("from ", r.From.IsValid(), r.From) + phrase(" to ", r.To.IsValid(), r.To) +
			phrase(" iif ", r.InDev != "", r.InDev) + phrase(" oif ", r.OutDev != "", r.OutDev) + phrase(" ", r.Other != "", r.Other) +
			phrase(" ", r.L3MDev, "l3mdev") + " " + cmp.Or(string(r.Action), "lookup "+cmp.Or(string(r.Table), "main"))
		rule(key{name: fmt.Sprint("rule ", r.Priority)}, strings.TrimSpace(text), onPeers)
	}
}

func phrase(lead string, present bool, value any) string {
	if !present {
		return ""
	}
	return fmt.Sprint(lead, value)
}

// addSettings adds a list of settings, which is nil if it is not known.
func (s section) addSettings(list, suffix string, settings map[string]string, matters func(name string) bool, effect string) {
	setting := s.list(list, settings != nil)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		setting(key{name: name + suffix}, settings[name], when(matters(name), effect))
	}
}

func addNCCL(s section, installed *host.NCCL) {
	note(s, "version", installed.Version, onNCCL)
	s.addSettings("settings", "", installed.Env, nccl.BearsOn, onNCCL)
	s.addSettings("nccl.conf", " in nccl.conf", installed.Conf, nccl.BearsOn, onNCCL)
}

func addUCX(s section, ucx *host.UCX) {
	note(s, "version", ucx.Version, onRules)
	s.addSettings("settings", "", ucx.Env, wireup.BearsOnWireup, onRules)
	for _, conf := range ucx.Conf {
		s.addSettings("ucx.conf", " in ucx.conf", conf.Settings, wireup.BearsOnWireup, onRules)
	}
	s.list("ucx.conf", !ucx.Conf.IsUnknown())
	module := s.list("modules", !ucx.Modules.IsUnknown())
	for _, name := range ucx.Modules {
		module(key{name: "module " + name}, "present", onPorts)
	}
	resource := s.list("transports", !ucx.Resources.IsUnknown() && !ucx.ResourcesPartial)
	for _, r := range ucx.Resources {
		resource(key{name: strings.TrimSpace(r.Transport + " " + r.Device)}, "present", onPorts)
	}
}
