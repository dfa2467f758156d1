package reach_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/reach"
)

func gid(text string) ibaddr.GID { return ibaddr.GIDFromIP(netip.MustParseAddr(text)) }

func ib(text string) ibaddr.Address {
	a := ibaddr.NewIB(7, gid(text), false)
	a.GID = gid(text)
	return a
}

func roce(text string) ibaddr.Address { return ibaddr.NewRoCE(gid(text), ibaddr.RoCEv2) }

// routes reads "PREFIX NETDEV [local]" items.
func routes(items ...string) *reach.Routes {
	var list []reach.Route
	for _, item := range items {
		words := strings.Fields(item)
		list = append(list, reach.Route{Dst: netip.MustParsePrefix(words[0]), Netdev: words[1], Local: len(words) > 2})
	}
	return reach.NewRoutes(list, reach.Gaps{})
}

func port(address ibaddr.Address, table ...string) reach.Iface {
	return reach.Iface{Transport: reach.RCVerbs, IB: reach.IBPort{Address: address}, Link: routes(table...).Link("a")}
}

func with(iface reach.Iface, change func(*reach.Iface)) reach.Iface {
	change(&iface)
	return iface
}

func at(version reach.Version, iface reach.Iface) reach.Iface {
	iface.Version = version
	return iface
}

func TestIBDecisionTable(t *testing.T) {
	const flidA, flidB = "fec0:0:101:1::1", "fec0:0:102:2::2"
	plain, bare := port(ib("fe80::1")), port(roce("10.0.0.1"))
	subnet := func(bits int) reach.Iface {
		return with(bare, func(i *reach.Iface) { i.IB.Mode, i.IB.PrefixBits = reach.ModeLocalSubnet, bits })
	}
	v1 := ibaddr.NewRoCE(gid("10.9.0.2"), ibaddr.RoCEv1)
	for name, row := range map[string]struct {
		local  reach.Iface
		remote ibaddr.Address
		want   reach.Reason
	}{
		"same prefix":           {plain, ib("fe80::2"), reach.OK},
		"other partition":       {plain, ib("fe80::2").WithPKey(0x8001), reach.PKeyMismatch},
		"one limited":           {plain, ib("fe80::2").WithPKey(0x7fff), reach.OK},
		"both limited":          {port(ib("fe80::1").WithPKey(0x12)), ib("fe80::2").WithPKey(0x12), reach.PKeyBothLimited},
		"IB to RoCE":            {plain, roce("fe80::2"), reach.LinkLayerMismatch},
		"RoCE to IB":            {bare, ib("fe80::2"), reach.LinkLayerMismatch},
		"other prefix":          {plain, ib("fec0:0:0:1::2"), reach.SubnetMismatch},
		"FLID on both":          {port(ib(flidA)), ib(flidB), reach.OK},
		"FLID here only":        {port(ib(flidA)), ib("fec0:0:0:2::2"), reach.SubnetMismatch},
		"FLID there only":       {plain, ib(flidB), reach.SubnetMismatch},
		"FLID off":              {with(port(ib(flidA)), func(i *reach.Iface) { i.IB.NoFLIDRoute = true }), ib(flidB), reach.FLIDDisabled},
		"FLID before 1.16":      {at(1_15_00, port(ib(flidA))), ib(flidB), reach.FLIDDisabled},
		"any version":           {bare, ibaddr.NewRoCE(gid("10.9.0.2"), ibaddr.RoCEAny), reach.OK},
		"mode all":              {with(bare, func(i *reach.Iface) { i.IB.Mode = reach.ModeAll }), v1, reach.OK},
		"v2 to v1":              {bare, v1, reach.RoCEVersionMismatch},
		"v2 to v1 in 1.18":      {at(1_18_00, bare), v1, reach.OK},
		"v1 is not routed":      {port(ibaddr.NewRoCE(gid("fe80::1"), ibaddr.RoCEv1)), v1, reach.OK},
		"IPv4 to IPv6":          {bare, roce("fd00::2"), reach.AddressFamilyMismatch},
		"in the subnet":         {subnet(23), roce("10.0.1.2"), reach.OK},
		"outside the subnet":    {subnet(24), roce("10.0.1.2"), reach.IPSubnetMismatch},
		"subnet in 1.18":        {at(1_18_00, subnet(24)), roce("10.0.1.2"), reach.IPSubnetMismatch},
		"prefix length 0":       {subnet(0), roce("192.0.2.1"), reach.OK},
		"prefix length unknown": {with(subnet(8), func(i *reach.Iface) { i.IB.PrefixMayBeLonger = true }), roce("10.0.1.2"), reach.PrefixUnknown},
		"no netdev":             {with(bare, func(i *reach.Iface) { i.Link = routes("0.0.0.0/0 lo").Link("") }), roce("10.0.0.2"), reach.NoNetdev},
		"routes unknown":        {with(bare, func(i *reach.Iface) { i.Link = reach.Link{} }), roce("10.0.0.2"), reach.RoutesUnknown},
		"no route":              {port(roce("10.0.0.1"), "10.0.0.0/24 a", "0.0.0.0/0 b"), roce("10.0.1.2"), reach.NoRoute},
		"best route":            {port(roce("10.0.0.1"), "10.0.0.0/16 a", "10.0.0.0/16 b"), roce("10.0.1.2"), reach.OK},
		"IPv6 route":            {port(roce("fd00::1"), "fd00::/64 a"), roce("fd00::2"), reach.OK},
		"route on lo":           {port(roce("10.0.0.1"), "10.0.0.0/8 lo", "10.0.1.0/24 b"), roce("10.0.1.2"), reach.OK},
		"local route":           {port(roce("10.0.0.1"), "10.0.1.2/32 b local"), roce("10.0.1.2"), reach.OK},
		"local route in 1.21":   {at(1_21_00, port(roce("10.0.0.1"), "10.0.1.2/32 b local")), roce("10.0.1.2"), reach.NoRoute},
	} {
		assert.Equal(t, row.want, row.local.Check(row.remote.Append(nil), nil, reach.NetworkScope).Reason, name)
	}
}

