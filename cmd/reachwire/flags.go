package main

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reachwire/reachwire/internal/read/source"
)

// mayBeEmptyAnnotation marks a flag for which an empty value means something and switches no check off.
const mayBeEmptyAnnotation = "may-be-empty"

func mayBeEmpty(command *cobra.Command, name string) {
	_ = command.Flags().SetAnnotation(name, mayBeEmptyAnnotation, []string{}) // the flag exists
}

// wordPlaceholders are the names, in a flag's usage, of values that are never paths. Any other value may be an input.
var wordPlaceholders = []string{"NAME", "NODE", "NAMESPACE/NAME", "F", "WHAT", "STATUS"}

// checkCommandLine applies the rules that hold for every flag of every command:
// no value is empty, as one from an unset variable is, and no output replaces a user's data.
func (a *app) checkCommandLine(command *cobra.Command, args []string) error {
	inputs := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == source.Local || arg == topologyClusterSource })
	// A repeated flag hides its single values, so they are parsed again.
	_, line, _ := command.Root().Find(a.args)
	err := command.Flags().ParseAll(line, func(flag *pflag.Flag, value string) error {
		if _, allowed := flag.Annotations[mayBeEmptyAnnotation]; !allowed && strings.Trim(value, ", \t\r\n") == "" {
			return usageError(command, fmt.Errorf("--%s is empty", flag.Name))
		}
		placeholder, _ := pflag.UnquoteUsage(flag)
		if slices.Contains(wordPlaceholders, placeholder) && strings.ContainsFunc(value, unicode.IsControl) {
			return usageError(command, fmt.Errorf("--%s %q has a control character in it", flag.Name, value))
		}
		if _, isOutput := flag.Value.(*outputFile); !isOutput && flag.NoOptDefVal == "" && !slices.Contains(wordPlaceholders, placeholder) {
			inputs = append(inputs, value)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return checkOutputs(command, inputs)
}
