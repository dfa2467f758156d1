package topology

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/kube"
	"github.com/reachwire/reachwire/internal/words"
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

func (t *Topology) planNFD(ctx context.Context, server apiServer, nodes []Node, options ApplyOptions, outcome *Outcome) error {
	set, err := newNFDSet(nodes, options.Namespace)
	if err != nil {
		return err
	}
	// unmatched holds, by kind and name, the stored objects that the sources do not give.
	unmatched := map[string]map[string]storedObject{}
	for _, kind := range []string{featureKind, groupKind} {
		if unmatched[kind], err = listOurs(ctx, server, nfdResource(kind, set.namespace)); err != nil {
			return err
		}
	}
	before := map[string]placement{}
	for _, feature := range unmatched[featureKind] {
		before[feature.Labels[nodeNameLabel]] = elementsOf(feature.spec)
	}
	r := t.newReconciler(options, before, func(label Label) string { return label.Element })
	after := map[string]placement{}
	for object := range set.objects(func(node string, want placement) placement {
		after[node] = r.settle(node, before[node], want)
		return after[node]
	}) {
		old, exists := unmatched[object.Kind][object.Metadata.Name]
		delete(unmatched[object.Kind], object.Metadata.Name)
		if !exists || !old.matches(object) {
			outcome.Changes = append(outcome.Changes, objectChange(object, old, exists))
		}
	}
	inScope := t.scope()
	maps.DeleteFunc(unmatched[featureKind], func(_ string, feature storedObject) bool {
		node, elements := feature.Labels[nodeNameLabel], elementsOf(feature.spec)
		if inScope(node) && options.Prune {
			return false
		}
		if _, settled := after[node]; !settled {
			if after[node] = elements; inScope(node) {
				r.settle(node, elements, nil)
			}
		}
		return true
	})
	// A group goes with its last member. One that had none is for pruning.
	hadMembers, hasMembers := groupsOf(before), groupsOf(after)
	var empty []string
	maps.DeleteFunc(unmatched[groupKind], func(name string, _ storedObject) bool {
		stale := !hasMembers[name] && !hadMembers[name] && !options.Prune
		if stale {
			empty = append(empty, name)
		}
		return stale || hasMembers[name]
	})
	outcome.Findings = slices.Concat(outcome.Findings, set.findings, r.reportLeft())
	if slices.Sort(empty); len(empty) > 0 {
		outcome.Findings = append(outcome.Findings, finding(fabric.StaleLabel, fabric.Info, words.Count(len(empty), groupKind),
			"Without members, and left in place:\n  %s", strings.Join(empty, "\n  ")))
	}
	for _, kind := range []string{groupKind, featureKind} {
		for _, name := range slices.Sorted(maps.Keys(unmatched[kind])) {
			outcome.Changes = append(outcome.Changes, Change{
				Action: Delete, Kind: kind, Name: name, Differences: compare(elementsOf(unmatched[kind][name].spec), nil),
				send: func(ctx context.Context, server apiServer) error {
					return server.Delete(ctx, nfdResource(kind, set.namespace), name)
				},
			})
		}
	}
	return nil
}

// groupsOf returns the names of the groups that the nodes are in.
func groupsOf(nodes map[string]placement) map[string]bool {
	names := map[string]bool{}
	for _, elements := range nodes {
		for element, value := range elements {
			names[groupName(element, value)] = true
		}
	}
	return names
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
