package host

// A GPU is one accelerator.
type GPU struct {
	Index int `json:"index"`
	// Vendor is nvidia, amd, intel or habana.
	Vendor Fact[string] `json:"vendor,omitzero"`
	Model  Fact[string] `json:"model,omitzero"`
	// UUID is as nvidia-smi -L prints it: GPU-5f2a...
	UUID Fact[string] `json:"uuid,omitzero"`
	PCI  PCI          `json:"pci,omitzero"`
	// ComputeMajor is the major number of its CUDA compute capability.
	ComputeMajor Fact[int] `json:"compute_major,omitzero"`
	// NVLinkDomain is CLUSTER-UUID.CLIQUE in a multi-node NVLink fabric, and absent outside one.
	NVLinkDomain Fact[string] `json:"nvlink_domain,omitzero"`
	// Proximity holds, by RDMA device, the cells of nvidia-smi topo -m.
	Proximity map[string]Proximity `json:"proximity,omitzero"`
	// NVLinks holds the NV# cells of nvidia-smi topo -m: the number of links to each GPU that has any, under its index.
	// It is nil if they are unknown.
	NVLinks map[string]int `json:"nvlinks,omitzero"`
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
	// EFAPeerMemory says whether efa_nv_peermem is loaded, which does the same for EFA.
	EFAPeerMemory Fact[bool] `json:"efa_peer_memory,omitzero"`
	// DMABuf says whether the GPU driver can export dma-buf: NVIDIA's open kernel modules can.
	DMABuf Fact[bool] `json:"dmabuf,omitzero"`
	// NVML says whether NVIDIA's management library answers, through which UCX learns of NVLink.
	NVML Fact[bool] `json:"nvml,omitzero"`
	// PeerMappingOverride is the NVIDIA driver option that lets a GPU map an adapter's doorbell.
	PeerMappingOverride Fact[bool] `json:"peer_mapping_override,omitzero"`
}

// CUDA holds the settings that decide which GPUs a process sees.
type CUDA struct {
	// Env holds CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER, where they are set. It is nil if they are unknown.
	Env map[string]string `json:"env,omitzero"`
}
