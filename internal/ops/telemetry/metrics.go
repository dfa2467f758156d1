// Package telemetry turns a monitor's samples into metrics, and sends them to
// Prometheus, an OTLP collector, or a file of JSON lines.
package telemetry

import (
	"slices"
	"strings"
)

// A Metric is one quantity, under its names in OpenTelemetry and Prometheus. Names are never changed or reused.
type Metric struct {
	// OTel is empty if only Prometheus has the metric.
	OTel, Unit string
	Prometheus string
	// Labels are its attributes, beside the host.
	Labels []string
	Help   string
	kind   kind
}

type kind uint8

const (
	gauge kind = iota
	// A flow is a rate in OpenTelemetry and a total in Prometheus, which computes its own rates.
	flow
	total
)

type metricID int

const (
	portState metricID = iota
	linkRate
	driverCounter
	saturated
	unreadable
	smChanges
	deviceQueuePairs
	hostStatus
	checkStatus
	sampleTime
	firstPortCounter
)

var (
	portLabels    = []string{"device", "port"}
	counterLabels = []string{"counter", "device", "port"}
)

// promtool refuses the word "counter" in a name, so three names differ from their twins.
// No unit is "1": that means a ratio, and Prometheus would append _ratio to the name.
var fixedMetrics = [firstPortCounter]Metric{
	portState:        {"ib.port.state", "{state}", "ib_port_state", portLabels, "Logical state: 1 down, 2 init, 3 armed, 4 active, 5 active_defer.", gauge},
	linkRate:         {"ib.port.link_rate", "By/s", "ib_port_link_rate_bytes_per_second", portLabels, "Nominal rate of the link.", gauge},
	driverCounter:    {"ib.port.hw_counter_rate", "1/s", "ib_port_hw_total", counterLabels, "A counter of the driver, from hw_counters/.", flow},
	saturated:        {"ib.port.counter_saturated", "{counter}", "ib_port_saturated", counterLabels, "1 while the counter stands at its maximum. It then has no rate or total.", gauge},
	unreadable:       {"ib.port.counter_unreadable", "{counter}", "ib_port_unreadable", counterLabels, "1 while the counter cannot be read. It then has no rate or total.", gauge},
	smChanges:        {"ib.port.sm_changes", "{change}", "ib_port_sm_changes_total", portLabels, "Changes of the port's SM LID since the monitor started.", total},
	deviceQueuePairs: {"ib.device.qps", "{queue_pair}", "ib_device_qps", []string{"device", "state"}, "Queue pairs by state.", gauge},
	hostStatus:       {"ib.health.status", "{status}", "ib_health_status", nil, "Health of the host: 0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN.", gauge},
	checkStatus:      {"ib.health.check_status", "{status}", "ib_health_check_status", []string{"check"}, "Outcome of a check that was not skipped: 0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN.", gauge},
	sampleTime:       {"", "", "ib_health_sample_timestamp_seconds", nil, "When the latest sample was taken.", gauge},
}

// portCounters are the files that Linux has in counters/. Any other is named by the same rule.
var portCounters = []string{
	"port_xmit_data", "port_rcv_data", "port_xmit_packets", "port_rcv_packets",
	"unicast_xmit_packets", "unicast_rcv_packets", "multicast_xmit_packets", "multicast_rcv_packets",
	"symbol_error", "link_error_recovery", "link_downed", "port_rcv_errors", "local_link_integrity_errors",
	"excessive_buffer_overrun_errors", "port_xmit_discards", "port_rcv_constraint_errors", "port_xmit_constraint_errors",
	"port_rcv_remote_physical_errors", "port_rcv_switch_relay_errors", "VL15_dropped", "port_xmit_wait",
}

func portCounterMetric(file string) Metric {
	stem := strings.Map(func(r rune) rune {
		if ('a' <= r && r <= 'z') || ('0' <= r && r <= '9') {
			return r
		}
		return '_'
	}, strings.ToLower(strings.TrimPrefix(file, "port_")))
	if file == "port_xmit_data" || file == "port_rcv_data" {
		return Metric{"ib.port." + stem + "_rate", "By/s", "ib_port_" + stem + "_bytes_total", portLabels, "The port counter " + file + ", in bytes.", flow}
	}
	return Metric{"ib.port." + stem + "_rate", "1/s", "ib_port_" + stem + "_total", portLabels, "The port counter " + strings.ToValidUTF8(file, "?") + ".", flow}
}

// Metrics returns every metric that has a fixed name.
func Metrics() []Metric {
	metrics := slices.Clone(fixedMetrics[:])
	for _, file := range portCounters {
		metrics = append(metrics, portCounterMetric(file))
	}
	return metrics
}
