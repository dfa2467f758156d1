package paste_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/read/paste"
)

func parse(t *testing.T, text string) paste.Result {
	result, err := paste.Parse([]byte(text))
	require.NoError(t, err)
	return result
}

func parseMany(t *testing.T, text string) []paste.Part {
	parts, err := paste.ParseMany([]byte(text))
	require.NoError(t, err)
	return slices.Collect(parts)
}

// brief returns a snapshot without its quotation marks.
func brief(t *testing.T, value any) string {
	snapshot, err := json.Marshal(value)
	require.NoError(t, err)
	return strings.ReplaceAll(string(snapshot), `"`, "")
}

// A reading says which pieces a text's snapshot has, and, after a "!", which it lacks.
type reading struct {
	name, text string
	pieces     []string
}

func checkReadings(t *testing.T, readings []reading) {
	for _, r := range readings {
		t.Run(r.name, func(t *testing.T) {
			snapshot := brief(t, parse(t, r.text).Host)
			for _, piece := range r.pieces {
				if absent, ok := strings.CutPrefix(piece, "!"); ok {
					assert.NotContains(t, snapshot, absent)
				} else {
					assert.Contains(t, snapshot, piece)
				}
			}
		})
	}
}

func TestEveryTool(t *testing.T) {
	text := read(t, "testdata/tools.txt")
	assert.Empty(t, parse(t, text).Ignored)
	pieces := []string{
		"!partial", "srq:true,tag_matching:false", "rate_gbps:100,speed:EDR,width:4,active_mtu:4096",
		"{index:13,gid:::ffff:10.8.0.107,version:v2,netdev:storage}]",
		"lid:214,sm_lid:17,lmc:0,subnet_prefix:fec0:0000:0000:0002,netdev:ib0,gids:[{index:0,gid:fec0::2:b45e:7103:12:bb20}]",
		"pkeys:[{index:0,pkey:0x7fff},{index:1,pkey:0x800b}]", "mtu:2044,up:true,running:false",
		"parent:ens1f0,master:red,vlan:308,ipv4:[10.8.0.107/24],ipv6:[]", "vrf_table:100",
		"{dst:10.9.0.0/16,table:100,nexthops:[{dev:storage,gateway:10.8.0.1},{dev:storage,gateway:10.8.0.2,linkdown:true}]}",
		"{dst:10.50.0.0/16,type:blackhole},{dst:10.60.0.0/16,dev:ens1f0,gateway:fe80::1}",
		"ipv6:{routes:[{dst:::/0,dev:ens1f0,metric:1024}]", "coverage:all", "{priority:1000,l3mdev:true}",
		"{priority:2000,not:true,from:10.8.0.0/24,oif:storage,other:fwmark 0x1,table:100}",
		"{ip:10.8.0.2,dev:storage,state:FAILED}", "net/ipv4/conf/eth0.5/rp_filter:2",
		"pci:{numa_node:1},proximity:{mlx5_1:PXB,mlx5_10:NODE}", "version:1.20.1,env:{UCX_TLS:rc,sm}",
		"{transport:rc_mlx5,device:mlx5_1:1}",
	}
	checkReadings(t, []reading{
		{"with commands", text, append(pieces, "hostname:tern07")},
		{"without commands", eachCommand("")(text), pieces},
	})
}

func TestCases(t *testing.T) {
	file := func(name string) string { return read(t, "../../../testdata/cases/"+name+".txt") }
	checkReadings(t, []reading{
		{"cut", file("devinfo-cut-before-gids/a"), []string{"state:active", "!gids", "!srq", "!partial"}},
		{"not verbose", file("devinfo-cut-before-gids/b"), []string{"active_mtu:1024", "!gids"}},
		{"gda", file("gda-across-rails/b"), []string{"{transport:rc_gda,device:cuda1-mlx5_1:1}", "proximity:{mlx5_0:SYS,mlx5_1:PIX}", "!partial"}},
		{"hex lids", file("healthy-ib-netdevs-down/b"), []string{"lid:305", "lid:298", "pkey:0xffff", "!pkeys_partial", "{name:ibp26s0,running:false}"}},
		{"pdsh", file("ib-port-initializing/a"), []string{"hostname:stint1", "state:init,phys_state:link_up", "lid:65535,sm_lid:0"}},
		{"snipped", file("pinned-gid-index-moved/b"), []string{"{index:4,gid:::ffff:10.52.0.14,version:v2}", "!gids_partial", "devices_partial", "coverage:some"}},
		{"pod", file("pod-without-gids/a"), []string{"guid:null", "gids:[]", "parent:if41", "coverage:main"}},
		{"v1 only", file("roce-v1-only-peer/b"), []string{"version:v1,netdev:ens4}]", "!v2", "!partial"}},
		{"ip -4", file("two-nics-one-subnet/b"), []string{"ipv4:[10.40.1.12/16]", "!ipv6", "coverage:all"}},
	})
	names, err := filepath.Glob("../../../testdata/cases/*/[ab].txt")
	require.NoError(t, err)
	for _, name := range names {
		result := parse(t, read(t, name))
		assert.LessOrEqual(t, len(result.Ignored), 1, name) // its title
		assert.Empty(t, result.Conflicts, name)
	}
}

