package topology

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology/internal/ibscan"
	"github.com/reachwire/reachwire/fabric/topology/internal/inventory"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/kube"
	"github.com/reachwire/reachwire/internal/opener"
)

const (
	// maxSourceBytes is about forty times the scan of 4,096 hosts with 8 rails.
	maxSourceBytes = 512 << 20
	// maxNameMapBytes holds the names of all the addresses of a dozen subnets.
	maxNameMapBytes = 32 << 20
	// headBytes is how much is looked at to tell a scan from the rest.
	headBytes = 16 << 10
)

// A Source is one parsed input: a scan, a list of nodes, an inventory, or snapshots.
type Source struct {
	name      string
	scan      *ibscan.Scan
	inventory *inventory.Inventory
	nodes     []labelledNode
	machines  []snapshotHost
	// findings name what could not be used.
	findings []fabric.Finding
}

type labelledNode struct {
	name   string
	labels map[string]string
	origin origin
}

// Read parses the output of ibnetdiscover or iblinkinfo, "kubectl get nodes" as
// JSON or YAML, an inventory in YAML or CSV, a Topograph model, Slurm's
// topology.conf or topology.yaml, or snapshots. It tells them apart by content.
// Errors start with name.
func Read(name string, input io.Reader) (*Source, error) {
	decoded, size, err := decode(name, input)
	if err != nil {
		return nil, err
	}
	s := &Source{name: name}
	// Snapshots and scans are the large inputs, and need not be held whole.
	head, _ := decoded.Peek(headBytes)
	if snapshotStart.Match(head) {
		return readSnapshots(name, decoded)
	}
	if bytes.Count(head, []byte("\n")) > 1 && detect(string(head)) == scanForm {
		if s.scan, err = ibscan.Parse(name, decoded, size); err != nil {
			return nil, err
		}
		return s, nil
	}
	// No inventory is longer than this, and the other forms are read as they come.
	start := &io.LimitedReader{R: decoded, N: inventory.MaxBytes + 1}
	text, err := readText(name, start, min(size, inventory.MaxBytes))
	if err != nil {
		return nil, err
	}
	whole := io.MultiReader(strings.NewReader(text), decoded)
	switch form := detect(text); {
	case start.N > 0 && strings.TrimSpace(text) == "":
		err = fmt.Errorf("%s: the file is empty", name)
	case form == scanForm:
		s.scan, err = ibscan.Parse(name, whole, len(text))
	case form == nodesForm:
		err = kube.Read(whole, name, s.addNode)
	case form == unknownForm:
		err = fmt.Errorf("%s: this is not ibnetdiscover's output, iblinkinfo's, \"kubectl get nodes -o json\", snapshots, a topology of Slurm's, a YAML inventory with groups:, or a CSV one with a host column", name)
	case start.N == 0:
		err = fmt.Errorf("%s: an inventory may have at most %d MiB", name, inventory.MaxBytes>>20)
	case form == slurmForm:
		s.inventory, err = inventory.ParseSlurmConf(name, text)
	case form == yamlForm:
		s.inventory, err = inventory.ParseYAML(name, text)
	default:
		s.inventory, err = inventory.ParseCSV(name, text)
	}
	if err != nil {
		return nil, err
	}
	return s.unlessEmpty()
}

func (s *Source) unlessEmpty() (*Source, error) {
	if s.scan == nil && len(s.nodes)+len(s.machines) == 0 && (s.inventory == nil || len(s.inventory.Groups) == 0) {
		return nil, fmt.Errorf("%s: it lists no hosts", s.name)
	}
	return s, nil
}

var errTooLarge = fmt.Errorf("the file is larger than %d MiB", maxSourceBytes>>20)

// A boundedReader fails once it has read more than maxSourceBytes.
type boundedReader struct {
	input io.Reader
	read  int
	err   error
}

func (r *boundedReader) Read(buffer []byte) (n int, _ error) {
	// An error is kept, since peeking uses it up.
	if r.err == nil {
		n, r.err = r.input.Read(buffer)
	}
	if r.read += n; r.read > maxSourceBytes {
		r.err = errTooLarge
	}
	return n, r.err
}

