package wireup

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/ucxrelease"
	"github.com/reachwire/reachwire/reach"
)

// maxResources is UCX's limit.
const maxResources = 128

// An opener lists a host's resources in UCX's order, and keeps those that the settings admit.
type opener struct {
	*Worker
	gdaPolicy reach.GDAPolicy
	routes    *reach.Routes
	// modules holds those of installed that UCX loads.
	installed, modules []string
	// functions holds the PCI functions met so far, whether or not a resource on them was kept.
	functions []string
	// kept holds the resources of the memory domain that is being listed.
	kept int
	// offered holds every resource that the host has, before the filters.
	offered []offer
}

type offer struct {
	transport reach.Transport
	device    string
}

func newOpener(w *Worker, options Options) *opener {
	o := &opener{Worker: w, gdaPolicy: options.GDAPolicy, installed: options.Modules, routes: routesOf(w.Host)}
	if o.installed == nil {
		o.installed = w.Host.UCX.Modules
	}
	if o.installed == nil {
		o.installed = defaultModules
	}
	o.modules = loadedModules(o.installed, w.settings.modules)
	w.lacksMlx5 = !o.hasMlx5()
	return o
}

func (o *opener) open() error {
	if o.hasModule("cuda") {
		// UCX lists the memory domains of every module before any resource, and that numbers the GPUs.
		for _, gpu := range o.cuda.visible {
			o.systemDevice(o.cuda.functionOf(gpu))
		}
	}
	o.addSimple("self", reach.Self, "memory")
	o.addTCP()
	o.addSimple("sysv", reach.SysV, "memory")
	o.addSimple("posix", reach.Posix, "memory")
	for _, module := range o.modules {
		o.addModule(module)
	}
	if !o.hasModule("ib") {
		for _, port := range o.Ports {
			o.skip(port, NotInBuild, o.whyNoModule("ib", "this UCX has no verbs support"))
		}
	}
	o.noteUnknownNames()

	if len(o.Resources) > maxResources {
		return &InitError{Cause: TooManyResources, Why: fmt.Sprintf("it has %d resources and takes at most %d", len(o.Resources), maxResources)}
	}
	if !slices.ContainsFunc(o.Resources, func(r *Resource) bool { return !r.Auxiliary && deviceTypeOf(r.Transport) != accDevice }) {
		return &InitError{Cause: NoResources, Why: "the settings leave no usable transport or device"}
	}
	for _, resource := range o.Resources {
		if resource.Port == nil {
			continue
		}
		if err := o.openIB(resource); err != nil {
			return err
		}
	}
	o.shareCachedNetdevs()
	return nil
}

func (o *opener) addModule(module string) {
	h := o.Host
	loaded := func(kernelModule string) bool { return slices.Contains(h.UCX.KernelModules, kernelModule) }
	switch module {
	case "ib":
		o.addIB()
	case "cma":
		// At ptrace_scope 2 it takes a capability that jobs seldom have.
		scope := h.Sysctls["kernel/yama/ptrace_scope"]
		o.addIf(scope != "3" && (scope != "2" || h.Process.UID.Is(0)), "cma", reach.CMA, "memory")
	case "knem":
		o.addIf(loaded("knem"), "knem", reach.KNEM, "memory")
	case "xpmem":
		o.addIf(loaded("xpmem"), "xpmem", reach.XPMEM, "memory")
	case "cuda":
		nvidia := len(o.cuda.visible) > 0
		if !nvidia && len(o.cuda.all) > 0 {
			return
		}
		o.addIf(nvidia, "cuda_cpy", reach.CUDACopy, "cuda")
		o.addIf(nvidia, "cuda_ipc", reach.CUDAIPC, "cuda")
		o.addIf(nvidia && loaded("gdrdrv") && o.hasModule("cuda_gdrcopy"), "gdr_copy", reach.GDRCopy, "cuda")
	case "rocm":
		amd := len(gpusOf(h, "amd")) > 0
		o.addIf(amd, "rocm_cpy", reach.ROCmCopy, "rocm_cpy")
		o.addIf(amd, "rocm_ipc", reach.ROCmIPC, "rocm_ipc")
	case "ze":
		o.addIf(len(gpusOf(h, "intel")) > 0 && o.knows(reach.ZeCopy), "ze_cpy", reach.ZeCopy, "ze_cpy")
	case "gaudi":
		o.addIf(len(gpusOf(h, "habana")) > 0 && o.knows(reach.GaudiGDR), "gaudi_gdr", reach.GaudiGDR, "gaudi_gdr")
	}
}

