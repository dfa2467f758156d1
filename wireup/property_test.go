package wireup_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/fuzz"
	"github.com/reachwire/reachwire/fuzz/fuzztest"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/address"
)

func drawWorkers(t *rapid.T) (open func() (a, b *wireup.Worker)) {
	p := fuzztest.Pairs().Draw(t, "pair")
	features := rapid.SampledFrom([]wireup.Features{wireup.FeatureTag, wireup.FeatureAM | wireup.FeatureRMA | wireup.FeatureAMO}).Draw(t, "features")
	return func() (a, b *wireup.Worker) {
		a, errA := wireup.Open(p.A.Host, wireup.Options{Env: p.EnvA, Features: features})
		b, errB := wireup.Open(p.B.Host, wireup.Options{Env: p.EnvB, Features: features})
		for _, err := range []error{errA, errB} {
			if err != nil {
				require.ErrorAs(t, err, new(*wireup.InitError))
				t.Skip("UCX does not start")
			}
		}
		return a, b
	}
}

func pairsOf(e *wireup.Endpoint) (pairs []wireup.Pair) {
	for _, lane := range e.Lanes {
		pairs = append(pairs, lane.Pair)
	}
	if e.Auxiliary != nil {
		pairs = append(pairs, *e.Auxiliary)
	}
	return pairs
}

func TestNoLaneGoesToAPeerThatItsPredicateRefuses(t *testing.T) {
	lanes := 0
	proptest.Check(t, func(t *rapid.T) {
		a, b := drawWorkers(t)()
		barred := rapid.Uint64().Draw(t, "barred entries")
		own := func(p wireup.Pair) reach.Verdict {
			if barred>>(p.Entry%64)&1 != 0 {
				return reach.Verdict{Reason: reach.Refused}
			}
			return p.Check()
		}
		for _, predicate := range []wireup.Predicate{nil, own} {
			endpoint, err := a.Connect(b, wireup.Request{Predicate: predicate})
			if err != nil {
				continue
			}
			for _, p := range pairsOf(endpoint) {
				lanes++
				require.Equal(t, p.Local.Transport, wireup.TransportOf(p.Remote))
				require.Equal(t, reach.OK, p.Local.Decide(p.Remote.DeviceAddress, p.Remote.IfaceAddress, reach.NetworkScope), p)
				require.True(t, predicate == nil || predicate(p).Reason == reach.OK, p)
			}
		}
	})
	require.Greater(t, lanes, 100)
}

func TestACorruptedAddressYieldsNoLaneThatFailsValidation(t *testing.T) {
	lanes := 0
	proptest.Check(t, func(t *rapid.T) {
		a, b := drawWorkers(t)()
		healthy, _, err := b.Address()
		require.NoError(t, err)
		c, err := fuzz.Worker(healthy, fuzz.Options{})
		if err != nil {
			t.Skip(err)
		}
		for _, v := range rapid.SliceOfN(fuzztest.Variants(c), 30, 30).Draw(t, "variants") {
			peer, err := a.PeerAt(v.Address)
			if err != nil {
				continue
			}
			endpoint, err := a.Select(peer, wireup.Request{})
			if err != nil {
				continue
			}
			require.NotEqual(t, fuzz.Malformed, v.Outcome, v.Change)
			for _, p := range pairsOf(endpoint) {
				lanes++
				require.NoError(t, wireup.Validate(p.Local.Transport, p.Remote.DeviceAddress, p.Remote.IfaceAddress), v.Change)
			}
		}
	})
	require.Greater(t, lanes, 100)
}

func TestLanesDoNotDependOnMapOrder(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		open := drawWorkers(t)
		outcome := func() []any {
			a, b := open()
			packed, _, _ := a.Address()
			endpoint, err := a.Connect(b, wireup.Request{})
			if err != nil {
				return []any{packed, a.Ignored, err.Error()}
			}
			return []any{packed, a.Ignored, endpoint.String()}
		}
		require.Equal(t, outcome(), outcome())
	})
}

func TestWorkersAddressesRoundTrip(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		packed := fuzztest.WorkerAddresses().Draw(t, "address")
		parsed, err := address.Parse(slices.Clone(packed))
		require.NoError(t, err)
		again, err := parsed.Append(nil, address.Format{})
		require.NoError(t, err)
		require.Equal(t, packed, again)
	})
}
