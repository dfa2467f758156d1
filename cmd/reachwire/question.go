package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/model/nccl"
	"github.com/reachwire/reachwire/internal/model/ports"
	"github.com/reachwire/reachwire/wireup"
)

// questionFlags holds the flags that say what a pair of hosts must be able to do.
type questionFlags struct {
	stack, nccl, require, ports string
	wireOnly                    bool
}

// addStackFlags adds only the flags that choose the stack.
func addStackFlags(command *cobra.Command, names string) *questionFlags {
	f, flags := &questionFlags{}, command.Flags()
	flags.StringVar(&f.stack, "stack", "", "the job's data goes through `NAME`: "+names)
	flags.StringVar(&f.nccl, "nccl", "", "NCCL `VERSION` (default: the host's, else "+nccl.Newest.String()+")")
	return f
}

func addQuestionFlags(command *cobra.Command) *questionFlags {
	f, flags := addStackFlags(command, "ucx (default), nccl or verbs"), command.Flags()
	flags.BoolVar(&f.wireOnly, "wire-only", false, "--stack verbs: can the ports carry RDMA at all?")
	flags.StringVar(&f.require, "require", "", "the data must travel over `WHAT`: rdma, gda or any")
	flags.StringVar(&f.ports, "ports", "", "the compute ports are those of `PATTERN`: mlx5_[0,3-6],ibp*")
	command.MarkFlagsMutuallyExclusive("stack", "wire-only")
	return f
}

// read returns the question, with the settings that hold for all hosts.
func (f *questionFlags) read(ucx *ucxFlags) (setup pair.Setup, options pair.Options, err error) {
	if setup.Stack = pair.UCX; f.wireOnly {
		setup.Stack = pair.Verbs
	} else if f.stack != "" {
		if setup.Stack, err = pair.ParseStack(f.stack); err != nil {
			return setup, options, fmt.Errorf("--stack: %w", err)
		}
	}
	if setup.NCCLVersion = f.nccl; f.nccl != "" {
		if _, err = nccl.ParseVersion(f.nccl); err != nil {
			return setup, options, fmt.Errorf("--nccl: %w", err)
		} else if setup.Stack != pair.NCCL {
			return setup, options, errors.New("--nccl goes with --stack nccl")
		}
	}
	if setup.Ports = f.ports; f.ports != "" {
		if _, err = ports.ParsePattern(f.ports); err != nil {
			return setup, options, fmt.Errorf("--ports: %w", err)
		}
	}
	if ucx.peerErrors {
		options.ErrorMode = wireup.ErrorsPeer
	}
	if f.require != "" {
		if options.Require, err = pair.ParseRequirement(f.require); err != nil {
			return setup, options, fmt.Errorf("--require: %w", err)
		}
		if setup.Stack == pair.NCCL && options.Require == pair.GDA {
			return setup, options, errors.New("--require gda asks about UCX's rc_gda, and does not go with --stack nccl")
		}
		if setup.Stack == pair.Verbs && options.Require != pair.RDMA {
			return setup, options, fmt.Errorf("--wire-only asks about RDMA, and does not go with --require %v", options.Require)
		}
	}
	if setup.Process, err = ucx.options(); setup.Process.Memory == wireup.GPUMemory && setup.Stack != pair.UCX {
		return setup, options, fmt.Errorf("--memory gpu asks about UCX's routes, and does not go with --stack %s", setup.Stack)
	}
	return setup, options, err
}

// readPair is like read, with the settings of each of two hosts.
func (f *questionFlags) readPair(ucx *ucxFlags) (setups [2]pair.Setup, options pair.Options, err error) {
	if setups[0], options, err = f.read(ucx); err == nil {
		setups[1] = setups[0]
		setups[0].Process, setups[1].Process, err = ucx.pairOptions()
	}
	if err == nil && setups[0].Stack == pair.NCCL && len(ucx.gpusA)+len(ucx.gpusB) > 0 {
		err = errors.New("--gpu-a and --gpu-b describe a UCX process; for NCCL give --env-a CUDA_VISIBLE_DEVICES=LIST, and --env-b")
	}
	return setups, options, err
}
