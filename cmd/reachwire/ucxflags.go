package main

import (
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

// ucxFlags holds the flags that say how UCX runs. They mean the same in every command.
type ucxFlags struct {
	env, envA, envB              []string
	version, gdaPolicy, features string
	memory                       string
	gpusA, gpusB                 gpuList
	peerErrors                   bool
}

// addUCXFlags adds the flags that hold for all hosts.
func addUCXFlags(command *cobra.Command) *ucxFlags {
	f, flags := &ucxFlags{}, command.Flags()
	flags.StringArrayVarP(&f.env, "env", "e", nil, "set `UCX_X=V` on every host")
	flags.StringVar(&f.version, "ucx", "", "UCX `VERSION`, or next (default: the host's, else "+reach.Reference.String()+")")
	flags.StringVar(&f.gdaPolicy, "gda-policy", "", "rc_gda's `RULE`: always, ib or relaxed (default: by version)")
	flags.StringVar(&f.features, "features", "tag", "`LIST` of tag,am,rma,amo,stream,wakeup,device")
	flags.StringVar(&f.memory, "memory", "host", "the job's buffers are in `WHAT`: host or gpu")
	flags.BoolVar(&f.peerErrors, "peer-errors", false, "the application handles peer failures")
	return f
}

// addPairFlags adds those and the settings of each side.
func addPairFlags(command *cobra.Command) *ucxFlags {
	f := addUCXFlags(command)
	command.Flags().StringArrayVar(&f.envA, "env-a", nil, "set `UCX_X=V` on A only")
	command.Flags().StringArrayVar(&f.envB, "env-b", nil, "set `UCX_X=V` on B only")
	f.addGPUFlags(command)
	return f
}

func (f *ucxFlags) addGPUFlags(command *cobra.Command) {
	const usage = "'s process has a context on the GPUs in `LIST`, the current one first, or on none (default: all)"
	command.Flags().Var(&f.gpusA, "gpu-a", "A"+usage)
	command.Flags().Var(&f.gpusB, "gpu-b", "B"+usage)
}

// A gpuList is the value of --gpu-a or --gpu-b. Each further use of the flag adds to it.
type gpuList []int

func (l *gpuList) Set(list string) error {
	gpus, err := wireup.ParseGPUs(list)
	*l = append(*l, gpus...)
	return err
}

func (l *gpuList) String() string { return strings.Trim(fmt.Sprint([]int(*l)), "[]") }
func (l *gpuList) Type() string   { return "intSlice" }

// options returns the options that hold for all hosts.
func (f *ucxFlags) options() (options wireup.Options, err error) {
	if f.version != "" {
		if options.Version, err = reach.ParseVersion(f.version); err != nil {
			return options, fmt.Errorf("--ucx: %w", err)
		}
		if options.Version < reach.Oldest {
			return options, fmt.Errorf("--ucx: %v is older than %v, the first release whose rules are modelled", options.Version, reach.Oldest)
		}
	}
	if f.gdaPolicy != "" {
		if options.GDAPolicy, err = reach.ParseGDAPolicy(f.gdaPolicy); err != nil {
			return options, fmt.Errorf("--gda-policy: %w", err)
		}
	}
	if options.Features, err = wireup.ParseFeatures(f.features); err != nil {
		return options, fmt.Errorf("--features: %w", err)
	}
	if options.Memory, err = wireup.ParseMemory(f.memory); err != nil {
		return options, fmt.Errorf("--memory: %w", err)
	}
	options.Env, err = withSettings(nil, f.env)
	return options, err
}

// pairOptions returns the options of two different processes, A and B.
func (f *ucxFlags) pairOptions() (a, b wireup.Options, err error) {
	if a, err = f.options(); err != nil {
		return a, b, err
	}
	b = a
	a.PID, b.PID = 1, 2
	a.GPUs, b.GPUs = f.gpusA, f.gpusB
	if a.Env, err = withSettings(a.Env, f.envA); err != nil {
		return a, b, err
	}
	b.Env, err = withSettings(b.Env, f.envB)
	return a, b, err
}

func withSettings(base map[string]string, assignments []string) (map[string]string, error) {
	settings := map[string]string{}
	maps.Copy(settings, base)
	for _, assignment := range assignments {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("setting %q is not of the form UCX_NAME=VALUE", assignment)
		}
		settings[name] = value
	}
	return settings, nil
}
