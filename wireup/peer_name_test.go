package wireup_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/wireup"
)

func TestAddressNameHasNoDomain(t *testing.T) {
	h := &host.Host{Name: host.Known("node7.cluster.example")}
	worker, err := wireup.Open(h, wireup.Options{PID: 42, Env: map[string]string{"UCX_ADDRESS_DEBUG_INFO": "y"}})
	require.NoError(t, err)
	packed, _, err := worker.Address()
	require.NoError(t, err)
	assert.Contains(t, string(packed), "node7:")
}
