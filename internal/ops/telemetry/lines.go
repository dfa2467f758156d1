package telemetry

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/reachwire/reachwire/internal/ops/health"
	"github.com/reachwire/reachwire/internal/ptr"
)

// A Line is one sample as JSON.
type Line struct {
	Time time.Time `json:"time"`
	Host string    `json:"host"`
	// Elapsed is the time in seconds since the previous sample, and 0 in the first.
	Elapsed  float64                        `json:"elapsed"`
	Status   health.Status                  `json:"status"`
	Checks   map[health.Check]health.Status `json:"checks"`
	Findings []health.Finding               `json:"findings"`
	Metrics  []LinePoint                    `json:"metrics"`
}

// A LinePoint is one value of a metric, under its name in OpenTelemetry.
type LinePoint struct {
	Name       string            `json:"name"`
	Attributes map[string]string `json:"attributes"`
	// Value is left out of a rate in the first sample, and after a reset.
	Value *float64 `json:"value,omitzero"`
	// Total and Delta are those of the counter behind a rate.
	Total *uint64 `json:"total,omitzero"`
	Delta *uint64 `json:"delta,omitzero"`
}

// Lines writes each frame as one [Line], in one call of Write.
type Lines struct{ To io.Writer }

// Send writes a line.
func (l Lines) Send(frame *Frame) error {
	sample := frame.Sample
	line := Line{
		Time: sample.Time.UTC(), Host: frame.host, Elapsed: sample.Elapsed.Seconds(),
		Status: sample.Report.Status, Checks: map[health.Check]health.Status{}, Findings: sample.Report.Findings,
	}
	for _, result := range sample.Report.Checks {
		line.Checks[result.Check] = result.Status
	}
	for id, points := range frame.points {
		for i := 0; i < len(points) && frame.metrics[id].OTel != ""; i++ {
			line.Metrics = append(line.Metrics, linePoint(frame.metrics[id], &points[i]))
		}
	}
	return json.NewEncoder(l.To).Encode(line)
}

func linePoint(metric Metric, p *point) LinePoint {
	out := LinePoint{Name: metric.OTel, Attributes: map[string]string{}, Value: &p.value}
	for i, label := range metric.Labels {
		out.Attributes[label] = p.labels[i]
	}
	if p.flow != nil {
		out.Value, out.Total = nil, ptr.To(p.flow.Total.Or(0))
		if rate, ok := p.flow.Rate.Get(); ok {
			out.Value, out.Delta = &rate, ptr.To(p.flow.Delta.Or(0))
		}
	}
	return out
}

// Close does nothing: the writer is the caller's.
func (Lines) Close() error { return nil }

// A LinesFile appends JSON lines to a file. It opens the file for each, so that
// logrotate needs no signal, and a full disk costs lines and not the other sinks.
type LinesFile struct {
	path    string
	warn    func(string)
	failing bool
}

// AppendLines returns a sink for path. warn hears when writing starts to fail.
func AppendLines(path string, warn func(string)) (*LinesFile, error) {
	l := &LinesFile{path: path, warn: warn}
	file, err := l.open()
	if err != nil {
		return nil, err
	}
	return l, file.Close()
}

func (l *LinesFile) open() (*os.File, error) {
	return os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
}

// Send appends a line, or none of it.
func (l *LinesFile) Send(frame *Frame) error {
	file, err := l.open()
	if err == nil {
		end, seekErr := file.Seek(0, io.SeekEnd)
		if err = (Lines{file}).Send(frame); err != nil && seekErr == nil {
			_ = file.Truncate(end)
		}
		err = errors.Join(err, file.Close())
	}
	if err != nil && !l.failing {
		l.warn(fmt.Sprintf("JSON lines are dropped: %v", err))
	}
	l.failing = err != nil
	return nil
}

// Close reports whether the last line was lost.
func (l *LinesFile) Close() error {
	if l.failing {
		return fmt.Errorf("%s lacks the last samples", l.path)
	}
	return nil
}
