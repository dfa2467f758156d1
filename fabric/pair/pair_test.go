package pair_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

var (
	ib       = hostgen.Cluster{Rails: 1}
	twoIB    = hostgen.Cluster{Rails: 2}
	flat     = hostgen.Cluster{Network: hostgen.FlatRoCE, Rails: 1}
	twoFlat  = hostgen.Cluster{Network: hostgen.FlatRoCE, Rails: 2}
	routed   = hostgen.Cluster{Network: hostgen.RoutedRoCE, Rails: 1}
	isolated = hostgen.Cluster{Network: hostgen.IsolatedRoCE, Rails: 2, GPUs: 2}
	joined   = hostgen.Cluster{Network: hostgen.RoutedRoCE, Rails: 2, GPUs: 2}
)

func port(h *host.Host, rail int) *host.Port { return &h.Devices[rail].Ports[0] }

func setPKeys(p *host.Port, keys ...ibaddr.PKey) {
	p.PKeys = nil
	for i, key := range keys {
		p.PKeys = append(p.PKeys, host.PKeyEntry{Index: i, PKey: key})
	}
}

func dropRoutes(h *host.Host, drop func(host.Route) bool) {
	h.IPv4.Routes = slices.DeleteFunc(h.IPv4.Routes, drop)
}

func viaGateway(r host.Route) bool { return r.Gateway.IsValid() && strings.HasPrefix(r.Dev, "rail") }

func both(change func(*host.Host)) func(a, b *host.Host) {
	return func(a, b *host.Host) { change(a); change(b) }
}

func settings(list string) map[string]string {
	env := map[string]string{}
	for _, assignment := range strings.Fields(list) {
		name, value, _ := strings.Cut(assignment, "=")
		env["UCX_"+name] = value
	}
	return env
}

// outcome writes a report as "verdict errors / warnings / A's fix / B's fix".
func outcome(r *pair.Report) string {
	text := fmt.Sprint(r.Verdict, " ", codes(r, fabric.Error), " ", codes(r, fabric.Warning))
	if r.FixEnv != nil {
		text += strings.NewReplacer("map", "", "UCX_", "").Replace(fmt.Sprint(" ", r.FixEnv.A, r.FixEnv.B))
	}
	return text
}

type scenario struct {
	cluster hostgen.Cluster
	change  func(a, b *host.Host)
	env     string
	ucx     wireup.Options
	stack   pair.Stack
	options pair.Options
	want    string
}

func (s scenario) check(t *testing.T) *pair.Report {
	a, b := s.cluster.Host(0), s.cluster.Host(1)
	if s.change != nil {
		s.change(a, b)
	}
	s.ucx.Env = settings(s.env)
	return pair.Check(open(t, "a", a, s.stack, s.ucx), open(t, "b", b, s.stack, s.ucx), s.options)
}

func run(t *testing.T, scenarios map[string]scenario) {
	for name, s := range scenarios {
		r := s.check(t)
		requireCoherent(t, r, name)
		assert.Equal(t, s.want, outcome(r), "%s: %v", name, r.Findings)
	}
}

