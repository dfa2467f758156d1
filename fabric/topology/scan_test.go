package topology

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
	"github.com/reachwire/reachwire/internal/testkit/scangen"
)

// twoRacks has gpu00001 to gpu00004 on leaf1-0 to leaf1-3, and four more on leaf2-*.
func twoRacks() *scangen.Fabric {
	return scangen.Shape{Spines: 2, Groups: 2, Rails: 4, Hosts: 4}.Build()
}

var twoRacksPaths = map[string]string{"leaf1-0 spine1": "gpu[00001-00004]", "leaf2-0 spine1": "gpu[00005-00008]"}

func TestEveryFormOfAScanReadsTheSame(t *testing.T) {
	records, ports, links := twoRacks().Records(), twoRacks().PortLines(), twoRacks().LinkInfo(false)
	noise := "[root@head ~]# ibnetdiscover -s\nDR path slid 0; dlid 0; 0,1 -> new Switch {0002c90200493108} portnum 0 lid 0-0 \"\"\n"
	for name, text := range map[string]string{
		"records":                       records,
		"ports":                         ports,
		"iblinkinfo":                    "# iblinkinfo\n" + links,
		"iblinkinfo --line":             twoRacks().LinkInfo(true),
		"iblinkinfo, Windows":           strings.ReplaceAll(links, "\n", "\r\n"),
		"iblinkinfo, old headers":       strings.ReplaceAll(links, "Switch: ", "Switch "),
		"iblinkinfo, no subnet manager": regexp.MustCompile(`\d+( +\d+\[)`).ReplaceAllString(links, "0$1"),
		"both tools":                    links + records + links,
		"spaces":                        strings.ReplaceAll(strings.ReplaceAll(records, "\t", "  "), "\n\n", "\n \n"),
		"no blank lines":                strings.TrimSpace(strings.ReplaceAll(records, "\n\n", "\n")),
		"full":                          strings.ReplaceAll(records, "NDR\n", "NDR s=1 w=2 v=4\n"),
		"grouped":                       "Chassis 1 (guid 0x8f1)\nHostname: x\n# Line Nodes\nNon-Chassis Nodes\n" + strings.ReplaceAll(records, "[2]", "[2][ext 14]"),
		"progress":                      noise + records,
		"progress, ports":               noise + ports,
		"Windows":                       "\ufeff" + strings.ReplaceAll(records, "\n", "\r\n"),
		"managed switches":              regexp.MustCompile(`"(leaf\S+|spine\d)"`).ReplaceAllString(records, `"MF0;$1:MQM9701/U1"`),
		"padded":                        regexp.MustCompile(`'(leaf\S+|spine\d)'`).ReplaceAllString(ports, `' $1 '`),
		"HCA-N":                         strings.ReplaceAll(records, "mlx5_", "HCA-"),
		"bare hosts":                    regexp.MustCompile(` mlx5_\d`).ReplaceAllString(records, ""),
		"unknown speed":                 strings.Replace(records, "4xNDR", "4x???", 5),
	} {
		topology := build(t, Options{}, text)
		assert.Equal(t, twoRacksPaths, paths(topology), name)
		assert.Empty(t, topology.Findings, name)
	}
}

func TestAScanReadsTheSameInPieces(t *testing.T) {
	f := scangen.Shape{Spines: 2, Groups: 8, Rails: 8, Hosts: 16}.Build()
	for _, scan := range []string{f.Records(), f.PortLines()} {
		source, err := Read("pipe", iotest.HalfReader(strings.NewReader(scan)))
		require.NoError(t, err)
		topology, err := Build([]*Source{source}, Options{})
		require.NoError(t, err)
		assert.Len(t, paths(topology), 8)
		assert.Equal(t, "gpu[00001-00016]", paths(topology)["leaf1-0 spine1"])

		for _, length := range []int{10, 1000, len(scan)} {
			_, err = Read("pipe", io.MultiReader(strings.NewReader(scan[:length]), iotest.ErrReader(io.ErrClosedPipe)))
			assert.ErrorIs(t, err, io.ErrClosedPipe)
		}
	}
}

