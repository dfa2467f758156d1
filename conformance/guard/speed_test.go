//go:build conformance

package guard_test

import (
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reachwire/reachwire/ibaddr"
	"github.com/reachwire/reachwire/internal/testkit/recorded"
	"github.com/reachwire/reachwire/wireup"
	"github.com/reachwire/reachwire/wireup/address"
)

// anotherPeer returns a worker like the given one on another host, so that no answer about an earlier peer serves.
func anotherPeer(t testing.TB, packed []byte, number int) []byte {
	worker, err := address.Parse(packed)
	require.NoError(t, err)
	worker.UUID += uint64(number)
	for i := range worker.Entries {
		entry := &worker.Entries[i]
		entry.DeviceAddress = slices.Clone(entry.DeviceAddress)
		const tcpIPv4Size = 6
		if port, err := ibaddr.Parse(entry.DeviceAddress); err == nil && wireup.TransportOf(entry).IsIB() {
			port.LID += ibaddr.LID(8 * number)
			port.GID[15] += byte(number)
			entry.DeviceAddress = port.Append(nil)
		} else if len(entry.DeviceAddress) == tcpIPv4Size {
			entry.DeviceAddress[tcpIPv4Size-1] += byte(number)
		}
	}
	packed, err = worker.Append(nil, address.Format{})
	require.NoError(t, err)
	return packed
}

func (p *labProcess) microseconds(t testing.TB) float64 {
	nanoseconds, err := strconv.ParseFloat(p.line(t), 64)
	require.NoError(t, err)
	return nanoseconds / 1000
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkEndpoints times ucp_ep_create in two processes, one under the guard, which take turns on the same new peers.
func BenchmarkEndpoints(b *testing.B) {
	const slowest, burst = 1 / 1.1, 10
	program := compile(b, "timing.c", "")
	fmt.Printf("%-7s %12s %12s %9s %9s %22s\n", "", "UCX", "guarded", "quicker", "target", "start: UCX, guarded")
	for _, target := range []struct {
		pair    string
		peers   int
		speedup float64
	}{{"ib1", 150, slowest}, {"ib8", 100, slowest}, {"roce1", 150, slowest}, {"roce8", 20, 3}} {
		pair := recorded.Bench(b, target.pair)
		hostFile := describedHost(b, recorded.Description(b, pair.HostIDA))
		processes := []*labProcess{start(b, hostFile, nil, program, tag), start(b, hostFile, nil, guarded(b, program, tag)...)}
		starts := []float64{processes[0].microseconds(b), processes[1].microseconds(b)}
		var times [2][]float64
		for first := 0; first < target.peers; first += burst {
			var lines string
			for number := range burst {
				lines += hex.EncodeToString(anotherPeer(b, pair.B.Address, first+number)) + "\n"
			}
			for side, process := range processes {
				_, err := io.WriteString(process.in, lines)
				require.NoError(b, err)
				for range burst {
					times[side] = append(times[side], process.microseconds(b))
				}
			}
		}
		plain, withGuard := median(times[0]), median(times[1])
		fmt.Printf("%-7s %9.1f µs %9.1f µs %8.2fx %8.2fx %10.0f ms %5.0f ms\n", target.pair, plain, withGuard, plain/withGuard, target.speedup, starts[0]/1000, starts[1]/1000)
		if plain/withGuard < target.speedup {
			b.Errorf("%s misses its target", target.pair)
		}
	}
}
