package host

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/internal/testkit/proptest"
)

func TestMerge(t *testing.T) {
	port := func(members string) string {
		return `"devices":[{"name":"a","ports":[{"number":1,` + members + `}]}]`
	}
	const (
		gid0, gid3  = `{"index":0,"gid":"fe80::1"}`, `{"index":3,"gid":"::ffff:10.0.0.1"}`
		main, other = `{"dst":"10.0.0.0/8","dev":"e"}`, `{"dst":"10.0.0.0/8","table":"7","dev":"e"}`
	)
	for _, c := range []struct{ name, a, b, want, conflict string }{
		{"facts add up", port(`"lid":3`), port(`"active_mtu":1024`), port(`"active_mtu":1024,"lid":3`), ""},
		{"two values", port(`"lid":3,"lmc":0`), port(`"lid":4`), port(`"lmc":0`), "devices[a].ports[1].lid is both 3 and 4; taken as unknown"},
		{"known and absent", `"hostname":"a"`, `"hostname":null,"boot_id":"b"`, `"boot_id":"b"`, `hostname is both "a" and absent; taken as unknown`},
		{
			"partial lists stay partial", port(`"gids":[` + gid3 + `],"gids_partial":true`), port(`"gids":[` + gid0 + `],"gids_partial":true`),
			port(`"gids":[` + gid0 + `,` + gid3 + `],"gids_partial":true`), "",
		},
		{
			"a whole list completes a partial one", port(`"gids":[` + gid3 + `],"gids_partial":true`), port(`"gids":[` + gid0 + `,` + gid3 + `]`),
			port(`"gids":[` + gid0 + `,` + gid3 + `]`), "",
		},
		{
			"a GID that a whole table lacks", port(`"gids":[` + gid0 + `]`), port(`"gids":[` + gid0 + `,` + gid3 + `]`),
			port(`"gids":[` + gid0 + `],"gids_partial":true`), "devices[a].ports[1].gids[3] is both listed and not listed; taken as unknown",
		},
		{
			"two keys in one slot", port(`"pkeys":[{"index":0,"pkey":"0xffff"}]`), port(`"pkeys":[{"index":0,"pkey":"0x7fff"}]`),
			port(`"pkeys":[],"pkeys_partial":true`), `devices[a].ports[1].pkeys[0].pkey is both "0x7fff" and "0xffff"; taken as unknown`,
		},
		{
			"a device that one view lacks", `"devices":[{"name":"b"},{"name":"a"}]`, `"devices":[{"name":"a"}]`,
			`"devices":[{"name":"b"},{"name":"a"}]`, "devices[b] is both listed and not listed; taken as listed",
		},
		{
			"a device and no devices", `"devices":[{"name":"a"}]`, `"devices":[]`,
			`"devices":[],"devices_partial":true`, "devices[a] is both listed and not listed; taken as unknown",
		},
		{
			"verbs' order beats a sorted one", `"devices":[{"name":"a"},{"name":"b"}]`, `"devices":[{"name":"b"},{"name":"a"}]`,
			`"devices":[{"name":"b"},{"name":"a"}]`, "",
		},
		{
			"the main table and all tables", `"ipv4":{"routes":[` + main + `],"coverage":"main"}`, `"ipv4":{"routes":[` + other + `,` + main + `]}`,
			`"ipv4":{"routes":[` + other + `,` + main + `],"coverage":"all"}`, "",
		},
		{
			"a disputed route", `"ipv4":{"routes":[],"coverage":"main"}`, `"ipv4":{"routes":[` + other + `,` + main + `]}`,
			`"ipv4":{"routes":[` + other + `],"coverage":"some"}`, "ipv4.routes is both with " + main + " and without it; taken as unknown",
		},
		{
			"a list that cannot be partial", `"netdevs":[{"name":"e","ipv4":["10.0.0.1/8"]}]`, `"netdevs":[{"name":"e","ipv4":[]}]`,
			`"netdevs":[{"name":"e"}]`, `netdevs[e].ipv4 is both with "10.0.0.1/8" and without it; taken as unknown`,
		},
		{
			"maps", `"sysctls":{"a":"1","b":""}`, `"sysctls":{"a":"2","c":"3"}`,
			`"sysctls":{"b":"","c":"3"}`, `sysctls[a] is both "1" and "2"; taken as unknown`,
		},
		{
			"neighbours come and go", `"neighbours":[]`, `"neighbours":[{"ip":"10.0.0.2","dev":"e"}]`,
			`"neighbours":[{"ip":"10.0.0.2","dev":"e"}]`, "",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			merged, conflicts := Merge(decode(t, c.a), nil, decode(t, c.b))
			assert.Equal(t, encode(t, decode(t, c.want)), encode(t, merged))
			said := ""
			for _, conflict := range conflicts {
				said += conflict.String()
			}
			assert.Equal(t, c.conflict, said)
		})
	}
}

func TestMergeDoesNotDependOnOrder(t *testing.T) {
	hosts := views(t)
	proptest.Check(t, func(t *rapid.T) {
		views := rapid.SliceOfN(hosts, 2, 3).Draw(t, "views")
		first := encode(t, views[0])
		merged, conflicts := Merge(views...)
		again, sameConflicts := Merge(rapid.Permutation(views).Draw(t, "order")...)
		require.Equal(t, merged, again)
		require.Equal(t, conflicts, sameConflicts)
		require.Equal(t, first, encode(t, views[0]), "Merge changed a view")

		alone, _ := Merge(views[0])
		twice, conflicts := Merge(views[0], views[0])
		require.Equal(t, views[0], alone)
		require.Empty(t, conflicts)
		require.Equal(t, views[0].Devices == nil, twice.Devices == nil)
	})
}
