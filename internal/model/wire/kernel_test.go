package wire_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/read/paste"
)

// twoRails returns a host whose rail0 and rail1 have those addresses, with more of the tools' output.
func twoRails(t *testing.T, name string, addresses [2]string, more string) *ports.Host {
	text := "kernel.hostname = " + name + "\n$ ip -d addr\n1: lo: <UP> mtu 65536 state UNKNOWN\n link/loopback 00:00:00:00:00:00 numtxqueues 1\n"
	adapters := "$ rdma link\n"
	rows := "$ show_gids\nDEV PORT INDEX GID IPv4 VER DEV\n"
	for i, address := range addresses {
		family, gid := "inet6", address[:len(address)-len("/64")]
		if address[0] != 'f' {
			family, gid = "inet", "::ffff:"+gid
		}
		text += fmt.Sprintf("%d: rail%d: <UP> mtu 9000 state UP\n link/ether 02:00:00:00:00:01 numtxqueues 1\n %s %s scope global\n", i+2, i, family, address)
		adapters += fmt.Sprintf("link mlx5_%d/1 state ACTIVE physical_state LINK_UP netdev rail%[1]d\n", i)
		rows += fmt.Sprintf("mlx5_%d 1 0 %s v2 rail%[1]d\n", i, gid)
	}
	result, err := paste.Parse([]byte(text + adapters + rows + "n_gids_found=2\n" + more + "$ \n"))
	require.NoError(t, err)
	require.Empty(t, result.Ignored)
	return ports.Read(name, result.Host)
}

func TestIPv6TakesTheBestRouteOfAnyInterface(t *testing.T) {
	const (
		routes = "$ ip -6 route show table all\n"
		own    = routes + "fd00:2::/32 via fd00:1:1::fe dev rail1 metric 101\n"
		better = own + "fd00:2::/32 via fd00:1::fe dev rail0 metric 100\n"
		dead   = own + "fd00:2::/32 via fd00:1::fe dev rail0 metric 100 linkdown\n"
		ignore = "net.ipv6.conf.rail0.ignore_routes_with_linkdown = "
		table  = "fd00:2::/32 via fd00:1:1::fe dev rail1 table 7\n"
	)
	b := twoRails(t, "b", [2]string{"fd00:2::1/64", "fd00:2:1::1/64"}, routes+"fd00:1::/32 via fd00:2:1::fe dev rail1\n")
	for name, c := range map[string]struct{ text, want string }{
		"lower metric":     {better, "unreachable route-not-used a"},
		"longer prefix":    {own + "fd00:2:1::/64 via fd00:1::fe dev rail0 metric 200\n", "unreachable route-not-used a"},
		"equal metric":     {routes + "fd00:2::/32 via fd00:1::fe dev rail0 metric 101\n" + own[len(routes):], "reachable"},
		"a source rule":    {better + table + "$ ip -6 rule\n0: from all lookup local\n9: from fd00:1:1::1 lookup 7\n32766: from all lookup main\n", "reachable"},
		"one router":       {better + "$ ip neigh\nfd00:1::fe dev rail0 lladdr 02:00:00:00:00:fe STALE\nfd00:1:1::fe dev rail1 lladdr 02:00:00:00:00:fe STALE\n", "reachable"},
		"no link":          {dead + ignore + "0\n", "unreachable route-not-used a"},
		"no link, ignored": {dead + ignore + "1\n", "reachable"},
		"setting hidden":   {dead, "unknown missing-facts a"},
	} {
		a := twoRails(t, "a", [2]string{"fd00:1::1/64", "fd00:1:1::1/64"}, c.text)
		assert.Equal(t, c.want, describe(wire.Between(endOn(a, 1, 0), endOn(b, 1, 0))), name)
	}
}

func TestIPv4Lookups(t *testing.T) {
	const (
		routes = "$ ip route show table all\n10.2.0.0/16 via 10.1.1.254 dev rail1 metric 101\n"
		dead   = routes + "10.2.1.0/24 via 10.1.0.254 dev rail0 linkdown\n"
		ignore = "net.ipv4.conf.rail0.ignore_routes_with_linkdown = 0\nnet.ipv4.conf.all.ignore_routes_with_linkdown = "
		forbid = "200: from all to 10.2.0.0/16 prohibit\n"
		rules  = "$ ip rule\n0: from all lookup local\n100: from all tos 0x10 lookup 7\n" + forbid + "32766: from all lookup main\n"
	)
	b := twoRails(t, "b", [2]string{"10.2.0.1/24", "10.2.1.1/24"}, "$ ip route show table all\n10.1.0.0/16 via 10.2.1.254 dev rail1\n")
	for name, c := range map[string]struct{ text, rdma, socket string }{
		"no link":           {dead + ignore + "0\n", "reachable", "unreachable port-down a"},
		"no link, ignored":  {dead + ignore + "1\n", "reachable", "reachable"},
		"setting hidden":    {dead, "reachable", "unknown missing-facts a"},
		"an idle rule":      {routes + rules, "unreachable route-not-used a", "unreachable route-not-used a"},
		"a rule that may":   {routes + "default dev rail1 table 7\n" + rules, "unknown missing-facts a", "unknown missing-facts a"},
		"some of the rules": {routes + "$ ip rule | grep 10.2\n" + forbid, "unknown missing-facts a", "unknown missing-facts a"},
	} {
		near, far := endOn(twoRails(t, "a", [2]string{"10.1.0.1/24", "10.1.1.1/24"}, c.text), 1, 0), endOn(b, 1, 0)
		assert.Equal(t, c.rdma, describe(wire.Between(near, far)), name)
		assert.Equal(t, c.socket, describe(wire.Between(wire.OnNetdev(near.Host, "rail1", near.IP), wire.OnNetdev(b, "rail1", far.IP))), name)
	}
}

func TestTwoAdaptersOfOneHost(t *testing.T) {
	const routes = "$ ip route\n10.1.0.0/24 dev rail0 scope link src 10.1.0.1\n10.1.0.0/24 dev rail1 scope link src 10.1.0.2\n"
	accept := func(all, rail0 int) string {
		return fmt.Sprintf("net.ipv4.conf.all.accept_local = %d\nnet.ipv4.conf.rail0.accept_local = %d\nnet.ipv4.conf.rail1.accept_local = 0\n", all, rail0)
	}
	for text, want := range map[string]string{
		"":           "unknown missing-facts",
		accept(0, 0): "unreachable same-subnet-multi-nic a",
		accept(0, 1): "reachable same-subnet-multi-nic a",
		accept(1, 0): "reachable",
		accept(1, 0) + "net.ipv4.conf.all.rp_filter = 1\n": "unreachable same-subnet-multi-nic a",
		accept(1, 0) + "net.ipv4.conf.all.rp_filter = 2\n": "reachable",
	} {
		h := twoRails(t, "a", [2]string{"10.1.0.1/24", "10.1.0.2/24"}, routes+text)
		assert.Equal(t, want, describe(wire.Between(endOn(h, 0, 0), endOn(h, 1, 0))), text)
		assert.Equal(t, "reachable", describe(wire.Between(endOn(h, 0, 0), endOn(h, 0, 0))), text)
	}
}
