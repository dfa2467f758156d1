package live

import (
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/read/tree"
)

// conformance/host holds this package against a real RDMA stack.

func TestThisMachineAgreesWithPackageNet(t *testing.T) {
	result, err := Read(Options{Environ: []string{"UCX_TLS=rc", "TOKEN=secret", "NCCL_IB_TC=96", "NCCL_IB_TC=0", "CUDA_VISIBLE_DEVICES=", "CUDA_HOME=/opt"}})
	require.NoError(t, err)
	h := result.Host
	name, _ := os.Hostname()
	assert.Equal(t, host.Known(name), h.Name)
	assert.Equal(t, host.Known(uint32(os.Geteuid())), h.Process.UID)
	assert.Equal(t, map[string]string{"UCX_TLS": "rc"}, h.UCX.Env)
	assert.Equal(t, map[string]string{"NCCL_IB_TC": "96"}, h.NCCL.Env)
	assert.Equal(t, map[string]string{"CUDA_VISIBLE_DEVICES": ""}, h.CUDA.Env)
	var limit unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit))
	assert.Equal(t, limit.Cur, h.Process.Memlock.Or(unix.RLIM_INFINITY))
	assert.False(t, h.Process.Memlock.IsUnknown())
	assert.True(t, h.Pod.IsUnknown())

	lo, err := net.InterfaceByIndex(1)
	require.NoError(t, err)
	addresses, err := lo.Addrs()
	require.NoError(t, err)
	ours := h.Netdev(lo.Name)
	require.NotNil(t, ours)
	assert.True(t, ours.MTU.Is(lo.MTU) && ours.Type.Is("loopback") && ours.Up.Is(lo.Flags&net.FlagUp != 0))
	require.Len(t, append(ours.IPv4, ours.IPv6...), len(addresses))
	for i, address := range append(ours.IPv4, ours.IPv6...) {
		assert.Equal(t, addresses[i].String(), address.String())
	}
	assert.Equal(t, host.AllTables, h.IPv4.Coverage)
}

func TestAnotherProcess(t *testing.T) {
	child := exec.Command("cat")
	child.Dir = t.TempDir()
	child.Env = []string{"UCX_IB_GID_INDEX=3", "KUBERNETES_SERVICE_HOST=unused", "POD_NAME=rank-0", "POD_NAMESPACE=ml", "NODE_NAME=gpu01"}
	require.NoError(t, os.WriteFile(filepath.Join(child.Dir, "ucx.conf"), []byte("UCX_TLS=rc\n"), 0o600))
	stdin, err := child.StdinPipe()
	require.NoError(t, err)
	stdout, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	// Its environment is in place only once it runs.
	_, err = stdin.Write([]byte("x"))
	require.NoError(t, err)
	_, err = stdout.Read(make([]byte, 1))
	require.NoError(t, err)

	result, err := Read(Options{Environ: []string{"UCX_TLS=tcp"}, PID: child.Process.Pid})
	require.NoError(t, stdin.Close())
	require.NoError(t, child.Wait())
	require.NoError(t, err)
	ucx := result.Host.UCX
	assert.Equal(t, map[string]string{"UCX_IB_GID_INDEX": "3"}, ucx.Env)
	assert.Equal(t, map[string]string{"UCX_TLS": "rc"}, ucx.Conf[len(ucx.Conf)-1].Settings)
	assert.Equal(t, host.Known(host.Pod{Name: "rank-0", Namespace: "ml", Node: "gpu01"}), result.Host.Pod)

	_, err = Read(Options{PID: child.Process.Pid})
	assert.ErrorContains(t, err, "no process")
}

