package host

// NCCL is the NCCL library that a process would load, and its settings.
type NCCL struct {
	// Version is as NCCL prints it, without the CUDA version: 2.27.7.
	Version Fact[string] `json:"version,omitzero"`
	// Env holds the NCCL_* variables of the process. It is nil if they are unknown.
	Env map[string]string `json:"env,omitzero"`
	// Conf holds the settings of the user's and the machine's nccl.conf, joined
	// as NCCL joins them. Env overrides it. It is nil if they are unknown.
	Conf map[string]string `json:"conf,omitzero"`
}