// The files hold what iproute2, net-tools and BusyBox printed in one network namespace.
func TestFormsOfOneNamespaceAgree(t *testing.T) {
	text := parse(t, read(t, "testdata/ip.txt"))
	assert.Empty(t, text.Ignored)
	assert.Len(t, text.Host.IPv4.Rules, 6)
	assert.Equal(t, text.Host, parse(t, read(t, "testdata/ip.json")).Host)
	oneLine := parse(t, read(t, "testdata/ip.oneline.txt")).Host
	assert.Equal(t, text.Host.IPv4, oneLine.IPv4)
	assert.Equal(t, text.Host.Netdev("e0"), oneLine.Netdev("e0"))
	for _, name := range []string{"ifconfig.txt", "ifconfig-old.txt"} {
		result := parse(t, read(t, "testdata/"+name))
		assert.Empty(t, result.Ignored, name)
		for _, want := range text.Host.Netdevs {
			got := result.Host.Netdev(want.Name)
			assert.Equal(t, []any{want.MTU, want.Up, want.Running, want.Type, want.IPv4, want.IPv6},
				[]any{got.MTU, got.Up, got.Running, got.Type, got.IPv4, got.IPv6}, name)
		}
	}
	assert.Contains(t, parse(t, read(t, "testdata/ifconfig.txt")).Host.IPv4.Routes,
		host.Route{Dst: netip.MustParsePrefix("10.9.0.0/16"), Dev: "e0", Gateway: netip.MustParseAddr("10.0.0.2")})
}

const (
	route   = "10.0.0.0/24 dev eth0 proto kernel scope link src 10.0.0.15\n"
	eth0    = "2: eth0: <BROADCAST,UP,LOWER_UP> mtu 1500 qdisc mq state UP\n link/ether 02:00:00:00:00:01 brd ff:ff:ff:ff:ff:ff\n"
	inet    = " inet 10.0.0.15/24 scope global eth0\n"
	port    = "hca_id: mlx5_0\nport: 1\nstate: PORT_ACTIVE (4)\nlink_layer: Ethernet\nphys_state: LINK_UP (5)\n"
	gidHead = "DEV PORT INDEX GID IPv4 VER DEV\n"
	gidRow  = "mlx5_0 1 3 0000:0000:0000:0000:0000:ffff:0a00:000f 10.0.0.15 v2 eth0\n"
	pkeys   = "/sys/class/infiniband/mlx5_0/ports/1/pkeys/"
)

func TestWhatRoutesLeaveOut(t *testing.T) {
	checkReadings(t, []reading{
		{"no command", route, []string{"coverage:main", "!ipv6"}},
		{"abbreviated", "$ ip -4 r s t all\n" + route, []string{"coverage:all"}},
		{"one device", "$ ip r s dev eth1\n10.1.0.0/24 proto kernel scope link src 10.1.0.1\n", []string{"dev:eth1", "coverage:some"}},
		{"one table", "$ ip r s table 7\n" + route, []string{"table:7", "coverage:some"}},
		{"main and one table", "$ ip r\n" + route + "$ ip r s table 7\n" + route, []string{"table:7", "coverage:main"}},
		{"before and after", "$ ip r\n" + route + "$ ip r\ndefault dev eth1\n", []string{"routes:[{dst:0.0.0.0/0,dev:eth1}]"}},
		{"snipped", route + "[snip]\n", []string{"coverage:some"}},
		{"stump", route + "10.1.\n", []string{"coverage:some"}},
		{"prose", route + "2 nodes fail\n", []string{"coverage:main"}},
		{"cut keyword", route + "10.1.0.0/16 via 10.0.0.1 dev eth0 tab", []string{"coverage:some", "!10.1.0.0"}},
		{"cut device", route + "default via 10.0.0.1 dev et", []string{"coverage:some", "!0.0.0.0/0"}},
		{"cut source", eth0 + inet + route[:len(route)-2], []string{"coverage:some", "{dst:10.0.0.0/24,dev:eth0}"}},
		{"own subnet missing", eth0 + inet + "default via 10.9.0.1 dev eth1\n", []string{"coverage:some"}},
		{"no output", eth0 + "$ ip -6 route\n$ uptime\n", []string{"ipv6:{routes:[],coverage:main}"}},
		{"no match", eth0 + "$ ip route | grep ib\n$ uptime\n", []string{"!routes"}},
		{"no ip", eth0 + "$ ip route\nbash: ip: command not found\n$ uptime\n", []string{"!routes"}},
		{"lookup", eth0 + "$ ip route get 10.0.0.9\n10.0.0.9 dev eth0 src 10.0.0.15 uid 0\n cache\n", []string{"!routes"}},
		{"two commands", "$ ibstat; ip r | head -1\n" + route, []string{"coverage:some"}},
		{"commands first", "$ ip r | grep eth0\n$ ip a\n" + route, []string{"coverage:some"}},
		{"some rules", route + "$ ip rule | grep 100\n9: from 10.0.0.15 lookup 100\n", []string{"rules:[{priority:9,from:10.0.0.15/32,table:100}],rules_partial", "coverage:some"}},
		{"cut JSON", `[{"dst":"10.0.0.0/24","dev":"eth0"},{"dst":"10.1.0.0/16","dev":"et`, []string{"coverage:some", "!10.1.0.0"}},
		{"indented JSON", "n1: [ {\nn1:  \"dst\": \"default\",\nn1:  \"dev\": \"eth0\",\nn1:  \"flags\": [ ]\nn1: } ]\n", []string{"{dst:0.0.0.0/0,dev:eth0}"}},
	})
}

