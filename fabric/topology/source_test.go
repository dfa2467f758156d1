package topology

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/testkit/scangen"
)

const (
	cleanTable = "host,tier-0,tier-1,sub-domain,domain,slot\n\"n[1,2]\",leaf1,core,r1,d1,1\nn3,core,,r4,d1,4\n"
	cleanYAML  = `levels: [sub-domain, domain]
groups:
  - hosts: n[1-2]
    fabric: [leaf1, core]
    accelerator: &first {sub-domain: r1, domain: d1}
    slot: 1
  - hosts: [n3]
    fabric: core
    accelerator: {<<: *first, sub-domain: r4}
    slot: 4
`
	cleanModel = `switches:
  core:
    labels: {topology.kubernetes.io/zone: z}
    annotations: {accelerator.topology.test/domain: d1}
    switches: [leaf1, unused]
blocks:
- switch: leaf1
  nodes: ["n[1-2]"]
  annotations: {accelerator.topology.test/sub-domain: r1}
- switch: core
  nodes: [n3]
  annotations: {accelerator.topology.test/sub-domain: r4}
`
)

func asJSON(t *testing.T, topology *Topology) string {
	text, err := json.Marshal(mapping{"levels": topology.Levels, "hosts": topology.Hosts, "findings": topology.Findings})
	require.NoError(t, err)
	return string(text)
}

func TestEveryFormOfAnInventoryReadsTheSame(t *testing.T) {
	want := asJSON(t, build(t, Options{}, cleanTable))
	assert.Contains(t, want, `{"name":"n3","fabric":["core"],"accelerator":{"domain":"d1","sub-domain":"r4"},"slots":{"sub-domain":4}}`)
	utf16, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(cleanTable)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"YAML":        cleanYAML,
		"fenced YAML": "```yaml\n" + cleanYAML + "```\n",
		"our JSON":    want,
		"UTF-16":      utf16,
		"capitalised": "host,tier-0,tier-1,sub-domain,domain,slot\nn[1-2],leaf1,Core,r1,d1,1E+00\nn3,core,,r4,D1,4\n",
		"old Mac":     strings.ReplaceAll(cleanTable, "\n", "\r"),
		"spreadsheet": "\ufeffsep=;\r\nHosts;;;;;;\r\n;;;;;;\r\nHost;Tier 0;TIER_1;Sub Domain;Domain;Slot;\r\n n[1,2] ;leaf1;core;r1;d1;1,0;\r\n;;;;;;\r\nn3;core;N/A;r4;d1;4.0;\r\n",
		"tabs":        "Slot\tDomain\tsubdomain\ttier1\ttier0\tNode\tNotes\n1\td1\tr1\tcore\tleaf1\tn[1-2]\tnew\n4\td1\tr4\t\tcore\tn3\n",
	} {
		assert.Equal(t, want, asJSON(t, build(t, Options{}, text)), name)
	}
	assert.Equal(t, want, asJSON(t, build(t, Options{SlotFromName: []string{SubDomain}}, cleanModel)))
}

func hostlistOf(ranges string) string {
	names, _ := hostlist.Expand(ranges)
	return strings.Join(names, ",")
}

