package health

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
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
	*host.Port
	device    device
	name, key string
	readings  *host.PortHealth
}

func portName(device string, number int) string { return device + ":" + strconv.Itoa(number) }

func stateKey(d *host.Device) string {
	if guid, ok := d.NodeGUID.Get(); ok {
		return guid.String() + "/" + d.Name
	}
	return d.Name
}

// isDown reports that the link check has found the cause of whatever else is wrong with the port.
func (p port) isDown() bool {
	return p.State.Or(host.PortActive) != host.PortActive || p.PhysState.Or(host.PhysLinkUp) != host.PhysLinkUp
}

// isNative reports whether the adapter speaks InfiniBand or RoCE, unlike iWARP and EFA.
func (d device) isNative() bool { return strings.EqualFold(d.NodeType.Or("CA"), "CA") }

func (p port) isInfiniBand() bool { return p.LinkLayer.Is(ibaddr.InfiniBand) && p.device.isNative() }
func (p port) isRoCE() bool       { return p.LinkLayer.Is(ibaddr.Ethernet) && p.device.isNative() }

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

// selectDevices gives each port to the first group that selects it. Without
// groups it takes all, but virtual functions only where there is nothing else.
func (j *judge) selectDevices() {
	groups := j.Manifest.Devices
	skipVFs := false
	if len(groups) == 0 {
		groups = []Group{{}}
		skipVFs = slices.ContainsFunc(j.host.Devices, func(d host.Device) bool { return !d.PCI.VirtualFunction.Is(true) })
	}
	for d := range j.host.Devices {
		adapter := &j.host.Devices[d]
		if skipVFs && adapter.PCI.VirtualFunction.Is(true) {
			continue
		}
		readings := cmp.Or(j.host.Health.Device(adapter.Name), &host.DeviceHealth{})
		key := stateKey(adapter)
		groupOf := func(number int) *Group {
			if i := slices.IndexFunc(groups, func(g Group) bool { return g.selects(adapter.Name, number) }); i >= 0 {
				return &groups[i]
			}
			return nil
		}
		if want := groupOf(0); want != nil {
			j.devices = append(j.devices, device{adapter, readings, want, key})
		}
		for p := range adapter.Ports {
			number := adapter.Ports[p].Number
			if want := groupOf(number); want != nil {
				j.ports = append(j.ports, port{
					Port: &adapter.Ports[p], device: device{adapter, readings, want, key},
					name: portName(adapter.Name, number), key: portName(key, number),
					readings: cmp.Or(readings.Port(number), &host.PortHealth{}),
				})
			}
		}
	}
}
