package wireup

import (
	"math"
	"slices"

	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup/address"
)

// Attributes are the numbers by which lane selection weighs a resource. Times
// are in seconds. They include the distances to memory and to the current GPU.
type Attributes struct {
	// The latency is Latency, and LatencyPerEndpoint for each of UCX_NUM_EPS.
	Latency, LatencyPerEndpoint float64
	Overhead                    float64
	// Bandwidth is one process's share, in bytes per second.
	Bandwidth float64
	Priority  uint8
	// Paths is how many lanes of one role its device takes.
	Paths int

	can capability
	// uncappedBandwidth leaves out the GPU's distance.
	uncappedBandwidth float64
	putPath, getPath  pathLimit
	segmentSize       uint32
	// endpointsInFlight is 0 where there is no limit.
	endpointsInFlight                         float64
	registrationOverhead, registrationPerByte float64
}

func (a *Attributes) isPointToPoint() bool { return !a.can.has(connectsToIface) }

// traits are what an interface reports of itself, and its memory domain of its memory.
type traits struct {
	can                         capability
	latency, latencyPerEndpoint float64
	overhead                    float64
	// Processes on a host divide the shared bandwidth among them.
	dedicated, shared float64
	priority          uint8
	paths             int
	putPath, getPath  pathLimit
	segmentSize       uint32
	// These two are 0 where there is no limit.
	maxEndpoints, endpointsInFlight int
	endpointAddressSize             uint8
}

const (
	sharedMemory = amShort | amBcopy | putShort | putBcopy | getBcopy | pending | connectsToIface | epCheck | cpuAtomics | allAtomics
	copyEngine   = putZcopy | getZcopy | pending | connectsToIface
	gpuCopy      = copyEngine | putShort | getShort | registers | servesHost

	messaging    = amShort | amBcopy | amZcopy | pending | handlesPeerFailure | wakesUp | interNode
	reliable     = messaging | puts | getBcopy | getZcopy | deviceAtomics
	datagram     = messaging | connectsToIface | connectsToEP | callbackAsync | epCheck
	connectedEPs = 256
)

// baseTraits is what does not depend on the host. For the IB family its latency
// is added to that of the link.
var baseTraits = map[reach.Transport]traits{
	reach.Self:  {can: sharedMemory | registers | givesPointers | servesHost, overhead: 10e-9, segmentSize: 8192},
	reach.SysV:  {can: sharedMemory | wakesUp | allocatesHost, latency: 80e-9, overhead: 10e-9, dedicated: 15360 * mib, segmentSize: 8256},
	reach.Posix: {can: sharedMemory | wakesUp | allocatesHost, latency: 80e-9, overhead: 10e-9, dedicated: 15360 * mib, segmentSize: 8256},
	reach.XPMEM: {can: sharedMemory&^epCheck | wakesUp | registers | givesPointers | servesHost,
		latency: 80e-9, overhead: 10e-9, dedicated: 15360 * mib, segmentSize: 8256},
	reach.CMA:  {can: copyEngine | wakesUp | servesHost | handlesPeerFailure | epCheck, latency: 80e-9, overhead: 2e-6, dedicated: 11145 * mib},
	reach.KNEM: {can: copyEngine | wakesUp | servesHost | registers, latency: 80e-9, overhead: 2e-6, dedicated: 13862 * mib},
	reach.TCP: {can: messaging | putZcopy | connectsToIface | connectsToEP | epCheck | servesHost,
		overhead: 50e-6, segmentSize: 8192, maxEndpoints: connectedEPs, endpointAddressSize: 10},

	reach.RCVerbs: {can: reliable | connectsToEP | epCheck, latencyPerEndpoint: 1e-9, overhead: 75e-9,
		segmentSize: 8255, maxEndpoints: connectedEPs, endpointsInFlight: 16, endpointAddressSize: 7},
	reach.RCMlx5: {can: reliable | connectsToEP | epCheck, latencyPerEndpoint: 1e-9, overhead: 40e-9,
		segmentSize: 8254, maxEndpoints: connectedEPs, endpointsInFlight: 16, endpointAddressSize: 7},
	reach.DCMlx5:  {can: reliable | connectsToIface, latency: 60e-9, overhead: 40e-9, segmentSize: 8254, endpointsInFlight: 32},
	reach.UDVerbs: {can: datagram, latency: 30e-9, overhead: 105e-9, endpointAddressSize: 6},
	reach.UDMlx5:  {can: datagram, latency: 30e-9, overhead: 80e-9, endpointAddressSize: 6},
	reach.SRD:     {can: messaging | connectsToIface, latency: 20e-9, overhead: 75e-9},
	reach.GGAMlx5: {can: putZcopy | getZcopy | pending | connectsToEP | interNode, latency: 200e-9, maxEndpoints: connectedEPs, endpointAddressSize: 7},
	reach.RCGDA:   {can: deviceEP | connectsToEP | handlesPeerFailure | interNode, overhead: 40e-9, endpointAddressSize: 3},

	reach.CUDACopy: {can: gpuCopy | wakesUp | servesCUDA | servesCUDAManaged, latency: 8e-6, shared: 10000 * mib},
	reach.CUDAIPC: {can: copyEngine | deviceEP | wakesUp | handlesPeerFailure | registers | survivesFailure | servesCUDA,
		latency: 1e-6, overhead: 7e-6},
	reach.GDRCopy:  {can: putShort | getShort | connectsToIface | registers | servesCUDA, latency: 0.4e-6, dedicated: 250 * mib, shared: 6911 * mib},
	reach.ROCmCopy: {can: gpuCopy | servesROCm | servesROCmManaged, latency: 100e-9, dedicated: 6911 * mib},
	reach.ROCmIPC:  {can: copyEngine | registers | servesROCm, latency: 100e-9, shared: 400 << 30},
	reach.ZeCopy:   {can: gpuCopy | servesZeDevice, latency: 10e-6, dedicated: 50000 * mib},
}

