package main

import (
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/stack/ucx"
	"github.com/reachwire/reachwire/internal/ptr"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// A lanesResult is what UCX on A chooses. Bandwidths are in bytes per second.
type lanesResult struct {
	// Verdict is UCX's opinion alone, and unknown if the lanes rest on what Unknown lists.
	Verdict    reach.Answer     `json:"verdict"`
	Lanes      []lanesLane      `json:"lanes"`
	Auxiliary  *lanesPair       `json:"auxiliary"`
	Locality   string           `json:"locality,omitzero"`
	Rendezvous *lanesRendezvous `json:"rendezvous"`
	// Routes is filled with --memory gpu.
	Routes  []pair.Route `json:"routes,omitempty"`
	Error   string       `json:"error,omitzero"`
	Unknown []string     `json:"unknown"`
	// Skipped has the RDMA ports and GPUs that UCX leaves out.
	Skipped []lanesRemark `json:"skipped"`
	Assumed []lanesRemark `json:"assumptions"`
	Notes   []string      `json:"notes"`
	// Trace is filled with -v.
	Trace []lanesStep `json:"trace"`
}

// A lanesRemark holds for some devices of one host.
type lanesRemark struct {
	Host    string   `json:"host"`
	Devices []string `json:"devices"`
	Text    string   `json:"text"`
}

func lanesRemarkOn(remarks *[]lanesRemark, host, text string, devices ...string) {
	at := slices.IndexFunc(*remarks, func(r lanesRemark) bool { return r.Host == host && r.Text == text })
	if at < 0 {
		at, *remarks = len(*remarks), append(*remarks, lanesRemark{Host: host, Text: text})
	}
	for _, device := range devices {
		if remark := &(*remarks)[at]; !slices.Contains(remark.Devices, device) {
			remark.Devices = append(remark.Devices, device)
		}
	}
}

// A lanesPair lacks the remote side where a resource was dropped whatever the peer has.
type lanesPair struct {
	Transport    string `json:"transport"`
	Device       string `json:"device"`
	RemoteEntry  *int   `json:"remote_entry,omitzero"`
	RemoteDevice string `json:"remote_device,omitzero"`
}

type lanesLane struct {
	lanesPair
	Path  int      `json:"path"`
	Roles []string `json:"roles"`
	// Ranks has the lane's place, from 0, among those of each role.
	Ranks     map[string]int `json:"ranks"`
	Wireup    bool           `json:"wireup"`
	Bandwidth *float64       `json:"bandwidth"`
}

type lanesRendezvous struct {
	Lanes     []int    `json:"lanes"`
	Bandwidth *float64 `json:"bandwidth"`
	AllLanes  *float64 `json:"bandwidth_on_all_lanes"`
	Hardware  *float64 `json:"hardware_bandwidth"`
}

type lanesStep struct {
	Role      string           `json:"role"`
	Purpose   string           `json:"purpose,omitzero"`
	Winner    *lanesCandidate  `json:"winner"`
	Lane      *int             `json:"lane"`
	Discarded string           `json:"discarded,omitzero"`
	RunnersUp []lanesCandidate `json:"runners_up"`
	Dropped   []lanesCandidate `json:"dropped"`
}

type lanesCandidate struct {
	lanesPair
	Score *float64 `json:"score,omitzero"`
	Why   string   `json:"why,omitzero"`
}

func newLanesPair(p wireup.Pair) lanesPair {
	return lanesPair{p.Local.Transport.String(), p.Local.Device, decodedIf(p.Remote != nil, p.Entry), p.RemoteDevice()}
}

// trace is that of the endpoint, or of the failure.
func (r *lanesRun) trace() []wireup.Step {
	if failure, ok := errs.As[*wireup.UnreachableError](r.failure); ok {
		return failure.Trace
	}
	if fatal, ok := errs.As[*wireup.FatalError](r.failure); ok {
		return fatal.Endpoint.Trace
	}
	if r.endpoint == nil {
		return nil
	}
	return r.endpoint.Trace
}

func newLanesResult(run *lanesRun) *lanesResult {
	result := &lanesResult{Lanes: []lanesLane{}, Unknown: []string{}, Skipped: []lanesRemark{}, Assumed: []lanesRemark{}, Notes: []string{}, Trace: []lanesStep{}}
	if run.failure != nil {
		result.Error = run.failure.Error()
	} else {
		result.addEndpoint(run.endpoint)
	}
	for _, step := range run.trace() {
		result.Trace = append(result.Trace, newLanesStep(step))
	}
	certainty := run.a.worker.Certainty(run.b.worker, run.peer, run.endpoint, run.failure)
	result.Verdict = certainty.Answer
	for _, refusal := range wireup.Refusals(certainty.Unknown) {
		result.Unknown = append(result.Unknown, refusal.String())
	}
	result.addSide(run.a, certainty.Unseen)
	if run.b.worker != nil {
		result.addSide(run.b, certainty.PeerUnseen)
	}
	if run.gpuMemory && run.endpoint != nil {
		result.addRoutes(run)
	}
	for _, side := range []lanesSide{run.a, run.b} {
		if side.worker == nil {
			continue
		}
		if note := side.worker.StandIn(); note != "" && !slices.Contains(result.Notes, note) {
			result.Notes = append(result.Notes, note)
		}
	}
	return result
}

func (r *lanesResult) addEndpoint(e *wireup.Endpoint) {
	for i, lane := range e.Lanes {
		out := lanesLane{lanesPair: newLanesPair(lane.Pair), Path: lane.Path, Ranks: map[string]int{}, Wireup: i == e.Wireup, Bandwidth: decodedNumber(lane.Bandwidth)}
		for _, role := range lane.Roles.List() {
			out.Roles = append(out.Roles, role.String())
			if rank := slices.Index(e.Ranked(role), i); rank >= 0 {
				out.Ranks[role.String()] = rank
			}
		}
		r.Lanes = append(r.Lanes, out)
	}
	if e.Auxiliary != nil {
		r.Auxiliary = ptr.To(newLanesPair(*e.Auxiliary))
	}
	r.Locality = e.Locality.String()
	for _, lane := range e.Lanes {
		if note := lanesNoteOn(lane); note != "" && !slices.Contains(r.Notes, note) {
			r.Notes = append(r.Notes, note)
		}
	}
	if rendezvous := e.Rendezvous(); rendezvous.Lanes != nil {
		r.Rendezvous = &lanesRendezvous{Lanes: rendezvous.Lanes, Bandwidth: decodedNumber(rendezvous.Bandwidth), AllLanes: decodedNumber(rendezvous.AllLanes)}
		if rendezvous.Hardware > 0 {
			r.Rendezvous.Hardware = decodedNumber(rendezvous.Hardware)
		}
	}
}

// addRoutes makes the verdict yes only if UCX sends GPU memory directly.
func (r *lanesResult) addRoutes(run *lanesRun) {
	unknown := false
	for _, route := range run.routes {
		r.Routes = append(r.Routes, pair.Route{
			GPUA: route.GPU, GPUB: route.PeerGPU, Kind: route.Kind, Bandwidth: route.Bandwidth, Code: ucx.CodeOf(route.Detour),
			DevicesA: group.Distinct(group.Map(route.Lanes, func(p wireup.Pair) string { return p.Local.Device })),
			DevicesB: group.Distinct(group.Map(route.Lanes, wireup.Pair.RemoteDevice)),
		})
		if unknown = unknown || route.Unknown; !route.Unknown && !route.Kind.IsDirect() {
			r.Verdict, r.Error = reach.Unreachable, "GPU memory does not go directly"
		}
	}
	switch {
	case r.Error != "":
	case unknown:
		r.Verdict, r.Unknown = reach.Unknown, append(r.Unknown, ucx.GapGPUDirect.Fact+"; '"+ucx.GapGPUDirect.Command+"' shows it")
	case r.Routes != nil:
	case run.a.worker.Host.GPUs.IsUnknown() || run.b.worker.Host.GPUs.IsUnknown():
		r.Verdict, r.Unknown = reach.Unknown, append(r.Unknown, "the hosts' GPUs; 'nvidia-smi topo -m' shows them")
	default:
		r.Verdict, r.Error = reach.Unreachable, "one of the processes sees no NVIDIA GPU"
	}
}

// lanesNoteOn warns of a lane that is not what its row suggests.
func lanesNoteOn(lane wireup.Lane) string {
	switch local := lane.Local; {
	case local.Transport == reach.RCGDA && local.IB.GDAPolicy.For(local.Version) == reach.GDAAlways:
		return "this UCX takes every rc_gda peer for reachable, and for intra-node; " +
			"'reachwire check --require gda' tells whether the device lanes connect"
	case lane.Publisher != nil && lane.Publisher.Port != lane.RemoteResource.Port:
		return fmt.Sprintf("the peer publishes the address of %s for %s too, since they share a PCI function", lane.Publisher.Device, lane.RemoteDevice())
	}
	return ""
}

// addSide adds what UCX leaves out on one host, and what is missing from its facts.
func (r *lanesResult) addSide(side lanesSide, unseen wireup.Unseen) {
	for _, assumption := range side.worker.Assumptions {
		lanesRemarkOn(&r.Assumed, side.label, assumption.What, assumption.Devices...)
	}
	for _, skip := range side.worker.Skipped {
		if skip.Port != nil || side.worker.Features&wireup.FeatureDevice != 0 {
			lanesRemarkOn(&r.Skipped, side.label, skip.Why, skip.Device)
		}
	}
	if unseen.RDMA {
		r.Unknown = append(r.Unknown, "the RDMA devices of "+side.label+"; 'ibv_devinfo -v' shows them")
	}
	if unseen.Netdevs {
		r.Unknown = append(r.Unknown, "the network interfaces of "+side.label+"; 'ip addr' shows them")
	}
	if unseen.GPUs {
		r.Unknown = append(r.Unknown, "the GPUs of "+side.label+"; 'nvidia-smi topo -m' shows them")
	}
}

func newLanesStep(step wireup.Step) lanesStep {
	out := lanesStep{
		Role: step.Role.String(), Purpose: step.Purpose, Lane: decodedIf(step.Lane >= 0, step.Lane), Discarded: step.Discarded,
		RunnersUp: []lanesCandidate{}, Dropped: []lanesCandidate{},
	}
	if w := step.Winner; w != nil {
		out.Winner = &lanesCandidate{lanesPair: newLanesPair(w.Pair), Score: decodedNumber(w.Score)}
	}
	for _, c := range step.RunnersUp {
		out.RunnersUp = append(out.RunnersUp, lanesCandidate{lanesPair: newLanesPair(c.Pair), Score: decodedNumber(c.Score)})
	}
	for _, c := range step.Dropped {
		out.Dropped = append(out.Dropped, lanesCandidate{lanesPair: newLanesPair(c.Pair), Why: c.Why()})
	}
	return out
}
