package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/hostlist"
	"github.com/reachwire/reachwire/internal/kube"
	"github.com/reachwire/reachwire/internal/words"
)

// maxFailures is how many changes may be refused before an apply gives up.
const maxFailures = 5

// ApplyOptions say what [Topology.Apply] writes.
type ApplyOptions struct {
	Keys Keys
	// Retire lists further labels to remove, such as the keys of an earlier configuration.
	Retire []string
	// Prune also removes the labels or objects of ours that no source gives, and the retired keys.
	Prune bool
	// NFD writes NodeFeature and NodeFeatureGroup objects in Namespace, in place of labels.
	NFD       bool
	Namespace string
	DryRun    bool
}

// An Action is what a change does to its object.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// A Change is one write to the cluster.
type Change struct {
	Action Action `json:"action"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	// Differences are those of a node's labels, or of a NodeFeature's elements.
	Differences []Difference `json:"differences"`
	Done        bool         `json:"done"`
	// Error says why the change failed, if it was tried.
	Error string `json:"error,omitempty"`

	send func(context.Context, apiServer) error
}

// A Difference is one key's old and new value. Empty is absent.
type Difference struct {
	Key string `json:"key"`
	Old string `json:"old"`
	New string `json:"new"`
}

// An Outcome is what an apply set out to do, and how far it got.
type Outcome struct {
	Changes  []Change
	Findings []fabric.Finding
}

// ErrIncomplete marks an apply that began to write and did not finish.
// Running it again completes it.
var ErrIncomplete = errors.New("the apply is incomplete")

type apiServer interface {
	List(ctx context.Context, resource kube.Resource, selector string, each func(kube.Object) error) error
	Create(ctx context.Context, resource kube.Resource, object any) error
	Patch(ctx context.Context, resource kube.Resource, name string, how kube.PatchType, patch any) error
	Delete(ctx context.Context, resource kube.Resource, name string) error
}

// Apply brings a cluster's labels or NFD objects in line with the topology. It
// writes only differences. Without Prune it changes only the nodes that a source
// places, and only the hierarchies that the sources give them. It never touches a
// node that Options.Hosts did not select. With [ErrIncomplete], the outcome is valid.
func (t *Topology) Apply(ctx context.Context, cluster Cluster, options ApplyOptions) (Outcome, error) {
	client, err := cluster.connect()
	if err != nil {
		return Outcome{}, err
	}
	return t.apply(ctx, client, options)
}

func (t *Topology) apply(ctx context.Context, server apiServer, options ApplyOptions) (Outcome, error) {
	outcome, err := t.plan(ctx, server, options)
	if err != nil || options.DryRun {
		return outcome, withFix(err)
	}
	return outcome, send(ctx, server, outcome.Changes)
}

// send makes the changes in order. One refusal does not hold up the others,
// but nothing is deleted unless all that replaces it is there.
func send(ctx context.Context, server apiServer, changes []Change) error {
	var first error
	done, failures := 0, 0
	for i := range changes {
		change := &changes[i]
		if ctx.Err() != nil {
			first = cmp.Or(first, context.Cause(ctx))
			break
		}
		if failures == maxFailures || failures > 0 && change.Action == Delete {
			break
		}
		err := change.send(ctx, server)
		// What is gone needs no change.
		if change.Done = err == nil || change.Action != Create && kube.HasReason(err, kube.NotFound); change.Done {
			done++
			continue
		}
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		change.Error, failures = err.Error(), failures+1
		first = cmp.Or(first, fmt.Errorf("%s %s %s: %w", change.Action, change.Kind, change.Name, withFix(err)))
		if kube.HasReason(err, kube.Transport) || kube.HasReason(err, kube.Timeout) {
			break
		}
	}
	if first != nil {
		return fmt.Errorf("%w, with %d of %s made; the next run completes it\n%w", ErrIncomplete, done, words.Count(len(changes), "change"), first)
	}
	return nil
}

func withFix(err error) error {
	if failure, ok := errs.As[*kube.Error](err); ok {
		return fmt.Errorf("%w\n%s", err, failure.Fix())
	}
	return err
}

func (t *Topology) plan(ctx context.Context, server apiServer, options ApplyOptions) (Outcome, error) {
	nodes, findings, err := t.resolve(options.Keys)
	for _, key := range options.Retire {
		err = cmp.Or(err, checkKey(key))
	}
	if err != nil {
		return Outcome{}, err
	}
	current := map[string]map[string]string{}
	err = server.List(ctx, kube.Nodes, "", func(node kube.Object) error {
		current[node.Metadata.Name] = node.Metadata.Labels
		return nil
	})
	if err != nil {
		return Outcome{}, err
	}
	var strangers []string
	nodes = slices.DeleteFunc(nodes, func(node Node) bool {
		_, exists := current[node.Name]
		if !exists {
			strangers = append(strangers, node.Name)
		}
		return !exists
	})
	if !slices.ContainsFunc(nodes, func(node Node) bool { return len(node.Labels) > 0 }) {
		return Outcome{}, errors.New("no host with a place is a node of this cluster, so nothing was changed; check the context, and that hosts and nodes have the same names")
	}
	outcome := Outcome{[]Change{}, append(findings, aboutHosts(fabric.HostLeftOut, fabric.Warning, strangers, "The cluster has no node of this name.")...)}
	if options.Keys, err = options.Keys.checked(); err != nil {
		return Outcome{}, err
	}
	if options.NFD {
		err = t.planNFD(ctx, server, nodes, options, &outcome)
	} else {
		t.planLabels(nodes, current, options, &outcome)
	}
	return outcome, err
}

// scope tells whether a node is ours to change.
func (t *Topology) scope() func(node string) bool {
	hosts := map[string]bool{}
	for _, h := range t.Hosts {
		hosts[strings.ToLower(h.Name)] = true
	}
	if t.selection != nil {
		for name := range t.selection.take.names {
			hosts[strings.ToLower(name)] = hosts[strings.ToLower(name)] || t.selection.has(name)
		}
	}
	return func(node string) bool { return hosts[node] || !t.unselected[node] && t.selection.has(node) }
}

func (t *Topology) planLabels(nodes []Node, current map[string]map[string]string, options ApplyOptions, outcome *Outcome) {
	wanted := map[string][]Label{}
	for _, node := range nodes {
		wanted[node.Name] = node.Labels
	}
	ours, read, inScope := append(options.Keys.all(), options.Retire...), t.options.Labels.all(), t.scope()
	r := t.newReconciler(options, current, func(label Label) string { return label.Key })
	for _, name := range slices.SortedFunc(maps.Keys(current), hostlist.Compare) {
		if !inScope(name) {
			continue
		}
		have, want := placement{}, placement{}
		for _, label := range wanted[name] {
			// The GPU operator's word stands, even where its key is an output.
			if label.Key != t.options.DomainSource && (label.Key != cliqueKey || current[name][cliqueKey] == "") {
				want[label.Key] = label.Value
			}
		}
		for key, value := range current[name] {
			isSource := key == t.options.DomainSource || key == cliqueKey || slices.Contains(read, key)
			if want[key] != "" || !isSource && (isDefaultKey(key) || isRetiredKey(key) || slices.Contains(ours, key)) {
				have[key] = value
			}
		}
		mayStay := maps.Clone(have)
		if r.places(name) {
			maps.DeleteFunc(mayStay, func(key, _ string) bool { return slices.Contains(options.Retire, key) })
		}
		if differences := compare(have, r.settle(name, mayStay, want)); len(differences) > 0 {
			outcome.Changes = append(outcome.Changes, labelChange(name, differences))
		}
	}
	outcome.Findings = append(outcome.Findings, r.reportLeft()...)
}

func compare(have, want placement) []Difference {
	differences := []Difference{}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(have)), maps.Keys(want))
	slices.SortFunc(keys, hostlist.Compare)
	for _, key := range slices.Compact(keys) {
		// A key with an empty value is removed like any other.
		if value, stays := want[key]; !stays || value != have[key] {
			differences = append(differences, Difference{key, have[key], value})
		}
	}
	return differences
}

// labelChange is one merge patch, so that a node never has half of its labels.
func labelChange(node string, differences []Difference) Change {
	labels := mapping{}
	for _, d := range differences {
		if labels[d.Key] = d.New; d.New == "" {
			labels[d.Key] = nil
		}
	}
	return Change{Action: Update, Kind: "Node", Name: node, Differences: differences, send: func(ctx context.Context, server apiServer) error {
		return server.Patch(ctx, kube.Nodes, node, kube.MergePatch, mapping{"metadata": mapping{"labels": labels}})
	}}
}
