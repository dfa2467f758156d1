package recorded

import (
	"bytes"
	"strings"
	"testing"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/wire"
)

// An RDMALane is a recorded lane between two RDMA ports.
type RDMALane struct {
	Lane
	// LocalAddress and RemoteAddress are the two device addresses.
	LocalAddress, RemoteAddress Hex
	// Local and Remote have all the facts of their hosts.
	Local, Remote wire.End
}

// RDMALanes returns those of both directions. answers is p itself, or what UCX said when p was run again.
func (p *Pair) RDMALanes(t testing.TB, answers *Pair) (lanes []RDMALane) {
	t.Helper()
	hosts := [2]*ports.Host{ports.Read("a", p.HostA(t)), ports.Read("b", p.HostB(t))}
	sides := [2]*Side{&answers.A, &answers.B}
	for own, direction := range []*Direction{answers.AToB, answers.BToA} {
		if direction == nil {
			continue
		}
		for _, lane := range direction.EP.Lanes {
			l := RDMALane{Lane: lane, LocalAddress: sides[own].Resource(lane.RscIndex).DeviceAddr, RemoteAddress: direction.Unpacked.Entries[lane.RemoteEntry].DevAddr}
			for _, theirs := range sides[1-own].Resources {
				if strings.Contains(lane.Device, ":") && theirs.TL == lane.TL && bytes.Equal(theirs.DeviceAddr, l.RemoteAddress) {
					l.Local, l.Remote = endOn(t, hosts[own], lane.Device, l.LocalAddress), endOn(t, hosts[1-own], theirs.Device, l.RemoteAddress)
					lanes = append(lanes, l)
					break
				}
			}
		}
	}
	return lanes
}

func endOn(t testing.TB, h *ports.Host, device string, packed []byte) wire.End {
	t.Helper()
	address, err := ibaddr.Parse(packed)
	port := h.Port(device[strings.Index(device, "-")+1:]) // rc_gda's is cuda0-mlx5_0:1
	if err != nil || port == nil {
		t.Fatalf("%s of host %s: no such port, or %v", device, h.Name, err)
	}
	var used host.GIDEntry
	for _, entry := range port.GIDs {
		if port.LinkLayer != ibaddr.Ethernet || (entry.GID == address.GID && entry.Version.Is(address.RoCEVersion())) {
			used = entry
			break
		}
	}
	return wire.OnPort(h, port, used, address.PKey)
}
