package main

import (
	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/internal/kube"
)

// addKubeFlags gives a command the flags that choose a cluster. The timeout is
// --kube-timeout if the command already has a --timeout of its own.
func addKubeFlags(command *cobra.Command) *kube.Options {
	options := &kube.Options{}
	flags := command.Flags()
	flags.StringVar(&options.Kubeconfig, "kubeconfig", "", "kubeconfig `FILE` (default: as kubectl)")
	flags.StringVar(&options.Context, "context", "", "`NAME` of the kubeconfig context to use")
	flags.BoolVar(&options.InCluster, "in-cluster", false, "use the pod's service account")
	timeout := "timeout"
	if flags.Lookup(timeout) != nil {
		timeout = "kube-timeout"
	}
	flags.DurationVar(&options.Timeout, timeout, kube.DefaultTimeout, "time allowed for each API request")
	return options
}
