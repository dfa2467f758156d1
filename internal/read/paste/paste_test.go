package paste_test

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"path/filepath"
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
		{"some rules", route + "$ ip rule | grep 100\n9: from 10.0.0.15 lookup 100\n", []string{"!rules", "coverage:some"}},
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
		{"GIDs snipped", port + "...\nGID[  3]: ::ffff:10.0.0.15, RoCE v2\n", []string{"gids_partial"}},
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
		"dshbak":  "--------\nn1\n--------\nCA 'mlx5_0'\nBase lid: 1\nLMC: 0\n--------\nn2\n--------\nCA 'mlx5_0'\nBase lid: 2\nLMC: 0\n",
	} {
		_, err := paste.Parse([]byte(text))
		assert.ErrorContains(t, err, "output of 2 hosts", name)
		results, err := paste.ParseMany([]byte(text))
		require.NoError(t, err, name)
		require.Len(t, results, 2, name)
		assert.Regexp(t, `hostname:(n|rank-)2,.*lid:2`, brief(t, results[1].Host), name)
	}
	assert.Len(t, parse(t, "0: "+route+"1: "+route).Host.IPv4.Routes, 1, "two ranks of one host")
}

func TestConflictsAndIgnoredLines(t *testing.T) {
	result := parse(t, "Before:\nCA 'mlx5_0'\nState: Down\nand after a restart\nCA 'mlx5_0'\nState: Active\n")
	assert.Equal(t, []paste.Conflict{{Line: 6, Fact: "mlx5_0:1 state", Earlier: "down", Later: "active"}}, result.Conflicts)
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
		_, err = paste.ParseMany([]byte(text))
		assert.ErrorIs(t, err, paste.ErrStrayPKey, name)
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
	assert.Equal(t, []paste.Conflict{{Line: 7, Fact: "mlx5_0 accessible", Earlier: "true", Later: "false"}}, parse(t, port+noFiles).Conflicts)
}
