package wireup

import (
	"math"
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup/address"
)

// This file is UCX's choice of a protocol for GPU memory, for a transfer so
// large that only bandwidth counts.

// A transfer is between the GPUs of two processes, as the first one plans it.
type transfer struct {
	own, peer *rank
	endpoint  *Endpoint
	errorMode ErrorMode
	// trustsIPC takes cuda_ipc for usable, whether or not it can open the peer's handles.
	trustsIPC bool
}

// A plan is one way to move the data by put or get.
type plan struct {
	operation capability
	rails     int
	own, peer buffer
}

// A buffer gives the bandwidth that UCX allows between it and a lane. It is nil for one in host memory.
type buffer func(*Lane) float64

func atLocalEnd(limits []float64) buffer {
	return func(l *Lane) float64 { return limits[l.Local.Index] }
}

// A stripe is the lanes that a plan takes, and the bandwidth that UCX expects of them.
type stripe struct {
	lanes     []*Lane
	bandwidth float64
}

func (t transfer) route() Route {
	if t.own.Features&(FeatureRMA|FeatureTag) == FeatureRMA {
		return t.routeOfRMA()
	}
	return t.routeOfRendezvous()
}

// routeOfRMA is direct only if both put and get are. UCX emulates either with messages, and never stages it by choice.
func (t transfer) routeOfRMA() Route {
	p := plan{putZcopy, t.own.settings.rmaRails.or(1), atLocalEnd(t.own.limits), t.peerBuffer()}
	put := t.stripe(p)
	if p.operation = getZcopy; put.lanes == nil || t.stripe(p).lanes == nil {
		return t.indirect(t.amLane(), t.whyNotDirect())
	}
	return t.direct(put)
}

// fromHostBandwidth is UCX's figure for cuda_copy towards the GPU, with which every pipeline ends.
const fromHostBandwidth = 8300.0 * mib

// routeOfRendezvous takes the quickest of reading, having the peer write, and doing either through host memory.
func (t transfer) routeOfRendezvous() Route {
	rails, scheme := t.own.settings.rndvRails.or(1), t.own.settings.rndvScheme
	own, peer, guessed := atLocalEnd(t.own.limits), t.peerBuffer(), t.guessedPeerBuffer()
	best, write := t.stripe(plan{getZcopy, rails, own, peer}), t.stripe(plan{putZcopy, rails, own, guessed})
	if (scheme == "put_zcopy" && write.lanes != nil) || (scheme != "get_zcopy" && compareScores(write.bandwidth, best.bandwidth) > 0) {
		best = write
	}
	if best.lanes != nil && (scheme == "get_zcopy" || scheme == "put_zcopy" || !t.mayPipeline()) {
		return t.direct(best)
	}
	staged := t.bestStaged(plan{putZcopy, rails, nil, nil}, plan{getZcopy, rails, nil, peer}, plan{putZcopy, rails, nil, guessed})
	switch {
	case best.lanes == nil && (staged.lanes == nil || !t.mayPipeline()):
		return t.indirect(t.amLane(), t.whyNotDirect())
	case best.lanes == nil:
		return t.indirect(staged.lanes, t.whyNotDirect())
	case t.barredIPC() != 0 && compareScores(t.intoOwnBuffer(plan{putZcopy, rails, own, guessed}), max(best.bandwidth, staged.bandwidth)) > 0:
		// UCX counts on cuda_ipc for a buffer in between, although it could not open the peer's.
		return t.indirect(best.lanes, Route{Detour: t.barredIPC()})
	case scheme == "get_ppln" || scheme == "put_ppln":
		return t.indirect(staged.lanes, Route{Detour: NoRDMALane})
	case compareScores(staged.bandwidth, best.bandwidth) > 0:
		return t.indirect(staged.lanes, Route{Detour: FarAdapter, AtPeer: peer(best.lanes[0]) < own(best.lanes[0])})
	}
	return t.direct(best)
}

func (t transfer) mayPipeline() bool { return t.errorMode == ErrorsNone && t.own.settings.memtypeCopy }

func (t transfer) bestStaged(plans ...plan) (best stripe) {
	for _, p := range plans {
		s := t.stripe(p)
		if s.bandwidth = min(s.bandwidth, fromHostBandwidth); s.bandwidth > best.bandwidth {
			best = s
		}
	}
	return best
}

// peerBuffer has the distances that the peer's memory key carries, but for a quirk. UCX caches
// them by CUDA ordinal and memory domains, and has already entered its own GPU's, for its pipeline.
func (t transfer) peerBuffer() buffer {
	if t.own.cuda.current == t.own.gpu && t.own.ordinal() == t.peer.ordinal() && t.own.settings.memtypeCopy && t.lanesCoverPeer() {
		return atLocalEnd(t.own.limits)
	}
	return func(l *Lane) float64 { return t.peer.limits[l.RemoteResource.Index] }
}

