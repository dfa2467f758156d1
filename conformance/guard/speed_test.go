//go:build conformance

package guard_test

import (
	"encoding/hex"
	"fmt"
	"io"
	"math"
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

// A cost is that of UCX alone and that under the guard, in microseconds.
type cost [2]float64

// timeEndpoints has two processes take turns on the same new peers, and lowers the costs to the best that it sees.
func timeEndpoints(b *testing.B, program string, pair *recorded.Pair, peers int, starting, connecting *cost) {
	const burst = 10
	hostFile := describedHost(b, recorded.Description(b, pair.HostIDA))
	processes := []*labProcess{start(b, hostFile, nil, program, tag), start(b, hostFile, nil, guarded(b, program, tag)...)}
	for side, process := range processes {
		starting[side] = min(starting[side], process.microseconds(b))
		defer process.in.Close()
	}
	for first := 0; first < peers; first += burst {
		var lines string
		for number := range burst {
			lines += hex.EncodeToString(anotherPeer(b, pair.B.Address, first+number)) + "\n"
		}
		for side, process := range processes {
			_, err := io.WriteString(process.in, lines)
			require.NoError(b, err)
			mean := 0.0
			for range burst {
				mean += process.microseconds(b) / burst
			}
			connecting[side] = min(connecting[side], mean)
		}
	}
}

func BenchmarkEndpoints(b *testing.B) {
	const slowest = 1 / 1.1
	program := compile(b, "timing.c", "")
	fmt.Printf("%-7s %12s %12s %9s %9s %22s\n", "", "UCX", "guarded", "quicker", "target", "start: UCX, guarded")
	for _, target := range []struct {
		pair        string
		runs, peers int
		speedup     float64
	}{{"ib1", 3, 240, slowest}, {"ib8", 2, 100, slowest}, {"roce1", 3, 240, slowest}, {"roce8", 1, 30, 3}} {
		starting, connecting := cost{math.Inf(1), math.Inf(1)}, cost{math.Inf(1), math.Inf(1)}
		for range target.runs {
			timeEndpoints(b, program, recorded.Bench(b, target.pair), target.peers, &starting, &connecting)
		}
		speedup := connecting[0] / connecting[1]
		fmt.Printf("%-7s %9.1f µs %9.1f µs %8.2fx %8.2fx %10.0f ms %5.0f ms\n",
			target.pair, connecting[0], connecting[1], speedup, target.speedup, starting[0]/1000, starting[1]/1000)
		if speedup < target.speedup {
			b.Errorf("%s misses its target", target.pair)
		}
	}
}
