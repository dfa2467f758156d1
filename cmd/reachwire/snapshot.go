package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/ops/filekind"
	"github.com/reachwire/reachwire/internal/ops/redact"
	"github.com/reachwire/reachwire/internal/read/live"
	"github.com/reachwire/reachwire/internal/read/source"
)

func init() { register(newSnapshotCommand) }

type snapshotFlags struct {
	output          *outputFile
	name, pod, node string
	pid             int
	redact, wait    bool
	redactKey       string
}

func newSnapshotCommand(a *app) *cobra.Command {
	var flags snapshotFlags
	cmd := &cobra.Command{
		Use:   "snapshot [HOST]",
		Short: "Write a host's facts as one line of JSON",
		Long: `Write a host's facts as one line of JSON, which every other command accepts as
a HOST: RDMA devices, interfaces, routes, GPUs, and UCX's version and settings.
Of the environment it holds only the UCX_* variables. HOST defaults to local.

` + hostHelp,
		Example: `  ssh gpu02 reachwire snapshot > gpu02.json
  reachwire snapshot --pid 4711 -o rank0.json
  reachwire snapshot --redact gpu02.json > public.json
  reachwire snapshot sosreport-gpu02.tar.xz | jq .devices`,
		Args: wantArgs(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("pid") && flags.pid < 1 {
				return usageError(cmd, fmt.Errorf("--pid %d is not a process id", flags.pid))
			}
			if flags.name != "" && (flags.pod != "" || flags.node != "") {
				return usageError(cmd, errors.New("--name takes a node's name, and goes with neither --pod nor --node"))
			}
			if err := a.snapshot(append(args, source.Local)[0], flags); err != nil || !flags.wait {
				return err
			}
			stopped, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			<-stopped.Done()
			return nil
		},
	}
	flags.output = outputFlag(cmd, "output", "o", filekind.Snapshot, "write to `FILE`, whole or not at all")
	cmd.Flags().IntVar(&flags.pid, "pid", 0, "take the settings, affinity and namespaces of process `N`")
	cmd.Flags().StringVar(&flags.name, "name", "", "record that this is the node `NAME`, and no pod")
	cmd.Flags().BoolVar(&flags.wait, "wait", false, "then wait to be stopped, as a DaemonSet's container must")
	cmd.Flags().StringVar(&flags.pod, "pod", "", "record that this is the pod `NAMESPACE/NAME`")
	cmd.Flags().StringVar(&flags.node, "node", "", "record that the pod runs on `NODE`")
	cmd.Flags().BoolVar(&flags.redact, "redact", false, "replace names, GUIDs and addresses, keeping every verdict")
	cmd.Flags().StringVar(&flags.redactKey, "redact-key", "", "redact under `KEY` (or @FILE), not the one kept for you")
	return cmd
}

func (a *app) snapshot(arg string, flags snapshotFlags) error {
	h, err := a.snapshotHost(arg, flags.pid)
	if err != nil {
		return err
	}
	if flags.name != "" {
		h.Name, h.Pod = host.Known(flags.name), host.Fact[host.Pod]{}
	}
	if err := snapshotNamePod(h, flags.pod, flags.node); err != nil {
		return err
	}
	if flags.redact || flags.redactKey != "" {
		if h, err = a.snapshotRedact(h, flags.redactKey); err != nil {
			return err
		}
	}
	write := func(w io.Writer) error { return host.Encode(w, h) }
	if !flags.output.isFile() {
		return write(a.stdout)
	}
	return flags.output.write(write)
}

func (a *app) snapshotHost(arg string, pid int) (*host.Host, error) {
	if pid == 0 {
		loaded, err := a.loadHost(arg)
		return loaded.Host, err
	}
	if arg != source.Local {
		return nil, fmt.Errorf("--pid names a process on this machine, so it cannot go with %s", arg)
	}
	loaded, err := source.LoadLocal(live.Options{Environ: os.Environ(), PID: pid})
	a.reportSource(loaded)
	return loaded.Host, err
}

func snapshotNamePod(h *host.Host, name, node string) error {
	pod, isPod := h.Pod.Get()
	if name != "" {
		isPod, pod.Name = true, name
		if namespace, rest, ok := strings.Cut(name, "/"); ok {
			pod.Namespace, pod.Name = namespace, rest
		}
		if pod.Name == "" || strings.Contains(pod.Name, "/") {
			return fmt.Errorf("--pod %q is not NAMESPACE/NAME or NAME", name)
		}
	}
	if node != "" {
		if pod.Node = node; !isPod {
			return errors.New("--node names the node of a pod: give --pod too")
		}
	}
	if isPod {
		h.Pod = host.Known(pod)
	}
	return nil
}

func (a *app) snapshotRedact(h *host.Host, key string) (_ *host.Host, err error) {
	if file, ok := strings.CutPrefix(key, "@"); ok {
		if key, err = redact.ReadKey(file); err != nil {
			return nil, fmt.Errorf("--redact-key: %w", err)
		}
	} else if key == "" {
		var created bool
		if key, created, err = redact.UserKey(); err != nil {
			return nil, fmt.Errorf("--redact cannot keep a key for you: %w\nSet XDG_CONFIG_HOME to a folder that you can write, or give --redact-key", err)
		}
		if file, _ := redact.KeyFile(); created {
			a.warnf("made a secret key: %s\nHosts can be compared only if they were redacted under one key.", file)
		}
	}
	redactor, err := redact.New(key)
	if err != nil {
		return nil, err
	}
	return redactor.Host(h), nil
}
