package topology

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/internal/kube"
)

// A storedObject is an NFD object of ours in the cluster.
type storedObject struct {
	kube.Metadata
	spec mapping
}

func nfdResource(kind, namespace string) kube.Resource {
	return kube.Resource{Group: nfdGroup, Version: nfdVersion, Plural: strings.ToLower(kind) + "s", Namespace: cmp.Or(namespace, DefaultNFDNamespace)}
}

func listOurs(ctx context.Context, server apiServer, resource kube.Resource) (map[string]storedObject, error) {
	stored := map[string]storedObject{}
	return stored, server.List(ctx, resource, managedByLabel+"="+manager, func(object kube.Object) error {
		var body struct {
			Spec mapping `json:"spec"`
		}
		err := object.Decode(&body)
		stored[object.Metadata.Name] = storedObject{object.Metadata, body.Spec}
		return err
	})
}

func (t *Topology) planNFD(ctx context.Context, server apiServer, nodes []Node, namespace string, outcome *Outcome) error {
	objects, findings, err := nfdObjects(nodes, namespace)
	if err != nil {
		return err
	}
	outcome.Findings = append(outcome.Findings, findings...)
	stale := map[string]map[string]storedObject{}
	for _, kind := range []string{featureKind, groupKind} {
		if stale[kind], err = listOurs(ctx, server, nfdResource(kind, namespace)); err != nil {
			return err
		}
	}
	for _, object := range objects {
		old, exists := stale[object.Kind][object.Metadata.Name]
		delete(stale[object.Kind], object.Metadata.Name)
		if !exists || !old.matches(object) {
			outcome.Changes = append(outcome.Changes, objectChange(object, old, exists))
		}
	}
	// The features of nodes that were not selected stay, and so do their groups.
	inScope := t.scope()
	for name, feature := range stale[featureKind] {
		if !inScope(feature.Labels[nodeNameLabel]) {
			delete(stale[featureKind], name)
			for element, value := range elementsOf(feature.spec) {
				delete(stale[groupKind], groupName(element, fmt.Sprint(value)))
			}
		}
	}
	for _, kind := range []string{groupKind, featureKind} {
		for _, name := range slices.Sorted(maps.Keys(stale[kind])) {
			outcome.Changes = append(outcome.Changes, Change{
				Action: Delete, Kind: kind, Name: name, Differences: compare(elementsOf(stale[kind][name].spec), nil),
				send: func(ctx context.Context, server apiServer) error {
					return server.Delete(ctx, nfdResource(kind, namespace), name)
				},
			})
		}
	}
	return nil
}

// overlay returns others' entries with ours on top.
func overlay(theirs, ours map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, theirs)
	maps.Copy(all, ours)
	return all
}

func (old storedObject) matches(object nfdObject) bool {
	return reflect.DeepEqual(old.spec, object.Spec) &&
		maps.Equal(old.Labels, overlay(old.Labels, object.Metadata.Labels)) &&
		maps.Equal(old.Annotations, overlay(old.Annotations, object.Metadata.Annotations))
}

func objectChange(object nfdObject, old storedObject, exists bool) Change {
	resource := nfdResource(object.Kind, object.Metadata.Namespace)
	change := Change{Action: Create, Kind: object.Kind, Name: object.Metadata.Name, Differences: compare(elementsOf(old.spec), elementsOf(object.Spec))}
	if !exists {
		change.send = func(ctx context.Context, server apiServer) error { return server.Create(ctx, resource, object) }
		return change
	}
	// The version makes the server refuse the patch if someone else wrote in between.
	patch := []mapping{
		{"op": "replace", "path": "/metadata/resourceVersion", "value": old.ResourceVersion},
		{"op": "add", "path": "/metadata/labels", "value": overlay(old.Labels, object.Metadata.Labels)},
		{"op": "add", "path": "/metadata/annotations", "value": overlay(old.Annotations, object.Metadata.Annotations)},
		{"op": "add", "path": "/spec", "value": object.Spec},
	}
	change.Action = Update
	change.send = func(ctx context.Context, server apiServer) error {
		return server.Patch(ctx, resource, object.Metadata.Name, kube.JSONPatch, patch)
	}
	return change
}
