package wireup_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// ucxReasons gives, for each wording of UCX 1.22.0, the reasons of ours that mean the same.
var ucxReasons = []struct {
	wording *regexp.Regexp
	ours    []reach.Reason
}{
	{regexp.MustCompile(`^partial member pkey`), []reach.Reason{reach.PKeyBothLimited}},
	{regexp.MustCompile(`^pkey local`), []reach.Reason{reach.PKeyMismatch}},
	{regexp.MustCompile(`^no route to`), []reach.Reason{reach.NoRoute, reach.BetterRouteElsewhere}},
	{regexp.MustCompile(`^no ndev`), []reach.Reason{reach.NoNetdev}},
	{regexp.MustCompile(`FLID not available$`), []reach.Reason{reach.SubnetMismatch}},
	{regexp.MustCompile(`FLID disabled$`), []reach.Reason{reach.FLIDDisabled}},
	{regexp.MustCompile(`^subnet local`), []reach.Reason{reach.IPSubnetMismatch}},
	{regexp.MustCompile(`^local (IB|RoCE) remote`), []reach.Reason{reach.LinkLayerMismatch}},
	{regexp.MustCompile(`^same device is expected|^device address is different`), []reach.Reason{reach.OtherDevice}},
	{regexp.MustCompile(`/RoCE v[\d.]+ remote`), []reach.Reason{reach.RoCEVersionMismatch}},
	{regexp.MustCompile(`^local IPv\d remote`), []reach.Reason{reach.AddressFamilyMismatch}},
	{regexp.MustCompile(`^invalid remote address`), []reach.Reason{reach.InvalidFlags}},
	{regexp.MustCompile(`^different host id`), []reach.Reason{reach.DifferentHost, reach.NamespaceMismatch}},
	{regexp.MustCompile(`^different pid namespaces`), []reach.Reason{reach.NamespaceMismatch}},
	{regexp.MustCompile(`pid_ns|^$`), []reach.Reason{reach.PIDNamespaceMismatch}},
	{regexp.MustCompile(`loopback remote`), []reach.Reason{reach.LoopbackMismatch}},
	{regexp.MustCompile(`^iface mismatch`), []reach.Reason{reach.OtherIface}},
	{regexp.MustCompile(`^local DCv`), []reach.Reason{reach.DCVersionMismatch}},
	{regexp.MustCompile(`_tm|offload`), []reach.Reason{reach.TagMatchingMismatch}},
}

func assertSameVerdict(t *testing.T, id string, reachable bool, reason string, ours reach.Verdict) {
	want := []reach.Reason{reach.OK}
	if !reachable {
		want = nil
		for _, known := range ucxReasons {
			if want == nil && known.wording.MatchString(reason) {
				want = known.ours
			}
		}
	}
	if !slices.Contains(want, ours.Reason) {
		t.Errorf("%s: UCX says %v (%s), we say %v", id, reachable, reason, ours)
	}
}

func assertSameFailure(t *testing.T, id, status string, err error) {
	causes := map[string][]wireup.InitCause{
		"No such device":                 {wireup.NoResources},
		"No such element":                {wireup.PKeyNotFound},
		"Invalid parameter":              {wireup.NoMatchingGID, wireup.BadSetting},
		"Address not valid":              {wireup.NoMatchingGID},
		"User-defined limit was reached": {wireup.TooManyResources},
	}
	var failure *wireup.InitError
	if assert.ErrorAs(t, err, &failure, "%s: UCX says %s", id, status) {
		assert.Contains(t, causes[status], failure.Cause, "%s: UCX says %s, we say %v", id, status, err)
	}
}

func assertSamePort(t *testing.T, id string, want *recorded.IB, ours *wireup.Resource) {
	address := ours.IB.Address
	assert.Equal(t, fmt.Sprintf("%v[%d] %#04x", want.GID, want.GIDIndex, want.PKey),
		fmt.Sprintf("%x[%d] %#04x", address.GID[:], ours.GIDIndex, uint16(address.PKey)), id)
	if want.AddrPrefixBits != nil && !ours.IB.PrefixMayBeLonger {
		assert.Equal(t, *want.AddrPrefixBits, ours.IB.PrefixBits, id)
	}
}