// decode returns the input as UTF-8, and its size if it is a file.
func decode(name string, input io.Reader) (decoded *bufio.Reader, size int, err error) {
	if file, ok := input.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			if info.Size() > maxSourceBytes {
				return nil, 0, fmt.Errorf("%s: %w", name, errTooLarge)
			}
			size = int(info.Size())
		}
	}
	return bufio.NewReaderSize(&boundedReader{input: opener.Open(input)}, headBytes), size, nil
}

// readText returns all of the text, with LF or CRLF line ends.
func readText(name string, decoded io.Reader, size int) (string, error) {
	var all strings.Builder
	all.Grow(size)
	if _, err := io.Copy(&all, decoded); err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	text := all.String()
	if !strings.Contains(strings.TrimSpace(text), "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return strings.ReplaceAll(text, "\u00a0", " "), nil
}

type form uint8

const (
	unknownForm form = iota
	scanForm
	nodesForm
	yamlForm
	csvForm
	slurmForm
)

// detect goes by the first line that belongs to one form only.
func detect(text string) form {
	for line := range strings.Lines(text) {
		if ibscan.Looks(line) {
			return scanForm
		}
		if inventory.LooksSlurmConf(line) {
			return slurmForm
		}
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "{") {
			if strings.Contains(text, `"metadata"`) {
				return nodesForm
			}
			return yamlForm
		}
		switch key, _, isKey := strings.Cut(line, ":"); {
		case !isKey:
		case key == "apiVersion" || key == "kind" || key == "items":
			return nodesForm
		case slices.Contains([]string{"groups", "levels", "blocks", "switches", "- topology", "topology"}, strings.ToLower(strings.TrimSpace(key))):
			return yamlForm
		}
	}
	if inventory.LooksCSV(text) {
		return csvForm
	}
	return unknownForm
}

func (s *Source) addNode(object kube.Object) error {
	place := origin{source: cmp.Or(object.Place, s.name)}
	if object.Kind != "" && object.Kind != "Node" {
		return fmt.Errorf("%s: this is a %q, not a Node; save the nodes alone, with kubectl get nodes -o json", place, object.Kind)
	}
	if err := hostlist.CheckName(object.Metadata.Name); err != nil {
		return fmt.Errorf("%s: %w", place, err)
	}
	maps.DeleteFunc(object.Metadata.Labels, func(_, value string) bool { return value == okeNoValue })
	s.nodes = append(s.nodes, labelledNode{object.Metadata.Name, object.Metadata.Labels, place})
	return nil
}

// A Cluster names a Kubernetes API server. The zero value chooses as kubectl does.
type Cluster struct {
	Kubeconfig, Context string
	// InCluster uses the pod's service account.
	InCluster bool
	// Timeout bounds each request.
	Timeout time.Duration
}

func (c Cluster) connect() (*kube.Client, error) {
	return kube.Connect(kube.Options{Kubeconfig: c.Kubeconfig, Context: c.Context, InCluster: c.InCluster, Timeout: c.Timeout})
}

// ReadCluster reads the labels of a live cluster's nodes.
func ReadCluster(ctx context.Context, cluster Cluster) (*Source, error) {
	client, err := cluster.connect()
	if err != nil {
		return nil, err
	}
	s := &Source{name: client.Server()}
	if err := client.List(ctx, kube.Nodes, "", s.addNode); err != nil {
		return nil, withFix(err)
	}
	return s.unlessEmpty()
}

// A NameMap gives descriptions to the nodes and ports of a scan, by GUID.
type NameMap struct{ names ibscan.NameMap }

// ReadNameMap parses the node name map of the InfiniBand tools, whose lines are
// like: 0x0002c9030004e938 "gpu01 mlx5_0".
func ReadNameMap(name string, input io.Reader) (NameMap, error) {
	decoded, size, err := decode(name, input)
	if err != nil {
		return NameMap{}, err
	}
	start := &io.LimitedReader{R: decoded, N: maxNameMapBytes + 1}
	text, err := readText(name, start, min(size, maxNameMapBytes))
	if err != nil {
		return NameMap{}, err
	}
	if start.N == 0 {
		return NameMap{}, fmt.Errorf("%s: a name map may have at most %d MiB", name, maxNameMapBytes>>20)
	}
	names, err := ibscan.ParseNameMap(name, text)
	return NameMap{names}, err
}
