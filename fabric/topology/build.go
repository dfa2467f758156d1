package topology

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology/internal/ibscan"
	"github.com/reachwire/reachwire/fabric/topology/internal/inventory"
)

// Options say what [Build] takes from its sources.
type Options struct {
	// Hosts and Adapters select. Each expression is /a regexp/, or hostlists
	// and globs with commas between. After a leading '^' it excludes.
	Hosts, Adapters []string
	// HostPattern finds the host in an adapter's description: its first group,
	// or all of the match. A second group is the device. The default is the first word.
	HostPattern *regexp.Regexp
	Names       NameMap

	// Labels are the keys to read from nodes. Where its tiers or its levels are
	// not given, and no other source has any, well-known keys are tried.
	Labels Keys
	// IgnoreOwnLabels keeps the default output keys from being tried, so that
	// labels which are about to be rewritten do not vouch for themselves.
	IgnoreOwnLabels bool
	// DomainSource is a label that, where a node has it, replaces the domain and
	// drops the levels inside it. It is never written or removed.
	DomainSource string

	// Levels are the accelerator levels to keep, innermost first. The default is
	// all, in the order that the sources give.
	Levels []string
	// SlotFromName lists levels whose IDs end in their slot, as rack-1-04 does.
	SlotFromName []string
}

// maxIDs bounds the tiers and levels of all hosts together, since each becomes a label.
const maxIDs = 1_500_000

type builder struct {
	Topology
	index map[string]int32
	// listedBy holds, for each host, where the latest source listed it.
	listedBy []listing
}

type listing struct {
	source *inventory.Inventory
	origin origin
}

// Build combines sources. Scans decide the fabric of the hosts that they show.
// Apart from that, sources may complete each other, but not disagree.
func Build(sources []*Source, options Options) (*Topology, error) {
	b, err := gather(sources, options)
	if err != nil {
		return nil, err
	}
	if err := b.finishFabric(); err != nil {
		return nil, err
	}
	if err := b.finishLevels(); err != nil {
		return nil, err
	}
	if len(b.Levels) == 0 && !slices.ContainsFunc(b.Hosts, func(h Host) bool { return len(h.Fabric) > 0 }) {
		if slices.ContainsFunc(sources, func(s *Source) bool { return len(s.machines) > 0 }) {
			return nil, fmt.Errorf("%s: no snapshot shows a multi-node NVLink domain; they must be taken where nvidia-smi runs, and switches come from a scan", sourceNames(sources))
		}
		return nil, fmt.Errorf("%s: no host has a switch or an accelerator domain; for node labels, name the keys with --read-tiers and --read-levels%s", sourceNames(sources), suggestKeys(sources))
	}
	ids := 0
	for _, h := range b.Hosts {
		ids += len(h.Fabric) + len(h.Accelerator)
	}
	if len(b.Hosts) > inventory.MaxHosts || ids > maxIDs {
		return nil, fmt.Errorf("%s: %d hosts with %d tiers and levels in all; the limits are %d and %d", sourceNames(sources), len(b.Hosts), ids, inventory.MaxHosts, maxIDs)
	}
	b.fillEmpty()
	fabric.SortBySeverity(b.Findings)
	result := b.Topology
	return &result, nil
}

// gather returns the selected hosts of all sources, in natural order.
func gather(sources []*Source, options Options) (b *builder, err error) {
	if len(sources) == 0 || slices.Contains(sources, nil) {
		return nil, errors.New("a source is missing")
	}
	b = &builder{Topology: Topology{options: options, oneSource: len(sources) == 1}}
	if b.selection, err = newSelector(options.Hosts); err != nil {
		return nil, fmt.Errorf("--hosts: %w", err)
	}
	if err := b.addScans(sources); err != nil {
		return nil, err
	}
	if err := b.addLists(sources); err != nil {
		return nil, err
	}
	return b, b.selectHosts(sources)
}

func sourceNames(sources []*Source) string {
	var names []string
	for _, s := range sources {
		names = append(names, s.name)
	}
	return strings.Join(names, ", ")
}

