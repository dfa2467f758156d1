package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/group"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/ops/filekind"
	"github.com/reachwire/reachwire/internal/ops/fleet"
	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/internal/read/source"
	"github.com/reachwire/reachwire/internal/words"
	"github.com/reachwire/reachwire/reach"
)

func init() { register(newMatrixCommand) }

type matrixCommand struct {
	*app
	ucx                         *ucxFlags
	question                    *questionFlags
	html                        *outputFile
	print, expect, only, failOn string
}

func newMatrixCommand(a *app) *cobra.Command {
	m := &matrixCommand{app: a}
	command := &cobra.Command{
		Use:   "matrix SOURCE...",
		Short: "Tell which hosts of a fleet would break a job",
		Long: `Tell which hosts of a fleet would break a job. Every ordered pair gets the
verdict that check would give it. The failures are blamed on the fewest hosts
that explain them, with the faults that only a fleet shows: duplicate LIDs,
GUIDs, addresses and boot ids, swapped or missing rails, and odd MTU, speed,
firmware, GID index or UCX version.

A SOURCE is a HOST, a folder or glob of them, or a file or - with a snapshot on
each line. It may be compressed, and have the prefixes of srun -l, pdsh, clush
or kubectl logs --prefix.

A host breaks a job, slows it, or only stands out. The first two are excluded.

Exit status: 0 reachable, 1 unreachable or stopped by --fail-on, 2 bad input,
3 unknown. A fleet with a broken line or an absent host is never reachable.`,
		Example: `  pdsh -w 'gpu[001-512]' reachwire snapshot > fleet.jsonl
  reachwire matrix fleet.jsonl --expect 'gpu[001-512]' --html fleet.html
  sbatch --exclude="$(reachwire matrix fleet.jsonl --print exclude)" job.sh
  reachwire matrix --wire-only snapshots/      # for NCCL`,
		Args: wantArgs(1, -1),
		RunE: func(command *cobra.Command, sources []string) error {
			options, err := m.options(command)
			if err != nil {
				return usageError(command, err)
			}
			return m.run(sources, options)
		},
	}
	m.ucx, m.question = addUCXFlags(command), addQuestionFlags(command)
	m.ucx.addGPUFlags(command)
	command.Flags().StringVar(&m.print, "print", "", "print only the hostlist `WHAT`: exclude or usable")
	m.html = outputFlag(command, "html", "", filekind.Page, "also write the report to `FILE`, as one web page")
	command.Flags().StringVar(&m.expect, "expect", "", "report the hosts of `HOSTLIST` that have no snapshot")
	command.Flags().StringVar(&m.only, "only", "", "judge only the hosts of `HOSTLIST`, and expect them")
	command.Flags().StringVar(&m.failOn, "fail-on", "error", "exit 1 from `WHAT` on: error, exclude or warning")
	return command
}

func (m *matrixCommand) options(command *cobra.Command) (options fleet.Options, err error) {
	switch given := command.Flags().Changed; {
	case given("print") && m.print != "exclude" && m.print != "usable":
		return options, fmt.Errorf("--print takes exclude or usable, not %q", m.print)
	case m.print != "" && m.json:
		return options, errors.New("--print does not go with --json, which has both lists")
	case m.html.path == "-":
		return options, errors.New("--html takes the name of a file")
	case !slices.Contains([]string{"error", "exclude", "warning"}, m.failOn):
		return options, fmt.Errorf("--fail-on takes error, exclude or warning, not %q", m.failOn)
	case given("only"):
		if options.Expect, err = hostlist.Expand(m.only); err != nil {
			return options, fmt.Errorf("--only: %w", err)
		}
	case given("expect"):
		if options.Expect, err = hostlist.Expand(m.expect); err != nil {
			return options, fmt.Errorf("--expect: %w", err)
		}
	}
	options.Brief = !m.json && !m.verbose && !m.html.isFile()
	options.GPUsA, options.GPUsB = m.ucx.gpusA, m.ucx.gpusB
	options.Setup, options.Pair, err = m.question.read(m.ucx)
	return options, err
}

func (m *matrixCommand) run(sources []string, options fleet.Options) error {
	progress := newMatrixProgress(m.stderr)
	defer progress.clear()
	hosts, err := m.read(sources, options.Expect, progress)
	if err != nil {
		return err
	}
	options.Progress = func(done, total int) { progress.show("judging", int64(done), int64(total)) }
	report, err := hosts.Judge(options)
	if err != nil {
		return err
	}
	progress.clear()
	if m.html.isFile() {
		if err := m.html.write(report.WriteHTML); err != nil {
			return err
		}
	}
	switch {
	case m.json:
		err = m.printJSON(report)
	case m.print != "":
		m.printList(report)
	default:
		m.printReport(report)
	}
	return cmp.Or(err, exitFor(report.Verdict), m.gate(report))
}

