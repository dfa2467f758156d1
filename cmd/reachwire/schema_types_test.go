package main

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/reach"
)

// typeSchemas tells the generator about the types whose JSON does not follow from their fields.
type typeSchemas map[reflect.Type]*jsonschema.Schema

// schemaOf returns the schema of an output. Published schemas are not closed, since later releases may add keys.
func schemaOf(name string, closed bool) *jsonschema.Schema {
	known := typeSchemas{
		reflect.TypeFor[reach.Answer]():    {Type: "string", Enum: []any{"reachable", "unreachable", "unknown"}},
		reflect.TypeFor[fabric.Severity](): {Type: "string", Enum: []any{"error", "warning", "info"}},
		reflect.TypeFor[ibaddr.MTU]():      {Type: "integer", Enum: []any{256, 512, 1024, 2048, 4096}},
		reflect.TypeFor[host.Reading]():    {Types: []string{"integer", "string", "null"}},
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
	}
	output := reflect.TypeOf(outputs[name])
	known.learn(output)
	schema := known.of(output)
	walkSchema("", schema, func(_ string, s *jsonschema.Schema) {
		switch isNull := slices.Contains(s.Types, "null"); {
		case !closed && s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil:
			s.AdditionalProperties = nil
		case isNull && s.Items != nil && name != "snapshot":
			// Only a snapshot writes null for a list.
			s.Type, s.Types = "array", nil
		case isNull && s.Enum != nil:
			s.Enum = append(slices.Clip(s.Enum), nil)
		}
	})
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "reachwire "+name
	return schema
}

func (known typeSchemas) of(t reflect.Type) *jsonschema.Schema {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: known})
	if err != nil {
		panic(err)
	}
	return schema
}

// learn adds the facts and the types that are written as text, among t and what it holds.
func (known typeSchemas) learn(t reflect.Type) {
	switch get, hasGet := t.MethodByName("Get"); {
	case known[t] != nil:
	case t.Kind() == reflect.Pointer:
		known.learn(t.Elem())
	case hasGet && strings.HasPrefix(t.Name(), "Fact["):
		known.learn(get.Type.Out(0))
		known[t] = known.of(reflect.PointerTo(get.Type.Out(0)))
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		panic(t.String() + " writes itself, so schemaOf must list it")
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		known[t] = &jsonschema.Schema{Type: "string"}
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array, t.Kind() == reflect.Map:
		known.learn(t.Elem())
	case t.Kind() == reflect.Struct:
		for i := range t.NumField() {
			field := t.Field(i)
			if (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-" {
				known.learn(field.Type)
			}
			// An embedded pointer's keys are there only if it is set, so none is required.
			if field.Anonymous && field.Type.Kind() == reflect.Pointer {
				known[field.Type] = &jsonschema.Schema{Type: "object", Properties: known.of(field.Type.Elem()).Properties}
			}
		}
	}
}

// walkSchema visits a schema and all below it, with paths such as .findings[].code.
func walkSchema(path string, schema *jsonschema.Schema, visit func(string, *jsonschema.Schema)) {
	if schema == nil {
		return
	}
	visit(path, schema)
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		walkSchema(path+"."+name, schema.Properties[name], visit)
	}
	walkSchema(path+"[]", schema.Items, visit)
	walkSchema(path+".*", schema.AdditionalProperties, visit)
}

// fieldsOf returns the path of every key in an output.
func fieldsOf(name string) (paths []string) {
	walkSchema("", schemaOf(name, false), func(path string, s *jsonschema.Schema) {
		for key := range s.Properties {
			paths = append(paths, path+"."+key)
		}
	})
	return paths
}
