package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology"
	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/kube"
	"github.com/reachwire/reachwire/internal/ops/term"
)

func init() { register(newTopologyCommand) }

// topologyClusterSource is the SOURCE that stands for the live cluster's nodes.
const topologyClusterSource = "cluster"

const (
	// topologyMemoryGoal is the size, in bytes, near which garbage is collected eagerly.
	topologyMemoryGoal = 600 << 20
	// topologyMaxJSONNodes bounds the labels and objects that one JSON value has to hold.
	topologyMaxJSONNodes = 100_000
)

// A topologyResult is the JSON of the topology command. It can be read back as an inventory.
type topologyResult struct {
	Summary  string           `json:"summary"`
	Levels   []string         `json:"levels"`
	Hosts    []topology.Host  `json:"hosts"`
	Findings []fabric.Finding `json:"findings"`
	// Nodes is there with --format labels, and Text with the other formats that make a file.
	Nodes []topology.Node `json:"nodes,omitzero"`
	Text  string          `json:"text,omitzero"`
	// Changes is there with --apply and --dry-run.
	Changes []topology.Change `json:"changes,omitzero"`
}

func newTopologyCommand(a *app) *cobra.Command {
	run := &topologyRun{app: a}
	command := &cobra.Command{
		Use:   "topology SOURCE... [--format F]",
		Short: "Tell Slurm and Kubernetes which hosts are close",
		Long: `Tell Slurm and Kubernetes which hosts are close: on which switches, and in which
NVLink domains. Without --format, print a summary and what looks wrong.

A SOURCE is a file, - for standard input, or "cluster" for the nodes of a live
Kubernetes cluster. A file holds the output of ibnetdiscover or iblinkinfo (one
per subnet) or of kubectl get nodes -o json, snapshots (a folder may too),
Slurm's topology.conf or topology.yaml, an inventory in YAML or CSV, or a
Topograph model.
Sources combine: the fabric from a scan, the domains from labels or snapshots.

Exit status: 0 done, 1 --expect found an error or --apply did not finish, 2 bad
input or usage, 3 the cluster could not be read.`,
		Example: `  ibnetdiscover | reachwire topology - --hosts 'gpu*' --adapters 'mlx5_[0-7]'
  reachwire topology scan.txt --format slurm-tree -o /etc/slurm/topology.conf
  reachwire topology racks.csv --format slurm-block --block-sizes 9,144 --slurm 25.05
  reachwire topology scan.txt cluster --format labels --dry-run
  reachwire topology scan.txt --expect /etc/slurm/topology.conf`,
		Args: wantArgs(1, -1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := run.flags.parse(command); err != nil {
				return usageError(command, err)
			}
			err := run.run(command.Context(), args)
			if _, isServers := errs.As[*kube.Error](err); isServers {
				a.warnf("%v", err)
				return exitUnknown
			}
			return err
		},
	}
	run.flags.add(command)
	return command
}

type topologyRun struct {
	*app
	flags     topologyFlags
	stdinUsed bool
}

func (r *topologyRun) run(ctx context.Context, args []string) error {
	// Nearly all that is allocated lives until the exit, so collecting often frees nothing. NFD objects are the exception.
	if os.Getenv("GOGC") == "" && r.flags.format != topologyNFD {
		debug.SetGCPercent(400)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(topologyMemoryGoal)
	}
	t, err := r.build(ctx, args)
	if err != nil {
		return err
	}
	if f := r.flags.format; r.json && (f == topologyLabels || f == topologyNFD) && len(t.Hosts) > topologyMaxJSONNodes {
		return fmt.Errorf("--json with --format %s holds at most %d hosts; leave out --json, or select some with --hosts", f, topologyMaxJSONNodes)
	}
	result := &topologyResult{Levels: t.Levels, Hosts: t.Hosts, Findings: t.Findings}
	if r.json || r.flags.format == topologyJSON {
		result.Summary = t.Summary()
	}
	failed := fabric.HasError(t.Findings)
	switch {
	case failed && r.flags.format.feedsScheduler():
		if err = r.printBeside(result); r.json && err == nil {
			err = r.printJSON(result)
		}
		r.warnf("the cluster differs from %s, so nothing was written", r.flags.expect)
	case r.flags.apply:
		err = r.apply(ctx, t, result)
	default:
		err = r.write(t, result)
	}
	if err == nil && failed {
		return exitNo
	}
	return err
}

