package ports

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/adapters"
)

// A Port is an RDMA port, with the gaps in its facts filled from the host's other facts.
type Port struct {
	// Name is the adapter's and the port's number: mlx5_0:1.
	Name string
	// Index is its place among the host's ports.
	Index   int
	Adapter *host.Device
	Facts   *host.Port

	Active    bool
	LinkLayer ibaddr.LinkLayer
	MTU       ibaddr.MTU
	// GIDs may lack entries if SomeGIDs is set.
	GIDs     []host.GIDEntry
	SomeGIDs bool
	PKeys    []ibaddr.PKey
	Doubts   Doubt
}

// Of returns a host's RDMA ports, whatever their state.
func Of(h *host.Host) []*Port {
	var ports []*Port
	adapters := adaptersOf(h)
	for i := range adapters {
		adapter := &adapters[i]
		facts := adapter.Ports
		if facts.IsUnknown() {
			facts = []host.Port{{Number: 1}}
		}
		for j := range facts {
			port := &Port{Name: adapter.Name + ":" + strconv.Itoa(facts[j].Number), Index: len(ports), Adapter: adapter, Facts: &facts[j]}
			port.complete(h)
			ports = append(ports, port)
		}
	}
	return ports
}

// adaptersOf adds the adapters that only ucx_info -d has shown.
func adaptersOf(h *host.Host) []host.Device {
	adapters := slices.Clip(h.Devices)
	for _, resource := range h.UCX.Resources {
		name, number, isPort := strings.Cut(resource.Device, ":")
		port, err := strconv.Atoi(number)
		listed := slices.ContainsFunc(adapters, func(d host.Device) bool { return d.Name == name })
		if isPort && err == nil && !listed && resource.Transport != "rc_gda" && resource.Transport != "tcp" {
			adapters = append(adapters, host.Device{Name: name, Ports: []host.Port{{Number: port}}})
		}
	}
	return adapters
}

func (p *Port) complete(h *host.Host) {
	p.findLinkLayer(h)
	if p.LinkLayer == ibaddr.Ethernet {
		p.findRoCEGIDs(h)
		p.PKeys = []ibaddr.PKey{ibaddr.DefaultPKey}
	} else {
		p.findIBGIDs()
		p.findPKeys()
	}
	p.findState(h)
	p.findMTU(h)
}

func (p *Port) findLinkLayer(h *host.Host) {
	facts := p.Facts
	var known bool
	if p.LinkLayer, known = facts.LinkLayer.Get(); known {
		return
	}
	netdevType := ""
	if netdev := h.Netdev(facts.Netdev.Or("")); netdev != nil {
		netdevType = netdev.Type.Or("")
	}
	onEthernet := func(e host.GIDEntry) bool { return e.GID.IsIPv4() || e.Version.Is(ibaddr.RoCEv2) || e.Netdev.IsKnown() }
	offEthernet := func(e host.GIDEntry) bool { return e.Netdev.IsAbsent() }
	switch {
	case facts.SMLID.Or(0) != 0, facts.SubnetPrefix.IsKnown(), netdevType == "infiniband":
	case netdevType == "ether", slices.ContainsFunc(facts.GIDs, onEthernet):
		p.LinkLayer = ibaddr.Ethernet
	case !slices.ContainsFunc(facts.GIDs, offEthernet):
		p.Doubts |= DoubtLinkLayer
	}
}

func (p *Port) findIBGIDs() {
	facts := p.Facts
	p.GIDs, p.SomeGIDs = facts.GIDs, facts.GIDs.IsUnknown() || facts.GIDsPartial
	if !facts.LID.IsKnown() {
		p.Doubts |= AssumedLID
	}
	if !p.SomeGIDs || facts.GID(0) != nil {
		return
	}
	if !facts.SubnetPrefix.IsKnown() {
		p.Doubts |= AssumedPrefix
	}
	const someGUID = 1
	gid := ibaddr.NewGID(facts.SubnetPrefix.Or(ibaddr.DefaultPrefix), max(facts.GUID.Or(someGUID), someGUID))
	p.GIDs = append([]host.GIDEntry{{GID: gid}}, p.GIDs...)
}

func (p *Port) findPKeys() {
	for _, entry := range p.Facts.PKeys {
		if entry.PKey != 0 {
			p.PKeys = append(p.PKeys, entry.PKey)
		}
	}
	// The first full member decides, so a table that is shown from its start up to one is enough.
	decided := false
	for i, entry := range p.Facts.PKeys {
		decided = decided || (entry.Index == i && entry.PKey.IsFull())
	}
	if p.Facts.PKeys.IsUnknown() || (p.Facts.PKeysPartial && !decided && len(p.PKeys) == 0) {
		p.PKeys = []ibaddr.PKey{ibaddr.DefaultPKey}
		p.Doubts |= AssumedPKey
	}
}

func (p *Port) findRoCEGIDs(h *host.Host) {
	facts := p.Facts
	p.GIDs, p.SomeGIDs = facts.GIDs, facts.GIDs.IsUnknown() || facts.GIDsPartial
	if slices.ContainsFunc(p.GIDs, func(e host.GIDEntry) bool { return e.Version.IsUnknown() || e.Netdev.IsUnknown() }) {
		p.GIDs = slices.Clone(p.GIDs)
		for i := range p.GIDs {
			entry := &p.GIDs[i]
			if entry.Version.IsUnknown() {
				entry.Version = p.versionOf(i)
			}
			if entry.Netdev.IsUnknown() {
				entry.Netdev = p.netdevOf(h, entry.GID.IP())
			}
		}
	}
	if !p.SomeGIDs || slices.ContainsFunc(p.GIDs, func(e host.GIDEntry) bool { return e.GID.IsIPv4() }) {
		return
	}
	// Every current adapter has a RoCE v2 GID for each address of its netdev. ConnectX-3 may not.
	netdev := h.Netdev(facts.Netdev.Or(""))
	if netdev == nil || len(netdev.IPv4) == 0 || IsMlx4(p.Adapter) {
		return
	}
	p.Doubts |= AssumedGIDs
	p.GIDs = append(slices.Clip(p.GIDs), host.GIDEntry{
		Index: UnknownGIDIndex, GID: ibaddr.GIDFromIP(netdev.IPv4[0].Addr()), Version: host.Known(ibaddr.RoCEv2), Netdev: facts.Netdev,
	})
}

