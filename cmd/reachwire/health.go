package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/internal/opener"
	"github.com/reachwire/reachwire/internal/ops/filekind"
	"github.com/reachwire/reachwire/internal/ops/health"
	"github.com/reachwire/reachwire/internal/read/readings"
	"github.com/reachwire/reachwire/internal/read/source"
)

func init() { register(newHealthCommand) }

// healthChoice holds the flags that health and monitor share.
type healthChoice struct {
	manifestPath, ports string
	skip, only          []string
}

func (c *healthChoice) addFlags(command *cobra.Command) {
	command.Flags().StringVarP(&c.manifestPath, "manifest", "m", "", "judge by the expectations in this YAML `FILE`")
	command.Flags().StringVar(&c.ports, "ports", "", "the compute ports are those of `PATTERN`: mlx5_[0,3-6],ibp*")
	command.Flags().StringSliceVar(&c.skip, "skip", nil, "switch off these `CHECKS`")
	mayBeEmpty(command, "skip")
	command.Flags().StringSliceVar(&c.only, "only", nil, "switch off all but these `CHECKS`")
}

// manifest reads the manifest, and adds to it the checks that the flags switch off.
func (c *healthChoice) manifest() (*health.Manifest, error) {
	manifest := &health.Manifest{}
	if c.manifestPath != "" {
		data, err := opener.ReadFile(c.manifestPath, health.MaxManifestSize)
		if err != nil {
			return nil, err
		}
		if manifest, err = health.ParseManifest(data); err != nil {
			return nil, fmt.Errorf("%s: %w", c.manifestPath, err)
		}
	}
	if c.ports != "" {
		var err error
		if manifest.Compute, err = ports.ParsePattern(c.ports); err != nil {
			return nil, fmt.Errorf("--ports: %w", err)
		} else if len(manifest.Devices) > 0 {
			return nil, fmt.Errorf("--ports and the devices of %s both choose the ports: give one", c.manifestPath)
		}
	}
	if len(c.only) > 0 {
		manifest.Skip = health.Checks()
	}
	for i, name := range slices.Concat(c.only, c.skip) {
		check, err := health.ParseCheck(name)
		if err != nil {
			return nil, err
		}
		if manifest.Skip = slices.DeleteFunc(manifest.Skip, func(c health.Check) bool { return c == check }); i >= len(c.only) {
			manifest.Skip = append(manifest.Skip, check)
		}
	}
	return manifest, nil
}

func healthQueries(manifest *health.Manifest) readings.Queries {
	return readings.Queries{SM: !slices.Contains(manifest.Skip, health.SM), QoS: !slices.Contains(manifest.Skip, health.Congestion)}
}

type healthCommand struct {
	*app
	healthChoice
	state, csv             *outputFile
	failOn, list           string
	window                 time.Duration
	baselines, toolOutputs []string
	init, tools            bool
	unnamed                map[string]bool
}