func TestWhatInterfacesLeaveOut(t *testing.T) {
	checkReadings(t, []reading{
		{"one", "$ ip a s eth0\n" + eth0 + inet, []string{"ipv6:[]", "netdevs_partial"}},
		{"link only", "$ ip link\n" + eth0, []string{"!ipv4"}},
		{"grep inet", "$ ip a | grep inet\n" + inet + " inet6 fe80::1/64 scope link\n", []string{"{name:eth0,ipv4:[10.0.0.15/24]}"}},
		{"heading snipped", eth0 + "...\n inet 10.1.0.1/24 scope global eth1\n", []string{"{name:eth1,ipv4:[10.1.0.1/24]}"}},
		{"cut length", eth0 + " inet 10.0.0.15/2", []string{"!ipv4"}},
		{"brief link", "net1@if7 UP 02:00:00:00:00:01 <BROADCAST,UP>\n", []string{"name:net1", "parent:if7"}},
		{"VLAN by name", "5: eth0.7@eth0: <UP> mtu 1500 state UP\n", []string{"kind:vlan", "vlan:7"}},
		{"IPoIB child", "5: ib0.8001@ib0: <UP> mtu 2044 state UP\n", []string{"!vlan"}},
	})
}

func TestWhatDevicesLeaveOut(t *testing.T) {
	checkReadings(t, []reading{
		{"none", "No IB devices found\n", []string{"devices:[]"}},
		{"hidden from verbs", "CA 'mlx5_0'\nPort 1:\nLink layer: Ethernet\nNo IB devices found\n", []string{"accessible:false"}},
		{"cut before GIDs", port, []string{"!gids", "devices_partial"}},
		{"no GIDs", port + "\n$ uptime\n", []string{"gids:[]", "!partial"}},
		{"untyped GID", port + "GID[  0]: fe80:0000:0000:0000:0000:00ff:fe00:0001\n", []string{"gids:[{index:0,gid:fe80::ff:fe00:1}]", "!partial"}},
		{"a snip may hide a heading", port + "...\nGID[  3]: ::ffff:10.0.0.15, RoCE v2\n", []string{"!gids", "devices_partial"}},
		{"GIDs snipped", "$ ibv_devinfo -v -d mlx5_0\n" + port + "...\nGID[  3]: ::ffff:10.0.0.15, RoCE v2\n", []string{"gids_partial"}},
		{"grep GID", "$ ibv_devinfo -v -d mlx5_2 | grep GID\nGID[  3]: ::ffff:10.0.0.15, RoCE v2\n", []string{"name:mlx5_2", "!gids_partial", "devices_partial"}},
		{"heading snipped", "CA 'mlx5_0'\nPort 1:\nState: Down\n...\nState: Active\nBase lid: 4\nLMC: 0\n", []string{"ports:[{number:1,state:down}]", "devices_partial"}},
		{"grep State", "$ ibstat | grep -E 'CA |State|lid'\nCA 'mlx5_0'\nState: Active\nBase lid: 21\n", []string{"state:active,lid:21", "devices_partial"}},
		{"second port cut", "hca_id: mlx4_0\nphys_port_cnt: 2\nport: 1\nlink_layer: IB\n", []string{"{number:2}"}},
		{"show_gids cut", gidHead + gidRow, []string{"gids_partial", "devices_partial"}},
		{"show_gids short", gidHead + gidRow + "n_gids_found=4\n", []string{"gids_partial"}},
		{"show_gids by type", "$ show_gids | grep v2\n" + gidRow, []string{"gids_partial", "netdev:eth0"}},
		{"show_gids by device", "$ show_gids | grep mlx5_0\n" + gidRow, []string{"!gids_partial", "devices_partial"}},
		{"verbose ibdev2netdev", "0000:18:00.0 mlx5_0 (MT4123 - X) ConnectX-6 fw 20.31.1014 port 1 (ACTIVE) ==> ib0 (Up)\n", []string{"address:0000:18:00.0", "state:active,netdev:ib0"}},
		{"rdma -j", `[{"ifindex":0,"ifname":"mlx5_0","port":1,"state":"DOWN","physical_state":"DISABLED","netdev":"eth0"}]`, []string{"state:down,phys_state:disabled,link_layer:ethernet,netdev:eth0"}},
		{"cat one key", "$ cat " + pkeys + "0\n0x800b\n", []string{"pkeys:[{index:0,pkey:0x800b}],pkeys_partial"}},
		{"cat two keys", "$ cat " + pkeys + "{1,0}\n0x7fff\n0x800b\n", []string{"{index:0,pkey:0x800b},{index:1,pkey:0x7fff}"}},
		{"loop", "$ for i in 0 1; do cat " + pkeys + "$i; done\n0x7fff\n0x800b\n", []string{"{index:1,pkey:0x800b}"}},
		{"cat all keys", "$ cat " + pkeys + "*\n0x7fff\n0x0000\n0x800b\n" + strings.Repeat("0x0000\n", 8), []string{"{index:10,pkey:0x800b}]", "!pkeys_partial"}},
		{"grep one key", "$ grep 800b " + pkeys + "*\n" + pkeys + "0:0x800b\n", []string{"pkeys_partial"}},
		{"after cd", "$ cd " + pkeys + "\n$ grep -v 0x0000 *\n1:0x800b\n", []string{"pkeys:[{index:1,pkey:0x800b}]}"}},
		{"grep Transport", "$ ucx_info -d | grep Transport\n# Transport: self\n# Transport: tcp\n", []string{"{transport:tcp,device:}", "!partial"}},
		{"grep mlx5", "$ ucx_info -d | grep mlx5\n# Transport: rc_mlx5\n# Device: mlx5_0:1\n# Device: mlx5_0:1\n", []string{"resources_partial"}},
		{"old version", "# UCT version=1.11.0 revision 1\n", []string{"version:1.11.0"}},
		{"ucx_info -c", "$ ucx_info -c\nUCX_LOG_BUFFER=1K\nUCX_TLS=all\nUCX_IB_GID_INDEX=3\nUCX_RC_MLX5_PKEY=0xb\nUCX_UD_MLX5_PKEY=0xb\n", []string{"env:{UCX_IB_GID_INDEX:3,UCX_IB_PKEY:0xb}"}},
	})
}

