package joblog

import (
	"strconv"
	"strings"

	"github.com/reachwire/reachwire/fabric"
	"github.com/reachwire/reachwire/fabric/pair"
)

// perftest is ib_write_bw and its like. Its errors have no header, so those that name no call of verbs are all in lines.
var perftest = &program{
	name: "perftest", isBare: true,
	stack: &stack{
		devices: "-d", gidIndex: "-x", sockets: "the server's address",
		rails: "-d to name the same rail on both sides", debug: "The other side's output", model: pair.Verbs,
	},
	lines: []message{
		on((*Log).readResults, "BW peak[", "t_min[usec]", "t_avg[usec]"),
		on(means(noGID), "GID: 00:00:00:00:00:00:00:00:00:00:00:00:00:00:00:00"),
		on(means(linkLocalByDefault), "GID: 254:128:00:"),
		on((*Log).readPerftestCompletion, "Failed status"),
		on((*Log).readStatusNumber, "Bad wc status", "trying to create AH --"),
		on(means(queueBroke), "Completion with error at", "Failed to complete run_iter", "Error occurred while running infinitely", "Problems with warm up",
			"Couldn't post send", "Failed to post receive", "request CQ notification", "Did not get Message for"),
		on(means(portNotActive).with(" state is "), "Port number "),
		on(means(noDeviceAtAll), "Did not detect devices", "No IB devices found", "Unable to find the Infiniband/RoCE device"),
		on(means(noDeviceAtAll).with("not found"), "IB device "),
		on(means(cannotOpen), "Couldn't get context for the device"),
		on(means(cannotQuery), "Couldn't query device", "when trying to query", "Failed to query device capabilities", "Couldn't get SRQ number", "data direct sysfs path"),
		on(means(familiesDiffer), "Incompatibility issue with GID types"),
		on((*Log).readNoServer, "Couldn't connect to "),
		on(means(cannotListen), "Couldn't listen to port", "Failed to bind socket", "accept() failed", "server accept: "),
		on(means(badPeerName), "resolving basic address and port", "Invalid source address.", "IPv6 source address.", "set source address.", "family for source IP", "ai_family: "),
		on(means(cmFailed), "times ADDR_ERROR", "nexpected CM event", "bad event waiting for connect", "Unable to connect (retries", "Set TOS option failed", "Ack timeout option failed"),
		on(means(otherSideStopped), "Couldn't read remote address", "Couldn't send local address", " socket/rdma_cm", "Failed to exchange ", "client write: ",
			"Failed to sync b", "close connection between server"),
		on(means(peersDisagree), "Couldn't parse line <", "not compatible with versions older", "Failed to negotiate parameters"),
		on(means(statusOnly), "Unable to Connect the HCA's", "Unable to init the socket connection", "Unable to set up socket connection", "descriptor for socket connection",
			"Unable to perform rdma_", "create RDMA CM connection"),
		on(means(notStarted), "Couldn't create IB resources", "Unable to create RDMA_CM resources", "Unable to create rdma resources", "resources needed by comm struct", "Failed to init memory"),
		on(createQueue.failed, "create a receiver CQ", "Couldn't create rdma ", "XRC resources", "XRC domain", "XRC SRQ", "Couldn't allocate TD", "Couldn't allocate PAD"),
		on(register.failed, "create null MR", "allocate DMAH", "create DMAH"),
		on(means(outOfMemory), "memory for source address", "allocate work buf", "allocate hugepage", "Couldn't allocate context", "attach shared memory region", "allocate host buffer"),
		on(means(gpuCallFailed), "init GPU context", "initialize ROCm device", "error from cuDevice", "No such device ID"),
		on(means(unsupported), "supported with this EFA device", "SRD connection ", " in SRD cannot be greater", " in UD cannot be greater", "Packet Pacing isn't", "support On-Demand Paging",
			"ODP is not available", "No data direct support", "not support DMA-BUF", "DMABUF requested but", "offload is not supported by", "Incompatible OOO settings", "Data validation requested but"),
		on(means(unsupported).with(" transport."), " not supported for "),
		on(means(badSetting), "Parser function exited", "nknown connection type", "nsupported connection type", "Payload size should", "read payload file", "DWORD number", "must not exceed the maximal OOO", "Couldn't set Eth MTU"),
		on(means(belowLimit), "result is below bw limit", "is below msg_rate limit"),
		on(means(cleanupFailed), "Failed to disconnect RDMA CM", "Failed to destroy resources", "Unable to destroy rdma"),
	},
}

var (
	portNotActive      = newKind(fabric.PortDown, fatal, "The port that the test chose is not active.", "Name an active port with -d and -i, or check its cable and the subnet manager.")
	linkLocalByDefault = newKind(fabric.LinkLocalGID, hint, "The test used a link-local GID. On RoCE no router forwards that.", linkLocalPeer.fix)
	noServer           = newKind(fabric.MissingFacts, fatal, "The client did not reach the server over TCP, so RDMA was not tried.",
		"Start the server first, with the same options, and open its port (18515 unless -p is given) in the firewall.")
	otherSideStopped = newKind(fabric.MissingFacts, halt, "The other side of the test stopped, or was started with other options.", "Read its output, and give both sides the same version and options.").as(aftermath)
	belowLimit       = newKind(fabric.LinkSlow, harm, "The test's result is below the limit that it was given.", "Run reachwire health on both hosts.")
)

// readNoServer reads "Couldn't connect to 10.0.0.2:18515".
func (l *Log) readNoServer(m *line) bool {
	server := withoutPort(firstWord(m.tail))
	return server != "" && l.add(m, event{kind: noServer, peer: peerIn(server + "<0>")})
}

// readResults reads the heading of the table of results, and the first row under it.
func (l *Log) readResults(m *line) bool {
	_, below := cutByte(m.following(), '\n')
	for row := range strings.Lines(below) {
		// A launcher's prefix may come before the size, the iterations and three or more figures.
		const columns = 5
		numbers, positive := 0, 0
		for word := range strings.FieldsSeq(row) {
			if value, err := strconv.ParseFloat(word, 64); err == nil {
				if numbers++; value > 0 {
					positive++
				}
			}
		}
		if numbers >= columns && positive > 2 {
			return l.readTransfer(m)
		}
	}
	return true
}

// readPerftestCompletion reads "Failed status 12: wr_id 0" or "Failed status-TEXT (12): wr_id 0", and the "ccnt=0" on the next line.
func (l *Log) readPerftestCompletion(m *line) bool {
	before, _, ok := strings.Cut(m.tail, " wr_id")
	before = strings.TrimRight(before, "): for")
	status := before[len(strings.TrimRight(before, "0123456789")):]
	if !ok || status == "" {
		return false
	}
	if _, completed, _ := strings.Cut(m.following(), "ccnt="); status == "12" && strings.TrimLeft(leadingDigits(completed), "0") != "" {
		l.connect(m.program.stack, toSomePeer, "")
		return l.add(m, event{kind: lostPeer})
	}
	return l.addCompletion(m, status, event{})
}
