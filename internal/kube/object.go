// Package kube reads Kubernetes objects from an API server or from files, one
// at a time, and writes them back. It is the only user of client-go.
package kube

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/reachwire/reachwire/internal/errs"
)

// The limits on what is read, from a file or from a server.
const (
	// MaxObjectBytes is several times what etcd stores for one object.
	MaxObjectBytes = 8 << 20
	// MaxObjects counts the objects and documents of one file or one list.
	MaxObjects = 1_000_000
	// MaxInputBytes is the size of one file, or of one page of a list.
	MaxInputBytes int64 = 4 << 30
	// MaxYAMLDepth is the nesting of a YAML document, aliases included.
	MaxYAMLDepth = 200
)

// An Object is one Kubernetes object. A callback may keep it.
type Object struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
	// JSON is the whole object, whichever way it was written.
	JSON []byte `json:"-"`
	// Place says where the object starts, as "nodes.yaml:12". It is empty if a server sent it.
	Place string `json:"-"`
}

// Metadata holds the fields that every kind shares.
type Metadata struct {
	Name              string            `json:"name"`
	Namespace         string            `json:"namespace"`
	ResourceVersion   string            `json:"resourceVersion"`
	DeletionTimestamp string            `json:"deletionTimestamp"`
	Labels            map[string]string `json:"labels"`
	Annotations       map[string]string `json:"annotations"`
}

// Decode fills a struct with json tags from the object. An error names the object and the field.
func (o Object) Decode(into any) error { return o.explain(json.Unmarshal(o.JSON, into)) }

func (o Object) explain(err error) error {
	if mismatch, ok := errs.As[*json.UnmarshalTypeError](err); ok {
		return o.Errorf("%s has a value of type %s where %s belongs", mismatch.Field, mismatch.Value, describe(mismatch.Type))
	}
	if err != nil {
		return o.Errorf("%w", err)
	}
	return nil
}

// Errorf returns an error that starts with the object's place, kind and name.
func (o Object) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", o, fmt.Errorf(format, args...))
}

// String returns the place, kind and name, as far as they are known.
func (o Object) String() string {
	text := o.Kind
	if text == "" {
		text = "object"
	}
	if o.Metadata.Name != "" {
		text += " " + o.Metadata.Name
	}
	if o.Place != "" {
		text = o.Place + ": " + text
	}
	return text
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a quoted string"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "a mapping"
	default:
		return "a " + t.Kind().String()
	}
}
