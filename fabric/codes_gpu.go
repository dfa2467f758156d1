package fabric

// The codes of what keeps GPU memory from moving at its best.
const (
	GPUFarFromAdapter Code = "gpu-far-from-adapter"
	ACSEnabled        Code = "acs-enabled"
	MemlockLimit      Code = "memlock-limit"
)

var gpuCodes = []Entry{
	{
		Code:    GPUFarFromAdapter,
		Summary: "A GPU's data takes an adapter that is far from it.",
		Cause:   "Its own adapter is down, left out by the settings, or on a rail that does not reach the other GPU's. The data then crosses the CPU, slowly, or UCX copies it through host memory.",
		Fix:     "Give the GPU its own adapter back, route between the rails, or pair GPUs on one rail.",
	},
	{
		Code:    ACSEnabled,
		Summary: "A PCIe bridge between a GPU and its adapter redirects their traffic to the CPU.",
		Cause:   "With Access Control Services (ACS) on, GPUDirect traffic makes a detour through the root complex, which is slow and can hang.",
		Fix:     "On bare metal turn ACS off, in the firmware's setup or with setpci -s BRIDGE ECAP_ACS+0x6.w=0000. A host of virtual machines needs ACS; enable ATS on the adapters there.",
	},
	{
		Code:    MemlockLimit,
		Summary: "The limit on locked memory is too low for RDMA.",
		Cause:   "Queues and registered buffers are locked in memory. Containers, systemd and schedulers often allow only 64 KiB or 8 MiB.",
		Fix:     "Make ulimit -l print unlimited inside the job (docker: --ulimit memlock=-1; systemd and slurmd: LimitMEMLOCK=infinity; Kubernetes: the IPC_LOCK capability).",
	},
}
