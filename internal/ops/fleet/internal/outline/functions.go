package outline

import (
	"hash/maphash"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
)

// A pod gets whichever virtual functions are free, and its node keeps the rest. So the
// shape has neither their names and numbers, nor how many spare ones there are.

// mostPlainFunctions is how many virtual functions a host may have before the spare ones are set aside.
const mostPlainFunctions = 8

func isVirtual(pci *host.PCI) bool { return pci.VirtualFunction.Is(true) }

// hidesFunctions reports whether the shape may leave out which virtual functions a host has. Without
// a boot id, their names help to tell whether two views are of one machine. ucx_info -d names them too.
func hidesFunctions(h *host.Host) bool { return h.BootID.IsKnown() && len(h.UCX.Resources) == 0 }

// Slot returns the place of a device in its machine: its PCI address, without the number of a virtual function.
func Slot(pci *host.PCI) string {
	address := pci.Address.Or("")
	if bus := strings.LastIndexByte(address, ':'); isVirtual(pci) && bus >= 0 {
		return address[:bus]
	}
	return address
}

// function returns a device's PCI facts, with its virtual function numbered in the order of appearance.
func (t *Tracer) function(pci host.PCI) host.PCI {
	address, known := pci.Address.Get()
	if !known || !isVirtual(&pci) || !hidesFunctions(t.host) {
		return pci
	}
	if !slices.Contains(t.functions, address) {
		t.functions, t.details = append(t.functions, address), append(t.details, address...)
	}
	alias := Slot(&pci) + "/" + strconv.Itoa(slices.Index(t.functions, address))
	if pci.Address = host.Known(alias); pci.Path.IsKnown() {
		pci.Path = host.Known(strings.TrimSuffix(pci.Path.Or(""), address))
	}
	return pci
}

// findAdapterAliases calls each virtual function by its driver's prefix and its place.
func (t *Tracer) findAdapterAliases() {
	clear(t.adapters)
	for i := range t.host.Devices {
		if d := &t.host.Devices[i]; isVirtual(&d.PCI) && hidesFunctions(t.host) {
			if t.adapters == nil {
				t.adapters = map[string]string{}
			}
			t.adapters[d.Name] = strings.TrimRight(d.Name, "0123456789") + "/" + strconv.Itoa(i)
			t.details = append(append(t.details, d.Name...), 0)
		}
	}
}

func (t *Tracer) adapterAlias(name string) string {
	if alias, has := t.adapters[name]; has {
		return alias
	}
	return name
}

// A spare is a virtual function that has no address, as it waits for a pod.
type spare struct {
	// device is its place among all the host's, and after counts the others before it.
	device, after int
	// kind stands for its shape.
	kind   uint64
	labels []Mark
}

// setAside returns the spare functions of a host that has many beside its physical ones, and the host without them.
func (t *Tracer) setAside(h *host.Host) (spares []spare, rest *host.Host) {
	virtual := 0
	for i := range h.Devices {
		if isVirtual(&h.Devices[i].PCI) {
			virtual++
		}
	}
	if virtual <= mostPlainFunctions || virtual == len(h.Devices) || !hidesFunctions(h) {
		return nil, h
	}
	if t.inner == nil {
		t.inner = &Tracer{}
	}
	parts, taken := partsByNetdev(h), map[string]bool{}
	kept := *h
	kept.Devices = emptied(h.Devices)[:0:0]
	for i := range h.Devices {
		d := &h.Devices[i]
		part := spareHost(h, d, parts)
		if part == nil {
			kept.Devices = append(kept.Devices, *d)
			continue
		}
		s := t.inner.spare(part)
		s.device, s.after = i, len(kept.Devices)
		s.kind = Mix(s.kind, uint64(slices.IndexFunc(kept.Devices, func(other host.Device) bool { return other.SysImageGUID == d.SysImageGUID })))
		for _, gpu := range h.GPUs {
			s.kind = Mix(s.kind, hashText(string(gpu.Proximity[d.Name])))
		}
		spares, taken[d.Name] = append(spares, s), true
		for _, netdev := range part.Netdevs {
			taken[netdev.Name] = true
		}
	}
	removeNamed(&kept, taken)
	return spares, &kept
}

// spare traces a host that has nothing but one spare function. Of its marks, only the GUIDs can matter to a peer.
func (t *Tracer) spare(h *host.Host) spare {
	t.host, t.shape, t.claims, t.points, t.last = h, t.shape[:0], t.claims[:0], t.points[:0], 0
	t.details, t.functions = t.details[:0], t.functions[:0]
	t.findAdapterAliases()
	t.findAliases()
	t.findAddresses()
	t.device(h.Devices[0])
	t.network()
	var settings uint64
	for key, value := range h.Sysctls {
		family, _, setting := splitSysctl(key)
		settings += Mix(Mix(hashText(family), hashText(setting)), hashText(value))
	}
	isGUID := func(m Mark) bool { return m.space == labels && labelKind(m.hi) == guidLabel }
	return spare{kind: Mix(maphash.Bytes(seed, t.shape), settings), labels: merged(group.Where(t.points, isGUID))}
}

