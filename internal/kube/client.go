package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/internal/errs"
)

// A Resource is a collection of objects. Namespace is empty for a cluster-scoped one.
type Resource struct {
	Group, Version, Plural, Namespace string
}

// Nodes is the cluster's nodes.
var Nodes = Resource{Version: "v1", Plural: "nodes"}

// String returns the name that kubectl takes, as "networks.networking.gke.io".
func (r Resource) String() string { return strings.TrimSuffix(r.Plural+"."+r.Group, ".") }

// maxPages ends a list that a server would continue for ever.
const maxPages = 100_000

// List calls each for every object that matches the label selector, which may be
// empty. It holds one object at a time. An error from each ends the list and is
// returned as it is; any other is an [*Error]. After an error, discard the objects seen so far.
//
// If the server has forgotten the list between two pages, it is asked for again in one
// piece, which cannot expire. No object is handed on twice.
func (c *Client) List(ctx context.Context, resource Resource, selector string, each func(Object) error) error {
	query := url.Values{"limit": {strconv.Itoa(c.pageSize)}}
	if selector != "" {
		query.Set("labelSelector", selector)
	}
	var stopped error
	seen, again := map[[2]string]bool{}, false
	out := &collector{each: func(object Object) error {
		name := [2]string{object.Metadata.Namespace, object.Metadata.Name}
		if again && seen[name] {
			return nil
		}
		seen[name] = true
		stopped = each(object)
		return stopped
	}}
	for page := 1; ; page++ {
		request := request{verb: "list", method: http.MethodGet, resource: resource, query: query, page: page}
		err := c.do(ctx, request, func(body io.Reader) error {
			out.documents, out.list = 0, listHeader{}
			if err := readJSON(io.LimitReader(body, MaxInputBytes), out); err != nil {
				return err
			}
			switch next := out.list.Metadata.Continue; {
			case out.documents != 1 || !strings.HasSuffix(out.list.Kind, "List"):
				return errors.New("it is not a list")
			case next != "" && (next == query.Get("continue") || page == maxPages):
				return errors.New("the list never ends")
			}
			return nil
		})
		failure, _ := errs.As[*Error](err)
		switch {
		case stopped != nil:
			return stopped
		case failure != nil && failure.Status == http.StatusGone && !again:
			again, page = true, 0
			query.Del("continue")
			query.Del("limit")
			continue
		case err != nil || out.list.Metadata.Continue == "":
			return err
		}
		query.Set("continue", out.list.Metadata.Continue)
	}
}

// Create adds an object: any value that marshals to one as JSON.
func (c *Client) Create(ctx context.Context, resource Resource, object any) error {
	return c.write(ctx, request{verb: "create", method: http.MethodPost, resource: resource, contentType: "application/json"}, object)
}

// A PatchType says how a patch is to be read.
type PatchType string

// The patch types.
const (
	// MergePatch is RFC 7386: mappings merge, null removes a key, and lists are replaced.
	MergePatch PatchType = "application/merge-patch+json"
	// JSONPatch is RFC 6902, whose "add" and "replace" set a field whole.
	JSONPatch PatchType = "application/json-patch+json"
)

// Patch changes an object. The patch is any value that marshals to JSON.
func (c *Client) Patch(ctx context.Context, resource Resource, name string, how PatchType, patch any) error {
	return c.write(ctx, request{verb: "patch", method: http.MethodPatch, resource: resource, name: name, contentType: string(how)}, patch)
}

// Delete removes an object. If there is none, the reason is [NotFound].
func (c *Client) Delete(ctx context.Context, resource Resource, name string) error {
	return c.write(ctx, request{verb: "delete", method: http.MethodDelete, resource: resource, name: name}, nil)
}

func (c *Client) write(ctx context.Context, r request, body any) (err error) {
	// Without a name, a delete would take the whole collection.
	if r.method != http.MethodPost && !isPathSegment(r.name) {
		return fmt.Errorf("cannot %s %s: %q is not an object's name", r.verb, r.resource, r.name)
	}
	if body != nil {
		r.query = url.Values{"fieldManager": {"reachwire"}, "fieldValidation": {"Strict"}}
		if r.body, err = json.Marshal(body); err != nil {
			return err
		}
	}
	return c.do(ctx, r, func(answer io.Reader) error {
		_, err := io.Copy(io.Discard, io.LimitReader(answer, MaxObjectBytes))
		return err
	})
}
