package nccl

import (
	"cmp"
	"math"
	"slices"

	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/ports"
)

// A Use says why NCCL connects two ports, the least certain first.
type Use uint8

// The uses. NCCL has no second choice: a connection that does not work ends the job or hangs it.
const (
	// Unlikely is a pair that only an unusual topology connects, where the facts show none.
	Unlikely Use = iota + 1
	// Searched is a pair that NCCL's search for rings and trees may take. The model does not repeat that search.
	Searched
	// Crossing is a pair on two rails that the settings let NCCL take.
	Crossing
	// Rail is a pair that is taken to be in use, where the facts show no topology.
	Rail
	// Send is a pair that ncclSend connects between some two GPUs, as in all-to-all. Rings and trees mostly use these too.
	Send
)

// A Connection joins a port of one host with a port of the other.
type Connection struct {
	A, B *NIC
	Use  Use
}

type connections struct {
	a, b *Node
	list []Connection
	at   map[[2]*NIC]int
}

// Connect returns the ports that a job on two hosts connects. It is empty unless both use the InfiniBand transport.
func Connect(a, b *Node) []Connection {
	if a.Network != IB || b.Network != IB {
		return nil
	}
	c := &connections{a: a, b: b, at: map[[2]*NIC]int{}}
	if len(a.GPUs) == 0 || len(b.GPUs) == 0 {
		c.addRails()
	} else {
		eachSend(a, b, func(from, to *Device) { c.add(from, to, Send) })
		eachSend(b, a, func(from, to *Device) { c.add(to, from, Send) })
		c.addSearched()
	}
	slices.SortFunc(c.list, func(x, y Connection) int { return cmp.Or(x.A.Index-y.A.Index, x.B.Index-y.B.Index) })
	return c.list
}

// add connects two devices. Their queue pairs go round the ports of each.
func (c *connections) add(a, b *Device, use Use) {
	for i := range max(len(a.NICs), len(b.NICs)) * c.a.settings.queuePairs {
		ends := [2]*NIC{a.NICs[i%len(a.NICs)], b.NICs[i%len(b.NICs)]}
		if _, listed := c.at[ends]; !listed {
			c.at[ends], c.list = len(c.list), append(c.list, Connection{A: ends[0], B: ends[1]})
		}
		c.list[c.at[ends]].Use = max(c.list[c.at[ends]].Use, use)
	}
}

// eachSend gives the devices at both ends of every send from one host to the other. A GPU always receives on its own.
func eachSend(from, to *Node, visit func(from, to *Device)) {
	for _, receiver := range to.GPUs {
		for _, sender := range from.GPUs {
			twin := slices.IndexFunc(sender.peers, func(gpu *GPU) bool { return gpu.Index == receiver.Index })
			channels := len(sender.Adapters) * len(receiver.Adapters)
			if twin >= 0 && len(sender.peers[twin].Adapters) != len(sender.Adapters) {
				channels *= len(sender.peers[twin].Adapters)
			}
			for channel := range channels {
				device := sender.on(channel)
				// To stay on one rail, the sender can take the device of its own host's GPU with the receiver's index.
				if twin >= 0 && from.sendsOn(sender, sender.peers[twin].on(channel)) {
					device = sender.peers[twin].on(channel)
				}
				inOrder := to.Version < portOrderVaries || (twin >= 0 && device == sender.peers[twin].on(channel))
				for _, own := range receiver.Adapters {
					if own.Device == receiver.on(channel) || (!inOrder && own.sharesCardWith(receiver.on(channel))) {
						visit(device, own.Device)
					}
				}
			}
		}
	}
}

func (gpu *GPU) on(channel int) *Device { return gpu.Adapters[channel%len(gpu.Adapters)].Device }

func (n *Node) sendsOn(gpu *GPU, device *Device) bool {
	switch s := &n.settings; {
	case s.crossNIC == 0:
		return true
	case s.sendPXN == 1:
		return !s.pxnDisabled && gpu.sending[device].distance <= ThroughGPU
	}
	return n.settings.sendPXN == 2 && n.relayFor(gpu, device) != nil
}

// preferred returns the devices that are some GPU's own. Where the facts show no topology, they are the fastest.
func (n *Node) preferred() []*Device {
	if len(n.GPUs) == 0 && len(n.Devices) > 0 {
		return best(n.Devices, func(d *Device) path { return path{bandwidth: n.appeal(d)} })
	}
	return group.Where(n.Devices, func(d *Device) bool {
		return slices.ContainsFunc(n.GPUs, func(gpu *GPU) bool {
			return slices.ContainsFunc(gpu.Adapters, func(own Adapter) bool { return own.Device == d })
		})
	})
}

