package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/internal/read/source"
	"github.com/reachwire/reachwire/internal/words"
)

// pickingCommands take HOST arguments that --hosts can pick from a fleet.
var pickingCommands = []string{"check", "lanes", "diff", "snapshot"}

func (a *app) addHostsFlag(command *cobra.Command) {
	sources := command.Flags().StringArray("hosts", nil, "take the hosts by name from the fleet in `SOURCE`")
	command.PreRunE = func(command *cobra.Command, args []string) error {
		switch {
		case len(*sources) == 0:
			return nil
		case len(args) == 0:
			return usageError(command, errors.New("--hosts needs the name of a host"))
		}
		return a.pickHosts(*sources, args)
	}
}

// pickHosts finds the arguments that name hosts of a fleet, for [app.loadHost]. Any other must be a HOST of the usual kind.
func (a *app) pickHosts(sources, args []string) error {
	// exact and loose hold the hosts that an argument names, by their full names.
	exact, loose := map[string]map[string]source.Entry{}, map[string]map[string]source.Entry{}
	note := func(found map[string]map[string]source.Entry, entry source.Entry, full string, names ...string) {
		for _, name := range names {
			if slices.Contains(args, name) && (entry.Err == nil || found[name][full].Host == nil) {
				if found[name] == nil {
					found[name] = map[string]source.Entry{}
				}
				found[name][full] = entry
			}
		}
	}
	var example string
	err := source.Fleet{Stdin: a.stdin}.Read(sources, func(entry source.Entry) error {
		if entry.Err != nil {
			note(loose, entry, entry.Label, entry.Label)
			return nil //nolint:nilerr // it matters only if it is the host that is asked for
		}
		entry.Label = fleetName(entry.Loaded)
		pod := entry.Host.Pod.Or(host.Pod{})
		full := strings.TrimPrefix(pod.Namespace+"/"+entry.Label, "/")
		short, _, _ := strings.Cut(entry.Label, ".")
		note(exact, entry, full, full)
		note(loose, entry, full, entry.Label, short, entry.Alias, pod.Node)
		example = cmp.Or(example, entry.Label)
		return nil
	})
	if err != nil {
		return err
	}
	a.picked = map[string]source.Loaded{}
	for _, arg := range args {
		found := exact[arg]
		if found == nil {
			found = loose[arg]
		}
		names := slices.Sorted(maps.Keys(found))
		switch _, statErr := os.Stat(arg); {
		case len(names) > 1:
			return fmt.Errorf("%s could be %s; give one of those names", arg, words.List(names))
		case len(names) == 1 && found[names[0]].Err != nil:
			return found[names[0]].Err
		case len(names) == 1:
			a.picked[arg] = found[names[0]].Loaded
		case errors.Is(statErr, fs.ErrNotExist) && arg != source.Local && arg != source.Stdin && !strings.Contains(arg, ":"):
			return fmt.Errorf("%s has no host named %s; the first in it is %s", words.List(sources), arg, cmp.Or(example, "unreadable"))
		}
	}
	return nil
}
