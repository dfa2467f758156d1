package fuzztest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/wireup/wireuptest"
)

// A Host is a generated host. It prints as the few words that describe it.
type Host struct {
	*host.Host
	story string
}

// String describes the host: "2-rail InfiniBand, mlx5_1:1 is down".
func (h Host) String() string { return h.story }

// GoString is what rapid prints of a failing case.
func (h Host) GoString() string { return h.story }

// A Pair is two generated hosts, each with its settings.
type Pair struct {
	A, B       Host
	EnvA, EnvB map[string]string
}

// String describes the pair.
func (p Pair) String() string {
	side := func(h Host, env map[string]string) string {
		words := []string{h.story}
		for _, name := range slices.Sorted(maps.Keys(env)) {
			words = append(words, name+"="+env[name])
		}
		return strings.Join(words, ", ")
	}
	return "A: " + side(p.A, p.EnvA) + "; B: " + side(p.B, p.EnvB)
}

// GoString is what rapid prints of a failing case.
func (p Pair) GoString() string { return p.String() }

// Scenario returns the pair as one to choose lanes in.
func (p Pair) Scenario() *wireuptest.Scenario {
	s := wireuptest.Between(p.A.Host, p.B.Host)
	s.A.Options.Env, s.B.Options.Env = maps.Clone(p.EnvA), maps.Clone(p.EnvB)
	return s
}

type network struct {
	wireuptest.Network
	name   string
	isRoCE bool
}

type cluster struct {
	network
	rails, gpus int
}

func drawCluster(t *rapid.T) cluster {
	return cluster{rapid.SampledFrom([]network{
		{wireuptest.InfiniBand, "InfiniBand", false}, {wireuptest.FlatRoCE, "flat RoCE", true},
		{wireuptest.InfiniBandRails, "InfiniBand with a subnet a rail", false},
		{wireuptest.RoutedRoCE, "routed RoCE", true}, {wireuptest.IsolatedRoCE, "isolated RoCE", true},
	}).Draw(t, "network"), rapid.IntRange(1, 4).Draw(t, "rails"), rapid.IntRange(0, 2).Draw(t, "GPUs")}
}

func (c cluster) drawHost(t *rapid.T, index int) Host {
	h := wireuptest.Cluster{Network: c.Network, Rails: c.rails, GPUs: c.gpus}.Host(index)
	side, story := wireuptest.Between(h, h).A, []string{fmt.Sprintf("%d-rail %s", c.rails, c.name)}
	if c.gpus > 0 {
		story = append(story, fmt.Sprint("GPUs: ", c.gpus))
	}
	for _, change := range rapid.SliceOfN(c.changes(), 0, 3).Draw(t, "changes") {
		change.apply(side)
		story = append(story, change.what)
	}
	return Host{side.Host, strings.Join(story, ", ")}
}

// A change is a way in which a host differs from a healthy one.
type change struct {
	what  string
	apply func(*wireuptest.Side)
}

func (c cluster) changes() *rapid.Generator[change] {
	return rapid.Custom(func(t *rapid.T) change {
		rail := rapid.IntRange(0, c.rails-1).Draw(t, "rail")
		// These are drawn for RoCE too, so that a case can shrink from one network to another.
		pkey, prefix := pkeys().Draw(t, "P_Key"), prefixes().Draw(t, "subnet")
		port, netdev := fmt.Sprintf("mlx5_%d:1", rail), fmt.Sprint("rail", rail)
		onPort := func(what string, edit func(*host.Port)) change {
			return change{port + " " + what, func(s *wireuptest.Side) { s.Port(port, edit) }}
		}
		choices := []change{
			{port + " is down", func(s *wireuptest.Side) { s.PortDown(port) }},
			onPort("has MTU 1024", func(p *host.Port) { p.ActiveMTU = host.Known(ibaddr.MTU1024) }),
		}
		if c.isRoCE {
			choices = append(choices,
				change{netdev + " has no routes", func(s *wireuptest.Side) {
					s.Host.IPv4.Routes = slices.DeleteFunc(s.Host.IPv4.Routes, func(r host.Route) bool { return r.Dev == netdev && r.Type == host.RouteUnicast })
				}},
				onPort("has only link-local GIDs", func(p *host.Port) {
					p.GIDs = slices.DeleteFunc(p.GIDs, func(e host.GIDEntry) bool { return e.GID.IsIPv4() })
				}))
		} else {
			choices = append(choices,
				change{fmt.Sprint(port, " has P_Key ", pkey), func(s *wireuptest.Side) { s.PKeys(port, pkey) }},
				onPort(fmt.Sprint("is in subnet ", prefix), func(p *host.Port) { p.GIDs[0].GID = ibaddr.NewGID(prefix, p.GIDs[0].GID.InterfaceID()) }))
		}
		return choices[rapid.IntRange(0, len(choices)-1).Draw(t, "change")]
	})
}

// Hosts generates hosts with 1 to 4 rails and up to 3 faults. They shrink to a healthy one with one InfiniBand port.
func Hosts() *rapid.Generator[Host] {
	return rapid.Custom(func(t *rapid.T) Host { return drawCluster(t).drawHost(t, 0) })
}

// Pairs generates two hosts, most often of one cluster and with the same settings.
func Pairs() *rapid.Generator[Pair] {
	return rapid.Custom(func(t *rapid.T) Pair {
		seldom := usually(rapid.Just(true), false)
		a := drawCluster(t)
		b, p := a, Pair{EnvA: Settings().Draw(t, "settings")}
		if seldom.Draw(t, "another cluster") {
			b = drawCluster(t)
		}
		if p.EnvB = maps.Clone(p.EnvA); seldom.Draw(t, "other settings") {
			p.EnvB = Settings().Draw(t, "settings of B")
		}
		p.A, p.B = a.drawHost(t, 0), b.drawHost(t, 1)
		return p
	})
}

// Settings generates up to 3 valid UCX_* settings that bear on wireup. They shrink to none.
func Settings() *rapid.Generator[map[string]string] {
	assignments := strings.Fields(`TLS=rc TLS=ud TLS=dc TLS=tcp TLS=rc_v,tcp TLS=^tcp TLS=ib,cuda NET_DEVICES=mlx5_0:1 NET_DEVICES=mlx5_0:1,eth0
		MAX_RNDV_RAILS=1 MAX_RNDV_RAILS=4 MAX_EAGER_RAILS=2 IB_NUM_PATHS=2 IB_GID_INDEX=0 IB_PKEY=0x1 IB_FLID_ROUTE=n IB_IS_GLOBAL=y
		IB_ROCE_REACHABILITY_MODE=local_subnet IB_ROCE_REACHABILITY_MODE=all ADDRESS_VERSION=v2 ADDRESS_DEBUG_INFO=y CONNECT_ALL_TO_ALL=y`)
	return rapid.Custom(func(t *rapid.T) map[string]string {
		env := map[string]string{}
		for _, assignment := range rapid.SliceOfN(rapid.SampledFrom(assignments), 0, 3).Draw(t, "settings") {
			name, value, _ := strings.Cut(assignment, "=")
			env["UCX_"+name] = value
		}
		return env
	})
}
