// Package sysfstest makes sysfs trees of healthy adapters, for tests to damage.
package sysfstest

import (
	"fmt"
	"maps"
	"strings"
	"testing/fstest"
)

// A Tree is a file tree whose root holds sys/ and proc/.
type Tree struct{ fstest.MapFS }

// New returns a host with that many InfiniBand adapters, from mlx5_0 on.
func New(adapters int) Tree {
	t := Tree{fstest.MapFS{}}.Put("/proc/sys/kernel/hostname", "gpu01", "/proc/sys/kernel/random/boot_id", "first-boot")
	for n := range adapters {
		t.Add(n)
	}
	return t
}

// Add adds the adapter mlx5_N.
func (t Tree) Add(n int) {
	guid := fmt.Sprintf("0002:c903:0000:%04x", n+1)
	for name, text := range map[string]string{
		"node_guid": guid, "fw_ver": "28.41.1000",
		"device/uevent":             fmt.Sprintf("PCI_SLOT_NAME=0000:%02x:00.0", 0x18+n),
		"device/current_link_speed": "32.0 GT/s PCIe", "device/max_link_speed": "32.0 GT/s PCIe",
		"device/current_link_width": "16", "device/max_link_width": "16",
		"device/aer_dev_fatal": "Undefined 0\nTOTAL_ERR_FATAL 0",
		"ports/1/state":        "4: ACTIVE", "ports/1/phys_state": "5: LinkUp", "ports/1/rate": "400 Gb/sec (4X NDR)",
		"ports/1/link_layer": "InfiniBand", "ports/1/lid": fmt.Sprintf("%#x", n+7), "ports/1/sm_lid": "0x1",
		"ports/1/gids/0":                "fe80:0000:0000:0000:" + guid,
		"ports/1/counters/symbol_error": "0", "ports/1/counters/link_downed": "0", "ports/1/counters/port_rcv_errors": "0",
		"ports/1/counters/port_xmit_data": "1000", "ports/1/counters/port_xmit_wait": "9",
		"ports/1/hw_counters/lifespan": "10", "ports/1/hw_counters/out_of_buffer": "5", "ports/1/hw_counters/rp_cnp_ignored": "0",
	} {
		t.Put(fmt.Sprintf("/sys/class/infiniband/mlx5_%d/%s", n, name), text)
	}
}

// Path returns a file's name in the tree. A name is taken from the root if it
// starts with a slash, and otherwise from the directory of port mlx5_0:1.
func Path(name string) string {
	if rest, ok := strings.CutPrefix(name, "/"); ok {
		return rest
	}
	if rest, ok := strings.CutPrefix(name, "../../"); ok {
		return "sys/class/infiniband/mlx5_0/" + rest
	}
	return "sys/class/infiniband/mlx5_0/ports/1/" + name
}

// Gone is the content that removes a file or directory.
const Gone = "\x00gone"

// Put takes pairs of a name, as for [Path], and its content.
func (t Tree) Put(pairs ...string) Tree {
	for i := 0; i < len(pairs); i += 2 {
		path := Path(pairs[i])
		if pairs[i+1] != Gone {
			t.MapFS[path] = &fstest.MapFile{Data: []byte(pairs[i+1] + "\n")}
			continue
		}
		maps.DeleteFunc(t.MapFS, func(name string, _ *fstest.MapFile) bool { return name == path || strings.HasPrefix(name, path+"/") })
	}
	return t
}

// RoCE returns the pairs that make mlx5_0:1 a RoCE port on eth2, with ECN on priority 3.
func RoCE() []string {
	pairs := []string{
		"link_layer", "Ethernet", "lid", "0x0", "sm_lid", "0x0", "/sys/class/net/eth2/flags", "0x1003", "/sys/class/net/eth2/operstate", "up",
		"gid_attrs/types/0", "RoCE v2", "gid_attrs/ndevs/0", "eth2",
		"gids/1", "0000:0000:0000:0000:0000:ffff:c000:0201", "gid_attrs/types/1", "RoCE v2", "gid_attrs/ndevs/1", "eth2",
		"/sys/class/net/eth2/ecn/roce_np/cnp_dscp", "48",
	}
	for priority, on := range "00010000" {
		for _, role := range []string{"np", "rp"} {
			pairs = append(pairs, fmt.Sprintf("/sys/class/net/eth2/ecn/roce_%s/enable/%d", role, priority), string(on))
		}
	}
	return pairs
}
