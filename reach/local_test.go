package reach_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/reach"
)

func ifaceOf(p reach.Process, transport reach.Transport) reach.Iface {
	iface := reach.Iface{Transport: transport, Version: p.Version, PIDNamespace: p.PIDNS}
	iface.DeviceAddress, iface.IfaceAddress = p.Addresses(transport)
	return iface
}

func TestSystemID(t *testing.T) {
	id, err := reach.SystemIDFromBootID("38873f1e-31b2-4de2-b6f9-dea86a4fb7f0\n")
	require.NoError(t, err)
	require.Equal(t, reach.SystemID(0xbd557ed8905989e7), id)
	_, err = reach.SystemIDFromBootID("38873f1e")
	require.Error(t, err)
}

func TestTransportsInsideAMachine(t *testing.T) {
	type P = reach.Process
	me, neighbour, stranger := P{System: 1, PID: 1}, P{System: 1, PID: 2}, P{System: 2, PID: 2}
	type ts = []reach.Transport
	shared := ts{reach.SysV, reach.Posix, reach.XPMEM, reach.CMA, reach.KNEM}
	own := ts{reach.Self, reach.CUDACopy, reach.GDRCopy, reach.ROCmCopy, reach.ZeCopy}
	ipc, cuda := ts{reach.CUDAIPC, reach.ROCmIPC}, ts{reach.CUDAIPC}
	for name, row := range map[string]struct {
		transports ts
		a, b       P
		want       reach.Reason
	}{
		"own worker":                {own, me, me, reach.OK},
		"other worker":              {own, me, neighbour, reach.OtherIface},
		"same host":                 {append(shared, ipc...), me, neighbour, reach.OK},
		"other host":                {append(shared, ipc...), me, stranger, reach.DifferentHost},
		"one in a container":        {shared, me, P{System: 1, PID: 2, IPCNS: 9}, reach.NamespaceMismatch},
		"two containers":            {shared, P{System: 1, IPCNS: 8}, P{System: 1, IPCNS: 9}, reach.NamespaceMismatch},
		"one container":             {shared, P{System: 1, IPCNS: 9, PIDNS: 7}, P{System: 1, PID: 2, IPCNS: 9, PIDNS: 7}, reach.OK},
		"default by number":         {shared, me, P{System: 1, IPCNS: 0xefffffff, PIDNS: 0xeffffffc}, reach.OK},
		"PID namespace matters":     {ts{reach.Posix, reach.CMA}, me, P{System: 1, PIDNS: 7}, reach.PIDNamespaceMismatch},
		"PID namespace is ignored":  {ts{reach.SysV, reach.XPMEM, reach.KNEM}, me, P{System: 1, PIDNS: 7}, reach.OK},
		"posix without proc link":   {ts{reach.Posix}, P{System: 1, PIDNS: 7, NoProcLink: true}, P{System: 1, PIDNS: 7, NoProcLink: true}, reach.PIDNamespaceMismatch},
		"old reader, new writer":    {shared, P{Version: 1_21_00, System: 1, IPCNS: 9}, P{System: 1, IPCNS: 9}, reach.NamespaceFormat},
		"new reader, old writer":    {ts{reach.SysV, reach.Posix}, P{System: 1, IPCNS: 9, PIDNS: 7}, P{Version: 1_21_00, System: 1, IPCNS: 9, PIDNS: 7}, reach.OK},
		"cma reads the old padding": {ts{reach.CMA}, P{System: 1, PIDNS: 7}, P{Version: 1_21_00, System: 1, PIDNS: 7}, reach.PIDNamespaceMismatch},
		"same process":              {ipc, me, me, reach.SameProcess},
		"same process in 1.21":      {cuda, P{Version: 1_21_00, System: 1}, P{Version: 1_21_00, System: 1}, reach.OK},
		"same pid, other namespace": {cuda, me, P{System: 1, PID: 1, PIDNS: 7}, reach.OK},
		"rocm ignores namespaces":   {ts{reach.ROCmIPC}, me, P{System: 1, PID: 1, PIDNS: 7}, reach.SameProcess},
		"MNNVL on both":             {cuda, P{System: 1, MNNVL: true}, P{System: 2, MNNVL: true}, reach.OK},
		"MNNVL on one":              {cuda, P{System: 1, MNNVL: true}, stranger, reach.DifferentHost},
		"MNNVL before 1.18":         {cuda, P{Version: 1_17_00, System: 1, MNNVL: true}, P{System: 2, MNNVL: true}, reach.DifferentHost},
		"next wants fabric handles": {cuda, P{Version: reach.Next, System: 1}, P{Version: reach.Next, System: 1, PID: 2, PIDNS: 7}, reach.PIDNamespaceMismatch},
		"gaudi":                     {ts{reach.GaudiGDR}, me, me, reach.NeverConnects},
		"ugni":                      {ts{reach.UGNISmsg, reach.UGNIUDT, reach.UGNIRDMA}, me, stranger, reach.OK},
	} {
		for _, transport := range row.transports {
			a, b := ifaceOf(row.a, transport), ifaceOf(row.b, transport)
			assert.Equal(t, row.want, a.Check(b.DeviceAddress, b.IfaceAddress, reach.NetworkScope).Reason, "%s: %v", name, transport)
		}
	}

	a, b := ifaceOf(P{System: 1, MNNVL: true}, reach.CUDAIPC), ifaceOf(P{System: 2, MNNVL: true}, reach.CUDAIPC)
	assert.Equal(t, reach.OtherDevice, a.Check(b.DeviceAddress, b.IfaceAddress, reach.DeviceScope).Reason)
}

