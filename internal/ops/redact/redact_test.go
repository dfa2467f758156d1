package redact

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"net"
	"net/netip"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
)

func redactor(t *testing.T, key string) *Redactor {
	r, err := New(key)
	require.NoError(t, err)
	return r
}

func encode(t *testing.T, h *host.Host) string {
	var line bytes.Buffer
	require.NoError(t, host.Encode(&line, h))
	return line.String()
}

func TestNothingThatIdentifiesIsLeft(t *testing.T) {
	data, err := os.ReadFile("../../../host/testdata/format1.json")
	require.NoError(t, err)
	original, err := host.Decode(data)
	require.NoError(t, err)
	original.Sysctls["kernel/domainname"] = "example.org"
	before, r := encode(t, original), redactor(t, "secret")
	h := r.Host(original)
	after := encode(t, h)
	require.Equal(t, before, encode(t, original))

	for _, secret := range []string{
		"gpu17", "example", "research", "trainer", "417dec59", "62be9484", "7f3c1b52", "a088", "a288", "a0:88", "3456", "789a", "78:9a",
		"b83f", "1c:34:da", "a1b2", "a1:b2", "198.51.", "198.18.", "203.0.", "2001:db8", "a1:17",
	} {
		require.Contains(t, before, secret)
		assert.NotContains(t, after, secret)
	}
	_, err = host.Decode([]byte(after))
	require.NoError(t, err)

	// What was equal or related still is.
	ib, roce, physical, vlan := h.Devices[0].Ports[0], h.Devices[1].Ports[0], h.Netdevs[0], h.Netdev("bond0.7")
	assert.True(t, ib.GUID.Is(ib.GIDs[0].GID.InterfaceID()) && ib.SubnetPrefix.Is(ib.GIDs[0].GID.Prefix()))
	assert.Equal(t, ib.SubnetPrefix.Or(0).String(), h.UCX.Env["UCX_IB_SUBNET_PREFIX"])
	assert.Equal(t, physical.IPv6[0].Addr(), roce.GIDs[0].GID.IP())
	assert.True(t, roce.GIDs[0].Netdev.Is(physical.Name))
	assert.Equal(t, "mlx5_0:1,"+physical.Name, h.UCX.Env["UCX_NET_DEVICES"])
	assert.Contains(t, h.Sysctls, "net/ipv4/conf/"+physical.Name+"/arp_ignore")
	assert.Contains(t, h.GPUs[0].Proximity, h.Devices[1].Name)
	assert.Equal(t, vlan.IPv4[0].Addr(), roce.GIDs[1].GID.IP())
	assert.Equal(t, vlan.IPv4[0].Masked(), h.IPv4.Routes[1].Dst)
	assert.Equal(t, "^"+vlan.IPv4[0].Masked().String()+","+vlan.IPv6[0].Masked().String(), h.UCX.Env["UCX_IB_ROCE_SUBNETS"])
	assert.Equal(t, "0.0.0.0/0", h.IPv4.Routes[0].Dst.String())
	assert.Equal(t, "auto,sys:5100MBs", h.UCX.Conf[0].Settings["UCX_DISTANCE_BW"])
	assert.Regexp(t, "^"+h.Pod.Or(host.Pod{}).Node+`\.`, h.Name.Or(""))
	id := roce.GIDs[0].GID
	assert.Equal(t, physical.MAC.Or(""), netMAC(id[8]^2, id[9], id[10], id[13], id[14], id[15]))

	other := redactor(t, "another").Host(original)
	assert.NotEqual(t, h.Redaction, other.Redaction)
	assert.NotEqual(t, h.Netdevs, other.Netdevs)
}

