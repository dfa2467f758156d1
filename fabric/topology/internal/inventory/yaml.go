package inventory

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxAliasGrowth is how many values aliases may stand for, for each byte of the file.
	MaxAliasGrowth = 8
	// MaxMerges is how many mappings "<<" may join into one.
	MaxMerges = 64
	// MaxEntries bounds memory: the YAML library holds a whole document, at up to 400 bytes for an entry.
	MaxEntries = 1_250_000
)

// A yamlReader walks a document. After an error its steps do nothing.
type yamlReader struct {
	*Inventory
	err error
	// budget is the number of values that may still be visited.
	budget int
}

// ParseYAML reads our inventory, our JSON report, a model of Topograph's, or Slurm's topology.yaml.
func ParseYAML(name, text string) (*Inventory, error) {
	if countEntries(text) > MaxEntries {
		return nil, fmt.Errorf("%s: an inventory in YAML or JSON may have at most %d entries; put hosts of one place in one group, or use CSV", name, MaxEntries)
	}
	r := &yamlReader{Inventory: &Inventory{Name: name}, budget: MaxAliasGrowth * len(text)}
	root, err := r.decode(text)
	if err != nil {
		return nil, err
	}
	if root != nil && root.Kind == yaml.SequenceNode {
		r.readSlurm(root)
		return r.Inventory, r.err
	}
	sections := map[string]*yaml.Node{}
	r.fields(root, func(key, value *yaml.Node) { sections[fold(key.Value)] = value })
	allow := func(known ...string) {
		r.fields(root, func(key, _ *yaml.Node) {
			if !slices.Contains(known, fold(key.Value)) {
				r.unknown(key, known...)
			}
		})
	}
	switch {
	case sections["findings"] != nil && sections["hosts"] != nil:
		r.readGroups(sections["levels"], sections["hosts"], "name")
	case sections["groups"] == nil && (sections["blocks"] != nil || sections["switches"] != nil):
		allow("switches", "blocks")
		r.readModel(sections["switches"], sections["blocks"])
	default:
		allow("levels", "groups")
		r.readGroups(sections["levels"], sections["groups"], "hosts")
	}
	if r.err != nil {
		return nil, r.err
	}
	return r.Inventory, nil
}

// countEntries counts the marks that can start a key, an item or a comment.
func countEntries(text string) (entries int) {
	for i := range len(text) {
		if strings.IndexByte(",:?[{#", text[i]) >= 0 || text[i] == '-' && (i+1 == len(text) || text[i+1] <= ' ' || text[i+1] > '~') {
			entries++
		}
	}
	return entries
}

var yamlErrorLine = regexp.MustCompile(`^yaml: line (\d+): (.*)`)

// blankWrapping empties the lines of a prompt or a Markdown fence, and keeps the numbering.
func blankWrapping(text string) string {
	if !strings.HasPrefix(text, "$ ") && !strings.Contains(text, "```") {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if strings.HasPrefix(line, "$ ") || strings.HasPrefix(line, "```") || strings.TrimSpace(line) == "$" {
			lines[i] = ""
		}
	}
	return strings.Join(lines, "\n")
}

func (r *yamlReader) decode(text string) (root *yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(blankWrapping(text)))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			if match := yamlErrorLine.FindStringSubmatch(err.Error()); match != nil {
				line, _ := strconv.Atoi(match[1])
				return nil, r.errorf(line, "not valid YAML: %s; the usual causes are tabs, and an unquoted hostlist inside [ ] or { }", match[2])
			}
			return nil, fmt.Errorf("%s: %w", r.Name, err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, r.errorf(document.Line, "a second YAML document starts here; give each as a file of its own")
		default:
			root = document.Content[0]
		}
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func (r *yamlReader) check(n *yaml.Node, err error) {
	if r.err == nil && err != nil {
		r.err = r.errorf(n.Line, "%w", err)
	}
}

func (r *yamlReader) failf(n *yaml.Node, format string, args ...any) {
	r.check(n, fmt.Errorf(format, args...))
}

func (r *yamlReader) unknown(key *yaml.Node, known ...string) {
	r.failf(key, "unknown field %.70q; the fields here are %s", key.Value, strings.Join(known, ", "))
}

// visit follows an alias. It returns nil for no value, and after an error.
func (r *yamlReader) visit(n *yaml.Node) *yaml.Node {
	if n == nil {
		return nil
	}
	if r.budget--; r.budget < 0 {
		r.failf(n, "aliases make the file more than %d times as large", MaxAliasGrowth)
	}
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if r.err != nil || isNull(n) {
		return nil
	}
	return n
}

