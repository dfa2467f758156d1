package view

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/model/cause"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/model/stack/ucx"
	"github.com/reachwire/reachwire/internal/model/stack/verbs"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// The errors of a question that a view cannot answer.
var (
	ErrNoHost = errors.New("that needs a view of a whole host, from this machine or from a snapshot")
	ErrNotUCX = errors.New("that needs a view for UCX, and this one is for verbs")
)

// unnamed stands for a host name that is not known.
const unnamed = "this host"

// Facts is the local side at one moment.
type Facts struct {
	Ifaces []Iface
	// Remarks names settings that had no effect, facts that could not be read, and assumptions.
	Remarks []string

	// host is nil if the caller described an interface.
	host  *ports.Host
	stack pair.Stack
	// published is made on first use.
	published func() (*published, error)
	// worker is nil without a host, and for verbs. If UCX would not start, failure says why.
	worker  *wireup.Worker
	failure error
}

// An Iface is a local interface. Its place in [Facts.Ifaces] is its number.
type Iface struct {
	reach.Iface
	Device string
	// End is zero if the caller described the interface.
	End wire.End
	// Gone says that only earlier facts had it.
	Gone bool
	// YesStands says that Temper leaves a yes as it is.
	YesStands bool

	resource *wireup.Resource
}

// OfHost returns the interfaces that a stack would open on a host. If UCX would not
// start, it returns that error and facts without interfaces.
func OfHost(h *host.Host, setup pair.Setup, warnings []string) (*Facts, error) {
	f := &Facts{host: ports.Read(h.Name.Or(unnamed), h), stack: setup.Stack, Remarks: warnings}
	f.published = sync.OnceValues(func() (*published, error) { return f.publish(setup.Process) })
	open := f.openUCX
	if setup.Stack == pair.Verbs {
		open = f.openVerbs
	}
	if err := open(setup.Process); err != nil {
		return nil, err
	}
	ends := group.Map(f.Ifaces, func(i Iface) wire.End { return i.End })
	for _, assumed := range wire.Assumptions(ends) {
		f.assume(assumed.Message.String(), group.Map(assumed.At, func(p cause.Place) string { return p.Name }))
	}
	// Devices that the facts do not show could let UCX start.
	if f.failure != nil && f.worker.Certainty(nil, nil, nil, f.failure).Answer != reach.Unknown {
		return f, f.failure
	}
	return f, nil
}

func (f *Facts) openUCX(options wireup.Options) error {
	worker, err := wireup.Open(f.host.Host, options)
	if worker == nil {
		return err
	}
	f.worker, f.failure, f.Ifaces = worker, err, make([]Iface, 0, len(worker.Resources))
	for _, r := range worker.Resources {
		if !r.Closed {
			yesStands := r.Doubts.Temper(reach.Verdict{Reason: reach.OK}).Reason == reach.OK
			f.Ifaces = append(f.Ifaces, Iface{Iface: r.Iface, Device: r.Device, End: ucx.EndOf(f.host, r), YesStands: yesStands, resource: r})
		}
	}
	f.noteIgnored(worker.Ignored)
	for _, name := range worker.UnknownDevices {
		f.Remarks = append(f.Remarks, fmt.Sprintf("UCX_NET_DEVICES names %q, which the host does not offer", name))
	}
	for _, name := range worker.UnknownTransports {
		f.Remarks = append(f.Remarks, fmt.Sprintf("UCX_TLS names %q, which the host does not offer", name))
	}
	for _, assumed := range worker.Assumptions {
		f.assume(assumed.What, assumed.Devices)
	}
	return nil
}

func (f *Facts) openVerbs(options wireup.Options) error {
	process, err := verbs.Open(f.host, options)
	if err != nil {
		return err
	}
	for _, iface := range process.Ifaces {
		f.Ifaces = append(f.Ifaces, Iface{Iface: reach.Iface{Transport: iface.Transport}, Device: iface.Name, End: iface.End})
	}
	return nil
}

// HasVerdicts reports whether the interfaces are UCX's.
func (f *Facts) HasVerdicts() bool { return f.stack != pair.Verbs }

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
	facts.published = func() (*published, error) { return nil, ErrNoHost }
	facts.noteIgnored(ignored)
	return facts, nil
}

func (f *Facts) noteIgnored(settings []wireup.IgnoredSetting) {
	for _, setting := range settings {
		f.Remarks = append(f.Remarks, setting.Name+" "+setting.Why)
	}
}

func (f *Facts) assume(what string, devices []string) {
	f.Remarks = append(f.Remarks, fmt.Sprintf("assumed (%s): %s", strings.Join(devices, ", "), what))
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
	if f.host == nil && len(before.Ifaces) == 1 && before.host == nil {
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
