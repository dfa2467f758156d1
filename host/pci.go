package host

// A PCI is a PCI function. Its Address is absent if the device has none.
type PCI struct {
	// Address is domain:bus:slot.function, as in 0000:18:00.0.
	Address Fact[string] `json:"address,omitzero"`
	// Path is its place below /sys/devices: pci0000:17/0000:17:01.0/0000:18:00.0.
	Path     Fact[string] `json:"path,omitzero"`
	VendorID Fact[uint16] `json:"vendor_id,omitzero"`
	DeviceID Fact[uint16] `json:"device_id,omitzero"`
	Driver   Fact[string] `json:"driver,omitzero"`
	// NUMANode is absent where the kernel says -1.
	NUMANode        Fact[int]  `json:"numa_node,omitzero"`
	VirtualFunction Fact[bool] `json:"virtual_function,omitzero"`
	// Link speeds are in GT/s, and widths in lanes.
	LinkSpeed    Fact[float64] `json:"link_speed,omitzero"`
	LinkWidth    Fact[int]     `json:"link_width,omitzero"`
	MaxLinkSpeed Fact[float64] `json:"max_link_speed,omitzero"`
	MaxLinkWidth Fact[int]     `json:"max_link_width,omitzero"`
}

// A Bridge is a PCIe root port or switch port that has Access Control Services (ACS).
// It lies above the functions that have its address in their Path, or whose bus is in its range.
type Bridge struct {
	// Address is empty if the source hides it, as lspci | grep ACSCtl does.
	Address string `json:"address,omitzero"`
	// FirstBus and LastBus bound the buses below it, in its own PCI domain.
	FirstBus Fact[uint8] `json:"first_bus,omitzero"`
	LastBus  Fact[uint8] `json:"last_bus,omitzero"`
	// Redirects says that it sends peer-to-peer traffic up to the CPU: ReqRedir or CmpltRedir is on.
	Redirects bool `json:"redirects,omitzero"`
}

// An IOMMUMode says what the IOMMU does to the DMA of adapters and GPUs.
type IOMMUMode string

// The modes of the IOMMU.
const (
	IOMMUOff         IOMMUMode = "off"
	IOMMUPassthrough IOMMUMode = "passthrough"
	IOMMUTranslated  IOMMUMode = "translated"
)
