package wire_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
)

var (
	ib     = hostgen.Cluster{Rails: 1}
	flat   = hostgen.Cluster{Network: hostgen.FlatRoCE, Rails: 1}
	routed = hostgen.Cluster{Network: hostgen.RoutedRoCE, Rails: 1}
)

// The slots of a generated RoCE port.
const linkLocalV2, ipv4V1, ipv4V2 = 1, 2, 3

type path struct {
	cluster hostgen.Cluster
	change  func(a, b *host.Host)
	gids    [2]int
	// want is the answer, then the cause or else the suspicions and assumptions, each with its culprit and values.
	want string
}

func port(h *host.Host) *host.Port { return &h.Devices[0].Ports[0] }

func both(change func(*host.Host)) func(a, b *host.Host) {
	return func(a, b *host.Host) { change(a); change(b) }
}

func dropGateways(h *host.Host) {
	h.IPv4.Routes = slices.DeleteFunc(h.IPv4.Routes, func(r host.Route) bool { return r.Gateway.IsValid() })
}

func describe(opinion wire.Opinion) string {
	parts := []string{opinion.Answer.String()}
	for _, c := range slices.Concat([]cause.Cause{opinion.Cause}, opinion.Suspicions, opinion.Assumptions) {
		f := c.Finding(fabric.Info)
		parts = append(parts, string(f.Code), f.Culprit)
		for _, v := range f.Values {
			parts = append(parts, v.Host+"."+v.Fact+"="+v.Value)
		}
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func (p path) hosts() (a, b *ports.Host) {
	own, theirs := p.cluster.Host(0), p.cluster.Host(1)
	if p.change != nil {
		p.change(own, theirs)
	}
	return ports.Read("a", own), ports.Read("b", theirs)
}

func endOn(h *ports.Host, port, gid int) wire.End {
	return wire.OnPort(h, h.Ports[port], *h.Ports[port].GIDAt(gid), h.Ports[port].PKeys[0])
}

func run(t *testing.T, paths map[string]path) {
	for name, p := range paths {
		a, b := p.hosts()
		near, far := endOn(a, 0, p.gids[0]), endOn(b, 0, p.gids[1])
		opinion := wire.WithMTU(wire.Between(near, far), near, far)
		assert.Equal(t, p.want, describe(opinion), name)
		assert.Equal(t, opinion.Answer, wire.WithMTU(wire.Between(far, near), far, near).Answer, "%s, the other way", name)
	}
}

func TestInfiniBand(t *testing.T) {
	pkeys := func(x, y ibaddr.PKey) func(a, b *host.Host) {
		return func(a, b *host.Host) { port(a).PKeys[0].PKey, port(b).PKeys[0].PKey = x, y }
	}
	prefix := func(h *host.Host, prefix ibaddr.SubnetPrefix) {
		port(h).GIDs[0].GID = ibaddr.NewGID(prefix, port(h).GIDs[0].GID.InterfaceID())
	}
	initialising := func(manager ibaddr.LID) func(a, b *host.Host) {
		return func(_, b *host.Host) { port(b).State, port(b).SMLID = host.Known(host.PortInit), host.Known(manager) }
	}
	run(t, map[string]path{
		"healthy":        {cluster: ib, want: "reachable"},
		"two partitions": {cluster: ib, change: pkeys(0x8001, 0x8002), want: "unreachable pkey-mismatch a.pkey=0x8001 b.pkey=0x8002"},
		"no partition":   {cluster: ib, change: pkeys(0x8000, 0x8000), want: "unreachable pkey-mismatch a.pkey=0x8000 b.pkey=0x8000"},
		"one limited":    {cluster: ib, change: pkeys(0x0001, 0x8001), want: "reachable"},
		"both limited":   {cluster: ib, change: pkeys(0x7fff, 0x7fff), want: "unreachable pkey-both-limited a.pkey=0x7fff b.pkey=0x7fff"},
		"P_Keys hidden":  {cluster: ib, change: func(a, b *host.Host) { pkeys(1, 0x8002)(a, b); port(a).PKeys = nil }, want: "unknown missing-facts"},
		"two prefixes": {cluster: ib, change: func(_, b *host.Host) { prefix(b, 0xfec0_0000_0000_0001) },
			want: "unreachable subnet-mismatch a.subnet_prefix=" + ibaddr.DefaultPrefix.String() + " b.subnet_prefix=" + ibaddr.SubnetPrefix(0xfec0_0000_0000_0001).String()},
		"joined by FLIDs": {cluster: ib, change: func(a, b *host.Host) { prefix(a, 0xfec0_0000_0101_0001); prefix(b, 0xfec0_0000_0202_0002) }, want: "reachable"},
		"two managers": {cluster: ib, change: func(_, b *host.Host) { port(b).SMLID = host.Known[ibaddr.LID](9) },
			want: "unreachable separate-fabrics a.sm_lid=1 b.sm_lid=9"},
		"manager hidden": {cluster: ib, change: func(_, b *host.Host) { port(b).SMLID = host.Fact[ibaddr.LID]{} }, want: "reachable assumption b"},
		"one LID twice": {cluster: ib, change: both(func(h *host.Host) { port(h).LID = host.Known[ibaddr.LID](7) }),
			want: "unreachable separate-fabrics a.lid=7 b.lid=7"},
		"virtual ports share a LID": {cluster: ib, change: both(func(h *host.Host) {
			port(h).LID, port(h).GRHRequired = host.Known[ibaddr.LID](7), host.Known(true)
		}), want: "reachable"},
		"no LID":         {cluster: ib, change: func(_, b *host.Host) { port(b).LID = host.Known[ibaddr.LID](0) }, want: "unreachable no-subnet-manager b b.lid=0"},
		"no manager":     {cluster: ib, change: initialising(0), want: "unreachable no-subnet-manager b"},
		"not configured": {cluster: ib, change: initialising(1), want: "unreachable port-down b"},
		"state hidden":   {cluster: ib, change: func(a, _ *host.Host) { port(a).State = host.Fact[host.PortState]{} }, want: "unknown missing-facts"},
		"to Ethernet": {cluster: ib, change: func(_, b *host.Host) { *b = *flat.Host(1) },
			want: "unreachable link-layer-mismatch a.link_layer=infiniband b.link_layer=ethernet"},
		"two MTUs": {cluster: ib, change: func(a, _ *host.Host) { port(a).ActiveMTU = host.Known(ibaddr.MTU2048) }, want: "unreachable mtu-mismatch a.mtu=2048 b.mtu=4096"},
	})
}

func TestRoCE(t *testing.T) {
	v2, local := [2]int{ipv4V2, ipv4V2}, [2]int{linkLocalV2, linkLocalV2}
	vlans := func(x, y host.Fact[int]) func(a, b *host.Host) {
		return func(a, b *host.Host) { a.Netdev("rail0").VLAN, b.Netdev("rail0").VLAN = x, y }
	}
	ips := func(c hostgen.Cluster, gidA, gidB int) string {
		return " a.ip=" + port(c.Host(0)).GID(gidA).GID.IP().String() + " b.ip=" + port(c.Host(1)).GID(gidB).GID.IP().String()
	}
	global := netip.MustParsePrefix("2001:db8::2/64")
	globalOnB := func(_, b *host.Host) { port(b).GID(linkLocalV2).GID = ibaddr.GIDFromIP(global.Addr()) }
	run(t, map[string]path{
		"one link":     {cluster: flat, gids: v2, want: "reachable"},
		"routed":       {cluster: routed, gids: v2, want: "reachable"},
		"two versions": {cluster: flat, gids: [2]int{ipv4V1, ipv4V2}, want: "unreachable roce-version-mismatch a.roce_version=v1 b.roce_version=v2"},
		"two families": {cluster: flat, gids: [2]int{linkLocalV2, ipv4V2}, want: "unreachable address-family-mismatch" + ips(flat, linkLocalV2, ipv4V2)},
		"v1 on a link": {cluster: flat, gids: [2]int{ipv4V1, ipv4V1}, want: "reachable"},
		"v1 routed":    {cluster: routed, gids: [2]int{ipv4V1, ipv4V1}, want: "unreachable link-local-gid"},

		"link-local in a subnet":     {cluster: flat, gids: local, want: "reachable"},
		"link-local across a router": {cluster: routed, gids: local, want: "unreachable link-local-gid"},
		"link-local in two subnets":  {cluster: routed, gids: local, change: both(dropGateways), want: "unknown missing-facts"},
		"link-local without addresses": {cluster: routed, gids: local, want: "reachable link-local-gid", change: both(func(h *host.Host) {
			h.Netdev("rail0").IPv4, h.IPv4.Routes = nil, []host.Route{}
		})},
		"link-local to a global one": {cluster: flat, gids: local, change: globalOnB, want: "unreachable link-local-gid"},
		"and that on its link": {cluster: flat, gids: local, change: func(a, b *host.Host) {
			globalOnB(a, b)
			a.IPv6.Routes = append(a.IPv6.Routes, host.Route{Dst: global.Masked(), Dev: "rail0"})
		}, want: "reachable"},

		"no route":       {cluster: routed, gids: v2, change: both(dropGateways), want: "unreachable no-route" + ips(routed, ipv4V2, ipv4V2)},
		"none from A":    {cluster: routed, gids: v2, change: func(a, _ *host.Host) { dropGateways(a) }, want: "unreachable one-way-route a" + ips(routed, ipv4V2, ipv4V2)},
		"routes hidden":  {cluster: routed, gids: v2, change: func(a, _ *host.Host) { a.IPv4 = host.Routing{} }, want: "unknown missing-facts"},
		"forbidden on B": {cluster: flat, gids: v2, change: func(_, b *host.Host) { b.IPv4.Rules[0] = host.Rule{Action: host.RouteProhibit} }, want: "unreachable route-not-used b"},
		"no carrier":     {cluster: flat, gids: v2, change: func(_, b *host.Host) { b.Netdev("rail0").Running = host.Known(false) }, want: "unreachable port-down b"},
		"GID of another namespace": {cluster: flat, gids: v2, change: func(_, b *host.Host) { port(b).GID(ipv4V2).Netdev = host.Known("elsewhere0") },
			want: "unknown missing-facts b"},

		"two VLANs":        {cluster: flat, gids: v2, change: vlans(host.Known(1), host.Known(3)), want: "unreachable vlan-mismatch a.vlan=1 b.vlan=3"},
		"one VLAN":         {cluster: flat, gids: v2, change: vlans(host.Known(3), host.Known(3)), want: "reachable"},
		"one side tags":    {cluster: flat, gids: v2, change: vlans(host.Absent[int](), host.Known(3)), want: "reachable vlan-mismatch a.vlan=0 b.vlan=3"},
		"VLAN hidden":      {cluster: flat, gids: v2, change: vlans(host.Fact[int]{}, host.Absent[int]()), want: "reachable assumption a"},
		"VLANs and router": {cluster: routed, gids: v2, change: vlans(host.Known(1), host.Known(3)), want: "reachable"},
	})
}

func TestAgreedMTU(t *testing.T) {
	a, b := path{cluster: ib, change: func(a, _ *host.Host) { port(a).ActiveMTU = host.Known(ibaddr.MTU1024) }}.hosts()
	near, far := endOn(a, 0, 0), endOn(b, 0, 0)
	far.MTU = ibaddr.MTU1024
	assert.Equal(t, "reachable mtu-mismatch a.mtu=1024 b.mtu=4096", describe(wire.WithMTU(wire.Carries, near, far)))
	near.MTU, far.MTU = ibaddr.MTU2048, ibaddr.MTU2048
	assert.Equal(t, "unreachable mtu-mismatch a.mtu=1024 b.mtu=4096", describe(wire.WithMTU(wire.Carries, near, far)))
}

func TestInsideOneMachine(t *testing.T) {
	twice := func(change func(b *host.Host)) func(a, b *host.Host) {
		return func(a, b *host.Host) { *b = *a.Clone(); change(b) }
	}
	for name, c := range map[string]struct {
		medium wire.Medium
		change func(a, b *host.Host)
		want   string
	}{
		"one machine":  {wire.UserMemory, twice(func(*host.Host) {}), "reachable"},
		"two machines": {wire.UserMemory, nil, "unreachable different-host"},
		"clones":       {wire.Memory, both(func(h *host.Host) { h.BootID = host.Known("x") }), "unreachable duplicate-address a.boot_id=x b.boot_id=x"},
		"two users": {wire.UserMemory, func(a, b *host.Host) {
			a.Process.UID = host.Known[uint32](1)
			twice(func(b *host.Host) { b.Process.UID = host.Known[uint32](2) })(a, b)
		}, "reachable namespace-mismatch a.uid=1 b.uid=2"},
	} {
		a, b := path{cluster: ib, change: c.change}.hosts()
		assert.Equal(t, c.want, describe(wire.Between(wire.End{Medium: c.medium, Host: a}, wire.End{Medium: c.medium, Host: b})), name)
	}
}

func TestAdaptersInOneSubnet(t *testing.T) {
	kernelDefaults := func(h *host.Host) {
		for name := range h.Sysctls {
			h.Sysctls[name] = "0"
		}
	}
	for name, c := range map[string]struct {
		change func(*host.Host)
		rails  int
		want   string
	}{
		"set up for it":   {func(*host.Host) {}, 2, "reachable"},
		"defaults":        {kernelDefaults, 2, "unreachable same-subnet-multi-nic a"},
		"one in use":      {kernelDefaults, 1, "reachable same-subnet-multi-nic a"},
		"settings hidden": {func(h *host.Host) { h.Sysctls, h.IPv4.Rules = nil, nil }, 2, "reachable same-subnet-multi-nic a"},
	} {
		a, _ := path{cluster: hostgen.Cluster{Network: hostgen.FlatRoCE, Rails: 2}, change: both(c.change)}.hosts()
		used := []wire.End{endOn(a, 0, ipv4V2), endOn(a, 1, ipv4V2)}
		assert.Equal(t, c.want, describe(wire.SharedSubnet(used[:c.rails])), name)
	}
}
