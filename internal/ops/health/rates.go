package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/reachwire/reachwire/host"
)

// A Flow is a counter of a port, and how it has moved since the previous sample.
type Flow struct {
	// Name is the counter's file name, in hw_counters/ if Driver is set and otherwise in counters/.
	Name   string
	Driver bool
	// Errors says that it counts faults, and not traffic.
	Errors bool
	// Bytes says that the numbers are bytes: the file's 4-byte words, multiplied out.
	Bytes bool
	// Total is unknown if the counter could not be read.
	Total host.Fact[uint64]
	// Saturated says that it has stopped at its maximum.
	Saturated bool
	// Delta and Rate, which is per second, are unknown in a first sample, after a
	// reset, beside an unreadable value, and for a saturated counter.
	Delta host.Fact[uint64]
	Rate  host.Fact[float64]
}

// PortFlows holds the flows of one port, in the order of their names. Unsupported counters have none.
type PortFlows struct {
	Device string
	Port   *host.Port
	Flows  []Flow
}

// Flows compares the counters of the ports that were judged, in two samples taken elapsed apart. earlier may be nil.
func (r *Report) Flows(earlier, later *host.Host, elapsed time.Duration) []PortFlows {
	all := make([]PortFlows, 0, len(r.judged))
	for _, p := range r.judged {
		old := &host.PortHealth{}
		now := cmp.Or(later.Health.Device(p.Adapter.Name).Port(p.Facts.Number), old)
		if earlier != nil && elapsed > 0 && earlier.BootID == later.BootID {
			if d := earlier.Device(p.device.Name); d != nil && d.NodeGUID == p.device.NodeGUID {
				old = cmp.Or(earlier.Health.Device(d.Name).Port(p.Facts.Number), old)
			}
		}
		flows := make([]Flow, 0, len(now.Counters)+len(now.DriverCounters))
		flows = appendFlows(flows, old.Counters, now.Counters, false, elapsed)
		flows = appendFlows(flows, old.DriverCounters, now.DriverCounters, true, elapsed)
		all = append(all, PortFlows{p.device.Name, p.Facts, flows})
	}
	return all
}

func appendFlows(flows []Flow, earlier, later host.Counters, driver bool, elapsed time.Duration) []Flow {
	names := make([]string, 0, len(later))
	for name, reading := range later {
		if reading != (host.Reading{}) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		rule := rules[name]
		flow := Flow{Name: name, Driver: driver, Errors: rule.fix != "", Bytes: !driver && (name == "port_xmit_data" || name == "port_rcv_data")}
		if value, ok := later[name].Get(); ok {
			flow.Saturated = !driver && rule.isSaturated(value)
			flow.measure(earlier[name], value, elapsed)
		}
		flows = append(flows, flow)
	}
	return flows
}

func (f *Flow) measure(earlier host.Reading, value uint64, elapsed time.Duration) {
	scale := uint64(1)
	if f.Bytes {
		scale = 4
	}
	f.Total = host.Known(value * scale)
	if old, ok := earlier.Get(); ok && value >= old && !f.Saturated {
		f.Delta = host.Known((value - old) * scale)
		f.Rate = host.Known(float64(value-old) * float64(scale) / elapsed.Seconds())
	}
}

// Settled reports whether an OK report holds for a later sample of the same
// host too, in which only counters may differ: none that is judged has changed.
func (r *Report) Settled(manifest *Manifest, earlier, later []PortFlows) bool {
	limits := cmp.Or(manifest, &Manifest{}).Counters
	alike := func(old, now Flow) bool {
		_, limited := limits[now.Name]
		return old.Name == now.Name && old.Saturated == now.Saturated && old.Total.IsKnown() == now.Total.IsKnown() &&
			(old.Total == now.Total || (!now.Errors && !limited))
	}
	return r.Status == OK && slices.EqualFunc(earlier, later, func(old, now PortFlows) bool { return slices.EqualFunc(old.Flows, now.Flows, alike) })
}