func (r *yamlReader) text(n *yaml.Node) string {
	if n = r.visit(n); n == nil {
		return ""
	}
	if n.Kind != yaml.ScalarNode {
		r.failf(n, "want a single value here, not a list or a mapping")
	}
	return n.Value
}

// items calls each for every item of a list, or once for any other value.
func (r *yamlReader) items(n *yaml.Node, each func(*yaml.Node)) {
	if n = r.visit(n); n == nil {
		return
	}
	if n.Kind != yaml.SequenceNode {
		each(n)
		return
	}
	for i := 0; i < len(n.Content) && r.err == nil; i++ {
		each(n.Content[i])
	}
}

// fields calls each for every entry of a mapping, then for those that "<<" adds.
func (r *yamlReader) fields(n *yaml.Node, each func(key, value *yaml.Node)) {
	seen := map[string]*yaml.Node{}
	mappings := []*yaml.Node{r.visit(n)}
	for next := 0; next < len(mappings); next++ {
		mapping := mappings[next]
		if mapping == nil {
			continue
		}
		if mapping.Kind != yaml.MappingNode {
			r.failf(mapping, "want a mapping here, with lines such as key: value")
		}
		for i := 0; i+1 < len(mapping.Content) && r.err == nil; i += 2 {
			key, value := mapping.Content[i], mapping.Content[i+1]
			switch name := r.text(key); {
			case key.Tag == "!!merge":
				r.items(value, func(merged *yaml.Node) {
					if merged = r.visit(merged); !slices.Contains(mappings, merged) {
						mappings = append(mappings, merged)
					}
					if len(mappings) > MaxMerges {
						r.failf(key, "more than %d mappings are merged", MaxMerges)
					}
				})
			case key.Kind != yaml.ScalarNode:
				r.failf(key, "want a plain name as the key")
			case seen[name] == nil:
				seen[name] = mapping
				each(key, value)
			case seen[name] == mapping:
				r.failf(key, "%.70q is given twice", name)
			}
		}
	}
}

// hostNames reads a hostlist, or a list of them.
func (r *yamlReader) hostNames(g *Group, n *yaml.Node) {
	r.items(n, func(item *yaml.Node) {
		list := r.text(item)
		// YAML reads an unquoted [1101-1118] as a list of one odd name.
		if low, high, isRange := strings.Cut(list, "-"); isRange && item != n && item.Style == 0 && isNumber(low) && isNumber(high) {
			r.failf(item, "%s would be one host; if it is a range, quote it: \"[%[1]s]\"", list)
		}
		if r.err == nil {
			r.err = r.addHosts(g, list, item.Line)
		}
	})
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func (r *yamlReader) readGroups(levels, groups *yaml.Node, hostsField string) {
	r.items(levels, func(item *yaml.Node) {
		if name := r.text(item); r.err == nil {
			_, r.err = r.addLevel(name, item.Line)
		}
	})
	if sub, domain := slices.Index(r.Levels, SubDomain), slices.Index(r.Levels, Domain); domain >= 0 && sub > domain {
		r.failf(levels, "levels go innermost first, so sub-domain comes before domain")
	}
	if len(r.Levels) == 0 {
		r.Levels = []string{SubDomain, Domain}
	}
	r.Ordered = true
	r.items(groups, func(item *yaml.Node) { r.readGroup(item, hostsField) })
}

func (r *yamlReader) byLevel(n *yaml.Node, set func(level, text string) error) {
	r.fields(n, func(key, value *yaml.Node) {
		level, err := LevelName(key.Value)
		r.check(key, err)
		if !slices.Contains(r.Levels, level) {
			r.failf(key, "level %s is not among the levels (%s); list them all under levels:, innermost first", level, strings.Join(r.Levels, ", "))
		}
		r.check(value, set(level, r.text(value)))
	})
}

func (r *yamlReader) readGroup(n *yaml.Node, hostsField string) {
	g := Group{Line: n.Line}
	var slot, slots *yaml.Node
	r.fields(n, func(key, value *yaml.Node) {
		switch fold(key.Value) {
		case hostsField:
			r.hostNames(&g, value)
		case "fabric":
			r.items(value, func(item *yaml.Node) { r.check(item, g.addTier(r.text(item))) })
		case "accelerator":
			r.byLevel(value, g.setLevel)
		case "slot":
			slot = value
		case "slots":
			slots = value
		default:
			r.unknown(key, hostsField, "fabric", "accelerator", "slot", "slots")
		}
	})
	r.check(slot, g.setSlot(r.Levels, "", r.text(slot)))
	r.byLevel(slots, func(level, text string) error { return g.setSlot(r.Levels, level, text) })
	if len(g.Hosts) == 0 {
		r.failf(n, "the group has no hosts")
	}
	r.Groups = append(r.Groups, g)
}
