// Package monitor samples a host again and again, and judges each sample.
package monitor

import (
	"context"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/ops/health"
	"github.com/reachwire/reachwire/internal/read/readings"
	"github.com/reachwire/reachwire/internal/sysread"
)

const (
	// refreshEvery is how old the facts may get that no sample looks at: GID tables, firmware, PCIe, ECN.
	refreshEvery = time.Minute
	// settleTime is how long after a change they are read for each sample: files and GIDs come after their port.
	settleTime = 5 * time.Second
)

// A Sample is one look at a host.
type Sample struct {
	Time time.Time
	// Elapsed is the time since the previous sample, and 0 in the first.
	Elapsed time.Duration
	Host    *host.Host
	Report  health.Report
	Ports   []health.PortFlows
}

// A Sampler takes samples. Its exported fields must not change after the first.
type Sampler struct {
	// Tree holds sys/ and proc/.
	Tree     *sysread.Guard
	Manifest *health.Manifest
	// QueuePairs is nil if Tree is not this machine's.
	QueuePairs readings.QPSource
	// Name replaces the host's own, unless it is empty.
	Name string
	Now  func() time.Time

	full              *host.Host
	ports             *ports.Host
	fullAt, changedAt time.Time
	fingerprint       string
	started           time.Time
	last              *Sample
	applied           *[]readings.Output
	// current and answers are shared with KeepAsking.
	current atomic.Pointer[host.Host]
	answers atomic.Pointer[[]readings.Output]
}

// Sample reads the counters, and the whole host only if a device or a link has changed, or a minute has passed.
func (s *Sampler) Sample() *Sample {
	type look struct {
		host        *host.Host
		fingerprint string
		health      *host.Health
	}
	now, known, knownPrint := s.Now(), s.full, s.fingerprint
	if now.Sub(s.fullAt) >= refreshEvery || s.fullAt.Sub(s.changedAt) < settleTime || s.lacksGIDs() {
		known = nil
	}
	seen := sysread.Run(s.Tree, func(tree fs.FS) look {
		l := look{host: known, fingerprint: knownPrint}
		if known == nil || fingerprint(tree) != knownPrint {
			s.Tree.Forget()
			l.fingerprint, l.host = fingerprint(tree), capture.ReadSystem(tree)
		}
		// The time that counts is that of this read, and not of a slow one before it.
		l.health = &host.Health{Time: s.Now()}
		l.health.Devices = readings.Recount(tree, l.host)
		return l
	})
	if s.full != nil && seen.fingerprint != s.fingerprint {
		s.changedAt = now
	}
	if seen.host != s.full {
		s.full, s.fullAt, s.fingerprint = seen.host, now, seen.fingerprint
		s.ports = s.Manifest.ReadPorts(seen.host)
		s.current.Store(seen.host)
	}
	h := *seen.host
	if h.Health = seen.health; s.Name != "" {
		h.Name = host.Known(s.Name)
	}
	if s.QueuePairs != nil {
		readings.AddQueuePairs(&h, s.QueuePairs)
	}
	answers := s.answers.Load()
	if answers != nil {
		_, _ = readings.Apply(&h, *answers) // A port may have gone since it was asked about.
	}
	sameFacts := seen.host == known && answers == s.applied && !hasFailedQueuePairs(&h) && !hasFailedQueuePairs(s.last.Host)
	s.applied = answers
	return s.judge(&h, sameFacts)
}

func hasFailedQueuePairs(h *host.Host) bool {
	return slices.ContainsFunc(h.Health.Devices, func(d host.DeviceHealth) bool {
		return d.QueuePairs != nil && (len(d.QueuePairs.Failed) > 0 || d.QueuePairs.Error != "")
	})
}

// lacksGIDs reports a fault that would otherwise be shown for a minute after an address has mended it.
func (s *Sampler) lacksGIDs() bool {
	return s.last != nil && slices.ContainsFunc(s.last.Report.Findings, func(f health.Finding) bool { return f.Code == fabric.NoUsableGID })
}

// judge keeps the last verdict while nothing that it rests on has changed, which is at most until the next full read.
func (s *Sampler) judge(h *host.Host, sameFacts bool) *Sample {
	sample, last := &Sample{Time: h.Health.Time, Host: h}, s.last
	if last == nil {
		s.started, last = sample.Time, &Sample{Time: sample.Time}
	}
	// These times have a monotonic reading, which a change of the date leaves alone.
	sample.Elapsed = sample.Time.Sub(last.Time)
	h.Health.Uptime = host.Known(sample.Time.Sub(s.started).Seconds())
	s.last = sample
	if sameFacts {
		sample.Report, sample.Ports = last.Report, last.Report.Flows(last.Host, h, sample.Elapsed)
		if last.Report.Settled(s.Manifest, last.Ports, sample.Ports) {
			return sample
		}
	}
	sample.Report = health.Judge(h, health.Options{Manifest: s.Manifest, Earlier: last.Report.State, Ports: s.ports})
	sample.Ports = sample.Report.Flows(last.Host, h, sample.Elapsed)
	return sample
}

// fingerprint joins the files whose change calls for reading the whole host again.
func fingerprint(tree fs.FS) string {
	var text []byte
	add := func(dir string, names ...string) {
		for _, name := range names {
			content, _ := fs.ReadFile(tree, dir+name)
			text = append(append(text, content...), 0)
		}
	}
	devices, _ := fs.ReadDir(tree, readings.ClassDir)
	for _, device := range devices {
		dir := readings.ClassDir + "/" + device.Name() + "/"
		text = append(text, dir...)
		add(dir, "node_guid")
		ports, _ := fs.ReadDir(tree, dir+"ports")
		for _, port := range ports {
			add(dir+"ports/"+port.Name()+"/", "state", "phys_state", "rate", "sm_lid")
		}
	}
	return string(text)
}

// KeepAsking runs the diagnostic tools now, and then at each interval beside the
// samples, which use their latest answers. stop waits for the tools to end.
func (s *Sampler) KeepAsking(ctx context.Context, interval time.Duration, queries readings.Queries, run readings.Runner) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	asked, stopped := make(chan struct{}), make(chan struct{})
	firstDone := sync.OnceFunc(func() { close(asked) })
	go func() {
		defer close(stopped)
		defer firstDone()
		_ = Every(ctx, interval, func() (bool, error) {
			s.ask(ctx, queries, run)
			firstDone()
			return true, nil
		})
	}()
	<-asked
	return func() { cancel(); <-stopped }
}

func (s *Sampler) ask(ctx context.Context, queries readings.Queries, run readings.Runner) {
	h := s.current.Load()
	if h == nil {
		h = sysread.Run(s.Tree, capture.ReadSystem)
	}
	if answers := readings.RunTools(ctx, h, queries, run); ctx.Err() == nil {
		s.answers.Store(&answers)
	}
}

// Every calls do at once and then at each interval, until it fails, returns false, or ctx ends.
// A call that overruns is followed by one more at once, and never by a burst.
func Every(ctx context.Context, interval time.Duration, do func() (again bool, err error)) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if again, err := do(); !again || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
	return nil
}
