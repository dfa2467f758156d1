package wireup_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/address"
)

func TestValidationAcceptsEveryRecordedAddress(t *testing.T) {
	pairs, accepted := slices.Concat(recorded.Pairs(t), recorded.Versions(t)), 0
	for _, older := range recorded.Older(t) {
		pairs = append(pairs, older.Pairs(t)...)
	}
	for _, p := range pairs {
		if p.EnvA["UCX_UNIFIED_MODE"] != "" || p.EnvB["UCX_UNIFIED_MODE"] != "" {
			continue
		}
		for _, packed := range [][]byte{p.A.Address, p.A.AddressNetOnly, p.B.Address, p.B.AddressNetOnly} {
			if len(packed) > 0 {
				worker, err := address.Parse(packed)
				require.NoError(t, err, p.ID)
				require.NoError(t, wireup.ValidateWorker(worker), p.ID)
				accepted++
			}
		}
	}
	assert.Greater(t, accepted, len(pairs))
}

func TestValidationRefusesWhatCrashesUCX(t *testing.T) {
	type entry = address.Entry
	iface := func(bytes ...byte) func(*entry) { return func(e *entry) { e.IfaceAddress = bytes } }
	port := func(a ibaddr.Address) func(*entry) { return func(e *entry) { e.DeviceAddress = a.Append(nil) } }
	for _, row := range []struct {
		transport string
		damage    func(*entry)
		want      string
	}{
		{"tcp", iface(), "has 0 bytes, and connecting reads 2"},
		{"ud_verbs", iface(), "connecting reads 3"},
		{"ud_mlx5", iface(1, 2), "connecting reads 3"},
		{"dc_mlx5", iface(), "connecting reads 5"},
		{"dc_mlx5", iface(1, 2, 3, 0, 0x0c, 0), "connecting reads 7"},
		{"posix", iface(1, 2, 3, 4, 5, 6, 7, 0, '/', 'a'), "connecting reads 11"},
		{"rc_verbs", port(ibaddr.NewRoCE(ibaddr.NewGID(ibaddr.DefaultPrefix, 0), ibaddr.RoCEv2)), "lower half of GID"},
		{"ud_verbs", port(ibaddr.Address{LID: 7, Flags: ibaddr.FlagInterfaceID}), "lower half of GID"},
		{"rc_mlx5", port(ibaddr.Address{LID: 7, Flags: ibaddr.FlagPathMTU, PathMTU: 6}), "path MTU code 6"},
		{"rc_mlx5", func(e *entry) { e.SegmentSize = 0 }, "segment size is 0"},
		{"rc_mlx5", func(e *entry) { e.SegmentSize = 128 }, "segment size is 128"},
		{"rc_mlx5", func(e *entry) { e.MD = 64 }, "memory domain 64"},
		{"rc_mlx5", func(e *entry) { e.Paths = 0 }, "path count"},
		{"rc_mlx5", func(e *entry) { e.Latency = math.NaN() }, "latency NaN"},
		{"rc_mlx5", func(e *entry) { e.Overhead = -1 }, "overhead -1"},
		{"rc_mlx5", func(e *entry) { e.Bandwidth = math.Inf(1) }, "bandwidth +Inf"},
	} {
		worker, err := address.Parse(recorded.Bench(t, "ib1").B.Address)
		require.NoError(t, err)
		row.damage(&worker.Entries[slices.IndexFunc(worker.Entries, func(e entry) bool { return e.Transport.String() == row.transport })])
		assert.ErrorContains(t, wireup.ValidateWorker(worker), row.want)
	}
}
