package main

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/reachwire/reachwire/internal/ops/term"
)

// A matrixProgress shows a bar on a terminal, once a run has turned out to be long.
type matrixProgress struct {
	// out is nil where no bar is wanted.
	out   io.Writer
	from  time.Time
	stage string
	bar   *progressbar.ProgressBar
}

func newMatrixProgress(out io.Writer) *matrixProgress {
	const patience = 500 * time.Millisecond
	if !term.IsTerminal(out) {
		out = nil
	}
	return &matrixProgress{out: out, from: time.Now().Add(patience)}
}

// show moves the bar. A total of 0 is not known.
func (p *matrixProgress) show(stage string, done, total int64) {
	if p.out == nil || time.Now().Before(p.from) {
		return
	}
	if p.bar == nil || stage != p.stage {
		p.clear()
		length := total
		if total == 0 {
			length = -1
		}
		p.stage, p.bar = stage, progressbar.NewOptions64(length,
			progressbar.OptionSetWriter(p.out), progressbar.OptionSetDescription(stage), progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
	}
	// A bar that cannot be drawn is no reason to stop.
	_ = p.bar.Set64(done)
}

func (p *matrixProgress) clear() {
	if p.bar != nil {
		_ = p.bar.Finish()
		p.bar = nil
	}
}
