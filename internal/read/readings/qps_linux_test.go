package readings

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/reachwire/reachwire/host"
)

func FuzzQueuePairTable(f *testing.F) {
	table := nl.NewRtAttr(attrQPTable, nil)
	entry := table.AddRtAttr(attrQPEntry, nil)
	entry.AddRtAttr(attrQPNumber, nl.Uint32Attr(7))
	entry.AddRtAttr(attrQPState, []byte{6})
	entry.AddRtAttr(attrPID, nl.Uint32Attr(9))
	entry.AddRtAttr(attrKernelName, nl.ZeroTerminated("ib_core"))
	f.Add(table.Serialize())
	f.Fuzz(func(t *testing.T, message []byte) {
		var qps host.QueuePairs
		addQPTable(&qps, message)
		total := 0
		for state, count := range qps.ByState {
			require.Contains(t, append(host.QPStates(), "UNKNOWN"), state)
			total += count
		}
		require.LessOrEqual(t, total*unix.NLA_HDRLEN, len(message))
	})
}
