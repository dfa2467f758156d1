package telemetry

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzSettings(f *testing.F) {
	f.Add("otlp, Prometheus,console", "1500", "::1")
	f.Fuzz(func(t *testing.T, exporters, interval, host string) {
		environment := map[string]string{
			"OTEL_METRICS_EXPORTER": exporters, "OTEL_METRIC_EXPORT_INTERVAL": interval, "OTEL_METRIC_EXPORT_TIMEOUT": interval,
			"OTEL_EXPORTER_PROMETHEUS_HOST": host,
		}
		settings, err := SettingsFrom(func(name string) string { return environment[name] })
		if err != nil {
			require.ErrorContains(t, err, "OTEL_")
			return
		}
		require.True(t, settings.Interval >= 0 && settings.ExportTimeout > 0, settings)
	})
}
