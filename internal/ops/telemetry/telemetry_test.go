package telemetry

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/ops/health"
	"github.com/reachwire/reachwire/internal/ops/monitor"
	"github.com/reachwire/reachwire/internal/sysread"
	"github.com/reachwire/reachwire/internal/testkit/sysfstest"
)

func TestMain(m *testing.M) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "OTEL_") {
			_ = os.Unsetenv(name)
		}
	}
	m.Run()
}

// A rig is a monitor on a tree and a clock of its own.
type rig struct {
	tree    sysfstest.Tree
	now     time.Time
	sampler *monitor.Sampler
	framer  *Framer
}

func newRig() *rig {
	r := &rig{tree: sysfstest.New(1), now: time.Unix(1_800_000_000, 0), framer: NewFramer()}
	r.sampler = &monitor.Sampler{Tree: sysread.NewGuard(r.tree, time.Minute), Now: func() time.Time { return r.now }}
	return r
}

func (r *rig) after(elapsed time.Duration, pairs ...string) *Frame {
	r.tree.Put(pairs...)
	r.now = r.now.Add(elapsed)
	return r.framer.Frame(r.sampler.Sample())
}

const (
	data     = "counters/port_xmit_data"
	rcvError = "counters/port_rcv_errors"
)

type receiver struct {
	collector.UnimplementedMetricsServiceServer
	requests chan *collector.ExportMetricsServiceRequest
}

func (r receiver) Export(_ context.Context, request *collector.ExportMetricsServiceRequest) (*collector.ExportMetricsServiceResponse, error) {
	r.requests <- request
	return &collector.ExportMetricsServiceResponse{}, nil
}

// start returns the URL of a receiver for the protocol.
func (r receiver) start(t *testing.T, protocol string) string {
	if protocol == "grpc" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		server := grpc.NewServer()
		collector.RegisterMetricsServiceServer(server, r)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		return "http://" + listener.Addr().String()
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var decoded collector.ExportMetricsServiceRequest
		body, _ := io.ReadAll(request.Body)
		assert.NoError(t, proto.Unmarshal(body, &decoded))
		assert.Equal(t, "/v1/metrics a", request.URL.Path+" "+request.Header.Get("Team"))
		r.requests <- &decoded
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestOTLPRatesThroughAReset(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			got := receiver{requests: make(chan *collector.ExportMetricsServiceRequest, 1)}
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", got.start(t, protocol))
			t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
			t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "team=a")
			t.Setenv("OTEL_SERVICE_NAME", "fabric")
			settings := SettingsFrom(os.Getenv, func(text string) { t.Error(text) })
			require.True(t, settings.OTLP)
			sink, err := NewOTLP(settings, func(text string) { t.Error(text) })
			require.NoError(t, err)
			defer sink.Close()

			r := newRig()
			rates := func(frame *Frame) (text string) {
				require.NoError(t, sink.Send(frame))
				metrics := (<-got.requests).ResourceMetrics[0]
				require.Regexp(t, `host.name.*gpu01.*service.name.*fabric`, metrics.Resource.String())
				for _, m := range metrics.ScopeMetrics[0].Metrics {
					if m.Name == "ib.port.xmit_data_rate" || m.Name == "ib.port.rcv_errors_rate" {
						point := m.GetGauge().DataPoints[0]
						require.Regexp(t, `device.*mlx5_0.*port.*"1"`, fmt.Sprint(point.Attributes))
						text += fmt.Sprintf("[%g %s]", point.GetAsDouble(), m.Unit)
					}
				}
				return text
			}
			require.Empty(t, rates(r.after(0)))
			require.Equal(t, "[2000 By/s][0.5 1/s]", rates(r.after(10*time.Second, data, "6000", rcvError, "5")))
			require.Empty(t, rates(r.after(10*time.Second, data, "100", rcvError, "0")), "reset")
			require.Equal(t, "[100 By/s][0.25 1/s]", rates(r.after(4*time.Second, data, "200", rcvError, "1")))
			require.Empty(t, rates(r.after(time.Second, data, "N/A (no PMA)", rcvError, "65535")), "unsupported, saturated")
			require.Empty(t, rates(r.after(time.Second, data, "900", rcvError, "?")), "no earlier value, unreadable")
			require.Empty(t, rates(r.after(time.Second, data, "9000000", "../../node_guid", "0:0:0:9")), "another adapter")
		})
	}
}

