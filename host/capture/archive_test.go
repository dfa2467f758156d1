package capture_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
)

// tar writes no entries for folders. A content that begins with "=> " is a hard link.
func (f files) tar(t testing.TB) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		header, content := &tar.Header{Name: name, Size: int64(len(f[name]))}, f[name]
		for mark, kind := range map[string]byte{"-> ": tar.TypeSymlink, "=> ": tar.TypeLink} {
			if target, ok := strings.CutPrefix(f[name], mark); ok {
				header.Typeflag, header.Linkname, header.Size, content = kind, target, 0, ""
			}
		}
		require.NoError(t, w.WriteHeader(header))
		_, err := io.WriteString(w, content)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return archive.Bytes()
}

func pack(t testing.TB, format string, data []byte) []byte {
	var packed bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&packed)
	var err error
	if format == "xz" {
		w, err = xz.WriterConfig{DictCap: 1 << 16}.NewWriter(&packed)
		require.NoError(t, err)
	}
	_, err = w.Write(data)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.Bytes()
}

func readBytes(data []byte) (capture.Result, error) { return capture.ReadFrom(bytes.NewReader(data)) }

func TestArchivesReadAsTheirFolder(t *testing.T) {
	want := machine.read(t)
	for name, archive := range map[string][]byte{
		"tar":           machine.tar(t),
		"./":            machine.under("./").tar(t),
		"absolute":      machine.under("/").tar(t),
		"gz, top":       pack(t, "gzip", machine.under("gpu01/").tar(t)),
		"xz, deep top":  pack(t, "xz", machine.under("var/tmp/gpu01/").tar(t)),
		"from a Mac":    machine.under("a/").with(files{"._a": "x", "a/sys/class/infiniband/._mlx5_0": "x"}).tar(t),
		"nested":        files{"a.tar.gz": string(pack(t, "gzip", machine.tar(t)))}.tar(t),
		"hard link":     machine.with(files{port + "gids/3": "=> " + port + "gids/0"}).tar(t),
		"name with ..":  machine.with(files{"../etc/machine-id": "x"}).tar(t),
		"snapshot, gz":  pack(t, "gzip", []byte(encode(t, want))),
		"link above it": machine.with(files{"etc/machine-id": "-> ../../.id"}).under("a/").with(files{".id": "x"}).tar(t),
	} {
		result, err := readBytes(archive)
		require.NoError(t, err, name)
		result.Host.Health = nil
		assert.Equal(t, capture.Result{Host: want}, result, name)
	}
}

func TestTextUnderATopFolderOfAnyName(t *testing.T) {
	for _, top := range []string{"gpu01/", "run/", "var/tmp/gpu01/", "home/dev/capture/"} {
		result, err := readBytes(files{"ip_route": ipRoute, "etc/machine-id": "x"}.under(top).tar(t))
		require.NoError(t, err, top)
		assert.Len(t, result.Host.IPv4.Routes, 1, top)
	}
}

func TestSosreport(t *testing.T) {
	const otherRoute = "10.9.0.0/24 dev eth9 proto kernel scope link src 10.9.0.5\n"
	report := files{
		"ip_route":                 "-> sos_commands/networking/ip_route_show_table_all",
		"environment":              "UCX_TLS=tcp\n",
		"var/log/messages":         otherRoute,
		"etc/sysconfig/route-eth9": otherRoute,
		"proc/sys/kernel/hostname": "gpu01\n",
		"sys/class/net/eth2/flags": "0x1003\n",

		"sos_commands/networking/ip_route_show_table_all":                                  ipRoute,
		"sos_commands/networking/ip_-d_address":                                            ipAddr,
		"sos_commands/networking/ip_-d_route_show_cache":                                   "",
		"sos_commands/networking/ip_-4_rule_list":                                          "0:\tfrom all lookup local\n32766:\tfrom all lookup main\n",
		"sos_commands/networking/namespaces/pod/ip_netns_exec_pod_ip_route_show_table_all": otherRoute,
		"sos_commands/kernel/sysctl_-a":                                                    "kernel.panic_sys_info =\nnet.core.somaxconn = 4096\nnet.ipv4.conf.eth2.arp_ignore = 1\n",
		"sos_commands/infiniband/ibv_devinfo_-v":                                           "hca_id:\tmlx5_0\n\tfw_ver:\t\t\t\t28.43.1014\n\tphys_port_cnt:\t\t\t1\n",
	}
	for i := range 300 {
		report[fmt.Sprintf("sos_commands/plugin%d/output", i)] = otherRoute
	}
	report = report.under("sosreport-gpu01-2026-01-02-abcdefg/")
	fromFolder, err := capture.Read(report.fs())
	require.NoError(t, err)
	result, err := readBytes(pack(t, "xz", report.tar(t)))
	require.NoError(t, err)
	assert.Equal(t, fromFolder, result)

	h := result.Host
	assert.Empty(t, result.Conflicts)
	assert.Empty(t, result.Ignored)
	require.Len(t, h.IPv4.Routes, 1)
	assert.Equal(t, "eth2", h.IPv4.Routes[0].Dev)
	assert.Len(t, h.IPv4.Rules, 2)
	assert.Len(t, h.Netdevs[0].IPv4, 1)
	assert.Equal(t, host.Known("28.43.1014"), h.Devices[0].Firmware)
	assert.Equal(t, map[string]string{"net/ipv4/conf/eth2/arp_ignore": "1"}, h.Sysctls)
	assert.Nil(t, h.UCX.Env)
}

