// Package gketest builds GKE clusters and workloads for tests and benchmarks.
package gketest

import (
	"encoding/json"
	"fmt"
	"slices"
)

// An Object is a Kubernetes object, or any part of one.
type Object = map[string]any

// The machine shapes that the scenarios use.
const (
	Mega = "a3-megagpu-8g"
	High = "a3-highgpu-8g"
	A4   = "a4-highgpu-8g"
)

// The PCI addresses that a node's networks take, in the order in which its pool lists them.
var places = map[string][]string{
	Mega: {"06:00", "07:00", "0d:00", "0e:00", "86:00", "87:00", "8d:00", "8e:00", "00:0d", "00:0e"},
	High: {"06:00", "0c:00", "86:00", "8c:00", "00:0d"},
	A4:   {"c0:14", "91:00", "92:00", "98:00", "99:00", "c6:00", "c7:00", "cd:00", "ce:00"},
}

// Series returns count names, numbered from first.
func Series(prefix string, first, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint(prefix, first+i)
	}
	return names
}

// A Node describes a node.
type Node struct {
	Name, Pool, Shape string
	// Networks are those of its pool, after the default one.
	Networks []string
	// Labels and Annotations replace the usual ones. A nil value removes one.
	Labels, Annotations Object
}

// A Network describes a Network and its GKENetworkParamSet, which has another name.
type Network struct {
	Name, Mode string
	// Edit, if not nil, changes the two objects.
	Edit func(network, paramSet Object)
	// NoParamSet leaves the GKENetworkParamSet out, and NoObject both.
	NoParamSet, NoObject bool
	// Reason, if not empty, is why the Network is not Ready.
	Reason string
}

// A Cluster describes a cluster.
type Cluster struct {
	Nodes    []Node
	Networks []*Network
}

// AddNetworks adds healthy Networks.
func (c *Cluster) AddNetworks(mode string, names ...string) {
	for _, name := range names {
		c.Networks = append(c.Networks, &Network{Name: name, Mode: mode})
	}
}

// AddPool adds two nodes, named POOL-1 and POOL-2.
func (c *Cluster) AddPool(pool, shape string, networks ...string) {
	for _, name := range Series(pool+"-", 1, 2) {
		c.Nodes = append(c.Nodes, Node{Name: name, Pool: pool, Shape: shape, Networks: networks})
	}
}

// Network returns the Network of that name.
func (c *Cluster) Network(name string) *Network {
	return c.Networks[slices.IndexFunc(c.Networks, func(n *Network) bool { return n.Name == name })]
}

// Condition returns a status condition.
func Condition(kind, status, reason string) Object {
	return Object{"type": kind, "status": status, "reason": reason, "message": "", "lastTransitionTime": "2026-01-05T09:00:00Z"}
}

// Status returns a status with these conditions.
func Status(conditions ...Object) Object { return Object{"conditions": conditions} }

func (n *Network) objects() []Object {
	ready := Condition("Ready", "True", "NetworkReady")
	if n.Reason != "" {
		ready = Condition("Ready", "False", n.Reason)
	}
	network := Object{
		"apiVersion": "networking.gke.io/v1", "kind": "Network", "metadata": Object{"name": n.Name},
		"spec":   Object{"type": "Device", "parametersRef": Object{"group": "networking.gke.io", "kind": "GKENetworkParamSet", "name": n.Name + "-params"}},
		"status": Status(Condition("ParamsReady", "True", "GNPParamsReady"), ready),
	}
	spec := Object{"vpc": n.Name + "-vpc", "vpcSubnet": n.Name + "-subnet", "deviceMode": n.Mode}
	if n.Mode == "" {
		delete(spec, "deviceMode")
	}
	paramSet := Object{
		"apiVersion": "networking.gke.io/v1", "kind": "GKENetworkParamSet", "metadata": Object{"name": n.Name + "-params"},
		"spec": spec, "status": Status(Condition("Ready", "True", "GNPReady")),
	}
	if n.Edit != nil {
		n.Edit(network, paramSet)
	}
	switch {
	case n.NoObject:
		return nil
	case n.NoParamSet:
		return []Object{network}
	}
	return []Object{network, paramSet}
}

// NodeObject builds a node as GKE would: it offers only the Networks that are Ready.
func (c *Cluster) NodeObject(n Node, index int) Object {
	address := func(nic int) string { return fmt.Sprintf("10.%d.%d.%d", nic, index/250, 2+index%250) }
	nics := []Object{{"birthIP": address(0), "pciAddress": "0000:00:0c.0", "birthName": "eth0"}}
	north, up := []Object{}, []Object{}
	for i, name := range n.Networks {
		slots, known := places[n.Shape]
		if !known {
			slots = places[Mega]
		}
		nics = append(nics, Object{"birthIP": address(i + 1), "pciAddress": "0000:" + slots[i] + ".0", "birthName": fmt.Sprint("eth", i+1)})
		if slices.ContainsFunc(c.Networks, func(w *Network) bool { return w.Name == name && w.Reason == "" && !w.NoObject }) {
			north = append(north, Object{"network": name, "ipAddress": address(i + 1)})
			up = append(up, Object{"name": name})
		}
	}
	slices.Reverse(nics) // Nothing may depend on the order.
	labels := Object{"cloud.google.com/gke-nodepool": n.Pool, "node.kubernetes.io/instance-type": n.Shape}
	annotations := Object{"networking.gke.io/nic-info": JSON(nics), "networking.gke.io/north-interfaces": JSON(north), "networking.gke.io/network-status": JSON(up)}
	return Object{
		"apiVersion": "v1", "kind": "Node",
		"metadata": Object{"name": n.Name, "labels": overlay(labels, n.Labels), "annotations": overlay(annotations, n.Annotations)},
		"status":   Object{"addresses": []Object{{"type": "InternalIP", "address": address(0)}}},
	}
}

func overlay(base, changes Object) Object {
	for key, value := range changes {
		if base[key] = value; value == nil {
			delete(base, key)
		}
	}
	return base
}

// Objects returns all the cluster's objects.
func (c *Cluster) Objects() []Object {
	objects := []Object{}
	for i, node := range c.Nodes {
		objects = append(objects, c.NodeObject(node, i))
	}
	for _, network := range c.Networks {
		objects = append(objects, network.objects()...)
	}
	return objects
}

// List returns the objects as kubectl dumps them.
func List(objects []Object) string {
	return JSON(Object{"apiVersion": "v1", "kind": "List", "items": objects})
}

// JSON marshals a value that is known to marshal.
func JSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// Interfaces returns the pod annotation that puts the networks on eth{first} and up.
func Interfaces(first int, networks ...string) string {
	entries := []Object{{"interfaceName": "eth0", "network": "default"}}
	for i, name := range networks {
		entries = append(entries, Object{"interfaceName": fmt.Sprint("eth", first+i), "network": name})
	}
	return JSON(entries)
}

// Runtime returns a TrainingRuntime with a launcher, which has no annotations, and workers.
func Runtime(interfaces string, nodeSelector Object) string {
	job := func(name string, pod Object) Object {
		return Object{"name": name, "template": Object{"spec": Object{"template": pod}}}
	}
	worker := Object{"metadata": Object{"annotations": Object{"networking.gke.io/default-interface": "eth0", "networking.gke.io/interfaces": interfaces}}, "spec": Object{"nodeSelector": nodeSelector}}
	return JSON(Object{
		"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": "TrainingRuntime", "metadata": Object{"name": "train"},
		"spec": Object{"template": Object{"spec": Object{"replicatedJobs": []Object{job("launcher", Object{}), job("node", worker)}}}},
	})
}