// gate fails a fleet that is reachable, as --fail-on asks.
func (m *matrixCommand) gate(report *fleet.Report) error {
	warned := slices.ContainsFunc(report.Findings, func(f fleet.Finding) bool { return f.Severity != fabric.Info })
	if (m.failOn == "warning" && warned) || (m.failOn == "exclude" && len(report.Exclude) > 0) {
		return exitNo
	}
	return nil
}

// matrixNames returns the names by which a hostlist may call an entry.
func matrixNames(entry source.Entry) []string {
	names := []string{entry.Label, entry.Alias}
	if entry.Host != nil {
		pod := entry.Host.Pod.Or(host.Pod{})
		names = append(names, pod.Name, pod.Node)
	}
	for _, name := range names {
		short, _, _ := strings.Cut(name, ".")
		names = append(names, short)
	}
	return names
}

func (m *matrixCommand) read(sources, expect []string, progress *matrixProgress) (*fleet.Fleet, error) {
	const mostRemarks = 10
	hosts, entries, remarks := &fleet.Fleet{}, 0, 0
	expected := make(map[string]bool, len(expect))
	for _, name := range expect {
		expected[name] = true
	}
	// remark keeps a fault of every host from filling the screen.
	remark := func(write func()) {
		if remarks++; remarks <= mostRemarks || m.verbose {
			progress.clear()
			write()
		}
	}
	reader := source.Fleet{Stdin: m.stdin, Progress: func(done, total int64) { progress.show("reading", done, total) }}
	err := reader.Read(sources, func(entry source.Entry) error {
		// A broken line without a name matters to --only just if a host is then absent, which is reported.
		if m.only != "" && !slices.ContainsFunc(matrixNames(entry), func(name string) bool { return expected[name] }) {
			return nil
		}
		entries++
		switch {
		case entry.Err != nil && entry.Label == entry.Origin:
			hosts.AddBroken("", entry.Err)
		case entry.Err != nil:
			hosts.AddBroken(entry.Label, entry.Err)
		case expected[entry.Alias]:
			hosts.Add(entry.Alias, entry.Origin, entry.Host)
		default:
			hosts.Add(entry.Label, entry.Origin, entry.Host)
		}
		if entry.Err != nil {
			remark(func() { m.warnf("%s", strings.SplitN(entry.Err.Error(), "\n", 2)[0]) })
		} else if len(entry.Conflicts)+len(entry.Ignored)+len(entry.Warnings) > 0 {
			remark(func() { m.reportSource(entry.Loaded) })
		}
		return nil
	})
	if remarks > mostRemarks && !m.verbose {
		progress.clear()
		m.warnf("and remarks on %s (-v shows them)", words.Count(remarks-mostRemarks, "more input"))
	}
	if err == nil && entries == 0 && m.only != "" {
		err = fmt.Errorf("%s: none of the hosts of --only is in it", strings.Join(sources, ", "))
	} else if err == nil && entries == 0 {
		err = fmt.Errorf("%s: there is no host in it", strings.Join(sources, ", "))
	}
	return hosts, err
}

// matrixHostlist leaves out the names that a shell or Slurm would read as something else.
func matrixHostlist(names []string) (list string, unsafe []string) {
	safe := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		if !hostlist.Safe(name) {
			unsafe = append(unsafe, fmt.Sprintf("%.60q", name))
		}
		return !hostlist.Safe(name)
	})
	return hostlist.Compress(safe), unsafe
}

func (m *matrixCommand) printList(report *fleet.Report) {
	names := report.Exclude
	if m.print == "usable" {
		names = report.Usable
	}
	list, unsafe := matrixHostlist(names)
	if unsafe != nil {
		m.warnf("left out, since a hostlist cannot hold such a name: %s", words.List(unsafe))
	}
	if report.Verdict != reach.Reachable {
		m.warnf("%v: %s", report.Verdict, report.Summary)
	}
	if list != "" {
		m.out.Linef("%s", list)
	}
}

func (m *matrixCommand) printReport(report *fleet.Report) {
	tone := map[reach.Answer]term.Tone{reach.Reachable: term.Good, reach.Unreachable: term.Bad, reach.Unknown: term.Doubtful}[report.Verdict]
	m.out.Answer(tone, report.Verdict.String(), report.Summary)
	if report.Sample != "" {
		m.out.Paragraph("  ", "A usual pair: "+report.Sample+".")
	}
	const mostFindings = 20
	var findings, assumptions []fabric.Finding
	for _, f := range report.Findings {
		if f.Code == fabric.Assumption && !m.verbose {
			assumptions = append(assumptions, f.Finding)
			continue
		}
		if !m.verbose {
			f.Subject = matrixAbridged(f.Subject, len(f.Hosts), term.Columns-len(f.Severity)-len(f.Code)-len(" : "))
		}
		if m.verbose || (len(findings) < mostFindings || f.Code == fabric.FleetSettings) {
			findings = append(findings, f.Finding)
		}
	}
	m.out.Findings(findings)
	if more := len(report.Findings) - len(findings) - len(assumptions); more > 0 {
		m.out.Blank()
		m.out.Linef("And %s (-v shows them).", words.Count(more, "more finding"))
	}
	if len(assumptions) > 0 {
		m.out.Blank()
		m.out.Linef("Assumed (-v says how to confirm):")
	}
	for _, f := range assumptions {
		m.out.Paragraph("  - ", f.Message)
	}
	if m.verbose {
		m.printGroups(report)
	}
	m.printNextStep(report)
}

