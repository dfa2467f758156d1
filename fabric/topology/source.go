package topology

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reachwire/reachwire/fabric/topology/internal/ibscan"
	"github.com/reachwire/reachwire/fabric/topology/internal/inventory"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/kube"
)

// maxSourceBytes is about forty times the scan of 4,096 hosts with 8 rails.
const maxSourceBytes = 512 << 20

// A Source is one parsed input: a scan, a list of nodes, or an inventory.
type Source struct {
	name      string
	scan      *ibscan.Scan
	inventory *inventory.Inventory
	nodes     []labelledNode
}

type labelledNode struct {
	name   string
	labels map[string]string
	origin origin
}

// Read parses ibnetdiscover's output, "kubectl get nodes" as JSON or YAML, an
// inventory in YAML or CSV, or a Topograph model, and tells them apart by
// content. Errors start with name.
func Read(name string, input io.Reader) (*Source, error) {
	text, err := readText(name, input)
	if err != nil {
		return nil, err
	}
	s := &Source{name: name}
	switch form := detect(text); {
	case strings.TrimSpace(text) == "":
		err = fmt.Errorf("%s: the file is empty", name)
	case form == scanForm:
		s.scan, err = ibscan.Parse(name, text)
	case form == nodesForm:
		err = kube.Read(strings.NewReader(text), name, s.addNode)
	case form == unknownForm:
		err = fmt.Errorf("%s: this is not ibnetdiscover's output, \"kubectl get nodes -o json\", a YAML inventory with groups:, or a CSV one with a host column", name)
	case len(text) > inventory.MaxBytes:
		err = fmt.Errorf("%s: an inventory may have at most %d MiB", name, inventory.MaxBytes>>20)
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
	if s.scan == nil && len(s.nodes) == 0 && (s.inventory == nil || len(s.inventory.Groups) == 0) {
		return nil, fmt.Errorf("%s: it lists no hosts", s.name)
	}
	return s, nil
}

// readText returns UTF-8 with LF or CRLF line ends.
func readText(name string, input io.Reader) (string, error) {
	var all strings.Builder
	tooLarge := fmt.Errorf("%s: the file is larger than %d MiB", name, maxSourceBytes>>20)
	if file, ok := input.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			if info.Size() > maxSourceBytes {
				return "", tooLarge
			}
			all.Grow(int(info.Size()))
		}
	}
	if _, err := io.Copy(&all, io.LimitReader(input, maxSourceBytes+1)); err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	if all.Len() > maxSourceBytes {
		return "", tooLarge
	}
	text := all.String()
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") || len(text) > 1 && text[1] == 0 {
		var err error
		if text, _, err = transform.String(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder(), text); err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
	}
	if !strings.Contains(strings.TrimSpace(text), "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\u00a0", " "), nil
}

type form uint8

const (
	unknownForm form = iota
	scanForm
	nodesForm
	yamlForm
	csvForm
)

// detect goes by the first line that belongs to one form only.
func detect(text string) form {
	for line := range strings.Lines(text) {
		if ibscan.Looks(line) {
			return scanForm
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
		case len(key) <= len("switches") && strings.Contains(" groups levels blocks switches ", " "+strings.ToLower(strings.TrimSpace(key))+" "):
			return yamlForm
		}
	}
	if inventory.LooksCSV(text) {
		return csvForm
	}
	return unknownForm
}

func (s *Source) addNode(object kube.Object) error {
	if object.Kind != "" && object.Kind != "Node" {
		return nil
	}
	if err := hostlist.CheckName(object.Metadata.Name); err != nil {
		return object.Errorf("%w", err)
	}
	place := origin{source: object.Place}
	if object.Place == "" {
		place.source = s.name
	}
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
	text, err := readText(name, input)
	if err != nil {
		return NameMap{}, err
	}
	names, err := ibscan.ParseNameMap(name, text)
	return NameMap{names}, err
}
