package topology

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/reachwire/reachwire/fabric"
)

func emptyBlocks(file blockFile) (positions []int) {
	for i, line := range file.lines {
		if !strings.Contains(line, "Nodes=") {
			positions = append(positions, i+1)
		}
	}
	return positions
}

func TestNVL576(t *testing.T) {
	table, err := os.ReadFile("../../examples/topology/nvl576.csv")
	require.NoError(t, err)
	positional := blockText(t, build(t, Options{}, string(table)), 9, 144)
	file := readBlockFile(t, positional)
	assert.Len(t, file.lines, 32)
	assert.Len(t, file.position, 255)
	assert.Equal(t, []int{3, 13, 27}, emptyBlocks(file))
	assert.Equal(t, "BlockName=nvl-a_b03", file.lines[2])

	withoutSlots := strings.Replace(string(table), ",slot", ",notes", 1)
	out, err := build(t, Options{}, withoutSlots).SlurmBlock(BlockOptions{Sizes: []int{9, 144}, Slurm: slurmGaps})
	require.NoError(t, err)
	assert.Equal(t, []int{15, 16, 32}, emptyBlocks(readBlockFile(t, string(out.Text))))
	assert.Equal(t, []string{"blocks-not-stable sub-domain"}, headings(out.Findings))

	assert.Equal(t, positional, blockText(t, build(t, Options{SlotFromName: []string{"sub-domain"}}, withoutSlots)))
}

const threeRacks = "host,sub-domain,domain\na[1-2],r1,d1\nb[1-2],r2,d1\nc1,r1,d2\n"

func TestOnlyDomainsGiveOneBlockEach(t *testing.T) {
	topology := build(t, Options{}, "host,domain\na1,d10\nb[1-18],d2\n")
	const blocks = "BlockName=d2 Nodes=b[1-18]\nBlockName=d10 Nodes=a1\n"
	assert.Equal(t, blocks+"BlockSizes=18\n", blockText(t, topology))
	assert.Equal(t, blocks+"BlockSizes=18,36,72\n", blockText(t, topology, 18, 72, 36))
	assert.Equal(t, "BlockName=d1 Nodes=a[1-2],b[1-2]\nBlockName=d2 Nodes=c1\nBlockSizes=4\n", blockText(t, build(t, Options{Levels: []string{"Domain"}}, threeRacks)))

	out, err := topology.SlurmBlock(BlockOptions{Sizes: []int{16}, Spares: 2, Slurm: slurmGaps})
	require.NoError(t, err)
	assert.Equal(t, blocks+"BlockSizes=16\n", string(out.Text))
}

func TestALevelTakesTheSmallestSizeThatHoldsIt(t *testing.T) {
	topology := build(t, Options{}, threeRacks+"d1,r3,d1\n")
	file := readBlockFile(t, blockText(t, topology, 2, 4, 8, 16))
	assert.Equal(t, 4, file.position["c1"])
}

func TestBadBlocks(t *testing.T) {
	for want, test := range map[string]struct {
		text  string
		sizes []int
	}{
		"Slurm refuses 54":     {threeRacks, []int{18, 54}},
		"Slurm refuses 9":      {threeRacks, []int{144, 9}},
		"Slurm refuses 131072": {threeRacks, []int{2, 1 << 17}},
		"4 is given twice":     {threeRacks, []int{2, 4, 4}},
		"first must be from 1": {threeRacks, []int{0}},
		`in1:2: sub-domain "r1" has 2 hosts, which overflows`:    {threeRacks, []int{1, 4}},
		`in1:2: domain "d1" needs 3 positions`:                   {threeRacks + "d1,r3,d1\n", []int{2, 4}},
		`in1:3: sub-domain "r2" and "r1" (in1:2) both have slot`: {"host,sub-domain,domain,slot\na,r1,d,1\nb,r2,d,1\n", nil},
		`in1:3: sub-domain "r1" has slot 2 here, but slot 1`:     {"host,sub-domain,domain,slot\na,r1,d,1\nb,r1,d,2\n", nil},
		"more than the limit of 1048576":                         {"host,sub-domain,domain,slot,domain-slot\na,r,d,32768,32768\n", nil},
	} {
		topology, err := tryBuild(Options{}, test.text)
		if err == nil {
			_, err = topology.SlurmBlock(BlockOptions{Sizes: test.sizes})
		}
		assert.ErrorContains(t, err, want)
	}
}

