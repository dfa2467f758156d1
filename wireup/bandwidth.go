package wireup

import (
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/reach"
)

// A Rendezvous estimates what one large message in host memory gets, in bytes
// per second and by UCX's own figures.
type Rendezvous struct {
	// Lanes are the indexes of the lanes that add to Bandwidth. There are at
	// most Rails of them, which is UCX_MAX_RNDV_RAILS.
	Lanes     []int
	Rails     int
	Bandwidth float64
	// AllLanes is the bandwidth without the limit of Rails.
	AllLanes float64
	// Hardware is what the active ports of the weaker host could carry together,
	// whatever UCX makes of them. It is 0 if the message does not use the network.
	Hardware float64
}

// Rendezvous takes the rma_bw lanes that add most, or else the am lane. Lanes
// on one device share its bandwidth.
func (e *Endpoint) Rendezvous() Rendezvous {
	r := Rendezvous{Rails: e.worker.settings.rndvRails.or(1)}
	var lanes []int
	for _, i := range e.Ranked(RoleRMABW) {
		if r.Rails > 0 && e.Lanes[i].Local.Attributes.can.has(servesHost) {
			lanes = append(lanes, i)
		}
	}
	if lanes == nil {
		lanes = e.Ranked(RoleAM)
	}
	localUsed, remoteUsed := map[int]float64{}, map[uint8]float64{}
	for range lanes {
		best, most := -1, 0.0
		for _, i := range lanes {
			lane := &e.Lanes[i]
			local, remote := lane.hostBandwidths()
			spare := min(local-localUsed[lane.Local.DeviceIndex], remote-remoteUsed[lane.Remote.Device])
			// What rounding leaves over is not worth a lane.
			if spare > min(local, remote)/8 && compareScores(spare, most) > 0 {
				best, most = i, spare
			}
		}
		if best < 0 {
			break
		}
		localUsed[e.Lanes[best].Local.DeviceIndex] += most
		remoteUsed[e.Lanes[best].Remote.Device] += most
		if r.AllLanes += most; len(r.Lanes) < max(r.Rails, 1) {
			r.Lanes, r.Bandwidth = append(r.Lanes, best), r.AllLanes
		}
	}
	if len(r.Lanes) > 0 && e.Lanes[r.Lanes[0]].Local.Attributes.can.has(interNode) {
		r.Hardware = max(min(e.worker.hardwareBandwidth(), e.peer.hardwareBandwidth()), r.AllLanes)
	}
	return r
}

// hostBandwidths leaves out the distance to a GPU, which does not slow host memory.
func (l *Lane) hostBandwidths() (local, remote float64) {
	if l.RemoteResource != nil {
		return l.Local.Attributes.uncappedBandwidth, l.RemoteResource.Attributes.uncappedBandwidth
	}
	return l.Local.Attributes.uncappedBandwidth, l.Remote.Bandwidth
}

// hardwareBandwidth adds up the active RDMA ports or, without any, the interfaces that tcp has.
func (w *Worker) hardwareBandwidth() float64 {
	total, used := 0.0, map[*host.Device]float64{}
	for _, port := range w.Ports {
		if link := w.wireOf(port); port.Active {
			adds := min(link.payloadRate(port.MTU, headerOf(port)), pciBandwidth(&port.Adapter.PCI)-used[port.Adapter])
			total, used[port.Adapter] = total+adds, used[port.Adapter]+adds
		}
	}
	for _, r := range w.active {
		if len(used) == 0 && r.Transport == reach.TCP && r.Netdev != "lo" {
			speed, _ := w.netdevSpeed(w.Host.Netdev(r.Netdev))
			total += speed / 8
		}
	}
	return total
}

// hardwareBandwidth can see, in an address alone, only the devices that UCX opened.
func (p *Peer) hardwareBandwidth() float64 {
	if p.worker != nil {
		return p.worker.hardwareBandwidth()
	}
	var rdma, tcp float64
	counted := map[uint8]bool{}
	for i := range p.Address.Entries {
		switch entry := &p.Address.Entries[i]; {
		case transportOf(entry) == reach.TCP:
			tcp += entry.Bandwidth
		case transportOf(entry).IsIB() && !counted[entry.Device]:
			rdma, counted[entry.Device] = rdma+entry.Bandwidth, true
		}
	}
	if rdma > 0 {
		return rdma
	}
	return tcp
}