// nvlinkBandwidth is cuda_ipc's, in MiB/s, by the major compute capability of the first visible GPU.
var nvlinkBandwidth = map[int]float64{6: 80000, 7: 250000, 8: 300000, 9: 400000, 10: 800000}

// An assessor gives a worker's resources their attributes.
type assessor struct {
	*Worker
	// cpusOfNode counts the CPUs that the process may use on each NUMA node.
	cpusOfNode []int
	// rdmaPorts and netdevs count the devices of each kind that compete for lanes.
	rdmaPorts, netdevs int
}

// assess completes a worker whose resources are open.
func (w *Worker) assess() {
	a := assessor{Worker: w, cpusOfNode: ports.CPUsByNode(w.Host)}
	var lastPort *Port
	for _, r := range w.Resources {
		w.detectsGPUMemory = w.detectsGPUMemory || r.Transport == reach.CUDACopy || r.Transport == reach.ROCmCopy || r.Transport == reach.ZeCopy
		if r.Port != nil && r.Port != lastPort {
			lastPort, a.rdmaPorts = r.Port, a.rdmaPorts+1
		} else if r.Transport == reach.TCP && r.Netdev != "lo" {
			a.netdevs++
		}
	}
	for _, r := range w.Resources {
		r.Attributes = a.attributesOf(r, a.traitsOf(r))
	}
	if w.settings.unified {
		w.closeRedundant()
	}
	w.active = slices.DeleteFunc(slices.Clone(w.Resources), func(r *Resource) bool { return r.Closed })
	w.enableAtomics()
	w.commonCapabilities = math.MaxUint64
	for _, r := range w.active {
		r.Attributes.can |= capabilityIf(r.Atomics || !r.Attributes.isPointToPoint(), carriesAtomics)
		w.anyCapabilities |= r.Attributes.can
		w.commonCapabilities &= r.Attributes.can
	}
}

func (a *assessor) traitsOf(r *Resource) traits {
	t, s := baseTraits[r.Transport], a.settings
	t.paths = 1
	switch {
	case r.Port != nil:
		a.completeIB(r, &t)
	case r.Transport == reach.TCP:
		a.completeTCP(r, &t)
	case r.Transport == reach.SysV || r.Transport == reach.Posix:
		t.can |= capabilityIf(s.iface(r.Transport).errorHandling, handlesPeerFailure)
	case r.Transport == reach.Self:
		t.dedicated = a.rules.SelfBandwidth * mib
	case r.Transport == reach.CMA:
		t.can |= capabilityIf(s.cmaInvalidate, survivesFailure)
	case r.Transport == reach.CUDAIPC:
		t.can = t.can&^capabilityIf(!a.rules.DeviceLanes, deviceEP) | capabilityIf(a.process.MNNVL, interNode)
		t.shared = a.cudaIPCBandwidth()
	}
	return t
}

func (a *assessor) cudaIPCBandwidth() float64 {
	const usual, withoutNVLink = 9, 6911
	major := usual
	if len(a.cuda.visible) > 0 {
		major = a.cuda.all[a.cuda.visible[0]].ComputeMajor.Or(usual)
	}
	return max(nvlinkBandwidth[major], withoutNVLink) * mib
}