// appeal stands in for a device's paths where the facts show none. No GPU is beside the ports that manage NVSwitches.
func (n *Node) appeal(d *Device) float64 {
	if n.Host.Purpose(d.NICs[0].Port).Role == ports.Internal {
		return 0
	}
	return d.speed
}

// searched returns the devices that rings and trees may use. The search goes further afield than another GPU's adapter
// only if it must, and gives up on channels of less than half the speed that it has found.
func (n *Node) searched() []*Device {
	preferred, reach, slowest := n.preferred(), ThroughGPU, math.Inf(1)
	for _, device := range preferred {
		for _, gpu := range n.GPUs {
			reach, slowest = max(reach, gpu.sending[device].distance), min(slowest, gpu.sending[device].bandwidth)
		}
	}
	return group.Where(n.Devices, func(d *Device) bool {
		near := slices.ContainsFunc(n.GPUs, func(gpu *GPU) bool { return gpu.receiving[d].distance <= reach })
		return slices.Contains(preferred, d) || (near && 2*d.bandwidth() >= slowest)
	})
}

// isLike reports whether the search has the same input on both hosts, and so takes the same devices for each channel.
func (n *Node) isLike(other *Node) bool {
	return slices.EqualFunc(n.GPUs, other.GPUs, func(own, theirs *GPU) bool {
		return slices.EqualFunc(n.Devices, other.Devices, func(d, twin *Device) bool {
			return d.speed == twin.speed && own.sending[d].compare(theirs.sending[twin]) == 0
		})
	}) && n.settings.crossNIC == other.settings.crossNIC
}

// relaysEverywhere reports whether each GPU can end a ring on the device that it came in by, without crossing a CPU.
func (n *Node) relaysEverywhere() bool {
	return !slices.ContainsFunc(n.preferred(), func(d *Device) bool {
		return slices.ContainsFunc(n.GPUs, func(gpu *GPU) bool { return gpu.sending[d].distance > ThroughGPU })
	})
}

func (c *connections) addSearched() {
	a, b := c.a, c.b
	alike, theirs, crossNIC := a.isLike(b), b.searched(), a.settings.crossNIC
	ownpreferred, theirpreferred := a.preferred(), b.preferred()
	keepsRails := alike && !a.IsSplit() && !b.IsSplit() && (crossNIC == 0 || (crossNIC != 1 && a.relaysEverywhere()))
	for _, own := range a.searched() {
		for _, other := range theirs {
			sameRail := alike && slices.Index(a.Devices, own) == slices.Index(b.Devices, other)
			switch {
			case c.crosses() && slices.Contains(ownpreferred, own) && slices.Contains(theirpreferred, other):
				c.add(own, other, Crossing)
			case sameRail || !keepsRails:
				c.add(own, other, Searched)
			}
		}
	}
}

func (c *connections) crosses() bool { return c.a.settings.crossNIC == 1 || c.b.settings.crossNIC == 1 }

// addRails takes the hosts for the usual GPU server: a GPU beside each of the fastest devices, and NVLink between them.
// The devices then pair off in order, unless the settings say otherwise.
func (c *connections) addRails() {
	own, theirs := c.a.preferred(), c.b.preferred()
	across := Use(0)
	for _, n := range []*Node{c.a, c.b} {
		switch {
		case n.CrossesRailsBy() != "":
			across = Crossing
		case len(own) != len(theirs):
			across = max(across, Searched)
		case n.settings.crossNIC != 0:
			across = max(across, Unlikely)
		}
	}
	for i, a := range own {
		for j, b := range theirs {
			// One device has to serve all of the other host's.
			if i == j || len(own) == 1 || len(theirs) == 1 {
				c.add(a, b, Rail)
			} else if across != 0 {
				c.add(a, b, across)
			}
		}
	}
	for i := range min(len(c.a.Devices), len(c.b.Devices)) {
		a, b := c.a.Devices[i], c.b.Devices[i]
		if !slices.Contains(own, a) && !slices.Contains(theirs, b) {
			use := Unlikely
			if 2*c.a.appeal(a) > own[0].speed {
				use = Searched
			}
			c.add(a, b, use)
		}
	}
}
