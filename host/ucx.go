package host

// UCX is the UCX installation that a process would load, and its settings.
type UCX struct {
	// Version is as UCX prints it: 1.22.0.
	Version Fact[string] `json:"version,omitzero"`
	// Env holds the UCX_* variables of the process. It is nil if they are unknown.
	Env map[string]string `json:"env,omitzero"`
	// Conf holds the sections of its ucx.conf files. Later ones override earlier ones.
	Conf List[ConfSection] `json:"conf,omitzero" merge:"whole"`
	// Modules names its transport modules in directory order, which is the order
	// in which they load: libuct_ib.so is ib, libuct_ib_mlx5_gda.so is ib_mlx5_gda.
	Modules List[string] `json:"modules,omitzero"`
	// Resources holds what ucx_info -d listed.
	Resources        List[UCXResource] `json:"resources,omitzero"`
	ResourcesPartial bool              `json:"resources_partial,omitzero"`
	// KernelModules names those of knem, xpmem and gdrdrv whose device exists.
	KernelModules List[string] `json:"kernel_modules,omitzero"`
}

// A ConfSection is one section of a ucx.conf file.
type ConfSection struct {
	// When holds the conditions under which it applies: "CPU vendor": "AMD".
	When     map[string]string `json:"when,omitzero"`
	Settings map[string]string `json:"settings,omitzero"`
}

// A UCXResource is a transport on a device: rc_mlx5 on mlx5_0:1.
type UCXResource struct {
	Transport string `json:"transport"`
	Device    string `json:"device"`
}
