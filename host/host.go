// Package host describes what a machine has, as plain values: RDMA devices,
// network interfaces, routes, GPUs and the settings of UCX and NCCL. It
// interprets none of them.
//
// Every fact is known, known to be absent, or unknown; see [Fact] and [List]. A
// list with a Partial flag beside it may lack members, as when its source was
// cut short or filtered.
package host

// A Host is one machine, as one process on it sees it.
type Host struct {
	Name      Fact[string] `json:"hostname,omitzero"`
	BootID    Fact[string] `json:"boot_id,omitzero"`
	MachineID Fact[string] `json:"machine_id,omitzero"`
	// Product is the DMI product name, by which a ucx.conf section may select.
	Product Fact[string] `json:"product,omitzero"`
	Pod     Fact[Pod]    `json:"pod,omitzero"`
	Process Process      `json:"process,omitzero"`

	CPU  CPU            `json:"cpu,omitzero"`
	NUMA List[NUMANode] `json:"numa_nodes,omitzero" merge:"keep"`

	// Devices are in the order in which verbs lists them.
	Devices        List[Device] `json:"devices,omitzero" merge:"keep"`
	DevicesPartial bool         `json:"devices_partial,omitzero"`

	Netdevs        List[Netdev]    `json:"netdevs,omitzero" merge:"keep"`
	NetdevsPartial bool            `json:"netdevs_partial,omitzero"`
	IPv4           Routing         `json:"ipv4,omitzero"`
	IPv6           Routing         `json:"ipv6,omitzero"`
	Neighbours     List[Neighbour] `json:"neighbours,omitzero" merge:"union"`

	// Sysctls holds the kernel settings that were read, under their paths in
	// /proc/sys: net/ipv4/conf/all/arp_ignore, kernel/yama/ptrace_scope.
	Sysctls map[string]string `json:"sysctls,omitzero"`

	// GPUs are in PCI order, which is NVML's.
	GPUs        List[GPU] `json:"gpus,omitzero" merge:"keep"`
	GPUsPartial bool      `json:"gpus_partial,omitzero"`
	GPUDirect   GPUDirect `json:"gpudirect,omitzero"`

	// Bridges holds the PCIe bridges that have Access Control Services, or at least those above the GPUs and adapters.
	Bridges        List[Bridge]    `json:"bridges,omitzero" merge:"union"`
	BridgesPartial bool            `json:"bridges_partial,omitzero"`
	IOMMU          Fact[IOMMUMode] `json:"iommu,omitzero"`

	UCX  UCX  `json:"ucx,omitzero"`
	NCCL NCCL `json:"nccl,omitzero"`
	CUDA CUDA `json:"cuda,omitzero"`

	// Redaction identifies the key under which names and addresses were replaced.
	// Two hosts can be compared only if theirs are equal.
	Redaction string `json:"redaction,omitzero"`

	// Health is nil if no counters were read.
	Health *Health `json:"health,omitzero"`
}

// A Pod is the Kubernetes pod in which a snapshot was taken.
type Pod struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitzero"`
	Node      string `json:"node,omitzero"`
}

// A NamespaceID is the inode number of a Linux namespace.
type NamespaceID uint64

// A Process is the process whose view of the machine a Host is.
type Process struct {
	NetNS  Fact[NamespaceID] `json:"net_ns,omitzero"`
	IPCNS  Fact[NamespaceID] `json:"ipc_ns,omitzero"`
	PIDNS  Fact[NamespaceID] `json:"pid_ns,omitzero"`
	UserNS Fact[NamespaceID] `json:"user_ns,omitzero"`
	UID    Fact[uint32]      `json:"uid,omitzero"`
	// Affinity holds the CPUs on which it may run.
	Affinity Fact[CPUList] `json:"affinity,omitzero"`
	// Memlock is its soft limit on locked memory, in bytes. It is absent if there is no limit.
	Memlock Fact[uint64] `json:"memlock,omitzero"`
	// MemlockExempt says whether it has CAP_IPC_LOCK in the machine's own user namespace, which lifts that limit.
	MemlockExempt Fact[bool] `json:"memlock_exempt,omitzero"`
}

// A CPUList is a set of CPUs in the kernel's notation: 0-7,16.
type CPUList string

// A CPU holds what UCX's configuration files select by.
type CPU struct {
	// Vendor is UCX's name for it: AMD, Intel, Nvidia, Fujitsu ARM, Generic ARM, ...
	Vendor Fact[string] `json:"vendor,omitzero"`
	// Model is UCX's name for it, where UCX tunes by it: Grace, Vera, ...
	Model Fact[string] `json:"model,omitzero"`
}

// A NUMANode is a memory node and the CPUs nearest to it.
type NUMANode struct {
	ID   int           `json:"id"`
	CPUs Fact[CPUList] `json:"cpus,omitzero"`
	// Distances has one entry for each node, in the order of their ids.
	Distances List[int] `json:"distances,omitzero" merge:"whole"`
}

// Device returns the RDMA device of that name, or nil.
func (h *Host) Device(name string) *Device {
	for i := range h.Devices {
		if h.Devices[i].Name == name {
			return &h.Devices[i]
		}
	}
	return nil
}

// Netdev returns the network interface of that name, or nil.
func (h *Host) Netdev(name string) *Netdev {
	for i := range h.Netdevs {
		if h.Netdevs[i].Name == name {
			return &h.Netdevs[i]
		}
	}
	return nil
}
