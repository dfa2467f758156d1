package fuzz_test

import (
	"encoding/hex"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/fuzz"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/hostgen"
	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/address"
)

const (
	plainIB  = "002a00"
	withFLID = "602a000014050000000001fec0000001020007"
	roceV2   = "4a00000000000000000000ffff0a00000103"
)

func unhex(t require.TestingT, text string) []byte {
	packed, err := hex.DecodeString(text)
	require.NoError(t, err)
	return packed
}

func device(t *testing.T, healthy string, options fuzz.Options) *fuzz.Corrupter {
	c, err := fuzz.Device(unhex(t, healthy), options)
	require.NoError(t, err)
	return c
}

func workerAddress(t require.TestingT, network hostgen.Network, format string) []byte {
	w, err := wireup.Open(hostgen.Cluster{Network: network, Rails: 1}.Host(1), wireup.Options{Env: map[string]string{
		"UCX_ADDRESS_VERSION": format, "UCX_ADDRESS_DEBUG_INFO": "y", "UCX_TLS": "rc_x,tcp", "UCX_NET_DEVICES": "mlx5_0:1,eth0",
	}})
	require.NoError(t, err)
	packed, _, err := w.Address()
	require.NoError(t, err)
	return packed
}

func TestOutcomesOfDeviceAddresses(t *testing.T) {
	limited := fuzz.Options{Local: []ibaddr.Address{ibaddr.NewIB(1, ibaddr.NewGID(ibaddr.DefaultPrefix, 0), false).WithPKey(0x7fff)}}
	for _, c := range []struct {
		healthy string
		options fuzz.Options
		change  string
		outcome fuzz.Outcome
		rule    fuzz.Rule
	}{
		{plainIB, fuzz.Options{}, "cut inside the LID, to 2 of 3 bytes", fuzz.Malformed, fuzz.NoRule},
		{plainIB, fuzz.Options{}, "both a 16-bit and a 64-bit subnet", fuzz.Malformed, fuzz.NoRule},
		{plainIB, fuzz.Options{}, "bit 7 of the flags flipped", fuzz.Harmless, fuzz.NoRule},
		{plainIB, fuzz.Options{}, "LID 42 to 43", fuzz.Undetectable, fuzz.NoRule},
		{plainIB, fuzz.Options{}, "link layer InfiniBand to RoCE any", fuzz.Refused, fuzz.LinkLayerRule},
		{plainIB, fuzz.Options{}, "P_Key 0xffff to 0x7fff", fuzz.Harmless, fuzz.NoRule},
		{plainIB, limited, "P_Key 0xffff to 0x7fff", fuzz.Refused, fuzz.PKeyRule},
		{plainIB, fuzz.Options{}, "FLID 0 to 32343, in subnet fec0:0000:7e57:0000", fuzz.Refused, fuzz.SubnetRule},
		{withFLID, fuzz.Options{}, "FLID 258 to 32343, in subnet fec0:0000:7e57:0007", fuzz.Undetectable, fuzz.NoRule},
		{withFLID, fuzz.Options{}, "FLID 258 to 0, in subnet fec0:0000:0000:0007", fuzz.Refused, fuzz.SubnetRule},
		{roceV2, fuzz.Options{}, "RoCE version v2 to v1", fuzz.Refused, fuzz.LinkLayerRule},
		{roceV2, fuzz.Options{}, "RoCE version v2 to any", fuzz.Undetectable, fuzz.NoRule},
		{roceV2, fuzz.Options{}, "IP address 10.0.0.1 to fd00::a00:1", fuzz.Refused, fuzz.RouteRule},
		{roceV2, fuzz.Options{}, "IP address 10.0.0.1 to 192.0.2.1", fuzz.Refused, fuzz.RouteRule},
		{roceV2, fuzz.Options{Unrouted: netip.MustParseAddr("172.16.0.9")}, "IP address 10.0.0.1 to 172.16.0.9", fuzz.Refused, fuzz.RouteRule},
		{"4800000000000000000000ffffc0000207", fuzz.Options{}, "IP address 192.0.2.7 to 198.51.100.1", fuzz.Refused, fuzz.RouteRule},
	} {
		all := slices.Collect(device(t, c.healthy, c.options).Variants(0))
		at := slices.IndexFunc(all, func(v fuzz.Variant) bool { return v.Change == c.change })
		require.GreaterOrEqual(t, at, 0, c.change)
		assert.Equal(t, []any{c.outcome, c.rule}, []any{all[at].Outcome, all[at].Rule}, c.change)
	}
}