func TestRouteRuleByVersion(t *testing.T) {
	versions := []reach.Version{1_18_00, 1_19_01, 1_20_00, 1_20_01, 1_22_00, reach.Next}
	const ok, none, better, ignored = reach.OK, reach.NoRoute, reach.BetterRouteElsewhere, reach.DefaultRouteIgnored
	for table, want := range map[string][]reach.Reason{
		"0.0.0.0/0 a":                 {ok, ignored, ok, ok, ok, ok},
		"10.0.0.0/16 a,10.0.1.0/24 b": {ok, ok, ok, better, better, ok},
		"0.0.0.0/0 a,10.0.1.0/24 b":   {ok, ignored, ok, better, better, better},
		"10.0.0.0/8 lo":               {ok, none, ok, ok, ok, ok},
	} {
		for i, version := range versions {
			local := at(version, port(roce("10.0.0.1"), strings.Split(table, ",")...))
			assert.Equal(t, want[i], local.Check(roce("10.0.1.2").Append(nil), nil, reach.NetworkScope).Reason, "%s in %v", table, version)
		}
	}
}

func TestGDAPolicies(t *testing.T) {
	rails := port(roce("172.30.0.5"), "172.30.0.0/16 a", "172.30.1.0/24 b")
	plain := port(ib("fe80::1"))
	for name, row := range map[string]struct {
		local       reach.Iface
		remote      ibaddr.Address
		ib, relaxed reach.Reason
	}{
		"healthy IB":                  {plain, ib("fe80::2"), reach.OK, reach.OK},
		"healthy RoCE":                {rails, roce("172.30.0.6"), reach.OK, reach.OK},
		"link layer":                  {plain, roce("172.30.0.6"), reach.LinkLayerMismatch, reach.LinkLayerMismatch},
		"subnet without FLID":         {plain, ib("fec0:0:0:1::2"), reach.SubnetMismatch, reach.SubnetMismatch},
		"P_Key":                       {plain, ib("fe80::2").WithPKey(0x8001), reach.PKeyMismatch, reach.PKeyMismatch},
		"missing route":               {rails, roce("172.31.0.6"), reach.NoRoute, reach.NoRoute},
		"longer route on another NIC": {rails, roce("172.30.1.6"), reach.BetterRouteElsewhere, reach.OK},
	} {
		check := func(version reach.Version, policy reach.GDAPolicy) reach.Reason {
			local := at(version, row.local)
			local.Transport, local.IB.GDAPolicy = reach.RCGDA, policy
			return local.Check(row.remote.Append(nil), []byte{0}, reach.NetworkScope).Reason
		}
		for _, version := range []reach.Version{1_20_00, 1_22_00, reach.Next} {
			assert.Equal(t, reach.OK, check(version, reach.GDAAlways), name)
			assert.Equal(t, row.ib, check(version, reach.GDAIB), name)
			assert.Equal(t, row.relaxed, check(version, reach.GDARelaxed), name)
		}
		assert.Equal(t, reach.OK, check(1_22_00, reach.GDAByVersion), name)
		assert.Equal(t, row.relaxed, check(reach.Next, reach.GDAByVersion), name)
	}
}