// open calls read on a file, or on standard input for "-".
func (r *topologyRun) open(path string, read func(name string, input io.Reader) error) error {
	if path == "-" {
		if r.stdinUsed {
			return errors.New("standard input can be read only once")
		}
		r.stdinUsed = true
		return read("standard input", r.stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return read(path, file)
}

func (r *topologyRun) readSources(ctx context.Context, args []string) ([]*topology.Source, error) {
	sources := make([]*topology.Source, len(args))
	for i, arg := range args {
		var err error
		if arg == topologyClusterSource {
			sources[i], err = topology.ReadCluster(ctx, r.flags.cluster())
		} else if info, statErr := os.Stat(arg); statErr == nil && info.IsDir() {
			sources[i], err = topology.ReadFolder(arg)
		} else {
			err = r.open(arg, func(name string, input io.Reader) (err error) {
				sources[i], err = topology.Read(name, input)
				return err
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return sources, nil
}

func (r *topologyRun) build(ctx context.Context, args []string) (*topology.Topology, error) {
	options := r.flags.options
	if r.flags.nameMap != "" {
		err := r.open(r.flags.nameMap, func(name string, input io.Reader) (err error) {
			options.Names, err = topology.ReadNameMap(name, input)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	sources, err := r.readSources(ctx, args)
	if err != nil {
		return nil, err
	}
	t, err := topology.Build(sources, options)
	if err != nil || r.flags.expect == "" {
		return t, err
	}
	if sources, err = r.readSources(ctx, []string{r.flags.expect}); err != nil {
		return nil, err
	}
	t.Findings, err = t.Expect(sources[0])
	return t, err
}

// render returns the file that the format makes, if it makes one.
func (r *topologyRun) render(t *topology.Topology, result *topologyResult) (out topology.Output, err error) {
	switch f := &r.flags; f.format {
	case topologySlurmTree:
		return t.SlurmTree()
	case topologySlurmBlock:
		return t.SlurmBlock(f.blocks)
	case topologySlurmYAML:
		if len(f.partitions) == 0 {
			return t.SlurmYAML(t.DefaultPartitions(f.blocks))
		}
		return t.SlurmYAML(f.partitions)
	case topologyNFD:
		var text cappedBuffer
		out.Findings, err = t.WriteNFD(&text, f.keys, f.namespace)
		out.Text = text.bytes
	case topologySVG:
		return t.SVG()
	case topologyLabels:
		result.Nodes, out.Findings, err = t.Labels(f.keys)
		out.Text = topologyLabelLines(result.Nodes)
	}
	return out, err
}

func (r *topologyRun) write(t *topology.Topology, result *topologyResult) error {
	// These objects take ten times the room of any other format, so they are not held.
	if r.flags.format == topologyNFD && !r.json {
		return r.toOutput(func(a *app) error {
			findings, err := t.WriteNFD(a.stdout, r.flags.keys, r.flags.namespace)
			if err != nil {
				return err
			}
			result.add(findings)
			return r.printBeside(result)
		})
	}
	out, err := r.render(t, result)
	if err != nil {
		return err
	}
	result.add(out.Findings)
	return r.toOutput(func(a *app) error {
		switch {
		case r.json || r.flags.format == topologyJSON:
			if result.Nodes == nil {
				result.Text = string(out.Text)
			}
			return a.printJSON(result)
		case r.flags.format == topologySummary:
			return a.printTopologySummary(t, r.flags.expect != "")
		}
		if err := r.printBeside(result); err != nil {
			return err
		}
		_, err := a.stdout.Write(out.Text)
		return err
	})
}

// A cappedBuffer holds the text that goes into one JSON string.
type cappedBuffer struct{ bytes []byte }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	const limit = 64 << 20
	if len(b.bytes)+len(p) > limit {
		return 0, fmt.Errorf("--json holds at most %d MiB of objects; leave it out, or select some hosts with --hosts", limit>>20)
	}
	b.bytes = append(b.bytes, p...)
	return len(p), nil
}

func (result *topologyResult) add(findings []fabric.Finding) {
	result.Findings = append(result.Findings, findings...)
	fabric.SortBySeverity(result.Findings)
}

// toOutput calls emit with standard output, or with the file of -o in its place.
func (r *topologyRun) toOutput(emit func(*app) error) error {
	if !r.flags.output.isFile() {
		return emit(r.app)
	}
	return r.flags.output.write(func(file io.Writer) error {
		redirected := newApp(r.stdin, file, r.stderr)
		redirected.verbose = r.verbose
		return errors.Join(emit(redirected), redirected.out.Err())
	})
}

// printBeside puts the findings on standard error, where the result is a file.
func (r *topologyRun) printBeside(result *topologyResult) error {
	if r.json || len(result.Findings) == 0 {
		return nil
	}
	printer := term.NewPrinter(r.stderr)
	printTopologyFindings(printer, result.Findings, r.verbose)
	printer.Blank()
	return printer.Err()
}

func (r *topologyRun) apply(ctx context.Context, t *topology.Topology, result *topologyResult) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	f := &r.flags
	outcome, applyErr := t.Apply(ctx, f.cluster(), topology.ApplyOptions{
		Keys: f.keys, Retire: f.retire, Prune: f.prune, NFD: f.format == topologyNFD, Namespace: f.namespace, DryRun: f.dryRun,
	})
	if applyErr != nil && !errors.Is(applyErr, topology.ErrIncomplete) {
		return applyErr
	}
	result.add(outcome.Findings)
	result.Changes = outcome.Changes
	err := r.printBeside(result)
	if r.json {
		err = r.printJSON(result)
	} else {
		r.printTopologyChanges(outcome.Changes, f.dryRun)
	}
	if err == nil && applyErr != nil {
		r.warnf("%v", applyErr)
		return exitNo
	}
	return err
}

// topologyLabelLines writes each node's arguments for kubectl label.
func topologyLabelLines(nodes []topology.Node) (text []byte) {
	for _, node := range nodes {
		if len(node.Labels) == 0 {
			continue
		}
		text = append(text, node.Name...)
		for _, label := range node.Labels {
			text = fmt.Appendf(text, " %s=%s", label.Key, label.Value)
		}
		text = append(text, '\n')
	}
	return text
}