func TestInfiniBand(t *testing.T) {
	run(t, map[string]scenario{
		"healthy": {cluster: twoIB, want: "reachable [] []"},
		"no partition in common": {cluster: ib, change: func(_, b *host.Host) { setPKeys(port(b, 0), 0x8002) },
			want: "unreachable [pkey-mismatch tcp-fallback] []"},
		"a partition in common": {cluster: ib, change: func(a, b *host.Host) { setPKeys(port(a, 0), 0x8001, 0x8003); setPKeys(port(b, 0), 0x8002, 0x8003) },
			want: "unreachable [pkey-mismatch tcp-fallback] [] [IB_PKEY:0x3] [IB_PKEY:0x3]"},
		"both limited": {cluster: ib, change: both(func(h *host.Host) { setPKeys(port(h, 0), 0x7fff) }), env: "TLS=rc",
			want: "unreachable [pkey-both-limited] []"},
		"membership bit in the setting": {cluster: ib, env: "IB_PKEY=0xffff", want: "unreachable [init-fails] [] [IB_PKEY:auto] [IB_PKEY:auto]"},
		"TCP is accepted": {cluster: ib, change: func(_, b *host.Host) { setPKeys(port(b, 0), 0x8002) }, options: pair.Options{Require: pair.Any},
			want: "reachable [] [pkey-mismatch tcp-fallback]"},
		"TCP is asked for": {cluster: ib, env: "TLS=tcp", want: "reachable [] []"},
		"two fabrics": {cluster: ib, change: func(_, b *host.Host) { port(b, 0).SMLID = host.Known[ibaddr.LID](9) },
			want: "unreachable [separate-fabrics] []"},
		"crossed fabrics": {cluster: twoIB, change: func(a, b *host.Host) {
			port(a, 1).SMLID, port(b, 0).SMLID = host.Known[ibaddr.LID](9), host.Known[ibaddr.LID](9)
		}, want: "unreachable [separate-fabrics] [] [NET_DEVICES:mlx5_0:1] [NET_DEVICES:mlx5_1:1]"},
		"one LID twice": {cluster: ib, change: func(a, b *host.Host) { port(b, 0).LID = port(a, 0).LID }, want: "unreachable [separate-fabrics] []"},
		"no subnet manager": {cluster: ib, env: "TLS=rc", change: both(func(h *host.Host) {
			port(h, 0).State, port(h, 0).SMLID = host.Known(host.PortInit), host.Known[ibaddr.LID](0)
		}), want: "unreachable [no-subnet-manager] []"},
		"one rail down": {cluster: twoIB, change: func(_, b *host.Host) {
			port(b, 1).State, port(b, 1).PhysState = host.Known(host.PortDown), host.Known(host.PhysPolling)
		}, want: "reachable [] [port-down]"},
		"one rail in another partition": {cluster: twoIB, change: func(_, b *host.Host) { setPKeys(port(b, 1), 0x8002) }, want: "reachable [] [idle-rail]"},
		"rails left out":                {cluster: twoIB, env: "NET_DEVICES=mlx5_0:1", want: "reachable [] [] [NET_DEVICES:all] [NET_DEVICES:all]"},
		"no such device":                {cluster: ib, env: "NET_DEVICES=mlx5_9:1", want: "unreachable [device-not-found] [] [NET_DEVICES:all] [NET_DEVICES:all]"},
		"container without devices": {cluster: ib, env: "TLS=rc", change: func(_, b *host.Host) { b.Devices[0].Accessible = host.Known(false) },
			want: "unreachable [device-not-found] []"},
		"built without verbs": {cluster: ib, change: func(_, b *host.Host) { b.UCX.Modules = host.List[string]{"cma"} },
			want: "unreachable [transport-not-available tcp-fallback] []"},
		"rc without a way to connect": {cluster: ib, env: "TLS=rc_verbs", want: "unreachable [transport-not-available] [] [TLS:all] [TLS:all]"},
		"unified mode on one side": {cluster: ib, change: func(a, _ *host.Host) { a.UCX.Env = settings("UNIFIED_MODE=y") },
			want: "unreachable [malformed-address] [] [UNIFIED_MODE:n] []"},
		"misspelt setting":    {cluster: ib, env: "NET_DEVICE=mlx5_0:1 LOG_LEVEL=info", want: "reachable [] [setting-ignored]"},
		"same host":           {cluster: ib, change: func(a, b *host.Host) { *b = *a }, want: "reachable [] []"},
		"shared memory alone": {cluster: ib, env: "TLS=sm,self", want: "unreachable [different-host] [] [TLS:all] [TLS:all]"},
		"cloned boot id": {cluster: ib, change: func(a, b *host.Host) { b.BootID = a.BootID },
			want: "unreachable [duplicate-address] [] [] [TLS:^sm]"},
		"no GPUDirect": {cluster: hostgen.Cluster{Rails: 1, GPUs: 1}, change: func(a, _ *host.Host) {
			a.GPUDirect.PeerMemory, a.GPUDirect.DMABuf = host.Known(false), host.Known(false)
		}, want: "reachable [] [no-gpudirect]"},
	})
}