// lanesCoverPeer reports whether a lane goes to each of the peer's adapters that is reachable and registers GPU memory.
func (t transfer) lanesCoverPeer() bool {
	for _, remote := range t.peer.active {
		if remote.Port == nil || !remote.Attributes.can.has(servesCUDA) ||
			slices.ContainsFunc(t.endpoint.Lanes, func(l Lane) bool {
				return l.RemoteResource.Domain == remote.Domain && l.Local.Attributes.can&(puts|gets) != 0
			}) {
			continue
		}
		if slices.ContainsFunc(t.own.active, func(local *Resource) bool { return local.Reaches(remote, reach.NetworkScope).Reason == reach.OK }) {
			return false
		}
	}
	return true
}

func (r *rank) ordinal() int { return slices.Index(r.cuda.visible, r.gpu) }

// guessedPeerGPU is how UCX guesses the peer's side of a write: it takes the number of the peer's GPU for one of its own.
func (t transfer) guessedPeerGPU() int {
	if ordinal := t.peer.ordinal(); ordinal < len(t.own.cuda.visible) {
		return t.own.cuda.visible[ordinal]
	}
	return t.own.gpu
}

// guessedPeerBuffer measures from that GPU to the process's own adapters. It rates
// cuda_ipc by the PCI tree between the GPUs, even where NVLink joins them.
func (t transfer) guessedPeerBuffer() buffer {
	gpu, limits := t.guessedPeerGPU(), []float64(nil)
	if i := slices.IndexFunc(t.own.siblings, func(other *rank) bool { return other.gpu == gpu }); i >= 0 {
		limits = t.own.siblings[i].limits
	} else {
		limits = t.own.limitsFrom(gpu)
	}
	return func(l *Lane) float64 {
		if l.Local.Transport != reach.CUDAIPC {
			return limits[l.Local.Index]
		}
		between, _ := t.own.distanceFrom(gpu, l.Local)
		return between.rounded()
	}
}

// intoOwnBuffer is the bandwidth of the peer's write into a buffer on the process's own GPU. UCX counts on cuda_ipc for it.
func (t transfer) intoOwnBuffer(write plan) float64 {
	// Each fragment is then copied. That cost is fitted to the recordings.
	const fragment, copySeconds = 4 * mib, 15e-6
	t.trustsIPC = true
	return fragment / (fragment/t.stripe(write).bandwidth + copySeconds)
}

// limitsFrom returns the distances' bandwidths from a GPU.
func (w *Worker) limitsFrom(gpu int) []float64 {
	limits := make([]float64, len(w.Resources))
	for i, r := range w.Resources {
		limits[i] = math.Inf(1)
		if d, _ := w.distanceFrom(gpu, r); r.Transport != reach.CUDAIPC {
			limits[i] = d.rounded()
		}
	}
	return limits
}

// rounded returns the bandwidth as a memory key holds it.
func (d distance) rounded() float64 {
	if math.IsInf(d.bandwidth, 1) {
		return d.bandwidth
	}
	return address.RoundBandwidth(d.bandwidth)
}

// barredIPC says why a cuda_ipc lane of the endpoint is of no use, or is zero.
func (t transfer) barredIPC() Detour {
	if slices.ContainsFunc(t.endpoint.Lanes, func(l Lane) bool { return l.Local.Transport == reach.CUDAIPC && l.Roles.Has(RoleRMABW) }) {
		return t.own.handleDetour(t.peer)
	}
	return 0
}

// suits reports whether a lane can do a plan's operation on both buffers.
func (t transfer) suits(l *Lane, p plan) bool {
	memory := func(b buffer) capability {
		if b == nil {
			return servesHost
		}
		return servesCUDA
	}
	if !l.Roles.Has(RoleRMABW) || !l.Local.Attributes.can.has(p.operation|memory(p.own)) || !l.RemoteResource.Attributes.can.has(memory(p.peer)) {
		return false
	}
	return l.Local.Transport != reach.CUDAIPC || ((t.trustsIPC || t.own.handleDetour(t.peer) == 0) && (p.operation == putZcopy || hasNVLink(t.own.cuda.all[0])))
}

// stripe follows ucp_proto_multi_init: it drops the slow lanes, and takes those with most bandwidth left.
func (t transfer) stripe(p plan) stripe {
	type candidate struct {
		*Lane
		bandwidth, pathShare float64
	}
	var room [maxLanes]candidate
	candidates, widest := room[:0], 0.0
	for i := range t.endpoint.Lanes {
		l := &t.endpoint.Lanes[i]
		if !t.suits(l, p) {
			continue
		}
		c := candidate{Lane: l}
		c.bandwidth, c.pathShare = l.Local.Attributes.bandwidthOf(p.operation)
		for _, b := range [...]buffer{p.own, p.peer} {
			if b != nil {
				c.bandwidth = min(c.bandwidth, b(l))
			}
		}
		candidates, widest = append(candidates, c), max(widest, c.bandwidth)
	}
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return c.bandwidth*t.own.settings.multiLaneMaxRatio < widest })
	var s stripe
	for len(s.lanes) < p.rails && len(candidates) > 0 {
		best, most := 0, 0.0
		for i := 0; i < len(candidates) && t.own.rules.StripesByBandwidth; i++ {
			if left := candidates[i].bandwidth * t.shareLeft(s.lanes, candidates[i].Lane, candidates[i].pathShare); left > most {
				best, most = i, left
			}
		}
		s.lanes, s.bandwidth = append(s.lanes, candidates[best].Lane), s.bandwidth+candidates[best].bandwidth
		candidates = slices.Delete(candidates, best, best+1)
	}
	return s
}

