package capture_test

import (
	"encoding/json"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host/capture"
)

// bridgeConfig has AER first in its list of capabilities, and then ACS with those controls.
func bridgeConfig(controls byte) string {
	config := make([]byte, 4096)
	config[0x19], config[0x1a] = 0x18, 0x1b
	copy(config[0x100:], "\x01\x00\x81\x14")
	copy(config[0x148:], []byte{0x0d, 0, 1, 0, 0x1f, 0, controls})
	return string(config)
}

func TestAGPUServersFacts(t *testing.T) {
	const (
		bridge   = "sys/devices/pci0000:17/0000:17:01.0/"
		gpu, nic = bridge + "0000:18:00.0/", bridge + "0000:19:00.0/"
		ib, roce = nic + "infiniband/mlx5_0/", "sys/class/infiniband/mlx5_1/"
	)
	read := func(config string) string {
		files := fstest.MapFS{roce + "ports/1/gids": {Mode: fs.ModeDir}}
		for name, content := range map[string]string{
			bridge + "config": config, gpu + "class": "0x030200", gpu + "vendor": "0x10de", gpu + "iommu_group/type": "DMA-FQ",
			nic + "vendor": "0x15b3", nic + "device": "0x1021", nic + "vpd": "\x82\x90V0\x0bSMDL=SW_MNG",
			ib + "ports/1/link_layer": "InfiniBand", roce + "ports/1/link_layer": "Ethernet",
			roce + "device/vendor": "0x15b3", roce + "device/device": "0x101e", roce + "device/config": "", roce + "device/net/r0/phys_port_name": "pf0vf0",
			"sys/class/infiniband_verbs/uverbs0/ibdev": "mlx5_1", "sys/module/efa_nv_peermem/version": "1",
			"sys/class/net/bond0/bonding/mode": "802.3ad 4", "sys/class/net/eth3/bonding_slave/mii_status": "down",
			"proc/driver/nvidia/gpus/0000:18:00.0/information": "GPU UUID: \t GPU-5f2a\n",
			"proc/self/limits":                        "Max locked memory         65536                unlimited            bytes\n",
			"proc/self/status":                        "CapEff:\t0000000000004000\n",
			"proc/self/ns/user":                       "user:[4026532001]",
			"proc/self/environ":                       "NCCL_IB_TC=96\x00CUDA_VISIBLE_DEVICES=1\x00TOKEN=secret\x00",
			"proc/sys/net/ipv4/conf/all/accept_local": "1", "proc/sys/net/ipv6/conf/eth3/ignore_routes_with_linkdown": "0",
			"etc/nccl.conf": "NCCL_A=1\nNCCL_B=1\n", "nccl.conf": "NCCL_A=2\n",
		} {
			files[name] = &fstest.MapFile{Data: []byte(content)}
		}
		for name, target := range map[string]string{"sys/bus/pci/devices/0000:18:00.0": "/" + gpu, "sys/class/infiniband/mlx5_0": "/" + ib, ib + "device": "../.."} {
			files[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		}
		result, err := capture.Read(files)
		require.NoError(t, err)
		snapshot, err := json.Marshal(result.Host)
		require.NoError(t, err)
		return strings.ReplaceAll(string(snapshot), `"`, "")
	}
	snapshot := read(bridgeConfig(0x1d))
	for _, piece := range []string{
		"bridges:[{address:0000:17:01.0,first_bus:24,last_bus:27,redirects:true}],iommu:translated", "no_verbs:true,manages_switch:true",
		"virtual_function:true},switchdev:true", "gids:[],no_gid_table:true", "bond_mode:802.3ad", "bond_link_up:false", "uuid:GPU-5f2a",
		"memlock:65536,memlock_exempt:false", "efa_peer_memory:true", "all/accept_local:1", "eth3/ignore_routes_with_linkdown:0",
		"nccl:{env:{NCCL_IB_TC:96},conf:{NCCL_A:2,NCCL_B:1}},cuda:{env:{CUDA_VISIBLE_DEVICES:1}}",
	} {
		assert.Contains(t, snapshot, piece)
	}
	assert.Contains(t, read(bridgeConfig(0x01)), "last_bus:27}]")
	assert.NotContains(t, read(bridgeConfig(0x1d)[:64]), "bridges", "what a user other than root reads")
}
