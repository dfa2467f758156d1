package capture

import (
	"encoding/binary"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/read/paste"
	"github.com/reachwire/reachwire/internal/read/tree"
)

// readPCIe reads what can stand between the GPUs and the adapters: the bridges above them, and the IOMMU.
func readPCIe(h *host.Host, sys, proc tree.Node, sampled bool) {
	var functions []string
	for i := range h.Devices {
		functions = append(functions, h.Devices[i].PCI.Path.Or(""))
	}
	for i := range h.GPUs {
		functions = append(functions, h.GPUs[i].PCI.Path.Or(""))
	}
	functions = slices.DeleteFunc(functions, func(path string) bool { return path == "" })
	if len(h.GPUs) > 0 {
		h.Bridges, h.BridgesPartial = readBridges(sys.At("devices"), functions)
	}
	if h.IOMMU = iommuOf(sys, functions, sampled); h.IOMMU.IsUnknown() {
		if options, err := paste.Parse([]byte(proc.Text("cmdline"))); err == nil {
			h.IOMMU = options.Host.IOMMU
		}
	}
}

// readBridges returns nil if no bridge's configuration can be read. Only root gets more than its first 64 bytes.
func readBridges(devices tree.Node, functions []string) (bridges host.List[host.Bridge], partial bool) {
	const legacyBytes, allBytes, secondaryBus, subordinateBus = 256, 4096, 0x19, 0x1a
	above := map[string]bool{}
	for _, function := range functions {
		for dir := path.Dir(function); pciAddress().MatchString(path.Base(dir)); dir = path.Dir(dir) {
			above[dir] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(above)) {
		config, _ := devices.At(dir + "/config").Read(allBytes)
		if len(config) != legacyBytes && len(config) != allBytes {
			partial = true
			continue
		}
		if bridges == nil {
			bridges = host.List[host.Bridge]{}
		}
		if redirects, hasACS := acsOf(config); hasACS {
			bridges = append(bridges, host.Bridge{
				Address: path.Base(dir), FirstBus: host.Known(config[secondaryBus]), LastBus: host.Known(config[subordinateBus]), Redirects: redirects,
			})
		}
	}
	return bridges, partial && bridges != nil
}

// acsOf walks a function's list of extended capabilities. The numbers are those of linux/pci_regs.h.
func acsOf(config []byte) (redirects, found bool) {
	const first, entryBytes, acs, control, requestRedirect, completionRedirect = 0x100, 8, 0x0d, 6, 0x04, 0x08
	at := first
	// The count ends a list that loops.
	for range len(config) / entryBytes {
		if at < first || at+entryBytes > len(config) {
			break
		}
		header := binary.LittleEndian.Uint32(config[at:])
		if header&0xffff == acs {
			return config[at+control]&(requestRedirect|completionRedirect) != 0, true
		}
		at = int(header>>20) &^ 3
	}
	return false, false
}

// iommuOf goes by the functions' groups. One whose DMA is translated makes it so.
func iommuOf(sys tree.Node, functions []string, sampled bool) (mode host.Fact[host.IOMMUMode]) {
	for _, function := range functions {
		switch kind := sys.Text("devices/" + function + "/iommu_group/type"); {
		case strings.HasPrefix(kind, "DMA"):
			return host.Known(host.IOMMUTranslated)
		case kind == "identity":
			mode = host.Known(host.IOMMUPassthrough)
		}
	}
	if groups := sys.At("kernel/iommu_groups").Names(); mode.IsUnknown() && groups != nil && len(groups) == 0 && !sampled {
		return host.Known(host.IOMMUOff)
	}
	return mode
}