func (a *assessor) attributesOf(r *Resource, t traits) Attributes {
	s := a.settings
	limit := s.iface(r.Transport).maxEndpoints.or(t.maxEndpoints)
	t.can |= capabilityIf(!r.Auxiliary, forData) |
		capabilityIf(s.memtypeCopy || r.Transport != reach.CUDAIPC, mayCopy) |
		capabilityIf(limit == 0 || limit >= s.endpoints.or(1), scalable) |
		capabilityIf(!t.can.has(connectsToIface), survivesFailure) |
		capabilityIf(t.can.has(connectsToIface|amBcopy) || (t.can.has(connectsToEP) && t.can&(epCheck|epKeepalive) != 0), keepsAlive)
	share := func(limit float64) float64 {
		return min(t.dedicated, limit) + min(t.shared, limit)/float64(max(s.processesPerNode.or(1), 1))
	}
	gpu := a.gpuDistance(r)
	attributes := Attributes{
		Latency: t.latency + a.memoryLatency(r, t.can) + gpu.latency, LatencyPerEndpoint: t.latencyPerEndpoint,
		Overhead: t.overhead, Bandwidth: share(gpu.bandwidth), Priority: t.priority, Paths: t.paths,
		can: t.can, putPath: t.putPath, getPath: t.getPath, uncappedBandwidth: share(math.Inf(1)),
		segmentSize: t.segmentSize, endpointsInFlight: float64(t.endpointsInFlight),
	}
	if !s.protocols {
		attributes.uncappedBandwidth = attributes.Bandwidth
	}
	if r.Port != nil {
		attributes.registrationOverhead, attributes.registrationPerByte = 16e-6, 0.06e-9
	}
	return attributes
}

// latencyAtScale is the latency with UCX_NUM_EPS endpoints.
func (w *Worker) latencyAtScale(a *Attributes) float64 {
	// The conversion keeps the compiler from fusing the operations, whose last bit shows in a v2 address.
	return a.Latency + float64(a.LatencyPerEndpoint*float64(w.settings.endpoints.or(1)))
}

// asksForPut and asksForGet are the features that UCP passes on to an interface.
func (w *Worker) asksForPut() bool {
	return w.Features&FeatureRMA != 0 || w.detectsGPUMemory || w.settings.rndvScheme == "put_zcopy"
}

func (w *Worker) asksForGet() bool {
	return w.Features&FeatureRMA != 0 || w.detectsGPUMemory || w.settings.rndvScheme == "get_zcopy" || w.settings.rndvScheme == "auto"
}

// closeRedundant closes, for unified mode, each resource that another on its device can replace.
func (w *Worker) closeRedundant() {
	compared := amShort | amBcopy | amZcopy | pending | deviceEP | handlesPeerFailure | keepsAlive | scalable |
		callbackAsync | interNode | cpuAtomics | deviceAtomics | allAtomics | tagOffload |
		capabilityIf(w.asksForPut(), puts) | capabilityIf(w.asksForGet(), gets)
	for _, r := range w.Resources {
		own := &r.Attributes
		r.Closed = slices.ContainsFunc(w.Resources, func(other *Resource) bool {
			its := &other.Attributes
			return other != r && !other.Closed && other.DeviceIndex == r.DeviceIndex &&
				its.can.has(own.can&compared) && its.Overhead <= own.Overhead && its.uncappedBandwidth >= own.uncappedBandwidth &&
				!beats(w.latencyAtScale(its), own.Priority, w.latencyAtScale(own), its.Priority)
		})
	}
}

// enableAtomics follows ucp_worker_init_atomic_tls: atomics are coherent only
// among the CPUs, or within one adapter.
func (w *Worker) enableAtomics() {
	if w.Features&FeatureAMO == 0 {
		return
	}
	mode := w.settings.atomicMode
	if mode == "cpu" || (mode == "guess" && !slices.ContainsFunc(w.active, func(r *Resource) bool { return r.Attributes.can.has(deviceAtomics | scalable) })) {
		for _, r := range w.active {
			r.Atomics = r.Attributes.can.has(cpuAtomics)
		}
		return
	}
	var best *Resource
	var bestScore float64
	for _, r := range w.active {
		latency := w.latencyAtScale(&r.Attributes)
		score := 1e-3 / ((latency+address.RoundLatency(latency))/2 + r.Attributes.Overhead)
		if r.Attributes.can.has(deviceAtomics|allAtomics|scalable) &&
			(best == nil || score > bestScore || (score == bestScore && r.Attributes.Priority > best.Attributes.Priority)) {
			best, bestScore = r, score
		}
	}
	for _, r := range w.active {
		r.Atomics = best != nil && r.Attributes.can.has(deviceAtomics|allAtomics) && r.Domain == best.Domain && r.Device == best.Device
	}
}

// An Assumption is a usual value that stands in for a missing fact which could change the lanes.
type Assumption struct {
	// What follows "assumed" in a sentence.
	What    string
	Devices []string
}

func (a *assessor) assume(matters bool, r *Resource, what string) {
	if !matters {
		return
	}
	i := slices.IndexFunc(a.Assumptions, func(known Assumption) bool { return known.What == what })
	if i < 0 {
		i, a.Assumptions = len(a.Assumptions), append(a.Assumptions, Assumption{What: what})
	}
	device := r.Device
	if r.Port != nil {
		device = r.Port.Name
	}
	if !slices.Contains(a.Assumptions[i].Devices, device) {
		a.Assumptions[i].Devices = append(a.Assumptions[i].Devices, device)
	}
}