func TestOnlySettingsThatCanChangeAnAnswerAreLeft(t *testing.T) {
	data, err := os.ReadFile("../../../host/testdata/format1-gpu-server.json")
	require.NoError(t, err)
	original, err := host.Decode(data)
	require.NoError(t, err)
	original.UCX.Env = map[string]string{
		"UCX_ERROR_MAIL_TO": "ann@example.org", "UCX_SITE_TOKEN": "research", "UCX_LOG_FILE": "gpu17.log", "UCX_POSIX_DIR": "research/shm", "UCX_TLS": "rc",
	}
	original.UCX.Conf = []host.ConfSection{{Settings: map[string]string{"UCX_ERROR_MAIL_FOOTER": "example"}}}
	original.NCCL.Env["NCCL_HOSTID"], original.NCCL.Env["NCCL_SITE"], original.NCCL.Env["NCCL_TOPO_FILE"] = "gpu17", "example", "research.xml"
	original.CUDA.Env["CUDA_VISIBLE_DEVICES"] += ",1,MIG-77d0"
	h := redactor(t, "secret").Host(original)

	for _, secret := range []string{"example", "research", "gpu17", "SITE", "198.51.", "5f2a9c41", "77d0"} {
		assert.NotContains(t, encode(t, h), secret)
	}
	assert.Equal(t, "rc", h.UCX.Env["UCX_TLS"])
	assert.Equal(t, "=mlx5_0:1", h.NCCL.Env["NCCL_IB_HCA"])
	assert.Regexp(t, `^host-\w+\.domain-\w+:29500$`, h.NCCL.Conf["NCCL_COMM_ID"])
	assert.Regexp(t, "^"+h.GPUs[0].UUID.Or("?")+",1,MIG-", h.CUDA.Env["CUDA_VISIBLE_DEVICES"])
}

func netMAC(octets ...byte) string { return net.HardwareAddr(octets).String() }

func commonBits(a, b ibaddr.GID) int {
	if high := uint64(a.Prefix() ^ b.Prefix()); high != 0 {
		return bits.LeadingZeros64(high)
	}
	return 64 + bits.LeadingZeros64(uint64(a.InterfaceID()^b.InterfaceID()))
}

func TestAddressesKeepTheirPrefixesAndClasses(t *testing.T) {
	r := redactor(t, "")
	starts := []string{
		"::", "::1", "::ffff:0.0.0.0", "::ffff:10.0.0.1", "::ffff:127.0.0.1", "::ffff:169.254.0.1", "::ffff:172.17.0.1", "::ffff:192.168.1.1",
		"::ffff:224.0.0.1", "::ffff:8.8.8.8", "fe80::", "fe80::1:2ff:fe03:4", "fec0::7:1:2:3:4", "fec0:0:102:7:14:500:0:1", "2001:db8::1", "fd00::1", "ff02::1",
	}
	class := func(g ibaddr.GID) []bool {
		ip, marker := g.IP(), binary.BigEndian.Uint32(g[8:])>>8
		return []bool{
			g.IsIPv4(), g.IsLinkLocal(), g.InterfaceID() == 0, g.Prefix() == ibaddr.DefaultPrefix, g.Prefix().IsShortSiteLocal(), g.Prefix().FLID() == 0,
			marker == 0x001405 && !g.IsIPv4(), ip.IsLoopback(), ip.IsLinkLocalUnicast(), ip.IsMulticast(), ip.IsUnspecified(), ip.IsPrivate(),
		}
	}
	proptest.Check(t, func(t *rapid.T) {
		a := ibaddr.GID(netip.MustParseAddr(rapid.SampledFrom(starts).Draw(t, "start")).As16())
		for range rapid.IntRange(0, 2).Draw(t, "changes") {
			a[rapid.IntRange(0, 15).Draw(t, "byte")] = rapid.Byte().Draw(t, "value")
		}
		require.Equal(t, class(a), class(r.gid(a)), "%v", a)
		for bit := range 128 {
			b := a
			b[bit/8] ^= 0x80 >> (bit % 8)
			require.Equal(t, bit, commonBits(r.gid(a), r.gid(b)), "%v %v", a, b)
		}
	})
}
