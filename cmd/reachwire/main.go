// Command reachwire tells, before a job runs, whether hosts can reach each
// other over UCX, on which lanes, and if not, what to change.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/internal/ops/term"
)

// An exitCode ends the command with that status. As an error it prints nothing.
type exitCode int

const (
	exitYes exitCode = iota
	exitNo
	exitBadInput
	exitUnknown
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// nagiosAnnotation marks a command whose bad input and panics exit 3, since 2 would mean CRITICAL.
const nagiosAnnotation = "nagios"

func main() { os.Exit(int(run(os.Args[1:]))) }

func run(args []string) (status exitCode) {
	app := newApp(os.Stdin, os.Stdout, os.Stderr)
	app.args = args
	root := newRootCommand(app)
	root.SetArgs(args)
	failure := exitBadInput
	if command, _, err := root.Find(args); err == nil && command.Annotations[nagiosAnnotation] != "" {
		failure = exitUnknown
		defer func() {
			if cause := recover(); cause != nil {
				app.warnf("internal error: %v", cause)
				status = exitUnknown
			}
		}()
	}

	err := root.ExecuteContext(context.Background())
	if writeErr := app.out.Err(); writeErr != nil {
		err = writeErr
	}
	switch {
	case err == nil, errors.As(err, &status):
		return status
	case !errors.Is(err, syscall.EPIPE):
		fmt.Fprintln(app.stderr, "reachwire:", term.Safe(err.Error()))
	}
	return failure
}

// usageError adds the next step to a mistake on the command line.
func usageError(command *cobra.Command, err error) error {
	return fmt.Errorf("%w\nRun '%s --help' for usage and examples", err, command.CommandPath())
}

// wantArgs accepts from least to most arguments, or any number from least if most is negative.
func wantArgs(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || (most >= 0 && len(args) > most) {
			return usageError(command, fmt.Errorf("wrong number of arguments (%d); usage: reachwire %s", len(args), command.Use))
		}
		return nil
	}
}
