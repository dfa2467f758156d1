package telemetry

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/reachwire/reachwire/internal/ptr"
)

// A Prometheus serves the latest frame at /metrics. A scrape reads no counter, and so cannot block on one.
type Prometheus struct {
	listener net.Listener
	server   *http.Server
	latest   atomic.Pointer[Frame]
	serving  sync.Once

	// The series seldom change from scrape to scrape, so their labels are kept, in the order of a frame's points.
	mu     sync.Mutex
	host   string
	series [][]series
}

type series struct {
	labels labels
	pairs  []*dto.LabelPair
}

// ListenPrometheus listens on "PORT" or ":PORT" of the loopback interface, or on "HOST:PORT".
func ListenPrometheus(address string) (*Prometheus, error) {
	if port := strings.TrimPrefix(address, ":"); !strings.Contains(port, ":") {
		address = "127.0.0.1:" + port
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot serve metrics: %w", err)
	}
	p := &Prometheus{listener: listener}
	routes := http.NewServeMux()
	// Compressing these few pages of text would cost as much as reading the counters.
	routes.Handle("GET /metrics", inOnePiece(promhttp.HandlerFor(p, promhttp.HandlerOpts{DisableCompression: true})))
	routes.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))
	p.server = &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute}
	return p, nil
}

type heldResponse struct {
	http.ResponseWriter
	body *bytes.Buffer
}

func (r heldResponse) Write(data []byte) (int, error) { return r.body.Write(data) }

// inOnePiece sends a response with its length, and not in a system call for each 2 KiB.
func inOnePiece(handler http.Handler) http.Handler {
	bodies := sync.Pool{New: func() any { return new(bytes.Buffer) }}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body := bodies.Get().(*bytes.Buffer)
		defer bodies.Put(body)
		handler.ServeHTTP(heldResponse{w, body}, request)
		w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
		_, _ = body.WriteTo(w)
		body.Reset()
	})
}

// URL returns where the metrics are.
func (p *Prometheus) URL() string { return "http://" + p.listener.Addr().String() + "/metrics" }

// Send makes frame the one that is served. Scrapes wait for the first.
func (p *Prometheus) Send(frame *Frame) error {
	p.latest.Store(frame)
	p.serving.Do(func() { go func() { _ = p.server.Serve(p.listener) }() })
	return nil
}

// Close stops serving.
func (p *Prometheus) Close() error {
	_ = p.server.Close()
	_ = p.listener.Close()
	return nil
}

// Gather implements prometheus.Gatherer. A frame's series are distinct as they are made, so no registry checks them again.
func (p *Prometheus) Gather() ([]*dto.MetricFamily, error) {
	frame := p.latest.Load()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.host != frame.host || len(p.series) != len(frame.points) {
		p.host, p.series = frame.host, make([][]series, len(frame.points))
	}
	families := make([]*dto.MetricFamily, 0, len(frame.points))
	for id, points := range frame.points {
		if metric := &frame.metrics[id]; len(points) > 0 {
			if !slices.EqualFunc(p.series[id], points, func(s series, at point) bool { return s.labels == at.labels }) {
				p.series[id] = newSeries(metric, points, frame.host)
			}
			families = append(families, newFamily(metric, points, p.series[id]))
		}
	}
	slices.SortFunc(families, func(a, b *dto.MetricFamily) int { return strings.Compare(a.GetName(), b.GetName()) })
	return families, nil
}

func newFamily(metric *Metric, points []point, all []series) *dto.MetricFamily {
	family := &dto.MetricFamily{Name: &metric.Prometheus, Help: &metric.Help, Type: dto.MetricType_COUNTER.Enum(), Metric: make([]*dto.Metric, len(points))}
	if metric.kind == gauge {
		family.Type = dto.MetricType_GAUGE.Enum()
	}
	// One allocation for each family, and not two for each series.
	values := make([]struct {
		metric  dto.Metric
		gauge   dto.Gauge
		counter dto.Counter
	}, len(points))
	for i := range values {
		v := &values[i]
		family.Metric[i], v.metric.Label = &v.metric, all[i].pairs
		if metric.kind == gauge {
			v.metric.Gauge, v.gauge.Value = &v.gauge, &points[i].value
		} else {
			v.metric.Counter, v.counter.Value = &v.counter, &points[i].value
		}
	}
	return family
}

func newSeries(metric *Metric, points []point, host string) []series {
	all := make([]series, len(points))
	for i, at := range points {
		var pairs []*dto.LabelPair
		for l := range metric.Labels {
			pairs = append(pairs, &dto.LabelPair{Name: &metric.Labels[l], Value: ptr.To(at.labels[l])})
		}
		if host != "" {
			pairs = append(pairs, &dto.LabelPair{Name: ptr.To("host"), Value: &host})
		}
		slices.SortFunc(pairs, func(a, b *dto.LabelPair) int { return strings.Compare(a.GetName(), b.GetName()) })
		all[i] = series{at.labels, pairs}
	}
	return all
}
