package joblog

import (
	"strings"

	"github.com/reachwire/reachwire/fabric"
)

// pytorch is torch.distributed: the watchdog over NCCL's operations, and the store and Gloo, through which the ranks meet.
var pytorch = &program{
	name: "PyTorch", stack: ncclStack,
	marks: append(glogMarks("ProcessGroupNCCL.cpp:", "ProcessGroupGloo.cpp:", " socket.cpp:", "TCPStore.cpp:"),
		mark{phrase: "DistNetworkError"}, mark{phrase: "DistStoreError"}, mark{phrase: "gloo/transport/", until: "] ", holds: isNotQuiet}),
	lines: []message{
		on(means(collectiveTimeout), "Watchdog caught collective operation timeout", "watchdog got stuck"),
		on(means(gloo), "connectFullMesh failed"),
	},
	errors: []message{
		on(means(gloo), "connect [", "connection refused", "unable to find address", "unable to find interface"),
		on((*Log).readStoreError, "client socket has", "clients joined", "waiting for clients"),
		on(openSocket.failed, "server socket"),
		on((*Log).readPeerClosed, "failed to recv", "connection was likely closed"),
		on(means(collectiveTimeout), "timed out waiting", "wait timeout"),
		on(means(misused), "backend constrained to"),
		on(means(jobAborted), "async exception", "watchdog thread terminated", "waiting for future", "future for", "failed or timed out", "process down",
			"last enqueued", "failure detected by watchdog", "stack trace of the failed", "dump", "exception (either"),
	},
}

var (
	collectiveTimeout = newKind(fabric.MissingFacts, halt, "An operation waited for other ranks until its time ran out. One may have ended, hung or skipped the call, or the network may have dropped its data.",
		readEarlier+"{hosts}").needing(noAnswer).as(echo)
	jobAborted = newKind(fabric.MissingFacts, halt, "PyTorch gave up on its process group, after an error or a timeout.", readEarlier+" "+logMore).needing(noAnswer).as(aftermath)
	noStore    = newKind(fabric.MissingFacts, fatal, "The ranks did not all reach PyTorch's store, where they meet over TCP before RDMA is tried.",
		"Check that every rank started, that MASTER_ADDR resolves on each host to that of rank 0, and that no firewall closes MASTER_PORT.")
	gloo = newKind(fabric.MissingFacts, fatal, "Gloo, which PyTorch runs over TCP, did not connect the ranks.",
		"Set GLOO_SOCKET_IFNAME to an interface that no firewall closes. Without it Gloo takes the address of the host's name, which may be a loopback one.")
)

func isNotQuiet(m *line) bool { return !m.isQuiet() }

// readStoreError reads "The client socket has timed out after 600000ms while trying to connect to (node01, 29500)."
func (l *Log) readStoreError(m *line) bool {
	e := event{kind: noStore}
	if _, rest, ok := strings.Cut(m.tail, " ("); ok && strings.HasPrefix(rest[len(firstWord(rest)):], ", ") {
		e.peer = peerIn(firstWord(rest) + "<0>")
	}
	return l.add(m, e)
}
