package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/fabric/gke"
	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/kube"
	"github.com/reachwire/reachwire/internal/ops/term"
)

func init() { register(newGKECommand) }

type gkeFlags struct {
	dumps, runtimes, checks []string
	expect, shapes          string
	connection              *kube.Options
}

func newGKECommand(a *app) *cobra.Command {
	var flags gkeFlags
	command := &cobra.Command{
		Use:   "gke [--from DUMP] [--runtime FILE]",
		Short: "Tell whether a GKE cluster's GPU networks are usable",
		Long: `Tell whether a GKE cluster's GPU networks are usable. There are three checks:

  slots     each node has a GPU network in every GPU NIC slot
  networks  each Network is Ready, and bound to a sound GKENetworkParamSet
  names     the workload names the networks that the cluster has

It reads the cluster that kubectl would, or a dump. It changes nothing.

Exit status: 0 usable, or no GPU networks are called for; 1 a fault; 2 bad input
or usage; 3 could not check.`,
		Example: `  reachwire gke --expect a3-megagpu-8g --runtime trainingruntime.yaml

  kubectl get nodes,networks,gkenetworkparamsets -o json > cluster.json
  reachwire gke --from cluster.json --runtime jobset.yaml`,
		Args: wantArgs(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := flags.validate(); err != nil {
				return usageError(command, err)
			}
			report, err := flags.check(command.Context(), a)
			if err != nil {
				return err
			}
			return a.printGKEReport(report)
		},
	}
	command.Flags().StringArrayVar(&flags.dumps, "from", nil, "read a kubectl `DUMP`, JSON or YAML (repeatable)")
	command.Flags().StringArrayVar(&flags.runtimes, "runtime", nil, "the workload's manifest `FILE` (repeatable)")
	command.Flags().StringVar(&flags.expect, "expect", "", "demand the networks of this `SHAPE`; never skip")
	command.Flags().StringVar(&flags.shapes, "shapes", "", "add or override machine shapes from `FILE`")
	command.Flags().StringSliceVar(&flags.checks, "check", nil, "run only these `CHECKS`: slots, networks, names")
	flags.connection = addKubeFlags(command)
	_ = command.RegisterFlagCompletionFunc("check", cobra.FixedCompletions([]string{"slots", "networks", "names"}, cobra.ShellCompDirectiveNoFileComp))
	return command
}

func (f gkeFlags) validate() error {
	inputs := slices.Concat(f.dumps, f.runtimes, []string{f.shapes})
	switch first := slices.Index(inputs, "-"); {
	case first >= 0 && slices.Contains(inputs[first+1:], "-"):
		return errors.New("only one input can be standard input")
	case len(f.dumps) > 0 && (f.connection.Kubeconfig != "" || f.connection.Context != "" || f.connection.InCluster):
		return errors.New("--from reads a dump, so it cannot be combined with --kubeconfig, --context or --in-cluster")
	}
	return nil
}

func (f gkeFlags) check(ctx context.Context, a *app) (gke.Report, error) {
	options := gke.Options{Expect: f.expect}
	for _, part := range f.checks {
		options.Only = append(options.Only, gke.Part(part))
	}
	if f.shapes != "" {
		err := a.readGKEInputs([]string{f.shapes}, func(input io.Reader, name string) (err error) {
			options.Shapes, err = gke.DefaultShapes().Override(input, name)
			return err
		})
		if err != nil {
			return gke.Report{}, err
		}
	}
	runtime := &gke.Runtime{}
	if err := a.readGKEInputs(f.runtimes, runtime.Read); err != nil {
		return gke.Report{}, err
	}
	if err := options.Validate(runtime); err != nil {
		return gke.Report{}, err
	}
	cluster, err := f.cluster(ctx, a)
	if blocked, ok := errs.As[*gke.BlockedError](err); ok {
		return blocked.Report(), nil
	}
	if err != nil {
		return gke.Report{}, err
	}
	return gke.Check(cluster, runtime, options)
}

func (f gkeFlags) cluster(ctx context.Context, a *app) (*gke.Cluster, error) {
	if len(f.dumps) > 0 {
		cluster := &gke.Cluster{}
		return cluster, a.readGKEInputs(f.dumps, cluster.Read)
	}
	cluster, err := gke.Fetch(ctx, gke.Connection(*f.connection))
	if errors.Is(err, kube.ErrNoCluster) {
		err = fmt.Errorf("%w, or give a dump with --from", err)
	}
	return cluster, err
}

func (a *app) readGKEInputs(paths []string, read func(input io.Reader, name string) error) error {
	readOne := func(path string) error {
		if path == "-" {
			return read(a.stdin, "standard input")
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return read(file, path)
	}
	for _, path := range paths {
		if err := readOne(path); err != nil {
			return err
		}
	}
	return nil
}

var gkeOutcomes = map[gke.Status]struct {
	tone term.Tone
	exit error
}{
	gke.Usable:   {term.Good, nil},
	gke.Skipped:  {term.Faint, nil},
	gke.Unusable: {term.Bad, exitNo},
	gke.Blocked:  {term.Doubtful, exitUnknown},
}

func (a *app) printGKEReport(report gke.Report) error {
	outcome := gkeOutcomes[report.Status]
	if a.json {
		if err := a.printJSON(report); err != nil {
			return err
		}
		return outcome.exit
	}
	a.out.Answer(outcome.tone, string(report.Status), report.Summary)
	a.out.Findings(report.Findings)
	if len(report.NotChecked) > 0 {
		a.out.Blank()
		a.out.Paragraph("referenced:  ", gkeNames(report.Referenced))
		a.out.Paragraph("observed:    ", gkeNames(report.Observed))
		a.out.Paragraph("not checked: ", strings.Join(report.NotChecked, ";\n"))
	}
	if a.verbose {
		for _, group := range report.Groups {
			a.printGKEGroup(group)
		}
	}
	return outcome.exit
}

func gkeNames(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}

func (a *app) printGKEGroup(group gke.NodeGroup) {
	state := "not verified"
	if group.Verified {
		state = "verified"
	}
	a.out.Blank()
	a.out.Linef("%s, pool %q: %s", group.Shape, group.Pool, state)
	a.out.Paragraph("  nodes: ", gkeNames(group.Nodes))
	var rows [][]term.Cell
	for _, nic := range group.NICs {
		rows = append(rows, term.Row(string(nic.Slot), nic.Network))
	}
	if len(rows) > 0 {
		a.out.Table([]string{"slot", "network"}, rows)
	}
}
