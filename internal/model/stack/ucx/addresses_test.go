package ucx_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/internal/model/stack/ucx"
	"github.com/reachwire/reachwire/internal/model/wire"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/reach"
)

// The guard refuses by two addresses. That must never be more than both hosts' facts refuse, and for rc_gda no less.
func TestANoFromAddressesIsTheWires(t *testing.T) {
	refused := 0
	for _, p := range slices.Concat(recorded.Pairs(t), recorded.Current(t).Named(t, "gpu")) {
		for _, lane := range p.RDMALanes(t, p) {
			transport, _ := reach.TransportNamed(lane.TL)
			opinion, err := ucx.BetweenAddresses(lane.Local.Host, transport, lane.Device, lane.LocalAddress, lane.RemoteAddress)
			require.NoError(t, err, p.ID)
			whole := wire.Between(lane.Local, lane.Remote)
			if opinion.Answer == reach.Unreachable {
				refused++
				assert.Equal(t, reach.Unreachable, whole.Answer, "%s: %v", p.ID, opinion.Cause.Message)
				assert.True(t, p.Tags[0] != "healthy" || transport == reach.RCGDA, "%s: %v", p.ID, opinion.Cause.Message)
			} else if transport == reach.RCGDA {
				assert.NotEqual(t, reach.Unreachable, whole.Answer, "%s: %v; from addresses %v: %v", p.ID, whole.Cause.Message, opinion.Answer, opinion.Cause.Message)
			}
		}
	}
	assert.Positive(t, refused)
}
