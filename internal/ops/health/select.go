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

// selectDevices gives each port to the first group that selects it. Without
// groups it takes all, but virtual functions only where there is nothing else.
func (j *judge) selectDevices() {
	groups := j.Manifest.Devices
	skipVFs := false
	if len(groups) == 0 {
		groups = []Group{{}}
		skipVFs = slices.ContainsFunc(j.host.Devices, func(d host.Device) bool { return !d.PCI.VirtualFunction.Is(true) })
	}
	groupOf := func(name string, number int) *Group {
		if i := slices.IndexFunc(groups, func(g Group) bool { return g.selects(name, number) }); i >= 0 {
			return &groups[i]
		}
		return nil
	}
	for _, p := range j.Ports.Ports {
		want := groupOf(p.Adapter.Name, p.Facts.Number)
		if want == nil || (skipVFs && p.Adapter.PCI.VirtualFunction.Is(true)) {
			continue
		}
		d := device{p.Adapter, cmp.Or(j.host.Health.Device(p.Adapter.Name), &host.DeviceHealth{}), want, stateKey(p.Adapter)}
		if len(j.devices) == 0 || j.devices[len(j.devices)-1].Device != d.Device {
			j.devices = append(j.devices, d)
		}
		j.ports = append(j.ports, port{p, d, d.key + ":" + strconv.Itoa(p.Facts.Number), cmp.Or(d.readings.Port(p.Facts.Number), &host.PortHealth{})})
	}
}
