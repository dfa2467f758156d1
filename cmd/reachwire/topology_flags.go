package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reachwire/reachwire/fabric/topology"
	"github.com/reachwire/reachwire/internal/kube"
	"github.com/reachwire/reachwire/internal/ops/filekind"
)

type topologyFormat string

const (
	topologySummary    topologyFormat = "summary"
	topologySlurmTree  topologyFormat = "slurm-tree"
	topologySlurmBlock topologyFormat = "slurm-block"
	topologySlurmYAML  topologyFormat = "slurm-yaml"
	topologyLabels     topologyFormat = "labels"
	topologyNFD        topologyFormat = "nfd"
	topologyJSON       topologyFormat = "json"
	topologySVG        topologyFormat = "svg"
)

const topologyFormats = "summary, slurm-tree, slurm-block, slurm-yaml, labels, nfd, json, svg"

func (f topologyFormat) feedsScheduler() bool {
	return f != topologySummary && f != topologyJSON && f != topologySVG
}

// topologyFlagFormats names the formats on which a flag has an effect.
var topologyFlagFormats = []struct {
	flags   []string
	formats []topologyFormat
}{
	{[]string{"block-sizes", "spares"}, []topologyFormat{topologySlurmBlock, topologySlurmYAML}},
	{[]string{"slurm"}, []topologyFormat{topologySlurmTree, topologySlurmBlock, topologySlurmYAML}},
	{[]string{"partition"}, []topologyFormat{topologySlurmYAML}},
	{[]string{"tier-keys", "level-keys", "apply", "dry-run", "prune"}, []topologyFormat{topologyLabels, topologyNFD}},
	{[]string{"retire-keys"}, []topologyFormat{topologyLabels}},
	{[]string{"namespace"}, []topologyFormat{topologyNFD}},
}

type topologyFlags struct {
	format                     topologyFormat
	output                     *outputFile
	expect, nameMap, namespace string
	options                    topology.Options
	blocks                     topology.BlockOptions
	partitions                 []topology.Partition
	keys                       topology.Keys
	retire                     []string
	apply, dryRun, prune       bool
	kube                       *kube.Options

	// These are texts for parse to turn into the above.
	hostPattern, blockSizes, slurm        string
	partitionTexts, readLevels, levelKeys []string
}

