package capture_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/internal/testkit/sysfstest"
)

// FuzzSystemFile replaces one file of sysfs, procfs or /etc, so that each one's reader gets the input whole.
func FuzzSystemFile(f *testing.F) {
	const gpu, eth2 = "/sys/bus/pci/devices/0000:20:00.0/", "/sys/class/net/eth2/"
	base := sysfstest.New(1).Put(sysfstest.RoCE()...).Put(
		"/etc/ucx/ucx.conf", "[a]\nCPU vendor=Intel\nUCX_TLS=rc ;why\n tcp\n[b]\nUCX_IB_PKEY: 1", "/etc/machine-id", "0123abcd",
		"/proc/cpuinfo", "vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t: 17\nCPU implementer\t: 0x41\nCPU part\t: 0xd4f",
		"/proc/self/status", "Uid:\t1\t2\t3\t4\nCpus_allowed_list:\t0-3,8", "/proc/self/environ", "UCX_TLS=rc\x00A=b", "/proc/self/ns/net", "net:[4026531840]",
		"/proc/sys/net/ipv4/conf/eth2/rp_filter", "1", "/proc/sys/kernel/yama/ptrace_scope", "1", "/proc/uptime", "12.50 3.00",
		"/proc/net/vlan/config", "VLAN Dev name | VLAN ID\neth2 | 7 | eth1", "/proc/modules", "nvidia_peermem 16384 0 - Live",
		"/proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.86.15",
		"/proc/driver/nvidia/params", `RegistryDwords: "PeerMappingOverride=1"`, "/proc/driver/nvidia/gpus/0000:20:00.0/information", "Model: \t H100",
		gpu+"class", "0x030200", gpu+"vendor", "0x10de", gpu+"numa_node", "-1",
		"/sys/devices/system/node/node0/cpulist", "0-3", "/sys/devices/system/node/node0/distance", "10 21",
		eth2+"type", "1", eth2+"speed", "400000", eth2+"mtu", "9000", eth2+"address", "A0:88:c2:00:00:01", eth2+"uevent", "DEVTYPE=vlan",
		eth2+"bonding/mode", "802.3ad 4", eth2+"bonding/slaves", "a b",
		"../../node_type", "1: CA", "../../hca_type", "MT4129", "pkeys/0", "0xffff", "lid_mask_count", "0",
	)
	names := slices.Sorted(maps.Keys(base.MapFS))
	for i, name := range names {
		f.Add(uint8(i), string(base.MapFS[name].Data))
	}
	f.Fuzz(func(t *testing.T, file uint8, content string) {
		tree := sysfstest.Tree{MapFS: maps.Clone(base.MapFS)}.Put("/"+names[int(file)%len(names)], content)
		h := capture.ReadSystem(tree)
		require.Len(t, h.Devices, 1, "one file costs one fact")
		_, err := host.Decode([]byte(encode(t, h)))
		require.NoError(t, err)
	})
}
