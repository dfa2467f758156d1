package recorded

// An MD is a memory domain's attributes. Memory types are bit maps, host memory being 1.
type MD struct {
	Name                   string
	ComponentName          string `json:"component_name"`
	Flags                  uint64
	MaxAlloc               uint64 `json:"max_alloc"`
	MaxReg                 uint64 `json:"max_reg"`
	RegMemTypes            uint64 `json:"reg_mem_types"`
	RegNonblockMemTypes    uint64 `json:"reg_nonblock_mem_types"`
	CacheMemTypes          uint64 `json:"cache_mem_types"`
	GVAMemTypes            uint64 `json:"gva_mem_types"`
	DetectMemTypes         uint64 `json:"detect_mem_types"`
	AllocMemTypes          uint64 `json:"alloc_mem_types"`
	AccessMemTypes         uint64 `json:"access_mem_types"`
	DMABufMemTypes         uint64 `json:"dmabuf_mem_types"`
	RegCost                Linear `json:"reg_cost"`
	RkeyPackedSize         uint64 `json:"rkey_packed_size"`
	ExportedMkeyPackedSize uint64 `json:"exported_mkey_packed_size"`
	RegAlignment           uint64 `json:"reg_alignment"`
}

// A Resource is a transport on a device, opened.
type Resource struct {
	Index      int
	TL, Device string
	DevType    int    `json:"dev_type"`
	SysDevice  int    `json:"sys_device"`
	TLNameCsum uint16 `json:"tl_name_csum"`
	MDIndex    int    `json:"md_index"`
	DevIndex   int    `json:"dev_index"`
	// Flags has 1 for a resource that is only auxiliary.
	Flags            uint
	Scalable, Atomic bool
	DeviceAddr       Hex `json:"device_addr"`
	IfaceAddr        Hex `json:"iface_addr"`

	// Attr is uct_iface_query's answer. Selection uses [Resource.SelectionAttr].
	Attr    IfaceAttr
	UCPAttr struct {
		Latency   *Linear
		Bandwidth *Bandwidth
	} `json:"ucp_attr"`
	Distance  struct{ Latency, Bandwidth Float }
	PortSpeed int `json:"port_speed"`
	Perf      Perf
	IB        *IB
}

// SelectionAttr returns UCP's copy of the attributes, which adds NUMA latency.
func (r *Resource) SelectionAttr() IfaceAttr {
	attr := r.Attr
	if r.UCPAttr.Latency != nil {
		attr.Latency = *r.UCPAttr.Latency
	}
	if r.UCPAttr.Bandwidth != nil {
		attr.Bandwidth = *r.UCPAttr.Bandwidth
	}
	return attr
}

// IfaceAttr is uct_iface_attr_t.
type IfaceAttr struct {
	Cap struct {
		Put, Get, AM       Limits
		Tag                struct{ Recv, Eager, Rndv Limits }
		Atomic32, Atomic64 AtomicOps
		Flags              uint64
		EventFlags         uint64 `json:"event_flags"`
	}
	DeviceAddrLen int `json:"device_addr_len"`
	IfaceAddrLen  int `json:"iface_addr_len"`
	EPAddrLen     int `json:"ep_addr_len"`
	Overhead      Float
	Bandwidth     Bandwidth
	Latency       Linear
	Priority      int
	MaxNumEPs     uint64 `json:"max_num_eps"`
	DevNumPaths   int    `json:"dev_num_paths"`
}

// Limits are the sizes that an operation allows. Those that it lacks are zero.
type Limits struct {
	MaxShort       uint64 `json:"max_short"`
	MaxBcopy       uint64 `json:"max_bcopy"`
	MinZcopy       uint64 `json:"min_zcopy"`
	MaxZcopy       uint64 `json:"max_zcopy"`
	OptZcopyAlign  uint64 `json:"opt_zcopy_align"`
	AlignMTU       uint64 `json:"align_mtu"`
	MaxHdr         uint64 `json:"max_hdr"`
	MaxIOV         uint64 `json:"max_iov"`
	MinRecv        uint64 `json:"min_recv"`
	MaxOutstanding uint64 `json:"max_outstanding"`
}

// AtomicOps are bit maps of the atomic operations without and with a fetch.
type AtomicOps struct {
	OpFlags  uint64 `json:"op_flags"`
	FopFlags uint64 `json:"fop_flags"`
}

// Perf is what uct_iface_estimate_perf answered.
type Perf struct {
	Flags          uint64
	MaxInflightEPs uint64        `json:"max_inflight_eps"`
	AMBcopy        OperationPerf `json:"am_bcopy"`
	PutZcopy       OperationPerf `json:"put_zcopy"`
	GetZcopy       OperationPerf `json:"get_zcopy"`
}

// OperationPerf is an operation's bandwidth on the interface, and on one of its paths.
type OperationPerf struct {
	Bandwidth     Bandwidth
	PathBandwidth Bandwidth `json:"path_bandwidth"`
}
