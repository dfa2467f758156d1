package capture_test

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/ibaddr"
)

// files describes a tree. A content that begins with "-> " is a link.
type files map[string]string

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func (f files) without(prefix string) files {
	rest := maps.Clone(f)
	maps.DeleteFunc(rest, func(name, _ string) bool { return strings.HasPrefix(name, prefix) })
	return rest
}

func (f files) under(dir string) files {
	moved := files{}
	for name, content := range f {
		moved[dir+name] = content
	}
	return moved
}

func (f files) fs() fstest.MapFS {
	tree := fstest.MapFS{}
	for name, content := range f {
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			tree[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		} else {
			tree[name] = &fstest.MapFile{Data: []byte(content)}
		}
	}
	return tree
}

// read leaves out the counters, which have their own tests.
func (f files) read(t *testing.T) *host.Host {
	t.Helper()
	result, err := capture.Read(f.fs())
	require.NoError(t, err)
	require.Empty(t, result.Conflicts)
	result.Host.Health = nil
	return result.Host
}

func encode(t *testing.T, h *host.Host) string {
	var line bytes.Buffer
	require.NoError(t, host.Encode(&line, h))
	return line.String()
}

const (
	nic     = "sys/devices/pci0000:17/0000:17:01.0/0000:18:00.0/"
	gpu     = "sys/devices/pci0000:17/0000:17:01.0/0000:19:00.0/"
	adapter = nic + "infiniband/mlx5_0/"
	port    = adapter + "ports/1/"
	noGID   = "0000:0000:0000:0000:0000:0000:0000:0000\n"
)

// machine is a pod's view of a GPU host with one RoCE port.
var machine = files{
	"sys/class/infiniband/mlx5_0":              "-> ../../../" + adapter,
	"sys/class/infiniband_verbs/uverbs0/ibdev": "mlx5_0\n",
	"sys/class/net/eth2":                       "-> ../../../" + nic + "net/eth2",
	"sys/class/net/bonding_masters":            "\n",
	"sys/bus/pci/devices/0000:18:00.0":         "-> ../../../../" + nic,
	"sys/bus/pci/devices/0000:19:00.0":         "-> ../../../../" + gpu,
	"sys/devices/system/node/node0/cpulist":    "0-3\n",
	"sys/devices/system/node/node0/distance":   "10 80\n",
	"sys/devices/system/node/node1/cpulist":    "\n",
	"sys/devices/virtual/dmi/id/product_name":  "XE9680\n",

	"proc/cpuinfo":                         "processor\t: 0\nvendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 17\nmodel name\t: EPYC\n",
	"proc/modules":                         "nvidia 1 0 - Live\nnvidia_peermem 1 0 - Live\n",
	"proc/driver/nvidia/version":           "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.86\n",
	"proc/driver/nvidia/params":            "RegistryDwords: \"PeerMappingOverride=1;\"\n",
	"proc/self/ns/net":                     "-> net:[4026531840]",
	"proc/self/status":                     "Uid:\t0\t1000\t0\t0\nCpus_allowed_list:\t0-1\n",
	"proc/self/environ":                    "TOKEN=secret\x00UCX_TLS=rc\x00",
	"proc/sys/kernel/hostname":             "gpu01.example.org\n",
	"proc/sys/kernel/random/boot_id":       "417dec59-489a-41cd-9066-764a465d9fdb\n",
	"proc/sys/net/ipv4/conf/all/rp_filter": "2\n",
	"etc/ucx/ucx.conf":                     "[AMD]\nCPU vendor=AMD\nUCX_TLS=ib\n",

	"proc/driver/nvidia/gpus/0000:19:00.0/information": "Model: \t\t NVIDIA H100\n",
}.with(files{
	"vendor": "0x15b3\n", "device": "0x1021\n", "class": "0x020000\n", "numa_node": "-1\n", "driver": "-> ../../bus/pci/drivers/mlx5_core",
	"current_link_speed": "16.0 GT/s PCIe\n", "max_link_speed": "Unknown\n", "current_link_width": "8\n", "physfn": "-> ../0000:18:00.1",
	"net/eth2/ifindex": "4\n", "net/eth2/type": "1\n", "net/eth2/address": "a0:88:c2:12:34:56\n", "net/eth2/mtu": "9000\n",
	"net/eth2/flags": "0x1003\n", "net/eth2/operstate": "down\n", "net/eth2/speed": "-1\n",
}.under(nic)).with(files{
	"vendor": "0x10de\n", "device": "0x2330\n", "class": "0x030200\n",
}.under(gpu)).with(files{
	"device": "-> ../../../0000:18:00.0", "node_type": "1: CA\n", "node_guid": "a088:c203:0012:3456\n", "fw_ver": "28.43.1014\n",
}.under(adapter)).with(files{
	"state": "4: ACTIVE\n", "phys_state": "5: LinkUp\n", "link_layer": "Ethernet\n", "rate": "200 Gb/sec (2X NDR)\n", "lid": "0x0\n",
	"pkeys/0": "0xffff\n", "pkeys/1": "0x0000\n",
	"gids/0": noGID, "gids/1": noGID, "gids/2": "0000:0000:0000:0000:0000:ffff:0a01:0005\n", "gids/3": noGID,
	"gid_attrs/types/0": "", "gid_attrs/types/2": "RoCE v2\n", "gid_attrs/ndevs/2": "net1\n",
}.under(port))

