package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/reachwire/reachwire/internal/errs"
)

// maxAttempts is how often a request is sent while the server answers with Retry-After. client-go also tries ten more times.
const maxAttempts = 11

type request struct {
	verb, method string
	resource     Resource
	name         string
	query        url.Values
	contentType  string
	body         []byte
	page         int
}

func isPathSegment(name string) bool {
	return name != "" && len(rest.IsValidPathSegmentName(name)) == 0
}

func (r request) url(base *url.URL) string {
	path := []string{"api", r.resource.Version}
	if r.resource.Group != "" {
		path = []string{"apis", r.resource.Group, r.resource.Version}
	}
	if r.resource.Namespace != "" {
		path = append(path, "namespaces", r.resource.Namespace)
	}
	address := base.JoinPath(append(path, r.resource.Plural, r.name)...)
	address.RawQuery = r.query.Encode()
	return address.String()
}

// do sends a request and hands a successful answer to read.
func (c *Client) do(ctx context.Context, r request, read func(io.Reader) error) error {
	if namespace := r.resource.Namespace; namespace != "" && !isPathSegment(namespace) {
		return fmt.Errorf("%q is not a namespace's name", namespace)
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	failure := &Error{Server: c.Server(), Verb: r.verb, Resource: r.resource, Page: r.page, timeout: c.timeout}
	response, err := c.sendPatiently(ctx, r)
	if err == nil {
		defer response.Body.Close()
		if response.StatusCode/100 != 2 {
			failure.readStatus(response)
			return failure
		}
		if err = read(response.Body); err == nil {
			return nil
		}
		err = fmt.Errorf("the answer cannot be read: %w", err)
	}
	if wrapped, ok := errs.As[*url.Error](err); ok {
		err = wrapped.Err
	}
	failure.Reason, failure.Detail = Transport, err.Error()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		failure.Reason = Timeout
	} else if late, ok := errs.As[net.Error](err); ok && late.Timeout() {
		failure.Detail = "timed out: " + failure.Detail
	}
	return failure
}

// sendPatiently obeys Retry-After, for as long as the timeout leaves room.
func (c *Client) sendPatiently(ctx context.Context, r request) (*http.Response, error) {
	deadline, _ := ctx.Deadline()
	for attempt := 1; ; attempt++ {
		response, err := c.send(ctx, r)
		if err != nil || attempt == maxAttempts || (response.StatusCode != http.StatusTooManyRequests && response.StatusCode/100 != 5) {
			return response, err
		}
		seconds, parseErr := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
		wait := time.Duration(seconds) * time.Second
		if retry := parseErr == nil && wait < time.Until(deadline); !retry {
			return response, nil
		}
		_ = response.Body.Close()
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// send returns when the context ends, even if a credential plugin hangs: client-go runs those without one.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	message, err := http.NewRequestWithContext(ctx, r.method, r.url(c.base), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	message.Header.Set("Accept", "application/json")
	if r.contentType != "" {
		message.Header.Set("Content-Type", r.contentType)
	}
	type outcome struct {
		response *http.Response
		err      error
	}
	done := make(chan outcome, 1)
	go func() {
		response, err := c.http.Do(message)
		done <- outcome{response, err}
	}()
	select {
	case result := <-done:
		return result.response, result.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (e *Error) readStatus(response *http.Response) {
	body, _ := io.ReadAll(io.LimitReader(response.Body, chunkBytes)) // The status alone will do.
	var status struct {
		Message string
		Details struct{ Name string }
	}
	_ = json.Unmarshal(body, &status) // A proxy may answer in plain text.
	e.Status = response.StatusCode
	e.Detail = cmp.Or(status.Message, fmt.Sprintf("%.200s", strings.TrimSpace(string(body))), http.StatusText(e.Status))
	switch {
	case e.Status == http.StatusUnauthorized:
		e.Reason = Unauthorized
	case e.Status == http.StatusForbidden:
		e.Reason = Forbidden
	case e.Status == http.StatusConflict:
		e.Reason = Conflict
	case e.Status != http.StatusNotFound || e.Page > 1:
		e.Reason = Refused
	case status.Details.Name != "":
		e.Reason = NotFound
	case e.Resource.Group != "":
		e.Reason = MissingResource
	default: // Every API server has the core group.
		e.Reason = Refused
	}
}
