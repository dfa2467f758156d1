package inventory

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file reads the syntax of Slurm's topology.conf and topology.yaml.

var (
	confStart = regexp.MustCompile(`(?i)^\s*(SwitchName|BlockName|BlockSizes|BlockLevels|RingName)\s*=`)
	confField = regexp.MustCompile(`^\s*(\w+)\s*=\s*(?:"([^"]*)"|(\S*))`)
)

// LooksSlurmConf reports whether only a topology.conf has such a line.
func LooksSlurmConf(line string) bool { return confStart.MatchString(line) }

// ParseSlurmConf reads a topology.conf for the tree or the block plugin.
func ParseSlurmConf(name, text string) (*Inventory, error) {
	inv := &Inventory{Name: name}
	tree, blocks := &SlurmTopology{Plugin: "tree"}, &SlurmTopology{Plugin: "block"}
	var joined strings.Builder
	number, start := 0, 0
	for line := range strings.Lines(blankWrapping(text) + "\n\n") {
		if number++; joined.Len() == 0 {
			start = number
		}
		line, _, _ = strings.Cut(line, "#")
		line, continues := strings.CutSuffix(strings.TrimRight(line, " \t\r\n"), `\`)
		if joined.WriteString(line); continues || joined.Len() == 0 {
			continue
		}
		if err := inv.readConfLine(tree, blocks, joined.String(), start); err != nil {
			return nil, err
		}
		joined.Reset()
	}
	inv.Slurm = slices.DeleteFunc([]*SlurmTopology{tree, blocks}, func(t *SlurmTopology) bool { return len(t.Hosts) == 0 })
	return inv, inv.finishSlurm()
}

func (inv *Inventory) readConfLine(tree, blocks *SlurmTopology, text string, line int) (err error) {
	fields := map[string]string{}
	for text = strings.TrimSpace(text); text != ""; {
		match := confField.FindStringSubmatch(text)
		if match == nil && strings.HasPrefix(strings.ToLower(text), "include") {
			return inv.errorf(line, "Include is not followed; join the files into one")
		}
		if match == nil {
			return inv.errorf(line, "want KEY=VALUE, such as SwitchName=leaf1 Nodes=gpu[01-04], not %.40q", text)
		}
		key := strings.ToLower(match[1])
		if !slices.Contains([]string{"switchname", "switches", "nodes", "linkspeed", "blockname", "blocksizes", "blocklevels"}, key) {
			return inv.errorf(line, "%.40s is not a key of the tree or the block plugin", match[1])
		}
		if _, twice := fields[key]; twice {
			return inv.errorf(line, "%s is given twice", match[1])
		}
		fields[key], text = match[2]+match[3], strings.TrimSpace(text[len(match[0]):])
	}
	switch {
	case fields["switchname"] != "":
		return inv.addSwitch(tree, fields["switchname"], fields["switches"], fields["nodes"], line)
	case fields["blockname"] != "":
		return inv.addBlock(blocks, fields["blockname"], fields["nodes"], line)
	case fields["blocksizes"] != "":
		for size := range strings.SplitSeq(fields["blocksizes"], ",") {
			if err := inv.addSize(blocks, size, 1, line); err != nil {
				return err
			}
		}
	case fields["blocklevels"] != "" && len(blocks.Blocks) > 0:
		// Slurm 23.11 gives powers of two of the size that all blocks have.
		for span := range strings.SplitSeq(fields["blocklevels"], ",") {
			first, last, _ := strings.Cut(span, "-")
			low, err := strconv.ParseUint(first, 10, 4)
			high, _ := strconv.ParseUint(last, 10, 4) // a lone level has no last
			if err != nil {
				return inv.errorf(line, "block level %.40q is not from 0 to 15", span)
			}
			for level := low; level <= max(low, high) && err == nil; level++ {
				err = inv.addSize(blocks, strconv.Itoa(len(blocks.Blocks[0].Hosts)), 1<<level, line)
			}
			if err != nil {
				return err
			}
		}
	case len(fields) > 0 && fields["blocklevels"] == "":
		return inv.errorf(line, "the line has no SwitchName or BlockName")
	}
	return nil
}

func (inv *Inventory) addSize(t *SlurmTopology, text string, factor, line int) error {
	size, err := strconv.Atoi(text)
	if err != nil || size < 1 || len(t.Sizes) > MaxLevels {
		return inv.errorf(line, "want up to %d block sizes, each a number of hosts, not %.40q", MaxLevels, text)
	}
	t.Sizes = append(t.Sizes, size*factor)
	return nil
}

// readSlurm reads topology.yaml. The cluster's default comes first.
func (r *yamlReader) readSlurm(root *yaml.Node) {
	hasDefault := false
	r.items(root, func(item *yaml.Node) {
		t, isDefault := &SlurmTopology{}, false
		r.fields(item, func(key, value *yaml.Node) {
			switch key.Value {
			case "topology":
				t.Name = r.text(value)
			case "cluster_default":
				isDefault = slices.Contains([]string{"true", "yes"}, strings.ToLower(r.text(value)))
			case "tree", "block":
				t.Plugin = key.Value
				r.readSlurmBody(t, value)
			case "flat", "ring", "torus3d":
				t.Plugin = key.Value
			default:
				r.unknown(key, "topology", "cluster_default", "tree", "block", "flat")
			}
		})
		if t.Name == "" || t.Plugin == "" {
			r.failf(item, "want topology: NAME, and one of tree, block and flat")
		}
		at := len(r.Slurm)
		if isDefault && !hasDefault {
			at, hasDefault = 0, true
		}
		r.Slurm = slices.Insert(r.Slurm, at, t)
	})
	if r.err == nil {
		r.err = r.finishSlurm()
	}
}

func (r *yamlReader) readSlurmBody(t *SlurmTopology, body *yaml.Node) {
	// each calls add with the values of every entry of a list.
	each := func(list *yaml.Node, keys []string, add func(values map[string]string, line int) error) {
		r.items(list, func(item *yaml.Node) {
			values := map[string]string{}
			r.fields(item, func(key, value *yaml.Node) {
				if values[key.Value] = r.text(value); !slices.Contains(keys, key.Value) {
					r.unknown(key, keys...)
				}
			})
			if r.err == nil {
				r.err = add(values, item.Line)
			}
		})
	}
	r.fields(body, func(key, value *yaml.Node) {
		switch t.Plugin + " " + key.Value {
		case "tree switches":
			each(value, []string{"switch", "children", "nodes"}, func(v map[string]string, line int) error {
				return r.addSwitch(t, v["switch"], v["children"], v["nodes"], line)
			})
		case "block blocks":
			each(value, []string{"block", "nodes"}, func(v map[string]string, line int) error { return r.addBlock(t, v["block"], v["nodes"], line) })
		case "block block_sizes":
			r.items(value, func(item *yaml.Node) {
				if size := r.text(item); r.err == nil {
					r.err = r.addSize(t, size, 1, item.Line)
				}
			})
		default:
			r.unknown(key, "switches", "blocks", "block_sizes")
		}
	})
}