func TestBadInventories(t *testing.T) {
	laughs := "groups:\n- {hosts: a, fabric: &wide [" + strings.Repeat("~,", 2000) + "]}\n" + strings.Repeat("- {hosts: a, fabric: *wide}\n", 100)
	for want, text := range map[string]string{
		"in1: the file is empty":                                      " \n",
		"in1: this is not ibnetdiscover's output":                     "hello\n",
		`in1:2: this is a "Pod", not a Node`:                          strings.Replace(nodeDump("n1"), "Node", "Pod", 1),
		"in1: it lists no hosts":                                      "host,domain\n",
		"in1: no host has a switch or an accelerator domain":          nodeDump("n1 a=b"),
		"in1:3: host n2 is listed twice, here and at in1:2":           "host,domain\nn[1-2],d\nn2,d\n",
		"in1:3: host n1 is listed twice":                              nodeDump("n1 nvidia.com/gpu.clique=a", "n1"),
		`in1:3: switch "l" has two parents: "t" here, and "s"`:        "host,tier-0,tier-1\na,l,s\nb,l,t\n",
		"the switches form a cycle":                                   "host,tier-0,tier-1\na,l,s\nb,s,l\n",
		`in1:2: the switches form a cycle: "l" is below "l"`:          "host,tier-0,tier-1\na,l,l\n",
		`in1:3: the switches form a cycle: "a" is above itself`:       "switches:\n  a: {switches: [b]}\n  b: {switches: [a]}\n",
		`in1:3: switch "c" has two parents`:                           "switches:\n  a: {switches: [c]}\n  b: {switches: [c]}\n",
		`in1:2: switch "x" is not under switches`:                     "blocks:\n- {switch: x, nodes: a}\n",
		`in1:3: unknown field "fabrik"`:                               "groups:\n- hosts: a\n  fabrik: [l]\n",
		`in1:3: "hosts" is given twice`:                               "groups:\n- hosts: a\n  hosts: b\n",
		"in1:2: level room is not among the levels":                   "groups:\n- {hosts: a, accelerator: {room: x}}\n",
		"in1:1: levels go innermost first":                            "levels: [domain, sub-domain]\n",
		`in1:2: 1101-1118 would be one host`:                          "groups:\n- hosts: [1101-1118]\n",
		"not valid YAML":                                              "groups:\n- {hosts: n[1-2]}\n",
		"more than 64 mappings are merged":                            "groups:\n- <<: [" + strings.Repeat("{},", 65) + "]\n",
		"at most 1250000 entries":                                     "groups: [" + strings.Repeat("a,", 1_250_000) + "]\n",
		"in1:2: the inventory has more than 250000 hosts":             "host,domain\nr[1-251]n[1-1000],d\n",
		"25001 hosts with 1500060 tiers and levels":                   "groups:\n- hosts: n[1-25001]\n  fabric: [" + hostlistOf("s[1-60]") + "]\n",
		`in1:2: hostlist "gpu01 to gpu04"`:                            "host,domain\ngpu01 to gpu04,d\n",
		"a second YAML document":                                      cleanYAML + "---\n" + cleanYAML,
		"aliases make the file more than 8 times as large":            laughs,
		`in1:2: slot "0" is not a whole number`:                       "host,domain,slot\na,d,0\n",
		"in1:2: there is a slot, but no accelerator ID":               "host,domain,slot\na,,1\n",
		`in1:2: column 3 has "x" but no heading`:                      "host,domain\na,d,x\n",
		`in1:2: hostlist "n[1": a '[' is not closed`:                  "host,domain\nn[1,2],d\n",
		"in1:2: extraneous or missing \" in quoted-field":             "host,domain\n\"a,d\nb,d\n",
		`in1:1: column "Tier 0" repeats`:                              "host,tier-0,Tier 0\n",
		`in1:1: column "Leaf" would be read as an accelerator level`:  "host,Leaf\n",
		"do not settle the order of the levels room, domain, sub-dom": "host,room,domain,sub-domain\na,x,d,r\n",
		"more than 1048576 names":                                     "host,domain\na[1-9999]b[1-9999],d\n",
		"in1:2: an ID is longer than 1024":                            "host,domain\na," + strings.Repeat("d", 1025),
		"in1:2: there are more than 64 fabric tiers":                  "groups:\n- {hosts: a, fabric: [" + strings.Repeat("s,", 65) + "]}\n",
		"in1:1: there are more than 16 levels":                        "host,a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q\n",
	} {
		_, err := tryBuild(Options{}, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestAStrayColumnIsNotSilentlyALevel(t *testing.T) {
	const table = "host,domain,owner\na,d1,red\nb,d1,blue\n"
	assert.Contains(t, messageOf(t, build(t, Options{}, table).Findings, fabric.ColumnIsLevel), `It splits "d1"`)
	chosen := build(t, Options{Levels: []string{Domain}}, table)
	assert.Empty(t, chosen.Findings)
	assert.Equal(t, "BlockName=d1 Nodes=a,b\nBlockSizes=2\n", blockText(t, chosen))
}

func TestAnOversizedFileIsRefusedUnread(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "sparse"))
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, file.Truncate(maxSourceBytes+1))
	_, err = Read("sparse", file)
	assert.ErrorContains(t, err, "sparse: the file is larger than 512 MiB")
}