func TestSeveralHosts(t *testing.T) {
	for name, text := range map[string]string{
		"pdsh":    "$ pdsh -w n[1-2] ibstat\nn1: CA 'mlx5_0'\nn2: CA 'mlx5_0'\nn1: Base lid: 1\nn2: Base lid: 2\nn2: LMC: 0\nn1: LMC: 0\n",
		"mpirun":  "[1,1]<stdout>:CA 'mlx5_0'[1,2]<stdout>:CA 'mlx5_0'\n[1,1]<stdout>:Base lid: 1\n[1,2]<stdout>:Base lid: 2\n[1,1]<stdout>:LMC: 0\n[1,2]<stdout>:LMC: 0\n",
		"prompts": "me@n1:~$ ibstat\nCA 'mlx5_0'\nBase lid: 1\nLMC: 0\nme@n2:~$ ibstat\nCA 'mlx5_0'\nBase lid: 2\nLMC: 0\n",
		"ssh":     "me@n1:~$ ip r\n" + route + "me@n1:~$ ssh n2 ibstat\nCA 'mlx5_0'\nBase lid: 2\nLMC: 0\n",
		"dshbak":  "--------\nn1\n--------\nCA 'mlx5_0'\nBase lid: 1\nLMC: 0\n--------\nn2\n--------\nCA 'mlx5_0'\nBase lid: 2\nLMC: 0\n",
	} {
		_, err := paste.Parse([]byte(text))
		assert.ErrorContains(t, err, "output of 2 hosts", name)
		results := parseMany(t, text)
		require.Len(t, results, 2, name)
		assert.Regexp(t, `hostname:(n|rank-)2,.*lid:2`, brief(t, results[1].Host), name)
	}
	assert.Len(t, parse(t, "me@n1:~$ ibstat\nCA 'mlx5_0'\nroot@f51fec68bf55:~# ip r\n"+route).Conflicts, 1, "a node and its container")
	assert.Len(t, parse(t, "0: "+route+"1: "+route).Host.IPv4.Routes, 1, "two ranks of one host")
}

func TestConflictsAndIgnoredLines(t *testing.T) {
	result := parse(t, "Before:\nCA 'mlx5_0'\nState: Down\nand after a restart\nCA 'mlx5_0'\nState: Active\n")
	assert.Equal(t, []paste.Conflict{{EarlierLine: 3, Line: 6, Fact: "mlx5_0:1 state", Earlier: "down", Later: "active"}}, result.Conflicts)
	assert.Equal(t, []paste.Line{{Number: 1, Text: "Before:"}, {Number: 4, Text: "and after a restart"}}, result.Ignored)
}

func TestFileNamesAreCommands(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"ip_-j_-6_route_show_table_all", "[]", "{ipv6:{routes:[],coverage:all}}"},
		{"ip_-j_-6_route_show_table_all", `[{"dst":"default","dev":"lo"}]`, "{ipv6:{routes:[{dst:::/0,dev:lo}],coverage:all}}"},
		{"ip_route", "", "{ipv4:{routes:[],coverage:main}}"},
		{"ibv_devinfo_-d_mlx5_0.txt", "hca_id: mlx5_0\nport: 1\nlink_layer: IB\n", "devices_partial:true"},
	} {
		result, err := paste.ParseOutput(c.name, []byte(c.text))
		require.NoError(t, err, c.name)
		assert.Contains(t, brief(t, result.Host), c.want)
	}
}

