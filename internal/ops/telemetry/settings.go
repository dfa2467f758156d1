package telemetry

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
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
	// Interval is 0 if it was not set. An ExportTimeout of 0 means none.
	Interval, ExportTimeout time.Duration
	// OTLP asks for that sink. Without an OTLPEndpoint the exporter reads its own variables.
	OTLP                       bool
	OTLPEndpoint, OTLPProtocol string
	// Listen is the address of the Prometheus endpoint, if one is wanted.
	Listen string
	// Console asks for JSON lines on standard output.
	Console bool
	// unusable names the variables whose values are ignored.
	unusable []string
}

// A syntax says which values a variable can have.
type syntax struct {
	want  string
	valid func(string) bool
}

func oneOf(words ...string) syntax {
	return syntax{strings.Join(words, " or "), func(value string) bool { return slices.Contains(words, value) }}
}

func number(want string, least uint64, bits int) syntax {
	return syntax{want, func(value string) bool {
		n, err := strconv.ParseUint(value, 10, bits)
		return err == nil && n >= least
	}}
}

// syntaxes holds the variables that are checked here, without their OTEL_.
// The exporters report bad headers and certificates themselves.
func syntaxes() map[string]syntax {
	timeout, boolean := number("a number of milliseconds", 0, 31), oneOf("true", "false")
	all := map[string]syntax{
		"METRIC_EXPORT_INTERVAL": number("a number of milliseconds above 0", 1, 31), "METRIC_EXPORT_TIMEOUT": timeout,
		"SDK_DISABLED": boolean, "EXPORTER_PROMETHEUS_PORT": number("a port", 0, 16),
		"RESOURCE_ATTRIBUTES": {"a list of KEY=VALUE", func(value string) bool {
			return !slices.ContainsFunc(strings.Split(value, ","), func(pair string) bool { return !strings.Contains(pair, "=") })
		}},
	}
	for _, prefix := range []string{"EXPORTER_OTLP_", "EXPORTER_OTLP_METRICS_"} {
		all[prefix+"ENDPOINT"] = syntax{wantEndpoint, func(value string) bool { return parseEndpoint(value) != nil }}
		all[prefix+"PROTOCOL"], all[prefix+"COMPRESSION"] = oneOf("http/protobuf", "grpc"), oneOf("gzip", "none")
		all[prefix+"TIMEOUT"], all[prefix+"INSECURE"] = timeout, boolean
	}
	return all
}

const wantEndpoint = "a URL such as http://collector:4318"

// parseEndpoint returns nil for what is no collector's URL.
func parseEndpoint(text string) *url.URL {
	if endpoint, err := url.Parse(text); err == nil && endpoint.Host != "" && (endpoint.Scheme == "http" || endpoint.Scheme == "https") {
		return endpoint
	}
	return nil
}

// SettingsFrom reads the OTEL_* variables that choose and pace exporters. The
// exporters read those for endpoints, headers, certificates and compression.
// As the OpenTelemetry specification asks, a bad value is ignored with a warning.
func SettingsFrom(getenv func(string) string, warn func(string)) (s Settings) {
	get := func(name string) string {
		if name = "OTEL_" + name; slices.Contains(s.unusable, name) {
			return ""
		}
		return strings.ToLower(strings.TrimSpace(getenv(name)))
	}
	all := syntaxes()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		// The value is not shown: an endpoint may hold a password.
		if value := get(name); value != "" && !all[name].valid(value) {
			warn(fmt.Sprintf("OTEL_%s is ignored: it is not %s", name, all[name].want))
			s.unusable = append(s.unusable, "OTEL_"+name)
		}
	}
	milliseconds := func(name, fallback string) time.Duration {
		n, _ := strconv.Atoi(cmp.Or(get(name), fallback)) // it has been checked
		return time.Duration(n) * time.Millisecond
	}
	s.Interval, s.ExportTimeout = milliseconds("METRIC_EXPORT_INTERVAL", "0"), milliseconds("METRIC_EXPORT_TIMEOUT", "30000")
	s.OTLPProtocol = cmp.Or(get("EXPORTER_OTLP_METRICS_PROTOCOL"), get("EXPORTER_OTLP_PROTOCOL"))
	if get("SDK_DISABLED") == "true" {
		return s
	}
	chosen := false
	for exporter := range strings.SplitSeq(get("METRICS_EXPORTER"), ",") {
		switch exporter = strings.TrimSpace(exporter); exporter {
		case "":
			continue
		case "none":
		case "otlp":
			s.OTLP = true
		case "console":
			s.Console = true
		case "prometheus":
			s.Listen = net.JoinHostPort(cmp.Or(get("EXPORTER_PROMETHEUS_HOST"), "127.0.0.1"), cmp.Or(get("EXPORTER_PROMETHEUS_PORT"), "9464"))
		default:
			warn(fmt.Sprintf("%.40q in OTEL_METRICS_EXPORTER is ignored: it is not otlp, prometheus, console or none", exporter))
			continue
		}
		chosen = true
	}
	if !chosen {
		s.OTLP = get("EXPORTER_OTLP_ENDPOINT") != "" || get("EXPORTER_OTLP_METRICS_ENDPOINT") != ""
	}
	return s
}
