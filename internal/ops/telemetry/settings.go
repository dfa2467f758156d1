package telemetry

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"
)

// A Sink takes the frames of a monitor. Send and Close are called from one goroutine.
type Sink interface {
	Send(*Frame) error
	Close() error
}

// Settings says where metrics go, and how often.
type Settings struct {
	// Interval is 0 if it was not set.
	Interval, ExportTimeout time.Duration
	// OTLP asks for that sink. Without an OTLPEndpoint the exporter reads its own variables.
	OTLP                       bool
	OTLPEndpoint, OTLPProtocol string
	// Listen is the address of the Prometheus endpoint, if one is wanted.
	Listen string
	// Console asks for JSON lines on standard output.
	Console bool
}

// SettingsFrom reads the OTEL_* variables that choose and pace exporters. The
// exporters read those for endpoints, headers, certificates and compression.
func SettingsFrom(getenv func(string) string) (s Settings, err error) {
	get := func(name string) string { return strings.ToLower(strings.TrimSpace(getenv("OTEL_" + name))) }
	if s.Interval, err = milliseconds("METRIC_EXPORT_INTERVAL", get, 0); err != nil {
		return s, err
	}
	if s.ExportTimeout, err = milliseconds("METRIC_EXPORT_TIMEOUT", get, 30*time.Second); err != nil {
		return s, err
	}
	s.OTLPProtocol = cmp.Or(get("EXPORTER_OTLP_METRICS_PROTOCOL"), get("EXPORTER_OTLP_PROTOCOL"))
	if get("SDK_DISABLED") == "true" {
		return s, nil
	}
	for exporter := range strings.SplitSeq(get("METRICS_EXPORTER"), ",") {
		switch strings.TrimSpace(exporter) {
		case "none":
		case "":
			s.OTLP = s.OTLP || get("EXPORTER_OTLP_ENDPOINT") != "" || get("EXPORTER_OTLP_METRICS_ENDPOINT") != ""
		case "otlp":
			s.OTLP = true
		case "console":
			s.Console = true
		case "prometheus":
			s.Listen = net.JoinHostPort(cmp.Or(get("EXPORTER_PROMETHEUS_HOST"), "127.0.0.1"), cmp.Or(get("EXPORTER_PROMETHEUS_PORT"), "9464"))
		default:
			return s, fmt.Errorf("OTEL_METRICS_EXPORTER names %.40q; it can name otlp, prometheus, console or none", exporter)
		}
	}
	return s, nil
}

func milliseconds(name string, get func(string) string, fallback time.Duration) (time.Duration, error) {
	if get(name) == "" {
		return fallback, nil
	}
	n, err := strconv.ParseUint(get(name), 10, 31)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("OTEL_%s is %.40q; want a number of milliseconds", name, get(name))
	}
	return time.Duration(n) * time.Millisecond, nil
}
