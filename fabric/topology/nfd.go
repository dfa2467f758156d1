package topology

import (
	"bytes"
	"cmp"
	"fmt"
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

// NFD returns, as YAML documents, a NodeFeature for each node and a
// NodeFeatureGroup for each switch and each accelerator ID.
func (t *Topology) NFD(keys Keys, namespace string) (Output, error) {
	nodes, findings, err := t.resolve(keys)
	if err != nil {
		return Output{}, err
	}
	objects, skipped, err := nfdObjects(nodes, namespace)
	if err != nil {
		return Output{}, err
	}
	var text bytes.Buffer
	for _, object := range objects {
		// An encoder keeps all its events, so each document gets a new one.
		text.WriteString("---\n")
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		if err := cmp.Or(encoder.Encode(object), encoder.Close()); err != nil {
			return Output{}, err
		}
	}
	return Output{text.Bytes(), append(findings, skipped...)}, nil
}

// nfdObjects derives the groups from the features, so that each matches a node.
func nfdObjects(nodes []Node, namespace string) (objects []nfdObject, findings []fabric.Finding, err error) {
	namespace = cmp.Or(namespace, DefaultNFDNamespace)
	if !isDNSSubdomain(namespace) || strings.Contains(namespace, ".") || len(namespace) > ident.MaxLength {
		return nil, nil, fmt.Errorf("%q cannot name a namespace", namespace)
	}
	var tooLong []string
	var groups []Label
	seen := map[Label]bool{}
	for _, node := range nodes {
		if len(node.Name) > ident.MaxLength {
			tooLong = append(tooLong, node.Name)
			continue
		}
		if len(node.Labels) > 0 {
			objects = append(objects, nodeFeature(node, namespace))
		}
		for _, label := range node.Labels {
			if !seen[label] {
				seen[label], groups = true, append(groups, label)
			}
		}
	}
	if len(objects) == 0 {
		return nil, nil, fmt.Errorf("no node with a place has a name of at most %d characters, which NFD needs", ident.MaxLength)
	}
	slices.SortFunc(groups, func(a, b Label) int {
		return cmp.Or(hostlist.Compare(a.Element, b.Element), hostlist.Compare(a.Value, b.Value))
	})
	for _, label := range groups {
		objects = append(objects, nodeFeatureGroup(label, namespace))
	}
	return objects, aboutHosts(fabric.HostLeftOut, fabric.Warning, tooLong, "NFD puts a node's name in a label, which holds at most %d characters.", ident.MaxLength), nil
}

func objectName(text, identity string) string {
	return ident.Hashed(strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(text)), identity)
}

func groupName(element, value string) string { return objectName(element+"-"+value, element+"="+value) }

func newNFDObject(kind, name, namespace string, spec mapping) nfdObject {
	return nfdObject{nfdGroup + "/" + nfdVersion, kind, nfdMetadata{Name: name, Namespace: namespace, Labels: map[string]string{managedByLabel: manager}}, spec}
}

func nodeFeature(node Node, namespace string) nfdObject {
	elements := mapping{}
	for _, label := range node.Labels {
		elements[label.Element] = label.Value
	}
	object := newNFDObject(featureKind, objectName(manager+"-"+node.Name, node.Name), namespace, mapping{"features": mapping{"attributes": mapping{
		featureSet: mapping{"elements": elements},
		// NFD names a group's members by this, and a node without an NFD worker has no other.
		"system.name": mapping{"elements": mapping{"nodename": node.Name}},
	}}})
	object.Metadata.Labels[nodeNameLabel] = node.Name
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
func elementsOf(spec mapping) mapping {
	for _, key := range []string{"features", "attributes", featureSet, "elements"} {
		spec, _ = spec[key].(mapping)
	}
	return spec
}
