package topology

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric/topology/internal/ident"
	"github.com/reachwire/reachwire/fabric/topology/internal/inventory"
)

// The default keys are those of Topograph 1.0, so that its consumers keep working.
const (
	tierKeyPrefix  = "fabric.topograph.run/tier-"
	levelKeyPrefix = "accelerator.topograph.run/"
	// cliqueKey belongs to NVIDIA's GPU operator.
	cliqueKey = "nvidia.com/gpu.clique"
)

// retiredKeys were Topograph's before 1.0. Left on a node, they mislead whoever still reads them.
var retiredKeys = []string{
	"network.topology.nvidia.com/accelerator",
	"network.topology.nvidia.com/leaf",
	"network.topology.nvidia.com/spine",
	"network.topology.nvidia.com/core",
	"network.topology.nvidia.com/block",
	"network.topology.nvidia.com/datacenter",
	"xclr.topology.nvidia.com/domain",
	"xclr.topology.nvidia.com/sub-domain",
}

const retiredTierPrefix = "network.topology.nvidia.com/tier-"

// Keys name node labels. As output keys, an empty list stands for the default
// keys, and a list that is given leaves out what it does not name.
type Keys struct {
	// Tiers are closest first.
	Tiers []string
	// Levels are innermost first.
	Levels []LevelKey
}

// A LevelKey is the label of one accelerator level.
type LevelKey struct{ Level, Key string }

func defaultTierKey(tier int) string { return tierKeyPrefix + strconv.Itoa(tier) }

func isNumbered(key, prefix string) bool {
	number, ok := strings.CutPrefix(key, prefix)
	return ok && number != "" && strings.Trim(number, "0123456789") == ""
}

func isDefaultKey(key string) bool {
	return isNumbered(key, tierKeyPrefix) || strings.HasPrefix(key, levelKeyPrefix)
}

func isRetiredKey(key string) bool {
	return isNumbered(key, retiredTierPrefix) || slices.Contains(retiredKeys, key)
}

// tier returns a tier's output key, or "" if it is left out.
func (k Keys) tier(tier int) string {
	switch {
	case len(k.Tiers) == 0:
		return defaultTierKey(tier)
	case tier < len(k.Tiers):
		return k.Tiers[tier]
	}
	return ""
}

// level returns a level's output key, or "" if it is left out.
func (k Keys) level(level string) string {
	if len(k.Levels) == 0 {
		return levelKeyPrefix + level
	}
	if i := slices.IndexFunc(k.Levels, func(l LevelKey) bool { return l.Level == level }); i >= 0 {
		return k.Levels[i].Key
	}
	return ""
}

// tierLabel returns a tier's label, which is the zero one if the tier is left out.
func (k Keys) tierLabel(tier int, value string) Label {
	return newLabel(k.tier(tier), value, "fabric-tier-"+strconv.Itoa(tier))
}

// levelLabel is tierLabel for a level.
func (k Keys) levelLabel(level, value string) Label {
	return newLabel(k.level(level), value, "accelerator-"+level)
}

func newLabel(key, value, element string) Label {
	if key == "" {
		return Label{}
	}
	return Label{key, value, element}
}

func (k Keys) all() []string {
	keys := slices.Clone(k.Tiers)
	for _, level := range k.Levels {
		keys = append(keys, level.Key)
	}
	return keys
}

// checked refuses invalid and repeated keys, and gives levels their usual spelling.
func (k Keys) checked() (Keys, error) {
	if len(k.Tiers) > inventory.MaxTiers || len(k.Levels) > inventory.MaxLevels {
		return k, fmt.Errorf("there may be at most %d tier keys and %d level keys", inventory.MaxTiers, inventory.MaxLevels)
	}
	keys := k.all()
	for i, key := range keys {
		if err := checkKey(key); err != nil {
			return k, err
		}
		if slices.Contains(keys[:i], key) {
			return k, fmt.Errorf("label key %s is given twice", key)
		}
	}
	k.Levels = slices.Clone(k.Levels)
	for i, level := range k.Levels {
		name, err := inventory.LevelName(level.Level)
		if err != nil {
			return k, err
		}
		if slices.ContainsFunc(k.Levels[:i], func(l LevelKey) bool { return l.Level == name }) {
			return k, fmt.Errorf("level %s has two label keys", name)
		}
		k.Levels[i].Level = name
	}
	return k, nil
}

var dnsSubdomain = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)

func isDNSSubdomain(name string) bool { return len(name) <= 253 && dnsSubdomain.MatchString(name) }

func checkKey(key string) error {
	prefix, name, prefixed := strings.Cut(key, "/")
	if !prefixed {
		name = prefix
	}
	if prefixed && !isDNSSubdomain(prefix) {
		return fmt.Errorf("label key %q: the part before '/' must be a DNS name in lower case, of at most 253 characters", key)
	}
	if !ident.Valid(name) {
		return fmt.Errorf("label key %q: the name must be 1 to 63 letters, digits, '-', '_' or '.', with a letter or digit at both ends", key)
	}
	return nil
}
