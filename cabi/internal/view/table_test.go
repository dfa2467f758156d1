package view

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fabric/pair"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/wireup"
)

// ThreadSanitizer in a C caller does not see Go's memory, so this is for go test -race.
func TestRefreshAndCloseBesideReaders(t *testing.T) {
	h := hostgen.Cluster{Rails: 2}.Host(0)
	gather := func(devices string) (*Facts, error) {
		return OfHost(h, pair.Setup{Process: wireup.Options{Env: map[string]string{"UCX_TLS": "ud_v", "UCX_NET_DEVICES": devices}}}, nil)
	}
	first, err := gather("mlx5_1:1")
	require.NoError(t, err)
	table := new(Table)
	handle, err := table.Open(first)
	require.NoError(t, err)

	var group sync.WaitGroup
	for _, devices := range []string{"mlx5_0:1", "mlx5_1:1", "all"} {
		group.Go(func() {
			for range 30 {
				assert.NoError(t, table.Refresh(handle, func() (*Facts, error) { return gather(devices) }))
				assert.Equal(t, "mlx5_1:1", table.Facts(handle).Ifaces[0].Device)
				other, err := table.Open(new(Facts))
				assert.NoError(t, err)
				assert.NoError(t, table.Close(other))
				assert.Nil(t, table.Facts(other))
			}
		})
	}
	group.Wait()
	assert.Len(t, table.Facts(handle).Ifaces, 2)
}
