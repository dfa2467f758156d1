//go:build manpages

package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/reachwire/reachwire/internal/version"
)

// Only make dist builds this in, which keeps a Markdown renderer out of the command.
func init() {
	register(func(*app) *cobra.Command {
		return &cobra.Command{
			Use: "manpages DIR", Hidden: true, Args: wantArgs(1, 1),
			RunE: func(command *cobra.Command, args []string) error {
				root := command.Root()
				root.DisableAutoGenTag = true
				return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "reachwire " + version.Release, Manual: "reachwire"}, args[0])
			},
		}
	})
}
