package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// MaxQueuedFrames is how many samples wait for a collector. Past it the oldest are dropped.
	MaxQueuedFrames = 32
	// flushTimeout is how long Close waits for them.
	flushTimeout = 2 * time.Second
	// The pause before another attempt grows from the first of these to the second.
	firstPause, longestPause = 250 * time.Millisecond, 10 * time.Second
	metricsPath              = "/v1/metrics"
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
	// The exporter reads the environment itself, and would use some of the bad values.
	for _, name := range settings.unusable {
		_ = os.Unsetenv(name)
	}
	exporter, err := newExporter(settings)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	o := &OTLP{exporter, settings.ExportTimeout, resource.Environment(), make(chan *Frame, MaxQueuedFrames), stop, make(chan struct{}), warn}
	go o.export(ctx)
	return o, nil
}

func newExporter(settings Settings) (sdk.Exporter, error) {
	// The exporters retry what a collector asks them to. They are given no time limit of their own for that.
	retry := otlpmetrichttp.RetryConfig{Enabled: true, InitialInterval: firstPause, MaxInterval: longestPause}
	grpcOptions := []otlpmetricgrpc.Option{otlpmetricgrpc.WithRetry(otlpmetricgrpc.RetryConfig(retry))}
	httpOptions := []otlpmetrichttp.Option{otlpmetrichttp.WithRetry(retry)}
	if settings.OTLPEndpoint != "" {
		endpoint := parseEndpoint(settings.OTLPEndpoint)
		if endpoint == nil {
			return nil, fmt.Errorf("the OTLP endpoint %.80q is not %s", settings.OTLPEndpoint, wantEndpoint)
		}
		grpcOptions = append(grpcOptions, otlpmetricgrpc.WithEndpointURL(endpoint.String()))
		// It is a base URL, as OTEL_EXPORTER_OTLP_ENDPOINT is.
		if !strings.HasSuffix(endpoint.Path, metricsPath) {
			endpoint = endpoint.JoinPath(metricsPath)
		}
		httpOptions = append(httpOptions, otlpmetrichttp.WithEndpointURL(endpoint.String()))
	}
	if settings.OTLPProtocol == "grpc" {
		return otlpmetricgrpc.New(context.Background(), grpcOptions...)
	}
	return otlpmetrichttp.New(context.Background(), httpOptions...)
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

// export sends the frames in order. It keeps one until the collector has answered it, with a yes or a no.
func (o *OTLP) export(ctx context.Context) {
	defer close(o.stopped)
	trouble := ""
	report := func(now string, err error) {
		if now != trouble && err != nil {
			o.warn(fmt.Sprintf("%s: %v", now, err))
		} else if now != trouble {
			o.warn("the OTLP collector takes samples again")
		}
		trouble = now
	}
	for frame := range o.queue {
		metrics := o.convert(frame)
		err := o.attempt(ctx, metrics)
		for pause := firstPause; isUnanswered(err) && ctx.Err() == nil; pause = min(2*pause, longestPause) {
			report(fmt.Sprintf("the latest %d samples wait until the OTLP collector answers", MaxQueuedFrames), err)
			select {
			case <-ctx.Done():
			case <-time.After(pause):
				err = o.attempt(ctx, metrics)
			}
		}
		switch {
		case err == nil:
			report("", nil)
		case ctx.Err() != nil:
			o.warn("the OTLP collector did not take the last samples")
			return
		default:
			report("the OTLP collector rejects samples", err)
		}
	}
}

func (o *OTLP) attempt(ctx context.Context, metrics *metricdata.ResourceMetrics) error {
	if o.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.timeout)
		defer cancel()
	}
	return o.exporter.Export(ctx, metrics)
}

// isUnanswered tells a collector that is away or busy from one that has refused these very samples.
func isUnanswered(err error) bool {
	code := status.Code(err)
	return errors.As(err, new(*url.Error)) || errors.Is(err, context.DeadlineExceeded) || code == codes.Unavailable || code == codes.DeadlineExceeded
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
		// Prometheus makes its label "instance" of the id. Without one, all hosts would write to the same series.
		identity = append(identity, attribute.String("host.name", frame.host), attribute.String("service.instance.id", frame.host))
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
		attributes := make([]attribute.KeyValue, len(metric.Labels), len(metric.Labels)+1)
		for i, label := range metric.Labels {
			attributes[i] = attribute.String(label, p.labels[i])
		}
		// Prometheus does not turn the resource into labels, and the alerts name the host.
		if frame.host != "" {
			attributes = append(attributes, attribute.String("host", frame.host))
		}
		converted = append(converted, metricdata.DataPoint[float64]{Attributes: attribute.NewSet(attributes...), StartTime: frame.started, Time: frame.time, Value: value})
	}
	return converted
}
