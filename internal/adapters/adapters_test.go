package adapters_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/adapters"
)

// verbs is an adapter as ibv_devinfo shows it.
func verbs(name string, vendor, part uint32) *host.Device {
	return &host.Device{Name: name, VendorOUI: host.Known(vendor), PartID: host.Known(part)}
}

func TestFamilies(t *testing.T) {
	for adapter, want := range map[*host.Device]adapters.Family{
		{Name: "mlx5_bond_0"}:                    adapters.Mlx5,
		{Name: "ibp24s0"}:                        adapters.Mlx5,
		{Name: "rdmap16s27"}:                     adapters.EFA,
		{Name: "rocep1s0"}:                       adapters.Unknown,
		verbs("ibp3s0", 0x02c9, 4099):            adapters.Mlx4,
		verbs("rocep1s0", 0x02c9, 4125):          adapters.Mlx5,
		verbs("rocep1s0", 0x8086, 0x1592):        adapters.IRDMA,
		verbs("rocep1s0", 0x14e4, 0x1760):        adapters.BnxtRE,
		verbs("ibp1s0", 0x1077, 0x7322):          adapters.Unknown,
		verbs("rocep9s0", 0x1dd8, 4099):          adapters.Ionic, // its virtual function has ConnectX-3's id
		{Name: "rxe0", PCI: pci("mlx5_core")}:    adapters.SoftRoCE,
		{Name: "rdmap1s0", PCI: pci("ice")}:      adapters.IRDMA,
		{Name: "rocep26s0", PCI: pci("bnxt_en")}: adapters.BnxtRE,
	} {
		assert.Equal(t, want, adapters.Of(adapter).Family, "%+v", adapter)
	}
}

func pci(driver string) host.PCI { return host.PCI{Driver: host.Known(driver)} }

func TestAnAdaptersOwnFactsComeFirst(t *testing.T) {
	e810 := verbs("irdma0", 0x8086, 0x1592)
	assert.True(t, adapters.Of(e810).SRQ.Is(false))
	assert.True(t, adapters.Of(e810).UD)

	e810.SRQ, e810.NodeType = host.Known(true), host.Known("RNIC")
	kind := adapters.Of(e810)
	assert.True(t, kind.SRQ.Is(true))
	assert.True(t, kind.IWARP)
	assert.False(t, kind.UD)
}

func TestEFAGenerations(t *testing.T) {
	for part, want := range map[uint32][2]bool{0xefa0: {false, false}, 0xefa1: {true, false}, 0xefa2: {true, true}, 0xefa3: {true, true}} {
		kind := adapters.Of(verbs("rdmap0s6", 0x1d0f, part))
		assert.Equal(t, want, [2]bool{kind.Reads, kind.Writes}, "%#x", part)
		assert.False(t, kind.RC)
	}
}
