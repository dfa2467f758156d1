// Package wire says what the network will do with a path between two ends, as
// far as the facts of their hosts show it. It knows no program that chooses paths.
//
// Only proof gives a no. What merely looks wrong is a suspicion beside a yes.
package wire

import (
	"net/netip"
	"slices"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
)

// A Medium is what carries the data between two ends.
type Medium uint8

// The media.
const (
	RDMA Medium = iota
	Socket
	// Memory is shared inside one machine. UserMemory is too, but the kernel lets only one user's processes share it.
	Memory
	UserMemory
	// NVLink joins the GPUs of one machine, or of one NVLink domain.
	NVLink
)

// IsNetwork reports whether the medium has addresses and routes.
func (m Medium) IsNetwork() bool { return m == RDMA || m == Socket }

// An End is one end of a path. It is comparable.
type End struct {
	Medium Medium
	// Host is nil if the end is known by its address alone. Elsewhere then says that it is on another machine.
	Host      *ports.Host
	Elsewhere bool
	// Device is the name of its port or interface.
	Device string

	// These describe an RDMA end. Port is nil without a Host.
	Port      *ports.Port
	LinkLayer ibaddr.LinkLayer
	GID       ibaddr.GID
	GIDIndex  int
	RoCE      ibaddr.RoCEVersion
	LID       ibaddr.LID
	PKey      ibaddr.PKey
	// Global says that packets are addressed by GID.
	Global bool
	// MTU is the largest packet that it sends.
	MTU ibaddr.MTU

	// IP and Netdev are set for a socket, and on RoCE for the GID. Netdev is empty if it is not known.
	IP     netip.Addr
	Netdev string

	Doubts ports.Doubt
}

// OnPort returns the end that uses a port with one of its GIDs and P_Keys.
func OnPort(h *ports.Host, port *ports.Port, gid host.GIDEntry, pkey ibaddr.PKey) End {
	end := End{
		Host: h, Device: port.Name, Port: port, LinkLayer: port.LinkLayer, GID: gid.GID, GIDIndex: gid.Index,
		LID: port.Facts.LID.Or(0), PKey: pkey, Global: port.Facts.GRHRequired.Is(true), MTU: port.MTU, Doubts: port.Doubts,
	}
	if port.LinkLayer == ibaddr.Ethernet {
		end.RoCE, end.IP, end.Netdev = gid.Version.Or(ibaddr.RoCEv2), gid.GID.IP(), gid.Netdev.Or("")
		if !gid.Version.IsKnown() {
			end.Doubts |= ports.DoubtAddress
		}
	}
	return end
}

// OnNetdev returns the end of a socket.
func OnNetdev(h *ports.Host, netdev string, ip netip.Addr) End {
	return End{Medium: Socket, Host: h, Device: netdev, Netdev: netdev, IP: ip}
}

// PeerName stands for the host of an end that has none.
const PeerName = "the peer"

// Place returns the end's host and device.
func (e End) Place() cause.Place {
	if e.Host == nil {
		return cause.Place{Host: PeerName, Name: e.Device}
	}
	return cause.Place{Host: e.Host.Name, Name: e.Device}
}

// String names the end: "gpu01 mlx5_0:1".
func (e End) String() string {
	if e.Host == nil {
		return PeerName + " at " + e.Device
	}
	return e.Host.Name + " " + e.Device
}

// An Opinion is the answer on one path. The wire's holds for both directions.
type Opinion struct {
	Answer reach.Answer
	// Cause goes with a no or an unknown. That of an unknown has a Fix if the missing fact is one about the pair.
	Cause cause.Cause
	// Suspicions and Assumptions go with a yes.
	Suspicions, Assumptions []cause.Cause
}

// Carries is a plain yes.
var Carries = Opinion{Answer: reach.Reachable}

// Stops returns a no.
func Stops(c cause.Cause) Opinion { return Opinion{Answer: reach.Unreachable, Cause: c} }

// between returns a cause that lies between two ends.
func between(a, b End, code fabric.Code, format string, args ...any) cause.Cause {
	return cause.New(code, format, args...).Across(a.Place(), b.Place())
}

// from returns such a cause, for which the first end's host is to blame.
func from(near, far End, code fabric.Code, format string, args ...any) cause.Cause {
	return between(near, far, code, format, args...).Blaming(near.Place().Host)
}

func unknown(a, b End, format string, args ...any) Opinion {
	return Opinion{Cause: between(a, b, fabric.MissingFacts, format, args...)}
}

func (o *Opinion) suspect(c cause.Cause) { o.Suspicions = append(slices.Clip(o.Suspicions), c) }

func (o *Opinion) assume(h *ports.Host, command, format string, args ...any) {
	o.Assumptions = append(slices.Clip(o.Assumptions), cause.Assume(command, format, args...).In(cause.Host(h.Name)))
}

var quote = words.ShellQuote

// Between gives the wire's opinion on two ends of one medium, for small messages. [WithMTU] adds the large ones.
func Between(a, b End) Opinion {
	var opinion Opinion
	switch a.Medium {
	case RDMA:
		opinion = betweenPorts(a, b)
	case Socket:
		opinion = betweenNetdevs(a, b)
	default:
		opinion = betweenProcesses(a, b)
	}
	for _, end := range []End{a, b} {
		if opinion.Answer == reach.Reachable && end.Doubts&(ports.DoubtActive|ports.DoubtPartition) != 0 {
			return unknown(a, b, "the facts do not show that %v is usable", end)
		}
	}
	return opinion
}