func TestGroupsSurviveAnyOneCableAndAnyOrder(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		shape := scangen.Shape{
			Cores: 4, Pods: rapid.IntRange(1, 3).Draw(t, "pods"), Spines: 2, Groups: rapid.IntRange(2, 3).Draw(t, "groups"),
			Rails: rapid.IntRange(2, 3).Draw(t, "rails"), Hosts: rapid.IntRange(2, 3).Draw(t, "hosts"),
		}
		f := shape.Build()
		whole := build(t, Options{}, f.Records())
		require.Len(t, paths(whole), shape.Pods*shape.Groups)

		victim := rapid.SampledFrom(f.Nodes).Draw(t, "node")
		victim.Unplug(rapid.IntRange(1, victim.Ports()).Draw(t, "port"))
		damaged := build(t, Options{}, f.Records())
		require.Equal(t, meetings(whole), meetings(damaged))

		f.Nodes = rapid.Permutation(f.Nodes).Draw(t, "order")
		shuffled := build(t, Options{}, f.PortLines())
		require.Equal(t, treeText(t, damaged), treeText(t, shuffled))
		require.Equal(t, damaged.Findings, shuffled.Findings)
	})
}

// meetings returns, for every two hosts, the first tier that they share.
func meetings(topology *Topology) (tiers []int) {
	for _, a := range topology.Hosts {
		for _, b := range topology.Hosts {
			tier := 0
			for tier < min(len(a.Fabric), len(b.Fabric)) && a.Fabric[tier] != b.Fabric[tier] {
				tier++
			}
			tiers = append(tiers, tier)
		}
	}
	return tiers
}

func TestUnusedSwitchesAreNeverAboveTheSpines(t *testing.T) {
	scan := scangen.Shape{Cores: 2, Pods: 3, Spines: 2, Groups: 3, Rails: 1, Hosts: 2}.Build().Records()
	scan = strings.ReplaceAll(scan, "core", "top") // so that a leaf's name sorts first
	for hosts, want := range map[string]map[string]string{
		"gpu[00001-00002]": {"leaf1-0": "gpu[00001-00002]"},
		"gpu0000[1,3]":     {"leaf1-0 spine1": "gpu00001", "leaf2-0 spine1": "gpu00003"},
		"gpu0000[1,7]":     {"leaf1-0 spine1 top1": "gpu00001", "leaf4-0 spine3 top1": "gpu00007"},
	} {
		assert.Equal(t, want, paths(build(t, Options{Hosts: []string{hosts}}, scan)))
	}
}

func TestLeavesCabledToEachOtherGetOneParent(t *testing.T) {
	f := &scangen.Fabric{}
	a := f.Switch("a")
	b := f.Switch("b", a, a)
	f.Host("n1", a)
	f.Host("n2", b)
	// Switch a is also cabled to itself.
	scan := strings.Replace(f.Records(), "lmc 0\n", "lmc 0\n[8] \"S-0002c90300000010\"[9] # \"a\" lid 1 4xNDR\n[9] \"S-0002c90300000010\"[8] # \"a\" lid 1 4xNDR\n", 1)
	topology := build(t, Options{}, scan)
	assert.Equal(t, map[string]string{"a above-a": "n1", "b above-a": "n2"}, paths(topology))
	assert.Empty(t, topology.Findings)
}

func TestSubnets(t *testing.T) {
	subnet := func(number uint8, hosts ...string) string {
		f := &scangen.Fabric{Subnet: number}
		spine := f.Switch(fmt.Sprint("spine", number))
		for i, host := range hosts {
			f.Adapter(fmt.Sprintf("%s mlx5_%d", host, number), f.Switch(fmt.Sprintf("leaf%d-%d", number, i), spine))
		}
		f.Switch(fmt.Sprint("empty", number), spine)
		return f.Records()
	}
	apart := build(t, Options{}, subnet(1, "a", "b"), subnet(2, "c", "d"))
	assert.Equal(t, map[string]string{"leaf1-0 spine1": "a", "leaf1-1 spine1": "b", "leaf2-0 spine2": "c", "leaf2-1 spine2": "d"}, paths(apart))
	assert.Equal(t, []string{"separate-islands 2 islands"}, headings(apart.Findings))

	rails := build(t, Options{}, subnet(1, "a", "b"), subnet(2, "a", "b"))
	assert.Equal(t, map[string]string{"leaf1-0 spine1": "a", "leaf1-1 spine1": "b"}, paths(rails))

	_, err := tryBuild(Options{}, subnet(1, "a"), subnet(1, "a"))
	assert.ErrorContains(t, err, "is also in in1")
}