func TestIfaceAddressChecks(t *testing.T) {
	guid := []byte{1, 2, 3, 4, 5, 6, 7, 8}
	dc := func(flags byte) []byte { return []byte{1, 2, 3, 4, flags} }
	for name, row := range map[string]struct {
		transport reach.Transport
		own, peer []byte
		want      reach.Reason
	}{
		"rc":                 {reach.RCMlx5, []byte{1}, []byte{1}, reach.OK},
		"rc without address": {reach.RCMlx5, []byte{1}, nil, reach.OK},
		"rc tag matching":    {reach.RCMlx5, []byte{0}, []byte{1}, reach.TagMatchingMismatch},
		"dc":                 {reach.DCMlx5, dc(0x14), dc(0x1c), reach.OK},
		"dc without address": {reach.DCMlx5, dc(0x14), nil, reach.OK},
		"dc cut":             {reach.DCMlx5, dc(0x14), dc(0x14)[:4], reach.IfaceAddressTooShort},
		"dc version":         {reach.DCMlx5, dc(0x14), dc(0x13), reach.DCVersionMismatch},
		"dc tag matching":    {reach.DCMlx5, dc(0x14), dc(0x15), reach.TagMatchingMismatch},
		"gga":                {reach.GGAMlx5, guid, guid, reach.OK},
		"gga cut":            {reach.GGAMlx5, guid, guid[:7], reach.IfaceAddressTooShort},
		"gga other adapter":  {reach.GGAMlx5, guid, make([]byte, 8), reach.OtherAdapter},
	} {
		local := with(port(ib("fe80::1")), func(i *reach.Iface) { i.Transport, i.IfaceAddress = row.transport, row.own })
		assert.Equal(t, row.want, local.Check(ib("fe80::2").Append(nil), row.peer, reach.NetworkScope).Reason, name)
	}
}

func TestMalformedDeviceAddresses(t *testing.T) {
	local := port(ib("fec0:0:1:2::1"))
	assert.Equal(t, "unreachable: the device address needs 3 bytes and has 0", local.Check(nil, nil, reach.NetworkScope).String())
	assert.Equal(t, reach.DeviceAddressTooShort, local.Check([]byte{4, 7, 0, 0xff}, nil, reach.NetworkScope).Reason)

	both := []byte{0x34, 7, 0, 9, 9, 0xfe, 0xc0, 0, 0, 0, 1, 0, 2, 0xff, 0x7f}
	assert.Equal(t, reach.InvalidFlags, local.Check(both, nil, reach.NetworkScope).Reason)
	local.Version = 1_19_01
	assert.Equal(t, reach.OK, local.Check(both, nil, reach.NetworkScope).Reason)
}

func TestDeviceScope(t *testing.T) {
	plain, routed := port(ib("fe80::1")), port(roce("10.0.0.1"), "10.0.0.0/24 a")
	for name, row := range map[string]struct {
		local  reach.Iface
		remote ibaddr.Address
		want   reach.Reason
	}{
		"same LID":           {plain, ib("fe80::2"), reach.OK},
		"other LID":          {plain, ibaddr.NewIB(8, gid("fe80::1"), false), reach.OtherDevice},
		"same interface id":  {plain, ibaddr.NewIB(7, gid("fe80::1"), true), reach.OK},
		"other interface id": {plain, ibaddr.NewIB(7, gid("fe80::2"), true), reach.OtherDevice},
		"same GID":           {routed, roce("10.0.0.1"), reach.OK},
		"other GID":          {routed, roce("10.0.0.2"), reach.OtherDevice},
		"refused anyway":     {routed, roce("10.9.0.2"), reach.NoRoute},
	} {
		assert.Equal(t, row.want, row.local.Check(row.remote.Append(nil), nil, reach.DeviceScope).Reason, name)
	}
}

func TestSentencesNameTheValues(t *testing.T) {
	for want, verdict := range map[string]func() (reach.Iface, ibaddr.Address){
		"P_Keys 0x0012 and 0x0012 are both limited members": func() (reach.Iface, ibaddr.Address) {
			return port(ib("fe80::1").WithPKey(0x12)), ib("fe80::2").WithPKey(0x12)
		},
		"10.0.0.1 is RoCE v2 and fe80::2 is RoCE v1": func() (reach.Iface, ibaddr.Address) {
			return port(roce("10.0.0.1")), ibaddr.NewRoCE(gid("fe80::2"), ibaddr.RoCEv1)
		},
		"the interface of 10.0.0.1 has a route to 10.0.1.2, but another has a more specific one (/24)": func() (reach.Iface, ibaddr.Address) {
			return port(roce("10.0.0.1"), "10.0.0.0/8 a", "10.0.1.0/24 b"), roce("10.0.1.2")
		},
	} {
		local, remote := verdict()
		assert.Equal(t, want, local.Check(remote.Append(nil), nil, reach.NetworkScope).Why())
	}
	for _, reason := range reach.Reasons() {
		require.NotContains(t, reach.Verdict{Reason: reason}.String(), "%!", reason)
	}
	require.Equal(t, reach.Unknown, reach.Verdict{}.Answer())
}

func TestVerdictsDoNotAllocate(t *testing.T) {
	local := port(roce("10.0.0.1"), "10.0.0.0/24 a")
	for _, remote := range [][]byte{roce("10.0.0.2").Append(nil), roce("10.0.1.2").Append(nil), ib("fe80::1").Append(nil), {0x48}} {
		require.Zero(t, testing.AllocsPerRun(10, func() { local.Check(remote, nil, reach.NetworkScope) }))
	}
}
