package fabric

// The codes that only a log can show. A log also gives those of a pair of hosts.
const (
	CompletionError    Code = "completion-error"
	RegistrationFailed Code = "registration-failed"
	UnexplainedError   Code = "unexplained-error"
	SuspectPeer        Code = "suspect-peer"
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
		Fix:     "Make ulimit -l print unlimited inside the job (docker: --ulimit memlock=-1; Kubernetes: the IPC_LOCK capability). For GPU memory, load nvidia_peermem.",
	},
	{
		Code:    UnexplainedError,
		Summary: "The log has errors that reachwire does not know.",
		Cause:   "They come from UCX or NCCL but match none of the known messages about connections, so the log cannot show that a connection was set up. One with which UCX aborted the process is an error.",
		Fix:     "Read the lines quoted. UCX_LOG_LEVEL=diag or NCCL_DEBUG=INFO prints what led up to them.",
	},
	{
		Code:    SuspectPeer,
		Summary: "Most errors, from several hosts, point at one peer.",
		Cause:   "When a host, a port or a process fails, the errors appear on the hosts that were talking to it, and often none on the host itself.",
		Fix:     "Read that host's own output, and run reachwire health on it.",
	},
}