func TestReadsAMachine(t *testing.T) {
	const pci = `{"address":"0000:18:00.0","path":"pci0000:17/0000:17:01.0/0000:18:00.0","vendor_id":5555,"device_id":4129,
		"driver":"mlx5_core","numa_node":null,"virtual_function":true,"link_speed":16,"link_width":8}`
	assert.JSONEq(t, `{"reachwire":1,"hostname":"gpu01.example.org","boot_id":"417dec59-489a-41cd-9066-764a465d9fdb","product":"XE9680",
		"process":{"net_ns":4026531840,"uid":1000,"affinity":"0-1"},"cpu":{"vendor":"AMD","model":"Genoa"},
		"numa_nodes":[{"id":0,"cpus":"0-3","distances":[10,80]},{"id":1,"cpus":null}],
		"devices":[{"name":"mlx5_0","node_type":"CA","node_guid":"a088:c203:0012:3456","firmware":"28.43.1014","part_id":4129,"pci":`+pci+`,
			"ports":[{"number":1,"state":"active","phys_state":"link_up","link_layer":"ethernet","rate_gbps":200,"speed":"NDR","width":2,"lid":0,
			"netdev":"eth2","gids":[{"index":2,"gid":"::ffff:10.1.0.5","version":"v2","netdev":"net1"}],"pkeys":[{"index":0,"pkey":"0xffff"}]}]}],
		"netdevs":[{"name":"eth2","index":4,"type":"ether","kind":null,"mac":"a0:88:c2:12:34:56","mtu":9000,"speed":null,"up":true,"running":false,"pci":`+pci+`}],
		"sysctls":{"net/ipv4/conf/all/rp_filter":"2"},
		"gpus":[{"index":0,"vendor":"nvidia","model":"NVIDIA H100","compute_major":9,
			"pci":{"address":"0000:19:00.0","path":"pci0000:17/0000:17:01.0/0000:19:00.0","vendor_id":4318,"device_id":9008}}],
		"gpudirect":{"peer_memory":true,"dmabuf":true,"peer_mapping_override":true},
		"nccl":{"env":{}},"cuda":{"env":{}},"ucx":{"env":{"UCX_TLS":"rc"},"conf":[{"when":{"CPU vendor":"AMD"},"settings":{"UCX_TLS":"ib"}}]}}`,
		encode(t, machine.read(t)))
}

func TestOneBadFileCostsOneFact(t *testing.T) {
	for name, forget := range map[string]func(*host.Host){
		port + "state":             func(h *host.Host) { h.Devices[0].Ports[0].State = host.Fact[host.PortState]{} },
		port + "lid":               func(h *host.Host) { h.Devices[0].Ports[0].LID = host.Fact[ibaddr.LID]{} },
		port + "gids/1":            func(h *host.Host) { h.Devices[0].Ports[0].GIDsPartial = true },
		port + "pkeys/1":           func(h *host.Host) { h.Devices[0].Ports[0].PKeysPartial = true },
		port + "gid_attrs/types/2": func(h *host.Host) { h.Devices[0].Ports[0].GIDs[0].Version = host.Fact[ibaddr.RoCEVersion]{} },
		adapter + "node_guid":      func(h *host.Host) { h.Devices[0].NodeGUID = host.Fact[ibaddr.GUID]{} },
		nic + "net/eth2/mtu":       func(h *host.Host) { h.Netdevs[0].MTU = host.Fact[int]{} },
	} {
		want := machine.read(t)
		forget(want)
		for _, damage := range []string{"", "\xff\x00garbage", "99999999999999999999\n", "-> nowhere", "-> " + filepath.Base(name)} {
			assert.Equal(t, want, machine.with(files{name: damage}).read(t), "%s holds %q", name, damage)
		}
	}
	assert.True(t, machine.without(port + "gids/1").read(t).Devices[0].Ports[0].GIDsPartial)
	assert.True(t, machine.without(port + "gids/").read(t).Devices[0].Ports[0].GIDs.IsUnknown())
}

// failing is a tree in which one file cannot be read.
type failing struct {
	fstest.MapFS
	name string
	err  error
}

