// Package nccl says what NCCL would choose on a host and between two, quirks included: its adapters, GIDs and
// P_Keys, the interface that it starts over, and the ports that it connects. It judges none of them.
//
// The model is of NCCL's own InfiniBand transport, in a job that has a rank on every visible GPU.
package nccl

import (
	"github.com/reachwire/reachwire/internal/model/ports"
)

// A Network is one of NCCL's built-in transports between hosts.
type Network string

// The networks, under NCCL's names.
const (
	IB     Network = "IB"
	Socket Network = "Socket"
	// NoNetwork is the outcome where NCCL does not start.
	NoNetwork Network = ""
)

// A Node is NCCL as it would start on one host. It is not changed afterwards.
type Node struct {
	Host    *ports.Host
	Version Version
	Env     Env

	Bootstrap Interface
	Network   Network
	// NICs are the ports that NCCL takes, in its order.
	NICs []*NIC
	// Devices are the NICs after merging, in the order of NCCL's topology.
	Devices []*Device
	// GPUs is empty if the facts do not place any among the devices.
	GPUs []*GPU

	settings settings
}

// Open starts NCCL on a host. The host's own NCCL settings count only as far as env has them.
func Open(h *ports.Host, version Version, env Env) *Node {
	n := &Node{Host: h, Version: version, Env: env, settings: env.read(version)}
	n.Bootstrap = n.findInterface()
	if n.Bootstrap.IsMissing() || n.HidesEveryGPU() {
		return n
	}
	if !n.DisablesIB() {
		n.NICs = n.findNICs()
	}
	switch {
	case len(n.NICs) > 0:
		n.Network, n.Devices = IB, n.merge()
		n.placeGPUs()
	case !n.RequiresIB():
		n.Network = Socket
	}
	return n
}

// DisablesIB reports whether the settings turn the InfiniBand transport off.
func (n *Node) DisablesIB() bool { return n.settings.ibDisabled || n.settings.net == "socket" }

// RequiresIB reports whether the settings forbid the fall-back to sockets.
func (n *Node) RequiresIB() bool { return n.settings.net == "ib" }

// PinsGID reports whether the settings have a say in the choice of RoCE GIDs.
func (n *Node) PinsGID() bool {
	s := &n.settings
	return (s.gidIndex >= 0 && n.Env[GIDIndex] != "") || s.wantsIPv6 || s.addresses.IsValid() || s.roceVersion != 2
}

// CrossesRailsBy returns the variable that has NCCL connect one rail to another where it otherwise would not, or "".
func (n *Node) CrossesRailsBy() string {
	switch s := &n.settings; {
	case s.crossNIC == 0:
		return ""
	case s.crossNIC == 1:
		return CrossNIC
	case s.pxnDisabled:
		return PXNDisable
	case s.sendPXN == 0:
		return sendPXNLevel
	case s.noNVLink && n.Env[p2pLevel] != "":
		return p2pLevel
	case s.noNVLink:
		return p2pDisable
	}
	return ""
}