func TestTCP(t *testing.T) {
	for name, row := range map[string]struct {
		version  reach.Version
		from, to string
		peer     reach.Process
		scope    reach.Scope
		want     reach.Reason
	}{
		"routed":                     {from: "10.0.0.1", to: "10.0.0.2", want: reach.OK},
		"families":                   {from: "10.0.0.1", to: "fd00::2", want: reach.AddressFamilyMismatch},
		"to loopback":                {from: "10.0.0.1", to: "127.0.0.1", want: reach.LoopbackMismatch},
		"loopback":                   {from: "127.0.0.1", to: "127.0.0.1", want: reach.OK},
		"loopback of another host":   {from: "::1", to: "::1", peer: reach.Process{System: 2}, want: reach.DifferentHost},
		"loopback of a container":    {from: "127.0.0.1", to: "127.0.0.1", peer: reach.Process{NetNS: 5}, want: reach.NamespaceMismatch},
		"loopback in 1.20":           {version: 1_20_01, from: "::1", to: "::1", want: reach.LoopbackUnrouted},
		"no lo fallback":             {from: "10.0.0.1", to: "10.2.0.2", want: reach.BetterRouteElsewhere},
		"unchecked in 1.19":          {version: 1_19_01, from: "fd00::1", to: "fd00::2", want: reach.OK},
		"no route":                   {from: "fd00::1", to: "fd00::2", want: reach.NoRoute},
		"1.20.0 to a peer that asks": {version: 1_20_00, from: "10.0.0.1", to: "10.9.0.2", peer: reach.Process{Version: 1_20_00}, want: reach.OK},
		"1.20.0 to another release":  {version: 1_20_00, from: "10.0.0.1", to: "10.9.0.2", want: reach.DefaultRouteIgnored},
		"own device":                 {from: "fd00::1", to: "fd00::1", scope: reach.DeviceScope, want: reach.OK},
		"other device":               {from: "10.0.0.1", to: "10.0.0.2", scope: reach.DeviceScope, want: reach.OtherDevice},
	} {
		local := reach.Iface{
			Transport: reach.TCP, Version: row.version, Link: routes("10.0.0.0/24 a", "0.0.0.0/0 a", "10.2.0.0/16 lo").Link("a"),
			DeviceAddress: reach.Process{Version: row.version}.TCPAddress(netip.MustParseAddr(row.from), false),
		}
		assert.Equal(t, row.want, local.Check(row.peer.TCPAddress(netip.MustParseAddr(row.to), false), nil, row.scope).Reason, name)
	}
}

func TestVersions(t *testing.T) {
	for text, want := range map[string]reach.Version{"1.20": 1_20_00, "v1.20.1": 1_20_01, "1.21.0-rc2": 1_21_00, "NEXT": reach.Next} {
		got, err := reach.ParseVersion(text)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, bad := range []string{"", "1", "2.0", "1.x", "1.200.0"} {
		_, err := reach.ParseVersion(bad)
		require.Error(t, err, bad)
	}
	require.Equal(t, "1.20.1", reach.Version(1_20_01).String())
}

// FuzzCheck gives every transport arbitrary addresses, its own included. A yes
// for a whole address must not depend on bytes after it.
func FuzzCheck(f *testing.F) {
	for _, transport := range reach.Transports() {
		device, iface := reach.Process{System: 1, IPCNS: 9, PIDNS: 7}.Addresses(transport)
		if transport.IsIB() {
			device = roce("10.0.0.2").Append(nil)
		} else if transport == reach.TCP {
			device = reach.Process{}.TCPAddress(netip.MustParseAddr("127.0.0.1"), false)
		}
		f.Add(uint8(transport), uint8(22), device, iface, device, iface)
	}
	f.Fuzz(func(t *testing.T, transport, minor uint8, ownDevice, ownIface, device, iface []byte) {
		local := port(roce("10.0.0.1"), "10.0.0.0/24 a")
		local.Transport, local.Version = reach.Transport(transport), 1_00_00+reach.Version(minor%30)*100
		local.DeviceAddress, local.IfaceAddress = ownDevice, ownIface
		verdict := local.Check(device, iface, reach.NetworkScope)
		require.NotContains(t, verdict.String(), "%!")
		require.Equal(t, verdict.Reason, local.Decide(device, iface, reach.NetworkScope))
		if verdict.Reason == reach.OK && local.Transport != reach.CUDAIPC && local.Version/100 != 1_20 {
			require.Equal(t, verdict, local.Check(append(device[:len(device):len(device)], 0xff), iface, reach.NetworkScope))
		}
		if local.Check(device, iface, reach.DeviceScope).Reason == reach.OK && local.Transport != reach.TCP {
			require.Equal(t, reach.OK, verdict.Reason)
		}
	})
}
