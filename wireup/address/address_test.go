package address_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/internal/testkit/proptest"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/wireup/address"
)

// Written by UCX 1.22.0.
const (
	selfV1      = "20 dabc34e66896443c 0000 6375 77cc2b32 00409750 00000000 004f03c0 88 aa40235659caefdb 8680"
	selfV2      = "6102 9df5a3be6e5403a6 0080 6375 4426000080001b03 88 c8279a671ac80b01"
	selfUnified = "20 73ee94563311b68b 0000 6375 80 00000080 f3c69b7c894ca22c 8680"
	tcpV1       = "20 314ac4d7fcf63c68 000e 0102e7895990d87e55bdf9ffffef cf19 17b75138 539e3e4b d7e03737 01132300 82 8e57 8680"
	tcpV2       = "6102 bc98fe3da3ea44a2 008e 0102e7895990d87e55bdf9ffffef cf19 0c015a0180008b00 82 a1e9"

	// tcpEntry is a v2 transport entry up to its length byte.
	tcpEntry = "cf19 0c015a0180008b00 "
)

var unified = address.Format{Unified: []address.UnifiedResource{
	{Open: true, IfaceAddressSize: 8, EndpointAddressSize: 3, Attributes: address.Attributes{Bandwidth: 1e9, Flags: address.Put | address.Atomic64}},
	{},
}}

func unhex(text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return b[:len(b):len(b)]
}

func TestRealAddressesRoundTrip(t *testing.T) {
	for text, format := range map[string]address.Format{selfV1: {}, selfV2: {}, tcpV1: {}, tcpV2: {}, selfUnified: unified} {
		var a address.Address
		require.NoError(t, a.Unpack(append(unhex(text), 0xaa), format))
		assert.Equal(t, len(unhex(text)), a.Size)
		assert.EqualValues(t, 22, a.Release)
		packed, err := a.Append(nil, format)
		require.NoError(t, err)
		assert.Equal(t, unhex(text), packed)
	}
}

func TestV2RoundsNumbers(t *testing.T) {
	a, err := address.Parse(unhex(tcpV2))
	require.NoError(t, err)
	assert.Equal(t, address.Attributes{
		Overhead: 2048e-9, Latency: 10752e-9, Bandwidth: 512 << 20, SegmentSize: 8192, Priority: 1,
		Flags: address.ConnectToIface | address.AMSync | address.Put | address.EventReceive,
	}, a.Entries[0].Attributes)
	assert.Equal(t, float64(1<<41), address.RoundBandwidth(1e20), "an overflow is half of the range's end")
	assert.Equal(t, 16e-9, address.RoundLatency(1e-9))
	assert.True(t, math.IsInf(address.RoundBandwidth(math.Inf(1)), 1))
	assert.True(t, math.IsNaN(address.RoundBandwidth(math.NaN())))
}

func TestEveryV2NumberRoundTrips(t *testing.T) {
	for exponent := 1; exponent <= 12; exponent++ {
		for mantissa := range 16 {
			packed := unhex(fmt.Sprintf("6100 0080 cf19 %[1]x%[2]x %[1]x%[2]x %[1]x%[2]x 01 8000 8b00 80", mantissa, exponent))
			a, err := address.Parse(packed)
			require.NoError(t, err)
			again, err := a.Append(nil, address.Format{})
			require.NoError(t, err)
			require.Equal(t, packed, again)
		}
	}
}

func TestOlderWriters(t *testing.T) {
	const entry = "6375 77cc2b32 004097d0 00000000 004f03c0 80" // the bandwidth is negative
	for text, want := range map[string]struct{ release, md, uuid int }{
		"00 0700000000000000 6380" + entry:          {0, 3, 0}, // before 1.12: a uuid without its flag
		"20 0700000000000000 6300" + entry + "8280": {18, 3, 7},
		"20 0700000000000000 6300" + entry + "8380": {19, 0x63, 7},
		"20 0700000000000000 6300" + entry + "8f80": {15, 3, 7},
	} {
		var a address.Address
		require.NoError(t, a.Unpack(unhex(text), address.Format{ProcessesPerNode: 4}))
		assert.Equal(t, want, struct{ release, md, uuid int }{int(a.Release), int(a.Entries[0].MD), int(a.UUID)})
		assert.Equal(t, float64(19360<<20)/4, a.Entries[0].Bandwidth)
	}
}

func TestDevicesAreMergedByPCIFunction(t *testing.T) {
	a, err := address.Parse(unhex("6100" + "002005" + tcpEntry + "80" + "8100" + "0100" + tcpEntry + "80" +
		"0200" + tcpEntry + "80" + "03a005" + tcpEntry + "80"))
	require.NoError(t, err)
	var devices []uint8
	for _, e := range a.Entries {
		devices = append(devices, e.Device)
	}
	assert.Equal(t, []uint8{0, 1, 2, 0}, devices)
}

