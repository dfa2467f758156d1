package telemetry

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/ops/health"
	"github.com/reachwire/reachwire/internal/ops/monitor"
)

// maxMetrics bounds the names that unusual files in counters/ can add.
const maxMetrics = 1000

// A Frame is the metrics of one sample. It does not change once made.
type Frame struct {
	Sample *monitor.Sample
	host   string
	// started is the time of the first frame.
	time, started time.Time
	metrics       []Metric
	// points holds the points of each of the metrics.
	points [][]point
}

// labels holds the values of a metric's Labels.
type labels [3]string

type point struct {
	labels labels
	value  float64
	// flow is set if the metric is one. value is then its total.
	flow *health.Flow
}

// A Framer makes the frames of one monitor.
type Framer struct {
	metrics []Metric
	byFile  map[string]metricID
	last    *Frame
	masters map[labels]master
}

type master struct {
	lid     ibaddr.LID
	changes int
}

// NewFramer returns a framer that has seen no sample.
func NewFramer() *Framer {
	f := &Framer{metrics: Metrics(), byFile: map[string]metricID{}, last: &Frame{}}
	for i, file := range portCounters {
		f.byFile[file] = firstPortCounter + metricID(i)
	}
	return f
}

// metricOf returns the metric of a file in counters/, or -1 if its name is taken.
func (f *Framer) metricOf(file string) metricID {
	id, seen := f.byFile[file]
	if seen {
		return id
	}
	metric := portCounterMetric(file)
	if len(f.metrics) == maxMetrics || slices.ContainsFunc(f.metrics, func(m Metric) bool { return m.OTel == metric.OTel || m.Prometheus == metric.Prometheus }) {
		return -1
	}
	f.byFile[file], f.metrics = metricID(len(f.metrics)), append(f.metrics, metric)
	return f.byFile[file]
}

func (f *Frame) add(id metricID, p point) {
	for int(id) >= len(f.points) {
		f.points = append(f.points, nil)
	}
	f.points[id] = append(f.points[id], p)
}

func valid(label string) string { return strings.ToValidUTF8(label, "?") }

// Frame returns the metrics of the next sample. What has gone from the host has gone from them.
func (f *Framer) Frame(sample *monitor.Sample) *Frame {
	frame := &Frame{Sample: sample, host: valid(sample.Host.Name.Or("")), time: sample.Time, started: f.last.started}
	if frame.started.IsZero() {
		frame.started = sample.Time
	}
	for _, points := range f.last.points {
		frame.points = append(frame.points, make([]point, 0, len(points)))
	}
	frame.add(sampleTime, point{value: float64(sample.Time.UnixMilli()) / 1000})
	frame.add(hostStatus, point{value: float64(sample.Report.Status.ExitCode())})
	for _, result := range sample.Report.Checks {
		if result.Status != health.Skipped {
			frame.add(checkStatus, point{labels: labels{string(result.Check)}, value: float64(result.Status.ExitCode())})
		}
	}
	masters := make(map[labels]master, len(sample.Ports))
	for i, port := range sample.Ports {
		at := labels{valid(port.Device), strconv.Itoa(port.Port.Number)}
		frame.addLink(at, port.Port)
		f.addFlows(frame, at, port.Flows)
		if port.Port.LinkLayer.Is(ibaddr.InfiniBand) && port.Port.SMLID.IsKnown() {
			masters[at] = f.masters[at].after(port.Port.SMLID.Or(0))
			frame.add(smChanges, point{labels: at, value: float64(masters[at].changes)})
		}
		if i == 0 || sample.Ports[i-1].Device != port.Device {
			frame.addQueuePairs(at[0], sample.Host.Health.Device(port.Device))
		}
	}
	frame.metrics, f.masters, f.last = f.metrics, masters, frame
	return frame
}

// after counts a change from one subnet manager to another. A spell without any is no change.
func (m master) after(lid ibaddr.LID) master {
	if lid != 0 && m.lid != 0 && lid != m.lid {
		m.changes++
	}
	if lid != 0 {
		m.lid = lid
	}
	return m
}

func (f *Frame) addLink(at labels, port *host.Port) {
	states := []host.PortState{host.PortDown, host.PortInit, host.PortArmed, host.PortActive, host.PortActiveDefer}
	if i := slices.Index(states, port.State.Or("")); i >= 0 {
		f.add(portState, point{labels: at, value: float64(i + 1)})
	}
	if gbps, ok := port.Rate.Get(); ok {
		f.add(linkRate, point{labels: at, value: gbps * 1e9 / 8})
	}
}

func (f *Framer) addFlows(frame *Frame, at labels, flows []health.Flow) {
	for i := range flows {
		flow := &flows[i]
		named := labels{valid(flow.Name), at[0], at[1]}
		value, ok := flow.Total.Get()
		switch {
		case !ok && flow.Driver:
			// link_downed is in both directories on some devices.
			frame.add(unreadable, point{labels: labels{"hw_counters/" + named[0], at[0], at[1]}, value: 1})
		case !ok:
			frame.add(unreadable, point{labels: named, value: 1})
		case flow.Saturated:
			frame.add(saturated, point{labels: named, value: 1})
		case flow.Driver:
			frame.add(driverCounter, point{named, float64(value), flow})
		default:
			if id := f.metricOf(flow.Name); id >= 0 {
				frame.add(id, point{at, float64(value), flow})
			}
		}
	}
}

func (f *Frame) addQueuePairs(device string, readings *host.DeviceHealth) {
	if readings == nil || readings.QueuePairs == nil || readings.QueuePairs.Error != "" {
		return
	}
	for _, state := range host.QPStates() {
		f.add(deviceQueuePairs, point{labels: labels{device, string(state)}, value: float64(readings.QueuePairs.ByState[state])})
	}
}