func (b *builder) addScans(sources []*Source) error {
	var scans []*ibscan.Scan
	for _, s := range sources {
		if s.scan != nil {
			scans = append(scans, s.scan)
		}
	}
	adapters, err := newSelector(b.options.Adapters)
	switch {
	case err != nil:
		return fmt.Errorf("--adapters: %w", err)
	case len(scans) == 0 && adapters != nil:
		return errors.New("--adapters selects from a scan, and no source is one")
	case len(scans) == 0:
		return nil
	}
	scan, err := ibscan.Join(scans)
	if err != nil {
		return err
	}
	b.scan, err = scan.Reduce(ibscan.Options{
		Names: b.options.Names.names, HostPattern: b.options.HostPattern,
		Host: func(name string) bool { return b.selection.has(name) }, Adapter: adapters.hasAdapter,
	})
	if err != nil {
		return err
	}
	b.Findings = slices.Clone(b.scan.Findings)
	b.Hosts = make([]Host, len(b.scan.Hosts))
	for i, h := range b.scan.Hosts {
		b.Hosts[i] = Host{Name: h.Name, Fabric: h.Fabric}
	}
	return nil
}

// addLists adds the inventories, the snapshots, then the nodes.
func (b *builder) addLists(sources []*Source) error {
	var lists []*inventory.Inventory
	total := len(b.Hosts)
	for _, s := range sources {
		total += len(s.nodes) + len(s.machines)
		b.Findings = append(b.Findings, s.findings...)
		if s.inventory != nil {
			lists = append(lists, s.inventory)
			for _, g := range s.inventory.Groups {
				total += len(g.Hosts)
			}
		}
	}
	b.index = make(map[string]int32, total)
	for i, h := range b.Hosts {
		b.index[h.Name] = int32(i)
	}
	b.Hosts, b.listedBy = slices.Grow(b.Hosts, total-len(b.Hosts)), make([]listing, len(b.Hosts), total)
	for _, list := range lists {
		for _, g := range list.Groups {
			if err := b.addGroup(list, g, origin{list.Name, g.Line}); err != nil {
				return err
			}
		}
	}
	fromSnapshots, err := b.addSnapshots(sources)
	if err != nil {
		return err
	}
	fromLabels, err := b.addNodes(sources)
	if err != nil {
		return err
	}
	b.keepSlurmFile(lists, append(slices.Clip(lists), fromSnapshots, fromLabels))
	if b.Levels, err = orderLevels(append(lists, fromSnapshots, fromLabels), b.options.Levels); err != nil {
		return err
	}
	b.reportGuessedLevels(lists)
	return b.overrideDomains(sources)
}

// keepSlurmFile remembers a file of Slurm's that alone gives the levels, so that its blocks keep their names and positions.
func (b *builder) keepSlurmFile(files, all []*inventory.Inventory) {
	for _, file := range files {
		for _, t := range file.Slurm {
			if !slices.Contains([]Plugin{Tree, Block, Flat}, Plugin(t.Plugin)) {
				b.Findings = append(b.Findings, finding(fabric.HostLeftOut, fabric.Warning, "topology "+t.Name, "%s has it as a %s, and only trees and blocks are read.", file.Name, t.Plugin))
			}
		}
		otherLevels := slices.ContainsFunc(all, func(other *inventory.Inventory) bool {
			return other != file && slices.ContainsFunc(other.Groups, func(g inventory.Group) bool { return len(g.Accelerator) > 0 })
		})
		if len(file.Slurm) > 0 && !otherLevels && len(b.options.Levels) == 0 && b.options.DomainSource == "" && (b.slurm == nil || len(blockFiles(b.slurm)) == 0) {
			b.slurm = file.Slurm
		}
	}
}

func (b *builder) addGroup(source *inventory.Inventory, g inventory.Group, place origin) error {
	g.Fabric = b.endAtScan(g.Fabric)
	for _, name := range g.Hosts {
		i, known := b.index[name]
		if !known {
			b.index[name] = int32(len(b.Hosts))
			b.Hosts = append(b.Hosts, Host{name, g.Fabric, g.Accelerator, g.Slots, place})
			b.listedBy = append(b.listedBy, listing{source, place})
			continue
		}
		if earlier := b.listedBy[i]; earlier.source == source {
			return fmt.Errorf("%s: host %s is listed twice, here and at %s", place, name, earlier.origin)
		}
		if err := b.complete(int(i), g); err != nil {
			return fmt.Errorf("%s: host %s: %w in %s", place, name, err, b.listedBy[i].origin)
		}
		b.listedBy[i], b.Hosts[i].origin = listing{source, place}, place
	}
	return nil
}

