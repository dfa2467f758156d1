package topology

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric/topology/internal/inventory"
)

// providerTiers are the fabric labels that clouds set, closest first.
var providerTiers = [][]string{
	{"topology.k8s.aws/network-node-layer-4", "topology.k8s.aws/network-node-layer-3", "topology.k8s.aws/network-node-layer-2", "topology.k8s.aws/network-node-layer-1"},
	{"cloud.google.com/gce-topology-subblock", "cloud.google.com/gce-topology-block"},
	{"oci.oraclecloud.com/rdma.local_block_id", "oci.oraclecloud.com/rdma.network_block_id", "oci.oraclecloud.com/rdma.hpc_island_id"},
}

// okeNoValue is what OKE writes where the instance's metadata has no place.
const okeNoValue = "no-imds-data"

// addNodes adds the hosts of all node lists, and returns them as an inventory.
func (b *builder) addNodes(sources []*Source) (*inventory.Inventory, error) {
	list := &inventory.Inventory{}
	var nodes []labelledNode
	for _, s := range sources {
		nodes = append(nodes, s.nodes...)
	}
	if err := b.checkLabelOptions(nodes); err != nil || len(nodes) == 0 {
		return list, err
	}
	keys, ordered := b.keysToRead(nodes)
	list.Ordered = ordered
	for _, level := range keys.Levels {
		list.Levels = append(list.Levels, level.Level)
	}
	spelling := b.spellings()
	for _, node := range nodes {
		g := inventory.Group{Hosts: []string{spelling(node.name)}, Accelerator: map[string]string{}}
		for _, key := range keys.Tiers {
			if id := node.labels[key]; id != "" {
				g.Fabric = append(g.Fabric, id)
			}
		}
		for _, level := range keys.Levels {
			if id := node.labels[level.Key]; id != "" {
				g.Accelerator[level.Level] = id
			}
		}
		list.Groups = append(list.Groups, g)
	}
	scopeSwitches(list.Groups)
	for i, g := range list.Groups {
		if err := b.addGroup(list, g, nodes[i].origin); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// spellings returns the name under which other sources know a node: the kubelet lower-cases it.
func (b *builder) spellings() func(node string) string {
	capitalised := map[string]string{}
	for _, h := range b.Hosts {
		if lower := strings.ToLower(h.Name); lower != h.Name {
			capitalised[lower] = h.Name
		}
	}
	return func(node string) string {
		if _, known := b.index[node]; known || capitalised[node] == "" {
			return node
		}
		return capitalised[node]
	}
}

func anyHas(nodes []labelledNode, keys ...string) bool {
	return slices.ContainsFunc(nodes, func(n labelledNode) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return n.labels[key] != "" })
	})
}

func (b *builder) checkLabelOptions(nodes []labelledNode) (err error) {
	if b.options.Labels, err = b.options.Labels.checked(); err != nil {
		return err
	}
	keys := b.options.Labels.all()
	if b.options.DomainSource != "" {
		if err := checkKey(b.options.DomainSource); err != nil {
			return err
		}
	}
	if len(nodes) == 0 && (len(keys) > 0 || b.options.DomainSource != "") {
		return errors.New("labels are to be read, but no source lists nodes; add \"cluster\", or a file from kubectl get nodes -o json")
	}
	for _, key := range keys {
		if !anyHas(nodes, key) {
			return fmt.Errorf("no node has the label %s; kubectl get nodes --show-labels lists those that there are", key)
		}
	}
	return nil
}

