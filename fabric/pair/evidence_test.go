package pair_test

import (
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/wireup"
)

const (
	fine      = "reachable [] []"
	undecided = "unknown [] [missing-facts]"
	railTCP   = "TLS=tcp NET_DEVICES=rail0"
)

// diagnose is like run, but leaves out the settings that would help, and holds the findings' words against a golden file.
func diagnose(t *testing.T, golden string, scenarios map[string]scenario) {
	t.Helper()
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(scenarios)) {
		r := scenarios[name].check(t)
		r.FixEnv = nil
		requireCoherent(t, r, name)
		assert.Equal(t, scenarios[name].want, outcome(r), "%s: %v", name, r.Findings)
		fmt.Fprintf(&text, "# %s\n", name)
		for _, f := range r.Findings {
			fmt.Fprintf(&text, "%s %s: %s: %s\n  %s\n", f.Severity, f.Code, f.Subject, f.Message, strings.ReplaceAll(f.Fix, "\n", "\n  "))
		}
	}
	if golden == "" {
		return
	}
	path := filepath.Join("testdata", golden+".golden")
	if os.Getenv("UPDATE") != "" {
		require.NoError(t, os.WriteFile(path, []byte(text.String()), 0o600))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, string(want), text.String(), "UPDATE=1 rewrites %s", path)
}

func railOf(h *host.Host) netip.Prefix {
	return netip.PrefixFrom(h.Netdev("rail0").IPv4[0].Addr(), 32)
}

func noBootID(h *host.Host) { h.BootID = host.Fact[string]{} }

func TestRejectRoutesCountWithoutRules(t *testing.T) {
	reject := func(kind host.RouteType, coverage host.Coverage, more ...func(a, b *host.Host)) func(a, b *host.Host) {
		return func(a, b *host.Host) {
			a.IPv4.Rules, a.IPv4.Coverage = nil, coverage
			dropRoutes(a, func(r host.Route) bool { return r.Table != host.TableMain })
			a.IPv4.Routes = append(a.IPv4.Routes, host.Route{Dst: railOf(b), Type: kind})
			for _, change := range more {
				change(a, b)
			}
		}
	}
	const stopped = "unreachable [route-not-used] []"
	diagnose(t, "reject-routes", map[string]scenario{
		"blackhole":   {cluster: flat, env: "TLS=rc", change: reject(host.RouteBlackhole, host.MainTable), want: stopped},
		"unreachable": {cluster: routed, env: "TLS=rc", change: reject(host.RouteUnreachable, host.AllTables), want: stopped},
		"tcp":         {cluster: flat, env: railTCP, change: reject(host.RouteProhibit, host.MainTable), want: stopped},
		"wire only":   {cluster: flat, stack: pair.Verbs, change: reject(host.RouteBlackhole, host.MainTable), want: stopped},
	})
	diagnose(t, "", map[string]scenario{
		"another table may come first": {cluster: flat, env: "TLS=rc", change: reject(host.RouteBlackhole, host.AllTables, func(a, b *host.Host) {
			a.IPv4.Routes = append(a.IPv4.Routes, host.Route{Dst: railOf(b), Dev: "rail0", Table: "77"})
		}), want: "reachable [] [route-not-used]"},
		"a table that is not shown comes first": {cluster: flat, env: "TLS=rc", change: reject(host.RouteBlackhole, host.MainTable, func(a, _ *host.Host) {
			a.IPv4.Rules = host.List[host.Rule]{{Priority: 1, Table: "77"}, {Priority: 2, Table: host.TableMain}}
		}), want: undecided},
		"a wider one": {cluster: flat, change: func(a, _ *host.Host) {
			a.IPv4.Rules = nil
			a.IPv4.Routes = append(a.IPv4.Routes, host.Route{Dst: netip.MustParsePrefix("10.0.0.0/7"), Type: host.RouteBlackhole})
		}, want: fine},
	})
}

