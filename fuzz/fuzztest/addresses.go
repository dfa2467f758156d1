package fuzztest

import (
	"encoding/binary"
	"net/netip"

	"pgregory.net/rapid"

	"github.com/reachwire/reachwire/fuzz"
	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/wireup"
)

// usually draws from a few values that shrink to the first, and now and then any.
// Two draws then often agree, which is where predicates go deepest.
func usually[T any](other *rapid.Generator[T], few ...T) *rapid.Generator[T] {
	usual := rapid.SampledFrom(few)
	return rapid.OneOf(usual, usual, usual, other)
}

func pkeys() *rapid.Generator[ibaddr.PKey] {
	return usually(rapid.Map(rapid.Uint16Min(1), func(n uint16) ibaddr.PKey { return ibaddr.PKey(n) }), ibaddr.DefaultPKey, 0x7fff, 0x8001, 0x0001)
}

func prefixes() *rapid.Generator[ibaddr.SubnetPrefix] {
	const siteLocal, flid = 0xfec0 << 48, 1 << 16
	return usually(rapid.Map(rapid.Uint64Min(1), func(n uint64) ibaddr.SubnetPrefix { return ibaddr.SubnetPrefix(n) }),
		ibaddr.DefaultPrefix, siteLocal|1, siteLocal|2, siteLocal|flid|1, siteLocal|2*flid|2)
}

// DeviceAddresses generates the addresses of InfiniBand and RoCE ports. They
// shrink to LID 1 in the default subnet and partition.
func DeviceAddresses() *rapid.Generator[ibaddr.Address] {
	return rapid.Custom(func(t *rapid.T) (a ibaddr.Address) {
		if rapid.Bool().Draw(t, "RoCE") {
			version := rapid.SampledFrom([]ibaddr.RoCEVersion{ibaddr.RoCEv2, ibaddr.RoCEv2, ibaddr.RoCEv1, ibaddr.RoCEAny}).Draw(t, "version")
			a = ibaddr.NewRoCE(ibaddr.GIDFromIP(drawIP(t)), version)
		} else {
			lid := ibaddr.LID(rapid.IntRange(1, int(ibaddr.MaxUnicastLID)).Draw(t, "LID"))
			guid := ibaddr.GUID(usually(rapid.Uint64(), 0, 1).Draw(t, "GUID"))
			a = ibaddr.NewIB(lid, ibaddr.NewGID(prefixes().Draw(t, "subnet"), guid), guid != 0)
		}
		if mtu := rapid.SampledFrom([]ibaddr.MTU{ibaddr.MTU4096, ibaddr.MTU1024, ibaddr.MTU256}).Draw(t, "MTU"); mtu != ibaddr.MTU4096 {
			a = a.WithPathMTU(mtu)
		}
		return a.WithPKey(pkeys().Draw(t, "P_Key"))
	})
}

// drawIP draws from 10.0.0.0/8 and fd00::/8.
func drawIP(t *rapid.T) netip.Addr {
	number := usually(rapid.Uint32Range(1, 1<<24-1), 1, 2, 1<<16|1).Draw(t, "IP")
	ip := [16]byte{0: 0xfd}
	binary.BigEndian.PutUint32(ip[12:], number)
	if rapid.Bool().Draw(t, "IPv6") {
		return netip.AddrFrom16(ip)
	}
	return netip.AddrFrom4([4]byte{10, ip[13], ip[14], ip[15]})
}

// WorkerAddresses generates packed worker addresses, of [Hosts] under [Settings].
func WorkerAddresses() *rapid.Generator[[]byte] {
	return rapid.Custom(func(t *rapid.T) []byte {
		var packed []byte
		w, err := wireup.Open(Hosts().Draw(t, "host").Host, wireup.Options{Env: Settings().Draw(t, "settings")})
		if err == nil {
			packed, _, err = w.Address()
		}
		if err != nil {
			t.Skip(err)
		}
		return packed
	})
}

// Variants generates a corrupter's variants. They shrink to the first systematic one.
func Variants(c *fuzz.Corrupter) *rapid.Generator[fuzz.Variant] {
	return rapid.Custom(func(t *rapid.T) fuzz.Variant {
		// Rapid favours small numbers, and a large worker has thousands of variants.
		const prime, random = 1_000_003, 1000
		v, ok := c.At(rapid.IntRange(0, 1<<20).Draw(t, "variant") * prime % (c.Systematic() + min(c.Systematic()+1, random)))
		if !ok {
			t.Skip("the options skip the random variants")
		}
		return v
	})
}