func TestAnOversizedNameMapIsRefusedEarly(t *testing.T) {
	input := strings.NewReader(strings.Repeat("# remark\n", 4<<20))
	_, err := ReadNameMap("map", input)
	assert.ErrorContains(t, err, "map: a name map may have at most 32 MiB")
	assert.Positive(t, input.Len())
}

func TestTrap7EmptyNamesAndDomainsMakeNothing(t *testing.T) {
	for _, text := range []string{"host,domain\n,d1\n", "groups:\n- {hosts: '', accelerator: {domain: d1}}\n", "blocks:\n- nodes: ['']\n"} {
		_, err := tryBuild(Options{}, text)
		assert.ErrorContains(t, err, "in1:2: the host name is empty")
	}
	_, _, err := (&Topology{Hosts: []Host{{Fabric: []string{"leaf"}}}}).Labels(Keys{})
	assert.ErrorContains(t, err, "the host name is empty")

	for _, text := range []string{"host,domain\na,d1\nb,\n", nodeDump("a nvidia.com/gpu.clique=d1", "b nvidia.com/gpu.clique=")} {
		topology := build(t, Options{}, text)
		assert.Equal(t, map[string]string{"a": "accelerator.topograph.run/domain=d1", "b": ""}, labelsByNode(t, topology, Keys{}))
		assert.Equal(t, "BlockName=d1 Nodes=a\nBlockSizes=1\n", blockText(t, topology))
		assert.Equal(t, []string{"no-domain b"}, headings(topology.Findings))
	}
}

func TestNodeLabels(t *testing.T) {
	const aws = "topology.k8s.aws/network-node-layer-"
	topology := build(t, Options{}, nodeDump("a "+aws+"1=top "+aws+"2=mid "+aws+"3=near nvidia.com/gpu.clique=u.1"))
	assert.Equal(t, map[string]string{"near mid top": "a"}, paths(topology))
	assert.Equal(t, map[string]string{Domain: "u.1"}, topology.Hosts[0].Accelerator)

	const oke = "oci.oraclecloud.com/rdma."
	topology = build(t, Options{}, nodeDump("a "+oke+"hpc_island_id=top "+oke+"network_block_id=mid "+oke+"local_block_id=near", "b "+oke+"local_block_id=no-imds-data"))
	assert.Equal(t, map[string]string{"near mid top": "a", "": "b"}, paths(topology))
	_, unknown := tryBuild(Options{}, nodeDump("a os=x name=a rack=1", "b os=x name=b rack=1", "c os=x name=c rack=2"))
	assert.ErrorContains(t, unknown, "in groups:\n  rack (2 values)")

	options := Options{Labels: Keys{Tiers: []string{"sub", "block", "zone"}}}
	topology = build(t, options, nodeDump("a sub=1 block=1 zone=z", "b sub=1 block=2 zone=z", "c sub=2 block=2"))
	assert.Equal(t, map[string]string{"z.1.1 z.1 z": "a", "z.2.1 z.2 z": "b", "2.2 2": "c"}, paths(topology))

	_, err := tryBuild(options, nodeDump("a sub=1 block=1"))
	assert.ErrorContains(t, err, "no node has the label zone")

	ours := nodeDump("a fabric.topograph.run/tier-0=l fabric.topograph.run/tier-1=s accelerator.topograph.run/domain=d accelerator.topograph.run/sub-domain=r")
	assert.Equal(t, []string{SubDomain, Domain}, build(t, Options{}, ours).Levels)
	assert.Equal(t, map[string]string{"l s": "a"}, paths(build(t, Options{}, ours)))
	_, err = tryBuild(Options{IgnoreOwnLabels: true}, ours)
	assert.ErrorContains(t, err, "no host has a switch")
}

func TestSourcesCombine(t *testing.T) {
	f := &scangen.Fabric{}
	spine := f.Switch("spine")
	f.Host("GPU1", f.Switch("leaf1", spine))
	f.Host("gpu2", f.Switch("leaf2", spine))
	nodes := nodeDump("gpu1 nvidia.com/gpu.clique=u.1 fabric.topograph.run/tier-0=stale", "gpu2 nvidia.com/gpu.clique=u.1")
	topology := build(t, Options{}, nodes, f.Records(), "host,tier-0,tier-1\ngpu2,planned,x\ngpu3,leaf2,other\n")
	assert.Equal(t, map[string]string{"leaf1 spine": "GPU1", "leaf2 spine": "gpu[2-3]"}, paths(topology))
	assert.Equal(t, "BlockName=u.1 Nodes=GPU1,gpu2\nBlockSizes=2\n", blockText(t, topology))

	_, err := tryBuild(Options{}, "host,domain\na,d1\n", "host,domain\na,d2\n")
	assert.EqualError(t, err, `in2:2: host a: its domain is "d2" here, but "d1" in in1:2`)
}

