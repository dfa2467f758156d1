package pair

import (
	"cmp"
	"fmt"
	"math"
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

// A Route is how GPU memory gets from one GPU to another. GPUs have their machines' numbers.
type Route struct {
	GPUA int              `json:"gpu_a"`
	GPUB int              `json:"gpu_b"`
	Kind wireup.RouteKind `json:"kind"`
	// DevicesA and DevicesB carry the data.
	DevicesA []string `json:"devices_a"`
	DevicesB []string `json:"devices_b"`
	// Bandwidth is that of the narrowest link, in bytes per second.
	Bandwidth float64 `json:"bandwidth"`
	// Code says what is wrong with it, if anything.
	Code fabric.Code `json:"code"`
}

// A routing is a stack's routes for GPU memory, each put to the wire and the ports' roles.
type routing struct {
	stack.Routing
	// faults has, for each route, what makes it a no, or nil.
	faults []*cause.Cause
}

func (j *judgement) asksAboutGPUMemory() bool {
	return cmp.Or(j.a.Options.Memory, j.b.Options.Memory) == wireup.GPUMemory
}

// addRoutes makes the outcome a yes only if GPU memory goes directly, over NVLink, PCIe or compute ports.
func (j *judgement) addRoutes(o *outcome, hopeful bool) {
	if !j.asksAboutGPUMemory() || !o.Connects {
		return
	}
	r := &routing{}
	switch router, routes := j.a.Model.(stack.Router); {
	case !routes:
		r.Causes = append(r.Causes, j.ofBoth(fabric.MissingFacts, "routes of GPU memory are not modelled for %s", j.stack).Fixf("Ask with --stack ucx."))
		r.Answer = reach.Unknown
	case j.b.Host == nil:
		r.Causes = append(r.Causes, cause.New(fabric.MissingFacts, "an address does not show its GPUs").In(j.b.Place()).Fixf("Check against a snapshot of it."))
		r.Answer = reach.Unknown
	case j.witnessFails(hopeful):
		r.Answer = reach.Unreachable
	default:
		r.Routing = router.Route(j.b, j.question(), hopeful)
	}
	opinions := map[stack.Path]wire.Opinion{}
	onWire := func(path stack.Path) wire.Opinion {
		if _, known := opinions[path]; !known {
			opinions[path] = j.onWire(path, !path.Local.Auxiliary)
		}
		return opinions[path]
	}
	for _, route := range r.Routes {
		fault := cmp.Or(j.offComputePorts(route), route.Detour)
		for _, path := range route.Lanes {
			if opinion := onWire(path); opinion.Answer == reach.Unreachable && fault == nil {
				fault = &opinion.Cause
			} else if opinion.Answer == reach.Unknown && path.Local.Medium == wire.RDMA {
				r.Answer = r.Answer.Worse(reach.Unknown)
			}
		}
		if r.faults = append(r.faults, fault); fault != nil {
			r.Answer = reach.Unreachable
		}
	}
	o.routing, o.wire, o.Undecided = r, o.wire.Worse(r.Answer), o.Undecided || r.Undecided
}

// indirectRoute returns the first route that is not direct, if a process on its GPUs alone would have it too.
func (j *judgement) indirectRoute() *stack.Route {
	if j.best.routing == nil || slices.Contains(j.a.Options.GPUs, wireup.NoGPU) || slices.Contains(j.b.Options.GPUs, wireup.NoGPU) {
		return nil
	}
	if i := slices.IndexFunc(j.best.routing.Routes, func(r stack.Route) bool { return r.Detour != nil }); i >= 0 {
		return &j.best.routing.Routes[i]
	}
	return nil
}

// witnessFails spares the search for settings most of its routes.
func (j *judgement) witnessFails(hopeful bool) bool {
	if j.witness == nil {
		return false
	}
	onGPU := func(p *stack.Process, gpu int) *stack.Process {
		options := p.Options
		options.GPUs = []int{gpu}
		alone, _ := p.Open(p.Host, options) // The GPU has had a route, and no proposal hides one.
		return alone
	}
	routing := onGPU(j.a, j.witness.A).Model.(stack.Router).Route(onGPU(j.b, j.witness.B), j.question(), hopeful)
	return !routing.Undecided && slices.ContainsFunc(routing.Routes, func(r stack.Route) bool { return r.Detour != nil })
}

// offComputePorts names the other ports that a route takes, if its adapters could read GPU memory at all.
func (j *judgement) offComputePorts(route stack.Route) *cause.Cause {
	if route.Detour != nil && route.Detour.Code != fabric.GPUFarFromAdapter {
		return nil
	}
	var places []cause.Place
	var roles []string
	for _, path := range route.Paths {
		for _, end := range []*stack.Iface{path.Local, path.Remote} {
			if end.Port != nil && !j.isCompute(end) {
				places, roles = append(places, end.Place()), append(roles, string(j.purpose(end.Process, end.Port).Role))
			}
		}
	}
	if places == nil {
		return nil
	}
	slices.Sort(roles)
	c := cause.New(fabric.ManagementNIC, "%s sends GPU memory over %s ports", j.a.Program, words.List(slices.Compact(roles))).In(group.Distinct(places)...)
	return &c
}

// explainRoutes adds what is wrong with the routes. It may set the headline.
func (e *explanation) explainRoutes() {
	if e.best.routing == nil {
		e.addRoutes(e.best, true)
	}
	r := e.best.routing
	if r == nil {
		return
	}
	// What also stops host memory has been said.
	said := e.Errors()
	failed := e.addByRoute(fabric.Error, func(i int) *cause.Cause {
		if c := r.faults[i]; c != nil && e.verdict == reach.Unreachable && !slices.Contains(said, c.Code) && (said == nil || c.Code != fabric.EmulatedRMA) {
			return c
		}
		return nil
	})
	if slices.Contains(e.Errors(), fabric.ManagementNIC) {
		e.Entries = slices.DeleteFunc(e.Entries, func(entry cause.Entry) bool {
			return entry.Code == fabric.ManagementNIC && entry.Severity == fabric.Info
		})
	}
	e.addByRoute(fabric.Warning, func(i int) *cause.Cause {
		if r.faults[i] != nil {
			return nil
		}
		return e.farFromAdapter(r.Routes[i])
	})
	for _, c := range r.Causes {
		if c.Code == fabric.MissingFacts {
			e.Add(fabric.Warning, c)
		} else {
			e.Add(fabric.Error, c)
		}
	}
	for _, c := range r.Assumptions {
		e.Add(fabric.Info, c)
	}
	switch both := e.a.Name() + " and " + e.b.Name(); {
	case e.verdict != reach.Unreachable || said != nil:
	case failed > 0 && failed < len(r.Routes):
		e.headline = cause.Textf("GPU memory does not go directly for %d of %d GPU pairs of %s", failed, len(r.Routes), both)
	default:
		e.headline = cause.Textf("GPU memory does not go directly between %s", both)
	}
}

// addByRoute adds one finding for each code among the routes' causes, and counts the routes that have one.
func (e *explanation) addByRoute(severity fabric.Severity, causeOf func(route int) *cause.Cause) int {
	type hit struct {
		*cause.Cause
		pair string
	}
	var hits []hit
	routes := e.best.routing.Routes
	for i, route := range routes {
		if c := causeOf(i); c != nil {
			hits = append(hits, hit{c, fmt.Sprintf("%d->%d", route.A, route.B)})
		}
	}
	for _, alike := range group.By(hits, func(h hit) fabric.Code { return h.Code }) {
		c := *alike[0].Cause
		if !c.Between {
			c.At = group.Distinct(slices.Concat(group.Map(alike, func(h hit) []cause.Place { return h.At })...))
		}
		if len(alike) < len(routes) {
			c.Message = cause.Textf("for %d of %d GPU pairs (%s), %v", len(alike), len(routes), words.List(group.Map(alike, func(h hit) string { return h.pair })), c.Message)
		}
		e.Add(severity, c)
	}
	return len(hits)
}

// farFromAdapter notices a GPU whose data passes by an adapter of its own, or crosses to another NUMA node.
func (j *judgement) farFromAdapter(route stack.Route) *cause.Cause {
	for _, lead := range route.Leads {
		for _, end := range []*stack.Iface{lead.Local, lead.Remote} {
			number := route.A
			if end.Process != j.a {
				number = route.B
			}
			h := end.Host
			if end.Port == nil || number >= len(h.GPUs) {
				continue
			}
			gpu, adapter := &h.GPUs[number], end.Port.Adapter
			serves := func(port *ports.Port) bool { return slices.Contains(h.GPUsOn(port), gpu) }
			otherNode := gpu.Proximity[adapter.Name] == host.AcrossNUMA ||
				(gpu.PCI.NUMANode.IsKnown() && adapter.PCI.NUMANode.IsKnown() && gpu.PCI.NUMANode != adapter.PCI.NUMANode)
			if otherNode || (!serves(end.Port) && slices.ContainsFunc(j.computePorts(end.Process), serves)) {
				c := cause.New(fabric.GPUFarFromAdapter, "the data crosses a CPU, as from GPU %d to %s on %s", number, end.Port.Name, h.Name).In(end.Place())
				return &c
			}
		}
	}
	return nil
}

func (j *judgement) routes() (routes []Route) {
	for i := 0; j.best.routing != nil && i < len(j.best.routing.Routes); i++ {
		own := j.best.routing.Routes[i]
		route := Route{GPUA: own.A, GPUB: own.B, Kind: own.Kind, Bandwidth: own.Bandwidth, DevicesA: []string{}, DevicesB: []string{}}
		for _, path := range own.Paths {
			if path.Local.Process != j.a {
				path.Local, path.Remote = path.Remote, path.Local
			}
			route.DevicesA, route.DevicesB = group.Distinct(append(route.DevicesA, path.Local.Name)), group.Distinct(append(route.DevicesB, path.Remote.Name))
		}
		if fault := j.best.routing.faults[i]; fault != nil {
			route.Code = fault.Code
		}
		routes = append(routes, route)
	}
	return routes
}

// describeRoutes returns "GPU memory by GPUDirect RDMA" for a yes.
func (j *judgement) describeRoutes() string {
	names := map[wireup.RouteKind]string{wireup.RouteGPUDirect: "GPUDirect RDMA", wireup.RoutePCIe: "PCIe", wireup.RouteNVLink: "NVLink"}
	return "GPU memory by " + words.List(group.Distinct(group.Map(j.worst.routing.Routes, func(r stack.Route) string { return names[r.Kind] })))
}

// describeResult completes "the simulation".
func (j *judgement) describeResult() string {
	if j.worst.routing != nil {
		least := slices.Min(group.Map(j.worst.routing.Routes, func(r stack.Route) float64 { return r.Bandwidth }))
		return fmt.Sprintf("moves %s, at %g Gb/s or more", j.describeRoutes(), math.Floor(least*8e-9))
	}
	return "connects over " + j.describeLanes()
}

// leavesGPUsUnasked reports whether both hosts have GPUs that the question could be about, and is not.
func (j *judgement) leavesGPUsUnasked() bool {
	_, routes := j.a.Model.(stack.Router)
	return routes && !j.asksAboutGPUMemory() && j.b.Host != nil && len(j.a.Host.GPUs) > 0 && len(j.b.Host.GPUs) > 0
}