func TestRefusals(t *testing.T) {
	for _, text := range []string{"", "[]", "It hangs.\n", "$ ip route\n$ ibstat\n", "\x00\x01\xff", "link DOWN\n10.0.0.1\n"} {
		_, err := paste.Parse([]byte(text))
		assert.ErrorIs(t, err, paste.ErrNotUnderstood, "%q", text)
	}
	_, err := paste.Parse(make([]byte, paste.MaxSize+1))
	assert.ErrorContains(t, err, "larger than 64 MiB")
	_, err = paste.Parse(bytes.Repeat([]byte("\n"), paste.MaxLines+1))
	assert.ErrorContains(t, err, "more than 2000000 lines")
}

func adapters(names ...string) (text string) {
	for _, name := range names {
		text += "CA '" + name + "'\nPort 1:\nState: Active\nLink layer: InfiniBand\n"
	}
	return "$ ibstat\n" + text
}

func TestGlobs(t *testing.T) {
	const cat = "$ cat /sys/class/infiniband/*/ports/*/"
	one, two := adapters("mlx5_0"), adapters("mlx5_0", "mlx5_1")
	some := strings.Replace(one, "ibstat", "ibstat mlx5_0", 1)
	first, second := "pkey:0x8012}],pkeys_partial:true}]},{name:mlx5_1", "pkey:0x8007}],pkeys_partial:true}]}]"
	checkReadings(t, []reading{
		{"one port", one + cat + "pkeys/0\n0x8012\n", []string{"pkeys:[{index:0,pkey:0x8012}],pkeys_partial"}},
		{"two ports", two + cat + "pkeys/0\n0x8012\n0x8007\n", []string{first, second}},
		{"ports come later", cat + "pkeys/0\n0x8012\n0x8007\n" + two, []string{first, second}},
		{"loop", two + "$ for d in /sys/class/infiniband/*; do cat $d/ports/1/pkeys/0; done\n0x8012\n0x8007\n", []string{first, second}},
		{"variable", one + "$ cat /sys/class/infiniband/$DEV/ports/1/pkeys/0\n0x8012\n", []string{"pkey:0x8012"}},
		{"more ports, all alike", some + cat + "pkeys/0\n0x8012\n0x8012\n", []string{"pkey:0x8012"}},
		{"one table", one + cat + "pkeys/* | grep -v 0x0000\n0x7fff\n0x8012\n", []string{"{index:1,pkey:0x8012}]", "!pkeys_partial"}},
		{"like tables", two + cat + "pkeys/*\n0x8012\n0x0000\n0x8012\n0x0000\n", []string{first}},
		{"stray default", two + cat + "pkeys/0 | head -1\n0xffff\n", []string{"!pkeys"}},
		{"stray, but shown again", one + cat + "pkeys/0\n0x8012\n0x8007\n$ cat " + pkeys + "0\n0x8012\n", []string{"pkey:0x8012"}},
		{"two attributes", two + cat + "{lid,sm_lid}\n0x5\n0x6\n0x1\n0x2\n", []string{"lid:5,sm_lid:1", "lid:6,sm_lid:2"}},
		{"interfaces", eth0 + "$ cat /sys/class/net/e*/speed\n25000\n", []string{"speed:25000"}},
		{"too few", two + cat + "lid\n0x5\n", []string{"!lid"}},
	})
	assert.Len(t, parse(t, two+cat+"lid\n0x5\n").Ignored, 1)
	for name, text := range map[string]string{
		"no ports":       cat + "pkeys/0\n0x8012\n",
		"more ports":     some + cat + "pkeys/0\n0xffff\n0x8012\n",
		"filtered":       two + cat + "pkeys/0 | grep -v ffff\n0x8012\n",
		"sorted":         two + cat + "pkeys/0 | sort\n0x8007\n0x8012\n",
		"unlike tables":  two + cat + "pkeys/* | grep -v 0x0000\n0x7fff\n0x8012\n",
		"locale's order": adapters("mlx5_1", "mlx5_10") + cat + "pkeys/0\n0x8012\n0x8007\n",
	} {
		_, err := paste.Parse([]byte(text))
		assert.ErrorIs(t, err, paste.ErrStrayPKey, name)
		assert.ErrorIs(t, parseMany(t, text)[0].Err, paste.ErrStrayPKey, name)
	}
	_, err := paste.Parse([]byte(cat + "lid\n0x5\n"))
	assert.ErrorIs(t, err, paste.ErrNotUnderstood)
}

