package gke

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/kube"
)

const (
	nicInfoKey         = apiGroup + "/nic-info"
	northInterfacesKey = apiGroup + "/north-interfaces"
	networkStatusKey   = apiGroup + "/network-status"
	interfacesKey      = apiGroup + "/interfaces"
)

// A machine is what a node's labels say of it, or what a pod's nodeSelector asks for.
type machine struct {
	Pool         string
	InstanceType string
	Accelerator  string
}

func machineOf(labels map[string]string) machine {
	return machine{
		Pool:         labels["cloud.google.com/gke-nodepool"],
		InstanceType: cmp.Or(labels["node.kubernetes.io/instance-type"], labels["beta.kubernetes.io/instance-type"]),
		Accelerator:  labels["cloud.google.com/gke-accelerator"],
	}
}

// A nic is one of a node's NICs. Its network is empty if the node names none.
type nic struct {
	slot               Slot
	birthName, network string
}

// A node holds nothing that differs between nodes built alike, such as addresses.
type node struct {
	machine machine
	usesDRA bool
	// nics are all but the primary, in PCI order. They are valid only if gap and malformed are empty.
	nics []nic
	// attached are the networks of north-interfaces, and down those of them that network-status lacks.
	attached, down []string
	hasNorth       bool
	gap, malformed string
}

type nicInfo struct{ BirthIP, PCIAddress, BirthName string }

func decodeNode(object kube.Object) (node, error) {
	n := node{
		machine: machineOf(object.Metadata.Labels),
		usesDRA: object.Metadata.Labels["cloud.google.com/gke-networking-dra-driver"] == "true",
	}
	var body struct {
		Status struct {
			Addresses []struct{ Type, Address string }
		}
	}
	if err := object.Decode(&body); err != nil {
		return n, err
	}
	var internalIPs []string
	for _, address := range body.Status.Addresses {
		if address.Type == "InternalIP" && len(internalIPs) < maxNICs {
			internalIPs = append(internalIPs, address.Address)
		}
	}
	if err := n.readAnnotations(object.Metadata.Annotations, internalIPs); err != nil {
		n.nics, n.attached, n.down, n.malformed = nil, nil, nil, err.Error()
	}
	return n, nil
}

// decodeList reads an annotation that holds a JSON list.
func decodeList[T any](key, value string) ([]T, error) {
	var list []T
	err := json.Unmarshal([]byte(value), &list)
	if _, wrongType := errs.As[*json.UnmarshalTypeError](err); wrongType {
		return nil, fmt.Errorf("%s is not a JSON list of objects with strings for values", key)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s is not valid JSON: %w", key, err)
	case len(list) > maxNICs:
		return nil, fmt.Errorf("%s has more than %d entries", key, maxNICs)
	}
	return list, nil
}

func (n *node) readAnnotations(annotations map[string]string, internalIPs []string) error {
	networkAt, err := n.readNetworks(annotations)
	if err != nil {
		return err
	}
	infos, err := decodeList[nicInfo](nicInfoKey, cmp.Or(annotations[nicInfoKey], "[]"))
	if err != nil {
		return err
	}
	var slots []Slot
	for _, info := range infos {
		slot, err := parseSlot(info.PCIAddress)
		if err != nil {
			return fmt.Errorf("%s: %w", nicInfoKey, err)
		}
		slots = append(slots, slot)
		n.nics = append(n.nics, nic{slot, info.BirthName, networkAt[info.BirthIP]})
	}
	if twice := repeated(slots); len(twice) > 0 {
		return fmt.Errorf("%s has two NICs at %s", nicInfoKey, twice[0])
	}
	switch primary := primaryNIC(infos, networkAt, internalIPs); {
	case len(infos) == 0:
		n.gap = "There is no " + nicInfoKey + " annotation"
	case primary < 0:
		n.nics, n.gap = nil, "No NIC in "+nicInfoKey+" holds the node's InternalIP"
	default:
		n.nics = slices.Delete(n.nics, primary, primary+1)
		slices.SortFunc(n.nics, func(a, b nic) int { return cmp.Compare(a.slot, b.slot) })
	}
	return nil
}

// readNetworks notes the node's networks, and returns them by the address of their NIC.
func (n *node) readNetworks(annotations map[string]string) (map[string]string, error) {
	north, err := decodeList[struct{ Network, IPAddress string }](northInterfacesKey, cmp.Or(annotations[northInterfacesKey], "[]"))
	if err != nil {
		return nil, err
	}
	type status struct{ Name string }
	up, err := decodeList[status](networkStatusKey, cmp.Or(annotations[networkStatusKey], "[]"))
	if err != nil {
		return nil, err
	}
	n.hasNorth = annotations[northInterfacesKey] != ""
	networkAt := map[string]string{}
	for _, entry := range north {
		if entry.Network == "" {
			return nil, fmt.Errorf("%s has an entry with no network", northInterfacesKey)
		}
		if !isDefault(entry.Network) {
			n.attached = append(n.attached, entry.Network)
			networkAt[entry.IPAddress] = entry.Network
		}
	}
	delete(networkAt, "")
	n.attached = sortedSet(n.attached)
	for _, name := range n.attached {
		if annotations[networkStatusKey] != "" && !slices.Contains(up, status{name}) {
			n.down = append(n.down, name)
		}
	}
	return networkAt, nil
}

// primaryNIC returns the index of the NIC of the default network, or -1. A node
// may list an InternalIP for every NIC, and then the primary's is first.
func primaryNIC(infos []nicInfo, networkAt map[string]string, internalIPs []string) int {
	var unnamed []int
	for i, info := range infos {
		if networkAt[info.BirthIP] == "" {
			unnamed = append(unnamed, i)
		}
	}
	for _, ip := range internalIPs {
		for _, i := range unnamed {
			if infos[i].BirthIP == ip {
				return i
			}
		}
	}
	if len(unnamed) == 1 && len(internalIPs) == 0 {
		return unnamed[0]
	}
	return -1
}

func isDefault(network string) bool { return network == "default" || network == "pod-network" }
