package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/hostlist"
)

// tryBuild reads each text as a source named in1, in2, ...
func tryBuild(options Options, texts ...string) (*Topology, error) {
	var sources []*Source
	for i, text := range texts {
		source, err := Read(fmt.Sprint("in", i+1), strings.NewReader(text))
		if err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return Build(sources, options)
}

func build(t require.TestingT, options Options, texts ...string) *Topology {
	topology, err := tryBuild(options, texts...)
	require.NoError(t, err)
	return topology
}

// paths returns, for each path of switches, its hosts as a hostlist.
func paths(topology *Topology) map[string]string {
	hosts := map[string][]string{}
	for _, h := range topology.Hosts {
		path := strings.Join(h.Fabric, " ")
		hosts[path] = append(hosts[path], h.Name)
	}
	lists := map[string]string{}
	for path, names := range hosts {
		lists[path] = hostlist.Compress(names)
	}
	return lists
}

// headings returns "code subject" for each finding.
func headings(findings []fabric.Finding) []string {
	lines := []string{}
	for _, f := range findings {
		lines = append(lines, string(f.Code)+" "+f.Subject)
	}
	return lines
}

func messageOf(t require.TestingT, findings []fabric.Finding, code fabric.Code) string {
	i := slices.IndexFunc(findings, func(f fabric.Finding) bool { return f.Code == code })
	require.GreaterOrEqual(t, i, 0, "no %s in %v", code, findings)
	return findings[i].Message
}

func treeText(t require.TestingT, topology *Topology) string {
	out, err := topology.SlurmTree()
	require.NoError(t, err)
	return string(out.Text)
}

func blockText(t require.TestingT, topology *Topology, sizes ...int) string {
	out, err := topology.SlurmBlock(BlockOptions{Sizes: sizes, Slurm: slurmGaps})
	require.NoError(t, err)
	return string(out.Text)
}

// labelsByNode returns each node's labels as "key=value" words.
func labelsByNode(t require.TestingT, topology *Topology, keys Keys) map[string]string {
	nodes, _, err := topology.Labels(keys)
	require.NoError(t, err)
	labels := map[string]string{}
	for _, node := range nodes {
		var words []string
		for _, label := range node.Labels {
			words = append(words, label.Key+"="+label.Value)
		}
		labels[node.Name] = strings.Join(words, " ")
	}
	return labels
}

// nodeDump writes what kubectl prints, from lines such as "n1 key=value key=value".
func nodeDump(lines ...string) string {
	var items []string
	for _, line := range lines {
		words := strings.Fields(line)
		var labels []string
		for _, word := range words[1:] {
			key, value, _ := strings.Cut(word, "=")
			labels = append(labels, fmt.Sprintf("%q: %q", key, value))
		}
		items = append(items, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": %q, "labels": {%s}}}`, words[0], strings.Join(labels, ", ")))
	}
	return `{"apiVersion": "v1", "kind": "List", "items": [` + "\n" + strings.Join(items, ",\n") + "]}\n"
}
