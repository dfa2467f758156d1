package recorded

// A DevAddr is what UCX read in one packed IB or RoCE device address.
type DevAddr struct {
	ID, UCX string
	// PackedFrom is what UCX packed into Address. It is nil for arbitrary bytes.
	PackedFrom *AddressFields `json:"packed_from"`
	Address    Hex
	// Status is "Success", or UCX's error, and then Fields is nil.
	Status string
	Fields *AddressFields
	// Text is uct_ib_address_str's, and nil where that aborts.
	Text *string
}

// AddressFields is uct_ib_address_pack_params_t.
type AddressFields struct {
	// Flags has 1 Ethernet, 2 interface id, 4 subnet prefix, 8 path MTU, 16 GID index, 32 P_Key.
	Flags uint8
	GID   Hex
	LID   uint16
	// PathMTU is 1 to 5 for 256 to 4096 bytes.
	PathMTU  uint8 `json:"path_mtu"`
	GIDIndex uint8 `json:"gid_index"`
	PKey     uint16
	// RoCEVersion is 0 v1, 1 v1.5, 2 v2, 3 any.
	RoCEVersion uint8 `json:"roce_version"`
	// AddrFamily is 2 for IPv4 and 10 for IPv6.
	AddrFamily int `json:"addr_family"`
}

// A Reach is UCX's verdict on one peer address, from the first resource of a
// host. If Error is set, the port did not open and there is no verdict.
type Reach struct {
	origin
	Failure
	ID, UCX string
	HostID  string `json:"host"`
	Env     map[string]string
	// Local has only TL, Device, DeviceAddr and IB.
	Local  *Resource
	Remote Hex
	// Scope is "network" or "device".
	Scope     string
	Reachable bool
	Reason    string
}

// IB is what UCX chose for an IB or RoCE interface.
type IB struct {
	GID         Hex
	GIDIndex    int `json:"gid_index"`
	PKey        uint16
	RoCEVersion uint8 `json:"roce_version"`
	// AddrPrefixBits is nil on InfiniBand.
	AddrPrefixBits *int `json:"addr_prefix_bits"`
}
