package inventory

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file reads the simulation models of NVIDIA Topograph: "switches" names
// each switch's children, and "blocks" hangs hosts on them.

// levelAnnotation is followed by a level's name. Labels play no part.
const levelAnnotation = "accelerator.topology.test/"

type modelSwitch struct {
	parent string
	// key is where the switch is declared, or named as a child.
	key *yaml.Node
	// levels are annotations, which the hosts below inherit.
	levels map[string]string
}

type modelSwitches map[string]*modelSwitch

func (all modelSwitches) get(key *yaml.Node, name string) *modelSwitch {
	if all[name] == nil {
		all[name] = &modelSwitch{key: key}
	}
	return all[name]
}

func (r *yamlReader) readModel(switches, blocks *yaml.Node) {
	r.Levels, r.Ordered = []string{SubDomain, Domain}, true
	all := modelSwitches{}
	r.fields(switches, func(key, value *yaml.Node) { r.readSwitch(all, key, value) })
	for _, name := range slices.Sorted(maps.Keys(all)) {
		r.climb(all, name, func(string, *modelSwitch) {})
	}
	r.items(blocks, func(item *yaml.Node) { r.readBlock(all, item) })
}

func (r *yamlReader) readSwitch(all modelSwitches, name, body *yaml.Node) {
	own := all.get(name, name.Value)
	r.fields(body, func(key, value *yaml.Node) {
		switch fold(key.Value) {
		case "switches":
			r.items(value, func(item *yaml.Node) {
				child := all.get(item, r.text(item))
				if child.parent != "" && child.parent != name.Value {
					r.failf(item, "switch %.70q has two parents, %.70q and %.70q", item.Value, child.parent, name.Value)
				}
				child.parent, child.key = name.Value, item
			})
		case "annotations":
			own.levels = r.readAnnotations(value)
		case "name", "labels":
		default:
			r.unknown(key, "switches", "labels", "annotations")
		}
	})
}

func (r *yamlReader) readAnnotations(n *yaml.Node) map[string]string {
	var g Group
	r.fields(n, func(key, value *yaml.Node) {
		if level, ok := strings.CutPrefix(key.Value, levelAnnotation); ok && slices.Contains(r.Levels, level) {
			r.check(value, g.setLevel(level, r.text(value)))
		}
	})
	return g.Accelerator
}

// climb calls each for a switch and for those above it.
func (r *yamlReader) climb(all modelSwitches, name string, each func(string, *modelSwitch)) {
	for up, depth := name, 0; up != "" && r.err == nil; up, depth = all[up].parent, depth+1 {
		switch {
		case depth > 0 && up == name:
			r.failf(all[up].key, "the switches form a cycle: %.70q is above itself", name)
		case depth > MaxTiers:
			r.failf(all[up].key, "the switches above %.70q form a cycle, or more than %d tiers", name, MaxTiers)
		}
		each(up, all[up])
	}
}

func (r *yamlReader) readBlock(all modelSwitches, n *yaml.Node) {
	g := Group{Line: n.Line}
	var leaf string
	r.fields(n, func(key, value *yaml.Node) {
		switch fold(key.Value) {
		case "switch":
			if leaf = r.text(value); leaf != "" && all[leaf] == nil {
				r.failf(value, "switch %.70q is not under switches:", leaf)
			}
		case "nodes":
			r.hostNames(&g, value)
		case "annotations":
			g.Accelerator = r.readAnnotations(value)
		case "labels":
		default:
			r.unknown(key, "switch", "nodes", "labels", "annotations")
		}
	})
	r.climb(all, leaf, func(name string, s *modelSwitch) {
		r.check(n, g.addTier(name))
		for level, id := range s.levels {
			if g.Accelerator[level] == "" {
				r.check(n, g.setLevel(level, id))
			}
		}
	})
	if len(g.Hosts) == 0 {
		r.failf(n, "the block has no nodes")
	}
	r.Groups = append(r.Groups, g)
}