func TestEveryCorruptionIsMadeAndCanBeSkipped(t *testing.T) {
	made := func(options fuzz.Options) (found []fuzz.Corruption) {
		worker, err := fuzz.Worker(workerAddress(t, hostgen.InfiniBand, "v1"), options)
		require.NoError(t, err)
		for _, c := range []*fuzz.Corrupter{device(t, roceV2, options), worker} {
			for v := range c.Variants(30) {
				found = append(found, v.Corruption)
			}
		}
		slices.Sort(found)
		return slices.Compact(found)
	}
	assert.Equal(t, fuzz.Corruptions(), made(fuzz.Options{}))
	assert.Equal(t, []fuzz.Corruption{fuzz.Truncate}, made(fuzz.Options{Skip: fuzz.Corruptions()[1:]}))
	for _, corruption := range fuzz.Corruptions() {
		parsed, err := fuzz.ParseCorruption(corruption.String())
		require.NoError(t, err)
		assert.Equal(t, corruption, parsed)
	}
}

func TestAWorkerIsCutAtEveryField(t *testing.T) {
	for _, format := range []string{"v1", "v2"} {
		healthy := workerAddress(t, hostgen.RoutedRoCE, format)
		c, err := fuzz.Worker(healthy, fuzz.Options{Skip: fuzz.Corruptions()[1:]})
		require.NoError(t, err)
		var cuts []int
		for v := range c.Variants(0) {
			require.Equal(t, fuzz.Malformed, v.Outcome, v.Change)
			cuts = append(cuts, len(v.Address))
		}
		fields, err := address.Layout(healthy, address.Format{})
		require.NoError(t, err)
		for _, field := range fields {
			assert.True(t, field.Size == 0 || slices.Contains(cuts, field.Offset), field)
		}
	}
}

func TestVariantsDependOnlyOnTheSeedAndTheirNumber(t *testing.T) {
	healthy := unhex(t, roceV2)
	c, err := fuzz.Device(healthy, fuzz.Options{Seed: 7})
	require.NoError(t, err)
	first := slices.Collect(c.Variants(20))
	require.Len(t, first, c.Systematic()+20)
	clear(healthy)
	for number, want := range slices.Backward(first) {
		v, ok := c.At(number)
		require.True(t, ok)
		require.Equal(t, want, v)
		clear(v.Address)
	}
	other := slices.Collect(device(t, roceV2, fuzz.Options{Seed: 8}).Variants(20))
	assert.Equal(t, first[:c.Systematic()], other[:c.Systematic()])
	assert.NotEqual(t, first, other)
}

func TestContract(t *testing.T) {
	refuse, accept := fuzz.Reply{Reaction: fuzz.Refuse, Reason: "why"}, fuzz.Reply{Reaction: fuzz.Accept}
	replies := []fuzz.Reply{accept, refuse, {Reaction: fuzz.Refuse}, {Reaction: fuzz.Unsure}, {Reaction: fuzz.Crash}, {Reaction: fuzz.Hang}}
	for outcome, want := range map[fuzz.Outcome][]fuzz.Breach{
		fuzz.Malformed:    {fuzz.MissedMalformed, 0, fuzz.GaveNoReason, 0},
		fuzz.Refused:      {fuzz.MissedRefusal, 0, fuzz.GaveNoReason, fuzz.MissedRefusal},
		fuzz.Harmless:     {0, fuzz.RefusedHarmless, fuzz.RefusedHarmless, fuzz.RefusedHarmless},
		fuzz.Undetectable: {0, 0, fuzz.GaveNoReason, 0},
		fuzz.Partial:      {0, 0, fuzz.GaveNoReason, 0},
	} {
		var got []fuzz.Breach
		for _, reply := range replies {
			got = append(got, fuzz.Variant{Corruption: fuzz.BitFlip, Outcome: outcome}.Judge(reply))
		}
		assert.Equal(t, append(want, fuzz.Crashed, fuzz.Hung), got, outcome)
	}

	var report fuzz.Report
	for range 3 {
		require.False(t, report.Over())
		report.Add(fuzz.Variant{Corruption: fuzz.BitFlip}, fuzz.Reply{Reaction: fuzz.Hang})
	}
	assert.True(t, report.Over())
}

// FuzzCorrupter corrupts whatever passes for healthy.
func FuzzCorrupter(f *testing.F) {
	for _, healthy := range []string{plainIB, withFLID, roceV2} {
		f.Add(unhex(f, healthy), uint16(0))
	}
	f.Add(workerAddress(f, hostgen.InfiniBand, "v1"), uint16(1))
	f.Add(workerAddress(f, hostgen.RoutedRoCE, "v2"), uint16(2))
	f.Fuzz(func(t *testing.T, healthy []byte, start uint16) {
		for _, open := range []func([]byte, fuzz.Options) (*fuzz.Corrupter, error){fuzz.Device, fuzz.Worker} {
			c, err := open(healthy, fuzz.Options{Seed: uint64(start)})
			if err != nil {
				continue
			}
			const most = 300
			step := 1 + c.Systematic()/most
			for number := int(start) % step; number < c.Systematic()+20; number += step {
				v, ok := c.At(number)
				require.True(t, ok)
				require.NotEqual(t, c.Healthy().Address, v.Address, v.Change)
				require.True(t, v.Change != "" && (v.Rule != fuzz.NoRule) == (v.Outcome == fuzz.Refused), v)
			}
		}
	})
}
