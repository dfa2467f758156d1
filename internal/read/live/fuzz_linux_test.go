package live

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// FuzzKernelAnswers gives the same two messages to each reader of netlink, and their text to those of a process's maps and libraries.
func FuzzKernelAnswers(f *testing.F) {
	message := func(header []byte, attrs ...*nl.RtAttr) []byte {
		for _, attr := range attrs {
			header = append(header, attr.Serialize()...)
		}
		return header
	}
	one, ip := nl.Uint32Attr(1), []byte{10, 0, 0, 0}
	route := []byte{unix.AF_INET, 8, 8, 0, unix.RT_TABLE_MAIN, 0, 0, unix.RTN_UNICAST, 0, 0, 0, 0}
	link := []byte{0, 0, unix.ARPHRD_ETHER, 0, 1, 0, 0, 0, unix.IFF_UP, 0, 0, 0, 0, 0, 0, 0}
	kind := nl.NewRtAttr(unix.IFLA_LINKINFO, nil)
	kind.AddRtAttr(unix.IFLA_INFO_KIND, nl.ZeroTerminated("vlan"))
	kind.AddRtAttr(unix.IFLA_INFO_DATA, nil).AddRtAttr(unix.IFLA_VLAN_ID, nl.Uint16Attr(7))
	f.Add(message(link, nl.NewRtAttr(unix.IFLA_IFNAME, nl.ZeroTerminated("eth0")), kind),
		message(route, nl.NewRtAttr(unix.RTA_DST, ip), nl.NewRtAttr(unix.RTA_MULTIPATH, []byte{8, 0, 0, 0, 1, 0, 0, 0})))
	f.Add(message(route, nl.NewRtAttr(routeNextHopID, one)),
		message(make([]byte, nextHopHeaderBytes), nl.NewRtAttr(unix.NHA_ID, one), nl.NewRtAttr(unix.NHA_GROUP, append(one, one...))))
	f.Add([]byte("7f00-7f01 r-xp 0 08:01 2 /opt/ucx/lib/libucp.so.0.0.0\n"), []byte("UCX\x001.22.0\x00"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		n := network{dump: func(int, int, uint8) ([][]byte, error) { return [][]byte{first, second}, nil }}
		netdevs, err := n.links()
		require.NoError(t, err)
		require.NoError(t, n.addAddresses(netdevs))
		_, err = n.neighbours()
		require.NoError(t, err)
		for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
			routes, err := n.routes(family)
			require.NoError(t, err)
			rules, err := n.rules(family)
			require.NoError(t, err)
			require.LessOrEqual(t, max(len(routes), len(rules), len(netdevs)), 2)
		}
		require.True(t, bytes.Contains(first, []byte(mappedLibucp(string(first)))))
		require.Contains(t, string(second), versionIn(strings.Split(string(second), "\x00")).Or(""))
	})
}
