package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// The defaults of [Options].
const (
	DefaultTimeout  = 30 * time.Second
	DefaultPageSize = 500
)

// Options say which cluster to talk to. The zero value chooses as kubectl does:
// $KUBECONFIG, then ~/.kube/config, then the pod's service account.
type Options struct {
	Kubeconfig string
	Context    string
	// InCluster uses the pod's service account, and no kubeconfig.
	InCluster bool
	// Timeout bounds each request, with its retries and the reading of its answer.
	Timeout  time.Duration
	PageSize int
}

// ErrNoCluster means that no kubeconfig or service account names a cluster.
var ErrNoCluster = errors.New("no Kubernetes cluster is configured; name one with --kubeconfig")

// A Client talks to one API server. It is safe for concurrent use.
type Client struct {
	http     *http.Client
	base     *url.URL
	timeout  time.Duration
	pageSize int
}

// Connect reads the configuration. It sends nothing, so its errors are all bad input.
func Connect(options Options) (*Client, error) {
	if options.Timeout < 0 || options.PageSize < 0 {
		return nil, errors.New("the timeout and the page size cannot be negative")
	}
	config, err := options.config()
	if err != nil {
		return nil, err
	}
	config.UserAgent = "reachwire"
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	// The transport adds the credentials to every request, so a redirect would carry them elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{
		http:     &http.Client{Transport: transport, CheckRedirect: stay},
		base:     base,
		timeout:  cmp.Or(options.Timeout, DefaultTimeout),
		pageSize: cmp.Or(options.PageSize, DefaultPageSize),
	}, nil
}

// Server returns the API server's address.
func (c *Client) Server() string { return c.base.Redacted() }

func (o Options) config() (*rest.Config, error) {
	if o.InCluster {
		if o.Kubeconfig != "" || o.Context != "" {
			return nil, errors.New("--in-cluster cannot be combined with --kubeconfig or --context")
		}
		return rest.InClusterConfig()
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.Kubeconfig
	rules.MigrationRules = nil // Never write to the user's home.
	loaded, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	// Unlike client-go's own loader, never pass from a named kubeconfig to the pod's cluster.
	config, err := clientcmd.NewNonInteractiveClientConfig(*loaded, o.Context, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	switch {
	case err == nil:
		return config, nil
	case !clientcmd.IsEmptyConfig(err):
		return nil, fmt.Errorf("kubeconfig: %w", err)
	case o.Kubeconfig != "" || len(loaded.Contexts) > 0:
		return nil, fmt.Errorf("%s selects no cluster; choose one with --context", cmp.Or(o.Kubeconfig, "the kubeconfig"))
	}
	if config, err = rest.InClusterConfig(); errors.Is(err, rest.ErrNotInCluster) {
		return nil, ErrNoCluster
	}
	return config, err
}
