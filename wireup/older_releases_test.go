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

func forOlderReleases(t *testing.T, test func(*testing.T, recorded.Corpus, reach.Version)) {
	for _, corpus := range recorded.Older(t) {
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
