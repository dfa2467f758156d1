package kube

import (
	"encoding/json"

	"go.yaml.in/yaml/v3"
)

// maxExpansion is how many times its own size a document may become through aliases.
const maxExpansion = 20

// A converter writes YAML nodes as JSON. Decoding into maps would lose the line
// numbers, turn label values that look like dates into times, and take longer.
type converter struct {
	errorf func(node *yaml.Node, format string, args ...any) error
	budget int
	json   []byte
}

func (c *converter) toJSON(node *yaml.Node) ([]byte, error) {
	c.json = nil
	err := c.value(node, 0)
	return c.json, err
}

func (c *converter) spend(node *yaml.Node, depth int) error {
	c.budget -= len(node.Value) + 1
	switch {
	case depth > MaxYAMLDepth:
		return c.errorf(node, "nested more than %d deep", MaxYAMLDepth)
	case c.budget < 0:
		return c.errorf(node, "aliases make the document more than %d times its size", maxExpansion)
	case len(c.json) > MaxObjectBytes:
		return c.errorf(node, "%w", errObjectTooLarge)
	}
	return nil
}

func (c *converter) value(node *yaml.Node, depth int) error {
	if err := c.spend(node, depth); err != nil {
		return err
	}
	switch node.Kind {
	case yaml.AliasNode:
		return c.value(node.Alias, depth+1)
	case yaml.MappingNode:
		c.json = append(c.json, '{')
		err := c.fields(node, map[string]bool{}, depth)
		c.json = append(c.json, '}')
		return err
	case yaml.SequenceNode:
		c.json = append(c.json, '[')
		for i, element := range node.Content {
			if i > 0 {
				c.json = append(c.json, ',')
			}
			if err := c.value(element, depth+1); err != nil {
				return err
			}
		}
		c.json = append(c.json, ']')
	default:
		c.scalar(node)
	}
	return nil
}

// fields writes the keys of a mapping that are not yet written, then those that it merges in.
func (c *converter) fields(node *yaml.Node, written map[string]bool, depth int) error {
	own := map[string]bool{}
	var merged *yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		if err := c.spend(key, depth); err != nil {
			return err
		}
		switch {
		case key.Kind != yaml.ScalarNode:
			return c.errorf(key, "a key is not plain text; is this an unrendered template?")
		case own[key.Value]:
			return c.errorf(key, "the key %q appears twice", key.Value)
		case key.ShortTag() == "!!merge":
			merged = value
		case !written[key.Value]:
			if len(written) > 0 {
				c.json = append(c.json, ',')
			}
			written[key.Value] = true
			c.marshal(key.Value)
			c.json = append(c.json, ':')
			if err := c.value(value, depth+1); err != nil {
				return err
			}
		}
		own[key.Value] = true
	}
	if merged == nil {
		return nil
	}
	return c.merge(merged, written, depth+1)
}

func (c *converter) merge(node *yaml.Node, written map[string]bool, depth int) error {
	if err := c.spend(node, depth); err != nil {
		return err
	}
	switch node.Kind {
	case yaml.AliasNode:
		return c.merge(node.Alias, written, depth+1)
	case yaml.MappingNode:
		return c.fields(node, written, depth)
	case yaml.SequenceNode:
		for _, element := range node.Content {
			if err := c.merge(element, written, depth+1); err != nil {
				return err
			}
		}
		return nil
	default:
		return c.errorf(node, "<< merges something that is not a mapping")
	}
}

func (c *converter) scalar(node *yaml.Node) {
	switch node.ShortTag() {
	case "!!null", "!!bool", "!!int", "!!float":
		var value any
		if node.Decode(&value) == nil && c.marshal(value) {
			return
		}
	}
	c.marshal(node.Value)
}

// marshal reports false for what JSON cannot hold, such as .inf.
func (c *converter) marshal(value any) bool {
	encoded, err := json.Marshal(value)
	c.json = append(c.json, encoded...)
	return err == nil
}