func TestAHostWithoutARackDoesNotBreakAFullDomain(t *testing.T) {
	topology := build(t, Options{}, threeRacks+"x[1-3],,d1\n")
	assert.Equal(t, []string{"level-missing x[1-3]"}, headings(topology.Findings))
	assert.Equal(t, `BlockName=d1_b01 Nodes=a[1-2]
BlockName=d1_b02 Nodes=b[1-2]
BlockName=d2_b01 Nodes=c1
BlockName=d2_b02
BlockName=no-domain-d1-1_b01 Nodes=x[1-2]
BlockName=no-domain-d1-1_b02 Nodes=x3
BlockSizes=2,4
`, blockText(t, topology, 2, 4))
	assert.Contains(t, blockText(t, topology), "BlockName=d1_b03 Nodes=x[1-2]\nBlockName=d1_b04 Nodes=x3\n")
}

func TestWhatAnOlderSlurmGets(t *testing.T) {
	const oneShort = "host,domain\na[1-4],d1\nb[1-4],d2\nc[1-3],d3\n"
	for name, test := range map[string]struct {
		table    string
		options  BlockOptions
		file     string
		findings []string
	}{
		"a lower base keeps every host":     {oneShort, BlockOptions{}, "BlockName=d1 Nodes=a[1-4]\nBlockName=d2 Nodes=b[1-4]\nBlockName=d3 Nodes=c[1-3]\nBlockSizes=3\n", []string{"blocks-reduced BlockSizes=3"}},
		"a given base stays":                {oneShort, BlockOptions{Sizes: []int{4}}, "BlockName=d1 Nodes=a[1-4]\nBlockName=d2 Nodes=b[1-4]\nBlockSizes=4\n", []string{"host-left-out c[1-3]"}},
		"a lone host does not set the base": {"host,domain\na[1-4],d1\nb1,d2\n", BlockOptions{}, "BlockName=d1 Nodes=a[1-4]\nBlockSizes=4\n", []string{"host-left-out b1"}},
		"padding at the end goes":           {strings.Replace(threeRacks, "c1", "c[1-2]", 1), BlockOptions{Sizes: []int{2, 4}}, "BlockName=d1_b01 Nodes=a[1-2]\nBlockName=d1_b02 Nodes=b[1-2]\nBlockName=d2_b01 Nodes=c[1-2]\nBlockSizes=2,4\n", []string{"blocks-not-stable sub-domain"}},
		"a gap makes each domain a block":   {"host,sub-domain,domain\na[1-2],r1,d1\nb[1-2],r2,d1\nc[1-2],r3,d1\nd[1-2],r1,d2\ne[1-2],r2,d2\n", BlockOptions{}, "BlockName=d1 Nodes=a[1-2],b[1-2],c[1-2]\nBlockName=d2 Nodes=d[1-2],e[1-2]\nBlockSizes=4\n", []string{"blocks-reduced BlockSizes=4"}},
		"23.11 wants equal blocks":          {oneShort, BlockOptions{Slurm: 2311}, "BlockName=d1 Nodes=a[1-3]\nBlockName=d2 Nodes=b[1-3]\nBlockName=d3 Nodes=c[1-3]\nBlockLevels=0\n", []string{"blocks-reduced BlockSizes=3", "host-left-out a4,b4"}},
	} {
		out, err := build(t, Options{}, test.table).SlurmBlock(test.options)
		require.NoError(t, err)
		assert.Equal(t, test.file, string(out.Text), name)
		assert.Equal(t, test.findings, headings(out.Findings), name)
	}
}

func TestTreeObeysSlurmsRules(t *testing.T) {
	topology := build(t, Options{}, "host,tier-0,tier-1,domain\na,leaf 1,top,\nb,leaf#1,top,\nc,top-hosts,top,\nd,top,,\ne,,,d1\n")
	assert.Equal(t, []string{"no-fabric-position e", "no-domain a,b,c,d"}, headings(topology.Findings))
	assert.Regexp(t, `^SwitchName=top Switches=[\w,-]+
SwitchName=leaf-1-\w{12} Nodes=b
SwitchName=leaf-1-\w{12} Nodes=a
SwitchName=top-hosts Nodes=c
SwitchName=top-hosts-\w{12} Nodes=d
SwitchName=unplaced Nodes=e
$`, treeText(t, topology))
}