func TestFlagAndVariableAgreeAboutThePath(t *testing.T) {
	paths := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { paths <- request.URL.Path }))
	defer server.Close()
	pathOf := func(settings Settings) string {
		sink, err := NewOTLP(settings, func(text string) { t.Error(text) })
		require.NoError(t, err)
		require.NoError(t, sink.Send(newRig().after(0)))
		require.NoError(t, sink.Close())
		return <-paths
	}
	for base, want := range map[string]string{"": "/v1/metrics", "/": "/v1/metrics", "/api/v1/otlp": "/api/v1/otlp/v1/metrics"} {
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL+base)
		require.Equal(t, want, pathOf(Settings{}))
		require.Equal(t, want, pathOf(Settings{OTLPEndpoint: server.URL + base}))
	}
	require.Equal(t, "/v1/metrics", pathOf(Settings{OTLPEndpoint: server.URL + "/v1/metrics"}))
}

// The collector first drops a connection, then rejects one sample, and then takes all.
func TestSamplesWaitForACollectorButNotAfterItsNo(t *testing.T) {
	var calls atomic.Int32
	times := make(chan int64, 3)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var decoded collector.ExportMetricsServiceRequest
		body, _ := io.ReadAll(request.Body)
		assert.NoError(t, proto.Unmarshal(body, &decoded))
		switch calls.Add(1) {
		case 1:
			panic(http.ErrAbortHandler)
		case 3:
			w.WriteHeader(http.StatusBadRequest)
		default:
			times <- int64(decoded.ResourceMetrics[0].ScopeMetrics[0].Metrics[0].GetGauge().DataPoints[0].TimeUnixNano / 1e9 % 100)
		}
	}))
	defer server.Close()
	var warnings []string
	sink, err := NewOTLP(Settings{OTLPEndpoint: server.URL}, func(text string) { warnings = append(warnings, text) })
	require.NoError(t, err)
	r := newRig()
	for range 3 {
		require.NoError(t, sink.Send(r.after(time.Second)))
	}
	require.Equal(t, []int64{1, 3}, []int64{<-times, <-times})
	require.NoError(t, sink.Close())
	require.Regexp(t, "wait until.*again.*rejects.*again", strings.Join(warnings, " "))
}

func TestStalledCollectorCostsABoundedQueue(t *testing.T) {
	stalled, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer stalled.Close()
	sink, err := NewOTLP(Settings{OTLPEndpoint: "http://" + stalled.Addr().String(), ExportTimeout: time.Hour}, func(string) {})
	require.NoError(t, err)
	frame := newRig().after(0)
	for range 100 * MaxQueuedFrames {
		require.NoError(t, sink.Send(frame))
	}
	require.InDelta(t, MaxQueuedFrames, len(sink.queue), 1)
	require.NoError(t, sink.Close())
}

