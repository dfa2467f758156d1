package ucx

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/stack"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// GapGPUDirect is what a route through an adapter rests on.
var GapGPUDirect = wire.Gap{Fact: "whether the adapters can reach GPU memory", Command: "lsmod | grep peermem; cat /proc/driver/nvidia/version"}

// CodeOf returns the finding code of a detour, or none for a direct route.
func CodeOf(detour wireup.Detour) fabric.Code {
	return map[wireup.Detour]fabric.Code{
		wireup.NoConnection: fabric.TransportNotAvailable, wireup.NoCUDACopy: fabric.NoGPUTransport,
		wireup.OtherNamespace: fabric.NamespaceMismatch, wireup.OtherNVLinkDomain: fabric.NVLinkDomainMismatch,
		wireup.NoRDMALane: fabric.EmulatedRMA, wireup.Unregistrable: fabric.NoGPUDirect, wireup.FarAdapter: fabric.GPUFarFromAdapter,
	}[detour]
}

func (m *model) Route(peer *stack.Process, q stack.Question, hopeful bool) stack.Routing {
	other, request := modelOf(peer), wireup.Request{ErrorMode: q.ErrorMode}
	if hopeful {
		request.Predicate = hopefully
	}
	routing := stack.Routing{Answer: reach.Reachable}
	m.noteLackOfGPUs(&routing)
	if other.noteLackOfGPUs(&routing); routing.Causes != nil {
		return routing
	}
	backs := map[[2]int]wireup.Route{}
	for _, back := range other.worker.GPURoutes(m.worker, request) {
		backs[[2]int{back.PeerGPU, back.GPU}] = back
	}
	unknown := false
	for _, there := range m.worker.GPURoutes(other.worker, request) {
		back := backs[[2]int{there.GPU, there.PeerGPU}]
		route := stack.Route{A: there.GPU, B: there.PeerGPU, Kind: min(there.Kind, back.Kind), Bandwidth: min(there.Bandwidth, back.Bandwidth)}
		m.addDirection(&route, other, there)
		other.addDirection(&route, m, back)
		routing.Routes = append(routing.Routes, route)
		routing.Undecided = routing.Undecided || there.Unknown || back.Unknown
		unknown = unknown || (route.Kind.IsDirect() && (there.Unknown || back.Unknown))
	}
	if unknown {
		routing.Answer = reach.Unknown
	}
	for _, own := range []*model{m, other} {
		if direct := own.Host.GPUDirect; unknown && !direct.PeerMemory.Is(true) && !direct.EFAPeerMemory.Is(true) {
			routing.Causes = append(routing.Causes, wire.Missing(GapGPUDirect).In(own.Place()))
		}
		routing.Assumptions = append(routing.Assumptions, own.routeAssumptions(routing.Routes)...)
	}
	return routing
}

func isNVIDIA(gpu host.GPU) bool { return gpu.Vendor.Or("nvidia") == "nvidia" }

func (m *model) noteLackOfGPUs(routing *stack.Routing) {
	answer, c := reach.Unknown, wire.Missing(wire.Gap{Fact: "its GPUs", Command: "nvidia-smi topo -m"})
	switch gpus := m.Host.GPUs; {
	case gpus.IsUnknown():
	case len(gpus) == 0:
		answer, c = reach.Unreachable, cause.New(fabric.NoGPUTransport, "it has no GPU").Fixf("Check with nvidia-smi that the GPUs are visible.")
	case !slices.ContainsFunc(gpus, isNVIDIA):
		c = cause.New(fabric.MissingFacts, "its GPUs are not NVIDIA's, and only their routes are modelled").Fixf("Ask about host memory.")
	case len(m.worker.VisibleGPUs()) == 0:
		answer, c = reach.Unreachable, cause.New(fabric.NoGPUTransport, "CUDA_VISIBLE_DEVICES=%s hides every GPU", m.worker.Env["CUDA_VISIBLE_DEVICES"]).
			Fixf("Name the job's GPUs in it, or unset it.")
	default:
		return
	}
	routing.Answer, routing.Causes = routing.Answer.Worse(answer), append(routing.Causes, c.In(m.Place()))
}

// addDirection relies on a process having the same resources whichever GPU is current.
func (m *model) addDirection(route *stack.Route, other *model, own wireup.Route) {
	pathOf := func(p wireup.Pair) stack.Path {
		return stack.Path{Local: m.ifaces[p.Local.Index], Remote: other.ifaces[p.RemoteResource.Index]}
	}
	for i, lane := range own.Lanes {
		if route.Paths = append(route.Paths, pathOf(lane)); i == 0 {
			route.Leads = append(route.Leads, pathOf(lane))
		}
	}
	for i := 0; own.Endpoint != nil && i < len(own.Endpoint.Lanes); i++ {
		route.Lanes = append(route.Lanes, pathOf(own.Endpoint.Lanes[i].Pair))
	}
	if own.Kind.IsDirect() {
		return
	}
	if c := m.detour(other, own); route.Detour == nil {
		route.Detour = &c
	} else if c.Like(*route.Detour) && !c.Between && c.Culprit != route.Detour.Culprit {
		route.Detour.At, route.Detour.Culprit = append(route.Detour.At, c.At...), ""
	}
}