func TestRoCE(t *testing.T) {
	mtus := func(x, y ibaddr.MTU) func(a, b *host.Host) {
		return func(a, b *host.Host) { port(a, 0).ActiveMTU, port(b, 0).ActiveMTU = host.Known(x), host.Known(y) }
	}
	toTable := func(h *host.Host) {
		for i, route := range h.IPv4.Routes {
			if viaGateway(route) {
				h.IPv4.Routes[i].Table = "77"
			}
		}
	}
	multipath := both(func(h *host.Host) {
		for i, r := range h.IPv4.Routes {
			if viaGateway(r) {
				h.IPv4.Routes[i] = host.Route{Dst: r.Dst, NextHops: []host.NextHop{{Dev: r.Dev, Gateway: r.Gateway}, {Dev: "other"}}}
			}
		}
	})
	run(t, map[string]scenario{
		"flat":          {cluster: twoFlat, want: "reachable [] []"},
		"routed":        {cluster: joined, want: "reachable [] []"},
		"no route":      {cluster: routed, env: "TLS=rc", change: both(func(h *host.Host) { dropRoutes(h, viaGateway) }), want: "unreachable [no-route] []"},
		"one-way route": {cluster: routed, env: "TLS=rc", change: func(_, b *host.Host) { dropRoutes(b, viaGateway) }, want: "unreachable [one-way-route] []"},
		"check silenced": {cluster: routed, env: "IB_ROCE_REACHABILITY_MODE=all", change: both(func(h *host.Host) { dropRoutes(h, viaGateway) }),
			want: "unreachable [no-route] []"},
		"UCX 1.18 checks nothing": {cluster: routed, ucx: wireup.Options{Version: 1_18_00}, change: both(func(h *host.Host) { dropRoutes(h, viaGateway) }),
			want: "unreachable [no-route] []"},
		"table without a rule": {cluster: routed, change: both(toTable), want: "unreachable [route-not-used] []"},
		"table, rules unknown": {cluster: routed, change: both(func(h *host.Host) { toTable(h); h.IPv4.Rules = nil }), want: "reachable [] [route-not-used]"},
		"VRF": {cluster: routed, change: both(func(h *host.Host) {
			toTable(h)
			h.Netdevs = append(h.Netdevs, host.Netdev{Name: "red", Kind: host.Known("vrf"), VRFTable: host.Known[host.Table]("77"), IPv4: host.List[netip.Prefix]{}})
			h.Netdev("rail0").Master = host.Known("red")
			h.IPv4.Rules = slices.Insert(h.IPv4.Rules, 1, host.Rule{Priority: 1000, L3MDev: true})
		}), want: "reachable [] []"},
		"multipath": {cluster: routed, env: "TLS=rc", change: multipath,
			want: "unreachable [no-route] [] [IB_ROCE_REACHABILITY_MODE:all] [IB_ROCE_REACHABILITY_MODE:all]"},
		"multipath, wire only": {cluster: routed, change: multipath, stack: pair.Verbs, want: "reachable [] []"},
		"no route, wire only": {cluster: routed, change: both(func(h *host.Host) { dropRoutes(h, viaGateway) }), stack: pair.Verbs,
			want: "unreachable [no-route] []"},
		"routed, but told to stay local": {cluster: routed, env: "TLS=rc IB_ROCE_LOCAL_SUBNET=y",
			want: "unreachable [ip-subnet-mismatch] [] [IB_ROCE_LOCAL_SUBNET:n] [IB_ROCE_LOCAL_SUBNET:n]"},
		"RoCE v1 across a router":    {cluster: routed, env: "IB_GID_INDEX=2", want: "unreachable [link-local-gid] [] [IB_GID_INDEX:auto] [IB_GID_INDEX:auto]"},
		"link-local across a router": {cluster: routed, env: "IB_GID_INDEX=1", want: "unreachable [link-local-gid] [] [IB_GID_INDEX:auto] [IB_GID_INDEX:auto]"},
		"moved GID": {cluster: flat, env: "TLS=rc IB_GID_INDEX=3", change: func(_, b *host.Host) { port(b, 0).GIDs[3].Index = 4 },
			want: "unreachable [gid-index-invalid] [] [] [IB_GID_INDEX:auto]"},
		"sparse table of a pod": {cluster: flat, env: "TLS=rc", change: func(_, b *host.Host) { port(b, 0).GIDs = port(b, 0).GIDs[2:] },
			want: "unreachable [no-usable-gid] [] [] [IB_GID_INDEX:3]"},
		"two VLANs": {cluster: flat, change: func(a, b *host.Host) { a.Netdev("rail0").VLAN, b.Netdev("rail0").VLAN = host.Known(10), host.Known(20) },
			want: "unreachable [vlan-mismatch] []"},
		"two VLANs and a router": {cluster: routed, change: func(a, b *host.Host) { a.Netdev("rail0").VLAN, b.Netdev("rail0").VLAN = host.Known(10), host.Known(20) },
			want: "reachable [] []"},
		"MTU 4096 and less": {cluster: flat, change: mtus(ibaddr.MTU4096, ibaddr.MTU1024), want: "reachable [] [mtu-mismatch]"},
		"two small MTUs":    {cluster: flat, change: mtus(ibaddr.MTU2048, ibaddr.MTU1024), want: "unreachable [mtu-mismatch] [] [IB_PATH_MTU:1024] []"},
		"MTUs on dc":        {cluster: flat, env: "TLS=dc", change: mtus(ibaddr.MTU4096, ibaddr.MTU1024), want: "unreachable [mtu-mismatch] [] [TLS:all] [TLS:all]"},
		"one address twice": {cluster: flat, env: "TLS=rc", change: func(a, b *host.Host) {
			port(b, 0).GIDs[3].GID, b.Netdev("rail0").IPv4 = port(a, 0).GIDs[3].GID, a.Netdev("rail0").IPv4
		}, want: "unreachable [duplicate-address] [] [IB_GID_INDEX:1] [IB_GID_INDEX:1]"},
		"one subnet, ARP settings unknown": {cluster: twoFlat, change: both(func(h *host.Host) { h.Sysctls, h.IPv4.Rules = nil, nil }),
			want: "reachable [] [same-subnet-multi-nic]"},
		"docker0 on both": {cluster: flat, env: "TLS=tcp TCP_BRIDGE_ENABLE=y NET_DEVICES=docker0", change: both(func(h *host.Host) {
			address := netip.MustParsePrefix("172.17.0.1/16")
			h.Netdevs = append(h.Netdevs, host.Netdev{Name: "docker0", Up: host.Known(true), Running: host.Known(true), IPv4: host.List[netip.Prefix]{address}})
			h.IPv4.Routes = append(h.IPv4.Routes, host.Route{Dst: address.Masked(), Dev: "docker0"})
		}), want: "unreachable [duplicate-address] [management-nic] [NET_DEVICES:all TLS:all] [NET_DEVICES:all TLS:all]"},
	})
}