func newHealthCommand(a *app) *cobra.Command {
	h := &healthCommand{app: a, unnamed: map[string]bool{}}
	command := &cobra.Command{
		Use:   "health [SOURCE...]",
		Short: "Tell whether this host, or each of many, is fit for a job",
		Long: `Tell whether the RDMA ports of a host are fit for a job: not only up, but at
full speed and losing no packets. The checks are link, pcie, counters,
congestion, qps, gids and sm. Nothing is reset or written to a device.

A SOURCE is a HOST, a glob, a folder of hosts, or a stream of snapshots. Without
one, this machine is judged.

` + hostHelp + `

Exit status: 0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN, bad input or usage.`,
		Example: `  reachwire health --window 5s
  reachwire health --init > gpu.yaml
  reachwire health --manifest gpu.yaml --state /var/lib/reachwire/health.json
  reachwire health after.jsonl --baseline before.jsonl -m gpu.yaml --csv all.csv
  sbatch --exclude="$(reachwire health fleet.jsonl --print exclude)" job.sh`,
		Annotations: map[string]string{nagiosAnnotation: "true"},
		PersistentPreRunE: func(command *cobra.Command, args []string) error {
			return h.withStatusLine(a.checkCommandLine(command, args))
		},
		RunE: func(command *cobra.Command, args []string) error { return h.withStatusLine(h.run(command, args)) },
	}
	h.addFlags(command)
	flags := command.Flags()
	flags.BoolVar(&h.init, "init", false, "print a manifest that expects what this host has")
	h.state = outputFlag(command, "state", "", filekind.State, "judge increases since the run that wrote `FILE`")
	flags.DurationVar(&h.window, "window", 0, "judge increases between two samples `TIME` apart")
	flags.StringArrayVar(&h.baselines, "baseline", nil, "judge increases since the snapshots in `SOURCE`")
	flags.BoolVar(&h.tools, "tools", false, "run sminfo, saquery, mlnx_qos, ... here, as root")
	flags.StringArrayVar(&h.toolOutputs, "tool-output", nil, "read those tools' saved output from `FILE`")
	h.csv = outputFlag(command, "csv", "", filekind.HealthTable, "write a row for each host to `FILE`, or - for stdout")
	flags.StringVar(&h.failOn, "fail-on", "", "exit 0 below this `STATUS`: warning or critical")
	flags.StringVar(&h.list, "print", "", "print only the hostlist `WHAT`: exclude or usable")
	return command
}

// withStatusLine tells a monitoring system of a failure. It shows only the first line of standard output.
func (h *healthCommand) withStatusLine(err error) error {
	if err != nil && !errors.As(err, new(exitCode)) && !h.json && !h.init && h.csv.path != "-" && h.list == "" {
		h.out.Linef("%s - reachwire health could not run; standard error says why", health.Unknown)
	}
	return err
}

func (h *healthCommand) run(command *cobra.Command, sources []string) error {
	if len(sources) == 0 {
		sources = []string{source.Local}
	}
	oneHost := h.init || h.state.path != "" || h.window != 0 || h.tools || len(h.toolOutputs) > 0
	if err := h.checkFlags(sources, oneHost); err != nil {
		return usageError(command, err)
	}
	manifest, err := h.manifest()
	if err != nil {
		return err
	}
	switch {
	case h.init:
		return h.printManifest(command.Context(), sources[0], manifest)
	case oneHost:
		return h.judgeOne(command.Context(), sources[0], manifest)
	}
	return h.judgeMany(sources, manifest)
}

func (h *healthCommand) checkFlags(sources []string, oneHost bool) error {
	switch {
	case !slices.Contains([]health.Status{health.Unknown, health.Warning, health.Critical}, h.threshold()):
		return fmt.Errorf("--fail-on is %q; it can be unknown, warning or critical", h.failOn)
	case oneHost && len(sources) > 1:
		return errors.New("--init, --state, --window, --tools and --tool-output take one host; for many, use --baseline")
	case h.state.path == "-":
		return errors.New("--state takes the name of a file")
	case h.window < 0:
		return errors.New("--window cannot be negative")
	case h.window > 0 && !healthCanChange(sources[0]):
		return errors.New("--window reads this machine or a folder twice; to compare two snapshots, use --baseline")
	case slices.ContainsFunc(h.baselines, func(baseline string) bool { return isAmong(baseline, sources) }):
		return errors.New("--baseline names the source itself, which would hide every error: give the earlier snapshots")
	case len(h.baselines) > 0 && (h.state.path != "" || h.window > 0):
		return errors.New("--baseline stands in place of --state and --window")
	case h.init && (h.manifestPath != "" || h.state.path != "" || h.window > 0 || len(h.baselines) > 0 || h.csv.path != "" || h.json):
		return errors.New("--init only prints a manifest: reachwire health --init > FILE")
	case h.list != "" && h.list != "exclude" && h.list != "usable":
		return fmt.Errorf("--print takes exclude or usable, not %q", h.list)
	case h.list != "" && (h.json || h.init || h.csv.path == "-"):
		return errors.New("--print wants standard output for itself: drop --json, --init or --csv -")
	case h.csv.path == "-" && h.json:
		return errors.New("--csv - and --json both want standard output")
	}
	return nil
}

