package host

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func decode(t testing.TB, members string) *Host {
	t.Helper()
	h, err := Decode([]byte(`{"reachwire":1,` + members + `}`))
	require.NoError(t, err)
	return h
}

func encode(t require.TestingT, h *Host) string {
	var text bytes.Buffer
	require.NoError(t, Encode(&text, h))
	return text.String()
}

func TestMergeJoinsViews(t *testing.T) {
	merged, conflicts := Merge(
		decode(t, `"devices":[{"name":"a","ports":[{"number":1,"lid":3,"state":"active","gids":[{"index":0,"gid":"fe80::1"}]}]}]`),
		decode(t, `"devices":[{"name":"a","ports":[{"number":1,"lid":4,"active_mtu":1024}]}],"ipv4":{"routes":[{"dst":"0.0.0.0/0"}]}`))
	require.Equal(t, `{"reachwire":1,"devices":[{"name":"a","ports":[{"number":1,"state":"active","active_mtu":1024,"gids":[{"index":0,"gid":"fe80::1"}]}]}],"ipv4":{"routes":[{"dst":"0.0.0.0/0"}]}}`+"\n", encode(t, merged))
	require.Equal(t, []Conflict{{Path: "devices[a].ports[1].lid", Values: []string{"3", "4"}}}, conflicts)
}