func TestSlurmYAML(t *testing.T) {
	topology := build(t, Options{}, "host,tier-0,tier-1,domain\n[1101-1102],1,true,d1\nb[1-4],2,true,d2\nc,2,true,\n")
	out, err := topology.SlurmYAML([]Partition{
		{Name: "small", Plugin: Tree, Hosts: []string{"11*,b1"}},
		{Name: "nvl", Plugin: Block, Hosts: []string{"b[1-5]"}, Blocks: BlockOptions{Sizes: []int{4, 8}}},
		{Name: "any", Plugin: Flat, Hosts: []string{"b1"}},
	})
	require.NoError(t, err)
	var parsed any
	require.NoError(t, yaml.Unmarshal(out.Text, &parsed))
	assert.Equal(t, []any{
		mapping{"topology": "small", "cluster_default": true, "tree": mapping{"switches": []any{
			mapping{"switch": "true", "children": "[1-2]"}, mapping{"switch": "1", "nodes": "[1101-1102]"}, mapping{"switch": "2", "nodes": "b1"},
		}}},
		mapping{"topology": "nvl", "cluster_default": false, "block": mapping{"block_sizes": []any{4, 8}, "blocks": []any{mapping{"block": "d2", "nodes": "b[1-4]"}}}},
		mapping{"topology": "any", "cluster_default": false, "flat": true},
	}, parsed)
	assert.Equal(t, 3, strings.Count(string(out.Text), "\n- topology: "), "the name must be the first key")
	assert.Subset(t, headings(out.Findings), []string{"host-absent b5", "host-left-out c"})

	_, err = topology.SlurmYAML([]Partition{{Name: "a", Plugin: Flat}, {Name: "a", Plugin: Flat}})
	assert.ErrorContains(t, err, "a name of its own")
}

func TestTrap5NothingToWriteIsACleanError(t *testing.T) {
	for name, topology := range map[string]*Topology{
		"nil":        nil,
		"empty":      {},
		"no domains": build(t, Options{}, "host,tier-0\na,leaf\n"),
		"empty IDs":  {Levels: []string{Domain}, Hosts: []Host{{Name: "a", Accelerator: map[string]string{Domain: ""}}}},
	} {
		_, err := topology.SlurmBlock(BlockOptions{})
		assert.Error(t, err, name)
		_, err = topology.SlurmYAML([]Partition{{Name: "p", Plugin: Block}})
		assert.Error(t, err, name)
	}
	_, err := build(t, Options{}, "host,tier-0,domain\na,leaf,d\nb,leaf,\n").SlurmYAML([]Partition{{Name: "p", Plugin: Block, Hosts: []string{"b"}}})
	assert.ErrorContains(t, err, "topology p: no host has an accelerator domain")
	_, err = build(t, Options{}, threeRacks).SlurmTree()
	assert.ErrorIs(t, err, errNoFabric)
}

func TestTrap6PathsOfDifferentDepthMerge(t *testing.T) {
	rows := []string{"a,leaf1,spine,core\n", "b,leaf2,core\n", "c,leaf3,spine\n"}
	for first := range rows {
		topology := build(t, Options{}, "host,tier-0,tier-1,tier-2\n"+strings.Join(rows[first:], "")+strings.Join(rows[:first], ""))
		assert.Equal(t, map[string]string{"leaf1 spine core": "a", "leaf2 core": "b", "leaf3 spine core": "c"}, paths(topology))
		assert.Contains(t, treeText(t, topology), "SwitchName=core Switches=leaf2,spine\n")
	}
}

func TestTrap8DomainsWithoutAnOuterLevelStay(t *testing.T) {
	topology := build(t, Options{}, "host,domain,room\na1,d1,east\nb1,d2,east\nc1,d3,\nd1,d4,\ne1,,east\n")
	assert.Equal(t, []string{"no-domain e1", "level-missing c1,d1", "column-is-level in1"}, headings(topology.Findings))
	readBlockFile(t, blockText(t, topology)).requireGrouping(t, 2, map[string]string{"a1": "east", "b1": "east", "c1": "own", "d1": "another"})
}

func TestTrap9MiddleBoundariesHold(t *testing.T) {
	table := "host,sub-domain,domain,room\n"
	domains, rooms := map[string]string{}, map[string]string{}
	for i := range 18 { // 2 rooms of 3 domains of 3 racks, so that every level needs padding
		host := fmt.Sprint("n", i)
		domains[host], rooms[host] = fmt.Sprint("d", i/3), fmt.Sprint("room", i/9)
		table += fmt.Sprintf("%s,r%d,%s,%s\n", host, i%3, domains[host], rooms[host])
	}
	file := readBlockFile(t, blockText(t, build(t, Options{}, table), 9, 36, 144))
	file.requireGrouping(t, 36, domains)
	file.requireGrouping(t, 144, rooms)
}

func TestTrap10RacksStayApartWithoutSizes(t *testing.T) {
	out, err := build(t, Options{}, threeRacks).SlurmBlock(BlockOptions{Slurm: slurmGaps})
	require.NoError(t, err)
	assert.Equal(t, "BlockName=d1_b01 Nodes=a[1-2]\nBlockName=d1_b02 Nodes=b[1-2]\nBlockName=d2_b01 Nodes=c1\nBlockName=d2_b02\nBlockSizes=2,4\n", string(out.Text))
	assert.Contains(t, messageOf(t, out.Findings, fabric.BlockSizesChosen), "2 for sub-domain, 4 for domain")
}