// endAtScan cuts a path at the first switch that a scan shows, which knows the rest.
func (b *builder) endAtScan(path []string) []string {
	if b.scan == nil {
		return path
	}
	for i, id := range path {
		if groups := b.scan.Groups[id]; groups != nil {
			return append(slices.Clone(path[:i]), groups[len(groups)-1])
		}
	}
	return path
}

// complete adds what a further source knows of a host.
func (b *builder) complete(i int, g inventory.Group) (err error) {
	h := &b.Hosts[i]
	if scanned := b.scan != nil && i < len(b.scan.Hosts); !scanned {
		common := min(len(h.Fabric), len(g.Fabric))
		if !slices.Equal(h.Fabric[:common], g.Fabric[:common]) {
			return fmt.Errorf("its switches are %q here, but %q", g.Fabric, h.Fabric)
		}
		if len(g.Fabric) > common {
			h.Fabric = g.Fabric
		}
	}
	if h.Accelerator, err = union(h.Accelerator, g.Accelerator, "its %s is %q here, but %q"); err != nil {
		return err
	}
	h.Slots, err = union(h.Slots, g.Slots, "the slot of its %s is %d here, but %d")
	return err
}

// union returns the entries of both maps, and changes neither.
func union[V comparable](old, more map[string]V, conflict string) (map[string]V, error) {
	if len(old) == 0 {
		return more, nil
	}
	all := maps.Clone(old)
	for _, key := range slices.Sorted(maps.Keys(more)) {
		if had, ok := old[key]; ok && had != more[key] {
			return nil, fmt.Errorf(conflict, key, more[key], had)
		}
		all[key] = more[key]
	}
	return all, nil
}

// selectHosts drops the hosts that are not wanted, and says which they were.
func (b *builder) selectHosts(sources []*Source) error {
	var unselected, detached []string
	scanned := map[string]bool{}
	if b.scan != nil {
		unselected = slices.Clone(b.scan.Unselected)
		for _, name := range b.scan.Detached {
			scanned[name] = true
			if _, listed := b.index[name]; !listed {
				detached = append(detached, name)
			}
		}
	}
	b.Hosts = slices.DeleteFunc(b.Hosts, func(h Host) bool {
		if b.selection.has(h.Name) {
			return false
		}
		unselected = append(unselected, h.Name)
		return true
	})
	switch names := sourceNames(sources); {
	case len(b.Hosts) > 0:
	case len(detached) > 0:
		return fmt.Errorf("%s: no host has a selected adapter on a switch; --adapters takes the names in the descriptions, such as mlx5_0 or HCA-1", names)
	case len(unselected) > 0:
		return fmt.Errorf("%s: --hosts selects no host; it takes a hostlist, a glob or a /regexp/ for names such as %s", names, unselected[0])
	default:
		return fmt.Errorf("%s: no adapter's description names a host; name them with --name-map or --host-pattern%s", names, firstLines(b.Findings))
	}
	slices.SortFunc(b.Hosts, compareHosts)
	b.unselected = make(map[string]bool, len(unselected))
	for _, name := range unselected {
		b.unselected[strings.ToLower(name)] = true
	}
	absent := b.selection.missing(func(name string) bool { _, listed := b.index[name]; return listed || scanned[name] })
	b.Findings = slices.Concat(b.Findings,
		aboutHosts(fabric.HostAbsent, fabric.Warning, absent, "Selected with --hosts, but in no source."),
		aboutHosts(fabric.HostLeftOut, fabric.Warning, detached, "No selected adapter is cabled to a switch."),
		aboutHosts(fabric.HostLeftOut, fabric.Info, unselected, "Not selected by --hosts."))
	return nil
}

// firstLines puts the start of some findings below an error's first line.
func firstLines(findings []fabric.Finding) string {
	const most = 12
	var lines []string
	for _, f := range findings {
		lines = append(lines, strings.Split(fmt.Sprintf("%s: %s: %s", f.Code, f.Subject, f.Message), "\n")...)
	}
	if len(lines) > most {
		lines = append(lines[:most], "...")
	}
	return strings.Join(slices.Insert(lines, 0, ""), "\n  ")
}

// fillEmpty makes JSON show [] and {} in place of null.
func (b *builder) fillEmpty() {
	none := map[string]string{}
	for i := range b.Hosts {
		h := &b.Hosts[i]
		if h.Fabric == nil {
			h.Fabric = []string{}
		}
		if h.Accelerator == nil {
			h.Accelerator = none
		}
	}
	b.Levels, b.Findings = append([]string{}, b.Levels...), append([]fabric.Finding{}, b.Findings...)
}