func TestWhatAScanReveals(t *testing.T) {
	for name, test := range map[string]struct {
		damage   func(f *scangen.Fabric)
		headings []string
		message  string
	}{
		"narrow trunk": {
			func(f *scangen.Fabric) { f.Find("leaf1-2").SetRate(2, "1xNDR") },
			[]string{"cable-narrow leaf1-2"}, "port 2 to spine2 port 3: 1x NDR, not 4x NDR",
		},
		"missing uplink": {
			func(f *scangen.Fabric) { f.Find("leaf1-2").Unplug(2) },
			[]string{"uplink-missing leaf1-2"}, "lost 50% of its bandwidth to the tier above: 400 of 800 Gb/s.\n  0 cables to spine2, not 1",
		},
		"slow host link": {
			func(f *scangen.Fabric) { f.Find("gpu00002 mlx5_1").SetRate(1, "4xFDR10") },
			[]string{"cable-slow leaf1-1"}, "port 4 to gpu00002 mlx5_1: 4x FDR10, not 4x NDR",
		},
		"missing rail": {
			func(f *scangen.Fabric) { f.Find("gpu00002 mlx5_3").Unplug(1); f.Find("gpu00003 mlx5_3").Unplug(1) },
			[]string{"rail-not-cabled gpu[00002-00003]"}, "no link to leaf1-3, where its peers have mlx5_3",
		},
		"dead leaf": {
			func(f *scangen.Fabric) {
				for port := range f.Find("leaf2-3").Ports() {
					f.Find("leaf2-3").Unplug(port + 1)
				}
			},
			[]string{"rail-not-cabled gpu[00005-00008]"}, "a leaf may be down",
		},
		"cable in the next rack": {
			func(f *scangen.Fabric) { f.Find("gpu00002 mlx5_1").MoveTo(f.Find("leaf2-1")) },
			[]string{"wrong-leaf gpu00002"}, "mlx5_1 is on leaf2-1 port 7",
		},
		"cable in a spine": {
			func(f *scangen.Fabric) { f.Find("gpu00002 mlx5_1").MoveTo(f.Find("spine2")) },
			[]string{"wrong-leaf gpu00002"}, "mlx5_1 is on spine2 port 9, not on leaf1-1",
		},
		"crossed rails": {
			func(f *scangen.Fabric) {
				f.Find("gpu00002 mlx5_0").MoveTo(f.Find("leaf1-1"))
				f.Find("gpu00002 mlx5_1").MoveTo(f.Find("leaf1-0"))
			},
			[]string{"wrong-leaf gpu00002"}, "mlx5_0 is on leaf1-1 port 7, not on leaf1-0",
		},
		"cloned name": {
			func(f *scangen.Fabric) { f.Adapter("gpu00001 mlx5_0", f.Find("leaf2-0")) },
			[]string{"adapter-named-twice gpu00001"}, "on leaf2-0 port 7",
		},
		"unnamed adapters and SHARP": {
			func(f *scangen.Fabric) {
				for _, description := range []string{"MT4129 ConnectX7   Mellanox Technologies", "localhost HCA-1", "ubuntu mlx5_0", " mlx5_0", "", "$(id) mlx5_0"} {
					f.Adapter(description, f.Find("leaf1-0"))
				}
				f.Adapter("Mellanox Technologies Aggregation Node", f.Find("spine1"))
			},
			[]string{"unnamed-adapter 6 ports"}, "on leaf1-0 port 7",
		},
	} {
		f := twoRacks()
		test.damage(f)
		for _, scan := range []string{f.Records(), f.PortLines(), f.LinkInfo(false), f.LinkInfo(true)} {
			topology := build(t, Options{}, scan)
			assert.Equal(t, twoRacksPaths, paths(topology), name)
			require.Equal(t, test.headings, headings(topology.Findings), name)
			assert.Contains(t, topology.Findings[0].Message, test.message, name)
		}
	}
}

func TestAHostWithOneCableInEachOfTwoGroupsJoinsThem(t *testing.T) {
	f := twoRacks()
	f.Host("login", f.Find("leaf1-0"), f.Find("leaf2-1"))
	topology := build(t, Options{}, f.Records())
	assert.Equal(t, map[string]string{"leaf1-0": "gpu[00001-00008],login"}, paths(topology))
	assert.Contains(t, headings(topology.Findings), "wrong-leaf login")
	assert.Equal(t, twoRacksPaths, paths(build(t, Options{Hosts: []string{"^login"}}, f.Records())))
}