func TestOtherNetworkNamespaces(t *testing.T) {
	const own, other = "$ ip route\n" + route, "\n10.1.0.0/24 via 10.0.0.254 dev eth0\n"
	for _, command := range []string{
		"$ ip netns exec foo ip route", "# ip netns exec foo ip route", "$ sudo ip -4 -n foo r", "ip -netns foo route",
		"$ ip net e foo sh -c 'ip route'", "$ nsenter -t 12 -n ip route", "$ ip netns exec foo bash\n$ ip route",
	} {
		for _, text := range []string{own + command + other, command + other + "$ exit\n" + own} {
			result := parse(t, text)
			assert.Equal(t, parse(t, own).Host, result.Host, text)
			assert.Equal(t, strings.TrimSpace(other), result.Ignored[len(result.Ignored)-1].Text, text)
		}
		assert.Contains(t, brief(t, parse(t, adapters("mlx5_0")+command+other).Host), "10.1.0.0/24", "the only view: "+command)
	}
	checkReadings(t, []reading{
		{"own interfaces", eth0 + "$ ip -n foo route" + other, []string{"!routes"}},
		{"two others", "$ ip -n foo route\n" + route + "$ ip -n bar route" + other, []string{"10.0.0.0/24", "!10.1.0.0"}},
		{"mount namespace", eth0 + "$ nsenter -t 12 -m ip route" + other, []string{"10.1.0.0/24"}},
		{"numeric", eth0 + "$ ip route | sort -n" + other, []string{"10.1.0.0/24"}},
	})
	_, err := paste.ParseOutput("ip_-n_foo_route", []byte(route))
	assert.ErrorIs(t, err, paste.ErrNotUnderstood)
}

func TestProofThatVerbsCannotWork(t *testing.T) {
	const (
		failed  = "Failed to open device\n"
		noFiles = "$ ls /dev/infiniband\nls: cannot access '/dev/infiniband': No such file or directory\n"
		build   = "$ ucx_info -v\n# Library version: 1.18.0\n# Configured with: --prefix=/usr "
	)
	two := adapters("mlx5_0", "mlx5_1")
	both := []string{"mlx5_0,accessible:false", "mlx5_1,accessible:false"}
	checkReadings(t, []reading{
		{"none opens", two + "$ ibv_devinfo\n" + failed + failed, both},
		{"no command", strings.TrimPrefix(two, "$ ibstat\n") + failed, both},
		{"one opens", two + "$ ibv_devinfo\n" + failed + "hca_id: mlx5_1\nport: 1\nlink_layer: IB\n", []string{both[0], "mlx5_1,accessible:true"}},
		{"one asked", two + "$ ibv_devinfo -d mlx5_1\n" + failed, []string{"mlx5_0,ports", both[1]}},
		{"names filtered out", two + "$ ibv_devinfo | grep state\n" + failed, []string{"!accessible"}},
		{"another program", two + "$ ./app\n" + failed, []string{"!accessible"}},
		{"no device files", noFiles + two, both},
		{"BusyBox", two + "ls: /dev/infiniband/: No such file or directory\n", both},
		{"one file", two + "ls: cannot access '/dev/infiniband/uverbs7': No such file or directory\n", []string{"!accessible"}},
		{"empty list", "$ ibv_devices\ndevice node GUID\n------ ------\n" + two, both},
		{"lost later", port + noFiles, []string{"accessible:false"}},
		{"mended later", noFiles + "$ ibv_devinfo\n" + port, []string{"accessible:true"}},
		{"no verbs", build + "--without-verbs --with-cuda=no\n", []string{"modules:[rocm,ze,gaudi,cma,knem,xpmem]"}},
		{"verbs after all", build + "--without-verbs --with-verbs=/usr --without-rdmacm\n", []string{"!modules"}},
		{"verbs listed", build + "--without-verbs\n# Transport: rc_verbs\n# Device: mlx5_0:1\n", []string{"!modules"}},
	})
	assert.Equal(t, []paste.Conflict{{EarlierLine: 1, Line: 7, Fact: "mlx5_0 accessible", Earlier: "true", Later: "false"}}, parse(t, port+noFiles).Conflicts)
}

func TestGPUServer(t *testing.T) {
	text := read(t, "testdata/gpu-server.txt")
	assert.Empty(t, parse(t, text).Ignored)
	const (
		acs    = "ACSCtl: SrcValid+ TransBlk- ReqRedir+ CmpltRedir+ UpstreamFwd+\n"
		fabric = "Fabric\nState : Completed\nCliqueId : 7\nClusterUUID : 7f3c1b52-9d0e-4a66-8c41-2b5e6d7a8f90\n"
	)
	checkReadings(t, []reading{
		{"all", text, []string{
			"!partial", "memlock:67108864", "iommu:passthrough", "efa_peer_memory:true", "cuda:{env:{CUDA_VISIBLE_DEVICES:0,1}}", "!ucx",
			"bridges:[{address:0000:17:01.0,first_bus:24,last_bus:27,redirects:true},{address:0000:19:00.0,first_bus:26,last_bus:26}]",
			"uuid:GPU-5f2a9c41-77d0-4b1e-a3c8-0e6b2d9f4a15,pci:{address:0008:01:00.0},nvlink_domain:7f3c1b52-9d0e-4a66-8c41-2b5e6d7a8f90.32766},{index:1",
			"nvlink_domain:null", "nccl:{version:2.27.7,env:{NCCL_IB_HCA:=mlx5_0:1,", "conf:{NCCL_IB_GID_INDEX:3,NCCL_SOCKET_IFNAME:bond0}",
		}},
		{"grep ACSCtl", "$ lspci -vvv | grep -i acsctl\n" + acs + acs, []string{"{bridges:[{redirects:true}]}"}},
		{"one bridge", "$ lspci -s 17:01.0 -vvv | grep ACSCtl\n" + acs, []string{"address:0000:17:01.0", "bridges_partial"}},
		{"grep Fabric", "$ nvidia-smi -q | grep -A3 Fabric\n" + fabric + "--\n" + fabric, []string{"8f90.7},{index:1", "gpus_partial"}},
		{"one GPU", "$ nvidia-smi -q -i 3\n" + fabric, []string{"gpus:[{index:3", "gpus_partial"}},
		{"a fabric of one board", "CliqueId : 0\nClusterUUID : 00000000-0000-0000-0000-000000000000\n", []string{"nvlink_domain:null"}},
		{"NVLinks", "GPU0 GPU1 CPU Affinity\nGPU0 X NV18 0-7\nGPU1 NV18 X 0-7\n", []string{"nvlinks:{1:18}", "nvlinks:{0:18}"}},
		{"no limit", "$ ulimit -l\nunlimited\n", []string{"memlock:null"}},
		{"hard limit", route + "$ ulimit -Hl\n64\n", []string{"!memlock"}},
		{"another limit", route + "$ ulimit -n\n1024\n", []string{"!memlock"}},
		{"limits file", "Max locked memory 65536 unlimited bytes\n", []string{"memlock:65536"}},
		{"IOMMU off", "root=/dev/sda1 ro intel_iommu=off\n", []string{"iommu:off"}},
		{"default mode alone", route + "[ 0.9] iommu: Default domain type: Translated\n", []string{"!iommu"}},
		{"IOMMU on", "[ 0.1] DMAR: IOMMU enabled\n[ 0.9] iommu: Default domain type: Translated\n", []string{"iommu:translated"}},
		{"bond", eth0 + " bond_slave state BACKUP mii_status DOWN link_failure_count 1\n", []string{"bond_link_up:false"}},
	})
}

