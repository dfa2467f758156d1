// Package reach answers the question that UCX asks of each transport: can this
// local interface reach that peer's address? It gives UCX's answer, quirks
// included, for a stated UCX [Version]. Whether the wire agrees is another
// question, which package fabric/pair asks.
//
// Checks are pure, do not allocate, and may run concurrently.
package reach

import (
	"bytes"

	"github.com/reachwire/reachwire/internal/ucxrelease"
)

// A Scope says what "reachable" means.
type Scope uint8

const (
	// NetworkScope asks whether the peer can be reached at all.
	NetworkScope Scope = iota
	// DeviceScope asks, further, whether it is on the interface's own device.
	DeviceScope
)

// An Iface is one transport on one local device.
type Iface struct {
	Transport Transport
	// Version is the local UCX release. Zero means [Reference].
	Version Version

	// DeviceAddress and IfaceAddress are what the interface itself publishes.
	// The IB family reads IB in place of DeviceAddress.
	DeviceAddress, IfaceAddress []byte

	// IB is the port, for the IB family.
	IB IBPort
	// Link is the netdev of a tcp interface or of a RoCE port's GID.
	Link Link

	// PIDNamespace is needed only where IfaceAddress leaves it out, as posix
	// does with UCX_POSIX_USE_PROC_LINK=n.
	PIDNamespace Namespace
	// CUDAIPCSameProcess is UCX 1.20's UCX_CUDA_IPC_ENABLE_SAME_PROCESS.
	CUDAIPCSameProcess bool
}

// Check gives UCX's verdict on a peer of the same transport, from the peer's
// device and iface addresses. An empty iface address is a missing one.
//
// UCX also probes a posix or cma peer, by opening its segment or reading its
// memory. Check takes the probe to pass, as it does between processes of one user.
func (i *Iface) Check(device, iface []byte, scope Scope) Verdict {
	if !i.Transport.IsIB() {
		return i.checkOutsideIB(device, iface, scope)
	}
	if reason := i.decideIB(device, iface, scope); reason != OK {
		return i.ibVerdict(reason, device, iface)
	}
	return Verdict{Reason: OK}
}

// Decide is [Iface.Check] without the values that differ, for callers that filter many peers.
func (i *Iface) Decide(device, iface []byte, scope Scope) Reason {
	if i.Transport.IsIB() {
		return i.decideIB(device, iface, scope)
	}
	return i.checkOutsideIB(device, iface, scope).Reason
}

func (i *Iface) checkOutsideIB(device, iface []byte, scope Scope) Verdict {
	switch i.Transport {
	case TCP:
		return i.checkTCP(device, scope)
	case Self:
		return i.checkOwnIface(iface)
	}
	verdict := i.checkLocal(device, iface)
	if verdict.Reason == OK && scope == DeviceScope {
		return i.checkOwnDevice(device)
	}
	return verdict
}

func (i *Iface) checkOwnDevice(device []byte) Verdict {
	if !bytes.HasPrefix(device, i.DeviceAddress) {
		return Verdict{Reason: OtherDevice}
	}
	return Verdict{Reason: OK}
}

func (i *Iface) rules() *ucxrelease.Rules { return i.Version.rules() }
