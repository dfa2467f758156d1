package topology

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/topology/internal/ident"
	"github.com/reachwire/reachwire/internal/words"
)

// A Node is a host as Kubernetes knows it.
type Node struct {
	// Name is the host's, in lower case.
	Name string `json:"name"`
	// Labels are the tiers, closest first, then the levels, innermost first.
	Labels []Label `json:"labels"`
}

// A Label is one fact about a node's place.
type Label struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// Element is the fact's name in Node Feature Discovery.
	Element string `json:"element"`
}

// Labels returns each host's labels, and findings for those that cannot be nodes.
func (t *Topology) Labels(keys Keys) ([]Node, []fabric.Finding, error) {
	nodes, findings, err := t.resolve(keys)
	for i := range nodes {
		nodes[i].Labels = slices.DeleteFunc(nodes[i].Labels, func(l Label) bool { return l.Key == t.options.DomainSource })
	}
	return nodes, findings, err
}

// resolve is the one place where keys and values are decided, for labels and NFD alike.
func (t *Topology) resolve(keys Keys) ([]Node, []fabric.Finding, error) {
	hosts, err := t.checked()
	if err != nil {
		return nil, nil, err
	}
	if keys, err = t.checkOutputKeys(keys); err != nil {
		return nil, nil, err
	}
	values := newLevelValues(t.Levels, hosts)
	var nodes []Node
	var misnamed []string
	spelt := make(map[string]string, len(hosts))
	labelled := false
	for i := range hosts {
		h := &hosts[i]
		node := Node{Name: strings.ToLower(h.Name), Labels: t.labelsOf(h, keys, values)}
		if other := spelt[node.Name]; other != "" {
			return nil, nil, h.errorf("hosts %s and %s would be one Kubernetes node", other, h.Name)
		}
		if spelt[node.Name] = h.Name; !isDNSSubdomain(node.Name) {
			misnamed = append(misnamed, h.Name)
			continue
		}
		nodes, labelled = append(nodes, node), labelled || len(node.Labels) > 0
	}
	if !labelled {
		return nil, nil, fmt.Errorf("none of the %s would get a label; check the keys, and that the hosts' names suit Kubernetes", words.Count(len(hosts), "host"))
	}
	return nodes, aboutHosts(fabric.HostLeftOut, fabric.Warning, misnamed, "A Kubernetes node cannot have such a name."), nil
}

func (t *Topology) checkOutputKeys(keys Keys) (Keys, error) {
	keys, err := keys.checked()
	if err != nil {
		return keys, err
	}
	for _, level := range keys.Levels {
		if level.Level != Domain && level.Level != SubDomain && !slices.Contains(t.Levels, level.Level) {
			return keys, fmt.Errorf("label key %s is for level %s, but the levels are [%s]", level.Key, level.Level, strings.Join(t.Levels, ", "))
		}
	}
	// A given key must not be one that the other hierarchy takes by default.
	effective := Keys{Tiers: keys.Tiers}
	for _, level := range t.Levels {
		if key := keys.level(level); key != "" {
			if len(keys.Tiers) == 0 && isNumbered(key, tierKeyPrefix) {
				return keys, fmt.Errorf("label key %s is given twice: it is also the default key of a tier", key)
			}
			effective.Levels = append(effective.Levels, LevelKey{level, key})
		}
	}
	_, err = effective.checked()
	return keys, err
}

func (t *Topology) labelsOf(h *Host, keys Keys, values levelValues) []Label {
	labels := make([]Label, 0, len(h.Fabric)+len(h.Accelerator))
	for tier, id := range h.Fabric {
		if label := keys.tierLabel(tier, ident.Safe(id)); label.Key != "" {
			labels = append(labels, label)
		}
	}
	for i, level := range t.Levels {
		if label := keys.levelLabel(level, values[i][scopedID(h, t.Levels[i:])]); label.Key != "" && h.Accelerator[level] != "" {
			labels = append(labels, label)
		}
	}
	return labels
}

// scopedID joins a host's IDs at some levels, innermost first.
func scopedID(h *Host, levels []string) string {
	var id strings.Builder
	for _, level := range levels {
		id.WriteString(strconv.Quote(h.Accelerator[level]))
	}
	return id.String()
}

// levelValues holds, for each level, the label value of each scoped ID.
type levelValues []map[string]string

// newLevelValues keeps an ID that names one group. Where two groups have it, as
// rack01 in two domains, the outer IDs go in front: a selector sees one label only.
func newLevelValues(levels []string, hosts []Host) levelValues {
	values := make(levelValues, len(levels))
	for i, level := range levels {
		values[i] = map[string]string{}
		var members []*Host
		uses := map[string]int{}
		for j := range hosts {
			h := &hosts[j]
			scoped := scopedID(h, levels[i:])
			if _, seen := values[i][scoped]; !seen && h.Accelerator[level] != "" {
				values[i][scoped], members = ident.Safe(h.Accelerator[level]), append(members, h)
				uses[h.Accelerator[level]]++
			}
		}
		taken := ident.Set{}
		for id, n := range uses {
			taken[ident.Safe(id)] = n == 1
		}
		for _, h := range members {
			if uses[h.Accelerator[level]] > 1 {
				var parts []string
				for _, outer := range slices.Backward(levels[i:]) {
					if id := h.Accelerator[outer]; id != "" {
						parts = append(parts, id)
					}
				}
				values[i][scopedID(h, levels[i:])] = taken.Take(strings.Join(parts, "."))
			}
		}
	}
	return values
}
