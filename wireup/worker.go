// Package wireup simulates how UCX connects two processes. [Open] turns a host
// and its UCX settings into a [Worker] with UCX's resources and addresses, and
// the worker selects lanes towards a peer's packed address.
//
// It says what UCX decides, quirks included, and is a pure function of its input.
package wireup

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/ucxrelease"
	"github.com/reachwire/reachwire/reach"
)

// Features is the set of features that an application asks UCX for.
type Features uint16

// The features.
const (
	FeatureTag Features = 1 << iota
	FeatureAM
	FeatureRMA
	FeatureAMO
	FeatureStream
	FeatureWakeup
	FeatureDevice
)

var featureNames = []string{"tag", "am", "rma", "amo", "stream", "wakeup", "device"}

// ParseFeatures reads a list such as tag,rma.
func ParseFeatures(list string) (Features, error) {
	var features Features
	for name := range strings.SplitSeq(list, ",") {
		bit := slices.Index(featureNames, strings.ToLower(strings.TrimSpace(name)))
		if bit < 0 {
			return 0, fmt.Errorf("feature %q is not one of %s", name, strings.Join(featureNames, ", "))
		}
		features |= 1 << bit
	}
	return features, nil
}

// Options says how a process runs UCX. The zero value takes everything from the host.
type Options struct {
	// Version overrides the host's own UCX version. With neither it is [reach.Reference].
	Version reach.Version
	// Env holds UCX_* settings and CUDA_VISIBLE_DEVICES, which override the host's.
	Env       map[string]string
	GDAPolicy reach.GDAPolicy
	// Features is [FeatureTag] if it is zero.
	Features Features
	// Modules overrides the order of UCX's transport modules; see [host.UCX].
	Modules []string
	// PID tells processes on one host apart: two workers with the same are one
	// worker. It also tells hosts apart whose boot ids and names are not known.
	PID uint32
	// GPUs holds the machine's numbers of the GPUs on which the process has a
	// context, or [NoGPU]. The first is current, and adapters far from it are rated
	// slower. If it is empty every visible GPU has a context, and none is current.
	GPUs []int
	// Memory says where the job's buffers are. It changes no lane, but what a check demands of them: see [Worker.GPURoutes].
	Memory Memory
}

// A Worker is a UCP worker as it would be on a host. It is not changed after
// [Open], so it can be shared between goroutines. The host must not change either.
type Worker struct {
	Host     *host.Host
	Version  reach.Version
	Features Features
	// UUID is derived from the host and [Options.PID].
	UUID uint64

	// Resources are in UCX's order, which decides ties.
	Resources []*Resource
	// Ports has every RDMA port of the host, and Skipped says why some have no resource.
	Ports   []*Port
	Skipped []Skip

	// Env holds the settings in force, from all sources.
	Env map[string]string
	// Ignored lists the settings that had no part in the simulation.
	Ignored []IgnoredSetting
	// UnknownDevices and UnknownTransports hold the items of UCX_NET_DEVICES and
	// UCX_TLS that name nothing on this host. UCX only warns of them.
	UnknownDevices, UnknownTransports []string
	// Assumptions are those about speeds and distances. Those about addresses are in each port's Doubts.
	Assumptions []Assumption

	rules    *ucxrelease.Rules
	settings *settings
	process  reach.Process
	// domains holds the name of each memory domain: tcp, mlx5_0, cuda_cpy.
	domains   []string
	cuda      cudaProcess
	options   Options
	rankCache *rankCache

	// active holds the resources that are not closed.
	active                              []*Resource
	anyCapabilities, commonCapabilities capability
	// lacksMlx5 says that the module of the mlx5 transports, and so of DEVX, is not loaded.
	lacksMlx5        bool
	detectsGPUMemory bool
}

