package host

// A GPU is one accelerator.
type GPU struct {
	Index int `json:"index"`
	// Vendor is nvidia, amd, intel or habana.
	Vendor Fact[string] `json:"vendor,omitzero"`
	Model  Fact[string] `json:"model,omitzero"`
	PCI    PCI          `json:"pci,omitzero"`
	// ComputeMajor is the major number of its CUDA compute capability.
	ComputeMajor Fact[int] `json:"compute_major,omitzero"`
	// NVLinkDomain is CLUSTER-UUID.CLIQUE in a multi-node NVLink fabric, and absent outside one.
	NVLinkDomain Fact[string] `json:"nvlink_domain,omitzero"`
	// Proximity holds, by RDMA device, the cells of nvidia-smi topo -m.
	Proximity map[string]Proximity `json:"proximity,omitzero"`
}

// A Proximity says what lies between a GPU and an adapter.
type Proximity string

// The proximities, nearest first.
const (
	OneBridge    Proximity = "PIX"
	SomeBridges  Proximity = "PXB"
	HostBridge   Proximity = "PHB"
	SameNUMANode Proximity = "NODE"
	AcrossNUMA   Proximity = "SYS"
)

// GPUDirect holds what an adapter needs to reach GPU memory, and a GPU to drive an adapter.
type GPUDirect struct {
	// PeerMemory says whether nvidia_peermem or nv_peer_mem is loaded.
	PeerMemory Fact[bool] `json:"peer_memory,omitzero"`
	// DMABuf says whether the GPU driver can export dma-buf: NVIDIA's open kernel modules can.
	DMABuf Fact[bool] `json:"dmabuf,omitzero"`
	// PeerMappingOverride is the NVIDIA driver option that lets a GPU map an adapter's doorbell.
	PeerMappingOverride Fact[bool] `json:"peer_mapping_override,omitzero"`
}
