package fabric

// The codes of what a job's libraries report. A log also gives those of a pair of hosts.
const (
	CompletionError     Code = "completion-error"
	RegistrationFailed  Code = "registration-failed"
	UnexplainedError    Code = "unexplained-error"
	SuspectPeer         Code = "suspect-peer"
	NoGPUTransport      Code = "no-gpu-transport"
	EmulatedRMA         Code = "emulated-rma"
	VerbsLibraryMissing Code = "verbs-library-missing"
	SharedMemoryFull    Code = "shared-memory-full"
	ResourceExhausted   Code = "resource-exhausted"
	AdapterFault        Code = "adapter-fault"
)

var logCodes = []Entry{
	{
		Code:    CompletionError,
		Summary: "An RDMA operation ended with an error other than a timeout.",
		Cause:   "The adapter or the peer refused the operation. Access and protection errors mean a buffer that is not registered, or GPU memory that the adapter cannot reach. Length and request errors can mean unequal MTUs.",
		Fix:     "Look for an earlier error on the peer. For GPU memory, check GPUDirect, and that ACS and the IOMMU let the adapter reach the GPU. Compare active_mtu on both hosts.",
	},
	{
		Code:    RegistrationFailed,
		Summary: "The kernel refused to register memory for RDMA.",
		Cause:   "Registered memory is locked, so it counts against the memlock limit, which is small in containers and under some schedulers. GPU memory also needs nvidia_peermem or dma-buf.",
		Fix:     "For \"Cannot allocate memory\", make ulimit -l print unlimited inside the job (docker: --ulimit memlock=-1; Kubernetes: the IPC_LOCK capability). For \"Bad address\" on GPU memory, load nvidia_peermem.",
	},
	{
		Code:    UnexplainedError,
		Summary: "The log has errors that reachwire does not know.",
		Cause:   "A line reports a failure but matches none of the known messages, so the log cannot show that the job's connections work. One with which UCX aborted the process is an error.",
		Fix:     "Read the lines quoted. UCX_LOG_LEVEL=diag or NCCL_DEBUG=INFO prints what led up to them.",
	},
	{
		Code:    SuspectPeer,
		Summary: "Most errors, from several hosts, point at one peer.",
		Cause:   "When a host, a port or a process fails, the errors appear on the hosts that were talking to it, and often none on the host itself.",
		Fix:     "Read that host's own output, and run reachwire health on it.",
	},
	{
		Code:    NoGPUTransport,
		Summary: "The job sees no GPU, or UCX has no transport for GPU memory.",
		Cause:   "CUDA_VISIBLE_DEVICES can hide every GPU. And UCX needs cuda_copy (on AMD, rocm_copy) to tell a GPU buffer from host memory. UCX_TLS may leave it out, or the build may lack it. A transfer then fails, crashes or is copied through the host.",
		Fix:     "Add cuda_copy and cuda_ipc to UCX_TLS, or unset it. If ucx_info -d does not list cuda_copy, use a UCX that was built with CUDA.",
	},
	{
		Code:    EmulatedRMA,
		Summary: "UCX emulates remote reads or writes with messages.",
		Cause:   "No lane can read or write the peer's memory directly, so both CPUs copy the data in pieces. The transport may lack RMA, or the adapter may be unable to register that kind of memory.",
		Fix:     "Allow an RDMA transport with RMA in UCX_TLS (rc or dc; on EFA, srd of a recent UCX). For GPU memory, also check GPUDirect.",
	},
	{
		Code:    VerbsLibraryMissing,
		Summary: "libibverbs, or its provider for the adapter, is missing or does not fit the kernel.",
		Cause:   "A program then sees no RDMA device, although the kernel has one, and most fall back to TCP. Container images often lack these libraries.",
		Fix:     "Where the job runs, install libibverbs1 and ibverbs-providers (RPM: libibverbs), or the vendor's provider that matches the host's driver. ibv_devinfo must then list the adapter.",
	},
	{
		Code:    SharedMemoryFull,
		Summary: "/dev/shm, or another store of shared memory, is too small.",
		Cause:   "The ranks of one host talk through shared memory. A container gets 64 MiB of it by default, and jobs that crashed leave their segments behind.",
		Fix:     "Check df /dev/shm inside the job, and enlarge it (docker: --shm-size or --ipc=host; Kubernetes: an emptyDir with medium Memory on /dev/shm).",
	},
	{
		Code:    ResourceExhausted,
		Summary: "The adapter or the process ran out of something that each connection needs.",
		Cause:   "Each process takes doorbell (UAR) pages of the adapter, and each connection takes file descriptors, ports or queue pairs.",
		Fix:     "Raise the limit that the finding names, or run fewer processes on each host.",
	},
	{
		Code:    AdapterFault,
		Summary: "An adapter or its firmware reported a fault.",
		Cause:   "After a fatal error the driver resets the adapter, which ends all of its connections.",
		Fix:     "Read dmesg on that host, and run reachwire health there. If it happens again, update the firmware or replace the adapter.",
	},
}
