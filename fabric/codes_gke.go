package fabric

// The codes of a GKE cluster's GPU networks. [Code.Entry] explains each.
const (
	NICSlotDisplaced      Code = "nic-slot-displaced"
	ParamSetBindingBroken Code = "paramset-binding-broken"
	NetworkNotReady       Code = "network-not-ready"
	NetworkNameMismatch   Code = "network-name-mismatch"
	NoDefaultInterface    Code = "no-default-interface"
	NetworksMissing       Code = "networks-missing"
	NetworkNotAttached    Code = "network-not-attached"
	RuntimeNotWired       Code = "runtime-not-wired"
	NotApplicable         Code = "not-applicable"
	GKEUnverified         Code = "gke-unverified"
	GKEBlocked            Code = "gke-blocked"
)

var gkeCodes = []Entry{
	{
		Code:    NICSlotDisplaced,
		Summary: "A node does not have a GPU network in each of its GPU NIC slots.",
		Cause:   "Networks take PCI slots in the order in which the node pool lists them. An additional gVNIC network takes the first GPU NIC slot, and the last GPU network lands where GPUDirect does not work. The receive daemon then finds 7 of 8 GPUs and exits, or bandwidth drops.",
		Fix:     "Recreate the node pool with only the GPU networks, one for each GPU NIC.",
	},
	{
		Code:    ParamSetBindingBroken,
		Summary: "A Network does not lead to a usable GKENetworkParamSet.",
		Cause:   "Its parametersRef is absent or wrong, or the GKENetworkParamSet is missing, is not Ready, or lacks the deviceMode that the machine shape needs. The Network's own conditions may still say True.",
		Fix:     "Create or correct the GKENetworkParamSet (vpc, vpcSubnet, deviceMode), or correct parametersRef.",
	},
	{
		Code:    NetworkNotReady,
		Summary: "A Network is bound correctly, but is not Ready or is being deleted.",
		Cause:   "Nodes offer only the Networks that are Ready, so pods that name this one cannot start.",
		Fix:     "Run 'kubectl describe network NAME' and fix the reason that it gives, or wait if the Network is new.",
	},
	{
		Code:    NetworkNameMismatch,
		Summary: "The workload names networks that the cluster lacks, names one twice, or names too few.",
		Cause:   "Whoever provisions a cluster chooses its network names, and workloads are often copied from another cluster. Nothing fails until a pod is created.",
		Fix:     "Set the printed networking.gke.io/interfaces annotation on the workload, or create Networks with the names that it uses.",
	},
	{
		Code:    NoDefaultInterface,
		Summary: "A pod lists its interfaces, and does not say which of them is the default one.",
		Cause:   "GKE starts a pod that has networking.gke.io/interfaces only if networking.gke.io/default-interface names one of them.",
		Fix:     "Set networking.gke.io/default-interface on the pod template, usually to eth0.",
	},
	{
		Code:    NetworksMissing,
		Summary: "The cluster has fewer Networks than the machine shape has GPU NICs.",
		Cause:   "Multi-networking is off, or some Network objects were never created. A pod cannot ask for a NIC that has no Network.",
		Fix:     "The cluster needs multi-networking (--enable-multi-networking, Dataplane V2) and one Network and GKENetworkParamSet per GPU NIC.",
	},
	{
		Code:    NetworkNotAttached,
		Summary: "A Network that the workload names is Ready, but a node does not offer it.",
		Cause:   "The node pool has no NIC in the VPC and subnet of that Network's GKENetworkParamSet, so the pod is never scheduled there.",
		Fix:     "Correct vpc and vpcSubnet in the GKENetworkParamSet, recreate the node pool with that network, or take it out of the annotation.",
	},
	{
		Code:    RuntimeNotWired,
		Summary: "The cluster has GPU networks, but the workload's pods ask for none.",
		Cause:   "Without a networking.gke.io/interfaces annotation on the pod template, a pod gets only the default network.",
		Fix:     "Set the annotation on the template of the pods that use GPUs.",
	},
	{
		Code:    NotApplicable,
		Summary: "Nothing in the cluster or the workload calls for GPU networks.",
		Cause:   "No node has a known GPUDirect machine shape, and no workload names an extra network.",
		Fix:     "If the cluster should have GPU networks, say so with --expect SHAPE. Describe a new machine shape with --shapes.",
	},
	{
		Code:    GKEUnverified,
		Summary: "A node or a part of the workload could not be verified, and is not counted as passed.",
		Cause:   "A node lacks its annotations or has an unknown shape, a pool has no nodes, or NICs are claimed in a way that is not checked.",
		Fix:     "Supply the fact that the finding names, and run the check again.",
	},
	{
		Code:    GKEBlocked,
		Summary: "The GPU networks could not be checked.",
		Cause:   "The API server refused a request or did not answer, a node's annotation is malformed, or no GPU node could be verified. This says nothing about the networks themselves.",
		Fix:     "Remove the obstacle that the finding names. The check needs cluster-wide list on nodes, networks and gkenetworkparamsets.",
	},
}