func TestBadInput(t *testing.T) {
	entries := func(n int) string { return "6100 0080" + strings.Repeat(tcpEntry+"00", n-1) + tcpEntry + "80" }
	endpoints := func(n int) string { return "6100 0080" + tcpEntry + "c0" + strings.Repeat("0000", n-1) + "0080" }
	for _, test := range []struct {
		text   string
		format address.Format
		want   string
	}{
		{text: "", want: "header at byte 0: need 1 bytes, have 0"},
		{text: "22" + selfV1[2:], want: "header at byte 0: format 2 is neither"},
		{text: "6101 ff 41", want: "worker name at byte 3: need 255 bytes, have 1"},
		{text: "6100 009f ff 00", want: "device address of entry 0 at byte 5: need 255 bytes, have 1"},
		{text: "6100 0080 cf19 0c015a01 80", want: "segment size of entry 0 at byte 10: need 2 bytes, have 1"},
		{text: strings.Replace(selfV1, "00409750", "00000080", 1), want: "bandwidth of entry 0 at byte 17: it is zero"},
		{text: strings.Replace(tcpV2, "0c015a", "0c005a", 1), want: "bandwidth of entry 0 at byte 29: it is zero"},
		{text: entries(128)},
		{text: entries(129), want: "transport checksum of entry 128 at byte 1412: more than 128 entries"},
		{text: endpoints(64)},
		{text: endpoints(65), want: "ep address of entry 0 at byte 143: more than 64 ep addresses"},
		{text: strings.Replace(selfUnified, "6375 80", "6375 81", 1), format: unified, want: "at byte 13: the reader has no resource 1"},
		{text: strings.Replace(selfUnified, "6375 80", "6375 82", 1), format: unified, want: "at byte 13: the reader has no resource 2"},
	} {
		var a address.Address
		err := a.Unpack(unhex(test.text), test.format)
		if test.want == "" {
			assert.NoError(t, err)
			continue
		}
		assert.ErrorContains(t, err, test.want)
		assert.Empty(t, a.Entries)
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	for want, a := range map[string]address.Address{
		"device address length is 32, and v1 allows 31":  {Entries: []address.Entry{{DeviceAddress: make([]byte, 32)}}},
		"iface address length is 256, and v2 allows 255": {Version: address.V2, Entries: []address.Entry{{IfaceAddress: make([]byte, 256)}}},
		"memory domain before 1.19 is 32":                {Entries: []address.Entry{{MD: 32}}},
		"number of entries is 129":                       {Entries: make([]address.Entry, 129)},
		"number of ep addresses is 65":                   {Entries: []address.Entry{{Endpoints: make([]address.Endpoint, 65)}}},
		"ep lane is 64":                                  {Entries: []address.Entry{{Endpoints: []address.Endpoint{{Lane: 64}}}}},
		"name length is 256":                             {Flags: address.HasName, Name: make([]byte, 256)},
		"no format v3":                                   {Version: 2},
	} {
		packed, err := a.Append(nil, address.Format{})
		assert.ErrorContains(t, err, want)
		assert.Empty(t, packed)
	}
}

func drawAddress(t *rapid.T, format address.Format) *address.Address {
	blob := func(most int) []byte {
		size := rapid.OneOf(rapid.IntRange(0, 8), rapid.SampledFrom([]int{30, 31, 32, 62, 63, 64, 255})).Draw(t, "size")
		return bytes.Repeat([]byte{rapid.Byte().Draw(t, "fill")}, min(size, most))
	}
	a := &address.Address{Version: address.Version(rapid.IntRange(0, 1).Draw(t, "version")), Release: 22,
		Flags: address.HasUUID | address.HasClientID, UUID: rapid.Uint64().Draw(t, "uuid"), ClientID: rapid.Uint64().Draw(t, "client")}
	if format.Context <= address.Wireup && rapid.Bool().Draw(t, "named") {
		a.Flags, a.Name = a.Flags|address.HasName, blob(255)
	}
	device, iface, md, segment := 255, 255, 255, uint32(8192)
	if a.Version == address.V1 {
		device, iface, md, segment = 31, 63, 127, math.MaxUint32
	}
	for group := range uint8(rapid.IntRange(1, 4).Draw(t, "devices")) {
		e := address.Entry{Group: group, Device: group, SysDevice: group | 255*uint8(rapid.IntRange(0, 1).Draw(t, "unknown")),
			MD: uint8(rapid.IntRange(0, md).Draw(t, "md")), Paths: rapid.Byte().Draw(t, "paths"), DeviceAddress: blob(device)}
		for range rapid.IntRange(1, 3).Draw(t, "transports") {
			e.Transport, e.IfaceAddress, e.Endpoints = address.Checksum(rapid.Uint16().Draw(t, "transport")), blob(iface), nil
			e.Attributes = address.Attributes{Bandwidth: float64(rapid.IntRange(16, 31).Draw(t, "bandwidth") << 30), SegmentSize: segment,
				Priority: rapid.Byte().Draw(t, "priority"), Flags: address.Flags(rapid.IntRange(0, 1023).Draw(t, "flags"))}
			if format.Context == address.Wireup || format.Context == address.ConnectionManager {
				e.Resource = rapid.Byte().Draw(t, "resource")
			}
			for range rapid.IntRange(0, 2).Draw(t, "endpoints") {
				e.Endpoints = append(e.Endpoints, address.Endpoint{Lane: uint8(rapid.IntRange(0, 63).Draw(t, "lane")), Address: blob(255)})
			}
			a.Entries = append(a.Entries, e)
		}
	}
	return a
}

func TestRoundTripAndEveryTruncation(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		format := address.Format{Context: address.Context(rapid.IntRange(0, 3).Draw(t, "context"))}
		want := drawAddress(t, format)
		packed, err := want.Append(nil, format)
		require.NoError(t, err)
		var got address.Address
		require.NoError(t, got.Unpack(packed, format))
		for i := range got.Entries {
			got.Entries[i].Capabilities = 0
		}
		want.Size = len(packed)
		require.Equal(t, want, &got)

		fields, err := address.Layout(packed, format)
		require.NoError(t, err)
		for _, field := range fields {
			if field.Size > 0 {
				cut := field.Offset + field.Size - 1
				require.Equal(t, &address.ParseError{Field: field, Have: field.Size - 1}, got.Unpack(packed[:cut], format))
			}
		}
	})
}