// UnknownGIDIndex is the index of a GID that was derived from an IP address.
const UnknownGIDIndex = -1

// versionOf types a GID that was printed without its version. Linux lists a GID
// once for each version that the adapter has, v1 first.
func (p *Port) versionOf(position int) host.Fact[ibaddr.RoCEVersion] {
	same := func(e host.GIDEntry) bool { return e.GID == p.GIDs[position].GID }
	switch {
	case slices.ContainsFunc(p.GIDs[:position], same):
		return host.Known(ibaddr.RoCEv2)
	case slices.ContainsFunc(p.GIDs[position+1:], same), !p.SomeGIDs && IsMlx4(p.Adapter):
		return host.Known(ibaddr.RoCEv1)
	case adapters.Of(p.Adapter).RoCEv2Only:
		return host.Known(ibaddr.RoCEv2)
	}
	return host.Fact[ibaddr.RoCEVersion]{}
}

// netdevOf finds the interface that has an address, or else the one whose connected route has it as source.
func (p *Port) netdevOf(h *host.Host, ip netip.Addr) host.Fact[string] {
	owner := host.Fact[string]{}
	for _, netdev := range h.Netdevs {
		has := slices.ContainsFunc(slices.Concat(netdev.IPv4, netdev.IPv6), func(a netip.Prefix) bool { return a.Addr() == ip })
		// A VLAN shares its parent's link-local address.
		if has && (owner.IsUnknown() || p.Facts.Netdev.Is(netdev.Name)) {
			owner = host.Known(netdev.Name)
		}
	}
	if owner.IsKnown() {
		return owner
	}
	for _, route := range slices.Concat(h.IPv4.Routes, h.IPv6.Routes) {
		if route.Source == ip && route.Dev != "" && !route.Gateway.IsValid() && route.Dst.Contains(ip) {
			return host.Known(route.Dev)
		}
	}
	if p.Facts.Netdev.IsKnown() {
		return p.Facts.Netdev
	}
	return owner
}

// Netdev returns the name of the port's interface, or "".
func (p *Port) Netdev() string {
	if name, ok := p.Facts.Netdev.Get(); ok {
		return name
	}
	for _, entry := range p.GIDs {
		if name, ok := entry.Netdev.Get(); ok {
			return name
		}
	}
	return ""
}

func (p *Port) findState(h *host.Host) {
	if state, ok := p.Facts.State.Get(); ok {
		p.Active = state == host.PortActive
		return
	}
	if phys, ok := p.Facts.PhysState.Get(); ok && phys != host.PhysLinkUp {
		return
	}
	p.Active = true
	if slices.ContainsFunc(h.UCX.Resources, func(r host.UCXResource) bool { return r.Device == p.Name }) {
		return
	}
	// A RoCE port is active exactly when its netdev runs. An IPoIB netdev can be down on an active port.
	running, known := IsRunning(h, p.Netdev()).Get()
	switch {
	case known && p.LinkLayer == ibaddr.Ethernet:
		p.Active = running
	case !running:
		p.Doubts |= DoubtActive
	}
}

// IsRunning says whether an interface has a link. It also reads the routes, since the kernel marks those without one.
func IsRunning(h *host.Host, name string) host.Fact[bool] {
	if netdev := h.Netdev(name); netdev != nil && netdev.Running.IsKnown() {
		return netdev.Running
	}
	for _, routes := range [][]host.Route{h.IPv4.Routes, h.IPv6.Routes} {
		for i := range routes {
			if route := &routes[i]; route.Dev == name && name != "" && route.Type == host.RouteUnicast {
				return host.Known(!route.LinkDown)
			}
		}
	}
	return host.Fact[bool]{}
}

func (p *Port) findMTU(h *host.Host) {
	var known bool
	if p.MTU, known = p.Facts.ActiveMTU.Get(); known {
		return
	}
	p.MTU = ibaddr.MTU4096
	netdev := h.Netdev(p.Netdev())
	if p.LinkLayer != ibaddr.Ethernet || netdev == nil || !netdev.MTU.IsKnown() {
		p.Doubts |= AssumedMTU
		return
	}
	// The kernel's iboe_get_mtu leaves room for the largest RoCE headers.
	const headers = 96
	for p.MTU > ibaddr.MTU256 && p.MTU.Bytes()+headers > netdev.MTU.Or(0) {
		p.MTU--
	}
}

// GIDAt returns the entry at an index of the GID table, or nil.
func (p *Port) GIDAt(index int) *host.GIDEntry {
	if i := slices.IndexFunc(p.GIDs, func(e host.GIDEntry) bool { return e.Index == index }); i >= 0 {
		return &p.GIDs[i]
	}
	return nil
}

// PKeyIndex returns the slot of a P_Key, by which verbs programs name it.
func (p *Port) PKeyIndex(pkey ibaddr.PKey) int {
	for _, entry := range p.Facts.PKeys {
		if entry.PKey == pkey {
			return entry.Index
		}
	}
	return 0
}
