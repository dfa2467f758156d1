// Package jsonschema derives the JSON Schema of a Go type, as encoding/json writes it.
package jsonschema

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// A Schema is a JSON Schema, or a part of one.
type Schema = map[string]any

// A Generator derives schemas.
type Generator struct {
	// Known gives the schemas of the types that write themselves, and of enumerations.
	Known map[reflect.Type]Schema
	// NullLists lets every array be null.
	NullLists bool
	// Closed forbids the keys that a type lacks. Published schemas stay open,
	// since later releases may add keys.
	Closed bool
}

// Of returns the schema of a type.
func (g Generator) Of(t reflect.Type) Schema {
	if known, ok := g.Known[t]; ok {
		return known
	}
	// A host.Fact is its value, or null.
	if get, ok := t.MethodByName("Get"); ok && strings.HasPrefix(t.Name(), "Fact[") {
		return nullable(g.Of(get.Type.Out(0)))
	}
	if t.Kind() == reflect.Pointer {
		return nullable(g.Of(t.Elem()))
	}
	if t.Implements(reflect.TypeFor[json.Marshaler]()) {
		panic("jsonschema: " + t.String() + " writes itself, so it must be among the known types")
	}
	switch kind := t.Kind(); {
	case kind == reflect.String, t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return Schema{"type": "string"}
	case kind == reflect.Bool:
		return Schema{"type": "boolean"}
	case reflect.Int <= kind && kind <= reflect.Uint64:
		return Schema{"type": "integer"}
	case kind == reflect.Float32, kind == reflect.Float64:
		return Schema{"type": "number"}
	case kind == reflect.Slice && g.NullLists:
		return nullable(Schema{"type": "array", "items": g.Of(t.Elem())})
	case kind == reflect.Slice, kind == reflect.Array:
		return Schema{"type": "array", "items": g.Of(t.Elem())}
	case kind == reflect.Map:
		return Schema{"type": "object", "additionalProperties": g.Of(t.Elem())}
	case kind == reflect.Struct:
		return g.object(t)
	}
	return Schema{}
}

func (g Generator) object(t reflect.Type) Schema {
	properties, required := Schema{}, []string{}
	for i := range t.NumField() {
		field := t.Field(i)
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch inner := field.Type; {
		case field.Anonymous && name == "":
			// An embedded pointer's keys are there only if it is set.
			optional := inner.Kind() == reflect.Pointer
			if optional {
				inner = inner.Elem()
			}
			embedded := g.object(inner)
			maps.Copy(properties, embedded["properties"].(Schema))
			if keys, ok := embedded["required"].([]string); ok && !optional {
				required = append(required, keys...)
			}
		case field.IsExported() && name != "-":
			if name == "" {
				name = field.Name
			}
			if !strings.Contains(options, "omit") {
				required = append(required, name)
			} else if inner.Kind() == reflect.Pointer {
				inner = inner.Elem()
			}
			properties[name] = g.Of(inner)
		}
	}
	schema := Schema{"type": "object", "properties": properties}
	if slices.Sort(required); len(required) > 0 {
		schema["required"] = slices.Compact(required)
	}
	if g.Closed {
		schema["additionalProperties"] = false
	}
	return schema
}

func nullable(schema Schema) Schema {
	schema = maps.Clone(schema)
	if name, ok := schema["type"].(string); ok {
		schema["type"] = []string{name, "null"}
	}
	if values, ok := schema["enum"].([]any); ok {
		schema["enum"] = append(slices.Clip(values), nil)
	}
	return schema
}

// Fields returns the path of every key in a schema, such as findings[].code.
func Fields(schema Schema) []string {
	var paths []string
	below := func(prefix string, child any) {
		if inner, ok := child.(Schema); ok {
			for _, path := range Fields(inner) {
				paths = append(paths, prefix+path)
			}
		}
	}
	properties, _ := schema["properties"].(Schema)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		paths = append(paths, "."+name)
		below("."+name, properties[name])
	}
	below("[]", schema["items"])
	below(".*", schema["additionalProperties"])
	return paths
}
