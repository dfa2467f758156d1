package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/lazy"
	"github.com/reachwire/reachwire/internal/ops/joblog"
	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/internal/read/source"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
)

func init() { register(newExplainCommand) }

func newExplainCommand(a *app) *cobra.Command {
	var sources, env []string
	var stackName string
	command := &cobra.Command{
		Use:   "explain LOG... | CODE",
		Short: "Tell what a job's log, or a finding's code, means",
		Long: `Read a job's log and name the causes of its connection errors, with the repeats
of all ranks folded. It knows UCX, NCCL, RCCL, PyTorch, NIXL, NVSHMEM, Mooncake,
Open MPI, libfabric, rdma-core, perftest and the kernel's mlx5 driver. A LOG is
a file, perhaps compressed, or - for standard input.

With --hosts, the addresses in the errors are resolved to hosts and ports, and
the pairs that most errors point at are checked; if the errors name no pair, all
hosts are. All arguments after the first are then sources too: snapshots,
pastes, captures, or folders of them.

Given a finding's CODE, print its entry in the manual.

Exit status: 0 connected, 1 an error was found (a fall-back to TCP is one),
2 bad input or usage, 3 the log shows no connection, or a failure that
reachwire does not know.`,
		Example: `  reachwire explain slurm-20417.out
  kubectl logs --prefix -l job-name=train | reachwire explain -
  reachwire explain slurm-20417.out --hosts snapshots/
  reachwire explain no-route`,
		Args: wantArgs(1, -1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 && sources == nil && explainIsCode(args[0]) {
				return a.explainCode(args[0])
			}
			if sources != nil {
				args, sources = args[:1], append(sources, args[1:]...)
			}
			settings, err := withSettings(nil, env)
			if err != nil {
				return err
			}
			var stack pair.Stack
			if stackName != "" {
				if sources == nil {
					return errors.New("--stack says how the hosts are judged, so it needs --hosts")
				}
				if stack, err = pair.ParseStack(stackName); err != nil {
					return fmt.Errorf("--stack: %w", err)
				}
			}
			return a.explainLogs(args, sources, settings, stack)
		},
	}
	command.Flags().StringArrayVar(&sources, "hosts", nil, "find the peers among the hosts of `SOURCE...`")
	command.Flags().StringArrayVarP(&env, "env", "e", nil, "the job had the setting `NAME=VALUE`, which its log does not show")
	command.Flags().StringVar(&stackName, "stack", "", "judge the hosts for the stack `NAME` (default: the one that failed)")
	return command
}

var explainCodeShape = lazy.Regexp(`^[A-Za-z][\w-]{0,60}$`)

// explainIsCode reports whether an argument is a word that names no file.
func explainIsCode(arg string) bool {
	info, err := os.Stat(arg)
	return explainCodeShape().MatchString(arg) && (errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir())
}

func (a *app) explainCode(word string) error {
	code := strings.ReplaceAll(strings.ToLower(word), "_", "-")
	entry, ok := fabric.Code(code).Entry()
	switch {
	case !ok:
		return fmt.Errorf("%s is neither a log file nor a finding's code%s", word, explainNearCodes(code))
	case a.json:
		return a.printJSON(entry)
	}
	a.out.Paragraph("", string(entry.Code)+": "+entry.Summary)
	a.out.Blank()
	a.out.Paragraph("  ", entry.Cause)
	a.out.Paragraph("  fix: ", entry.Fix)
	return nil
}

// explainNearCodes suggests the codes that hold the word, or are a slip of the hand away.
func explainNearCodes(word string) string {
	const shown, shortest = 5, 3
	speller := &cobra.Command{SuggestionsMinimumDistance: 3}
	for _, chapter := range fabric.Manual() {
		for _, entry := range chapter.Entries {
			candidate := &cobra.Command{Use: string(entry.Code), Run: func(*cobra.Command, []string) {}}
			if len(word) >= shortest && strings.Contains(candidate.Use, word) && !strings.HasPrefix(candidate.Use, word) {
				candidate.SuggestFor = []string{word}
			}
			speller.AddCommand(candidate)
		}
	}
	near := speller.SuggestionsFor(word)
	if len(near) == 0 {
		return "\nRun 'reachwire explain --help' for usage and examples"
	}
	return "\nDid you mean " + strings.Join(near[:min(len(near), shown)], ", ") + "?"
}