func writeFiles(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Join(root, filepath.Dir(name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
	}
	return root
}

func TestFindsTheUCXThatWouldLoad(t *testing.T) {
	files := map[string]string{
		"opt/tool/bin/ucx_info": "", "etc/ucx/ucx.conf": "UCX_FROM=system", "home/ucx.conf": "UCX_FROM=home",
		"work/conf/ucx.conf": "UCX_FROM=variable", "work/ucx.conf": "UCX_FROM=cwd", "opt/tool/etc/ucx/ucx.conf": "UCX_FROM=prefix",
		"wheel/libucp-1a2b.so.0.0.0": "", "wheel/ucx/libuct_ib_mlx5-3c4d.so.0.0.0": "",
	}
	for dir, module := range map[string]string{"usr/lib64": "system", "opt/tool/lib": "tool", "opt/hpcx/lib": "hpcx"} {
		files[dir+"/libucp.so.0"], files[dir+"/ucx/libuct_"+module+".so.0"], files[dir+"/ucx/libuct_"+module+".so"] = "", "", ""
		files[dir+"/ucx/libucm_cuda.so.0"] = ""
	}
	root := tree.New(os.DirFS(writeFiles(t, files)))
	read := func(p process) (ucx host.UCX) {
		p.readUCX(root, &ucx)
		return ucx
	}
	const path = "PATH=/bin:/opt/tool/bin"
	maps := "7f00-7f01 r-xp 0 08:01 7 /usr/lib/libc.so.6\n7f02-7f03 r-xp 0 08:01 8    /wheel/libucp-1a2b.so.0.0.0\n"
	for module, p := range map[string]process{
		"system":  {},
		"tool":    {environ: []string{path}},
		"hpcx":    {environ: []string{path, "LD_LIBRARY_PATH=/nowhere::/opt/hpcx/lib"}},
		"ib_mlx5": {environ: []string{path}, libucp: mappedLibucp(maps)},
	} {
		assert.Equal(t, host.List[string]{module}, read(p).Modules)
	}
	var order []string
	for _, section := range read(process{cwd: "/work", environ: []string{path, "HOME=/home", "UCX_CONFIG_DIR=conf"}}).Conf {
		order = append(order, section.Settings["UCX_FROM"])
	}
	assert.Equal(t, []string{"system", "prefix", "home", "variable", "cwd"}, order)
}

func TestVersionIsNotGuessed(t *testing.T) {
	assert.Equal(t, host.Known("1.22.0"), versionIn([]string{"--prefix=/opt/ucx-1.9.0", "1.22.0", "127.1.0.1"}))
	assert.Equal(t, host.Known("1.10.1"), versionIn([]string{"\x00A1.10.1", "11.2.3"}))
	assert.True(t, versionIn([]string{"1.2.3", "1.22.0"}).IsUnknown())
}

func TestADeviceWithoutItsNodeIsNotAccessible(t *testing.T) {
	root := writeFiles(t, map[string]string{
		"sys/class/infiniband/a/fw_ver": "1", "sys/class/infiniband/b/fw_ver": "1", "sys/class/infiniband/c/fw_ver": "1",
		"sys/class/infiniband_verbs/uverbs0/ibdev": "a", "sys/class/infiniband_verbs/uverbs1/ibdev": "b", "dev/infiniband/uverbs1": "not a device",
	})
	devices := readAs(process{dir: "/proc/self", root: root, isSelf: true}).Host.Devices
	require.Len(t, devices, 3)
	for _, d := range devices {
		assert.True(t, d.Accessible.Is(false), d.Name)
	}
}

func TestANodeThatDoesNotAnswerIsNotBelieved(t *testing.T) {
	facts, err := queryVerbs(os.DevNull, "", []int{1})
	assert.ErrorContains(t, err, "no uverbs device")
	assert.Zero(t, facts)
}

// hanging is a tree in which one file blocks until it is released.
type hanging struct {
	fs.FS
	name    string
	release chan struct{}
}

func (h hanging) Open(name string) (fs.File, error) {
	if name == h.name {
		<-h.release
	}
	return h.FS.Open(name)
}

func (h hanging) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(h.FS, name) }
func (h hanging) ReadLink(name string) (string, error)   { return fs.ReadLink(h.FS, name) }

func TestAReadThatBlocksCostsOneFact(t *testing.T) {
	t.Parallel()
	const port = "sys/class/infiniband/a/ports/1/"
	files := hanging{os.DirFS(writeFiles(t, map[string]string{port + "rate": "400", port + "state": "4: ACTIVE"})), port + "rate", make(chan struct{})}
	defer close(files.release)
	m := machine{process: process{isSelf: true}}
	m.readSystem(files)
	assert.Equal(t, host.List[host.Port]{{Number: 1, State: host.Known(host.PortActive)}}, m.Host.Devices[0].Ports)
	assert.Equal(t, []string{"reading /" + port + "rate blocks"}, m.Warnings)
}

func message(header []byte, attrs ...*nl.RtAttr) []byte {
	for _, attr := range attrs {
		header = append(header, attr.Serialize()...)
	}
	return header
}

func u32(kind int, value uint32) *nl.RtAttr { return nl.NewRtAttr(kind, nl.Uint32Attr(value)) }

