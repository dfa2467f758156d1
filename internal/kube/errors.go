package kube

import (
	"fmt"
	"time"

	"github.com/reachwire/reachwire/internal/errs"
)

// A Reason says why a request failed.
type Reason string

// The reasons.
const (
	// MissingResource means that the server has no such kind: its CRD is not installed.
	MissingResource Reason = "missing-resource"
	// NotFound means that the object, or its namespace, does not exist.
	NotFound Reason = "not-found"
	// Conflict means that the object exists already, or has changed.
	Conflict     Reason = "conflict"
	Unauthorized Reason = "unauthorized"
	Forbidden    Reason = "forbidden"
	Timeout      Reason = "timeout"
	// Transport is a failure to connect, of TLS or of a credential plugin, or a reply that cannot be read.
	Transport Reason = "transport"
	// Refused is any other status, such as 410, 422, 429 or 500.
	Refused Reason = "refused"
)

// An Error is a request that failed.
type Error struct {
	Reason   Reason
	Server   string
	Verb     string
	Resource Resource
	// Status is the HTTP status, or 0 if none came.
	Status int
	// Page counts the pages of a list from 1.
	Page int
	// Detail is the server's message, or the transport's.
	Detail string

	timeout time.Duration
}

// HasReason reports whether err is an [Error] with that reason.
func HasReason(err error, reason Reason) bool {
	failure, ok := errs.As[*Error](err)
	return ok && failure.Reason == reason
}

// Permission names what the request needs, as "cluster-wide list on nodes".
func (e *Error) Permission() string {
	if e.Resource.Namespace != "" {
		return fmt.Sprintf("%s on %s in namespace %s", e.Verb, e.Resource, e.Resource.Namespace)
	}
	return fmt.Sprintf("cluster-wide %s on %s", e.Verb, e.Resource)
}

func (e *Error) Error() string {
	request := fmt.Sprintf("cannot %s %s at %s", e.Verb, e.Resource, e.Server)
	if e.Page > 1 {
		request += fmt.Sprintf(" (page %d)", e.Page)
	}
	switch e.Reason {
	case MissingResource:
		return request + ": the server does not have this resource (404)"
	case Unauthorized:
		return request + ": the server does not accept the credentials (401)"
	case Forbidden:
		return fmt.Sprintf("%s: missing permission: %s (403: %s)", request, e.Permission(), e.Detail)
	case Timeout:
		return fmt.Sprintf("%s: no complete answer within %s", request, e.timeout)
	case Transport:
		return request + ": " + e.Detail
	default:
		return fmt.Sprintf("%s: status %d: %s", request, e.Status, e.Detail)
	}
}

// Fix says what to do next.
func (e *Error) Fix() string {
	switch e.Reason {
	case MissingResource:
		return fmt.Sprintf("Install the CustomResourceDefinition %s.", e.Resource)
	case Unauthorized:
		return "Renew the credentials, or choose others with --kubeconfig and --context."
	case Forbidden:
		return fmt.Sprintf("Grant this user %s; deploy/kubernetes has the roles.", e.Permission())
	case Timeout:
		return "Check that the API server can be reached from here, or allow a longer timeout."
	case Transport:
		return "Check the server's address and certificate in the kubeconfig, and that 'kubectl get nodes' works with it."
	default:
		return "Run the command again. If it fails the same way, act on the server's message."
	}
}