func TestStorageRailsStayApart(t *testing.T) {
	f := twoRacks()
	storage := f.Switch("storage", f.Find("spine1"))
	for i := range 8 {
		f.Adapter(fmt.Sprintf("gpu%05d mlx5_9", i+1), storage)
	}
	f.Adapter("oss1 mlx5_9", storage)
	merged := build(t, Options{}, f.Records())
	require.Contains(t, headings(merged.Findings), "shared-leaf storage")
	assert.Contains(t, merged.Findings[0].Fix, "--adapters '^mlx5_9'")

	for _, selection := range []string{"^mlx5_9", "mlx5_[0-3]", "/_[0-3]$/", "mlx5_0:1,mlx5_[1-3]:1"} {
		topology := build(t, Options{Adapters: []string{selection}}, f.Records())
		assert.Equal(t, twoRacksPaths, paths(topology), selection)
		assert.Equal(t, []string{"host-left-out oss1"}, headings(topology.Findings), selection)
	}
}

func TestNamesFromAPatternOrAMap(t *testing.T) {
	f := &scangen.Fabric{}
	leaf := f.Switch("Quantum Mellanox Technologies")
	f.Adapter("rack 7: n1.example.org mlx5_0", leaf)
	f.Adapter("MT4129 ConnectX7   Mellanox Technologies", leaf)
	names, err := ReadNameMap("map", strings.NewReader("# ours\n0x0002c90300000010 \"top\"\n0x0002c90300000031 \"n2.example.org mlx5_0\"\n0x0002c90300000010 \"later\"\n"))
	require.NoError(t, err)
	options := Options{HostPattern: regexp.MustCompile(`(\w+)\.example`), Names: names}
	assert.Equal(t, map[string]string{"top": "n[1-2]"}, paths(build(t, options, f.Records())))
	assert.Equal(t, map[string]string{"top": "n[1-2]"}, paths(build(t, options, f.PortLines())))

	_, err = ReadNameMap("map", strings.NewReader("\nn2 0x31\n"))
	assert.ErrorContains(t, err, "map:2: want a GUID and a name")
}

func TestACutScanIsNeverTakenAsWhole(t *testing.T) {
	f := scangen.Shape{Spines: 1, Groups: 2, Rails: 1, Hosts: 2}.Build()
	records := strings.TrimSpace(f.Records())
	for length := range len(records) {
		_, err := tryBuild(Options{}, records[:length])
		require.ErrorContains(t, err, "in1:", "cut at %d", length)
	}
	ports := strings.TrimSpace(f.PortLines())
	for length := range len(ports) {
		// With only its last line gone, this form still has every cable from one end.
		if topology, err := tryBuild(Options{}, ports[:length]); err == nil {
			require.Len(t, topology.Hosts, 4, "cut at %d", length)
			require.Equal(t, []string{"scan-partial in1"}, headings(topology.Findings), "cut at %d", length)
		}
	}
}

func TestACutLinkListIsNeverTakenAsWhole(t *testing.T) {
	f := scangen.Shape{Spines: 1, Groups: 2, Rails: 1, Hosts: 2}.Build()
	f.Find("leaf2-0").Description = "MF0;leaf2:MQM9700/U1"
	for _, oneLine := range []bool{false, true} {
		links := f.LinkInfo(oneLine)
		for length := range strings.LastIndexByte(links, '"') {
			if topology, err := tryBuild(Options{}, links[:length]); err == nil {
				require.Contains(t, headings(topology.Findings), "scan-partial in1", "cut at %d", length)
			}
		}
	}
}

func TestALinkListOfSwitchesOnly(t *testing.T) {
	for _, oneLine := range []bool{false, true} {
		scan := regexp.MustCompile(`(?m)^(CA: .*\n.*|0x\w+ " *gpu.*)\n`).ReplaceAllString(twoRacks().LinkInfo(oneLine), "")
		topology := build(t, Options{}, scan)
		assert.Equal(t, twoRacksPaths, paths(topology))
		assert.Equal(t, []string{"scan-partial in1"}, headings(topology.Findings))
	}
}

func TestDoubtfulScansAreReadWithAWarning(t *testing.T) {
	topology := build(t, Options{}, "src/query_smp.c:195; umad (DR path slid 0; dlid 0; 0,1 Attr 0x11:0) bad status 110\n"+twoRacks().Records())
	assert.Contains(t, messageOf(t, topology.Findings, fabric.ScanPartial), "the first on line 1")

	var excerpt strings.Builder
	for line := range strings.Lines(twoRacks().PortLines()) {
		if strings.Contains(line, "gpu00001") {
			excerpt.WriteString(line)
		}
	}
	topology = build(t, Options{}, excerpt.String()+strings.SplitAfter(twoRacks().PortLines(), "\n")[0]+strings.SplitAfter(twoRacks().PortLines(), "\n")[1])
	assert.Contains(t, messageOf(t, topology.Findings, fabric.ScanPartial), "2 of 6 cables appear from one end only")
}