// matrixAbridged cuts a hostlist that is too long for its line, and then says how many hosts it has.
func matrixAbridged(list string, hosts, room int) string {
	runes, tail := []rune(list), "..."
	if len(runes) <= room {
		return list
	}
	if hosts > 0 {
		tail += " (" + words.Count(hosts, "host") + ")"
	}
	return string(runes[:max(room-len(tail), 0)]) + tail
}

func (m *matrixCommand) printNextStep(report *fleet.Report) {
	list, unsafe := matrixHostlist(report.Exclude)
	if len(report.Exclude) == 0 || len(report.Usable) < 2 {
		return
	}
	m.out.Blank()
	if len(report.ExcludedPods) > 0 {
		m.printPodRemedy(report.ExcludedPods)
		return
	}
	m.out.Linef("To run on the %d usable hosts:", len(report.Usable))
	const longestList = 400
	switch {
	case unsafe != nil:
		m.out.Linef("  leave out those that --json lists under \"exclude\"")
	case len(list) > longestList && !m.verbose:
		m.out.Linef(`  sbatch --exclude="$(reachwire matrix ... --print exclude)" ...`)
	default:
		m.out.Linef("  sbatch --exclude=%s ...", words.ShellQuote(list))
	}
}

func (m *matrixCommand) printPodRemedy(pods []host.Pod) {
	const most = 12
	command := func(start string, names []string) {
		names = group.Distinct(slices.DeleteFunc(names, func(name string) bool { return name == "" }))
		switch {
		case len(names) == 0:
		case len(names) > most && !m.verbose:
			m.out.Linef("  %s ...  # %d names: -v shows them", start, len(names))
		case slices.ContainsFunc(names, func(name string) bool { return !hostlist.Safe(name) }):
			m.out.Linef(`  %s ...  # those that --json lists under "excluded_pods"`, start)
		default:
			m.out.Linef("  %s %s", start, strings.Join(names, " "))
		}
	}
	m.out.Linef("To have the excluded pods started again on other nodes:")
	command("kubectl cordon", group.Map(pods, func(pod host.Pod) string { return pod.Node }))
	for _, alike := range group.By(pods, func(pod host.Pod) string { return pod.Namespace }) {
		start := "kubectl delete pod"
		if namespace := alike[0].Namespace; namespace != "" {
			start += " --namespace=" + words.ShellQuote(namespace)
		}
		command(start, group.Map(alike, func(pod host.Pod) string { return pod.Name }))
	}
}

func (m *matrixCommand) printGroups(report *fleet.Report) {
	const mostColumns = 32
	marks := map[reach.Answer]string{reach.Reachable: "+", reach.Unreachable: "x", reach.Unknown: "?"}
	var rows [][]term.Cell
	for i, group := range report.Groups {
		verdicts := ""
		for j := 0; i < len(report.Verdicts) && j < min(len(report.Groups), mostColumns); j++ {
			if verdict := report.Verdicts[i][j]; verdict != nil {
				verdicts += marks[*verdict]
			} else {
				verdicts += "."
			}
		}
		rows = append(rows, term.Row(fmt.Sprint(i+1), verdicts, fmt.Sprint(len(group.Hosts)), matrixAbridged(hostlist.Compress(group.Hosts), 0, 58-max(len(verdicts), 11))))
	}
	m.out.Blank()
	m.out.Table([]string{"GROUP", "TO 1, 2, ..", "HOSTS", ""}, rows)
	m.out.Linef("  + reachable, x unreachable, ? unknown, . no pair")
	rows = nil
	for _, rail := range report.Rails {
		rows = append(rows, term.Row(rail.Port, fmt.Sprint(rail.Alike), rail.Usual))
		for _, odd := range rail.Odd {
			rows = append(rows, term.Row("", fmt.Sprint(len(odd.Hosts)), odd.State+": "+matrixAbridged(hostlist.Compress(odd.Hosts), 0, 50)))
		}
	}
	if rows != nil {
		m.out.Blank()
		m.out.Table([]string{"PORT", "HOSTS", "STATE"}, rows)
	}
}
