package telemetry

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
)

const (
	// MaxQueuedFrames is how many samples wait for a collector. Past it the oldest are dropped.
	MaxQueuedFrames = 32
	// flushTimeout is how long Close waits for them.
	flushTimeout = 2 * time.Second
)

// An OTLP sends frames to a collector, without ever holding up the sampling.
// It hands them to the exporter itself: the SDK's readers would sample on a clock of their own.
type OTLP struct {
	exporter sdk.Exporter
	timeout  time.Duration
	fromEnv  *resource.Resource
	queue    chan *Frame
	stop     context.CancelFunc
	stopped  chan struct{}
	warn     func(string)
}

// NewOTLP returns a sink for settings.OTLPEndpoint, or if that is empty for the
// endpoint that the OTEL_* variables name. warn hears when the collector is lost or back.
func NewOTLP(settings Settings, warn func(string)) (*OTLP, error) {
	exporter, err := newExporter(settings)
	if err != nil {
		return nil, err
	}
	fromEnv, err := resource.New(context.Background(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	o := &OTLP{exporter, settings.ExportTimeout, fromEnv, make(chan *Frame, MaxQueuedFrames), stop, make(chan struct{}), warn}
	go o.export(ctx)
	return o, nil
}

func newExporter(settings Settings) (sdk.Exporter, error) {
	var (
		grpcOptions []otlpmetricgrpc.Option
		httpOptions []otlpmetrichttp.Option
	)
	if settings.OTLPEndpoint != "" {
		endpoint, err := url.Parse(settings.OTLPEndpoint)
		if err != nil || endpoint.Host == "" || (endpoint.Scheme != "http" && endpoint.Scheme != "https") {
			return nil, fmt.Errorf("the OTLP endpoint %.80q is not a URL such as http://collector:4318", settings.OTLPEndpoint)
		}
		grpcOptions = append(grpcOptions, otlpmetricgrpc.WithEndpointURL(endpoint.String()))
		if strings.Trim(endpoint.Path, "/") == "" {
			endpoint.Path = "/v1/metrics"
		}
		httpOptions = append(httpOptions, otlpmetrichttp.WithEndpointURL(endpoint.String()))
	}
	switch settings.OTLPProtocol {
	case "grpc":
		return otlpmetricgrpc.New(context.Background(), grpcOptions...)
	case "", "http/protobuf":
		return otlpmetrichttp.New(context.Background(), httpOptions...)
	}
	return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %.40q; it can be grpc or http/protobuf", settings.OTLPProtocol)
}

// Send queues a frame.
func (o *OTLP) Send(frame *Frame) error {
	// The queue needs the numbers, and not the host behind them.
	slim := *frame
	slim.Sample = nil
	for {
		select {
		case o.queue <- &slim:
			return nil
		default:
		}
		select {
		case <-o.queue:
		default:
		}
	}
}

func (o *OTLP) export(ctx context.Context) {
	defer close(o.stopped)
	failing := false
	for frame := range o.queue {
		attempt, cancel := context.WithTimeout(ctx, o.timeout)
		err := o.exporter.Export(attempt, o.convert(frame))
		cancel()
		switch {
		case ctx.Err() != nil:
			o.warn("the OTLP collector did not take the last samples")
			return
		case err != nil && !failing:
			o.warn(fmt.Sprintf("samples are dropped until the OTLP collector answers: %v", err))
		case err == nil && failing:
			o.warn("the OTLP collector answers again")
		}
		failing = err != nil
	}
}

// Close sends what is queued, if the collector takes it at once.
func (o *OTLP) Close() error {
	close(o.queue)
	timer := time.AfterFunc(flushTimeout, o.stop)
	defer timer.Stop()
	<-o.stopped
	o.stop()
	return o.exporter.Shutdown(context.Background())
}

func (o *OTLP) convert(frame *Frame) *metricdata.ResourceMetrics {
	identity := []attribute.KeyValue{attribute.String("service.name", "reachwire")}
	if frame.host != "" {
		identity = append(identity, attribute.String("host.name", frame.host))
	}
	scope := metricdata.ScopeMetrics{Scope: instrumentation.Scope{Name: "github.com/reachwire/reachwire"}}
	for id, points := range frame.points {
		metric := frame.metrics[id]
		converted := dataPoints(frame, metric, points)
		if metric.OTel == "" || len(converted) == 0 {
			continue
		}
		var data metricdata.Aggregation = metricdata.Gauge[float64]{DataPoints: converted}
		if metric.kind == total {
			data = metricdata.Sum[float64]{DataPoints: converted, Temporality: metricdata.CumulativeTemporality, IsMonotonic: true}
		}
		scope.Metrics = append(scope.Metrics, metricdata.Metrics{Name: metric.OTel, Description: metric.Help, Unit: metric.Unit, Data: data})
	}
	// Of two attributes with one key the later stands.
	return &metricdata.ResourceMetrics{
		Resource:     resource.NewSchemaless(append(identity, o.fromEnv.Attributes()...)...),
		ScopeMetrics: []metricdata.ScopeMetrics{scope},
	}
}

func dataPoints(frame *Frame, metric Metric, points []point) (converted []metricdata.DataPoint[float64]) {
	for _, p := range points {
		value, known := p.value, true
		if metric.kind == flow {
			value, known = p.flow.Rate.Get()
		}
		if !known {
			continue
		}
		attributes := make([]attribute.KeyValue, len(metric.Labels))
		for i, label := range metric.Labels {
			attributes[i] = attribute.String(label, p.labels[i])
		}
		converted = append(converted, metricdata.DataPoint[float64]{Attributes: attribute.NewSet(attributes...), StartTime: frame.started, Time: frame.time, Value: value})
	}
	return converted
}