func (a *app) explainLogs(names, sources []string, settings map[string]string, stack pair.Stack) error {
	log := &joblog.Log{Env: settings}
	for _, name := range names {
		if err := a.explainRead(log, name, len(names) > 1); err != nil {
			return err
		}
	}
	report, err := a.explainReport(log, sources, stack)
	if err != nil {
		return err
	}
	if report.Lines == 0 {
		return fmt.Errorf("%s: the log is empty", strings.Join(names, ", "))
	}
	if a.json {
		if err := a.printJSON(report); err != nil {
			return err
		}
	} else {
		a.explainPrint(report)
	}
	switch {
	case fabric.HasError(report.Findings):
		return exitNo
	case report.Verdict == reach.Unknown:
		return exitUnknown
	}
	return nil
}

func (a *app) explainRead(log *joblog.Log, name string, several bool) error {
	input, origin := a.stdin, "standard input"
	if name != source.Stdin {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.IsDir() {
			return fmt.Errorf("%s is a folder; name the logs in it, as in %s/*", name, strings.TrimSuffix(name, "/"))
		}
		input, origin = file, name
	}
	label := ""
	if several {
		label = origin
	}
	if err := log.Read(label, input); err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	return nil
}

func (a *app) explainReport(log *joblog.Log, sources []string, stack pair.Stack) (*joblog.Report, error) {
	if sources == nil {
		return log.Report(), nil
	}
	fleet, hosts := log.Fleet(stack), 0
	err := source.Fleet{Stdin: a.stdin}.Read(sources, func(entry source.Entry) error {
		if entry.Err != nil {
			a.warnf("%v", entry.Err)
			fleet.AddBroken(entry.Label, entry.Err)
			return nil //nolint:nilerr // the other hosts may still explain the log
		}
		hosts++
		entry.Host.Health = nil
		fleet.Add(entry.Label, entry.Origin, entry.Host)
		return nil
	})
	if err == nil && hosts == 0 {
		err = errors.New("--hosts: no host could be read")
	}
	if err != nil {
		return nil, err
	}
	return fleet.Report(), nil
}

func (a *app) explainPrint(report *joblog.Report) {
	tone := term.Good
	if fabric.HasError(report.Findings) {
		tone = term.Bad
	} else if report.Verdict == reach.Unknown {
		tone = term.Doubtful
	}
	a.out.Answer(tone, report.Verdict.String(), report.Summary)
	const findingsShown, peersShown = 8, 5
	findings, peers := report.Findings, report.Peers
	if !a.verbose {
		findings, peers = findings[:min(len(findings), findingsShown)], peers[:min(len(peers), peersShown)]
	}
	a.out.Findings(findings)
	if len(peers) > 1 || len(peers) == 1 && (a.verbose || peers[0].Host != "") {
		a.explainPrintPeers(peers)
	}
	for i, check := range report.Checks {
		if i == 0 {
			a.out.Blank()
		}
		a.out.Paragraph("  ", fmt.Sprintf("The facts say %s: %s.", check.Verdict, check.Summary))
	}
	if all := report.Fleet; all != nil {
		a.out.Blank()
		a.out.Paragraph("  ", fmt.Sprintf("The facts of all hosts, for %s, say %s: %s.", all.Stack, all.Verdict, all.Summary))
	}
	if report.Verdict == reach.Reachable && tone == term.Good && report.Fleet == nil && len(report.Checks) == 0 {
		a.out.Blank()
		a.out.Linef("That was before any data moved. If the job hangs, take a snapshot of each host:")
		a.out.Linef("  reachwire explain LOG --hosts SNAPSHOTS")
	}
	if len(findings) < len(report.Findings) || len(peers) < len(report.Peers) {
		a.out.Blank()
		a.out.Linef("-v shows more.")
	}
	if a.verbose {
		a.out.Blank()
		a.out.Linef("Read %s.", words.Count(report.Lines, "line"))
		if report.Version != "" {
			a.out.Linef("The log names UCX %s.", report.Version)
		}
	}
}

func (a *app) explainPrintPeers(peers []joblog.Peer) {
	var rows [][]term.Cell
	for _, p := range peers {
		from := hostlist.Compress(p.From)
		if len(p.Candidates) > 0 {
			from += " (several hosts have this address)"
		}
		ports := p.Ports
		if len(ports) > 2 {
			ports = []string{words.Count(len(ports), "port")}
		}
		rows = append(rows, term.Row(strconv.Itoa(p.Errors), strings.TrimSpace(p.Name()+" "+strings.Join(ports, " ")), from))
	}
	a.out.Blank()
	a.out.Table([]string{"errors", "peer", "seen from, among others"}, rows)
}
