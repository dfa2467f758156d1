package topology

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
	"github.com/reachwire/reachwire/internal/testkit/scangen"
)

func shortOfUplinks(t require.TestingT, options Options, f *scangen.Fabric) (switches []string) {
	for _, finding := range build(t, options, f.Records()).Findings {
		if finding.Code == fabric.UplinkMissing {
			switches = append(switches, finding.Subject)
		}
	}
	return switches
}

func TestExactlyTheSwitchesWithACutUplinkAreReported(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		shape := scangen.Shape{
			Pods: rapid.IntRange(2, 4).Draw(t, "pods"), Spines: rapid.IntRange(3, 4).Draw(t, "spines"), Cores: rapid.IntRange(4, 9).Draw(t, "cores"),
			Groups: rapid.IntRange(3, 4).Draw(t, "groups"), Rails: rapid.IntRange(1, 2).Draw(t, "rails"), Hosts: 2,
		}
		f := shape.Build()
		require.Empty(t, shortOfUplinks(t, Options{}, f))
		// A switch's first ports are its uplinks. The first group, and so the first pod's spines, stay whole.
		var cut []string
		for _, group := range rapid.SliceOfNDistinct(rapid.IntRange(2, shape.Groups), 0, 3, rapid.ID).Draw(t, "leaves") {
			cut = append(cut, fmt.Sprintf("leaf%d-0", group))
			f.Find(cut[len(cut)-1]).Unplug(rapid.IntRange(1, shape.Spines).Draw(t, "port"))
		}
		cut = append(cut, fmt.Sprint("spine", rapid.IntRange(shape.Spines+1, shape.Pods*shape.Spines).Draw(t, "spine")))
		f.Find(cut[len(cut)-1]).Unplug(1)
		require.ElementsMatch(t, cut, shortOfUplinks(t, Options{}, f))
	})
}

// A rack is leaves of one kind.
type rack struct {
	leaves, hosts int
	// uplinks holds the number of cables to each spine.
	uplinks []int
	rate    string
}

func twoTiers(racks ...rack) *scangen.Fabric {
	f := &scangen.Fabric{}
	var spines []*scangen.Node
	leaves := 0
	for _, r := range racks {
		for range r.leaves {
			leaves++
			leaf := f.Switch(fmt.Sprint("leaf", leaves))
			for i, cables := range r.uplinks {
				if i == len(spines) {
					spines = append(spines, f.Switch(fmt.Sprint("spine", i+1)))
				}
				for range cables {
					scangen.Cable(leaf, spines[i], r.rate)
				}
			}
			for host := range r.hosts {
				f.Host(fmt.Sprintf("r%dn%d", leaves, host), leaf)
			}
		}
	}
	return f
}

func TestAFabricThatIsUnevenByDesignIsQuiet(t *testing.T) {
	const hdr, ndr = "4xHDR", "4xNDR"
	usual := rack{6, 8, []int{2, 2, 2, 2}, hdr}
	for name, other := range map[string]rack{
		"one leaf with more uplinks":    {1, 8, []int{4, 4, 4, 4}, hdr},
		"one spare cable":               {1, 8, []int{3, 2, 2, 2}, hdr},
		"a half-filled leaf":            {1, 4, []int{1, 1, 1, 1}, hdr},
		"a service leaf":                {1, 2, []int{1, 1}, hdr},
		"an oversubscribed partition":   {3, 12, []int{1, 1, 1, 1}, hdr},
		"a partition on half of spines": {4, 8, []int{2, 2}, hdr},
		"fewer and faster uplinks":      {1, 8, []int{1, 1, 1, 1}, ndr},
		"a leaf without hosts":          {1, 0, []int{3, 2, 2, 1}, hdr},
	} {
		f := twoTiers(usual, other)
		assert.Empty(t, shortOfUplinks(t, Options{}, f), name)
		f.Find("leaf2").Unplug(1)
		assert.Equal(t, []string{"leaf2"}, shortOfUplinks(t, Options{}, f), name)
	}
}

func TestEachDesignIsItsOwnMeasure(t *testing.T) {
	f := twoTiers(rack{4, 8, []int{4, 4}, "4xHDR"}, rack{4, 8, []int{2, 2}, "4xHDR"})
	f.Find("leaf8").Unplug(1)
	assert.Contains(t, messageOf(t, build(t, Options{}, f.Records()).Findings, fabric.UplinkMissing), "3 of the usual 4 uplinks")
}

func TestMostLeavesMayBeShort(t *testing.T) {
	f := twoTiers(rack{8, 2, []int{4, 4}, "4xHDR"})
	var cut []string
	for leaf := range 6 {
		cut = append(cut, fmt.Sprint("leaf", leaf+1))
		f.Find(cut[leaf]).Unplug(leaf + 1)
	}
	assert.Equal(t, cut, shortOfUplinks(t, Options{}, f))
	assert.Equal(t, slices.Clip(cut[:1]), shortOfUplinks(t, Options{Hosts: []string{"r1n*"}}, f), "leaves without selected hosts are peers, but not reported")
}

func TestAllPeersMayBeShortWhereOthersShowTheDesign(t *testing.T) {
	f := scangen.Shape{Cores: 7, Pods: 4, Spines: 3, Groups: 2, Rails: 1, Hosts: 2}.Build()
	cut := []string{"spine1", "spine4", "spine7", "spine10"}
	for i, name := range cut {
		f.Find(name).Unplug(i%3 + 1)
	}
	assert.Equal(t, cut, shortOfUplinks(t, Options{}, f))
}

func TestALeafWhoseHostsAreOffIsNoCore(t *testing.T) {
	f := scangen.Shape{Cores: 4, Pods: 3, Spines: 2, Groups: 2, Rails: 1, Hosts: 2}.Build()
	f.Switch("dark", f.Find("spine1"), f.Find("spine2"))
	assert.Empty(t, shortOfUplinks(t, Options{}, f))
}
