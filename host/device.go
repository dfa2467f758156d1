package host

import "github.com/reachwire/reachwire/ibaddr"

// A Device is an RDMA adapter, as verbs names it: mlx5_0.
type Device struct {
	Name string `json:"name"`
	// NodeType is CA for InfiniBand and RoCE adapters, RNIC for iWARP, unspecified for EFA.
	NodeType     Fact[string]      `json:"node_type,omitzero"`
	NodeGUID     Fact[ibaddr.GUID] `json:"node_guid,omitzero"`
	SysImageGUID Fact[ibaddr.GUID] `json:"sys_image_guid,omitzero"`
	Firmware     Fact[string]      `json:"firmware,omitzero"`
	BoardID      Fact[string]      `json:"board_id,omitzero"`
	// PartID is verbs' vendor_part_id. On a PCI device it is the PCI device id.
	PartID Fact[uint32] `json:"part_id,omitzero"`
	// VendorOUI is verbs' vendor_id: 0x02c9 for Mellanox.
	VendorOUI Fact[uint32] `json:"vendor_oui,omitzero"`
	PCI       PCI          `json:"pci,omitzero"`
	// Accessible says whether the process can read and write its /dev/infiniband/uverbsN.
	Accessible Fact[bool] `json:"accessible,omitzero"`
	// NoVerbs says that the kernel has no uverbsN for it, although it has for others.
	// Such a device, as the smi device of a multi-plane adapter, serves management alone.
	NoVerbs bool `json:"no_verbs,omitzero"`
	// ManagesSwitch says that its vital product data marks it SW_MNG: it manages the machine's NVSwitches.
	ManagesSwitch bool `json:"manages_switch,omitzero"`
	// Switchdev says that its embedded switch is in switchdev mode. It then has a port for each possible vport.
	Switchdev bool `json:"switchdev,omitzero"`

	// Sysfs shows none of these capabilities.
	SRQ          Fact[bool]   `json:"srq,omitzero"`
	DC           Fact[bool]   `json:"dc,omitzero"`
	DEVX         Fact[bool]   `json:"devx,omitzero"`
	TagMatching  Fact[bool]   `json:"tag_matching,omitzero"`
	LAG          Fact[int]    `json:"lag,omitzero"`
	DeviceMemory Fact[uint64] `json:"device_memory,omitzero"`

	Ports List[Port] `json:"ports,omitzero" merge:"keep"`
}

// Port returns the port of that number, or nil.
func (d *Device) Port(number int) *Port {
	for i := range d.Ports {
		if d.Ports[i].Number == number {
			return &d.Ports[i]
		}
	}
	return nil
}

// A Port is one port of a Device. Numbers start at 1.
type Port struct {
	Number    int                    `json:"number"`
	State     Fact[PortState]        `json:"state,omitzero"`
	PhysState Fact[PhysState]        `json:"phys_state,omitzero"`
	LinkLayer Fact[ibaddr.LinkLayer] `json:"link_layer,omitzero"`
	GUID      Fact[ibaddr.GUID]      `json:"guid,omitzero"`

	// Rate is the nominal rate in Gb/s: Width lanes at Speed.
	Rate      Fact[float64]    `json:"rate_gbps,omitzero"`
	Speed     Fact[LinkSpeed]  `json:"speed,omitzero"`
	Width     Fact[int]        `json:"width,omitzero"`
	ActiveMTU Fact[ibaddr.MTU] `json:"active_mtu,omitzero"`

	LID   Fact[ibaddr.LID] `json:"lid,omitzero"`
	SMLID Fact[ibaddr.LID] `json:"sm_lid,omitzero"`
	LMC   Fact[uint8]      `json:"lmc,omitzero"`
	// SubnetPrefix comes from sources that show it without the GID.
	SubnetPrefix Fact[ibaddr.SubnetPrefix] `json:"subnet_prefix,omitzero"`
	GRHRequired  Fact[bool]                `json:"grh_required,omitzero"`

	// Netdev is the interface that the port belongs to, not a VLAN above it.
	Netdev Fact[string] `json:"netdev,omitzero"`

	// GIDs and PKeys hold the slots that are in use, in the order of their indexes.
	GIDs         List[GIDEntry]  `json:"gids,omitzero"`
	GIDsPartial  bool            `json:"gids_partial,omitzero"`
	PKeys        List[PKeyEntry] `json:"pkeys,omitzero"`
	PKeysPartial bool            `json:"pkeys_partial,omitzero"`
	// NoGIDTable says that the GID table has no slots at all, as on mlx5 with RoCE turned off.
	NoGIDTable bool `json:"no_gid_table,omitzero"`
}

// GID returns the entry at that index of the GID table, or nil.
func (p *Port) GID(index int) *GIDEntry {
	for i := range p.GIDs {
		if p.GIDs[i].Index == index {
			return &p.GIDs[i]
		}
	}
	return nil
}

// A GIDEntry is one used slot of a port's GID table.
type GIDEntry struct {
	Index int        `json:"index"`
	GID   ibaddr.GID `json:"gid"`
	// Version and Netdev mean something on Ethernet only. The kernel names the
	// interface even if it is in another network namespace.
	Version Fact[ibaddr.RoCEVersion] `json:"version,omitzero"`
	Netdev  Fact[string]             `json:"netdev,omitzero"`
}

// A PKeyEntry is one used slot of a port's P_Key table.
type PKeyEntry struct {
	Index int         `json:"index"`
	PKey  ibaddr.PKey `json:"pkey"`
}

// A PortState is a port's logical state.
type PortState string

// The logical states, in the kernel's order from 1.
const (
	PortDown        PortState = "down"
	PortInit        PortState = "init"
	PortArmed       PortState = "armed"
	PortActive      PortState = "active"
	PortActiveDefer PortState = "active_defer"
)

// A PhysState is a port's physical state.
type PhysState string

// The physical states, in the kernel's order from 1.
const (
	PhysSleep         PhysState = "sleep"
	PhysPolling       PhysState = "polling"
	PhysDisabled      PhysState = "disabled"
	PhysTraining      PhysState = "training"
	PhysLinkUp        PhysState = "link_up"
	PhysErrorRecovery PhysState = "error_recovery"
	PhysTest          PhysState = "phy_test"
)

// A LinkSpeed is the speed of one lane. RoCE ports use these names too.
type LinkSpeed string

// The lane speeds, slowest first.
const (
	SDR   LinkSpeed = "SDR"
	DDR   LinkSpeed = "DDR"
	QDR   LinkSpeed = "QDR"
	FDR10 LinkSpeed = "FDR10"
	FDR   LinkSpeed = "FDR"
	EDR   LinkSpeed = "EDR"
	HDR   LinkSpeed = "HDR"
	NDR   LinkSpeed = "NDR"
	XDR   LinkSpeed = "XDR"
)