func TestLinksWithoutCarrier(t *testing.T) {
	unplug := func(a, _ *host.Host) { a.Netdev("rail0").Running = host.Known(false) }
	const down = "unreachable [port-down] []"
	diagnose(t, "no-carrier", map[string]scenario{
		"under an active port": {cluster: flat, change: unplug, want: down},
		"wire only":            {cluster: flat, stack: pair.Verbs, change: unplug, want: down},
		"tcp alone":            {cluster: flat, env: railTCP, change: unplug, want: down},
		"beside shared memory": {cluster: flat, env: "TLS=tcp,sm NET_DEVICES=rail0", change: unplug, want: down},
		"one of two for tcp":   {cluster: twoFlat, env: "TLS=tcp NET_DEVICES=rail0,rail1", change: unplug, want: "reachable [] [port-down]"},
	})
	deadRoute := func(dev string) func(a, b *host.Host) {
		return func(a, b *host.Host) {
			b.IPv4.Routes = append(b.IPv4.Routes, host.Route{Dst: railOf(a), Dev: dev, LinkDown: true})
		}
	}
	diagnose(t, "linkdown", map[string]scenario{
		"the only route": {cluster: routed, env: "TLS=rc", change: func(_, b *host.Host) {
			for i, route := range b.IPv4.Routes {
				b.IPv4.Routes[i].LinkDown = viaGateway(route)
			}
		}, want: down},
		"the better of two": {cluster: routed, env: railTCP, ucx: wireup.Options{Version: 1_18_00}, change: deadRoute("spare"), want: undecided},
	})
	diagnose(t, "", map[string]scenario{
		"IPoIB is down": {cluster: ib, change: func(a, _ *host.Host) {
			a.Netdevs = append(a.Netdevs, host.Netdev{Name: "ibs9", Up: host.Known(false), Running: host.Known(false), IPv4: host.List[netip.Prefix]{}})
			port(a, 0).Netdev = host.Known("ibs9")
		}, want: fine},
		"one leg of a bond is down": {cluster: flat, change: func(a, _ *host.Host) {
			a.Netdevs = append(a.Netdevs, host.Netdev{Name: "leg", Running: host.Known(false), Master: host.Known("rail0"), IPv4: host.List[netip.Prefix]{}})
			port(a, 0).Netdev = host.Known("leg")
		}, want: fine},
		"one hop of two is down": {cluster: routed, stack: pair.Verbs, change: func(a, _ *host.Host) {
			for i, r := range a.IPv4.Routes {
				if viaGateway(r) {
					a.IPv4.Routes[i] = host.Route{Dst: r.Dst, NextHops: []host.NextHop{{Dev: r.Dev, LinkDown: true}, {Dev: r.Dev, Gateway: r.Gateway}}}
				}
			}
		}, want: fine},
	})
}

func TestSharedMemoryIsNoCauseBetweenMachines(t *testing.T) {
	diagnose(t, "no-such-interface", map[string]scenario{
		"no such interface": {cluster: flat, env: "TLS=tcp,sm NET_DEVICES=nope", want: "unreachable [device-not-found] []"},
	})
	r := scenario{cluster: flat, env: "TLS=sm", change: both(noBootID)}.check(t)
	require.Contains(t, outcome(r), "unreachable [different-host]")
	require.NotContains(t, fmt.Sprint(r.Findings, r.Paths), "system ids")
}

func TestASharedGUIDDoesNotProveOneMachine(t *testing.T) {
	oneAdapter := func(a, b *host.Host) {
		b.Devices[0].NodeGUID = a.Devices[0].NodeGUID
		both(func(h *host.Host) { noBootID(h); dropRoutes(h, viaGateway) })(a, b)
	}
	withoutNames := func(a, b *host.Host) { oneAdapter(a, b); a.Name, b.Name = host.Fact[string]{}, host.Fact[string]{} }
	renamed := func(a, b *host.Host) { *b = *a; b.Name = host.Known("other") }
	twins := func(a, b *host.Host) { noBootID(a); renamed(a, b) }
	const unrouted = "unreachable [no-route] []"
	diagnose(t, "", map[string]scenario{
		"two sets of addresses": {cluster: routed, stack: pair.Verbs, change: oneAdapter, want: unrouted},
		"and no names":          {cluster: routed, stack: pair.Verbs, change: withoutNames, want: unrouted},
		"and GIDs alone": {cluster: routed, stack: pair.Verbs, change: func(a, b *host.Host) {
			withoutNames(a, b)
			a.Netdevs, b.Netdevs = nil, nil
		}, want: unrouted},
		"on one link":  {cluster: flat, stack: pair.Verbs, change: oneAdapter, want: fine},
		"one boot id":  {cluster: ib, change: renamed, want: fine},
		"one name":     {cluster: ib, change: func(a, b *host.Host) { noBootID(a); *b = *a }, stack: pair.Verbs, want: fine},
		"two boot ids": {cluster: ib, change: func(a, b *host.Host) { b.Devices = a.Devices }, want: "unreachable [duplicate-address] []"},
	})
	diagnose(t, "shared-guid", map[string]scenario{
		"one port":    {cluster: ib, env: "TLS=rc", change: twins, want: undecided},
		"one address": {cluster: flat, stack: pair.Verbs, change: twins, want: undecided},
	})
}