// shareLeft returns the part of its device's bandwidth that a lane would add to those taken.
func (t transfer) shareLeft(taken []*Lane, l *Lane, pathShare float64) float64 {
	const least = 0.01
	used := 0.0
	for _, other := range taken {
		if other.Local.DeviceIndex == l.Local.DeviceIndex {
			used++
		}
	}
	share := min(1-pathShare*used, pathShare)
	if ratio := t.own.settings.multiPathRatio; ratio != float64(auto) {
		share = 1 - ratio*used
	}
	if share < least {
		return least / used
	}
	return share
}

// A pathLimit is what one path of a device carries: a share of its bandwidth, and at most so much.
type pathLimit struct{ share, most float64 }

// pathLimitsOf follows uct_ib_iface_estimate_path_bw. The fastest adapters read less on one path than they write.
func pathLimitsOf(port *Port, link *wire, paths int) (put, get pathLimit) {
	put = pathLimit{1, math.Inf(1)}
	switch {
	case port.LinkLayer == ibaddr.Ethernet && link.bonded > 1:
		put.share = 1 / float64(paths)
	case link.name == host.NDR:
		return put, pathLimit{0.95, 38e9}
	case link.name == host.XDR:
		return put, pathLimit{0.4, 35e9}
	}
	return put, put
}

// bandwidthOf returns a resource's bandwidth for put or get, and the share of it that one path has.
func (a *Attributes) bandwidthOf(operation capability) (bandwidth, pathShare float64) {
	limit, bandwidth := a.putPath, a.uncappedBandwidth
	if operation == getZcopy {
		limit = a.getPath
	}
	if limit.share == 0 {
		return bandwidth, 1
	}
	path := min(bandwidth*limit.share, limit.most)
	bandwidth *= min(limit.share*float64(max(a.Paths, 2)), 1)
	return bandwidth, path / bandwidth
}

func (t transfer) amLane() (lanes []*Lane) {
	for _, i := range t.endpoint.Ranked(RoleAM) {
		lanes = append(lanes, &t.endpoint.Lanes[i])
	}
	return lanes
}

// whyNotDirect returns a route with only the reason why no lane joins the two GPUs.
func (t transfer) whyNotDirect() Route {
	if detour := t.barredIPC(); detour != 0 {
		return Route{Detour: detour}
	}
	for i := range t.endpoint.Lanes {
		l := &t.endpoint.Lanes[i]
		own, theirs := l.Local.Attributes.can.has(servesCUDA), l.RemoteResource.Attributes.can.has(servesCUDA)
		if l.Roles.Has(RoleRMABW) && l.Local.Port != nil && (!own || !theirs) {
			return Route{Detour: Unregistrable, AtPeer: own}
		}
	}
	return Route{Detour: NoRDMALane}
}

func (t transfer) direct(s stripe) Route {
	route := Route{Kind: RouteGPUDirect}
	route.Lanes, route.Bandwidth = t.carried(s.lanes, true)
	limit := min(gpuLinkBandwidth(t.own.cuda.all[t.own.gpu]), gpuLinkBandwidth(t.peer.cuda.all[t.peer.gpu]))
	if route.Lanes[0].Local.Transport == reach.CUDAIPC {
		route.Kind, limit = t.own.overIPC(t.peer)
	}
	route.Bandwidth = min(route.Bandwidth, limit)
	return route
}

func (t transfer) indirect(lanes []*Lane, route Route) Route {
	route.Lanes, route.Bandwidth = t.carried(lanes, false)
	route.Bandwidth = min(route.Bandwidth, fromHostBandwidth)
	switch {
	case len(lanes) == 0:
	case lanes[0].Local.Transport == reach.TCP:
		route.Kind = RouteTCP
	default:
		route.Kind = RouteStaged
	}
	return route
}

// carried returns the lanes' pairs, each once, and what they carry together. Unlike UCX it counts a device once.
func (t transfer) carried(lanes []*Lane, onGPUs bool) (pairs []Pair, bandwidth float64) {
	for _, l := range lanes {
		if !slices.ContainsFunc(pairs, func(p Pair) bool {
			return p.Local.DeviceIndex == l.Local.DeviceIndex || p.Remote.Device == l.Remote.Device
		}) {
			adds := min(l.hostBandwidths())
			if onGPUs {
				adds = min(adds, t.own.limits[l.Local.Index], t.peer.limits[l.RemoteResource.Index])
			}
			bandwidth += adds
		}
		if !slices.Contains(pairs, l.Pair) {
			pairs = append(pairs, l.Pair)
		}
	}
	return pairs, bandwidth
}
