package topology

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/kube"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
)

// A fakeServer keeps nodes and NFD objects. conformance/topology uses a real one.
type fakeServer struct {
	nodes   map[string]map[string]string
	objects map[string]map[string]nfdObject
	// refuse fails the writes to this name.
	refuse string
}

func newFakeServer(lines ...string) *fakeServer {
	s := &fakeServer{nodes: map[string]map[string]string{}, objects: map[string]map[string]nfdObject{"nodefeatures": {}, "nodefeaturegroups": {}}}
	for _, line := range lines {
		words := strings.Fields(line)
		s.nodes[words[0]] = map[string]string{}
		for _, word := range words[1:] {
			key, value, _ := strings.Cut(word, "=")
			s.nodes[words[0]][key] = value
		}
	}
	return s
}

func (s *fakeServer) List(_ context.Context, resource kube.Resource, _ string, each func(kube.Object) error) error {
	if resource == kube.Nodes {
		for name, labels := range s.nodes {
			_ = each(kube.Object{Metadata: kube.Metadata{Name: name, Labels: maps.Clone(labels)}})
		}
	}
	for name, object := range s.objects[resource.Plural] {
		text, _ := json.Marshal(object)
		if err := each(kube.Object{JSON: text, Metadata: kube.Metadata{Name: name, Labels: object.Metadata.Labels, Annotations: object.Metadata.Annotations}}); err != nil {
			return err
		}
	}
	return nil
}

func (s *fakeServer) Create(_ context.Context, resource kube.Resource, object any) error {
	s.objects[resource.Plural][object.(nfdObject).Metadata.Name] = object.(nfdObject)
	return nil
}

func (s *fakeServer) Delete(_ context.Context, resource kube.Resource, name string) error {
	delete(s.objects[resource.Plural], name)
	return nil
}

func (s *fakeServer) Patch(_ context.Context, resource kube.Resource, name string, _ kube.PatchType, patch any) error {
	if name == s.refuse {
		return &kube.Error{Reason: kube.Forbidden, Verb: "patch", Resource: resource}
	}
	if steps, ok := patch.([]mapping); ok {
		object := s.objects[resource.Plural][name]
		object.Metadata.Annotations, object.Spec = steps[2]["value"].(map[string]string), steps[3]["value"].(mapping)
		s.objects[resource.Plural][name] = object
		return nil
	}
	for key, value := range patch.(mapping)["metadata"].(mapping)["labels"].(mapping) {
		if delete(s.nodes[name], key); value != nil {
			s.nodes[name][key] = value.(string)
		}
	}
	return nil
}

// converge applies, and demands that a second apply finds nothing to do.
func (s *fakeServer) converge(t *testing.T, topology *Topology, options ApplyOptions) {
	t.Helper()
	_, err := topology.apply(t.Context(), s, options)
	require.NoError(t, err)
	again, err := topology.apply(t.Context(), s, options)
	require.NoError(t, err)
	require.Empty(t, again.Changes)
}

// groups returns "key=value" for each NodeFeatureGroup.
func (s *fakeServer) groups() (labels []string) {
	for _, group := range s.objects["nodefeaturegroups"] {
		labels = append(labels, group.Metadata.Annotations[keyAnnotation]+"="+group.Metadata.Annotations[valueAnnotation])
	}
	slices.Sort(labels)
	return labels
}

const (
	oneHost = "host,tier-0,tier-1,sub-domain,domain\na,leaf,spine,r1,d1\n"
	tier    = tierKeyPrefix
	level   = levelKeyPrefix
	old     = "network.topology.nvidia.com/"
)