func TestRecordedReach(t *testing.T) {
	workers := map[string]*wireup.Worker{}
	for _, line := range recorded.Reaches(t) {
		key := fmt.Sprint(line.HostID, line.Env)
		if workers[key] == nil {
			worker, err := wireup.Open(line.Host(t), wireup.Options{})
			if line.Error != "" {
				assertSameFailure(t, line.ID, line.Error, err)
				continue
			}
			require.NoError(t, err, line.ID)
			workers[key] = worker
		}
		resources := workers[key].Resources
		at := slices.IndexFunc(resources, func(r *wireup.Resource) bool {
			return r.Transport.String() == line.Local.TL && r.Device == line.Local.Device
		})
		require.GreaterOrEqual(t, at, 0, "%s: no %s on %s", line.ID, line.Local.TL, line.Local.Device)
		local := resources[at]
		assert.Equal(t, []byte(line.Local.DeviceAddr), local.DeviceAddress, line.ID)
		assertSamePort(t, line.ID, line.Local.IB, local)

		scope := map[string]reach.Scope{"network": reach.NetworkScope, "device": reach.DeviceScope}[line.Scope]
		iface := local.Iface
		if iface.IB.PrefixMayBeLonger {
			// UCX took its prefix length from uninitialised memory, which no fact shows.
			// What we decide must agree, and given that length, all must.
			if answer := iface.Check(line.Remote, nil, scope).Answer(); answer == reach.Unknown {
				t.Logf("%s: unknown, since UCX's prefix length is undefined", line.ID)
			} else {
				assert.Equal(t, line.Reachable, answer == reach.Reachable, line.ID)
			}
			iface.IB.PrefixBits, iface.IB.PrefixMayBeLonger = *line.Local.IB.AddrPrefixBits, false
		}
		assertSameVerdict(t, line.ID, line.Reachable, line.Reason, iface.Check(line.Remote, nil, scope))
	}
}

func openSide(t *testing.T, pair *recorded.Pair, h *host.Host, side *recorded.Side, pid uint32) *wireup.Worker {
	features, err := wireup.ParseFeatures(strings.NewReplacer("amo32", "amo", "amo64", "amo").Replace(strings.Join(pair.Features, ",")))
	require.NoError(t, err)
	worker, err := wireup.Open(h, wireup.Options{Features: features, PID: pid})
	if side.Error != "" {
		assertSameFailure(t, pair.ID, side.Error, err)
		return nil
	}
	require.NoError(t, err, pair.ID)
	for _, want := range side.Resources {
		require.Greater(t, len(worker.Resources), want.Index, pair.ID)
		ours := worker.Resources[want.Index]
		require.Equal(t,
			fmt.Sprintf("%s %s md %d dev %d sys %d aux %v %v+%d", want.TL, want.Device, want.MDIndex, want.DevIndex, want.SysDevice, want.Flags&1 != 0, want.DeviceAddr, len(want.IfaceAddr)),
			fmt.Sprintf("%s %s md %d dev %d sys %d aux %v %x+%d", ours.Transport, ours.Device, ours.Domain, ours.DeviceIndex, ours.SystemDevice, ours.Auxiliary, ours.DeviceAddress, len(ours.IfaceAddress)),
			pair.ID)
		if want.IB != nil {
			assertSamePort(t, pair.ID, want.IB, ours)
		}
	}
	// Unified mode closes some interfaces, which the lab then cannot list.
	if h.UCX.Env["UCX_UNIFIED_MODE"] == "" {
		require.Len(t, worker.Resources, len(side.Resources), pair.ID)
	}
	return worker
}

func TestRecordedResourcesAndVerdicts(t *testing.T) {
	for _, pair := range recorded.Pairs(t) {
		a, b := openSide(t, pair, pair.HostA(t), &pair.A, 1), openSide(t, pair, pair.HostB(t), &pair.B, 2)
		if a == nil || b == nil {
			continue
		}
		for _, verdict := range pair.AToB.Reach {
			assertSameVerdict(t, pair.ID, verdict.Reachable, verdict.Reason, a.Resources[verdict.Local].Reaches(b.Resources[verdict.Remote], reach.NetworkScope))
		}
		for _, verdict := range pair.BToA.Reach {
			assertSameVerdict(t, pair.ID, verdict.Reachable, verdict.Reason, b.Resources[verdict.Local].Reaches(a.Resources[verdict.Remote], reach.NetworkScope))
		}
	}
}
