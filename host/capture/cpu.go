package capture

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
)

// The names are those of UCX 1.22's ucs_cpu_vendor_name and ucs_cpu_model_name.
const unknownToUCX = "unknown"

var x86Vendors = map[string]string{"GenuineIntel": "Intel", "AuthenticAMD": "AMD", "CentaurHauls": "Zhaoxin", "Shanghai": "Zhaoxin"}

// cpuModels is keyed by family and model on x86, and by implementer and part on ARM.
// No models means the whole family.
var cpuModels = []struct {
	vendor, name string
	family       int
	models       []int
}{
	{"Intel", "Nehalem", 6, []int{26, 30, 31, 46}},
	{"Intel", "Westmere", 6, []int{37, 44, 47}},
	{"Intel", "SandyBridge", 6, []int{42, 45}},
	{"Intel", "IvyBridge", 6, []int{58, 62}},
	{"Intel", "Haswell", 6, []int{60, 63, 69, 70}},
	{"Intel", "Broadwell", 6, []int{61, 71, 79, 86}},
	{"Intel", "Skylake", 6, []int{78, 85, 94}},
	{"Intel", "Icelake", 6, []int{106, 108, 126}},
	{"Intel", "Emerald Rapids", 6, []int{207}},
	{"AMD", "Naples", 23, []int{41}},
	{"AMD", "Rome", 23, []int{49}},
	{"AMD", "Milan", 25, []int{0, 1}},
	{"AMD", "Genoa", 25, []int{17, 144}},
	{"AMD", "Turin", 26, nil},
	{"Zhaoxin", "Zhangjiang", 6, []int{15}},
	{"Zhaoxin", "Wudaokou", 7, []int{27}},
	{"Zhaoxin", "Lujiazui", 7, []int{59}},
	{"Nvidia", "Grace", 0, []int{0xd4f}},
	{"Nvidia", "Vera", 0, []int{0x010}},
	{"Fujitsu ARM", "FUJITSU-A64FX", 0, []int{0x001}},
	{"Fujitsu ARM", "FUJITSU-MONAKA", 0, []int{0x003}},
}

// armVendors has ARM's own cores under Nvidia, as UCX does.
var armVendors = map[int]string{0x41: "Nvidia", 0x4e: "Nvidia", 0x46: "Fujitsu ARM"}

func readCPU(cpuinfo string) host.CPU {
	value := func(name string) string { return field(cpuinfo, name, ":") }
	if id := value("vendor_id"); id != "" {
		vendor, ok := x86Vendors[id]
		if !ok {
			vendor = unknownToUCX
		}
		return identifyCPU(vendor, number[int](value("cpu family")), number[int](value("model")), unknownToUCX)
	}
	if implementer, ok := number[int](value("CPU implementer")).Get(); ok {
		vendor, ok := armVendors[implementer]
		if !ok {
			vendor = "Generic ARM"
		}
		return identifyCPU(vendor, host.Known(0), number[int](value("CPU part")), "ARM 64-bit")
	}
	switch {
	case strings.HasPrefix(value("cpu"), "POWER"):
		return host.CPU{Vendor: host.Known("Generic PPC"), Model: host.Known(unknownToUCX)}
	case strings.HasPrefix(value("isa"), "rv64"):
		return host.CPU{Vendor: host.Known("Generic RV64G"), Model: host.Known("RV64G")}
	}
	return host.CPU{}
}

func identifyCPU(vendor string, family, model host.Fact[int], otherwise string) host.CPU {
	cpu := host.CPU{Vendor: host.Known(vendor)}
	if !family.IsKnown() || !model.IsKnown() {
		return cpu
	}
	cpu.Model = host.Known(otherwise)
	for _, m := range cpuModels {
		if m.vendor == vendor && family.Is(m.family) && (m.models == nil || slices.ContainsFunc(m.models, model.Is)) {
			cpu.Model = host.Known(m.name)
		}
	}
	return cpu
}