func TestTrap1RetiredKeysGo(t *testing.T) {
	before := "a mine=kept " + old + "other=kept " + old + "leaf=x " + old + "tier-7= " + old + "datacenter=x xclr.topology.nvidia.com/domain=x " + tier + "2=x " + level + "room=x earlier=x"
	topology := build(t, Options{}, oneHost)
	s := newFakeServer(before, "gone "+tier+"0=x")
	s.converge(t, topology, ApplyOptions{Retire: []string{"earlier"}, Prune: true})
	assert.Equal(t, newFakeServer("a mine=kept "+old+"other=kept "+tier+"0=leaf "+tier+"1=spine "+level+"sub-domain=r1 "+level+"domain=d1", "gone").nodes, s.nodes)

	s = newFakeServer(before)
	s.converge(t, topology, ApplyOptions{Prune: true, Keys: Keys{[]string{old + "leaf", old + "spine", old + "core"}, []LevelKey{{Domain, old + "accelerator"}}}})
	assert.Equal(t, newFakeServer("a mine=kept earlier=x "+old+"other=kept "+old+"leaf=leaf "+old+"spine=spine "+old+"accelerator=d1").nodes, s.nodes)
}

func TestTrap2OneKeyConfigurationFeedsLabelsAndNFD(t *testing.T) {
	topology := build(t, Options{}, oneHost)
	keys := Keys{[]string{"example.org/leaf"}, []LevelKey{{Domain, "example.org/nvl"}}}
	assert.Equal(t, "example.org/leaf=leaf example.org/nvl=d1", labelsByNode(t, topology, keys)["a"])

	s := newFakeServer("a")
	s.converge(t, topology, ApplyOptions{NFD: true})
	s.converge(t, topology, ApplyOptions{NFD: true, Keys: keys, Prune: true})
	assert.Equal(t, []string{"example.org/leaf=leaf", "example.org/nvl=d1"}, s.groups())
	for _, feature := range s.objects["nodefeatures"] {
		assert.Equal(t, placement{"fabric-tier-0": "leaf", "accelerator-domain": "d1"}, elementsOf(feature.Spec))
	}
	out, err := topology.NFD(keys, "")
	require.NoError(t, err)
	assert.NotContains(t, string(out.Text), "topograph.run")
}

func TestTrap3OverriddenDomainsLeaveNoGroup(t *testing.T) {
	const table = "host,sub-domain,domain,room\na,r1,d1,east\nb,r2,d1,east\n"
	s := newFakeServer("a", "b")
	s.converge(t, build(t, Options{}, table), ApplyOptions{NFD: true})
	require.Contains(t, s.groups(), level+"domain=d1")
	s.converge(t, build(t, Options{DomainSource: cliqueKey}, table, nodeDump("a "+cliqueKey+"=u.1", "b "+cliqueKey+"=u.1")), ApplyOptions{NFD: true})
	assert.Equal(t, []string{level + "domain=u.1", level + "room=east"}, s.groups())
}

func TestTrap4TheCliqueLabelIsPreserved(t *testing.T) {
	const table = "host,sub-domain,domain\na,r1,d1\nb,r1,d1\n"
	nodes := []string{"a " + cliqueKey + "=u.1 rack=r1", "b"}
	for _, test := range []struct {
		source, output string
		want           []string
	}{
		{cliqueKey, "nvl", []string{"a " + cliqueKey + "=u.1 nvl=u.1", "b rack=r1 nvl=d1"}},
		{cliqueKey, cliqueKey, []string{"a " + cliqueKey + "=u.1", "b rack=r1"}},
		{"", cliqueKey, []string{"a " + cliqueKey + "=u.1 rack=r1", "b rack=r1 " + cliqueKey + "=d1"}},
	} {
		s := newFakeServer(nodes...)
		topology := build(t, Options{DomainSource: test.source}, table, nodeDump(nodes...))
		keys := Keys{Levels: []LevelKey{{SubDomain, "rack"}, {Domain, test.output}}}
		s.converge(t, topology, ApplyOptions{Keys: keys})
		assert.Equal(t, newFakeServer(test.want...).nodes, s.nodes)
		if test.source != "" {
			assert.NotContains(t, labelsByNode(t, topology, keys)["a"], cliqueKey)
		}
	}
}

