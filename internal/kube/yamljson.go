package kube

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxExpansion is how many times its own size a document may become through aliases.
	maxExpansion = 20
	// maxKeys bounds one mapping, since the YAML library compares each of its keys with each other.
	maxKeys = 5000
)

// A converter writes the nodes of one document as JSON.
type converter struct {
	*yamlReader
	budget int
}

func (c *converter) toJSON(node *yaml.Node) ([]byte, error) {
	if err := c.prepare(node, 0); err != nil {
		return nil, err
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, c.explain(err, node.Line)
	}
	raw, err := json.Marshal(value)
	if len(raw) > MaxObjectBytes {
		err = errObjectTooLarge
	}
	if err != nil {
		return nil, c.errorf(node, "%w", err)
	}
	return raw, nil
}

// prepare holds a node to the limits. It marks as text what JSON has no other
// form for: keys, .inf, and label values that look like dates.
func (c *converter) prepare(node *yaml.Node, depth int) error {
	c.budget -= len(node.Value) + 1
	switch tag := node.ShortTag(); {
	case depth > MaxYAMLDepth:
		return c.errorf(node, "nested more than %d deep", MaxYAMLDepth)
	case c.budget < 0:
		return c.errorf(node, "aliases make the document more than %d times its size", maxExpansion)
	case node.Kind == yaml.AliasNode:
		return c.prepare(node.Alias, depth+1)
	case node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys:
		return c.errorf(node, "a mapping has more than %d keys", maxKeys)
	case tag == "!!timestamp", tag == "!!float" && strings.ContainsAny(node.Value, "nN"):
		node.Tag = "!!str"
	}
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; isKey && child.Kind != yaml.ScalarNode {
			return c.errorf(child, "a key is not plain text; is this an unrendered template?")
		} else if isKey && child.ShortTag() != "!!merge" {
			child.Tag = "!!str"
		}
		if err := c.prepare(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) errorf(node *yaml.Node, format string, args ...any) error {
	return c.out.errorf(c.fileLine(node.Line), format, args...)
}