func TestBadScans(t *testing.T) {
	records := twoRacks().Records()
	crowded := &scangen.Fabric{}
	leaf := crowded.Switch("leaf")
	for i := range 129 {
		crowded.Adapter(fmt.Sprintf("node %d", i), leaf)
	}
	for want, text := range map[string]string{
		"in1: the scan shows no switch":     "Ca\t1 \"H-b8e92403009ca838\"\t\t# \"n1 HCA-1\"\n",
		"is listed twice, here and on line": records + records,
		"the start of the scan is missing":  "[1]" + strings.SplitN(records, "[1]", 2)[1],
		"the line is longer than 4096":      records + strings.Repeat("x", 5000),
		"in1:3: the line is longer":         "Switch 1 \"S-1\"\n\n" + strings.Repeat("x", 1<<17),
		"line is damaged":                   strings.Replace(records, "[1]", "[300]", 1),
		"more than 128 adapters are named":  crowded.Records(),
		"run iblinkinfo --line":             regexp.MustCompile(`\d+( +\d+\[)|leaf\d-\d`).ReplaceAllString(twoRacks().LinkInfo(false), "0$1"),
		"on leaf1-0 port 3":                 strings.ReplaceAll(records, "\"gpu0000", "\"localhost "),
	} {
		_, err := tryBuild(Options{}, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestSwitchDescriptionsStayText(t *testing.T) {
	f := &scangen.Fabric{}
	spine := f.Switch(`a "b" # c=d,[1] <script>`)
	for i, description := range []string{"twin", "twin", "x' - 'y", strings.Repeat("long", 20), "\x1b[31m"} {
		f.Host(fmt.Sprint("n", i), f.Switch(description, spine))
	}
	for _, scan := range []string{f.Records(), f.PortLines()} {
		assert.Equal(t, map[string]string{
			"S-0002c90300000020 a-b-c-d-1-script": "n0", "S-0002c90300000040 a-b-c-d-1-script": "n1", "x---y a-b-c-d-1-script": "n2",
			"S-0002c90300000080 a-b-c-d-1-script": "n3", "31m a-b-c-d-1-script": "n4",
		}, paths(build(t, Options{}, scan)))
	}
}

func TestExpect(t *testing.T) {
	f := twoRacks()
	f.Find("gpu00002 mlx5_1").MoveTo(f.Find("leaf2-1"))
	for rail := range 4 {
		f.Find(fmt.Sprint("gpu00003 mlx5_", rail)).MoveTo(f.Find(fmt.Sprint("leaf2-", rail)))
		f.Find(fmt.Sprint("gpu00007 mlx5_", rail)).Description = "localhost"
	}
	// Leaves are found by any switch of their group, or else by their hosts.
	for _, leaves := range [][2]string{{"leaf1-0", "leaf2-0"}, {"leaf1-2", "leaf2-3"}, {"left", "right"}} {
		plan, err := Read("plan", strings.NewReader(fmt.Sprintf("host,tier-0\ngpu0000[1-4],%s\ngpu0000[5-7],%s\n", leaves[0], leaves[1])))
		require.NoError(t, err)
		findings, err := build(t, Options{}, f.Records()).Expect(plan)
		require.NoError(t, err)
		require.Equal(t, []string{"host-misplaced gpu00002", "host-misplaced gpu00003", "host-absent gpu00007", "host-unexpected gpu00008", "unnamed-adapter 4 ports"}, headings(findings))
		assert.Contains(t, findings[0].Message, "mlx5_1 is on leaf2-1 port 7, but belongs with "+leaves[0])
		assert.Contains(t, findings[2].Message, "is on leaf2-0 port 5")

		findings, err = build(t, Options{Hosts: []string{"gpu0000[1,5]"}}, f.Records()).Expect(plan)
		require.NoError(t, err)
		assert.False(t, fabric.HasError(findings))
	}
}

func TestExpectComparesSpinesAndDomains(t *testing.T) {
	actual := build(t, Options{}, "host,tier-0,tier-1,domain\na,l1,s1,d1\nb,l2,s2,d2\n")
	plan, err := Read("plan", strings.NewReader("host,tier-0,tier-1,domain\na,l1,s1,d2\nb,l2,s1,d2\n"))
	require.NoError(t, err)
	findings, err := actual.Expect(plan)
	require.NoError(t, err)
	assert.Equal(t, `its domain is "d1", but should be "d2".`, findings[0].Message)
	assert.Contains(t, findings[1].Message, "does not lead through s1")
}