func (f failing) Open(name string) (fs.File, error) {
	if name == f.name {
		return nil, f.err
	}
	return f.MapFS.Open(name)
}

func TestAnOldKernelFailsTheReadOfAnUnusedSlot(t *testing.T) {
	for err, partial := range map[error]bool{syscall.EINVAL: false, syscall.EIO: true} {
		h := capture.ReadSystem(failing{machine.fs(), port + "gids/3", err})
		assert.Equal(t, partial, h.Devices[0].Ports[0].GIDsPartial, err)
	}
}

func TestInfiniBandPort(t *testing.T) {
	p := machine.with(files{
		"link_layer": "InfiniBand\n", "rate": "10 Gb/sec (4X)\n", "lid": "0x2a\n", "gid_attrs/types/0": "IB/RoCE v1\n",
		"gids/0": "fec0:0000:0000:0007:a088:c203:0012:3456\n", "gids/2": "fec0:0000:0000:0007:0000:0000:0000:0000\n",
	}.under(port)).read(t).Devices[0].Ports[0]
	assert.Equal(t, host.List[host.GIDEntry]{{GID: ibaddr.NewGID(0xfec0<<48|7, 0xa088c20300123456)}}, p.GIDs)
	assert.True(t, p.GUID.Is(0xa088c20300123456) && p.LID.Is(42) && p.Speed.Is(host.SDR) && p.Width.Is(4), p)
}

func TestKnownAbsentOrUnknown(t *testing.T) {
	noRDMA := machine.without("sys/class/infiniband")
	assert.Equal(t, host.List[host.Device]{}, noRDMA.read(t).Devices)
	assert.Nil(t, machine.without("sys/class").read(t).Devices)
	assert.Nil(t, noRDMA.with(files{nic + "net/eth2/type": "32"}).read(t).Devices, "IPoIB needs a device")
	assert.Nil(t, noRDMA.with(files{"sos_commands/date/date": "today"}).read(t).Devices, "a sosreport has only chosen files")
	assert.Len(t, noRDMA.with(files{"verbs.json": `{"reachwire":1,"devices":[{"name":"a"}]}`}).read(t).Devices, 1)

	noGPU := machine.without("proc/driver").without("sys/bus/pci/devices/0000:19")
	assert.Equal(t, host.List[host.GPU]{}, noGPU.read(t).GPUs)
	assert.Nil(t, noGPU.without(nic+"class").read(t).GPUs)
	assert.Empty(t, machine.with(files{gpu + "driver": "-> vfio-pci"}).read(t).GPUs)

	accessible := func(dev files) host.Fact[bool] { return machine.with(dev).read(t).Devices[0].Accessible }
	assert.True(t, accessible(nil).IsUnknown())
	assert.True(t, accessible(files{"dev/disk/by-id/x": ""}).IsUnknown())
	assert.True(t, accessible(files{"dev/null": "", "dev/infiniband/uverbs0": ""}).IsUnknown())
	assert.True(t, accessible(files{"dev/null": ""}).Is(false))
	assert.True(t, accessible(files{"dev/infiniband/uverbs1": ""}).Is(false))
}

func TestDevicesComeInVerbsOrder(t *testing.T) {
	var names []string
	for _, d := range (files{
		"infiniband/mlx5_10/fw_ver": "1", "infiniband/mlx5_2/fw_ver": "1", "infiniband/rxe0/fw_ver": "1", "infiniband/siw0/fw_ver": "1",
		"infiniband_verbs/uverbs10/ibdev": "rxe0", "infiniband_verbs/uverbs9/ibdev": "siw0",
	}).under("sys/class/").read(t).Devices {
		names = append(names, d.Name)
	}
	assert.Equal(t, []string{"siw0", "rxe0", "mlx5_2", "mlx5_10"}, names)
}

func TestBondAndVLAN(t *testing.T) {
	h := files{
		"bond0/bonding/ad_num_ports": "2\n", "bond1/bonding/mode": "active-backup 1\n", "eth0/master": "-> ../bond0",
		"v7/uevent": "DEVTYPE=vlan\n", "v7/lower_bond0": "-> ../bond0",
	}.under("sys/class/net/").with(files{"proc/net/vlan/config": "Name-Type: x\nv7             | 7  | bond0\n"}).read(t)
	assert.JSONEq(t, `{"reachwire":1,"devices":[],"netdevs":[{"name":"bond0","kind":"bond","bond_ports":2},{"name":"bond1","kind":"bond","bond_ports":1,"bond_mode":"active-backup"},
		{"name":"eth0","master":"bond0"},{"name":"v7","kind":"vlan","parent":"bond0","vlan":7}]}`, encode(t, h))
}