func TestSettings(t *testing.T) {
	checkReadings(t, []reading{
		{"before a command", "$ UCX_TLS=rc NCCL_IB_TC=96 ./app UCX_X=1\n", []string{"ucx:{env:{UCX_TLS:rc}}", "NCCL_IB_TC:96"}},
		{"no prompt", "OMP_NUM_THREADS=1 UCX_TLS=rc ./app\n", []string{"env:{UCX_TLS:rc}"}},
		{"prose", route + "NCCL_IB_GID_INDEX=3 solved my issue.\n", []string{"!NCCL"}},
		{"a part of the dump", route + "$ ucx_info -c | grep RCACHE\nUCX_RCACHE_CHECK_PFN=0\n", []string{"!ucx"}},
		{"mpirun", "$ mpirun -np 2 \\\n -x UCX_TLS=rc \\\n -genv NCCL_IB_TC 96 ./app\n", []string{"UCX_TLS:rc", "NCCL_IB_TC:96"}},
		{"over the shell's", "$ UCX_TLS=rc ./app\n$ env | grep UCX\nUCX_TLS=tcp\nUCX_X=1\n", []string{"UCX_TLS:rc,UCX_X:1"}},
		{"two runs", "$ UCX_TLS=rc ./app\n$ UCX_X=1 ./app\n", []string{"env:{UCX_X:1}"}},
		{"unset", "$ export UCX_TLS=rc UCX_X=1\n$ unset UCX_TLS\n", []string{"env:{UCX_X:1}"}},
		{"another variable", route + "$ export UCX_TLS=$T\n", []string{"!UCX_TLS"}},
		{"searched for", route + "$ grep UCX_TLS=rc job.sh\n", []string{"!UCX_TLS"}},
		{"none", route + "$ env | grep -i nccl\n$ \n", []string{"nccl:{env:{}}", "!ucx"}},
		{"the user's file wins", "$ cat /etc/nccl.conf\nNCCL_A=1\nNCCL_B=1\n$ cat ~/.nccl.conf\n# mine\nNCCL_A=2\nexport NCCL_C=1\n", []string{"nccl:{conf:{NCCL_A:2,NCCL_B:1}}"}},
		{"NCCL's own line", "n1:7:7 [0] NCCL INFO NCCL version 2.21.5+cuda12.4\n", []string{"version:2.21.5"}},
	})
}