func TestTrap11TheManualNamesTheKeysOfTheCode(t *testing.T) {
	page, err := os.ReadFile("../../docs/topology.md")
	require.NoError(t, err)
	manual := string(page)
	nodes, _, err := build(t, Options{}, oneHost).Labels(Keys{})
	require.NoError(t, err)
	for _, label := range nodes[0].Labels {
		row := regexp.MustCompile(`\d$`).ReplaceAllString(label.Key, "N") + "` | `" + regexp.MustCompile(`\d$`).ReplaceAllString(label.Element, "N") + "`"
		assert.Contains(t, manual, row)
	}
	known := slices.Concat(retiredKeys, slices.Concat(providerTiers...), []string{retiredTierPrefix + "N", cliqueKey, keyAnnotation, managedByLabel, featureSet})
	for _, key := range known {
		assert.Contains(t, manual, key)
	}
	for _, key := range regexp.MustCompile(`[a-z.]*(topograph\.run|nvidia\.com|k8s\.aws|oraclecloud\.com)/[\w.-]*\w`).FindAllString(manual, -1) {
		assert.True(t, slices.Contains(known, key) || isDefaultKey(strings.Replace(key, "tier-N", "tier-0", 1)), "the manual names %s", key)
	}
	assert.Contains(t, manual, "\n## Limits\n")
}

func TestApplyLeavesUnselectedNodesAndSourceLabelsAlone(t *testing.T) {
	const table = "host,tier-0\nA,leaf1\nB,leaf2\n"
	s := newFakeServer("a", "b")
	for _, nfd := range []bool{false, true} {
		s.converge(t, build(t, Options{}, table), ApplyOptions{NFD: nfd})
		outcome, err := build(t, Options{Hosts: []string{"^B"}}, table).apply(t.Context(), s, ApplyOptions{NFD: nfd, Prune: true})
		require.NoError(t, err)
		assert.Empty(t, outcome.Changes)
	}

	s = newFakeServer("a " + old + "leaf=l")
	s.converge(t, build(t, Options{Labels: Keys{Tiers: []string{old + "leaf"}}}, nodeDump("a "+old+"leaf=l")), ApplyOptions{})
	assert.Equal(t, map[string]string{old + "leaf": "l", tier + "0": "l"}, s.nodes["a"])
}

// placements returns each node's labels, or its NFD elements, as sorted values.
func (s *fakeServer) placements(nfd bool) map[string]string {
	stored := s.nodes
	if nfd {
		stored = map[string]placement{}
		for _, feature := range s.objects["nodefeatures"] {
			stored[feature.Metadata.Labels[nodeNameLabel]] = elementsOf(feature.Spec)
		}
	}
	values := map[string]string{}
	for node, place := range stored {
		if len(place) > 0 {
			values[node] = strings.Join(slices.Sorted(maps.Values(place)), " ")
		}
	}
	return values
}

