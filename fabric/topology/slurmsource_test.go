package topology

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	cleanConf = `SwitchName=spine1 Switches=leaf[1-2]
SwitchName=leaf1 Nodes=n[1-2]
SwitchName=leaf2 Nodes=n[3-4]
`
	cleanSlurmYAML = `---
- topology: nvl
  block:
    block_sizes: [2, 4]
    blocks:
      - {block: east, nodes: "n[1-2]"}
      - block: gap
      - {block: west, nodes: "n[3-4]"}
- topology: ib
  cluster_default: true
  tree:
    switches:
      - switch: spine1
        children: leaf[1-2]
      - {switch: leaf1, nodes: "n[1-2]"}
      - {switch: leaf2, nodes: "n[3-4]"}
`
)

func TestEveryFormOfSlurmsTreeReadsTheSame(t *testing.T) {
	for name, text := range map[string]string{
		"YAML":                 cleanSlurmYAML,
		"Windows":              strings.ReplaceAll(cleanConf, "\n", "\r\n"),
		"pasted":               "$ cat topology.conf\n" + cleanConf,
		"by hand":              "# racks\nswitchname = leaf1  nodes=\"n[1-2]\" LinkSpeed=400 # east\n\nSWITCHNAME=leaf2 \\\n  Nodes=n3,\\\nn4\nSwitchName=spine1 Switches=leaf1,leaf2",
		"two spines":           cleanConf + "SwitchName=spine2 Switches=leaf[1-2]\n",
		"rails":                strings.Replace(cleanConf, "leaf[1-2]", "leaf[1-3]", 1) + "SwitchName=leaf3 Nodes=n[1-2]\n",
		"an unused switch":     strings.Replace(cleanConf, "leaf[1-2]", "leaf[1-3]", 1) + "SwitchName=leaf3\n",
		"both ends of a cable": strings.Replace(cleanConf, "n[1-2]", "n[1-2] Switches=spine1", 1),
	} {
		assert.Equal(t, cleanConf, treeText(t, build(t, Options{}, text)), name)
	}
}

func TestBadFilesOfSlurms(t *testing.T) {
	for want, text := range map[string]string{
		`in1:4: switch "leaf1" is defined twice`:             cleanConf + "SwitchName=leaf1 Nodes=n5\n",
		`in1:4: switch "top" has the child "spine9"`:         cleanConf + "SwitchName=top Switches=spine9\n",
		"in1:4: Include is not followed":                     cleanConf + "Include more.conf\n",
		"in1:1: RingName is not a key":                       "RingName=r Nodes=n1\n",
		"in1:4: the line has no SwitchName":                  cleanConf + "Nodes=n5\n",
		"in1:1: the switches above \"a\" form a cycle":       "SwitchName=a Nodes=n1 Switches=c\nSwitchName=b Switches=a\nSwitchName=c Switches=b\n",
		`in1:2: host n2 is in block "b" here, and in "a"`:    "BlockName=a Nodes=n[1-2]\nBlockName=b Nodes=n2\n",
		`in1:2: want up to 16 block sizes, each a number`:    "BlockName=a Nodes=n1\nBlockSizes=1,x\n",
		`in1:3: unknown field "leaves"`:                      "- topology: t\n  tree:\n    leaves: []\n",
		"in1:1: want topology: NAME, and one of tree, block": "- topology: t\n",
	} {
		_, err := tryBuild(Options{}, text)
		assert.ErrorContains(t, err, want)
	}
}

func TestTreesAndPartitionsReadBackTheSame(t *testing.T) {
	table, err := os.ReadFile("../../examples/topology/nvl576.csv")
	require.NoError(t, err)
	const awkward = "host,tier-0,tier-1,domain\ngpu001,leaf 1,top,\nb,leaf#1,top,\nc,top-hosts,top,\nd,top,,\nz,zeta,top,\ngpu002,,,d1\n"
	for _, text := range []string{string(table), awkward} {
		topology := build(t, Options{}, text)
		tree := treeText(t, topology)
		assert.Equal(t, tree, treeText(t, build(t, Options{}, tree)))

		for _, partitions := range [][]Partition{topology.DefaultPartitions(BlockOptions{}), {
			{Name: "any", Plugin: Flat},
			{Name: "few", Plugin: Block, Hosts: []string{"gpu[001-018]"}, Blocks: BlockOptions{Sizes: []int{9, 18}}},
			{Name: "all", Plugin: Block},
			{Name: "near", Plugin: Tree, Hosts: []string{"gpu[001-030]"}},
		}} {
			out, err := topology.SlurmYAML(partitions)
			require.NoError(t, err)
			read := build(t, Options{}, string(out.Text))
			again, err := read.SlurmYAML(read.DefaultPartitions(BlockOptions{}))
			require.NoError(t, err)
			assert.Equal(t, string(out.Text), string(again.Text))
		}
	}
}

func TestBlocksGiveLevels(t *testing.T) {
	ours := build(t, Options{}, blockText(t, build(t, Options{}, threeRacks)))
	assert.Equal(t, map[string]string{SubDomain: "d1_b02", Domain: "d1"}, ours.Hosts[2].Accelerator)

	theirs := build(t, Options{}, cleanSlurmYAML+"- {topology: loop, ring: {rings: []}}\n")
	assert.Equal(t, map[string]string{Domain: "west"}, theirs.Hosts[2].Accelerator)
	assert.Equal(t, []string{"host-left-out topology loop"}, headings(theirs.Findings))
	assert.Equal(t, "BlockName=east Nodes=n[1-2]\nBlockName=gap\nBlockName=west Nodes=n[3-4]\nBlockSizes=2,4\n", blockText(t, theirs))
}

func TestExpectKnowsABlockByItsHosts(t *testing.T) {
	plan, err := Read("plan", strings.NewReader("BlockName=east Nodes=n[1-3]\nBlockName=west Nodes=n[4-6]\n"))
	require.NoError(t, err)
	findings, err := build(t, Options{}, "host,domain\nn[1-2],u.1\nn[3-6],u.2\n").Expect(plan)
	require.NoError(t, err)
	require.Equal(t, []string{"host-misplaced n3"}, headings(findings))
	assert.Equal(t, `its domain is "u.2", but it is in block east with n1 of "u.1".`, findings[0].Message)
}
