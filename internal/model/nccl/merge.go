package nccl

import (
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
)

// A Device is what a GPU sends through: one NIC, or several that NCCL has merged and uses together.
type Device struct {
	NICs []*NIC

	place place
	// speed is its ports' bandwidth and link that of its PCIe links, in GB/s.
	speed, link float64
}

// Name returns NCCL's name for it: mlx5_0+mlx5_1.
func (d *Device) Name() string {
	return strings.Join(group.Map(d.NICs, func(nic *NIC) string { return nic.Adapter.Name }), "+")
}

func (d *Device) bandwidth() float64 { return min(d.speed, d.link) }

func (n *Node) merge() []*Device {
	singles := group.Map(n.NICs, n.deviceOn)
	switch {
	case !n.settings.merges:
		return singles
	case n.Version >= mergesByDistance:
		return n.mergeByDistance(singles)
	}
	var devices []*Device
	for _, single := range singles {
		i := slices.IndexFunc(devices, func(d *Device) bool {
			first, nic := d.NICs[0], single.NICs[0]
			return len(d.NICs) < 2 && d.sharesCardWith(single) && first.LinkLayer == nic.LinkLayer && first.Adapter.SysImageGUID == nic.Adapter.SysImageGUID
		})
		if i < 0 {
			devices = append(devices, single)
		} else {
			devices[i] = joined([]*Device{devices[i], single})
		}
	}
	if n.Version >= mergesAllOrNone && slices.ContainsFunc(devices, func(d *Device) bool { return len(d.NICs) != len(devices[0].NICs) }) {
		return singles
	}
	return devices
}

func (n *Node) deviceOn(nic *NIC) *Device {
	const usualRate = 100
	rate := nic.Facts.Rate.Or(usualRate)
	if nic.Facts.Speed.Is(host.XDR) && n.Version < knowsXDR {
		rate /= 2
	}
	return &Device{NICs: []*NIC{nic}, place: n.settings.cardOf(nic.Adapter), speed: rate / 8, link: linkBandwidth(&nic.Adapter.PCI)}
}

// sharesCardWith goes by the system image GUID where the facts have no PCI address: the functions of a card share one.
func (d *Device) sharesCardWith(other *Device) bool {
	own, theirs := d.NICs[0].Adapter, other.NICs[0].Adapter
	if own.PCI.Address.IsUnknown() || theirs.PCI.Address.IsUnknown() {
		return own == theirs || (own.SysImageGUID.Or(0) != 0 && own.SysImageGUID == theirs.SysImageGUID)
	}
	return d.place.distance(other.place) == sameCard
}

// mergeByDistance lets each NIC in turn gather those within the merge level. If they differ in link layer, it stays alone.
func (n *Node) mergeByDistance(left []*Device) []*Device {
	const most = 4
	level := n.settings.mergeLevel
	var alone, merged []*Device
	for len(left) > 0 {
		first := left[0]
		near := group.Where(left[1:], func(d *Device) bool {
			return level >= sameCard && (first.sharesCardWith(d) || (first.place.known && first.place.distance(d.place) <= level))
		})
		near = near[:min(len(near), most-1)]
		if len(near) == 0 || slices.ContainsFunc(near, func(d *Device) bool { return d.NICs[0].LinkLayer != first.NICs[0].LinkLayer }) {
			alone, left = append(alone, first), left[1:]
			continue
		}
		merged = append(merged, joined(append([]*Device{first}, near...)))
		left = group.Where(left[1:], func(d *Device) bool { return !slices.Contains(near, d) })
	}
	return append(alone, merged...)
}

// joined puts the new device below the last switch that its parts share.
func joined(parts []*Device) *Device {
	whole := &Device{place: parts[0].place}
	for i, part := range parts {
		whole.NICs, whole.speed = append(whole.NICs, part.NICs...), whole.speed+part.speed
		whole.place.switches = whole.place.switches[:whole.place.shared(part.place)]
		if !slices.ContainsFunc(parts[:i], part.sharesCardWith) {
			whole.link += part.link
		}
	}
	return whole
}

// DeviceOf returns the device that has one of the node's NICs.
func (n *Node) DeviceOf(nic *NIC) *Device {
	return n.Devices[slices.IndexFunc(n.Devices, func(d *Device) bool { return slices.Contains(d.NICs, nic) })]
}
