package health

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/ptr"
)

const (
	// MaxManifestSize is the size in bytes of the largest manifest.
	MaxManifestSize = 1 << 20
	// maxManifestValues bounds what aliases can multiply a manifest to.
	maxManifestValues = 100_000
)

// ParseManifest reads a manifest. Its errors name the line, and an unknown key is one.
func ParseManifest(data []byte) (*Manifest, error) {
	if len(data) > MaxManifestSize {
		return nil, fmt.Errorf("larger than %d MiB", MaxManifestSize>>20)
	}
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, errors.New("line 1: the manifest is empty; reachwire health --init writes one")
	} else if err != nil {
		return nil, syntaxError(err)
	}
	for {
		var next yaml.Node
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(err)
		} else if next.Content[0].Tag != "!!null" {
			return nil, fmt.Errorf("line %d: a manifest is one YAML document", next.Line)
		}
	}
	var p parser
	m := p.manifest(root.Content[0])
	if p.err != nil {
		return nil, p.err
	}
	return m, nil
}

func syntaxError(err error) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if !strings.HasPrefix(text, "line ") {
		text = "not YAML from line 1 on: " + text
	}
	return errors.New(text)
}

// A parser walks YAML nodes, and keeps the first error.
type parser struct {
	err    error
	values int
}

type fields map[string]func(*yaml.Node)

func (p *parser) manifest(root *yaml.Node) *Manifest {
	m := &Manifest{Version: manifestFormat}
	p.object(root, fields{
		"version": func(n *yaml.Node) {
			if version := p.integer(n, 1, math.MaxInt32); version != manifestFormat {
				p.fail(n, "version %d needs a newer reachwire; this one reads version %d", version, manifestFormat)
			}
		},
		"skip": func(n *yaml.Node) {
			m.Skip = listOf(p, n, func(n *yaml.Node) Check { return parsed(p, n, ParseCheck) })
		},
		"devices": func(n *yaml.Node) { m.Devices = listOf(p, n, p.group) },
		"counters": func(n *yaml.Node) {
			m.Counters = map[string]Limit{}
			p.pairs(n, func(key, value *yaml.Node) { m.Counters[key.Value] = p.limit(value) })
		},
		"qps": func(n *yaml.Node) {
			p.object(n, fields{"max_in_error": func(n *yaml.Node) { m.QueuePairs.MaxInError = ptr.To(p.integer(n, 0, math.MaxInt32)) }})
		},
		"sm": func(n *yaml.Node) { m.SM = p.subnet(n) },
	})
	return m
}

func (p *parser) group(node *yaml.Node) (g Group) {
	p.object(node, fields{
		"match":      func(n *yaml.Node) { g.Match = listOf(p, n, p.pattern) },
		"count":      func(n *yaml.Node) { g.Count = p.integer(n, 1, 4096) },
		"rate_gbps":  func(n *yaml.Node) { g.Rate = p.positive(n) },
		"firmware":   func(n *yaml.Node) { g.Firmware = listOf(p, n, p.pattern) },
		"congestion": func(n *yaml.Node) { g.Congestion = p.qos(n) },
		"link_layer": func(n *yaml.Node) {
			g.LinkLayer = ptr.To(oneOf(p, n, ibaddr.InfiniBand, ibaddr.Ethernet, ibaddr.Unspecified))
		},
		"roce_version": func(n *yaml.Node) { g.RoCEVersion = ptr.To(oneOf(p, n, ibaddr.RoCEv1, ibaddr.RoCEv2)) },
		"pcie": func(n *yaml.Node) {
			p.object(n, fields{
				"speed_gts": func(n *yaml.Node) { g.PCIe.Speed = p.positive(n) },
				"width":     func(n *yaml.Node) { g.PCIe.Width = p.integer(n, 1, 32) },
			})
		},
	})
	return g
}

func (p *parser) qos(node *yaml.Node) (q QoS) {
	upTo := func(n *yaml.Node, most int) []int {
		return listOf(p, n, func(n *yaml.Node) int { return p.integer(n, 0, most) })
	}
	p.object(node, fields{
		"ecn_priorities":        func(n *yaml.Node) { q.ECN = ptr.To(upTo(n, 7)) },
		"pfc_priorities":        func(n *yaml.Node) { q.PFC = ptr.To(upTo(n, 7)) },
		"trust":                 func(n *yaml.Node) { q.Trust = ptr.To(oneOf(p, n, "dscp", "pcp")) },
		"cnp_dscp":              func(n *yaml.Node) { q.CNPDSCP = ptr.To(p.integer(n, 0, 63)) },
		"service_levels":        func(n *yaml.Node) { q.ServiceLevels = upTo(n, 15) },
		"ib_congestion_control": func(n *yaml.Node) { q.CongestionControl = ptr.To(p.boolean(n)) },
		"adaptive_routing":      func(n *yaml.Node) { q.AdaptiveRouting = ptr.To(p.boolean(n)) },
		"dcqcn": func(n *yaml.Node) {
			q.DCQCN = map[string]uint64{}
			p.pairs(n, func(key, value *yaml.Node) { q.DCQCN[key.Value] = p.count(value) })
		},
	})
	return q
}