func TestApplyChangesOnlyWhatTheSourcesDescribe(t *testing.T) {
	const whole = "host,tier-0,tier-1,sub-domain,domain\na,l1,s,r1,d1\nb,l2,s,r2,d1\n"
	for name, test := range map[string]struct {
		source       string
		a, b, pruned string
		left         []string
	}{
		"one host's switches":       {"host,tier-0,tier-1\na,l9,s\n", "d1 l9 r1 s", "d1 l2 r2 s", "l9 s", []string{"a", "b"}},
		"one rack, below the spine": {"host,tier-0\na,l1\n", "d1 l1 r1 s", "d1 l2 r2 s", "l1", []string{"a", "b"}},
		"a move to another tree":    {"host,tier-0\na,l9\n", "d1 l9 r1", "d1 l2 r2 s", "l9", []string{"a", "b"}},
		"a tier that is gone":       {"host,tier-0\na,l1\nb,l2\n", "d1 l1 r1", "d1 l2 r2", "l1", []string{"a,b"}},
		"domains without racks":     {"host,domain\na,d2\n", "d2 l1 r1 s", "d1 l2 r2 s", "d2", []string{"a", "b"}},
		"a host out of its rack":    {"host,sub-domain,domain\na,,d2\nb,r2,d1\n", "d2 l1 s", "d1 l2 r2 s", "d2", []string{"a,b"}},
	} {
		for _, nfd := range []bool{false, true} {
			s := newFakeServer("a", "b")
			s.converge(t, build(t, Options{}, whole), ApplyOptions{NFD: nfd})
			// The cluster as a source lists every node, but places none.
			part := build(t, Options{}, test.source, nodeDump("a", "b"))
			s.converge(t, part, ApplyOptions{NFD: nfd})
			assert.Equal(t, map[string]string{"a": test.a, "b": test.b}, s.placements(nfd), name)
			if values := strings.Fields(test.a + " " + test.b); nfd {
				slices.Sort(values)
				assert.Len(t, s.groups(), len(slices.Compact(values)), name)
			}

			outcome, err := part.apply(t.Context(), s, ApplyOptions{NFD: nfd})
			require.NoError(t, err)
			var left []string
			for _, f := range outcome.Findings {
				left = append(left, f.Subject)
			}
			assert.ElementsMatch(t, test.left, left, name)

			s.converge(t, part, ApplyOptions{NFD: nfd, Prune: true})
			assert.Equal(t, test.pruned, s.placements(nfd)["a"], name)
			assert.NotContains(t, s.placements(nfd)["b"], "l2 r2", name)
		}
	}
}

func TestKeysThatWeDidNotWriteStayUntilPruned(t *testing.T) {
	s := newFakeServer("a "+old+"leaf=x "+level+"room= earlier=x", "b earlier=x")
	outcome, err := build(t, Options{}, oneHost).apply(t.Context(), s, ApplyOptions{Retire: []string{"earlier"}})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"a": " d1 leaf r1 spine x", "b": "x"}, s.placements(false))
	assert.Equal(t, []string{"retired-label a", "stale-label a", "stale-label b"}, headings(outcome.Findings))
	assert.Contains(t, outcome.Findings[0].Message, old+"leaf")
}

func TestAGroupWithoutMembersStaysUntilPruned(t *testing.T) {
	s := newFakeServer("a")
	group := nodeFeatureGroup(Keys{}.tierLabel(0, "gone"), DefaultNFDNamespace)
	s.objects["nodefeaturegroups"][group.Metadata.Name] = group
	outcome, err := build(t, Options{}, oneHost).apply(t.Context(), s, ApplyOptions{NFD: true})
	require.NoError(t, err)
	assert.Contains(t, messageOf(t, outcome.Findings, fabric.StaleLabel), group.Metadata.Name)
	assert.Contains(t, s.groups(), tier+"0=gone")
	s.converge(t, build(t, Options{}, oneHost), ApplyOptions{NFD: true, Prune: true})
	assert.NotContains(t, s.groups(), tier+"0=gone")
}

// A heapProbe notes the live heap when the first bytes arrive, and takes no more.
type heapProbe struct{ live uint64 }

func (p *heapProbe) Write([]byte) (int, error) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	p.live = stats.HeapAlloc
	return 0, io.ErrShortWrite
}

func TestNFDObjectsAreWrittenOneAtATime(t *testing.T) {
	const hosts = 10_000
	topology := build(t, Options{}, "host,tier-0,tier-1,domain\nn[1-10000],leaf,spine,d\n")
	var before, writing heapProbe
	_, _ = before.Write(nil)
	_, err := topology.WriteNFD(&writing, Keys{}, "")
	require.ErrorContains(t, err, io.ErrShortWrite.Error())
	assert.Less(t, writing.live, before.live+600*hosts, "an object takes 3 KiB")
}