func TestRoutesAndRules(t *testing.T) {
	header := func(dstBits, srcBits, kind byte) []byte {
		return []byte{unix.AF_INET, dstBits, srcBits, 0, unix.RT_TABLE_MAIN, 0, 0, kind, 0, 0, 0, 0}
	}
	ten := []byte{10, 0, 0, 0}
	kernel := map[int][][]byte{
		unix.RTM_GETROUTE: {
			message(header(0, 0, unix.RTN_UNICAST), u32(routeNextHopID, 9), u32(unix.RTA_TABLE, 1000)),
			message(header(8, 0, unix.RTN_BLACKHOLE), nl.NewRtAttr(unix.RTA_DST, ten), u32(unix.RTA_PRIORITY, 7)),
			{unix.AF_INET},
		},
		unix.RTM_GETNEXTHOP: {
			message(make([]byte, 8), u32(unix.NHA_ID, 9), nl.NewRtAttr(unix.NHA_GROUP, append(nl.Uint32Attr(5), 0, 0, 0, 0))),
			message(make([]byte, 8), u32(unix.NHA_ID, 5), u32(unix.NHA_OIF, 2), nl.NewRtAttr(unix.NHA_GATEWAY, []byte{10, 0, 0, 1})),
		},
		unix.RTM_GETRULE: {
			message(header(0, 8, unix.FR_ACT_PROHIBIT), nl.NewRtAttr(unix.FRA_SRC, ten), u32(unix.FRA_FWMARK, 1), u32(unix.FRA_FWMASK, 3)),
			message(header(0, 0, unix.FR_ACT_GOTO), u32(unix.FRA_PRIORITY, 5), u32(unix.FRA_GOTO, 9), u32(unix.FRA_SUPPRESS_PREFIXLEN, 1<<32-1)),
		},
	}
	n := network{names: map[uint32]string{2: "eth0"}, dump: func(request, _ int, _ uint8) ([][]byte, error) { return kernel[request], nil }}
	routes, err := n.routes(unix.AF_INET)
	require.NoError(t, err)
	assert.Equal(t, host.List[host.Route]{
		{Dst: netip.MustParsePrefix("0.0.0.0/0"), Table: "1000", NextHops: []host.NextHop{{Dev: "eth0", Gateway: netip.MustParseAddr("10.0.0.1")}}},
		{Dst: netip.MustParsePrefix("10.0.0.0/8"), Type: host.RouteBlackhole, Metric: 7},
	}, routes)
	rules, err := n.rules(unix.AF_INET)
	require.NoError(t, err)
	assert.Equal(t, host.List[host.Rule]{
		{From: netip.MustParsePrefix("10.0.0.0/8"), Other: "fwmark 0x1/0x3", Action: host.RouteProhibit},
		{Priority: 5, Other: "goto 9"},
	}, rules)
}

func TestFindsNCCLAndItsFiles(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"usr/lib64/libnccl.so.2.27.7": "", "etc/nccl.conf": "NCCL_A=system\nNCCL_B=system\n", "home/.nccl.conf": "NCCL_A=home\n", "job.conf": "NCCL_A=job",
	})
	require.NoError(t, os.Symlink("libnccl.so.2.27.7", filepath.Join(dir, "usr/lib64/libnccl.so.2")))
	for from, environ := range map[string][]string{"system": nil, "home": {"HOME=/home"}, "job": {"HOME=/home", "NCCL_CONF_FILE=/job.conf"}} {
		var nccl host.NCCL
		process{environ: environ}.readNCCL(tree.New(os.DirFS(dir)), &nccl)
		assert.Equal(t, host.NCCL{Version: host.Known("2.27.7"), Conf: map[string]string{"NCCL_A": from, "NCCL_B": "system"}}, nccl)
	}
}

func TestFirmwareAnswers(t *testing.T) {
	// Bytes 0x53, 0x5e and 0x5f of the reply hold dct, lag_dct and num_lag_ports.
	for _, c := range []struct {
		dct, overLAG, state byte
		dc                  bool
		ports               int
	}{{0x20, 0, 0, true, 1}, {0x20, 0, 1, false, 2}, {0x20, 1, 1, true, 2}, {0xdf, 1, 0, false, 1}} {
		dc, lag := queryFirmware(func(request, reply []byte) error {
			if request[0] == 0x08 {
				reply[11] = c.state
			} else {
				reply[0x53], reply[0x5e], reply[0x5f] = c.dct, c.overLAG, 2
			}
			return nil
		})
		assert.Equal(t, []any{host.Known(c.dc), host.Known(c.ports)}, []any{dc, lag}, "%+v", c)
	}
	dc, lag := queryFirmware(func(_, _ []byte) error { return unix.EOPNOTSUPP })
	assert.True(t, dc.IsUnknown() && lag.IsUnknown())
}

func TestFabricProbeAnswers(t *testing.T) {
	reply := make([]byte, 56)
	reply[0] = probeComplete
	assert.True(t, domainIn(reply).IsAbsent())
	copy(reply[8:], "\x7f\x3c\x1b\x52\x9d\x0e\x4a\x66\x8c\x41\x2b\x5e\x6d\x7a\x8f\x90")
	native.PutUint32(reply[40:], 32766)
	assert.Equal(t, host.Known("7f3c1b52-9d0e-4a66-8c41-2b5e6d7a8f90.32766"), domainIn(reply))
	reply[0] = probeComplete - 1
	assert.True(t, domainIn(reply).IsAbsent())
}