func (o *opener) knows(transport reach.Transport) bool {
	return ucxrelease.Knows(o.Version, ucxrelease.Transport(transport.String()))
}

func (o *opener) hasModule(name string) bool { return slices.Contains(o.modules, name) }

func (o *opener) whyNoModule(name, notInstalled string) string {
	if slices.Contains(o.installed, name) {
		return "UCX_MODULES=" + o.Env["UCX_MODULES"] + " leaves out the module " + name
	}
	return notInstalled
}

// listed says whether ucx_info -d showed a resource. An empty device matches any.
func (o *opener) listed(transport reach.Transport, device string) host.Fact[bool] {
	ucx := &o.Host.UCX
	for _, r := range ucx.Resources {
		if r.Transport == transport.String() && (r.Device == device || r.Device == "" || device == "") {
			return host.Known(true)
		}
	}
	if ucx.Resources.IsUnknown() || ucx.ResourcesPartial {
		return host.Fact[bool]{}
	}
	return host.Known(false)
}

// addIf adds a transport that ucx_info -d showed or, without that, one that is expected.
func (o *opener) addIf(expected bool, domain string, transport reach.Transport, device string) {
	if o.listed(transport, "").Or(expected) {
		o.addSimple(domain, transport, device)
	}
}

// addSimple adds a memory domain with one resource.
func (o *opener) addSimple(domain string, transport reach.Transport, device string) {
	var pci *host.PCI
	function := ""
	if gpu := o.cuda.current; device == "cuda" && gpu != NoGPU {
		pci, function = &o.cuda.all[gpu].PCI, o.cuda.functionOf(gpu)
	}
	if r := o.add(transport, device, pci, o.systemDevice(function)); r != nil {
		r.DeviceAddress, r.IfaceAddress = o.process.Addresses(transport)
		r.PIDNamespace, r.CUDAIPCSameProcess = o.process.PIDNS, o.settings.cudaIPCSameProcess
	}
	o.endDomain(domain)
}

// add offers a resource to the filters, and returns it if they admit it.
func (o *opener) add(transport reach.Transport, device string, pci *host.PCI, systemDevice int) *Resource {
	o.offered = append(o.offered, offer{transport, device})
	enabled, auxiliary := o.settings.admitsTransport(transport, o.Version)
	if !enabled || !o.settings.admitsDevice(transport, device, o.Version) {
		return nil
	}
	r := &Resource{
		Iface:  reach.Iface{Transport: transport, Version: o.Version},
		Device: device, Auxiliary: auxiliary, Index: len(o.Resources), Domain: len(o.domains), SystemDevice: systemDevice, pci: pci,
	}
	for _, earlier := range o.Resources {
		if earlier.Device == device || (systemDevice != NoSystemDevice && earlier.SystemDevice == systemDevice) {
			r.DeviceIndex = earlier.DeviceIndex
			break
		}
		r.DeviceIndex = max(r.DeviceIndex, earlier.DeviceIndex+1)
	}
	o.Resources = append(o.Resources, r)
	o.kept++
	return r
}

// endDomain gives the current memory domain its index, unless it has no resources.
func (o *opener) endDomain(name string) (kept bool) {
	if kept = o.kept > 0; kept {
		o.domains = append(o.domains, name)
	}
	o.kept = 0
	return kept
}

// systemDevice numbers a PCI function. An empty name is no function.
func (o *opener) systemDevice(function string) int {
	if function == "" {
		return NoSystemDevice
	}
	if !slices.Contains(o.functions, function) {
		o.functions = append(o.functions, function)
	}
	return min(slices.Index(o.functions, function), NoSystemDevice)
}

// functionOf names an adapter's PCI function. One that is not shown is taken to be its own.
func functionOf(adapter *host.Device) string {
	if adapter.PCI.Address.IsUnknown() && !strings.HasPrefix(adapter.Name, "rxe") {
		return adapter.Name
	}
	return adapter.PCI.Address.Or("")
}

