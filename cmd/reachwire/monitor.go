package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/internal/ops/filekind"
	"github.com/reachwire/reachwire/internal/ops/health"
	"github.com/reachwire/reachwire/internal/ops/monitor"
	"github.com/reachwire/reachwire/internal/ops/telemetry"
	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/internal/read/readings"
	"github.com/reachwire/reachwire/internal/read/source"
	"github.com/reachwire/reachwire/internal/sysread"
)

func init() { register(newMonitorCommand) }

const (
	monitorInterval = 10 * time.Second
	// monitorGrace is how long a signal waits for the sample in hand, and for the sinks.
	monitorGrace = 5 * time.Second
)

type monitorCommand struct {
	*app
	healthChoice
	interval, toolsEvery time.Duration
	count                uint
	listen, otlp, name   string
	lines                *outputFile
	watch                bool
}

func newMonitorCommand(a *app) *cobra.Command {
	m := &monitorCommand{app: a}
	command := &cobra.Command{
		Use:   "monitor [ROOT]",
		Short: "Export RDMA counters, rates and this host's health as metrics",
		Long: `Sample the RDMA ports of this machine until a signal comes, judge each sample as
health does, and send it to Prometheus, an OTLP collector, or JSON lines. With
no other output, JSON lines go to standard output.

ROOT is a folder that holds sys/, in place of this machine's own. The standard
OTEL_* variables apply; flags override them.`,
		Example: `  reachwire monitor --watch
  reachwire monitor --listen 9464 --manifest gpu.yaml
  reachwire monitor --otlp http://collector:4318 --interval 15s`,
		Args: wantArgs(0, 1),
		RunE: func(command *cobra.Command, args []string) error {
			return m.run(command, append(args, source.Local)[0])
		},
	}
	m.addFlags(command)
	flags := command.Flags()
	flags.DurationVar(&m.interval, "interval", 0, "`TIME` between samples (default 10s, 1s with --watch)")
	flags.UintVar(&m.count, "count", 0, "stop after `N` samples")
	flags.StringVar(&m.listen, "listen", "", "serve /metrics at `[HOST:]PORT`; HOST is 127.0.0.1")
	flags.StringVar(&m.otlp, "otlp", "", "send OTLP to the collector at this base `URL`")
	m.lines = outputFlag(command, "jsonl", "", filekind.Samples, "append JSON lines to `FILE`")
	flags.BoolVar(&m.watch, "watch", false, "show a live table on the terminal")
	flags.DurationVar(&m.toolsEvery, "tools-every", 0, "run the tools of health --tools each `TIME`")
	flags.StringVar(&m.name, "host-name", "", "report under this `NAME`, as in a pod")
	return command
}

func (m *monitorCommand) settings(command *cobra.Command) (telemetry.Settings, error) {
	s := telemetry.SettingsFrom(os.Getenv, m.warn)
	s.Listen, s.OTLPEndpoint, s.OTLP = cmp.Or(m.listen, s.Listen), m.otlp, s.OTLP || m.otlp != ""
	s.Console = s.Console || m.json || m.lines.path == "-" || (s.Listen == "" && !s.OTLP && m.lines.path == "" && !m.watch)
	if m.watch {
		s.Interval = cmp.Or(s.Interval, time.Second)
	}
	s.Interval = cmp.Or(m.interval, s.Interval, monitorInterval)
	var err error
	switch {
	case (command.Flags().Changed("interval") && m.interval <= 0) || m.toolsEvery < 0:
		err = errors.New("the time between samples must be above 0")
	case m.watch && s.Console:
		err = errors.New("--watch and JSON lines both want standard output; use --jsonl FILE")
	case m.watch && !term.IsTerminal(m.stdout):
		err = errors.New("--watch needs a terminal; use --json")
	}
	if err != nil {
		return s, usageError(command, err)
	}
	return s, nil
}

func (m *monitorCommand) run(command *cobra.Command, root string) error {
	settings, err := m.settings(command)
	if err != nil {
		return err
	}
	sampler := &monitor.Sampler{Name: m.name, Now: time.Now}
	if sampler.Manifest, err = m.manifest(); err != nil {
		return err
	}
	if root == source.Local {
		if runtime.GOOS != "linux" {
			return errors.New("only a Linux machine can be monitored")
		}
		root, sampler.QueuePairs = "/", readings.KernelQueuePairs
	}
	tree, err := sysread.OpenDir(root, readings.ClassDir)
	if err == nil {
		defer tree.Close()
		_, err = tree.Lstat("sys")
	}
	if err != nil {
		return fmt.Errorf("%s is not a folder that holds sys/: %w\nTo judge a snapshot or an archive, run: reachwire health SOURCE", root, err)
	}
	sampler.Tree = sysread.NewGuard(tree, sysread.DefaultTimeout)

	// The work is serial. Further threads would only spin, on the cores that the job needs.
	runtime.GOMAXPROCS(1)
	ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	done := make(chan error, 1)
	go func() { done <- m.serve(ctx, sampler, settings) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err = <-done:
	case <-time.After(monitorGrace):
		m.warnf("stopping without the last sample, which is blocked")
	}
	return err
}

func (m *monitorCommand) serve(ctx context.Context, sampler *monitor.Sampler, settings telemetry.Settings) error {
	sinks, err := m.openSinks(settings)
	if err == nil {
		err = m.loop(ctx, sampler, settings.Interval, sinks)
	}
	for _, sink := range sinks {
		err = errors.Join(err, sink.Close())
	}
	return err
}

func (m *monitorCommand) loop(ctx context.Context, sampler *monitor.Sampler, interval time.Duration, sinks []telemetry.Sink) error {
	if m.toolsEvery > 0 {
		defer sampler.KeepAsking(ctx, m.toolsEvery, healthQueries(sampler.Manifest), readings.Exec)()
	}
	var (
		framer = telemetry.NewFramer()
		taken  uint
		status = health.OK
	)
	return monitor.Every(ctx, interval, func() (bool, error) {
		frame := framer.Frame(sampler.Sample())
		if report := &frame.Sample.Report; report.Status != status && !m.watch {
			status = report.Status
			m.warnf("%s - %s", status, report.Summary())
		}
		for _, sink := range sinks {
			if err := sink.Send(frame); err != nil {
				return false, err
			}
		}
		taken++
		return taken != m.count, nil
	})
}

func (m *monitorCommand) warn(text string) { m.warnf("%s", text) }

// openSinks returns those that it opened even if it fails.
func (m *monitorCommand) openSinks(settings telemetry.Settings) (sinks []telemetry.Sink, err error) {
	if settings.Listen != "" {
		endpoint, err := telemetry.ListenPrometheus(settings.Listen)
		if err != nil {
			return sinks, err
		}
		m.warnf("serving %s", endpoint.URL())
		sinks = append(sinks, endpoint)
	}
	if settings.OTLP {
		collector, err := telemetry.NewOTLP(settings, m.warn)
		if err != nil {
			return sinks, err
		}
		sinks = append(sinks, collector)
	}
	if m.lines.isFile() {
		file, err := telemetry.AppendLines(m.lines.path, m.warn)
		if err != nil {
			return sinks, err
		}
		sinks = append(sinks, file)
	}
	if settings.Console {
		sinks = append(sinks, telemetry.Lines{To: m.stdout})
	}
	if m.watch {
		sinks = append(sinks, monitorWatch{m.app})
	}
	return sinks, nil
}