func TestGDA(t *testing.T) {
	const tls = "TLS=rc,rc_gda,cuda_copy"
	gda := pair.Options{Require: pair.GDA}
	run(t, map[string]scenario{
		"isolated rails warn":      {cluster: isolated, env: tls, want: "reachable [] [gda-unchecked]"},
		"isolated rails fail":      {cluster: isolated, env: tls, options: gda, want: "unreachable [gda-unchecked] []"},
		"isolated rails, IB check": {cluster: isolated, env: tls, options: gda, ucx: wireup.Options{GDAPolicy: reach.GDAIB}, want: "unreachable [no-route] []"},
		"routed rails":             {cluster: joined, env: tls, options: gda, want: "reachable [] []"},
		"routed rails, relaxed":    {cluster: joined, env: tls, options: gda, ucx: wireup.Options{Version: reach.Next}, want: "reachable [] []"},
		"longer route on other NIC": {cluster: joined, env: tls, options: gda, ucx: wireup.Options{GDAPolicy: reach.GDAIB},
			want: "unreachable [gda-refused] [] [IB_ROCE_REACHABILITY_MODE:all] [IB_ROCE_REACHABILITY_MODE:all]"},
		"P_Key": {cluster: hostgen.Cluster{Rails: 2, GPUs: 2}, env: tls, change: func(_, b *host.Host) { setPKeys(port(b, 1), 0x8002) },
			want: "reachable [] [idle-rail gda-unchecked]"},
		"channels": {cluster: joined, env: tls, options: gda, change: func(a, _ *host.Host) { a.UCX.Env = settings("RC_GDA_NUM_CHANNELS=4") },
			want: "unreachable [gda-channel-mismatch] [] [RC_GDA_NUM_CHANNELS:1] []"},
		"driver option": {cluster: joined, options: gda, change: func(a, _ *host.Host) { a.GPUDirect.PeerMappingOverride = host.Known(false) },
			want: "unreachable [gda-not-ready] []"},
		"hidden by UCX_TLS": {cluster: joined, env: "TLS=rc,cuda", options: gda, want: "unreachable [gda-not-ready] [] [TLS:all] [TLS:all]"},
		"no GPUs":           {cluster: twoIB, options: gda, want: "unreachable [gda-not-ready] []"},
		"GPUs unknown":      {cluster: twoIB, options: gda, change: both(func(h *host.Host) { h.GPUs = nil }), want: "unknown [] [missing-facts]"},
		"two NVLink domains": {cluster: hostgen.Cluster{Rails: 1, GPUs: 1}, change: func(a, b *host.Host) {
			a.GPUs[0].NVLinkDomain, b.GPUs[0].NVLinkDomain = host.Known("x.1"), host.Known("y.1")
		}, want: "unreachable [nvlink-domain-mismatch] [] [] [CUDA_IPC_ENABLE_MNNVL:n]"},
	})
	diagnose(t, "gda-across-rails", map[string]scenario{"isolated rails": {cluster: isolated, env: tls, options: gda, want: "unreachable [gda-unchecked] []"}})
}