func (m *model) detour(other *model, route wireup.Route) cause.Cause {
	culprit := m
	if route.AtPeer {
		culprit = other
	}
	ofOne := func(format string, args ...any) cause.Cause {
		return cause.New(CodeOf(route.Detour), format, args...).In(culprit.Place()).Blaming(culprit.Name())
	}
	ofBoth := func(text string) cause.Cause {
		return cause.New(CodeOf(route.Detour), "%s", text).Across(m.Place(), other.Place())
	}
	switch route.Detour {
	case wireup.NoCUDACopy:
		why := "this UCX was built without cuda_copy"
		if !culprit.worker.Allows(reach.CUDACopy) {
			why = "UCX_TLS=" + culprit.worker.Env["UCX_TLS"] + " leaves out cuda_copy"
		} else if list, set := culprit.worker.Env["UCX_ACC_DEVICES"]; set && list != "all" {
			why = "UCX_ACC_DEVICES=" + list + " leaves out cuda_copy"
		}
		return ofOne("%s, so UCX takes GPU memory for host memory", why)
	case wireup.OtherNamespace:
		return ofBoth("UCX accepts cuda_ipc, but processes with their own PID or IPC namespaces, or without each other's GPUs, cannot open each other's handles").
			Fixf("Run both in one container, or share the PID and IPC namespaces and all GPUs (Kubernetes: hostPID, hostIPC). Or give both RDMA adapters, and set UCX_TLS=^cuda_ipc.")
	case wireup.OtherNVLinkDomain:
		return ofBoth("UCX accepts cuda_ipc, but its handles do not open in another NVLink domain")
	case wireup.Unregistrable:
		return ofOne("its adapters cannot register GPU memory: %s", culprit.whyUnregistrable())
	case wireup.FarAdapter:
		return ofBoth("no lane is near both GPUs on the PCI tree, and UCX takes a copy through host memory for quicker")
	case wireup.NoRDMALane:
		return ofBoth("no lane can both read and write GPU memory, so UCX copies it")
	}
	return ofBoth("UCX finds no lanes between processes on these GPUs")
}

func (m *model) whyUnregistrable() string {
	for _, name := range []string{"UCX_IB_GPU_DIRECT_RDMA", "UCX_CUDA_COPY_DMABUF"} {
		if value := m.worker.Env[name]; strings.HasPrefix(strings.ToLower(value), "n") || value == "0" {
			return name + "=" + value + " rules it out"
		}
	}
	if m.Host.GPUDirect.DMABuf.Is(true) {
		return "no peer memory module is loaded, and their driver is not known to take dma-buf"
	}
	return "no peer memory module is loaded, and the GPU driver has no dma-buf"
}

func (m *model) routeAssumptions(routes []stack.Route) (assumed []cause.Cause) {
	assume := func(holds bool, command, format string, args ...any) {
		if holds {
			assumed = append(assumed, cause.Assume(command, format, args...).In(m.Place()))
		}
	}
	has := func(kind wireup.RouteKind) bool {
		return slices.ContainsFunc(routes, func(r stack.Route) bool { return r.Kind == kind })
	}
	assume(m.worker.Version != reach.Reference, "UCX_PROTO_INFO=y", "UCX %v chooses between direct and staged transfers as %v does", m.worker.Version, reach.Reference)
	assume(has(wireup.RouteNVLink) && m.Host.GPUs[0].NVLinkDomain.IsKnown(), "", "the job allocates fabric memory, and has an IMEX channel")
	assume(has(wireup.RouteGPUDirect) && slices.ContainsFunc(m.Host.GPUs, func(gpu host.GPU) bool { return !gpu.PCI.Path.IsKnown() && gpu.Proximity == nil }),
		"nvidia-smi topo -m", "every adapter is next to every GPU")
	return assumed
}

func (m *model) proposeForGPUs(other *model) []stack.Change {
	if cmp.Or(m.Options.Memory, other.Options.Memory) != wireup.GPUMemory {
		return nil
	}
	// The first keeps UCX from counting on handles that do not open, and the second from spreading data over other ports.
	return []stack.Change{stack.OnBoth("UCX_TLS", "^cuda_ipc"), stack.OnBoth("UCX_MAX_RNDV_RAILS", "1")}
}

// transportsWithCUDA returns the user's own UCX_TLS with cuda added, if that is all it lacks for GPU memory.
func (m *model) transportsWithCUDA() (list string, lacks bool) {
	list = m.worker.Env["UCX_TLS"]
	return list + ",cuda", m.Options.Memory == wireup.GPUMemory && m.AllowsRDMA && !m.worker.Allows(reach.CUDACopy) && !strings.HasPrefix(list, "^")
}
