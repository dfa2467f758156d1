package wireup_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

func TestRecordedVerdictsOfOlderReleases(t *testing.T) {
	forOlderReleases(t, func(t *testing.T, corpus recorded.Corpus, version reach.Version) {
		for _, line := range corpus.Reaches(t) {
			require.Equal(t, corpus.Name(), line.UCX)
			worker := openOlder(t, line.ID, line.Host(t), wireup.Options{Version: version}, line.Failure)
			if worker == nil {
				continue
			}
			local := resourceLike(worker, line.Local)
			if !assert.NotNil(t, local, "%s: no %s", line.ID, line.Local.TL) {
				continue
			}
			scope := map[string]reach.Scope{"network": reach.NetworkScope, "device": reach.DeviceScope}[line.Scope]
			assert.Equal(t, line.Local.DeviceAddr, recorded.Hex(local.DeviceAddress), line.ID)
			iface := local.Iface
			if iface.IB.PrefixMayBeLonger {
				// UCX read an IPv4 mask as an IPv6 one, so its prefix length came from uninitialised memory.
				iface.IB.PrefixBits, iface.IB.PrefixMayBeLonger = *line.Local.IB.AddrPrefixBits, false
			}
			assertAnswer(t, line.ID, iface.Check(line.Remote, nil, scope), line.Reachable, line.Reason)
		}
	})
}

func TestRecordedPairsOfOlderReleases(t *testing.T) {
	forOlderReleases(t, func(t *testing.T, corpus recorded.Corpus, version reach.Version) {
		for _, pair := range corpus.Pairs(t) {
			var features wireup.Features
			for _, name := range pair.Features {
				feature, err := wireup.ParseFeatures(name)
				require.NoError(t, err)
				features |= feature
			}
			a := openOlder(t, pair.ID, pair.HostA(t), wireup.Options{Version: version, Features: features, PID: 1}, pair.A.Failure)
			b := openOlder(t, pair.ID, pair.HostB(t), wireup.Options{Version: version, Features: features, PID: 2}, pair.B.Failure)
			if a == nil || b == nil || !assertSameResources(t, pair.ID, a, &pair.A) || !assertSameResources(t, pair.ID, b, &pair.B) {
				continue
			}
			assertOlderDirection(t, pair.ID, a, b, &pair.A, &pair.B, pair.AToB)
			assertOlderDirection(t, pair.ID, b, a, &pair.B, &pair.A, pair.BToA)
		}
	})
}

func forOlderReleases(t *testing.T, test func(*testing.T, recorded.Corpus, reach.Version)) {
	corpora := recorded.Older(t)
	if !recorded.Fresh() {
		require.Len(t, corpora, 3)
	}
	for _, corpus := range corpora {
		version, err := reach.ParseVersion(corpus.Name())
		require.NoError(t, err)
		t.Run(corpus.Name(), func(t *testing.T) { test(t, corpus, version) })
	}
}

// openOlder opens a worker, which must fail where UCX did. It returns nil if either failed.
func openOlder(t *testing.T, id string, h *host.Host, options wireup.Options, ucx recorded.Failure) *wireup.Worker {
	t.Helper()
	h.UCX.Version = host.Fact[string]{}
	worker, err := wireup.Open(h, options)
	assert.Equal(t, ucx.Error != "", err != nil, "%s %v: we say %v, UCX %v", id, h.UCX.Env, err, ucx)
	if err != nil || ucx.Error != "" {
		return nil
	}
	return worker
}

func resourceLike(worker *wireup.Worker, like *recorded.Resource) *wireup.Resource {
	for _, r := range worker.Resources {
		if r.Transport.String() == like.TL && r.Device == like.Device {
			return r
		}
	}
	return nil
}

// assertSameResources ignores their order, which we model for the current release only.
func assertSameResources(t *testing.T, id string, worker *wireup.Worker, side *recorded.Side) bool {
	t.Helper()
	var ours, theirs []string
	for _, r := range worker.Resources {
		if !r.Closed {
			ours = append(ours, r.Transport.String()+"/"+r.Device)
		}
	}
	for _, r := range side.Resources {
		theirs = append(theirs, r.TL+"/"+r.Device)
	}
	return assert.ElementsMatch(t, theirs, ours, "%s %v", id, worker.Host.UCX.Env)
}

// assertOlderDirection judges each peer twice: as we derive it, and from the bytes that it published.
func assertOlderDirection(t *testing.T, id string, from, to *wireup.Worker, local, remote *recorded.Side, ucx *recorded.Direction) {
	t.Helper()
	for _, v := range ucx.Reach {
		own, published := resourceLike(from, local.Resource(v.Local)), remote.Resource(v.Remote)
		path := id + " " + published.TL + " " + own.Device + " to " + published.Device
		assertAnswer(t, path, own.Reaches(resourceLike(to, published), reach.NetworkScope), v.Reachable, v.Reason)
		assertAnswer(t, path+", as published", own.Check(published.DeviceAddr, published.IfaceAddr, reach.NetworkScope), v.Reachable, v.Reason)
	}
}

func assertAnswer(t *testing.T, what string, verdict reach.Verdict, reachable bool, reason string) {
	t.Helper()
	want := reach.Unreachable
	if reachable {
		want = reach.Reachable
	}
	if verdict.Reason.Answer() != want {
		t.Errorf("%s: we say %v (%v), UCX %v (%s)", what, verdict.Reason, verdict, want, reason)
	}
}
