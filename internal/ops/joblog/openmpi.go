package joblog

import (
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
)

// openMPIOverUCX is the part of Open MPI that hands its messages to UCX.
var openMPIOverUCX = &program{
	name: "Open MPI", stack: ucxStack,
	marks: []mark{{phrase: "pml_ucx.c:", until: "Error: ", holds: isPMLError}},
	lines: []message{on(means(noPML), "PML ucx cannot be selected", "selected pml ob1, but peer", "selected pml ucx, but peer")},
	errors: []message{
		on(means(statusOnly), "create ucp worker", "resolve ucx endpoint"),
		on(means(noPeerAddress), "receive ucx worker address", "distribute ep connection"),
		on(means(notStarted), "worker address", "worker thread level"),
	},
}

// openMPI is the rest: its own TCP and verbs transports, and the texts between lines of dashes.
var openMPI = &program{
	name: "Open MPI",
	stack: &stack{
		devices: "btl_openib_if_include", gidIndex: "btl_openib_gid_index", sockets: "btl_tcp_if_include",
		rails: "one port in btl_openib_if_include", debug: "--mca btl_base_verbose 100", model: pair.Verbs,
	},
	marks: []mark{{phrase: "][btl_tcp", until: "] "}, {phrase: "][btl_openib", until: "] "}, {phrase: "/btl/tcp/btl_tcp", until: "] "}, {phrase: "/openib/btl_openib", until: "] "}},
	lines: []message{
		on((*Log).readHelpConnect, "Open MPI failed to TCP connect"),
		on(means(wrongProcess), "Open MPI failed to handshake", "Open MPI detected an inbound MPI TCP", "Open MPI accepted a TCP connection"),
		on(means(noBTL), "MPI processes are unable to reach each other"),
		on(means(noDaemon), "does not know how to route a message", "unable to complete a TCP connection", "unable to reliably start one or more daemons"),
		on(means(peerClosed), "peer process has unexpectedly disconnected", "has lost communication with a remote daemon"),
		on(openSocket.failed, "The accept(3) system call failed", "failed to get or set flags on a TCP"),
		on(means(silentPeer), "InfiniBand retry count between two MPI"),
		on(means(badCompletion), "\"receiver not ready\" retry count"),
		on(means(lowMemlock), "allocate some locked memory", "allow registering part of your physical"),
		on(means(queueRefused), "create an internal queue"),
		on(means(pinnedGID), "GID index that was too large"),
		on(means(openibSkipped), "error initializing an OpenFabrics device", "no active ports detected", "nonexistent OpenFabrics devices",
			"No OpenFabrics connection schemes", "for Open MPI 4.0 and later, infiniband ports"),
		on(means(noPeerAddress), "OFI MTL was not able to find endpoint"),
		on(means(failureReturned), "failed an OFI Libfabric library call"),
	},
	errors: []message{
		on((*Log).readStatusNumber, "status number"),
		on(means(wrongProcess), "unexpected process identifier"),
		on(means(noBTL), "reachable pairing"),
		on(means(noPeerAddress), "opal_modex_recv"),
		on(openSocket.failed, "no port available", "ipv6_v6only", "so_reuseaddr", "bind on local"),
		on((*Log).readPeerClosed, "readv failed", "writev failed", "recv("),
		on(means(notStarted), "progress event base", "progress thread init"),
		on(means(misused), "invalid socket state", "invalid connection state"),
	},
}

var (
	noPML = newKind(fabric.TransportNotAvailable, fatal, "Open MPI could not use UCX on some or all hosts.",
		"Check ucx_info -d on each host. --mca pml_base_verbose 10 says why UCX was turned down.").needing(noPort)
	noBTL = newKind(fabric.TransportNotAvailable, fatal, "None of Open MPI's transports reaches the peer.",
		"Check that --mca btl includes self and a network transport, and that {sockets} names interfaces that share a network.").needing(noPort)
	wrongProcess = newKind(fabric.ManagementNIC, fatal, "A TCP connection of Open MPI came from, or ended at, an unexpected address. Most often a bridge has the same one on every host, or NAT is in the way.",
		"Name the real interfaces in {sockets}.")
	noDaemon = newKind(fabric.MissingFacts, fatal, "Open MPI's daemons did not start or did not reach each other. They use ssh and TCP, and not RDMA.",
		"Check ssh to each host, the same Open MPI in its PATH, the firewall, and oob_tcp_if_include.")
	noPeerAddress = newKind(fabric.MissingFacts, fatal, "Open MPI did not get a peer's address from its launcher. Most often that peer failed to start its transport.", readEarlier).needing(anyTopic).as(echo)
	openibSkipped = newKind(fabric.TransportNotAvailable, hint, "Open MPI's openib transport left out a port. That is harmless if UCX carries the data.",
		"Use --mca pml ucx --mca btl ^openib.").explaining(noPort)
)

func isPMLError(m *line) bool { return strings.Contains(m.tail, " Error: ") }

// readHelpConnect reads the text on a failed connection, which has the address and the errno some lines down.
func (l *Log) readHelpConnect(m *line) bool {
	_, rest, _ := strings.Cut(m.following(), "connect() to ")
	e := event{kind: connectTCP.kindFor(errnoIn(rest)), peer: peerIn(firstWord(rest))}
	if isBridge(e.peer.text) {
		e.kind, e.peer = bridgeAddress, address{}
	}
	return l.add(m, e)
}
