package reach

import (
	"encoding/binary"
	"net/netip"

	"github.com/reachwire/reachwire/internal/ucxrelease"
)

// A tcp device address is a flag byte, a Linux address family, and then an IP
// address or, for loopback, a local address.
const (
	tcpLoopback            = 1 << 0
	tcpDefaultRouteAllowed = 1 << 1 // written and read by UCX 1.20.0 alone
	tcpHeaderSize          = 2
	afInet, afInet6        = 2, 10
)

// TCPAddress returns the device address of a tcp interface that has ip.
func (p Process) TCPAddress(ip netip.Addr, ipoib bool) []byte {
	address := []byte{0, afInet6}
	if ip.Is4() {
		address[1] = afInet
	}
	if p.Version.rules().TCPRoute == ucxrelease.RouteAny && !ipoib {
		address[0] |= tcpDefaultRouteAllowed
	}
	if ip != netip.IPv6Loopback() && ip != netip.AddrFrom4([4]byte{127, 0, 0, 1}) {
		return append(address, ip.AsSlice()...)
	}
	address[0] |= tcpLoopback
	address = p.appendLocalAddress(address, p.NetNS.or(defaultNetNS))
	if p.NetNS.or(defaultNetNS) == 0 {
		address = p.appendNamespace(address, 0)
	}
	return address
}

func tcpFamily(address []byte) family {
	switch byteAt(address, 1) {
	case afInet:
		return ipv4
	case afInet6:
		return ipv6
	}
	return 0
}

// tcpIP reads the bytes after the header as an IP address, and returns how many the whole address needs.
func tcpIP(address []byte) (ip Value, need int) {
	var raw [16]byte
	copy(raw[:], address[min(tcpHeaderSize, len(address)):])
	if tcpFamily(address) == ipv4 {
		return ipv4Value(uint64(binary.BigEndian.Uint32(raw[:]))), tcpHeaderSize + 4
	}
	return ipValue(netip.AddrFrom16(raw)), tcpHeaderSize + 16
}

// checkTCP follows the order of uct_tcp_iface_is_reachable_v2.
func (i *Iface) checkTCP(device []byte, scope Scope) Verdict {
	if len(device) < tcpHeaderSize {
		return tooShort(DeviceAddressTooShort, tcpHeaderSize, device)
	}
	own := i.DeviceAddress
	af := tcpFamily(own)
	loopback, peerLoopback := byteAt(own, 0)&tcpLoopback != 0, device[0]&tcpLoopback != 0
	switch {
	case af == 0:
		return Verdict{Reason: AddressUnknown}
	case af != tcpFamily(device):
		return differ(AddressFamilyMismatch, af, tcpFamily(device))
	case loopback != peerLoopback:
		return differ(LoopbackMismatch, onIf(loopback), onIf(peerLoopback))
	}
	to, need := tcpIP(device)
	if loopback {
		verdict := i.checkSameHost(own[tcpHeaderSize:], device[tcpHeaderSize:], tcpHeaderSize)
		// UCX 1.20 goes on, and looks for a route to the first bytes of the system id.
		if verdict.Reason != OK || !i.rules().TCPRoutesLoopback {
			return verdict
		}
	} else if len(device) < need {
		return tooShort(DeviceAddressTooShort, need, device)
	}
	if scope == DeviceScope {
		return i.checkOwnDevice(device)
	}

	rule := bestRoute
	switch i.rules().TCPRoute {
	case ucxrelease.RouteUnchecked:
		return Verdict{Reason: OK}
	case ucxrelease.RouteAny:
		rule = specificRoute
		if device[0]&tcpDefaultRouteAllowed != 0 {
			rule |= defaultRoute
		}
	}
	reason := i.Link.check(af, to, rule)
	switch {
	case reason == OK:
		return Verdict{Reason: OK}
	case loopback:
		return Verdict{Reason: LoopbackUnrouted, Remote: to}
	}
	from, _ := tcpIP(own)
	return i.Link.verdict(reason, af, from, to)
}
