package gke

import (
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/reachwire/reachwire/internal/kube"
	"github.com/reachwire/reachwire/internal/packed"
	"github.com/reachwire/reachwire/internal/words"
)

const (
	apiGroup     = "networking.gke.io"
	paramSetKind = "GKENetworkParamSet"
	deviceType   = "Device"

	// maxNICs bounds the NICs of a node or shape, and the interfaces of a pod.
	maxNICs = 256
	// maxNetworks bounds the Networks of a cluster, and its GKENetworkParamSets.
	maxNetworks = 10_000
	maxNodes    = 200_000
)

// A Cluster holds what the checks need of a cluster's Nodes, Networks and
// GKENetworkParamSets. The zero value is empty: fill it with [Cluster.Read], or use [Fetch].
type Cluster struct {
	nodes     map[string]node
	networks  map[string]network
	paramSets map[string]paramSet
	// noCRD is set if the server does not know the kind Network.
	noCRD bool
	// nodesRefused is the server's refusal to list the nodes, if there was one.
	nodesRefused *kube.Error
}

type condition struct{ Type, Status, Reason, Message string }

type conditions []condition

func (c conditions) named(kind string) condition {
	for _, candidate := range c {
		if candidate.Type == kind {
			return candidate
		}
	}
	return condition{Type: kind}
}

func (c condition) String() string {
	if c.Status == "" {
		return "it has no " + c.Type + " condition"
	}
	text := c.Type + " is " + c.Status
	if c.Reason != "" {
		text += ", reason " + c.Reason
	}
	if c.Message != "" {
		text += fmt.Sprintf(", %.400q", c.Message)
	}
	return text
}

type network struct {
	Spec struct {
		Type          string
		ParametersRef *struct{ Group, Kind, Name string }
	}
	Status   struct{ Conditions conditions }
	deleting bool
}

type paramSet struct {
	Spec     struct{ DeviceMode DeviceMode }
	Status   struct{ Conditions conditions }
	deleting bool
}

// Read adds the objects of a "kubectl get" dump in JSON or YAML, and passes over
// other kinds. The name of the input is for errors.
func (c *Cluster) Read(input io.Reader, name string) error {
	relevant, other := false, ""
	err := kube.Read(input, name, func(object kube.Object) error {
		if kindOf(object) == "" {
			other = object.Kind
			return nil
		}
		relevant = true
		return c.add(object)
	})
	if err == nil && !relevant && other != "" {
		return fmt.Errorf("%s: holds a %s, but no Node, Network or %s; save the output of '%s'", name, other, paramSetKind, dumpCommand)
	}
	return err
}

const dumpCommand = "kubectl get nodes,networks,gkenetworkparamsets -o json"

// kindOf returns the kind if it is one of ours. Other API groups have a Network too.
func kindOf(object kube.Object) string {
	group, _, grouped := strings.Cut(object.APIVersion, "/")
	for _, kind := range []string{"Node", "Network", paramSetKind} {
		if strings.EqualFold(object.Kind, kind) && (!grouped || (group == apiGroup && kind != "Node")) {
			return kind
		}
	}
	return ""
}

func (c *Cluster) add(object kube.Object) error {
	deleting := object.Metadata.DeletionTimestamp != ""
	switch kindOf(object) {
	case "Node":
		value, err := decodeNode(object)
		if err != nil {
			return err
		}
		return store(&c.nodes, nodeCodec, object, value, maxNodes)
	case "Network":
		value := network{deleting: deleting}
		if err := object.Decode(&value); err != nil {
			return err
		}
		return store(&c.networks, networkCodec, object, value, maxNetworks)
	case paramSetKind:
		value := paramSet{deleting: deleting}
		if err := object.Decode(&value); err != nil {
			return err
		}
		return store(&c.paramSets, paramSetCodec, object, value, maxNetworks)
	}
	return object.Errorf("is not of the kind that was asked for")
}

var nodeCodec, networkCodec, paramSetCodec = packed.For[node](), packed.For[network](), packed.For[paramSet]()

func store[T any](objects *map[string]T, codec packed.Codec[T], object kube.Object, value T, limit int) error {
	codec.EditStrings(&value, words.OneLine)
	object.Metadata.Name = words.OneLine(object.Metadata.Name)
	if *objects == nil {
		*objects = map[string]T{}
	}
	earlier, seen := (*objects)[object.Metadata.Name]
	switch {
	case object.Metadata.Name == "":
		return object.Errorf("has no name")
	case seen && !reflect.DeepEqual(earlier, value):
		return object.Errorf("appears twice, with different contents; use one dump of one cluster")
	case !seen && len(*objects) == limit:
		return object.Errorf("more than %d objects of this kind", limit)
	}
	(*objects)[object.Metadata.Name] = value
	return nil
}
