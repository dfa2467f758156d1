package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/hexarg"
	"github.com/reachwire/reachwire/internal/read/source"
	"github.com/reachwire/reachwire/reach"
)

func init() { register(newCheckCommand) }

func newCheckCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "check A B",
		Short: "Tell whether two hosts can reach each other, and what to change",
		Long: `Tell whether a UCX or NCCL job between two hosts will work. The answer is
"reachable" if that stack connects in both directions, no known fact stops a
lane that it would choose, and the data travels as --require asks. By default
that is over RDMA, if either host has an RDMA device and the settings allow it.

` + hostHelp + `
B may also be what a running peer published: worker:HEX or device:HEX, with
@FILE in place of HEX.

Exit status: 0 reachable, 1 unreachable, 2 bad input, 3 unknown.`,
		Example: `  reachwire check local gpu02.json
  reachwire check a.txt b.txt -e UCX_NET_DEVICES=mlx5_0:1 --ucx 1.20.1
  reachwire check --stack nccl a.txt b.txt -e NCCL_IB_GID_INDEX=3
  reachwire check --wire-only a.txt b.txt      # can the ports carry RDMA at all?`,
		Args: wantArgs(2, 2),
	}
	ucx, question := addPairFlags(command), addQuestionFlags(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		setups, options, err := question.readPair(ucx)
		if err != nil {
			return usageError(command, err)
		}
		report, err := a.check(args[0], args[1], setups, options)
		if err != nil {
			return err
		}
		if a.json {
			err = a.printJSON(report)
		} else {
			a.printCheck(report)
		}
		return cmp.Or(err, exitFor(report.Verdict))
	}
	return command
}

// exitFor returns nil for a yes.
func exitFor(verdict reach.Answer) error {
	switch verdict {
	case reach.Unreachable:
		return exitNo
	case reach.Unknown:
		return exitUnknown
	}
	return nil
}

func (a *app) check(argA, argB string, setups [2]pair.Setup, options pair.Options) (*pair.Report, error) {
	kind, text, _ := strings.Cut(argB, ":")
	checkPublished := map[string]func(*pair.Side, []byte, pair.Options) (*pair.Report, error){
		"worker": pair.CheckWorker, "device": pair.CheckDevice,
	}[kind]
	if checkPublished == nil || kind == argB {
		hosts, err := a.loadPair(argA, argB)
		if err != nil {
			return nil, err
		}
		sideA, errA := pair.Open(hosts[0].Label, hosts[0].Host, setups[0])
		sideB, errB := pair.Open(hosts[1].Label, hosts[1].Host, setups[1])
		if err := cmp.Or(errA, errB); err != nil {
			return nil, err
		}
		return pair.Check(sideA, sideB, options), nil
	}

	loaded, err := a.loadHost(argA)
	if err != nil {
		return nil, err
	}
	side, err := pair.Open(loaded.Label, loaded.Host, setups[0])
	if err != nil {
		return nil, err
	}
	var report *pair.Report
	packed, err := hexarg.Parse(text)
	if err == nil {
		report, err = checkPublished(side, packed, options)
	}
	if err != nil {
		return nil, fmt.Errorf("the %s address: %w", kind, err)
	}
	return report, nil
}

// loadPair reads two hosts, and labels them so that messages tell them apart.
func (a *app) loadPair(argA, argB string) (hosts [2]source.Loaded, err error) {
	if argA == "-" && argB == "-" {
		return hosts, errors.New("only one host can come from standard input")
	}
	for i, arg := range []string{argA, argB} {
		if hosts[i], err = a.loadHost(arg); err != nil {
			return hosts, err
		}
	}
	if hosts[0].Host.Redaction != hosts[1].Host.Redaction {
		return hosts, fmt.Errorf("%s and %s were not redacted with one key, so their addresses cannot be compared", hosts[0].Origin, hosts[1].Origin)
	}
	const longestLabel = 32
	for i, name := range []string{"A", "B"} {
		if hosts[i].Label == hosts[i].Origin && len(hosts[i].Label) > longestLabel {
			hosts[i].Label = name
		}
	}
	if hosts[0].Label == hosts[1].Label {
		hosts[0].Label += "(A)"
		hosts[1].Label += "(B)"
	}
	return hosts, nil
}