func TestPrometheusFollowsDevices(t *testing.T) {
	endpoint, err := ListenPrometheus(":0")
	require.NoError(t, err)
	defer endpoint.Close()
	require.Contains(t, endpoint.URL(), "//127.0.0.1:")
	scrape := func(frame *Frame) string {
		require.NoError(t, endpoint.Send(frame))
		response, err := http.Get(endpoint.URL())
		require.NoError(t, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		problems, err := promlint.New(strings.NewReader(string(body))).Lint()
		require.NoError(t, err)
		require.Empty(t, problems)
		return strings.ReplaceAll(string(body), `device="mlx5_0",host="gpu01",port="1"`, "PORT")
	}
	r := newRig()
	r.sampler.QueuePairs = func() (map[string]*host.QueuePairs, error) {
		return map[string]*host.QueuePairs{"mlx5_0": {ByState: map[host.QPState]int{"RTS": 3}}}, nil
	}
	page := scrape(r.after(0, "counters/link_downed", "255", rcvError, "?", "counters/Odd-name", "4", "counters/xmit_wait", "1", "hw_counters/a\"\n", "2"))
	for _, line := range []string{
		"ib_port_xmit_data_bytes_total{PORT} 4000", "ib_port_xmit_wait_total{PORT} 9", "ib_port_odd_name_total{PORT} 4",
		"ib_port_state{PORT} 4", "ib_port_link_rate_bytes_per_second{PORT} 5e+10", "ib_port_sm_changes_total{PORT} 0",
		`ib_port_hw_total{counter="out_of_buffer",PORT} 5`, `ib_port_hw_total{counter="a\"\n",PORT} 2`,
		`ib_port_saturated{counter="link_downed",PORT} 1`, `ib_port_unreadable{counter="port_rcv_errors",PORT} 1`,
		`ib_device_qps{device="mlx5_0",host="gpu01",state="RTS"} 3`, `ib_health_check_status{check="counters",host="gpu01"} 1`,
	} {
		require.Contains(t, page, line+"\n")
	}
	require.NotRegexp(t, `link_downed_total|rcv_errors_total|lifespan|congestion|xmit_wait_total.* 1\n`, page)

	r.tree.Add(1)
	page = scrape(r.after(time.Second, "sm_lid", "0x6"))
	require.Contains(t, page, `ib_port_state{device="mlx5_1"`)
	require.Contains(t, page, "ib_port_sm_changes_total{PORT} 1\n")
	page = scrape(r.after(time.Second, "/sys/class/infiniband/mlx5_0", sysfstest.Gone))
	require.NotContains(t, page, "mlx5_0")
	require.NotContains(t, page, "PORT")
}

func TestSamplesNoticeWhatChangesSlowly(t *testing.T) {
	r := newRig()
	require.Equal(t, health.OK, r.after(0, sysfstest.RoCE()...).Sample.Report.Status)
	require.Equal(t, health.Critical, r.after(time.Minute, "gids/1", sysfstest.Gone).Sample.Report.Status)
	require.Equal(t, health.OK, r.after(time.Second, sysfstest.RoCE()...).Sample.Report.Status)
	require.Equal(t, health.Critical, r.after(time.Second, "state", "1: DOWN").Sample.Report.Status)
}

func TestAQuietSpellHidesNoFault(t *testing.T) {
	for want, change := range map[health.Status][]string{
		health.OK: {data, "9000"}, health.Warning: {"hw_counters/out_of_buffer", "6"}, health.Critical: {rcvError, "40"}, health.Unknown: {rcvError, "N/A"},
	} {
		r := newRig()
		var err error
		r.sampler.Manifest, err = health.ParseManifest([]byte("counters: {out_of_buffer: {per_hour: 9}}"))
		require.NoError(t, err)
		r.after(0)
		for range 3 {
			require.Equal(t, health.OK, r.after(time.Second).Sample.Report.Status)
		}
		require.Equal(t, want, r.after(time.Second, change...).Sample.Report.Status, change)
	}
}

func TestLinesFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "samples.jsonl")
	sink, err := AppendLines(path, func(text string) { t.Error(text) })
	require.NoError(t, err)
	r := newRig()
	require.NoError(t, sink.Send(r.after(0)))
	require.NoError(t, os.Rename(path, path+".1"))
	require.NoError(t, sink.Send(r.after(2*time.Second, data, "1500")))
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, json.Valid(text))
	require.Contains(t, string(text), `{"name":"ib.port.xmit_data_rate","attributes":{"device":"mlx5_0","port":"1"},"value":1000,"total":6000,"delta":2000}`)
}
