package ibaddr_test

import (
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/proptest"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
)

func unhex(t testing.TB, text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(t, err)
	return b
}

func TestRecordedAddresses(t *testing.T) {
	for _, line := range recorded.DevAddrs(t) {
		a, err := ibaddr.Parse(line.Address)
		if line.Fields == nil {
			require.Error(t, err, line.ID)
			continue
		}
		require.NoError(t, err, line.ID)
		want := line.Fields
		require.Equal(t, want.Flags&1 != 0, a.LinkLayer() == ibaddr.Ethernet, line.ID)
		require.Equal(t, []byte(want.GID), a.GID[:], line.ID)
		require.EqualValues(t, want.LID, a.LID, line.ID)
		require.EqualValues(t, want.PKey, a.PKey, line.ID)
		require.EqualValues(t, want.PathMTU, a.PathMTU, line.ID)
		require.Equal(t, want.Flags&16 != 0, a.Flags&ibaddr.FlagGIDIndex != 0, line.ID)
		if a.Flags&ibaddr.FlagGIDIndex != 0 {
			require.Equal(t, want.GIDIndex, a.GIDIndex, line.ID)
		}
		if a.LinkLayer() == ibaddr.Ethernet {
			require.EqualValues(t, want.RoCEVersion, a.RoCEVersion(), line.ID)
			require.Equal(t, want.AddrFamily == 2, a.IP().Is4(), line.ID)
		}
		if line.Text != nil {
			require.Equal(t, *line.Text, a.String(), line.ID)
		}
		packed := a.Append(nil)
		require.Equal(t, []byte(line.Address[:len(packed)]), packed, line.ID)
		if line.PackedFrom != nil {
			require.Len(t, line.Address, len(packed), line.ID)
		}
	}
}

func TestConstructorsPackWhatAPortPacks(t *testing.T) {
	gid := func(text string) ibaddr.GID {
		g, err := ibaddr.ParseGID(text)
		require.NoError(t, err)
		return g
	}
	for want, a := range map[string]ibaddr.Address{
		"00 2a00":                                   ibaddr.NewIB(42, gid("fe80::9"), false).WithPKey(0xffff).WithPathMTU(ibaddr.MTU4096),
		"40 2a00 0000000000000009":                  ibaddr.NewIB(42, gid("fe80::9"), true),
		"16 2a00 0007 04 0180":                      ibaddr.NewIB(42, gid("fec0:0:0:7::9"), false).WithPKey(0x8001).WithPathMTU(ibaddr.MTU2048),
		"60 2a00 0014050000000001 fec0000001020007": ibaddr.NewIB(42, gid("fec0:0:102:7:14:500:0:1"), false),
		"4a 00000000000000000000ffff0a000001 03":    ibaddr.NewRoCE(gid("10.0.0.1"), ibaddr.RoCEv2).WithPathMTU(ibaddr.MTU1024),
		"18 fe800000000000000000000000000009":       ibaddr.NewRoCE(gid("fe80::9"), ibaddr.RoCEv1),
	} {
		require.Equal(t, unhex(t, want), a.Append(nil))
		parsed, err := ibaddr.Parse(a.Append(nil))
		require.NoError(t, err)
		require.Equal(t, a, parsed)
		require.Empty(t, a.Oddities())
	}
	flid := ibaddr.NewIB(42, gid("fec0:0:102:7::1"), false)
	require.EqualValues(t, 0x102, flid.FLID())
}

func TestEveryTruncationIsAnErrorThatNamesItsField(t *testing.T) {
	for flags := range 256 {
		whole := append([]byte{byte(flags)}, make([]byte, ibaddr.MaxSize-1)...)
		for size := range ibaddr.Flags(flags).Size() {
			_, err := ibaddr.Parse(whole[:size:size])
			var cut *ibaddr.ParseError
			require.ErrorAs(t, err, &cut)
			require.Equal(t, size, cut.Offset+cut.Have)
			require.Less(t, cut.Have, cut.Need)
			require.GreaterOrEqual(t, cut.Have, 0)
		}
	}
	_, err := ibaddr.Parse(unhex(t, "48 000000000000000000"))
	require.EqualError(t, err, "ibaddr: GID at byte 1: need 16 bytes, have 9")
}

