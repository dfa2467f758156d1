package main

import (
	"cmp"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/internal/version"
	"github.com/reachwire/reachwire/reach"
)

func init() { register(newVersionCommand) }

type versionResult struct {
	Version  string `json:"version"`
	Commit   string `json:"commit"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	UCX      struct {
		Oldest  reach.Version `json:"oldest"`
		Default reach.Version `json:"default"`
		Newest  reach.Version `json:"newest"`
	} `json:"ucx"`
}

func newVersionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Show the build, and the UCX versions that it models",
		Example: "  reachwire version --json",
		Args:    wantArgs(0, 0),
		RunE: func(*cobra.Command, []string) error {
			r := versionResult{Version: version.Release, Commit: version.Commit(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			r.UCX.Oldest, r.UCX.Default, r.UCX.Newest = reach.Oldest, reach.Reference, reach.Next
			if a.json {
				return a.printJSON(r)
			}
			a.out.Linef("reachwire %s (%s, %s)", r.Version, r.Go, r.Platform)
			a.out.Linef("commit: %s", cmp.Or(r.Commit, "not recorded"))
			a.out.Linef("UCX: %v to %v, and %v (the rules merged since)", r.UCX.Oldest, r.UCX.Default, r.UCX.Newest)
			return nil
		},
	}
}
