package pair_test

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

func eachPort(forget func(*host.Port)) func(*host.Host) {
	return func(h *host.Host) {
		for i := range h.Devices {
			for j := range h.Devices[i].Ports {
				forget(&h.Devices[i].Ports[j])
			}
		}
	}
}

func eachNetdev(forget func(*host.Netdev)) func(*host.Host) {
	return func(h *host.Host) {
		for i := range h.Netdevs {
			forget(&h.Netdevs[i])
		}
	}
}

var forgetters = map[string]func(*host.Host){
	"devices":    func(h *host.Host) { h.Devices = nil },
	"netdevs":    func(h *host.Host) { h.Netdevs = nil },
	"routes":     func(h *host.Host) { h.IPv4, h.IPv6 = host.Routing{}, host.Routing{} },
	"boot id":    func(h *host.Host) { h.BootID = host.Fact[string]{} },
	"namespaces": func(h *host.Host) { h.Process = host.Process{} },
	"settings":   func(h *host.Host) { h.UCX.Env = nil },
	"UCX":        func(h *host.Host) { h.UCX = host.UCX{Env: h.UCX.Env} },
	"models": func(h *host.Host) {
		for i, d := range h.Devices {
			h.Devices[i] = host.Device{Name: d.Name, Ports: d.Ports}
		}
	},
	"state":      eachPort(func(p *host.Port) { p.State, p.PhysState = host.Fact[host.PortState]{}, host.Fact[host.PhysState]{} }),
	"link layer": eachPort(func(p *host.Port) { p.LinkLayer = host.Fact[ibaddr.LinkLayer]{} }),
	"GIDs":       eachPort(func(p *host.Port) { p.GIDs = nil }),
	"P_Keys":     eachPort(func(p *host.Port) { p.PKeys = nil }),
	"LIDs":       eachPort(func(p *host.Port) { p.LID, p.SMLID = host.Fact[ibaddr.LID]{}, host.Fact[ibaddr.LID]{} }),
	"MTU":        eachPort(func(p *host.Port) { p.ActiveMTU = host.Fact[ibaddr.MTU]{} }),
	"GID types": eachPort(func(p *host.Port) {
		for i, entry := range p.GIDs {
			p.GIDs[i] = host.GIDEntry{Index: entry.Index, GID: entry.GID}
		}
	}),
	"speeds": eachPort(func(p *host.Port) {
		p.Rate, p.Speed, p.Width = host.Fact[float64]{}, host.Fact[host.LinkSpeed]{}, host.Fact[int]{}
	}),
	"addresses": eachNetdev(func(n *host.Netdev) { n.IPv4, n.IPv6 = nil, nil }),
	"links":     eachNetdev(func(n *host.Netdev) { *n = host.Netdev{Name: n.Name, IPv4: n.IPv4, IPv6: n.IPv6} }),
}

func remarks(r *pair.Report) (texts []string) {
	for _, f := range r.Findings {
		if f.Code == fabric.Assumption || f.Code == fabric.MissingFacts {
			texts = append(texts, f.Subject+f.Message)
		}
	}
	return texts
}

func TestForgettingAFactNeverFlipsAVerdictSilently(t *testing.T) {
	lines := recorded.Pairs(t)
	proptest.Check(t, func(rt *rapid.T) {
		line := lines[rapid.IntRange(0, 1<<20).Draw(rt, "line")*7919%len(lines)]
		options, stack := pair.Options{}, rapid.SampledFrom([]pair.Stack{pair.UCX, pair.UCX, pair.UCX, pair.Verbs}).Draw(rt, "stack")
		a, b := line.HostA(t), open(rt, "b", line.HostB(t), stack, wireup.Options{})
		before := pair.Diagnose(open(rt, "a", a, stack, wireup.Options{}), b, options)
		for _, name := range slices.Sorted(maps.Keys(forgetters)) {
			forgetful := a.Clone()
			forgetters[name](forgetful)
			sideA := open(rt, "a", forgetful, stack, wireup.Options{})
			if pair.Verdict(sideA, b, options) == before.Verdict {
				continue
			}
			after := pair.Diagnose(sideA, b, options)
			requireCoherent(rt, after, line.ID+" without "+name)
			isNew := func(text string) bool { return !slices.Contains(remarks(before), text) }
			require.True(rt, after.Verdict == reach.Unknown || slices.ContainsFunc(remarks(after), isNew),
				"%s %v without %s: %s / %s", line.ID, line.Tags, name, before.Summary, after.Summary)
		}
	})
}

func TestReportsDoNotDependOnMapOrder(t *testing.T) {
	s := scenario{cluster: twoFlat, env: "TLS=rc IB_GID_INDEX=9 NET_DEVICES=mlx5_0:1 RC_PKEY=0x1 IB_PKEY=0x2 NET_DEVICE=x TSL=y"}
	first, err := json.Marshal(s.check(t))
	require.NoError(t, err)
	for range 10 {
		again, err := json.Marshal(s.check(t))
		require.NoError(t, err)
		require.Equal(t, string(first), string(again))
	}
}
