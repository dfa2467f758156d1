package health

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
)

func (j *judge) pcie() {
	for _, d := range j.devices {
		if d.isSoftware() || d.isVirtual() {
			j.detail("software devices and virtual functions have no PCIe link")
			continue
		}
		j.pcieLink(d)
		j.pcieErrors(d)
		j.keepBaselines(d.key)
	}
}

// isSoftware knows Soft-RoCE and Soft-iWARP by name too, for a capture that does not show where in sysfs they are.
func (d device) isSoftware() bool {
	return d.PCI.Address.IsAbsent() || (d.PCI == host.PCI{} && (strings.HasPrefix(d.Name, "rxe") || strings.HasPrefix(d.Name, "siw")))
}

func (j *judge) pcieLink(d device) {
	speed, width := d.PCI.LinkSpeed.Or(0), d.PCI.LinkWidth.Or(0)
	wantSpeed := cmp.Or(d.want.PCIe.Speed, d.PCI.MaxLinkSpeed.Or(0))
	wantWidth := cmp.Or(d.want.PCIe.Width, d.PCI.MaxLinkWidth.Or(0))
	switch {
	case (speed > 0 && speed < wantSpeed) || (width > 0 && width < wantWidth):
		source := "the card can do"
		if d.want.PCIe != (PCIeLink{}) {
			source = "the manifest expects"
		}
		j.add(Warning, fabric.PCIeDegraded, d.Name,
			fmt.Sprintf("The PCIe link is %s; %s %s.", PCIeLink{speed, width}, source, PCIeLink{wantSpeed, wantWidth}), "")
	case speed == 0 || width == 0:
		j.missing(d.Name, "the PCIe link", snapshotFix)
	case wantSpeed == 0 || wantWidth == 0:
		j.pcieAgainstPorts(d, PCIeLink{speed, width})
	default:
		j.pass()
		j.detail("%s", PCIeLink{speed, width})
	}
}

// pcieAgainstPorts judges a link whose maximum is not known: one that can feed all ports is good enough.
func (j *judge) pcieAgainstPorts(d device, link PCIeLink) {
	need := 0.0
	for _, p := range d.Ports {
		need += p.Rate.Or(0)
	}
	if need == 0 || link.gbps() < need {
		j.missing(d.Name, "the PCIe link that the card should have", "State it under pcie in the manifest.")
		return
	}
	j.pass()
	j.detail("%s, enough for %g Gb/s", link, need)
}

// gbps is the rate after line coding: 8b/10b up to 5 GT/s, then 128b/130b.
func (l PCIeLink) gbps() float64 {
	if l.Speed <= 5 {
		return l.Speed * float64(l.Width) * 8 / 10
	}
	return l.Speed * float64(l.Width) * 128 / 130
}

// String returns the link as in "x16 at 32 GT/s".
func (l PCIeLink) String() string {
	switch {
	case l.Speed == 0:
		return fmt.Sprintf("x%d", l.Width)
	case l.Width == 0:
		return fmt.Sprintf("%g GT/s", l.Speed)
	}
	return fmt.Sprintf("x%d at %g GT/s", l.Width, l.Speed)
}

func (j *judge) pcieErrors(d device) {
	for _, kind := range []string{"fatal", "nonfatal"} {
		reading := d.readings.AER[kind]
		change, ok := j.track(d.key, "aer/"+kind, reading)
		switch {
		case reading.Failure() != "":
			j.missing(d.Name, "the count of "+kind+" PCIe errors", "Check that aer_dev_"+kind+" can be read in the adapter's sysfs directory.")
		case ok && change.rise > 0:
			j.addAbout(kind, Warning, fabric.PCIeErrors, d.Name, fmt.Sprintf("The count of %s PCIe errors rose by %d %s.", kind, change.rise, change.period()), "")
		case ok && !change.compared && change.value > 0:
			j.addAbout(kind, Warning, fabric.PCIeErrors, d.Name, fmt.Sprintf("The count of %s PCIe errors is %d since boot.", kind, change.value), "")
		}
	}
}
