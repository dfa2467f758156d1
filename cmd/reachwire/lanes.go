package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/hexarg"
	"github.com/reachwire/reachwire/reach"
	"github.com/reachwire/reachwire/wireup"
)

func init() { register(newLanesCommand) }

// A lanesSide is A or B. B has no worker if it is known by its address alone.
type lanesSide struct {
	label  string
	worker *wireup.Worker
	// failure says why UCX would not start.
	failure error
}

// A lanesRun is one selection, from A to B.
type lanesRun struct {
	a, b     lanesSide
	peer     *wireup.Peer
	endpoint *wireup.Endpoint
	// routes is set for GPU memory.
	routes    []wireup.Route
	gpuMemory bool
	// failure says why there is no endpoint.
	failure error
}

func newLanesCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "lanes A B",
		Short: "Show the lanes that UCX or NCCL on A would choose to reach B",
		Long: `Show the lanes that UCX on host A would choose to reach host B: transport, local
and remote device, path and roles, and the bandwidth that large messages get.
-v tells for each role what won, what came next, and why the rest was dropped.

With --stack nccl: A's ports, GIDs and P_Keys, each GPU's adapter, the ports of
B that each is connected with, and the bootstrap interface.

This is the stack's choice alone. Whether it carries data is what check tells.

` + hostHelp + `
B may also be worker:HEX or worker:@FILE, the address of a running peer.

Exit status: 0 UCX finds lanes, 1 it does not, 2 bad input or usage, 3 the lanes
rest on facts that are missing.`,
		Example: `  reachwire lanes local gpu02.json
  reachwire lanes -v -e UCX_TLS=rc --features tag,rma gpu01.json gpu02.json
  reachwire lanes --memory gpu --gpu-a 0 --gpu-b 3 gpu01.json gpu02.json`,
		Args: wantArgs(2, 2),
	}
	flags, stack := addPairFlags(command), addStackFlags(command, "ucx (default) or nccl")
	failover := command.Flags().Bool("failover", false, "like --peer-errors, in UCX's failover mode")
	command.RunE = func(command *cobra.Command, args []string) error {
		setups, _, err := stack.readPair(flags)
		switch {
		case err != nil:
			return usageError(command, err)
		case setups[0].Stack == pair.Verbs:
			return usageError(command, errors.New("a verbs program chooses its own ports; 'reachwire check --stack verbs' lists those that work"))
		case setups[0].Stack == pair.NCCL:
			return a.runNCCLLanes(args[0], args[1], setups)
		}
		optionsA, optionsB := setups[0].Process, setups[1].Process
		request := wireup.Request{Trace: a.verbose}
		if *failover {
			request.ErrorMode = wireup.ErrorsFailover
		} else if flags.peerErrors {
			request.ErrorMode = wireup.ErrorsPeer
		}
		run, err := a.runLanes(args[0], args[1], optionsA, optionsB, request)
		if err != nil {
			return err
		}
		return a.reportLanes(run)
	}
	return command
}

func (a *app) runLanes(argA, argB string, optionsA, optionsB wireup.Options, request wireup.Request) (run *lanesRun, err error) {
	switch {
	case strings.HasPrefix(argA, "worker:"), strings.HasPrefix(argA, "device:"):
		return nil, errors.New("A must be a host, since an address does not show routes or settings; give the address as B") //nolint:staticcheck // A is a name
	case strings.HasPrefix(argB, "device:"):
		return nil, errors.New("a device address names no transports; give worker:HEX, or use 'reachwire check'")
	case strings.HasPrefix(argB, "worker:") && optionsA.Memory == wireup.GPUMemory:
		return nil, errors.New("--memory gpu needs B as a host, since an address does not show its GPUs")
	case argA == "-" && argB == "-":
		return nil, errors.New("only one host can come from standard input")
	}
	run = &lanesRun{b: lanesSide{label: "the peer"}}
	if run.a, err = a.openLanesSide("A", argA, optionsA); err != nil {
		return nil, err
	}
	if hex, isAddress := strings.CutPrefix(argB, "worker:"); isAddress {
		err = run.readPeer(hex)
	} else if run.b, err = a.openLanesSide("B", argB, optionsB); err == nil {
		run.findPeer()
	}
	if err == nil && run.failure == nil {
		run.endpoint, run.failure = run.a.worker.Select(run.peer, request)
	}
	if run.gpuMemory = optionsA.Memory == wireup.GPUMemory; run.gpuMemory && run.endpoint != nil {
		request.Trace = false
		run.routes = run.a.worker.GPURoutes(run.b.worker, request)
	}
	return run, err
}

func (a *app) openLanesSide(letter, arg string, options wireup.Options) (lanesSide, error) {
	loaded, err := a.loadHost(arg)
	if err != nil {
		return lanesSide{}, err
	}
	side := lanesSide{label: loaded.Host.Name.Or(letter)}
	if side.worker, err = wireup.Open(loaded.Host, options); side.worker == nil {
		return side, fmt.Errorf("%s: %w", loaded.Origin, err)
	}
	if err != nil {
		side.failure = fmt.Errorf("on %s, %w", side.label, err)
	}
	for _, setting := range side.worker.Ignored {
		if strings.HasPrefix(setting.Name, "NCCL_") {
			setting.Why = "has no part in UCX's lanes; to judge it, ask 'reachwire check' with --stack nccl"
		}
		a.warnf("%s: %s %s", side.label, setting.Name, setting.Why)
	}
	for _, name := range side.worker.UnknownDevices {
		a.warnf("%s: UCX_NET_DEVICES names %s, which the host does not offer", side.label, name)
	}
	for _, name := range side.worker.UnknownTransports {
		a.warnf("%s: UCX_TLS names %s, which the host does not offer", side.label, name)
	}
	return side, nil
}

func (r *lanesRun) readPeer(hex string) error {
	packed, err := hexarg.Parse(hex)
	if err != nil {
		return fmt.Errorf("worker address: %w", err)
	}
	if r.failure = r.a.failure; r.failure == nil {
		r.peer, err = r.a.worker.PeerAt(packed)
	}
	return err
}

func (r *lanesRun) findPeer() {
	switch {
	case r.a.failure != nil:
		r.failure = r.a.failure
	case r.b.failure != nil:
		r.failure = r.b.failure
	default:
		r.peer, r.failure = r.a.worker.Peer(r.b.worker)
	}
}

func (a *app) reportLanes(run *lanesRun) error {
	result := newLanesResult(run)
	if !a.json {
		a.printLanes(run, result)
	} else if err := a.printJSON(result); err != nil {
		return err
	}
	switch result.Verdict {
	case reach.Unknown:
		return exitUnknown
	case reach.Unreachable:
		return exitNo
	}
	return nil
}
