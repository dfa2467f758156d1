package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/ops/health"
	"github.com/reachwire/reachwire/internal/read/source"
)

// A healthBaseline holds the state of each host before a burn-in, by its label.
type healthBaseline map[string]*health.State

func (h *healthCommand) loadBaseline(manifest *health.Manifest) (healthBaseline, error) {
	if len(h.baselines) == 0 {
		return nil, nil
	}
	baseline := healthBaseline{}
	err := source.Fleet{Stdin: h.stdin}.Read(h.baselines, func(entry source.Entry) error {
		switch {
		case entry.Err != nil:
			h.warnf("baseline: %v", entry.Err)
		case baseline[entry.Label] != nil:
			h.warnf("baseline: %s: %s is given again; the first is used", entry.Origin, entry.Label)
		default:
			baseline[entry.Label] = health.Judge(entry.Host, health.Options{Manifest: manifest}).State
		}
		return nil
	})
	return baseline, err
}

// options finds a host's baseline by name. One host alone may lack a name, as a capture often does.
func (b healthBaseline) options(loaded source.Loaded, manifest *health.Manifest, alone bool) health.Options {
	options := health.Options{Manifest: manifest, Earlier: b[loaded.Label], NeedEarlier: b != nil}
	if alone && len(b) == 1 {
		options.Earlier = slices.Collect(maps.Values(b))[0]
	}
	return options
}

// judgeMany reports on a fleet, or in more detail on its host if it turns out to have only one.
func (h *healthCommand) judgeMany(sources []string, manifest *health.Manifest) error {
	baseline, err := h.loadBaseline(manifest)
	if err != nil {
		return err
	}
	var (
		fleet   health.Fleet
		first   source.Entry
		entries int
	)
	err = source.Fleet{Stdin: h.stdin}.Read(sources, func(entry source.Entry) error {
		if entries++; entries == 1 {
			first = entry
		}
		if h.noteName(entry.Loaded); entry.Err != nil {
			cause, _, _ := strings.Cut(entry.Err.Error(), "\n")
			fleet.AddUnjudged(entry.Label, cause)
			return nil //nolint:nilerr // it is in the report, and the other hosts are still judged
		}
		h.reportSource(entry.Loaded)
		fleet.Add(entry.Label, health.Judge(entry.Host, baseline.options(entry.Loaded, manifest, false)))
		return nil
	})
	switch {
	case err != nil:
		return err
	case entries == 0:
		return fmt.Errorf("%s: there is no host in it", strings.Join(sources, ", "))
	case entries == 1 && first.Err != nil:
		return first.Err
	case entries == 1 && (len(baseline) <= 1 || sources[0] == source.Local):
		return h.printOne(first.Label, health.Judge(first.Host, baseline.options(first.Loaded, manifest, true)))
	}
	for _, name := range slices.SortedFunc(maps.Keys(baseline), hostlist.Compare) {
		if !fleet.Has(name) {
			fleet.AddUnjudged(name, "The baseline has this host, but there is no later snapshot of it.")
		}
	}
	return h.printFleet(fleet.Report())
}
