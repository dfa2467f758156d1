package telemetry

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzSettings(f *testing.F) {
	f.Add("otlp, Prometheus,console", "1500", "::1")
	f.Fuzz(func(t *testing.T, exporters, interval, host string) {
		environment := map[string]string{
			"OTEL_METRICS_EXPORTER": exporters, "OTEL_METRIC_EXPORT_INTERVAL": interval, "OTEL_METRIC_EXPORT_TIMEOUT": interval,
			"OTEL_EXPORTER_PROMETHEUS_HOST": host,
		}
		settings := SettingsFrom(func(name string) string { return environment[name] }, func(text string) { require.Contains(t, text, "OTEL_") })
		require.True(t, settings.Interval >= 0 && settings.ExportTimeout >= 0, settings)
	})
}

func TestSettings(t *testing.T) {
	const usual = 30 * time.Second
	for _, c := range []struct {
		variables, warning string
		want               Settings
	}{
		{"", "", Settings{ExportTimeout: usual}},
		{"METRIC_EXPORT_INTERVAL=1500 METRIC_EXPORT_TIMEOUT=0", "", Settings{Interval: 1500 * time.Millisecond}},
		{"METRICS_EXPORTER=otlp,console", "", Settings{ExportTimeout: usual, OTLP: true, Console: true}},
		{"METRICS_EXPORTER=prometheus EXPORTER_PROMETHEUS_PORT=99", "", Settings{ExportTimeout: usual, Listen: "127.0.0.1:99"}},
		{"METRICS_EXPORTER=none EXPORTER_OTLP_ENDPOINT=http://c", "", Settings{ExportTimeout: usual}},
		{"SDK_DISABLED=TRUE EXPORTER_OTLP_ENDPOINT=http://c", "", Settings{ExportTimeout: usual}},
		{"SDK_DISABLED=1 EXPORTER_OTLP_ENDPOINT=http://c", "OTEL_SDK_DISABLED is ignored", Settings{ExportTimeout: usual, OTLP: true}},
		{"METRIC_EXPORT_INTERVAL=10s", "milliseconds", Settings{ExportTimeout: usual}},
		{"METRIC_EXPORT_TIMEOUT=-1", "milliseconds", Settings{ExportTimeout: usual}},
		{"METRICS_EXPORTER=zipkin EXPORTER_OTLP_ENDPOINT=http://c", "zipkin", Settings{ExportTimeout: usual, OTLP: true}},
		{"METRICS_EXPORTER=prometheus EXPORTER_PROMETHEUS_PORT=http", "a port", Settings{ExportTimeout: usual, Listen: "127.0.0.1:9464"}},
		{"EXPORTER_OTLP_METRICS_PROTOCOL=http/json EXPORTER_OTLP_PROTOCOL=GRPC", "http/protobuf or grpc", Settings{ExportTimeout: usual, OTLPProtocol: "grpc"}},
		{"EXPORTER_OTLP_ENDPOINT=c:4318", "a URL", Settings{ExportTimeout: usual}},
		{"RESOURCE_ATTRIBUTES=a=b,c", "KEY=VALUE", Settings{ExportTimeout: usual}},
	} {
		environment, warnings := map[string]string{}, ""
		for variable := range strings.FieldsSeq(c.variables) {
			name, value, _ := strings.Cut(variable, "=")
			environment["OTEL_"+name] = value
		}
		got := SettingsFrom(func(name string) string { return environment[name] }, func(text string) { warnings += text })
		got.unusable = nil
		require.Equal(t, c.want, got, c.variables)
		require.Contains(t, warnings, c.warning, c.variables)
		require.Equal(t, c.warning == "", warnings == "", c.variables)
	}
}
