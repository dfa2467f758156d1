package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/internal/ops/term"
	"github.com/reachwire/reachwire/internal/read/source"
)

// An app holds the streams and flags that all commands share.
type app struct {
	args           []string
	stdin          io.Reader
	stdout, stderr io.Writer
	out            *term.Printer

	json, verbose bool
	// picked holds the hosts that have been read already, by their arguments.
	picked map[string]source.Loaded
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	return &app{stdin: stdin, stdout: stdout, stderr: stderr, out: term.NewPrinter(stdout)}
}

// printJSON writes a command's result as indented JSON.
func (a *app) printJSON(result any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// warnf writes a remark that is not part of the result.
func (a *app) warnf(format string, args ...any) {
	fmt.Fprintln(a.stderr, "reachwire:", term.Safe(fmt.Sprintf(format, args...)))
}

var constructors []func(*app) *cobra.Command

// register adds a command. Each command's file calls it from init.
func register(constructor func(*app) *cobra.Command) {
	constructors = append(constructors, constructor)
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "reachwire",
		Short: "Tell whether hosts can reach each other over UCX, before a job runs",
		Long: `reachwire tells whether hosts can reach each other over RDMA with UCX or NCCL,
on which lanes, and if not, why and what to change. It works from facts about
the hosts: it sends no packet, and needs no root or RDMA hardware where it runs.

Exit status: 0 yes, 1 no, 2 bad input or usage, 3 could not tell.`,
		Example: `  ssh gpu02 reachwire snapshot > gpu02.json
  reachwire check local gpu02.json`,
		PersistentPreRunE: a.checkCommandLine,
		SilenceErrors:     true,
		SilenceUsage:      true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(usageError)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", fmt.Sprint(".FlagUsagesWrapped ", term.Columns)))
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as JSON")
	root.PersistentFlags().BoolVarP(&a.verbose, "verbose", "v", false, "print the detail behind the answer")
	for _, constructor := range constructors {
		command := constructor(a)
		if slices.Contains(pickingCommands, command.Name()) {
			a.addHostsFlag(command)
		}
		root.AddCommand(command)
	}
	return root
}
