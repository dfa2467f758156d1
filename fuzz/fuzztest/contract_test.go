package fuzztest

import (
	"flag"
	"fmt"
	"net/netip"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/fuzz"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/reach"
)

// healthyPorts has a port of each kind. Each is its own healthy peer.
var healthyPorts = map[string]ibaddr.Address{
	"InfiniBand": ibaddr.NewIB(42, ibaddr.NewGID(ibaddr.DefaultPrefix, 0), false),
	"partition":  ibaddr.NewIB(42, ibaddr.NewGID(0xfec0<<48|7, 9), true).WithPKey(0x8001),
	"FLID":       ibaddr.NewIB(42, ibaddr.NewGID(0xfec0<<48|3<<16|7, 9), true),
	"RoCE v1":    ibaddr.NewRoCE(ibaddr.GIDFromIP(netip.MustParseAddr("fe80::1")), ibaddr.RoCEv1),
	"RoCE IPv4":  ibaddr.NewRoCE(ibaddr.GIDFromIP(netip.MustParseAddr("10.0.0.1")), ibaddr.RoCEv2),
	"RoCE IPv6":  ibaddr.NewRoCE(ibaddr.GIDFromIP(netip.MustParseAddr("fd00::1")), ibaddr.RoCEv2),
}

func predicateOf(t *testing.T, transport reach.Transport, policy reach.GDAPolicy, port ibaddr.Address) (*fuzz.Corrupter, Predicate) {
	routes := reach.NewRoutes([]reach.Route{
		{Dst: netip.MustParsePrefix("10.0.0.0/16"), Netdev: "rail0"}, {Dst: netip.MustParsePrefix("fd00::/64"), Netdev: "rail0"},
	}, reach.Gaps{})
	iface := reach.Iface{Transport: transport, IfaceAddress: make([]byte, 16), IB: reach.IBPort{Address: port, GDAPolicy: policy}, Link: routes.Link("rail0")}
	c, err := fuzz.Device(port.Append(nil), fuzz.Options{})
	require.NoError(t, err)
	return c, func(address []byte) fuzz.Reply {
		return Reply(iface.Check(address, iface.IfaceAddress, reach.NetworkScope))
	}
}

func TestEveryIBPredicateKeepsTheContract(t *testing.T) {
	tried := 0
	for _, transport := range reach.Transports() {
		if !transport.IsIB() {
			continue
		}
		tried++
		for _, policy := range []reach.GDAPolicy{reach.GDAIB, reach.GDARelaxed} {
			for name, port := range healthyPorts {
				t.Run(fmt.Sprint(transport, " ", policy, " ", name), func(t *testing.T) {
					c, predicate := predicateOf(t, transport, policy, port)
					Contract(t, c, predicate)
				})
			}
		}
	}
	require.Equal(t, 8, tried)
}

func TestAlwaysReachableMissesExactlyTheFourRules(t *testing.T) {
	for name, want := range map[string][]fuzz.Rule{
		"InfiniBand": {fuzz.LinkLayerRule, fuzz.SubnetRule, fuzz.PKeyRule},
		"RoCE IPv4":  {fuzz.LinkLayerRule, fuzz.PKeyRule, fuzz.RouteRule},
	} {
		c, predicate := predicateOf(t, reach.RCGDA, reach.GDAAlways, healthyPorts[name])
		report := Run(c, predicate)
		assert.Equal(t, 1, report.Healthy)
		assert.Equal(t, want, report.Missed())

		failing := &recorder{TB: t}
		Contract(failing, c, predicate)
		require.Len(t, failing.errors, len(want)+1)
		for i, rule := range want {
			assert.Contains(t, failing.errors[i], fmt.Sprintf("misses the %v check", rule))
		}
		assert.Contains(t, failing.errors[len(want)], "accepts malformed addresses")
	}
}

func TestAPanicOrAHangIsAResult(t *testing.T) {
	c, sound := predicateOf(t, reach.RCVerbs, reach.GDAIB, healthyPorts["InfiniBand"])
	breaches := func(onShort func([]byte)) (found []fuzz.Breach) {
		report := Run(c, func(address []byte) fuzz.Reply {
			if len(address) < 3 {
				onShort(address)
			}
			return sound(address)
		})
		for _, failure := range report.Failures {
			found = append(found, failure.Breach)
		}
		return found
	}
	assert.Equal(t, []fuzz.Breach{fuzz.Crashed}, breaches(func(address []byte) { _ = address[:3] }))
	assert.Equal(t, []fuzz.Breach{fuzz.Crashed}, breaches(func([]byte) { runtime.Goexit() }))
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, []fuzz.Breach{fuzz.Hung}, breaches(func([]byte) { time.Sleep(time.Hour) }))
		time.Sleep(time.Hour)
	})
}

type recorder struct {
	testing.TB
	errors []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.errors = append(r.errors, fmt.Sprintf(format, args...))
}
func (r *recorder) FailNow() {}

// smallest returns the case to which rapid shrinks a failure.
func smallest[T any](t *testing.T, generator *rapid.Generator[T], fails func(T) bool) (last T) {
	require.NoError(t, flag.Set("rapid.nofailfile", "true"))
	require.NoError(t, flag.Set("rapid.seed", "1"))
	failing := &recorder{TB: t}
	rapid.Check(quiet{failing}, func(t *rapid.T) {
		if last = generator.Draw(t, "case"); fails(last) {
			t.Fatal("fails")
		}
	})
	require.NotEmpty(t, failing.errors)
	return last
}

// quiet keeps the expected failure from the real test.
type quiet struct{ *recorder }

func (quiet) Fail()               {}
func (quiet) Log(...any)          {}
func (quiet) Logf(string, ...any) {}

func TestFailuresShrinkToReadableCases(t *testing.T) {
	limited := smallest(t, DeviceAddresses(), func(a ibaddr.Address) bool { return !a.PKey.IsFull() })
	assert.Equal(t, "040100ff7f", fmt.Sprintf("%x", limited.Append(nil)))
	pair := smallest(t, Pairs(), func(p Pair) bool { return p.B.Devices[0].Ports[0].ActiveMTU.Is(ibaddr.MTU1024) })
	assert.Equal(t, "A: 1-rail InfiniBand; B: 1-rail InfiniBand, mlx5_0:1 has MTU 1024", fmt.Sprintf("%#v", pair))
}
