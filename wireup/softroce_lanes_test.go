package wireup_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/host"
	"github.com/reachwire/reachwire/host/capture"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/wireup"
)

// Here UCX ran on a real verbs library and kernel, where the lab has fakes.
func TestRecordedSoftRoCELanes(t *testing.T) {
	for _, s := range recorded.SoftRoCE(t) {
		t.Run(s.Name, func(t *testing.T) {
			a, errA := wireup.Open(guestHost(t, s.Hosts.A), wireup.Options{Env: s.Settings(s.Hosts.A)})
			b, errB := wireup.Open(guestHost(t, s.Hosts.B), wireup.Options{Env: s.Settings(s.Hosts.B), PID: 1})
			if errA != nil || errB != nil {
				assert.False(t, s.UCXConnects, "%v, %v", errA, errB)
				return
			}
			assert.Equal(t, s.Hosts.A.UCXLanes, loggedLanes(a, b))
			assert.Equal(t, s.Hosts.B.UCXLanes, loggedLanes(b, a))
		})
	}
}

func guestHost(t *testing.T, guest recorded.Guest) *host.Host {
	archive, err := capture.Open(guest.Archive)
	require.NoError(t, err)
	text, err := capture.Open(guest.Text)
	require.NoError(t, err)
	merged, _ := host.Merge(archive.Host, text.Host)
	return merged
}

// loggedLanes returns the lanes as UCX logs them at level info.
func loggedLanes(from, to *wireup.Worker) []string {
	endpoint, err := from.Connect(to, wireup.Request{})
	if err != nil {
		return []string{}
	}
	var names []string
	for _, lane := range endpoint.Lanes {
		name := lane.Local.Transport.String() + "/" + lane.Local.Device
		if (lane.Roles.Has(wireup.RoleAM) || lane.Roles.Has(wireup.RoleRMABW)) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return []string{"tag(" + strings.Join(names, " ") + ")"}
}
