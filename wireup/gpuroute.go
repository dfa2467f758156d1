package wireup

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/reach"
)

// A Memory is where a job keeps the buffers that it sends.
type Memory uint8

// The kinds of memory.
const (
	HostMemory Memory = iota
	GPUMemory
)

// ParseMemory reads host or gpu.
func ParseMemory(text string) (Memory, error) {
	if i := slices.Index([]string{"host", "gpu"}, strings.ToLower(text)); i >= 0 {
		return Memory(i), nil
	}
	return 0, fmt.Errorf("%q is not a kind of memory: host or gpu", text)
}

// A RouteKind says how a large transfer gets from one GPU's memory to another's.
type RouteKind uint8

// The kinds, worst first.
const (
	RouteNone      RouteKind = iota
	RouteTCP                 // through host memory and sockets
	RouteStaged              // copied through a buffer in between
	RouteGPUDirect           // the adapters read and write GPU memory
	RoutePCIe                // by cuda_ipc
	RouteNVLink              // by cuda_ipc
)

// String returns none, tcp, staged, gpudirect, pcie or nvlink.
func (k RouteKind) String() string {
	return [...]string{"none", "tcp", "staged", "gpudirect", "pcie", "nvlink"}[min(k, RouteNVLink)]
}

// MarshalText returns what String does.
func (k RouteKind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// IsDirect reports whether the data goes from GPU to GPU without a copy.
func (k RouteKind) IsDirect() bool { return k >= RouteGPUDirect }

// A Detour says why a route is not direct.
type Detour uint8

// The detours.
const (
	NoConnection Detour = 1 + iota
	NoCUDACopy
	OtherNamespace
	OtherNVLinkDomain
	NoRDMALane
	Unregistrable
	FarAdapter
)

// String returns the cause as a clause.
func (d Detour) String() string {
	return map[Detour]string{
		NoConnection:      "UCX finds no lanes",
		NoCUDACopy:        "without cuda_copy UCX takes GPU memory for host memory",
		OtherNamespace:    "cuda_ipc cannot open the handles of another container",
		OtherNVLinkDomain: "cuda_ipc cannot open the handles of another NVLink domain",
		NoRDMALane:        "no lane reads and writes remote memory, or the settings rule that out",
		Unregistrable:     "the adapters cannot register GPU memory",
		FarAdapter:        "UCX takes a copy for quicker than the way over the PCI tree",
	}[d]
}

// A Route is what UCX does with a large buffer between two processes, each on one GPU.
type Route struct {
	// GPU and PeerGPU are the machines' numbers.
	GPU, PeerGPU int
	Kind         RouteKind
	// Lanes carry the data, the first one most.
	Lanes []Pair
	// Bandwidth is that of the narrowest link, in bytes per second and by UCX's figures.
	Bandwidth float64

	// Detour is zero if the route is direct. AtPeer says that only the peer's host has its cause.
	Detour Detour
	AtPeer bool
	// Unknown says that missing facts could change it.
	Unknown bool
	// Endpoint has all lanes between the two processes. It is nil for [NoConnection].
	Endpoint *Endpoint
}

// GPURoutes returns a route for each two NVIDIA GPUs of [Options.GPUs], or of the visible ones. It
// is that of put and get if the features have rma without tag, and otherwise that of a rendezvous
// message that w receives. Two processes on one machine get the same GPU only if they have no other.
func (w *Worker) GPURoutes(other *Worker, request Request) []Route {
	ranks, peerRanks := w.ranks(), other.ranks()
	routes := make([]Route, 0, len(ranks)*len(peerRanks))
	peers := make([]*Peer, len(peerRanks))
	for i, theirs := range peerRanks {
		peers[i], _ = w.Peer(theirs.Worker)
	}
	for _, own := range ranks {
		for i, theirs := range peerRanks {
			if len(ranks)*len(peerRanks) > 1 && w.sharesMachineWith(other) && w.cuda.functionOf(own.gpu) == other.cuda.functionOf(theirs.gpu) {
				continue
			}
			route := Route{Detour: NoConnection}
			if peers[i] != nil {
				route = own.routeTo(theirs, peers[i], request)
			}
			route.GPU, route.PeerGPU = own.gpu, theirs.gpu
			routes = append(routes, route)
		}
	}
	return routes
}

// A rank is a process whose buffers are on one GPU.
type rank struct {
	*Worker
	gpu int
	// limits holds, by resource, the bandwidth that UCX allows between it and the GPU.
	limits []float64
	// siblings are the ranks on all GPUs in question.
	siblings []*rank
}

// rankCache keeps a worker's ranks, which a fleet asks for again and again.
type rankCache struct {
	once  sync.Once
	ranks []*rank
}

func (w *Worker) ranks() []*rank {
	w.rankCache.once.Do(func() {
		gpus := w.cuda.contexts
		if len(gpus) == 0 {
			gpus = w.cuda.visible
		}
		for i, gpu := range gpus {
			if len(w.Resources) > 0 && !slices.Contains(gpus[:i], gpu) {
				w.rankCache.ranks = append(w.rankCache.ranks, w.rankOn(gpu))
			}
		}
		for _, r := range w.rankCache.ranks {
			r.siblings = w.rankCache.ranks
		}
	})
	return w.rankCache.ranks
}

// rankOn makes the GPU the current one, unless the process starts UCX without a context.
func (w *Worker) rankOn(gpu int) *rank {
	r := &rank{Worker: w, gpu: gpu}
	if len(w.cuda.contexts) > 0 && w.cuda.current != gpu {
		options := w.options
		options.GPUs = []int{gpu}
		r.Worker, _ = Open(w.Host, options) // The choice of GPU cannot keep UCX from starting.
	}
	r.limits = r.limitsFrom(gpu)
	return r
}

func (r *rank) routeTo(other *rank, peer *Peer, request Request) Route {
	endpoint, err := r.Select(peer, request)
	if err != nil {
		var refusal *UnreachableError
		return Route{Detour: NoConnection, Unknown: errors.As(err, &refusal) && len(refusal.Unknown) > 0}
	}
	route := Route{Detour: NoCUDACopy, AtPeer: r.hasCUDACopy()}
	if r.hasCUDACopy() && other.hasCUDACopy() {
		route = transfer{own: r, peer: other, endpoint: endpoint, errorMode: request.ErrorMode}.route()
	}
	route.Endpoint, route.Unknown = endpoint, len(endpoint.Unknown) > 0 && route.Detour != NoCUDACopy
	for _, lane := range route.Lanes {
		if route.Kind == RouteGPUDirect && (!r.surelyRegisters(lane.Local) || !other.surelyRegisters(lane.RemoteResource)) {
			route.Unknown = true
		}
	}
	return route
}

func (w *Worker) hasCUDACopy() bool {
	return slices.ContainsFunc(w.Resources, func(r *Resource) bool { return r.Transport == reach.CUDACopy })
}

func (w *Worker) sharesMachineWith(other *Worker) bool {
	return w.process.System == other.process.System
}

// handleDetour says why cuda_ipc, which has accepted the peer, cannot open its handles, or is zero.
// Within an NVLink domain the buffers are taken to be fabric memory.
func (r *rank) handleDetour(other *rank) Detour {
	own, theirs := r.cuda.all[r.gpu], other.cuda.all[other.gpu]
	switch {
	case own.NVLinkDomain.IsKnown() && own.NVLinkDomain == theirs.NVLinkDomain:
		return 0
	case !r.sharesMachineWith(other.Worker):
		return OtherNVLinkDomain
	}
	differ := func(a, b host.Fact[host.NamespaceID]) bool { return a.IsKnown() && b.IsKnown() && a != b }
	hidden := !slices.ContainsFunc(r.cuda.all, func(gpu *host.GPU) bool { return gpu.PCI.Address == theirs.PCI.Address })
	if a, b := r.Host.Process, other.Host.Process; hidden || differ(a.IPCNS, b.IPCNS) || differ(a.PIDNS, b.PIDNS) {
		return OtherNamespace
	}
	return 0
}

// withNVLink matches the models that always have NVLink, for a host whose links are not shown.
var withNVLink = regexp.MustCompile(`SXM|HBM3|[BH][23]00`)

func hasNVLink(gpu *host.GPU) bool {
	if gpu.NVLinks != nil {
		return len(gpu.NVLinks) > 0
	}
	return gpu.NVLinkDomain.IsKnown() || withNVLink.MatchString(gpu.Model.Or(""))
}

// overIPC returns the kind of a cuda_ipc route, and its limit beside UCX's own figure, which is always NVLink's.
func (r *rank) overIPC(other *rank) (RouteKind, float64) {
	own, theirs := r.cuda.all[r.gpu], other.cuda.all[other.gpu]
	if !r.sharesMachineWith(other.Worker) || own.NVLinks[strconv.Itoa(theirs.Index)] > 0 || (own.NVLinks == nil && hasNVLink(own)) {
		return RouteNVLink, math.Inf(1)
	}
	return RoutePCIe, min(gpuLinkBandwidth(own), gpuLinkBandwidth(theirs))
}

// gpuLinkBandwidth goes by the link's best speed, since an idle GPU slows it down.
func gpuLinkBandwidth(gpu *host.GPU) float64 {
	return pciBandwidth(&host.PCI{LinkSpeed: gpu.PCI.MaxLinkSpeed, LinkWidth: gpu.PCI.LinkWidth})
}