func TestReuseDoesNotAllocate(t *testing.T) {
	packed := unhex("6100 0080" + tcpEntry + "00" + tcpEntry + "c0 02aabb00 01cc81")
	var a address.Address
	var out []byte
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		if a.Unpack(packed, address.Format{}) == nil {
			out, _ = a.Append(out[:0], address.Format{})
		}
	}))
	assert.Equal(t, packed, out)
}

func FuzzUnpack(f *testing.F) {
	for _, text := range []string{selfV1, selfV2, selfUnified, tcpV1, tcpV2, "6100 0080" + tcpEntry + "c0 02aabb00 01cc81", "6100ff"} {
		f.Add(unhex(text), byte(0))
		f.Add(unhex(text), byte(4))
	}
	f.Fuzz(func(t *testing.T, packed []byte, mode byte) {
		format := address.Format{Context: address.Context(mode & 3)}
		if mode&4 != 0 {
			format.Unified = unified.Unified
		}
		var a address.Address
		err := a.Unpack(packed, format)
		fields, layoutErr := address.Layout(packed, format)
		require.Equal(t, err, layoutErr)
		end := 0
		for _, field := range fields {
			require.Equal(t, end, field.Offset)
			end += field.Size
		}
		if err != nil {
			require.LessOrEqual(t, err.(*address.ParseError).Offset, len(packed)) //nolint:errorlint // the type is promised
			return
		}
		require.Equal(t, a.Size, end)
		again, err := a.Append(nil, format)
		require.NoError(t, err)
		var b address.Address
		require.NoError(t, b.Unpack(again, format))
		require.Len(t, b.Entries, len(a.Entries))
		for i, e := range a.Entries {
			// The numbers of a damaged address may be NaN or out of v2's range.
			e.Overhead, e.Latency, e.Bandwidth = 0, 0, 0
			b.Entries[i].Overhead, b.Entries[i].Latency, b.Entries[i].Bandwidth = 0, 0, 0
			require.Equal(t, e, b.Entries[i])
		}
	})
}

func ExampleParse() {
	a, err := address.Parse(unhex(tcpV1))
	if err != nil {
		panic(err)
	}
	for _, e := range a.Entries {
		fmt.Printf("%v from UCX 1.%d, port %x: %v\n", e.Transport, a.Release, e.IfaceAddress, e.Flags)
	}
	_, err = address.Parse(unhex(tcpV1)[:20])
	fmt.Println(err)
	// Output:
	// tcp from UCX 1.22, port 8e57: connect_to_iface, am_sync, put, event_recv
	// worker address: device address of entry 0 at byte 11: need 14 bytes, have 9
}

func BenchmarkUnpack8NICs(b *testing.B) {
	pair := recorded.Bench(b, "ib8")
	var a address.Address
	b.ReportAllocs()
	for b.Loop() {
		if err := a.Unpack(pair.B.Address, address.Format{}); err != nil || len(a.Entries) != len(pair.B.Resources) {
			b.Fatal(err)
		}
	}
}