// partsByNetdev returns, for each interface that nothing else leans on and that has no
// route beyond its link, a host with only that interface, its routes and its settings.
func partsByNetdev(h *host.Host) map[string]*host.Host {
	parts, users := map[string]*host.Host{}, map[string]int{}
	for i := range h.Netdevs {
		if n := &h.Netdevs[i]; isVirtual(&n.PCI) && lacksAddress(n) && !n.Master.IsKnown() {
			parts[n.Name] = &host.Host{Netdevs: h.Netdevs[i : i+1], Sysctls: map[string]string{}}
		}
	}
	eachPort(h, func(port *host.Port) { users[port.Netdev.Or("")]++ })
	for i := range h.Netdevs {
		n := &h.Netdevs[i]
		delete(parts, n.Parent.Or(""))
		if delete(parts, n.Master.Or("")); users[n.Name] > 1 {
			delete(parts, n.Name)
		}
	}
	for _, routes := range [][]host.Route{h.IPv4.Routes, h.IPv6.Routes} {
		for _, r := range routes {
			if part := parts[r.Dev]; part != nil && isOnLink(r.Dst.Addr()) {
				part.IPv6.Routes = append(part.IPv6.Routes, r)
			} else if part != nil {
				delete(parts, r.Dev)
			}
		}
	}
	for key, value := range h.Sysctls {
		if _, netdev, _ := splitSysctl(key); parts[netdev] != nil {
			parts[netdev].Sysctls[key] = value
		}
	}
	return parts
}

func isOnLink(ip netip.Addr) bool { return ip.Is6() && (ip.IsLinkLocalUnicast() || ip.IsMulticast()) }

// spareHost returns a host that has only the device and its interface, or nil if the device is no spare.
func spareHost(h *host.Host, d *host.Device, parts map[string]*host.Host) *host.Host {
	if !isVirtual(&d.PCI) || len(d.Ports) != 1 {
		return nil
	}
	port, part := &d.Ports[0], &host.Host{}
	if netdev, has := port.Netdev.Get(); has || mayBeRoCE(port) {
		if part = parts[netdev]; part == nil {
			return nil
		}
	}
	addressed := func(e host.GIDEntry) bool {
		if mayBeRoCE(port) {
			return !e.GID.IsLinkLocal() || e.Netdev != port.Netdev
		}
		return e.GID.Prefix().FLID() != 0
	}
	if slices.ContainsFunc(port.GIDs, addressed) {
		return nil
	}
	part.BootID, part.Devices = h.BootID, []host.Device{*d}
	return part
}

// removeNamed takes interfaces out of a copy of a host, and what refers to them or to adapters that are gone.
func removeNamed(h *host.Host, names map[string]bool) {
	h.Netdevs = slices.DeleteFunc(slices.Clone(h.Netdevs), func(n host.Netdev) bool { return names[n.Name] })
	h.IPv6.Routes = slices.DeleteFunc(slices.Clone(h.IPv6.Routes), func(r host.Route) bool { return names[r.Dev] })
	h.Sysctls = rekeyed(h.Sysctls, func(key string) string {
		if _, netdev, _ := splitSysctl(key); names[netdev] {
			return ""
		}
		return key
	})
	h.GPUs = slices.Clone(h.GPUs)
	for i := range h.GPUs {
		h.GPUs[i].Proximity = rekeyed(h.GPUs[i].Proximity, func(adapter string) string {
			if names[adapter] {
				return ""
			}
			return adapter
		})
	}
}

// rekeyed returns a copy of a map under other keys, without the entries whose key becomes empty.
func rekeyed[T any](entries map[string]T, rename func(string) string) map[string]T {
	if entries == nil {
		return nil
	}
	renamed := map[string]T{}
	for key, value := range entries {
		if key = rename(key); key != "" {
			renamed[key] = value
		}
	}
	return renamed
}

// spares adds each run of alike spares once. How long the runs are is a detail.
func (t *Tracer) spares(spares []spare) {
	inRun := 0
	for i, s := range spares {
		if inRun++; i == 0 || s.kind != spares[i-1].kind || s.after != spares[i-1].after {
			t.begin('s')
			t.number(s.kind)
			t.number(uint64(s.after))
			inRun = 0
		}
		for _, mark := range s.labels {
			mark.Slot = Mix(mark.Slot, Mix(t.here(), uint64(inRun)))
			t.claims, t.points = append(t.claims, mark), append(t.points, mark)
		}
	}
}
