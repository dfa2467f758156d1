package recorded

// A Pair is what UCX decided between two hosts. Nested names are those of UCX's own structs.
type Pair struct {
	origin
	ID string
	// Tags say how the hosts were made; the first is healthy, faulty, same-host, ...
	Tags       []string
	HostIDA    string            `json:"host_a"`
	HostIDB    string            `json:"host_b"`
	EnvA       map[string]string `json:"env_a"`
	EnvB       map[string]string `json:"env_b"`
	Features   []string
	PeerErrors bool `json:"peer_errors"`
	// These are nil on a host without GPUs.
	CUDAA *CUDA `json:"cuda_a"`
	CUDAB *CUDA `json:"cuda_b"`

	A, B Side
	// A direction is nil if a side did not open. Versions lines have no BToA.
	AToB *Direction `json:"a_to_b"`
	BToA *Direction `json:"b_to_a"`
	// BUnpacked is, in versions lines, B's reading of its own address.
	BUnpacked *Unpacked `json:"b_unpacked"`
	// Protocols is, in routes lines, how A would move a large buffer between its GPU and B's.
	Protocols struct {
		Put, Get   Protocol
		Rendezvous Protocol `json:"rndv_recv"`
	}
}

// A Protocol is a row of UCX_PROTO_INFO.
type Protocol struct{ Protocol, Lanes string }

// CUDA is what a process had done with CUDA when it started UCX.
type CUDA struct {
	// Visible is CUDA_VISIBLE_DEVICES, or nil. The others are ordinals among those.
	Visible, Contexts []int
	Current           *int
}

// GPUs returns the same as a value for wireup.Options.GPUs.
func (c *CUDA) GPUs() []int {
	switch {
	case c == nil, c.Current == nil && len(c.Contexts) > 0:
		return nil
	case c.Current == nil:
		return []int{-1}
	case c.Visible == nil:
		return []int{*c.Current}
	}
	return []int{c.Visible[*c.Current]}
}

// A Side is one UCP worker. If Error is set, it has only its UCX version and Log.
type Side struct {
	Failure
	UCX            string
	UUID           UUID
	RCache         bool
	Address        Hex
	AddressNetOnly Hex `json:"address_net_only"`
	MDs            []MD
	Resources      []Resource
	// Buffer says, in routes lines, whether UCX knew a GPU buffer for one, and which memory domains registered it.
	Buffer struct {
		Detected   bool
		Registered []string
	}
}

// Resource returns the resource with that Index, or nil.
func (s *Side) Resource(index int) *Resource {
	for i := range s.Resources {
		if s.Resources[i].Index == index {
			return &s.Resources[i]
		}
	}
	return nil
}

// A Direction is what one side made of the other's address.
type Direction struct {
	// Reach has a verdict for every two resources of one transport.
	Reach    []Verdict
	Unpacked Unpacked
	EP       Endpoint
}

// A Verdict is uct_iface_is_reachable_v2's, between two resource indexes.
type Verdict struct {
	Local, Remote int
	Reachable     bool
	Reason        string
}

// Unpacked is ucp_address_unpack's reading of a worker address.
type Unpacked struct {
	Failure
	UUID UUID
	Name string
	// AddrVersion is 0 for v1 and 1 for v2.
	AddrVersion int `json:"addr_version"`
	DstVersion  int `json:"dst_version"`
	Entries     []Entry
}

// An Entry is one interface in a worker address.
type Entry struct {
	DevAddr Hex `json:"dev_addr"`
	// IfaceAddr is nil where an older release keeps no length for it.
	IfaceAddr   Hex       `json:"iface_addr"`
	NumEPAddrs  int       `json:"num_ep_addrs"`
	IfaceAttr   EntryAttr `json:"iface_attr"`
	DevNumPaths int       `json:"dev_num_paths"`
	TLNameCsum  uint16    `json:"tl_name_csum"`
	MDIndex     int       `json:"md_index"`
	SysDev      int       `json:"sys_dev"`
	DevIndex    int       `json:"dev_index"`
}

// EntryAttr is what a worker address says about an interface.
type EntryAttr struct {
	Flags               uint64
	Overhead, Bandwidth Float
	Priority            int
	LatOvh              Float `json:"lat_ovh"`
	Atomic              struct{ Atomic32, Atomic64 AtomicOps }
	SegSize             uint64 `json:"seg_size"`
}

// An Endpoint is the outcome of ucp_ep_create.
type Endpoint struct {
	Failure
	// Stage says where it failed: unpack, select or connect.
	Stage     string
	Lanes     []Lane
	Key       Key
	InitFlags uint `json:"init_flags"`
	// Printed holds the lane lines of ucp_ep_print_info.
	Printed []string
}

// A Lane is one lane of an endpoint.
type Lane struct {
	TL, Device string
	// RemoteEntry is an index into the Entries of the direction's Unpacked.
	RemoteEntry int      `json:"remote_entry"`
	RscIndex    int      `json:"rsc_index"`
	DstMDIndex  int      `json:"dst_md_index"`
	DstSysDev   int      `json:"dst_sys_dev"`
	PathIndex   int      `json:"path_index"`
	LaneTypes   []string `json:"lane_types"`
	PortSpeed   int      `json:"port_speed"`
	SegSize     uint64   `json:"seg_size"`
}

// A Key gives lanes by role, best first. A nil stands for no lane.
type Key struct {
	AMLane         *int   `json:"am_lane"`
	TagLane        *int   `json:"tag_lane"`
	WireupMsgLane  *int   `json:"wireup_msg_lane"`
	CMLane         *int   `json:"cm_lane"`
	KeepaliveLane  *int   `json:"keepalive_lane"`
	RkeyPtrLane    *int   `json:"rkey_ptr_lane"`
	RMALanes       []*int `json:"rma_lanes"`
	RMABWLanes     []*int `json:"rma_bw_lanes"`
	AMOLanes       []*int `json:"amo_lanes"`
	AMBWLanes      []*int `json:"am_bw_lanes"`
	RMABWMDMap     uint64 `json:"rma_bw_md_map"`
	RMAMDMap       uint64 `json:"rma_md_map"`
	ReachableMDMap uint64 `json:"reachable_md_map"`
	ErrMode        int    `json:"err_mode"`
	Flags          uint
	DstVersion     int `json:"dst_version"`
}
