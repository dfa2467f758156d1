package wireup

import (
	"fmt"
	"strconv"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/reach"
)

// An OwnIface is an interface that the caller has opened in real UCT, so that
// its addresses are known and no host needs describing.
type OwnIface struct {
	Transport                   reach.Transport
	DeviceAddress, IfaceAddress []byte
	// Netdev is that of a tcp interface or of a RoCE GID, and PrefixBits the prefix
	// length of its address. These and Routes are unknown if they are zero.
	Netdev     string
	PrefixBits int
	Routes     *reach.Routes
}

// Open returns the interface's predicate under the Version, Env and GDAPolicy of options.
func (own OwnIface) Open(options Options) (reach.Iface, []IgnoredSetting, error) {
	iface := reach.Iface{
		Transport: own.Transport, Version: options.Version.OrReference(),
		DeviceAddress: own.DeviceAddress, IfaceAddress: own.IfaceAddress,
	}
	all, ignored, err := readSettings(options.Env, iface.Version)
	if err != nil {
		return iface, nil, err
	}
	iface.CUDAIPCSameProcess = all.cudaIPCSameProcess
	if own.Routes != nil && own.Netdev != "" {
		iface.Link = own.Routes.Link(own.Netdev)
	}
	if own.Transport.IsIB() {
		iface.IB, err = own.port(all.iface(own.Transport), options.GDAPolicy)
	}
	return iface, ignored, err
}

func (own OwnIface) port(s *ifaceSettings, policy reach.GDAPolicy) (reach.IBPort, error) {
	port := reach.IBPort{NoFLIDRoute: !s.flidRoute, Mode: s.mode, GDAPolicy: policy}
	if err := port.Address.UnmarshalBinary(own.DeviceAddress); err != nil {
		return port, err
	}
	if s.localSubnet {
		port.Mode = reach.ModeLocalSubnet
	}
	if port.Mode != reach.ModeLocalSubnet || port.Address.LinkLayer() != ibaddr.Ethernet || port.Address.RoCEVersion() != ibaddr.RoCEv2 {
		return port, nil
	}
	ip := port.Address.IP()
	switch {
	case s.prefixBits == infinite:
		port.PrefixBits = ip.BitLen()
	case s.prefixBits != auto:
		port.PrefixBits = int(s.prefixBits)
	case own.PrefixBits > 0:
		port.PrefixBits = own.PrefixBits
	default:
		port.PrefixMayBeLonger = true
	}
	if port.PrefixBits > ip.BitLen() {
		return port, &SettingError{"UCX_IB_ROCE_SUBNET_PREFIX_LEN", strconv.Itoa(port.PrefixBits), fmt.Errorf("longer than the address %v", ip)}
	}
	return port, nil
}