func TestAnEmptyResultWipesNothing(t *testing.T) {
	s := newFakeServer("other " + tier + "0=x")
	for _, topology := range []*Topology{nil, build(t, Options{}, oneHost)} {
		_, err := topology.apply(t.Context(), s, ApplyOptions{})
		assert.Error(t, err)
	}
	assert.Len(t, s.nodes["other"], 1)
}

func TestAnIncompleteApplySaysSo(t *testing.T) {
	topology := build(t, Options{}, "host,tier-0\nn[1-3],leaf\n")
	s := newFakeServer("n1", "n2", "n3")
	_, err := topology.apply(t.Context(), s, ApplyOptions{DryRun: true})
	require.NoError(t, err)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = topology.apply(cancelled, s, ApplyOptions{})
	assert.ErrorContains(t, err, "incomplete, with 0 of 3 changes made")

	s.refuse = "n2"
	outcome, err := topology.apply(t.Context(), s, ApplyOptions{})
	require.ErrorIs(t, err, ErrIncomplete)
	assert.ErrorContains(t, err, "with 2 of 3 changes made; the next run completes it\nupdate Node n2")
	assert.NotEmpty(t, outcome.Changes[1].Error)

	s.refuse = ""
	outcome, err = topology.apply(t.Context(), s, ApplyOptions{})
	require.NoError(t, err)
	assert.Len(t, outcome.Changes, 1)
}

func TestBadKeys(t *testing.T) {
	for want, keys := range map[string]Keys{
		"must be a DNS name":             {Tiers: []string{"Example.org/x"}},
		"must be 1 to 63":                {Tiers: []string{"a/b/c"}},
		"x is given twice":               {[]string{"x"}, []LevelKey{{Domain, "x"}}},
		"domain is given twice":          {Tiers: []string{level + "domain"}},
		"also the default key of a tier": {Levels: []LevelKey{{Domain, tier + "0"}}},
		"level domain has two":           {Levels: []LevelKey{{Domain, "x"}, {"Domain", "y"}}},
		"is for level rak":               {Levels: []LevelKey{{"rak", "x"}}},
	} {
		_, _, err := build(t, Options{}, oneHost).Labels(keys)
		assert.ErrorContains(t, err, want)
	}
}

func TestNamesThatKubernetesRefusesAreReported(t *testing.T) {
	long := strings.Repeat("n", 64)
	out, err := build(t, Options{}, "host,tier-0\n\"a,under_score,"+long+"\",leaf\n").NFD(Keys{}, "")
	require.NoError(t, err)
	assert.Equal(t, []string{"host-left-out under_score", "host-left-out " + long}, headings(out.Findings))
}

func TestLabelValuesAreValidAndDistinct(t *testing.T) {
	valid := regexp.MustCompile(`^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$`)
	ids := rapid.StringMatching(`(x{62})?[a. #é]{1,3}`)
	proptest.Check(t, func(t *rapid.T) {
		places := rapid.SliceOfNDistinct(rapid.SliceOfN(ids, 2, 2), 1, 20, func(p []string) string { return p[0] + "/" + p[1] }).Draw(t, "places")
		topology := &Topology{Levels: []string{SubDomain, Domain}}
		for i, p := range places {
			topology.Hosts = append(topology.Hosts, Host{Name: strings.Repeat("n", i+1), Accelerator: map[string]string{SubDomain: p[0], Domain: p[1]}})
		}
		nodes, _, err := topology.Labels(Keys{})
		require.NoError(t, err)
		racks := map[string]bool{}
		for i, node := range nodes {
			racks[node.Labels[0].Value] = true
			require.Regexp(t, valid, node.Labels[0].Value)
			require.Regexp(t, valid, node.Labels[1].Value)
			require.Equal(t, valid.MatchString(places[i][1]), node.Labels[1].Value == places[i][1])
		}
		require.Len(t, racks, len(places))
	})
}