func TestSelectedOutHostsAreNamed(t *testing.T) {
	topology := build(t, Options{Hosts: []string{"n[1-9]", "^n[5-9]", "^/2/"}}, cleanTable)
	assert.Equal(t, []string{"host-absent n4", "host-left-out n2"}, headings(topology.Findings))
	_, err := tryBuild(Options{Hosts: []string{"gpu*"}}, cleanTable)
	assert.ErrorContains(t, err, "--hosts selects no host")
}

// svgTexts fails unless the picture is XML of known elements, and returns its texts.
func svgTexts(t require.TestingT, topology *Topology) (texts []string) {
	out, err := topology.SVG()
	require.NoError(t, err)
	for decoder := xml.NewDecoder(bytes.NewReader(out.Text)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return texts
		}
		require.NoError(t, err)
		switch token := token.(type) {
		case xml.StartElement:
			require.Contains(t, []string{"svg", "title", "style", "g", "rect", "text"}, token.Name.Local)
		case xml.CharData:
			texts = append(texts, string(token))
		}
	}
}

func TestSVG(t *testing.T) {
	assert.Contains(t, svgTexts(t, build(t, Options{}, "host,tier-0\na,</text><script>&\x01\n")), "</text><script>&\ufffd")

	f := twoRacks()
	f.Find("leaf2-1").SetRate(1, "1xNDR")
	f.Find("leaf1-3").Unplug(2)
	f.Find("gpu00002 mlx5_1").MoveTo(f.Find("leaf2-1"))
	// A tooltip holds all that its card or box says.
	assert.Subset(t, svgTexts(t, build(t, Options{}, f.Records())), []string{
		"spine[1-2]: 2 switches · 8 hosts\n[2] uplink-missing: spine2\n[3] cable-narrow: spine1 port 6",
		"leaf1-[0-3]: 4 switches · 4 hosts\ngpu[00001-00004]\n[2] uplink-missing: leaf1-3\n[1] wrong-leaf: gpu00002",
		"leaf2-[0-3]: 4 switches · 4 hosts\ngpu[00005-00008]\n[1] wrong-leaf: gpu00002 mlx5_1 on leaf2-1 port 7\n[3] cable-narrow: leaf2-1 port 1",
		"[3] cable-narrow: leaf2-1 port 1", "port 1 to spine1 port 6: 1x NDR, not 4x NDR.",
	})

	table := "host,tier-0,tier-1,tier-2\n"
	for leaf := range 1000 {
		table += fmt.Sprintf("r%dn[1-2],leaf%[1]d,spine%d,core\n", leaf, leaf/20)
	}
	texts := svgTexts(t, build(t, Options{}, table))
	assert.Contains(t, texts, "20 groups from leaf0")
	assert.Less(t, len(texts), 1000)
}

func FuzzRead(f *testing.F) {
	small := scangen.Shape{Spines: 1, Groups: 2, Rails: 2, Hosts: 1}.Build()
	for _, seed := range []string{cleanTable, cleanYAML, cleanModel, small.Records(), small.PortLines(), small.LinkInfo(false), cleanConf, cleanSlurmYAML, small.LinkInfo(true), nodeDump("a nvidia.com/gpu.clique=u.1"), "0x10 \"a\"\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ReadNameMap("map", strings.NewReader(text))
		topology, err := tryBuild(Options{}, text)
		if err != nil || len(topology.Hosts) > 500 {
			return
		}
		if out, err := topology.SlurmTree(); err == nil {
			require.Regexp(t, `^(SwitchName=[\w.-]{1,64} (Nodes|Switches)=[\w.,\[\]-]+\n)+$`, string(out.Text))
		}
		if out, err := topology.SlurmBlock(BlockOptions{}); err == nil && len(out.Text) < 1<<14 {
			readBlockFile(t, string(out.Text)).requireFullBlocks(t)
		}
		_, _ = topology.NFD(Keys{}, "")
		svgTexts(t, topology)
	})
}
