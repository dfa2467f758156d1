package gke

import (
	"context"
	"time"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/internal/errs"
	"github.com/reachwire/reachwire/internal/kube"
)

// A Connection says which cluster to ask. The zero value chooses as kubectl does.
type Connection struct {
	Kubeconfig string
	Context    string
	// InCluster uses the pod's service account, and no kubeconfig.
	InCluster bool
	// Timeout bounds each request. The default is 30 seconds.
	Timeout time.Duration
	// PageSize is the number of objects asked for at once. The default is 500.
	PageSize int
}

// A BlockedError means that the API server did not give a complete answer.
type BlockedError struct {
	server string
	cause  error
}

func (e *BlockedError) Error() string { return e.cause.Error() }
func (e *BlockedError) Unwrap() error { return e.cause }

// Report returns the failure as a report with the status [Blocked].
func (e *BlockedError) Report() Report {
	fix := "Check that the kubeconfig leads to the cluster's API server."
	if failure, ok := errs.As[*kube.Error](e.cause); ok {
		fix = failure.Fix()
	}
	if kube.HasReason(e.cause, kube.Forbidden) {
		fix = "Grant cluster-wide list on nodes, networks and gkenetworkparamsets, as deploy/kubernetes/gke-rbac.yaml does."
	}
	report := newReport()
	report.Status, report.Summary = Blocked, "the cluster could not be read, so nothing was checked"
	report.Findings = []fabric.Finding{{Code: fabric.GKEBlocked, Severity: fabric.Error, Subject: e.server, Message: e.Error(), Fix: fix}}
	return report
}

// Fetch lists a live cluster's objects. An error is a [*BlockedError], unless
// the connection's configuration is at fault. A refusal to list nodes is left
// for [Check] to report, since the check of names can do without them.
func Fetch(ctx context.Context, connection Connection) (*Cluster, error) {
	client, err := kube.Connect(kube.Options(connection))
	if err != nil {
		return nil, err
	}
	cluster := &Cluster{}
	networks := kube.Resource{Group: apiGroup, Version: "v1", Plural: "networks"}
	paramSets := kube.Resource{Group: apiGroup, Version: "v1", Plural: "gkenetworkparamsets"}
	for _, resource := range []kube.Resource{networks, paramSets, kube.Nodes} {
		err := client.List(ctx, resource, "", cluster.add)
		switch failure, _ := errs.As[*kube.Error](err); {
		case kube.HasReason(err, kube.MissingResource):
			cluster.noCRD = cluster.noCRD || resource == networks
		case kube.HasReason(err, kube.Forbidden) && resource == kube.Nodes && failure.Page == 1:
			cluster.nodesRefused = failure
		case err != nil:
			return nil, &BlockedError{client.Server(), err}
		}
	}
	return cluster, nil
}