func TestOneSideTakesAnotherVLANForItsLink(t *testing.T) {
	vlans := func(x, y int) func(a, b *host.Host) {
		return func(a, b *host.Host) {
			a.Netdev("rail0").VLAN, b.Netdev("rail0").VLAN = host.Known(x), host.Known(y)
			a.IPv4.Routes = append(a.IPv4.Routes, host.Route{Dst: railOf(b), Dev: "rail0"})
		}
	}
	diagnose(t, "one-sided-link", map[string]scenario{
		"A does": {cluster: routed, change: vlans(100, 200), want: "reachable [] [vlan-mismatch]"},
		"B does": {cluster: routed, change: func(a, b *host.Host) { vlans(100, 200)(b, a) }, want: "reachable [] [vlan-mismatch]"},
	})
	diagnose(t, "", map[string]scenario{"one VLAN": {cluster: routed, change: vlans(100, 100), want: fine}})
}

func TestPartOfAPKeyTable(t *testing.T) {
	limited := func(h *host.Host) { setPKeys(port(h, 0), 0x7fff); port(h, 0).PKeysPartial = true }
	scenarios := map[string]scenario{
		"both limited": {cluster: ib, change: both(limited), want: undecided},
		"wire only":    {cluster: ib, stack: pair.Verbs, change: both(limited), want: undecided},
	}
	diagnose(t, "some-pkeys", scenarios)
	scenarios["a full member on B"] = scenario{cluster: ib, change: func(a, _ *host.Host) { limited(a) }, want: fine}
	diagnose(t, "some-pkeys-and-a-full-member", scenarios)
	for name, s := range scenarios {
		assert.NotContains(t, fmt.Sprint(s.check(t).Findings), "0xffff", name)
	}
}

func TestWireOnlyWarnsOfUnequalMTUs(t *testing.T) {
	mtus := func(a, b *host.Host) {
		port(a, 0).ActiveMTU, port(b, 0).ActiveMTU = host.Known(ibaddr.MTU1024), host.Known(ibaddr.MTU2048)
	}
	diagnose(t, "unequal-mtus", map[string]scenario{
		"both known": {cluster: flat, stack: pair.Verbs, change: mtus, want: "reachable [] [mtu-mismatch]"},
	})
	diagnose(t, "unknown-mtu", map[string]scenario{
		"one unknown": {cluster: ib, stack: pair.Verbs, change: func(a, b *host.Host) { mtus(a, b); port(b, 0).ActiveMTU = host.Fact[ibaddr.MTU]{} }, want: fine},
	})
}

func TestGDATowardsAnAddress(t *testing.T) {
	gda := pair.Options{Require: pair.GDA}
	publish := func(h *host.Host, env string) (worker, device []byte) {
		w, err := wireup.Open(h, wireup.Options{Env: settings(env)})
		require.NoError(t, err)
		worker, resources, err := w.Address()
		require.NoError(t, err)
		return worker, resources[slices.IndexFunc(resources, func(r *wireup.Resource) bool { return r.Port != nil })].DeviceAddress
	}
	for name, s := range map[string]scenario{
		"routed rails":       {cluster: joined, want: fine},
		"two adapters a GPU": {cluster: hostgen.Cluster{Rails: 2, GPUs: 1}, want: fine},
		"isolated rails":     {cluster: isolated, want: "unreachable [gda-unchecked] []"},
		"no GPUs":            {cluster: ib, want: "unreachable [gda-not-ready] []"},
		"GPUs unknown":       {cluster: ib, change: func(a, _ *host.Host) { a.GPUs = nil }, want: undecided},
	} {
		a, b := s.cluster.Host(0), s.cluster.Host(1)
		if s.change != nil {
			s.change(a, b)
		}
		_, device := publish(b, "")
		r, err := pair.CheckDevice(side(t, "a", a, wireup.Options{}), device, gda)
		require.NoError(t, err)
		requireCoherent(t, r, name)
		assert.Equal(t, s.want, outcome(r), "%s: %v", name, r.Findings)
	}

	worker, _ := publish(joined.Host(1), "TLS=rc")
	r, err := pair.CheckWorker(side(t, "a", joined.Host(0), wireup.Options{}), worker, gda)
	require.NoError(t, err)
	require.Equal(t, "unreachable [gda-not-ready] []", outcome(r))
	require.Equal(t, "the peer", r.Findings[0].Subject)
}
