package wireup

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/ucxrelease"
	"github.com/reachwire/reachwire/reach"
)

// A deviceType picks the device list that filters a resource.
type deviceType uint8

const (
	netDevice deviceType = iota
	shmDevice
	accDevice
	selfDevice
	deviceTypes
)

var deviceListNames = [deviceTypes]string{"UCX_NET_DEVICES", "UCX_SHM_DEVICES", "UCX_ACC_DEVICES", "UCX_SELF_DEVICES"}

func deviceTypeOf(transport reach.Transport) deviceType {
	switch transport {
	case reach.Self:
		return selfDevice
	case reach.SysV, reach.Posix, reach.XPMEM, reach.CMA, reach.KNEM, reach.CUDAIPC:
		return shmDevice
	case reach.CUDACopy, reach.GDRCopy, reach.ROCmCopy, reach.ROCmIPC, reach.ROCmGDR, reach.ZeCopy, reach.GaudiGDR:
		return accDevice
	}
	return netDevice
}

// namesDevice reports whether an item of a device list names a device.
func namesDevice(item, device string, kind deviceType, release reach.Version) bool {
	if item == device {
		return true
	}
	base, _, _ := strings.Cut(device, ":")
	return kind == netDevice && ucxrelease.Of(release).DeviceListSyntax && item == base
}

func (s *settings) admitsDevice(transport reach.Transport, device string, release reach.Version) bool {
	kind := deviceTypeOf(transport)
	list := s.devices[kind]
	listed := slices.ContainsFunc(list.names, func(item string) bool { return namesDevice(item, device, kind, release) })
	if list.negated && !ucxrelease.Of(release).DeviceListSyntax {
		// The caret is then part of the first name, and the others are an ordinary list.
		return listed && list.names[0] != device
	}
	return list.admits(listed)
}

// An alias is a name in UCX_TLS for several transports.
type alias struct{ members, auxiliaries []reach.Transport }

var aliases = func() map[string]alias {
	type ts = []reach.Transport
	ud, sm := ts{reach.UDMlx5, reach.UDVerbs}, ts{reach.Posix, reach.SysV, reach.XPMEM, reach.KNEM, reach.CMA}
	return map[string]alias{
		"mm": {members: sm[:3]}, "sm": {members: sm}, "shm": {members: sm},
		"ib":   {ts{reach.RCVerbs, reach.UDVerbs, reach.RCMlx5, reach.UDMlx5, reach.DCMlx5, reach.GGAMlx5, reach.SRD, reach.RCGDA}, ud},
		"ud":   {members: ud},
		"ud_v": {members: ud[1:]}, "ud_x": {members: ud[:1]},
		"rc":   {ts{reach.RCMlx5, reach.RCVerbs}, ud},
		"rc_v": {ts{reach.RCVerbs}, ud[1:]}, "rc_x": {ts{reach.RCMlx5}, ud[:1]},
		"dc": {ts{reach.DCMlx5}, ud[:1]}, "dc_x": {ts{reach.DCMlx5}, ud[:1]},
		"ugni":  {ts{reach.UGNISmsg, reach.UGNIRDMA}, ts{reach.UGNIUDT}},
		"cuda":  {members: ts{reach.CUDACopy, reach.CUDAIPC, reach.GDRCopy}},
		"rocm":  {members: ts{reach.ROCmCopy, reach.ROCmIPC, reach.ROCmGDR}},
		"ze":    {members: ts{reach.ZeCopy}},
		"gga":   {members: ts{reach.GGAMlx5}},
		"gaudi": {members: ts{reach.GaudiGDR}},
	}
}()

// IsTransportName reports whether an item of UCX_TLS is a transport or an alias that some UCX has.
func IsTransportName(item string) bool {
	name := strings.TrimPrefix(strings.TrimSuffix(item, ":aux"), `\`)
	_, isAlias := aliases[name]
	_, isTransport := reach.TransportNamed(name)
	return isAlias || isTransport || name == "ze_ipc" || name == "ze_gdr"
}

// mentions says how an item of UCX_TLS names a transport.
func mentions(item string, transport reach.Transport, release reach.Version) (named, namedAux, aliasAux bool) {
	name, aux := strings.CutSuffix(item, ":aux")
	group := aliases[name]
	if name == "ib" && !ucxrelease.Of(release).IBAliasHasAux {
		group.auxiliaries = nil // so ^ib leaves UD as an auxiliary
	}
	member := strings.TrimPrefix(name, `\`) == transport.String() ||
		(slices.Contains(group.members, transport) && (name != "ib" || ucxrelease.Knows(release, ucxrelease.InIBAlias(transport.String()))))
	return member && !aux, member && aux, !aux && slices.Contains(group.auxiliaries, transport)
}

// admitsTransport applies UCX_TLS. An auxiliary transport serves wireup and keepalive only.
func (s *settings) admitsTransport(transport reach.Transport, release reach.Version) (enabled, auxiliary bool) {
	if !s.transports.restricted {
		return true, false
	}
	var named, namedAux, aliasAux, bothInAlias bool
	for _, item := range s.transports.names {
		n, na, aa := mentions(item, transport, release)
		named, namedAux, aliasAux, bothInAlias = named || n, namedAux || na, aliasAux || aa, bothInAlias || (n && aa)
	}
	if !s.transports.negated {
		return named || namedAux || aliasAux, !named
	}
	// Excluding UD by name would break RC, so it stays as an auxiliary.
	if transport == reach.UDVerbs || transport == reach.UDMlx5 || transport == reach.UGNIUDT {
		return !bothInAlias && (!named || !namedAux), named
	}
	return !named, false
}
