package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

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
	Error      string           `json:"error,omitzero"`
	Unknown    []string         `json:"unknown"`
	Assumed    []string         `json:"assumptions"`
	Notes      []string         `json:"notes"`
	// Trace is filled with -v.
	Trace []lanesStep `json:"trace"`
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

// details returns what a failure has as well as an endpoint.
func (r *lanesRun) details() (unknown []wireup.Candidate, trace []wireup.Step) {
	if failure, ok := errors.AsType[*wireup.UnreachableError](r.failure); ok {
		return failure.Unknown, failure.Trace
	}
	if r.endpoint == nil {
		return nil, nil
	}
	return r.endpoint.Unknown, r.endpoint.Trace
}

func newLanesResult(run *lanesRun) *lanesResult {
	result := &lanesResult{Verdict: reach.Reachable, Lanes: []lanesLane{}, Unknown: []string{}, Assumed: []string{}, Notes: []string{}, Trace: []lanesStep{}}
	if run.failure != nil {
		result.Verdict, result.Error = reach.Unreachable, run.failure.Error()
	} else {
		result.addEndpoint(run.endpoint)
	}
	unknown, trace := run.details()
	for _, step := range trace {
		result.Trace = append(result.Trace, newLanesStep(step))
	}
	for _, refusal := range wireup.Refusals(unknown) {
		result.Unknown = append(result.Unknown, refusal.String())
	}
	result.addSide(run, run.a, run.peer)
	if run.b.worker != nil {
		var back *wireup.Peer
		if run.peer != nil {
			back, _ = run.b.worker.Peer(run.a.worker) // Without it every unseen device counts.
		}
		result.addSide(run, run.b, back)
	}
	if len(result.Unknown) > 0 {
		result.Verdict = reach.Unknown
	}
	if version := run.a.worker.Version; version != reach.Reference {
		result.Notes = append(result.Notes, fmt.Sprintf(
			"what can reach what follows UCX %v, but the lanes are chosen as UCX %v chooses them", version, reach.Reference))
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
		r.Auxiliary = new(newLanesPair(*e.Auxiliary))
	}
	r.Locality = e.Locality.String()
	for _, lane := range e.Lanes {
		if local := lane.Local; local.Transport == reach.RCGDA && local.IB.GDAPolicy.For(local.Version) == reach.GDAAlways {
			r.Notes = append(r.Notes, "this UCX takes every rc_gda peer for reachable, and for intra-node; "+
				"'reachwire check --require gda' tells whether the device lanes connect")
			break
		}
	}
	if rendezvous := e.Rendezvous(); rendezvous.Lanes != nil {
		r.Rendezvous = &lanesRendezvous{Lanes: rendezvous.Lanes, Bandwidth: decodedNumber(rendezvous.Bandwidth), AllLanes: decodedNumber(rendezvous.AllLanes)}
		if rendezvous.Hardware > 0 {
			r.Rendezvous.Hardware = decodedNumber(rendezvous.Hardware)
		}
	}
}

// addSide adds what is missing from one host's facts.
func (r *lanesResult) addSide(run *lanesRun, side lanesSide, other *wireup.Peer) {
	add := func(list *[]string, format string, args ...any) {
		if line := fmt.Sprintf(format, args...); !slices.Contains(*list, line) {
			*list = append(*list, line)
		}
	}
	for _, assumption := range side.worker.Assumptions {
		add(&r.Assumed, "%s (%s: %s)", assumption.What, side.label, strings.Join(assumption.Devices, ", "))
	}
	// Unseen devices change nothing where the run stops earlier, or for another cause.
	start, failed := errors.AsType[*wireup.InitError](side.failure)
	if run.peer == nil && (!failed || start.Cause != wireup.NoResources) {
		return
	}
	unseen := side.worker.Unseen(other, run.endpoint != nil)
	if unseen.RDMA {
		add(&r.Unknown, "the RDMA devices of %s; 'ibv_devinfo -v' shows them", side.label)
	}
	if unseen.Netdevs {
		add(&r.Unknown, "the network interfaces of %s; 'ip addr' shows them", side.label)
	}
	if unseen.GPUs {
		add(&r.Unknown, "the GPUs of %s; 'nvidia-smi topo -m' shows them", side.label)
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