// Open simulates ucp_init and ucp_worker_create. An invalid setting gives a
// *[SettingError]. If UCX would not start, the error is an *[InitError], and the
// worker is returned too, without resources, for what it says about the cause.
func Open(h *host.Host, options Options) (*Worker, error) {
	w := &Worker{Host: h, Version: options.Version, Features: cmp.Or(options.Features, FeatureTag), options: options, rankCache: new(rankCache)}
	w.options.Env = maps.Clone(options.Env)
	if own, ok := h.UCX.Version.Get(); ok && w.Version == 0 {
		var err error
		if w.Version, err = reach.ParseVersion(own); err != nil {
			return nil, fmt.Errorf("the host's UCX version: %w", err)
		}
	}
	w.Version = w.Version.OrReference()
	w.rules = ucxrelease.Of(w.Version)

	conf, env := variablesOf(h, options.Env)
	var err error
	if w.settings, w.Ignored, err = readSettings(env, w.Version); err != nil {
		return nil, err
	}
	// What UCX ships in its own ucx.conf is no mistake of the user's.
	w.Ignored = slices.DeleteFunc(w.Ignored, func(s IgnoredSetting) bool {
		value, inConf := conf[s.Name]
		return inConf && value == env[s.Name] && isTuning(s.Name)
	})
	w.Env, w.Ports, w.process = env, Ports(h), w.processOf(options.PID)
	w.UUID = uint64(w.process.System)*31 + uint64(w.process.PID)
	if err := w.startCUDA(options.GPUs); err != nil {
		return nil, err
	}

	if err := newOpener(w, options).open(); err != nil {
		w.Resources = nil
		return w, err
	}
	w.assess()
	return w, nil
}

func isTuning(variable string) bool {
	return slices.ContainsFunc([]string{"_BW", "_LAT", "_OVERHEAD", "_MEM_TYPES"}, func(suffix string) bool {
		return strings.HasSuffix(variable, suffix)
	})
}

func (w *Worker) processOf(pid uint32) reach.Process {
	h := w.Host
	const somePID = 1000
	process := reach.Process{
		Version:    w.Version,
		PID:        somePID + pid,
		NetNS:      reach.Namespace(h.Process.NetNS.Or(0)),
		IPCNS:      reach.Namespace(h.Process.IPCNS.Or(0)),
		PIDNS:      reach.Namespace(h.Process.PIDNS.Or(0)),
		MNNVL:      len(h.GPUs) > 0 && h.GPUs[0].NVLinkDomain.IsKnown() && !h.GPUDirect.NVML.Is(false) && w.rules.MNNVL && w.settings.mnnvl != no,
		NoProcLink: !w.settings.posixProcLink,
	}
	var err error
	if process.System, err = reach.SystemIDFromBootID(h.BootID.Or("")); err != nil {
		// Without a boot id nothing shows that two workers share a machine, so each gets its own.
		hash := fnv.New64a()
		fmt.Fprint(hash, h.Name.Or(""), pid)
		process.System = reach.SystemID(hash.Sum64())
	}
	return process
}

// StandIn says, in a sentence, which release stands in for one that was not held against real UCX. It is empty for one that was.
func (w *Worker) StandIn() string {
	if w.Version.StandIn() == w.Version {
		return ""
	}
	return fmt.Sprintf("UCX %v behaves as %v does, the nearest release that was held against real UCX, but for what its source shows", w.Version, w.Version.StandIn())
}

// AllowsRDMA reports whether UCX_TLS admits a transport that carries data over an RDMA port.
func (w *Worker) AllowsRDMA() bool {
	return slices.ContainsFunc(reach.Transports(), func(t reach.Transport) bool {
		enabled, auxiliary := w.settings.admitsTransport(t, w.Version)
		excluded := w.settings.transports.negated && (t == reach.SRD || t == reach.GGAMlx5)
		return t.IsIB() && t != reach.RCGDA && !excluded && enabled && !auxiliary
	})
}

// Allows reports whether UCX_TLS admits a transport, if only as an auxiliary.
func (w *Worker) Allows(transport reach.Transport) bool {
	enabled, _ := w.settings.admitsTransport(transport, w.Version)
	return enabled
}

// AllowsDevice reports whether UCX_NET_DEVICES admits a port or netdev.
func (w *Worker) AllowsDevice(name string) bool {
	return w.settings.admitsDevice(reach.TCP, name, w.Version)
}

// GDAChannels returns the number of queue pairs in an rc_gda endpoint.
func (w *Worker) GDAChannels() int {
	const most = 256
	channels := 1
	for channels < min(w.settings.gdaChannels.or(1), most) {
		channels *= 2
	}
	return channels
}