// keysToRead completes the given keys with well-known ones. It also tells
// whether the order of the levels is known.
func (b *builder) keysToRead(nodes []labelledNode) (keys Keys, ordered bool) {
	keys = b.options.Labels
	own := map[string]bool{}
	for _, node := range nodes {
		for key := range node.labels {
			if isDefaultKey(key) && !b.options.IgnoreOwnLabels {
				own[key] = true
			}
		}
	}
	if len(keys.Tiers) == 0 && !slices.ContainsFunc(b.Hosts, func(h Host) bool { return len(h.Fabric) > 0 }) {
		if i := slices.IndexFunc(providerTiers, func(tiers []string) bool { return anyHas(nodes, tiers...) }); i >= 0 {
			keys.Tiers = providerTiers[i]
		}
		for tier, found := 0, len(keys.Tiers) > 0; !found && own[defaultTierKey(tier)]; tier++ {
			keys.Tiers = append(keys.Tiers, defaultTierKey(tier))
		}
	}
	if len(keys.Levels) > 0 || slices.ContainsFunc(b.Hosts, func(h Host) bool { return len(h.Accelerator) > 0 }) {
		return keys, true
	}
	for _, key := range slices.Sorted(maps.Keys(own)) {
		if level, isLevel := strings.CutPrefix(key, levelKeyPrefix); isLevel && len(keys.Levels) < inventory.MaxLevels {
			keys.Levels = append(keys.Levels, LevelKey{level, key})
		}
	}
	if len(keys.Levels) == 0 && anyHas(nodes, cliqueKey) {
		keys.Levels = []LevelKey{{Domain, cliqueKey}}
	}
	return keys, false
}

// suggestKeys lists some labels that put the nodes in groups, as switches and domains do.
func suggestKeys(sources []*Source) string {
	const most = 12
	values, nodes := map[string]map[string]bool{}, 0
	for _, s := range sources {
		for _, node := range s.nodes {
			nodes++
			for key, value := range node.labels {
				if values[key] == nil {
					values[key] = map[string]bool{}
				}
				values[key][value] = true
			}
		}
	}
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(values)), func(key string) bool { return len(values[key]) < 2 || len(values[key]) == nodes })
	if len(keys) == 0 {
		return ""
	}
	slices.SortStableFunc(keys, func(a, b string) int { return len(values[b]) - len(values[a]) })
	text := "\nThese labels put the nodes in groups:"
	for _, key := range keys[:min(len(keys), most)] {
		text += fmt.Sprintf("\n  %s (%d values)", key, len(values[key]))
	}
	return text
}

// scopeSwitches tells apart switches that share an ID under different parents,
// as "1" in two blocks, by putting the parent's ID in front.
func scopeSwitches(groups []inventory.Group) {
	for range inventory.MaxTiers {
		parents, ambiguous := map[string]string{}, map[string]bool{}
		for _, g := range groups {
			for i := 1; i < len(g.Fabric); i++ {
				child, parent := g.Fabric[i-1], g.Fabric[i]
				if earlier := parents[child]; slices.Contains(g.Fabric[i:], child) || earlier != "" && earlier != parent {
					ambiguous[child] = true
				}
				parents[child] = parent
			}
		}
		if len(ambiguous) == 0 {
			return
		}
		for _, g := range groups {
			for i := len(g.Fabric) - 2; i >= 0; i-- {
				if ambiguous[g.Fabric[i]] && len(g.Fabric[i]) < inventory.MaxIDLength {
					g.Fabric[i] = g.Fabric[i+1] + "." + g.Fabric[i]
				}
			}
		}
	}
}

// overrideDomains applies Options.DomainSource, before anything is derived from the domains.
func (b *builder) overrideDomains(sources []*Source) error {
	if b.options.DomainSource == "" {
		return nil
	}
	if !slices.Contains(b.Levels, Domain) {
		if slices.ContainsFunc(b.Levels, func(level string) bool { return level != SubDomain }) {
			return fmt.Errorf("--domain-source replaces the level named domain, but the levels are [%s]", strings.Join(b.Levels, ", "))
		}
		b.Levels = append(b.Levels, Domain)
	}
	outer := b.Levels[slices.Index(b.Levels, Domain)+1:]
	spelling := b.spellings()
	for _, s := range sources {
		for _, node := range s.nodes {
			if domain := node.labels[b.options.DomainSource]; domain != "" {
				h := &b.Hosts[b.index[spelling(node.name)]]
				levels := map[string]string{Domain: domain}
				maps.Copy(levels, only(h.Accelerator, outer))
				h.Accelerator, h.Slots = levels, only(h.Slots, outer)
			}
		}
	}
	return nil
}