func TestOddities(t *testing.T) {
	for text, want := range map[string]ibaddr.Oddity{
		"02 2a00 09":                          ibaddr.OddMTU,
		"00 0000":                             ibaddr.OddNoLID,
		"00 00c0":                             ibaddr.OddMulticastLID,
		"04 2a00 0080":                        ibaddr.OddNoPartition,
		"80 2a00":                             ibaddr.OddUnusedFlag,
		"88 00000000000000000000ffff0a000001": ibaddr.OddRoCEVersion,
		"58 00000000000000000000ffff0a000001": ibaddr.OddFamily,
		"58 fe800000000000000000000000000000": ibaddr.OddNoInterfaceID,
	} {
		a, err := ibaddr.Parse(unhex(t, text))
		require.NoError(t, err)
		require.Equal(t, []ibaddr.Oddity{want}, a.Oddities(), text)
	}
}

func TestValuesAsJSON(t *testing.T) {
	type values struct {
		GID    ibaddr.GID
		GUID   ibaddr.GUID
		Prefix ibaddr.SubnetPrefix
		PKey   ibaddr.PKey
		MTU    ibaddr.MTU
		Link   ibaddr.LinkLayer
		RoCE   ibaddr.RoCEVersion
	}
	var v values
	require.NoError(t, json.Unmarshal([]byte(`{"GID":"10.0.0.1","GUID":"0x2C90300010203","Prefix":"fe80:0:0:0",
		"PKey":"8001","MTU":1024,"Link":"Ethernet","RoCE":"V2"}`), &v))
	text, err := json.Marshal(v)
	require.NoError(t, err)
	require.JSONEq(t, `{"GID":"::ffff:10.0.0.1","GUID":"0002:c903:0001:0203","Prefix":"fe80:0000:0000:0000",
		"PKey":"0x8001","MTU":1024,"Link":"ethernet","RoCE":"v2"}`, string(text))
	for _, bad := range []string{`{"GID":"x"}`, `{"GUID":"1:2:3"}`, `{"PKey":"0x10000"}`, `{"MTU":1500}`, `{"Link":"atm"}`} {
		require.Error(t, json.Unmarshal([]byte(bad), &v), bad)
	}
}

// slowParse reads an address field by field, from its layout.
func slowParse(packed []byte) (a ibaddr.Address, ok bool) {
	if len(packed) == 0 || packed[0]&0x38 == 0x30 {
		return a, false
	}
	a = ibaddr.Address{Flags: ibaddr.Flags(packed[0]), PKey: 0xffff, GID: ibaddr.GID{0xfe, 0x80}}
	for _, field := range a.Flags.Layout() {
		if len(packed) < field.Offset+field.Size {
			return a, false
		}
		b := packed[field.Offset:][:field.Size]
		switch field.Name {
		case "GID", "64-bit subnet":
			copy(a.GID[:], b)
		case "LID":
			a.LID = ibaddr.LID(b[0]) | ibaddr.LID(b[1])<<8
		case "interface id":
			copy(a.GID[8:], b)
		case "16-bit subnet":
			a.GID[1], a.GID[6], a.GID[7] = 0xc0, b[0], b[1]
		case "path MTU":
			a.PathMTU = ibaddr.MTU(b[0])
		case "GID index":
			a.GIDIndex = b[0]
		case "P_Key":
			a.PKey = ibaddr.PKey(b[0]) | ibaddr.PKey(b[1])<<8
		}
	}
	return a, true
}

func agreesWithSlowParserAndRoundTrips(t require.TestingT, packed []byte) {
	want, ok := slowParse(packed)
	got, err := ibaddr.Parse(packed)
	require.Equal(t, ok, err == nil)
	if ok {
		require.Equal(t, want, got)
		require.Equal(t, packed[:got.Flags.Size()], got.Append(nil))
		require.Contains(t, got.String(), "pkey")
	}
}

func TestParseAgreesWithSlowParser(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(0, ibaddr.MaxSize+2).Draw(t, "size")
		agreesWithSlowParserAndRoundTrips(t, rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "packed"))
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", "002a00", "162a000007040180", "4a00000000000000000000ffff0a00000103"} {
		f.Add(unhex(f, seed))
	}
	f.Fuzz(func(t *testing.T, packed []byte) { agreesWithSlowParserAndRoundTrips(t, packed) })
}

func TestParseDoesNotAllocate(t *testing.T) {
	packed := unhex(t, "162a000007040180")
	var a ibaddr.Address
	require.Zero(t, testing.AllocsPerRun(100, func() { _ = a.UnmarshalBinary(packed) }))
}

func BenchmarkParse(b *testing.B) {
	var packed []byte
	for _, resource := range recorded.Bench(b, "ib1").B.Resources {
		if resource.IB != nil {
			packed = resource.DeviceAddr
		}
	}
	var a ibaddr.Address
	b.ReportAllocs()
	for b.Loop() {
		if err := a.UnmarshalBinary(packed); err != nil {
			b.Fatal(err)
		}
	}
}