func (p *parser) limit(node *yaml.Node) (l Limit) {
	p.object(node, fields{
		"per_hour": func(n *yaml.Node) { l.PerHour = ptr.To(p.count(n)) },
		"lifetime": func(n *yaml.Node) { l.Lifetime = ptr.To(p.count(n)) },
		"tolerate": func(n *yaml.Node) { l.Tolerate = p.count(n) },
		"ignore":   func(n *yaml.Node) { l.Ignore = p.boolean(n) },
	})
	return l
}

func (p *parser) subnet(node *yaml.Node) (s Subnet) {
	p.object(node, fields{
		"standbys":     func(n *yaml.Node) { s.Standbys = p.integer(n, 0, 1000) },
		"managers":     func(n *yaml.Node) { s.Managers = listOf(p, n, p.manager) },
		"flap_changes": func(n *yaml.Node) { s.FlapChanges = p.integer(n, 1, maxSMChanges) },
		"flap_window": func(n *yaml.Node) {
			if s.FlapWindow, _ = time.ParseDuration(p.text(n)); s.FlapWindow <= 0 {
				p.fail(n, "want a duration such as 10m, not %.40q", n.Value)
			}
		},
	})
	return s
}

func (p *parser) manager(node *yaml.Node) (m Manager) {
	p.object(node, fields{
		"guid":     func(n *yaml.Node) { m.GUID = parsed(p, n, ibaddr.ParseGUID) },
		"priority": func(n *yaml.Node) { m.Priority = ptr.To(p.integer(n, 0, 15)) },
	})
	if m.GUID == 0 {
		p.fail(node, "a subnet manager needs a guid")
	}
	return m
}

func (p *parser) fail(node *yaml.Node, format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("line %d: %s", node.Line, fmt.Sprintf(format, args...))
	}
}

// visit returns the node that an alias stands for, or nil once the walk has failed.
func (p *parser) visit(node *yaml.Node) *yaml.Node {
	if p.values++; p.values > maxManifestValues {
		p.fail(node, "more than %d values, with aliases expanded", maxManifestValues)
	}
	if p.err != nil {
		return nil
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (p *parser) pairs(node *yaml.Node, each func(key, value *yaml.Node)) {
	if node.Kind != yaml.MappingNode {
		p.fail(node, "want lines of the form key: value")
		return
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := p.visit(pair[0]), p.visit(pair[1])
		switch {
		case value == nil:
			return
		case seen[p.text(key)]:
			p.fail(key, "%.40q is given twice", key.Value)
		case key.Tag == "!!merge":
			p.fail(key, "merge keys (<<) are not supported; an alias can stand for a whole value")
		case value.Tag == "!!null":
			p.fail(key, "%.40q has no value", key.Value)
		default:
			seen[key.Value] = true
			each(key, value)
		}
	}
}

func (p *parser) object(node *yaml.Node, known fields) {
	p.pairs(node, func(key, value *yaml.Node) {
		if read := known[key.Value]; read != nil {
			read(value)
		} else {
			p.fail(key, "unknown key %.40q; here the keys are %s", key.Value, join(slices.Sorted(maps.Keys(known))))
		}
	})
}

// listOf reads a list, or one member without brackets.
func listOf[T any](p *parser, node *yaml.Node, read func(*yaml.Node) T) []T {
	if node.Kind != yaml.SequenceNode {
		return []T{read(node)}
	}
	members := []T{}
	for _, member := range node.Content {
		if member = p.visit(member); member == nil {
			break
		}
		members = append(members, read(member))
	}
	return members
}

func (p *parser) text(node *yaml.Node) string {
	if node.Kind != yaml.ScalarNode {
		p.fail(node, "want a single value")
	}
	return strings.TrimSpace(node.Value)
}

func parsed[T any](p *parser, node *yaml.Node, parse func(string) (T, error)) T {
	value, err := parse(p.text(node))
	if err != nil {
		p.fail(node, "%v", err)
	}
	return value
}

func oneOf[T any](p *parser, node *yaml.Node, choices ...T) T {
	text := p.text(node)
	i := slices.IndexFunc(choices, func(choice T) bool { return strings.EqualFold(fmt.Sprint(choice), text) })
	if i < 0 {
		p.fail(node, "want one of %s, not %.40q", join(choices), text)
	}
	return choices[max(i, 0)]
}

func (p *parser) boolean(node *yaml.Node) bool {
	word := oneOf(p, node, "true", "false", "yes", "no", "on", "off")
	return word == "true" || word == "yes" || word == "on"
}

func (p *parser) pattern(node *yaml.Node) string {
	text := p.text(node)
	if _, err := path.Match(text, ""); err != nil || text == "" {
		p.fail(node, "%.40q is not a name or a shell pattern", text)
	}
	return text
}

func (p *parser) count(node *yaml.Node) uint64 {
	value, err := strconv.ParseUint(p.text(node), 10, 64)
	if err != nil {
		p.fail(node, "want a whole number from 0, not %.40q", node.Value)
	}
	return value
}

func (p *parser) integer(node *yaml.Node, least, most int) int {
	value, err := strconv.Atoi(p.text(node))
	if err != nil || value < least || value > most {
		p.fail(node, "want a whole number from %d to %d, not %.40q", least, most, node.Value)
	}
	return value
}

func (p *parser) positive(node *yaml.Node) float64 {
	value, err := strconv.ParseFloat(p.text(node), 64)
	if err != nil || !(value > 0) || math.IsInf(value, 0) {
		p.fail(node, "want a number above 0, without a unit, not %.40q", node.Value)
	}
	return value
}
