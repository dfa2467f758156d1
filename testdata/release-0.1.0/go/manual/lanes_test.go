package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/wireup"
)

func open(t *testing.T, name string) *host.Host {
	read, err := capture.Open("../../examples/lanes/" + name)
	require.NoError(t, err)
	return read.Host
}

// These are the three calls that docs/lanes.md shows.
func TestLanesFromGo(t *testing.T) {
	a, err := wireup.Open(open(t, "gpu01.json"), wireup.Options{PID: 1})
	require.NoError(t, err)
	b, err := wireup.Open(open(t, "gpu02.json"), wireup.Options{PID: 2})
	require.NoError(t, err)
	endpoint, err := a.Connect(b, wireup.Request{})
	require.NoError(t, err)
	require.Len(t, endpoint.Lanes, 4)
}