func TestMissingFacts(t *testing.T) {
	unknown := "unknown [] [missing-facts]"
	run(t, map[string]scenario{
		"devices":                   {cluster: ib, change: func(a, _ *host.Host) { a.Devices = nil }, want: unknown},
		"redacted apart":            {cluster: ib, change: func(a, _ *host.Host) { a.Redaction = "key" }, want: unknown},
		"nothing at all":            {cluster: ib, change: both(func(h *host.Host) { *h = host.Host{} }), want: unknown},
		"port state":                {cluster: ib, change: func(a, _ *host.Host) { port(a, 0).State = host.Fact[host.PortState]{} }, want: unknown},
		"routes":                    {cluster: routed, change: func(a, _ *host.Host) { a.IPv4 = host.Routing{} }, want: unknown},
		"routes in UCX 1.18":        {cluster: routed, ucx: wireup.Options{Version: 1_18_00}, change: func(a, _ *host.Host) { a.IPv4 = host.Routing{} }, want: unknown},
		"routes, on one link":       {cluster: flat, change: func(a, _ *host.Host) { a.IPv4 = host.Routing{} }, want: "reachable [] []"},
		"the usual P_Key":           {cluster: ib, change: func(a, _ *host.Host) { port(a, 0).PKeys = nil }, want: "reachable [] []"},
		"P_Keys at an unusual site": {cluster: ib, change: func(a, b *host.Host) { port(a, 0).PKeys = nil; setPKeys(port(b, 0), 0x8001) }, want: unknown},
		"a no needs no more": {cluster: ib, env: "TLS=rc", change: func(a, b *host.Host) { a.Devices, b.Devices = nil, host.List[host.Device]{} },
			want: "unreachable [device-not-found] [transport-not-available]"},
	})
}

func TestPublishedAddresses(t *testing.T) {
	a := side(t, "a", routed.Host(0), wireup.Options{})
	for want, peer := range map[string]*host.Host{
		"reachable [] []":                  routed.Host(1),
		"unreachable [link-layer-mismatch": ib.Host(1),
	} {
		worker, err := wireup.Open(peer, wireup.Options{})
		require.NoError(t, err)
		packed, resources, err := worker.Address()
		require.NoError(t, err)
		r, err := pair.CheckWorker(a, packed, pair.Options{})
		require.NoError(t, err)
		require.Contains(t, outcome(r), want)
		_, err = pair.CheckWorker(a, packed[:len(packed)/2], pair.Options{})
		require.Error(t, err)

		device := resources[slices.IndexFunc(resources, func(r *wireup.Resource) bool { return r.Port != nil })].DeviceAddress
		r, err = pair.CheckDevice(a, device, pair.Options{})
		require.NoError(t, err)
		require.Contains(t, outcome(r), want)
		_, err = pair.CheckDevice(a, device[:2], pair.Options{})
		require.Error(t, err)
	}
}
