package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// Facts is the local side at one moment.
type Facts struct {
	Ifaces []Iface
	// Remarks names settings that had no effect, facts that could not be read, and assumptions.
	Remarks []string

	// worker is nil if the caller described an interface. If UCX would not start, failure says why.
	worker  *wireup.Worker
	failure error
}

// An Iface is a local interface. Its place in [Facts.Ifaces] is its number.
type Iface struct {
	reach.Iface
	Device string
	// Gone says that only earlier facts had it.
	Gone bool
	// YesStands says that Temper leaves a yes as it is.
	YesStands bool

	resource *wireup.Resource
}

// OfHost returns the interfaces that UCX would open on a host. If UCX would not
// start, it returns that error and facts without interfaces.
func OfHost(h *host.Host, options wireup.Options, warnings []string) (*Facts, error) {
	worker, err := wireup.Open(h, options)
	if worker == nil {
		return nil, err
	}
	facts := &Facts{Ifaces: make([]Iface, 0, len(worker.Resources)), worker: worker, failure: err}
	for _, r := range worker.Resources {
		if !r.Closed {
			yesStands := r.Doubts.Temper(reach.Verdict{Reason: reach.OK}).Reason == reach.OK
			facts.Ifaces = append(facts.Ifaces, Iface{Iface: r.Iface, Device: r.Device, YesStands: yesStands, resource: r})
		}
	}
	facts.noteIgnored(worker.Ignored)
	for _, name := range worker.UnknownDevices {
		facts.Remarks = append(facts.Remarks, fmt.Sprintf("UCX_NET_DEVICES names %q, which the host does not offer", name))
	}
	for _, name := range worker.UnknownTransports {
		facts.Remarks = append(facts.Remarks, fmt.Sprintf("UCX_TLS names %q, which the host does not offer", name))
	}
	facts.Remarks = append(facts.Remarks, warnings...)
	facts.noteAssumptions()
	return facts, err
}

// OfIface returns the one interface that the caller describes.
func OfIface(own wireup.OwnIface, options wireup.Options) (*Facts, error) {
	if err := wireup.Validate(own.Transport, own.DeviceAddress, own.IfaceAddress); err != nil {
		return nil, fmt.Errorf("config.own: %w", err)
	}
	iface, ignored, err := own.Open(options)
	if err != nil {
		return nil, err
	}
	facts := &Facts{Ifaces: []Iface{{Iface: iface, Device: own.Netdev, YesStands: true}}}
	facts.noteIgnored(ignored)
	return facts, nil
}

func (f *Facts) noteIgnored(settings []wireup.IgnoredSetting) {
	for _, setting := range settings {
		f.Remarks = append(f.Remarks, setting.Name+" "+setting.Why)
	}
}

// assumedOfPorts words the assumptions on which a yes can rest.
var assumedOfPorts = []struct {
	// doubt is the resource's, and ofPort tells a P_Key table that is missing from one that is shown in part.
	doubt, ofPort wireup.Doubt
	what          string
}{
	{wireup.AssumedPKey, wireup.AssumedPKey, "the default P_Key"},
	{wireup.AssumedPKey, 0, "that no P_Key which is not shown is a full member"},
	{wireup.AssumedPrefix, 0, "the default subnet prefix"},
	{wireup.AssumedGIDs, 0, "a RoCE v2 GID for the netdev's IPv4 address"},
}

func (f *Facts) noteAssumptions() {
	note := func(what string, devices []string) {
		f.Remarks = append(f.Remarks, fmt.Sprintf("assumed %s (%s)", what, strings.Join(devices, ", ")))
	}
	for _, assumed := range assumedOfPorts {
		var ports []string
		for _, r := range f.worker.Resources {
			if r.Doubts&assumed.doubt != 0 && r.Port != nil && r.Port.Doubts&assumed.doubt&wireup.AssumedPKey == assumed.ofPort && !slices.Contains(ports, r.Port.Name) {
				ports = append(ports, r.Port.Name)
			}
		}
		if ports != nil {
			note(assumed.what, ports)
		}
	}
	for _, assumed := range f.worker.Assumptions {
		note(assumed.What, assumed.Devices)
	}
}

// Temper makes a verdict unknown if it rests on something that the facts do not show.
func (i *Iface) Temper(verdict reach.Verdict) reach.Verdict {
	switch {
	case i.resource != nil:
		return i.resource.Doubts.Temper(verdict)
	case len(i.IfaceAddress) == 0 && (verdict.Reason == reach.TagMatchingMismatch || verdict.Reason == reach.DCVersionMismatch):
		return reach.Verdict{Reason: reach.AddressUnknown}
	}
	return verdict
}

// numberAfter gives each interface the number that it had before, and appends the new ones.
func (f *Facts) numberAfter(before *Facts) {
	if f.worker == nil && len(before.Ifaces) == 1 && before.worker == nil {
		return // A described interface is number 0, whatever has changed.
	}
	numbered := make([]Iface, len(before.Ifaces))
	for i, old := range before.Ifaces {
		numbered[i] = Iface{Iface: reach.Iface{Transport: old.Transport}, Device: old.Device, Gone: true}
	}
	for _, iface := range f.Ifaces {
		number := slices.IndexFunc(numbered, func(old Iface) bool {
			return old.Gone && old.Transport == iface.Transport && old.Device == iface.Device
		})
		if number < 0 {
			numbered = append(numbered, iface)
		} else {
			numbered[number] = iface
		}
	}
	f.Ifaces = numbered
}

// NumberOf returns the number of one of the worker's resources.
func (f *Facts) NumberOf(resource *wireup.Resource) int {
	for number := range f.Ifaces {
		if f.Ifaces[number].resource == resource {
			return number
		}
	}
	return -1
}
