package wire

import (
	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
)

// Inactive says why a port is not active. The cause has no place yet.
func Inactive(port *ports.Port) cause.Cause {
	facts := port.Facts
	state := facts.State.Or(host.PortDown)
	switch port.State() {
	case ports.NotConfigured:
		return cause.New(fabric.PortDown, "the port has a link and sees a subnet manager at LID %d, which has left it in state %s", facts.SMLID.Or(0), state).
			Fixf("This is usual for a virtual function that has no GUIDs, or where the subnet manager lacks virtualization (opensm.conf: virt_enabled 2).")
	case ports.NoManager:
		c := cause.New(fabric.NoSubnetManager, "the port has a link, but is in state %s: no subnet manager has configured it", state)
		if guid, known := facts.GUID.Get(); known {
			return c.Fixf("If that fabric has no subnet manager, start one, in the switch or on one host:\n  opensm -B -g %#016x", uint64(guid))
		}
		return c
	}
	if port.LinkLayer == ibaddr.Ethernet && port.Netdev() != "" {
		return cause.New(fabric.PortDown, "the port is %s, with its interface %s", state, port.Netdev()).
			Fixf("Bring the interface up, and check its cable and switch port:\n  ip link set %s up", quote(port.Netdev()))
	}
	return cause.New(fabric.PortDown, "the port is %s (physical state: %s)", state, facts.PhysState.Or("not shown"))
}

// NoLink says why an interface is down. The cause has no place yet.
func NoLink(netdev *host.Netdev) cause.Cause {
	if netdev.Up.Is(true) {
		return cause.New(fabric.PortDown, "the interface %s has no carrier", netdev.Name).
			Fixf("Check its cable and switch port:\n  ethtool %s", quote(netdev.Name))
	}
	return cause.New(fabric.PortDown, "the interface %s is down", netdev.Name).
		Fixf("Bring it up, and check its cable and switch port:\n  ip link set %s up", quote(netdev.Name))
}

// Inaccessible is the cause of a port whose device the process cannot open.
var Inaccessible = cause.New(fabric.DeviceNotFound, "the process cannot open its device in /dev/infiniband").
	Fixf("Pass /dev/infiniband into the container, or make its uverbs files readable and writable.")

// NoDevice is the cause of a host without ports.
var NoDevice = cause.New(fabric.DeviceNotFound, "it has no RDMA device").
	Fixf("Load the adapter's drivers (such as mlx5_ib, and ib_uverbs), or pass /dev/infiniband into the container.")

// fault returns what keeps an RDMA end from carrying data, whatever the peer.
func (e End) fault() (c cause.Cause, found bool) {
	if e.Port == nil {
		return c, false
	}
	if !e.Port.Active {
		c = Inactive(e.Port)
		c.Message = cause.Textf("%v: %v", e, c.Message)
	} else if netdev := e.Host.DeadNetdev(e.Port, e.Netdev, e.IP); netdev != nil {
		c = NoLink(netdev)
		c.Message = cause.Textf("%v is listed as active, but %v", e, c.Message)
	}
	return c, c.Code != ""
}
