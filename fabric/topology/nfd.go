package topology

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology/internal/ident"
	"github.com/reachwire/reachwire/internal/hostlist"
)

// DefaultNFDNamespace is where Node Feature Discovery's master usually runs.
const DefaultNFDNamespace = "node-feature-discovery"

const (
	nfdGroup, nfdVersion = "nfd.k8s-sigs.io", "v1alpha1"
	featureKind          = "NodeFeature"
	groupKind            = "NodeFeatureGroup"
	// featureSet is Topograph's name, which existing rules match on.
	featureSet    = "topograph.network"
	nodeNameLabel = "nfd.node.kubernetes.io/node-name"

	managedByLabel, manager = "app.kubernetes.io/managed-by", "reachwire"
	// A group's annotations name the node label that it stands for.
	keyAnnotation, valueAnnotation = "reachwire/label-key", "reachwire/label-value"
)

// A mapping is a part of an object, with the types that decoding JSON gives.
type mapping = map[string]any

type nfdObject struct {
	APIVersion string      `json:"apiVersion" yaml:"apiVersion"`
	Kind       string      `json:"kind" yaml:"kind"`
	Metadata   nfdMetadata `json:"metadata" yaml:"metadata"`
	Spec       mapping     `json:"spec" yaml:"spec"`
}

type nfdMetadata struct {
	Name        string            `json:"name" yaml:"name"`
	Namespace   string            `json:"namespace" yaml:"namespace"`
	Labels      map[string]string `json:"labels" yaml:"labels"`
	Annotations map[string]string `json:"annotations,omitempty" yaml:"annotations,omitempty"`
}

// NFD returns what [Topology.WriteNFD] writes.
func (t *Topology) NFD(keys Keys, namespace string) (Output, error) {
	var text bytes.Buffer
	findings, err := t.WriteNFD(&text, keys, namespace)
	return Output{text.Bytes(), findings}, err
}

// WriteNFD writes, as YAML documents, a NodeFeature for each node and a
// NodeFeatureGroup for each switch and each accelerator ID. It holds one
// object at a time, and writes nothing if the topology or the keys are bad.
func (t *Topology) WriteNFD(w io.Writer, keys Keys, namespace string) ([]fabric.Finding, error) {
	nodes, findings, err := t.resolve(keys)
	if err != nil {
		return nil, err
	}
	set, err := newNFDSet(nodes, namespace)
	if err != nil {
		return nil, err
	}
	text := bufio.NewWriter(w)
	for object := range set.objects(func(_ string, want placement) placement { return want }) {
		// An encoder keeps all its events, so each document gets a new one.
		_, err := text.WriteString("---\n")
		encoder := yaml.NewEncoder(text)
		encoder.SetIndent(2)
		if err := cmp.Or(err, encoder.Encode(object), encoder.Close()); err != nil {
			return nil, err
		}
	}
	return append(findings, set.findings...), text.Flush()
}

// An nfdSet is the nodes and the groups that get an object.
type nfdSet struct {
	namespace string
	nodes     []Node
	groups    []*Label
	findings  []fabric.Finding
}

// newNFDSet derives the groups from the nodes, so that each has a member.
func newNFDSet(nodes []Node, namespace string) (*nfdSet, error) {
	set := &nfdSet{namespace: cmp.Or(namespace, DefaultNFDNamespace)}
	if !isDNSSubdomain(set.namespace) || strings.Contains(set.namespace, ".") || len(set.namespace) > ident.MaxLength {
		return nil, fmt.Errorf("%q cannot name a namespace", namespace)
	}
	var tooLong []string
	for _, node := range nodes {
		if len(node.Name) > ident.MaxLength {
			tooLong = append(tooLong, node.Name)
		} else if len(node.Labels) > 0 {
			set.nodes = append(set.nodes, node)
			for i := range node.Labels {
				set.groups = append(set.groups, &node.Labels[i])
			}
		}
	}
	if len(set.nodes) == 0 {
		return nil, fmt.Errorf("no node with a place has a name of at most %d characters, which NFD needs", ident.MaxLength)
	}
	slices.SortFunc(set.groups, func(a, b *Label) int {
		if a.Element != b.Element {
			return hostlist.Compare(a.Element, b.Element)
		}
		return hostlist.Compare(a.Value, b.Value)
	})
	set.groups = slices.CompactFunc(set.groups, func(a, b *Label) bool { return *a == *b })
	set.findings = aboutHosts(fabric.HostLeftOut, fabric.Warning, tooLong, "NFD puts a node's name in a label, which holds at most %d characters.", ident.MaxLength)
	return set, nil
}

// objects yields the features, then the groups. A feature has the elements that settle returns.
func (set *nfdSet) objects(settle func(node string, want placement) placement) iter.Seq[nfdObject] {
	return func(yield func(nfdObject) bool) {
		for _, node := range set.nodes {
			want := placement{}
			for _, label := range node.Labels {
				want[label.Element] = label.Value
			}
			if !yield(nodeFeature(node.Name, settle(node.Name, want), set.namespace)) {
				return
			}
		}
		for _, label := range set.groups {
			if !yield(nodeFeatureGroup(*label, set.namespace)) {
				return
			}
		}
	}
}

func objectName(text, identity string) string {
	return ident.Hashed(strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(text)), identity)
}

func groupName(element, value string) string { return objectName(element+"-"+value, element+"="+value) }

func newNFDObject(kind, name, namespace string, spec mapping) nfdObject {
	return nfdObject{nfdGroup + "/" + nfdVersion, kind, nfdMetadata{Name: name, Namespace: namespace, Labels: map[string]string{managedByLabel: manager}}, spec}
}

func nodeFeature(node string, place placement, namespace string) nfdObject {
	elements := mapping{}
	for element, value := range place {
		elements[element] = value
	}
	object := newNFDObject(featureKind, objectName(manager+"-"+node, node), namespace, mapping{"features": mapping{"attributes": mapping{
		featureSet: mapping{"elements": elements},
		// NFD names a group's members by this, and a node without an NFD worker has no other.
		"system.name": mapping{"elements": mapping{"nodename": node}},
	}}})
	object.Metadata.Labels[nodeNameLabel] = node
	return object
}

func nodeFeatureGroup(label Label, namespace string) nfdObject {
	object := newNFDObject(groupKind, groupName(label.Element, label.Value), namespace, mapping{"featureGroupRules": []any{mapping{
		"name": label.Element + " is " + label.Value,
		"matchFeatures": []any{mapping{
			"feature":          featureSet,
			"matchExpressions": mapping{label.Element: mapping{"op": "In", "value": []any{label.Value}}},
		}},
	}}})
	object.Metadata.Annotations = map[string]string{keyAnnotation: label.Key, valueAnnotation: label.Value}
	return object
}

// elementsOf returns the topology in a NodeFeature's spec.
func elementsOf(spec mapping) placement {
	for _, key := range []string{"features", "attributes", featureSet, "elements"} {
		spec, _ = spec[key].(mapping)
	}
	place := placement{}
	for element, value := range spec {
		place[element] = fmt.Sprint(value)
	}
	return place
}
