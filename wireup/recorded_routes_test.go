package wireup

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/internal/testkit/recorded"
)

var printedLane = regexp.MustCompile(`\b[a-z]+_?[a-z0-9]*/([^/ ,]+)`)

// isDirect goes by UCX's words for a protocol.
func isDirect(p recorded.Protocol) bool {
	return strings.HasPrefix(p.Protocol, "zero-copy") && !strings.HasPrefix(p.Lanes, "tcp")
}

func TestRecordedRoutes(t *testing.T) {
	c := newTally(t)
	for _, pair := range recorded.Current(t).Named(t, "routes") {
		c.id = fmt.Sprint(pair.ID, pair.Features, pair.EnvA, pair.CUDAA.GPUs(), pair.CUDAB.GPUs())
		a, errA := openRecorded(t, pair, pair.HostA(t), 0)
		b, errB := openRecorded(t, pair, pair.HostB(t), 1)
		if !same(c, "starts", pair.A.Error == "" && pair.B.Error == "", errA == nil && errB == nil) || errA != nil || errB != nil {
			continue
		}
		c.registration(a, &pair.A)
		c.registration(b, &pair.B)
		request := Request{}
		if pair.PeerErrors {
			request.ErrorMode = ErrorsPeer
		}
		routes := a.GPURoutes(b, request)
		require.Len(t, routes, 1)
		route, ucx := routes[0], pair.Protocols.Rendezvous
		// Active messages can be zero-copy too, at the sender alone.
		direct := isDirect(ucx) && strings.HasSuffix(ucx.Protocol, " remote")
		if slices.Contains(pair.Features, "rma") {
			ucx, direct = pair.Protocols.Put, isDirect(pair.Protocols.Put) && isDirect(pair.Protocols.Get)
		}
		direct = direct && pair.A.Buffer.Detected && pair.B.Buffer.Detected
		details := func() string {
			return fmt.Sprintf("UCX %v; we %v %v, detour %d", pair.Protocols, route.Kind, route.Lanes, route.Detour)
		}
		if !c.agree("direct", direct == route.Kind.IsDirect() && !route.Unknown, details) || !direct {
			continue
		}
		var want, got []string
		for _, match := range printedLane.FindAllStringSubmatch(ucx.Lanes, -1) {
			want = append(want, match[1])
		}
		for _, lane := range route.Lanes {
			got = append(got, lane.Local.Device)
		}
		c.agree("adapters", slices.Equal(slices.Compact(slices.Sorted(slices.Values(want))), slices.Compact(slices.Sorted(slices.Values(got)))), details)
	}
}

// registration compares which adapters can register a GPU buffer.
func (c *tally) registration(w *Worker, side *recorded.Side) {
	if !same(c, "detects GPU memory", side.Buffer.Detected, w.hasCUDACopy()) || !side.Buffer.Detected {
		return
	}
	for _, r := range w.Resources {
		if r.Port != nil && !r.Auxiliary {
			same(c, "registers GPU memory", slices.Contains(side.Buffer.Registered, r.Port.Adapter.Name), r.Attributes.can.has(servesCUDA))
		}
	}
}