func TestBrokenArchives(t *testing.T) {
	plain := machine.tar(t)
	zipped, xzipped := pack(t, "gzip", plain), pack(t, "xz", plain)
	flipped := func(data []byte, at int) []byte {
		data = slices.Clone(data)
		data[at] ^= 0x55
		return data
	}
	for name, archive := range map[string][]byte{
		"tar cut in a file":       plain[:520],
		"tar cut between entries": plain[:1024],
		"tar with a bad header":   flipped(plain, 1024+10),
		"gzip cut in its header":  zipped[:5],
		"gzip cut":                zipped[:len(zipped)/2],
		"gzip with a bad sum":     flipped(zipped, len(zipped)-6),
		"xz cut":                  xzipped[:len(xzipped)/2],
		"xz damaged":              flipped(xzipped, len(xzipped)/2),
	} {
		_, err := readBytes(archive)
		assert.ErrorContains(t, err, "broken archive", name)
	}
	_, err := readBytes([]byte("PK\x03\x04..."))
	assert.ErrorContains(t, err, "zip file: unpack it")
}

func TestLimits(t *testing.T) {
	nested := []byte(ipRoute)
	for range 4 + 1 {
		nested = files{"a.tar": string(nested)}.tar(t)
	}

	// A file that nobody reads still has to be unpacked to get past it.
	var header bytes.Buffer
	require.NoError(t, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "proc/kcore", Size: 1 << 32}))
	bomb := append(pack(t, "gzip", header.Bytes()), bytes.Repeat(pack(t, "gzip", make([]byte, 8<<20)), 40)...)

	many := files{}
	for i := range 10_000 + 1 {
		many[fmt.Sprint(i)] = "-> nowhere"
	}

	// Each level's links lead to one folder, so a few hundred entries stand for ten thousand large files.
	maze := files{"sys/devices/p/rate": strings.Repeat("9", 70_000)}
	for i := range 100 {
		maze[fmt.Sprint("sys/class/infiniband/d", i)] = "-> /sys/devices/d"
		maze[fmt.Sprint("sys/devices/d/ports/", i)] = "-> /sys/devices/p"
	}

	for want, input := range map[string][]byte{
		"nested deeper than the limit of 4":   nested,
		"limit of 1000 times its size":        bomb,
		"more than the limit of 10000 files":  many.tar(t),
		"look-ups":                            maze.tar(t),
		"longer than the limit of 4096 bytes": files{strings.Repeat("a/", 3000) + "b": ""}.tar(t),
		"larger than the limit of 64 MiB":     make([]byte, host.MaxSnapshotBytes+1),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := readBytes(input)
			assert.ErrorContains(t, err, want)
		})
	}
}

func FuzzArchive(f *testing.F) {
	small := files{
		"sys/class/infiniband/a": "-> ../../devices/a", "sys/devices/a/ports/1/gids/0": "fe80::1", "sys/devices/a/ports/1/rate": "10 Gb/sec (4X)",
		"sys/devices/a/fw_ver": "=> sys/devices/a/ports/1/rate", "etc/ucx/ucx.conf": "[a]\nCPU model=b\nUCX_C=d ;e\n f", "proc/cpuinfo": "vendor_id:x",
	}.tar(f)
	f.Add(small)
	f.Add(pack(f, "gzip", small))
	f.Add(pack(f, "xz", small))
	f.Add(files{"a/sos_commands/n/ip_route": ipRoute}.tar(f))
	f.Add([]byte("$ x\n{\"reachwire\":1}\n" + ipRoute))
	f.Fuzz(func(t *testing.T, data []byte) {
		result, err := readBytes(data)
		if err != nil {
			require.Nil(t, result.Host)
			return
		}
		_, err = host.Decode([]byte(encode(t, result.Host)))
		require.NoError(t, err)
	})
}