// healthCanChange tells a live host from a file, in which no counter would ever seem to rise.
func healthCanChange(arg string) bool {
	info, err := os.Stat(arg)
	return arg == source.Local || (err == nil && info.IsDir())
}

func (h *healthCommand) threshold() health.Status {
	return cmp.Or(health.Status(strings.ToUpper(h.failOn)), health.Unknown)
}

func (h *healthCommand) exit(status health.Status) error {
	if !status.AtLeast(h.threshold()) {
		return nil
	}
	return exitCode(status.ExitCode())
}

// load reads a host, with what the tools say about it.
func (h *healthCommand) load(ctx context.Context, arg string, manifest *health.Manifest) (source.Loaded, error) {
	loaded, err := h.loadHost(arg)
	if err != nil {
		return loaded, err
	}
	for _, path := range h.toolOutputs {
		if err := healthAddToolOutput(loaded.Host, path); err != nil {
			return loaded, err
		}
	}
	if h.tools {
		_, err = readings.Apply(loaded.Host, readings.RunTools(ctx, loaded.Host, healthQueries(manifest), readings.Exec))
	}
	return loaded, err
}

func healthAddToolOutput(to *host.Host, path string) error {
	text, err := opener.ReadFile(path, readings.MaxSavedBytes)
	if err != nil {
		return err
	}
	if err := readings.ApplySaved(to, text); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (h *healthCommand) printManifest(ctx context.Context, arg string, flags *health.Manifest) error {
	loaded, err := h.load(ctx, arg, flags)
	if err != nil {
		return err
	}
	manifest, err := health.NewManifest(loaded.Host, flags.Compute)
	if err != nil {
		return fmt.Errorf("%s: %w", loaded.Origin, err)
	}
	manifest.Skip = flags.Skip
	text, err := manifest.Encode()
	if err != nil {
		return err
	}
	if report := health.Judge(loaded.Host, health.Options{Manifest: manifest}); report.Status != health.OK {
		h.warnf("by its own manifest %s is %s: %s", loaded.Label, report.Status, report.Summary())
	}
	h.out.Linef("# What %s has. Use it with: reachwire health --manifest FILE", loaded.Label)
	_, err = h.stdout.Write(text)
	return err
}

func (h *healthCommand) judgeOne(ctx context.Context, arg string, manifest *health.Manifest) error {
	// The state is read first, so that a run beside this one cannot leave a newer sample than ours in it.
	earlier := h.loadState()
	baseline, err := h.loadBaseline(manifest)
	if err != nil {
		return err
	}
	if h.window > 0 {
		first, err := h.load(ctx, arg, manifest)
		if err != nil {
			return err
		}
		earlier = health.Judge(first.Host, health.Options{Manifest: manifest, Earlier: earlier, Now: time.Now()}).State
		time.Sleep(h.window)
	}
	loaded, err := h.load(ctx, arg, manifest)
	if err != nil {
		return err
	}
	options := health.Options{Manifest: manifest, Earlier: earlier, Now: time.Now()}
	if baseline != nil {
		options = baseline.options(loaded, manifest, true)
	}
	report := health.Judge(loaded.Host, options)
	h.saveState(report.State)
	h.noteName(loaded)
	return h.printOne(loaded.Label, report)
}

func (h *healthCommand) loadState() *health.State {
	if h.state.path == "" {
		return nil
	}
	data, err := opener.ReadFile(h.state.path, health.MaxStateSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var state *health.State
	if err == nil {
		state, err = health.DecodeState(data)
	}
	if err == nil {
		return state
	}
	h.warnf("%s: %v; starting a new baseline", h.state.path, err)
	return nil
}

// saveState only warns: a full disk is no reason to lose the verdict too.
func (h *healthCommand) saveState(state *health.State) {
	if h.state.path == "" {
		return
	}
	data, err := state.Encode()
	if err == nil {
		err = h.state.write(bytesOf(data))
	}
	if err != nil {
		h.warnf("%v; the next run has no new baseline", err)
	}
}
