package capture

import (
	"slices"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/read/readings"
)

// Diagnostics are the outputs of sminfo, mlnx_qos and the like in one file. They
// are about ports that other files describe, and so wait until all is merged.
type diagnostics struct {
	file    string
	outputs []readings.Output
}

// keepDiagnostics reports whether a text has any.
func (r *reader) keepDiagnostics(name string, text []byte) bool {
	outputs := readings.Split(text)
	if len(outputs) > 0 {
		r.diagnostics = append(r.diagnostics, diagnostics{name, outputs})
	}
	return len(outputs) > 0
}

func (r *reader) applyDiagnostics(h *host.Host) {
	for _, d := range r.diagnostics {
		r.ignored = slices.DeleteFunc(r.ignored, func(line Ignored) bool {
			return line.File == d.file && slices.ContainsFunc(d.outputs, func(o readings.Output) bool { return o.Covers(line.Line) })
		})
		if _, err := readings.Apply(h, d.outputs); err != nil {
			r.ignored = append(r.ignored, Ignored{File: d.file, Text: err.Error()})
		}
	}
}
