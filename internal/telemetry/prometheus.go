package telemetry

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
)

// A Prometheus serves the latest frame at /metrics. A scrape reads no counter, and so cannot block on one.
type Prometheus struct {
	listener net.Listener
	server   *http.Server
	latest   atomic.Pointer[Frame]
	serving  sync.Once

	// Most series are the same from scrape to scrape, so their labels are kept.
	mu     sync.Mutex
	series map[seriesKey][]*dto.LabelPair
}

type seriesKey struct {
	metric int
	labels labels
	host   string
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
	routes.Handle("GET /metrics", promhttp.HandlerFor(p, promhttp.HandlerOpts{DisableCompression: true}))
	routes.Handle("GET /{$}", http.RedirectHandler("/metrics", http.StatusFound))
	p.server = &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute}
	return p, nil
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
	var families []*dto.MetricFamily
	current := 0
	for id, points := range frame.points {
		if current += len(points); len(points) > 0 {
			families = append(families, p.family(frame, id))
		}
	}
	if len(p.series) > 2*current {
		p.series = nil
	}
	slices.SortFunc(families, func(a, b *dto.MetricFamily) int { return strings.Compare(a.GetName(), b.GetName()) })
	return families, nil
}

func (p *Prometheus) family(frame *Frame, id int) *dto.MetricFamily {
	metric, points := &frame.metrics[id], frame.points[id]
	family := &dto.MetricFamily{Name: &metric.Prometheus, Help: &metric.Help, Type: dto.MetricType_COUNTER.Enum(), Metric: make([]*dto.Metric, len(points))}
	if metric.kind == gauge {
		family.Type = dto.MetricType_GAUGE.Enum()
	}
	series := make([]dto.Metric, len(points))
	for i := range points {
		family.Metric[i] = &series[i]
		series[i].Label = p.labelPairs(seriesKey{id, points[i].labels, frame.host}, metric)
		if metric.kind == gauge {
			series[i].Gauge = &dto.Gauge{Value: &points[i].value}
		} else {
			series[i].Counter = &dto.Counter{Value: &points[i].value}
		}
	}
	return family
}

func (p *Prometheus) labelPairs(key seriesKey, metric *Metric) []*dto.LabelPair {
	pairs, known := p.series[key]
	if known {
		return pairs
	}
	for i := range metric.Labels {
		pairs = append(pairs, &dto.LabelPair{Name: &metric.Labels[i], Value: new(key.labels[i])})
	}
	if key.host != "" {
		pairs = append(pairs, &dto.LabelPair{Name: new("host"), Value: new(key.host)})
	}
	slices.SortFunc(pairs, func(a, b *dto.LabelPair) int { return strings.Compare(a.GetName(), b.GetName()) })
	if p.series == nil {
		p.series = map[seriesKey][]*dto.LabelPair{}
	}
	p.series[key] = pairs
	return pairs
}