func TestWholeListsAreNeverJoined(t *testing.T) {
	const otherRow = "mlx5_0 1 5 0000:0000:0000:0000:0000:ffff:0a00:0010 10.0.0.16 v2 eth0\n"
	gids := func(row string) string { return "$ show_gids\n" + gidHead + row + "n_gids_found=1\n" }
	const lo = "$ ip link\n1: lo: <LOOPBACK,UP> mtu 65536 state UNKNOWN\n link/loopback 00:00:00:00:00:00 brd 00:00:00:00:00:00\n"
	for _, c := range []struct{ earlier, later, fact string }{
		{adapters("mlx5_0", "mlx5_1"), adapters("mlx5_bond_0"), "device mlx5_0"},
		{adapters("mlx5_0"), adapters("mlx5_0", "mlx5_1"), "device mlx5_1"},
		{gids(gidRow), gids(otherRow), "mlx5_0:1 GID 3"},
		{lo + eth0, lo, "interface eth0"},
		{"$ ip r s t all\n" + route + "default dev eth0 table 7\n", "$ ip r s t all\n" + route, "IPv4 route to 0.0.0.0/0"},
		{"$ ibdev2netdev\nmlx5_0 port 1 ==> ib0 (Up)\n", "$ ibdev2netdev\nmlx5_0 port 1 ==> ib1 (Up)\n", "mlx5_0:1 netdev"},
		{"Node 1:\nmlx5_0 port 1 ==> ib0 (Up)\n", "Node 2:\nmlx5_0 port 1 ==> ib0 (Down)\n", "ib0 running"},
	} {
		result, boundary := parse(t, c.earlier+c.later), strings.Count(c.earlier, "\n")
		assert.Equal(t, parse(t, c.later).Host, result.Host, c.fact)
		require.Len(t, result.Conflicts, 1, c.fact)
		conflict := result.Conflicts[0]
		assert.Equal(t, c.fact, conflict.Fact)
		assert.True(t, 0 < conflict.EarlierLine && conflict.EarlierLine <= boundary && boundary < conflict.Line, "%+v", conflict)
	}
	_, err := paste.Parse([]byte("CA 'mlx5_0'\nNode GUID: 0x02aa000300000001\nCA 'mlx5_0'\nNode GUID: 0x02aa000300000002\n"))
	assert.ErrorContains(t, err, "more than one host: mlx5_0 node GUID is 02aa:0003:0000:0001 on line 2 and 02aa:0003:0000:0002 on line 4")
}

func TestAStrayLineLowersItsList(t *testing.T) {
	checkReadings(t, []reading{
		{"inside", route + "10.1/16 by 10.0.0.1\ndefault dev eth0\n", []string{"coverage:some"}},
		{"ip gave up", route + "Dump terminated\n", []string{"coverage:some"}},
		{"a device failed", "$ ibv_devinfo\n" + port + "\nFailed to query device props\n", []string{"devices_partial"}},
		{"an unknown detail", "hca_id: mlx5_0\nPCIe4 x16 0x10\nport: 1\nport_lid: 7\nlink_layer: IB\n", []string{"lid:7", "devices_partial"}},
		{"mlx5's details", "$ ibv_devinfo -v\nhca_id: mlx5_0\nUnknown flags: 0xC8480000\ncompletion timestamp_mask: 0x7fffffffffffffff\nhca_core_clock: 156250kHZ\n" +
			"raw packet caps:\nC-VLAN stripping offload\nDelay drop\nsupported_qp:\nSUPPORT_RAW_PACKET\ncq moderation caps:\nmax_cq_period: 4095 us\n" +
			"port: 1\nport_lid: 7\nlink_layer: IB\n", []string{"lid:7", "!partial"}},
		{"prose inside", route + "and this one looks odd to me\ndefault dev eth0\n", []string{"coverage:main"}},
		{"head had room", "$ ip r | head -5\n" + route + "$ \n", []string{"coverage:main"}},
	})
}

func TestOldUCXInfo(t *testing.T) {
	const device = "#\n#   Device: %s\n#\n#      capabilities:\n#\n"
	text := "# Memory domain: ib/mlx4_0\n#   Transport: rc\n" + fmt.Sprintf(device+device, "mlx4_0:1", "mlx4_0:2") + "#   Transport: mm\n" + fmt.Sprintf(device, "sysv")
	assert.Equal(t, "[{transport:rc_verbs,device:mlx4_0:1},{transport:rc_verbs,device:mlx4_0:2},{transport:sysv,device:memory}]", brief(t, parse(t, text).Host.UCX.Resources))
}

func TestOneHostsRecordsAreBounded(t *testing.T) {
	var text strings.Builder
	for i := range paste.MaxRecords / 60 {
		fmt.Fprintf(&text, "CA 'a%d'\nNumber of ports: 15\n", i)
	}
	_, err := paste.Parse([]byte(text.String()))
	assert.ErrorContains(t, err, "more than the limit of 250000")
}

func TestEveryHostOfAFleetIsAccountedFor(t *testing.T) {
	describe := func(text string) (hosts []string) {
		assert.True(t, paste.HasSeveralHosts([]byte(text)), text)
		for _, part := range parseMany(t, text) {
			if part.Err != nil {
				hosts = append(hosts, part.Err.Error())
			} else {
				hosts = append(hosts, fmt.Sprint(part.Host.Name.Or(""), " ", len(part.Host.IPv4.Routes)))
			}
		}
		return hosts
	}
	assert.Equal(t, []string{"n1 1", "n2 printed only: ssh: connect to host n2 port 22: No route to host", "n3 printed only: bash: ip: command not found"},
		describe("n1: "+route+"n2: ssh: connect to host n2 port 22: No route to host\npdsh@login: n2: ssh exited with exit code 255\nn3: bash: ip: command not found\n"))
	const rule = "---------------\n"
	assert.Equal(t, []string{"n1 1", "n2 1", "n3 2"}, describe(rule+"n[1-2] (2)\n"+rule+route+rule+"n3\n"+rule+route+"default dev eth0\n"))
	assert.Equal(t, []string{"gpu01 1", "gpu02 1"}, describe("0: gpu01\n1: gpu02\n0: "+route+"1: "+route))
	assert.False(t, paste.HasSeveralHosts([]byte(read(t, "testdata/tools.txt"))))
}
