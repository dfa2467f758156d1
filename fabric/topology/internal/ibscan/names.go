package ibscan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric/topology/internal/ident"
	"github.com/reachwire/reachwire/internal/hostlist"
)

// A NameMap replaces the descriptions of nodes or ports.
type NameMap map[GUID]string

// ParseNameMap reads the node name map of the InfiniBand tools, whose lines are
// like: 0x0002c9030004e938 "gpu01 mlx5_0".
func ParseNameMap(name, text string) (NameMap, error) {
	names := NameMap{}
	number := 0
	for line := range strings.Lines(text) {
		number++
		c := cursor{text: strings.TrimSpace(line)}
		if c.text == "" || c.text[0] == '#' {
			continue
		}
		_ = c.skip("0x") || c.skip("0X")
		guid := c.guid()
		separated := c.text != "" && isSpace(c.text[0])
		c.space()
		description, _, _ := strings.Cut(c.text, "#")
		if c.skip(`"`) {
			description, _, separated = strings.Cut(c.text, `"`)
		}
		description = strings.TrimSpace(description)
		if c.failed || !separated || description == "" {
			return nil, fmt.Errorf(`%s:%d: want a GUID and a name, such as 0x0002c9030004e938 "gpu01 mlx5_0"`, name, number)
		}
		// As in the tools, a GUID keeps its first name.
		if _, seen := names[guid]; !seen {
			names[guid] = description
		}
	}
	return names, nil
}

// defaultNames are first words that many machines share.
var defaultNames = []string{"localhost", "localhost.localdomain", "ubuntu", "debian", "mellanox", "nvidia", "qlogic", "intel", "voltaire"}

// devicePrefixes start a model or device name, if digits follow.
var devicePrefixes = []string{"MT", "HCA-", "mlx4_", "mlx5_", "ConnectX-"}

func isFactoryText(description, first string) bool {
	if strings.HasSuffix(description, "Mellanox Technologies") || slices.ContainsFunc(defaultNames, func(name string) bool { return strings.EqualFold(name, first) }) {
		return true
	}
	return slices.ContainsFunc(devicePrefixes, func(prefix string) bool {
		c := cursor{text: first}
		c.expect(prefix)
		c.number()
		// A host may be called MT1001, but a model's text goes on with its name.
		return !c.failed && c.text == "" && (prefix != "MT" || strings.Contains(description, "Connect") || strings.Contains(description, "Infini"))
	})
}

// splitDescription returns the host and the device that an adapter's
// description names. The host is empty if it names none.
func splitDescription(description string, pattern *regexp.Regexp) (host, device string) {
	c := cursor{text: description}
	first := c.word()
	host, device = first, c.word()
	if pattern != nil {
		match := pattern.FindStringSubmatch(description)
		if match == nil {
			return "", ""
		}
		host = match[min(1, len(match)-1)]
		device = description[strings.LastIndexAny(description, " \t")+1:]
		if strings.Contains(device, host) {
			device = ""
		}
		if len(match) > 2 {
			device = match[2]
		}
	}
	if isFactoryText(description, host) || !hostlist.Safe(host) {
		return "", ""
	}
	return host, device
}

func guidName(guid GUID) string { return fmt.Sprintf("S-%016x", uint64(guid)) }

// switchName returns the name in a switch's description, or "" for factory text.
func switchName(description string) string {
	if managed, ok := strings.CutPrefix(description, "MF0;"); ok {
		description, _, _ = strings.Cut(managed, ":")
	}
	if name := ident.Clean(description); ident.Valid(name) && !strings.HasSuffix(description, "Mellanox Technologies") {
		return name
	}
	return ""
}

// nameSwitches gives each switch its description if no other has it, and else its GUID.
func (r *reduction) nameSwitches() {
	uses := map[string]int{}
	for i := range r.switches {
		s := &r.switches[i]
		s.name = switchName(s.description)
		uses[s.name]++
		if own := guidName(s.guid); own != s.name {
			uses[own]++
		}
	}
	for i := range r.switches {
		if s := &r.switches[i]; s.name == "" || uses[s.name] > 1 {
			s.name = guidName(s.guid)
		}
	}
}