func (o *opener) addTCP() {
	netdevs := make([]*host.Netdev, len(o.Host.Netdevs))
	for i := range netdevs {
		netdevs[i] = &o.Host.Netdevs[i]
	}
	// Earlier releases take the order of a directory, for which the host's own stands in.
	if o.rules.SortsNetdevs {
		slices.SortFunc(netdevs, func(a, b *host.Netdev) int { return strings.Compare(a.Name, b.Name) })
	}
	for _, netdev := range netdevs {
		ip, doubts := o.tcpAddress(netdev)
		bridge := netdev.Kind.Is("bridge") || (netdev.Kind.IsUnknown() && isBridgeName(netdev.Name))
		if !ip.IsValid() || netdev.Up.Is(false) || netdev.Running.Is(false) || (bridge && !o.settings.tcpBridges && o.rules.SkipsBridges) {
			continue
		}
		if !ports.IsRunning(o.Host, netdev.Name).IsKnown() && netdev.Name != "lo" {
			doubts |= DoubtActive
		}
		if r := o.add(reach.TCP, netdev.Name, &netdev.PCI, o.systemDevice(o.netdevFunction(netdev))); r != nil {
			r.Netdev, r.IP, r.Doubts, r.Link = netdev.Name, ip, doubts, o.routes.Link(netdev.Name)
			r.DeviceAddress = o.process.TCPAddress(ip, netdev.Type.Is("infiniband"))
			r.IfaceAddress = []byte{0xc0, byte(r.Index)} // some port
		}
	}
	o.endDomain("tcp")
}

// isBridgeName knows the bridges that container and virtual machine tools create, since ip addr shows no kind.
func isBridgeName(name string) bool {
	return slices.ContainsFunc([]string{"docker", "virbr", "br-", "cni", "podman", "lxcbr", "lxdbr"}, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
}

func (o *opener) netdevFunction(netdev *host.Netdev) string {
	if !netdev.PCI.Address.IsUnknown() {
		return netdev.PCI.Address.Or("")
	}
	for _, port := range o.Ports {
		if port.Netdev() == netdev.Name && !netdev.Kind.IsKnown() {
			return functionOf(port.Adapter)
		}
	}
	return ""
}

// tcpAddress returns the first usable address of the first family that has one.
// If a family's addresses are not known it returns a stand-in.
func (o *opener) tcpAddress(netdev *host.Netdev) (netip.Addr, Doubt) {
	for _, family := range o.settings.tcpFamilies {
		addresses := netdev.IPv4
		if family == "inet6" {
			addresses = netdev.IPv6
		}
		if ip := o.firstUsable(addresses); ip.IsValid() {
			return ip.Addr(), 0
		}
		// An interface that has no IPv4 address seldom has a global IPv6 one.
		if addresses.IsUnknown() && netdev.IPv4.IsUnknown() && netdev.Name != "lo" {
			return netip.IPv4Unspecified(), DoubtAddress
		}
	}
	return netip.Addr{}, 0
}

// firstUsable skips link-local addresses: IPv6 ones always, IPv4 ones from UCX 1.21.
func (o *opener) firstUsable(addresses []netip.Prefix) netip.Prefix {
	for _, address := range addresses {
		if ip := address.Addr(); !ip.IsLinkLocalUnicast() || (ip.Is4() && !o.rules.SkipsIPv4Local) {
			return address
		}
	}
	return netip.Prefix{}
}

func (o *opener) noteUnknownNames() {
	for _, item := range o.settings.devices[netDevice].names {
		if !slices.ContainsFunc(o.offered, func(r offer) bool { return namesDevice(item, r.device, netDevice, o.Version) }) {
			o.UnknownDevices = append(o.UnknownDevices, item)
		}
	}
	for _, item := range o.settings.transports.names {
		if !slices.ContainsFunc(o.offered, func(r offer) bool {
			named, namedAux, _ := mentions(item, r.transport, o.Version)
			return named || namedAux
		}) {
			o.UnknownTransports = append(o.UnknownTransports, item)
		}
	}
}