func (f *topologyFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP((*string)(&f.format), "format", "f", string(topologySummary), "`F` is slurm-tree, slurm-block, slurm-yaml, labels, nfd, json or svg")
	f.output = outputFlag(command, "output", "o", filekind.SchedulerFile, "write to `FILE`, whole or not at all")
	f.output.kind = func() filekind.Kind {
		if asJSON, _ := flags.GetBool("json"); asJSON || f.format == topologyJSON {
			return filekind.TopologyJSON
		}
		if strings.HasPrefix(string(f.format), "slurm-") {
			return filekind.SlurmTopology
		}
		return filekind.SchedulerFile
	}
	flags.StringVar(&f.expect, "expect", "", "exit 1 if hosts of this `INVENTORY` are absent or miscabled")

	flags.StringArrayVar(&f.options.Hosts, "hosts", nil, "`SELECTION` of hosts: hostlists, globs or a /regexp/; a leading ^ excludes")
	flags.StringArrayVar(&f.options.Adapters, "adapters", nil, "`SELECTION` of a scan's adapters, likewise")
	flags.StringVar(&f.hostPattern, "host-pattern", "", "`REGEXP` whose first group is the host in an adapter's description (default: first word)")
	flags.StringVar(&f.nameMap, "name-map", "", "`FILE` of lines: 0xGUID \"host mlx5_0\"")
	flags.StringSliceVar(&f.options.Labels.Tiers, "read-tiers", nil, "label `KEYS` to read switches from, closest first")
	flags.StringSliceVar(&f.readLevels, "read-levels", nil, "`LEVEL=KEY`,... to read, innermost first")
	flags.StringVar(&f.options.DomainSource, "domain-source", "", "label `KEY` that overrides a node's domain")
	flags.StringSliceVar(&f.options.Levels, "levels", nil, "accelerator `LEVELS` to keep, innermost first")
	flags.StringSliceVar(&f.options.SlotFromName, "slot-from-name", nil, "`LEVELS` whose IDs end in their slot number")

	flags.StringVar(&f.slurm, "slurm", "", "Slurm's `VERSION`; 25.05 allows empty and short blocks (default: any from 24.05)")
	flags.StringVar(&f.blockSizes, "block-sizes", "", "block `SIZES` in hosts (default: inferred)")
	flags.IntVar(&f.blocks.Spares, "spares", 0, "let a base block have `N` hosts above its size")
	flags.StringArrayVar(&f.partitionTexts, "partition", nil, "`SPEC` of a topology in topology.yaml: NAME:tree|block|flat[:HOSTS[:SIZES]]")

	flags.StringSliceVar(&f.keys.Tiers, "tier-keys", nil, "label `KEYS` to write, closest first")
	flags.StringSliceVar(&f.levelKeys, "level-keys", nil, "`LEVEL=KEY`,... to write")
	flags.StringSliceVar(&f.retire, "retire-keys", nil, "further label `KEYS` for --apply to remove")
	flags.StringVar(&f.namespace, "namespace", topology.DefaultNFDNamespace, "`NAME` of nfd-master's namespace")
	flags.BoolVar(&f.apply, "apply", false, "change the labels or objects of the nodes that the sources place")
	flags.BoolVar(&f.prune, "prune", false, "with --apply, also remove stale and retired labels or objects, on all nodes")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show what --apply would change")
	f.kube = addKubeFlags(command)
	_ = command.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(strings.Split(topologyFormats, ", "), cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func (f *topologyFlags) cluster() topology.Cluster {
	return topology.Cluster{Kubeconfig: f.kube.Kubeconfig, Context: f.kube.Context, InCluster: f.kube.InCluster, Timeout: f.kube.Timeout}
}

func (f *topologyFlags) parse(command *cobra.Command) (err error) {
	if err := f.checkFormat(command); err != nil {
		return err
	}
	f.apply = f.apply || f.dryRun
	f.options.IgnoreOwnLabels = f.apply
	if f.prune && !f.apply {
		return errors.New("--prune needs --apply or --dry-run")
	}
	if f.apply && f.output.path != "" {
		return errors.New("--apply and --dry-run write no file; leave out -o")
	}
	if f.hostPattern != "" {
		if f.options.HostPattern, err = regexp.Compile(f.hostPattern); err != nil {
			return fmt.Errorf("--host-pattern: %w", err)
		}
	}
	if f.options.Labels.Levels, err = parseTopologyLevelKeys("--read-levels", f.readLevels); err != nil {
		return err
	}
	if f.keys.Levels, err = parseTopologyLevelKeys("--level-keys", f.levelKeys); err != nil {
		return err
	}
	if f.slurm != "" {
		if f.blocks.Slurm, err = topology.ParseSlurmVersion(f.slurm); err != nil {
			return fmt.Errorf("--slurm: %w", err)
		}
	}
	if f.blocks.Sizes, err = parseTopologySizes(f.blockSizes); err != nil {
		return err
	}
	for _, text := range f.partitionTexts {
		if err := f.addPartition(text); err != nil {
			return fmt.Errorf("--partition %s: %w", text, err)
		}
	}
	return nil
}

func (f *topologyFlags) checkFormat(command *cobra.Command) error {
	if !slices.Contains(strings.Split(topologyFormats, ", "), string(f.format)) {
		return fmt.Errorf("there is no format %q; the formats are %s", f.format, topologyFormats)
	}
	for _, rule := range topologyFlagFormats {
		if i := slices.IndexFunc(rule.flags, command.Flags().Changed); i >= 0 && !slices.Contains(rule.formats, f.format) {
			names := string(rule.formats[0])
			for _, format := range rule.formats[1:] {
				names += " or " + string(format)
			}
			return fmt.Errorf("--%s needs --format %s", rule.flags[i], names)
		}
	}
	return nil
}

func parseTopologyLevelKeys(flag string, texts []string) (keys []topology.LevelKey, err error) {
	for _, text := range texts {
		level, key, ok := strings.Cut(text, "=")
		if !ok {
			return nil, fmt.Errorf("%s takes LEVEL=KEY, such as domain=%s", flag, text)
		}
		keys = append(keys, topology.LevelKey{Level: level, Key: key})
	}
	return keys, nil
}

func parseTopologySizes(list string) (sizes []int, err error) {
	if list == "" {
		return nil, nil
	}
	for text := range strings.SplitSeq(list, ",") {
		size, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("block sizes %s: %q is not a number of hosts; write them like 9,144", list, text)
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}

func (f *topologyFlags) addPartition(text string) (err error) {
	fields := strings.Split(text, ":")
	if len(fields) < 2 || len(fields) > 4 {
		return errors.New("want NAME:KIND[:HOSTS[:SIZES]], such as nvl:block:gpu[001-144]:9,144")
	}
	p := topology.Partition{Name: fields[0], Plugin: topology.Plugin(fields[1]), Blocks: f.blocks}
	if len(fields) > 2 && fields[2] != "" {
		p.Hosts = fields[2:3]
	}
	if len(fields) > 3 {
		if p.Plugin != topology.Block {
			return errors.New("only a block topology has sizes")
		}
		p.Blocks.Sizes, err = parseTopologySizes(fields[3])
	}
	f.partitions = append(f.partitions, p)
	return err
}