func TestCPUsHaveUCXsNames(t *testing.T) {
	for cpuinfo, want := range map[string][2]string{
		"vendor_id : GenuineIntel\ncpu family : 6\nmodel : 85":  {"Intel", "Skylake"},
		"vendor_id : GenuineIntel\ncpu family : 6\nmodel : 143": {"Intel", "unknown"},
		"vendor_id : AuthenticAMD\ncpu family : 26\nmodel : 2":  {"AMD", "Turin"},
		"CPU implementer : 0x41\nCPU part : 0xd4f":              {"Nvidia", "Grace"},
		"CPU implementer : 0xc0\nCPU part : 0xac3":              {"Generic ARM", "ARM 64-bit"},
		"cpu : POWER9, altivec supported":                       {"Generic PPC", "unknown"},
	} {
		assert.Equal(t, host.CPU{Vendor: host.Known(want[0]), Model: host.Known(want[1])}, files{"proc/cpuinfo": cpuinfo}.read(t).CPU)
	}
}

func TestLinksStayInside(t *testing.T) {
	dir := t.TempDir()
	outside := filepath.Join(dir, "outside")
	require.NoError(t, os.WriteFile(outside, []byte("leaked\n"), 0o600))
	top := filepath.Join(dir, "capture")
	require.NoError(t, os.CopyFS(top, files{
		"proc/sys/kernel/hostname":       "-> " + outside,
		"proc/sys/kernel/random/boot_id": "-> ../../../../../outside",
		"etc/machine-id":                 "-> /var/lib/dbus/machine-id",
		"var/lib/dbus/machine-id":        "inside\n",
		"notes.txt":                      "-> ../outside",
		"again":                          "-> .",
	}.fs()))
	require.NoError(t, syscall.Mkfifo(filepath.Join(top, "etc/hostname"), 0o600))
	result, err := capture.Open(top)
	require.NoError(t, err)
	assert.Equal(t, capture.Result{Host: &host.Host{MachineID: host.Known("inside")}}, result)
}

const (
	ipAddr  = "2: eth2: <BROADCAST,UP> mtu 9000 state DOWN\n    link/ether a0:88:c2:12:34:56 brd ff:ff:ff:ff:ff:ff\n    inet 10.1.0.5/24 scope global eth2\n"
	ipRoute = "10.1.0.0/24 dev eth2 proto kernel scope link src 10.1.0.5\n"
)

func TestPartsAreMergedAndContradictionsReported(t *testing.T) {
	result, err := capture.Read(machine.with(files{
		"text/addr.txt": "root@gpu01:~# ip addr\n" + ipAddr,
		"verbs.json":    `{"reachwire":1,"devices":[{"name":"mlx5_0","dc":true}]}`,
		"notes.txt":     "It hangs in MPI_Init.\n",
	}).fs())
	require.NoError(t, err)
	h := result.Host
	assert.True(t, h.Name.Is("gpu01.example.org") && h.Devices[0].DC.Is(true) && h.Netdevs[0].Index.IsUnknown())
	assert.Len(t, h.Netdevs[0].IPv4, 1)
	assert.Equal(t, []host.Conflict{{Path: "netdevs[eth2].index", Values: []string{"2", "4"}}}, result.Conflicts)
	assert.Equal(t, []capture.Ignored{{File: "notes.txt", Text: "no output of a known tool found"}}, result.Ignored)

	_, err = capture.Read(machine.with(files{"new.json": `{"reachwire":2}`}).fs())
	assert.ErrorContains(t, err, "new.json: snapshot has format 2")
	_, err = capture.Read(files{"notes.txt": "It hangs."}.fs())
	assert.ErrorIs(t, err, capture.ErrNoFacts)
}

func TestSnapshotAmidText(t *testing.T) {
	result, err := capture.ReadFrom(strings.NewReader("$ reachwire snapshot\n```json\n{\n \"reachwire\": 1, \"boot_id\": \"}\\\"\"\n}\n```\n$ ip route\n" + ipRoute))
	require.NoError(t, err)
	assert.True(t, result.Host.BootID.Is(`}"`))
	assert.Len(t, result.Host.IPv4.Routes, 1)

	result, err = capture.ReadFrom(strings.NewReader(`0: {"reachwire":1,"hostname":"a"}`))
	require.NoError(t, err)
	assert.True(t, result.Host.Name.Is("a"))

	_, err = capture.ReadFrom(strings.NewReader("{\"reachwire\":1}\n{\"reachwire\":1}\n"))
	assert.ErrorContains(t, err, "several snapshots")
	_, err = capture.ReadFrom(strings.NewReader("title\n{\"reachwire\":1,\"gpus\":7}"))
	assert.ErrorContains(t, err, "at gpus (byte 28)")
}
