package health

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/model/ports"
)

// A device is an adapter that the manifest selects.
type device struct {
	*host.Device
	readings *host.DeviceHealth
	want     *Group
	// key names the device in a State. With the GUID in it, a replaced adapter starts afresh.
	key string
}

// A port is a port that the manifest selects.
type port struct {
	*ports.Port
	device   device
	key      string
	readings *host.PortHealth
	purpose  ports.Purpose
}

func stateKey(d *host.Device) string {
	if guid, ok := d.NodeGUID.Get(); ok {
		return guid.String() + "/" + d.Name
	}
	return d.Name
}

// isNative reports whether the adapter speaks InfiniBand or RoCE, unlike iWARP and EFA.
func (p port) isNative() bool { return !ports.IsIWARP(p.Adapter) && !ports.IsEFA(p.Adapter) }

func (p port) lacksLinkLayer() bool { return p.Doubts&ports.DoubtLinkLayer != 0 }

func (p port) isInfiniBand() bool {
	return p.LinkLayer == ibaddr.InfiniBand && !p.lacksLinkLayer() && p.isNative()
}

// selects reports whether a pattern of the group matches the port, or with number 0 any port of the device.
func (g *Group) selects(device string, number int) bool {
	return len(g.Match) == 0 || slices.ContainsFunc(g.Match, func(pattern string) bool {
		devices, ports, hasPort := strings.Cut(pattern, ":")
		matches, _ := path.Match(devices, device)
		if matches && hasPort && number != 0 {
			matches, _ = path.Match(ports, strconv.Itoa(number))
		}
		return matches
	})
}

// ReadPorts reads a host's ports as a judgement by this manifest does. m may be nil.
func (m *Manifest) ReadPorts(h *host.Host) *ports.Host {
	return ports.ReadWith("", h, cmp.Or(m, &Manifest{}).Compute)
}

// selectDevices gives each port to the first group that selects it. Without groups it goes by the ports' roles.
func (j *judge) selectDevices() {
	var all []port
	for _, p := range j.Ports.Ports {
		d := device{Device: p.Adapter, readings: cmp.Or(j.host.Health.Device(p.Adapter.Name), &host.DeviceHealth{}), want: &Group{}, key: stateKey(p.Adapter)}
		own := port{Port: p, device: d, key: d.key + ":" + strconv.Itoa(p.Facts.Number), readings: cmp.Or(d.readings.Port(p.Facts.Number), &host.PortHealth{})}
		own.purpose = j.purposeOf(own)
		all = append(all, own)
	}
	// Beside physical rails, virtual functions belong to guests, and are often idle.
	physical := slices.ContainsFunc(all, func(p port) bool { return p.purpose.Role == ports.Compute && !p.device.isVirtual() })
	groups := j.Manifest.Devices
	for _, p := range all {
		switch i := slices.IndexFunc(groups, func(g Group) bool { return g.selects(p.Adapter.Name, p.Facts.Number) }); {
		case p.IsSwitchdev() && p.Facts.Number > 1, len(groups) > 0 && i < 0:
		case len(groups) > 0:
			p.device.want, p.purpose = &groups[i], ports.Purpose{Role: ports.Compute, Basis: ports.Named}
			j.take(p)
		case p.purpose.Role == ports.Internal, physical && p.device.isVirtual() && p.purpose.Basis != ports.Named:
		default:
			j.report.rails.note(p)
			if p.purpose.Role == ports.Unused {
				j.unused = append(j.unused, p.Name)
			} else {
				j.take(p)
			}
		}
	}
}

func (d device) isVirtual() bool { return d.PCI.VirtualFunction.Is(true) }

// purposeOf adds to the host's reading what only health knows or needs.
func (j *judge) purposeOf(p port) ports.Purpose {
	purpose, earlier := j.Ports.Purpose(p.Port), j.before(p.key).Role
	switch {
	case p.IsSwitchdev() && p.Facts.Number == 1 && p.Active && purpose.Role == ports.Internal && !j.host.Pod.IsKnown():
		// The uplink has the cable and the counters on which the virtual functions depend.
		return ports.Purpose{Role: ports.Compute, Basis: ports.Shown}
	case !p.Active && earlier != "" && purpose.Basis < ports.Named:
		// A port that has failed may look as if it was never used.
		return ports.Purpose{Role: earlier, Basis: ports.Shown}
	}
	return purpose
}

func (j *judge) take(p port) {
	if len(j.devices) == 0 || j.devices[len(j.devices)-1].Device != p.Adapter {
		j.devices = append(j.devices, p.device)
	}
	j.ports = append(j.ports, p)
	// A role that the manifest gave is not kept, since the next run may have none.
	if len(j.Manifest.Devices) == 0 && (p.Active || j.before(p.key).Role != "") {
		j.after(p.key).Role = p.purpose.Role
	}
	j.roles[p.Name] = p.purpose.Role
	if j.roles[p.Adapter.Name] != ports.Compute {
		j.roles[p.Adapter.Name] = p.purpose.Role
	}
}
